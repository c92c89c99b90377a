"""The training loop that the built-in network and a user's module share, with early stopping.

A fit may train several networks at once, its *members*, whose outputs are averaged. Each member
keeps a different fifth of the training bags for validation. An *output* is a log odds, a
standardised target or a risk.

`BagPredictor` calls the hooks `_fit`, `_scores` and `_remarks`. Its `task_type` holds what differs
between classification, regression and survival: the `loss`, the number of outputs, and the
`required_strata`, which are masks of the bags that any training or validation set needs some of. A
task `is_relative` if only the differences between bags' outputs matter, as with risks.

A *trainer* holds a network in training. Its `step` updates the network from the bags with the given
indices, and its `parameters` returns the weights so far.
"""

import math
from importlib import import_module
from importlib.util import find_spec
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import OptimizeResult, minimize

from miltool.core.bags import Bags, Floats, Mask
from miltool.core.contract.predictor import BagPredictor
from miltool.core.errors import MiltoolError, install_hint
from miltool.core.folds import round_robin_folds
from miltool.core.tasks import Task

Device = Literal["auto", "cpu", "cuda"]

_N_FOLDS = 5  # each member validates on one fold
_MIN_VALIDATION_BAGS = 5
_MIN_IMPROVEMENT = 0.005  # training stops if `patience` epochs lower the loss by less


