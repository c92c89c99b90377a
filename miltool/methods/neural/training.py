"""Gradient descent on bags with PyTorch: loading batches, the losses, and the built-in network.

`base.TorchPredictor` runs the epochs, and calls a `Trainer` for each step. Several networks, the
*members* of a fit, may be trained at once, with their outputs side by side.

`Layers` maps each layer's name, such as "hidden", to its weight matrix and bias.
`forward_instances` gives every instance its outputs and log attention, and `pool` combines those
within bags through a `Reducer`. `absorb_scaling` returns layers that do the standardisation
themselves. Bags are `is_large` if they are too large to load whole. A task `is_relative` if its
scores only order the bags, which is true of survival alone.
"""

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
from miltool.core.errors import ConfigError, MiltoolError, gpu_memory_hint
from miltool.core.seeding import seeded
from miltool.methods.neural.layers import Layers, absorb_scaling, forward_instances, map_layers
from miltool.methods.neural.optimiser import AveragedAdamW
from miltool.methods.neural.pooling import Reducer, pool
from miltool.numeric.scaling import Standardiser

_COX_MEMORY_SIZE = 128  # the number of recent bags whose outputs the Cox loss remembers
_LOCK = RLock()


class BagLoader:
    """The training bags as float32 tensors on the device, concatenated and without padding.

    Standardised features are `(X - means) * scales`. If `is_scaled` says that the bags are scaled
    already, the means are 0 and the scales 1. Otherwise they are estimated from `bags.sample()`,
    which gives all the instances unless the bags are large. Float64 bags are standardised here, as
    they must be centred before they are rounded to float32. Float32 bags are left as they are,
    which saves a copy: then `gives_raw_features` is true, and the caller must standardise them.
    """

    def __init__(self, bags: Bags, device: str, is_scaled: bool) -> None:
        self.bags, self.device = bags, device
        self.means, self.scales = np.zeros((2, bags.n_features))
        if is_scaled:
            self.scales[:] = 1
        else:  # a constant feature keeps the scale 0
            standardiser = Standardiser(bags.sample())  # its `columns` are those that vary
            self.means[standardiser.columns] = standardiser.means
            self.scales[standardiser.columns] = 1 / standardiser.deviations
        self.gives_raw_features = bags.dtype == np.float32
        self._cache = None if bags.is_large else [self._load(index) for index in range(len(bags))]

    def chunks(self, batch: Ints) -> Iterator[tuple[Ints, Tensor]]:
        """Yield the indices and the instances of a batch's bags, in chunks that fit in memory.

        `CHUNK_CELLS` is the number of values that miltool handles at a time; a chunk here has about
        a quarter of that.
        """
        sizes = self.bags.sizes[batch]
        chunk_of_bag = (np.cumsum(sizes) - 1) * self.bags.n_features // (limits.CHUNK_CELLS // 4)
        for indices in np.split(batch, np.flatnonzero(np.diff(chunk_of_bag)) + 1):
            bags = [self._cache[index] if self._cache else self._load(index) for index in indices]
            yield indices, torch.cat(bags) if len(bags) > 1 else bags[0]

    def tensor(self, values: NDArray[Any]) -> Tensor:
        return torch.as_tensor(values, dtype=torch.float32, device=self.device)

    def _load(self, index: int) -> Tensor:
        X = self.bags[index]
        return self.tensor(X if self.gives_raw_features else (X - self.means) * self.scales)


