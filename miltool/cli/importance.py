"""`miltool importance`, which loads a model and prints the table of `Model.importance`.

`reading` holds the flags of `data_options` that were typed, and `settings` the other options.
"""

from pathlib import Path
from typing import Any

import click

from miltool.cli.data_options import data_options
from miltool.cli.options import (
    OUTPUT_FILE,
    by_position_option,
    force_option,
    model_argument,
    option,
    plugin_option,
)


@click.command()
@model_argument
@click.argument("data")
@option("--metric", metavar="NAME", help="What is measured.  [default: auc, rmse or c_index]")
@option("--feature", multiple=True, metavar="NAME", help="Only this; repeatable.")
@option("--repeats", default=5, show_default=True, metavar="N", help="Permutations of each.")
@option(
    "--plot",
    type=OUTPUT_FILE,
    metavar="FILE",
    help="Draw the first 20 features, as .png, .svg or .pdf.",
)
@by_position_option
@force_option
@plugin_option
@data_options
def importance(model: Path, data: str, reading: dict[str, Any], **settings: Any) -> None:
    """Print the permutation importance of a saved model's features and covariates, as CSV.

    DATA holds labelled bags that the model was not trained on. A feature's importance is how much
    worse the metric gets when each bag has another bag's values of it. `low` and `high` bound a 95%
    interval.
    """
    from miltool.api.models import Model
    from miltool.reporting.formats import frame_as_csv

    click.echo(frame_as_csv(Model.load(model).importance(data, **settings, **reading)), nl=False)
