import shlex
from pathlib import Path
from typing import Any

import click

from miltool.cli.data_options import data_options
from miltool.cli.plugin_option import plugin_option
from miltool.cli.run_options import REPEATS, jobs_option, out_option, reuse_option
from miltool.cli.running import resumable, run_and_report


@click.command()
@click.argument("data", nargs=-1, required=True)
@click.option(
    "--method",
    "specs",
    multiple=True,
    metavar="SPEC",
    help="A method to compare; give it once for each.  [default: auto and those that suit DATA]",
)
@click.option(
    "--metric",
    "metrics",
    multiple=True,
    metavar="NAME",
    help="A table to write; repeatable. auto aims at the first.  [default: by the task]",
)
@out_option
@click.option("--name", default="compare", metavar="NAME", help="The results go to DIR/NAME.")
@reuse_option
@click.option("--repeats", type=REPEATS, metavar="N", help="Of the folds.  [default: 3]")
@click.option("--folds", type=click.IntRange(2), metavar="N", help="Stratified.  [default: 10]")
@click.option("--seed", type=click.IntRange(0), metavar="N", help="Of the folds.  [default: 0]")
@click.option("--test", metavar="FILE", help="Fit on DATA and score these bags, without folds.")
@jobs_option
@plugin_option
@data_options
def compare(
    data: tuple[str, ...],
    specs: tuple[str, ...],
    metrics: tuple[str, ...],
    out: Path,
    name: str,
    reuse: bool,
    repeats: int | None,
    folds: int | None,
    seed: int | None,
    test: str | None,
    jobs: int | None,
    reading: dict[str, Any],
) -> None:
    """Compare methods on your data, without a YAML file.

    It leaves DIR/NAME/compare.yaml, which you can edit and give to `miltool run`.
    """
    from miltool.experiments.computing.workers import Workers

    with resumable(), Workers(jobs) as workers:
        from miltool.datasets.options import PATH_OPTIONS
        from miltool.experiments.comparison import plan_comparison
        from miltool.experiments.config import folder_name

        config = out / folder_name(name) / "compare.yaml"
        sources = [_as_seen_from(config, source) for source in data]
        stems = [Path(source).name.partition(".")[0] for source in data]
        named = dict(zip(data, sources, strict=True)) if len({*stems}) < len({*data}) else sources
        reading |= {
            key: _as_seen_from(config, reading[key]) for key in {*PATH_OPTIONS} & {*reading}
        }
        given = {"folds": folds, "repeats": repeats, "seed": seed}
        cv = {} if test or "fold" in reading else {"repeats": 3, "seed": 0}
        cv |= {key: value for key, value in given.items() if value is not None}
        test = test and _as_seen_from(config, test)
        plan = plan_comparison(
            named, specs or None, cv, metrics or None, test, reading, config, name, reuse
        )
        run_and_report(plan, workers, out, beside={config.name: plan.experiment.text})
        click.echo(f"To repeat or change it: {_command(config, out)}", err=True)


def _command(config: Path, out: Path) -> str:
    words = ["miltool", "run", config.as_posix()]
    words += ["--out", out.as_posix()] * (out != Path("results"))
    for plugin in click.get_current_context().meta["plugins"]:
        words += ["--plugin", plugin]
    return shlex.join(words)


def _as_seen_from(config: Path, source: str) -> str:
    from miltool.core.errors import DataError, suggestion
    from miltool.datasets.catalogue import CATALOGUE, LISTED
    from miltool.experiments.config_file import relative

    if source in CATALOGUE:
        return source
    if not Path(source).exists():
        near = "" if Path(source).suffix else f" {suggestion(source, LISTED)}"
        raise DataError(f"{source} is neither a file nor in the catalogue.{near}")
    return relative(Path(source), config.parent).as_posix()
