"""Cox regression with a ridge penalty. scikit-learn has none, and scikit-survival's is GPL."""

from collections.abc import Iterator
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.optimize import minimize
from sklearn.utils.validation import check_consistent_length, validate_data

from miltool.core.bags import Floats, Ints
from miltool.core.contract.survival import SurvivalAnalysisMixin
from miltool.core.folds import dealt_folds
from miltool.core.labels import checked_weights
from miltool.core.params import NonNegative, QuickEstimator, check_params, with_constructor
from miltool.core.survival import Records, RiskSets
from miltool.core.tasks import SURVIVAL
from miltool.learners.checking import checked_rows
from miltool.numeric.scaling import Standardiser

_PENALTIES = np.logspace(3, -3, 13)  # times the total variance of the rows
_FOLDS = 5
_PATIENCE = 2  # weaker penalties that are tried after the best so far


@with_constructor
class Cox(SurvivalAnalysisMixin, QuickEstimator):
    """Cox's proportional hazards with a ridge penalty, and Efron's handling of tied times.

    Cox, "Regression models and life-tables", JRSS B 1972. X has shape (n_samples, n_features), and
    y is as for `BagSurvival`.

    Parameters
    ----------
    alpha : float, optional
        The log partial likelihood is lowered by alpha / 2 times the sum of squared coefficients.
        By default five folds choose it, as in Verweij and van Houwelingen (1993).
    standardise : bool
        Whether that sum is of the coefficients of standardised features.

    Attributes
    ----------
    coef_ : array of shape (n_features,)
        The log hazard ratio for one unit of each feature.
    alpha_ : float
    """

    alpha: NonNegative | None = None
    standardise: bool = True

    def fit(
        self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None, groups: Any = None
    ) -> Self:
        """Learn from n_samples rows. The folds that choose `alpha` keep `groups` whole."""
        check_params(self)
        X, (_, known) = validate_data(self, X, dtype=np.float64), SURVIVAL.checked(np.asarray(y))
        check_consistent_length(X, known, groups)
        weights = checked_weights(sample_weight, len(X))
        groups = None if groups is None else np.asarray(groups)[weights > 0]
        X, known, weights = X[weights > 0], known[weights > 0], weights[weights > 0]
        scaler, scales = Standardiser(X), np.zeros(X.shape[1])
        scales[scaler.columns] = 1 / scaler.deviations if self.standardise else 1
        self.centre_ = np.average(X, axis=0, weights=weights)
        rows = (X - self.centre_) * scales
        axes = _principal_axes(rows)
        rows, self.alpha_ = rows @ axes, self.alpha
        if self.alpha_ is None:
            self.alpha_ = _best_penalty(rows, known, weights, dealt_folds(groups, known, _FOLDS))
        (slopes,) = _path(rows, RiskSets(known, weights), np.array([self.alpha_]), precision=1e-14)
        self.coef_ = scales * (axes @ slopes)
        return self

    def predict(self, X: Any) -> Floats:
        """Each row's log hazard ratio to the mean training row, shape (n_samples,)."""
        # Not by BLAS, whose rounding depends on a row's place: equal rows must tie.
        return ((checked_rows(self, X) - self.centre_) * self.coef_).sum(axis=1)


def _principal_axes(rows: Floats) -> Floats:
    """Along these the problem is nearly diagonal, and no wider than there are rows."""
    _, lengths, axes = np.linalg.svd(rows, full_matrices=False)
    return axes[lengths >= 1e-8 * lengths[0]].T


def _best_penalty(rows: Floats, y: Records, weights: Floats, folds: Ints) -> float:
    """A fold's loss is that of all the rows less that of the others, so its risk sets are whole."""
    penalties, whole = _PENALTIES * (rows.var(axis=0).sum() or 1), RiskSets(y, weights)

    def held_out_losses(seen: Any) -> Iterator[float]:
        theirs = RiskSets(y[seen], weights[seen])
        for slopes in _path(rows[seen], theirs, penalties, precision=1e-7):
            risks = rows @ slopes
            yield whole.loss(risks)[0] - theirs.loss(risks[seen])[0]

    totals: list[float] = []
    by_fold = (held_out_losses(seen) for seen in folds != np.unique(folds)[:, None] if seen.any())
    for losses in zip(*by_fold, strict=True):
        totals.append(sum(losses))
        if len(totals) - np.argmin(totals) > _PATIENCE:
            break
    return float(penalties[np.argmin(totals or [0])])


def _path(rows: Floats, sets: RiskSets, penalties: Floats, precision: float) -> Iterator[Floats]:
    """The slopes at each penalty, each started from those before."""
    weights, slopes = sets.weights, np.zeros(rows.shape[1])
    curvatures = (weights @ sets.is_event) * rows.var(axis=0)

    def cost(steps: Floats, units: Floats, penalty: float) -> tuple[float, Floats]:
        tried = steps * units
        loss, pulls = sets.loss(rows @ tried)
        slope = (weights * pulls) @ rows + penalty * tried
        return loss + penalty * float(tried @ tried) / 2, slope * units

    for penalty in penalties:
        units = 1 / np.sqrt(np.maximum(curvatures + penalty, 1e-300))
        settings = {"jac": True, "method": "L-BFGS-B", "options": {"ftol": precision, "gtol": 1e-8}}
        slopes = units * minimize(cost, slopes / units, (units, penalty), **settings).x
        yield slopes
