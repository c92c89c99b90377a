"""Plots what a change did: each method's difference on each data set, their means, and the overall.

A `Change` holds the tests of a new run against an old one, for one metric.
"""

from functools import partial
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from miltool.analysis.change import Change
from miltool.core.metrics import METRICS
from miltool.core.wording import join_names
from miltool.reporting.change import unit_of
from miltool.reporting.formats import one_line
from miltool.reporting.plotting import COLOURS, GREY, INK, Plot, legend_above, panel_grid

_Style = dict[str, Any]
_ROW_INCHES, _MAX_INCHES = 0.34, 40
_METHOD_STYLE: _Style = {
    "marker": "o",
    "markersize": 3.5,
    "linestyle": "",
    "color": GREY,
    "alpha": 0.6,
}
_MEAN_STYLE: _Style = {"marker": "s", "markersize": 5, "color": COLOURS[0], "linewidth": 1.5}
_OVERALL_STYLE: _Style = {"marker": "D", "markersize": 6, "color": COLOURS[1], "linewidth": 2}


def change_plot(change: Change) -> Plot:
    """Return the plot of the differences between two runs."""
    caption = (
        f"{change.new.name} minus {change.old.name}. A line is a {100 - 100 * change.alpha:g}% "
        "interval, without a correction for multiple tests."
    )
    return Plot(f"differences_{change.new.metric}", caption, partial(_draw, change))


def _draw(change: Change, figure: Figure) -> None:
    """Draw a row for each data set or, if there is only one, for each method; then the overall."""
    if has_datasets := len(change.by_dataset) > 1:
        rows = {
            join_names(row.datasets, 1): change.scale_of(row.datasets)
            * np.array([row.difference, row.low, row.high])
            for row in change.by_dataset
        }
    else:
        names = {name: f" on {name}" if len(change.means) > 1 else "" for name in change.means}
        rows = {
            test.method + names[test.dataset]: np.array([test.difference, test.low, test.high])
            for test in change.method_cells
        }
    height = min(_ROW_INCHES * (len(rows) + 2), _MAX_INCHES)
    axes = figure.add_subplot(panel_grid(figure, 1, 1, height, width=4.6)[0])
    axes.axvline(0, color=INK, linewidth=0.8)
    has_methods = has_datasets and len(change.method_cells) > len(rows)
    for y, row in enumerate(change.by_dataset if has_methods else []):
        xs = [test.difference for test in change.method_cells if test.dataset in row.datasets]
        axes.plot(
            change.scale_of(row.datasets) * np.array(xs), [y + 0.25] * len(xs), **_METHOD_STYLE
        )
    for y, (x, low, high) in enumerate(rows.values()):
        axes.plot([low, x, high], [y] * 3, markevery=[1], **_MEAN_STYLE)
    (x, low, high), last = change.overall[:3], len(rows) + 0.3
    axes.plot([low, x, high], [last] * 3, markevery=[1], **_OVERALL_STYLE)
    axes.set_yticks([*range(len(rows)), last], [*map(one_line, rows), "overall"])
    axes.set_ylim(last + 0.7, -0.7)
    axes.grid(axis="x")
    axes.set_xlabel(one_line(_axis_title(change)))
    if has_methods:
        legend_above(figure, {"one method": _METHOD_STYLE, "their mean": _MEAN_STYLE}, 2, gap=0.05)


def _axis_title(change: Change) -> str:
    unit, side = unit_of(change), "left" if change.new.lower_is_better else "right"
    title = METRICS[str(change.new.metric)].title + (f", in{unit}" if unit else "")
    return f"difference in {title} ({change.new.name} is better to the {side})"
