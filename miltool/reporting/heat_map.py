"""Draws heat maps for `miltool explain --plot`: each instance as a square coloured by its score.

The instances are usually the tiles of a microscope slide, and may be drawn over its thumbnail.
Instances that lie on no grid, such as the cells of a UMAP, are drawn as dots instead.
An `ExplanationQuery` holds the fitted model, the bags to explain, and the class that the user asked
about.

A `Slide` has the tiles of one bag, or of one of a bag's files: their `coordinates` and `scores`,
and the index `bag`. The `ColourScale` turns scores into colours, and has the arguments of the
colour bar. A `Thumbnail` has its `pixels`, and the `width` and `height` that it covers in the
tiles' coordinates. `notify` issues a harmless warning, and `flag` spells an option as the user
writes it.
"""

import math
from collections.abc import Callable
from textwrap import fill
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.figure import Figure

from miltool.core.errors import flag, notify
from miltool.datasets.formats.registry import strip_file_suffix
from miltool.models.explaining import ExplanationQuery
from miltool.models.outputs import predict_outputs
from miltool.reporting.colours import ColourScale, explained_class
from miltool.reporting.plotting import render
from miltool.reporting.thumbnails import Thumbnail
from miltool.reporting.tiles import Slide

_MAX_PANELS = 12
_TITLE_WIDTH = 30  # characters on a line, over a small panel
_OPACITY = 0.65  # of tiles that lie over a thumbnail


def draw_heat_maps(
    query: ExplanationQuery,
    slides: list[Slide],
    scale: ColourScale,
    get_thumbnail: Callable[[Slide], Thumbnail | None],
    file_format: str,
) -> bytes:
    """Return an svg, pdf or png file with a panel for each slide.

    Of many slides, only those with the highest instance scores are drawn.
    """
    highest = np.argsort([-slide.scores.max() for slide in slides], kind="stable")[:_MAX_PANELS]
    shown = [slides[index] for index in np.sort(highest)]
    if len(shown) < len(slides):
        noun = "bags" if len(slides) == len(query.data.ids) else "files"
        notify(
            f"{flag('plot')} draws {len(shown)} of the {len(slides)} {noun}, those with the "
            f"highest scores of instances; choose others with {flag('ids')}."
        )
    panels = list(zip(shown, _titles(query, shown), map(get_thumbnail, shown), strict=True))
    are_points = 2 * sum(slide.is_tiled for slide in slides) < len(slides)
    n_columns = math.ceil(len(shown) ** 0.5)
    n_rows = math.ceil(len(shown) / n_columns)

    def draw(figure: Figure) -> None:
        side = 6 if len(shown) == 1 else 3.2
        figure.set(size_inches=(side * n_columns + 1, side * n_rows), layout_engine="constrained")
        for number, (slide, title, thumbnail) in enumerate(panels, 1):
            axes = figure.add_subplot(n_rows, n_columns, number, title=title)
            if are_points and not thumbnail:
                _draw_points(axes, slide, scale, shown, side)
            else:
                _draw_slide(axes, slide, scale, thumbnail)
        style: Any = {"aspect": 20 * n_rows, "extend": scale.extend, "label": scale.label}
        figure.colorbar(scale.mappable, ax=figure.axes, **style)

    return render(draw, file_format)


def _titles(query: ExplanationQuery, slides: list[Slide]) -> list[str]:
    """Return each slide's title: its bag's prediction, and the probability of the class shown.

    `explained_class` is the class that high scores favour, or None if each bag's scores favour its
    own predicted class. `query.classes` is empty for regression and survival.
    """
    bag_indices, slide_rows = np.unique([slide.bag for slide in slides], return_inverse=True)
    model, bags, titles = query.model, query.bags[bag_indices], []
    y_pred, y_proba = model.predict(bags), predict_outputs(model, bags, query.classes).get("proba")
    quantity = model.task_type.prediction_column.replace("prediction", "predicted")  # or "risk"
    width = 2 * _TITLE_WIDTH if len(slides) == 1 else _TITLE_WIDTH
    for slide, row in zip(slides, slide_rows, strict=True):
        bag_id = query.data.ids[slide.bag]
        name = bag_id if slide.name == strip_file_suffix(bag_id) else f"{bag_id}, {slide.name}"
        prediction = y_pred[row] if query.classes else f"{y_pred[row]:.4g}"
        lines = [f"{name}: {quantity} {prediction}"]
        if y_proba is not None:
            label = explained_class(query) or str(prediction)
            probability = y_proba[row, query.classes.index(label)]
            lines.append(f"probability of '{label}': {probability:.2f}")
        titles.append("\n".join(fill(line, width) for line in lines))
    return titles


def _draw_points(
    axes: Axes, slide: Slide, scale: ColourScale, shown: list[Slide], side: float
) -> None:
    """Draw instances that form no grid as dots, on upright axes that hold all the `shown` bags.

    `side` is the panel's width in inches. The more dots there are, the smaller they get.
    """
    order = np.argsort(slide.scores)  # where dots overlap, the highest score shows
    x, y = slide.coordinates.to_numpy(float)[order].T
    area = np.clip(1500 * side**2 / len(x), 4, 36)  # in square points
    colours = scale.rgba(slide, None)[order]
    axes.scatter(x, y, area, colours, linewidths=0, rasterized=len(x) > 2000)
    for other in shown:
        axes.update_datalim(other.coordinates.agg(["min", "max"]).to_numpy(float))
    axes.autoscale_view()
    axes.set(box_aspect=1, xlabel=slide.coordinates.columns[0], ylabel=slide.coordinates.columns[1])


def _draw_slide(axes: Axes, slide: Slide, scale: ColourScale, thumbnail: Thumbnail | None) -> None:
    """Draw each tile as a square, of at least 1/500 of the slide's extent so that it shows."""
    coordinates = slide.coordinates
    min_visible_width = np.ptp(coordinates.to_numpy(float), axis=0).max() / 500
    order = np.argsort(slide.scores)  # where squares overlap, the highest score shows
    squares = PolyCollection(
        slide.corners(min_visible_width)[order],  # type: ignore[arg-type]
        facecolors=scale.rgba(slide, _OPACITY if thumbnail else None)[order],
        linewidths=0,
        antialiaseds=False,
        rasterized=len(order) > 2000,  # or a vector file grows with every tile
    )
    axes.add_collection(squares)
    axes.autoscale_view()
    axes.invert_yaxis()  # as in an image
    if thumbnail:
        axes.imshow(thumbnail.pixels, extent=(0, thumbnail.width, thumbnail.height, 0))
        axes.set(xlim=(0, thumbnail.width), ylim=(thumbnail.height, 0))
    axes.set(aspect="equal", xlabel=coordinates.columns[0], ylabel=coordinates.columns[1])
