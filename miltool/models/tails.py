"""Allows for the tail of a skewed target, which a few bags mostly miss.

Most samples of 40 log-normal targets have far less than the true mean squared error, and no
resampling of them can tell.
"""

from collections.abc import Sequence

import numpy as np

from miltool.core.metrics import Array, Evidence, shown

_OF_ERRORS = ("rmse", "mae", "r2")
# Set by simulation, for a log-normal target with σ = 1.
_REACH_BY_SKEWNESS, _REACH_OF_ONE_BAG = 2.5, 25


def with_an_outlier(names: Sequence[str], *repeats: Evidence) -> dict[str, float]:
    """What the metrics of a target's errors would be with one more bag, far out in the tail."""
    if not (names := [name for name in names if name in _OF_ERRORS]):
        return {}
    values = np.mean([shown(names, _extended(one)) for one in repeats], axis=0)
    return {name: float(one) for name, one in zip(names, values, strict=True) if np.isfinite(one)}


def _extended(evidence: Evidence) -> Evidence:
    """The new bag lies the further out, the more skewed the bags are and the fewer."""
    y, errors = evidence.y, evidence.y - evidence.scores
    skewness, units = max(_skewness(y), _skewness(errors)), len(np.unique(evidence.units()))
    reach = 1 + min(_REACH_BY_SKEWNESS * skewness, _REACH_OF_ONE_BAG / np.sqrt(units))
    error, copies = reach * np.abs(errors).max(), round(len(y) / units)
    targets = np.full(copies, y.mean() + error)
    return Evidence(np.r_[y, targets], np.r_[evidence.scores, targets - error])


def _skewness(values: Array) -> float:
    spread = values.std()
    return abs(np.mean(((values - values.mean()) / spread) ** 3)) if spread else 0.0
