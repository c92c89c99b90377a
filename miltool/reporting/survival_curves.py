"""The plots of a survival run, and its table of log-rank tests.

The Kaplan-Meier curves and the tests compare the test bags with a low predicted risk to those with
a high one. Each time at which survival was predicted has a calibration plot.

`PlotData` has the predictions that are to be shown, and their `scores` as text. A data set's
`columns` name its outcome's columns by role, and `held_out` says whether it has a fixed test set
rather than folds. `RiskGroups` is a pair, `low` and `high`, of structured arrays with the fields
`time` and `event`. A `Block` is a part of the report: a `Grid` is a table, whose first
`n_label_columns` name its rows, and `Notes` are the sentences under it. `format_p` prints a p-value
alone, and `describe_p` with its name, as in "p = 0.03".
"""

from collections.abc import Iterable
from functools import partial

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from miltool.analysis.risk_groups import (
    RiskGroups,
    is_cut_in_training,
    kaplan_meier,
    log_rank_tests,
)
from miltool.analysis.survival_calibration import calibration_bins
from miltool.analysis.table import NOT_AVAILABLE
from miltool.core.metrics import WITHIN, at_time
from miltool.core.survival import SurvivalRecords
from miltool.core.tasks import SURVIVAL
from miltool.core.wording import format_time, join_names
from miltool.experiments.records import DatasetRecord
from miltool.experiments.results import RunResults
from miltool.reporting.blocks import Block, Grid, Notes
from miltool.reporting.panels import (
    LegendEntry,
    Panel,
    axis_label,
    draw_bins,
    draw_panels,
    draw_reference_line,
    draw_square_panels,
    set_unit_square,
)
from miltool.reporting.plot_data import PlotData
from miltool.reporting.plotting import COLOURS, Plot, legend_above
from miltool.reporting.ratios import format_ratio
from miltool.reporting.tables import describe_p, format_p

_CUTS = {  # by whether the cut was fixed in training
    True: "split by a cut that was fixed in each model's training",
    False: "each fold or test set cut at the median of its predicted risks",
}
_KAPLAN_MEIER_CAPTION = (
    "Kaplan-Meier curves of the test bags, {}, with 95% bands and the numbers at risk. A tick "
    "marks a censored time. Of several repeats this is the first, and a group with one outcome "
    "counts once."
)
_CALIBRATION_CAPTION = (
    "Calibration at {}: the Kaplan-Meier estimate of having no event by then, against the "
    "predicted probability. A dot stands for test bags with like predictions (of several repeats, "
    "the first), and its line for a 95% interval. Sound probabilities lie on the diagonal. The "
    "Brier score and the AUC are those at that time."
)
_NO_TEST_NOTE = (
    "Over folds there is no log-rank test: their models share training bags, so it would find a "
    "difference too often. Judge by the interval of the C-index, or use a test set."
)
_SMALL_FOLD_NOTE = "A fold of one bag, as in leave-one-out, cannot be cut into risk groups."
_NO_RATIO_NOTE = "A hazard ratio needs events in both groups, and enough bags for any subgroups."
_EMPTY_GROUP_NOTE = "A risk group is empty if all test bags fall on one side of the cut."
_LARGE, _SMALL = (3.9, 2.6), (2.5, 2.0)  # in inches: a panel that is alone, and one of several
_AT_RISK_INCHES = 1.05  # under a panel, for its axis and the numbers at risk
_MAX_CENSORING_MARKS = 300  # a curve with more censored times shows none


