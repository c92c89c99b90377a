"""Allows for the tail of a skewed target, which a few bags mostly miss.

Most samples of 40 log-normal targets have far less than the true mean squared error, and no
resampling of them can tell.
"""

import math
from collections.abc import Mapping

import numpy as np

from miltool.core.metrics import Array, Predictions, shown
from miltool.core.tasks import Task

_OF_ERRORS = ("rmse", "mae")
# Set by simulation, for a log-normal target with σ = 1.
_REACH_BY_SKEWNESS, _REACH_OF_ONE_BAG = 5, 30


def with_an_outlier(task: Task, *repeats: Predictions) -> dict[str, float]:
    """What the means of a target's errors would be with one more bag, far out in the tail."""
    if not (names := [name for name in task.metrics if name in _OF_ERRORS]):
        return {}
    values = np.mean([shown(names, _extended(one)) for one in repeats], axis=0)
    return {name: float(one) for name, one in zip(names, values, strict=True) if np.isfinite(one)}


def upper_end(
    name: str, value: float, high: float, outlying: Mapping[str, float], units: int
) -> float:
    """Of a metric's interval, given the figures `with_an_outlier` of so many bags or groups."""
    if name in outlying:
        return value + math.hypot(high - value, max(outlying[name] - value, 0))
    if name == "r2" and outlying:  # it divides by the bags' own variance, which is mostly too small
        return 1 - (1 - high) * max(units - 3, 0) / units
    return high


def skew_allowance(name: str, y: Array) -> float:
    """How many times wider an interval of a change in error must be, as its skewed bags have
    mostly too little spread."""
    return 1 + _skewness(y) / math.sqrt(len(y)) if name in _OF_ERRORS else 1.0


def _extended(evidence: Predictions) -> Predictions:
    """The new bag lies the further out, the more skewed the bags are and the fewer."""
    y, errors = evidence.y, evidence.y - evidence.scores
    skewness, units = max(_skewness(y), _skewness(errors)), len(np.unique(evidence.units()))
    reach = 1 + min(_REACH_BY_SKEWNESS * skewness**2, _REACH_OF_ONE_BAG / np.sqrt(units))
    error, copies = reach * np.abs(errors).max(), round(len(y) / units)
    return Predictions(np.r_[errors, [error] * copies], np.zeros(len(y) + copies))


def _skewness(values: Array) -> float:
    spread = values.std()
    return abs(np.mean(((values - values.mean()) / spread) ** 3)) if spread else 0.0
