"""Logistic regression with almost no penalty, fitted as WEKA fits it.

The base class calls `_fit` with two classes, coded as 0 and 1. `numba_kernel` compiles a function
with numba, and `add_multiple(target, factor, vector)` adds `factor * vector` to `target` in place.
"""

import math

import numpy as np

from miltool.core.bags import Floats, Ints
from miltool.core.compiling import numba_kernel
from miltool.core.errors import DataError
from miltool.core.params import NonNegativeFloat
from miltool.learners.base import BinaryLearner
from miltool.numeric.quasi_newton import add_multiple, dot, minimise

_OVERFLOW_LOG_ODDS = -709.78  # below this, exp(−log odds) overflows


class Logistic(BinaryLearner):
    """Ridge logistic regression on standardised features, stopping where WEKA's Logistic stops.

    It classifies single rows, with more than two classes one against the rest. On separable data,
    as with fewer rows than features, it stops far from the optimum: use this to match WEKA, and
    the learner named `logistic_l2` for accuracy.

    Parameters
    ----------
    ridge : float, default=1e-08
        The penalty on the squared coefficients.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The class labels.
    n_features_in_ : int
        The number of features seen in `fit`.
    per_class_ : list of estimators
        With more than two classes, a fitted copy for each class against the rest, which holds the
        attributes below. With two classes it is empty.
    varying_ : ndarray of bool, of shape (n_features,)
        Which features vary in training. The others are left out.
    mean_, scale_ : ndarray of shape (n_varying,)
        The weighted means and standard deviations of those features.
    beta_ : ndarray of shape (1 + n_varying,)
        The intercept and the coefficients of the standardised features. As in WEKA, they give the
        log odds of the first class.

    References
    ----------
    Le Cessie and van Houwelingen, "Ridge estimators in logistic regression", 1992.

    Examples
    --------
    >>> import miltool
    >>> X = [[0], [1], [2], [3], [10], [11], [12], [13]]
    >>> y = [0, 0, 0, 0, 1, 1, 1, 1]
    >>> miltool.Logistic().fit(X, y).predict([[2], [12]])
    array([0, 1])
    """

    def __init__(self, ridge: NonNegativeFloat = 1e-8) -> None:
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
            return _loss_and_gradient(design, signs, weights, ridge, beta, gradient), gradient

        start = np.zeros(design.shape[1])
        start[0] = math.log((len(y) - y.sum() + 1) / (y.sum() + 1))
        self.beta_ = minimise(objective, start)

    def binary_scores(self, X: Floats) -> Floats:
        """Return each row's log odds of class 1."""
        standardised = (X[:, self.varying_] - self.mean_) / self.scale_
        return -(self.beta_[0] + standardised @ self.beta_[1:])


@numba_kernel
def _loss_and_gradient(
    design: Floats, signs: Floats, weights: Floats, ridge: float, beta: Floats, gradient: Floats
) -> float:
    """Return the penalised negative log-likelihood and, where it is finite, fill in `gradient`.

    `design` has shape (n_rows, 1 + n_features), with ones in the first column, whose coefficient is
    not penalised. `signs` is 1 for class 0 and −1 for class 1. The loss is infinite where WEKA's
    overflows, which is for very negative log odds only.
    """
    loss = gradient[0] = 0.0
    for column in range(1, len(beta)):
        loss += ridge * beta[column] * beta[column]
        gradient[column] = 2 * ridge * beta[column]
    for row in range(len(design)):
        log_odds = dot(design[row], beta)
        if log_odds < _OVERFLOW_LOG_ODDS:  # as in WEKA, where this shortens the first steps
            return math.inf
        margin, lesser_odds = signs[row] * log_odds, math.exp(-abs(log_odds))
        loss += weights[row] * (math.log1p(lesser_odds) - (margin if margin < 0 else 0.0))
        p_wrong = (lesser_odds if margin > 0 else 1.0) / (1 + lesser_odds)
        add_multiple(gradient, -weights[row] * signs[row] * p_wrong, design[row])
    return loss
