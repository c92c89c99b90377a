"""Parts that only the models of earlier releases hold, so that those predict as they did.

Nothing creates one but the loading of such a model. Each can be saved again under its own name.
They are parts, and not subclasses of the estimators, so that a user's subclass can hold them too.
"""

from typing import Any

import numpy as np

from miltool.core.bags import Bags, Floats
from miltool.core.contract.predictor import BagPredictor
from miltool.embeddings.similarities import SetSimilarities
from miltool.numeric.pairwise import self_kernel_norms


class SingletonScorer:
    """The only model of instances in the first release's `Auto`, which had none.

    It scores each instance as a bag of its own, and adds nothing to the scores of bags.
    """

    def __init__(self, auto: Any) -> None:
        self.auto = auto

    def scores(self, bags: Bags) -> Floats:
        return np.empty((len(bags), 0))

    def instance_scores(self, bags: Bags) -> Floats:
        """Return shape (n_instances,) or, if there is an `Auto` for each class, a column each."""
        if self.auto.per_class_:
            return np.column_stack([model._instance_scores(bags) for model in self.auto.per_class_])
        return BagPredictor._instance_scores(self.auto, bags)


class InstanceSimilarities(SetSimilarities):
    """The kernels between bags in the first release's `Auto`.

    They are the first three of `SetSimilarities`, with the set kernel normalised. `masses` has the
    norm of each prototype bag, times its number of instances.
    """

    _n_dissimilarities = 0
    masses: Floats

    def _comparisons(self, bags: Bags) -> list[Floats]:
        set_kernel, matching_kernel, linear_kernel, *_ = super()._comparisons(bags)
        bag_norms = self_kernel_norms(bags, 1 / self.variance, 4000)
        prototype_norms = self.masses / self.prototypes.sizes
        return [set_kernel / np.outer(bag_norms, prototype_norms), matching_kernel, linear_kernel]


class UnitSumCliqueWeights:
    """What replaces the method `_clique_weights` on a `MiGraphEmbedding` of the second release.

    The weights of a bag's instances sum to 1, where today's make the bag's kernel with itself 1. A
    new fit, which gives the embedding another `scaler_`, gets today's.
    """

    def __init__(self, embedding: Any, scaler: Any) -> None:
        self.embedding, self.scaler = embedding, scaler

    def __call__(self, bag: Floats) -> Floats:
        weights = type(self.embedding)._clique_weights(self.embedding, bag)
        return weights / weights.sum() if self.embedding.scaler_ is self.scaler else weights
