"""`miltool compare`, which passes its options to `miltool.compare` and prints the tables.

`option("--flag METAVAR", ...)` is a short form of `click.option`. `data_options` adds the flags on
how to read the data, of which those in `per_outcome` may be repeated, once for each outcome to
predict. A *spec* is a method's name with any settings, and "auto" is the method that chooses among
others. `run_and_print` makes the call and prints the tables of its results.
"""

import shlex
from functools import partial
from pathlib import Path
from typing import Any

import click

import miltool
from miltool.cli import options
from miltool.cli.data_options import data_options
from miltool.cli.options import option
from miltool.cli.running import run_and_print


@click.command()
@click.argument("data", nargs=-1, required=True)
@option(
    "--method SPEC",
    "specs",
    multiple=True,
    help="A method to compare. Repeatable.  [default: auto and a few others that suit DATA]",
)
@option(
    "--metric NAME",
    "metrics",
    multiple=True,
    help="A metric to show. Repeatable. If the first is balanced_accuracy or f1, methods with the "
    "parameter objective set their threshold for it.  [default: depends on the task]",
)
@options.at_option
@options.out_option  # --out DIR
@option(
    "--name NAME",
    default="compare",
    help="The name of the run and of its folder.  [default: compare]",
)
@options.reuse_option  # --reuse: take cached folds even for methods with the user's code
@option(
    "--repeats N",
    type=click.IntRange(1),
    help="How often to repeat the cross-validation. On a test set, how many seeds to fit with.  "
    "[default: 3, or 1 on a test set]",
)
@option("--folds N", type=click.IntRange(2), help="The number of folds.  [default: 10]")
@option("--seed N", type=click.IntRange(0), default=0, help="The seed of the folds.  [default: 0]")
@option("--test FILE", help="Train on DATA and test on this file, in place of cross-validation.")
@options.select_option
@option(
    "--train-size N",
    type=float,
    multiple=True,
    help="Train on only N bags in each fold. A number up to 1 is a share of the bags. Repeat the "
    "option for a learning curve.",
)
@options.timing_option
@options.jobs_option
@options.plugin_option  # --plugin: run a file that registers the user's own methods
@partial(data_options, per_outcome=("--label", "--target", "--positive"))
def compare(data: tuple[str, ...], specs: tuple[str, ...], out: Path, **settings: Any) -> None:
    """Compare methods by cross-validation, without a config file.

    The folder of results also gets a config, compare.yaml, which you can edit and give to
    `miltool run`.
    """
    # A data set is named after its file's stem, unless that would give two of them one name.
    stems = {Path(source).name.partition(".")[0] for source in data}
    sources = {source: source for source in data} if len(stems) < len(set(data)) else data
    sizes = [int(n) if n > 1 and n.is_integer() else n for n in settings["train_size"]]
    settings["train_size"] = sizes if len(sizes) > 1 else next(iter(sizes), None)
    run_and_print(lambda: miltool.compare(sources, specs or None, out=out, **settings), out)
    config = out / settings["name"] / "compare.yaml"
    click.echo(f"To repeat or change it: {_run_command(config, out)}", err=True)


def _run_command(config: Path, out: Path) -> str:
    """Return the command line that runs this config with the present --out and plugins."""
    words = ["miltool", "run", config.as_posix()]
    if out != Path("results"):
        words += ["--out", out.as_posix()]
    for plugin in click.get_current_context().meta["plugins"]:  # the values of --plugin
        words += ["--plugin", plugin]
    return shlex.join(words)
