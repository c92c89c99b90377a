"""Sort the columns of a matrix once, for every tree and boosting round that is fitted on it.

`@numba_kernel` compiles a function with numba. Such a function may not allocate arrays, so its
caller passes them in.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from miltool.core.compiling import numba_kernel


class SortedColumns(NamedTuple):
    """The non-constant columns of a matrix, encoded as indices into their sorted distinct values.

    Attributes
    ----------
    features : ndarray of shape (n_columns,)
        The index in the matrix of each column that is kept.
    values : ndarray of shape (n_distinct,)
        The distinct values of column k, ascending, are `values[starts[k]:starts[k + 1]]`.
    starts : ndarray of shape (n_columns + 1,)
        Where each column's values begin in `values`, followed by their total number.
    min_steps : ndarray of shape (n_columns,)
        The smallest difference between two distinct values of each column.
    ranks : ndarray of shape (n_rows, n_columns)
        Row i has the value `values[ranks[i, k]]` in column k.
    """

    features: NDArray[np.intp]
    values: NDArray[np.float64]
    starts: NDArray[np.intp]
    min_steps: NDArray[np.float64]
    ranks: NDArray[np.uint32]


def sort_columns(X: NDArray[np.floating]) -> SortedColumns:
    """Return the sorted columns of X. If all are constant, the first is kept."""
    varies = np.not_equal(X, X[0]).any(axis=0)
    features = np.flatnonzero(varies) if varies.any() else np.zeros(1, dtype=np.intp)
    ranks = np.empty((len(X), len(features)), dtype=np.uint32)
    starts, steps = np.zeros(len(features) + 1, dtype=np.intp), np.empty(len(features))
    values, block_size = [], max(8, 2**16 // len(X))  # columns; about 65,000 values a block
    for first in range(0, len(features), block_size):
        block = np.ascontiguousarray(X.T[features[first : first + block_size]], dtype=np.float64)
        distinct = np.empty(block.size + 1)  # + 1, as a repeat is written past the last value
        count = _rank_block(block, block.argsort(axis=1), first, distinct, starts, steps, ranks)
        values.append(distinct[:count].copy())
    return SortedColumns(features, np.concatenate(values), starts, steps, ranks)


@numba_kernel
def _rank_block(
    block: Any, orders: Any, first: int, distinct: Any, starts: Any, steps: Any, ranks: Any
) -> int:
    """Rank a block of columns, and return the number of their distinct values.

    `block` has a row for each column, from the column `first` on, and `orders` is its argsort. The
    distinct values are written to `distinct`. `starts`, `steps` and `ranks` are filled in too, and
    become the `starts`, `min_steps` and `ranks` of `SortedColumns`.
    """
    n_distinct = 0
    for column in range(len(block)):
        previous, min_diff = -np.inf, np.inf
        for row in orders[column]:
            value = distinct[n_distinct] = block[column, row]
            min_diff = min(min_diff, value - previous if value > previous else min_diff)
            n_distinct, previous = n_distinct + (value > previous), value
            ranks[row, first + column] = starts[first] + n_distinct - 1
        starts[first + column + 1], steps[first + column] = starts[first] + n_distinct, min_diff
    return n_distinct
