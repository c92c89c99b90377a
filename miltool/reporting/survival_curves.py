"""The HTML report's Kaplan-Meier plots of a survival run, and its table of log-rank tests.

Both compare the test bags with a low predicted risk to those with a high one.

`PlotData` has each data set to plot, with its rows of predictions.csv by method. A data set's
`columns` name its outcome's columns by role, and `held_out` says whether it has a fixed test set
rather than folds. `RiskGroups` is a pair, `low` and `high`, of structured arrays with the fields
`time` and `event`. A `Block` is a part of the report: a `Grid` is a table, whose first
`n_label_columns` name its rows, and `Notes` are the sentences under it. `format_p` prints a p-value
alone, and `describe_p` with its name, as in "p = 0.03".
"""

import math
from functools import partial

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from miltool.analysis.risk_groups import RiskGroups, kaplan_meier, log_rank_tests
from miltool.analysis.table import NOT_AVAILABLE
from miltool.core.survival import SurvivalRecords
from miltool.core.tasks import SURVIVAL
from miltool.experiments.results import DatasetRecord, RunResults
from miltool.reporting.blocks import Block, Grid, Notes
from miltool.reporting.formats import one_line
from miltool.reporting.plotting import COLOURS, legend_above, panel_grid
from miltool.reporting.tables import describe_p, format_p

PlotData = list[tuple[DatasetRecord, dict[str, pd.DataFrame]]]
KAPLAN_MEIER_CAPTION = (
    "Kaplan-Meier curves of the test bags, each fold or test set cut at the median of its "
    "predicted risks, with 95% bands and the numbers at risk. A tick marks a censored time. Of "
    "several repeats this is the first, and a group with one outcome counts once."
)
_NO_TEST_NOTE = (
    "Over folds there is no log-rank test: their models share training bags, so it would find a "
    "difference too often. Judge by the interval of the C-index, or use a test set."
)
_SMALL_FOLD_NOTE = "A fold of one bag, as in leave-one-out, cannot be cut into risk groups."
_MAX_COLUMNS = 3
_HEIGHT, _WIDTH = 2.0, 2.5  # of a panel, in inches
_MAX_CENSORING_MARKS = 300  # a curve with more censored times shows none


def draw_survival(
    results: RunResults, plot_data: PlotData, methods: list[str], figure: Figure
) -> None:
    """Draw a panel for each data set and method.

    `one_line` replaces line breaks by spaces. The legend above the panels has 2 columns.
    """
    panels = [(data, *item) for data, by_method in plot_data for item in by_method.items()]
    tests = log_rank_tests(results)
    n_cols = math.ceil(len(methods) / math.ceil(len(methods) / _MAX_COLUMNS))
    grid = panel_grid(figure, math.ceil(len(panels) / n_cols), n_cols, _HEIGHT, _WIDTH, v_pad=1.5)
    for index, (dataset, method, rows) in enumerate(panels):
        title = f"{dataset.name}: {method}" if len(plot_data) > 1 else method
        axes = figure.add_subplot(grid[index], title=one_line(title))
        time_column = one_line(dataset.columns.get("time", "time"))
        axes.set(xlabel=time_column, ylabel="share without the event")
        _draw_panel(axes, RiskGroups.from_rows(rows, dataset))
        if test := tests.get((method, dataset.name)):  # χ² and its p-value
            text, no_line = f"log-rank {describe_p(test[1])}", Line2D([], [], visible=False)
            axes.legend([no_line], [text], loc="best", handlelength=0)  # placed clear of the curves
    legend_above(figure, {"low risk": {"color": COLOURS[0]}, "high risk": {"color": COLOURS[1]}}, 2)


def log_rank_blocks(results: RunResults) -> list[Block]:
    """Tabulate the events in each risk group and, for a fixed test set, the log-rank test."""
    if results.task is not SURVIVAL or results.predictions is None:
        return []
    datasets, table_rows = {dataset.name: dataset for dataset in results.run.datasets}, []
    tests, notes = log_rank_tests(results), []
    for (name, method), rows in results.predictions.groupby(["dataset", "method"], sort=False):
        groups = RiskGroups.from_rows(rows, datasets[name])
        table_rows.append([method, name, *(f"{y['event'].sum()} of {len(y)}" for y in groups)])
        if (method, name) in tests:
            chi_square, p = tests[method, name]
            table_rows[-1] += [f"{chi_square:.2f}", format_p(p)]
        elif tests:
            table_rows[-1] += [NOT_AVAILABLE, NOT_AVAILABLE]
        if not datasets[name].held_out:
            notes.append(_NO_TEST_NOTE if len(groups.low) else _SMALL_FOLD_NOTE)
    if len(tests) > 1:
        notes.append(f"The p-values have Holm's correction for these {len(tests)} tests.")
    title = "Low and high risk"
    header = ["method", "data set", "events at low risk", "events at high risk"]
    if tests:
        title, header = "The log-rank test of low against high risk", [*header, "χ²", "p"]
    return [Grid(title, header, table_rows, n_label_columns=2), Notes(list(dict.fromkeys(notes)))]


def _draw_panel(axes: Axes, groups: RiskGroups) -> None:
    """Draw the curves of both groups, with the numbers at risk under the time axis."""
    max_time = max(y["time"].max(initial=0) for y in groups) or 1
    ticks = MaxNLocator(6, steps=[1, 2, 2.5, 5, 10]).tick_values(0, max_time)
    times = [time for time in ticks if 0 <= time <= max_time]
    axes.set(xlim=(-0.04 * max_time, 1.02 * max_time), ylim=(-0.02, 1.02), xticks=times)
    annotate_below = partial(
        axes.annotate, xycoords=axes.get_xaxis_transform(), textcoords="offset points", fontsize=8
    )
    annotate_below("number at risk", (0, 0), (-8, -40))
    for row, (y, colour) in enumerate(zip(groups, COLOURS, strict=False)):
        if len(y):
            _draw_curve(axes, y, colour)
        for time in times:
            n_at_risk = str((y["time"] >= time).sum())
            annotate_below(n_at_risk, (time, 0), (0, -51 - 11 * row), color=colour, ha="center")


def _draw_curve(axes: Axes, y: SurvivalRecords, colour: str) -> None:
    """Draw one Kaplan-Meier curve with its 95% band, and mark the censored times."""
    times, survival, low, high = kaplan_meier(y)
    axes.fill_between(times, low, high, step="post", color=colour, alpha=0.15, linewidth=0)
    axes.step(times, survival, where="post", color=colour, linewidth=1.3)
    censored = np.unique(y["time"][~y["event"]])
    if len(censored) <= _MAX_CENSORING_MARKS:
        heights = survival[times.searchsorted(censored, "right") - 1]
        axes.plot(censored, heights, "|", color=colour, markersize=4, markeredgewidth=0.6)
