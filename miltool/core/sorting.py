"""Columns sorted once, for every tree and every round of boosting that is fitted on them."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from miltool.core.compiling import kernel


class SortedColumns(NamedTuple):
    """The columns that vary, as indices into their distinct values.

    Column k is feature `features[k]`. Its distinct values, ascending and at least `gaps[k]` apart,
    are `values[starts[k]:starts[k + 1]]`, and row i has the value `values[ranks[i, k]]`.
    """

    features: NDArray[np.intp]
    values: NDArray[np.float64]
    starts: NDArray[np.intp]
    gaps: NDArray[np.float64]
    ranks: NDArray[np.uint32]


def sort_columns(X: NDArray[np.floating]) -> SortedColumns:
    varies = np.not_equal(X, X[0]).any(axis=0)
    features = np.flatnonzero(varies) if varies.any() else np.zeros(1, dtype=np.intp)
    ranks = np.empty((len(X), len(features)), dtype=np.uint32)
    starts, gaps = np.zeros(len(features) + 1, dtype=np.intp), np.empty(len(features))
    values, step = [], max(8, 2**16 // len(X))
    for first in range(0, len(features), step):
        block = np.ascontiguousarray(X.T[features[first : first + step]], dtype=np.float64)
        distinct = np.empty(block.size + 1)
        count = _rank(block, block.argsort(axis=1), first, distinct, starts, gaps, ranks)
        values.append(distinct[:count].copy())
    return SortedColumns(features, np.concatenate(values), starts, gaps, ranks)


@kernel
def _rank(
    block: Any, orders: Any, first: int, distinct: Any, starts: Any, gaps: Any, ranks: Any
) -> int:
    """Fill in the columns from `first` on, which are the block's rows. Counts their values."""
    count = 0
    for at in range(len(block)):
        below, gap = -np.inf, np.inf
        for row in orders[at]:
            value = distinct[count] = block[at, row]
            gap = min(gap, value - below if value > below else gap)
            count, below = count + (value > below), value
            ranks[row, first + at] = starts[first] + count - 1
        starts[first + at + 1], gaps[first + at] = starts[first] + count, gap
    return count
