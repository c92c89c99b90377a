"""Expands `{tune: [...]}` and `{sweep: [...]}`, in a spec or in an estimator's parameters."""

import itertools
import math
from collections.abc import Iterator
from copy import copy
from typing import Any

import yaml

from miltool.core.errors import ConfigError
from miltool.core.limits import MAX_GRID

KeyPath = tuple[str | int, ...]
_MARKERS = ("sweep", "tune")


def expand(spec: Any, marker: str, where: str) -> list[tuple[dict[KeyPath, Any], Any]]:
    """Every combination of the marked values, each with the spec that has them filled in."""
    axes = dict(_axes(spec, marker, where, ()))
    if not axes:
        return [({}, spec)]
    refuse_large_grid(spec, where)
    choices = [dict(zip(axes, values, strict=True)) for values in itertools.product(*axes.values())]
    return [
        ({path: _filled(value, inner, path) for path, value in choice.items()}, filled)
        for choice in choices
        for inner, filled in expand(_filled(spec, choice, ()), marker, where)  # lists in lists
    ]


def refuse_large_grid(spec: Any, where: str) -> None:
    if (size := _size(spec)) > MAX_GRID:
        raise ConfigError(f"{where}: {size:,} combinations pass the limit of {MAX_GRID:,}.")


def setting_of(choice: dict[KeyPath, Any]) -> str:
    """Such as "estimator.C=10, pooling=max"."""
    return ", ".join(f"{dotted(path) or 'method'}={flow(value)}" for path, value in choice.items())


def dotted(path: KeyPath) -> str:
    return ".".join(map(str, path))


def flow(value: Any) -> str:
    """A value as one line of YAML."""
    text = yaml.safe_dump(
        [plain(value)],
        default_flow_style=True,
        sort_keys=False,
        width=math.inf,
        allow_unicode=True,
    )
    return text.strip()[1:-1]


def plain(value: Any) -> Any:
    """What YAML can hold, with a description in place of any other object."""
    if isinstance(value, dict):
        return {str(key): plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple | range):
        return [plain(item) for item in value]
    if hasattr(type(value), "tolist"):
        return value.tolist()
    if isinstance(value, str | int | float | None):
        return value
    shown = type(value).__name__ if type(value).__repr__ is object.__repr__ else repr(value)
    return " ".join(str(getattr(value, "__name__", shown)).split())


def children(node: Any) -> list[tuple[Any, Any]]:
    if isinstance(node, dict):
        return list(node.items())
    if is_estimator(node):
        return list(node.get_params(deep=False).items())
    return list(enumerate(node)) if type(node) in (list, tuple) else []


def is_estimator(node: Any) -> bool:
    return hasattr(type(node), "get_params")


def _values(marked: Any) -> list[Any]:
    values = marked.tolist() if hasattr(marked, "tolist") else marked
    return list(values) if isinstance(values, list | tuple | range) else []


def _size(node: Any) -> int:
    for marker in _MARKERS:
        if isinstance(node, dict) and (values := _values(node.get(marker))):
            return sum(map(_size, values))
    return math.prod(_size(child) for _, child in children(node))


def _axes(
    node: Any, marker: str, where: str | None, path: KeyPath
) -> Iterator[tuple[KeyPath, list[Any]]]:
    """Inside an object there is no `where`, as any other dict may be a parameter's own value."""
    is_marked = isinstance(node, dict) and marker in node
    if is_marked and len(node) == 1 and (values := _values(node[marker])):
        yield path, values
    elif is_marked and where is not None:
        raise ConfigError(
            f"{dotted((where, *path))}: put the values in place of the parameter's own, "
            f"as in C: {{{marker}: [1, 10]}}."
        )
    else:
        for key, child in children(node):
            yield from _axes(child, marker, None if is_estimator(node) else where, (*path, key))


def _filled(node: Any, choice: dict[KeyPath, Any], path: KeyPath) -> Any:
    if path in choice:
        return choice[path]
    if not any(chosen[: len(path)] == path for chosen in choice):
        return node
    filled = {key: _filled(child, choice, (*path, key)) for key, child in children(node)}
    if is_estimator(node):
        return copy(node).set_params(**filled)
    return filled if isinstance(node, dict) else type(node)(filled.values())
