"""Describes a bag by its dissimilarity to each training bag."""

import numpy as np

from miltool.core.bags import Bags, Floats, Ints
from miltool.core.contract.instance_scores import without_each_mean
from miltool.core.contract.transformer import BagTransformer
from miltool.core.params import Count, Seed, with_constructor
from miltool.numeric.pairwise import distance_blocks, pool_columns, set_distances
from miltool.numeric.prototypes import scaled_prototypes


@with_constructor
class DissimilarityEmbedding(BagTransformer):
    """For each prototype bag, the mean squared distance to its nearest instance ("meanmin").

    Cheplygina, Tax and Loog, "Multiple instance learning with bag dissimilarities", Pattern
    Recognition 2015. The features are scaled, and the distances divided by their number.
    `transform` gives shape (n_bags, n_prototypes).

    Parameters
    ----------
    max_prototypes : int
        With more training bags than this, the prototypes are drawn evenly from the classes.
    max_instances : int
        With more instances than this in all prototypes, the largest prototypes are thinned.
        On training data of over 2²⁶ values they keep a quarter as many, in single precision.
    random_state : int
        Seeds both samples.
    """

    _streams = True
    _revision = 2

    max_prototypes: Count = 500
    max_instances: Count = 4000
    random_state: Seed = 0

    def _fit(self, bags: Bags, y: Ints, weights: Floats) -> None:
        self.scaler_, self.prototypes_ = scaled_prototypes(
            bags, self._strata(y), self.max_prototypes, self.max_instances, self.random_state
        )

    def _transform(self, bags: Bags) -> Floats:
        scaled = self.scaler_.bags(bags, self.prototypes_.dtype)
        sums = set_distances(scaled, self.prototypes_, np.add)
        return sums / (bags.sizes[:, None] * self.prototypes_.n_features)

    def _without_each(self, bag: Bags) -> Floats:
        blocks = distance_blocks(self.scaler_.rows(bag.instances), self.prototypes_.instances)
        nearest = np.vstack(list(map(pool_columns(self.prototypes_, np.minimum), blocks)))
        return without_each_mean(nearest.astype(float)) / self.prototypes_.n_features
