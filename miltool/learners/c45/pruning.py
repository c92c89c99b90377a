"""The pruning of a C4.5 tree in place, by pessimistic error and with subtree raising.

A subtree is replaced by a leaf, or by the subtree of its heavier child (*raising*), if that is
estimated to make about as few errors. Only the tree's arrays `feature`, `threshold` and `child`
are kept up to date. `child` holds a node's left child or LEAF; the right child follows the left.
X has shape (n_features, n_rows), and `weights` shape (n_rows, 2), with each row's weight in its
class's column. A name that ends in 0 or 1 is a sum of weights of that class. `WEKA_EPS` is the
tolerance within which WEKA takes numbers as equal. `numba_kernel` and `numba_subroutine` compile
functions with numba.
"""

import math

import numpy as np
from scipy.special import ndtri

from miltool.core.bags import Floats, Ints
from miltool.core.compiling import numba_kernel, numba_subroutine
from miltool.learners.base import WEKA_EPS
from miltool.learners.c45.growing import LEAF, Nodes, goes_left, partition
from miltool.learners.histograms import UInts

_SLACK = 0.1  # the simpler tree wins unless it is estimated to make this many more errors


def collapse(child: Ints, error: Floats) -> None:
    """Make a leaf of each subtree that does not lower the training error.

    `error` holds the training error that each node would make as a leaf.
    """
    subtree_error = error.tolist()
    for node in np.flatnonzero(child != LEAF)[::-1].tolist():
        subtree_error[node] = subtree_error[child[node]] + subtree_error[child[node] + 1]
        if subtree_error[node] >= error[node] - 0.001:  # the tolerance of WEKA's J48
            child[node] = LEAF


def prune(tree: Nodes, X: Floats, rows: UInts, weights: Floats, confidence: float) -> Floats:
    """Prune the tree in place, and return each node's score, P(1) − P(0).

    `rows` lists the training rows, and is rearranged. `confidence` is C4.5's confidence factor: the
    lower it is, the more pessimistic are the estimated errors, and the more is pruned.
    """
    confidence_z = float(confidence), float(ndtri(1 - confidence))
    floats, ints = np.zeros((6, len(tree.child))), np.zeros((4, len(tree.child)), dtype=np.intp)
    _prune(tree, X, rows, weights, confidence_z, floats, ints, np.empty_like(rows))
    return floats[0]


@numba_kernel
def _prune(
    tree: Nodes,
    X: Floats,
    rows: UInts,
    weights: Floats,
    confidence_z: tuple[float, float],
    floats: Floats,
    ints: Ints,
    spare: UInts,
) -> None:
    """Walk the tree depth first without recursion, and prune each node after its children.

    `floats` and `ints` pack arrays of shape (n_nodes,): each node's score, its estimated `errors`,
    its class weights (`totals`), the class weights that raising would bring to it (`added`), its
    parent, its slice of `rows` (`first`, `last`), and a list of leaves (`reached`). `spare` is
    scratch space. A raised subtree is walked again, with all the rows of the node that it replaces.
    The heavy child's own rows are at its leaves already, so only the light child's are sent down.
    `partition` moves the rows that go left to the front, and returns their number.
    """
    feature, threshold, child = tree.feature, tree.threshold, tree.child
    scores, errors, totals, added = floats[0], floats[1], floats[2:4], floats[4:6]
    parent, first, last, reached = ints[0], ints[1], ints[2], ints[3]
    node, descending, last[0] = 0, True, len(rows)
    while True:
        subset, left, right = rows[first[node] : last[node]], child[node], child[node] + 1
        if descending:
            total0 = total1 = 0.0
            for i in range(len(subset)):
                total0 += weights[subset[i], 0]
                total1 += weights[subset[i], 1]
            totals[0, node], totals[1, node], total = total0, total1, total0 + total1
            scores[node] = (total1 - total0) / total if total > WEKA_EPS else scores[parent[node]]
            errors[node] = _estimated_errors(total0, total1, confidence_z)
            if left != LEAF:
                middle = first[node] + partition(subset, X, feature[node], threshold[node], spare)
                parent[left], first[left], last[left] = node, first[node], middle
                parent[right], first[right], last[right] = node, middle, last[node]
                node = left
                continue
        else:
            lead = totals[0, left] + totals[1, left] - totals[0, right] - totals[1, right]
            heavy, light = (left, right) if lead > WEKA_EPS else (right, left)
            moved = rows[first[light] : last[light]]
            count = _send_down(tree, heavy, X, moved, weights, added, reached)
            unpruned, raised = errors[left] + errors[right], errors[heavy]
            for i in range(count):
                leaf = reached[i]
                new0, new1 = totals[0, leaf] + added[0, leaf], totals[1, leaf] + added[1, leaf]
                raised += _estimated_errors(new0, new1, confidence_z) - errors[leaf]
                added[0, leaf] = added[1, leaf] = 0.0
            if errors[node] - (raised if raised < unpruned else unpruned) - _SLACK < WEKA_EPS:
                child[node] = LEAF
            elif raised - unpruned - _SLACK < WEKA_EPS:
                feature[node], threshold[node] = feature[heavy], threshold[heavy]
                child[node], descending = child[heavy], True
                continue
            else:
                errors[node] = unpruned
        if node == 0:
            return
        descending = node == child[parent[node]]  # on to the right sibling, or back to the parent
        node = node + 1 if descending else parent[node]


@numba_subroutine
def _send_down(
    tree: Nodes, top: int, X: Floats, rows: UInts, weights: Floats, added: Floats, reached: Ints
) -> int:
    """Add the rows' weights to `added` at the leaves that they reach from the node `top`.

    List those leaves in `reached`, and return their number.
    """
    feature, threshold, child = tree.feature, tree.threshold, tree.child
    n_reached = 0
    for i in range(len(rows)):
        row, node = rows[i], top
        while child[node] != LEAF:
            node = child[node] + (not goes_left(X[feature[node], row], threshold[node]))
        is_new = added[0, node] + added[1, node] == 0
        added[0, node] += weights[row, 0]
        added[1, node] += weights[row, 1]
        if is_new and added[0, node] + added[1, node] > 0:
            reached[n_reached] = node
            n_reached += 1
    return n_reached


@numba_subroutine
def _estimated_errors(total0: float, total1: float, confidence_z: tuple[float, float]) -> float:
    """Return the upper confidence limit of the errors of a leaf with these class weights.

    `confidence_z` holds the confidence and the normal quantile of 1 − confidence. Below one error,
    the estimate is interpolated between the exact binomial limit for no errors and the limit for
    one.
    """
    confidence, z = confidence_z
    total, errors = total0 + total1, total0 if total0 < total1 else total1
    if total < WEKA_EPS:
        return 0.0
    if errors >= 1:
        return errors + _added_errors(total, errors, z)
    if_no_errors = total * (1 - math.pow(confidence, 1 / total))
    return errors + if_no_errors + errors * (_added_errors(total, 1.0, z) - if_no_errors)


@numba_subroutine
def _added_errors(total: float, errors: float, z: float) -> float:
    """Return by how much the upper limit of Wilson's interval exceeds the observed errors."""
    if errors + 0.5 >= total:
        return total - errors if total > errors else 0.0
    rate, z2_per_weight = (errors + 0.5) / total, z * z / total
    spread = z * math.sqrt((rate * (1 - rate) + z2_per_weight / 4) / total)
    return total * (rate + z2_per_weight / 2 + spread) / (1 + z2_per_weight) - errors
