"""What the methods of every task have in common."""

from copy import copy
from dataclasses import replace
from typing import Any, ClassVar, Literal, Protocol, Self, runtime_checkable

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.base import clone

from miltool.core.bags import Bags, Floats, Ints
from miltool.core.contract.choosing import INNER_FOLDS, QUICK_FOLDS, best_of, held_out_scores
from miltool.core.contract.covariates import CovariateModel
from miltool.core.contract.estimator import BagEstimator, BagTags
from miltool.core.contract.hooks import is_built_in
from miltool.core.contract.instance_scores import by_removal, scores_alone
from miltool.core.covariates import COVARIATES_UNUSED, KnownCovariates
from miltool.core.errors import ConfigError, DataError, listing
from miltool.core.grids import expand, setting_of
from miltool.core.inputs import as_bags
from miltool.core.params import FitsAndPredicts
from miltool.core.scores import Objective
from miltool.core.sharing import shared, shared_answer, sharing
from miltool.core.tasks import Task, task_of_estimator

InstanceRule = Literal["alone", "removal"]


@runtime_checkable
class Method(Protocol, metaclass=FitsAndPredicts):
    """Any estimator over a list of arrays. As an annotation, it has YAML fill in a bag method."""

    def fit(self, *args: Any, **kwargs: Any) -> Any: ...

    def predict(self, *args: Any, **kwargs: Any) -> Any: ...


