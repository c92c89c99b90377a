"""The growing of an unpruned C4.5 tree for two classes.

A tree is three arrays over its nodes: the feature tested, the threshold, and the left child. The
right child follows the left one, children follow their parents, and a leaf's child is LEAF. Here
and in pruning, X is transposed: it has shape (n_features, n_rows). `rows` lists the training rows,
and is rearranged in place so that the rows of each node are a slice of it.

The code follows J48, WEKA's C4.5, which takes numbers within `WEKA_EPS` as equal. `@numba_kernel`
compiles a function with numba, and `@numba_subroutine` lets kernels call one. The imported types
are:

- `SortedColumns`, the features that are not constant. Column k is feature `features[k]`, and its
  distinct values are `values[starts[k]:starts[k + 1]]`, ascending and at least `min_steps[k]`
  apart. Row i has the value `values[ranks[i, k]]`.
- `Histogram`, with an *entry* for each distinct value in one node. An entry has the value's rank,
  and the weights of class 0 (`left0`) and class 1 (`left1`) up to and including that value.
- `Accumulator`, which has the rows' weights `by_class`, and `bins` in which `accumulate` adds them
  up by value. `fill_from_bins` turns the bins into a histogram. `move_to_child` does so too, and
  subtracts them from the parent's histogram, which thereby becomes that of the other child.
- `BestCuts`, with each column's best cut: its histogram entry, its gain and its gain ratio.
"""

from typing import Any, NamedTuple

import numpy as np

from miltool.core.bags import Floats, Ints
from miltool.core.compiling import numba_kernel, numba_subroutine
from miltool.core.sorting import SortedColumns
from miltool.learners.base import WEKA_EPS
from miltool.learners.histograms import (
    Accumulator,
    Histogram,
    UInts,
    accumulate,
    empty_histogram,
    fill_from_bins,
    make_accumulator,
    midpoint,
    move_to_child,
)
from miltool.learners.split_search import (
    BestCuts,
    CutRules,
    count_close_values,
    empty_cuts,
    find_best_cuts,
)

LEAF = -1
_MIN_GAP = 1e-5  # values that are closer than this are not split
_ABSENT = 2**32 - 1  # the first row of a value that no training row has


class Nodes(NamedTuple):
    """A tree, as arrays of shape (n_nodes,).

    Attributes
    ----------
    feature, threshold, child : ndarray
        Each node's test, and its left child or LEAF.
    error : ndarray
        The weight of the training rows that the node would misclassify as a leaf.
    first, last : ndarray
        The node's rows are `rows[first:last]`.
    min_weight : ndarray
        The least weight on each side of the node's test, or 0 if it must be a leaf.
    """

    feature: Ints
    threshold: Floats
    child: Ints
    error: Floats
    first: Ints
    last: Ints
    min_weight: Floats


class _Stack(NamedTuple):
    """The nodes that wait to be split, at most one on each level, with their histograms.

    The larger side of a split takes its parent's place, and the smaller one goes a level up and
    grows first. So the rows at least halve from level to level. `nodes` is LEAF for an empty level.
    `storage` holds the histograms of all levels, each from its entry in `offsets` on.
    """

    nodes: Ints
    offsets: Ints
    storage: Histogram


