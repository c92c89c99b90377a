"""`miltool importance`, which loads a model and prints the table of `Model.importance`.

`option` is like `click.option`, but takes the flag and its metavar as one string. `data_options`
adds the flags for reading DATA, and `settings` collects the flags' values as keywords of
`Model.importance`. `by_position_option`, `force_option` and `plugin_option` add the shared flags
--by-position (match columns by their order), --force (overwrite a file that miltool did not write)
and --plugin (load a user's methods).
"""

from pathlib import Path
from typing import Any

import click

import miltool
from miltool.cli import options
from miltool.cli.data_options import data_options
from miltool.cli.options import option


@click.command()
@options.model_argument
@click.argument("data")
@option(
    "--metric NAME", help="The metric whose change is measured.  [default: auc, rmse or c_index]"
)
@option("--feature NAME", multiple=True, help="Measure only this feature. Repeatable.")
@option("--repeats N", default=5, show_default=True, help="How often to shuffle each feature.")
@option(
    "--plot FILE",
    type=options.OUTPUT_FILE,
    help="Draw the first 20 features, as .png, .svg or .pdf.",
)
@options.by_position_option
@options.force_option
@options.plugin_option
@data_options
def importance(model: Path, data: str, **settings: Any) -> None:
    """Print the permutation importance of a saved model's features and covariates, as CSV.

    DATA holds labelled bags that the model was not trained on. A feature's importance is how much
    worse the metric gets when that feature's values are shuffled between the bags. `low` and `high`
    are the ends of a 95% confidence interval.
    """
    from miltool.reporting.formats import frame_as_csv

    click.echo(frame_as_csv(miltool.Model.load(model).importance(data, **settings)), nl=False)
