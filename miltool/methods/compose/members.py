"""Helpers for methods that contain other bag methods, which are called their members.

`as_method` adapts a foreign estimator, one that is not built on miltool's base classes, so that it
can be a member. `fit_member` fits a copy of a member. `Wrapper` is the base of the meta-estimators
that have exactly one member.

A *hook* is a method, such as `_fit` or `_scores`, that miltool's base classes call with bags that
their `cleaner_` has made numeric and complete. A `Task` is classification, regression or survival,
and a method's `task_type` says which it is for. A *covariate* describes a whole bag.

A method's `score_new_bags` and `embed_new_bags` take bags that are not cleaned yet. Its methods
named `combined` take cleaned bags, and join the results of any one-vs-rest models.
"""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.base import clone

from miltool.core.bags import Bags, Floats
from miltool.core.contract.classifier import BagClassifier
from miltool.core.contract.hooks import check_bag_scores
from miltool.core.contract.predictor import BagPredictor, Method
from miltool.core.contract.regressor import BagRegressor
from miltool.core.contract.survival import BagSurvival
from miltool.core.errors import ConfigError
from miltool.core.scores import Objective
from miltool.core.tasks import Task
from miltool.learners.fitting import fit_clone, predict_probabilities, predict_scores


class _Foreign(BagPredictor):
    """An adapter that gives miltool's interface to another estimator of bags, such as a Pipeline.

    The wrapped `estimator` gets a list with one array of shape (n_instances, n_features) for each
    bag. Its fitted copy is `estimator_`.
    """

    def __init__(self, estimator: Method) -> None:
        self.estimator = estimator

    def _fit(self, bags: Bags, y: NDArray[Any], weights: Floats) -> None:
        """Fit a copy, and explain the usual failure: an estimator that expects single rows."""
        X, groups = _copy_to_arrays(bags), bags.groups
        try:
            self.estimator_ = fit_clone(self.task_type, self.estimator, X, y, weights, groups)
        except ValueError as error:
            raise ConfigError(
                f"{type(self.estimator).__name__} failed on a list of bags: {error} If it learns "
                "from single rows, put it inside a method, as in BagStatistics(learner)."
            ) from error

    def _scores(self, bags: Bags) -> Floats:
        """Return the estimator's scores, after checking that they have one row for each bag."""
        scores = predict_scores(self.estimator_, _copy_to_arrays(bags))
        return check_bag_scores(scores, self, bags, type(self.estimator).__name__)


class ForeignRegressor(_Foreign, BagRegressor):
    """The adapter for a foreign regressor of bags."""


class ForeignSurvival(_Foreign, BagSurvival):
    """The adapter for a foreign survival model of bags."""


class ForeignClassifier(_Foreign, BagClassifier):
    """The adapter for a foreign classifier of bags."""

    def _scores(self, bags: Bags) -> Floats:
        """Return scores that are above 0 for a positive bag."""
        scores = super()._scores(bags)
        classifier_attributes = ("decision_function", "predict_proba", "classes_")
        if any(hasattr(self.estimator_, name) for name in classifier_attributes):
            return scores
        return 2 * scores - 1  # they are what `predict` gave: the labels 0 and 1

    def _proba(self, bags: Bags) -> Floats:
        """Return the estimator's probabilities if it has any, and otherwise those of its scores."""
        if hasattr(self.estimator_, "predict_proba"):
            return predict_probabilities(self.estimator_, _copy_to_arrays(bags))
        return super()._proba(bags)


def as_method(estimator: Any, task: Task) -> Any:
    """Return the estimator itself if it is built on miltool, or else wrapped for the task."""
    if isinstance(estimator, BagPredictor):
        return estimator
    adapters = {adapter.task_type.name: adapter for adapter in _Foreign.__subclasses__()}
    return adapters[task.name](estimator)


def fit_member(task: Task, estimator: Any, bags: Bags, y: NDArray[Any], weights: Floats) -> Any:
    """Return a fitted copy of a bag method. The last three arguments are those of a `_fit` hook."""
    return clone(as_method(estimator, task)).fit(bags, y, weights)


