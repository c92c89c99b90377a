"""`miltool explain`, which loads a model and prints the table of `Model.explain`.

`option` is `click.option` with the flag and its metavar in one string. The decorators from
`options` add arguments that several commands share, and `data_options` adds the flags that say how
to read DATA. `embeddings_option` names a CSV for the bags' vectors, `by_position_option` matches
columns to features by their order, `force_option` allows replacing a file that miltool did not
write, and `plugin_option` runs a file of the user's code.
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
@option("--id ID", "ids", multiple=True, help="Explain only this bag. Repeatable.")
@option(
    "--top N", type=click.IntRange(0), help="How many instances to list per bag.  [default: all]"
)
@option(
    "--features N",
    type=click.IntRange(0),
    help="How many features to list per bag, for minb and miccllr.  [default: 5]",
)
@options.keep_option
@option(
    "--by",
    type=click.Choice(["alone", "removal"]),
    help="Score an instance as a bag of its own, or by how far its bag's score falls without it."
    "  [default: the method's own scores of instances, or else alone]",
)
@option(
    "--plot FILE",
    type=options.OUTPUT_FILE,
    help="Draw a heat map of the scores, or a plot of --populations, as .png, .svg or .pdf.",
)
@option(
    "--image FILE",
    help="A thumbnail to put under the heat map, as in 'thumbnails/{slide}.png'.",
)
@option(
    "--image-scale X",
    type=float,
    help="The slide's width divided by the thumbnail's width.  [default: from the slide's file]",
)
@option("--geojson FILE", help="Write each slide's scored tiles, for QuPath.")
@option(
    "--tile-size X",
    type=float,
    help="A tile's width.  [default: from the slide's file, or the distance between tiles]",
)
@option(
    "--pixel-size X",
    type=float,
    help="For --geojson, a pixel's width if the coordinates are in micrometres.",
)
@option(
    "--bounds X Y",
    type=(float, float),
    help="For --geojson of a slide that QuPath crops, OpenSlide's bounds-x and bounds-y.",
)
@options.embeddings_option
@options.by_position_option
@options.force_option
@options.plugin_option
@data_options
def explain(model: Path, data: str, **settings: Any) -> None:
    """Rank each bag's instances by how much they mattered, as CSV.

    DATA is a table, a folder with one file per bag, or the file of one bag. In the output, `item`
    is the instance's position within its bag, counted from 1.

    A higher score is stronger evidence for the positive class, a high target or a high risk. With
    more than two classes, the score refers to the predicted class, unless --positive names another.

    With --populations, it prints one row per kind of instance instead. That row says how much the
    kind contributes to telling the outcomes apart.
    """
    from miltool.reporting.formats import frame_as_csv

    table = miltool.Model.load(model).explain(data, **settings)
    if table.index.dtype.kind != "i":  # the names of AnnData's cells
        table = table.reset_index(names="name", allow_duplicates=True)
    click.echo(frame_as_csv(table), nl=False)
