"""Confidence intervals and t-tests from the scores of cross-validation folds.

The training sets of the folds overlap, so the usual standard error is too small. The correction is
that of Nadeau and Bengio (2003), and needs `test_to_train`, the ratio of test to training bags.

A *cell* is one method on one data set. A *pooled* metric, such as R², is computed once from all the
folds of a repeat. It has no score for each fold, so jackknife pseudo-values take their place.
"""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import special  # takes a quarter of the time of scipy.stats to import

from miltool.analysis import chance
from miltool.analysis.table import ScoreTable
from miltool.core.metrics import METRICS
from miltool.experiments.results import DatasetRecord, Run
from miltool.models.intervals import Interval
from miltool.models.jackknife import Difference
from miltool.models.skewed_targets import upper_end_for_skew
from miltool.models.wilson import widen_near_bounds

_Transform = tuple[Callable[[Any], Any], Callable[[Any], Any]]  # a function and its inverse
_IDENTITY: _Transform = np.float64, float
_NEGLIGIBLE = 1e-4  # in units of the last printed digit; scores are stored with ten digits
_TRANSFORMED_DECIMALS = 4
_TAIL = 0.025  # the probability on either side of a 95% interval
_NEAR_ONE = 1 - 1e-12
# The scales on which the errors of pooled metrics are about normal. On that of R², the difference
# of two methods is the log ratio of their squared errors.
_TRANSFORMS: dict[str, _Transform] = {
    "rmse": (lambda rmse: np.log(np.maximum(rmse, 1e-300)), lambda z: np.exp(min(z, 700))),
    "r2": (lambda r2: -np.log1p(-np.minimum(r2, _NEAR_ONE)), lambda z: -np.expm1(min(-z, 700))),
    "spearman": (lambda rho: np.arctanh(np.clip(rho, -0.9999, 0.9999)), np.tanh),
}


class FoldScores(NamedTuple):
    """A cell's `mean` score, and in `folds` the score of each fold of each repeat.

    For a pooled metric, `folds` holds pseudo-values on the transformed scale. `redundant_repeats`
    is the number of repeats that count as one: all of them for a method near chance, or else 1.
    """

    mean: float
    folds: np.ndarray
    redundant_repeats: int = 1


def corrected_t_test(
    differences: np.ndarray,
    test_to_train: float,
    decimals: int = 2,
    fallback_std: float = 0.0,
    redundant_repeats: int = 1,
) -> float:
    """Return the two-sided p-value of the corrected resampled t-test on differences by fold.

    A mean or standard deviation far below the last of the printed `decimals` counts as zero.
    `fallback_std` replaces a standard deviation of zero.
    """
    factor, df = _correction(len(differences), test_to_train, redundant_repeats)
    mean, std_error = abs(differences.mean()), _std(differences, decimals, fallback_std) * factor
    if mean * 10.0**decimals < _NEGLIGIBLE:
        return 1.0
    return float(2 * special.stdtr(df, -mean / std_error)) if std_error else 0.0


def holm(p: np.ndarray, n_tests: int = 0) -> np.ndarray:
    """Return Holm's step-down adjustment of p-values, which may be only some of `n_tests`."""
    order = np.argsort(p)
    adjusted = np.empty(len(p))
    adjusted[order] = np.maximum.accumulate(p[order] * (max(n_tests, len(p)) - np.arange(len(p))))
    return np.minimum(adjusted, 1)


