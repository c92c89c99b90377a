"""The layers of the built-in network: their initial weights and their forward pass.

The same code runs on NumPy arrays in prediction, and on tensors in training. A fit trains several
networks at once, its *members*. Their hidden units lie side by side in one matrix, and each later
layer has a first axis for the members. The layers are:

- "hidden": from an instance's features to its hidden ReLUs;
- "output": from those to the instance's outputs;
- "query", "gate" and "attention": the V, U and w of Ilse et al.'s attention, w·(tanh(Vh) ⊙ σ(Uh));
- "lead": a factor by which the instance's own output is added to its log attention.

Max and mean pooling have only "hidden" and "output", and only gated attention has "gate".
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from miltool.methods.neural.pooling import Pooling

Layers = dict[str, tuple[Any, Any]]  # by name: weights of shape (..., inputs, outputs), and bias


def initial_layers(
    pooling: Pooling, n_members: int, n_features: int, width: int, n_outputs: int, rng: Any
) -> Layers:
    """Return the layers before training, with `width` hidden units per member and biases of 0.

    In every second member, attention starts by following the instance's output. That keeps
    attention from settling on the wrong instances early in training. The other members start with a
    "lead" of 0, which suits labels that no single instance decides. Their attention weights start
    as 3 times the output layer's weights, but are then trained separately.
    """
    shapes = {"output": (width, n_outputs)}
    if pooling in ("attention", "gated"):
        shapes |= {"query": (width, width), "attention": (width, 1)}
    if pooling == "gated":
        shapes["gate"] = (width, width)
    matrices = {
        name: rng.uniform(-1, 1, (n_members, *shape)) / np.sqrt(shape[0])
        for name, shape in shapes.items()
    }
    if "attention" in matrices:
        follows_output = (np.arange(n_members) % 2 == 0)[:, None, None]
        matrices["query"] = np.tile(np.eye(width), (n_members, 1, 1))
        matrices["attention"] = 3 * matrices["output"][..., :1] * ~follows_output
        matrices["lead"] = follows_output.astype(float)
    hidden = rng.uniform(-1, 1, (n_features, n_members * width)) / np.sqrt(n_features)
    matrices = {"hidden": hidden} | matrices
    return {name: (matrix, np.zeros_like(matrix[..., :1, :])) for name, matrix in matrices.items()}


def forward_instances(
    layers: Layers, X: Any, relu: Any, tanh: Any, sigmoid: Any
) -> tuple[Any, Any]:
    """Return the outputs and log attention, both of shape (n_instances, n_members × n_outputs).

    The activation functions are NumPy's or PyTorch's, to suit `X`. The output layer is linear, so
    pooling its outputs equals pooling the hidden units, and is cheaper.
    """

    def linear(name: str, inputs: Any) -> Any:
        weights, bias = layers[name]
        return inputs @ weights + bias

    width = layers["output"][0].shape[-2]
    hidden = relu(linear("hidden", X)).reshape(len(X), -1, width).swapaxes(0, 1)
    outputs = linear("output", hidden)  # shape (n_members, n_instances, n_outputs)
    attention = outputs * layers["lead"][0] + layers["lead"][1] if "lead" in layers else 0 * outputs
    if "attention" in layers:
        query = tanh(linear("query", hidden))
        if "gate" in layers:
            query = query * sigmoid(linear("gate", hidden))
        attention = attention + linear("attention", query)
    return outputs.swapaxes(0, 1).reshape(len(X), -1), attention.swapaxes(0, 1).reshape(len(X), -1)


def map_layers(layers: Layers, function: Callable[[Any], Any]) -> Layers:
    """Return the layers with the function applied to each weight matrix and each bias."""
    return {name: (function(weights), function(bias)) for name, (weights, bias) in layers.items()}


def absorb_scaling(layers: Layers, means: Any, scales: Any) -> Layers:
    """Return layers that do to `X` what the given ones do to `(X - means) * scales`."""
    weights, bias = layers["hidden"]
    weights = scales[:, None] * weights
    return layers | {"hidden": (weights, bias - means @ weights)}