class Trainer:
    """The base of a fit's training state, with the weighted log loss, squared error or Cox loss.

    A subclass writes `step(batch)`, which updates the network from the bags with these indices, and
    `parameters()`, which returns its weights so far as NumPy arrays.

    Parameters
    ----------
    estimator : TorchPredictor
        The estimator that is being fitted, whose settings are used.
    bags : Bags
    y : ndarray of shape (n_bags,)
    weights : ndarray of shape (n_bags, n_members)
        The sample weights, with 0 for the bags that a member keeps for validation.
    """

    def __init__(self, estimator: Any, bags: Bags, y: NDArray[Any], weights: Floats) -> None:
        self.estimator, self.task, self.y, self.weights = estimator, estimator.task_type, y, weights
        if estimator.device == "cuda" and estimator.fit_device() == "cpu":  # the device available
            raise ConfigError("device is 'cuda', but PyTorch finds no GPU; use 'auto' or 'cpu'.")
        self.loader = BagLoader(bags, estimator.fit_device(), estimator._is_scaled)
        self._recent_outputs: dict[int, list[float]] = {}  # by bag index, the oldest first

    def summed_loss(self, indices: Ints, outputs: Tensor) -> Tensor:
        """Return these bags' loss, from outputs of shape (len(indices), n_members × n_outputs).

        For survival it is a linear function that has the Cox loss's gradient.
        """
        weights = self.weights[indices]
        if self.task.is_relative:
            gradient = self._cox_gradient(indices, outputs.tolist())
            return outputs.ravel() @ self.loader.tensor(gradient * weights).ravel()
        logits = outputs.reshape(weights.size, -1)
        y = self.loader.tensor(self.y[indices].repeat(weights.shape[1]))
        if not self.task.has_classes:
            losses = (logits[:, 0] - y) ** 2
        elif logits.shape[1] == 1:
            losses = functional.binary_cross_entropy_with_logits(logits[:, 0], y, reduction="none")
        else:
            losses = functional.cross_entropy(logits, y.long(), reduction="none")
        return losses @ self.loader.tensor(weights.ravel())

    def _cox_gradient(self, indices: Ints, outputs: list[list[float]]) -> Floats:
        """Return the Cox loss's gradient at these outputs, in shape (len(indices), n_members).

        That loss compares each bag with other bags, whose outputs are remembered from recent steps.
        So a step needs only its own bags, even if they are few or have no events. `task.loss`
        returns the loss and its gradient, in which each bag's entry is divided by the bag's weight.
        """
        current = dict(zip(indices.tolist(), outputs, strict=True))
        others = [item for item in self._recent_outputs.items() if item[0] not in current]
        self._recent_outputs = dict(others[-_COX_MEMORY_SIZE:]) | current
        recent, risks = list(self._recent_outputs), np.array([*self._recent_outputs.values()])
        by_member = zip(risks.T[..., None], self.weights[recent].T, strict=True)
        gradients = [self.task.loss(self.y[recent], risk, weight)[1] for risk, weight in by_member]
        return np.hstack(gradients)[-len(current) :]


class LayersTrainer(Trainer):
    """The trainer of the built-in network, which starts from the given `layers`."""

    def __init__(self, estimator: Any, bags: Bags, y: Any, weights: Floats, layers: Layers) -> None:
        super().__init__(estimator, bags, y, weights)
        self.layers = map_layers(layers, lambda array: self.loader.tensor(array).requires_grad_())
        tensors, n_inputs = [], []
        for matrix, bias in self.layers.values():
            tensors += [matrix, bias]
            n_inputs += [matrix.shape[-2], None]  # a matrix with many inputs gets a lower rate
        self.optimiser = AveragedAdamW(tensors, n_inputs, estimator, fused=True)
        self._rng, self._noise = np.random.default_rng([estimator.random_state, 1]), torch.empty(0)

    def step(self, batch: Ints) -> None:
        """Take one step of gradient descent on the mean loss of these bags."""
        for indices, X in self.loader.chunks(batch):
            (self._loss(indices, X) / len(batch)).backward()
        self.optimiser.step()

    def parameters(self) -> Layers:
        """Return the running average of the layers, adapted to features that are not scaled."""
        arrays = (tensor.cpu().numpy().astype(float) for tensor in self.optimiser.averages)
        layers = {name: (next(arrays), next(arrays)) for name in self.layers}  # matrix and bias
        if not np.isfinite(layers["output"][0]).all():
            raise ConfigError("the network's training diverged; lower its learning_rate.")
        return absorb_scaling(layers, self.loader.means, self.loader.scales)

    def _noisy_relu(self, inputs: Tensor) -> Tensor:
        """Apply ReLU after adding the noise that noisy features would give each hidden unit.

        This takes far fewer random numbers than noise on the features, whose standard deviation
        would be `estimator.noise`. The numbers are a slice of the buffer `_noise` from a random
        start, since drawing new ones would take a tenth of a step's time.
        """
        std, size = self.estimator.noise * self.layers["hidden"][0].norm(dim=0), inputs.numel()
        if len(self._noise) < 2 * size:
            self._noise = self.loader.tensor(self._rng.standard_normal(3 * size + 2**16))
        start = self._rng.integers(len(self._noise) - size)
        return inputs.addcmul(self._noise[start : start + size].view_as(inputs), std).relu_()

    def _loss(self, indices: Ints, X: Tensor) -> Tensor:
        """Return the summed loss of the bags whose concatenated instances are `X`."""
        layers, loader = self.layers, self.loader
        if loader.gives_raw_features:
            layers = absorb_scaling(layers, *map(loader.tensor, (loader.means, loader.scales)))
        by_instance = forward_instances(layers, X, self._noisy_relu, torch.tanh_, torch.sigmoid_)
        reducer = _torch_bag_reducer(loader.bags.sizes[indices], X.device)
        return self.summed_loss(indices, pool(self.estimator.pooling, reducer, *by_instance))


