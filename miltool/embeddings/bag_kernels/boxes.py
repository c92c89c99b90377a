"""Describes a bag by the number of boxes that it shares with each training bag."""

from typing import Annotated

import numpy as np
from pydantic import Field

from miltool.core.bags import Bags, Floats
from miltool.core.params import Count, Seed, with_constructor
from miltool.embeddings.bag_kernels.base import BagKernelEmbedding
from miltool.embeddings.docstrings import other_parameters_as_in
from miltool.numeric.box_counting import log_box_counts
from miltool.numeric.scaling import MinMax

Power = Annotated[float, Field(gt=0, le=1)]
_MAX_LOG = 100  # a high power of a count in many dimensions would overflow


@other_parameters_as_in(BagKernelEmbedding)
@with_constructor
class BoxEmbedding(BagKernelEmbedding):
    """For each prototype, a power of the number of boxes that hold an instance of both bags.

    Tao, Scott, Vinodchandran and Osugi, "SVM-based generalized multiple-instance learning via
    approximate box counting", ICML 2004; see `BoxKernel`. `transform` gives shape (n_bags,
    n_prototypes), in units of a typical count.

    Parameters
    ----------
    power : float, optional
        The counts are raised to it, or a bag would resemble only itself. By default 3 over the
        number of features that vary, at most 1; the paper has 1/50 for Musk's 166.
    n_levels : int
        The grid's number of values on each feature. The prototypes span the middle half.
    n_draws : int, optional
        The boxes drawn to estimate each count. By default 200 times the power, and at least 5.
    """

    power: Power | None = None
    n_levels: Count = 100
    n_draws: Count | None = None
    bag_size: Count = 40
    max_prototypes: Count = 500
    max_instances: Count = 4000
    random_state: Seed = 0

    def _prepare(self) -> None:
        self.range_ = MinMax(self.prototypes_.instances)
        self.power_ = self.power or min(1, 3 / self.prototypes_.n_features)
        self.n_draws_ = self.n_draws or max(5, round(200 * self.power_))
        some = self.prototypes_[:: -(-len(self.prototypes_) // 10)]
        self.log_unit_ = float(self._log_counts(some).mean())

    def _compare(self, bags: Bags) -> Floats:
        logs = self.power_ * (self._log_counts(bags) - self.log_unit_)
        return np.exp(logs.clip(max=_MAX_LOG))

    def _log_counts(self, bags: Bags) -> Floats:
        ours, theirs = self._on_grid(bags), self._on_grid(self.prototypes_)
        return log_box_counts(ours, theirs, self.n_levels, self.n_draws_, self.random_state)

    def _on_grid(self, bags: Bags) -> Bags:
        # Hardly any box holds a point at the edge of the grid, so the data keeps to its middle.
        shares = (0.25 + self.range_.scale(bags.instances) / 2).clip(0, 1)
        return bags.with_instances(np.rint(shares * (self.n_levels - 1)))
