"""Workarounds that keep scikit-learn's learners from failing on extreme or degenerate data.

They deal with large offsets in the features, with the unit of the target, and with features that do
not vary. Only the classes that are named below are affected. A pipeline, a subclass or
any other learner gets the rows and the targets as they are.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import is_regressor

from miltool.core.bags import Floats
from miltool.core.errors import warn
from miltool.core.identity import library_of
from miltool.numeric.scaling import standardise_targets

FitFunction = Callable[[Any, Floats, NDArray[Any]], Any]

_MAX_OFFSET = 1e3  # in units of a column's range, of which float32 then keeps four digits
_TREE_PREFIXES = ("DecisionTree", "ExtraTree", "RandomForest", "GradientBoosting")


class Shifted:
    """A wrapper of a fitted learner, which subtracts `offsets` from the columns before it predicts.

    The learner's fitted attributes, such as `classes_`, can be read from the wrapper.
    """

    def __init__(self, model: Any, offsets: Floats) -> None:
        self.model = model
        self.offsets = offsets

    def __getattr__(self, name: str) -> Any:
        if name in ("predict", "predict_proba", "decision_function"):
            method = getattr(self.model, name)
            return lambda X: method(X - self.offsets)
        if name.endswith("_") and not name.startswith("_"):
            return getattr(self.model, name)
        raise AttributeError(name)


def fit_with_workarounds(learner: Any, X: Floats, y: NDArray[Any], fit: FitFunction) -> Any:
    """Return the model of `fit(learner, X, y)`, with any workaround that its class needs.

    `library_of` is None for a class that neither scikit-learn nor miltool defines. `UnitlessSVR` is
    miltool's SVR whose parameters are in standard deviations of the target. It is fitted as the
    equivalent scikit-learn SVR, which a model file can restore under any version of scikit-learn.
    """
    name = type(learner).__name__ if library_of(type(learner)) else ""
    if name.startswith(_TREE_PREFIXES) and getattr(learner, "init", None) is None:
        return _fit_trees(learner, X, y, fit)
    if name == "UnitlessSVR":
        return fit(learner.to_svr(y), X, y)
    if name == "LinearDiscriminantAnalysis":
        varies_in_class = (np.ptp(X[y == label], axis=0).any() for label in np.unique(y))
        if not any(varies_in_class):
            from sklearn.tree import DecisionTreeClassifier  # slow to import, and seldom needed

            warn("no feature varies within a class, which LDA cannot fit; a tree stands in for it.")
            learner = DecisionTreeClassifier(random_state=0)
    model = fit(learner, X, y)
    if name == "GaussianNB" and not np.ptp(X, axis=0).any():
        model.var_[:] = 1  # it would divide by 0; with any equal variances it predicts the priors
    return model


def _fit_trees(learner: Any, X: Floats, y: NDArray[Any], fit: FitFunction) -> Any:
    """Fit a tree or an ensemble of trees, without large offsets and on standardised targets.

    In exact arithmetic, no split depends on a column's offset or on the target's unit. But rounding
    can erase the differences between huge values, such as timestamps, or tiny ones, such as molar
    concentrations. A column that varies only by rounding, by under 1e-12 of its magnitude, is not
    shifted, as the trees would then split on that noise.
    """
    low, span = X.min(axis=0), np.ptp(X, axis=0)
    offsets = np.where((np.abs(low) > _MAX_OFFSET * span) & (span > 1e-12 * np.abs(low)), low, 0)
    rows = X - offsets if offsets.any() else X
    if is_regressor(learner) and not _depends_on_target_scale(learner):
        targets, centre, spread = standardise_targets(y)
        model = fit(learner, rows, targets)
        _restore_units(model, centre, spread)
    else:
        model = fit(learner, rows, y)
    return Shifted(model, offsets) if offsets.any() else model


def _depends_on_target_scale(trees: Any) -> bool:
    """Return whether a parameter of the trees forbids standardising the target."""
    return bool(trees.ccp_alpha or trees.min_impurity_decrease) or trees.criterion == "poisson"


def _restore_units(model: Any, centre: float, spread: float) -> None:
    """Convert trees that were fitted on standardised targets to the target's unit, in place.

    The leaves themselves are changed, so that the model stays scikit-learn's own.
    """
    is_boosted = hasattr(model, "init_")
    if is_boosted:
        model.init_.constant_ = centre + spread * model.init_.constant_
    for member in np.ravel(getattr(model, "estimators_", [model])):
        member.tree_.value[:] = spread * member.tree_.value + (0 if is_boosted else centre)
    if hasattr(model, "oob_prediction_"):
        model.oob_prediction_ = centre + spread * model.oob_prediction_
