"""The base classes of miltool's own classifiers of single rows.

A class's *code* is its index into `classes_`. `CachedParamsEstimator` is scikit-learn's
`BaseEstimator` with less overhead. `SortedColumns` encodes each column of a matrix by its sorted
distinct values, and its `ranks` has each row's indices into those values.

`validate_fit_args` also sets `classes_`, and drops the rows of weight 0. `break_ties` changes tied
scores by a tiny margin, so that the class that is first in the given order wins.
"""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import ClassifierMixin, clone

from miltool.core import scores as core_scores
from miltool.core.bags import Floats, Ints
from miltool.core.params import CachedParamsEstimator, check_params
from miltool.core.sorting import SortedColumns, sort_columns
from miltool.learners.validation import validate_fit_args, validate_rows

WEKA_EPS = 1e-6  # WEKA takes numbers this close as equal


class BinaryLearner(ClassifierMixin, CachedParamsEstimator):
    """The base of a two-class learner, which takes more classes one against the rest.

    A subclass implements `_fit` and `binary_scores`, which get validated float64 rows. With more
    than two classes, `per_class_` holds a fitted copy for each class, and `tie_order_` lists the
    classes in the order in which they win ties.
    """

    classes_: NDArray[Any]
    tie_order_: Ints | None = None

    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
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
        rows, codes, weights = validate_fit_args(self, X, y, sample_weight)
        self.per_class_: list[BinaryLearner] = []
        self.tie_order_ = None
        if len(self.classes_) > 2:
            self.tie_order_ = _tie_order_by_weight(rows, codes, weights)
            self.per_class_ = [clone(self) for _ in self.classes_]
            for code, model in enumerate(self.per_class_):
                model._fit(rows, (codes == code).astype(np.intp), weights)
        elif len(self.classes_) == 2:
            self._fit(rows, codes, weights)
        return self

    def predict(self, X: ArrayLike) -> NDArray[Any]:
        """Predict the class of each row.

        A tie goes to the first of two classes or, among more, to the one that is commoner in
        training.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The rows to predict for.

        Returns
        -------
        y_pred : ndarray of shape (n_samples,)
            The predicted labels.
        """
        codes = core_scores.predicted_codes(self.decision_function(X))
        return self.classes_[codes]

    def decision_function(self, X: ArrayLike) -> Floats:
        """Compute the score of each row.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The rows to predict for.

        Returns
        -------
        y_score : ndarray of shape (n_samples,) or (n_samples, n_classes)
            With two classes, a score above 0 stands for `classes_[1]`. With more, each class has a
            column.
        """
        return core_scores.break_ties(self._checked_scores(X), self.tie_order_)

    def predict_proba(self, X: ArrayLike) -> Floats:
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
        scores = self._checked_scores(X)
        if len(self.classes_) == 1:
            return np.ones((len(scores), 1))
        return core_scores.break_ties(self.proba_from_scores(scores), self.tie_order_)

    def _checked_scores(self, X: ArrayLike) -> Floats:
        """Validate X and return its scores, for any number of classes and with ties unbroken."""
        rows = validate_rows(self, X)
        if self.per_class_:
            return np.column_stack([model.binary_scores(rows) for model in self.per_class_])
        return self.binary_scores(rows) if len(self.classes_) == 2 else np.full(len(rows), -1.0)

    def _fit(self, X: Floats, y: Ints, weights: Floats) -> None:
        """Learn from the labels 0 and 1, with weights that are above 0 and not normalised."""
        raise NotImplementedError

    def binary_scores(self, X: Floats) -> Floats:
        """Compute the scores of a model that was fitted on two classes, without validation.

        Parameters
        ----------
        X : ndarray of shape (n_samples, n_features)
            Finite float64 rows.

        Returns
        -------
        y_score : ndarray of shape (n_samples,)
            The scores, which are above 0 for the second class.
        """
        raise NotImplementedError

    def proba_from_scores(self, scores: Floats) -> Floats:
        """Convert this model's scores to class probabilities. By default, scores are log odds.

        Parameters
        ----------
        scores : ndarray of shape (n_samples,) or (n_samples, n_classes)
            The scores, as `decision_function` gives them.

        Returns
        -------
        y_proba : ndarray of shape (n_samples, n_classes)
            The probabilities, in the order of `classes_`.
        """
        return core_scores.scores_to_proba(scores)


