"""The meta-estimators that let any method take large bags, by subsampling each bag.

They are what a method becomes when its config has `max_bag_size`. `Wrapper` passes all predictions
on to `estimator_`, with the bags that `_transform_bags` gives or, to score instances, those that
`_transform_features` gives. `fit_member` returns a fitted copy of a bag method, and
`init_from_fields` writes an `__init__` from the annotated fields.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from miltool.core.bags import Bags, Floats
from miltool.core.caching import cached
from miltool.core.contract.classifier import BagClassifier
from miltool.core.contract.predictor import Method
from miltool.core.contract.regressor import BagRegressor
from miltool.core.contract.survival import BagSurvival
from miltool.core.params import PositiveInt, Seed, init_from_fields
from miltool.methods.compose.members import Wrapper, fit_member


@init_from_fields
class _Sampling(Wrapper):
    """A bag method that sees a random sample of each bag, in training and in prediction.

    The sample depends only on the seed and the bag's size. `instance_scores` still scores every
    instance.

    Parameters
    ----------
    estimator : estimator
        The bag method. Its fitted copy is `estimator_`.
    max_instances : int
        The maximum number of instances that it sees of one bag.
    random_state : int, default=0
        The seed for the sampling.
    """

    estimator: Method
    max_instances: PositiveInt
    random_state: Seed = 0

    def _bag_members(self) -> list[Any]:
        """Return the nested methods that get whole bags, of which there are none.

        So this class takes bags that are too large for memory even if `estimator` cannot.
        """
        return []

    def _fit(self, bags: Bags, y: NDArray[Any], weights: Floats) -> None:
        """Fit the method on the samples.

        The samples depend on no label, so the method's out-of-fold scores are valid for this class
        too.
        """
        sampled = self._transform_bags(bags)
        self.estimator_ = fit_member(self.task_type, self.estimator, sampled, y, weights)
        self.out_of_fold_scores_ = self.estimator_.out_of_fold_scores_

    def _transform_features(self, bags: Bags) -> Bags:
        """Return the bags whole, for scoring their instances."""
        return bags

    def _transform_bags(self, bags: Bags) -> Bags:
        """Return the samples. Within a fold, methods with equal settings share one copy of them."""

        def sample() -> Bags:
            kept = []
            for size in bags.sizes:
                order = np.random.default_rng(self.random_state).permutation(size)
                kept.append(np.sort(order[: self.max_instances]))
            sizes = list(map(len, kept))
            instances = bags.rows(np.concatenate(kept) + np.repeat(bags.offsets[:-1], sizes))
            return Bags(instances, sizes, bags.features, bags.groups)

        return cached(bags, (_Sampling, self.max_instances, self.random_state), sample)


class Sampled(_Sampling, BagClassifier):
    """A classifier that sees a sample of each bag."""


class SampledRegressor(_Sampling, BagRegressor):
    """A regressor that sees a sample of each bag."""


class SampledSurvival(_Sampling, BagSurvival):
    """A survival model that sees a sample of each bag."""
