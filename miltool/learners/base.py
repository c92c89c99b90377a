"""What our single-instance learners have in common."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import ClassifierMixin, clone

from miltool.core.bags import Floats, Ints
from miltool.core.params import QuickEstimator, check_params
from miltool.core.scores import break_ties, normalised, scores_to_proba, tie_order, winners
from miltool.core.sorting import SortedColumns, sort_columns
from miltool.learners.checking import checked_rows, training_rows

TAU = 1e-6  # WEKA takes numbers this close as equal


class BinaryLearner(ClassifierMixin, QuickEstimator):
    """A two-class learner; more classes are taken one against the rest.

    A subclass writes `_fit` and `_scores`. They get the labels 0 and 1, and weights above 0 at the
    caller's scale.
    """

    classes_: NDArray[Any]
    tie_order_: Ints | None = None

    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Learn from X of shape (n_rows, n_features), and labels and weights of shape (n_rows,)."""
        rows, codes, weights = training_rows(self, X, y, sample_weight)
        self.per_class_: list[BinaryLearner] = []
        self.tie_order_ = _tie_order(rows, codes, weights) if len(self.classes_) > 2 else None
        if len(self.classes_) > 2:
            self.per_class_ = [clone(self) for _ in self.classes_]
            for code, model in enumerate(self.per_class_):
                model._fit(rows, (codes == code).astype(np.intp), weights)
        elif len(self.classes_) == 2:
            self._fit(rows, codes, weights)
        return self

    def predict(self, X: ArrayLike) -> NDArray[Any]:
        """Shape (n_rows,). A tie goes to the first of two classes, or else to the commoner."""
        codes = winners(self.decision_function(X))
        return self.classes_[codes]

    def decision_function(self, X: ArrayLike) -> Floats:
        """Shape (n_rows,), above 0 for `classes_[1]`; with more classes, (n_rows, n_classes)."""
        return break_ties(self._all_scores(X), self.tie_order_)

    def predict_proba(self, X: ArrayLike) -> Floats:
        """Shape (n_rows, n_classes)."""
        scores = self._all_scores(X)
        if len(self.classes_) == 1:
            return np.ones((len(scores), 1))
        return break_ties(self._to_proba(scores), self.tie_order_)

    def _all_scores(self, X: ArrayLike) -> Floats:
        rows = checked_rows(self, X)
        if self.per_class_:
            return np.column_stack([model._scores(rows) for model in self.per_class_])
        return self._scores(rows) if len(self.classes_) == 2 else np.full(len(rows), -1.0)

    def _fit(self, X: Floats, y: Ints, weights: Floats) -> None:
        raise NotImplementedError

    def _scores(self, X: Floats) -> Floats:
        raise NotImplementedError

    def _to_proba(self, scores: Floats) -> Floats:
        return scores_to_proba(scores)


class SortingLearner(BinaryLearner):
    """A learner that works on sorted columns, which its caller may reuse from fit to fit."""

    def fit_sorted(
        self, X: Floats, columns: SortedColumns, y: Ints, weights: Floats, counts: Ints
    ) -> Self:
        """Learn 0/1 labels. Row i stands for `counts[i]` rows that weigh `weights[i]` in all."""
        check_params(self)
        self.__dict__.pop("feature_names_in_", None)
        self.classes_, self.per_class_, self.n_features_in_ = np.arange(2), [], X.shape[1]
        self._grow(X, columns, _by_class(y, weights), counts)
        return self

    def fit_drawn(self, X: Floats, y: Ints, weights: Floats, draws: Ints) -> Self:
        """Learn 0/1 labels from `X[draws]`, with a weight for each draw, sorting no repeats."""
        distinct, positions = np.unique(draws, return_inverse=True)
        columns = sort_columns(X[distinct])
        columns = columns._replace(ranks=columns.ranks[positions])
        return self.fit_sorted(X[draws], columns, y[draws], weights, np.ones_like(draws))

    def _fit(self, X: Floats, y: Ints, weights: Floats) -> None:
        counts = np.ones(len(X), dtype=np.intp)
        self._grow(X, sort_columns(X), _by_class(y, weights), counts)

    def _grow(self, X: Floats, columns: SortedColumns, weights: Floats, counts: Ints) -> None:
        """`weights` has shape (n_rows, 2): each row's weight stands in its class's column."""
        raise NotImplementedError


class FrequencyLearner(SortingLearner):
    """A learner whose score is P(1) − P(0), from the class frequencies of a leaf."""

    def _to_proba(self, scores: Floats) -> Floats:
        if scores.ndim == 1:
            return np.column_stack([1 - scores, 1 + scores]) / 2
        return normalised(1 + scores)


def _tie_order(X: Floats, codes: Ints, weights: Floats) -> Ints:
    """The heaviest class first, then by its values: neither names nor the rows' order decide."""
    order = tie_order(codes)
    totals, sums = np.bincount(codes, weights), np.bincount(codes, weights * X.sum(axis=1))
    return order[np.lexsort([sums[order], -totals[order]])]


def _by_class(y: Ints, weights: Floats) -> Floats:
    return np.column_stack([weights * (y == 0), weights * (y == 1)])
