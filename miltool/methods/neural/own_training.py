"""Trains and asks a user's module: the part that needs PyTorch."""

import re
from copy import deepcopy
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from miltool.core.bags import Bags, Floats, Ints
from miltool.core.errors import ConfigError, warn
from miltool.core.seeding import reseed, seeded
from miltool.methods.neural.optimiser import AveragedAdamW
from miltool.methods.neural.training import Trainer, torch_set_for

_KEEPS_RANGE = re.compile(
    r"(View|UnsafeView|ReshapeAlias|Squeeze|Unsqueeze|Select|Slice|Max|Amax|Mean|Clamp)Backward\d"
)


class ModuleTrainer(Trainer):
    """One bag at a time, so that a module needs no padding or masks."""

    def __init__(self, method: Any, bags: Bags, y: NDArray[Any], weights: Floats) -> None:
        super().__init__(method, bags, y, weights)
        self.means, self.scales = map(self.feed.tensor, (self.feed.means, self.feed.scales))
        self.module = _built(method, self._standardised(0))
        self.leaves = [one for one in self.module.parameters() if one.requires_grad]
        if not self.leaves:
            raise ConfigError(f"{type(self.module).__name__} has no parameters to train.")
        self._check_ending()
        self.has_own_loss = hasattr(self.module, "training_loss")
        if self.has_own_loss and method._task.is_relative:
            self.has_own_loss, name = False, type(self.module).__name__
            warn(f"{name}.training_loss is not used, as Cox's loss is not one of single bags.")
        _set_to_train(self.module)
        n_inputs = [one[0].numel() if one.ndim > 1 else None for one in self.leaves]
        self.optimiser = AveragedAdamW(
            self.leaves, n_inputs, method.learning_rate, method.weight_decay
        )

    def step(self, batch: Ints) -> None:
        for bag in batch:
            rows = self._standardised(bag)
            # Anew in any case, as a module may change its input.
            rows = torch.randn_like(rows).mul_(self.method.noise * (self.scales > 0)).add_(rows)
            (self._loss(bag, rows) / len(batch)).backward()
        self.optimiser.step()
        if self.optimiser.n_steps == 1:
            self._check_state_is_whole()

    def arrays(self) -> dict[str, Any]:
        """The module's state, with the averaged weights."""
        if not all(one.isfinite().all() for one in self.optimiser.averages):
            raise ConfigError(
                "the network's training diverged. Lower its learning_rate, or see if forward can "
                "give NaN, as the deviation of a bag of one instance is."
            )
        # By identity, as tied weights have several names.
        averaged = dict(zip(map(id, self.leaves), self.optimiser.averages, strict=True))
        state = self.module.state_dict(keep_vars=True)
        return {
            name: averaged.get(id(one), one).numpy(force=True).copy() for name, one in state.items()
        }

    def _check_state_is_whole(self) -> None:
        """Predictions will come from a new module that is given this one's `state_dict`."""
        bag, seed, outputs = self._standardised(0), self.method.random_state, []
        with seeded(seed), torch.no_grad():
            (twin := _built(self.method, bag)).load_state_dict(self.module.state_dict())
            for module in (self.module.eval(), twin):
                reseed(seed)
                outputs.append(_forward(self.method, module, bag.clone())[0])
        _set_to_train(self.module)
        if not torch.allclose(*outputs, rtol=1e-3, atol=1e-4, equal_nan=True):
            raise ConfigError(
                f"a new {type(twin).__name__} with the same state_dict gives other outputs. Keep "
                "what it draws or learns in parameters, or in buffers (register_buffer)."
            )

    def _check_ending(self) -> None:
        """Probabilities would train without an error, to a model that is nearly constant."""
        bag = self._standardised(0)
        with seeded(self.method.random_state):
            step: Any = _forward(self.method, self.module, bag.clone())[0].grad_fn
        while step and _KEEPS_RANGE.fullmatch(step.name()):
            step = step.next_functions[0][0]
        if step and (ending := re.match("Sigmoid|Softmax", step.name())):
            raise ConfigError(
                f"{type(self.module).__name__}.forward ends in a {ending[0].lower()}. Leave that "
                "out: miltool takes the outputs for log odds, the standardised target or a risk."
            )

    def _loss(self, bag: int, rows: Tensor) -> Tensor:
        if self.has_own_loss:
            y, weight = map(self.feed.tensor, (self.y[bag], self.weights[bag, 0]))
            return weight * self.module.training_loss(rows, y)
        outputs, _ = _forward(self.method, self.module, rows)
        return self.summed_loss(np.array([bag]), outputs[None])

    def _standardised(self, bag: int) -> Tensor:
        ((_, rows),) = self.feed.pieces(np.array([bag]))
        return (rows - self.means) * self.scales if self.feed.is_raw else rows


def forward_each(method: Any, bags: Bags) -> list[tuple[Floats, Floats | None]]:
    """For each bag its outputs and, if the module gives any, its instances' scores."""
    device = method._device()

    def standardised(bag: Floats) -> Tensor:
        rows = (bag - method.means_.astype(bag.dtype)) * method.scales_.astype(bag.dtype)
        return torch.as_tensor(rows, dtype=torch.float32, device=device)

    answers = []
    with torch_set_for(bags, method.random_state, device), torch.no_grad():
        module = _built(method, standardised(bags[0]))
        module.load_state_dict({name: torch.tensor(one) for name, one in method.state_.items()})
        for bag in bags:
            reseed(method.random_state)  # or a module that samples would depend on the other bags
            outputs, scores = _forward(method, module, standardised(bag))
            answers.append((_array(outputs), None if scores is None else _array(scores)))
    return answers


def _built(method: Any, bag: Tensor) -> Any:
    """A new module in evaluation mode. It is shown a bag, as lazy layers get their weights then.

    It is a copy, or a part that was made outside the class would learn from every fold in turn.
    """
    with torch.no_grad():
        module = deepcopy(method._new_module()).to(bag.device).eval()
        if any(map(torch.nn.parameter.is_lazy, module.parameters())):
            module(bag.clone())
    return module


def _set_to_train(module: Any) -> Any:
    """But for its frozen parts, whose dropout stays off and whose running statistics stay put."""
    for part in module.train().modules():
        if {one.requires_grad for one in part.parameters()} == {False}:
            part.eval()
        if isinstance(part, torch.nn.RNNBase) and not part.training:
            # cuDNN passes no gradient back in evaluation mode, which differs only in the dropout.
            part.train().dropout = 0.0
    return module


def _forward(method: Any, module: Any, rows: Tensor) -> tuple[Tensor, Tensor | None]:
    answer, n_outputs = module(rows), method.sizes_["n_outputs"]
    parts = list(answer) if isinstance(answer, tuple | list) else [answer]
    shapes = [tuple(one.shape) if isinstance(one, Tensor) else type(one).__name__ for one in parts]
    wanted = [(n_outputs,), (len(rows),)][: len(parts)]
    if not parts or [_squeezed(one) for one in shapes] != [_squeezed(one) for one in wanted]:
        raise ConfigError(
            f"for a bag of {len(rows)} instances, {type(module).__name__}.forward gave"
            f" {' and '.join(map(str, shapes))}. It must give shape ({n_outputs},), which is"
            f" n_outputs, or a pair of that and the instances' scores in shape ({len(rows)},)."
        )
    return parts[0].reshape(-1), parts[1].reshape(-1) if len(parts) > 1 else None


def _squeezed(shape: Any) -> list[Any]:
    return [size for size in shape if size != 1]


def _array(tensor: Tensor) -> Floats:
    return tensor.double().numpy(force=True)
