"""Unpenalised logistic and Cox regression by Newton's method, and measures of calibration.

These fits are for inference, so unlike the learners they give standard errors. Where a column
separates the outcomes, its coefficient has no finite estimate. Newton's method then runs on until
the separated bags no longer count, which leaves the other coefficients at their limits.
"""

from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit

from miltool.core.bags import Floats, Ints

_MAX_STEPS = 100
_MAX_HALVINGS = 30
_TOLERANCE = 1e-11  # a fit ends when a step promises less gain than this for each unit of curvature
_MIN_CURVATURE = 1e-14  # relative to that at the start; anything less is rounding
_MAX_LAST_STEP = 1e-3  # in log odds or log hazard; a diverging coefficient moves by about 1 a step
_MAX_VARIANCE_GROWTH = 1e7  # from the start to the end of a fit, for a finite coefficient
_MIN_PROBABILITY = 1e-15


class Likelihood(Protocol):
    """The likelihood of some outcomes, as a function of the linear predictors `rows @ coefs`.

    `RiskSets` with weights of 1 is that of Cox regression.
    """

    def loss(self, predictors: Floats, /) -> tuple[float, Floats]:
        """Return the negative log likelihood, and its gradient in the predictors."""

    def information(self, rows: Floats, predictors: Floats, /) -> Floats:
        """Return the Hessian of the loss in the coefficients."""

    def score_residuals(self, rows: Floats, predictors: Floats, /) -> Floats:
        """Return each bag's share of the gradient of the log likelihood in the coefficients."""


class LogisticLikelihood:
    """The `Likelihood` of outcomes that are 0 or 1, whose predictors are the log odds of 1."""

    def __init__(self, y: NDArray[Any]) -> None:
        self.signs = 1.0 - 2.0 * y  # these turn a predictor into the log odds of the wrong class

    def loss(self, predictors: Floats) -> tuple[float, Floats]:
        wrong = self.signs * predictors
        return float(np.logaddexp(0, wrong).sum()), self.signs * expit(wrong)

    def information(self, rows: Floats, predictors: Floats) -> Floats:
        return (rows.T * (expit(predictors) * expit(-predictors))) @ rows

    def score_residuals(self, rows: Floats, predictors: Floats) -> Floats:
        return -self.loss(predictors)[1][:, None] * rows


class Fit(NamedTuple):
    """The maximum of a likelihood.

    Attributes
    ----------
    coefs : ndarray of shape (n_columns,)
    covariance : ndarray of shape (n_columns, n_columns)
        The inverse of the information, which is the covariance if the bags are independent.
    is_finite : ndarray of shape (n_columns,)
        Whether each coefficient has a finite estimate. The numbers of the others mean nothing.
    """

    coefs: Floats
    covariance: Floats
    is_finite: NDArray[np.bool_]


def fit_regression(likelihood: Likelihood, rows: Floats) -> Fit:
    """Maximise a likelihood. The columns of `rows` must be independent, and of about unit scale."""
    coefs, predictors = np.zeros(rows.shape[1]), np.zeros(len(rows))
    loss, gradient = likelihood.loss(predictors)
    information = likelihood.information(rows, predictors)
    curvature, gain = information.diagonal().max(), np.inf
    first_covariance = covariance = _inverse(information, curvature)
    for _ in range(_MAX_STEPS):
        step = -covariance @ (gradient @ rows)
        if gain < _TOLERANCE * curvature:
            is_still = np.abs(step) * np.abs(rows).max(axis=0) < _MAX_LAST_STEP
            is_known = covariance.diagonal() < _MAX_VARIANCE_GROWTH * first_covariance.diagonal()
            return Fit(coefs, covariance, is_still & is_known)
        gain = float(-(gradient @ rows) @ step)
        for _ in range(_MAX_HALVINGS):
            predictors = rows @ (coefs + step)
            new_loss, gradient = likelihood.loss(predictors)
            if new_loss <= loss + _TOLERANCE * curvature:
                break
            step /= 2
        else:
            break
        coefs, loss = coefs + step, new_loss
        covariance = _inverse(likelihood.information(rows, predictors), curvature)
    return Fit(coefs, covariance, np.zeros(len(coefs), bool))


