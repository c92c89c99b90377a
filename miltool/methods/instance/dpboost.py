"""DPBoost, linear-programming boosting in which each positive bag needs one instance with a margin.

"At least one instance" is a disjunction, which the linear programme relaxes to a convex hull: each
instance of a positive bag gets a copy of the classifiers' weights, and the copies sum to the
weights. A reduction, the paper's term, is a constraint that tightens this relaxation: it makes the
copies of one positive bag also give a margin to one negative instance. `numeric/hull_relaxation.py`
solves the programmes, and this module chooses their columns (weak classifiers) and reductions.

`bags.spread` repeats each bag's value for its instances, and `bags.pool` reduces the instances'
values bag by bag. `bags.offsets` has the row at which each bag starts, and `bags.groups` marks
related bags, such as one patient's. The inherited `_fit_on_instances` fits a copy of `estimator`,
and `MaxPoolingClassifier` gives a bag its highest instance score.
"""

from collections.abc import Callable
from typing import Annotated, Any

import numpy as np
from pydantic import Field
from scipy import sparse

from miltool.core.bags import Bags, Floats, Ints
from miltool.core.params import PositiveFloat, PositiveInt, Seed, init_from_fields
from miltool.learners.fitting import Learner
from miltool.methods.instance.instance_level import InstanceLearnerMethod, instance_votes
from miltool.methods.instance.max_pooling import MaxPoolingClassifier
from miltool.numeric.hull_relaxation import solve_hulls, solve_margins
from miltool.numeric.pairwise import sq_distance_blocks
from miltool.numeric.prototypes import balanced_sample
from miltool.numeric.scaling import distance_scaler  # scales the features for computing distances

_TOLERANCE = 1e-6


@init_from_fields
class DPBoost(InstanceLearnerMethod, MaxPoolingClassifier):
    """Boosting for a margin on every negative instance and on one instance of each positive bag.

    This follows Andrews and Hofmann [1]_. A linear programme minimises the weak classifiers' total
    weight plus C times the slack. "One instance of each positive bag" is relaxed to a convex hull.
    Weak classifiers are added by column generation, and then parallel reductions tighten the hull.
    That relaxation, with its reductions, is reconstructed from the paper's text without its
    equation, and no published result checks it.

    The limits below are not the paper's, and stop the solver well short of the optimum. So the
    threshold is not 0, but the one of least weighted training error. Also unlike the paper's text:
    the two constant classifiers are always present; unused classifiers are dropped before the first
    reduction; a round adds reductions and a classifier together; and a negative instance costs C
    times the root of the ratio of positive bags to negative instances. The search for a classifier
    is miltool's own.

    Parameters
    ----------
    estimator : estimator, default=None
        The weak classifier, which is fitted on weighted instances. Only its predicted labels are
        used. None means `Stump()`.
    C : float, default=1.0
        The cost of a positive bag's slack.
    n_estimators : int, default=25
        The maximum number of weak classifiers that are added before the first reduction.
    n_rounds : int, default=2
        The maximum number of rounds of reductions. Each is slower than the last.
    n_reductions : int, default=3
        The most reductions that a positive bag gets in a round: those it violates most.
    bag_size : int, default=3
        The number of instances that a positive bag keeps for the reductions: the best so far.
    max_positives : int, default=100
        The maximum number of positive bags to learn from. Beyond it, they are sampled.
    max_negatives : int, default=500
        The maximum number of instances used from the negative bags. Beyond it, the largest of those
        bags are subsampled.
    random_state : int, default=0
        The seed for sampling the positive bags and the negative instances.

    Attributes
    ----------
    estimators_ : list of estimators
        The fitted weak classifiers that have a weight above 0.
    alphas_ : ndarray of shape (len(estimators_),)
        The weight of each classifier in the vote.
    intercept_ : float
        The constant in an instance's score.
    per_class_ : sequence of DPBoost
        With more than two classes, the one-vs-rest model of each class, which then holds the
        attributes above. It is empty for two classes.
    classes_ : ndarray of shape (n_classes,)
        The class labels.
    n_features_in_ : int
        The number of features seen during `fit`.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        The names of those features. It is defined only if the training bags had names.

    References
    ----------
    .. [1] Andrews and Hofmann, "Multiple instance learning via disjunctive programming boosting",
       2004.

    Examples
    --------
    >>> import miltool
    >>> import numpy as np
    >>> rng = np.random.default_rng(0)
    >>> y = np.tile([0, 1], 14)
    >>> bags = [rng.integers(3, size=(4, 2)) for _ in y]
    >>> for bag in bags[1::2]:  # each positive bag gets one key instance
    ...     bag[0] = 8
    >>> model = miltool.DPBoost().fit(bags[:24], y[:24])
    >>> model.predict(bags[24:]).tolist()
    [0, 1, 0, 1]
    >>> int(model.instance_scores(bags[-1:])[0].argmax())  # it finds the key instance
    0
    """

    estimator: Learner | None = None
    C: PositiveFloat = 1.0
    n_estimators: PositiveInt = 25
    n_rounds: Annotated[int, Field(ge=0)] = 2
    n_reductions: PositiveInt = 3
    bag_size: PositiveInt = 3
    max_positives: PositiveInt = 100
    max_negatives: PositiveInt = 500
    random_state: Seed = 0

    def _fit(self, bags: Bags, y: Ints, weights: Floats) -> None:
        """Sample the training data, solve the programme, and choose the threshold.

        `balanced_sample(strata, n, seed)` draws at most n indices, from each stratum in turn.
        """
        bag_index, seed = bags.spread(np.arange(len(bags))), self.random_state
        neg_rows, pos_bags = np.flatnonzero(y[bag_index] == 0), np.flatnonzero(y == 1)
        neg_rows = neg_rows[balanced_sample(bag_index[neg_rows], self.max_negatives, seed)]
        pos_bags = pos_bags[balanced_sample(y[pos_bags], self.max_positives, seed)]
        neg_costs = self.C * weights[bag_index[neg_rows]] * np.sqrt(len(pos_bags) / len(neg_rows))
        costs = np.append(neg_costs, self.C * weights[pos_bags])
        solver = _Solver(self._fit_on_instances, bags, neg_rows, pos_bags, costs)
        solver.generate_columns(self.n_estimators)
        if self.n_rounds:
            solver.prune(self.bag_size)
            solver.add_reductions(self.n_rounds, self.n_reductions)
        alphas = solver.alphas[2:]  # the first two belong to the constant classifiers
        self.estimators_ = [solver.estimators[k] for k in np.flatnonzero(alphas > 0)]
        self.alphas_ = alphas[alphas > 0]
        self.intercept_ = float(solver.alphas[0] - solver.alphas[1])
        self.intercept_ -= _best_threshold(self._scores(bags), y, weights)

    def _instance_scores(self, bags: Bags) -> Floats:
        """Return the intercept plus the weighted votes, each ±1, for each instance."""
        scores = np.full(bags.n_instances, self.intercept_)
        for model, alpha in zip(self.estimators_, self.alphas_, strict=True):
            scores += alpha * instance_votes(model, bags)
        return scores


