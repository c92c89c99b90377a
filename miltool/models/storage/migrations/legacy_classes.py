"""Classes that only the models of earlier releases use, so that those predict as they did.

Nothing creates one but the loading of such a model. Each can be saved again under its own name.
"""

from typing import Any

import numpy as np

from miltool.core.bags import Bags, Floats
from miltool.core.contract.predictor import BagPredictor
from miltool.embeddings.bag_kernels.migraph import MiGraphEmbedding
from miltool.embeddings.similarities import SetSimilarities
from miltool.methods.ensemble.auto.estimators import Auto
from miltool.numeric.pairwise import self_kernel_norms


class AutoWithoutInstanceModels(Auto):
    """The first release's `Auto`, which had no models of single instances to score them with.

    With more than two classes it holds one such `Auto` for each class.
    """

    def _instance_scores(self, bags: Bags) -> Floats:
        base = Auto if self.instance_members_ else BagPredictor  # a new fit gives it such models
        return base._instance_scores(self, bags)

    def _instance_scores_by_class(self, bags: Bags) -> Any:
        return super()._instance_scores_by_class(bags) if self.instance_members_ else None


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


class UnnormalisedMiGraphEmbedding(MiGraphEmbedding):
    """The second release's miGraph embedding, in which a bag's instance weights sum to 1.

    `MiGraphEmbedding` scales them so that the kernel of a bag with itself is 1.
    """

    def _clique_weights(self, bag: Floats) -> Floats:
        weights = super()._clique_weights(bag)
        return weights / weights.sum()