def grow(
    X: Floats, columns: SortedColumns, rows: UInts, weights: Floats, counts: Ints, min_leaf: float
) -> Nodes:
    """Return the unpruned tree.

    Row i stands for `counts[i]` rows, and `rows` lists those whose count is above 0. `weights` has
    shape (n_rows, 2), with each row's weight in its class's column. `min_leaf` is the least weight
    of a leaf.
    """
    n_columns, n_levels = len(columns.features), len(rows).bit_length() + 1
    sizes = [min(len(columns.values), (len(rows) >> k) * n_columns) + 1 for k in range(n_levels)]
    sizes[0] = len(columns.values) + 1  # `sizes` has the room for each level's histogram
    storage = empty_histogram(n_levels * (n_columns + 1), sum(sizes))
    stack = _Stack(np.full(n_levels, LEAF), np.cumsum([0, *sizes]), storage)
    dtypes: tuple[Any, ...] = (np.intp, float, np.intp, float, np.intp, np.intp, float)
    nodes = Nodes._make(np.zeros(2 * len(rows), dtype=dtype) for dtype in dtypes)
    first_rows = np.full(len(columns.values), _ABSENT, dtype=np.uint32)
    sums, cuts, spare = make_accumulator(weights, columns), empty_cuts(columns), np.empty_like(rows)
    size = _grow(X, columns, rows, sums, counts, min_leaf, nodes, stack, cuts, first_rows, spare)
    return Nodes._make(array[:size] for array in nodes)


@numba_kernel
def _grow(
    X: Floats,
    columns: SortedColumns,
    rows: UInts,
    accumulator: Accumulator,
    counts: Ints,
    min_leaf: float,
    nodes: Nodes,
    stack: _Stack,
    cuts: BestCuts,
    first_rows: UInts,
    spare: UInts,
) -> int:
    """Grow the tree into `nodes`, and return the number of nodes.

    `stack`, `cuts`, `first_rows` and `spare` are scratch space. `first_rows` gets, for each
    distinct value, the first training row that has it. `CutRules` takes the tolerance for equal
    gains, the least weight on each side, the least gap between values, and a factor on the minimum
    description length (MDL) penalty for choosing among many cuts.
    """
    features, values, starts, _min_steps, ranks = columns
    for i in range(len(rows) - 1, -1, -1):
        row = rows[i]
        for column in range(len(features)):
            first_rows[ranks[row, column]] = row
    count_close_values(columns, _MIN_GAP, cuts.n_close)
    level, size, nodes.last[0], stack.nodes[0] = np.intp(0), 1, len(rows), 0  # start at the root
    _init_leaf(nodes, level, rows, accumulator.by_class, counts, min_leaf)  # level 0 holds node 0
    hist = _histogram_at(stack, level, len(starts))
    accumulate(ranks, rows, accumulator)
    fill_from_bins(accumulator.bins, starts, hist)
    while level >= 0:
        node, stack.nodes[level] = stack.nodes[level], LEAF
        if node == LEAF or nodes.min_weight[node] == 0:
            level -= 1
            continue
        hist = _histogram_at(stack, level, len(starts))
        rules = CutRules(WEKA_EPS, nodes.min_weight[node], _MIN_GAP, 1.0)  # 1.0: full MDL penalty
        find_best_cuts(columns, hist, rules, cuts)
        column = _best_column(cuts.gains, cuts.gain_ratios)
        if column < 0:
            continue
        in_column = slice(starts[column], starts[column + 1])
        halfway = midpoint(values, hist, cuts.entries[column])  # between that entry and the next
        threshold = _snap_threshold(values[in_column], first_rows[in_column], halfway)
        first, last = nodes.first[node], nodes.last[node]
        middle = first + partition(rows[first:last], X, features[column], threshold, spare)
        if not first < middle < last:
            continue
        nodes.feature[node], nodes.threshold[node] = features[column], threshold
        nodes.child[node], left, right, size = size, size, size + 1, size + 2
        nodes.first[left], nodes.last[left] = first, middle
        nodes.first[right], nodes.last[right] = middle, last
        for side in range(left, size):
            _init_leaf(nodes, side, rows, accumulator.by_class, counts, min_leaf)
        small, large = (left, right) if middle - first < last - middle else (right, left)
        if nodes.min_weight[small] + nodes.min_weight[large] > 0:
            accumulate(ranks, rows[nodes.first[small] : nodes.last[small]], accumulator)
            move_to_child(accumulator.bins, hist, _histogram_at(stack, level + 1, len(starts)))
            stack.nodes[level], stack.nodes[level + 1] = large, small
            level += 1
    return size


