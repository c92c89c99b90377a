"""What the kernels between whole bags share: prototypes, and a bound on the size of a bag."""

from miltool.core.bags import Bags, Floats, Ints
from miltool.core.contract.transformer import BagTransformer
from miltool.numeric.prototypes import capped, prototype_bags
from miltool.numeric.scaling import distance_scaler


class BagKernelEmbedding(BagTransformer):
    """A subclass writes `_prepare`, which learns from `prototypes_`, and `_compare`.

    Parameters
    ----------
    bag_size : int
        A larger bag is represented by this many instances, spread evenly over it.
    max_prototypes : int
        With more training bags than this, the prototypes are drawn evenly from the classes.
    max_instances : int
        With more instances than this in all prototypes, the largest prototypes are thinned.
    random_state : int
        Seeds the sampling.
    """

    _streams = True
    bag_size: int
    max_prototypes: int
    max_instances: int
    random_state: int

    def _prepare(self) -> None:
        raise NotImplementedError

    def _compare(self, bags: Bags) -> Floats:
        """The vectors of bags that are scaled and capped as the prototypes are."""
        raise NotImplementedError

    def _fit(self, bags: Bags, y: Ints, weights: Floats) -> None:
        self.scaler_ = distance_scaler(bags.sample())
        self.prototypes_ = self._reduced(
            prototype_bags(
                bags, self._strata(y), self.max_prototypes, self.max_instances, self.random_state
            )
        )
        self._prepare()

    def _transform(self, bags: Bags) -> Floats:
        return self._compare(self._reduced(bags))

    def _reduced(self, bags: Bags) -> Bags:
        return self.scaler_.bags(capped(bags, self.bag_size))
