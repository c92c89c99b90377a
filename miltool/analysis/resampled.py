"""Nadeau and Bengio's t-test and interval, which allow for the overlap of training sets."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import special  # a quarter of scipy.stats' time to import

from miltool.analysis.guessing import (
    idle_repeats,
    past_the_bias,
    variance_of_a_guess,
)
from miltool.analysis.table import ScoreTable
from miltool.core.metrics import METRICS
from miltool.experiments.results import DatasetRecord, Run
from miltool.models.ceiling import widened
from miltool.models.intervals import Interval
from miltool.models.jackknife import Difference
from miltool.models.tails import upper_end

_Scale = tuple[Callable[[Any], Any], Callable[[Any], Any]]
_AS_IT_IS: _Scale = np.float64, float
_NEGLIGIBLE = 1e-4  # of the last printed digit: scores are stored with ten
_SCALED_DECIMALS = 4
_TAIL = 0.025  # on either side of an interval
_NEAR_ONE = 1 - 1e-12
# To and from the scale on which a pooled metric's errors are about normal. On that of R², the
# difference of two methods is the log ratio of their squared errors.
_SCALES: dict[str, _Scale] = {
    "rmse": (lambda rmse: np.log(np.maximum(rmse, 1e-300)), lambda z: np.exp(min(z, 700))),
    "r2": (lambda r2: -np.log1p(-np.minimum(r2, _NEAR_ONE)), lambda z: -np.expm1(min(-z, 700))),
    "spearman": (lambda rho: np.arctanh(np.clip(rho, -0.9999, 0.9999)), np.tanh),
}


class FoldScores(NamedTuple):
    """A cell's value, and a score for each of its folds. So many `repeats` count as one."""

    mean: float
    folds: np.ndarray
    repeats: int = 1


def corrected_t_test(
    differences: np.ndarray,
    test_to_train: float,
    decimals: int = 2,
    spread: float = 0.0,
    repeats: int = 1,
) -> float:
    """The two-sided p-value. `spread` stands in for the differences' own, if they have none."""
    factor, freedom = _correction(len(differences), test_to_train, repeats)
    mean, error = abs(differences.mean()), _deviation(differences, decimals, spread) * factor
    if mean * 10.0**decimals < _NEGLIGIBLE or not error:
        return float(mean * 10.0**decimals < _NEGLIGIBLE)
    return float(2 * special.stdtr(freedom, -mean / error))


def holm(p: np.ndarray, tests: int = 0) -> np.ndarray:
    """Holm's step-down adjustment, among so many `tests` if these are only some."""
    order = np.argsort(p)
    adjusted = np.empty(len(p))
    adjusted[order] = np.maximum.accumulate(p[order] * (max(tests, len(p)) - np.arange(len(p))))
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
    decimals = table.decimals if there is _AS_IT_IS[0] else _SCALED_DECIMALS
    repeats = max(own.repeats, other.repeats)
    factor, freedom = _correction(len(gaps), ratio, repeats)
    error = _deviation(gaps, decimals, spread) * factor
    reach, difference = special.stdtrit(freedom, 1 - alpha / 2) * error, own.mean - other.mean
    low, high = (
        back(there(other.mean) + gaps.mean() + end) - other.mean for end in (-reach, reach)
    )
    p = corrected_t_test(gaps, ratio, decimals, spread, repeats)
    return Difference(difference, float(min(low, difference)), float(max(high, difference)), p)


