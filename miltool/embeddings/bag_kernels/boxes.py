"""The embedding of a bag by the number of boxes that it shares with each prototype bag.

The instances are rounded to a grid. Two bags share an axis-parallel box of that grid if the box
holds an instance of each bag.

The base class draws and scales the `prototypes_`, and then calls `_fit_kernel`. To get the vectors
of bags, it scales the bags, cuts them to `bag_size` instances, and calls `_embed`.
"""

from typing import Annotated

import numpy as np
from pydantic import Field

from miltool.core.bags import Bags, Floats
from miltool.core.params import PositiveInt, Seed, init_from_fields
from miltool.embeddings.bag_kernels.base import BagKernelEmbedding
from miltool.numeric.box_counting import log_box_counts
from miltool.numeric.scaling import MinMax  # a scaler to [0, 1], fitted by its constructor

Power = Annotated[float, Field(gt=0, le=1)]
_MAX_LOG = 100  # a high power of a count in many dimensions would overflow


@init_from_fields
class BoxEmbedding(BagKernelEmbedding):
    """An embedding of a bag by the number of boxes that it shares with some training bags.

    For each prototype, it counts the axis-parallel boxes of a grid that hold an instance of both
    the bag and the prototype; see `BoxKernel`. The count is divided by a typical count, and raised
    to `power`. `transform` gives shape (n_bags, n_prototypes).

    Parameters
    ----------
    power : float, default=None
        The exponent that damps the counts, without which a bag would resemble only itself. By
        default it is 3 over the number of features that vary, and at most 1. The paper uses 1/50
        for the 166 features of the Musk data.
    n_levels : int, default=100
        The grid's number of values on each feature. The prototypes span the grid's middle half.
    n_draws : int, default=None
        The boxes drawn to estimate each count. By default 200 times the power, and at least 5.
    bag_size : int, default=40
        A larger bag is represented by this many instances, spread evenly over it.
    max_prototypes : int, default=500
        The most training bags to compare with, the *prototypes*. If there are more, the prototypes
        are drawn evenly from the classes.
    max_instances : int, default=4000
        With more instances than this in all prototypes, the largest prototypes are subsampled.
    random_state : int, default=0
        The seed of the sampling.

    Attributes
    ----------
    power_ : float
        The power that is used.
    n_draws_ : int
        The number of draws that is used.
    log_unit_ : float
        The log of the typical count, by which the counts are divided.
    range_ : object
        The min-max scaler that places instances on the grid.
    prototypes_ : Bags
        The scaled prototype bags.
    scaler_ : object
        The scaler of the features.
    n_features_in_ : int
        The number of features seen in `fit`.

    References
    ----------
    Tao, Scott, Vinodchandran and Osugi, "SVM-based generalized multiple-instance learning via
    approximate box counting", ICML 2004.

    Examples
    --------
    >>> import miltool
    >>> bags = [[[0, 0], [1, 0]], [[0, 1], [1, 1], [0, 0]], [[0, 1], [8, 9]], [[9, 8], [1, 0]]]
    >>> y = [0, 0, 1, 1]
    >>> miltool.BoxEmbedding().fit_transform(bags, y).shape
    (4, 4)
    """

    power: Power | None = None
    n_levels: PositiveInt = 100
    n_draws: PositiveInt | None = None
    bag_size: PositiveInt = 40
    max_prototypes: PositiveInt = 500
    max_instances: PositiveInt = 4000
    random_state: Seed = 0

    def _fit_kernel(self) -> None:
        self.range_ = MinMax(self.prototypes_.instances)
        self.power_ = self.power or min(1, 3 / self.prototypes_.n_features)
        self.n_draws_ = self.n_draws or max(5, round(200 * self.power_))
        sample = self.prototypes_[:: -(-len(self.prototypes_) // 10)]  # at most 10, evenly spaced
        self.log_unit_ = float(self._log_counts(sample).mean())

    def _embed(self, bags: Bags) -> Floats:
        logs = self.power_ * (self._log_counts(bags) - self.log_unit_)
        return np.exp(logs.clip(max=_MAX_LOG))

    def _log_counts(self, bags: Bags) -> Floats:
        """Return the log of the number of shared boxes, of shape (n_bags, n_prototypes)."""
        bags, prototypes = self._on_grid(bags), self._on_grid(self.prototypes_)
        return log_box_counts(bags, prototypes, self.n_levels, self.n_draws_, self.random_state)

    def _on_grid(self, bags: Bags) -> Bags:
        """Return the bags with their values rounded to levels from 0 to `n_levels` − 1."""
        # Hardly any box holds a point at the edge of the grid, so the data keeps to its middle.
        positions = (0.25 + self.range_.transform(bags.instances) / 2).clip(0, 1)
        return bags.with_instances(np.rint(positions * (self.n_levels - 1)))
