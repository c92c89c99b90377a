"""What chance and small folds do to a score, which its interval must allow for."""

import math

import numpy as np
import pandas as pd
from scipy import special

from miltool.core.metrics import METRICS, Metric
from miltool.experiments.results import DatasetRecord, RunResults
from miltool.models.small_classes import excess_precision, without_excess

_CHANCE = {"auc": 50, "c_index": 0.5, "spearman": 0}
_CLEAR = 2.5  # standard errors of a guess


def idle_repeats(data: DatasetRecord, rows: pd.DataFrame) -> dict[str, int]:
    """The number of repeats, for each method that is not clearly better than chance on the data.

    Such a method has fitted the sample's luck, which every repeat finds again. Counting them all
    tells methods apart on noise several times as often as the level allows.
    """
    name = next((name for name in _CHANCE if name in rows), None)
    if name is None or not data.tested or (repeats := int(rows["repeat"].max())) == 1:
        return {}
    # Each pair of bags counts twice, as either trains the model that tests the other.
    error = math.sqrt(2 * _variance(METRICS[name], np.array(data.tested)))
    means = rows[name].groupby(rows["method"]).mean()
    return dict.fromkeys(means.index[means < _CHANCE[name] + _CLEAR * error], repeats)


def p_of_guessing(results: RunResults, metric: Metric) -> dict[tuple[str, str], float]:
    """Give each cell the two-sided p-value of its balanced accuracy's being above chance.

    Two guessing methods differ in how many bags they call positive, by the luck of the one sample
    that all folds train on. That alone moves sensitivity, specificity and F1; on tiny folds, which
    lean against their own bags, it moves any share. So a difference there is no surer than that
    one of the two methods does more than guess. Other cells are left out.
    """
    if metric.ranks or not metric.counts or "balanced_accuracy" not in results.scores:
        return {}
    is_one_sided = metric.counts in ("positive", "negative", "positives")
    found = {}
    for data in results.run.datasets:
        if data.held_out or not (is_one_sided or data.pooled):
            continue
        counts = np.array([count for count in data.tested if count])
        if len(counts) < 2:
            continue
        chance = 1 / len(counts)
        error = chance * math.sqrt(chance * (1 - chance) * np.sum(1 / counts))
        rows = results.scores[results.scores["dataset"] == data.name]
        for method, value in rows.groupby("method")["balanced_accuracy"].mean().dropna().items():
            found[method, data.name] = min(2 * special.ndtr((chance - value / 100) / error), 1)
    return found


def variance_of_a_guess(metric: Metric, data: DatasetRecord, test_to_train: float) -> float:
    """Of one fold's score. A fold whose bags all tie scores just chance, which says nothing of how
    much the method's folds vary; so it counts as one whose ties were broken at random."""
    if metric.name not in _CHANCE or not data.tested:
        return 0.0
    return _variance(metric, np.array(data.tested) * test_to_train / (1 + test_to_train))


def excess_of_guessing(results: RunResults, data: DatasetRecord) -> float:
    """How far the average precision of a guess on one fold is above the positives' share."""
    if len(data.tested) < 2:
        return 0.0
    return excess_precision(np.array(data.tested), round(_fold_size(results, data)))


def past_the_bias(
    name: str, low: float, high: float, results: RunResults, data: DatasetRecord
) -> tuple[float, float]:
    """An interval that also reaches what the metric would be on all the bags at once."""
    if name == "spearman" and results.run.ranks_within_folds:
        gain = 1 + 1 / _fold_size(results, data)  # as few ranks are coarse
        return max(min(low, gain * low), -1), min(max(high, gain * high), 1)
    if name == "average_precision" and len(data.tested) > 1:
        return without_excess(low, np.array(data.tested), round(_fold_size(results, data))), high
    return low, high


def _fold_size(results: RunResults, data: DatasetRecord) -> float:
    return float(results.scores["n_test"][results.scores["dataset"] == data.name].mean())


def _variance(metric: Metric, counts: np.ndarray) -> float:
    """Of a random order of so many bags of each stratum."""
    if (bags := counts.sum()) <= 1:
        return 0.0
    if metric.name == "spearman":
        return float(1 / (bags - 1))
    if metric.name == "c_index":  # as of Kendall's τ
        return float((2 * bags + 5) / (18 * (bags - 1) * counts[-1]))
    each = (bags + 1) / (12 * counts * (bags - counts))  # Mann and Whitney's, for each class
    return float(metric.scale**2 * each.mean() / (len(counts) - 1))
