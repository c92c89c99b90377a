"""Makes a bag method of any estimator over a list of arrays, and fits the members of a method."""

import re
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import clone

from miltool.core.bags import Bags, Floats
from miltool.core.contract.classifier import BagClassifier
from miltool.core.contract.hooks import bag_scores
from miltool.core.contract.predictor import BagPredictor, Method
from miltool.core.contract.regressor import BagRegressor
from miltool.core.errors import ConfigError
from miltool.core.folds import is_numeric
from miltool.core.params import Task
from miltool.learners.interface import fit_copy, proba_of, scores_of


class _Foreign(BagPredictor):
    """An estimator that is not built on miltool, such as a Pipeline. It gets a list of arrays."""

    def __init__(self, estimator: Method) -> None:
        self.estimator = estimator

    def _fit(self, bags: Bags, y: NDArray[Any], weights: Floats) -> None:
        try:
            self.estimator_ = fit_copy(self.estimator, _arrays(bags), y, weights, bags.groups)
        except ValueError as error:
            if not re.search("array element with a sequence|array with dim 3", str(error)):
                raise
            raise ConfigError(
                f"{type(self.estimator).__name__} cannot fit a list of bags. A learner of single "
                "rows goes inside a method, as in BagStatistics(learner) or MIWrapper(learner)."
            ) from error

    def _scores(self, bags: Bags) -> Floats:
        scores = scores_of(self.estimator_, _arrays(bags))
        return bag_scores(scores, self, bags, type(self.estimator).__name__)


class ForeignRegressor(_Foreign, BagRegressor):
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
    return (ForeignRegressor if task == "regression" else ForeignClassifier)(estimator)


def fit_member(estimator: Any, bags: Bags, y: NDArray[Any], weights: Floats) -> Any:
    """A fitted copy. The arguments are those of a `_fit` hook."""
    method = as_method(estimator, "regression" if is_numeric(y) else "classification")
    return clone(method).fit(bags, y, weights)


class Wrapper(BagPredictor):
    """A method that leaves its answers to `estimator_`, which sees the bags through `_view`."""

    _multiclass = True
    _streams = True
    estimator_: Any

    def _view(self, bags: Bags) -> Bags:
        return bags

    def _scores(self, bags: Bags) -> Floats:
        return self.estimator_._ask(self.estimator_._all_scores, self._view(bags))

    def _proba(self, bags: Bags) -> Floats:
        return self.estimator_.predict_proba(self._view(bags))

    def _instance_scores(self, bags: Bags) -> Floats:
        return np.concatenate(self.estimator_.instance_scores(self._view(bags)))

    def _all_removal_scores(self, bags: Bags) -> Floats:
        return np.concatenate(self.estimator_.instance_scores(self._view(bags), "removal"))

    def _feature_scores(self, bags: Bags) -> Floats | None:
        return self.estimator_._all_feature_scores(self._view(bags))

    def _remarks(self) -> list[str]:
        return self.estimator_._remarks()


def _arrays(bags: Bags) -> list[Floats]:
    """Copies, which the estimator is free to change."""
    return [bag.copy() for bag in bags]
