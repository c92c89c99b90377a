"""Gives each bag coordinates in the feature space of the miGraph kernel."""

import numpy as np

from miltool.core.bags import Bags, Floats
from miltool.core.params import Count, Positive, Seed, with_constructor
from miltool.embeddings.bag_kernels.base import BagKernelEmbedding
from miltool.embeddings.docstrings import other_parameters_as_in
from miltool.numeric.kernel_map import nystroem
from miltool.numeric.pairwise import gaussian_blocks, pool_columns


@other_parameters_as_in(BagKernelEmbedding)
@with_constructor
class MiGraphEmbedding(BagKernelEmbedding):
    """Nyström's map of a normalised set kernel in which each clique of like instances counts once.

    Zhou, Sun and Li, "Multi-instance learning by treating instances as non-i.i.d. samples", ICML
    2009; see `MiGraph`. `transform` gives shape (n_bags, at most n_prototypes).

    Parameters
    ----------
    gamma : float, optional
        The γ of exp(−γ·distance²). By default 1 over the number of features that vary.
    """

    _revision = 2

    gamma: Positive | None = None
    bag_size: Count = 500
    max_prototypes: Count = 500
    max_instances: Count = 4000
    random_state: Seed = 0

    def _prepare(self) -> None:
        self.gamma_ = self.gamma or 1 / self.prototypes_.n_features
        self.shares_ = np.concatenate([self._shares(bag) for bag in self.prototypes_])
        self.projection_ = nystroem(self._kernel(self.prototypes_))

    def _compare(self, bags: Bags) -> Floats:
        return self._kernel(bags) @ self.projection_

    def _kernel(self, bags: Bags) -> Floats:
        points = self.prototypes_.instances
        sums = np.array([self._shares(bag) @ self._gaussian(bag, points) for bag in bags])
        return pool_columns(self.prototypes_, np.add)(sums * self.shares_)

    def _shares(self, bag: Floats) -> Floats:
        """One over each instance's number of neighbours, scaled so that k(bag, bag) is 1."""
        likeness = self._gaussian(bag, bag)
        weights = 1 / (likeness > likeness.mean() - 1e-9).sum(axis=1).clip(min=1)
        # Rounding can wipe out a huge instance's likeness to itself.
        return weights / np.sqrt(max(weights @ likeness @ weights, weights @ weights))

    def _gaussian(self, rows: Floats, points: Floats) -> Floats:
        return np.vstack(list(gaussian_blocks(rows, points, self.gamma_)))
