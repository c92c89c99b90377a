"""The built-in neural network of bags, with attention, gated, max or mean pooling.

A fit trains several small networks at once, its *members*, and averages them. The module `layers`
has their forward pass, `pooling` the step from instances to bags, and `base` the training loop.

`Layers` maps each layer's name to its (matrix, bias), for all members together. The "output" layer
turns an instance's hidden units into n_outputs values: one, or one for each of over two classes.
`bags.exceeds_load_limit` means over 2²⁵ values (instances × features). `bags.is_large` means that
such bags are also on disk or float32, and so must be read one at a time.
"""

from collections.abc import Iterable
from functools import partial
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy.special import expit, log_expit, log_softmax

from miltool.core import params
from miltool.core.bags import Bags, Floats, Ints
from miltool.core.contract.calibration import SelfCalibrating
from miltool.core.contract.instance_scores import of_predicted_class
from miltool.core.contract.regressor import BagRegressor
from miltool.core.contract.survival import BagSurvival
from miltool.core.scores import Objective
from miltool.methods.neural.base import Device, TorchPredictor, mean_of_members, signed_log_product
from miltool.methods.neural.layers import Layers, forward_instances, initial_layers, map_layers
from miltool.methods.neural.pooling import Pooling, bag_reducer, pool, pool_leave_one_out
from miltool.numeric.scaling import SparseScaler, distance_scaler

_DEFAULT_N_MEMBERS = 5
_RARE_CLASS_RATIO = 0.25  # a class is rare below this share of the largest class's size
_BLOCK_SIZE = 2000  # the instances that pass through the layers at a time


