"""How a method that learns nothing scores over folds, which the intervals must allow for."""

import math

import numpy as np
import pandas as pd

from miltool.core.metrics import METRICS, Metric, guessed_precision
from miltool.experiments.results import DatasetRecord, RunResults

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
    bags = round(results.scores["n_test"][results.scores["dataset"] == data.name].mean())
    shares = np.array(data.tested[1:] if len(data.tested) == 2 else data.tested) / sum(data.tested)
    return float(np.mean(guessed_precision(np.maximum(shares * bags, 1), bags) - shares))


def without_excess(precision: float, excess: float, data: DatasetRecord) -> float:
    """An average precision of small folds, rescaled so that a guess has the positives' share."""
    if not excess:
        return precision
    share = data.tested[1] / sum(data.tested) if len(data.tested) == 2 else 1 / len(data.tested)
    return max(100 - (100 - precision) * (1 - share) / (1 - share - excess), 0)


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
