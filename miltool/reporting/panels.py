"""Lays out a plot of several panels, each with a title above it and a legend under it.

A legend that lies outside its panel cannot cover a curve. Text is wrapped to the panel's width, and
the rows move apart to make room for it, so names may be of any length. All sizes are in inches.
"""

import math
import re
import textwrap
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from miltool.reporting.formats import one_line
from miltool.reporting.plotting import GREY

MAX_COLUMNS = 3
_MAX_LABEL_LETTERS = 34
_LARGE_SQUARE, _SMALL_SQUARE = (2.9, 2.9), (2.1, 2.1)
_LIMITS = (-0.03, 1.03)  # of an axis of probabilities
_GAP = 0.85  # between columns, which holds the labels of a y axis
_TITLE_LINE, _LEGEND_LINE = 0.17, 0.16  # the height of a line
_TITLE_LETTERS, _LEGEND_LETTERS = 11.5, 15  # how many fit in an inch


class LegendEntry(NamedTuple):
    """A `text` such as "AUC 83.10 [75.00, 90.20]", with the `name` and `colour` of its curve."""

    text: str
    name: str = ""
    colour: str | None = None

    def lines(self, width: float) -> list[str]:
        """Return "name: text" in one line or, if that is too wide, with the name above the text."""
        n_letters = int(width * _LEGEND_LETTERS) - (4 if self.colour else 0)
        whole = f"{self.name}: {self.text}" if self.name and self.text else self.name + self.text
        if len(whole) <= n_letters:
            return wrap(whole, n_letters)
        # An interval stays in one piece.
        parts = [self.text] if len(self.text) <= n_letters else re.split(r" (?=\[)", self.text)
        name = f"{self.name}:" if self.name and self.text else self.name
        return [line for part in (name, *parts) for line in wrap(part, n_letters)]


class Panel(NamedTuple):
    """One pair of axes in a plot: its title, the function that draws on it, and its legend."""

    title: str
    draw: Callable[[Axes], None]
    legend: Sequence[LegendEntry] = ()


def draw_panels(
    figure: Figure,
    panels: Sequence[Panel],
    size: tuple[float, float],
    footer: float,
    max_columns: int = MAX_COLUMNS,
) -> None:
    """Draw panels of this `size` (width and height) in rows of similar length.

    `footer` is the room between a panel and its legend, for the labels of the x axis.
    """
    (width, height), n_rows = size, math.ceil(len(panels) / max_columns)
    n_columns = math.ceil(len(panels) / n_rows)
    titles = [wrap(panel.title, int((width + _GAP / 2) * _TITLE_LETTERS)) for panel in panels]
    legends = [[entry.lines(width + _GAP - 0.1) for entry in panel.legend] for panel in panels]
    header = 0.08 + _TITLE_LINE * max(map(len, titles))
    legend_height = 0.2 + _LEGEND_LINE * max(sum(map(len, legend)) for legend in legends)
    step_x, step_y = width + _GAP, header + height + footer + legend_height
    total_width, total_height = n_columns * step_x, n_rows * step_y
    figure.set_size_inches(total_width, total_height)
    for index, (panel, title, legend) in enumerate(zip(panels, titles, legends, strict=True)):
        row, column = divmod(index, n_columns)
        left, bottom = (
            column * step_x / total_width,
            1 - (row * step_y + header + height) / total_height,
        )
        axes = figure.add_axes((left, bottom, width / total_width, height / total_height))
        axes.set_title("\n".join(title))
        panel.draw(axes)
        if legend:
            _add_legend(axes, panel.legend, legend, -footer / height)


def draw_square_panels(
    figure: Figure, panels: Sequence[Panel], footer: float = 0.5, max_columns: int = MAX_COLUMNS
) -> None:
    """Draw square panels, which are larger if there is only one."""
    draw_panels(
        figure, panels, _LARGE_SQUARE if len(panels) == 1 else _SMALL_SQUARE, footer, max_columns
    )


def set_unit_square(axes: Axes, x_label: str, y_label: str) -> None:
    """Name two axes of probabilities, and let both run from 0 to 1."""
    ticks = np.linspace(0, 1, 6)
    axes.set(xlabel=x_label, ylabel=y_label, xlim=_LIMITS, ylim=_LIMITS, xticks=ticks, yticks=ticks)


def draw_bins(axes: Axes, bins: pd.DataFrame, colour: str) -> None:
    """Draw a calibration curve: `observed` against `predicted`, with bars from `low` to `high`."""
    axes.vlines(bins["predicted"], bins["low"], bins["high"], colour, linewidth=0.8, alpha=0.5)
    axes.plot(bins["predicted"], bins["observed"], "o-", color=colour, lw=1.1, markersize=3.5)


def axis_label(*words: str) -> str:
    """Join words, which may hold a column's name of any length, to the label of an axis."""
    label = one_line(" ".join(words)).strip()
    return label if len(label) <= _MAX_LABEL_LETTERS else f"{label[: _MAX_LABEL_LETTERS - 1]}…"


def draw_reference_line(axes: Axes, x: tuple[float, float], y: tuple[float, float]) -> None:
    """Draw the dashed line that curves are judged by, such as the diagonal."""
    axes.plot(x, y, "--", color=GREY, linewidth=0.8)


def wrap(text: str, n_letters: int) -> list[str]:
    """Return the text as lines of at most this many letters."""
    return textwrap.wrap(one_line(text), n_letters, break_on_hyphens=False)


def _add_legend(
    axes: Axes, entries: Sequence[LegendEntry], lines: list[list[str]], top: float
) -> None:
    """Add the legend, whose `top` is given as a share of the panel's height."""
    has_colours = any(entry.colour for entry in entries)
    axes.legend(
        [Line2D([], [], color=entry.colour or "none", linewidth=1.6) for entry in entries],
        ["\n".join(entry_lines) for entry_lines in lines],
        loc="upper left",
        bbox_to_anchor=(0, top),
        fontsize=8,
        borderpad=0,
        borderaxespad=0,
        labelspacing=0.35,
        handlelength=1.3 * has_colours,
        handletextpad=0.6 * has_colours,
    )