def sandwich_variances(likelihood: Likelihood, rows: Floats, fit: Fit, groups: Ints) -> Floats:
    """Return the coefficients' cluster-robust variances, without a correction for few groups.

    `groups` has a code from 0 for each bag.
    """
    residuals = likelihood.score_residuals(rows, rows @ fit.coefs)
    by_group = np.column_stack([np.bincount(groups, column) for column in residuals.T])
    return np.square(by_group @ fit.covariance).sum(axis=0)


def calibration_slope(y_true: NDArray[Any], y_proba: Floats) -> float:
    """Return the slope of a logistic regression of the outcomes on the predicted log odds.

    It is 1 for calibrated probabilities, and less if they are too extreme. It is NaN unless there
    are two classes whose probabilities overlap, as it has no finite estimate otherwise.
    """
    return slope_with_error(y_true, y_proba)[0]


def slope_with_error(
    y_true: NDArray[Any], y_proba: Floats, groups: Ints | None = None
) -> tuple[float, float]:
    """Return the calibration slope and its standard error by Wald.

    With `groups`, a code from 0 for each bag, the error is at least the cluster-robust one.
    """
    log_odds = _log_odds(y_true, y_proba)
    if log_odds is None:
        return np.nan, np.nan
    negatives, positives = log_odds[y_true == 0], log_odds[y_true == 1]
    if min(negatives.max() - positives.min(), positives.max() - negatives.min()) < 1e-12:
        return np.nan, np.nan
    deviation = log_odds.std()
    rows = np.column_stack([np.ones(len(y_true)), (log_odds - log_odds.mean()) / deviation])
    likelihood = LogisticLikelihood(y_true)
    fit = fit_regression(likelihood, rows)
    if not fit.is_finite[1]:
        return np.nan, np.nan
    variance = fit.covariance[1, 1]
    if groups is not None:
        variance = max(variance, sandwich_variances(likelihood, rows, fit, groups)[1])
    return float(fit.coefs[1] / deviation), float(np.sqrt(variance) / deviation)


def calibration_intercept(y_true: NDArray[Any], y_proba: Floats) -> float:
    """Return the shift of the predicted log odds that makes them right on average.

    This is calibration-in-the-large (Van Calster et al. 2016): the intercept of a logistic
    regression whose slope is fixed at 1. It is 0 for calibrated probabilities, and less if they are
    too high. It is NaN unless there are two classes.
    """
    from scipy.optimize import brentq

    log_odds = _log_odds(y_true, y_proba)
    if log_odds is None:
        return np.nan
    # Newton's method would leap from probabilities near 0 and 1, where the loss is nearly flat.
    signs, limit = 1.0 - 2.0 * y_true, np.abs(log_odds).max() + np.log(len(y_true)) + 1

    def gradient(shift: float) -> float:
        return (signs * expit(signs * (log_odds + shift))).sum()  # `@` would wait for BLAS threads

    return float(brentq(gradient, -limit, limit))


def _log_odds(y_true: NDArray[Any], y_proba: Floats) -> Floats | None:
    """Return the clipped log odds of class 1, or None if calibration cannot be measured."""
    has_two_classes = y_proba.shape[1] == 2 and 0 < np.count_nonzero(y_true) < len(y_true)
    if not (has_two_classes and np.isfinite(y_proba).all()):
        return None
    logs = np.log(np.maximum(y_proba, _MIN_PROBABILITY, dtype=float))
    return logs[:, 1] - logs[:, 0]


def _inverse(information: Floats, curvature: float) -> Floats:
    """Return the inverse of the information, which is vast but finite where that is singular."""
    values, axes = np.linalg.eigh(information)
    return (axes / np.maximum(values, _MIN_CURVATURE * curvature)) @ axes.T