@params.init_from_fields  # writes `__init__` from the annotated fields
class _Network(TorchPredictor):
    """What the networks for classes, targets and survival share; see `Network`.

    Attributes
    ----------
    scaler_ : SparseScaler or None
        The scaler of sparse features. Any other scaling is absorbed into the hidden layer.
    usual_output_ : ndarray of shape (n_members,)
        For a target or a risk, the median output of the training instances.
    """

    _revision = 4  # raised when the output changes, so that stored results are not reused
    _warmup_steps = 200  # training steps before the validation loss is first measured

    pooling: Pooling = "attention"
    width: params.PositiveInt = 32
    epochs: params.PositiveInt = 100
    patience: params.PositiveInt | None = 10
    batch_size: params.PositiveInt = 16
    learning_rate: params.PositiveFloat = 0.01
    weight_decay: params.NonNegativeFloat = 0.1
    noise: params.NonNegativeFloat = 1.0
    device: Device = "auto"
    random_state: params.Seed = 0
    n_members: params.PositiveInt | None = None

    def _n_members(self, bags: Bags) -> int:
        return self.n_members or (1 if bags.exceeds_load_limit else _DEFAULT_N_MEMBERS)

    def _fit(self, bags: Bags, y: Any, weights: Floats) -> None:
        """Train the members. Sparse features are scaled once, here, and not at every epoch.

        `scaler_` is None during training, so that `_forward` does not scale them again. The flag
        `_is_scaled` tells the trainer not to standardise them either. `distance_scaler` returns a
        `SparseScaler` only if the features are mostly 0.
        """
        scaler = None if bags.exceeds_load_limit else distance_scaler(bags.instances)
        scaler = scaler if isinstance(scaler, SparseScaler) else None
        self.scaler_, self._is_scaled = None, scaler is not None
        super()._fit(scaler.transform_bags(bags) if scaler else bags, y, weights)
        self.scaler_ = scaler
        if not self.task_type.has_classes:
            sample = bags.sample()  # all instances or, of large bags, evenly spaced ones
            self.usual_output_ = np.median(self._forward(Bags(sample, [len(sample)]))[0], axis=0)

    def _make_trainer(self, bags: Bags, y: Any, weights: Floats, n_outputs: int, rng: Any) -> Any:
        """Return a trainer of new layers. `weights` has the shape (n_bags, n_members)."""
        from miltool.methods.neural.training import LayersTrainer

        n_members, n_features = weights.shape[1], bags.n_features
        layers = initial_layers(self.pooling, n_members, n_features, self.width, n_outputs, rng)
        return LayersTrainer(self, bags, y, weights, layers)

    def _set_parameters(self, parameters: Layers) -> None:
        self.layers_ = parameters

    def _shift_outputs(self, shift: Floats) -> None:
        """Add `shift` to every output, by way of the output layer's bias."""
        matrix, bias = self.layers_["output"]
        self.layers_["output"] = matrix, bias + shift

    def _bag_embedding(self, bags: Bags) -> pd.DataFrame:
        """Return each member's hidden units, pooled as its outputs are.

        With the identity in place of the output layer, `_forward` gives the hidden units. The log
        attention of that call is discarded, and taken from the real layers. `bag_reducer` tells
        `pool` which instances make up each bag.
        """
        width = self.layers_["output"][0].shape[-2]
        hidden, _ = self._forward(bags, output=(np.eye(width), np.zeros(width)))
        log_attention = self._split_members(self._forward(bags)[1]).max(axis=2)
        pooled = pool(self.pooling, bag_reducer(bags), hidden, log_attention.repeat(width, axis=1))
        return pd.DataFrame(pooled).add_prefix("unit")

    def _forward(self, bags: Bags, **replaced_layers: Any) -> tuple[Floats, Floats]:
        """Return the outputs and log attention, in shape (n_instances, n_members × n_outputs)."""
        layers = map_layers(self.layers_ | replaced_layers, lambda array: array.astype(bags.dtype))
        splits = range(_BLOCK_SIZE, bags.n_instances, _BLOCK_SIZE)
        blocks: Iterable[Floats] = bags if bags.is_large else np.split(bags.instances, splits)
        blocks = map(self.scaler_.transform, blocks) if self.scaler_ else blocks
        relu = partial(np.maximum, 0)
        by_block = [forward_instances(layers, X, relu, np.tanh, expit) for X in blocks]
        outputs, log_attention = zip(*by_block, strict=True)
        return np.concatenate(outputs, dtype=float), np.concatenate(log_attention, dtype=float)

    def _split_members(self, rows: Floats) -> Floats:
        """Reshape from (n_rows, n_members × n_outputs) to (n_rows, n_members, n_outputs)."""
        return rows.reshape(len(rows), -1, self.layers_["output"][0].shape[-1])

    def _member_outputs(self, bags: Bags) -> Floats:
        """Return the pooled outputs, of shape (n_bags, n_members, n_outputs)."""
        return self._split_members(pool(self.pooling, bag_reducer(bags), *self._forward(bags)))

    def _instance_scores(self, bags: Bags) -> Floats:
        """Score each instance. With over two classes, use its bag's predicted class."""
        scores = self._instance_scores_by_class(bags)
        if scores.shape[1] == 1:
            return scores[:, 0]
        return of_predicted_class(scores, bags, self._scores(bags))

    def _instance_scores_by_class(self, bags: Bags) -> Floats:
        """Return the scores that the public classes describe, of shape (n_instances, n_outputs).

        `signed_log_product(log_attention, x)` is sign(x) · log(1 + attention · |x|).
        """
        outputs, log_attention = map(self._split_members, self._forward(bags))
        if not self.task_type.has_classes:
            scores = signed_log_product(log_attention, outputs - self.usual_output_.reshape(-1, 1))
        elif outputs.shape[2] == 1:
            scores = log_attention + log_expit(outputs)
        else:
            scores = log_attention + log_softmax(outputs, axis=2)
        return scores.mean(axis=1)

    def _leave_one_out_scores(self, bag: Bags) -> Floats:
        """Return one bag's scores without each instance in turn, in the unit of the target."""
        outputs = pool_leave_one_out(self.pooling, *self._forward(bag))
        return self._unstandardise(self._split_members(outputs).mean(axis=1))


