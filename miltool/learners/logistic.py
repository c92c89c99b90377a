"""Logistic regression with almost no penalty."""

import math

import numpy as np

from miltool.core.bags import Floats, Ints
from miltool.core.compiling import kernel
from miltool.core.errors import DataError
from miltool.core.params import NonNegative
from miltool.learners.base import BinaryLearner
from miltool.numeric.quasi_newton import add_multiple, dot, minimise

_OVERFLOW = -709.78


class Logistic(BinaryLearner):
    """Ridge logistic regression on standardised features, stopping where WEKA's Logistic stops.

    X has shape (n_rows, n_features). On separable data, as with fewer rows than features, that is
    far from the optimum: use this to match WEKA, and `logistic_l2` for accuracy.

    Le Cessie and van Houwelingen, "Ridge estimators in logistic regression", 1992.

    Parameters
    ----------
    ridge : float
        The penalty on the squared coefficients.
    """

    def __init__(self, ridge: NonNegative = 1e-8) -> None:
        self.ridge = ridge

    def _fit(self, X: Floats, y: Ints, weights: Floats) -> None:
        if weights.sum() <= 1:
            raise DataError("the sample weights must add up to more than 1; scale them to mean 1.")
        self.varying_ = np.ptp(X, axis=0) > 1e-150  # below that, the variance underflows
        X = X[:, self.varying_]
        self.mean_ = weights @ X / weights.sum()
        self.scale_ = np.sqrt(weights @ (X - self.mean_) ** 2 / (weights.sum() - 1))
        design = np.ones((len(X), 1 + X.shape[1]))
        design[:, 1:] = (X - self.mean_) / self.scale_
        signs = 1.0 - 2 * y  # as in WEKA, the coefficients give the log odds of class 0
        ridge, weights = float(self.ridge), weights.copy()

        def objective(beta: Floats) -> tuple[float, Floats]:
            gradient = np.empty_like(beta)
            return _loss(design, signs, weights, ridge, beta, gradient), gradient

        start = np.zeros(design.shape[1])
        start[0] = math.log((len(y) - y.sum() + 1) / (y.sum() + 1))
        self.beta_ = minimise(objective, start)

    def _scores(self, X: Floats) -> Floats:
        standardised = (X[:, self.varying_] - self.mean_) / self.scale_
        return -(self.beta_[0] + standardised @ self.beta_[1:])


@kernel
def _loss(
    design: Floats, signs: Floats, weights: Floats, ridge: float, beta: Floats, gradient: Floats
) -> float:
    """The penalised loss. Where that is finite, it also fills in the gradient."""
    loss = gradient[0] = 0.0
    for column in range(1, len(beta)):
        loss += ridge * beta[column] * beta[column]
        gradient[column] = 2 * ridge * beta[column]
    for row in range(len(design)):
        log_odds = dot(design[row], beta)
        if log_odds < _OVERFLOW:  # WEKA overflows on this side only, which shapes its first steps
            return math.inf
        margin, odds = signs[row] * log_odds, math.exp(-abs(log_odds))
        loss += weights[row] * (math.log1p(odds) - (margin if margin < 0 else 0.0))
        error = (odds if margin > 0 else 1.0) / (1 + odds)
        add_multiple(gradient, -weights[row] * signs[row] * error, design[row])
    return loss
