"""The HTML report's plots of a run's predictions for single bags.

Regression gets predicted against observed values, survival gets Kaplan-Meier curves, and
classification gets ROC, precision-recall and reliability curves.

A `ScoreTable` has the methods' scores and `average_ranks`, and the `results` of the run behind
them. `results.predictions` has a row for each test bag of each data set, method, repeat and fold.
`PlotData` is a list of pairs: a data set's description (its `name` and `classes`), and its rows of
those predictions by method. `render` calls a drawing function on a new figure, and returns the
image file. `one_line` replaces line breaks by spaces.
"""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from miltool.analysis.roc_curves import FPR_GRID, mean_curves, reliability_curve
from miltool.analysis.table import ScoreTable
from miltool.reporting.formats import one_line
from miltool.reporting.plotting import COLOURS, GREY, data_uri, legend_above, panel_grid, render
from miltool.reporting.survival_curves import KAPLAN_MEIER_CAPTION, PlotData, draw_survival

# These keep the page small, however large the run.
_MAX_DATASETS, _MAX_POINTS, _MAX_COLUMNS = 12, 1000, 4
_MAX_METHODS_IN_SMALL_PANEL = 3  # panels are small if there are several data sets
_LIMITS, _TICKS = (-0.03, 1.03), (0, 0.5, 1)
_UNIT_SQUARE = {"xlim": _LIMITS, "ylim": _LIMITS, "xticks": _TICKS, "yticks": _TICKS}

_ROC_CAPTION = (
    "ROC and precision-recall curves, averaged over the test folds and, with more than two "
    "classes, over each against the rest. A fold that lacks a class is left out. The dashed line "
    "is that of guessing; on small folds a guess has a higher precision than that."
)
_RELIABILITY_CAPTION = (
    "Reliability: how often the positive class (of more than two, the predicted one) was the true "
    "one, against the probability that it was given. A dot stands for bags with like "
    "probabilities, and its line for a 95% interval. Sound probabilities lie on the diagonal."
)


def draw_predictions(table: ScoreTable) -> list[tuple[str, str]]:
    """Return the caption and the data URI of each plot, for the table's best-ranked methods.

    `task.plot` is "scatter" for regression, and "survival" for survival.
    """
    if table.results is None or (rows := table.results.predictions) is None:
        return []
    rows_of, plot_type = dict(list(rows.groupby(["dataset", "method"]))), table.results.task.plot
    names = {name for name, _ in rows_of}
    datasets = [dataset for dataset in table.results.run.datasets if dataset.name in names]
    max_methods = len(COLOURS) if len(datasets) == 1 else _MAX_METHODS_IN_SMALL_PANEL
    if plot_type == "scatter":
        max_methods = _MAX_COLUMNS
    ranks = table.average_ranks.reindex(rows["method"].unique()).sort_values(kind="stable")
    methods = list(ranks.index[:max_methods])
    plot_data = [
        (data, {m: rows_of[data.name, m] for m in methods if (data.name, m) in rows_of})
        for data in datasets[:_MAX_DATASETS]
    ]

    def plot(caption: str, draw: Callable[..., None], file_format: str) -> tuple[str, str]:
        if len(methods) < len(ranks):
            caption += f" Only the {len(methods)} best-ranked methods are shown."
        if len(plot_data) < len(datasets):
            caption += f" Only the first {len(plot_data)} data sets are shown."
        return caption, data_uri(render(partial(draw, plot_data, methods), file_format))

    if plot_type == "scatter":
        bags = f"up to {_MAX_POINTS:,} test bags of the first repeat"
        return [plot(f"Predicted against observed, for {bags}.", _draw_scatters, "png")]
    folds = rows.groupby(["dataset", "method", "repeat", "fold"])
    # These curves need a fold with two classes or, for survival, with two bags.
    has_pairs = (folds["label"].nunique() if "label" in rows else folds.size()).max() > 1
    if plot_type == "survival":
        draw = partial(draw_survival, table.results)
        return [plot(KAPLAN_MEIER_CAPTION, draw, "svg")] if has_pairs else []
    has_proba, plots = rows["probability"].notna().any(), []
    if has_pairs and (has_proba or all(len(data.classes) == 2 for data, _ in plot_data)):
        plots.append(plot(_ROC_CAPTION, _draw_roc_curves, "svg"))
    if has_proba:
        plots.append(plot(_RELIABILITY_CAPTION, _draw_reliability, "svg"))
    return plots


