"""MIWrapper: an instance classifier whose probabilities are pooled."""

from typing import Literal

import numpy as np

from miltool.core.bags import Bags, Floats, Ints
from miltool.core.contract.calibration import SelfCalibrating
from miltool.core.contract.instance_scores import without_each_max, without_each_mean
from miltool.core.contract.regressor import BagRegressor
from miltool.core.params import with_constructor
from miltool.core.scores import Objective, normalised
from miltool.embeddings.docstrings import other_parameters_as_in
from miltool.learners.c45.tree import C45
from miltool.learners.interface import Learner, scores_of
from miltool.methods.instance.instance_level import fit_on_instances, instance_proba

Weighting = Literal["balanced", "per_bag", "unit"]

_WITHOUT_EACH = {"mean": without_each_mean, "max": without_each_max}


@other_parameters_as_in(SelfCalibrating)
@with_constructor
class MIWrapper(SelfCalibrating):
    """Labels each instance as its bag, trains a learner on them, and pools its probabilities.

    X is a list of n_bags arrays of shape (n_instances, n_features).

    Frank and Xu, "Applying propositional learning algorithms to multi-instance data", 2003.

    Parameters
    ----------
    estimator : learner
        By default c45.
    weighting : balanced, per_bag or unit
        The weight of an instance in a bag of n, with M bags of N instances in all: N/(M·n), 1/n
        or 1. A bag's sample weight multiplies it.
    pooling : geometric, mean or max
        How the instances' probabilities make the bag's.
    """

    estimator: Learner | None = None
    weighting: Weighting = "balanced"
    pooling: Literal["geometric", "mean", "max"] = "geometric"
    calibrate: bool | None = None
    objective: Objective | None = None

    def _default_learner(self) -> Learner:
        return C45()

    def _fit(self, bags: Bags, y: Ints, weights: Floats) -> None:
        self._fit_repeated(bags, y, weights, np.ones(len(bags), dtype=np.intp))

    def _fit_sample(self, bags: Bags, y: Ints, draws: Ints) -> Floats:
        self._fit_repeated(bags, y, np.ones(len(bags)), np.bincount(draws, minlength=len(bags)))
        return self._scores(bags)

    def _fit_repeated(self, bags: Bags, y: Ints, weights: Floats, counts: Ints) -> None:
        weights = _shared_out(self.weighting, bags, weights, counts)
        learner = self._default_learner() if self.estimator is None else self.estimator
        self.estimator_ = fit_on_instances(self._task, learner, bags, y, weights, counts)

    def _proba(self, bags: Bags) -> Floats:
        proba = instance_proba(self.estimator_, bags)
        if self.pooling == "mean":
            return bags.mean(proba)
        if self.pooling == "geometric":
            # Added one by one, the terms round as WEKA's do, which settles evenly split bags alike.
            terms = np.log(proba.clip(0.001, 0.999)).T / bags.spread(bags.sizes)
            owners = bags.spread(np.arange(len(bags)))
            return normalised(np.exp([np.bincount(owners, column) for column in terms]).T)
        positive = bags.pool(np.maximum, proba[:, 1])
        return np.column_stack([1 - positive, positive])

    def _scores_without_each(self, bag: Bags) -> Floats:
        proba = instance_proba(self.estimator_, bag)
        if self.pooling == "geometric":
            logs = without_each_mean(np.log(proba.clip(0.001, 0.999)))
            return 2 * normalised(np.exp(logs))[:, 1] - 1
        return 2 * _WITHOUT_EACH[self.pooling](proba[:, 1]) - 1

    def _instance_scores(self, bags: Bags) -> Floats:
        return scores_of(self.estimator_, bags.instances)


@with_constructor
class MIWrapperRegressor(BagRegressor):
    """`MIWrapper` for a numeric target: each instance takes its bag's, and predictions are pooled.

    Parameters
    ----------
    estimator : learner
        By default 100 extra trees.
    weighting : balanced, per_bag or unit
        As for `MIWrapper`.
    pooling : mean or max
        How the instances' predictions make the bag's.
    """

    _revision = 2

    estimator: Learner | None = None
    weighting: Weighting = "balanced"
    pooling: Literal["mean", "max"] = "mean"

    def _default_learner(self) -> Learner:
        from sklearn.ensemble import ExtraTreesRegressor  # slow to import; Table 2 does without

        return ExtraTreesRegressor(max_features=1 / 3, random_state=0)

    def _fit(self, bags: Bags, y: Floats, weights: Floats) -> None:
        weights = _shared_out(self.weighting, bags, weights, np.ones(len(bags), dtype=np.intp))
        learner = self._default_learner() if self.estimator is None else self.estimator
        self.estimator_ = fit_on_instances(self._task, learner, bags, y, weights)

    def _scores(self, bags: Bags) -> Floats:
        scores = self._instance_scores(bags)
        return bags.mean(scores) if self.pooling == "mean" else bags.pool(np.maximum, scores)

    def _scores_without_each(self, bag: Bags) -> Floats:
        return _WITHOUT_EACH[self.pooling](self._instance_scores(bag))

    def _instance_scores(self, bags: Bags) -> Floats:
        return scores_of(self.estimator_, bags.instances)


def _shared_out(weighting: Weighting, bags: Bags, weights: Floats, counts: Ints) -> Floats:
    """For each bag, the weight of one of its instances. Bag i is there `counts[i]` times."""
    if weighting == "balanced":
        return weights * (counts @ bags.sizes) / (counts.sum() * bags.sizes)
    return weights / bags.sizes if weighting == "per_bag" else weights