@params.with_more_parameters  # the base's parameters, and then the fields below
class Network(_Network, SelfCalibrating):
    """A network that describes each instance by one layer of ReLUs, and pools them for the bag.

    It is trained by AdamW on scaled features, which needs PyTorch; predicting does not. Several
    such networks, its members, are trained together and averaged. In every second member, the
    attention starts by following the instance's own output, which keeps a fit from staying at
    chance. Time grows as epochs × instances × features × width.

    An instance's score is the logarithm of its attention times its probability of the class,
    since attention alone is also drawn to evidence against the class. The attention is taken before
    it is normalised within the bag, so scores compare across bags. With max or mean pooling the
    attention is 1.

    Parameters
    ----------
    pooling : {"attention", "gated", "max", "mean"}, default="attention"
        How the instances' outputs are pooled. "max" is the network of Ramon and De Raedt (2000).
    width : int, default=32
        The number of units in the hidden layer, and in the attention layer.
    epochs : int, default=100
        The maximum number of passes over the training bags.
    patience : int or None, default=10
        Each member keeps a different fifth of the training bags, in whole groups, for validation.
        After the first 200 steps, training stops once the validation loss has fallen by under 0.005
        in this many epochs, and the best epoch is kept. With None, or too few bags to spare, all
        bags are trained on for all `epochs`.
    batch_size : int, default=16
        The number of bags in one step. Memory does not grow with it.
    learning_rate : float, default=0.01
        AdamW's learning rate. A layer with n > 32 inputs gets √(32/n) of it.
    weight_decay : float, default=0.1
        AdamW's weight decay, which the biases do not get.
    noise : float, default=1.0
        In training, each hidden unit gets the Gaussian noise that it would if every feature had
        noise of this many standard deviations. That keeps the network from memorising instances.
    device : {"auto", "cpu", "cuda"}, default="auto"
        Where to train. "auto" takes a GPU if PyTorch finds one.
    random_state : int, default=0
        The seed for the initial weights, the validation bags, the order of batches and the noise.
    n_members : int, default=None
        The number of networks that are trained together and averaged. None means 5, or 1 on more
        than 2²⁵ values (instances × features).
    calibrate : bool, default=None
        Whether to turn the scores into log odds by an increasing curve that is fitted to
        out-of-fold scores (Platt scaling). None means True. False gives the method as published.
    objective : {"accuracy", "balanced_accuracy", "f1"}, default=None
        The metric that the decision threshold of the calibrated scores is set for. None means an
        experiment's first metric, and otherwise accuracy. It does not change the probabilities.

    Attributes
    ----------
    layers_ : dict
        Each layer's weights and bias, by name.
    epoch_ : int
        The epoch whose weights were kept.
    losses_ : list of float
        The validation loss after each epoch from the 200th step on; empty without validation.
    sigmoid_ : Sigmoid or None
        The calibration curve, or None if the model is not calibrated.
    thresholds_ : ndarray or None
        The decision thresholds in log odds, or None if the model is not calibrated.
    classes_ : ndarray of shape (n_classes,)
        The class labels.
    n_features_in_ : int
        The number of features seen during `fit`.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        The names of those features. It is defined only if the training bags had names.

    References
    ----------
    .. [1] Ilse, Tomczak and Welling, "Attention-based deep multiple instance learning", ICML 2018.

    Examples
    --------
    >>> import miltool
    >>> bags = [[[0.0], [0.1]], [[0.2], [0.0]], [[0.1], [5.0]], [[4.8], [0.2]]]
    >>> y = [0, 0, 1, 1]
    >>> model = miltool.Network(epochs=30, noise=0.0).fit(bags, y)
    >>> model.predict([[[0.1], [0.1]], [[0.0], [5.2]]])
    array([0, 1])
    """

    calibrate: bool | None = None
    objective: Objective | None = None

    def _calibration_scores(
        self, tuned: Self, bags: Bags, y: Ints, weights: Floats
    ) -> tuple[Ints, Floats]:
        """Return the validation bags' indices, and their scores by the members that held them out.

        The calibration curve is fitted to these scores, but is applied to the members' mean. So
        each member's outputs are first aligned to the location and scale of that mean.

        A single member learns a rare class much worse than the ensemble does. In that case the base
        class gets the scores by cross-validating `tuned`, this estimator with its final settings.
        """
        is_validation, counts = self._validation_mask(bags, y), np.bincount(y)
        has_rare_class = counts.min() < _RARE_CLASS_RATIO * counts.max()
        if (has_rare_class and not bags.exceeds_load_limit) or not is_validation.any():
            return super()._calibration_scores(tuned, bags, y, weights)
        outputs = self._member_outputs(bags)
        locations, scales = _location_and_scale(outputs)
        location, scale = _location_and_scale(outputs.mean(axis=1, keepdims=True))
        aligned = location + scale * (outputs - locations) / np.where(scales > 0, scales, 1)
        indices = np.flatnonzero(is_validation.any(axis=1))
        return indices, mean_of_members(aligned[indices], is_validation[indices])


def _location_and_scale(outputs: Floats) -> tuple[Floats, Floats]:
    """Return the bags' median and their mean distance from it, which a rare class sways little."""
    median = np.median(outputs, axis=0)
    return median, np.abs(outputs - median).mean(axis=0)


