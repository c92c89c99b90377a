"""The base of every method for a numeric target."""

from typing import Any, Self

from numpy.typing import ArrayLike
from sklearn.base import RegressorMixin

from miltool.core.bags import Floats
from miltool.core.contract.predictor import BagPredictor
from miltool.core.inputs import as_bags
from miltool.core.outliers import OutlierPolicy
from miltool.core.tasks import REGRESSION


class NumberPredictor(BagPredictor):
    """A method whose prediction is its score."""

    def fit(
        self,
        X: Any,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
    ) -> Self:
        """Learn from bags, with y, weights and groups of shape (n_bags,)."""
        with self._fitting(as_bags(X, groups), y, sample_weight) as (bags, labels, weights):
            self._learn_from(bags, self._task.checked(labels)[1], weights)
        return self

    def predict(self, X: Any) -> Floats:
        """Each bag's number, shape (n_bags,)."""
        return self._bag_scores(self._with_its_covariates(X))


class BagRegressor(RegressorMixin, NumberPredictor):
    """A scikit-learn regressor of bags, and the base of your own.

    A subclass writes `_fit(bags, y, weights)`, where y holds the targets, and `_scores(bags)`,
    which gives the predictions in shape (n_bags,). The rest is as for `BagClassifier`.
    """

    _task = REGRESSION
    _huge_values: OutlierPolicy | None = (
        "taken as unknown"  # one far-off prediction would rule the RMSE
    )
