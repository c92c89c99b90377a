"""A methods-by-data-sets table, and its ranks."""

import math
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from miltool.analysis.notes import notes_of
from miltool.core.errors import MiltoolError, listing, suggestion
from miltool.core.metrics import METRICS
from miltool.experiments.results import Run, RunResults

PUBLISHED_MARK = " (published)"
FAILED, MISSING, ABSENT = "failed", "missing", "n/a"


@dataclass(frozen=True, eq=False)
class ScoreTable:
    """`values` has a row a method and a column a data set, rounded to `decimals`, as printed.

    A cell without a figure is NaN, and `holes` may say why. A table read from a CSV has no
    `results`, and a `metric` only if the file names one.
    """

    name: str
    values: pd.DataFrame
    metric: str | None = None
    decimals: int = 2
    lower_is_better: bool = False
    holes: dict[tuple[str, str], str] = field(default_factory=dict)
    notes: tuple[str, ...] = ()
    results: RunResults | None = None
    has_folds_as_datasets: bool = False

    @classmethod
    def from_results(cls, results: RunResults, metric: str | None = None) -> "ScoreTable":
        """By default, of the run's first metric."""
        run = results.run
        metric = metric or run.metrics[0]
        if metric not in run.metrics and metric not in (scored := scored_metrics(results)):
            raise MiltoolError(f"{run.name} has no '{metric}'. {suggestion(metric, scored)}")
        judged = (name for data in run.datasets for name in data.no_model)
        means = {name: cell_means(results, name) for name in {metric, *judged}}
        notes, values = tuple(notes_of(results, metric, means)), means[metric]
        for label in run.quoted if metric == "accuracy" else ():
            figures = pd.Series(run.published.get(label, {}), dtype=float)
            values.loc[label + PUBLISHED_MARK] = figures.reindex(values.columns)
        holes = {(cell.method, cell.dataset): FAILED for cell in run.cells if cell.failure}
        holes |= {(method.label, name): MISSING for method in run.methods for name in _missing(run)}
        decimals = METRICS[metric].decimals_for(
            min((v for v in values.to_numpy().flat if v > 0), default=0)
        )
        is_cost = METRICS[metric].lower_is_better
        return cls(
            run.name, rounded(values, decimals), metric, decimals, is_cost, holes, notes, results
        )

    @property
    def quantity(self) -> str:
        """What the figures are, for a title."""
        if self.results is None or self.metric is None:
            return self.metric or "scores"
        return METRICS[self.metric].title + " in per cent" * (METRICS[self.metric].scale == 100)

    @property
    def selection(self) -> str:
        """What follows the name in a title, as the methods' labels do not tell of it."""
        select = self.results and self.results.run.select
        return f" with mRMR {select}" if select else ""

    @property
    def is_pooled(self) -> bool:
        """Whether the metric is taken over all the folds of a repeat."""
        return self.results is not None and self.metric in self.results.run.pooled_metrics

    def heading(self, dataset: str) -> str:
        """What a reader is shown for a column. The data's name stays its key, as in the CSV."""
        records = self.results.run.datasets if self.results else ()
        test = next((data.test_name for data in records if data.name == dataset), None)
        return dataset if test in (None, dataset) else f"{test} (trained on {dataset})"

    @property
    def quoted(self) -> list[str]:
        """The rows that hold published figures."""
        run = {method.label for method in self.results.run.methods} if self.results else set()
        marked = (label for label in self.values.index if label.endswith(PUBLISHED_MARK))
        return [label for label in marked if label not in run]

    @cached_property
    def complete(self) -> pd.DataFrame:
        """The part that is ranked."""
        measured = self.values.drop(index=self.quoted).dropna(how="all")
        was_run = measured.notna().any() | measured.empty
        return without_holes(self.values.loc[:, was_run])

    @cached_property
    def families(self) -> list[list[str]]:
        """The ranked data sets, with those together that are on the same bags."""
        records = self.results.run.datasets if self.results else ()
        keys = {data.name: data.same_bags_as for data in records if data.same_bags_as}
        found = defaultdict(list)
        for name in self.complete:
            found["" if self.has_folds_as_datasets else keys.get(name, name)].append(name)
        return list(found.values())

    @cached_property
    def ranks(self) -> pd.DataFrame:
        """The rank of each cell of `complete`. 1 is best, and ties share their mean rank."""
        return self.complete.rank(ascending=self.lower_is_better)

    @cached_property
    def average_ranks(self) -> pd.Series:
        return self.ranks.mean(axis=1)

    @cached_property
    def averages(self) -> pd.Series:
        return rounded(self.complete.mean(axis=1), self.decimals)

    @cached_property
    def deviations(self) -> pd.DataFrame | None:
        """The standard deviation of each cell's scores, if any cell has several.

        Of a pooled metric, it is over the repeats.
        """
        if self.results is None or self.metric is None:
            return None
        deviations = rounded(_by_cell(self.results, self.metric, _deviation), self.decimals)
        has_folds = self.is_pooled and (self.results.scores["fold"] > 1).any()
        return deviations if has_folds or deviations.notna().any(axis=None) else None

    @property
    def caveats(self) -> list[str]:
        """All that a reader must know to read the ranks rightly."""
        caveats = list(self.notes)
        methods = self.values.index.difference(self.complete.index, sort=False)
        datasets = self.values.columns.difference(self.complete.columns, sort=False)
        datasets = datasets.drop(_missing(self.results.run) if self.results else [])
        if self.complete.empty:
            caveats.append("Nothing is ranked, as too many cells have no figure.")
        elif len(methods) or len(datasets):
            names = listing([*datasets, *methods], most=20)
            caveats.append(f"Left out of the ranks and averages, for lack of figures: {names}.")
        return caveats + self.quoted_notes

    @property
    def quoted_notes(self) -> list[str]:
        return [
            "Rows marked (published) were not run here. They come from other folds, so they "
            "are compared by data set only, never fold by fold."
        ] * bool(self.quoted)


