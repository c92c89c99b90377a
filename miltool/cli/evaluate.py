"""`miltool evaluate`, which loads a model and prints the result of `Model.evaluate`.

The decorators add the argument MODEL and the shared flags. `data_options` adds those for reading
DATA, and `settings` collects the flags' values as keywords of `Model.evaluate`.
"""

import json
from pathlib import Path
from typing import Any

import click

import miltool
from miltool.cli import options
from miltool.cli.data_options import data_options
from miltool.cli.options import option
from miltool.core.errors import UnsavedError


@click.command()
@options.model_argument
@click.argument("data")
@option("--metric NAME", "metrics", multiple=True, help="Add a metric of your own. Repeatable.")
@options.at_option
@option(
    "--out DIR",
    type=click.Path(file_okay=False, path_type=Path),
    help="Write the results to DIR/NAME.  [default: results, if --name is given]",
)
@option("--name NAME", help="The name of the results.  [default: evaluate]")
@options.json_option
@options.level_option  # --level: how often a prediction's interval or set is to hold the truth
@options.by_position_option  # --by-position: match columns to features by their order
@options.plugin_option  # --plugin: run a file that registers the user's own methods
@data_options
def evaluate(
    model: Path, data: str, out: Path | None, name: str | None, as_json: bool, **settings: Any
) -> None:
    """Score a saved model on held-out bags, with 95% intervals.

    DATA is read with the same options as the training data, unless you give others. Copies of
    training bags are left out. If DATA is the training file, only the bags that
    `miltool fit --holdout` set aside are scored.

    With --name or --out, the results are also saved, for `miltool report` and `miltool rank`.
    """

    def show(results: Any) -> None:
        click.echo(json.dumps(results.to_dict(), indent=1) if as_json else results)

    out, name = out or (Path("results") if name else None), name or "evaluate"
    try:
        show(miltool.Model.load(model).evaluate(data, out=out, name=name, **settings))
    except UnsavedError as error:  # the scores are complete, so print them
        show(error.results)
        raise
    if out:
        click.echo(f"The results are in {out / name}.", err=True)
