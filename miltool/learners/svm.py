"""The support vector machine, a classifier of single rows that behaves as WEKA's SMO.

`BinaryLearner` calls `_fit` with y as 0 and 1, and handles more classes one against the rest.
`init_from_fields` writes `__init__` from the annotated fields.
"""

import warnings
from typing import Literal

import numpy as np
from sklearn import config_context
from sklearn.exceptions import ConvergenceWarning
from sklearn.svm import SVC

from miltool.core.bags import Floats, Ints
from miltool.core.errors import DataError
from miltool.core.params import PositiveFloat, init_from_fields
from miltool.core.scores import break_ties, predicted_codes, scores_to_proba
from miltool.learners.base import BinaryLearner
from miltool.learners.logistic import Logistic
from miltool.numeric.linear_svm import linear_svm
from miltool.numeric.scaling import MinMax

_MAX_ROWS = {"linear": np.inf, "rbf": 50_000, "puk": 10_000}  # Puk's matrix is then 800 MB
_FEW_ROWS = 200  # beyond this, `linear_svm` may replace libsvm, which is slow on a rare class
_MAX_PRECOMPUTED = 3000  # rows whose whole kernel matrix is computed before solving
_MAX_STEPS_PER_ROW = 100  # libsvm's iterations; the benchmark data sets take up to 12