def fold_difference(
    table: ScoreTable,
    dataset: DatasetRecord,
    scores: FoldScores,
    baseline: FoldScores,
    test_to_train: float,
    alpha: float,
) -> Difference:
    """Return `scores` minus `baseline`, with its 1 - alpha interval and p-value.

    Both must have the same folds in the same order. Small folds can all differ by the same number
    of bags, which proves nothing. For a proportion such as accuracy, the standard deviation is then
    the smallest that single bags could have with such a difference.
    """
    differences, (transform, inverse) = scores.folds - baseline.folds, _transform(table)
    metric, n_test = METRICS[str(table.metric)], dataset.bags * test_to_train / (1 + test_to_train)
    share = min(abs(differences.mean()) / metric.scale, 1) if metric.trials else 0
    binomial_std = metric.scale * math.sqrt(share * (1 - share) / max(n_test, 1))
    decimals = table.decimals if transform is _IDENTITY[0] else _TRANSFORMED_DECIMALS
    redundant_repeats = max(scores.redundant_repeats, baseline.redundant_repeats)
    factor, df = _correction(len(differences), test_to_train, redundant_repeats)
    std_error = _std(differences, decimals, binomial_std) * factor
    margin = special.stdtrit(df, 1 - alpha / 2) * std_error
    centre, difference = transform(baseline.mean) + differences.mean(), scores.mean - baseline.mean
    low, high = inverse(centre - margin) - baseline.mean, inverse(centre + margin) - baseline.mean
    p = corrected_t_test(differences, test_to_train, decimals, binomial_std, redundant_repeats)
    return Difference(difference, float(min(low, difference)), float(max(high, difference)), p)


