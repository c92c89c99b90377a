"""Validate what the hooks of a user's estimator class return, so that no caller has to.

A *hook* is a private method, such as `_scores`, that a subclass of one of miltool's base classes
writes. When the subclass is defined, each of its hooks is wrapped in a check of its output.

Every hook takes bags. `_scores` gives each bag's decision value or predicted target, `_proba` its
class probabilities, and `_transform` its vector. `_instance_scores` gives a score to each instance.
"""

from collections.abc import Callable
from functools import wraps
from typing import Any

import numpy as np

from miltool.core.bags import Bags, Floats
from miltool.core.errors import ConfigError
from miltool.core.params import is_built_in

_POOL_HINT = "pool the instances' values, as with bags.pool(np.maximum, values)"


def check_hooks(cls: type) -> None:
    """Wrap each hook that a user wrote, so that it raises unless its output is a valid array.

    A method is a hook only if one of miltool's base classes of `cls` defines its name. So a
    classifier's `_transform` is just a helper.
    """
    bases = [base for base in cls.__mro__ if is_built_in(base)]
    for name in ("_scores", "_proba", "_instance_scores", "_transform"):
        hook: Any = getattr(cls, name, None)
        is_hook = any(name in vars(base) for base in bases) and callable(hook)
        if is_hook and not is_built_in(hook) and not hasattr(hook, "is_checked"):
            setattr(cls, name, _with_check(hook, name))


def check_bag_scores(output: Any, model: Any, bags: Bags, hook_name: str) -> Floats:
    """Return scores of shape (n_bags,) or, for more than two classes, (n_bags, n_classes).

    `output` is what the model gave for the bags. If it is invalid, the error blames `hook_name`.
    If two classes have a column each, the score is the second column minus the first.
    """
    scores, n_classes = _as_floats(output, hook_name), len(getattr(model, "classes_", ()))
    if n_classes > 2:
        return _with_shape(scores, (len(bags), n_classes), hook_name, "give each class a column")
    if n_classes == 2 and scores.shape == (len(bags), 2):
        return scores[:, 1] - scores[:, 0]
    return _with_shape(scores, (len(bags),), hook_name, _POOL_HINT)


def _check_output(output: Any, model: Any, bags: Bags, name: str) -> Floats:
    """Return what the hook of this name gave, as floats in the shape that its callers expect."""
    hook_name = f"{type(model).__name__}.{name}"
    if name == "_scores":
        return check_bag_scores(output, model, bags, hook_name)
    if name == "_proba":
        proba, shape = _as_floats(output, hook_name), (len(bags), len(model.classes_))
        return _with_shape(proba, shape, hook_name, "give each class a column")
    if name == "_transform":
        vectors = np.asarray(output, dtype=float)  # may hold NaN, which some learners accept
        vectors = vectors[:, None] if vectors.ndim == 1 else vectors
        return _with_shape(vectors, (len(bags), *vectors.shape[-1:]), hook_name, _POOL_HINT)
    if isinstance(output, list) and len(output) == len(bags):  # instance scores, bag by bag
        output = np.hstack(output)
    scores = _as_floats(output, hook_name)
    return _with_shape(scores, (bags.n_instances,), hook_name, "score each instance")


def _with_check(hook: Callable[..., Any], name: str) -> Callable[..., Floats]:
    """Return the hook, wrapped so that its output goes through the check for its `name`."""

    @wraps(hook)
    def checked(model: Any, bags: Bags, *args: Any, **kwargs: Any) -> Floats:
        return _check_output(hook(model, bags, *args, **kwargs), model, bags, name)

    checked.is_checked = True  # type: ignore[attr-defined]
    return checked


def _as_floats(output: Any, hook_name: str) -> Floats:
    if output is None:
        raise ConfigError(f"{hook_name} returned nothing.")
    numbers = np.asarray(output, dtype=float)
    if np.isnan(numbers).any():
        raise ConfigError(f"{hook_name} gave NaN, which is no score.")
    return numbers


def _with_shape(values: Floats, shape: tuple[int, ...], hook_name: str, hint: str) -> Floats:
    """Return the values with this shape. Drop an extra last axis of length 1, or else raise."""
    if values.shape not in (shape, (*shape, 1)):
        raise ConfigError(f"{hook_name} gave shape {values.shape}, not {shape}; {hint}.")
    return values.reshape(shape)