def survival_plots(data: PlotData) -> list[Plot]:
    """Return the Kaplan-Meier plot, if there are risk groups, and a calibration plot a time."""
    plots, cells = [], [rows for _, _, rows in data.cells()]
    if any(is_cut_in_training(rows) or rows.duplicated(["repeat", "fold"]).any() for rows in cells):
        caption = _KAPLAN_MEIER_CAPTION.format(_describe_cuts(cells))
        plots.append(Plot("kaplan_meier", caption, partial(_draw_kaplan_meier, data)))
    for time in data.results.times:
        if any(_predicts_survival(rows, time) for rows in cells):
            caption = _CALIBRATION_CAPTION.format(format_time(time))
            plots.append(
                Plot(at_time("calibration", time), caption, partial(_draw_calibration, data, time))
            )
    return plots


def log_rank_blocks(results: RunResults) -> list[Block]:
    """Tabulate the events in each risk group and, for a fixed test set, compare the groups."""
    if results.task is not SURVIVAL or results.distinct_predictions is None:
        return []
    datasets, table_rows = {dataset.name: dataset for dataset in results.run.datasets}, []
    tests, notes = log_rank_tests(results), []
    cells = dict(list(results.distinct_predictions.groupby(["dataset", "method"], sort=False)))
    for (name, method), rows in cells.items():
        groups = RiskGroups.from_rows(rows, datasets[name])
        table_rows.append([method, name, *(f"{y['event'].sum()} of {len(y)}" for y in groups)])
        if (method, name) in tests:
            chi_square, p = tests[method, name]
            ratio = groups.hazard_ratio()
            table_rows[-1] += [format_ratio(*ratio), f"{chi_square:.2f}", format_p(p)]
            notes += [_NO_RATIO_NOTE] if np.isnan(ratio.value) else []
        elif tests:
            table_rows[-1] += [NOT_AVAILABLE] * 3
        if not datasets[name].held_out:
            notes.append(_NO_TEST_NOTE if any(map(len, groups)) else _SMALL_FOLD_NOTE)
        if datasets[name].held_out and datasets[name].confounders:
            columns = join_names(datasets[name].confounders)
            notes.append(f"The risk groups are compared within the values of {columns}.")
        if is_cut_in_training(rows) and not all(map(len, groups)):
            notes.append(_EMPTY_GROUP_NOTE)
    if len(tests) > 1:
        notes.append(f"The p-values have Holm's correction for these {len(tests)} tests.")
    title = f"Events among the test bags at low and at high risk, {_describe_cuts(cells.values())}."
    header = ["method", "data set", "low risk", "high risk"]
    if tests:
        title += " The hazard ratio has its 95% interval, and χ² and p are the log-rank test's."
        header += ["hazard ratio", "χ²", "p"]
    return [Grid(title, header, table_rows, n_label_columns=2), Notes(list(dict.fromkeys(notes)))]


def _describe_cuts(cells: Iterable[pd.DataFrame]) -> str:
    """Say how the risk groups were made in these methods' rows of predictions."""
    kinds = sorted(set(map(is_cut_in_training, cells)), reverse=True)
    return " or, for a model without one, ".join(_CUTS[kind] for kind in kinds)


def _predicts_survival(rows: pd.DataFrame, time: float) -> bool:
    column = at_time("survival", time)
    return column in rows and bool(rows[column].notna().any())


def _draw_calibration(data: PlotData, time: float, figure: Figure) -> None:
    """Draw a panel for each data set and method that predicts survival at this time."""

    def draw(bins: pd.DataFrame, colour: str, when: str, axes: Axes) -> None:
        draw_reference_line(axes, (0, 1), (0, 1))
        draw_bins(axes, bins, colour)
        bounds = bins[bins["is_upper_bound"]]
        axes.plot(bounds["predicted"], bounds["observed"], "o", color=colour, mfc="white", ms=5)
        set_unit_square(axes, f"predicted survival\n{when}", f"observed survival\n{when}")

    panels, metrics = [], {at_time("brier", time): "Brier score", at_time("auc", time): "AUC"}
    for dataset, method, rows in data.cells():
        if _predicts_survival(rows, time):
            bins = calibration_bins(rows, dataset, time)
            legend = data.scores.entries(metrics, method, dataset.name)
            if bins["is_upper_bound"].any():
                legend.append(
                    LegendEntry("open dot: follow-up ends earlier, so it may be too high")
                )
            when = axis_label(f"at {_time_column(dataset)} = {format_time(time)}")
            panels.append(
                Panel(
                    data.title(dataset, method),
                    partial(draw, bins, data.colour(method), when),
                    legend,
                )
            )
    draw_square_panels(figure, panels, 0.68, data.max_columns)


