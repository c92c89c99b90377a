"""The matplotlib style and helpers of all plots. The same plot always gives the same bytes."""

import base64
import io
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import matplotlib.style
import numpy as np
from matplotlib.figure import Figure
from matplotlib.gridspec import GridSpec
from matplotlib.image import imread, imsave
from matplotlib.lines import Line2D

from miltool.reporting.formats import one_line

INK, GREY = "#1c2430", "#77808c"  # for text and main lines, and for minor lines
# Okabe and Ito's colours, which stay distinct under colour blindness.
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9")

_EMPTY_METADATA: dict[str, dict[str, Any]] = {  # None removes matplotlib's dates and versions
    "svg": {"Date": None, "Creator": None, "Type": None, "Format": None},
    "pdf": {"CreationDate": None},
    "png": {"Software": None},
}
PRINT_DPI, SCREEN_DPI = 300, 130  # for a file that the user names, and for a page
_STYLE = {
    "text.parse_math": False,  # a $ in a user's label is no formula
    "svg.hashsalt": "miltool",  # or the ids in an SVG would be random
    "svg.fonttype": "none",
    "pdf.fonttype": 42,  # TrueType; publishers refuse matplotlib's default, Type 3
    "font.size": 9,
    "font.sans-serif": ["DejaVu Sans"],
    "text.color": INK,
    "axes.edgecolor": GREY,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.titlesize": 10,
    "axes.titley": 1.0,  # fixed, since finding each title's place is slow
    "axes.formatter.useoffset": False,
    "grid.color": "#e6e9ed",
    "legend.frameon": False,
}


class Plot(NamedTuple):
    """A plot of the report, which is drawn only when it is rendered.

    `name` is that of its files, without an extension. `page_format` is the format in which the page
    holds it: "png" where an SVG would be too large.
    """

    name: str
    caption: str
    draw: Callable[[Figure], None]
    page_format: str = "svg"


def render(draw: Callable[[Figure], None], file_format: str, dpi: int = PRINT_DPI) -> bytes:
    """Call `draw` on a new figure, and return the figure as an svg, pdf or png file.

    The user's matplotlibrc has no effect.
    """
    file, metadata = io.BytesIO(), _EMPTY_METADATA[file_format]
    with matplotlib.style.context(_STYLE, after_reset=True):
        figure = Figure()
        draw(figure)
        figure.savefig(file, format=file_format, dpi=dpi, bbox_inches="tight", metadata=metadata)
    return file.getvalue()


def render_stacked(plots: Sequence[Plot]) -> bytes:
    """Return one png file with the plots one under another."""
    files = [render(plot.draw, "png", SCREEN_DPI) for plot in plots]
    if len(files) == 1:
        return files[0]
    images = [imread(io.BytesIO(file)) for file in files]
    width, stacked = max(image.shape[1] for image in images), io.BytesIO()
    margins = ([(0, 30), (0, width - image.shape[1]), (0, 0)] for image in images)
    padded = [np.pad(*pair, constant_values=1) for pair in zip(images, margins, strict=True)]
    imsave(stacked, np.vstack(padded), format="png", metadata=_EMPTY_METADATA["png"])
    return stacked.getvalue()


def panel_grid(
    figure: Figure, n_rows: int, n_cols: int, height: float, width: float = 1.7, v_pad: float = 0.9
) -> GridSpec:
    """Size the figure for a grid of panels, and return the grid.

    `height` and `width` are a panel's, and `v_pad` is the space between rows, all in inches. With
    few columns the panels are wider. A layout engine would double the time that a plot takes.
    """
    width, h_pad = max(width, 4.6 / n_cols - 0.7), 0.7  # the grid is at least 3.9 inches wide
    figure.set_size_inches(n_cols * (width + h_pad) - h_pad, n_rows * (height + v_pad) - v_pad)
    spacing = {"wspace": h_pad / width, "hspace": v_pad / height}
    return figure.add_gridspec(n_rows, n_cols, left=0, right=1, bottom=0, top=1, **spacing)


def legend_above(
    figure: Figure, styles: dict[str, dict[str, Any]], n_cols: int, gap: float = 0.25
) -> None:
    """Put one legend `gap` inches above the figure's top left corner.

    `styles` has each line's keyword arguments, by name.
    """
    corner = 0, 1 + gap / figure.get_figheight()
    lines = [Line2D([], [], **style) for style in styles.values()]
    labels = [one_line(name) for name in styles]  # line breaks become spaces
    figure.legend(lines, labels, loc="lower left", bbox_to_anchor=corner, ncols=n_cols)


def data_uri(image: bytes) -> str:
    """Return a PNG or SVG file as the `src` of an HTML image.

    The ids and styles of an SVG then cannot clash with another plot's, as they could inline.
    """
    if image.startswith(b"\x89PNG"):
        return "data:image/png;base64," + base64.b64encode(image).decode()
    return "data:image/svg+xml;base64," + base64.b64encode(b" ".join(image.split())).decode()
