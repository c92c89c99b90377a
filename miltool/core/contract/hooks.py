"""Checks what the hooks of a user's class return, so that no caller has to."""

from collections.abc import Callable
from functools import wraps
from typing import Any

import numpy as np

from miltool.core.bags import Bags, Floats
from miltool.core.errors import ConfigError

Hook = Callable[[Any, Bags], Any]

_POOL = "pool the instances' values, as with bags.pool(np.maximum, values)"


def is_built_in(code: Any) -> bool:
    return getattr(code, "__module__", "").startswith("miltool.")


def check_hooks(kind: type) -> None:
    """Have each hook that a user wrote return an array of the right shape, or say what is wrong."""
    bases = [base for base in kind.__mro__ if is_built_in(base)]
    for name in _CHECKS:
        hook = getattr(kind, name, None)
        # What is a hook of one base, as a transformer's `_transform`, is a helper under another.
        is_hook = any(name in vars(base) for base in bases) and callable(hook)
        if is_hook and not is_built_in(hook) and not hasattr(hook, "is_checked"):
            setattr(kind, name, _checked(hook, name))  # type: ignore[arg-type]


def bag_scores(answer: Any, model: Any, bags: Bags, source: str) -> Floats:
    """Shape (n_bags,) or, with more than two classes, (n_bags, n_classes)."""
    scores, n_classes = _numbers(answer, source), len(getattr(model, "classes_", ()))
    if n_classes > 2:
        return _shaped(scores, (len(bags), n_classes), source, "give each class a column")
    if n_classes == 2 and scores.shape == (len(bags), 2):
        return scores[:, 1] - scores[:, 0]
    return _shaped(scores, (len(bags),), source, _POOL)


def _proba(answer: Any, model: Any, bags: Bags, source: str) -> Floats:
    shape = (len(bags), len(model.classes_))
    return _shaped(_numbers(answer, source), shape, source, "give each class a column")


def _instance_scores(answer: Any, model: Any, bags: Bags, source: str) -> Floats:
    if isinstance(answer, list) and len(answer) == len(bags):  # an array for each bag
        answer = np.hstack(answer)
    return _shaped(_numbers(answer, source), (bags.n_instances,), source, "score each instance")


def _vectors(answer: Any, model: Any, bags: Bags, source: str) -> Floats:
    vectors = np.asarray(answer, dtype=float)  # NaN is for the next step to take or refuse
    vectors = vectors[:, None] if vectors.ndim == 1 else vectors
    return _shaped(vectors, (len(bags), *vectors.shape[-1:]), source, _POOL)


_CHECKS = {
    "_scores": bag_scores,
    "_proba": _proba,
    "_instance_scores": _instance_scores,
    "_transform": _vectors,
}


def _checked(hook: Hook, name: str) -> Hook:
    @wraps(hook)
    def checked(model: Any, bags: Bags, *args: Any, **kwargs: Any) -> Floats:
        source = f"{type(model).__name__}.{name}"
        return _CHECKS[name](hook(model, bags, *args, **kwargs), model, bags, source)

    checked.is_checked = True  # type: ignore[attr-defined]
    return checked


def _numbers(answer: Any, source: str) -> Floats:
    if answer is None:
        raise ConfigError(f"{source} returned nothing.")
    numbers = np.asarray(answer, dtype=float)
    if np.isnan(numbers).any():
        raise ConfigError(f"{source} gave NaN, which is no score.")
    return numbers


def _shaped(values: Floats, shape: tuple[int, ...], source: str, cure: str) -> Floats:
    if values.shape not in (shape, (*shape, 1)):
        raise ConfigError(f"{source} gave shape {values.shape}, not {shape}; {cure}.")
    return values.reshape(shape)