class BagPredictor(BagEstimator):
    """In `_fit`, y is as its task's `checked` gives it."""

    _task: ClassVar[Task]
    _to_tune: dict[str, Any] | None = None  # the parameters as given, while the chosen stand in
    _takes_covariates: ClassVar[bool] = False  # into its hooks; otherwise they join its scores
    _known_covariates = KnownCovariates()
    _covariate_model: CovariateModel | None = None
    _out_of_fold: Floats | None = None  # as `held_out_scores` gives them, if `_fit` has them

    def bag_tags(self) -> BagTags:
        """The task, and whether it takes weights and streams bags from disk."""
        return replace(super().bag_tags(), task=self._task.name)

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        return BagEstimator.get_params(copy(self)._as_given() if self._to_tune else self, deep)

    def set_params(self, **params: Any) -> Self:
        return BagEstimator.set_params(self._as_given(), **params)

    def instance_scores(self, X: Any, by: InstanceRule | None = None) -> list[Floats]:
        """For each bag, how strongly each instance speaks for the positive class or a high target.

        With more than two classes: for the class predicted for the bag.

        Parameters
        ----------
        by : "alone" or "removal", optional
            The instance's score as a bag of its own, or how far its bag's score falls without it.
            By default the method's own model of instances if it has one, and else "alone".
        """
        hooks = {
            None: self._all_instance_scores,
            "alone": lambda bags: scores_alone(self._all_scores, bags),
            "removal": self._all_removal_scores,
        }
        if by not in hooks:
            raise ConfigError(f"by must be 'alone' or 'removal', not {by!r}.")
        bags = as_bags(X)
        return np.split(self._ask(hooks[by], bags, by_instance=True), bags.offsets[1:-1])

    def __getstate__(self) -> dict[str, Any]:
        """Leave out the training bags' scores, which only `fit` needs."""
        return {name: one for name, one in super().__getstate__().items() if name != "_out_of_fold"}

    def _as_given(self) -> Self:
        if given := self.__dict__.pop("_to_tune", None):
            self.__dict__.update(given)
            del self.chosen_
        return self

    def _candidates(self) -> list[tuple[str, Self]]:
        grid = expand(self, "tune", type(self).__name__)
        return [(setting_of(choice), method) for choice, method in grid]

    def _tuned(self, bags: Bags, y: NDArray[Any], weights: Floats) -> Self:
        """Give each parameter that is `{"tune": [...]}` its best value. Returns one to clone."""
        if (candidates := self._candidates())[0][1] is self:
            return self
        given = self.get_params(deep=False)
        self.chosen_, best = best_of(candidates, bags, y, weights)
        self.__dict__.update(clone(best).get_params(deep=False), _to_tune=given)
        return best

    def _learn_from(self, bags: Bags, y: NDArray[Any], weights: Floats) -> None:
        """Tune, fit, and weigh any covariates against the scores of held-out bags."""
        table, self._covariate_model = bags.covariates, None
        self._known_covariates = KnownCovariates.of(table)
        if table is None or self._takes_covariates:
            self._fit_all(self._tuned(bags, y, weights), bags, y, weights)
            return
        bare = shared(bags, "without covariates", lambda: bags._with_covariates(None))
        self._fit_all(settled := self._tuned(bare, y, weights), bare, y, weights)
        rows, scores = np.arange(len(y)), self._out_of_fold
        if scores is None:
            folds = QUICK_FOLDS if bags._is_many else INNER_FOLDS
            rows, scores = held_out_scores(settled, bare, y, weights, folds)
        self._covariate_model = CovariateModel(
            self._task,
            table.iloc[rows],
            scores.reshape(len(rows), -1),
            y[rows],
            weights[rows],
            None if bags.groups is None else bags.groups[rows],
            self._threshold_aim(),
        )

    def _with_its_covariates(self, X: Any) -> Bags:
        bags = as_bags(X)
        if self._needs_covariates and bags.covariates is None:
            names = listing(self._known_covariates.names)
            raise DataError(
                f"the model needs the covariates {names}; read the bags with `covariates=`, or "
                "write Bags(..., covariates=)."
            )
        return bags

    @property
    def _needs_covariates(self) -> bool:
        """Whether it was fitted with covariates, and they have a part in its scores."""
        is_used = self._takes_covariates or self._joins_covariates
        return is_used and bool(self._known_covariates.names)

    @property
    def _joins_covariates(self) -> bool:
        return self._covariate_model is not None and self._covariate_model.is_used

    def _bag_scores(self, bags: Bags) -> Floats:
        """Of new bags, from their instances and their covariates."""
        if not (self._covariate_model and self._joins_covariates):
            return self._ask(self._all_scores, bags)
        # Bags that differ only in their covariates have the very same offsets.
        own = shared_answer(self, bags.offsets, lambda: self._ask(self._all_scores, bags))
        return self._covariate_model.scores(bags.covariates, own + self._own_thresholds())

    def _own_thresholds(self) -> Floats | float:
        """Give what `_all_scores` takes from the log odds, to meet the threshold's aim at 0."""
        return 0.0

    def _thresholds(self) -> Floats | float:
        """Give the same for `_bag_scores`."""
        if self._covariate_model and self._joins_covariates:
            return self._covariate_model.thresholds
        return self._own_thresholds()

    def _embedded(self, bags: Bags) -> pd.DataFrame | None:
        """Of new bags, what `_bag_embedding` gives."""
        with sharing(False):
            chunks = bags.chunks() if bags.is_large else [bags]
            parts = (self._all_embeddings(self.cleaner_.clean(chunk)) for chunk in chunks)
            first = next(parts)
            return None if first is None else pd.concat([first, *parts], ignore_index=True)

    def _all_remarks(self) -> list[str]:
        if self._covariate_model is None:
            return self._remarks()
        use = "The covariates join the score." if self._joins_covariates else COVARIATES_UNUSED
        return [*self._remarks(), use]

    def _check_settings(self) -> None:
        super()._check_settings()
        # A user's classifier may well be made of regressors, as boosting is.
        for member in self._nested() if is_built_in(type(self).__init__) else ():
            if (task := task_of_estimator(member) or self._task) is not self._task:
                theirs = f"{type(member).__name__} is a {task.estimator_type}"
                raise ConfigError(f"{theirs}, but {type(self).__name__} is for {self._task.name}.")

    def _fit(self, bags: Bags, y: NDArray[Any], weights: Floats) -> None:
        raise NotImplementedError(f"{type(self).__name__} must define _fit(bags, y, weights).")

    def _scores(self, bags: Bags) -> Floats:
        """Shape (n_bags,): above 0 for a positive bag, or the predicted target."""
        raise NotImplementedError(f"{type(self).__name__} must define _scores(bags).")

    def _instance_scores(self, bags: Bags) -> Floats:
        """Shape (n_instances,). A method that scores instances itself overrides this."""
        return scores_alone(lambda some: self._calibrated(self._scores(some)), bags)

    def _instance_scores_by_class(self, bags: Bags) -> Floats | None:
        """Shape (n_instances, n_classes), for a method with one model of them for many classes."""
        return None

    def _scores_without_each(self, bag: Bags) -> Floats | None:
        """One bag's score less each of its instances in turn, where there is a shortcut to it."""
        return None

    def _feature_scores(self, bags: Bags) -> Floats | None:
        """Shape (n_bags, n_features), for a method that can tell what each feature adds."""
        return None

    def _bag_embedding(self, bags: Bags) -> pd.DataFrame | None:
        """A row for each bag, for a method that makes one vector of it."""
        return None

    def _threshold_aim(self) -> Objective | None:
        """What the threshold was set for, if the method sets one."""
        return None

    def _calibrated(self, scores: Floats) -> Floats:
        """Turn what the hooks give for bags into the scores that the user sees."""
        return scores

    def _remarks(self) -> list[str]:
        """What the fit chose that a user should be told, in sentences."""
        return []

    def _fit_sample(self, bags: Bags, y: Ints, draws: Ints) -> Floats:
        """Fit on `bags[draws]` and score all the bags: a round of boosting, open to shortcuts."""
        sample = bags[draws]
        if sample.groups is None:
            sample.groups = draws  # or inner folds would test on copies of their training bags
        self._unshare_parameters()
        self._fit(sample, y[draws], np.ones(len(draws)))
        return self._scores(bags)

    def _fit_weighted(self, bags: Bags, y: Ints, weights: Floats) -> Floats:
        """Fit and score the same bags: a round of boosting by reweighting, open to shortcuts."""
        self._unshare_parameters()
        self._fit(bags, y, weights)
        return self._scores(bags)

    def _unshare_parameters(self) -> None:
        """The rounds' models are shallow copies, and a user's may fit its parameter in place."""
        if not is_built_in(type(self)):
            self.set_params(**clone(self.get_params(deep=False), safe=False))

    # A classifier overrides these, to join its models of each class against the rest.

    def _fit_all(self, settled: Self, bags: Bags, y: NDArray[Any], weights: Floats) -> None:
        self._fit(bags, y, weights)

    def _all_embeddings(self, bags: Bags) -> pd.DataFrame | None:
        return self._bag_embedding(bags)

    def _all_scores(self, bags: Bags) -> Floats:
        return self._calibrated(np.asarray(self._scores(bags), dtype=float))

    def _all_instance_scores(self, bags: Bags) -> Floats:
        return self._instance_scores(bags)

    def _all_removal_scores(self, bags: Bags) -> Floats:
        return by_removal(self._scores, self._scores_without_each, self._calibrated, bags)

    def _all_feature_scores(self, bags: Bags) -> Floats | None:
        return self._feature_scores(bags)
