"""Plots of a run's predictions: against the observed targets, or the probabilities' reliability."""

import math

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from miltool.analysis.predictions import reliability
from miltool.analysis.table import ScoreTable
from miltool.experiments.results import DatasetRecord
from miltool.reporting.figures import COLOURS, GREY, embedded, legend_above, panel_grid, render
from miltool.reporting.formats import one_line

# These keep the page small, however large the run.
_MOST_METHODS, _MOST_DATASETS, _MOST_POINTS = len(COLOURS), 12, 1000
_COLUMNS = 4


def draw_predictions(table: ScoreTable) -> tuple[str, str] | None:
    """A caption and a data address of the picture; None if there is nothing to draw."""
    if table.results is None or (bags := table.results.predictions) is None:
        return None
    run = table.results.run
    is_scatter = table.results.task.plot == "scatter"
    bags = bags[bags["repeat"] == 1] if is_scatter else bags.dropna(subset="probability")
    ranks = table.average_ranks.reindex(bags["method"].unique()).sort_values(kind="stable")
    methods = list(ranks.index[: _COLUMNS if is_scatter else _MOST_METHODS])
    cells = dict(list(bags[bags["method"].isin(methods)].groupby("dataset")))
    datasets = [data for data in run.datasets if data.name in cells][:_MOST_DATASETS]
    if not datasets:
        return None

    def draw(figure: Figure) -> None:
        drawing = _draw_scatters if is_scatter else _draw_reliability
        drawing(figure, [(data, cells[data.name]) for data in datasets], methods)

    caption = (
        f"Predicted against observed, for up to {_MOST_POINTS:,} test bags of the first repeat."
        if is_scatter
        else "Reliability: how often a class was the true one, against the probability that it was "
        "given. It is the positive class or, with more than two, the predicted one. A dot's area "
        "shows its share of the test bags. Sound probabilities lie on the diagonal."
    )
    if len(methods) < len(ranks):
        caption += f" Only the {len(methods)} best-ranked methods are shown."
    if len(datasets) < len(cells):
        caption += f" Only the first {len(datasets)} data sets are shown."
    return caption, embedded(render(draw, "png" if is_scatter else "svg"))


_Predictions = list[tuple[DatasetRecord, pd.DataFrame]]


def _draw_scatters(figure: Figure, predictions: _Predictions, methods: list[str]) -> None:
    panels = iter(_panels(figure, len(predictions) * len(methods), len(methods)))
    for data, bags in predictions:
        values = bags[["label", "prediction"]].to_numpy()
        for method, axes in zip(methods, panels, strict=False):
            own = bags[bags["method"] == method]
            own = own.sample(min(len(own), _MOST_POINTS), random_state=0)
            _draw_diagonal(axes, values.min(), values.max())
            axes.plot(own["label"], own["prediction"], "o", ms=3, mew=0, c=COLOURS[0], alpha=0.5)
            title = f"{one_line(method)}\n{one_line(data.name)}"
            axes.set(title=title, xlabel="observed", ylabel="predicted")


def _draw_reliability(figure: Figure, predictions: _Predictions, methods: list[str]) -> None:
    panels = _panels(figure, len(predictions), _COLUMNS)
    for (data, bags), axes in zip(predictions, panels, strict=True):
        _draw_diagonal(axes, 0, 1)
        lines = []
        for method, colour in zip(methods, COLOURS, strict=False):
            bins = reliability(bags[bags["method"] == method], data)
            lines += axes.plot(bins["said"], bins["true"], color=colour, linewidth=0.9)
            areas = 90 * bins["bags"] / bins["bags"].sum()
            axes.scatter(bins["said"], bins["true"], areas, colour, linewidths=0)
        axes.set(title=one_line(data.name), xlabel="probability", ylabel="share true")
    legend_above(figure, lines, methods, min(len(panels) + 1, _COLUMNS))


def _panels(figure: Figure, count: int, most_columns: int) -> list[Axes]:
    rows = math.ceil(count / most_columns)
    columns = math.ceil(count / rows)
    grid = panel_grid(figure, rows, columns, 1.7 if count > 1 else 2.6)
    return [figure.add_subplot(grid[place], box_aspect=1, anchor="W") for place in range(count)]


def _draw_diagonal(axes: Axes, low: float, high: float) -> None:
    axes.plot([low, high], [low, high], "--", color=GREY, linewidth=0.8)
    axes.locator_params(nbins=4)
