"""Grows a C4.5 tree.

A tree is three arrays over its nodes: the feature tested, the threshold, and the left child. The
right child follows the left one, children follow their parents, and a leaf's child is LEAF.
Here and in pruning, X has a row for each feature.
"""

from typing import Any, NamedTuple

import numpy as np

from miltool.core.bags import Floats, Ints
from miltool.core.compiling import kernel, subroutine
from miltool.core.sorting import SortedColumns
from miltool.learners.base import TAU
from miltool.learners.cuts import Cuts, Rules, empty_cuts, find_cuts
from miltool.learners.tallies import (
    Rows,
    Tally,
    Weights,
    empty_tally,
    gather,
    midpoint,
    on_grid,
    pour,
    take_out,
)

LEAF = -1
_MIN_GAP = 1e-5
_ABSENT = 2**32 - 1


class Nodes(NamedTuple):
    """The tree; and each node's training error, its slice of the rows, and the least weight on
    each side of its test, which is 0 if it must be a leaf."""

    feature: Ints
    threshold: Floats
    child: Ints
    error: Floats
    first: Ints
    last: Ints
    min_side: Floats


class _Stack(NamedTuple):
    """The nodes that wait, one at most on each level, with room for their tallies.

    The larger side of a split takes its parent's place, and the smaller one goes a level up and
    grows first. So the rows at least halve from level to level.
    """

    nodes: Ints
    offsets: Ints
    room: Tally


def grow(
    X: Floats, columns: SortedColumns, rows: Rows, weights: Floats, counts: Ints, min_leaf: float
) -> Nodes:
    """The unpruned tree. Row i stands for `counts[i]` rows, and `rows` are those that count."""
    n_columns, n_levels = len(columns.features), len(rows).bit_length() + 1
    sizes = [min(len(columns.values), (len(rows) >> k) * n_columns) + 1 for k in range(n_levels)]
    sizes[0] = len(columns.values) + 1
    room = empty_tally(n_levels * (n_columns + 1), sum(sizes))
    stack = _Stack(np.full(n_levels, LEAF), np.cumsum([0, *sizes]), room)
    kinds: tuple[Any, ...] = (np.intp, float, np.intp, float, np.intp, np.intp, float)
    nodes = Nodes._make(np.zeros(2 * len(rows), dtype=kind) for kind in kinds)
    first_rows = np.full(len(columns.values), _ABSENT, dtype=np.uint32)
    scratch = stack, empty_cuts(columns), first_rows, np.empty_like(rows)
    size = _grow(X, columns, rows, on_grid(weights, columns), counts, min_leaf, nodes, *scratch)
    return Nodes._make(array[:size] for array in nodes)


@kernel
def _grow(
    X: Floats,
    columns: SortedColumns,
    rows: Rows,
    weights: Weights,
    counts: Ints,
    min_leaf: float,
    nodes: Nodes,
    stack: _Stack,
    cuts: Cuts,
    first_rows: Rows,
    spare: Rows,
) -> int:
    features, values, starts, gaps, ranks = columns
    for at in range(len(rows) - 1, -1, -1):
        row = rows[at]
        for column in range(len(features)):
            first_rows[ranks[row, column]] = row
    level, size, nodes.last[0], stack.nodes[0] = np.intp(0), 1, len(rows), 0
    _weigh(nodes, level, rows, weights.by_class, counts, min_leaf)
    tally = _tally_at(stack, level, len(starts))
    pour(ranks, rows, weights)
    gather(weights.cells, starts, tally)
    while level >= 0:
        node, stack.nodes[level] = stack.nodes[level], LEAF
        if node == LEAF or nodes.min_side[node] == 0:
            level -= 1
            continue
        tally = _tally_at(stack, level, len(starts))
        find_cuts(values, gaps, tally, Rules(TAU, nodes.min_side[node], _MIN_GAP, 1.0), cuts)
        column = _best_column(cuts.gains, cuts.ratios)
        if column < 0:
            continue
        own = slice(starts[column], starts[column + 1])
        cut_at = midpoint(values, tally, cuts.entries[column])
        threshold = _value_below(values[own], first_rows[own], cut_at)
        first, last = nodes.first[node], nodes.last[node]
        middle = first + partition(rows[first:last], X, features[column], threshold, spare)
        if not first < middle < last:
            continue
        nodes.feature[node], nodes.threshold[node] = features[column], threshold
        nodes.child[node], left, right, size = size, size, size + 1, size + 2
        nodes.first[left], nodes.last[left] = first, middle
        nodes.first[right], nodes.last[right] = middle, last
        for side in range(left, size):
            _weigh(nodes, side, rows, weights.by_class, counts, min_leaf)
        small, large = (left, right) if middle - first < last - middle else (right, left)
        if nodes.min_side[small] + nodes.min_side[large] > 0:
            pour(ranks, rows[nodes.first[small] : nodes.last[small]], weights)
            take_out(weights.cells, tally, _tally_at(stack, level + 1, len(starts)))
            stack.nodes[level], stack.nodes[level + 1] = large, small
            level += 1
    return size


