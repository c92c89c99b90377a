"""Pool the outputs of the built-in network's instances into outputs of bags.

`pool` is written once. The `Reducer` that it is given decides which instances go together, and
whether NumPy or PyTorch computes. `outputs` and `log_attention` have a row for each instance.
`bags.pool` reduces such rows to one for each bag, and `bags.spread` repeats a bag's row for each of
its instances.
"""

from collections.abc import Callable
from typing import Any, Literal, NamedTuple

import numpy as np

from miltool.core.bags import Bags, Floats

Pooling = Literal["attention", "gated", "max", "mean"]


class Reducer(NamedTuple):
    """The two operations on sets of instances that pooling needs.

    `reduce(how, rows)` gives a row for each set: its "sum" or its "amax" (maximum). `exp` turns log
    attention into weights, up to a factor within each set that keeps them from overflowing.
    """

    reduce: Callable[[str, Any], Any]
    exp: Callable[[Any], Any]


def pool(pooling: Pooling, reducer: Reducer, outputs: Any, log_attention: Any) -> Any:
    """Return each set's maximum output, or its mean weighted by attention.

    For "mean", the network gives a `log_attention` of 0, so the weights are equal.
    """
    if pooling == "max":
        return reducer.reduce("amax", outputs)
    weights = reducer.exp(log_attention)
    return reducer.reduce("sum", weights * outputs) / reducer.reduce("sum", weights)


def bag_reducer(bags: Bags) -> Reducer:
    """Return the NumPy reducer whose sets are these bags."""
    return Reducer(
        lambda how, rows: bags.pool(np.add if how == "sum" else np.maximum, rows),
        lambda logs: np.exp(logs - bags.spread(bags.pool(np.maximum, logs))),
    )


def pool_leave_one_out(pooling: Pooling, outputs: Floats, log_attention: Floats) -> Floats:
    """Return one bag's pooled outputs with each instance left out, in the shape of `outputs`."""
    columns = zip(outputs.T[..., None], log_attention.T[..., None], strict=True)
    return np.hstack([_pool_column_leave_one_out(pooling, *column) for column in columns])


def _pool_column_leave_one_out(pooling: Pooling, outputs: Floats, log_attention: Floats) -> Floats:
    """Do as `pool_leave_one_out` for one output, in arrays of shape (n_instances, 1).

    Weights are relative to the instance with the most attention, and all the others may round to 0.
    So the bag without that instance is pooled separately.
    """
    reducer = Reducer(_reduce_other_rows, lambda logs: np.exp(logs - logs.max()))
    with np.errstate(invalid="ignore"):
        pooled = pool(pooling, reducer, outputs, log_attention)
    others = np.arange(len(outputs)) != log_attention.argmax()
    reducer = bag_reducer(Bags(outputs[others], [others.sum()]))  # one bag of this size
    pooled[~others] = pool(pooling, reducer, outputs[others], log_attention[others])
    return pooled


def _reduce_other_rows(how: str, rows: Floats) -> Floats:
    """Return for each row the sum or maximum of all the others: those before it and after it."""
    ufunc, identity = (np.add, 0) if how == "sum" else (np.maximum, -np.inf)
    padded = np.pad(rows, [(1, 1), (0, 0)], constant_values=identity)
    return ufunc(ufunc.accumulate(padded[:-2]), ufunc.accumulate(padded[:1:-1])[::-1])