class NetworkRegressor(_Network, BagRegressor):
    """The attention network of `Network` for a numeric target, trained on the squared error.

    An instance's score is its attention times how far its output lies above the median
    instance's, on a signed log scale.

    Parameters
    ----------
    pooling : {"attention", "gated", "max", "mean"}, default="attention"
        How the instances' outputs are pooled. "max" is the network of Ramon and De Raedt (2000).
    width : int, default=32
        The number of units in the hidden layer, and in the attention layer.
    epochs : int, default=100
        The maximum number of passes over the training bags.
    patience : int or None, default=10
        Each member keeps a different fifth of the training bags, in whole groups, for validation.
        After the first 200 steps, training stops once the validation loss has fallen by under 0.005
        in this many epochs, and the best epoch is kept. With None, or too few bags to spare, all
        bags are trained on for all `epochs`.
    batch_size : int, default=16
        The number of bags in one step. Memory does not grow with it.
    learning_rate : float, default=0.01
        AdamW's learning rate. A layer with n > 32 inputs gets √(32/n) of it.
    weight_decay : float, default=0.1
        AdamW's weight decay, which the biases do not get.
    noise : float, default=1.0
        In training, each hidden unit gets the Gaussian noise that it would if every feature had
        noise of this many standard deviations. That keeps the network from memorising instances.
    device : {"auto", "cpu", "cuda"}, default="auto"
        Where to train. "auto" takes a GPU if PyTorch finds one.
    random_state : int, default=0
        The seed for the initial weights, the validation bags, the order of batches and the noise.
    n_members : int, default=None
        The number of networks that are trained together and averaged. None means 5, or 1 on more
        than 2²⁵ values (instances × features).

    Attributes
    ----------
    layers_ : dict
        Each layer's weights and bias, by name.
    epoch_ : int
        The epoch whose weights were kept.
    losses_ : list of float
        The validation loss after each epoch from the 200th step on; empty without validation.
    n_features_in_ : int
        The number of features seen during `fit`.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        The names of those features. It is defined only if the training bags had names.

    References
    ----------
    .. [1] Ilse, Tomczak and Welling, "Attention-based deep multiple instance learning", ICML 2018.

    Examples
    --------
    >>> import miltool
    >>> bags = [[[0.0], [0.1]], [[0.2], [0.0]], [[0.1], [5.0]], [[4.8], [0.2]]]
    >>> y = [1.0, 1.2, 9.0, 8.8]
    >>> model = miltool.NetworkRegressor(epochs=30, noise=0.0).fit(bags, y)
    >>> model.predict([[[0.1], [0.1]], [[0.0], [5.2]]]) > 5
    array([False,  True])
    """


@params.with_defaults(epochs=30, patience=None, noise=4.0)
class NetworkSurvival(_Network, BagSurvival):
    """The attention network of `Network` for survival, under Cox's loss (Katzman et al. 2018).

    Survival times are noisy, and a fifth of the bags is too few to tell when to stop. So by default
    this network has more `noise`, and trains on all bags for a fixed number of epochs.

    An instance's score is its attention times how far its output lies above the median
    instance's, on a signed log scale.

    Parameters
    ----------
    pooling : {"attention", "gated", "max", "mean"}, default="attention"
        How the instances' outputs are pooled. "max" is the network of Ramon and De Raedt (2000).
    width : int, default=32
        The number of units in the hidden layer, and in the attention layer.
    epochs : int, default=30
        The maximum number of passes over the training bags.
    patience : int or None, default=None
        Each member keeps a different fifth of the training bags, in whole groups, for validation.
        After the first 200 steps, training stops once the validation loss has fallen by under 0.005
        in this many epochs, and the best epoch is kept. With None, or too few bags to spare, all
        bags are trained on for all `epochs`.
    batch_size : int, default=16
        The number of bags in one step. Memory does not grow with it.
    learning_rate : float, default=0.01
        AdamW's learning rate. A layer with n > 32 inputs gets √(32/n) of it.
    weight_decay : float, default=0.1
        AdamW's weight decay, which the biases do not get.
    noise : float, default=4.0
        In training, each hidden unit gets the Gaussian noise that it would if every feature had
        noise of this many standard deviations. That keeps the network from memorising instances.
    device : {"auto", "cpu", "cuda"}, default="auto"
        Where to train. "auto" takes a GPU if PyTorch finds one.
    random_state : int, default=0
        The seed for the initial weights, the validation bags, the order of batches and the noise.
    n_members : int, default=None
        The number of networks that are trained together and averaged. None means 5, or 1 on more
        than 2²⁵ values (instances × features).

    Attributes
    ----------
    layers_ : dict
        Each layer's weights and bias, by name.
    epoch_ : int
        The epoch whose weights were kept.
    losses_ : list of float
        The validation loss after each epoch from the 200th step on; empty without validation.
    n_features_in_ : int
        The number of features seen during `fit`.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        The names of those features. It is defined only if the training bags had names.

    References
    ----------
    .. [1] Ilse, Tomczak and Welling, "Attention-based deep multiple instance learning", ICML 2018.

    Examples
    --------
    >>> import miltool
    >>> import numpy as np
    >>> bags = [[[0.0], [0.1]], [[0.2], [0.0]], [[0.1], [5.0]], [[4.8], [0.2]]]
    >>> y = np.rec.fromarrays([[False, True, True, True], [9.0, 8.0, 1.0, 2.0]], names="event,time")
    >>> model = miltool.NetworkSurvival(noise=0.0).fit(bags, y)
    >>> low_risk, high_risk = model.predict([[[0.1], [0.1]], [[0.0], [5.2]]])
    >>> bool(low_risk < high_risk)
    True
    """
