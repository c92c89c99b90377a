"""MILBoost: boosting under the noisy-or."""

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit

from miltool.core.bags import Bags, Floats, Ints
from miltool.core.contract.classifier import BagClassifier
from miltool.core.params import Count, Positive, with_constructor
from miltool.learners.interface import Learner
from miltool.learners.stump import Stump
from miltool.methods.instance.instance_level import fit_on_instances, instance_votes
from miltool.numeric.noisy_or import log_complement, log_odds_of_some, without_each_sum

_LEAST_LOG_ODDS = -500  # above it, no probability rounds to 0


@with_constructor
class MILBoost(BagClassifier):
    """Boost a classifier of instances, so that each positive bag has a likely one and no other has.

    Viola, Platt and Zhang, "Multiple instance boosting for object detection", NIPS 2005, in its
    noisy-or form. Each round weights an instance by the slope of the bags' log likelihood, fits a
    weak classifier, and searches for its step. Here the step is bounded, and a constant is searched
    for with it: from odds of 1, every large bag would seem surely positive and teach nothing.

    Parameters
    ----------
    estimator : learner, optional
        Fitted on weighted instances; only its labels count. By default a stump.
    n_estimators : int
        The most rounds.
    max_step : float
        The most that one round may add to, or take from, an instance's log odds.
    """

    estimator: Learner | None = None
    n_estimators: Count = 100
    max_step: Positive = 0.5

    def _default_learner(self) -> Learner:
        return Stump()

    def _fit(self, bags: Bags, y: Ints, weights: Floats) -> None:
        learner = self._default_learner() if self.estimator is None else self.estimator
        groups = bags.spread(np.arange(len(bags)) if bags.groups is None else bags.groups)
        alone = Bags(bags.instances, np.ones(bags.n_instances), groups=groups)
        likelihood, sums = _Likelihood(bags, y, weights), np.zeros(bags.n_instances)
        self.estimators_, self.steps_ = [], []
        _, self.intercept_ = likelihood.search(sums, sums, -np.log(bags.sizes.mean()), 0)
        for _ in range(self.n_estimators):
            pulls = np.abs(likelihood.loss(sums + self.intercept_)[1]).clip(min=1e-12)
            member = fit_on_instances(
                self._task, learner, alone, bags.spread(y), pulls / pulls.mean()
            )
            votes = instance_votes(member, bags)
            step, self.intercept_ = likelihood.search(sums, votes, self.intercept_, self.max_step)
            if step < 1e-6:
                break
            sums += step * votes
            self.estimators_.append(member)
            self.steps_.append(step)

    def _instance_scores(self, bags: Bags) -> Floats:
        members = zip(self.estimators_, self.steps_, strict=True)
        start = np.full(bags.n_instances, self.intercept_)
        return sum((step * instance_votes(member, bags) for member, step in members), start)

    def _scores(self, bags: Bags) -> Floats:
        return log_odds_of_some(bags.pool(np.add, _log_misses(self._instance_scores(bags))))

    def _scores_without_each(self, bag: Bags) -> Floats:
        return log_odds_of_some(without_each_sum(_log_misses(self._instance_scores(bag))))


class _Likelihood:
    def __init__(self, bags: Bags, y: Ints, weights: Floats) -> None:
        self.bags, self.positive, self.weights = bags, y == 1, weights

    def loss(self, log_odds: Floats) -> tuple[float, Floats]:
        """The negative log likelihood of the bags, and its slope by each instance's log odds."""
        log_none = self.bags.pool(np.add, _log_misses(log_odds))
        log_some = log_complement(log_none)
        by_bag = self.weights * np.where(self.positive, -np.exp(log_none - log_some), 1)
        loss = -self.weights @ np.where(self.positive, log_some, log_none)
        return float(loss), self.bags.spread(by_bag) * expit(log_odds)

    def search(
        self, sums: Floats, votes: Floats, intercept: float, max_step: float
    ) -> tuple[float, float]:
        """The best step along the votes, and the best constant with it."""

        def along(point: Floats) -> tuple[float, Floats]:
            loss, slopes = self.loss(sums + point[0] * votes + point[1])
            return loss, np.array([slopes @ votes, slopes.sum()])

        best = minimize(along, [0, intercept], jac=True, bounds=[(0, max_step), (None, None)]).x
        return float(best[0]), float(best[1])


def _log_misses(log_odds: Floats) -> Floats:
    return -np.logaddexp(0, log_odds.clip(min=_LEAST_LOG_ODDS))
