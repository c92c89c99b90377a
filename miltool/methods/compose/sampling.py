"""Lets any method take large bags, by sampling each."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from miltool.core.bags import Bags, Floats
from miltool.core.contract.classifier import BagClassifier
from miltool.core.contract.predictor import Method
from miltool.core.contract.regressor import BagRegressor
from miltool.core.contract.survival import BagSurvival
from miltool.core.params import Count, Seed
from miltool.core.sharing import shared
from miltool.methods.compose.members import Wrapper, fit_member


class _Sampling(Wrapper):
    """What a spec with `max_bag_size` becomes: a method that sees at most so many of each bag.

    The sample depends only on the seed and the bag's size. Every instance still gets a score.
    """

    def __init__(self, estimator: Method, max_instances: Count, random_state: Seed = 0) -> None:
        self.estimator = estimator
        self.max_instances = max_instances
        self.random_state = random_state

    def _bag_members(self) -> list[Any]:
        return []  # so it streams, whether its estimator does or not

    def _fit(self, bags: Bags, y: NDArray[Any], weights: Floats) -> None:
        self.estimator_ = fit_member(self._task, self.estimator, self._view(bags), y, weights)
        self._out_of_fold = self.estimator_._out_of_fold  # the sample depends on no label

    def _whole_view(self, bags: Bags) -> Bags:
        return bags

    def _view(self, bags: Bags) -> Bags:
        def sample() -> Bags:
            kept = [
                np.sort(
                    np.random.default_rng(self.random_state).permutation(size)[: self.max_instances]
                )
                for size in bags.sizes
            ]
            sizes = list(map(len, kept))
            rows = bags.rows(np.concatenate(kept) + np.repeat(bags.offsets[:-1], sizes))
            return Bags(rows, sizes, bags.features, bags.groups)

        return shared(bags, (_Sampling, self.max_instances, self.random_state), sample)


class Sampled(_Sampling, BagClassifier):
    pass


class SampledRegressor(_Sampling, BagRegressor):
    pass


class SampledSurvival(_Sampling, BagSurvival):
    pass
