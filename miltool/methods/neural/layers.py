"""The network's layers. They take NumPy arrays in prediction, and tensors in training.

The members of a fit are computed together: their hidden units lie side by side, and each later
layer has a first axis for them.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from miltool.methods.neural.pooling import Pooling

Layers = dict[str, tuple[Any, Any]]  # each layer's weights, of shape (inputs, outputs), and bias


def initial_layers(
    pooling: Pooling, n_members: int, n_features: int, width: int, n_outputs: int, rng: Any
) -> Layers:
    shapes = {"output": (width, n_outputs)}
    if pooling in ("attention", "gated"):
        shapes |= {"query": (width, width), "attention": (width, 1)}
    if pooling == "gated":
        shapes["gate"] = (width, width)
    layers = {
        name: rng.uniform(-1, 1, (n_members, *shape)) / np.sqrt(shape[0])
        for name, shape in shapes.items()
    }
    if "attention" in layers:
        # Attention that follows the output cannot settle on the wrong instances before the keys are
        # found. Attention that is free suits other labels better, so every other member's is.
        follows = (np.arange(n_members) % 2 == 0)[:, None, None]
        layers["query"] = np.tile(np.eye(width), (n_members, 1, 1))
        layers["attention"] = 3 * layers["output"][..., :1] * ~follows
        layers["lead"] = 1.0 * follows
    hidden = rng.uniform(-1, 1, (n_features, n_members * width)) / np.sqrt(n_features)
    layers = {"hidden": hidden} | layers
    return {name: (one, np.zeros_like(one[..., :1, :])) for name, one in layers.items()}


def per_instance(
    layers: Layers,
    rows: Any,
    relu: Callable[[Any], Any],
    tanh: Callable[[Any], Any],
    sigmoid: Callable[[Any], Any],
) -> tuple[Any, Any]:
    """Outputs and log attention, both of shape (n_instances, n_members × n_outputs).

    The output layer is linear, so pooling its outputs equals pooling the hidden units, for less.
    """

    def layer(name: str, inputs: Any) -> Any:
        weights, bias = layers[name]
        return inputs @ weights + bias

    width = layers["output"][0].shape[-2]
    hidden = relu(layer("hidden", rows)).reshape(len(rows), -1, width).swapaxes(0, 1)
    outputs = layer("output", hidden)
    attention = outputs * layers["lead"][0] + layers["lead"][1] if "lead" in layers else 0 * outputs
    if "attention" in layers:
        query = tanh(layer("query", hidden))
        if "gate" in layers:
            query = query * sigmoid(layer("gate", hidden))
        attention = attention + layer("attention", query)
    return _by_instance(outputs), _by_instance(attention)


def _by_instance(values: Any) -> Any:
    """The members' values side by side, in a row for each instance."""
    return values.swapaxes(0, 1).reshape(values.shape[1], -1)


def mapped(layers: Layers, change: Callable[[Any], Any]) -> Layers:
    return {name: (change(weights), change(bias)) for name, (weights, bias) in layers.items()}


def on_raw_features(layers: Layers, means: Any, scales: Any) -> Layers:
    """The layers that do to `rows` what these do to `(rows - means) * scales`."""
    weights, bias = layers["hidden"]
    weights = scales[:, None] * weights
    return layers | {"hidden": (weights, bias - means @ weights)}
