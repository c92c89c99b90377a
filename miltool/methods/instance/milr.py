"""Multiple-instance logistic regression."""

from typing import Literal

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit

from miltool.core.bags import Bags, Floats, Ints
from miltool.core.contract.calibration import SelfCalibrating
from miltool.core.params import NonNegative, with_constructor
from miltool.core.scores import Objective
from miltool.embeddings.docstrings import other_parameters_as_in
from miltool.numeric.scaling import Standardiser

Pooling = Literal["softmax", "noisy_or", "arithmetic", "geometric"]

_MAX_PASSES = 25
_SHARPNESS = 3.0  # the softmax's α
_MAX_LOG_ODDS = 300  # beyond this a product of probabilities rounds to 0


@other_parameters_as_in(SelfCalibrating)
@with_constructor
class MILR(SelfCalibrating):
    """A logistic model of the instances, fitted through the likelihood of the bags' labels.

    Ray and Craven, "Supervised versus multiple instance learning: an empirical comparison", ICML
    2005 (softmax, here with α = 3); Xu and Frank, "Logistic regression and boosting for labeled
    bags of instances", PAKDD 2004 (the two means). The search starts once, from zero. On
    large bags from disk it stops after about 25 passes over them.

    Parameters
    ----------
    pooling : "softmax", "noisy_or", "arithmetic" or "geometric"
        How the instances' probabilities make the bag's. The first two suppose that one positive
        instance is enough; the means, that every instance counts alike.
    ridge : float
        The penalty on the squared coefficients of the standardised features.
    """

    _streams = True

    pooling: Pooling = "softmax"
    ridge: NonNegative = 1.0
    calibrate: bool | None = None
    objective: Objective | None = None

    def _fit(self, bags: Bags, y: Ints, weights: Floats) -> None:
        self.scaler_ = Standardiser(bags.sample())
        design = self._design(bags)

        def loss(parameters: Floats) -> tuple[float, Floats]:
            coefficients, intercept = parameters[:-1], parameters[-1]
            log_odds, slopes = _pool(self.pooling, bags, design @ coefficients + intercept)
            misfit = weights @ np.logaddexp(0, np.where(y == 1, -log_odds, log_odds))
            pulls = bags.spread(weights * (expit(log_odds) - y)) * slopes
            gradient = np.append(pulls @ design + 2 * self.ridge * coefficients, pulls.sum())
            return float(misfit + self.ridge * coefficients @ coefficients), gradient

        start = np.zeros(len(self.scaler_.columns) + 1)
        budget = {"maxfun": _MAX_PASSES} if bags.is_large else {"maxiter": 500}
        best = minimize(loss, start, jac=True, method="L-BFGS-B", options=budget).x
        self.coefficients_, self.intercept_ = best[:-1], float(best[-1])

    def _design(self, bags: Bags) -> "Floats | _Streamed":
        return _Streamed(bags, self.scaler_) if bags.is_large else self.scaler_.rows(bags.instances)

    def _instance_scores(self, bags: Bags) -> Floats:
        return self._design(bags) @ self.coefficients_ + self.intercept_

    def _scores(self, bags: Bags) -> Floats:
        return _pool(self.pooling, bags, self._instance_scores(bags))[0]


class _Streamed:
    """The standardised instances as a matrix to multiply by, read bag by bag and never copied."""

    __array_ufunc__ = None  # so that NumPy leaves `vector @ self` to us

    def __init__(self, bags: Bags, scaler: Standardiser) -> None:
        self.bags, self.scaler = bags, scaler

    def __matmul__(self, coefficients: Floats) -> Floats:
        raw = np.zeros(self.bags.n_features, self.bags.dtype)
        raw[self.scaler.columns] = coefficients / self.scaler.deviations
        offset = raw[self.scaler.columns] @ self.scaler.means
        return np.concatenate([bag @ raw for bag in self.bags], dtype=float) - offset

    def __rmatmul__(self, pulls: Floats) -> Floats:
        # Pulls too small for float32 would be slow to multiply by.
        narrow = np.where(np.abs(pulls) < 1e-25, 0, pulls).astype(self.bags.dtype)
        parts = zip(np.split(narrow, self.bags.offsets[1:-1]), self.bags, strict=True)
        raw = np.sum([part @ bag for part, bag in parts], axis=0, dtype=float)
        return (raw[self.scaler.columns] - pulls.sum() * self.scaler.means) / self.scaler.deviations


def _pool(pooling: Pooling, bags: Bags, log_odds: Floats) -> tuple[Floats, Floats]:
    """Each bag's log odds, and their derivative by each instance's."""
    if pooling == "geometric":
        return bags.mean(log_odds), bags.spread(1 / bags.sizes)
    log_odds = log_odds.clip(-_MAX_LOG_ODDS, _MAX_LOG_ODDS)
    yes, no = expit(log_odds), expit(-log_odds)
    if pooling == "noisy_or":
        log_none = -bags.pool(np.add, np.logaddexp(0, log_odds))
        some = -np.expm1(log_none)
        return np.log(some) - log_none, yes / bags.spread(some)
    sharpness = _SHARPNESS if pooling == "softmax" else 0
    shares = np.exp(sharpness * yes)
    shares /= bags.spread(bags.pool(np.add, shares))
    bag_yes, bag_no = bags.pool(np.add, shares * yes), bags.pool(np.add, shares * no)
    slopes = shares * (1 + sharpness * (yes - bags.spread(bag_yes))) * yes * no
    return np.log(bag_yes / bag_no), slopes / bags.spread(bag_yes * bag_no)
