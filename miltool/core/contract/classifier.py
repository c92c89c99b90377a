"""The base class of all classifiers of bags. It encodes the labels, and does one-vs-rest.

`BagPredictor`, the base class, builds scores in three layers. The private *hooks* of a subclass,
such as `_scores`, work on validated and cleaned bags. The methods named `combined` wrap the hooks,
and here they join the one-vs-rest models. `score_new_bags` takes bags as the user gives them, and
adds the effect of any *covariates*, which are values that describe a whole bag. Inside, labels are
*codes* from 0, and of two classes 1 is always the positive one.

Of the base class's helpers, `_fitting` yields the cleaned bags that have weight, with their labels
and weights. `_check_covariates` returns X as `Bags`, and raises if covariates that the model needs
are missing. `call_hook` cleans new bags and passes them to a function. `decision_thresholds` is
what `score_new_bags` has subtracted from the log odds. `bags.spread` repeats each bag's value for
its instances.
"""

from collections.abc import Callable, Sequence
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from sklearn.base import ClassifierMixin, clone

from miltool.core.bags import Bags, Floats, Ints
from miltool.core.contract.predictor import BagPredictor
from miltool.core.errors import DataError
from miltool.core.inputs import as_bags
from miltool.core.labels import encode_labels, is_text, positive_is_first
from miltool.core.scores import (
    break_ties,
    normalise_rows,
    predicted_codes,
    proba_to_scores,
    scores_to_proba,
    tie_order,
)
from miltool.core.tasks import CLASSIFICATION