def fold_intervals(table: ScoreTable) -> dict[tuple[str, str], Interval]:
    """The 95% interval of each cell with several folds, cut off at the ends of the metric."""
    if table.results is None:
        return {}
    metric, (there, back), intervals = METRICS[str(table.metric)], _scale(table), {}
    cells = {(cell.method, cell.dataset): cell for cell in table.results.run.cells}
    for data, scores, ratio in scores_by_fold(table):
        tails = _tails(table, data.name)
        for method, (mean, folds, repeats) in scores.items():
            cell = cells[method, data.name]
            hidden = cell.constant_folds / len(folds) * variance_of_a_guess(metric, data, ratio)
            factor, freedom = _correction(len(folds), ratio, repeats)
            error = math.sqrt(folds.var(ddof=1) + hidden) * factor
            below, above = special.stdtrit(freedom, tails[method]) * error
            low, high = (metric.clipped(back(there(mean) + reach)) for reach in (below, -above))
            low, high = past_the_bias(metric.name, low, high, table.results, data)
            n_classes = len(data.classes) or 1
            tested = data.tested or [max(data.bags // n_classes, 1)] * n_classes
            counts = cell.called if metric.counts == "called" else tested
            worth = 1 if repeats == 1 else 0.5  # near chance, the sample's luck counts twice
            low, high = min(low, mean), max(high, mean)
            low, high = widened(metric, mean, low, high, counts, data.groups, worth)
            units = data.groups or data.bags
            high = upper_end(metric.name, mean, high, cell.with_an_outlier, units)
            intervals[method, data.name] = Interval(mean, low, high)
    return intervals


def held_out_intervals(table: ScoreTable) -> dict[tuple[str, str], Interval]:
    """Those of the cells without scores by fold."""
    run, intervals = table.results and table.results.run, {}
    datasets = {data.name: data for data in (run.datasets if run else ())}
    for cell in run.cells if run else ():
        if table.metric in cell.intervals:
            data, value = datasets[cell.dataset], table.values.loc[cell.method, cell.dataset]
            metric, ends = METRICS[table.metric], list(cell.intervals[table.metric])
            for side, tail in enumerate(_tails(table, data.name)[cell.method]):
                if tail < _TAIL:
                    stretch = special.ndtri(tail) / special.ndtri(_TAIL)
                    ends[side] = metric.clipped(value + stretch * (ends[side] - value))
            intervals[cell.method, cell.dataset] = Interval(value, *ends)
    return intervals


def allows_for_choice(table: ScoreTable) -> bool:
    """Whether the best one's interval is wider."""
    return (
        table.results is not None
        and table.results.run.widens_best_interval
        and len(table.values) > 2
    )


def _tails(table: ScoreTable, dataset: str) -> dict[str, list[float]]:
    """By method, the chance that the truth lies below its interval, and above.

    The best of m methods has had m chances to be lucky, so on its worse side it gets 5% over m.
    """
    values = table.values[dataset].drop(table.quoted).dropna()
    best = values.min() if table.lower_is_better else values.max()
    worse = 2 * _TAIL / len(values) if allows_for_choice(table) and len(values) > 2 else _TAIL
    chosen = [_TAIL, worse] if table.lower_is_better else [worse, _TAIL]
    return defaultdict(lambda: [_TAIL, _TAIL], dict.fromkeys(values.index[values == best], chosen))


def _scale(table: ScoreTable) -> _Scale:
    return _SCALES.get(str(table.metric), _AS_IT_IS) if table.is_pooled else _AS_IT_IS


def _deviation(gaps: np.ndarray, decimals: int, spread: float) -> float:
    deviation = float(gaps.std(ddof=1))
    return spread if deviation * 10.0**decimals < _NEGLIGIBLE else deviation


def _correction(folds: int, test_to_train: float, repeats: int) -> tuple[float, int]:
    """What turns the folds' deviation into a standard error; and its degrees of freedom."""
    freedom = folds - 1 if repeats == 1 else min(folds - 1, max(folds // repeats, 10) - 1)
    return math.sqrt(repeats / folds + test_to_train), freedom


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
        idle = idle_repeats(data, rows)
        if table.is_pooled:
            yield from _jackknifed(table.results.run, str(table.metric), data, rows, idle)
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
                m: FoldScores(float(own.mean()), own, idle.get(m, 1))
                for m, own in arrays.items()
                if not np.isnan(own).any()
            }
            if scores and len(order) > 1:
                yield data, scores, rows["n_test"].sum() / rows["n_train"].sum()


def _jackknifed(
    run: Run, metric: str, data: DatasetRecord, rows: pd.DataFrame, idle: dict[str, int]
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
                float(wholes[cell.method].mean()), np.concatenate(folds), idle.get(cell.method, 1)
            )
    if scores:
        yield data, scores, 1 / (len(folds[0]) - 1)
