from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from miltool.cli.csv_output import echo_csv
from miltool.cli.data_options import data_options
from miltool.cli.plugin_option import plugin_option
from miltool.core.errors import DataError, MiltoolError, blaming, suggestion, warn
from miltool.core.resources import check_writable, write_atomically

if TYPE_CHECKING:
    from miltool.models.new_data import Query

_FEATURES = 5


@click.command()
@click.argument("model", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.argument("data")
@click.argument("more", nargs=-1, metavar="")  # the y of `--keep x y`
@click.option("--id", "ids", multiple=True, metavar="ID", help="Only this bag; may be repeated.")
@click.option("--top", type=click.IntRange(0), metavar="N", help="Instances a bag.  [default: all]")
@click.option(
    "--features",
    type=click.IntRange(0),
    metavar="N",
    help=f"Features a bag.  [default: {_FEATURES}]",
)
@click.option(
    "--keep", multiple=True, metavar="COLUMN...", help="Copy these columns to the output."
)
@click.option(
    "--by",
    type=click.Choice(["alone", "removal"]),
    help="Score an instance as a bag of its own, or by how far its bag's score falls without it."
    "  [default: the method's own scores of instances, or else alone]",
)
@click.option(
    "--plot",
    type=click.Path(dir_okay=False, path_type=Path),
    metavar="FILE",
    help="Draw the scores on the instances' x and y, as .png, .svg or .pdf.",
)
@plugin_option
@data_options
def explain(
    model: Path,
    data: str,
    more: tuple[str, ...],
    ids: tuple[str, ...],
    top: int | None,
    features: int | None,
    keep: tuple[str, ...],
    by: Any,
    plot: Path | None,
    reading: dict[str, Any],
) -> None:
    """Rank each bag's instances by how much they mattered, as CSV.

    Instances count from 1 within their bag, in the file's order. The higher the score, the more it
    speaks for a high target, for the positive class or, with more than two classes, for the
    predicted one; --positive names another. For minb and miccllr the features that moved the score
    most are listed too.
    """
    if more and not keep:
        raise click.UsageError(f"Got unexpected extra argument ({more[0]})")
    if plot and plot.suffix.lower() not in (".png", ".svg", ".pdf"):
        raise MiltoolError(f"--plot: {plot} must end in .png, .svg or .pdf.")
    if plot:
        check_writable(plot)

    from miltool.models.explaining import explanations, feature_scores, instance_scores

    query = _chosen(model, data, reading, keep + more, ids, needs_places=plot is not None)
    with blaming(f"{model} failed on {data}"):
        by_instance = instance_scores(query, by)
        by_feature = None if features == 0 else feature_scores(query)
        table = explanations(query, by_instance, by_feature, top, features or _FEATURES)
    if features and by_feature is None:
        warn("--features has no effect, as this method does not score features.")
    if plot:
        from miltool.reporting.heat_map import heat_maps

        write_atomically(plot, heat_maps(query, by_instance, plot.suffix[1:].lower()))
    echo_csv(table)


def _chosen(
    model: Path,
    data: str,
    reading: dict[str, Any],
    keep: tuple[str, ...],
    ids: tuple[str, ...],
    needs_places: bool,
) -> "Query":
    from miltool.models.new_data import model_and_data

    implied = ("x", "y") if needs_places and len(keep) < 2 else ()
    try:
        query = model_and_data(model, data, reading | {"keep": keep + implied}, whole=True)
    except DataError as error:
        if not any(f"'{name}' for --keep" in str(error) for name in implied):
            raise
        raise DataError(
            f"--plot needs the instances' coordinates, but {data} has no columns x and y, nor an "
            "array coords. Name two columns with --keep."
        ) from error
    for name in ids:
        if name not in query.data.ids:
            raise DataError(f"{data} has no bag '{name}'. {suggestion(name, query.data.ids)}")
    if not ids:
        return query
    return replace(query, data=query.data.subset([name in ids for name in query.data.ids]))
