"""Correct the intervals of average precision, precision and F1 for classes that have few bags.

A small class biases these metrics. The bootstrap cannot make up for that, since each resample has
the same bias. `class_counts` is the number of bags of each class, the negative one first.
"""

import numpy as np

from miltool.core.bags import Floats, Ints
from miltool.core.metrics import Predictions, chance_average_precision
from miltool.core.scores import predicted_codes
from miltool.models.wilson import wilson_interval


def average_precision_excess(class_counts: Ints, n_bags: int) -> float:
    """Return by how much a random ranking's expected average precision exceeds the prevalence.

    The ranking is of `n_bags` bags. The excess is a fraction, not a percentage, and vanishes for
    large `n_bags`.
    """
    prevalences = _prevalences(class_counts)
    expected = chance_average_precision(np.maximum(prevalences * n_bags, 1), n_bags)
    return float(np.mean(expected - prevalences))


def debias_average_precision(average_precision: float, class_counts: Ints, n_bags: int) -> float:
    """Lower an average precision, in per cent, by the part that is owed to having few bags.

    The correction is linear: 100 stays, and a random ranking's expected value becomes the
    prevalence. *Headroom* is the distance from a random ranking's value up to a perfect one.
    """
    if not (true_headroom := 1 - _prevalences(class_counts).mean()):
        return average_precision
    headroom = true_headroom - average_precision_excess(class_counts, n_bags)
    return max(100 - (100 - average_precision) * true_headroom / headroom, 0) if headroom > 0 else 0


def per_class_margins(metric: str, predictions: Predictions, bag_weight: float) -> Floats:
    """Return how far "precision" or "f1" may be off, below and above, in per cent.

    The margins of each class's Wilson interval are added in quadrature. `bag_weight` is the
    fraction of an independent observation that each bag counts as. `y_true` and `y_pred` are class
    indices. With two classes, `y_score` has one dimension, and only the positive class is scored.
    """
    y_true, y_pred = predictions.y_true, predicted_codes(predictions.y_score)
    codes = [1] if predictions.y_score.ndim == 1 else np.union1d(y_true, y_pred)
    margins = []
    for code in codes:
        is_predicted, is_true = y_pred == code, y_true == code
        n_trials = np.sum(is_predicted if metric == "precision" else is_predicted | is_true)
        proportion = np.sum(is_predicted & is_true) / max(n_trials, 1)
        ends = wilson_interval(proportion, bag_weight * n_trials) if n_trials else (0, 1)
        value_and_ends = np.array([proportion, *ends])
        if metric == "f1":  # the proportion is the Jaccard index J, and F1 = 2J / (1 + J)
            value_and_ends = 2 * value_and_ends / (1 + value_and_ends)
        margins.append(value_and_ends[1:] - value_and_ends[0])
    return 100 * np.linalg.norm(margins, axis=0) / len(codes)


def _prevalences(class_counts: Ints) -> Floats:
    """Return the share of the positive class or, with more than two, of each non-empty class."""
    counts = class_counts[1:] if len(class_counts) == 2 else class_counts[class_counts > 0]
    return counts / class_counts.sum()
