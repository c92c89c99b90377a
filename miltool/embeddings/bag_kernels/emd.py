"""The embedding of bags in the feature space of the earth mover's distance (EMD) kernel."""

import numpy as np

from miltool.core.bags import Bags, Floats
from miltool.core.params import PositiveFloat, PositiveInt, Seed, init_from_fields
from miltool.embeddings.bag_kernels.base import BagKernelEmbedding
from miltool.numeric.kernel_map import nystroem_projection
from miltool.numeric.transport import earth_movers_distances


@init_from_fields
class EMDEmbedding(BagKernelEmbedding):
    """An embedding of bags whose inner products approximate a kernel on the earth mover's distance.

    That distance is the least work that moves one bag's instances onto another's; see `EMDKernel`.
    Nyström's method turns a bag's kernel values with the prototypes into coordinates. `transform`
    gives shape (n_bags, at most n_prototypes).

    Parameters
    ----------
    width : float, default=1.0
        The kernel is exp(−distance / A), with A this multiple of the prototypes' mean distance.
    bag_size : int, default=40
        A larger bag is represented by this many instances, spread evenly over it.
    max_prototypes : int, default=500
        The most training bags to compare with, the *prototypes*. If there are more training bags,
        the prototypes are drawn evenly from the classes.
    max_instances : int, default=4000
        With more instances than this in all prototypes, the largest prototypes are subsampled.
    random_state : int, default=0
        The seed of the sampling.

    Attributes
    ----------
    scale_ : float
        The kernel's A.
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
    Zhang, Marszałek, Lazebnik and Schmid, "Local features and kernels for classification of texture
    and object categories", IJCV 2007.

    Examples
    --------
    >>> import miltool
    >>> bags = [[[0, 0], [1, 0]], [[0, 1], [1, 1], [0, 0]], [[0, 1], [8, 9]], [[9, 8], [1, 0]]]
    >>> y = [0, 0, 1, 1]
    >>> miltool.EMDEmbedding().fit_transform(bags, y).shape
    (4, 4)
    """

    width: PositiveFloat = 1.0
    bag_size: PositiveInt = 40
    max_prototypes: PositiveInt = 500
    max_instances: PositiveInt = 4000
    random_state: Seed = 0

    def _fit_kernel(self) -> None:
        """Learn the kernel's scale and the projection, after the base class sets `prototypes_`."""
        distances = earth_movers_distances(self.prototypes_, self.prototypes_)
        self.scale_ = self.width * (float(distances.mean()) or 1.0)
        self.projection_ = nystroem_projection(np.exp(-distances / self.scale_))

    def _embed(self, bags: Bags) -> Floats:
        """Return the coordinates of bags that the base class has scaled and cut to `bag_size`."""
        distances = earth_movers_distances(bags, self.prototypes_)
        return np.exp(-distances / self.scale_) @ self.projection_