def scored_metrics(results: RunResults) -> list[str]:
    """The run's own metrics, then the others that it has any figure of."""
    scores = results.scores
    others = (name for name in results.metrics if name == "accuracy" or scores[name].notna().any())
    return list(dict.fromkeys([*results.run.metrics, *others]))


def without_holes(values: pd.DataFrame) -> pd.DataFrame:
    """Drop the incomplete methods or the incomplete data sets, whichever keeps more cells."""
    values = values.dropna(how="all").dropna(axis=1, how="all")
    choices = values.dropna(), values.dropna(axis=1)
    kept = max(choices, key=lambda choice: (len(choice) > 1 and choice.size > 0, choice.size))
    return kept if kept.size else values.iloc[:0, :0]


def rounded(values: Any, decimals: int = 2) -> Any:
    """Round halves away from zero, whatever noise lies in a mean's last bits."""
    if isinstance(values, pd.DataFrame):  # each step would be slow on a frame
        return pd.DataFrame(rounded(values.to_numpy(float), decimals), values.index, values.columns)
    scale = 10.0**decimals
    return np.sign(values) * np.floor(np.round(abs(values) * scale, 4) + 0.5) / scale + 0.0


def cell_means(results: RunResults, metric: str) -> pd.DataFrame:
    """Methods by data sets, not rounded."""
    return _by_cell(results, metric, _mean)


def _by_cell(
    results: RunResults, metric: str, statistic: Callable[[list[float]], float]
) -> pd.DataFrame:
    """A metric that is undefined on one fold gives its cell no figure."""
    run, scores = results.run, results.scores
    if metric in run.pooled_metrics:
        scores = scores.drop_duplicates(["method", "dataset", "repeat"])
    by_cell: dict[tuple[str, str], list[float]] = defaultdict(list)
    for method, name, value in zip(
        *(scores[one].tolist() for one in ("method", "dataset", metric)), strict=True
    ):
        by_cell[method, name].append(value)
    methods, datasets = [m.label for m in run.methods], [data.name for data in run.datasets]
    cells = [[statistic(by_cell[method, name]) for name in datasets] for method in methods]
    return pd.DataFrame(cells, methods, datasets, float)


def _mean(values: list[float]) -> float:
    return sum(values) / len(values) if values else math.nan


def _deviation(values: list[float]) -> float:
    return float(np.std(values, ddof=1)) if len(values) > 1 else math.nan


def _missing(run: Run) -> list[str]:
    return [data.name for data in run.datasets if data.missing]
