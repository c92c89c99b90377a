"""The base class of the bag methods of every task, with tuning, covariates and instance scores.

Scores are built in three layers. The hooks of a subclass, such as `_scores`, give raw scores for
*clean* bags, which are numeric and have nothing missing. The methods with "combined" in their names
wrap the hooks: they calibrate the scores, and a classifier overrides them to combine its
one-vs-rest models. `score_new_bags` takes new bags as they come, and adds the effect of any
*covariates*, which are values that describe a whole bag.

`singleton_scores` scores each instance as a bag of its own. The base class, `BagEstimator`,
provides the cleaning: `cleaner_` is the fitted preprocessing, and `call_hook` validates and cleans
new bags before it passes them to a hook. `bags.exceeds_load_limit` says that the bags have too many
values to load whole as float64. `bags.is_large` says that they also lie on disk or in float32; such
bags are cleaned in `chunks`. `cached` and `cached_by_model` share a result between the methods of
one fold of an experiment. `is_built_in` tells miltool's own classes and functions from a user's.
"""

from collections.abc import Iterable
from copy import copy
from dataclasses import replace
from functools import partial
from typing import Any, ClassVar, Literal, Protocol, Self, runtime_checkable

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.base import clone
from sklearn.utils.validation import check_is_fitted

from miltool.core.bags import Bags, Floats, Ints
from miltool.core.caching import cache_scope, cached, cached_by_model
from miltool.core.contract import inner_cv
from miltool.core.contract.covariate_model import CovariateModel
from miltool.core.contract.estimator import BagEstimator, BagTags
from miltool.core.contract.instance_scores import removal_scores, singleton_scores
from miltool.core.errors import ConfigError, DataError, quoted_list
from miltool.core.inputs import as_bags
from miltool.core.known_covariates import COVARIATES_UNUSED, KnownCovariates
from miltool.core.param_grids import expand_grid, format_choice
from miltool.core.params import HasFitPredictMeta, is_built_in
from miltool.core.scores import Objective
from miltool.core.tasks import Task, task_of_estimator

InstanceRule = Literal["alone", "removal"]


@runtime_checkable
class Method(Protocol, metaclass=HasFitPredictMeta):
    """The protocol of a bag method: any estimator that is fitted on a list of 2-D arrays.

    When a method is built from YAML, a parameter with this annotation takes the YAML of another
    method. In the example, `MINB` is a naive Bayes classifier of bags.

    Attributes
    ----------
    fit, predict : callable
        The two methods that an object needs to count as one, as `fit(bags, y)` and `predict(bags)`.

    Examples
    --------
    >>> import miltool
    >>> isinstance(miltool.MINB(), miltool.Method), isinstance("minb", miltool.Method)
    (True, False)
    """

    def fit(self, *args: Any, **kwargs: Any) -> Any: ...

    def predict(self, *args: Any, **kwargs: Any) -> Any: ...