def _draw_scatters(plot_data: PlotData, methods: list[str], figure: Figure) -> None:
    """Draw a row of panels for each data set, with a panel for each method."""
    panels = iter(_add_panels(figure, len(plot_data) * len(methods), len(methods)))
    for dataset, by_method in plot_data:
        first_repeat = {method: rows[rows["repeat"] == 1] for method, rows in by_method.items()}
        values = [rows[["label", "prediction"]].to_numpy() for rows in first_repeat.values()]
        for method, axes in zip(methods, panels, strict=False):
            if (rows := first_repeat.get(method)) is not None:
                diagonal = np.min(values), np.max(values)
                _draw_reference_line(axes, diagonal, diagonal)
                rows = rows.sample(min(len(rows), _MAX_POINTS), random_state=0)
                y_true, y_pred = rows["label"], rows["prediction"]
                axes.plot(y_true, y_pred, "o", ms=3, mew=0, c=COLOURS[0], alpha=0.5)
            axes.locator_params(nbins=4)
            title = f"{one_line(method)}\n{one_line(dataset.name)}"
            axes.set(title=title, xlabel="observed", ylabel="predicted")


def _draw_roc_curves(plot_data: PlotData, methods: list[str], figure: Figure) -> None:
    """Draw a ROC panel and a precision-recall (`pr`) panel for each data set.

    `mean_curves` averages the curves of the test folds, or returns None if there are none. The
    grid `FPR_GRID`, from 0 to 1, serves as the false positive rates of `curves.roc` and as the
    recalls of `curves.precision`.
    """
    panels = _add_panels(figure, 2 * len(plot_data), _MAX_COLUMNS, group_size=2)
    for (dataset, by_method), roc, pr in zip(plot_data, panels[::2], panels[1::2], strict=True):
        prevalences = []
        for rank, (method, colour) in enumerate(zip(methods, COLOURS, strict=False)):
            if method in by_method and (curves := mean_curves(by_method[method], dataset)):
                style: Any = {"color": colour, "linewidth": 1.3, "zorder": 9 - rank}  # best on top
                roc.plot([0, *FPR_GRID], [0, *curves.roc], **style)
                pr.plot(FPR_GRID, curves.precision, **style)
                prevalences.append(curves.prevalence)  # the share of positive bags
        if prevalences:
            _draw_reference_line(pr, (0, 1), (prevalences[0], prevalences[0]))
        _draw_reference_line(roc, (0, 1), (0, 1))
        prefix = f"{one_line(dataset.name)}: " if len(plot_data) > 1 else ""
        roc.set(title=f"{prefix}ROC", xlabel="1 − specificity", ylabel="sensitivity")
        title = f"{prefix}PR" if prefix else "Precision-recall"
        pr.set(title=title, xlabel="sensitivity (recall)", ylabel="precision")
    for axes in panels:
        axes.set(**_UNIT_SQUARE)
        if len(plot_data) == 1:
            axes.set(xticks=np.linspace(0, 1, 6), yticks=np.linspace(0, 1, 6), axisbelow=True)
            axes.grid()
    _add_method_legend(figure, methods)


def _draw_reliability(plot_data: PlotData, methods: list[str], figure: Figure) -> None:
    """Draw a panel for each data set or, if there is only one, for each method.

    `reliability_curve` bins the probabilities. Each bin has their mean (`predicted`), the share of
    its bags that had the class (`observed`), and an interval of that share (`low`, `high`).
    """
    if len(plot_data) > 1:
        contents = [(dataset.name, dataset, by_method) for dataset, by_method in plot_data]
    else:
        dataset, by_method = plot_data[0]
        contents = [(method, dataset, {method: rows}) for method, rows in by_method.items()]
    panels = _add_panels(figure, len(contents), _MAX_COLUMNS)
    for (title, dataset, by_method), axes in zip(contents, panels, strict=True):
        _draw_reference_line(axes, (0, 1), (0, 1))
        for method, rows in by_method.items():
            bins, colour = reliability_curve(rows, dataset), COLOURS[methods.index(method)]
            x, y = bins["predicted"], bins["observed"]
            axes.vlines(x, bins["low"], bins["high"], colour, linewidth=0.8, alpha=0.5)
            axes.plot(x, y, "o-", color=colour, linewidth=1.1, markersize=3.5)
        axes.set(title=one_line(title), xlabel="probability given", ylabel="share true")
        axes.set(**_UNIT_SQUARE)
    if len(plot_data) > 1:
        _add_method_legend(figure, methods)


def _add_method_legend(figure: Figure, methods: list[str]) -> None:
    """Put a legend of the methods' colours above the panels, in three columns."""
    legend_above(figure, {name: {"color": COLOURS[i]} for i, name in enumerate(methods)}, 3)


def _add_panels(figure: Figure, n_panels: int, max_columns: int, group_size: int = 1) -> list[Axes]:
    """Add square panels in rows of similar length.

    Each run of `group_size` neighbouring panels stays in one row.
    """
    n_rows = math.ceil(n_panels / max_columns)
    n_columns = group_size * math.ceil(n_panels / n_rows / group_size)
    side = 1.7 if n_panels > group_size else 2.8  # in inches
    grid = panel_grid(figure, n_rows, n_columns, side, side)
    return [figure.add_subplot(grid[index], box_aspect=1, anchor="W") for index in range(n_panels)]


def _draw_reference_line(axes: Axes, x: tuple[float, float], y: tuple[float, float]) -> None:
    axes.plot(x, y, "--", color=GREY, linewidth=0.8)
