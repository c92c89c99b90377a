"""A multiple-instance network with attention, gated, max or mean pooling."""

from collections.abc import Iterable
from functools import partial
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy.special import expit, log_expit, log_softmax

from miltool.core.bags import Bags, Floats, Ints
from miltool.core.contract.calibration import SelfCalibrating
from miltool.core.contract.instance_scores import of_predicted
from miltool.core.contract.regressor import BagRegressor
from miltool.core.contract.survival import BagSurvival
from miltool.core.params import (
    Count,
    NonNegative,
    Positive,
    Seed,
    with_constructor,
    with_defaults,
    with_more_parameters,
)
from miltool.core.scores import Objective
from miltool.embeddings.docstrings import other_parameters_as_in
from miltool.methods.neural.layers import Layers, initial_layers, mapped, per_instance
from miltool.methods.neural.pooling import Pooling, by_bag, pooled, pooled_without_each
from miltool.methods.neural.trained import Device, Trained, mean_of_members
from miltool.numeric.scaling import SparseScaler, distance_scaler

_MEMBERS = 5
_RARE = 0.25  # of the commonest class's bags
_BLOCK = 2000  # instances


@with_constructor
class _Network(Trained):
    """A network that describes each instance by one layer of ReLUs, and pools them for the bag.

    Ilse, Tomczak and Welling, "Attention-based deep multiple instance learning", ICML 2018. It is
    trained by AdamW on scaled features, which needs PyTorch; predicting does not. Here several
    such networks, its members, are trained together and averaged. In every other one the attention
    starts by following the instance's own output, which keeps a fit from staying at chance.

    An instance's score is the logarithm of its attention times its probability of the class:
    attention alone is also drawn to what speaks against. For a target or a risk it is the attention
    times the instance's lead over the median instance, on a signed log scale. The attention is
    taken before it is shared out in the bag, so scores compare across bags. With max or mean
    pooling it is 1.

    Parameters
    ----------
    pooling : "attention", "gated", "max" or "mean"
        Of the instances' outputs. "max" is the network of Ramon and De Raedt (2000).
    width : int
        The units of the hidden layer, and of the attention layer.
    epochs : int
        The most passes over the training bags.
    patience : int or None
        Each member holds out another fifth of the training bags, in whole groups. After the first
        200 steps, training stops once their loss has fallen by under 0.005 in so many epochs, and
        the best epoch is kept. With None, or too few bags to spare, all bags are trained on for
        all `epochs`.
    batch_size : int
        The bags of one step. Memory does not grow with it.
    learning_rate : float
    weight_decay : float
    noise : float
        In training, each hidden unit gets the Gaussian noise that it would if every feature had
        noise of so many standard deviations. This keeps it from learning instances by heart.
    device : "auto", "cpu" or "cuda"
        Where to train. "auto" takes a GPU if PyTorch finds one.
    random_state : int
        Seeds the first weights, the bags held out, the order of the others and the noise.
    n_members : int, optional
        By default 5, or 1 on more than 2²⁵ values (instances × features).
    """

    _cost = "epochs × instances × features × width"
    _revision = 4
    _least_steps = 200

    pooling: Pooling = "attention"
    width: Count = 32
    epochs: Count = 100
    patience: Count | None = 10
    batch_size: Count = 16
    learning_rate: Positive = 0.01
    weight_decay: NonNegative = 0.1
    noise: NonNegative = 1.0
    device: Device = "auto"
    random_state: Seed = 0
    n_members: Count | None = None

    def _n_members(self, bags: Bags) -> int:
        return self.n_members or (1 if bags._is_many else _MEMBERS)

    def _fit(self, bags: Bags, y: Any, weights: Floats) -> None:
        scaler = None if bags._is_many else distance_scaler(bags.instances)
        scaler = scaler if isinstance(scaler, SparseScaler) else None
        self.scaler_, self._is_scaled = None, scaler is not None  # once, and not in every epoch
        super()._fit(scaler.bags(bags) if scaler else bags, y, weights)
        self.scaler_ = scaler
        if not self._task.has_classes:
            rows = bags.sample()
            self.usual_output_ = np.median(self._per_instance(Bags(rows, [len(rows)]))[0], axis=0)

    def _trainer(self, bags: Bags, y: Any, weights: Floats, n_outputs: int, rng: Any) -> Any:
        from miltool.methods.neural.training import LayersTrainer

        sizes = weights.shape[1], bags.n_features, self.width, n_outputs
        return LayersTrainer(self, bags, y, weights, initial_layers(self.pooling, *sizes, rng))

    def _adopt(self, fitted: Layers) -> None:
        self.layers_ = fitted

    def _shift(self, by: Floats) -> None:
        matrix, bias = self.layers_["output"]
        self.layers_["output"] = matrix, bias + by

    def _bag_embedding(self, bags: Bags) -> pd.DataFrame:
        """Each member's hidden units, pooled as its outputs are."""
        width = self.layers_["output"][0].shape[-2]
        hidden, _ = self._per_instance(bags, output=(np.eye(width), np.zeros(width)))
        attention = self._by_member(self._per_instance(bags)[1]).max(axis=2)
        units = pooled(self.pooling, by_bag(bags), hidden, attention.repeat(width, axis=1))
        return pd.DataFrame(units).add_prefix("unit")

    def _per_instance(self, bags: Bags, **others: Any) -> tuple[Floats, Floats]:
        layers = mapped(self.layers_ | others, lambda array: array.astype(bags.dtype))
        cuts = range(_BLOCK, bags.n_instances, _BLOCK)
        blocks: Iterable[Floats] = bags if bags.is_large else np.split(bags.instances, cuts)
        blocks = map(self.scaler_.rows, blocks) if self.scaler_ else blocks
        relu = partial(np.maximum, 0)
        parts = [per_instance(layers, rows, relu, np.tanh, expit) for rows in blocks]
        outputs, attention = zip(*parts, strict=True)
        return np.concatenate(outputs, dtype=float), np.concatenate(attention, dtype=float)

    def _by_member(self, rows: Floats) -> Floats:
        return rows.reshape(len(rows), -1, self.layers_["output"][0].shape[-1])

    def _member_outputs(self, bags: Bags) -> Floats:
        return self._by_member(pooled(self.pooling, by_bag(bags), *self._per_instance(bags)))

    def _instance_scores(self, bags: Bags) -> Floats:
        scores = self._instance_scores_by_class(bags)
        return (
            scores[:, 0] if scores.shape[1] == 1 else of_predicted(scores, bags, self._scores(bags))
        )

    def _instance_scores_by_class(self, bags: Bags) -> Floats:
        outputs, attention = map(self._by_member, self._per_instance(bags))
        if not self._task.has_classes:
            leads = outputs - np.reshape(self.usual_output_, (-1, 1))
            scores = np.sign(leads) * np.logaddexp(0, attention + np.log(np.abs(leads) + 1e-300))
        elif outputs.shape[2] == 1:
            scores = attention + log_expit(outputs)
        else:
            scores = attention + log_softmax(outputs, axis=2)
        return scores.mean(axis=1)

    def _scores_without_each(self, bag: Bags) -> Floats:
        outputs = pooled_without_each(self.pooling, *self._per_instance(bag))
        return self._in_units(self._by_member(outputs).mean(axis=1))


