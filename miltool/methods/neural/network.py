"""A multiple-instance network with attention, gated, max or mean pooling."""

from functools import partial
from importlib import import_module
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import OptimizeResult, minimize
from scipy.special import expit, log_expit, log_softmax

from miltool.core.bags import Bags, Floats
from miltool.core.contract.classifier import BagClassifier
from miltool.core.contract.predictor import BagPredictor
from miltool.core.contract.regressor import BagRegressor
from miltool.core.errors import MiltoolError
from miltool.core.folds import dealt_folds, is_numeric
from miltool.core.params import Count, NonNegative, Positive, Seed
from miltool.methods.neural.layers import Pooling, initial_layers, mapped, per_instance

if TYPE_CHECKING:
    from miltool.methods.neural.training import Trainer

_PARTS = 5  # one of which is held out
_FEWEST_HELD_OUT = 5
_LEAST_PROGRESS = 0.005


class _Network(BagPredictor):
    """A network that describes each instance by one layer of ReLUs, and pools them for the bag.

    Ilse, Tomczak and Welling, "Attention-based deep multiple instance learning", ICML 2018. It is
    trained by AdamW on standardised features, which needs PyTorch; predicting does not.

    An instance's score is the logarithm of its attention times its probability of the class, or of
    a high target: attention alone is also drawn to what speaks against. The attention is taken
    before it is shared out in the bag, so scores compare across bags. With max or mean pooling it
    is 1.

    Parameters
    ----------
    pooling : "attention", "gated", "max" or "mean"
        Of the instances' outputs. "max" is the network of Ramon and De Raedt (2000).
    width : int
        The units of the hidden layer, and of the attention layer.
    epochs : int
        The most passes over the training bags.
    patience : int or None
        A fifth of the training bags is held out, in whole groups. Training stops once their loss
        has fallen by under 0.005 in so many epochs, and the best epoch is kept. With None, or too
        few bags to spare, all bags are trained on for all `epochs`.
    batch_size : int
        The bags of one step. Memory does not grow with it.
    learning_rate, weight_decay : float
    noise : float
        In training, each hidden unit gets the Gaussian noise that it would if every feature had
        noise of so many standard deviations. This keeps it from learning instances by heart.
    device : "auto", "cpu" or "cuda"
        Where to train. "auto" takes a GPU if PyTorch finds one.
    random_state : int
        Seeds the first weights, the bags held out, the order of the others and the noise.
    """

    _multiclass = True
    _streams = True
    _cost = "epochs × instances × features × width"

    def __init__(
        self,
        pooling: Pooling = "attention",
        width: Count = 32,
        epochs: Count = 100,
        patience: Count | None = 10,
        batch_size: Count = 16,
        learning_rate: Positive = 0.01,
        weight_decay: NonNegative = 0.1,
        noise: NonNegative = 1.0,
        device: Literal["auto", "cpu", "cuda"] = "auto",
        random_state: Seed = 0,
    ) -> None:
        self.pooling = pooling
        self.width = width
        self.epochs = epochs
        self.patience = patience
        self.batch_size = batch_size
        self.learning_rate = learning_rate
        self.weight_decay = weight_decay
        self.noise = noise
        self.device = device
        self.random_state = random_state

    def _check_settings(self) -> None:
        super()._check_settings()
        if find_spec("torch") is None:
            raise MiltoolError('training a network needs PyTorch; run: pip install ".[torch]"')

    def _uses_gpu(self) -> bool:
        return self.device != "cpu" and import_module("torch").cuda.is_available()

    def _fit(self, bags: Bags, y: NDArray[Any], weights: Floats) -> None:
        from miltool.methods.neural.training import Trainer, torch_set_for

        rng = np.random.default_rng(self.random_state)
        n_outputs = 1 if is_numeric(y) or y.max() < 2 else y.max() + 1
        layers = initial_layers(self.pooling, bags.n_features, self.width, n_outputs, rng)
        with torch_set_for(bags):
            self._train(Trainer(self, bags, y, weights, layers), bags, y, weights, rng)
        matrix, bias = self.layers_["output"]
        self.layers_["output"] = matrix, bias + _best_shift(self._outputs(bags), y, weights).x

    def _train(
        self,
        trainer: "Trainer",
        bags: Bags,
        y: NDArray[Any],
        weights: Floats,
        rng: np.random.Generator,
    ) -> None:
        held = self._held_out(bags, y)
        self.losses_: list[float] = []
        for epoch in range(1, self.epochs + 1):
            order = rng.permutation(np.flatnonzero(~held))
            for first in range(0, len(order), self.batch_size):
                trainer.step(order[first : first + self.batch_size])
            self.layers_ = trainer.arrays()
            if held.any():
                outputs = self._outputs(bags[held])
                self.losses_.append(_best_shift(outputs, y[held], weights[held]).fun)
            if not held.any() or self.losses_[-1] == min(self.losses_):
                best = self.layers_, epoch
            if self._has_stalled():
                break
        self.layers_, self.epoch_ = best

    def _held_out(self, bags: Bags, y: NDArray[Any]) -> NDArray[np.bool_]:
        """No bag, unless some of every class can be spared and some kept."""
        held = dealt_folds(bags.groups, y, _PARTS, self.random_state) == _PARTS // 2
        has_all = is_numeric(y) or set(y[held]) == set(y[~held])
        return held & (self.patience is not None and has_all and held.sum() >= _FEWEST_HELD_OUT)

    def _has_stalled(self) -> bool:
        earlier = self.losses_[: -self.patience] if self.patience else []
        return bool(earlier) and min(earlier) - min(self.losses_) < _LEAST_PROGRESS

    def _per_instance(self, bags: Bags) -> tuple[Floats, Floats]:
        layers = mapped(self.layers_, lambda array: array.astype(bags.dtype))
        blocks = bags if bags.is_large else [bags.instances]
        relu = partial(np.maximum, 0)
        parts = [per_instance(layers, rows, relu, np.tanh, expit) for rows in blocks]
        outputs, attention = zip(*parts, strict=True)
        return np.concatenate(outputs, dtype=float), np.concatenate(attention, dtype=float)

    def _pooled(self, bags: Bags, outputs: Floats, attention: Floats) -> Floats:
        if self.pooling == "max":
            return bags.pool(np.maximum, outputs)
        shares = np.exp(attention - bags.spread(bags.pool(np.maximum, attention)))
        return bags.pool(np.add, shares * outputs) / bags.pool(np.add, shares)

    def _outputs(self, bags: Bags) -> Floats:
        return self._pooled(bags, *self._per_instance(bags))

    def _scores(self, bags: Bags) -> Floats:
        scores = self._outputs(bags)
        return scores[:, 0] if scores.shape[1] == 1 else scores

    def _instance_scores(self, bags: Bags) -> Floats:
        outputs, attention = self._per_instance(bags)
        if outputs.shape[1] == 1:
            return (attention + log_expit(outputs))[:, 0]
        predicted = bags.spread(self._pooled(bags, outputs, attention).argmax(axis=1))
        return (attention + log_softmax(outputs, axis=1))[np.arange(len(outputs)), predicted]

    def _scores_without_each(self, bag: Bags) -> Floats:
        # Joining the instances before with those after is exact even if one has all the attention.
        outputs, attention = self._per_instance(bag)
        if self.pooling == "max":
            return _of_the_others(np.maximum, outputs)
        lowest = outputs.min(axis=0) - 1
        totals = _of_the_others(np.logaddexp, attention + np.log(outputs - lowest))
        return lowest + np.exp(totals - _of_the_others(np.logaddexp, attention))

    def _remarks(self) -> list[str]:
        if not self.losses_:
            return [f"No bags were held out, so it trained for all {self.epoch_} epochs."]
        return [f"It kept epoch {self.epoch_} of {len(self.losses_)}, the best on held-out bags."]


