"""Train a user's `torch.nn.Module` on bags, and predict with it.

The module maps one bag, of shape (n_instances, n_features), to outputs of shape (n_outputs,), and
perhaps also to a score for each instance. `estimator` is the bag method that wraps the module. It
stores only the module's `state_dict`, as the arrays `state_`, so a new module is built for each fit
and prediction. Features are standardised as `(X - means) * scales`, and a constant one has the
scale 0. `estimator.noise` is the standard deviation of the noise that is added to them in training.

`seeded` seeds the global random generators for a block and then restores them, while `reseed` only
seeds them.
"""

import re
from copy import deepcopy
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from miltool.core.bags import Bags, Floats, Ints
from miltool.core.caching import lasting
from miltool.core.errors import ConfigError, warn
from miltool.core.seeding import reseed, seeded
from miltool.methods.neural.optimiser import AveragedAdamW
from miltool.methods.neural.training import Trainer, reproducible_torch

_RANGE_PRESERVING_NODE = re.compile(  # autograd nodes whose results stay in their inputs' range
    r"(View|UnsafeView|ReshapeAlias|Squeeze|Unsqueeze|Select|Slice|Max|Amax|Mean|Clamp)Backward\d"
)


class ModuleTrainer(Trainer):
    """The trainer of a user's module. It passes one bag at a time, so no padding or mask is needed.

    If the module has a method `training_loss(bag, y)`, that replaces the task's loss, which is the
    base class's `summed_loss`. The base class also sets `loader`, which gives the bags as tensors,
    and `task`, whose `is_relative` is true only for survival. `weights` has the shape (n_bags, 1).
    The optimiser keeps running `averages` of the weights, and sets a matrix's learning rate by its
    `n_inputs`.
    """

    def __init__(self, estimator: Any, bags: Bags, y: NDArray[Any], weights: Floats) -> None:
        super().__init__(estimator, bags, y, weights)
        self.means, self.scales = map(self.loader.tensor, (self.loader.means, self.loader.scales))
        self.module = _build_module(estimator, self._standardised_bag(0))
        self.name = type(self.module).__name__
        self.trainable = [tensor for tensor in self.module.parameters() if tensor.requires_grad]
        if not self.trainable:
            raise ConfigError(f"{self.name} has no parameters to train.")
        self._check_outputs_are_not_probabilities()
        self.has_custom_loss = hasattr(self.module, "training_loss")
        if self.has_custom_loss and self.task.is_relative:
            self.has_custom_loss = False
            warn(f"{self.name}.training_loss is not used, as Cox's loss is not one of single bags.")
        _set_training_mode(self.module)
        n_inputs = [tensor[0].numel() if tensor.ndim > 1 else None for tensor in self.trainable]
        self.optimiser = AveragedAdamW(self.trainable, n_inputs, estimator, fused=False)

    def step(self, batch: Ints) -> None:
        """Take one step of gradient descent on the mean loss of these bags, with noise added.

        The module gets a new tensor even if the noise is 0, as it may change its input.
        """
        for index in batch:
            X = self._standardised_bag(index)
            X = torch.randn_like(X).mul_(self.estimator.noise * (self.scales > 0)).add_(X)
            (self._loss(index, X) / len(batch)).backward()
        self.optimiser.step()
        if self.optimiser.n_steps == 1:
            self._check_state_dict_is_complete()

    def parameters(self) -> dict[str, Any]:
        """Return the module's `state_dict` as arrays, with the running averages of its weights.

        Tensors are matched to their averages by identity, as tied weights have several names.
        """
        if not all(average.isfinite().all() for average in self.optimiser.averages):
            raise ConfigError(
                "the network's training diverged. Lower its learning_rate, or see if forward can "
                "give NaN, as the deviation of a bag of one instance is."
            )
        averages = dict(zip(map(id, self.trainable), self.optimiser.averages, strict=True))
        state = self.module.state_dict(keep_vars=True)
        return {name: averages.get(id(t), t).numpy(force=True).copy() for name, t in state.items()}

    def _check_state_dict_is_complete(self) -> None:
        """Raise unless a new module with this one's `state_dict` gives the same outputs."""
        X, seed, outputs = self._standardised_bag(0), self.estimator.random_state, []
        with seeded(seed), torch.no_grad():
            new_module = _build_module(self.estimator, X)
            new_module.load_state_dict(self.module.state_dict())
            for module in (self.module.eval(), new_module):
                reseed(seed)
                outputs.append(_forward(self.estimator, module, X.clone())[0])
        _set_training_mode(self.module)
        if not torch.allclose(*outputs, rtol=1e-3, atol=1e-4, equal_nan=True):
            raise ConfigError(
                f"a new {self.name} with the same state_dict gives other outputs. Keep "
                "what it draws or learns in parameters, or in buffers (register_buffer)."
            )

    def _check_outputs_are_not_probabilities(self) -> None:
        """Raise if the autograd graph ends in a sigmoid or a softmax.

        Such a module would train without an error, to a model that is nearly constant.
        """
        X = self._standardised_bag(0)
        with seeded(self.estimator.random_state):
            node: Any = _forward(self.estimator, self.module, X.clone())[0].grad_fn
        while node and _RANGE_PRESERVING_NODE.fullmatch(node.name()):
            node = node.next_functions[0][0]
        if node and (activation := re.match("Sigmoid|Softmax", node.name())):
            raise ConfigError(
                f"{self.name}.forward ends in a {activation[0].lower()}. Leave that "
                "out: miltool takes the outputs for log odds, the standardised target or a risk."
            )

    def _loss(self, index: int, X: Tensor) -> Tensor:
        """Return the weighted loss of the training bag with this index and these instances."""
        if self.has_custom_loss:
            y, weight = map(self.loader.tensor, (self.y[index], self.weights[index, 0]))
            return weight * self.module.training_loss(X, y)
        outputs, _instance_scores = _forward(self.estimator, self.module, X)
        return self.summed_loss(np.array([index]), outputs[None])

    def _standardised_bag(self, index: int) -> Tensor:
        """Return one training bag, standardised here if the loader has not done so."""
        _indices, X = next(self.loader.chunks(np.array([index])))
        return (X - self.means) * self.scales if self.loader.gives_raw_features else X


