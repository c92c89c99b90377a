"""Draws the scores of a bag's instances where the instances lie, as the tiles of a slide do."""

import math
from collections.abc import Callable
from textwrap import fill

import numpy as np
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.collections import PolyCollection
from matplotlib.figure import Figure

from miltool.core.errors import flag, warn
from miltool.datasets.names import bare_id
from miltool.models.answers import answers_of
from miltool.models.explaining import Query
from miltool.reporting.figures import render
from miltool.reporting.pictures import Picture
from miltool.reporting.tiles import Slide, colour_scale

_MOST_PANELS = 12
_LINE = 30  # characters, over a small panel
_OPACITY = 0.65  # of the tiles on a picture


def heat_maps(
    query: Query, slides: list[Slide], picture_of: Callable[[Slide], Picture | None], kind: str
) -> bytes:
    """A panel for each slide, all on one scale of colours."""
    best = np.argsort([-slide.scores.max() for slide in slides], kind="stable")[:_MOST_PANELS]
    shown = [slides[at] for at in np.sort(best)]
    if len(shown) < len(slides):
        noun = "bags" if len(slides) == len(query.data.ids) else "files"
        warn(
            f"{flag('plot')} draws {len(shown)} of the {len(slides)} {noun}, those with the "
            f"highest scores of instances; choose others with {flag('ids')}."
        )
    panels = list(zip(shown, _titles(query, shown), map(picture_of, shown), strict=True))
    colours, n_columns = colour_scale(shown), math.ceil(len(shown) ** 0.5)
    n_rows = math.ceil(len(shown) / n_columns)
    under = any(slide.scores.min() < colours.norm.vmin for slide in shown)
    over = any(slide.scores.max() > colours.norm.vmax for slide in shown)

    def draw(figure: Figure) -> None:
        side = 6 if len(shown) == 1 else 3.2
        figure.set(size_inches=(side * n_columns + 1, side * n_rows), layout_engine="constrained")
        for number, (slide, title, picture) in enumerate(panels, 1):
            axes = figure.add_subplot(n_rows, n_columns, number, title=title)
            _draw_slide(axes, slide, colours, picture)
        arrows = [["neither", "max"], ["min", "both"]][under][over]
        label = _meaning(query)
        figure.colorbar(colours, ax=figure.axes, label=label, aspect=20 * n_rows, extend=arrows)

    return render(draw, kind)


def _titles(query: Query, slides: list[Slide]) -> list[str]:
    """The whole bag's prediction, and its probability of the class that the colours are for."""
    owners, places = np.unique([slide.bag for slide in slides], return_inverse=True)
    model, bags, titles = query.model, query.bags[owners], []
    said = model.predict(bags)
    proba = answers_of(model, bags, query.classes).get("proba")
    for slide, at in zip(slides, places, strict=True):
        bag = query.data.ids[slide.bag]
        whose = bag if slide.name == bare_id(bag) else f"{bag}, {slide.name}"
        verb = model._task.answer.replace("prediction", "predicted")
        lines = [f"{whose}: {verb} {said[at] if query.classes else f'{said[at]:.4g}'}"]
        if proba is not None:
            name = _class_of(query) or str(said[at])
            lines.append(f"probability of '{name}': {proba[at, query.classes.index(name)]:.2f}")
        titles.append("\n".join(fill(line, _LINE * (1 + (len(slides) == 1))) for line in lines))
    return titles


def _class_of(query: Query) -> str | None:
    """That which the scores speak for; None if it is each bag's predicted one, or there is none."""
    if query.asked is not None or len(query.classes) == 2:
        return query.classes[1 if query.asked is None else query.asked]
    return None


def _meaning(query: Query) -> str:
    if name := _class_of(query):
        return f"score for '{name}'"
    return f"score for {'the predicted class' if query.classes else query.model._task.high}"


def _draw_slide(axes: Axes, slide: Slide, colours: ScalarMappable, picture: Picture | None) -> None:
    visible = np.ptp(slide.places.to_numpy(float), axis=0).max() / 500
    order = np.argsort(slide.scores)  # where squares overlap, the highest score shows
    squares = PolyCollection(
        slide.squares(visible)[order],  # type: ignore[arg-type]
        facecolors=colours.to_rgba(slide.scores[order], _OPACITY if picture else None),
        linewidths=0,
        antialiaseds=False,
        rasterized=len(order) > 2000,  # or a vector file grows by the tile
    )
    axes.add_collection(squares)
    axes.autoscale_view()
    axes.invert_yaxis()  # as in an image
    if picture:
        axes.imshow(picture.pixels, extent=(0, picture.width, picture.height, 0))
        axes.set(xlim=(0, picture.width), ylim=(picture.height, 0))
    axes.set(aspect="equal", xlabel=slide.places.columns[0], ylabel=slide.places.columns[1])
