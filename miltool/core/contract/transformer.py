"""The base of every embedding of bags into vectors."""

from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import TransformerMixin
from sklearn.utils.validation import check_is_fitted

from miltool.core.bags import Bags, Feature, Floats, Ints
from miltool.core.contract.estimator import BagEstimator, in_chunks
from miltool.core.errors import DataError
from miltool.core.inputs import as_bags
from miltool.core.labels import bag_labels
from miltool.core.tasks import CLASSIFICATION, REGRESSION, TASKS, Task, task_of_labels


class BagTransformer(TransformerMixin, BagEstimator):
    """A scikit-learn transformer from each bag to one vector, and the base of your own.

    A subclass writes `_transform(bags)`, of shape (n_bags, n_outputs), and `_fit(bags, y, weights)`
    if it learns. y holds class codes, of two with 1 the positive class; or numeric targets as
    floats; or the records of survival; or zeros if `fit` got none. One that sets `_needs_classes`
    gets only class codes.
    """

    _needs_classes: ClassVar[bool] = False
    task_ = CLASSIFICATION.name  # boosting calls the hooks alone

    def fit(
        self,
        X: Any,
        y: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
        positive: object = None,
    ) -> Self:
        """Learn from n_bags bags. The arguments are as for `BagClassifier.fit`."""
        bags = as_bags(X)
        if y is None and self._needs_classes:
            raise DataError(f"{type(self).__name__} learns from the bags' classes; pass them as y.")
        if y is None:
            return self._fit_for(REGRESSION, bags, np.zeros(len(bags)), sample_weight)
        task = CLASSIFICATION if self._needs_classes else task_of_labels(bag_labels(y, bags))
        return self._fit_for(task, bags, y, sample_weight, positive)

    def transform(self, X: Any) -> Floats:
        """One row for each bag: shape (n_bags, n_outputs)."""
        return self._ask(self._vectors, X)

    def get_feature_names_out(self, input_features: Any = None) -> NDArray[np.object_]:
        """A name for each column of `transform`, as `set_output` needs."""
        check_is_fitted(self)
        blank = Bags(np.full((1, self.n_features_in_), np.nan), [1], self.cleaner_.features)
        if input_features is not None:
            known = getattr(self, "feature_names_in_", input_features)
            if len(input_features) != blank.n_features or list(known) != list(input_features):
                raise DataError("input_features are not the features of the training bags.")
            if blank.features is None:
                blank.features = tuple(Feature(str(name)) for name in input_features)
        return np.array(self._output_names(self.cleaner_.clean(blank)), dtype=object)

    def _fit_for(self, task: Task, X: Bags, y: Any, weights: Any, positive: object = None) -> Self:
        with self._fitting(X, y, weights) as (bags, labels, weights):
            self.task_ = task.name
            self._fit(bags, task.checked(labels, positive, X.positive)[1], weights)
        return self

    def _strata(self, y: NDArray[Any]) -> Ints:
        return TASKS[self.task_].strata(y)

    def _output_names(self, bag: Bags) -> list[str]:
        return [f"{type(self).__name__.lower()}{n}" for n in range(self._vectors(bag).shape[1])]

    def _fit(self, bags: Bags, y: NDArray[Any], weights: Floats) -> None:
        pass

    def _transform(self, bags: Bags) -> Floats:
        """It gets large bags a few at a time."""
        raise NotImplementedError(f"{type(self).__name__} must define _transform(bags).")

    def _vectors(self, bags: Bags) -> Floats:
        return np.ascontiguousarray(in_chunks(self._transform, bags))

    def _without_each(self, bag: Bags) -> Floats | None:
        """One bag's vector less each of its instances in turn, where there is a shortcut to it."""
        return None

    def _fit_sample(self, bags: Bags, y: Ints, draws: Ints) -> None:
        """Fit on `bags[draws]`: a round of boosting, open to shortcuts."""
        self._fit(bags[draws], y[draws], np.ones(len(draws)))
