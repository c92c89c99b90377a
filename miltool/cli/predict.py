"""`miltool predict`, which loads a model and prints the table of `Model.predict`.

`reading` holds the flags of `data_options` that were typed, and `settings` the other options.
"""

from pathlib import Path
from typing import Any

import click

from miltool.cli.data_options import data_options
from miltool.cli.options import (
    by_position_option,
    embeddings_option,
    force_option,
    level_option,
    model_argument,
    plugin_option,
)


@click.command()
@model_argument
@click.argument("data")
@level_option
@embeddings_option
@by_position_option
@force_option
@plugin_option
@data_options
def predict(model: Path, data: str, reading: dict[str, Any], **settings: Any) -> None:
    """Predict each bag's label, target or risk with a saved model, as CSV.

    DATA may also be a folder with a file for each bag, or one such file. The bags need no labels,
    and features are matched by name. With two classes, `score` is above 0 for the positive one.
    The p_ columns are probabilities. Those of the default methods are calibrated, and those of
    any other with `calibrate: true`.

    `unfamiliar` marks a bag that is unlike the training bags. After `fit --uncertainty`, there are
    also `low` and `high` for a target, or the `classes` that cannot be ruled out.
    """
    from miltool.api.models import Model
    from miltool.reporting.formats import frame_as_csv

    click.echo(frame_as_csv(Model.load(model).predict(data, **settings, **reading)), nl=False)
