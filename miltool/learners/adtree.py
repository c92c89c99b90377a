"""The alternating decision tree (ADTree), a boosted classifier of single rows.

The tree alternates *prediction nodes*, which hold a score, and *tests* (`feature < threshold`),
each of which leads to two more prediction nodes. A prediction node may have several tests, so a row
follows many paths, and its score is the sum over all the nodes that it reaches. Each round of
boosting adds the test with the least Z, Freund and Mason's measure of the loss that is left.

In this module, `weights` has shape (n_rows, 2), with each row's weight in its class's column and 0
in the other. A name that ends in 0 or 1 is a sum of weights of that class.

The base class calls `_grow` for two classes, with `counts[i]` as the number of copies of row i, and
with the non-constant features as `SortedColumns`. Column k of those is the feature `features[k]`,
and row i has the value `values[ranks[i, k]]` in it. `@numba_kernel` compiles a function with numba.
"""

import math
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from miltool.core.bags import Floats, Ints
from miltool.core.compiling import numba_kernel
from miltool.core.params import PositiveInt, init_from_fields  # the latter writes `__init__`
from miltool.core.sorting import SortedColumns
from miltool.learners.base import WEKA_EPS, PresortedLearner
from miltool.learners.histograms import UInts

_TIE_TOLERANCE = 1e-12  # the share of a node's weight by which a new Z must be lower


@dataclass
class _Node:
    """A prediction node while the tree grows.

    `reached` is the mask of its training rows, and `rows[k]` lists them in the order of column k.
    `tests` maps each (column, threshold) below it to that test's left and right nodes.
    """

    node_id: int
    reached: NDArray[np.bool_]
    rows: UInts
    score: float = 0.0
    tests: dict[tuple[int, float], tuple["_Node", ...]] = field(default_factory=dict)


_Split = tuple[_Node, int, float]  # a test: the node that it hangs from, its column and threshold


@init_from_fields
class ADTree(PresortedLearner):
    """A boosted tree whose score sums over all the paths that a row takes, as WEKA's ADTree.

    It classifies single rows, with more than two classes one against the rest. The scale of the
    sample weights matters.

    Parameters
    ----------
    n_estimators : int, default=10
        The number of boosting rounds, each of which adds at most one test.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The class labels.
    n_features_in_ : int
        The number of features seen in `fit`.
    per_class_ : list of estimators
        With more than two classes, a fitted copy for each class against the rest, which holds the
        attributes below. With two classes it is empty.
    tests_ : list of (int, int, float)
        Each test's parent node, feature and threshold. Test t leads to the nodes 2t + 1 and 2t + 2.
    node_scores_ : ndarray of shape (n_nodes,)
        What each prediction node adds to the score of a row that reaches it; node 0 is the root.

    References
    ----------
    Freund and Mason, "The alternating decision tree learning algorithm", 1999.

    Examples
    --------
    >>> import miltool
    >>> X = [[0], [1], [2], [3], [10], [11], [12], [13]]
    >>> y = [0, 0, 0, 0, 1, 1, 1, 1]
    >>> miltool.ADTree(n_estimators=3).fit(X, y).predict([[2], [12]])
    array([0, 1])
    """

    n_estimators: PositiveInt = 10

    def _grow(self, X: Floats, columns: SortedColumns, weights: Floats, counts: Ints) -> None:
        """Run the rounds of boosting. A round whose best test exists already only updates it."""
        weights = weights.copy()
        rows = np.ascontiguousarray(columns.ranks.T).argsort(axis=1).astype(np.uint32)
        nodes = [_make_node(0, counts > 0, rows)]
        _update_node(nodes[0], weights)
        self.tests_: list[tuple[int, int, float]] = []
        for _ in range(self.n_estimators):
            split = _find_best_split(nodes[0], columns, weights)
            if split is None:
                break
            parent, column, threshold = split
            if (column, threshold) not in parent.tests:
                is_left = X[:, columns.features[column]] < threshold
                for side in (parent.reached & is_left, parent.reached & ~is_left):
                    nodes.append(_make_node(len(nodes), side, parent.rows))
                parent.tests[column, threshold] = tuple(nodes[-2:])
                self.tests_.append((parent.node_id, int(columns.features[column]), threshold))
            for node in parent.tests[column, threshold]:
                _update_node(node, weights)
        self.node_scores_ = np.array([node.score for node in nodes])

    def binary_scores(self, X: Floats) -> Floats:
        """Return for each row the sum of the scores of the nodes that it reaches."""
        reached = [np.ones(len(X), dtype=bool)]
        for parent, feature, threshold in self.tests_:
            is_left = X[:, feature] < threshold
            reached += [reached[parent] & is_left, reached[parent] & ~is_left]
        return self.node_scores_ @ np.array(reached)


