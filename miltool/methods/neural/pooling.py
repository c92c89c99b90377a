"""The built-in poolings. Each is written once, for any way to `reduce` the instances of a bag."""

from collections.abc import Callable
from typing import Any, Literal, NamedTuple

import numpy as np

from miltool.core.bags import Bags, Floats

Pooling = Literal["attention", "gated", "max", "mean"]


class Arithmetic(NamedTuple):
    """`reduce` takes the "sum" or the "amax" of rows. `shares` turns log attention into weights."""

    reduce: Callable[[str, Any], Any]
    shares: Callable[[Any], Any]


def pooled(pooling: Pooling, by: Arithmetic, outputs: Any, attention: Any) -> Any:
    """From the instances' outputs and log attention, which for "mean" is the same everywhere."""
    if pooling == "max":
        return by.reduce("amax", outputs)
    shares = by.shares(attention)
    return by.reduce("sum", shares * outputs) / by.reduce("sum", shares)


def by_bag(bags: Bags) -> Arithmetic:
    return Arithmetic(
        lambda how, rows: bags.pool(np.add if how == "sum" else np.maximum, rows),
        lambda attention: np.exp(attention - bags.spread(bags.pool(np.maximum, attention))),
    )


def pooled_without_each(pooling: Pooling, outputs: Floats, attention: Floats) -> Floats:
    """Of one bag, a row for each instance that is left out."""
    columns = zip(outputs.T[..., None], attention.T[..., None], strict=True)
    return np.hstack([_without_each(pooling, *column) for column in columns])


def _without_each(pooling: Pooling, outputs: Floats, attention: Floats) -> Floats:
    others = Arithmetic(_of_the_others, lambda logs: np.exp(logs - logs.max()))
    with np.errstate(invalid="ignore"):
        scores = pooled(pooling, others, outputs, attention)
    # Beside the instance with the most attention, all the others' shares may round to 0.
    rest = np.arange(len(outputs)) != attention.argmax()
    bag = by_bag(Bags(outputs[rest], [rest.sum()]))
    scores[~rest] = pooled(pooling, bag, outputs[rest], attention[rest])
    return scores


def _of_the_others(how: str, rows: Floats) -> Floats:
    """For each row, those before it joined with those after it."""
    join, nothing = (np.add, 0) if how == "sum" else (np.maximum, -np.inf)
    padded = np.pad(rows, [(1, 1), (0, 0)], constant_values=nothing)
    return join(join.accumulate(padded[:-2]), join.accumulate(padded[:1:-1])[::-1])
