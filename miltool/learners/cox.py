"""Cox regression with a ridge penalty. scikit-learn has none, and scikit-survival's is GPL.

`RiskSets` holds, for each event, the rows that were still at risk at its time. Its `loss(risks)`
gives the negative log partial likelihood, and its gradient with respect to the risks. Each row's
entry of that gradient is divided by the row's weight.
"""

from collections.abc import Iterator
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.optimize import minimize
from sklearn.utils.validation import check_consistent_length, validate_data

from miltool.core.bags import Floats, Ints
from miltool.core.contract.survival import SurvivalAnalysisMixin
from miltool.core.folds import round_robin_folds  # deals groups or rows out in the order of y
from miltool.core.labels import check_weights
from miltool.core.params import (
    CachedParamsEstimator,  # a `BaseEstimator` with a faster `get_params`
    NonNegativeFloat,
    check_params,
    init_from_fields,  # writes `__init__` from the annotated fields
)
from miltool.core.survival import RiskSets, SurvivalRecords
from miltool.core.tasks import SURVIVAL
from miltool.learners.validation import validate_rows
from miltool.numeric.scaling import Standardiser

_PENALTIES = np.logspace(3, -3, 13)  # times the total variance of the rows
_N_FOLDS = 5
_PATIENCE = 2  # how many weaker penalties are tried after the best so far


@init_from_fields
class Cox(SurvivalAnalysisMixin, CachedParamsEstimator):
    """Cox's proportional hazards model with a ridge penalty, and Efron's handling of tied times.

    It predicts from single rows, and is the default learner of the survival methods that embed
    bags.

    Parameters
    ----------
    alpha : float, default=None
        The log partial likelihood is lowered by alpha / 2 times the sum of squared coefficients. By
        default cross-validation chooses alpha, as in Verweij and van Houwelingen (1993).
    standardise : bool, default=True
        Whether that sum is of the coefficients of standardised features.

    Attributes
    ----------
    coef_ : ndarray of shape (n_features,)
        The log hazard ratio for one unit of each feature.
    alpha_ : float
        The penalty that was used.
    centre_ : ndarray of shape (n_features,)
        The weighted mean of the training rows, whose predicted risk is 0.
    n_features_in_ : int
        The number of features seen in `fit`.

    References
    ----------
    Cox, "Regression models and life-tables", JRSS B 1972.

    Examples
    --------
    >>> import miltool
    >>> import numpy as np
    >>> X = [[1], [2], [3], [4], [5], [6]]
    >>> events_and_times = [(True, 9), (False, 8), (True, 6), (True, 4), (True, 5), (True, 1)]
    >>> y = np.array(events_and_times, dtype=[("event", bool), ("time", float)])
    >>> miltool.Cox(alpha=1.0).fit(X, y).predict([[1], [6]]) > 0
    array([False,  True])
    """

    alpha: NonNegativeFloat | None = None
    standardise: bool = True

    def fit(
        self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None, groups: Any = None
    ) -> Self:
        """Fit the model.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The training rows.
        y : array-like of shape (n_samples,)
            Each row's event indicator and time, in a structured array as for `BagSurvival`.
        sample_weight : array-like of shape (n_samples,), default=None
            The weights of the rows, by default all 1.
        groups : array-like of shape (n_samples,), default=None
            The folds that choose `alpha` keep the rows of a group together.

        Returns
        -------
        self : object
            The fitted estimator.
        """
        check_params(self)
        X = validate_data(self, X, dtype=np.float64)
        _classes, y = SURVIVAL.encode_outcome(np.asarray(y))  # validates y; there are no classes
        check_consistent_length(X, y, groups)
        weights = check_weights(sample_weight, len(X))
        groups = None if groups is None else np.asarray(groups)[weights > 0]
        X, y, weights = X[weights > 0], y[weights > 0], weights[weights > 0]
        scaler, factors = Standardiser(X), np.zeros(X.shape[1])  # `scaler.columns`: those that vary
        factors[scaler.columns] = 1 / scaler.deviations if self.standardise else 1
        self.centre_ = np.average(X, axis=0, weights=weights)
        rows = (X - self.centre_) * factors
        axes = _principal_axes(rows)
        rows, self.alpha_ = rows @ axes, self.alpha
        if self.alpha_ is None:
            self.alpha_ = _best_penalty(rows, y, weights, round_robin_folds(groups, y, _N_FOLDS))
        (coefs,) = _ridge_path(rows, RiskSets(y, weights), np.array([self.alpha_]), tol=1e-14)
        self.coef_ = factors * (axes @ coefs)
        return self

    def predict(self, X: Any) -> Floats:
        """Predict the risk of each row.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The rows to predict for.

        Returns
        -------
        risk : ndarray of shape (n_samples,)
            The log hazard ratio to the mean training row. A higher risk means an earlier event.
        """
        # Equal rows must tie, so this is no matrix product, whose rounding depends on position.
        return ((validate_rows(self, X) - self.centre_) * self.coef_).sum(axis=1)


