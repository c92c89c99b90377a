"""Gives each bag coordinates in the feature space of the earth mover's distance kernel."""

import numpy as np

from miltool.core.bags import Bags, Floats
from miltool.core.params import Count, Positive, Seed, with_constructor
from miltool.embeddings.bag_kernels.base import BagKernelEmbedding
from miltool.embeddings.docstrings import other_parameters_as_in
from miltool.numeric.kernel_map import nystroem
from miltool.numeric.transport import earth_movers_distances


@other_parameters_as_in(BagKernelEmbedding)
@with_constructor
class EMDEmbedding(BagKernelEmbedding):
    """Nyström's map of a kernel on the least work that moves one bag's instances onto another's.

    Zhang, Marszałek, Lazebnik and Schmid, "Local features and kernels for classification of texture
    and object categories", IJCV 2007; see `EMDKernel`. `transform` gives shape (n_bags, at most
    n_prototypes).

    Parameters
    ----------
    width : float
        The kernel is exp(−distance / A), with A this multiple of the prototypes' mean distance.
    """

    width: Positive = 1.0
    bag_size: Count = 40
    max_prototypes: Count = 500
    max_instances: Count = 4000
    random_state: Seed = 0

    def _prepare(self) -> None:
        distances = earth_movers_distances(self.prototypes_, self.prototypes_)
        self.scale_ = self.width * (float(distances.mean()) or 1.0)
        self.projection_ = nystroem(np.exp(-distances / self.scale_))

    def _compare(self, bags: Bags) -> Floats:
        distances = earth_movers_distances(bags, self.prototypes_)
        return np.exp(-distances / self.scale_) @ self.projection_