def _torch_bag_reducer(sizes: Ints, device: Any) -> Reducer:
    """Return the reducer that pools tensors within consecutive bags of these sizes."""
    bag_index = torch.as_tensor(np.repeat(np.arange(len(sizes)), sizes), device=device)

    def reduce(how: str, rows: Tensor) -> Tensor:
        out, index = rows.new_zeros(len(sizes), rows.shape[1]), bag_index[:, None].expand_as(rows)
        return out.scatter_reduce(0, index, rows, how, include_self=False)

    def exp(log_attention: Tensor) -> Tensor:
        maxima = reduce("amax", log_attention.detach())[bag_index]
        return (log_attention - maxima).clamp(min=-30).exp()  # subnormal floats are slow

    return Reducer(reduce, exp)


@contextmanager
def reproducible_torch(bags: Bags, seed: int, device: str = "cpu") -> Iterator[None]:
    """Seed and configure PyTorch so that work on these bags is repeatable; then restore it.

    Bags that fit in memory get one thread, so that sums do not depend on the number of cores.
    Python threads take turns, as they share the generators and the settings. Running out of memory
    is raised as an error that says so.
    """
    with _LOCK, _memory_errors(), _deterministic_cuda() if device == "cuda" else nullcontext():
        n_threads = torch.get_num_threads()
        torch.set_num_threads(n_threads if bags.is_large else 1)
        try:
            with torch.enable_grad(), seeded(seed), warnings.catch_warnings():
                warnings.filterwarnings("ignore", "The given NumPy array is not writable")
                yield
        finally:
            torch.set_num_threads(n_threads)


@contextmanager
def _deterministic_cuda() -> Iterator[None]:
    """Make CUDA's results repeatable. An operation that cannot be made so gives a warning."""
    os.environ.setdefault("CUBLAS_WORKSPACE_CONFIG", ":4096:8")  # cuBLAS needs it to repeat
    torch.cuda.init()  # until then there is no generator to seed
    was_enabled = torch.are_deterministic_algorithms_enabled()
    was_warn_only = torch.is_deterministic_algorithms_warn_only_enabled()
    was_benchmarking = torch.backends.cudnn.benchmark
    torch.use_deterministic_algorithms(True, warn_only=was_warn_only or not was_enabled)
    torch.backends.cudnn.benchmark = False
    try:
        yield
    finally:
        torch.use_deterministic_algorithms(was_enabled, warn_only=was_warn_only)
        torch.backends.cudnn.benchmark = was_benchmarking


@contextmanager
def _memory_errors() -> Iterator[None]:
    """Turn PyTorch's RuntimeError for a lack of memory into MiltoolError (GPU) or MemoryError."""
    try:
        yield
    except RuntimeError as error:
        if message := gpu_memory_hint(error):  # empty unless the GPU ran out of memory
            raise MiltoolError(message) from error
        if "DefaultCPUAllocator" in str(error):
            raise MemoryError(str(error)) from error
        raise