def fold_intervals(table: ScoreTable) -> dict[tuple[str, str], Interval]:
    """Return the 95% interval of each cell with several folds, by method and data set.

    The corrected t-interval is clipped to the metric's range. It is then widened where it would be
    too narrow: on small folds, near the ends of the range, and for a skewed target.
    """
    if table.results is None:
        return {}
    metric, (transform, inverse), intervals = METRICS[str(table.metric)], _transform(table), {}
    cells = {(cell.method, cell.dataset): cell for cell in table.results.run.cells}
    for data, scores, test_to_train in scores_by_fold(table):
        tails, n_classes = _tail_probabilities(table, data.name), len(data.classes) or 1
        class_counts = data.tested or [max(data.bags // n_classes, 1)] * n_classes
        chance_variance = chance.fold_variance_at_chance(metric, data, test_to_train)
        for method, (mean, folds, redundant_repeats) in scores.items():
            cell = cells[method, data.name]
            variance = folds.var(ddof=1) + cell.constant_folds / len(folds) * chance_variance
            factor, df = _correction(len(folds), test_to_train, redundant_repeats)
            below, above = -special.stdtrit(df, tails[method]) * (math.sqrt(variance) * factor)
            low = metric.clipped(inverse(transform(mean) - below))
            high = metric.clipped(inverse(transform(mean) + above))
            low, high = chance.widen_for_small_folds(metric.name, low, high, table.results, data)
            counts = cell.called if metric.trials == "called" else class_counts
            bag_weight = 1 if redundant_repeats == 1 else 0.5  # near chance, noise counts twice
            low, high = min(low, mean), max(high, mean)
            low, high = widen_near_bounds(metric, mean, low, high, counts, data.groups, bag_weight)
            n_independent = data.groups or data.bags
            high = upper_end_for_skew(metric.name, mean, high, cell.with_an_outlier, n_independent)
            intervals[method, data.name] = Interval(mean, low, high)
    return intervals


def stored_intervals(table: ScoreTable) -> dict[tuple[str, str], Interval]:
    """Return the bootstrap intervals that the run stored for cells without scores by fold.

    That of the best method is stretched on its worse side, as in `_tail_probabilities`.
    """
    if table.results is None:
        return {}
    intervals = {}
    for cell in table.results.run.cells:
        if table.metric in cell.intervals:
            value = table.values.loc[cell.method, cell.dataset]
            metric, bounds = METRICS[table.metric], list(cell.intervals[table.metric])
            for side, tail in enumerate(_tail_probabilities(table, cell.dataset)[cell.method]):
                if tail < _TAIL:
                    stretch = special.ndtri(tail) / special.ndtri(_TAIL)
                    bounds[side] = metric.clipped(value + stretch * (bounds[side] - value))
            intervals[cell.method, cell.dataset] = Interval(value, *bounds)
    return intervals


def widens_best_interval(table: ScoreTable) -> bool:
    """Return whether the best method's interval allows for its being selected from several."""
    return bool(table.results and table.results.run.widens_best_interval and len(table.values) > 2)


def _tail_probabilities(table: ScoreTable, dataset: str) -> dict[str, list[float]]:
    """Return, by method, the probabilities that its interval leaves below and above it.

    The best of m methods has had m chances to be lucky, so on its worse side it gets 5% over m.
    """
    values = table.values[dataset].drop(table.published_rows).dropna()
    best = values.min() if table.lower_is_better else values.max()
    worse = 2 * _TAIL / len(values) if widens_best_interval(table) and len(values) > 2 else _TAIL
    tails = [_TAIL, worse] if table.lower_is_better else [worse, _TAIL]
    return defaultdict(lambda: [_TAIL, _TAIL], dict.fromkeys(values.index[values == best], tails))


def _transform(table: ScoreTable) -> _Transform:
    return _TRANSFORMS.get(str(table.metric), _IDENTITY) if table.is_pooled else _IDENTITY


def _std(differences: np.ndarray, decimals: int, fallback: float) -> float:
    """Return the sample standard deviation, or `fallback` if it is only rounding error."""
    std = float(differences.std(ddof=1))
    return fallback if std * 10.0**decimals < _NEGLIGIBLE else std


def _correction(n_folds: int, test_to_train: float, redundant_repeats: int) -> tuple[float, int]:
    """Return the ratio of the standard error to the folds' deviation, and the degrees of freedom.

    `n_folds` counts the folds of all repeats.
    """
    df = min(n_folds, max(n_folds // redundant_repeats, 10)) - 1
    return math.sqrt(redundant_repeats / n_folds + test_to_train), df


def scores_by_fold(
    table: ScoreTable,
) -> Iterator[tuple[DatasetRecord, dict[str, FoldScores], float]]:
    """Yield each data set with several folds, its scores by method, and its `test_to_train`.

    A method that lacks a score on any fold is left out.
    """
    if table.results is None:
        return
    run, by_dataset = table.results.run, dict(list(table.results.scores.groupby("dataset")))
    for dataset in run.datasets:
        if (rows := by_dataset.get(dataset.name)) is None:
            continue
        redundant = chance.repeats_near_chance(dataset, rows)
        if table.is_pooled:
            yield from _pseudo_values(run, str(table.metric), dataset, rows, redundant)
        elif not dataset.pooled:
            values: dict[str, dict[Any, float]] = defaultdict(dict)
            columns = (rows[name].tolist() for name in ("method", "repeat", "fold", table.metric))
            for method, repeat, fold, value in zip(*columns, strict=True):
                values[method][repeat, fold] = value
            splits, scores = sorted({split for known in values.values() for split in known}), {}
            for method in sorted(values):
                folds = np.array([values[method].get(split, np.nan) for split in splits])
                if not math.isnan(mean := float(folds.mean())):
                    scores[method] = FoldScores(mean, folds, redundant.get(method, 1))
            if scores and len(splits) > 1:
                yield dataset, scores, rows["n_test"].sum() / rows["n_train"].sum()


def _pseudo_values(
    run: Run, metric: str, dataset: DatasetRecord, rows: pd.DataFrame, redundant: dict[str, int]
) -> Iterator[tuple[DatasetRecord, dict[str, FoldScores], float]]:
    """Yield the item of `scores_by_fold` for a pooled metric, if the data set has one.

    Each fold gets Tukey's jackknife pseudo-value, centred on the value of its repeat.
    """
    transform, scores = _TRANSFORMS.get(metric, _IDENTITY)[0], {}
    by_repeat = rows.groupby(["method", "repeat"])[metric].first()
    for cell in run.cells:
        if cell.dataset == dataset.name and (jackknives := cell.without_fold.get(metric)):
            values = by_repeat[cell.method]
            repeats = [
                transform(value) + (len(left_out) - 1) * (left_out.mean() - left_out)
                for value, left_out in zip(values, map(transform, jackknives), strict=True)
            ]
            scores[cell.method] = FoldScores(
                float(values.mean()), np.concatenate(repeats), redundant.get(cell.method, 1)
            )
    if scores:
        yield dataset, scores, 1 / (len(repeats[0]) - 1)