class BagPredictor(BagEstimator):
    """The base of classifiers, regressors and survival models of bags.

    A subclass sets `task_type`, and writes the hooks `_fit` and `_scores`. A parameter given as
    `{"tune": [...]}` is tuned by inner cross-validation during `fit`. In the example, `MINB` is a
    naive Bayes classifier of bags, and `CCLLR` turns each bag into a vector of class-conditional
    log likelihood ratios.

    Attributes
    ----------
    chosen_ : str
        The setting that tuning chose, such as "C=10". Only if a parameter was tuned.

    Examples
    --------
    >>> import miltool
    >>> isinstance(miltool.MINB(), miltool.BagPredictor)
    True
    >>> isinstance(miltool.CCLLR(), miltool.BagPredictor)  # a transformer
    False
    """

    task_type: ClassVar[Task]  # classification, regression or survival
    untuned_params_: dict[str, Any] | None = None  # the parameters as given, if any were tuned
    _takes_covariates: ClassVar[bool] = False  # whether the hooks handle covariates themselves
    known_covariates_ = KnownCovariates()  # describes the covariates of training, if any
    _covariate_model: CovariateModel | None = None  # combines the scores with the covariates
    out_of_fold_scores_: Floats | None = None  # of the training bags, if a by-product of fit

    def bag_tags(self) -> BagTags:
        """Return what the estimator can do.

        Returns
        -------
        BagTags
            The estimator's tags. `task` is its task, `takes_weights` says whether it accepts bag
            weights, and `streams` says whether it can read bags from disk a few at a time.
            `poor_score` is True for a baseline that is not meant to learn.
        """
        # A user's method may learn for itself, and only start from a baseline.
        members = self.nested_estimators() if is_built_in(type(self)) else []
        are_poor = [
            part.bag_tags().poor_score for part in members if isinstance(part, BagPredictor)
        ]
        poor_score = self._poor_score or (bool(are_poor) and all(are_poor))
        return replace(super().bag_tags(), task=self.task_type.name, poor_score=poor_score)

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """Return the parameters as they were given, with any `{"tune": [...]}` in place.

        Parameters
        ----------
        deep : bool, default=True
            Whether to include the parameters of nested estimators.

        Returns
        -------
        dict
        """
        untuned = copy(self)._restore_grids() if self.untuned_params_ else self
        return BagEstimator.get_params(untuned, deep)

    def set_params(self, **params: Any) -> Self:
        """Set parameters, and forget what tuning chose.

        Parameters
        ----------
        **params : dict
            Those of a nested estimator are named as in `estimator__C`.

        Returns
        -------
        self
        """
        return BagEstimator.set_params(self._restore_grids(), **params)

    def instance_scores(self, X: Any, by: InstanceRule | None = None) -> list[Floats]:
        """Score how strongly each instance indicates the positive class, or a high outcome.

        With more than two classes, the score is for the class that is predicted for the bag.

        Parameters
        ----------
        X : Bags, or list of n_bags arrays or data frames
        by : {"alone", "removal"}, default=None
            How to score an instance. "alone" scores the instance as if it were a whole bag.
            "removal" measures how much the bag's score falls when the instance is removed. By
            default, the method's own instance scores are used if it has any, and "alone" is used
            otherwise.

        Returns
        -------
        list of n_bags ndarrays of shape (bag_size,)
        """
        hooks = {
            None: self._combined_instance_scores,
            "alone": lambda bags: singleton_scores(self.combined_scores, bags),
            "removal": self.combined_removal_scores,
        }
        if by not in hooks:
            raise ConfigError(f"by must be 'alone' or 'removal', not {by!r}.")
        bags = as_bags(X)  # `by_instance` below says that the hook scores instances, not bags
        return np.split(self.call_hook(hooks[by], bags, by_instance=True), bags.offsets[1:-1])

    def instances_alone(self) -> "BagPredictor":
        """Return a version of the fitted model that uses only the instances, without covariates.

        Covariates are values that describe a whole bag, such as the patient's age. Nothing is
        fitted again. The returned copy shares its fitted parts with this model, and predicts as if
        the method had been fitted without covariates.

        `Calibrated` and `Cutoff` are exceptions, because they adjust scores that already include
        the covariates. Their copy returns the unadjusted scores of the method that they wrap.

        Returns
        -------
        estimator
            A shallow copy, or the model itself if it was fitted without covariates.

        Examples
        --------
        >>> import miltool
        >>> import numpy as np
        >>> age, size = np.random.default_rng(0).normal(size=(2, 40, 1))
        >>> bags = miltool.Bags(size, sizes=[1] * 40, covariates=age)
        >>> model = miltool.MInDRegressor().fit(bags, (age + size).ravel())
        >>> model.needs_covariates, model.instances_alone().needs_covariates
        (True, False)
        """
        check_is_fitted(self)
        return self._without_covariates() if self.known_covariates_.names else self

    def _without_covariates(self) -> "BagPredictor":
        """Return a shallow copy that knows of no covariates."""
        alone = copy(self)
        alone.known_covariates_, alone._covariate_model = KnownCovariates(), None
        return alone

    def __getstate__(self) -> dict[str, Any]:
        """Return the state without `out_of_fold_scores_`, which only `fit` needs."""
        state = super().__getstate__()
        return {name: value for name, value in state.items() if name != "out_of_fold_scores_"}

    def _restore_grids(self) -> Self:
        """Replace each tuned value by the `{"tune": [...]}` that was given. Return self."""
        if params := self.__dict__.pop("untuned_params_", None):
            self.__dict__.update(params)
            del self.chosen_
        return self

    def _candidates(self) -> list[tuple[str, Self]]:
        """Return a description and an estimator for each combination of the values to tune.

        If nothing is to be tuned, the only candidate is this estimator itself.
        """
        grid = expand_grid(self, "tune", type(self).__name__)  # the name is for error messages
        return [(format_choice(choice), method) for choice, method in grid]

    def _tune(self, bags: Bags, y: NDArray[Any], weights: Floats) -> Self:
        """Give each parameter that is `{"tune": [...]}` its best value.

        Return an estimator with those values, whose clones will not tune again. If there is nothing
        to tune, return `self`.
        """
        candidates = self._candidates()
        if candidates[0][1] is self:
            return self
        params = self.get_params(deep=False)
        self.chosen_, best = inner_cv.best_candidate(candidates, bags, y, weights)
        self.__dict__.update(clone(best).get_params(deep=False))
        self.untuned_params_ = params
        return best

    def _fit_with_covariates(self, bags: Bags, y: NDArray[Any], weights: Floats) -> None:
        """Tune and fit the method, then a model of its out-of-fold scores and any covariates.

        If the method did not keep such scores, inner cross-validation computes them: with fewer
        folds (`QUICK_FOLDS`) if the data is large. `rows` are the indices of the bags that have a
        score. `bags.groups` marks the bags that must share a fold, such as one patient's.
        """
        covariates, self._covariate_model = bags.covariates, None
        self.known_covariates_ = KnownCovariates.from_table(covariates)
        if covariates is None or self._takes_covariates:
            self._fit_combined(self._tune(bags, y, weights), bags, y, weights)
            return
        instances_only = cached(bags, "without covariates", lambda: bags.with_covariates(None))
        tuned = self._tune(instances_only, y, weights)
        self._fit_combined(tuned, instances_only, y, weights)
        rows, scores = np.arange(len(y)), self.out_of_fold_scores_
        if scores is None:
            rows, scores = inner_cv.stack_scores(self._fit_inner_folds(instances_only, y, weights))
        table, scores = covariates.iloc[rows], scores.reshape(len(rows), -1)
        groups, objective = bags[rows].groups, self.threshold_objective()
        self._covariate_model = CovariateModel(
            self.task_type, table, scores, y[rows], weights[rows], groups, objective
        )

    def _fit_inner_folds(
        self, bags: Bags, y: NDArray[Any], weights: Floats
    ) -> Iterable[inner_cv.FittedFold]:
        """Fit clones of this fitted method in inner folds, with the values that tuning chose."""
        tuned = copy(self)
        tuned.untuned_params_ = None
        return inner_cv.fit_folds(tuned, bags, y, weights, inner_cv.n_folds_for(bags))

    def _check_covariates(self, X: Any) -> Bags:
        """Return X as `Bags`, and raise if they lack the covariates that the model needs."""
        bags = as_bags(X)
        if self.needs_covariates and bags.covariates is None:
            names = quoted_list(self.known_covariates_.names)
            raise DataError(
                f"the model needs the covariates {names}; read the bags with `covariates=`, or "
                "write Bags(..., covariates=)."
            )
        return bags

    @property
    def needs_covariates(self) -> bool:
        """Whether the method was fitted with covariates, and they have a part in its scores."""
        is_used = self._takes_covariates or self._has_covariate_effect
        return is_used and bool(self.known_covariates_.names)

    @property
    def _has_covariate_effect(self) -> bool:
        """Whether the covariate model found the covariates useful, and so adjusts the scores."""
        return self._covariate_model is not None and self._covariate_model.is_used

    def score_new_bags(self, bags: Bags) -> Floats:
        """Return the final scores of new, uncleaned bags, from their instances and covariates."""
        method_scores = partial(self.call_hook, self.combined_scores, bags)
        if not (self._covariate_model and self._has_covariate_effect):
            return method_scores()
        # Bags that differ only in their covariates share one offsets array, so it keys the cache.
        scores = cached_by_model(self, bags.offsets, method_scores)
        return self._covariate_model.scores(bags.covariates, scores + self._method_thresholds())

    def _method_thresholds(self) -> Floats | float:
        """Return what `combined_scores` subtracts from the log odds, to put the threshold at 0."""
        return 0.0

    def decision_thresholds(self) -> Floats | float:
        """Return what `score_new_bags` subtracts from the log odds, to put the threshold at 0."""
        if self._covariate_model and self._has_covariate_effect:
            return self._covariate_model.thresholds
        return self._method_thresholds()

    def embed_new_bags(self, bags: Bags) -> pd.DataFrame | None:
        """Return the vector of each new, uncleaned bag, or None if the method makes none."""
        with cache_scope(False):  # no caching
            chunks = bags.chunks() if bags.is_large else [bags]
            parts = (self._combined_embeddings(self.cleaner_.clean(chunk)) for chunk in chunks)
            first = next(parts)
            return None if first is None else pd.concat([first, *parts], ignore_index=True)

    def fit_remarks(self) -> list[str]:
        """Return sentences that tell the user what the fit chose, and if covariates are used."""
        if self._covariate_model is None:
            return self._remarks()
        used = "The covariates helped, so the model uses them."
        return [*self._remarks(), used if self._has_covariate_effect else COVARIATES_UNUSED]

    def check_settings(self) -> None:
        """Check the parameters, and raise if a nested estimator is for another task.

        A user's method is spared the second check, since a classifier may well be made of
        regressors, as in boosting.
        """
        super().check_settings()
        for member in self.nested_estimators() if is_built_in(type(self).__init__) else ():
            task = task_of_estimator(member) or self.task_type
            if task is not self.task_type:
                problem = f"{type(member).__name__} is a {task.estimator_type}"
                expected = f"{type(self).__name__} is for {self.task_type.name}"
                raise ConfigError(f"{problem}, but {expected}.")

    def _fit(self, bags: Bags, y: NDArray[Any], weights: Floats) -> None:
        """Learn from clean bags. y holds class codes, targets or survival records."""
        raise NotImplementedError(f"{type(self).__name__} must define _fit(bags, y, weights).")

    def _scores(self, bags: Bags) -> Floats:
        """Return a score for each bag.

        A classifier's score is above 0 for the positive class. A regressor's score is the predicted
        target, and a survival model's score is the risk.
        """
        raise NotImplementedError(f"{type(self).__name__} must define _scores(bags).")

    def _instance_scores(self, bags: Bags) -> Floats:
        """Return a score for each instance. A method with a model of instances overrides this."""
        return singleton_scores(lambda batch: self.calibrate_scores(self._scores(batch)), bags)

    def _instance_scores_by_class(self, bags: Bags) -> Floats | None:
        """Return scores of shape (n_instances, n_classes), if one model gives them all."""
        return None

    def _leave_one_out_scores(self, bag: Bags) -> Floats | None:
        """Return one bag's score without each instance in turn, if there is a shortcut to that."""
        return None

    def _feature_scores(self, bags: Bags) -> Floats | None:
        """Return what each feature adds to a score, as (n_bags, n_features), if that is known."""
        return None

    def _bag_embedding(self, bags: Bags) -> pd.DataFrame | None:
        """Return a row for each bag, if the method makes one vector of a bag."""
        return None

    def threshold_objective(self) -> Objective | None:
        """Return the metric for which the decision threshold is chosen, if one is chosen."""
        return None

    def calibrate_scores(self, scores: Floats) -> Floats:
        """Return the scores that the user sees, given the raw scores of `_scores`."""
        return scores

    def _remarks(self) -> list[str]:
        """Return sentences that tell the user what the fit chose."""
        return []

    def _fit_sample(self, bags: Bags, y: Ints, draws: Ints) -> Floats:
        """Fit on `bags[draws]`, and return the scores of all the bags.

        This is one round of boosting by resampling. A subclass may override it to reuse work.
        """
        sample = bags[draws]
        if sample.groups is None:
            sample.groups = draws  # or inner folds would test on copies of their training bags
        self._clone_parameters()
        self._fit(sample, y[draws], np.ones(len(draws)))
        return self._scores(bags)

    def _fit_weighted(self, bags: Bags, y: Ints, weights: Floats) -> Floats:
        """Fit on the weighted bags, and return their scores.

        This is one round of boosting by reweighting. A subclass may override it to reuse work.
        """
        self._clone_parameters()
        self._fit(bags, y, weights)
        return self._scores(bags)

    def _clone_parameters(self) -> None:
        """Give a user's method its own copies of its parameters.

        Boosting makes the model of each round as a shallow copy, so the rounds share their
        parameters. A user's method may fit a parameter, such as a nested estimator, in place.
        """
        if not is_built_in(type(self)):
            self.set_params(**clone(self.get_params(deep=False), safe=False))

    def _fit_combined(self, tuned: Self, bags: Bags, y: NDArray[Any], weights: Floats) -> None:
        """Fit the whole method. `tuned` is an estimator to clone, should further fits be needed."""
        self._fit(bags, y, weights)

    def _combined_embeddings(self, bags: Bags) -> pd.DataFrame | None:
        return self._bag_embedding(bags)

    def combined_scores(self, bags: Bags) -> Floats:
        return self.calibrate_scores(np.asarray(self._scores(bags), dtype=float))

    def _combined_instance_scores(self, bags: Bags) -> Floats:
        return self._instance_scores(bags)

    def combined_removal_scores(self, bags: Bags) -> Floats:
        """Return for each instance how far its bag's score falls without it."""
        return removal_scores(self._scores, self._leave_one_out_scores, self.calibrate_scores, bags)

    def combined_feature_scores(self, bags: Bags) -> Floats | None:
        return self._feature_scores(bags)
