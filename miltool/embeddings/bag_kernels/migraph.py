"""The embedding of bags in the feature space of the miGraph kernel."""

import numpy as np

from miltool.core.bags import Bags, Floats
from miltool.core.params import PositiveFloat, PositiveInt, Seed, init_from_fields
from miltool.embeddings.bag_kernels.base import BagKernelEmbedding
from miltool.numeric.kernel_map import nystroem_projection
from miltool.numeric.pairwise import column_pooler, gaussian_blocks


@init_from_fields  # writes `__init__` from the annotated fields
class MiGraphEmbedding(BagKernelEmbedding):
    """An embedding of bags whose inner products approximate the miGraph kernel.

    That kernel sums a Gaussian kernel over two bags' pairs of instances, weighted so that each
    clique of similar instances counts once, and is normalised; see `MiGraph`. Nyström's method
    turns a bag's kernel values with the prototypes into coordinates.
    `transform` gives shape (n_bags, at most n_prototypes).

    Parameters
    ----------
    gamma : float, default=None
        The γ of exp(−γ·distance²). By default 1 over the number of features that vary.
    bag_size : int, default=500
        A larger bag is represented by this many instances, spread evenly over it.
    max_prototypes : int, default=500
        The maximum number of training bags to compare with, the *prototypes*. Beyond it, they are
        drawn evenly from the classes.
    max_instances : int, default=4000
        With more instances than this in all prototypes, the largest prototypes are subsampled.
    random_state : int, default=0
        The seed of the sampling.

    Attributes
    ----------
    gamma_ : float
        The γ that is used.
    shares_ : ndarray of shape (n_prototype_instances,)
        The weight of each instance in its prototype.
    projection_ : ndarray of shape (n_prototypes, n_components)
        The matrix that turns kernel values with the prototypes into coordinates.
    prototypes_ : Bags
        The scaled prototype bags.
    scaler_ : object
        The scaler of the features.
    n_features_in_ : int
        The number of features seen in `fit`.

    References
    ----------
    Zhou, Sun and Li, "Multi-instance learning by treating instances as non-i.i.d. samples", ICML
    2009.

    Examples
    --------
    >>> import miltool
    >>> bags = [[[0, 0], [1, 0]], [[0, 1], [1, 1], [0, 0]], [[0, 1], [8, 9]], [[9, 8], [1, 0]]]
    >>> y = [0, 0, 1, 1]
    >>> vectors = miltool.MiGraphEmbedding().fit_transform(bags, y)
    >>> (vectors**2).sum(axis=1).round(3)  # each bag's normalised kernel with itself
    array([1., 1., 1., 1.])
    """

    _revision = 2  # raised when predictions change, so that stored results are not reused

    gamma: PositiveFloat | None = None
    bag_size: PositiveInt = 500
    max_prototypes: PositiveInt = 500
    max_instances: PositiveInt = 4000
    random_state: Seed = 0

    def _fit_kernel(self) -> None:
        """Learn what the kernel needs, after the base class has set `scaler_` and `prototypes_`."""
        self.gamma_ = self.gamma or 1 / self.prototypes_.n_features
        self.shares_ = np.concatenate([self._clique_weights(bag) for bag in self.prototypes_])
        self.projection_ = nystroem_projection(self._kernel(self.prototypes_))

    def _embed(self, bags: Bags) -> Floats:
        """Return the coordinates of bags that the base class has scaled and cut to `bag_size`."""
        return self._kernel(bags) @ self.projection_

    def _kernel(self, bags: Bags) -> Floats:
        """Return the miGraph kernel, of shape (n_bags, n_prototypes)."""
        points = self.prototypes_.instances
        sums = np.array([self._clique_weights(bag) @ self._gaussian(bag, points) for bag in bags])
        return column_pooler(self.prototypes_, np.add)(sums * self.shares_)  # sums by prototype

    def _clique_weights(self, bag: Floats) -> Floats:
        """Return one over each instance's number of neighbours, scaled so that k(bag, bag) is 1.

        Two instances are neighbours if their similarity is at least the mean in the bag.

        Rounding can wipe out a huge instance's similarity to itself, hence the two lower bounds.
        The tolerance 1e-9 lets a similarity that equals the mean count despite rounding.
        """
        similarity = self._gaussian(bag, bag)
        weights = 1 / (similarity > similarity.mean() - 1e-9).sum(axis=1).clip(min=1)
        return weights / np.sqrt(max(weights @ similarity @ weights, weights @ weights))

    def _gaussian(self, rows: Floats, points: Floats) -> Floats:
        """Return the Gaussian kernel between instances, of shape (n_rows, n_points)."""
        return np.vstack(list(gaussian_blocks(rows, points, self.gamma_)))  # from blocks of rows
