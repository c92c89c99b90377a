"""A multiple-instance network with attention, gated, max or mean pooling."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit, log_expit, log_softmax

from miltool.core.bags import Bags, Floats
from miltool.core.contract.classifier import BagClassifier
from miltool.core.contract.regressor import BagRegressor
from miltool.core.contract.survival import BagSurvival
from miltool.core.params import Count, NonNegative, Positive, Seed, with_constructor, with_defaults
from miltool.methods.neural.layers import Layers, initial_layers, mapped, per_instance
from miltool.methods.neural.pooling import Pooling, by_bag, pooled, pooled_without_each
from miltool.methods.neural.trained import Device, Trained


@with_constructor
class _Network(Trained):
    """A network that describes each instance by one layer of ReLUs, and pools them for the bag.

    Ilse, Tomczak and Welling, "Attention-based deep multiple instance learning", ICML 2018. It is
    trained by AdamW on standardised features, which needs PyTorch; predicting does not.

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

    _cost = "epochs × instances × features × width"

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

    usual_output_ = 0.0  # the models of earlier releases lack it

    def _fit(self, bags: Bags, y: Any, weights: Floats) -> None:
        super()._fit(bags, y, weights)
        if not self._task.has_classes:
            rows = bags.sample()
            self.usual_output_ = float(np.median(self._per_instance(Bags(rows, [len(rows)]))[0]))

    def _trainer(self, bags: Bags, y: Any, weights: Floats, n_outputs: int, rng: Any) -> Any:
        from miltool.methods.neural.training import LayersTrainer

        layers = initial_layers(self.pooling, bags.n_features, self.width, n_outputs, rng)
        return LayersTrainer(self, bags, y, weights, layers)

    def _adopt(self, fitted: Layers) -> None:
        self.layers_ = fitted

    def _shift(self, by: Floats) -> None:
        matrix, bias = self.layers_["output"]
        self.layers_["output"] = matrix, bias + by

    def _bag_embedding(self, bags: Bags) -> pd.DataFrame:
        """The hidden units, pooled as the outputs are."""
        width = len(self.layers_["output"][0])
        hidden = self._per_instance(bags, output=(np.eye(width), np.zeros(width)))
        return pd.DataFrame(pooled(self.pooling, by_bag(bags), *hidden)).add_prefix("unit")

    def _per_instance(self, bags: Bags, **others: Any) -> tuple[Floats, Floats]:
        layers = mapped(self.layers_ | others, lambda array: array.astype(bags.dtype))
        blocks = bags if bags.is_large else [bags.instances]
        relu = partial(np.maximum, 0)
        parts = [per_instance(layers, rows, relu, np.tanh, expit) for rows in blocks]
        outputs, attention = zip(*parts, strict=True)
        return np.concatenate(outputs, dtype=float), np.concatenate(attention, dtype=float)

    def _outputs(self, bags: Bags) -> Floats:
        return pooled(self.pooling, by_bag(bags), *self._per_instance(bags))

    def _instance_scores(self, bags: Bags) -> Floats:
        outputs, attention = self._per_instance(bags)
        if not self._task.has_classes:
            leads = outputs[:, 0] - self.usual_output_
            return np.sign(leads) * np.log1p(np.exp(attention[:, 0]) * np.abs(leads))
        if outputs.shape[1] == 1:
            return (attention + log_expit(outputs))[:, 0]
        predicted = pooled(self.pooling, by_bag(bags), outputs, attention).argmax(axis=1)
        by_class = attention + log_softmax(outputs, axis=1)
        return by_class[np.arange(len(outputs)), bags.spread(predicted)]

    def _scores_without_each(self, bag: Bags) -> Floats:
        return self._in_units(pooled_without_each(self.pooling, *self._per_instance(bag)))


class Network(_Network, BagClassifier):
    __doc__ = _Network.__doc__


class NetworkRegressor(_Network, BagRegressor):
    """`Network` for a numeric target, with the same parameters."""

    _revision = 2


@with_defaults(epochs=30, patience=None, noise=4.0)
class NetworkSurvival(_Network, BagSurvival):
    """`Network` for survival, with the same parameters, under Cox's loss (Katzman et al. 2018).

    A time says little about its bag, and a fifth of the bags too little about when to stop. So by
    default it has more noise, and trains on all bags for a fixed number of epochs.
    """
