"""Support vector regression that does not depend on the target's unit."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.svm import SVR


class UnitlessSVR(SVR):
    """scikit-learn's SVR, with C, epsilon and tol in standard deviations of the target.

    Drucker, Burges, Kaufman, Smola and Vapnik, "Support vector regression machines", NIPS 1996.
    X has shape (n_samples, n_features). The parameters are those of `sklearn.svm.SVR`.
    """

    def fit(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Learn from targets and weights of shape (n_samples,)."""
        fitted = self._in_units_of(y).fit(X, y, sample_weight)
        self.__dict__.update(vars(fitted) | self.get_params())
        return self

    def _in_units_of(self, y: ArrayLike) -> SVR:
        spread = np.asarray(y, dtype=float).std() or 1
        sizes = {name: getattr(self, name) * spread for name in ("C", "epsilon", "tol")}
        return SVR(**self.get_params() | sizes)
