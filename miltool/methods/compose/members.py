"""Makes a bag method of any estimator over a list of arrays, and fits the members of a method."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.base import clone

from miltool.core.bags import Bags, Floats
from miltool.core.contract.classifier import BagClassifier
from miltool.core.contract.hooks import bag_scores
from miltool.core.contract.predictor import BagPredictor, Method
from miltool.core.contract.regressor import BagRegressor
from miltool.core.contract.survival import BagSurvival
from miltool.core.errors import ConfigError
from miltool.core.scores import Objective
from miltool.core.tasks import Task
from miltool.learners.interface import fit_copy, proba_of, scores_of


class _Foreign(BagPredictor):
    """An estimator that is not built on miltool, such as a Pipeline. It gets a list of arrays."""

    def __init__(self, estimator: Method) -> None:
        self.estimator = estimator

    def _fit(self, bags: Bags, y: NDArray[Any], weights: Floats) -> None:
        arrays = _arrays(bags)
        try:
            self.estimator_ = fit_copy(self._task, self.estimator, arrays, y, weights, bags.groups)
        except ValueError as error:
            raise ConfigError(
                f"{type(self.estimator).__name__} failed on a list of bags: {error} If it learns "
                "from single rows, put it inside a method, as in BagStatistics(learner)."
            ) from error

    def _scores(self, bags: Bags) -> Floats:
        scores = scores_of(self.estimator_, _arrays(bags))
        return bag_scores(scores, self, bags, type(self.estimator).__name__)


class ForeignRegressor(_Foreign, BagRegressor):
    pass


class ForeignSurvival(_Foreign, BagSurvival):
    pass


class ForeignClassifier(_Foreign, BagClassifier):
    def _scores(self, bags: Bags) -> Floats:
        scores = super()._scores(bags)
        has_scores = ("decision_function", "predict_proba", "classes_")
        return scores if any(hasattr(self.estimator_, n) for n in has_scores) else 2 * scores - 1

    def _proba(self, bags: Bags) -> Floats:
        if hasattr(self.estimator_, "predict_proba"):
            return proba_of(self.estimator_, _arrays(bags))
        return super()._proba(bags)


def as_method(estimator: Any, task: Task) -> Any:
    if isinstance(estimator, BagPredictor):
        return estimator
    return next(kind for kind in _Foreign.__subclasses__() if kind._task is task)(estimator)


def fit_member(task: Task, estimator: Any, bags: Bags, y: NDArray[Any], weights: Floats) -> Any:
    """A fitted copy. The last three arguments are those of a `_fit` hook."""
    return clone(as_method(estimator, task)).fit(bags, y, weights)


class Wrapper(BagPredictor):
    """A method that leaves its answers to `estimator_`, which sees the bags through `_view`."""

    _multiclass = True
    _streams = True
    estimator_: Any

    def _view(self, bags: Bags) -> Bags:
        return bags

    def _whole_view(self, bags: Bags) -> Bags:
        """A view that keeps every instance, for scoring those."""
        return self._view(bags)

    def _scores(self, bags: Bags) -> Floats:
        return self.estimator_._bag_scores(self._view(bags))

    def _proba(self, bags: Bags) -> Floats:
        return self.estimator_.predict_proba(self._view(bags))

    def _instance_scores(self, bags: Bags) -> Floats:
        return np.concatenate(self.estimator_.instance_scores(self._whole_view(bags)))

    def _instance_scores_by_class(self, bags: Bags) -> Floats | None:
        inner = self.estimator_
        return inner._instance_scores_by_class(inner.cleaner_.clean(self._whole_view(bags)))

    def _all_removal_scores(self, bags: Bags) -> Floats:
        return np.concatenate(self.estimator_.instance_scores(self._whole_view(bags), "removal"))

    def _feature_scores(self, bags: Bags) -> Floats | None:
        inner = self.estimator_
        return inner._all_feature_scores(inner.cleaner_.clean(self._view(bags)))

    def _remarks(self) -> list[str]:
        return self.estimator_._all_remarks()

    @property
    def _needs_covariates(self) -> bool:
        if self._takes_covariates and self._known_covariates.names:
            return bool(self.estimator_._needs_covariates)
        return super()._needs_covariates

    def _own_thresholds(self) -> Floats | float:
        return self.estimator_._thresholds()

    def _threshold_aim(self) -> Objective | None:
        return self.estimator_._threshold_aim()

    def _bag_embedding(self, bags: Bags) -> pd.DataFrame | None:
        return self.estimator_._embedded(self._view(bags))


def _arrays(bags: Bags) -> list[Floats]:
    """Copies, which the estimator is free to change."""
    return [bag.copy() for bag in bags]
