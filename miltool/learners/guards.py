"""Keeps the scikit-learn learners that miltool offers from failing on the units of the data.

Only these very classes are touched. A pipeline, a subclass or any other learner gets the rows and
the targets as they are.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import is_regressor

from miltool.core.bags import Floats
from miltool.core.errors import warn
from miltool.core.identity import library_of
from miltool.numeric.scaling import standard_targets

Fit = Callable[[Any, Floats, NDArray[Any]], Any]

_MAX_OFFSET = 1e3  # in ranges; float32, which scikit-learn's trees use, then keeps four digits
_TREES = ("DecisionTree", "ExtraTree", "RandomForest", "GradientBoosting")


class Shifted:
    """A fitted learner that sees each column less its offset."""

    def __init__(self, model: Any, offsets: Floats) -> None:
        self.model = model
        self.offsets = offsets

    def __getattr__(self, name: str) -> Any:
        if name in ("predict", "predict_proba", "decision_function"):
            ask = getattr(self.model, name)
            return lambda X: ask(X - self.offsets)
        if name.endswith("_") and not name.startswith("_"):
            return getattr(self.model, name)
        raise AttributeError(name)


def guarded(learner: Any, X: Floats, y: NDArray[Any], fit: Fit) -> Any:
    """`fit(learner, X, y)`, with the care that the learner's class needs."""
    name = type(learner).__name__ if library_of(type(learner)) else ""
    if name.startswith(_TREES) and getattr(learner, "init", None) is None:
        return _trees(learner, X, y, fit)
    return _GUARDS[name](learner, X, y, fit) if name in _GUARDS else fit(learner, X, y)


def _trees(learner: Any, X: Floats, y: NDArray[Any], fit: Fit) -> Any:
    """No split depends on a column's offset or the target's unit, but for rounding, which can
    leave nothing of a timestamp or of a molar concentration."""
    low, span = X.min(axis=0), np.ptp(X, axis=0)
    # A span of mere rounding must stay invisible.
    offsets = np.where((np.abs(low) > _MAX_OFFSET * span) & (span > 1e-12 * np.abs(low)), low, 0)
    rows = X - offsets if offsets.any() else X
    if is_regressor(learner) and not _is_set_in_units(learner):
        targets, centre, spread = standard_targets(y)
        _restore_units(model := fit(learner, rows, targets), centre, spread)
    else:
        model = fit(learner, rows, y)
    return Shifted(model, offsets) if offsets.any() else model


def _is_set_in_units(trees: Any) -> bool:
    return bool(trees.ccp_alpha or trees.min_impurity_decrease) or trees.criterion == "poisson"


def _restore_units(model: Any, centre: float, spread: float) -> None:
    """In the leaves themselves, so that the model stays scikit-learn's and predicts the target."""
    if is_boosted := hasattr(model, "init_"):
        model.init_.constant_ = centre + spread * model.init_.constant_
    for member in np.ravel(getattr(model, "estimators_", [model])):
        member.tree_.value[:] = spread * member.tree_.value + (0 if is_boosted else centre)
    if hasattr(model, "oob_prediction_"):
        model.oob_prediction_ = centre + spread * model.oob_prediction_


def _svr(learner: Any, X: Floats, y: Floats, fit: Fit) -> Any:
    """As a plain SVR, which a model file can hold for any version of scikit-learn."""
    return fit(learner._in_units_of(y), X, y)


def _naive_bayes(learner: Any, X: Floats, y: NDArray[Any], fit: Fit) -> Any:
    model = fit(learner, X, y)
    if not np.ptp(X, axis=0).any():  # it would divide by 0; any one variance gives the priors
        model.var_[:] = 1
    return model


def _lda(learner: Any, X: Floats, y: NDArray[Any], fit: Fit) -> Any:
    if not any(np.ptp(X[y == label], axis=0).any() for label in np.unique(y)):
        from sklearn.tree import DecisionTreeClassifier  # slow to import, and seldom needed

        warn("no feature varies within a class, which LDA cannot fit; a tree stands in for it.")
        learner = DecisionTreeClassifier(random_state=0)
    return fit(learner, X, y)


_GUARDS = {"UnitlessSVR": _svr, "GaussianNB": _naive_bayes, "LinearDiscriminantAnalysis": _lda}
