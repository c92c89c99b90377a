"""The class weights up to each distinct value of each column: all that a tree asks of a node.

Equal values share an entry, so a node costs what its distinct values do, not its rows. The larger
side of a split is its parent less the smaller side, so its rows are never read.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from miltool.core.bags import Floats, Ints
from miltool.core.compiling import kernel, subroutine
from miltool.core.sorting import SortedColumns

Rows = NDArray[np.uint32]


class Tally(NamedTuple):
    """Column k has the entries from `starts[k]` to `starts[k + 1]`, one for each of its values.

    An entry has the value's rank and the weights of the two classes up to and including it. It
    also stands for the cut between that value and the next.
    """

    starts: Ints
    ranks: Rows
    left0: Floats
    left1: Floats


class Weights(NamedTuple):
    """Each row's weight in its class's column; a grid on which weights add and subtract without
    error; and two cells for each distinct value, which hold 0 unless rows are poured in."""

    by_class: Floats
    grid: float
    cells: Floats


def on_grid(by_class: Floats, columns: SortedColumns) -> Weights:
    grid = math.ldexp(1, max(math.frexp(by_class.sum())[1] - 52, -1000))
    return Weights(by_class, grid, np.zeros(2 * len(columns.values)))


def empty_tally(n_columns: int, size: int) -> Tally:
    ranks = np.empty(size + 1, dtype=np.uint32)
    return Tally(np.empty(n_columns + 1, np.intp), ranks, np.empty(size + 1), np.empty(size + 1))


def tally_of(columns: SortedColumns, rows: Rows, weights: Floats) -> Tally:
    tally = empty_tally(len(columns.features), len(columns.values))
    _tally(columns.ranks, columns.starts, rows, on_grid(weights, columns), tally)
    return tally


def rows_where(mask: NDArray[np.bool_]) -> Rows:
    return mask.nonzero()[0].astype(np.uint32)


@kernel
def _tally(ranks: Rows, starts: Ints, rows: Rows, weights: Weights, tally: Tally) -> None:
    pour(ranks, rows, weights)
    gather(weights.cells, starts, tally)


# Indices are unsigned in these loops, since numba checks a signed one for being negative.


@subroutine
def pour(ranks: Rows, rows: Rows, weights: Weights) -> None:
    by_class, grid, cells = weights
    for at in range(len(rows)):
        row = rows[at]
        steps = np.rint((by_class[row, 0] + by_class[row, 1]) / grid)
        weight, own = grid * steps if steps > 0 else grid, cells[1 if by_class[row, 1] > 0 else 0 :]
        for column in range(ranks.shape[1]):
            own[np.uint64(2) * ranks[row, column]] += weight


@subroutine
def gather(cells: Floats, starts: Ints, tally: Tally) -> None:
    """Tally what was poured into the cells, and empty them. `starts` are the sorted columns'."""
    one, two = np.uint64(1), np.uint64(2)
    rank = count = tally.starts[0] = np.uint64(0)
    for column in range(1, len(starts)):
        sum0 = sum1 = 0.0
        end = np.uint64(starts[column])
        while rank < end:
            weight0, weight1 = cells[two * rank], cells[two * rank + one]
            cells[two * rank] = cells[two * rank + one] = 0.0
            sum0, sum1 = sum0 + weight0, sum1 + weight1
            # Always writing, and only sometimes counting, spares a branch that cannot be predicted.
            tally.ranks[count], tally.left0[count], tally.left1[count] = rank, sum0, sum1
            count, rank = count + np.uint64(weight0 + weight1 > 0), rank + one
        tally.starts[column] = count


@subroutine
def take_out(cells: Floats, tally: Tally, taken: Tally) -> None:
    """Move what was poured into the cells from its tally to another, and empty the cells."""
    one, two = np.uint64(1), np.uint64(2)
    entry = n_kept = n_taken = taken.starts[0] = np.uint64(0)
    for column in range(1, len(tally.starts)):
        sum0 = sum1 = previous = 0.0
        end = np.uint64(tally.starts[column])
        while entry < end:
            rank = tally.ranks[entry]
            weight0, weight1 = cells[two * rank], cells[two * rank + one]
            cells[two * rank] = cells[two * rank + one] = 0.0
            sum0, sum1 = sum0 + weight0, sum1 + weight1
            left0, left1 = tally.left0[entry] - sum0, tally.left1[entry] - sum1
            taken.ranks[n_taken], taken.left0[n_taken], taken.left1[n_taken] = rank, sum0, sum1
            tally.ranks[n_kept], tally.left0[n_kept], tally.left1[n_kept] = rank, left0, left1
            n_taken += np.uint64(weight0 + weight1 > 0)
            n_kept += np.uint64(left0 + left1 > previous)
            previous, entry = left0 + left1, entry + one
        tally.starts[column], taken.starts[column] = n_kept, n_taken


@subroutine
def totals(tally: Tally) -> tuple[float, float]:
    return tally.left0[tally.starts[1] - 1], tally.left1[tally.starts[1] - 1]


@subroutine
def midpoint(values: Floats, tally: Tally, cut: int) -> float:
    below, above = values[tally.ranks[cut]], values[tally.ranks[cut + 1]]
    middle = (below + above) / 2
    return middle if middle < above else below  # adjacent doubles have nothing between them
