"""Stacking: a learner that weighs the verdicts of several bag methods."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.linear_model import LinearRegression, LogisticRegression

from miltool.core.bags import Bags, Floats
from miltool.core.contract.classifier import BagClassifier
from miltool.core.contract.regressor import BagRegressor
from miltool.core.errors import DataError
from miltool.core.folds import inner_folds
from miltool.core.params import Folds, Seed, with_constructor
from miltool.core.sharing import sharing
from miltool.learners.interface import Learner, fit_learner, proba_of, scores_of
from miltool.methods.ensemble.vote import Committee, Members, members_instance_scores
from miltool.numeric.scaling import standard_targets


@with_constructor
class _Stacking(Committee):
    """Learn how to combine bag methods, from their verdicts on training bags held out from them.

    Wolpert, "Stacked generalization", Neural Networks 1992. The MICCLLR paper proposes it as the
    step after its vote.

    Parameters
    ----------
    estimators : list of bag methods, optional
        By default those of `vote`.
    final_estimator : learner, optional
        Fitted on the members' probabilities, shape (n_bags, n_members). By default logistic
        regression with an L2 penalty.
    folds : int
        The inner folds; fewer if a class is small.
    random_state : int
        Seeds the inner folds.
    """

    _streams = True

    estimators: Members = None
    final_estimator: Learner | None = None
    folds: Folds = 5
    random_state: Seed = 0

    def _default_learner(self) -> Learner:
        return LogisticRegression() if self._task.has_classes else LinearRegression(positive=True)

    def _fit(self, bags: Bags, y: NDArray[Any], weights: Floats) -> None:
        verdicts: list[Floats] = []
        held_out: list[int] = []
        for train, test in inner_folds(self._task, y, bags.groups, self.folds, self.random_state):
            with sharing():
                members = self._fitted_members(bags[train], y[train], weights[train])
                verdicts.append(self._verdicts(members, bags[test]))
            held_out.extend(test)
        if self._task.has_classes and len(np.unique(y[held_out])) < 2:
            raise DataError("the groups leave too few inner folds for stacking; use vote.")
        final = self._default_learner() if self.final_estimator is None else self.final_estimator
        groups = None if bags.groups is None else bags.groups[held_out]
        self.final_ = fit_learner(
            self._task, final, np.vstack(verdicts), y[held_out], weights[held_out], groups
        )
        super()._fit(bags, y, weights)

    def _verdicts(self, members: list[Any], bags: Bags) -> Floats:
        return np.column_stack([member.predict(bags) for member in members])

    def _scores(self, bags: Bags) -> Floats:
        return scores_of(self.final_, self._verdicts(self.estimators_, bags))


class Stacking(_Stacking, BagClassifier):
    __doc__ = _Stacking.__doc__
    _revision = 2

    def _verdicts(self, members: list[Any], bags: Bags) -> Floats:
        return np.column_stack([member.predict_proba(bags)[:, 1] for member in members])

    def _proba(self, bags: Bags) -> Floats:
        return proba_of(self.final_, self._verdicts(self.estimators_, bags))

    def _instance_scores(self, bags: Bags) -> Floats:
        return members_instance_scores(self.estimators_, bags)


class StackingRegressor(_Stacking, BagRegressor):
    """`Stacking` for a numeric target, with the same parameters.

    By default least squares gives each member a weight of 0 or more. Another `final_estimator`
    sees the members' predictions in standard deviations of the target, from its median.
    """

    _revision = 2

    def _fit(self, bags: Bags, y: Floats, weights: Floats) -> None:
        is_default = self.final_estimator is None
        self.centre_, self.spread_ = (0.0, 1.0) if is_default else standard_targets(y)[1:]
        super()._fit(bags, y, weights)

    def _verdicts(self, members: list[Any], bags: Bags) -> Floats:
        return (super()._verdicts(members, bags) - self.centre_) / self.spread_
