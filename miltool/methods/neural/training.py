"""Gradient descent on the layers: the part that needs PyTorch."""

import os
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from threading import RLock
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional

from miltool.core import limits
from miltool.core.bags import Bags, Floats, Ints
from miltool.core.errors import ConfigError, MiltoolError, gpu_shortage
from miltool.core.seeding import seeded
from miltool.methods.neural.layers import Layers, mapped, on_raw_features, per_instance
from miltool.methods.neural.optimiser import AveragedAdamW
from miltool.methods.neural.pooling import Arithmetic, pooled
from miltool.numeric.scaling import Standardiser

_RECENT = 128  # bags
_TURN = RLock()


class Feed:
    """Hands bags to the device as float32, one after another and without padding."""

    def __init__(self, bags: Bags, device: str, is_scaled: bool) -> None:
        self.bags, self.device = bags, device
        self.means, self.scales = np.zeros((2, bags.n_features))
        if is_scaled:
            self.scales[:] = 1
        else:
            standardiser = Standardiser(bags.sample())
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
    """Descends the weighted log loss, the squared error or Cox's loss.

    A subclass writes `step`, on a batch of bags, and `arrays`, which gives the weights so far.
    The bags' `weights` have a column for each member, with 0 for the bags that it holds out.
    """

    def __init__(self, method: Any, bags: Bags, y: NDArray[Any], weights: Floats) -> None:
        self.method, self.y, self.weights = method, y, weights
        if method.device == "cuda" and method._device() == "cpu":
            raise ConfigError("device is 'cuda', but PyTorch finds no GPU; use 'auto' or 'cpu'.")
        self.feed = Feed(bags, method._device(), method._is_scaled)
        self.recent: dict[int, list[float]] = {}  # the latest bags' outputs, the oldest first

    def summed_loss(self, chosen: Ints, scores: Tensor) -> Tensor:
        """`scores` has shape (n_chosen, n_members × n_outputs)."""
        weights = self.weights[chosen]
        if self.method._task.is_relative:
            slopes = self._slopes_among_recent(chosen, scores.tolist())
            return scores.ravel() @ self.feed.tensor(slopes * weights).ravel()
        scores = scores.reshape(weights.size, -1)
        y = self.feed.tensor(self.y[chosen].repeat(weights.shape[1]))
        if not self.method._task.has_classes:
            losses = (scores[:, 0] - y) ** 2
        elif scores.shape[1] == 1:
            losses = functional.binary_cross_entropy_with_logits(scores[:, 0], y, reduction="none")
        else:
            losses = functional.cross_entropy(scores, y.long(), reduction="none")
        return losses @ self.feed.tensor(weights.ravel())

    def _slopes_among_recent(self, chosen: Ints, outputs: list[list[float]]) -> Floats:
        """Cox's loss sets a bag against others. Their last outputs stand in for them, so that a
        step needs only its own bags, however few of those fit in memory or have an event."""
        own = dict(zip(chosen.tolist(), outputs, strict=True))
        others = [pair for pair in self.recent.items() if pair[0] not in own]
        self.recent = dict(others[-_RECENT:]) | own
        bags, values = list(self.recent), np.array([*self.recent.values()])
        members = zip(values.T[..., None], self.weights[bags].T, strict=True)
        slopes = [self.method._task.loss(self.y[bags], *member)[1] for member in members]
        return np.hstack(slopes)[-len(own) :]


