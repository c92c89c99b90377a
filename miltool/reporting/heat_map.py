"""Draws the scores of a bag's instances where the instances lie, as the tiles of a slide do."""

import math
from collections.abc import Callable
from textwrap import fill

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.figure import Figure

from miltool.core.errors import flag, notify
from miltool.datasets.names import bare_id
from miltool.models.answers import answers_of
from miltool.models.explaining import Query
from miltool.reporting.colours import Colours, class_of
from miltool.reporting.figures import render
from miltool.reporting.pictures import Picture
from miltool.reporting.tiles import Slide

_MOST_PANELS = 12
_LINE = 30  # characters, over a small panel
_OPACITY = 0.65  # of the tiles on a picture


def heat_maps(
    query: Query,
    slides: list[Slide],
    colours: Colours,
    picture_of: Callable[[Slide], Picture | None],
    kind: str,
) -> bytes:
    """Draw a panel for each slide."""
    best = np.argsort([-slide.scores.max() for slide in slides], kind="stable")[:_MOST_PANELS]
    shown = [slides[at] for at in np.sort(best)]
    if len(shown) < len(slides):
        noun = "bags" if len(slides) == len(query.data.ids) else "files"
        notify(
            f"{flag('plot')} draws {len(shown)} of the {len(slides)} {noun}, those with the "
            f"highest scores of instances; choose others with {flag('ids')}."
        )
    panels = list(zip(shown, _titles(query, shown), map(picture_of, shown), strict=True))
    n_columns = math.ceil(len(shown) ** 0.5)
    n_rows = math.ceil(len(shown) / n_columns)

    def draw(figure: Figure) -> None:
        side = 6 if len(shown) == 1 else 3.2
        figure.set(size_inches=(side * n_columns + 1, side * n_rows), layout_engine="constrained")
        for number, (slide, title, picture) in enumerate(panels, 1):
            axes = figure.add_subplot(n_rows, n_columns, number, title=title)
            _draw_slide(axes, slide, colours, picture)
        bar = figure.colorbar(
            colours.scale, ax=figure.axes, aspect=20 * n_rows, extend=colours.ends
        )
        bar.set_label(colours.label)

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
            name = class_of(query) or str(said[at])
            lines.append(f"probability of '{name}': {proba[at, query.classes.index(name)]:.2f}")
        titles.append("\n".join(fill(line, _LINE * (1 + (len(slides) == 1))) for line in lines))
    return titles


def _draw_slide(axes: Axes, slide: Slide, colours: Colours, picture: Picture | None) -> None:
    visible = np.ptp(slide.places.to_numpy(float), axis=0).max() / 500
    order = np.argsort(slide.scores)  # where squares overlap, the highest score shows
    squares = PolyCollection(
        slide.squares(visible)[order],  # type: ignore[arg-type]
        facecolors=colours.of(slide, _OPACITY if picture else None)[order],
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
