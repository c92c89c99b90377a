"""Primary-instance regression."""

from typing import Literal

import numpy as np
from sklearn.linear_model import Ridge

from miltool.core.bags import Bags, Floats
from miltool.core.contract.instance_scores import without_each_max, without_each_mean
from miltool.core.contract.regressor import BagRegressor
from miltool.core.params import Count, Seed, with_constructor
from miltool.learners.interface import Learner, fit_learner, scores_of
from miltool.numeric.scaling import Standardiser
from miltool.numeric.witnesses import witnesses


@with_constructor
class PrimaryInstanceRegressor(BagRegressor):
    """One instance of each bag sets its target; alternate between finding those and fitting them.

    X is a list of n_bags arrays of shape (n_instances, n_features).

    Ray and Page, "Multiple instance regression", ICML 2001. Each round fits the chosen instances,
    then chooses in each bag the one predicted nearest to its target, while the squared error
    falls. The paper leaves open how a new bag is predicted, whose primary instance is unknown.
    Here the features are standardised, and the first starts fit the bags' means and extremes.

    Parameters
    ----------
    estimator : learner, optional
        By default ridge regression.
    pooling : "max", "min" or "mean", optional
        How the instances' predictions make the bag's; by default what fits the training bags best.
    n_starts : int
        The number of starts; all but the first three are from random instances.
    max_iter : int
        The most rounds from one start.
    random_state : int
        Seeds the starts.
    """

    estimator: Learner | None = None
    pooling: Literal["max", "min", "mean"] | None = None
    n_starts: Count = 10
    max_iter: Count = 20
    random_state: Seed = 0

    def _default_learner(self) -> Learner:
        return Ridge()

    def _fit(self, bags: Bags, y: Floats, weights: Floats) -> None:
        self.scaler_ = Standardiser(bags.instances)
        scaled = self.scaler_.bags(bags)
        rng, rows = np.random.default_rng(self.random_state), scaled.instances
        starts = [scaled.mean(rows), scaled.pool(np.maximum, rows), scaled.pool(np.minimum, rows)]
        starts += [
            rows[bags.offsets[:-1] + rng.integers(bags.sizes)] for _ in range(3, self.n_starts)
        ]
        fits = [self._alternate(scaled, y, weights, start) for start in starts[: self.n_starts]]
        _, self.estimator_ = min(fits, key=lambda fit: fit[0])
        scores = self._instance_scores(bags)
        rules: list[str] = [self.pooling] if self.pooling else ["max", "min", "mean"]
        errors = [weights @ np.square(_pooled(rule, bags, scores) - y) for rule in rules]
        self.pooling_ = rules[np.argmin(errors)]

    def _alternate(
        self, bags: Bags, y: Floats, weights: Floats, primaries: Floats
    ) -> tuple[float, Learner]:
        learner = self._default_learner() if self.estimator is None else self.estimator
        best = (np.inf, learner)
        for _ in range(self.max_iter):
            model = fit_learner(self._task, learner, primaries, y, weights, bags.groups)
            errors = np.square(scores_of(model, bags.instances) - bags.spread(y))
            chosen = witnesses(bags, -errors)
            if weights @ errors[chosen] >= best[0]:
                break
            best, primaries = (float(weights @ errors[chosen]), model), bags.instances[chosen]
        return best

    def _instance_scores(self, bags: Bags) -> Floats:
        return scores_of(self.estimator_, self.scaler_.rows(bags.instances))

    def _scores(self, bags: Bags) -> Floats:
        return _pooled(self.pooling_, bags, self._instance_scores(bags))

    def _scores_without_each(self, bag: Bags) -> Floats:
        scores, sign = self._instance_scores(bag), -1 if self.pooling_ == "min" else 1
        if self.pooling_ == "mean":
            return without_each_mean(scores)
        return sign * without_each_max(sign * scores)


def _pooled(rule: str, bags: Bags, scores: Floats) -> Floats:
    if rule == "mean":
        return bags.mean(scores)
    return bags.pool(np.maximum if rule == "max" else np.minimum, scores)
