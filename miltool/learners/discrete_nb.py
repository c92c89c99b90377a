"""A naive Bayes classifier for numeric features that take a few distinct values.

`init_from_fields` writes `__init__` from the annotated fields, and `check_params` checks the values
against those annotations.
"""

from typing import Annotated, Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from pydantic import Field
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.naive_bayes import CategoricalNB
from sklearn.utils.validation import check_is_fitted, validate_data

from miltool.core.bags import Floats, Ints
from miltool.core.labels import unit_mean_weights
from miltool.core.params import PositiveFloat, check_params, init_from_fields


@init_from_fields
class DiscreteNB(ClassifierMixin, BaseEstimator):
    """Naive Bayes for features with a few values, as in Ding and Peng 2005.

    It is scikit-learn's CategoricalNB for any numbers: a value that was not seen in training counts
    as the nearest value that was. If the whole table has at most `bins` values, such as -2, 0 and
    2, each of those values is a category of every feature.

    Parameters
    ----------
    alpha : float, default=1.0
        The smoothing that is added to every count.
    bins : int, default=10
        A feature with more distinct values than this is cut into so many bins of neighbouring
        values.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The class labels.
    n_features_in_ : int
        The number of features seen in `fit`.
    cuts_ : list of ndarray
        For each feature, the edges between its categories.
    model_ : CategoricalNB
        The model that is fitted on the categories.

    References
    ----------
    Ding and Peng 2005.

    Examples
    --------
    >>> import miltool
    >>> X = [[-2, 0], [-2, 2], [0, 0], [2, -2], [2, 0], [2, -2]]
    >>> y = [0, 0, 0, 1, 1, 1]
    >>> miltool.DiscreteNB().fit(X, y).predict([[-2, 2], [1.9, -2]])
    array([0, 1])
    """

    alpha: PositiveFloat = 1.0
    bins: Annotated[int, Field(ge=2)] = 10

    def fit(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Fit the classifier.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The training rows.
        y : array-like of shape (n_samples,)
            The class labels.
        sample_weight : array-like of shape (n_samples,), default=None
            The weights of the rows, by default all 1. Rows of weight 0 are left out.

        Returns
        -------
        self : object
            The fitted estimator.
        """
        check_params(self)
        X, y = validate_data(self, X, y, dtype=np.float64)
        X_used = X[unit_mean_weights(sample_weight, len(X)) > 0]
        values = np.unique(X_used)
        if len(values) <= self.bins:
            self.cuts_ = [_bin_edges(values, self.bins)] * X.shape[1]
        else:
            self.cuts_ = [_bin_edges(np.unique(column), self.bins) for column in X_used.T]
        n_categories = [len(cuts) + 1 for cuts in self.cuts_]
        self.model_ = CategoricalNB(alpha=self.alpha, min_categories=n_categories)
        self.model_.fit(self._to_categories(X), y, sample_weight)
        self.classes_ = self.model_.classes_
        return self

    def predict(self, X: Any) -> NDArray[Any]:
        """Predict the most probable class of each row.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The rows to predict for.

        Returns
        -------
        y_pred : ndarray of shape (n_samples,)
            The predicted labels.
        """
        best = self.predict_proba(X).argmax(axis=1)
        return self.classes_[best]

    def predict_proba(self, X: Any) -> Floats:
        """Estimate the class probabilities of each row.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The rows to predict for.

        Returns
        -------
        y_proba : ndarray of shape (n_samples, n_classes)
            The probabilities, in the order of `classes_`.
        """
        check_is_fitted(self)
        X = validate_data(self, X, reset=False, dtype=np.float64)
        return self.model_.predict_proba(self._to_categories(X))

    def _to_categories(self, X: Floats) -> Ints:
        """Return the index of each value's category, in the shape of X."""
        return np.column_stack(list(map(np.searchsorted, self.cuts_, X.T)))


def _bin_edges(values: Floats, bins: int) -> Floats:
    """Return the edges that divide sorted distinct values evenly among at most `bins` bins."""
    n_bins = min(bins, len(values))
    starts = np.arange(1, n_bins) * len(values) // n_bins
    return values[starts - 1] / 2 + values[starts] / 2  # midpoints, halved first against overflow
