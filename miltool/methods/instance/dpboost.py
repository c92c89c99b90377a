"""DPBoost: boosting by a relaxed disjunctive programme."""

from typing import Annotated, Any

import numpy as np
from pydantic import Field
from scipy import sparse

from miltool.core.bags import Bags, Floats, Ints
from miltool.core.contract.classifier import BagClassifier
from miltool.core.contract.instance_scores import without_each_max
from miltool.core.params import Count, Positive, Seed, with_constructor
from miltool.core.tasks import CLASSIFICATION
from miltool.learners.interface import Learner
from miltool.learners.stump import Stump
from miltool.methods.instance.instance_level import fit_on_instances, instance_votes
from miltool.numeric.hull_relaxation import solve_hulls, solve_margins
from miltool.numeric.pairwise import distance_blocks
from miltool.numeric.prototypes import even_sample
from miltool.numeric.scaling import distance_scaler

_TOLERANCE = 1e-6


@with_constructor
class DPBoost(BagClassifier):
    """Boost by linear programming, for a margin on each negative instance and on one of each bag.

    Andrews and Hofmann, "Multiple instance learning via disjunctive programming boosting", 2004. It
    minimises the weak classifiers' total weight plus C times the slack. "One of each positive bag"
    is relaxed to a convex hull. Weak classifiers are added by column generation, and then parallel
    reductions tighten the hull. That relaxation, with its reductions, is reconstructed from the
    paper's text, as its equation could not be read; no published figure checks it.

    The limits below are ours, and stop it well short of the optimum. So the threshold is not 0, but
    the one with the fewest training errors. Also unlike the paper's text: the two constant
    classifiers are always present; unused classifiers are dropped before the first reduction; a
    round adds reductions and a classifier together; and a negative instance costs C times the root
    of the ratio of positive bags to negative instances. The search for a classifier is our own.

    Parameters
    ----------
    estimator : learner, optional
        Fitted on weighted instances; only its labels count. By default a stump.
    C : float
        The cost of a positive bag's slack.
    n_estimators : int
        The most weak classifiers that are added before the first reduction.
    n_rounds : int
        The most rounds of reductions. Each is slower than the last.
    n_reductions : int
        Each round, each positive bag gets this many: those that it violates most.
    bag_size : int
        For the reductions, a positive bag keeps this many instances: the best so far.
    max_positives : int
        With more positive bags than this, it learns from a sample of them.
    max_negatives : int
        With more instances than this in the negative bags, the largest of those bags are thinned.
    random_state : int
        Seeds the sampling.
    """

    estimator: Learner | None = None
    C: Positive = 1.0
    n_estimators: Count = 25
    n_rounds: Annotated[int, Field(ge=0)] = 2
    n_reductions: Count = 3
    bag_size: Count = 3
    max_positives: Count = 100
    max_negatives: Count = 500
    random_state: Seed = 0

    def _default_learner(self) -> Learner:
        return Stump()

    def _fit(self, bags: Bags, y: Ints, weights: Floats) -> None:
        owners = bags.spread(np.arange(len(bags)))
        rows, chosen = np.flatnonzero(y[owners] == 0), np.flatnonzero(y == 1)
        rows = rows[even_sample(owners[rows], self.max_negatives, self.random_state)]
        chosen = chosen[even_sample(y[chosen], self.max_positives, self.random_state)]
        costs = self.C * weights[owners[rows]] * np.sqrt(len(chosen) / len(rows))
        learner = self._default_learner() if self.estimator is None else self.estimator
        ensemble = _Ensemble(learner, bags, rows, chosen, costs, self.C * weights[chosen])
        ensemble.grow(self.n_estimators)
        if self.n_rounds:
            ensemble.narrow(self.bag_size)
            ensemble.tighten(self.n_rounds, self.n_reductions)
        alphas = ensemble.alphas[2:]
        self.estimators_ = [ensemble.members[k] for k in np.flatnonzero(alphas > 0)]
        self.alphas_ = alphas[alphas > 0]
        self.intercept_ = float(ensemble.alphas[0] - ensemble.alphas[1])
        self.intercept_ -= _best_threshold(self._scores(bags), y, weights)

    def _instance_scores(self, bags: Bags) -> Floats:
        members = zip(self.estimators_, self.alphas_, strict=True)
        start = np.full(bags.n_instances, self.intercept_)
        return sum((alpha * instance_votes(member, bags) for member, alpha in members), start)

    def _scores(self, bags: Bags) -> Floats:
        return bags.pool(np.maximum, self._instance_scores(bags))

    def _scores_without_each(self, bag: Bags) -> Floats:
        return without_each_max(self._instance_scores(bag))


