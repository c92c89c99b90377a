"""The base of every method for classes."""

from collections.abc import Callable, Sequence
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from sklearn.base import ClassifierMixin, clone

from miltool.core.bags import Bags, Floats, Ints
from miltool.core.contract.predictor import BagPredictor
from miltool.core.errors import DataError, listing
from miltool.core.inputs import as_bags
from miltool.core.labels import encode_labels, is_text, positive_is_first
from miltool.core.scores import (
    break_ties,
    normalised,
    proba_to_scores,
    scores_to_proba,
    tie_order,
    winners,
)
from miltool.core.tasks import CLASSIFICATION


class BagClassifier(ClassifierMixin, BagPredictor):
    """A scikit-learn classifier of bags, and the base of your own.

    A subclass writes `_fit(bags, y, weights)` and at least one of `_scores(bags)`, of shape
    (n_bags,) and above 0 for a positive bag, and `_proba(bags)`, of shape (n_bags, 2). These hooks
    get `Bags` that are numeric with nothing missing, weights above 0 at mean 1, and the labels 0
    and 1, with 1 the positive class. More classes are taken one against the rest, unless
    `_multiclass` is set. `_instance_scores(bags)`, of shape (n_instances,), is optional.
    """

    _task = CLASSIFICATION
    _multiclass: ClassVar[bool] = False
    per_class_: Sequence["BagClassifier"] = ()
    tie_order_: Ints | None = None
    rest_: tuple[str, ...] | None = None  # as `Dataset.rest`; earlier releases did not keep it

    def fit(
        self,
        X: Any,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        positive: object = None,
        groups: ArrayLike | None = None,
    ) -> Self:
        """Learn from labelled bags.

        Parameters
        ----------
        X : Bags, or a list of n_bags arrays or data frames of shape (n_instances, n_features)
        y : array of shape (n_bags,)
        sample_weight : array of shape (n_bags,), optional
        positive : label, optional
            Which of two classes the key instances mark. By default the one that the data was
            loaded with, or that the names suggest (1 over 0, "active" over "inactive"), or else
            the one that sorts last.
        groups : array of shape (n_bags,), optional
            Inner folds keep the bags of one group together. By default those of `Bags`.
        """
        given = as_bags(X, groups)
        with self._fitting(given, y, sample_weight) as (bags, labels, weights):
            classes, codes = encode_labels(labels)
            self.flipped_ = positive_is_first(classes, positive, given.positive)
            self.classes_, self.per_class_ = classes, ()
            self.rest_ = given._rest
            self.tie_order_ = tie_order(codes) if len(self.classes_) > 2 else None
            self._learn_from(bags, 1 - codes if self.flipped_ else codes, weights)
            self.classes_ = classes  # out of habit, a user's hook may have set it to the codes
        return self

    def predict(self, X: Any) -> NDArray[Any]:
        """Each bag's label, shape (n_bags,).

        A tie goes to the negative class or, with more than two, to the commoner in training.
        """
        codes = winners(self._bag_scores(self._with_its_covariates(X)))
        return self.classes_[1 - codes if self.flipped_ else codes]

    def score(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """The share of the bags that are predicted rightly."""
        from sklearn.metrics import accuracy_score

        y_pred = self.predict(X)
        if is_text(np.ravel(y)) != is_text(y_pred):
            held = "text" if is_text(y_pred) else "not text"
            raise DataError(
                f"y does not have the type of the training labels ({listing(self.classes_)}), "
                f"which are {held}, so no prediction could match. Convert y with `astype`."
            )
        return accuracy_score(y, y_pred, sample_weight=sample_weight)

    def decision_function(self, X: Any) -> Floats:
        """Shape (n_bags,), above 0 for `classes_[1]`; with more classes, (n_bags, n_classes)."""
        scores = self._bag_scores(self._with_its_covariates(X))
        return -scores if self.flipped_ else scores

    def predict_proba(self, X: Any) -> Floats:
        """Shape (n_bags, n_classes), in the order of `classes_`."""
        bags = self._with_its_covariates(X)
        if self._joins_covariates:
            proba = scores_to_proba(self._bag_scores(bags) + self._thresholds())
        else:
            proba = break_ties(self._ask(self._all_proba, bags), self.tie_order_).clip(max=1)
        return proba[:, ::-1] if self.flipped_ else proba

    def _scores(self, bags: Bags) -> Floats:
        if type(self)._proba is BagClassifier._proba:
            return super()._scores(bags)
        return proba_to_scores(self._proba(bags))

    def _proba(self, bags: Bags) -> Floats:
        return scores_to_proba(np.asarray(self._scores(bags), dtype=float))

    def _fit_all(self, settled: Self, bags: Bags, y: Ints, weights: Floats) -> None:
        if len(self.classes_) == 2 or self._multiclass:
            self._fit(bags, y, weights)
            return
        self.per_class_ = [
            clone(settled).fit(bags, (y == code).astype(np.intp), weights)
            for code in range(len(self.classes_))
        ]
        columns: list[Any] = [model._out_of_fold for model in self.per_class_]
        has_all = all(column is not None for column in columns)
        self._out_of_fold = np.column_stack(columns) if has_all else None

    def _all_embeddings(self, bags: Bags) -> pd.DataFrame | None:
        if not self.per_class_:
            return self._bag_embedding(bags)
        parts: list[Any] = [model._bag_embedding(bags) for model in self.per_class_]
        if parts[0] is None or all(part.equals(parts[0]) for part in parts):
            return parts[0]
        named = zip(self.classes_, parts, strict=True)
        return pd.concat([part.add_suffix(f" ({name})") for name, part in named], axis=1)

    def _all_scores(self, bags: Bags) -> Floats:
        if self.per_class_:
            scores = np.column_stack([model._all_scores(bags) for model in self.per_class_])
        else:
            scores = super()._all_scores(bags)
        return break_ties(scores, self.tie_order_)

    def _all_proba(self, bags: Bags) -> Floats:
        if not self.per_class_:
            return self._proba(bags)
        shares = np.column_stack([model._proba(bags)[:, 1] for model in self.per_class_])
        scores = self._all_scores(bags)
        # Shares of 0 or 1 often tie. The scores then decide, as they do in `predict`.
        is_tied = (shares == shares.max(axis=1, keepdims=True)).sum(axis=1) > 1
        agree = ~is_tied & (winners(shares) == winners(scores))
        return np.where(agree[:, None], normalised(shares), scores_to_proba(scores))

    def _all_instance_scores(self, bags: Bags) -> Floats:
        return self._by_explainer(bags, lambda model, some: model._instance_scores(some))

    def _all_removal_scores(self, bags: Bags) -> Floats:
        return self._by_explainer(bags, BagPredictor._all_removal_scores)

    def _all_feature_scores(self, bags: Bags) -> Floats | None:
        scores = np.empty((len(bags), bags.n_features))
        for model, chosen in self._explainers(bags):
            if (part := model._feature_scores(bags[chosen])) is None:
                return None
            scores[chosen] = part
        return scores

    def _by_explainer(self, bags: Bags, score: Callable[["BagClassifier", Bags], Floats]) -> Floats:
        scores = np.empty(bags.n_instances)
        for model, chosen in self._explainers(bags):
            scores[bags.spread(chosen)] = score(model, bags if chosen.all() else bags[chosen])
        return scores

    def _explainers(self, bags: Bags) -> list[tuple["BagClassifier", NDArray[np.bool_]]]:
        """Which model explains which bags: with one for each class, that of the predicted class."""
        if not self.per_class_:
            return [(self, np.ones(len(bags), dtype=bool))]
        predicted = winners(self._all_scores(bags))
        return [(self.per_class_[code], predicted == code) for code in np.unique(predicted)]