@other_parameters_as_in(SelfCalibrating)
@with_more_parameters
class Network(_Network, SelfCalibrating):
    __doc__ = _Network.__doc__

    calibrate: bool | None = None
    objective: Objective | None = None

    def _calibration_scores(
        self, settled: Self, bags: Bags, y: Ints, weights: Floats
    ) -> tuple[Ints, Floats]:
        """Score each bag by the members that held it out, if any did.

        One member learns a rare class much worse than they all do, so that takes inner folds.
        """
        held = self._held_out_by_member(bags, y)
        has_rare_class = np.bincount(y).min() < _RARE * np.bincount(y).max() and not bags._is_many
        if has_rare_class or not held.any():
            return super()._calibration_scores(settled, bags, y, weights)
        outputs = self._member_outputs(bags)
        # Each member has a level and a spread of its own, and the curve is for those of their mean.
        levels, spreads = _level_and_spread(outputs)
        level, spread = _level_and_spread(outputs.mean(axis=1, keepdims=True))
        aligned = level + spread * (outputs - levels) / np.where(spreads > 0, spreads, 1)
        rows = np.flatnonzero(held.any(axis=1))
        return rows, mean_of_members(aligned[rows], held[rows])


def _level_and_spread(outputs: Floats) -> tuple[Floats, Floats]:
    """Give the bags' median, and their mean distance from it, which a rare class sways little."""
    median = np.median(outputs, axis=0)
    return median, np.abs(outputs - median).mean(axis=0)


class NetworkRegressor(_Network, BagRegressor):
    """`Network` for a numeric target, with the same parameters."""


@with_defaults(epochs=30, patience=None, noise=4.0)
class NetworkSurvival(_Network, BagSurvival):
    """`Network` for survival, with the same parameters, under Cox's loss (Katzman et al. 2018).

    A time says little about its bag, and a fifth of the bags too little about when to stop. So by
    default it has more noise, and trains on all bags for a fixed number of epochs.
    """