def _principal_axes(rows: Floats) -> Floats:
    """Return the rows' principal axes, of shape (n_features, n_axes).

    Along these axes the problem is nearly diagonal, and there are no more axes than rows.
    """
    _, singular_values, axes = np.linalg.svd(rows, full_matrices=False)
    return axes[singular_values >= 1e-8 * singular_values[0]].T  # without the axes of no variance


def _best_penalty(rows: Floats, y: SurvivalRecords, weights: Floats, folds: Ints) -> float:
    """Return the penalty with the least cross-validated loss, trying the strongest first.

    `folds` holds each row's fold. A fold's loss is the loss on all rows minus the loss on its
    training rows, which keeps the risk sets whole (Verweij and van Houwelingen 1993).
    """
    penalties, all_sets = _PENALTIES * (rows.var(axis=0).sum() or 1), RiskSets(y, weights)

    def validation_losses(is_train: Any) -> Iterator[float]:
        train_sets = RiskSets(y[is_train], weights[is_train])
        for coefs in _ridge_path(rows[is_train], train_sets, penalties, tol=1e-7):
            risks = rows @ coefs
            yield all_sets.loss(risks)[0] - train_sets.loss(risks[is_train])[0]

    totals: list[float] = []
    train_masks = folds != np.unique(folds)[:, None]
    by_fold = [validation_losses(is_train) for is_train in train_masks if is_train.any()]
    for losses in zip(*by_fold, strict=True):
        totals.append(sum(losses))
        if len(totals) - np.argmin(totals) > _PATIENCE:
            break
    return float(penalties[np.argmin(totals or [0])])


def _ridge_path(rows: Floats, sets: RiskSets, penalties: Floats, tol: float) -> Iterator[Floats]:
    """Yield the coefficients at each penalty, each fit starting from the one before.

    `sets` holds the rows' risk sets. The solver works on the coefficients divided by `scales`,
    which makes their curvatures about equal. The bound 1e-300 prevents a division by 0.
    """
    weights, coefs = sets.weights, np.zeros(rows.shape[1])
    curvatures = (weights @ sets.is_event) * rows.var(axis=0)

    def objective(scaled_coefs: Floats, scales: Floats, penalty: float) -> tuple[float, Floats]:
        trial_coefs = scaled_coefs * scales
        loss, risk_gradient = sets.loss(rows @ trial_coefs)
        gradient = (weights * risk_gradient) @ rows + penalty * trial_coefs
        return loss + penalty * float(trial_coefs @ trial_coefs) / 2, gradient * scales

    for penalty in penalties:
        scales = 1 / np.sqrt(np.maximum(curvatures + penalty, 1e-300))
        options = {"ftol": tol, "gtol": 1e-8}
        start, args = coefs / scales, (scales, penalty)
        coefs = scales * minimize(objective, start, args, "L-BFGS-B", jac=True, options=options).x
        yield coefs