def predict_bags(estimator: Any, bags: Bags) -> list[tuple[Floats, Floats | None]]:
    """Return for each bag its outputs and, if the module gives any, its instances' scores."""
    device = estimator.fit_device()

    def standardise(bag: Floats) -> Tensor:
        X = (bag - estimator.means_.astype(bag.dtype)) * estimator.scales_.astype(bag.dtype)
        return torch.as_tensor(X, dtype=torch.float32, device=device)

    def trained_module() -> Any:
        module = _build_module(estimator, standardise(bags[0]))
        module.load_state_dict({name: torch.tensor(a) for name, a in estimator.state_.items()})
        return module

    results = []
    with reproducible_torch(bags, estimator.random_state, device), torch.no_grad():
        module = lasting(estimator.state_, trained_module)  # for all the batches of a prediction
        for bag in bags:
            reseed(estimator.random_state)  # so that random draws do not depend on earlier bags
            outputs, scores = _forward(estimator, module, standardise(bag))
            results.append((_to_numpy(outputs), None if scores is None else _to_numpy(scores)))
    return results


def _build_module(estimator: Any, bag: Tensor) -> Any:
    """Return a new module in evaluation mode. Lazy layers get their weights by seeing the bag.

    It is a deep copy. Otherwise all the folds would share, and train, any submodule that was made
    outside the class.
    """
    with torch.no_grad():
        module = deepcopy(estimator.make_module()).to(bag.device).eval()
        if any(map(torch.nn.parameter.is_lazy, module.parameters())):
            module(bag.clone())
    return module


def _set_training_mode(module: Any) -> None:
    """Call `train()`, but keep frozen submodules without dropout and with fixed statistics."""
    for submodule in module.train().modules():
        if {parameter.requires_grad for parameter in submodule.parameters()} == {False}:
            submodule.eval()
        if isinstance(submodule, torch.nn.RNNBase) and not submodule.training:
            # cuDNN passes no gradient back in evaluation mode, which differs only in the dropout.
            submodule.train().dropout = 0.0


def _forward(estimator: Any, module: Any, X: Tensor) -> tuple[Tensor, Tensor | None]:
    """Return one bag's outputs and any instance scores as vectors, after checking their shapes."""
    result, n_outputs = module(X), estimator.sizes_["n_outputs"]
    parts = list(result) if isinstance(result, tuple | list) else [result]
    shapes = [tuple(p.shape) if isinstance(p, Tensor) else type(p).__name__ for p in parts]
    expected = [(n_outputs,), (len(X),)][: len(parts)]
    if not parts or list(map(_squeeze_shape, shapes)) != list(map(_squeeze_shape, expected)):
        raise ConfigError(
            f"for a bag of {len(X)} instances, {type(module).__name__}.forward gave"
            f" {' and '.join(map(str, shapes))}. It must give shape ({n_outputs},), which is"
            f" n_outputs, or a pair of that and the instances' scores in shape ({len(X)},)."
        )
    return parts[0].reshape(-1), parts[1].reshape(-1) if len(parts) > 1 else None


def _squeeze_shape(shape: Any) -> list[Any]:
    return [size for size in shape if size != 1]


def _to_numpy(tensor: Tensor) -> Floats:
    return tensor.double().numpy(force=True)
