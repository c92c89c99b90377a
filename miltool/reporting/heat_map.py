"""Draws the scores of a bag's instances where the instances lie, as the tiles of a slide do."""

import math
from contextlib import suppress

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.collections import PolyCollection
from matplotlib.figure import Figure
from scipy.spatial import KDTree

from miltool.core.bags import Floats
from miltool.core.errors import DataError, flag, listing, warn
from miltool.datasets.formats.frame import column_of
from miltool.datasets.formats.layout import find_decimal
from miltool.models.explaining import Query
from miltool.reporting.figures import render

_MOST_BAGS = 12
_ID = r"0\d|\d{19}|\d+[eE]\d"  # such as 007 or the well 1e3, which can be read as numbers
_CORNERS = np.array([[-0.5, -0.5], [0.5, -0.5], [0.5, 0.5], [-0.5, 0.5]])


def heat_maps(query: Query, scores: Floats, kind: str) -> bytes:
    """A panel for each bag, all on one scale of colours. `scores` has shape (n_instances,)."""
    data, places = query.data, _coordinates(query.data.kept)
    rows = np.split(np.arange(len(scores)), data.bags.offsets[1:-1])
    shown = np.sort(np.argsort(-data.bags.pool(np.maximum, scores), kind="stable")[:_MOST_BAGS])
    if len(shown) < len(rows):
        warn(
            f"{flag('plot')} draws {len(shown)} of the {len(rows)} bags, those with the highest "
            f"scores of instances; choose others with {flag('ids')}."
        )
    said = query.model.predict(data.bags[shown])
    titles = [
        f"{data.ids[bag]}: predicted {one if query.classes else f'{one:.4g}'}"
        for bag, one in zip(shown, said, strict=True)
    ]
    colours = ScalarMappable(cmap="viridis")
    colours.norm.autoscale(np.concatenate([scores[rows[bag]] for bag in shown]))
    n_columns = math.ceil(len(shown) ** 0.5)
    n_rows = math.ceil(len(shown) / n_columns)

    def draw(figure: Figure) -> None:
        side = 6 if len(shown) == 1 else 3.2
        figure.set(size_inches=(side * n_columns + 1, side * n_rows), layout_engine="constrained")
        for number, (bag, title) in enumerate(zip(shown, titles, strict=True), 1):
            axes = figure.add_subplot(n_rows, n_columns, number, title=title)
            _draw_bag(axes, places.iloc[rows[bag]], scores[rows[bag]], colours)
        figure.colorbar(colours, ax=figure.axes, label=_meaning(query), aspect=20 * n_rows)

    return render(draw, kind)


def _meaning(query: Query) -> str:
    if query.asked is not None or len(query.classes) == 2:
        return f"score for '{query.classes[1 if query.asked is None else query.asked]}'"
    return "score for the predicted class" if query.classes else "score for a high target"


def _coordinates(kept: pd.DataFrame | None) -> pd.DataFrame:
    """The kept columns x and y or, failing those, the only two that hold numbers."""
    if kept is None or kept.shape[1] < 2:
        raise DataError(
            f"{flag('plot')} needs the instances' coordinates, but the data has no columns "
            f"x and y, nor an array coords. Name two columns with {flag('keep')}."
        )
    named = {str(name).casefold(): name for name in kept}
    coded = {name: values.astype("category").cat for name, values in kept.items()}
    numbers = {name: _numbers(coded[name].categories) for name in kept}
    numeric = [name for name in kept if np.isfinite(numbers[name]).all()]
    if {"x", "y"} <= set(named):
        chosen = [named["x"], named["y"]]
    elif len(chosen := numeric) > 2:
        chosen = [n for n in numeric if not coded[n].categories.astype(str).str.match(_ID).any()]
    if len(chosen) != 2 or not set(chosen) <= set(numeric):
        raise DataError(
            f"{flag('plot')} needs two columns of numbers for coordinates, but {flag('keep')} gave "
            f"{listing(kept)}. Keep x and y, or exactly two others."
        )
    if kept[chosen].isna().any(axis=None):
        raise DataError(f"{flag('plot')}: some instances have no value for {listing(chosen)}.")
    return pd.DataFrame({name: numbers[name][coded[name].codes] for name in chosen})


def _numbers(values: pd.Index) -> Floats:
    """NaN for words. A text file's columns are kept as written, perhaps with a decimal comma."""
    column = column_of("", values.to_series())
    if column.is_text:
        column.decimal = find_decimal([(0, column.cells.tolist())], separator="")
    with suppress(DataError):
        return column.only_numbers()
    return np.full(len(values), np.nan)


def _draw_bag(axes: Axes, places: pd.DataFrame, scores: Floats, colours: ScalarMappable) -> None:
    """Squares as wide as the usual step to a neighbour, so that tiles on a grid meet."""
    points = places.to_numpy(float)
    distinct = np.unique(points, axis=0)
    steps = KDTree(distinct).query(distinct, k=2, p=np.inf)[0][:, 1] if len(distinct) > 1 else 1
    width = max(np.median(steps), np.ptp(distinct, axis=0).max() / 500)
    order = np.argsort(scores)  # where squares overlap, the highest score shows
    squares = PolyCollection(
        points[order, None] + width * _CORNERS,
        facecolors=colours.to_rgba(scores[order]),
        linewidths=0,
        antialiaseds=False,
        rasterized=len(points) > 2000,  # or a vector file grows by the tile
    )
    axes.add_collection(squares)
    axes.autoscale_view()
    axes.set(aspect="equal", xlabel=places.columns[0], ylabel=places.columns[1])
    axes.invert_yaxis()  # as in an image