class BagClassifier(ClassifierMixin, BagPredictor):
    """The base class for scikit-learn classifiers of bags, including those that you write.

    To write a classifier, implement `_fit(bags, y, weights)` and at least one of `_scores(bags)`
    and `_proba(bags)`. `_scores` returns an array of shape (n_bags,) that is above 0 for a positive
    bag. `_proba` returns probabilities of shape (n_bags, 2). You may also implement
    `_instance_scores(bags)`, which returns an array of shape (n_instances,).

    The base class prepares the arguments. `bags` is a numeric `Bags` object without missing values.
    The `weights` are positive and have a mean of 1. `y` holds 0 and 1, where 1 is the positive
    class. With more than two classes, one model is fitted per class (one-vs-rest), unless your
    class sets `_multiclass` to True.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The sorted class labels, with the same type as the `y` that was passed to `fit`.
    flipped_ : bool
        True if there are two classes and the positive class is `classes_[0]` rather than
        `classes_[1]`.
    per_class_ : sequence of BagClassifier
        The one-vs-rest model of each class. It is empty if one-vs-rest was not needed.
    tie_order_ : ndarray of shape (n_classes,) or None
        With more than two classes, the class indices in order of priority for breaking ties.
    rest_ : tuple of str
        The labels that were merged into the negative class, if the data was loaded with one class
        set against all the others.
    n_features_in_ : int
        The number of features of the training instances.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        The names of the features seen during `fit`, if they had names.

    Examples
    --------
    >>> import miltool
    >>> import numpy as np
    >>> class Tallest(miltool.BagClassifier):
    ...     def _fit(self, bags, y, weights):
    ...         self.threshold_ = bags[y == 0].instances.max()
    ...
    ...     def _scores(self, bags):
    ...         return bags.pool(np.maximum, bags.instances[:, 0]) - self.threshold_
    >>> bags = [[[1.0], [2.0]], [[3.0]], [[2.0], [8.0]], [[9.0], [1.0]]]
    >>> model = Tallest().fit(bags, ["no", "no", "yes", "yes"])
    >>> model.predict([[[2.5]], [[1.0], [7.0]]]).tolist()
    ['no', 'yes']
    """

    task_type = CLASSIFICATION
    _multiclass: ClassVar[bool] = False  # whether the hooks take more than two classes
    per_class_: Sequence["BagClassifier"] = ()

    def fit(
        self,
        X: Any,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        positive: object = None,
        groups: ArrayLike | None = None,
    ) -> Self:
        """Fit the classifier on labelled bags.

        Parameters
        ----------
        X : Bags, or list of n_bags arrays or data frames of shape (bag_size, n_features)
        y : array-like of shape (n_bags,)
            The label of each bag.
        sample_weight : array-like of shape (n_bags,), default=None
            The weight of each bag.
        positive : label, default=None
            Which of two classes is positive, given as the label or as its string form. A bag
            belongs to the positive class if it has a key instance, such as a tile that shows a
            tumour. By default, the positive class with which the data was loaded is used. If there
            is none, the labels' names decide (1 rather than 0, "active" rather than "inactive"). If
            the names give no hint, the label that sorts last is positive.
        groups : array-like of shape (n_bags,), default=None
            The group of each bag. Any cross-validation inside `fit`, such as for tuning, keeps the
            bags of one group in the same fold. By default, `X.groups` is used if `X` is a `Bags`
            object.

        Returns
        -------
        self
        """
        all_bags = as_bags(X, groups)
        with self._fitting(all_bags, y, sample_weight) as (bags, labels, weights):
            classes, codes = encode_labels(labels)
            self.flipped_ = positive_is_first(classes, positive, all_bags.default_positive(y))
            self.classes_, self.per_class_ = classes, ()
            self.rest_ = all_bags.rest_labels
            self.tie_order_ = tie_order(codes) if len(self.classes_) > 2 else None
            self._fit_with_covariates(bags, 1 - codes if self.flipped_ else codes, weights)
            self.classes_ = classes  # again, as a user's `_fit` may have set it to the codes
        return self

    def predict(self, X: Any) -> NDArray[Any]:
        """Predict the label of each bag.

        With two classes, a tie goes to the negative class. With more classes, it goes to the class
        that was more frequent in the training data.

        Parameters
        ----------
        X : Bags, or list of n_bags arrays or data frames

        Returns
        -------
        ndarray of shape (n_bags,)
        """
        codes = predicted_codes(self.score_new_bags(self._check_covariates(X)))
        return self.classes_[1 - codes if self.flipped_ else codes]

    def score(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """Return the accuracy: the fraction of the bags that are predicted correctly.

        Parameters
        ----------
        X : Bags, or list of n_bags arrays or data frames
        y : array-like of shape (n_bags,)
            The true labels. They must be strings if the training labels were strings, and must not
            be strings otherwise.
        sample_weight : array-like of shape (n_bags,), default=None

        Returns
        -------
        float
        """
        from sklearn.metrics import accuracy_score

        y_pred = self.predict(X)
        if is_text(np.ravel(y)) != is_text(y_pred):
            raise DataError(
                f"y does not have the type of the training labels, {self.classes_.tolist()}, "
                "so no prediction could match. Convert y with `astype`."
            )
        return accuracy_score(y, y_pred, sample_weight=sample_weight)

    def decision_function(self, X: Any) -> Floats:
        """Return the score of each bag.

        Parameters
        ----------
        X : Bags, or list of n_bags arrays or data frames

        Returns
        -------
        ndarray of shape (n_bags,) or (n_bags, n_classes)
            The scores. With two classes, a score above 0 means that `classes_[1]` is predicted.
        """
        scores = self.score_new_bags(self._check_covariates(X))
        return -scores if self.flipped_ else scores

    def predict_proba(self, X: Any) -> Floats:
        """Return the probability of each class for each bag.

        Parameters
        ----------
        X : Bags, or list of n_bags arrays or data frames

        Returns
        -------
        ndarray of shape (n_bags, n_classes)
            The columns are in the order of `classes_`.
        """
        bags = self._check_covariates(X)
        if self._has_covariate_effect:
            proba = scores_to_proba(self.score_new_bags(bags) + self.decision_thresholds())
        else:
            proba = self.call_hook(self.combined_proba, bags)
            proba = break_ties(proba, self.tie_order_).clip(max=1)
        return proba[:, ::-1] if self.flipped_ else proba

    def _scores(self, bags: Bags) -> Floats:
        """Derive the scores from `_proba`, for a subclass that writes only that."""
        if type(self)._proba is BagClassifier._proba:
            return super()._scores(bags)
        return proba_to_scores(self._proba(bags))

    def _proba(self, bags: Bags) -> Floats:
        """Derive the probabilities from `_scores`, for a subclass that writes only that."""
        return scores_to_proba(np.asarray(self._scores(bags), dtype=float))

    def _fit_combined(self, tuned: Self, bags: Bags, y: Ints, weights: Floats) -> None:
        """Fit the hooks once or, if they cannot take this many classes, a clone for each class.

        `tuned` is the estimator to clone, whose parameters need no more tuning. If every clone has
        out-of-fold scores from its own fit, these are kept for fitting the model of any covariates.
        """
        if len(self.classes_) == 2 or self._multiclass:
            self._fit(bags, y, weights)
            return
        self.per_class_ = [
            clone(tuned).fit(bags, (y == code).astype(np.intp), weights)
            for code in range(len(self.classes_))
        ]
        columns: list[Any] = [model.out_of_fold_scores_ for model in self.per_class_]
        has_all = all(column is not None for column in columns)
        self.out_of_fold_scores_ = np.column_stack(columns) if has_all else None

    def _combined_embeddings(self, bags: Bags) -> pd.DataFrame | None:
        """Return the bags' vectors, those of one-vs-rest models side by side if they differ."""
        if not self.per_class_:
            return self._bag_embedding(bags)
        parts: list[Any] = [model._bag_embedding(bags) for model in self.per_class_]
        if parts[0] is None or all(part.equals(parts[0]) for part in parts):
            return parts[0]
        named = zip(self.classes_, parts, strict=True)
        return pd.concat([part.add_suffix(f" ({name})") for name, part in named], axis=1)

    def combined_scores(self, bags: Bags) -> Floats:
        if self.per_class_:
            scores = np.column_stack([model.combined_scores(bags) for model in self.per_class_])
        else:
            scores = super().combined_scores(bags)
        return break_ties(scores, self.tie_order_)

    def combined_proba(self, bags: Bags) -> Floats:
        """Return the probabilities, of which the highest always belongs to the predicted class.

        The one-vs-rest probabilities may tie, as they often do at 0 or 1, or may disagree with the
        scores. For such a bag they are derived from the scores, which decide in `predict`.
        """
        if not self.per_class_:
            return self._proba(bags)
        proba = np.column_stack([model._proba(bags)[:, 1] for model in self.per_class_])
        scores = self.combined_scores(bags)
        is_tied = (proba == proba.max(axis=1, keepdims=True)).sum(axis=1) > 1
        agree = ~is_tied & (predicted_codes(proba) == predicted_codes(scores))
        return np.where(agree[:, None], normalise_rows(proba), scores_to_proba(scores))

    def _combined_instance_scores(self, bags: Bags) -> Floats:
        return self._explain_instances(bags, lambda model, subset: model._instance_scores(subset))

    def combined_removal_scores(self, bags: Bags) -> Floats:
        """Return for each instance how far its bag's score falls without it."""
        return self._explain_instances(bags, BagPredictor.combined_removal_scores)

    def combined_feature_scores(self, bags: Bags) -> Floats | None:
        """Return each feature's contribution to each bag's score, or None if it is unknown."""
        scores = np.empty((len(bags), bags.n_features))
        for model, mask in self._explaining_models(bags):
            if (part := model._feature_scores(bags[mask])) is None:
                return None
            scores[mask] = part
        return scores

    def _explain_instances(self, bags: Bags, score: Callable[[Any, Bags], Floats]) -> Floats:
        """Return each instance's score, as `score` gives it for the model that explains its bag."""
        scores = np.empty(bags.n_instances)
        for model, mask in self._explaining_models(bags):
            scores[bags.spread(mask)] = score(model, bags if mask.all() else bags[mask])
        return scores

    def _explaining_models(self, bags: Bags) -> list[tuple["BagClassifier", NDArray[np.bool_]]]:
        """Return pairs of a model and a mask of the bags that it explains.

        Among one-vs-rest models, a bag is explained by that of its predicted class.
        """
        if not self.per_class_:
            return [(self, np.ones(len(bags), dtype=bool))]
        predicted = predicted_codes(self.combined_scores(bags))
        return [(self.per_class_[code], predicted == code) for code in np.unique(predicted)]