@subroutine
def _tally_at(stack: _Stack, level: int, n_starts: int) -> Tally:
    (starts, ranks, left0, left1), at = stack.room, stack.offsets[level]
    return Tally(starts[level * n_starts :][:n_starts], ranks[at:], left0[at:], left1[at:])


@subroutine
def _weigh(
    nodes: Nodes, node: int, rows: Rows, weights: Floats, counts: Ints, min_leaf: float
) -> None:
    """Make a new node a leaf, and say whether it may grow."""
    total0, total1, n_rows = 0.0, 0.0, 0
    for at in range(nodes.first[node], nodes.last[node]):
        total0 += weights[rows[at], 0]
        total1 += weights[rows[at], 1]
        n_rows += counts[rows[at]]
    total, error = total0 + total1, total0 if total0 < total1 else total1
    min_side = 25.0 if 0.1 * total / 2 > 25 else 0.1 * total / 2
    min_side = min_leaf if min_leaf > min_side else min_side
    is_final = 2 * min_leaf - total > TAU or error < TAU or 2 * min_side - n_rows > TAU
    nodes.child[node], nodes.error[node] = LEAF, error
    nodes.min_side[node] = 0.0 if is_final else min_side


@subroutine
def _best_column(gains: Floats, ratios: Floats) -> int:
    """Of the columns with at least average gain, the one with the best gain ratio, or -1."""
    gain_sum, n_usable, chosen, best_ratio = 0.0, 0, -1, 0.0
    for column in range(len(gains)):
        gain_sum += gains[column]
        n_usable += gains[column] > 0
    for column in range(len(gains)):
        if ratios[column] - best_ratio > TAU and gains[column] >= gain_sum / n_usable - 0.001:
            chosen, best_ratio = column, ratios[column]
    return chosen


@subroutine
def _value_below(values: Floats, first_rows: Rows, cut_at: float) -> float:
    """C4.5 moves a threshold down to the nearest value of the whole training set."""
    top, above = 0, len(values)
    while above - top > 1:
        middle = (top + above) >> 1
        top, above = (middle, above) if goes_left(values[middle], cut_at) else (top, middle)
    while first_rows[top] == _ABSENT:
        top -= 1
    # WEKA meets the values in the order of the rows, and keeps the earlier of two near equals.
    bottom, nearest = top, -np.inf
    while bottom > 0 and values[bottom] - values[bottom - 1] <= TAU:
        bottom -= 1
    while values[top] - nearest > TAU:
        earliest = top
        for rank in range(bottom, top):
            if values[rank] - nearest > TAU and first_rows[rank] < first_rows[earliest]:
                earliest = rank
        nearest = values[earliest]
    return nearest


@subroutine
def goes_left(value: float, threshold: float) -> bool:
    return value - threshold < TAU


@subroutine
def partition(rows: Rows, X: Floats, feature: int, threshold: float, spare: Rows) -> int:
    """Move the rows that go left to the front, and count them."""
    for at in range(len(rows)):  # a loop of its own, so that the cache misses overlap
        spare[at] = goes_left(X[feature, rows[at]], threshold)
    middle = np.uint64(0)
    for at in range(len(rows)):
        rows[at], rows[middle] = rows[middle], rows[at]
        middle += spare[at]
    return int(np.int64(middle))