@init_from_fields
class SVM(BinaryLearner):
    """A soft-margin support vector machine on min-max scaled features, as WEKA's SMO.

    It classifies single rows, with more than two classes one against the rest. A row's sample
    weight multiplies C. As in WEKA, without a logistic model `predict_proba` is 0 or 1, and
    `decision_function` gives the margin.

    Parameters
    ----------
    kernel : {"linear", "puk", "rbf"}, default="linear"
        Puk, the Pearson VII universal kernel, takes at most 10,000 rows, and rbf 50,000. The linear
        kernel's cost is linear in the rows.
    C : float, default=1.0
        The penalty on a margin violation.
    gamma : float, default=0.01
        The RBF kernel at the distance d is exp(−gamma·d²).
    omega : float, default=1.0
        The shape of the Puk kernel, which is (1 + 4d²(2^(1/omega) − 1)/sigma²)^(−omega).
    sigma : float, default=1.0
        The width of the Puk kernel.
    logistic_model : bool, default=False
        Fit logistic regression to the training rows' margins, as WEKA's `SMO -M`. It then gives the
        probabilities and the predictions, and `decision_function` its log odds.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The class labels.
    n_features_in_ : int
        The number of features seen in `fit`.
    per_class_ : list of estimators
        With more than two classes, a fitted copy for each class against the rest, which holds the
        attributes below. With two classes it is empty.
    support_vectors_ : ndarray of shape (n_vectors, n_features)
        The scaled support vectors or, for the linear kernel, the one normal vector.
    dual_coef_ : ndarray of shape (n_vectors,)
        Their coefficients.
    intercept_ : float
        The constant of the margin.
    scaler_ : object
        The min-max scaler.
    logistic_ : Logistic
        The model of the margins, only with `logistic_model`.

    References
    ----------
    Cortes and Vapnik, "Support-vector networks", 1995.

    Üstün, Melssen and Buydens, 2006, for the Puk kernel.

    Examples
    --------
    >>> import miltool
    >>> X = [[0], [1], [2], [3], [10], [11], [12], [13]]
    >>> y = [0, 0, 0, 0, 1, 1, 1, 1]
    >>> miltool.SVM(kernel="puk").fit(X, y).predict([[2], [12]])
    array([0, 1])
    """

    _revision = 2  # raised when predictions change, so that stored results are not reused

    kernel: Literal["linear", "puk", "rbf"] = "linear"
    C: PositiveFloat = 1.0
    gamma: PositiveFloat = 0.01
    omega: PositiveFloat = 1.0
    sigma: PositiveFloat = 1.0
    logistic_model: bool = False

    def _fit(self, X: Floats, y: Ints, weights: Floats) -> None:
        if len(X) > _MAX_ROWS[self.kernel]:
            raise DataError(
                f"the svm's cost is quadratic, and its {self.kernel} kernel takes at most "
                f"{_MAX_ROWS[self.kernel]:,} rows, not {len(X):,}. The linear kernel scales."
            )
        self.scaler_ = MinMax(X)
        scaled, margins = self.scaler_.transform(X), None
        if self.kernel == "linear" and len(X) > max(_FEW_ROWS, 2 * X.shape[1]):
            normal, self.intercept_ = linear_svm(scaled, 2.0 * y - 1, self.C * weights)
            self.support_vectors_, self.dual_coef_ = normal[None], np.ones(1)
        else:
            with config_context(assume_finite=True, skip_parameter_validation=True):
                margins = self._solve_dual(scaled, y, weights)
        if self.logistic_model:
            margins = self._margins(X) if margins is None else margins
            self.logistic_ = Logistic().fit(margins[:, None], y, weights)

    def _solve_dual(self, X: Floats, y: Ints, weights: Floats) -> Floats | None:
        """Fit by libsvm. Return the rows' margins if the kernel was precomputed, and else None.

        libsvm holds the kernel in single precision, and may never reach a tolerance of 1e-6. If it
        runs out of steps, it is run again with WEKA's tolerance, 1e-3.
        """
        gram = self._kernel(X, X) if self.kernel == "puk" or len(X) <= _MAX_PRECOMPUTED else None
        kernel = self.kernel if gram is None else "precomputed"
        for tol, max_iter in ((1e-6, _MAX_STEPS_PER_ROW * len(X)), (1e-3, -1)):
            solver = SVC(C=self.C, kernel=kernel, gamma=self.gamma, tol=tol, max_iter=max_iter)
            with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
                if solver.fit(X if gram is None else gram, y, weights).fit_status_ == 0:
                    break
        self.support_vectors_ = X[solver.support_]
        self.dual_coef_, self.intercept_ = solver.dual_coef_[0], solver.intercept_[0]
        if self.kernel == "linear":  # one vector does the work of them all
            self.support_vectors_ = self.dual_coef_[None] @ self.support_vectors_
            self.dual_coef_ = np.ones(1)
        coefficients = np.bincount(solver.support_, solver.dual_coef_[0], minlength=len(X))
        return None if gram is None else gram @ coefficients + self.intercept_

    def binary_scores(self, X: Floats) -> Floats:
        """Return the scores of a two-class model: the margins, or the logistic log odds."""
        margins = self._margins(X)
        return self.logistic_.binary_scores(margins[:, None]) if self.logistic_model else margins

    def _margins(self, X: Floats) -> Floats:
        """Return the signed margins of unscaled rows, computed in blocks of bounded size."""
        step = max(1, 2**22 // max(self.support_vectors_.shape))  # rows; about 4 million values
        blocks = (self.scaler_.transform(X[i : i + step]) for i in range(0, len(X), step))
        margins = [self._kernel(block, self.support_vectors_) @ self.dual_coef_ for block in blocks]
        return np.concatenate(margins) + self.intercept_

    def proba_from_scores(self, scores: Floats) -> Floats:
        """Return the logistic probabilities, or else the predicted classes, one-hot encoded.

        With more than two classes, `tie_order_` is the order in which classes win ties.
        `predicted_codes` gives the index of each row's best class.
        """
        if self.logistic_model:
            return scores_to_proba(scores)
        return np.eye(len(self.classes_))[predicted_codes(break_ties(scores, self.tie_order_))]

    def _kernel(self, A: Floats, B: Floats) -> Floats:
        """Return the kernel matrix of two sets of scaled rows, of shape (len(A), len(B))."""
        matrix = A @ B.T
        if self.kernel == "linear":
            return matrix
        matrix *= -2  # from here on in place, since the matrix can be large
        matrix += (A**2).sum(axis=1)[:, None]
        matrix += (B**2).sum(axis=1)
        np.maximum(matrix, 0, out=matrix)
        if self.kernel == "rbf":
            matrix *= -self.gamma
            return np.exp(matrix, out=matrix)
        matrix *= 4 * (2 ** (1 / self.omega) - 1) / self.sigma**2
        matrix += 1
        matrix **= -self.omega
        return matrix
