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


@click.command()
@options.model_argument
@click.argument("data")
@options.json_option
@options.level_option  # --level: how often a prediction's interval or set is to hold the truth
@options.by_position_option  # --by-position: match columns to features by their order
@options.plugin_option  # --plugin: run a file that registers the user's own methods
@data_options
def evaluate(model: Path, data: str, as_json: bool, **settings: Any) -> None:
    """Score a saved model on held-out bags, with 95% intervals.

    The intervals come from resampling the bags, or whole groups if there are any. The columns are
    those of training, unless options name others. Copies of training bags are left out; of the
    training file, the bags that `fit --holdout` named are scored.
    """
    evaluation = miltool.Model.load(model).evaluate(data, **settings)
    click.echo(json.dumps(evaluation.to_dict(), indent=1) if as_json else evaluation)
