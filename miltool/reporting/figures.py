"""What all plots share: their style, and files that are the same bytes every time."""

import base64
import io
from collections.abc import Callable, Iterable
from typing import Any

import matplotlib.style
from matplotlib.figure import Figure
from matplotlib.gridspec import GridSpec
from matplotlib.lines import Line2D

from miltool.reporting.formats import one_line

INK, GREY = "#1c2430", "#77808c"
# Okabe and Ito's colours, which stay distinct under colour blindness.
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9")

_NO_DATES: dict[str, dict[str, Any]] = {
    "svg": {"Date": None, "Creator": None, "Type": None, "Format": None},
    "pdf": {"CreationDate": None},
    "png": {"Software": None},
}
_STYLE = {
    "text.parse_math": False,  # a $ in a user's label is no formula
    "svg.hashsalt": "miltool",
    "svg.fonttype": "none",
    "pdf.fonttype": 42,  # publishers refuse matplotlib's default, Type 3
    "font.size": 9,
    "font.sans-serif": ["DejaVu Sans"],
    "text.color": INK,
    "axes.edgecolor": GREY,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.titlesize": 10,
    "axes.titley": 1.0,  # finding each title's place is slow
    "axes.formatter.useoffset": False,
    "grid.color": "#e6e9ed",
    "legend.frameon": False,
}


def render(draw: Callable[[Figure], None], kind: str) -> bytes:
    """The drawing as an svg, pdf or png file, whatever the user's matplotlibrc says."""
    out = io.BytesIO()
    with matplotlib.style.context(_STYLE, after_reset=True):
        figure = Figure()
        draw(figure)
        figure.savefig(out, format=kind, dpi=130, bbox_inches="tight", metadata=_NO_DATES[kind])
    return out.getvalue()


def panel_grid(
    figure: Figure, rows: int, columns: int, height: float, width: float = 1.7, down: float = 0.9
) -> GridSpec:
    """Panels of a height and a least width, with a gap `down`, all in inches. A layout engine would
    double the time."""
    width, across = max(width, 4.6 / columns - 0.7), 0.7
    figure.set_size_inches(columns * (width + across) - across, rows * (height + down) - down)
    gaps = {"wspace": across / width, "hspace": down / height}
    return figure.add_gridspec(rows, columns, left=0, right=1, bottom=0, top=1, **gaps)


def legend_above(figure: Figure, lines: list[Line2D], names: Iterable[str], columns: int) -> None:
    corner = 0, 1 + 0.25 / figure.get_figheight()
    labels = [one_line(name) for name in names]
    figure.legend(lines, labels, loc="lower left", bbox_to_anchor=corner, ncols=columns)


def embedded(picture: bytes) -> str:
    """A PNG or SVG as the address of an image, whose ids and styles cannot clash with another's."""
    if picture.startswith(b"\x89PNG"):
        return "data:image/png;base64," + base64.b64encode(picture).decode()
    return "data:image/svg+xml;base64," + base64.b64encode(b" ".join(picture.split())).decode()
