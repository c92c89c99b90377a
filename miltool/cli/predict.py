"""`miltool predict`, which loads a model and prints the table of `Model.predict`.

All options but --plugin arrive as `settings`, which are the keyword arguments of `Model.predict`.
`level` is the coverage of the prediction intervals, `embeddings` a file for the bags' vectors, and
`force` allows that file to be overwritten. `by_position` matches the features by their order.
`data_options` adds the flags that say how to read the data.
"""

from pathlib import Path
from typing import Any

import click

import miltool
from miltool.cli import options
from miltool.cli.data_options import data_options


@click.command()
@options.model_argument
@click.argument("data")
@options.option(
    "--top N",
    type=click.IntRange(1),
    help="List only the N highest bags, in order.  [default: all]",
)
@options.keep_option
@options.at_option
@options.level_option
@options.embeddings_option
@options.by_position_option
@options.force_option
@options.plugin_option
@data_options
def predict(model: Path, data: str, **settings: Any) -> None:
    """Predict each bag's label, target or risk with a saved model, as CSV.

    DATA is a table, a folder with one file per bag, or the file of one bag. It needs no labels, and
    its columns are matched to the model's features by name.

    The table is printed. To save it, add `> predictions.csv`.

    For classes, the columns that start with `p_` are probabilities. With two classes, `score` is
    above 0 if the positive class is predicted.

    For survival, `risk` is higher for an earlier event, and `risk_group` says whether the risk is
    above the median of the training bags. `--at 60` adds `survival_60`, the probability of having
    no event until time 60.

    `unfamiliar` marks a bag that is unlike the training bags. A model that was fitted with
    --uncertainty also gives an interval (`low` and `high`), or the `classes` that remain possible.

    `--top 50 --keep smiles` lists the 50 highest bags with their column `smiles`. With more than
    two classes, name the class to rank by with --positive.
    """
    from miltool.reporting.formats import frame_as_csv

    click.echo(frame_as_csv(miltool.Model.load(model).predict(data, **settings)), nl=False)
