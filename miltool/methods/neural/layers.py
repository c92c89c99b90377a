"""The network's layers. They take NumPy arrays in prediction, and tensors in training."""

from collections.abc import Callable
from typing import Any

import numpy as np

from miltool.methods.neural.pooling import Pooling

Layers = dict[str, tuple[Any, Any]]  # each layer's weights, of shape (inputs, outputs), and bias


def initial_layers(
    pooling: Pooling, n_features: int, width: int, n_outputs: int, rng: np.random.Generator
) -> Layers:
    shapes = {"hidden": (n_features, width), "output": (width, n_outputs)}
    if pooling in ("attention", "gated"):
        shapes |= {"query": (width, width), "attention": (width, 1)}
    if pooling == "gated":
        shapes["gate"] = (width, width)
    layers = {
        name: (rng.uniform(-1, 1, shape) / np.sqrt(shape[0]), np.zeros(shape[1]))
        for name, shape in shapes.items()
    }
    if "attention" in layers and n_outputs == 1:
        # Attention starts on what speaks for the positive class, and so finds rare keys sooner.
        layers["query"] = np.eye(width), np.zeros(width)
        layers["attention"] = 3 * layers["output"][0], np.zeros(1)
    return layers


def per_instance(
    layers: Layers,
    rows: Any,
    relu: Callable[[Any], Any],
    tanh: Callable[[Any], Any],
    sigmoid: Callable[[Any], Any],
) -> tuple[Any, Any]:
    """Outputs of shape (n_instances, n_outputs), and log attention of shape (n_instances, 1).

    The output layer is linear, so pooling its outputs equals pooling the hidden units, for less.
    """

    def layer(name: str, inputs: Any) -> Any:
        weights, bias = layers[name]
        return inputs @ weights + bias

    hidden = relu(layer("hidden", rows))
    outputs = layer("output", hidden)
    if "attention" not in layers:
        return outputs, 0 * outputs[:, :1]
    query = tanh(layer("query", hidden))
    if "gate" in layers:
        query = query * sigmoid(layer("gate", hidden))
    return outputs, layer("attention", query)


def mapped(layers: Layers, change: Callable[[Any], Any]) -> Layers:
    return {name: (change(weights), change(bias)) for name, (weights, bias) in layers.items()}


def on_raw_features(layers: Layers, means: Any, scales: Any) -> Layers:
    """The layers that do to `rows` what these do to `(rows - means) * scales`."""
    weights, bias = layers["hidden"]
    weights = scales[:, None] * weights
    return layers | {"hidden": (weights, bias - means @ weights)}
