"""The optimiser of the built-in network and of a user's module: AdamW with averaged weights."""

from typing import Any

import torch
from torch import Tensor

_FULL_RATE_INPUTS = 32  # a layer with no more inputs than this gets the full learning rate
_AVERAGING_RATE = 4  # the average is mostly of the last quarter of the steps


class AveragedAdamW:
    """`torch.optim.AdamW`, with a running average of the parameters, which is less noisy.

    The changes to a unit's weights add up over its inputs, so a layer with many inputs gets a lower
    learning rate. Biases get no weight decay.

    Parameters
    ----------
    parameters : list of Tensor
        The tensors to train, which are changed in place.
    n_inputs : list of int or None
        For each parameter, the number of inputs of one of its units; None for a bias.
    estimator : TorchPredictor
        The estimator that is being fitted, whose `learning_rate` and `weight_decay` are used.
    fused : bool
        Whether to use the fused implementation, which is quicker but takes fewer tensor types.

    Attributes
    ----------
    averages : list of Tensor
        The running average of each parameter.
    n_steps : int
        The number of steps taken so far.
    """

    def __init__(
        self, parameters: list[Tensor], n_inputs: list[int | None], estimator: Any, fused: bool
    ) -> None:
        self.parameters, self.n_steps = parameters, 0
        self.averages = [parameter.detach().clone() for parameter in parameters]
        groups: dict[tuple[float, float], dict[str, Any]] = {}  # few groups are quicker
        for parameter, fan_in in zip(parameters, n_inputs, strict=True):
            rate, decay = estimator.learning_rate, 0.0
            if fan_in is not None:
                rate = rate * min(1, (_FULL_RATE_INPUTS / fan_in) ** 0.5)
                decay = estimator.weight_decay
            new_group = {"params": [], "lr": rate, "weight_decay": decay}
            groups.setdefault((rate, decay), new_group)["params"].append(parameter)
        self._adamw = torch.optim.AdamW(groups.values(), fused=fused or None)

    def step(self) -> None:
        """Update the parameters and their averages by the gradients, and zero the gradients."""
        self._adamw.step()
        self._adamw.zero_grad()
        self.n_steps += 1
        for average, parameter in zip(self.averages, self.parameters, strict=True):
            average.lerp_(parameter.detach(), min(1, _AVERAGING_RATE / self.n_steps))
