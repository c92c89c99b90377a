"""What the built-in network and a user's share: the epochs, early stopping and the outputs."""

from importlib import import_module
from importlib.util import find_spec
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import OptimizeResult, minimize

from miltool.core.bags import Bags, Floats
from miltool.core.contract.predictor import BagPredictor
from miltool.core.errors import MiltoolError, how_to_install
from miltool.core.folds import dealt_folds
from miltool.core.tasks import Task

Device = Literal["auto", "cpu", "cuda"]
Marks = NDArray[np.bool_]

_PARTS = 5  # each member holds out one
_FEWEST_HELD_OUT = 5
_LEAST_PROGRESS = 0.005


class Trained(BagPredictor):
    """A method that PyTorch trains. A target is standardised for it."""

    _multiclass = True
    _streams = True
    _libraries = ("torch",)
    _least_steps = 0  # no epoch that ends sooner is judged
    _is_scaled = False  # whether the training bags are, so that the trainer must not standardise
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

    def _member_outputs(self, bags: Bags) -> Floats:
        """Shape (n_bags, n_members, n_outputs)."""
        raise NotImplementedError

    def _n_members(self, bags: Bags) -> int:
        return 1

    def _outputs(self, bags: Bags) -> Floats:
        return self._member_outputs(bags).mean(axis=1)

    def _check_settings(self) -> None:
        super()._check_settings()
        if find_spec("torch") is None:
            raise MiltoolError(
                f"training a network needs PyTorch: {how_to_install('torch', 'torch')}"
            )

    def _device(self) -> str:
        has_gpu = self.device != "cpu" and import_module("torch").cuda.is_available()
        return "cuda" if has_gpu else "cpu"

    def _fit(self, bags: Bags, y: NDArray[Any], weights: Floats) -> None:
        from miltool.methods.neural.training import torch_set_for

        y, self.mean_, self.deviation_ = self._task.standardised(y)
        n_outputs, rng = self._task.n_outputs(y), np.random.default_rng(self.random_state)
        held = self._held_out_by_member(bags, y)
        with torch_set_for(bags, self.random_state, self._device()):
            trainer = self._trainer(bags, y, weights[:, None] * ~held, n_outputs, rng)
            self._train(trainer, bags, y, weights, held, rng)
        self._shift(_best_shift(self._task, self._outputs(bags), y, weights).x)

    def _train(
        self, trainer: Any, bags: Bags, y: NDArray[Any], weights: Floats, held: Marks, rng: Any
    ) -> None:
        trained, judged = np.flatnonzero(~held.all(axis=1)), held.any(axis=1)
        steps = -(-len(trained) // self.batch_size)
        spared = bags[judged], y[judged], weights[judged], held[judged]
        self.unjudged_ = min(self._least_steps // steps, self.epochs - 1)
        self.losses_: list[float] = []
        for epoch in range(1, self.epochs + 1):
            order = rng.permutation(trained)
            for first in range(0, len(order), self.batch_size):
                trainer.step(order[first : first + self.batch_size])
            if epoch <= self.unjudged_:
                continue
            self._adopt(arrays := trainer.arrays())
            if held.any():
                self.losses_.append(self._held_out_loss(*spared))
            if not held.any() or self.losses_[-1] == min(self.losses_):
                best, self.epoch_ = arrays, epoch
            if self._has_stalled():
                break
        self._adopt(best)

    def _held_out_loss(self, bags: Bags, y: NDArray[Any], weights: Floats, held: Marks) -> float:
        outputs = self._member_outputs(bags)
        outputs -= self._task.is_relative * outputs.mean(axis=0)  # each member has its own level
        return _best_shift(self._task, mean_of_members(outputs, held), y, weights).fun

    def _held_out_by_member(self, bags: Bags, y: NDArray[Any]) -> Marks:
        """Mark the bags that each member holds out, in shape (n_bags, n_members)."""
        return np.column_stack([self._held_out(bags, y, n) for n in range(self._n_members(bags))])

    def _held_out(self, bags: Bags, y: NDArray[Any], member: int) -> Marks:
        """No bag, unless some of every class can be spared and some kept."""
        part = (_PARTS // 2 + member) % _PARTS
        held = dealt_folds(bags.groups, y, _PARTS, self.random_state) == part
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
        if len(self.losses_) == 1:
            return [f"It trained for all {self.epoch_} epochs, too few to choose among."]
        trained = self.unjudged_ + len(self.losses_)
        return [f"It kept epoch {self.epoch_} of {trained}, the best on held-out bags."]


def mean_of_members(outputs: Floats, held: Marks) -> Floats:
    """Average each bag's outputs over the members that held it out."""
    return (outputs * held[..., None]).sum(axis=1) / held.sum(axis=1, keepdims=True)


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
