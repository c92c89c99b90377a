"""Prunes a C4.5 tree in place, by pessimistic error and with subtree raising."""

import math

import numpy as np
from scipy.special import ndtri

from miltool.core.bags import Floats, Ints
from miltool.core.compiling import kernel, subroutine
from miltool.learners.base import TAU
from miltool.learners.c45.growing import LEAF, goes_left, partition
from miltool.learners.tallies import Rows

_SLACK = 0.1  # the simpler tree wins unless it is estimated to make this many more errors


def collapse(child: Ints, error: Floats) -> None:
    """Make a leaf of each subtree that does not lower the training error."""
    below = error.tolist()
    for node in np.flatnonzero(child != LEAF)[::-1].tolist():
        as_leaf, below[node] = below[node], below[child[node]] + below[child[node] + 1]
        if below[node] >= as_leaf - 0.001:
            child[node] = LEAF


def prune(
    tree: tuple[Ints, Floats, Ints], X: Floats, rows: Rows, weights: Floats, confidence: float
) -> Floats:
    """Prune children first, and return each node's P(1) − P(0)."""
    n, limit = len(tree[0]), (float(confidence), float(ndtri(1 - confidence)))
    numbers, places = np.zeros((6, n)), np.zeros((4, n), dtype=np.intp)
    _prune(*tree, X, rows, weights, limit, numbers, places, np.empty_like(rows))
    return numbers[0]


@kernel
def _prune(
    feature: Ints,
    threshold: Floats,
    child: Ints,
    X: Floats,
    rows: Rows,
    weights: Floats,
    limit: tuple[float, float],
    numbers: Floats,
    places: Ints,
    spare: Rows,
) -> None:
    scores, estimates, totals, extras = numbers[0], numbers[1], numbers[2:4], numbers[4:6]
    parent, first, last, reached = places[0], places[1], places[2], places[3]
    node, arriving, last[0] = 0, True, len(rows)
    while True:
        own, left, right = rows[first[node] : last[node]], child[node], child[node] + 1
        if arriving:
            total0 = total1 = 0.0
            for at in range(len(own)):
                total0 += weights[own[at], 0]
                total1 += weights[own[at], 1]
            totals[0, node], totals[1, node], total = total0, total1, total0 + total1
            scores[node] = (total1 - total0) / total if total > TAU else scores[parent[node]]
            estimates[node] = _estimated_errors(total0, total1, limit)
            if left != LEAF:
                middle = first[node] + partition(own, X, feature[node], threshold[node], spare)
                parent[left], first[left], last[left] = node, first[node], middle
                parent[right], first[right], last[right] = node, middle, last[node]
                node = left
                continue
        else:
            lead = totals[0, left] + totals[1, left] - totals[0, right] - totals[1, right]
            heavy, light = (left, right) if lead > TAU else (right, left)
            # The heavy side's own rows are at its leaves already: only the others are sent down.
            moved = rows[first[light] : last[light]]
            count = _send_down(feature, threshold, child, heavy, X, moved, weights, extras, reached)
            as_it_is, raised = estimates[left] + estimates[right], estimates[heavy]
            for at in range(count):
                leaf = reached[at]
                new0, new1 = totals[0, leaf] + extras[0, leaf], totals[1, leaf] + extras[1, leaf]
                raised += _estimated_errors(new0, new1, limit) - estimates[leaf]
                extras[0, leaf] = extras[1, leaf] = 0.0
            if estimates[node] - (raised if raised < as_it_is else as_it_is) - _SLACK < TAU:
                child[node] = LEAF
            elif raised - as_it_is - _SLACK < TAU:
                feature[node], threshold[node] = feature[heavy], threshold[heavy]
                child[node], arriving = child[heavy], True
                continue
            else:
                estimates[node] = as_it_is
        if node == 0:
            return
        arriving = node == child[parent[node]]  # on to the right sibling, or back to the parent
        node = node + 1 if arriving else parent[node]


@subroutine
def _send_down(
    feature: Ints,
    threshold: Floats,
    child: Ints,
    top: int,
    X: Floats,
    rows: Rows,
    weights: Floats,
    extras: Floats,
    reached: Ints,
) -> int:
    """Add the rows' weights to `extras` at their leaves below `top`; list and count the leaves."""
    count = 0
    for at in range(len(rows)):
        row, node = rows[at], top
        while child[node] != LEAF:
            node = child[node] + (not goes_left(X[feature[node], row], threshold[node]))
        is_new = extras[0, node] + extras[1, node] == 0
        extras[0, node] += weights[row, 0]
        extras[1, node] += weights[row, 1]
        if is_new and extras[0, node] + extras[1, node] > 0:
            reached[count] = node
            count += 1
    return count


@subroutine
def _estimated_errors(total0: float, total1: float, limit: tuple[float, float]) -> float:
    """The upper limit of a leaf's errors, given the confidence and its normal quantile."""
    confidence, z = limit
    total, errors = total0 + total1, total0 if total0 < total1 else total1
    if total < TAU:
        return 0.0
    if errors >= 1:
        return errors + _excess(total, errors, z)
    flawless = total * (1 - math.pow(confidence, 1 / total))
    return errors + flawless + errors * (_excess(total, 1.0, z) - flawless)


@subroutine
def _excess(total: float, errors: float, z: float) -> float:
    if errors + 0.5 >= total:
        return total - errors if total > errors else 0.0
    rate, zz = (errors + 0.5) / total, z * z / total
    spread = z * math.sqrt((rate * (1 - rate) + zz / 4) / total)
    return total * (rate + zz / 2 + spread) / (1 + zz) - errors
