"""AdamW with all weights in one vector.

With the fused AdamW of `torch.optim` an epoch is a tenth longer (`benchmarks.attention adam`).
"""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from miltool.methods.neural.layers import Layers

_USUAL_INPUTS = 32
_RECENCY = 4  # the average is mostly of the last quarter of the steps


def rate_for(n_inputs: int, rate: float) -> float:
    """Steps add up over a unit's inputs, so a layer with many takes smaller ones."""
    return rate * min(1, (_USUAL_INPUTS / n_inputs) ** 0.5)


def newest_share(steps: int) -> float:
    """Of the latest weights in their running average."""
    return min(1, _RECENCY / steps)


class AveragedAdam:
    """Moves `layers` in place, and keeps their running `average`, which is steadier."""

    def __init__(
        self, layers: Layers, rate: float, decay: float, tensor: Callable[[NDArray[Any]], Tensor]
    ) -> None:
        def joined(arrays: Layers) -> Tensor:
            return tensor(np.concatenate([one.ravel() for pair in arrays.values() for one in pair]))

        rates, decays = {}, {}
        for name, (matrix, bias) in layers.items():
            own = rate_for(matrix.shape[-2], rate)
            rates[name] = np.full_like(matrix, own), np.full_like(bias, rate)
            decays[name] = np.full_like(matrix, 1 - own * decay), np.ones_like(bias)
        self._rates, self._decays, self._weights = joined(rates), joined(decays), joined(layers)
        self._average, self._means, self._squares = (0 * self._weights for _ in range(3))
        self._steps = 0
        self.layers, self.average = _views(self._weights, layers), _views(self._average, layers)
        self._leaves = [one.requires_grad_() for pair in self.layers.values() for one in pair]

    def gradient(self, loss: Tensor) -> Tensor:
        return torch.cat([part.ravel() for part in torch.autograd.grad(loss, self._leaves)])

    def step(self, gradient: Any) -> None:
        self._steps += 1
        means = self._means.lerp_(gradient, 0.1) / (1 - 0.9**self._steps)
        squares = self._squares.lerp_(gradient**2, 0.001) / (1 - 0.999**self._steps)
        self._weights.mul_(self._decays).sub_(self._rates * means / (squares.sqrt() + 1e-8))
        self._average.lerp_(self._weights, newest_share(self._steps))


def _views(vector: Tensor, like: Layers) -> Layers:
    parts = iter(vector.split([one.size for pair in like.values() for one in pair]))
    return {
        name: (next(parts).view(matrix.shape).detach(), next(parts).view(bias.shape).detach())
        for name, (matrix, bias) in like.items()
    }
