"""The embedding of MInD (multiple instance dissimilarity), which compares bags to prototypes.

The base class validates the input and calls `_fit` and `_transform`. Its `_strata(y)` gives each
bag's class, or the like for other tasks, on which the sample of prototypes is balanced.
"""

import numpy as np

from miltool.core.bags import Bags, Floats, Ints
from miltool.core.contract.instance_scores import leave_one_out_mean
from miltool.core.contract.transformer import BagTransformer
from miltool.core.params import PositiveInt, Seed, init_from_fields
from miltool.numeric.pairwise import column_pooler, set_distances, sq_distance_blocks
from miltool.numeric.prototypes import scaled_prototypes


@init_from_fields
class DissimilarityEmbedding(BagTransformer):
    """An embedding of a bag by its dissimilarity to each of some training bags, the prototypes.

    The dissimilarity is the mean, over the bag's instances, of the squared distance to the
    prototype's nearest instance ("meanmin"). The features are scaled, and the distances are
    divided by the number of features. `transform` gives shape (n_bags, n_prototypes).

    Parameters
    ----------
    max_prototypes : int, default=500
        With more training bags than this, the prototypes are drawn evenly from the classes.
    max_instances : int, default=4000
        With more instances than this in all prototypes, the largest prototypes are subsampled. For
        training data of over 2²⁶ values, the limit is a quarter of this number, and the prototypes
        are kept in single precision.
    random_state : int, default=0
        The seed for drawing the prototypes and their instances.

    Attributes
    ----------
    prototypes_ : Bags
        The scaled prototype bags.
    scaler_ : object
        The scaler of the features.
    n_features_in_ : int
        The number of features seen in `fit`.

    References
    ----------
    Cheplygina, Tax and Loog, "Multiple instance learning with bag dissimilarities", Pattern
    Recognition 2015.

    Examples
    --------
    >>> import miltool
    >>> bags = [[[0, 0], [1, 0]], [[0, 1], [1, 1], [0, 0]], [[0, 1], [8, 9]], [[9, 8], [1, 0]]]
    >>> y = [0, 0, 1, 1]
    >>> miltool.DissimilarityEmbedding(max_prototypes=2).fit_transform(bags, y).shape
    (4, 2)
    """

    _streams = True  # it can read bags that do not fit in memory, chunk by chunk
    _revision = 3  # increased when the output changes, so that stored results are not reused

    max_prototypes: PositiveInt = 500
    max_instances: PositiveInt = 4000
    random_state: Seed = 0

    def _fit(self, bags: Bags, y: Ints, weights: Floats) -> None:
        self.scaler_, self.prototypes_ = scaled_prototypes(
            bags, self._strata(y), self.max_prototypes, self.max_instances, self.random_state
        )

    def _transform(self, bags: Bags) -> Floats:
        scaled = self.scaler_.transform_bags(bags, self.prototypes_.dtype)
        sums = set_distances(scaled, self.prototypes_, np.add)  # over each bag's instances
        return sums / (bags.sizes[:, None] * self.prototypes_.n_features)

    def _leave_one_out_vectors(self, bag: Bags) -> Floats:
        """Return the bag's vector without each of its instances in turn.

        `nearest` has each instance's squared distance to the nearest instance of each prototype.
        The distances come in `blocks` of rows, and `column_pooler` reduces a block's columns to one
        for each prototype.
        """
        blocks = sq_distance_blocks(
            self.scaler_.transform(bag.instances), self.prototypes_.instances
        )
        nearest = np.vstack(list(map(column_pooler(self.prototypes_, np.minimum), blocks)))
        return leave_one_out_mean(nearest.astype(float)) / self.prototypes_.n_features
