"""Validation of a learner's input, as scikit-learn does it, with a fast path for clean arrays.

A *learner* is a classifier of single rows, and a row's class *code* is its index into `classes_`.
Boosting fits and predicts so often that the full checks would cost more than the work.
"""

from typing import Any

import numpy as np
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from miltool.core.bags import Floats, Ints
from miltool.core.labels import check_weights
from miltool.core.params import check_params


def validate_fit_args(
    learner: Any, X: Any, y: Any, sample_weight: Any
) -> tuple[Floats, Ints, Floats]:
    """Validate the input of `fit`, and return the rows, their class codes and their weights.

    Rows of weight 0 are dropped. The learner's parameters are checked too, and it gets its
    `classes_` and `n_features_in_`.
    """
    check_params(learner)  # against their annotations
    has_integer_y = type(y) is np.ndarray and y.dtype.kind == "i" and y.ndim == 1
    if has_integer_y and _needs_no_validation(learner, X) and len(X) == len(y):
        learner.n_features_in_ = X.shape[1]
    else:
        X, y = validate_data(learner, X, y, dtype=np.float64, order="C")
        check_classification_targets(y)
    weights = check_weights(sample_weight, len(X))  # all 1 for None
    if not weights.all():
        X, y, weights = X[weights > 0], y[weights > 0], weights[weights > 0]
    learner.classes_, codes = np.unique(y, return_inverse=True)
    return X, codes, weights


def validate_rows(learner: Any, X: Any) -> Floats:
    """Return X as a float64 matrix; raise if the learner is unfitted, or X does not suit it."""
    if _needs_no_validation(learner, X) and X.shape[1] == getattr(learner, "n_features_in_", None):
        return X
    check_is_fitted(learner)
    return validate_data(learner, X, dtype=np.float64, order="C", reset=False)


def _needs_no_validation(learner: Any, X: Any) -> bool:
    """Return whether X is a finite, contiguous float64 matrix, with no feature names to match."""
    if type(X) is not np.ndarray or hasattr(learner, "feature_names_in_"):
        return False
    is_float_matrix = X.ndim == 2 and X.size > 0 and X.dtype == np.float64 and X.flags.c_contiguous
    return is_float_matrix and bool(np.isfinite(X.ravel() @ X.ravel()))  # BLAS is faster than sum()