class Wrapper(BagPredictor):
    """The base of a meta-estimator that delegates its predictions to one fitted bag method.

    A subclass sets `estimator_` in `_fit`. If that method is to see other bags than the ones given,
    such as fewer features or fewer instances, the subclass overrides `_transform_bags`. The other
    hooks below pass each request on to the member.
    """

    _multiclass = True  # the member gets all the classes at once, and not one against the rest
    _streams = True  # it can read bags that are too large for memory, if its member can
    estimator_: Any

    def _transform_bags(self, bags: Bags) -> Bags:
        """Return the bags as `estimator_` is to see them."""
        return bags

    def _transform_features(self, bags: Bags) -> Bags:
        """Do as `_transform_bags` does, but keep every instance, so that each can get a score."""
        return self._transform_bags(bags)

    def _scores(self, bags: Bags) -> Floats:
        """Return the member's score for each bag."""
        return self.estimator_.score_new_bags(self._transform_bags(bags))

    def _proba(self, bags: Bags) -> Floats:
        """Return the member's class probabilities."""
        return self.estimator_.predict_proba(self._transform_bags(bags))

    def _instance_scores(self, bags: Bags) -> Floats:
        """Return the member's score for each instance, in one array for all the bags."""
        return np.concatenate(self.estimator_.instance_scores(self._transform_features(bags)))

    def _instance_scores_by_class(self, bags: Bags) -> Floats | None:
        """Return the member's instance scores for every class, or None if it has none."""
        cleaned = self.estimator_.cleaner_.clean(self._transform_features(bags))
        return self.estimator_._instance_scores_by_class(cleaned)

    def combined_removal_scores(self, bags: Bags) -> Floats:
        """Return how far each bag's score falls without each of its instances."""
        transformed = self._transform_features(bags)
        return np.concatenate(self.estimator_.instance_scores(transformed, "removal"))

    def _feature_scores(self, bags: Bags) -> Floats | None:
        """Return what each feature adds to each bag's score, or None if the member cannot tell."""
        cleaned = self.estimator_.cleaner_.clean(self._transform_bags(bags))
        return self.estimator_.combined_feature_scores(cleaned)

    def _remarks(self) -> list[str]:
        """Return the member's sentences for the user on what its fit chose."""
        return self.estimator_.fit_remarks()

    @property
    def needs_covariates(self) -> bool:
        """Whether new bags must have covariates.

        The member decides if this class passes covariates on to it (`_takes_covariates`) and the
        training bags had any (`known_covariates_`).
        """
        if self._takes_covariates and self.known_covariates_.names:
            return bool(self.estimator_.needs_covariates)
        return super().needs_covariates

    def _without_covariates(self) -> BagPredictor:
        """Return a copy that needs no covariates, and leaves out what was fitted on their effect.

        A wrapper that passes them on has adjusted the member's scores with that effect in them, and
        the adjustment does not suit the scores without it.
        """
        alone: Any = super()._without_covariates()
        if not self._takes_covariates:
            return alone
        if self.needs_covariates:
            state, alone = vars(alone), _Unadjusted(self.get_params(deep=False)["estimator"])
            vars(alone).update(state)
        alone.estimator_ = self.estimator_.instances_alone()
        return alone

    def _method_thresholds(self) -> Floats | float:
        """Return the decision threshold, in log odds, that the member subtracts from its scores."""
        return self.estimator_.decision_thresholds()

    def threshold_objective(self) -> Objective | None:
        """Return the metric that the member's decision threshold was set for, if any."""
        return self.estimator_.threshold_objective()

    def _bag_embedding(self, bags: Bags) -> pd.DataFrame | None:
        """Return the member's vector for each bag, or None if it makes none."""
        return self.estimator_.embed_new_bags(self._transform_bags(bags))


class _Unadjusted(Wrapper, BagClassifier):
    """A classifier that gives its member's answers as they are, under its own labels."""

    def __init__(self, estimator: Method) -> None:
        self.estimator = estimator

    def _fit(self, bags: Bags, y: NDArray[Any], weights: Floats) -> None:
        self.estimator_ = fit_member(self.task_type, self.estimator, bags, y, weights)


def _copy_to_arrays(bags: Bags) -> list[Floats]:
    """Return a copy of each bag's instances, which a foreign estimator is free to modify."""
    return [bag.copy() for bag in bags]
