"""The curves of swept methods: a panel a data set, a line a series."""

import math
from dataclasses import dataclass, field
from typing import Any

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from miltool.analysis.table import ScoreTable
from miltool.core.metrics import METRICS
from miltool.experiments.results import DatasetRecord, Run, RunResults
from miltool.reporting.figures import COLOURS, GREY, INK, legend_above, panel_grid, render
from miltool.reporting.formats import one_line

_MOST_COLUMNS = 5
_MOST_TICKS = 8
_MARKERS = "os^Dv"
_DASHES = ("--", ":", "-.", (0, (6, 2, 1, 2, 1, 2)))


@dataclass
class _Row:
    """The lines that share panels, by their name in the legend, with their methods' labels."""

    parameter: str
    title: str
    curves: dict[str, dict[float, str]] = field(default_factory=dict)
    flat: dict[str, str] = field(default_factory=dict)


def draw_curves(results: RunResults, kind: str) -> bytes:
    return render(lambda figure: _draw(figure, results), kind)


def _draw(figure: Figure, results: RunResults) -> None:
    run = results.run
    rows = _rows(run)
    styles = _styles(rows)
    datasets = [data for data in run.datasets if not data.missing] or run.datasets
    depth = math.ceil(len(datasets) / _MOST_COLUMNS)
    columns = math.ceil(len(datasets) / depth)
    grid = panel_grid(figure, depth * len(rows), columns, max(1.4, 2.2 / (depth * len(rows))))
    panels = grid.subplots(squeeze=False).reshape(len(rows), -1)
    for unused in panels[:, len(datasets) :].flat:
        unused.remove()

    for place, data in enumerate(datasets):
        values, quantity = _plotted(results, data)
        for row, axes in zip(rows, panels[:, place], strict=True):
            axes.sharey(panels[0, place])
            _draw_panel(axes, row, values, styles)
            axes.set_title(one_line(f"{data.name}: {row.title}" if row.title else data.name))
            axes.set_ylabel(quantity)
            if len(datasets) == 1 and quantity == "accuracy (%)":  # more panels leave no room
                _count_errors(axes, results.scores["n_test"].mean())

    handles = [Line2D([], [], **style) for style in styles.values()]
    legend_above(figure, handles, styles, columns + 1)


def _rows(run: Run) -> list[_Row]:
    """A row for each swept parameter and, where the lines would crowd, for each first word."""
    swept = [(method.label, method.curve) for method in run.methods if method.curve]
    series = {point.series for _, point in swept}
    split = len(series) > 4 and all(" " in name for name in series)
    split = split and 1 < len({name.partition(" ")[0] for name in series}) <= len(series) / 2
    rows: dict[tuple[str, str], _Row] = {}
    for label, point in swept:
        title, name = point.series.split(" ", 1) if split else ("", point.series)
        row = rows.setdefault((point.parameter, title), _Row(point.parameter, title))
        row.curves.setdefault(name, {})[point.value] = label
    for label in (method.label for method in run.methods if not method.curve):
        word, _, rest = label.partition(" ")
        own_rows = [row for row in rows.values() if split and row.title == word]
        for row in own_rows or rows.values():
            name = (rest or "not swept") if own_rows else label
            is_curve = any(name in other.curves for other in rows.values())
            row.flat[f"{name} (not swept)" if is_curve else name] = label
    return list(rows.values())


def _styles(rows: list[_Row]) -> dict[str, dict[str, Any]]:
    styles: dict[str, dict[str, Any]] = {}
    for index, name in enumerate(dict.fromkeys(name for row in rows for name in row.curves)):
        styles[name] = {
            "color": COLOURS[index % len(COLOURS)],
            "marker": _MARKERS[index % len(_MARKERS)],
            "markersize": 3.5,
            "linewidth": 1.4,
        }
    for index, name in enumerate(dict.fromkeys(name for row in rows for name in row.flat)):
        styles[name] = {
            "color": (INK, GREY, "#8c564b")[index % 3],
            "linestyle": _DASHES[index % len(_DASHES)],
            "linewidth": 1.1,
        }
    return styles


def _plotted(results: RunResults, data: DatasetRecord) -> tuple[pd.Series, str]:
    """Each method's height in this data set's panels, and the name of the axis."""
    if data.protocol.startswith("leave-one-out") and results.task.has_classes:
        accuracy = ScoreTable.from_results(results, "accuracy").values[data.name]
        return ((100 - accuracy) * data.bags / 100).round(), f"errors of {data.bags}"
    metric = METRICS[results.run.metrics[0]]
    unit = " (%)" if metric.scale == 100 else ""
    return ScoreTable.from_results(results).values[data.name], metric.title + unit


def _count_errors(axes: Axes, n_test: float) -> None:
    """A second scale, which reads an accuracy as the errors on a test fold of the mean size."""
    if n_test > 0:
        scales = (lambda right: (100 - right) * n_test / 100, lambda n: 100 - 100 * n / n_test)
        axes.secondary_yaxis("right", scales).set_ylabel(f"errors of {n_test:.0f}")


def _draw_panel(
    axes: Axes, row: _Row, values: pd.Series, styles: dict[str, dict[str, Any]]
) -> None:
    for name, label in row.flat.items():
        if not math.isnan(values[label]):
            axes.axhline(values[label], **styles[name])
    for name, points in row.curves.items():
        steps = sorted(points)
        axes.plot(steps, [values[points[step]] for step in steps], **styles[name])

    steps = sorted({step for points in row.curves.values() for step in points})
    if steps[0] > 0 and steps[len(steps) // 2] < steps[0] + (steps[-1] - steps[0]) / 3:
        axes.set_xscale("log")
        ticks = steps[:: math.ceil(len(steps) / _MOST_TICKS)]
        axes.set_xticks(ticks, [f"{tick:g}" for tick in ticks])
        axes.minorticks_off()
    else:
        whole = all(float(step).is_integer() for step in steps)
        axes.xaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10], integer=whole))
    axes.yaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10], integer=values.max() > 3))
    axes.set_xlabel(one_line(row.parameter))
    axes.grid(axis="y")