class LayersTrainer(Trainer):
    def __init__(self, method: Any, bags: Bags, y: Any, weights: Floats, layers: Layers) -> None:
        super().__init__(method, bags, y, weights)
        self.layers = mapped(layers, lambda array: self.feed.tensor(array).requires_grad_())
        parameters, n_inputs = [], []
        for matrix, bias in self.layers.values():
            parameters += [matrix, bias]
            n_inputs += [matrix.shape[-2], None]
        self.optimiser = AveragedAdamW(
            parameters, n_inputs, method.learning_rate, method.weight_decay, fused=True
        )
        self.rng = np.random.default_rng([method.random_state, 1])
        self.normals = torch.empty(0)

    def step(self, batch: Ints) -> None:
        for piece in self.feed.pieces(batch):
            (self._loss(*piece) / len(batch)).backward()
        self.optimiser.step()

    def arrays(self) -> Layers:
        """The averaged layers, for features that are not scaled."""
        averages = [tensor.cpu().numpy().astype(float) for tensor in self.optimiser.averages]
        layers = dict(
            zip(self.layers, zip(averages[::2], averages[1::2], strict=True), strict=True)
        )
        if not np.isfinite(layers["output"][0]).all():
            raise ConfigError("the network's training diverged; lower its learning_rate.")
        return on_raw_features(layers, self.feed.means, self.feed.scales)

    def _noisy_relu(self, sums: Tensor) -> Tensor:
        """Each unit gets the noise that noisy features would give it, with far fewer draws."""
        spread = self.method.noise * self.layers["hidden"][0].norm(dim=0)
        return sums.addcmul(self._draws(sums.numel()).view_as(sums), spread).relu_()

    def _draws(self, count: int) -> Tensor:
        """A random stretch of a stock of normal numbers, as new ones take a tenth of a step."""
        if len(self.normals) < 2 * count:
            self.normals = self.feed.tensor(self.rng.standard_normal(3 * count + 2**16))
        first = self.rng.integers(len(self.normals) - count)
        return self.normals[first : first + count]

    def _loss(self, piece: Ints, rows: Tensor) -> Tensor:
        layers = self.feed.fitting(self.layers)
        parts = per_instance(layers, rows, self._noisy_relu, torch.tanh_, torch.sigmoid_)
        by = _by_bag(self.feed.bags.sizes[piece], rows.device)
        return self.summed_loss(piece, pooled(self.method.pooling, by, *parts))


def _by_bag(sizes: Ints, device: Any) -> Arithmetic:
    owners = torch.as_tensor(np.repeat(np.arange(len(sizes)), sizes), device=device)

    def reduce(how: str, rows: Tensor) -> Tensor:
        blank, places = rows.new_zeros(len(sizes), rows.shape[1]), owners[:, None].expand_as(rows)
        return blank.scatter_reduce(0, places, rows, how, include_self=False)

    def shares(attention: Tensor) -> Tensor:
        peaks = reduce("amax", attention.detach())[owners]
        return (attention - peaks).clamp(min=-30).exp()  # subnormal floats are slow

    return Arithmetic(reduce, shares)


@contextmanager
def torch_set_for(bags: Bags, seed: int, device: str = "cpu") -> Iterator[None]:
    """Small bags get one thread, so that their sums do not depend on the number of cores.

    Threads take turns, as they share the generators and the settings. Afterwards those are as they
    were.
    """
    with _TURN, _naming_shortages(), _repeatable_gpu() if device == "cuda" else nullcontext():
        threads = torch.get_num_threads()
        torch.set_num_threads(threads if bags.is_large else 1)
        try:
            with torch.enable_grad(), seeded(seed), warnings.catch_warnings():
                warnings.filterwarnings("ignore", "The given NumPy array is not writable")
                yield
        finally:
            torch.set_num_threads(threads)


@contextmanager
def _repeatable_gpu() -> Iterator[None]:
    """By default CUDA adds in any order. An operation that has no other way gets a warning."""
    os.environ.setdefault("CUBLAS_WORKSPACE_CONFIG", ":4096:8")  # as cuBLAS asks, to repeat
    torch.cuda.init()  # until then there is no generator to seed
    was_on = torch.are_deterministic_algorithms_enabled()
    only_warned = torch.is_deterministic_algorithms_warn_only_enabled()
    timed_kernels = torch.backends.cudnn.benchmark
    torch.use_deterministic_algorithms(True, warn_only=only_warned or not was_on)
    torch.backends.cudnn.benchmark = False
    try:
        yield
    finally:
        torch.use_deterministic_algorithms(was_on, warn_only=only_warned)
        torch.backends.cudnn.benchmark = timed_kernels


@contextmanager
def _naming_shortages() -> Iterator[None]:
    try:
        yield
    except RuntimeError as error:
        if shortage := gpu_shortage(error):
            raise MiltoolError(shortage) from error
        if "DefaultCPUAllocator" in str(error):
            raise MemoryError(str(error)) from error
        raise
