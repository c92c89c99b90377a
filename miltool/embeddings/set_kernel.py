"""Gives each bag coordinates in the feature space of the normalised set kernel."""

import numpy as np

from miltool.core.bags import Bags, Floats, Ints
from miltool.core.contract.transformer import BagTransformer
from miltool.core.params import Count, Positive, Seed
from miltool.embeddings.docstrings import other_parameters_as_in
from miltool.embeddings.mind import DissimilarityEmbedding
from miltool.numeric.kernel_map import nystroem
from miltool.numeric.pairwise import (
    gaussian_blocks,
    mean_kernel,
    pool_columns,
    self_kernel_norms,
    self_kernel_sums,
)
from miltool.numeric.prototypes import is_huge, scaled_prototypes

_HUGE_NORM_SAMPLE = 64  # instances, from which a bag of huge data has its norm estimated


@other_parameters_as_in(DissimilarityEmbedding)
class SetKernelEmbedding(BagTransformer):
    """Nyström's map: the inner product of a bag's vector and a prototype's is their kernel.

    Gärtner, Flach, Kowalczyk and Smola, "Multi-instance kernels", ICML 2002. While every training
    bag is a whole prototype, a linear SVM on it is the kernel SVM. `transform` gives shape
    (n_bags, at most n_prototypes).

    Parameters
    ----------
    gamma : float, optional
        The γ of exp(−γ·distance²) on scaled features. By default 1 over the number that vary.
    """

    _streams = True
    _revision = 2

    def __init__(
        self,
        gamma: Positive | None = None,
        max_prototypes: Count = 500,
        max_instances: Count = 2000,
        random_state: Seed = 0,
    ) -> None:
        self.gamma = gamma
        self.max_prototypes = max_prototypes
        self.max_instances = max_instances
        self.random_state = random_state

    def _fit(self, bags: Bags, y: Ints, weights: Floats) -> None:
        self.scaler_, self.prototypes_ = scaled_prototypes(
            bags, self._strata(y), self.max_prototypes, self.max_instances, self.random_state
        )
        self.norm_sample_ = _HUGE_NORM_SAMPLE if is_huge(bags) else None
        self.gamma_ = self.gamma or 1 / self.prototypes_.n_features
        kernel = mean_kernel(self.prototypes_, self.prototypes_, self.gamma_)
        norms = np.sqrt(kernel.diagonal())
        self.projection_ = nystroem(kernel / np.outer(norms, norms)) / norms[:, None]

    def _transform(self, bags: Bags) -> Floats:
        bags, most = self._scaled(bags), self.norm_sample_ or self.max_instances
        norms = self_kernel_norms(bags, self.gamma_, most)
        return mean_kernel(bags, self.prototypes_, self.gamma_) @ self.projection_ / norms[:, None]

    def _without_each(self, bag: Bags) -> Floats:
        rows, prototypes = self._scaled(bag).instances, self.prototypes_
        blocks = gaussian_blocks(rows, prototypes.instances, self.gamma_)
        shares = np.vstack(list(map(pool_columns(prototypes, np.add), blocks))) / prototypes.sizes
        own = self_kernel_sums(rows, self.gamma_, self.norm_sample_ or self.max_instances)
        masses = np.sqrt(np.maximum(own.sum(dtype=float) - 2 * own + 1, len(rows) - 1))
        return (shares.sum(axis=0) - shares) @ self.projection_ / masses[:, None]

    def _scaled(self, bags: Bags) -> Bags:
        return self.scaler_.bags(bags, self.prototypes_.dtype)
