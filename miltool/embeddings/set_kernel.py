"""The embedding of bags in the feature space of the normalised set kernel.

The set kernel of two bags is the mean of the Gaussian kernel over their pairs of instances. It is
normalised by each bag's *norm*, the root of its kernel with itself. Nyström's method turns a bag's
kernel values with some training bags, the prototypes, into coordinates.

The base class validates the input and calls `_fit` and `_transform`. Its `_strata(y)` gives each
bag's class, or the like for other tasks, on which the sample of prototypes is balanced.

`pairwise.mean_kernel` is the set kernel before it is normalised. The `self_kernel` functions
estimate their results from `max_sample` instances if a bag has more.
"""

import numpy as np

from miltool.core.bags import Bags, Floats, Ints
from miltool.core.contract.transformer import BagTransformer
from miltool.core.params import PositiveFloat, PositiveInt, Seed, init_from_fields
from miltool.numeric import pairwise
from miltool.numeric.kernel_map import nystroem_projection
from miltool.numeric.prototypes import is_huge, scaled_prototypes

_HUGE_NORM_SAMPLE = 64  # the instances from which a norm is estimated, if the data is huge


@init_from_fields
class SetKernelEmbedding(BagTransformer):
    """An embedding of bags whose inner products approximate the normalised set kernel.

    The set kernel is the mean Gaussian kernel over two bags' pairs of instances. By Nyström's
    method, the inner product of a bag's vector and a prototype's is their kernel. If all training
    bags are prototypes and none is subsampled, a linear SVM on the vectors is the kernel SVM.
    `transform` gives shape (n_bags, at most n_prototypes).

    Parameters
    ----------
    gamma : float, default=None
        The γ of exp(−γ·distance²) on scaled features. By default it is 1 over the number of
        features that vary.
    max_prototypes : int, default=500
        The most training bags to compare with, the *prototypes*. If there are more, the prototypes
        are drawn evenly from the classes.
    max_instances : int, default=2000
        With more instances than this in all prototypes, the largest prototypes are subsampled. For
        *huge* training data, of over 2²⁶ values, the limit is a quarter of this number, and the
        prototypes are kept in single precision.
    random_state : int, default=0
        The seed for drawing the prototypes and their instances.

    Attributes
    ----------
    gamma_ : float
        The γ that is used.
    projection_ : ndarray of shape (n_prototypes, n_components)
        The matrix that turns kernel values with the prototypes into coordinates.
    norm_sample_ : int or None
        For huge training data, the number of instances from which a bag's norm is estimated.
        For crowded data, whose `prototypes_` are float32, it is None, and parts of the bag serve.
    prototypes_ : Bags
        The scaled prototype bags.
    scaler_ : object
        The scaler of the features.
    n_features_in_ : int
        The number of features seen in `fit`.

    References
    ----------
    Gärtner, Flach, Kowalczyk and Smola, "Multi-instance kernels", ICML 2002.

    Examples
    --------
    >>> import miltool
    >>> bags = [[[0, 0], [1, 0]], [[0, 1], [1, 1], [0, 0]], [[0, 1], [8, 9]], [[9, 8], [1, 0]]]
    >>> y = [0, 0, 1, 1]
    >>> vectors = miltool.SetKernelEmbedding().fit_transform(bags, y)
    >>> (vectors**2).sum(axis=1).round(3)  # each bag's normalised kernel with itself
    array([1., 1., 1., 1.])
    """

    _streams = True  # it can read bags that do not fit in memory, chunk by chunk
    _revision = 3  # raised when the output changes, so that stored results are not reused

    gamma: PositiveFloat | None = None
    max_prototypes: PositiveInt = 500
    max_instances: PositiveInt = 2000
    random_state: Seed = 0

    def _fit(self, bags: Bags, y: Ints, weights: Floats) -> None:
        self.scaler_, self.prototypes_ = scaled_prototypes(
            bags, self._strata(y), self.max_prototypes, self.max_instances, self.random_state
        )
        self.norm_sample_ = _HUGE_NORM_SAMPLE if is_huge(bags) else None
        self.gamma_ = self.gamma or 1 / self.prototypes_.n_features
        kernel = pairwise.mean_kernel(self.prototypes_, self.prototypes_, self.gamma_)
        norms = np.sqrt(kernel.diagonal())
        self.projection_ = nystroem_projection(kernel / np.outer(norms, norms)) / norms[:, None]

    def _transform(self, bags: Bags) -> Floats:
        bags = self._scaled(bags)
        kernel = pairwise.mean_kernel(bags, self.prototypes_, self.gamma_)
        return kernel @ self.projection_ / self._norms(bags)[:, None]

    def _norms(self, bags: Bags) -> Floats:
        """Return the root of each scaled bag's mean kernel with itself, or an estimate of it."""
        if self.norm_sample_ is None and self.prototypes_.dtype == np.float32:  # crowded bags
            return pairwise.self_kernel_norms_by_parts(bags, self.gamma_)
        max_sample = self.norm_sample_ or self.max_instances
        return pairwise.self_kernel_norms(bags, self.gamma_, max_sample)

    def _leave_one_out_vectors(self, bag: Bags) -> Floats:
        """Return the bag's vector without each of its instances in turn.

        `terms` holds each instance's mean kernel with each prototype, and `self_sums` its summed
        kernel with its own bag. Leaving an instance out removes its row and its column from the
        bag's kernel matrix; both hold the same 1 on the diagonal, which is added back. `norms` is
        the root of the sum that remains. The kernel with the prototypes' instances comes in
        `blocks` of rows.
        """
        scaled, prototypes = self._scaled(bag), self.prototypes_
        rows, total = scaled.instances, (self._norms(scaled).item() * bag.n_instances) ** 2
        blocks = pairwise.gaussian_blocks(rows, prototypes.instances, self.gamma_)
        sum_by_prototype = pairwise.column_pooler(prototypes, np.add)
        terms = np.vstack(list(map(sum_by_prototype, blocks))) / prototypes.sizes
        max_sample = self.norm_sample_ or self.max_instances
        self_sums = pairwise.self_kernel_sums(rows, self.gamma_, max_sample)
        norms = np.sqrt(np.maximum(total - 2 * self_sums.astype(float) + 1, len(rows) - 1))
        return (terms.sum(axis=0) - terms) @ self.projection_ / norms[:, None]

    def _scaled(self, bags: Bags) -> Bags:
        """Return the bags with scaled features, in the precision of the prototypes."""
        return self.scaler_.transform_bags(bags, self.prototypes_.dtype)
