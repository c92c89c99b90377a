"""Plots of a run's predictions: against the observed targets; ROC and reliability; survival."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from miltool.analysis.operating import GRID, Curves, mean_curves, reliability
from miltool.analysis.table import ScoreTable
from miltool.experiments.results import DatasetRecord
from miltool.reporting.figures import COLOURS, GREY, embedded, legend_above, panel_grid, render
from miltool.reporting.formats import one_line
from miltool.reporting.survival_curves import KAPLAN_MEIER, draw_survival

# These keep the page small, however large the run.
_MOST_DATASETS, _MOST_POINTS, _COLUMNS = 12, 1000, 4
_MOST_IN_A_PANEL = 3  # methods, where each data set has only a small one
_SHARES = {
    "xlim": (-0.03, 1.03),
    "ylim": (-0.03, 1.03),
    "xticks": (0, 0.5, 1),
    "yticks": (0, 0.5, 1),
}

_SCATTER = f"Predicted against observed, for up to {_MOST_POINTS:,} test bags of the first repeat."
_CURVES = (
    "ROC and precision-recall curves, averaged over the test folds and, with more than two "
    "classes, over each against the rest. A fold that lacks a class is left out. The dashed line "
    "is that of guessing; on small folds a guess has a higher precision than that."
)
_RELIABILITY = (
    "Reliability: how often the positive class (of more than two, the predicted one) was the true "
    "one, against the probability that it was given. A dot stands for bags with like "
    "probabilities, and its line for a 95% interval. Sound probabilities lie on the diagonal."
)

_Predictions = list[tuple[DatasetRecord, dict[str, pd.DataFrame]]]  # and there, by method


def draw_predictions(table: ScoreTable) -> list[tuple[str, str]]:
    """For each picture, a caption and a data address."""
    if table.results is None or (bags := table.results.predictions) is None:
        return []
    cells = dict(list(bags.groupby(["dataset", "method"])))
    present = {name for name, _ in cells}
    datasets = [data for data in table.results.run.datasets if data.name in present]
    is_scatter = (plot := table.results.task.plot) == "scatter"
    most = _COLUMNS if is_scatter else len(COLOURS) if len(datasets) == 1 else _MOST_IN_A_PANEL
    ranks = table.average_ranks.reindex(bags["method"].unique()).sort_values(kind="stable")
    methods = list(ranks.index[:most])
    shown = [
        (data, {m: cells[data.name, m] for m in methods if (data.name, m) in cells})
        for data in datasets[:_MOST_DATASETS]
    ]
    limits = f" Only the {most} best-ranked methods are shown." * (most < len(ranks))
    limits += f" Only the first {len(shown)} data sets are shown." * (len(shown) < len(datasets))

    def picture(caption: str, drawing: Callable[..., None], kind: str) -> tuple[str, str]:
        return caption + limits, embedded(render(partial(drawing, shown, methods), kind))

    if is_scatter:
        return [picture(_SCATTER, _draw_scatters, "png")]
    folds = bags.groupby(["dataset", "method", "repeat", "fold"])
    can_rank = (folds["label"].nunique() if "label" in bags else folds.size()).max() > 1
    if plot == "survival":
        drawing = partial(draw_survival, table.results)
        return [picture(KAPLAN_MEIER, drawing, "svg")] if can_rank else []
    has_proba = bags["probability"].notna().any()
    pictures = []
    if can_rank and (has_proba or all(len(data.classes) == 2 for data, _ in shown)):
        pictures.append(picture(_CURVES, _draw_curves, "svg"))
    if has_proba:
        pictures.append(picture(_RELIABILITY, _draw_reliability, "svg"))
    return pictures


def _draw_scatters(predictions: _Predictions, methods: list[str], figure: Figure) -> None:
    panels = iter(_panels(figure, len(predictions) * len(methods), len(methods)))
    for data, by_method in predictions:
        firsts = {method: bags[bags["repeat"] == 1] for method, bags in by_method.items()}
        values = [bags[["label", "prediction"]].to_numpy() for bags in firsts.values()]
        for method, axes in zip(methods, panels, strict=False):
            if method in firsts:
                own = firsts[method].sample(min(len(firsts[method]), _MOST_POINTS), random_state=0)
                _draw_guide(axes, *[(np.min(values), np.max(values))] * 2)
                axes.plot(
                    own["label"], own["prediction"], "o", ms=3, mew=0, c=COLOURS[0], alpha=0.5
                )
            axes.locator_params(nbins=4)
            title = f"{one_line(method)}\n{one_line(data.name)}"
            axes.set(title=title, xlabel="observed", ylabel="predicted")


def _draw_curves(predictions: _Predictions, methods: list[str], figure: Figure) -> None:
    panels = iter(_panels(figure, 2 * len(predictions), _COLUMNS, together=2))
    for (data, by_method), roc, precision in zip(predictions, panels, panels, strict=False):
        name = f"{one_line(data.name)}: " * (len(predictions) > 1)
        found: dict[str, Curves | None] = {
            m: mean_curves(bags, data) for m, bags in by_method.items()
        }
        for layer, (method, colour) in enumerate(zip(methods, COLOURS, strict=False)):
            if curves := found.get(method):
                style: Any = {"color": colour, "linewidth": 1.3, "zorder": 9 - layer}  # best on top
                roc.plot([0, *GRID], [0, *curves.roc], **style)
                precision.plot(GRID, curves.precision, **style)
        for curves in [*filter(None, found.values())][:1]:
            _draw_guide(precision, (0, 1), (curves.chance,) * 2)
        _draw_guide(roc, (0, 1), (0, 1))
        roc.set(title=f"{name}ROC", xlabel="1 − specificity", ylabel="sensitivity", **_SHARES)
        title = f"{name}{'PR' if name else 'Precision-recall'}"
        precision.set(title=title, xlabel="sensitivity (recall)", ylabel="precision", **_SHARES)
        for axes in (roc, precision) if len(predictions) == 1 else ():
            axes.set(xticks=np.linspace(0, 1, 6), yticks=np.linspace(0, 1, 6), axisbelow=True)
            axes.grid()
    _name_methods(figure, methods)


def _draw_reliability(predictions: _Predictions, methods: list[str], figure: Figure) -> None:
    """A panel for each data set or, if there is only one, for each method."""
    (first, own), *others = predictions
    if others:
        contents = [(data.name, data, by_method) for data, by_method in predictions]
    else:
        contents = [(method, first, {method: bags}) for method, bags in own.items()]
    panels = _panels(figure, len(contents), _COLUMNS)
    for (title, data, by_method), axes in zip(contents, panels, strict=True):
        _draw_guide(axes, (0, 1), (0, 1))
        for method, bags in by_method.items():
            bins, colour = reliability(bags, data), COLOURS[methods.index(method)]
            axes.vlines(bins["said"], bins["low"], bins["high"], colour, linewidth=0.8, alpha=0.5)
            axes.plot(bins["said"], bins["true"], "o-", color=colour, linewidth=1.1, markersize=3.5)
        axes.set(title=one_line(title), xlabel="probability given", ylabel="share true", **_SHARES)
    if others:
        _name_methods(figure, methods)


def _name_methods(figure: Figure, methods: list[str]) -> None:
    lines = [Line2D([], [], color=colour) for colour in COLOURS[: len(methods)]]
    legend_above(figure, lines, methods, 3)


def _panels(figure: Figure, count: int, most_columns: int, together: int = 1) -> list[Axes]:
    """So many neighbours stay `together` in a row."""
    rows = math.ceil(count / most_columns)
    columns = together * math.ceil(count / rows / together)
    side = 1.7 if count > together else 2.8
    grid = panel_grid(figure, rows, columns, side, side)
    return [figure.add_subplot(grid[place], box_aspect=1, anchor="W") for place in range(count)]


def _draw_guide(axes: Axes, x: tuple[float, float], y: tuple[float, float]) -> None:
    axes.plot(x, y, "--", color=GREY, linewidth=0.8)
