"""`miltool evaluate`, which loads a model and prints the result of `Model.evaluate`.

`reading` holds the flags of `data_options` that were typed, and `settings` the other options.
"""

import json
from pathlib import Path
from typing import Any

import click

from miltool.cli.data_options import data_options
from miltool.cli.options import (
    by_position_option,
    json_option,
    level_option,
    model_argument,
    plugin_option,
)


@click.command()
@model_argument
@click.argument("data")
@json_option
@level_option
@by_position_option
@plugin_option
@data_options
def evaluate(
    model: Path, data: str, as_json: bool, reading: dict[str, Any], **settings: Any
) -> None:
    """Score a saved model on held-out bags, with 95% intervals.

    The intervals come from resampling the bags, or whole groups if there are any. The columns are
    those of training, unless options name others. Copies of training bags are left out; of the
    training file, the bags that `fit --holdout` named are scored.
    """
    from miltool.api.models import Model

    evaluation = Model.load(model).evaluate(data, **settings, **reading)
    click.echo(json.dumps(evaluation.to_dict(), indent=1) if as_json else evaluation)
