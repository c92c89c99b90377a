"""Expand the grids of parameter values that `{tune: [...]}` and `{sweep: [...]}` mark.

A *spec* is a method as YAML describes it, in nested dicts and lists. Any value in a spec, or any
parameter of an estimator, may be replaced by a dict with one *marker* key and a list of values.
"tune" chooses among them by inner cross-validation, and "sweep" reports a result for each. A *key
path* locates such a value, as ("estimator", "C") does, and a *choice* maps key paths to values.
Each marked place is an *axis* of the grid.
"""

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


def expand_grid(spec: Any, marker: str, where: str) -> list[tuple[dict[KeyPath, Any], Any]]:
    """Return a (choice, spec) pair for each combination of the values that have this marker.

    Each returned spec has its choice filled in. `where` names the spec in messages.
    """
    axes = dict(_find_axes(spec, marker, where, ()))
    if not axes:
        return [({}, spec)]
    refuse_large_grid(spec, where)
    choices = [dict(zip(axes, values, strict=True)) for values in itertools.product(*axes.values())]
    return [  # a chosen value may hold markers of its own, hence the recursion
        ({path: _substitute(value, inner_choice, path) for path, value in choice.items()}, filled)
        for choice in choices
        for inner_choice, filled in expand_grid(_substitute(spec, choice, ()), marker, where)
    ]


def refuse_large_grid(spec: Any, where: str) -> None:
    """Raise if the spec expands to more than `MAX_GRID` combinations."""
    if (size := _grid_size(spec)) > MAX_GRID:
        raise ConfigError(f"{where}: {size:,} combinations pass the limit of {MAX_GRID:,}.")


def format_choice(choice: dict[KeyPath, Any]) -> str:
    """Return a choice as text, such as "estimator.C=10, pooling=max"."""
    parts = (f"{dotted(path) or 'method'}={inline_yaml(value)}" for path, value in choice.items())
    return ", ".join(parts)


def dotted(path: KeyPath) -> str:
    return ".".join(map(str, path))


def inline_yaml(value: Any) -> str:
    """Return a value as one line of YAML, in flow style.

    The value is dumped inside a list, whose brackets are cut off, as YAML would end a lone scalar
    with "...".
    """
    style: dict[str, Any] = {"default_flow_style": True, "width": math.inf, "allow_unicode": True}
    return yaml.safe_dump([to_yaml_value(value)], sort_keys=False, **style).strip()[1:-1]


def to_yaml_value(value: Any) -> Any:
    """Return a value as YAML can hold it, with a description in place of any other object."""
    if isinstance(value, dict):
        return {str(key): to_yaml_value(item) for key, item in value.items()}
    if isinstance(value, list | tuple | range):
        return [to_yaml_value(item) for item in value]
    if hasattr(type(value), "tolist"):
        return value.tolist()
    if isinstance(value, str | int | float | None):
        return value
    description = type(value).__name__ if type(value).__repr__ is object.__repr__ else repr(value)
    return " ".join(str(getattr(value, "__name__", description)).split())


def child_nodes(node: Any) -> list[tuple[Any, Any]]:
    """Return the (key, value) pairs of a dict, list, tuple or estimator, or [] for any other."""
    if isinstance(node, dict):
        return list(node.items())
    if is_estimator(node):
        return list(node.get_params(deep=False).items())
    return list(enumerate(node)) if type(node) in (list, tuple) else []


def is_estimator(node: Any) -> bool:
    return hasattr(type(node), "get_params")


def _marked_values(marked: Any) -> list[Any]:
    """Return a marker's values as a list, or an empty list if they are not a sequence."""
    values = marked.tolist() if hasattr(marked, "tolist") else marked
    return list(values) if isinstance(values, list | tuple | range) else []


def _grid_size(node: Any) -> int:
    """Return the number of combinations under a node, counting both markers."""
    for marker in _MARKERS:
        if isinstance(node, dict) and (values := _marked_values(node.get(marker))):
            return sum(map(_grid_size, values))
    return math.prod(_grid_size(child) for _, child in child_nodes(node))


def _find_axes(
    node: Any, marker: str, where: str | None, path: KeyPath
) -> Iterator[tuple[KeyPath, list[Any]]]:
    """Yield the key path and the values of each place under `node` that has the marker.

    `where` names the spec in the error for a misplaced marker. Inside an estimator `where` is None
    and there is no such error, since a dict there may be a parameter's real value.
    """
    is_marked = isinstance(node, dict) and marker in node
    if is_marked and len(node) == 1 and (values := _marked_values(node[marker])):
        yield path, values
    elif is_marked and where is not None:
        raise ConfigError(
            f"{dotted((where, *path))}: put the values in place of the parameter's own, "
            f"as in C: {{{marker}: [1, 10]}}."
        )
    else:
        where = None if is_estimator(node) else where
        for key, child in child_nodes(node):
            yield from _find_axes(child, marker, where, (*path, key))


def _substitute(node: Any, choice: dict[KeyPath, Any], path: KeyPath) -> Any:
    """Return a copy of the node at `path` with the choice filled in, sharing what is unchanged."""
    if path in choice:
        return choice[path]
    if not any(chosen[: len(path)] == path for chosen in choice):
        return node
    filled = {key: _substitute(child, choice, (*path, key)) for key, child in child_nodes(node)}
    if is_estimator(node):
        return copy(node).set_params(**filled)
    return filled if isinstance(node, dict) else type(node)(filled.values())