def _best_shift(outputs: Floats, y: NDArray[Any], weights: Floats) -> OptimizeResult:
    """The constant `x` to add to the bags' outputs, and their mean loss `fun` with it.

    Noise raises or lowers all outputs in training, which leaves the bias off without it.
    """
    shares = weights / weights.sum()

    def loss_and_slope(shift: Floats) -> tuple[float, Floats]:
        shifted = outputs + shift
        if is_numeric(y):
            errors = shifted - y[:, None]
            return shares @ errors[:, 0] ** 2, 2 * shares @ errors
        odds = shifted if len(shift) > 1 else shifted * [0, 1]
        logs, is_true = log_softmax(odds, axis=1), y[:, None] == np.arange(odds.shape[1])
        return -shares @ logs[is_true], (shares @ (np.exp(logs) - is_true))[-len(shift) :]

    return minimize(loss_and_slope, np.zeros(outputs.shape[1]), jac=True, method="L-BFGS-B")


def _of_the_others(join: np.ufunc, rows: Floats) -> Floats:
    """For each row, all other rows joined, by a function for which -inf changes nothing."""
    padded = np.pad(rows, [(1, 1), (0, 0)], constant_values=-np.inf)
    return join(join.accumulate(padded[:-2]), join.accumulate(padded[:1:-1])[::-1])


class Network(_Network, BagClassifier):
    __doc__ = _Network.__doc__


class NetworkRegressor(_Network, BagRegressor):
    """`Network` for a numeric target, with the same parameters."""

    def _fit(self, bags: Bags, y: Floats, weights: Floats) -> None:
        self.mean_, self.deviation_ = float(y.mean()), float(y.std())
        super()._fit(bags, (y - self.mean_) / (self.deviation_ or 1), weights)

    def _scores(self, bags: Bags) -> Floats:
        return self.mean_ + self.deviation_ * super()._scores(bags)

    def _scores_without_each(self, bag: Bags) -> Floats:
        return self.mean_ + self.deviation_ * super()._scores_without_each(bag)
