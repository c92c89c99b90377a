"""The base of the embeddings that compare each bag with some training bags, the prototypes.

Comparing two bags is costly, so both the number of prototypes and the size of a bag are bounded.
"""

from miltool.core.bags import Bags, Floats, Ints
from miltool.core.contract.transformer import BagTransformer
from miltool.numeric.prototypes import cap_bag_sizes, prototype_bags
from miltool.numeric.scaling import distance_scaler


class BagKernelEmbedding(BagTransformer):
    """The base of an embedding by a kernel between a bag and each prototype bag.

    A subclass has the parameters below, and implements `_fit_kernel` and `_embed`.

    Parameters
    ----------
    bag_size : int
        A larger bag is represented by this many instances, spread evenly over it.
    max_prototypes : int
        With more training bags than this, the prototypes are drawn evenly from the classes.
    max_instances : int
        With more instances than this in all prototypes, the largest prototypes are subsampled.
    random_state : int
        The seed of the sampling.

    Attributes
    ----------
    scaler_ : Standardiser
        The scaling of the features for computing distances, learnt from the training instances.
    prototypes_ : Bags
        The prototype bags, scaled and with at most `bag_size` instances each.
    """

    _streams = True  # it can read bags that are too large for memory, a chunk at a time
    bag_size: int
    max_prototypes: int
    max_instances: int
    random_state: int

    def _fit_kernel(self) -> None:
        """Learn whatever the kernel needs from `prototypes_`."""
        raise NotImplementedError

    def _embed(self, bags: Bags) -> Floats:
        """Return the vectors of bags that are capped and scaled as the prototypes are."""
        raise NotImplementedError

    def _fit(self, bags: Bags, y: Ints, weights: Floats) -> None:
        """Learn the scaling, draw the prototypes, and fit the kernel on them.

        `distance_scaler` standardises, unless the data is sparse. `_strata` gives each bag's class,
        or the like for other tasks, on which the draw is balanced.
        """
        self.scaler_ = distance_scaler(bags.sample())  # all instances, unless the bags are large
        strata, seed = self._strata(y), self.random_state
        prototypes = prototype_bags(bags, strata, self.max_prototypes, self.max_instances, seed)
        self.prototypes_ = self._cap_and_scale(prototypes)
        self._fit_kernel()

    def _transform(self, bags: Bags) -> Floats:
        return self._embed(self._cap_and_scale(bags))

    def _cap_and_scale(self, bags: Bags) -> Bags:
        """Return the bags with at most `bag_size` instances each, and with scaled features."""
        return self.scaler_.transform_bags(cap_bag_sizes(bags, self.bag_size))