class PresortedLearner(BinaryLearner):
    """The base of a tree that is grown on presorted columns.

    A caller that fits many trees on the same rows, as boosting does, sorts them only once and calls
    `fit_sorted`. A subclass implements `_grow`.
    """

    def fit_sorted(
        self, X: Floats, columns: SortedColumns, y: Ints, weights: Floats, counts: Ints
    ) -> Self:
        """Fit on rows whose columns are already sorted, without validation.

        Parameters
        ----------
        X : ndarray of shape (n_samples, n_features)
            The training rows.
        columns : SortedColumns
            The result of `sort_columns(X)`.
        y : ndarray of shape (n_samples,)
            The labels, 0 or 1.
        weights : ndarray of shape (n_samples,)
            The total weight of all the copies of each row.
        counts : ndarray of shape (n_samples,)
            How many copies each row stands for.

        Returns
        -------
        self : object
            The fitted estimator.
        """
        check_params(self)  # against their annotations
        self.__dict__.pop("feature_names_in_", None)
        self.classes_, self.per_class_, self.n_features_in_ = np.arange(2), [], X.shape[1]
        self._grow(X, columns, _weights_by_class(y, weights), counts)
        return self

    def fit_resampled(self, X: Floats, y: Ints, weights: Floats, draws: Ints) -> Self:
        """Fit on the resample `X[draws]`, without validation, and sorting each row only once.

        Parameters
        ----------
        X : ndarray of shape (n_samples, n_features)
            The rows to draw from.
        y : ndarray of shape (n_samples,)
            Their labels, 0 or 1.
        weights : ndarray of shape (n_draws,)
            The weight of each draw.
        draws : ndarray of shape (n_draws,)
            The indices of the drawn rows, which may repeat.

        Returns
        -------
        self : object
            The fitted estimator.
        """
        distinct, positions = np.unique(draws, return_inverse=True)
        columns = sort_columns(X[distinct])
        columns = columns._replace(ranks=columns.ranks[positions])
        return self.fit_sorted(X[draws], columns, y[draws], weights, np.ones_like(draws))

    def _fit(self, X: Floats, y: Ints, weights: Floats) -> None:
        counts = np.ones(len(X), dtype=np.intp)
        self._grow(X, sort_columns(X), _weights_by_class(y, weights), counts)

    def _grow(self, X: Floats, columns: SortedColumns, weights: Floats, counts: Ints) -> None:
        """Grow the tree. Row i stands for `counts[i]` rows, which may be 0.

        `weights` has shape (n_rows, 2), with each row's weight in its class's column.
        """
        raise NotImplementedError


class FrequencyLearner(PresortedLearner):
    """The base of a tree whose score is P(1) − P(0), from the class frequencies of a leaf."""

    def proba_from_scores(self, scores: Floats) -> Floats:
        if scores.ndim == 1:
            return np.column_stack([1 - scores, 1 + scores]) / 2
        return core_scores.normalise_rows(1 + scores)


def _tie_order_by_weight(X: Floats, codes: Ints, weights: Floats) -> Ints:
    """Return the class codes in the order in which they win ties.

    The class of most weight comes first, and classes of equal weight are ordered by the weighted
    sum of their feature values. So neither the classes' names nor the order of the rows decides.
    """
    order = core_scores.tie_order(codes)  # the commonest class first
    totals, sums = np.bincount(codes, weights), np.bincount(codes, weights * X.sum(axis=1))
    return order[np.lexsort([sums[order], -totals[order]])]


def _weights_by_class(y: Ints, weights: Floats) -> Floats:
    """Return shape (n_rows, 2), with each row's weight in its class's column and 0 in the other."""
    return np.column_stack([weights * (y == 0), weights * (y == 1)])
