"""Nadeau and Bengio's t-test and interval, which allow for the overlap of training sets."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import special  # a quarter of scipy.stats' time to import

from miltool.analysis.table import ScoreTable
from miltool.core.metrics import METRICS
from miltool.experiments.results import DatasetRecord, Run
from miltool.models.ceiling import widened
from miltool.models.intervals import Interval
from miltool.models.jackknife import Difference

_Scale = tuple[Callable[[Any], Any], Callable[[Any], Any]]
_AS_IT_IS: _Scale = np.float64, float
_NEGLIGIBLE = 1e-4  # of the last printed digit: scores are stored with ten
_NEAR_ONE = 1 - 1e-12
# To and from the scale on which a pooled metric's errors are about normal. On that of R², the
# difference of two methods is the log ratio of their squared errors.
_SCALES: dict[str, _Scale] = {
    "r2": (lambda r2: -np.log1p(-np.minimum(r2, _NEAR_ONE)), lambda z: -np.expm1(min(-z, 700))),
    "spearman": (lambda rho: np.arctanh(np.clip(rho, -0.9999, 0.9999)), np.tanh),
}


class FoldScores(NamedTuple):
    """A cell's value, and a score for each of its folds."""

    mean: float
    folds: np.ndarray


def corrected_t_test(
    differences: np.ndarray, test_to_train: float, decimals: int = 2, spread: float = 0.0
) -> float:
    """The two-sided p-value. `spread` stands in for the differences' own, if they have none."""
    mean, error = abs(differences.mean()), _gap_error(differences, test_to_train, decimals, spread)
    if mean * 10.0**decimals < _NEGLIGIBLE or not error:
        return float(mean * 10.0**decimals < _NEGLIGIBLE)
    return float(2 * special.stdtr(len(differences) - 1, -mean / error))


def holm(p: np.ndarray) -> np.ndarray:
    """Holm's step-down adjustment."""
    order = np.argsort(p)
    adjusted = np.empty(len(p))
    adjusted[order] = np.maximum.accumulate(p[order] * np.arange(len(p), 0, -1))
    return np.minimum(adjusted, 1)


def fold_difference(
    table: ScoreTable,
    data: DatasetRecord,
    own: FoldScores,
    other: FoldScores,
    ratio: float,
    alpha: float,
) -> Difference:
    """`own` less `other`, whose folds are the same and in one order. `ratio` is test over training
    size. Small folds can all differ by just as many bags, which is no certainty; the spread is then
    the least that single bags could have with such a difference."""
    gaps, (there, back) = own.folds - other.folds, _scale(table)
    metric, bags = METRICS[str(table.metric)], data.bags * ratio / (1 + ratio)
    share = min(abs(gaps.mean()) / metric.scale, 1) if metric.counts else 0
    spread = metric.scale * math.sqrt(share * (1 - share) / max(bags, 1))
    error = _gap_error(gaps, ratio, table.decimals, spread)
    reach, difference = special.stdtrit(len(gaps) - 1, 1 - alpha / 2) * error, own.mean - other.mean
    low, high = (
        back(there(other.mean) + gaps.mean() + end) - other.mean for end in (-reach, reach)
    )
    p = corrected_t_test(gaps, ratio, table.decimals, spread)
    return Difference(difference, float(min(low, difference)), float(max(high, difference)), p)


def behind_the_best(table: ScoreTable, alpha: float) -> dict[tuple[str, str], bool]:
    """For each cell that can be tested, whether it is significantly worse than its column's best.

    Holm's correction is for the tests of one column.
    """
    behind: dict[tuple[str, str], bool] = {}
    best_of = min if table.lower_is_better else max
    for data, scores, ratio in scores_by_fold(table):
        best = scores.pop(best_of(scores, key=lambda m: scores[m].mean))
        tests = (fold_difference(table, data, own, best, ratio, alpha) for own in scores.values())
        p = holm(np.array([test.p for test in tests]))
        behind |= {(m, data.name): bool(each <= alpha) for m, each in zip(scores, p, strict=True)}
    return behind


