"""Gradient descent on the layers: the part that needs PyTorch."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional

from miltool.core import limits
from miltool.core.bags import Bags, Floats, Ints
from miltool.core.errors import ConfigError
from miltool.core.folds import is_numeric
from miltool.methods.neural.adam import AveragedAdam
from miltool.methods.neural.layers import Layers, mapped, on_raw_features, per_instance
from miltool.numeric.scaling import Standardiser

if TYPE_CHECKING:
    from miltool.methods.neural.network import _Network


class Feed:
    """Hands bags to the device as float32, one after another and without padding."""

    def __init__(self, bags: Bags, device: str) -> None:
        if device == "auto":
            device = "cuda" if torch.cuda.is_available() else "cpu"
        if device == "cuda" and not torch.cuda.is_available():
            raise ConfigError("device is 'cuda', but PyTorch finds no GPU; use 'auto' or 'cpu'.")
        self.bags, self.device = bags, device
        standardiser = Standardiser(bags.sample())
        self.means, self.scales = np.zeros((2, bags.n_features))
        self.means[standardiser.columns] = standardiser.means
        self.scales[standardiser.columns] = 1 / standardiser.deviations
        # Scaling the first layer instead saves a copy, but float64 must be centred before rounding.
        self.is_raw = bags.dtype == np.float32
        self.kept = None if bags.is_large else [self._rows(bag) for bag in range(len(bags))]

    def pieces(self, chosen: Ints) -> Iterator[tuple[Ints, Tensor]]:
        """The chosen bags' indices and instances, in runs small enough to hold."""
        sizes = self.bags.sizes[chosen]
        runs = (np.cumsum(sizes) - 1) * self.bags.n_features // (limits.CHUNK_CELLS // 4)
        for piece in np.split(chosen, np.flatnonzero(np.diff(runs)) + 1):
            rows = [self.kept[bag] if self.kept else self._rows(bag) for bag in piece]
            yield piece, torch.cat(rows) if len(rows) > 1 else rows[0]

    def fitting(self, layers: Layers) -> Layers:
        """Layers for standardised features, adapted to the instances that `pieces` gives."""
        if not self.is_raw:
            return layers
        return on_raw_features(layers, self.tensor(self.means), self.tensor(self.scales))

    def tensor(self, values: NDArray[Any]) -> Tensor:
        return torch.as_tensor(values, dtype=torch.float32, device=self.device)

    def _rows(self, bag: int) -> Tensor:
        rows = self.bags[bag]
        return self.tensor(rows if self.is_raw else (rows - self.means) * self.scales)


class Trainer:
    """Descends the weighted log loss or, for a numeric target, the squared error."""

    def __init__(
        self, settings: "_Network", bags: Bags, y: NDArray[Any], weights: Floats, layers: Layers
    ) -> None:
        self.settings, self.y, self.weights = settings, y, weights
        self.feed = Feed(bags, settings.device)
        self.adam = AveragedAdam(
            layers, settings.learning_rate, settings.weight_decay, self.feed.tensor
        )
        self.rng = np.random.default_rng([settings.random_state, 1])
        self.normals = torch.empty(0)

    def step(self, batch: Ints) -> None:
        losses = (self._summed_loss(*piece) for piece in self.feed.pieces(batch))
        self.adam.step(sum(map(self.adam.gradient, losses)) / len(batch))

    def arrays(self) -> Layers:
        """The averaged layers, for features that are not scaled."""
        layers = mapped(self.adam.average, lambda tensor: tensor.cpu().numpy().astype(float))
        if not np.isfinite(layers["output"][0]).all():
            raise ConfigError("the network's training diverged; lower its learning_rate.")
        return on_raw_features(layers, self.feed.means, self.feed.scales)

    def _noisy_relu(self, sums: Tensor) -> Tensor:
        """Each unit gets the noise that noisy features would give it, with far fewer draws."""
        spread = self.settings.noise * self.adam.layers["hidden"][0].norm(dim=0)
        return sums.addcmul(self._draws(sums.numel()).view_as(sums), spread).relu_()

    def _draws(self, count: int) -> Tensor:
        """A random stretch of a stock of normal numbers, as new ones take a tenth of a step."""
        if len(self.normals) < 2 * count:
            self.normals = self.feed.tensor(self.rng.standard_normal(3 * count + 2**16))
        first = self.rng.integers(len(self.normals) - count)
        return self.normals[first : first + count]

    def _summed_loss(self, piece: Ints, rows: Tensor) -> Tensor:
        layers = self.feed.fitting(self.adam.layers)
        parts = per_instance(layers, rows, self._noisy_relu, torch.tanh_, torch.sigmoid_)
        scores = self._pooled(*parts, self.feed.bags.sizes[piece])
        y = self.feed.tensor(self.y[piece])
        if is_numeric(self.y):
            losses = (scores[:, 0] - y) ** 2
        elif scores.shape[1] == 1:
            losses = functional.binary_cross_entropy_with_logits(scores[:, 0], y, reduction="none")
        else:
            losses = functional.cross_entropy(scores, y.long(), reduction="none")
        return losses @ self.feed.tensor(self.weights[piece])

    def _pooled(self, outputs: Tensor, attention: Tensor, sizes: Ints) -> Tensor:
        owners = torch.as_tensor(np.repeat(np.arange(len(sizes)), sizes), device=outputs.device)

        def pool(how: str, values: Tensor) -> Tensor:
            pooled = values.new_zeros(len(sizes), values.shape[1])
            places = owners[:, None].expand_as(values)
            return pooled.scatter_reduce(0, places, values, how, include_self=False)

        if self.settings.pooling in ("max", "mean"):
            return pool("amax" if self.settings.pooling == "max" else "mean", outputs)
        peaks = pool("amax", attention.detach())[owners]
        shares = (attention - peaks).clamp(min=-30).exp()  # subnormal floats are slow
        return pool("sum", shares * outputs) / pool("sum", shares)


@contextmanager
def torch_set_for(bags: Bags) -> Iterator[None]:
    """Small bags get one thread, so that their sums do not depend on the number of cores."""
    threads = torch.get_num_threads()
    torch.set_num_threads(threads if bags.is_large else 1)
    try:
        with torch.enable_grad(), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "The given NumPy array is not writable")
            yield
    finally:
        torch.set_num_threads(threads)
