"""Cumulative class histograms, which hold all that a tree needs to know about a node's rows.

For each distinct value of each column, a histogram has the weights of the two classes up to that
value. Equal values share an entry, so a node's cost grows with its distinct values, not its rows.
The larger child's histogram is the parent's minus the smaller child's, so the larger child's rows
are never read.

A value's *rank* is its index in `SortedColumns.values`, which lists the distinct values of one
column after another; `ranks[row, column]` is the rank of a row's value. A histogram is made in two
steps: the rows are added to the bins of an accumulator, which are then summed and emptied.

`SortedColumns.starts` has the first rank of each column, and its `features` the columns' indices in
the data. `numba_kernel` compiles a function with numba, and a `numba_subroutine` is compiled into
the kernels that call it. Indices are unsigned in their loops, since numba checks a signed index for
being negative.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from miltool.core.bags import Floats, Ints
from miltool.core.compiling import numba_kernel, numba_subroutine
from miltool.core.sorting import SortedColumns

UInts = NDArray[np.uint32]
_BATCH = 512  # the entries whose bins are fetched at a time


class Histogram(NamedTuple):
    """The cumulative class weights of one node, with an entry for each value that occurs in it.

    Column k has the entries from `starts[k]` to `starts[k + 1]`, in ascending order. An entry has
    the value's rank, and the weights of class 0 (`left0`) and class 1 (`left1`) up to and including
    that value. It also stands for the cut between that value and the next.
    """

    starts: Ints
    ranks: UInts
    left0: Floats
    left1: Floats


class Accumulator(NamedTuple):
    """The rows' weights, and the bins in which they are added up by value and class.

    Attributes
    ----------
    by_class : ndarray of shape (n_rows, 2)
        Each row's weight in its class's column, and 0 in the other.
    quantum : float
        Weights are rounded to multiples of this, so that they add and subtract without error.
    bins : ndarray of shape (2 * (n_values + _BATCH),)
        The weight of class c at the value of rank r is added to `bins[2 * r + c]`. All are 0
        between uses, but for the last `2 * _BATCH`, which are scratch space.
    """

    by_class: Floats
    quantum: float
    bins: Floats


def make_accumulator(by_class: Floats, columns: SortedColumns) -> Accumulator:
    """Return an empty accumulator, with the finest quantum at which the weights' sums are exact.

    A float64 has 52 bits of fraction, and the exponent -1000 keeps the quantum from underflowing.
    """
    quantum = math.ldexp(1, max(math.frexp(by_class.sum())[1] - 52, -1000))
    return Accumulator(by_class, quantum, np.zeros(2 * (len(columns.values) + _BATCH)))


def empty_histogram(n_columns: int, size: int) -> Histogram:
    """Allocate a histogram with space for so many columns, and `size` entries in all."""
    ranks = np.empty(size + 1, dtype=np.uint32)
    return Histogram(np.empty(n_columns + 1, np.intp), ranks, *np.empty((2, size + 1)))


def make_histogram(columns: SortedColumns, rows: UInts, weights: Floats) -> Histogram:
    """Return the histogram of these rows; `weights` has shape (n_rows, 2), by class."""
    hist = empty_histogram(len(columns.features), len(columns.values))
    _fill(columns.ranks, columns.starts, rows, make_accumulator(weights, columns), hist)
    return hist


def true_indices(mask: NDArray[np.bool_]) -> UInts:
    """Return the indices at which the mask is true, in the type that the kernels take."""
    return mask.nonzero()[0].astype(np.uint32)


@numba_kernel
def _fill(ranks: UInts, starts: Ints, rows: UInts, acc: Accumulator, out: Histogram) -> None:
    """Add the rows to the accumulator, and turn its bins into the histogram `out`."""
    accumulate(ranks, rows, acc)
    fill_from_bins(acc.bins, starts, out)


@numba_subroutine
def accumulate(ranks: UInts, rows: UInts, accumulator: Accumulator) -> None:
    """Add these rows' weights, each of at least one quantum, to the bins of their values."""
    by_class, quantum, bins = accumulator
    for i in range(len(rows)):
        row = rows[i]
        n_quanta = np.rint((by_class[row, 0] + by_class[row, 1]) / quantum)
        weight = quantum * n_quanta if n_quanta > 0 else quantum
        class_bins = bins[1 if by_class[row, 1] > 0 else 0 :]
        for column in range(ranks.shape[1]):
            class_bins[np.uint64(2) * ranks[row, column]] += weight


@numba_subroutine
def fill_from_bins(bins: Floats, starts: Ints, hist: Histogram) -> None:
    """Fill the histogram from the bins, and empty them. `starts` has each column's first rank.

    An entry is always written, but counted only if its value occurs. That spares a branch which the
    processor could not predict.
    """
    one, two = np.uint64(1), np.uint64(2)
    rank = n_entries = hist.starts[0] = np.uint64(0)
    for column in range(1, len(starts)):
        sum0 = sum1 = 0.0
        end = np.uint64(starts[column])
        while rank < end:
            weight0, weight1 = bins[two * rank], bins[two * rank + one]
            bins[two * rank] = bins[two * rank + one] = 0.0
            sum0, sum1 = sum0 + weight0, sum1 + weight1
            hist.ranks[n_entries], hist.left0[n_entries], hist.left1[n_entries] = rank, sum0, sum1
            n_entries, rank = n_entries + np.uint64(weight0 + weight1 > 0), rank + one
        hist.starts[column] = n_entries


@numba_subroutine
def move_to_child(bins: Floats, node: Histogram, child: Histogram) -> None:
    """Move the weights in the bins from a node's histogram to its child's, and empty the bins.

    What is left in `node` is the histogram of the other child.
    """
    one, two, batch = np.uint64(1), np.uint64(2), bins[len(bins) - 2 * _BATCH :]
    entry = n_kept = n_moved = child.starts[0] = np.uint64(0)
    for column in range(1, len(node.starts)):
        sum0 = sum1 = previous = 0.0
        end = np.uint64(node.starts[column])
        while entry < end:
            size, i = min(end - entry, np.uint64(_BATCH)), np.uint64(0)
            while i < size:  # a loop of its own, so that the cache misses overlap
                rank = node.ranks[entry + i]
                batch[two * i], batch[two * i + one] = bins[two * rank], bins[two * rank + one]
                bins[two * rank] = bins[two * rank + one] = 0.0
                i += one
            i = np.uint64(0)
            while i < size:
                rank, weight0, weight1 = node.ranks[entry], batch[two * i], batch[two * i + one]
                sum0, sum1 = sum0 + weight0, sum1 + weight1
                left0, left1 = node.left0[entry] - sum0, node.left1[entry] - sum1
                child.ranks[n_moved], child.left0[n_moved], child.left1[n_moved] = rank, sum0, sum1
                node.ranks[n_kept], node.left0[n_kept], node.left1[n_kept] = rank, left0, left1
                n_moved += np.uint64(weight0 + weight1 > 0)
                n_kept += np.uint64(left0 + left1 > previous)
                previous, entry, i = left0 + left1, entry + one, i + one
        node.starts[column], child.starts[column] = n_kept, n_moved


@numba_subroutine
def midpoint(values: Floats, hist: Histogram, cut: int) -> float:
    """Return the threshold halfway between the value of the entry `cut` and the next."""
    below, above = values[hist.ranks[cut]], values[hist.ranks[cut + 1]]
    middle = (below + above) / 2
    return middle if middle < above else below  # adjacent doubles have nothing between them