def _draw_kaplan_meier(data: PlotData, figure: Figure) -> None:
    """Draw a panel for each data set and method, under a legend of the two colours."""
    tests, panels = log_rank_tests(data.results), []
    for dataset, method, rows in data.cells():
        groups = RiskGroups.from_rows(rows, dataset)
        titles = {"c_index": "C-index", "c_index" + WITHIN: "within subgroups"}
        legend = data.scores.entries(titles, method, dataset.name)
        if test := tests.get((method, dataset.name)):  # χ² and its p-value
            ratio = format_ratio(*groups.hazard_ratio())
            ratio += ": too few events in a group" if ratio == NOT_AVAILABLE else ""
            correction = " (Holm)" if len(tests) > 1 else ""
            if dataset.confounders:
                legend.append(LegendEntry(f"adjusted for {join_names(dataset.confounders)}:"))
            legend.append(LegendEntry(f"hazard ratio {ratio}"))
            legend.append(LegendEntry(f"log-rank {describe_p(test[1])}{correction}"))
        draw = partial(_draw_groups, groups, _time_column(dataset))
        panels.append(Panel(data.title(dataset, method), draw, legend))
    draw_panels(
        figure, panels, _LARGE if len(panels) == 1 else _SMALL, _AT_RISK_INCHES, data.max_columns
    )
    legend_above(
        figure, {"low risk": {"color": COLOURS[0]}, "high risk": {"color": COLOURS[1]}}, 2, gap=0
    )


def _time_column(dataset: DatasetRecord) -> str:
    return axis_label(dataset.columns.get("time", "time"))


def _draw_groups(groups: RiskGroups, time_column: str, axes: Axes) -> None:
    """Draw the curves of both groups, with the numbers at risk under the time axis."""
    axes.set(xlabel=time_column, ylabel="share without the event")
    max_time = max(y["time"].max(initial=0) for y in groups) or 1
    ticks = MaxNLocator(6, steps=[1, 2, 2.5, 5, 10]).tick_values(0, max_time)
    times = [time for time in ticks if 0 <= time <= max_time]
    axes.set(xlim=(-0.04 * max_time, 1.02 * max_time), ylim=(-0.02, 1.02), xticks=times)
    annotate_below = partial(
        axes.annotate, xycoords=axes.get_xaxis_transform(), textcoords="offset points", fontsize=8
    )
    annotate_below("number at risk", (0, 0), (0, -42))
    for row, (y, colour) in enumerate(zip(groups, COLOURS, strict=False)):
        if len(y):
            _draw_curve(axes, y, colour)
        for time in times:
            n_at_risk = str((y["time"] >= time).sum())
            annotate_below(n_at_risk, (time, 0), (0, -53 - 11 * row), color=colour, ha="center")


def _draw_curve(axes: Axes, y: SurvivalRecords, colour: str) -> None:
    """Draw one Kaplan-Meier curve with its 95% band, and mark the censored times."""
    times, survival, low, high = kaplan_meier(y)
    axes.fill_between(times, low, high, step="post", color=colour, alpha=0.15, linewidth=0)
    axes.step(times, survival, where="post", color=colour, linewidth=1.3)
    censored = np.unique(y["time"][~y["event"]])
    if len(censored) <= _MAX_CENSORING_MARKS:
        heights = survival[times.searchsorted(censored, "right") - 1]
        axes.plot(censored, heights, "|", color=colour, markersize=4, markeredgewidth=0.6)
