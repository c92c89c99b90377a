"""Widen the intervals of regression metrics for a skewed target, whose tail a test set may miss.

Most samples of 40 log-normal targets have far less than the true mean squared error, and no
resampling of them can tell. So the upper end of an interval also allows for one more bag, an
imagined outlier. A *unit* is a group of bags if there are groups, and else a bag.
"""

import math
from collections.abc import Mapping

import numpy as np

from miltool.core.metrics import Array, Predictions, scaled_metrics
from miltool.core.tasks import Task

_ERROR_METRICS = ("rmse", "mae")
# They set the outlier's error, and were found by simulation of a log-normal target with σ = 1.
_FACTOR_PER_SQUARED_SKEWNESS, _MAX_FACTOR_OF_ONE_UNIT = 5, 30


def errors_with_outlier(task: Task, *repeats: Predictions) -> dict[str, float]:
    """Return RMSE and MAE with the outlier added, as means over repeats; none for other tasks."""
    if not (names := [name for name in task.metrics if name in _ERROR_METRICS]):
        return {}
    means = np.mean([scaled_metrics(names, _add_outlier(repeat)) for repeat in repeats], axis=0)
    return {name: float(mean) for name, mean in zip(names, means, strict=True) if np.isfinite(mean)}


def upper_end_for_skew(
    metric: str, value: float, high: float, with_outlier: Mapping[str, float], n_units: int
) -> float:
    """Return the upper end `high` of the interval around `value`, raised for a skewed target.

    `with_outlier` has the metrics with the outlier added. Only those and R² are changed.
    """
    if metric in with_outlier:
        return value + math.hypot(high - value, max(with_outlier[metric] - value, 0))
    if metric == "r2" and with_outlier:  # it divides by the sample variance, mostly too small
        return 1 - (1 - high) * max(n_units - 3, 0) / n_units
    return high


def skew_factor(metric: str, y_true: Array) -> float:
    """Return the factor by which the standard error of a change in RMSE or MAE must grow.

    A sample of skewed targets mostly has too little spread. For other metrics it is 1.
    """
    return 1 + _abs_skewness(y_true) / math.sqrt(len(y_true)) if metric in _ERROR_METRICS else 1.0


def _add_outlier(predictions: Predictions) -> Predictions:
    """Return the residuals, as targets that were predicted as 0, with one outlying unit added.

    Its error is a multiple of the largest one: the more skewed and the fewer the bags, the higher.
    """
    y_true, residuals = predictions.y_true, predictions.y_true - predictions.y_score
    skewness = max(_abs_skewness(y_true), _abs_skewness(residuals))
    n_units = len(np.unique(predictions.unit_codes()))
    max_factor = _MAX_FACTOR_OF_ONE_UNIT / np.sqrt(n_units)
    factor = 1 + min(_FACTOR_PER_SQUARED_SKEWNESS * skewness**2, max_factor)
    outlier = np.full(round(len(y_true) / n_units), factor * np.abs(residuals).max())
    return Predictions(np.r_[residuals, outlier], np.zeros(len(residuals) + len(outlier)))


def _abs_skewness(values: Array) -> float:
    std = values.std()
    return abs(np.mean(((values - values.mean()) / std) ** 3)) if std else 0.0