def _make_node(node_id: int, reached: NDArray[np.bool_], parent_rows: UInts) -> _Node:
    """Return a node of the `reached` rows, in the sorted orders that they have in the parent."""
    kept = parent_rows.compress(reached.take(parent_rows).ravel())
    return _Node(node_id, reached, kept.reshape(len(parent_rows), -1))


def _update_node(node: _Node, weights: Floats) -> None:
    """Add half the node's smoothed log odds to its score, and reweight its rows in place."""
    total0, total1 = node.reached.dot(weights).tolist()
    step = 0.5 * math.log((total1 + 1) / (total0 + 1))
    node.score += step
    weights[node.reached] *= (math.exp(step), math.exp(-step))


def _find_best_split(root: _Node, columns: SortedColumns, weights: Floats) -> _Split | None:
    """Return the test with the least Z over all nodes, which are searched depth first."""
    best, best_z = None, math.inf
    total, stack = weights.sum(), [root]
    while stack:
        node = stack.pop()
        total0, total1 = node.reached.dot(weights).tolist()
        weight_outside = total - total0 - total1
        z_lower_bound = 2 * (math.sqrt(total0 + 1) + math.sqrt(total1 + 1)) + weight_outside
        if min(total0, total1) == 0 or z_lower_bound >= best_z:
            continue
        z_to_beat = best_z - weight_outside
        z, column, threshold = _best_test(
            columns.values, columns.ranks, node.rows, weights, total0, total1, z_to_beat
        )
        if column >= 0:
            best, best_z = (node, column, threshold), z + weight_outside
        stack += reversed([side for sides in node.tests.values() for side in sides])
    return best


@numba_kernel
def _best_test(
    values: Floats,
    ranks: UInts,
    rows: UInts,
    weights: Floats,
    total0: float,
    total1: float,
    best_z: float,
) -> tuple[float, int, float]:
    """Return one node's least Z below `best_z`, with its column and threshold, or else column −1.

    `values` and `ranks` are those of the `SortedColumns`, and `rows[k]` lists the node's rows in
    the order of column k. This Z leaves out the weight of the rows outside the node.

    Values within `WEKA_EPS`, the tolerance of the Java library WEKA, count as equal, so no
    threshold lies between them.
    """
    best_column, threshold = -1, 0.0
    for column in range(len(rows)):
        order, next_rows, left0, left1 = rows[column], rows[column, 1:], 0.0, 0.0
        for i in range(len(next_rows)):
            left0 += weights[order[i], 0]
            left1 += weights[order[i], 1]
            left, right = (left0 + 1) * (left1 + 1), (total0 - left0 + 1) * (total1 - left1 + 1)
            headroom = best_z * best_z / 4 - left - right
            if 4 * left * right >= headroom * abs(headroom):  # Z ≥ best_z, without the roots
                continue
            below, above = values[ranks[order[i], column]], values[ranks[next_rows[i], column]]
            z = 2 * (math.sqrt(left) + math.sqrt(right))
            if below + WEKA_EPS < above and z < best_z - _TIE_TOLERANCE * (total0 + total1):
                best_z, best_column, middle = z, column, (below + above) / 2
                threshold = middle if middle < above else below
    return best_z, best_column, threshold
