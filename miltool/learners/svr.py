"""Support vector regression that does not depend on the target's unit."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.svm import SVR


class UnitlessSVR(SVR):
    """An SVR of scikit-learn, with C, epsilon and tol in standard deviations of the target.

    It predicts a number from single rows, and its fit does not depend on the target's unit.

    Parameters
    ----------
    kernel : {"linear", "poly", "rbf", "sigmoid", "precomputed"} or callable, default="rbf"
        The kernel.
    degree : int, default=3
        The degree of the polynomial kernel.
    gamma : {"scale", "auto"} or float, default="scale"
        The coefficient of the "rbf", "poly" and "sigmoid" kernels.
    coef0 : float, default=0.0
        The constant term of the "poly" and "sigmoid" kernels.
    tol : float, default=0.001
        The solver's tolerance, in standard deviations of the target.
    C : float, default=1.0
        The penalty on errors, in standard deviations of the target.
    epsilon : float, default=0.1
        Errors up to so many standard deviations of the target cost nothing.
    shrinking : bool, default=True
        Whether to use libsvm's shrinking heuristic.
    cache_size : float, default=200
        The size of the kernel cache in MB.
    verbose : bool, default=False
        Whether libsvm prints its progress.
    max_iter : int, default=-1
        The most iterations of the solver, or -1 for no limit.

    Attributes
    ----------
    support_vectors_ : ndarray of shape (n_support_vectors, n_features)
        The support vectors.
    dual_coef_ : ndarray of shape (1, n_support_vectors)
        Their coefficients, in the target's unit.
    intercept_ : ndarray of shape (1,)
        The intercept. The other attributes of `sklearn.svm.SVR` are set too.

    References
    ----------
    Drucker, Burges, Kaufman, Smola and Vapnik, "Support vector regression machines", NIPS 1996.

    Examples
    --------
    >>> import miltool
    >>> X, y = [[0], [1], [2], [3], [4]], [0, 1000, 2000, 3000, 4000]
    >>> miltool.UnitlessSVR(kernel="linear").fit(X, y).predict([[2]]).round(-2)
    array([2000.])
    """

    def fit(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Fit the model.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The training rows.
        y : array-like of shape (n_samples,)
            The targets.
        sample_weight : array-like of shape (n_samples,), default=None
            The weights of the rows, which multiply C.

        Returns
        -------
        self : object
            The fitted estimator.
        """
        fitted = self.to_svr(y).fit(X, y, sample_weight)
        self.__dict__.update(vars(fitted) | self.get_params())
        return self

    def to_svr(self, y: ArrayLike) -> SVR:
        """Convert this model to scikit-learn's own.

        Parameters
        ----------
        y : array-like of shape (n_samples,)
            The targets, whose standard deviation scales C, epsilon and tol.

        Returns
        -------
        svr : sklearn.svm.SVR
            An unfitted model that gives the same fit on these targets.
        """
        y_std = np.asarray(y, dtype=float).std() or 1
        scaled_params = {name: getattr(self, name) * y_std for name in ("C", "epsilon", "tol")}
        return SVR(**self.get_params() | scaled_params)