def fold_intervals(table: ScoreTable) -> dict[tuple[str, str], Interval]:
    """The 95% interval of each cell with several folds, cut off at the ends of the metric."""
    intervals, cells = {}, table.results.run.cells if table.results else ()
    called = {(cell.method, cell.dataset): cell.called for cell in cells}
    for data, scores, ratio in scores_by_fold(table):
        metric = METRICS[str(table.metric)]
        least = 0 if metric.lower_is_better else metric.ends[0] if metric.ends else -math.inf
        most = math.inf if metric.lower_is_better else metric.scale
        there, back = _scale(table)
        for method, (mean, folds) in scores.items():
            reach = special.stdtrit(len(folds) - 1, 0.975) * _standard_error(folds, ratio)
            low, high = max(back(there(mean) - reach), least), min(back(there(mean) + reach), most)
            counts = called[method, data.name] if metric.counts == "called" else table.tested(data)
            ends = widened(metric, mean, min(low, mean), max(high, mean), counts, data.groups)
            intervals[method, data.name] = Interval(mean, *ends)
    return intervals


def held_out_intervals(table: ScoreTable) -> dict[tuple[str, str], Interval]:
    """Those of the cells without scores by fold. Earlier releases stored them without widening."""
    run, intervals = table.results and table.results.run, {}
    datasets = {data.name: data for data in (run.datasets if run else ())}
    for cell in run.cells if run else ():
        if table.metric in cell.intervals:
            data, value = datasets[cell.dataset], table.values.loc[cell.method, cell.dataset]
            ends = cell.intervals[table.metric]
            if not data.tested:
                ends = widened(METRICS[table.metric], value, *ends, table.tested(data), None)
            intervals[cell.method, cell.dataset] = Interval(value, *ends)
    return intervals


def _scale(table: ScoreTable) -> _Scale:
    return _SCALES.get(str(table.metric), _AS_IT_IS) if table.is_pooled else _AS_IT_IS


def _gap_error(gaps: np.ndarray, test_to_train: float, decimals: int, spread: float) -> float:
    if gaps.std(ddof=1) * 10.0**decimals < _NEGLIGIBLE:
        return spread * math.sqrt(1 / len(gaps) + test_to_train)
    return _standard_error(gaps, test_to_train)


def _standard_error(scores: np.ndarray, test_to_train: float) -> float:
    return float(scores.std(ddof=1) * math.sqrt(1 / len(scores) + test_to_train))


def scores_by_fold(
    table: ScoreTable,
) -> Iterator[tuple[DatasetRecord, dict[str, FoldScores], float]]:
    """Each data set with several folds, the methods scored on all, and test over training size."""
    if table.results is None:
        return
    whole, datasets = table.results.scores, table.results.run.datasets
    by_dataset = (
        dict(list(whole.groupby("dataset"))) if len(datasets) > 1 else {datasets[0].name: whole}
    )
    for data in datasets:
        if (rows := by_dataset.get(data.name)) is None:
            continue
        if table.is_pooled:
            yield from _jackknifed(table.results.run, str(table.metric), data, rows)
        elif not data.pooled:
            folds: dict[str, dict[Any, float]] = defaultdict(dict)
            columns = (rows[name].tolist() for name in ("method", "repeat", "fold", table.metric))
            for method, repeat, fold, value in zip(*columns, strict=True):
                folds[method][repeat, fold] = value
            order = sorted({fold for own in folds.values() for fold in own})
            arrays = {
                m: np.array([folds[m].get(one, np.nan) for one in order]) for m in sorted(folds)
            }
            scores = {
                m: FoldScores(float(own.mean()), own)
                for m, own in arrays.items()
                if not np.isnan(own).any()
            }
            if scores and len(order) > 1:
                yield data, scores, rows["n_test"].sum() / rows["n_train"].sum()


def _jackknifed(
    run: Run, metric: str, data: DatasetRecord, rows: pd.DataFrame
) -> Iterator[tuple[DatasetRecord, dict[str, FoldScores], float]]:
    """Tukey's pseudo-values stand in for the scores of the folds, about their repeat's value."""
    there, scores = _SCALES.get(metric, _AS_IT_IS)[0], {}
    wholes = rows.groupby(["method", "repeat"])[metric].first()
    for cell in run.cells:
        if cell.dataset == data.name and (repeats := cell.without_fold.get(metric)):
            folds = [
                there(whole) + (len(rests) - 1) * (rests.mean() - rests)
                for whole, rests in zip(wholes[cell.method], map(there, repeats), strict=True)
            ]
            scores[cell.method] = FoldScores(
                float(wholes[cell.method].mean()), np.concatenate(folds)
            )
    if scores:
        yield data, scores, 1 / (len(folds[0]) - 1)