@numba_subroutine
def _histogram_at(stack: _Stack, level: int, n_starts: int) -> Histogram:
    """Return a view of the histogram on this level. `n_starts` is the number of columns plus 1."""
    starts, ranks, left0, left1 = stack.storage
    i = stack.offsets[level]
    return Histogram(starts[level * n_starts :][:n_starts], ranks[i:], left0[i:], left1[i:])


@numba_subroutine
def _init_leaf(
    nodes: Nodes, node: int, rows: UInts, weights: Floats, counts: Ints, min_leaf: float
) -> None:
    """Make a new node a leaf, and set its error and its `min_weight`.

    As in J48, each side of a split needs a twentieth of the node's weight, but at most 25 and at
    least `min_leaf`.
    """
    total0, total1, n_rows = 0.0, 0.0, 0
    for i in range(nodes.first[node], nodes.last[node]):
        total0 += weights[rows[i], 0]
        total1 += weights[rows[i], 1]
        n_rows += counts[rows[i]]
    total, error = total0 + total1, total0 if total0 < total1 else total1
    min_weight = 25.0 if 0.1 * total / 2 > 25 else 0.1 * total / 2
    min_weight = min_leaf if min_leaf > min_weight else min_weight
    must_be_leaf = (
        2 * min_leaf - total > WEKA_EPS or error < WEKA_EPS or 2 * min_weight - n_rows > WEKA_EPS
    )
    nodes.child[node], nodes.error[node] = LEAF, error
    nodes.min_weight[node] = 0.0 if must_be_leaf else min_weight


@numba_subroutine
def _best_column(gains: Floats, gain_ratios: Floats) -> int:
    """Return the column with the best gain ratio among those of at least average gain, or −1."""
    gain_sum, n_usable, chosen, best_ratio = 0.0, 0, -1, 0.0
    for column in range(len(gains)):
        gain_sum += gains[column]
        n_usable += gains[column] > 0
    for column in range(len(gains)):
        is_better = gain_ratios[column] - best_ratio > WEKA_EPS
        if is_better and gains[column] >= gain_sum / n_usable - 0.001:  # J48's slack
            chosen, best_ratio = column, gain_ratios[column]
    return chosen


@numba_subroutine
def _snap_threshold(values: Floats, first_rows: UInts, threshold: float) -> float:
    """Return the nearest training value at or below the threshold, to which C4.5 moves it.

    `values` holds one column's distinct values in the whole training set, in ascending order, and
    `first_rows` the first row that has each.
    """
    top, above = 0, len(values)
    while above - top > 1:
        middle = (top + above) >> 1
        top, above = (middle, above) if goes_left(values[middle], threshold) else (top, middle)
    while first_rows[top] == _ABSENT:
        top -= 1
    # WEKA meets the values in the order of the rows, and keeps the earlier of two near equals.
    bottom, nearest = top, -np.inf
    while bottom > 0 and values[bottom] - values[bottom - 1] <= WEKA_EPS:
        bottom -= 1
    while values[top] - nearest > WEKA_EPS:
        earliest = top
        for rank in range(bottom, top):
            if values[rank] - nearest > WEKA_EPS and first_rows[rank] < first_rows[earliest]:
                earliest = rank
        nearest = values[earliest]
    return nearest


@numba_subroutine
def goes_left(value: float, threshold: float) -> bool:
    """Return whether the value is at most the threshold, within WEKA's tolerance."""
    return value - threshold < WEKA_EPS


@numba_subroutine
def partition(rows: UInts, X: Floats, feature: int, threshold: float, spare: UInts) -> int:
    """Move the rows that go left to the front, and count them. `spare` is scratch space."""
    for i in range(len(rows)):  # a loop of its own, so that the cache misses overlap
        spare[i] = goes_left(X[feature, rows[i]], threshold)
    middle = np.uint64(0)
    for i in range(len(rows)):
        rows[i], rows[middle] = rows[middle], rows[i]
        middle += spare[i]
    return int(np.int64(middle))
