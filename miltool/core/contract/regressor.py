"""The base class of regressors of bags, and the part that survival models share with it."""

from typing import Any, Self

from numpy.typing import ArrayLike
from sklearn.base import RegressorMixin

from miltool.core.bags import Floats
from miltool.core.contract.predictor import BagPredictor
from miltool.core.inputs import as_bags
from miltool.core.outliers import OutlierPolicy
from miltool.core.tasks import REGRESSION


class NumberPredictor(BagPredictor):
    """The base of methods whose prediction is simply their score: a target, or a risk.

    The work is done by `BagPredictor`. Its `_fitting` validates and cleans the input, and restores
    the estimator if the fit fails. `_fit_with_covariates` calls the subclass's `_fit`, and then
    models any covariates, which are variables of whole bags such as age. `task_type` is the `Task`,
    whose `encode_outcome` returns the class names (none here) and the validated y.

    `_check_covariates` returns X as `Bags`, or raises if they lack the model's covariates.
    `score_new_bags` cleans them, and combines the method's scores with the covariates.
    """

    def fit(
        self,
        X: Any,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
    ) -> Self:
        """Fit the method on bags and their outcomes.

        Parameters
        ----------
        X : Bags, or list of n_bags arrays or data frames of shape (bag_size, n_features)
        y : array-like of shape (n_bags,)
            The target of each bag. For a survival model, a structured array with the event and the
            time of each bag.
        sample_weight : array-like of shape (n_bags,), default=None
            The weight of each bag.
        groups : array-like of shape (n_bags,), default=None
            The group of each bag. Any cross-validation inside `fit`, such as for tuning, keeps the
            bags of one group in the same fold. By default, `X.groups` is used if `X` is a `Bags`
            object.

        Returns
        -------
        self
        """
        with self._fitting(as_bags(X, groups), y, sample_weight) as (bags, labels, weights):
            self._fit_with_covariates(bags, self.task_type.encode_outcome(labels)[1], weights)
        return self

    def predict(self, X: Any) -> Floats:
        """Predict the target of each bag or, for a survival model, its risk.

        Parameters
        ----------
        X : Bags, or list of n_bags arrays or data frames

        Returns
        -------
        ndarray of shape (n_bags,)
        """
        return self.score_new_bags(self._check_covariates(X))


class BagRegressor(RegressorMixin, NumberPredictor):
    """The base class for scikit-learn regressors of bags, including those that you write.

    To write a regressor, implement `_fit(bags, y, weights)` and `_scores(bags)`. In `_fit`, `y`
    holds the targets. `_scores` returns the predictions as an array of shape (n_bags,). Everything
    else works as in `BagClassifier`.

    A feature value that is orders of magnitude beyond the other values of that feature is replaced
    by a typical value. The class attribute `huge_value_policy` controls this.

    Attributes
    ----------
    n_features_in_ : int
        The number of features of the training instances.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        The names of the features seen during `fit`, if they had names.

    Examples
    --------
    >>> import miltool
    >>> class SizeRegressor(miltool.BagRegressor):
    ...     def _fit(self, bags, y, weights):
    ...         self.per_instance_ = y.sum() / bags.n_instances
    ...
    ...     def _scores(self, bags):
    ...         return self.per_instance_ * bags.sizes
    >>> model = SizeRegressor().fit([[[0.0]], [[1.0], [2.0]]], [10.0, 20.0])
    >>> model.predict([[[0.0], [1.0], [2.0]]])
    array([30.])
    """

    task_type = REGRESSION
    huge_value_policy: OutlierPolicy | None = "taken as unknown"  # a capped one would dominate RMSE
