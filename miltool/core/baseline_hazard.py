"""The baseline hazard, which turns risks on any scale into survival curves.

Hazards are taken to be proportional, so the survival at the time t of a bag with the risk r is
exp(-H(t) × exp(slope × (r - centre))). H is Breslow's (1972) estimate of the cumulative hazard,
with Efron's handling of ties, without which times in whole years would give too high a survival.
The slope is that of a Cox regression on the risks, which undoes their scale and any shrinkage.
"""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.optimize import minimize_scalar

from miltool.core.bags import Floats
from miltool.core.errors import DataError
from miltool.core.survival import RiskSets, SurvivalRecords

_MAX_STEPS = 1000  # so that the size of a model does not grow with its cohort
_MAX_SLOPE = 20  # in log hazard for each standard deviation of the risks
_MAX_LOG_HAZARD = 700  # whose exponential is still a float


@dataclass(frozen=True, eq=False)
class BaselineHazard:
    """The cumulative hazard of an average bag, and how a bag's risk multiplies it.

    Attributes
    ----------
    times : ndarray of shape (n_times,)
        The times at which the hazard rises, and last the end of follow-up.
    log_cumulative_hazard : ndarray of shape (n_times,)
        That of a bag whose risk is `centre`, from each of the times until the next.
    centre : float
        The mean risk.
    slope : float
        The log hazard ratio for each unit of risk. With 0, all bags have the same curve.
    """

    times: Floats
    log_cumulative_hazard: Floats
    centre: float
    slope: float

    @classmethod
    def fit(cls, y: SurvivalRecords, risks: Floats, weights: Floats) -> Self:
        """Estimate the slope and then the hazard. y must have an event.

        The risks should be held out, or the curves will lie too far apart. Weights are positive.
        """
        risk_sets = RiskSets(y, weights)
        centre, spread = centre_and_spread(risks, weights)
        slope = _fit_slope(risk_sets, (risks - centre) / spread) / spread if spread else 0.0
        log_cumulative = risk_sets.log_baseline_hazard(slope * (risks - centre))
        events = np.bincount(risk_sets.time_index, weights * y["event"])  # at each distinct time
        kept = np.union1d(_steps(events), len(events) - 1)
        return cls(np.unique(y["time"])[kept], log_cumulative[kept], centre, slope)

    @property
    def end(self) -> float:
        """The end of follow-up: the last time of any training bag, censored or not."""
        return float(self.times[-1])

    def survival(self, risks: ArrayLike, times: ArrayLike) -> Floats:
        """Return the probability of no event up to and at each time, as (n_bags, n_times)."""
        baseline = _step_values(self.times, self.log_cumulative_hazard, -np.inf, times).ravel()
        finite = np.asarray(risks, dtype=float).reshape(-1, 1).clip(-1e150, 1e150)  # or 0 × inf
        log_ratios = self.slope * (finite - self.centre)
        return np.exp(-np.exp(np.minimum(log_ratios + baseline, _MAX_LOG_HAZARD)))


@dataclass(frozen=True, eq=False)
class SurvivalFunction:
    """One bag's survival curve: a step function, which a call evaluates at a time or at several.

    Attributes
    ----------
    x : ndarray of shape (n_times,)
        The times of the steps. The last is the end of follow-up.
    y : ndarray of shape (n_times,)
        The survival from each of them until the next. Before the first it is 1.
    """

    x: Floats
    y: Floats

    def __call__(self, times: ArrayLike) -> Any:
        return _step_values(self.x, self.y, 1.0, times)


def centre_and_spread(risks: Floats, weights: Floats) -> tuple[float, float]:
    """Return the risks' mean and standard deviation, which is 0 if they differ only by rounding."""
    centre = float(np.average(risks, weights=weights))
    spread = float(np.sqrt(np.average((risks - centre) ** 2, weights=weights)))
    return centre, spread if spread > 1e-12 * abs(centre) else 0.0


def _fit_slope(risk_sets: RiskSets, standardised: Floats) -> float:
    """Return Cox's coefficient of standardised risks, or 0 in place of a negative one.

    A standard normal prior keeps it finite when the risks put the events in perfect order.
    """
    if (risk_sets.weights * risk_sets.residuals()) @ standardised <= 0:
        return 0.0  # the loss is convex, and rises at 0

    def loss(slope: float) -> float:
        return risk_sets.loss(slope * standardised)[0] + slope**2 / 2

    return float(minimize_scalar(loss, bounds=(0, _MAX_SLOPE), options={"xatol": 1e-8}).x)


def _steps(events: NDArray[Any]) -> Any:
    """Return the indices of the times with events or, of too many, of evenly spaced quantiles."""
    if np.count_nonzero(events) <= _MAX_STEPS:
        return np.flatnonzero(events)
    totals = events.cumsum()
    return totals.searchsorted(np.linspace(0, totals[-1], _MAX_STEPS + 1)[1:])


def _step_values(steps: Floats, values: Floats, initial: float, times: ArrayLike) -> Floats:
    """Return a step function's values, and refuse times outside 0 to its last step."""
    try:
        asked = np.asarray(times, dtype=float)
    except (TypeError, ValueError):
        raise DataError(f"the times must be numbers, not {times!r}.") from None
    if (invalid := asked[~(asked >= 0)]).size:
        raise DataError(f"a time must be a number from 0, not {invalid[0]:g}.")
    if (late := asked[asked > steps[-1]]).size:
        raise DataError(
            f"the time {late[0]:.12g} lies beyond the follow-up of the training bags, which ends "
            f"at {steps[-1]:.12g}. Ask for an earlier time, in the unit of the training times."
        )
    return np.r_[initial, values][steps.searchsorted(asked, side="right")]