class _Ensemble:
    """The weak classifiers so far. `margins` on the negative instances and `votes` on the positive
    bags have a column for the constants 1 and −1, and then one for each of the `members`."""

    def __init__(
        self,
        learner: Learner,
        bags: Bags,
        rows: Ints,
        chosen: Ints,
        costs: Floats,
        bag_costs: Floats,
    ) -> None:
        self.learner, self.costs, self.bag_costs = learner, costs, bag_costs
        positives = bags[chosen]
        groups = np.arange(len(bags)) if bags.groups is None else bags.groups
        groups = np.append(bags.spread(groups)[rows], positives.spread(groups[chosen]))
        instances = np.vstack([bags.instances[rows], positives.instances])
        self.alone = Bags(instances, np.ones(len(instances)), groups=groups)
        scaled = np.split(distance_scaler(instances).rows(instances), [len(rows)])
        blocks = distance_blocks(scaled[1], scaled[0])
        self.distances = np.concatenate([block.min(axis=1) for block in blocks])
        self.members: list[Learner] = []
        self.margins = np.tile([-1.0, 1.0], (len(rows), 1))
        self.votes = positives.with_instances(np.tile([1.0, -1.0], (positives.n_instances, 1)))

    def grow(self, most: int) -> None:
        """Without reductions the hull lets each classifier vote on the instance that suits it. So a
        bag is one example, with each classifier's best vote, and the programme is small."""
        n, costs = len(self.margins), np.append(self.costs, self.bag_costs)
        none = sparse.csr_array((self.votes.n_instances, n))
        while True:
            best = self.votes.pool(np.maximum, self.votes.instances)
            self.alphas, duals = solve_margins(np.vstack([self.margins, best]), costs)
            instance_duals = self.votes.spread(duals[n:])
            if len(self.members) == most or not self._add(duals[:n], instance_duals, none):
                return

    def narrow(self, size: int) -> None:
        """Keep the classifiers in use, and each positive bag's best instances."""
        votes, n = self.votes, len(self.margins)
        order = np.lexsort((-votes.instances @ self.alphas, votes.spread(np.arange(len(votes)))))
        rows = order[np.arange(len(order)) - votes.spread(votes.offsets[:-1]) < size]
        used = np.flatnonzero(self.alphas[2:] > 0)
        self.members, columns = [self.members[k] for k in used], np.r_[0, 1, used + 2]
        self.alphas, self.margins = self.alphas[columns], self.margins[:, columns]
        self.votes = Bags(votes.instances[np.ix_(rows, columns)], np.minimum(votes.sizes, size))
        self.alone = self.alone[np.append(np.arange(n), n + rows)]
        self.distances = self.distances[rows]

    def tighten(self, n_rounds: int, n_reductions: int) -> None:
        """Add the most violated reductions and a classifier, and solve again."""
        reduced = np.zeros((len(self.votes), len(self.margins)), dtype=bool)
        for left in range(n_rounds, -1, -1):
            found = solve_hulls(self.margins, self.costs, self.votes, self.bag_costs, reduced)
            self.alphas = found.alphas
            if not left:
                return
            violations = np.where(reduced, 0, found.violations)
            places = np.argsort(-violations, axis=1, kind="stable").argsort(axis=1)
            new = (violations > _TOLERANCE) & (places < n_reductions)
            reduced |= new
            added = self._add(found.duals, found.instance_duals, found.reduction_duals)
            if not added and not new.any():
                return

    def _add(self, duals: Floats, instance_duals: Floats, reduction_duals: Any) -> bool:
        """Add a classifier that would lower the objective, if one is found.

        Its gain counts each bag's best copy, which depends on the classifier. So the search
        alternates between the two. It starts from all the instances, from the best so far, and from
        those furthest from any negative one, without which large bags hide their keys.
        """
        bags, n = self.votes, len(self.margins)
        labels, tried = np.repeat([0, 1], [n, bags.n_instances]), []
        for gains in (np.zeros(bags.n_instances), bags.instances @ self.alphas, self.distances):
            for _ in range(2):
                is_best = 1.0 * (gains >= bags.spread(bags.pool(np.maximum, gains)) - _TOLERANCE)
                shares = is_best / bags.spread(bags.pool(np.add, is_best))
                pulls = np.append(duals + shares @ reduction_duals, shares * instance_duals)
                pulls = pulls.clip(min=1e-12)
                member = fit_on_instances(
                    CLASSIFICATION, self.learner, self.alone, labels, pulls / pulls.mean()
                )
                votes = instance_votes(member, self.alone)
                gains = instance_duals * votes[n:] - reduction_duals @ votes[:n]
                tried.append(
                    (bags.pool(np.maximum, gains).sum() - duals @ votes[:n], member, votes)
                )
        gain, member, votes = max(tried, key=lambda one: one[0])
        if gain <= 1 + _TOLERANCE:
            return False
        self.members.append(member)
        self.margins = np.column_stack([self.margins, -votes[:n]])
        self.votes = bags.with_instances(np.column_stack([bags.instances, votes[n:]]))
        return True


def _best_threshold(scores: Floats, y: Ints, weights: Floats) -> float:
    """Halfway between two of the scores, where the errors weigh least."""
    levels, places = np.unique(scores.round(6), return_inverse=True)
    errors = np.cumsum(np.bincount(places, weights * (2 * y - 1)))[:-1]  # but for a constant
    return float((levels[:-1] + levels[1:])[errors.argmin()] / 2) if len(errors) else 0.0
