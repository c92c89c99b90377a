"""Kaplan-Meier curves of the held-out risk groups, and the table of their log-rank tests."""

import math
from functools import partial

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from miltool.analysis.risk_groups import RiskGroups, kaplan_meier, log_rank_tests
from miltool.analysis.table import ABSENT
from miltool.core.survival import Records
from miltool.core.tasks import SURVIVAL
from miltool.experiments.results import DatasetRecord, RunResults
from miltool.reporting.blocks import Block, Grid, Notes
from miltool.reporting.figures import COLOURS, legend_above, panel_grid
from miltool.reporting.formats import one_line
from miltool.reporting.tables import p_figure, p_phrase

KAPLAN_MEIER = (
    "Kaplan-Meier curves of the test bags, each fold or test set cut at the median of its "
    "predicted risks, with 95% bands and the numbers at risk. A tick marks a censored time. Of "
    "several repeats this is the first, and a group with one outcome counts once."
)
_OVER_FOLDS = (
    "Over folds there is no log-rank test: their models share training bags, so it would find a "
    "difference too often. Judge by the interval of the C-index, or use a test set."
)
_TOO_SMALL = "A fold of one bag, as in leave-one-out, cannot be cut into risk groups."
_COLUMNS, _HEIGHT, _WIDTH = 3, 2.0, 2.5  # inches
_MOST_TICKS = 300  # of one curve


def draw_survival(
    results: RunResults,
    predictions: list[tuple[DatasetRecord, dict[str, pd.DataFrame]]],
    methods: list[str],
    figure: Figure,
) -> None:
    cells = [(data, *pair) for data, by_method in predictions for pair in by_method.items()]
    tests = log_rank_tests(results)
    columns = math.ceil(len(methods) / math.ceil(len(methods) / _COLUMNS))
    grid = panel_grid(figure, math.ceil(len(cells) / columns), columns, _HEIGHT, _WIDTH, down=1.5)
    for place, (data, method, bags) in enumerate(cells):
        title = f"{data.name}: " * (len(predictions) > 1) + method
        axes = figure.add_subplot(grid[place], title=one_line(title))
        axes.set(
            xlabel=one_line(data.columns.get("time", "time")), ylabel="share without the event"
        )
        _draw_panel(axes, RiskGroups.of(bags, data))
        if test := tests.get((method, data.name)):
            text, blank = f"log-rank {p_phrase(test[1])}", Line2D([], [], visible=False)
            axes.legend([blank], [text], loc="best", handlelength=0)  # clear of the curves
    lines = [Line2D([], [], color=colour) for colour in COLOURS[:2]]
    legend_above(figure, lines, (f"{name} risk" for name in RiskGroups._fields), 2)


def log_rank_blocks(results: RunResults) -> list[Block]:
    if results.task is not SURVIVAL or results.predictions is None:
        return []
    datasets, rows = {data.name: data for data in results.run.datasets}, []
    tests, notes = log_rank_tests(results), []
    for (name, method), bags in results.predictions.groupby(["dataset", "method"], sort=False):
        groups = RiskGroups.of(bags, datasets[name])
        rows.append([method, name, *(f"{y['event'].sum()} of {len(y)}" for y in groups)])
        if test := tests.get((method, name)):
            rows[-1] += [f"{test[0]:.2f}", p_figure(test[1])]
        elif tests:
            rows[-1] += [ABSENT] * 2
        if not datasets[name].held_out:
            notes.append(_OVER_FOLDS if len(groups.low) else _TOO_SMALL)
    if len(tests) > 1:
        notes.append(f"The p-values have Holm's correction for these {len(tests)} tests.")
    header = ["method", "data set", "events at low risk", "events at high risk"]
    title = "The log-rank test of low against high risk" if tests else "Low and high risk"
    grid = Grid(title, header + ["χ²", "p"] * bool(tests), rows, labels=2)
    return [grid, Notes(list(dict.fromkeys(notes)))]


def _draw_panel(axes: Axes, groups: RiskGroups) -> None:
    end = max(y["time"].max(initial=0) for y in groups) or 1
    marks = [
        at for at in MaxNLocator(6, steps=[1, 2, 2.5, 5, 10]).tick_values(0, end) if 0 <= at <= end
    ]
    axes.set(xlim=(-0.04 * end, 1.02 * end), ylim=(-0.02, 1.02), xticks=marks)
    under = partial(
        axes.annotate, xycoords=axes.get_xaxis_transform(), textcoords="offset points", fontsize=8
    )
    under("number at risk", (0, 0), (-8, -40))
    for row, (y, colour) in enumerate(zip(groups, COLOURS, strict=False)):
        if len(y):
            _draw_curve(axes, y, colour)
        for at in marks:
            count = str((y["time"] >= at).sum())
            under(count, (at, 0), (0, -51 - 11 * row), color=colour, ha="center")


def _draw_curve(axes: Axes, y: Records, colour: str) -> None:
    times, share, low, high = kaplan_meier(y)
    axes.fill_between(times, low, high, step="post", color=colour, alpha=0.15, linewidth=0)
    axes.step(times, share, where="post", color=colour, linewidth=1.3)
    if len(ticks := np.unique(y["time"][~y["event"]])) <= _MOST_TICKS:
        heights = share[times.searchsorted(ticks, "right") - 1]
        axes.plot(ticks, heights, "|", color=colour, markersize=4, markeredgewidth=0.6)
