"""Several bag methods on the same bags."""

from collections.abc import Sequence
from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from miltool.core.bags import Bags, Floats
from miltool.core.contract.classifier import BagClassifier
from miltool.core.contract.predictor import BagPredictor, Method
from miltool.core.contract.regressor import BagRegressor
from miltool.core.params import with_constructor
from miltool.core.scores import Objective, log_odds_to_proba, proba_to_scores
from miltool.learners.vote import VoteRule, combine, papers_members
from miltool.methods.compose.members import fit_member
from miltool.methods.embedded.miccllr import MICCLLR
from miltool.methods.embedded.mind import MInDRegressor
from miltool.methods.embedded.statistics import BagStatisticsRegressor
from miltool.methods.instance.wrapper import MIWrapperRegressor

Members = Annotated[Sequence[Method], Field(min_length=1)] | None


class Committee(BagPredictor):
    estimators: Members

    def _bag_members(self) -> list[Any]:
        return self._default_members() if self.estimators is None else list(self.estimators)

    def _default_members(self) -> list[Any]:
        if self._task.has_classes:
            return [MICCLLR(learner) for learner in papers_members()]
        return [BagStatisticsRegressor(), MInDRegressor(), MIWrapperRegressor()]

    def _fit(self, bags: Bags, y: NDArray[Any], weights: Floats) -> None:
        self.estimators_ = self._fitted_members(bags, y, weights)

    def _fitted_members(self, bags: Bags, y: NDArray[Any], weights: Floats) -> list[Any]:
        return [fit_member(self._task, one, bags, y, weights) for one in self._bag_members()]


@with_constructor
class BagVote(Committee, BagClassifier):
    """Several bag methods' joint verdict.

    X is a list of n_bags arrays of shape (n_instances, n_features).

    EL-Manzalawy and Honavar, "MICCLLR: Multiple-instance learning using class conditional log
    likelihood ratio", 2009.

    Parameters
    ----------
    estimators : list of bag methods
        By default miccllr over logistic, c45, adtree, and the svm with a linear and
        with a Puk kernel.
    rule : average or majority
        Average the probabilities, or count the votes and settle a tie by that average.
    """

    _multiclass = True
    _revision = 2
    _streams = True

    estimators: Members = None
    rule: VoteRule = "average"

    def _proba(self, bags: Bags) -> Floats:
        return combine([member.predict_proba(bags) for member in self.estimators_], self.rule)

    def _scores(self, bags: Bags) -> Floats:
        """A member with an aim votes by its odds against its own threshold."""
        votes = [
            log_odds_to_proba(member._bag_scores(bags))
            if member._threshold_aim() and np.any(member._thresholds())
            else member.predict_proba(bags)
            for member in self.estimators_
        ]
        return proba_to_scores(combine(votes, self.rule))

    def _threshold_aim(self) -> Objective | None:
        aims = {member._threshold_aim() for member in self.estimators_}
        return aims.pop() if len(aims) == 1 else None

    def _instance_scores(self, bags: Bags) -> Floats:
        if len(self.estimators_[0].classes_) > 2:
            return super()._instance_scores(bags)
        return members_instance_scores(self.estimators_, bags)


class BagVoteRegressor(Committee, BagRegressor):
    """The mean prediction of several bag methods.

    Parameters
    ----------
    estimators : list of bag methods
        By default statistics, mind and miwrapper.
    """

    _revision = 2

    def __init__(self, estimators: Members = None) -> None:
        self.estimators = estimators

    def _scores(self, bags: Bags) -> Floats:
        return np.mean([member.predict(bags) for member in self.estimators_], axis=0)

    def _all_removal_scores(self, bags: Bags) -> Floats:
        return np.mean([member._all_removal_scores(bags) for member in self.estimators_], axis=0)


def members_instance_scores(members: list[Any], bags: Bags) -> Floats:
    """Their mean, as votes would tie; squashed, so that no member's large scale rules it."""
    return np.mean([np.arcsinh(np.hstack(member.instance_scores(bags))) for member in members], 0)
