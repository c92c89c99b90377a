"""Voting ensembles, which fit several bag methods on the same bags and average their predictions.

The bag methods are called the members. `stacking.py` builds on `Committee` too.

`init_from_fields` writes an `__init__` from the annotated fields, as for a dataclass.

Among the bag methods named here, `MICCLLR` embeds a bag by class-conditional log likelihood ratios,
`MInD` by its dissimilarities to other bags, and `MILES` by its similarities to instances.
`MIWrapper` learns from instances that take their bag's label, and `MINB` is a naive Bayes.
"""

from collections.abc import Sequence
from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from miltool.core.bags import Bags, Floats
from miltool.core.contract.classifier import BagClassifier
from miltool.core.contract.predictor import BagPredictor, Method
from miltool.core.contract.regressor import BagRegressor
from miltool.core.params import init_from_fields
from miltool.core.scores import Objective, log_odds_to_proba, proba_to_scores
from miltool.learners.vote import VoteRule, combine_votes, default_voters
from miltool.methods.compose.members import fit_member
from miltool.methods.embedded.miccllr import MICCLLR
from miltool.methods.embedded.mind import MInDRegressor
from miltool.methods.embedded.statistics import BagStatisticsRegressor
from miltool.methods.instance.wrapper import MIWrapperRegressor

Members = Annotated[Sequence[Method], Field(min_length=1)] | None


class Committee(BagPredictor):
    """The base of an ensemble that fits each of `estimators` on all its bags, as `estimators_`."""

    estimators: Members

    def _bag_members(self) -> list[Any]:
        """Return the unfitted members: those given, or else the task's defaults."""
        return self._default_members() if self.estimators is None else list(self.estimators)

    def _default_members(self) -> list[Any]:
        """Return the members for `estimators=None`. For classes they are the MICCLLR paper's."""
        if self.task_type.has_classes:
            return [MICCLLR(learner) for learner in default_voters()]
        return [BagStatisticsRegressor(), MInDRegressor(), MIWrapperRegressor()]

    def _fit(self, bags: Bags, y: NDArray[Any], weights: Floats) -> None:
        self.estimators_ = self._fit_members(bags, y, weights)

    def _fit_members(self, bags: Bags, y: NDArray[Any], weights: Floats) -> list[Any]:
        """Return a fitted copy of each member."""
        members = self._bag_members()
        return [fit_member(self.task_type, member, bags, y, weights) for member in members]


@init_from_fields
class BagVote(Committee, BagClassifier):
    """A vote of several classifiers of bags, by their mean probability or by majority.

    The default members are those of the ensemble in the MICCLLR paper [1]_.

    Parameters
    ----------
    estimators : list of estimators, default=None
        The members, which are classifiers of bags. None means `MICCLLR` over each of `Logistic()`,
        `C45()`, `ADTree()`, `SVM(kernel="linear")` and `SVM(kernel="puk")`.
    rule : {"average", "majority"}, default="average"
        Whether to average the probabilities, or to count the votes and settle a tie by that
        average.

    Attributes
    ----------
    estimators_ : list of estimators
        The fitted members.
    classes_ : ndarray of shape (n_classes,)
        The class labels.
    n_features_in_ : int
        The number of features seen during `fit`.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        The names of those features. It is defined only if the training bags had names.

    References
    ----------
    .. [1] EL-Manzalawy and Honavar, "MICCLLR: Multiple-instance learning using class conditional
       log likelihood ratio", 2009.

    Examples
    --------
    >>> import miltool
    >>> import numpy as np
    >>> rng = np.random.default_rng(0)
    >>> y = np.tile([0, 1], 14)
    >>> bags = [rng.normal(5 * label, size=(4, 2)) for label in y]
    >>> model = miltool.BagVote([miltool.MINB(), miltool.MILES()]).fit(bags[:24], y[:24])
    >>> model.predict(bags[24:]).tolist()
    [0, 1, 0, 1]
    """

    _multiclass = True  # one model handles all the classes, with no one-vs-rest copies
    _revision = 2  # raised when predictions change, so that stored results are not reused
    _streams = True  # it can read bags that are too large for memory a chunk at a time

    estimators: Members = None
    rule: VoteRule = "average"

    def _proba(self, bags: Bags) -> Floats:
        """Return the members' probabilities, combined by `rule`."""
        return combine_votes([member.predict_proba(bags) for member in self.estimators_], self.rule)

    def _scores(self, bags: Bags) -> Floats:
        """Return the scores of the vote, in which each member's decision threshold is respected.

        If a member's threshold was moved for an objective, such as F1, its probabilities ignore
        that. So such a member votes by `score_new_bags`, which gives its log odds minus the
        threshold.
        """
        votes = []
        for member in self.estimators_:
            if member.threshold_objective() and np.any(member.decision_thresholds()):
                votes.append(log_odds_to_proba(member.score_new_bags(bags)))
            else:
                votes.append(member.predict_proba(bags))
        return proba_to_scores(combine_votes(votes, self.rule))  # of two classes, class 1's margin

    def threshold_objective(self) -> Objective | None:
        """Return the metric that the members' thresholds were set for, if they all agree."""
        objectives = {member.threshold_objective() for member in self.estimators_}
        return objectives.pop() if len(objectives) == 1 else None

    def _instance_scores(self, bags: Bags) -> Floats:
        """Return the mean of the members' scores for each instance.

        With over two classes, each instance is instead put to the vote as a bag of its own.
        """
        if len(self.estimators_[0].classes_) > 2:
            return super()._instance_scores(bags)
        return mean_instance_scores(self.estimators_, bags)


class BagVoteRegressor(Committee, BagRegressor):
    """The mean prediction of several regressors of bags.

    Parameters
    ----------
    estimators : list of estimators, default=None
        The members, which are regressors of bags. None means `BagStatisticsRegressor()`,
        `MInDRegressor()` and `MIWrapperRegressor()`.

    Attributes
    ----------
    estimators_ : list of estimators
        The fitted members.
    n_features_in_ : int
        The number of features seen during `fit`.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        The names of those features. It is defined only if the training bags had names.

    Examples
    --------
    >>> import miltool
    >>> import numpy as np
    >>> rng = np.random.default_rng(0)
    >>> y = np.tile([1.0, 2.0, 3.0], 9)
    >>> bags = [rng.normal(target, 0.1, size=(4, 2)) for target in y]
    >>> members = [miltool.MInDRegressor(), miltool.MILESRegressor()]
    >>> model = miltool.BagVoteRegressor(members).fit(bags[:24], y[:24])
    >>> model.predict(bags[24:]).round().tolist()
    [1.0, 2.0, 3.0]
    """

    _revision = 3  # raised when predictions change, so that stored results are not reused

    def __init__(self, estimators: Members = None) -> None:
        self.estimators = estimators

    def _scores(self, bags: Bags) -> Floats:
        return np.mean([member.predict(bags) for member in self.estimators_], axis=0)

    def combined_removal_scores(self, bags: Bags) -> Floats:
        """Return how far each bag's prediction falls without each of its instances."""
        drops = [member.combined_removal_scores(bags) for member in self.estimators_]
        return np.mean(drops, axis=0)


def mean_instance_scores(members: list[Any], bags: Bags) -> Floats:
    """Return the mean of the fitted members' scores for each instance, of shape (n_instances,).

    Scores are averaged because votes would often tie. They are first squashed by arcsinh, so that
    no member with a large scale dominates.
    """
    return np.mean([np.arcsinh(np.hstack(member.instance_scores(bags))) for member in members], 0)
