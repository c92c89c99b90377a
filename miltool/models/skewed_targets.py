"""Widen the intervals of regression metrics for a skewed target, whose tail a test set may miss.

In most samples of 40 log-normal targets, the mean squared error is far below its true value, and
resampling the sample cannot reveal that. So the upper end of an interval also allows for one more
unit, an imagined outlier. A *unit* is a group of bags if there are groups, and else a bag.

`Predictions` holds some bags' targets `y_true` and predicted targets `y_score`, and its
`unit_codes()` numbers each bag's unit. `scaled_metrics` computes metrics in the units that tables
show.
"""

import math
from collections.abc import Mapping

import numpy as np

from miltool.core.metrics import Array, Predictions, scaled_metrics
from miltool.core.tasks import Task

_ERROR_METRICS = ("rmse", "mae")
# These set the outlier's error, and were found by simulation of a log-normal target with σ = 1.
_FACTOR_PER_SQUARED_SKEWNESS, _MAX_FACTOR_OF_ONE_UNIT = 5, 30


def errors_with_outlier(task: Task, *repeats: Predictions) -> dict[str, float]:
    """Return RMSE and MAE with the outlier added, or nothing if the task has no such metrics.

    Each of `repeats` holds the predictions of one repeat of cross-validation. The metrics are
    averaged over them.
    """
    if not (names := [name for name in task.metrics if name in _ERROR_METRICS]):
        return {}
    means = np.mean([scaled_metrics(names, _add_outlier(repeat)) for repeat in repeats], axis=0)
    return {name: float(mean) for name, mean in zip(names, means, strict=True) if np.isfinite(mean)}


def upper_end_for_skew(
    metric: str, value: float, high: float, with_outlier: Mapping[str, float], n_units: int
) -> float:
    """Return the upper end `high` of the interval around `value`, raised for a skewed target.

    `with_outlier` is the result of `errors_with_outlier`. For its metrics, the outlier's effect and
    the upper margin add up as independent errors do. R² divides by the targets' sample variance,
    which is mostly too small, so the distance of its upper end from 1 is multiplied by (n − 3) / n
    instead. Other metrics keep their `high`.
    """
    if metric in with_outlier:
        return value + math.hypot(high - value, max(with_outlier[metric] - value, 0))
    if metric == "r2" and with_outlier:
        return 1 - (1 - high) * max(n_units - 3, 0) / n_units
    return high


def skew_factor(metric: str, y_true: Array) -> float:
    """Return the factor by which to enlarge the standard error of a difference in RMSE or MAE.

    A sample of skewed targets mostly has too little spread. For other metrics the factor is 1.
    """
    return 1 + _abs_skewness(y_true) / math.sqrt(len(y_true)) if metric in _ERROR_METRICS else 1.0


def _add_outlier(predictions: Predictions) -> Predictions:
    """Return the residuals, as targets that were predicted as 0, with one outlying unit added.

    That unit has the mean number of bags. Each of its bags has an error of the largest residual
    times a factor, which is higher the more skewed the data is and the fewer units there are.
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
