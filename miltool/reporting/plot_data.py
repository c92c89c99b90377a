"""Chooses the methods and data sets whose predictions are plotted, and quotes their scores.

A `ScoreTable` has one metric's `values`, by method and data set, and the `results` of the run
behind them. `results.predictions` has a row for each test bag of each data set, method, repeat and
fold. With covariates a method has *three rows* in the tables: itself, which uses both the instances
and the covariates; its instances alone; and the covariates alone, which is `run.baseline`.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from miltool.analysis.fold_statistics import fold_intervals, stored_intervals
from miltool.analysis.table import ScoreTable, round_half_up, scored_metrics
from miltool.experiments.records import DatasetRecord, Run
from miltool.experiments.results import RunResults
from miltool.reporting.panels import MAX_COLUMNS, LegendEntry
from miltool.reporting.plotting import COLOURS
from miltool.reporting.tables import format_with_interval

# These keep the page small, however large the run.
_MAX_DATASETS = 12
_MAX_METHODS_IF_SEVERAL_DATASETS = 3


class ScoreTexts:
    """A run's scores with their intervals, just as its tables print them.

    `tables` are those of its metrics that are at hand; any other is made when it is first needed.
    """

    def __init__(self, results: RunResults, tables: Sequence[ScoreTable] = ()) -> None:
        self._results, self._metrics = results, scored_metrics(results)
        self._tables = {table.metric: table for table in tables}
        self._texts: dict[str, dict[tuple[str, str], str]] = {}

    def get(self, metric: str, method: str, dataset: str, title: str) -> str:
        """Return text such as "AUC 83.10 [75.00, 90.20]", or "" if the run has no such score."""
        if metric not in self._metrics:
            return ""
        if metric not in self._texts:
            self._texts[metric] = self._format_cells(metric)
        text = self._texts[metric].get((method, dataset))
        return f"{title} {text}" if text else ""

    def entries(self, titles: dict[str, str], method: str, dataset: str) -> list[LegendEntry]:
        """Return a line of a legend for each metric that has a score. `titles` is by metric."""
        texts = (self.get(metric, method, dataset, title) for metric, title in titles.items())
        return [LegendEntry(text) for text in texts if text]

    def _format_cells(self, metric: str) -> dict[tuple[str, str], str]:
        table = self._tables.get(metric) or ScoreTable.from_results(self._results, metric)
        intervals, texts = fold_intervals(table) | stored_intervals(table), {}
        for cell, value in table.values.stack().dropna().items():
            bounds = round_half_up(np.array(intervals.get(cell, [np.nan] * 3)[1:]), table.decimals)
            texts[cell] = format_with_interval(value, bounds[0], bounds[1], table.decimals)
        return texts


@dataclass(frozen=True)
class PlotData:
    """The part of a run's predictions that its plots show.

    `rows` has the predictions by data set and method. `omissions` is the end of a caption, which
    says what is not shown.
    """

    results: RunResults
    scores: ScoreTexts
    datasets: list[DatasetRecord]
    methods: list[str]
    rows: dict[tuple[str, str], pd.DataFrame] = field(repr=False)
    omissions: str

    @classmethod
    def select(cls, table: ScoreTable, scores: ScoreTexts) -> "PlotData":
        """Choose the first data sets, and the best methods and the user's own, of a run's table."""
        results = table.results
        assert results
        predictions = results.distinct_predictions
        assert predictions is not None
        rows = dict(list(predictions.groupby(["dataset", "method"])))
        names = {name for name, _ in rows}
        datasets = [dataset for dataset in results.run.datasets if dataset.name in names]
        datasets = [dataset for dataset in datasets if not dataset.is_curve_point]
        max_methods = _MAX_METHODS_IF_SEVERAL_DATASETS if len(datasets) > 1 else len(COLOURS)
        ranks = table.average_ranks.reindex(predictions["method"].unique())
        ranked = list(ranks.sort_values(kind="stable").index)
        first = _rows_of_best(results.run, ranked)
        methods, omissions = list(dict.fromkeys([*first, *ranked]))[:max_methods], ""
        own = {method.label for method in results.run.methods if method.is_own}
        added = [label for label in ranked if label in own and label not in methods]
        methods = _with_own(methods, added, own)
        order = {method.label: index for index, method in enumerate(results.run.methods)}
        if first:  # the others follow as in the tables, so that a method's rows stay together
            methods[len(first) :] = sorted(methods[len(first) :], key=order.__getitem__)
        if len(methods) < len(ranked) and added:
            omissions = f" Only {len(methods)} methods are shown: the best-ranked, and your own."
        elif len(methods) < len(ranked) and first:
            others = ", and the next best" if len(methods) > len(first) else ""
            omissions = f" Only the best method's rows and the covariates are shown{others}."
        elif len(methods) < len(ranked):
            omissions = f" Only the {len(methods)} best-ranked methods are shown."
        if len(datasets) > _MAX_DATASETS:
            omissions += f" Only the first {_MAX_DATASETS} data sets are shown."
        return cls(results, scores, datasets[:_MAX_DATASETS], methods, rows, omissions)

    @property
    def max_columns(self) -> int:
        """The most panels in a row, if each method has one. Several data sets get a row each."""
        return len(self.methods) if min(len(self.datasets), len(self.methods)) > 1 else MAX_COLUMNS

    def by_method(self, dataset: DatasetRecord) -> dict[str, pd.DataFrame]:
        """Return the predictions of each shown method that did not fail on this data set."""
        name = dataset.name
        return {
            method: self.rows[name, method]
            for method in self.methods
            if (name, method) in self.rows
        }

    def cells(self) -> Iterator[tuple[DatasetRecord, str, pd.DataFrame]]:
        """Yield each shown data set and method, with its predictions."""
        for dataset in self.datasets:
            for method, rows in self.by_method(dataset).items():
                yield dataset, method, rows

    def colour(self, method: str) -> str:
        """Return the colour that a method has in all plots."""
        return COLOURS[self.methods.index(method)]

    def title(self, dataset: DatasetRecord, method: str) -> str:
        """Return the title of one method's panel, which names the data set if there are several."""
        return f"{dataset.name}: {method}" if len(self.datasets) > 1 else method


def _with_own(methods: list[str], added: list[str], own: set[str]) -> list[str]:
    """Return the methods, best first, and then those `added`, as far as there are colours.

    To make room, the last of the methods that are not the user's `own` give way, but never all.
    """
    shown = methods + added
    for label in reversed([label for label in methods if label not in own][1:]):
        if len(shown) > len(COLOURS):
            shown.remove(label)
    return shown[: len(COLOURS)]


def _rows_of_best(run: Run, ranked: list[str]) -> list[str]:
    """Return those of the best method's three rows that are ranked; none without covariates."""
    parents = {method.label: method.instances_of or method.label for method in run.methods}
    best = next((parents[label] for label in ranked if label != run.baseline), None)
    if not run.baseline or best is None:
        return []
    alone = [method.label for method in run.methods if method.instances_of == best]
    return [label for label in (best, *alone, run.baseline) if label in ranked]
