"""The base class of all embeddings, which turn each bag into one vector.

The private methods that a subclass writes, its *hooks*, get *clean* bags: numeric, and with no
value missing. In `BagEstimator`, `_fitting` validates the training data and learns the
preprocessing, `cleaner_`, and `call_hook` validates and cleans new bags before it passes them to a
hook.
"""

from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import TransformerMixin
from sklearn.utils.validation import check_is_fitted

from miltool.core.bags import Bags, Feature, Floats, Ints
from miltool.core.contract.estimator import BagEstimator, apply_in_chunks
from miltool.core.errors import DataError
from miltool.core.inputs import as_bags
from miltool.core.labels import check_bag_labels
from miltool.core.tasks import CLASSIFICATION, REGRESSION, TASKS, Task, task_of_labels


class BagTransformer(TransformerMixin, BagEstimator):
    """The base class for scikit-learn transformers that turn each bag into one vector.

    To write a transformer, implement `_transform(bags)`, which returns an array of shape (n_bags,
    n_outputs). If the transformer learns from data, also implement `_fit(bags, y, weights)`.

    In `_fit`, `y` holds class indices counted from 0, targets as floats, or survival records (pairs
    of an event and a time). With two classes, 1 is the positive class. If `fit` was called without
    `y`, then `y` is all zeros. If your class sets `_needs_classes` to True, `y` always holds class
    indices.

    Attributes
    ----------
    task_ : str
        The task that was inferred from `y`: "classification", "regression" or "survival". It is
        "regression" if no `y` was given.
    n_features_in_ : int
        The number of features of the training instances.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        The names of the features seen during `fit`, if they had names.

    Examples
    --------
    >>> import miltool
    >>> import numpy as np
    >>> class Maxima(miltool.BagTransformer):
    ...     def _transform(self, bags):
    ...         return bags.pool(np.maximum, bags.instances)
    >>> Maxima().fit_transform([[[1.0, 5.0], [2.0, 4.0]], [[3.0, 0.0]]])
    array([[2., 5.],
           [3., 0.]])
    """

    _needs_classes: ClassVar[bool] = False
    task_ = CLASSIFICATION.name  # a default, as boosting calls the hooks without `fit`
    has_fixed_columns: ClassVar[bool] = False  # whether a column means the same in every fit

    def fit(
        self,
        X: Any,
        y: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
        positive: object = None,
    ) -> Self:
        """Fit the transformer on bags.

        Parameters
        ----------
        X : Bags, or list of n_bags arrays or data frames of shape (bag_size, n_features)
        y : array-like of shape (n_bags,), default=None
            The labels, the targets, or a structured array of events and times. Only a supervised
            transformer needs `y`.
        sample_weight : array-like of shape (n_bags,), default=None
            The weight of each bag.
        positive : label, default=None
            Which of two classes is the positive one, as for `BagClassifier.fit`.

        Returns
        -------
        self
        """
        bags = as_bags(X)
        if y is None and self._needs_classes:
            raise DataError(f"{type(self).__name__} learns from the bags' classes; pass them as y.")
        if y is None:
            return self.fit_for_task(REGRESSION, bags, np.zeros(len(bags)), sample_weight)
        task = CLASSIFICATION if self._needs_classes else task_of_labels(check_bag_labels(y, bags))
        return self.fit_for_task(task, bags, y, sample_weight, positive)

    def transform(self, X: Any) -> Floats:
        """Return the vector of each bag.

        Parameters
        ----------
        X : Bags, or list of n_bags arrays or data frames

        Returns
        -------
        ndarray of shape (n_bags, n_outputs)
        """
        return self.call_hook(self.transform_clean, X)

    def get_feature_names_out(self, input_features: Any = None) -> NDArray[np.object_]:
        """Return a name for each column that `transform` gives.

        Parameters
        ----------
        input_features : array-like of str, default=None
            The names of the instances' features. If the features had names during `fit`, these
            names must be the same.

        Returns
        -------
        ndarray of shape (n_outputs,)
        """
        check_is_fitted(self)
        dummy = Bags(np.full((1, self.n_features_in_), np.nan), [1], self.cleaner_.features)
        if input_features is not None:
            names = getattr(self, "feature_names_in_", input_features)
            if len(input_features) != dummy.n_features or list(names) != list(input_features):
                raise DataError("input_features are not the features of the training bags.")
            if dummy.features is None:
                dummy.features = tuple(Feature(str(name)) for name in input_features)
        return np.array(self._output_names(self.cleaner_.clean(dummy)), dtype=object)

    def fit_for_task(
        self, task: Task, X: Bags, y: Any, weights: Any, positive: object = None
    ) -> Self:
        """Fit with y taken as an outcome of this task, and not of one guessed from its values.

        `positive` names the positive class. If it is None, `X.default_positive` gives the class
        that was positive when the bags were loaded, if any.
        """
        with self._fitting(X, y, weights) as (bags, labels, weights):
            self.task_ = task.name
            _classes, outcome = task.encode_outcome(labels, positive, X.default_positive(y))
            self._fit(bags, outcome, weights)
        return self

    def _strata(self, y: NDArray[Any]) -> Ints:
        """Return the stratum of each training bag, on which a sample of them should be balanced."""
        return TASKS[self.task_].strata(y)

    def _output_names(self, bag: Bags) -> list[str]:
        """Return the names of the output columns, given one clean dummy bag."""
        n_outputs = self.transform_clean(bag).shape[1]
        return [f"{type(self).__name__.lower()}{column}" for column in range(n_outputs)]

    def _fit(self, bags: Bags, y: NDArray[Any], weights: Floats) -> None:
        """Learn from clean bags. By default there is nothing to learn."""

    def _transform(self, bags: Bags) -> Floats:
        """Return the vectors of clean bags. A large set comes a few whole bags at a time."""
        raise NotImplementedError(f"{type(self).__name__} must define _transform(bags).")

    def transform_clean(self, bags: Bags) -> Floats:
        """Return the vectors of any number of clean bags, as one contiguous array."""
        return np.ascontiguousarray(apply_in_chunks(self._transform, bags))

    def _leave_one_out_vectors(self, bag: Bags) -> Floats | None:
        """Return one bag's vector without each instance in turn; None if there is no shortcut."""
        return None

    def _fit_sample(self, bags: Bags, y: Ints, draws: Ints) -> None:
        """Fit on `bags[draws]`, for a round of boosting. An override may reuse earlier work."""
        self._fit(bags[draws], y[draws], np.ones(len(draws)))
