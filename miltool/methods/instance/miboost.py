"""MIBoost: boosting an instance classifier by the bags' error rates."""

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import brentq

from miltool.core.bags import Bags, Floats, Ints
from miltool.core.contract.classifier import BagClassifier
from miltool.core.params import Count
from miltool.learners.base import TAU
from miltool.learners.interface import Learner
from miltool.learners.stump import Stump
from miltool.methods.instance.instance_level import fit_on_instances, instance_scores


class MIBoost(BagClassifier):
    """Boosts an instance classifier, taking every instance to count equally for its bag's label.

    X is a list of n_bags arrays of shape (n_instances, n_features). As in WEKA, bag weights are
    ignored, and boosting ends once most instances of every bag are right: with c45, often at once.

    Xu and Frank, "Logistic regression and boosting for labeled bags of instances", 2004.

    Parameters
    ----------
    estimator : learner
        One that takes sample weights; by default stump.
    n_estimators : int
        The most rounds.
    """

    _takes_weights = False

    def __init__(self, estimator: Learner | None = None, n_estimators: Count = 10) -> None:
        self.estimator = estimator
        self.n_estimators = n_estimators

    def _default_learner(self) -> Learner:
        return Stump()

    def _fit(self, bags: Bags, y: Ints, weights: Floats) -> None:
        learner = self._default_learner() if self.estimator is None else self.estimator
        self.estimators_: list[Learner] = []
        self.votes_: list[float] = []
        for _ in range(self.n_estimators):
            weights = weights * (bags.n_instances / weights.sum())
            model = fit_on_instances(self._task, learner, bags, y, weights / bags.sizes)
            wrong = (instance_scores(model, bags) > 0) != bags.spread(y)
            excess = 2 * bags.mean(wrong) - 1
            vote = _best_vote(weights, excess)
            if vote < TAU:
                if not self.estimators_:
                    self.estimators_, self.votes_ = [model], [1.0]
                break
            self.estimators_.append(model)
            self.votes_.append(vote)
            weights = weights * np.exp(vote * excess)

    def _scores(self, bags: Bags) -> Floats:
        # Counting instances, not summing their votes, keeps an evenly split bag at exactly 0.
        return np.array(self.votes_) @ (2 * bags.mean(self._verdicts(bags)) - 1).T

    def _instance_scores(self, bags: Bags) -> Floats:
        return (2.0 * self._verdicts(bags) - 1) @ self.votes_

    def _verdicts(self, bags: Bags) -> NDArray[np.bool_]:
        return np.array([instance_scores(model, bags) > 0 for model in self.estimators_]).T


def _best_vote(weights: Floats, excess: Floats) -> float:
    """The c > 0 that minimises Σ w·exp(c·excess), or 0 if there is none."""
    if not (excess[weights > 0] > 0).any() or weights @ excess >= 0:
        return 0.0

    def slope(vote: float) -> float:
        factors = np.exp(vote * excess - vote * worst)
        return float((weights * (factors / factors.sum())) @ excess)

    upper, worst = 1.0, excess.max()
    while slope(upper) < 0:
        upper *= 2
    return float(brentq(slope, 0, upper))