class _Solver:
    """The state of the linear programme while weak classifiers and reductions are added to it.

    It learns from the rows `neg_rows` of `bags.instances`, which are negative, and from the
    positive bags with the indices `pos_bags`. `costs` has the cost of slack for each, in that
    order. The programme has a column for each of the constant classifiers 1 and −1, and then one
    for each of `estimators`. `fit(bags, y, weights)` returns a new weak classifier.

    Attributes
    ----------
    estimators : list of estimators
        The fitted weak classifiers.
    alphas : ndarray of shape (n_columns,)
        The weight of each column in the latest solution.
    margins : ndarray of shape (n_negative_instances, n_columns)
        1 where a column calls a negative instance negative, and otherwise −1.
    votes : Bags
        The positive bags, in which an instance's features are the columns' votes on it, each ±1.
    singletons : Bags
        The negative instances and then those of the positive bags, each as a bag of its own, for
        fitting weak classifiers.
    distances : ndarray of shape (votes.n_instances,)
        The squared distance from each instance of a positive bag to the nearest negative one.
    """

    def __init__(
        self, fit: Callable[..., Learner], bags: Bags, neg_rows: Ints, pos_bags: Ints, costs: Floats
    ) -> None:
        self.fit, self.costs, positives = fit, costs, bags[pos_bags]
        groups = np.arange(len(bags)) if bags.groups is None else bags.groups
        groups = np.append(bags.spread(groups)[neg_rows], positives.spread(groups[pos_bags]))
        instances = np.vstack([bags.instances[neg_rows], positives.instances])
        self.singletons = Bags(instances, np.ones(len(instances)), groups=groups)
        X_neg, X_pos = np.split(distance_scaler(instances).transform(instances), [len(neg_rows)])
        blocks = sq_distance_blocks(X_pos, X_neg)  # squared distances, some rows at a time
        self.distances = np.concatenate([block.min(axis=1) for block in blocks])
        self.estimators: list[Learner] = []
        self.margins = np.tile([-1.0, 1.0], (len(neg_rows), 1))
        self.votes = positives.with_instances(np.tile([1.0, -1.0], (positives.n_instances, 1)))

    def generate_columns(self, max_estimators: int) -> None:
        """Add weak classifiers while they lower the objective, with no reductions yet.

        Without reductions the hull lets each classifier vote on the instance that suits it. So a
        bag is one example, with each classifier's best vote, and `solve_margins` solves a small
        programme. It returns the columns' weights and the examples' dual values.
        """
        n_neg = len(self.margins)
        no_reductions = sparse.csr_array((self.votes.n_instances, n_neg))
        while True:
            best_votes = self.votes.pool(np.maximum, self.votes.instances)
            self.alphas, duals = solve_margins(np.vstack([self.margins, best_votes]), self.costs)
            if len(self.estimators) == max_estimators:
                return
            if not self._add_column(duals[:n_neg], self.votes.spread(duals[n_neg:]), no_reductions):
                return

    def prune(self, bag_size: int) -> None:
        """Keep only the classifiers in use, and the `bag_size` best instances of each bag."""
        votes, n_neg = self.votes, len(self.margins)
        order = np.lexsort((-votes.instances @ self.alphas, votes.spread(np.arange(len(votes)))))
        rows = order[np.arange(len(order)) - votes.spread(votes.offsets[:-1]) < bag_size]
        used = np.flatnonzero(self.alphas[2:] > 0)
        self.estimators, columns = [self.estimators[k] for k in used], np.r_[0, 1, used + 2]
        self.alphas, self.margins = self.alphas[columns], self.margins[:, columns]
        self.votes = Bags(votes.instances[np.ix_(rows, columns)], np.minimum(votes.sizes, bag_size))
        self.singletons = self.singletons[np.append(np.arange(n_neg), n_neg + rows)]
        self.distances = self.distances[rows]

    def add_reductions(self, n_rounds: int, n_reductions: int) -> None:
        """In each round, add each bag's most violated reductions and a classifier; solve again.

        `active` marks the reductions in the programme, and `violations` says how far the solution
        breaks each possible one. Both have shape (n_positive_bags, n_negative_instances).
        `solve_hulls` solves the programme with the active reductions.
        """
        active = np.zeros((len(self.votes), len(self.margins)), dtype=bool)
        neg_costs, pos_costs = np.split(self.costs, [len(self.margins)])
        for n_done in range(n_rounds + 1):
            result = solve_hulls(self.margins, neg_costs, self.votes, pos_costs, active)
            self.alphas = result.alphas
            if n_done == n_rounds:
                return
            violations = np.where(active, 0, result.violations)
            ranks = np.argsort(-violations, axis=1, kind="stable").argsort(axis=1)
            is_new = (violations > _TOLERANCE) & (ranks < n_reductions)
            active |= is_new
            added = self._add_column(result.duals, result.instance_duals, result.reduction_duals)
            if not added and not is_new.any():
                return

    def _add_column(self, neg_duals: Floats, pos_duals: Floats, reduction_duals: Any) -> bool:
        """Add a weak classifier that would lower the objective; return whether one was found.

        The arguments are dual values: `neg_duals` of the negative instances' margins, `pos_duals`
        of the margins of the positive bags' instances, and `reduction_duals` of the reductions, in
        shape (len(pos_duals), len(neg_duals)).

        A classifier's gain counts each bag's best instance, which depends on the classifier. So the
        search alternates between choosing the instances and fitting a classifier. It starts three
        times: from all the instances of each bag, from its highest-scoring ones, and from those
        furthest from any negative instance. Without the third start, the key instances of large
        bags are missed.
        """
        bags, n_neg = self.votes, len(self.margins)
        y, candidates = np.repeat([0, 1], [n_neg, bags.n_instances]), []
        for gains in (np.zeros(bags.n_instances), bags.instances @ self.alphas, self.distances):
            for _ in range(2):
                is_best = 1.0 * (gains >= bags.spread(bags.pool(np.maximum, gains)) - _TOLERANCE)
                fractions = is_best / bags.spread(bags.pool(np.add, is_best))
                weights = np.append(neg_duals + fractions @ reduction_duals, fractions * pos_duals)
                weights = weights.clip(min=1e-12)  # keeps every weight above 0
                weights /= weights.mean()
                model = self.fit(self.singletons, y, weights)
                votes = instance_votes(model, self.singletons)
                gains = pos_duals * votes[n_neg:] - reduction_duals @ votes[:n_neg]
                total_gain = bags.pool(np.maximum, gains).sum() - neg_duals @ votes[:n_neg]
                candidates.append((total_gain, model, votes))
        total_gain, model, votes = max(candidates, key=lambda candidate: candidate[0])
        if total_gain <= 1 + _TOLERANCE:  # a unit of weight costs 1 in the objective
            return False
        self.estimators.append(model)
        self.margins = np.column_stack([self.margins, -votes[:n_neg]])
        self.votes = bags.with_instances(np.column_stack([bags.instances, votes[n_neg:]]))
        return True


def _best_threshold(scores: Floats, y: Ints, sample_weight: Floats) -> float:
    """Return the midpoint of two consecutive scores that has the lowest weighted error."""
    values, ranks = np.unique(scores.round(6), return_inverse=True)  # near ties become ties
    errors = np.cumsum(np.bincount(ranks, sample_weight * (2 * y - 1)))[:-1]  # up to a constant
    return float((values[:-1] + values[1:])[errors.argmin()] / 2) if len(errors) else 0.0
