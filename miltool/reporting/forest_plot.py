"""Draws the forest plot of a run's hazard or odds ratios.

`results.ratios` has a row for each method, data set and *term*, which is the method's score or a
covariate. Its `ratio`, the ends `low` and `high` of the 95% interval, and `p` are NaN for a term
that cannot be estimated. `PlotData` says which methods and data sets are shown.
"""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import NullLocator

from miltool.models.ratios import REFERENCE_NOTE, SCORE_TERM
from miltool.reporting.panels import wrap
from miltool.reporting.plot_data import PlotData
from miltool.reporting.plotting import COLOURS, GREY, Plot
from miltool.reporting.ratios import format_ratio
from miltool.reporting.tables import format_p

_LINE_INCHES, _AXIS_INCHES = 0.21, 2.8  # a line of text is the unit of y, which grows downwards
_LETTER_POINTS = 5.6  # about the width of a letter
_TERM_LETTERS, _HEADING_LETTERS = 34, 70  # in one line
_MAX_TERMS = 40  # of one regression
# The axis reaches out this far from 1, either way, for an interval and for a ratio itself.
_MAX_BOUND, _MAX_RATIO = 20, 1000
_TICKS, _SPARSE_TICKS = (0.05, 0.1, 0.2, 0.5, 1, 2, 5, 10, 20), (0.001, 0.01, 0.1, 1, 10, 100, 1000)

_Regressions = list[tuple[str, pd.DataFrame]]  # each with its heading


def forest_plots(data: PlotData) -> list[Plot]:
    """Return the forest plot of the shown methods' ratios, if any has been estimated."""
    by_cell = dict(list(data.results.ratios.groupby(["dataset", "method"])))
    regressions = [
        (data.title(dataset, method), by_cell[dataset.name, method])
        for dataset, method, _ in data.cells()
        if (dataset.name, method) in by_cell
    ]
    if not any(rows["ratio"].notna().any() for _, rows in regressions):
        return []
    dataset = next(each for each in data.datasets if each.name in {name for name, _ in by_cell})
    kind = data.results.task.ratio_noun(dataset.classes)
    caption = f"{kind.capitalize()}s on the test bags, with 95% intervals."
    if any(len(rows) > 1 for _, rows in regressions):
        caption += " Each term is adjusted for the others under its heading."
    caption += " The score is that of the instances alone, per standard deviation (SD)."
    caption += " An arrow marks an interval that runs past the axis."
    if any(len(rows) > _MAX_TERMS for _, rows in regressions):
        caption += f" Only the first {_MAX_TERMS} terms are drawn."
    shown = [(heading, rows.head(_MAX_TERMS)) for heading, rows in regressions]
    notes = (note for cell in data.results.run.cells for note in cell.ratio_notes)
    references = " ".join(dict.fromkeys(note for note in notes if note.startswith(REFERENCE_NOTE)))
    return [Plot("forest", caption, partial(_draw, shown, kind, references))]


def _draw(regressions: _Regressions, kind: str, footnote: str, figure: Figure) -> None:
    """Draw each heading and its terms, with the names on the left and the numbers on the right."""
    ratios = pd.concat(rows for _, rows in regressions)
    limits = _axis_limits(ratios)
    axes = figure.add_axes((0, 0, 1, 1), xscale="log", xlim=limits, yticks=[])
    axes.spines["left"].set_visible(False)
    is_wide = max(1 / limits[0], limits[1]) > _MAX_BOUND
    ticks = [
        tick for tick in (_SPARSE_TICKS if is_wide else _TICKS) if limits[0] <= tick <= limits[1]
    ]
    axes.set_xticks(ticks, [f"{tick:g}" for tick in ticks])
    axes.xaxis.set_minor_locator(NullLocator())
    axes.set_xlabel(f"{kind} (log scale)")

    def write(text: str, side: int, offset: float, y: float, **style: Any) -> None:
        """Write text at an `offset` in points from the left (0) or the right (1) of the axis."""
        place: Any = {"xycoords": axes.get_yaxis_transform(), "textcoords": "offset points"}
        axes.annotate(text, (side, y), (offset, 0), va="center", **place, **style)

    names = {term: wrap(_term_label(term), _TERM_LETTERS) for term in ratios["term"]}
    left = -_LETTER_POINTS * (max(len(line) for lines in names.values() for line in lines) + 4)
    header = f"{kind} [95% interval]"
    widest = max(len(header), *(len(_numbers(row)) for row in ratios.itertuples()))
    p_offset = _LETTER_POINTS * (widest + 9)
    write(header, 1, 10, 0, color=GREY)
    write("p", 1, p_offset, 0, color=GREY, ha="right")
    y = 1.0
    for heading, rows in regressions:
        for line in wrap(heading, _HEADING_LETTERS):
            write(line, 0, left, y, weight="bold")
            y += 1
        top = y - 0.5
        for row in rows.itertuples():
            write(_numbers(row), 1, 10, y)
            if not np.isnan(row.ratio):
                write(format_p(row.p), 1, p_offset, y, ha="right")
                _draw_interval(axes, row, y, limits)
            for line in names[row.term]:
                write(line, 0, left + 8, y)
                y += 1
        # The line at 1 pauses at each heading, which may reach across it.
        axes.plot([1, 1], [top, y - 0.2], "--", color=GREY, linewidth=0.8, zorder=1)
        y += 0.3
    axes.set_ylim(y - 0.5, -0.5)
    for index, line in enumerate(wrap(footnote, _HEADING_LETTERS) if footnote else []):
        write(line, 0, left, y + 2.7 + index, color=GREY, annotation_clip=False)
    figure.set_size_inches(_AXIS_INCHES, _LINE_INCHES * y)


def _axis_limits(ratios: pd.DataFrame) -> tuple[float, float]:
    """Return limits that hold 0.5, 2 and, within reason, every ratio and interval."""
    low, high = min(0.5, ratios["low"].min()) / 1.1, max(2, ratios["high"].max()) * 1.1
    low = min(max(low, 1 / _MAX_BOUND), ratios["ratio"].min() / 1.5)
    high = max(min(high, _MAX_BOUND), ratios["ratio"].max() * 1.5)
    return max(low, 1 / _MAX_RATIO), min(high, _MAX_RATIO)


def _draw_interval(axes: Axes, row: Any, y: float, limits: tuple[float, float]) -> None:
    """Draw a ratio and its interval, with an arrow at an end that lies past the axis."""
    style: dict[str, Any] = {"color": COLOURS[0], "markersize": 4.5, "clip_on": False}
    axes.plot(np.clip([row.low, row.high], *limits), [y, y], linewidth=1.2, **style)
    if limits[0] <= row.ratio <= limits[1]:
        axes.plot(row.ratio, y, "s", **style)
    if row.low < limits[0]:
        axes.plot(limits[0], y, "<", **style)
    if row.high > limits[1]:
        axes.plot(limits[1], y, ">", **style)


def _term_label(term: str) -> str:
    return f"{term} (per SD)" if term == SCORE_TERM else term


def _numbers(row: Any) -> str:
    return format_ratio(row.ratio, row.low, row.high)
