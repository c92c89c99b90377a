"""What the built-in network and a user's share: the epochs, early stopping and the outputs."""

from importlib import import_module
from importlib.util import find_spec
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import OptimizeResult, minimize

from miltool.core.bags import Bags, Floats
from miltool.core.contract.predictor import BagPredictor
from miltool.core.errors import MiltoolError
from miltool.core.folds import dealt_folds
from miltool.core.tasks import Task

Device = Literal["auto", "cpu", "cuda"]

_PARTS = 5  # one of which is held out
_FEWEST_HELD_OUT = 5
_LEAST_PROGRESS = 0.005


class Trained(BagPredictor):
    """A method that PyTorch trains. A target is standardised for it."""

    _multiclass = True
    _streams = True
    _libraries = ("torch",)
    mean_, deviation_ = 0.0, 1.0
    epochs: int
    patience: int | None
    batch_size: int
    device: Device
    random_state: int

    def _trainer(self, bags: Bags, y: Any, weights: Floats, n_outputs: int, rng: Any) -> Any:
        """A `Trainer` at the first weights."""
        raise NotImplementedError

    def _adopt(self, fitted: Any) -> None:
        """Answer by what the trainer's `arrays` gave."""
        raise NotImplementedError

    def _shift(self, by: Floats) -> None:
        """Add this to every bag's outputs."""
        raise NotImplementedError

    def _outputs(self, bags: Bags) -> Floats:
        """Shape (n_bags, n_outputs)."""
        raise NotImplementedError

    def _check_settings(self) -> None:
        super()._check_settings()
        if find_spec("torch") is None:
            raise MiltoolError('training a network needs PyTorch; run: pip install ".[torch]"')

    def _device(self) -> str:
        has_gpu = self.device != "cpu" and import_module("torch").cuda.is_available()
        return "cuda" if has_gpu else "cpu"

    def _fit(self, bags: Bags, y: NDArray[Any], weights: Floats) -> None:
        from miltool.methods.neural.training import torch_set_for

        y, self.mean_, self.deviation_ = self._task.standardised(y)
        n_outputs, rng = self._task.n_outputs(y), np.random.default_rng(self.random_state)
        with torch_set_for(bags, self.random_state):
            self._train(self._trainer(bags, y, weights, n_outputs, rng), bags, y, weights, rng)
        self._shift(_best_shift(self._task, self._outputs(bags), y, weights).x)

    def _train(self, trainer: Any, bags: Bags, y: NDArray[Any], weights: Floats, rng: Any) -> None:
        held = self._held_out(bags, y)
        self.losses_: list[float] = []
        for epoch in range(1, self.epochs + 1):
            order = rng.permutation(np.flatnonzero(~held))
            for first in range(0, len(order), self.batch_size):
                trainer.step(order[first : first + self.batch_size])
            self._adopt(arrays := trainer.arrays())
            if held.any():
                outputs = self._outputs(bags[held])
                self.losses_.append(_best_shift(self._task, outputs, y[held], weights[held]).fun)
            if not held.any() or self.losses_[-1] == min(self.losses_):
                best, self.epoch_ = arrays, epoch
            if self._has_stalled():
                break
        self._adopt(best)

    def _held_out(self, bags: Bags, y: NDArray[Any]) -> NDArray[np.bool_]:
        """No bag, unless some of every class can be spared and some kept."""
        held = dealt_folds(bags.groups, y, _PARTS, self.random_state) == _PARTS // 2
        has_all = all(kind[held].any() and kind[~held].any() for kind in self._task.needed(y))
        return held & (self.patience is not None and has_all and held.sum() >= _FEWEST_HELD_OUT)

    def _has_stalled(self) -> bool:
        earlier = self.losses_[: -self.patience] if self.patience else []
        return bool(earlier) and min(earlier) - min(self.losses_) < _LEAST_PROGRESS

    def _scores(self, bags: Bags) -> Floats:
        scores = self._in_units(self._outputs(bags))
        return scores[:, 0] if scores.shape[1] == 1 else scores

    def _in_units(self, outputs: Floats) -> Floats:
        return self.mean_ + self.deviation_ * outputs

    def _remarks(self) -> list[str]:
        if not self.losses_:
            return [f"No bags were held out, so it trained for all {self.epoch_} epochs."]
        return [f"It kept epoch {self.epoch_} of {len(self.losses_)}, the best on held-out bags."]


def _best_shift(task: Task, outputs: Floats, y: NDArray[Any], weights: Floats) -> OptimizeResult:
    """The constant `x` to add to the bags' outputs, and their mean loss `fun` with it.

    Noise raises or lowers all outputs in training, which leaves the bias off without it. Where
    no constant changes the loss, it is that which centres the outputs.
    """
    shares = weights / weights.sum()

    def loss_and_slope(shift: Floats) -> tuple[float, Floats]:
        loss, slopes = task.loss(y, outputs + shift, shares)
        return loss, shares @ slopes

    start = -(shares @ outputs) if task.is_relative else np.zeros(outputs.shape[1])
    return minimize(loss_and_slope, start, jac=True, method="L-BFGS-B")