class TorchPredictor(BagPredictor):
    """The base of the methods that PyTorch trains.

    A subclass implements the four methods that raise NotImplementedError. It also has the
    parameters that are annotated below.

    Attributes
    ----------
    mean_, deviation_ : float
        The centre and the scale by which a target was standardised; else 0 and 1.
    n_warmup_epochs_ : int
        The number of first epochs in which the validation loss is not measured.
    losses_ : list of float
        The validation loss after each later epoch; empty if no bags could be spared.
    epoch_ : int
        The epoch whose weights were kept, counted from 1.
    """

    _multiclass = True  # one model serves all classes, with no one-vs-rest wrapping
    _streams = True  # large bags are read a chunk at a time
    _libraries = ("torch",)  # optional packages, whose versions the results record
    _warmup_steps = 0  # the training steps to take before validation begins
    _is_scaled = False  # whether the bags come scaled, so that the trainer must not standardise
    epochs: int
    patience: int | None  # epochs without improvement before stopping; None for no validation
    batch_size: int
    device: Device
    random_state: int

    def _make_trainer(self, bags: Bags, y: Any, weights: Floats, n_outputs: int, rng: Any) -> Any:
        """Return a `training.Trainer` for an untrained network.

        `weights` has shape (n_bags, n_members), and is 0 where a member keeps a bag for validation.
        """
        raise NotImplementedError

    def _set_parameters(self, parameters: Any) -> None:
        """Predict from now on with what the trainer's `parameters` returned."""
        raise NotImplementedError

    def _shift_outputs(self, shift: Floats) -> None:
        """Add this, of shape (n_outputs,), to every bag's outputs from now on."""
        raise NotImplementedError

    def _member_outputs(self, bags: Bags) -> Floats:
        """Return the outputs in shape (n_bags, n_members, n_outputs)."""
        raise NotImplementedError

    def _n_members(self, bags: Bags) -> int:
        return 1

    def _outputs(self, bags: Bags) -> Floats:
        return self._member_outputs(bags).mean(axis=1)

    def check_settings(self) -> None:
        super().check_settings()
        if find_spec("torch") is None:
            hint = install_hint("torch", "torch")
            raise MiltoolError(f"training a network needs PyTorch: {hint}")

    def fit_device(self) -> str:
        """Return where a fit would run: "cuda" or "cpu"."""
        has_gpu = self.device != "cpu" and import_module("torch").cuda.is_available()
        return "cuda" if has_gpu else "cpu"

    def _fit(self, bags: Bags, y: NDArray[Any], weights: Floats) -> None:
        """Train the members. `task_type.standardised` rescales y for regression only."""
        from miltool.methods.neural.training import reproducible_torch

        y, self.mean_, self.deviation_ = self.task_type.standardised(y)
        n_outputs, rng = self.task_type.n_outputs(y), np.random.default_rng(self.random_state)
        is_validation = self._validation_mask(bags, y)
        with reproducible_torch(bags, self.random_state, self.fit_device()):
            trainer = self._make_trainer(bags, y, weights[:, None] * ~is_validation, n_outputs, rng)
            self._train(trainer, bags, y, weights, is_validation, rng)
        self._shift_outputs(_fit_shift(self.task_type, self._outputs(bags), y, weights).x)

    def _train(
        self, trainer: Any, bags: Bags, y: Any, weights: Floats, is_validation: Mask, rng: Any
    ) -> None:
        """Run the epochs, and keep the best one's parameters or, without validation, the last's."""
        train, val = np.flatnonzero(~is_validation.all(axis=1)), is_validation.any(axis=1)
        validation_set = bags[val], y[val], weights[val], is_validation[val]
        steps_per_epoch = math.ceil(len(train) / self.batch_size)
        self.n_warmup_epochs_ = min(self._warmup_steps // steps_per_epoch, self.epochs - 1)
        self.losses_: list[float] = []
        for epoch in range(1, self.epochs + 1):
            order = rng.permutation(train)
            for start in range(0, len(order), self.batch_size):
                trainer.step(order[start : start + self.batch_size])
            if epoch <= self.n_warmup_epochs_:
                continue
            parameters = trainer.parameters()
            self._set_parameters(parameters)
            if val.any():
                self.losses_.append(self._validation_loss(*validation_set))
            if not val.any() or self.losses_[-1] == min(self.losses_):
                best_parameters, self.epoch_ = parameters, epoch
            older_losses = self.losses_[: -self.patience] if self.patience else []
            if older_losses and min(older_losses) - min(self.losses_) < _MIN_IMPROVEMENT:
                break
        self._set_parameters(best_parameters)

    def _validation_loss(self, bags: Bags, y: Any, weights: Floats, is_validation: Mask) -> float:
        """Return the loss of the bags, each predicted by the members that did not train on it."""
        outputs = self._member_outputs(bags)
        if self.task_type.is_relative:  # each member's risks have an arbitrary level
            outputs -= outputs.mean(axis=0)
        return _fit_shift(self.task_type, mean_of_members(outputs, is_validation), y, weights).fun

    def _validation_mask(self, bags: Bags, y: NDArray[Any]) -> Mask:
        """Mark the bags that each member keeps for validation, in shape (n_bags, n_members).

        A member keeps none if `patience` is None, if there would be too few, or if its training or
        its validation bags would lack a required stratum, such as a class. `round_robin_folds`
        deals the bags, or their groups, out to the folds in the order of y.
        """
        folds, masks = round_robin_folds(bags.groups, y, _N_FOLDS, self.random_state), []
        strata = self.task_type.required_strata(y)
        for member in range(self._n_members(bags)):
            mask = folds == (_N_FOLDS // 2 + member) % _N_FOLDS  # from the middle fold on
            has_all = all(stratum[mask].any() and stratum[~mask].any() for stratum in strata)
            is_usable = self.patience is not None and has_all and mask.sum() >= _MIN_VALIDATION_BAGS
            masks.append(mask & is_usable)
        return np.column_stack(masks)

    def _scores(self, bags: Bags) -> Floats:
        scores = self._unstandardise(self._outputs(bags))
        return scores[:, 0] if scores.shape[1] == 1 else scores

    def _unstandardise(self, outputs: Floats) -> Floats:
        return self.mean_ + self.deviation_ * outputs

    def _remarks(self) -> list[str]:
        """Return the sentences that tell the user what the fit chose."""
        if not self.losses_:
            return [f"No bags were held out, so it trained for all {self.epoch_} epochs."]
        if len(self.losses_) == 1:
            return [f"It trained for all {self.epoch_} epochs, too few to choose among."]
        n_epochs = self.n_warmup_epochs_ + len(self.losses_)
        return [f"It kept epoch {self.epoch_} of {n_epochs}, the best on held-out bags."]


def mean_of_members(outputs: Floats, mask: Mask) -> Floats:
    """Average each bag's outputs over the members that `mask` (n_bags, n_members) marks for it."""
    return (outputs * mask[..., None]).sum(axis=1) / mask.sum(axis=1, keepdims=True)


def signed_log_product(log_attention: Floats, effect: Floats) -> Floats:
    """Return sign(effect) · log(1 + attention · |effect|), without overflow.

    The networks score an instance by this, from its weight in the pooling (`attention`) and how far
    its own output lies from the usual one (`effect`). The 1e-300 avoids log(0).
    """
    return np.sign(effect) * np.logaddexp(0, log_attention + np.log(np.abs(effect) + 1e-300))


def _fit_shift(task: Task, outputs: Floats, y: Any, sample_weight: Floats) -> OptimizeResult:
    """Return the best constant `x` to add to the bags' outputs, and their mean loss `fun` with it.

    The noise of training raises or lowers all outputs together, and this shift corrects that. Where
    no constant changes the loss, as for survival, the one that centres the outputs is returned.
    """
    sample_weight = sample_weight / sample_weight.sum()

    def loss_and_gradient(shift: Floats) -> tuple[float, Floats]:
        loss, gradient_by_bag = task.loss(y, outputs + shift, sample_weight)
        return loss, sample_weight @ gradient_by_bag

    start = -(sample_weight @ outputs) if task.is_relative else np.zeros(outputs.shape[1])
    return minimize(loss_and_gradient, start, jac=True, method="L-BFGS-B")
