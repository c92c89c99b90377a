"""The alternating decision tree."""

import math
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from miltool.core.bags import Floats, Ints
from miltool.core.compiling import kernel
from miltool.core.params import Count
from miltool.core.sorting import SortedColumns
from miltool.learners.base import TAU, SortingLearner
from miltool.learners.tallies import Rows

_TIE = 1e-12


@dataclass
class _Node:
    """A prediction node while the tree grows.

    `rows[k]` are its rows in the order of column k; `tests` maps (column, threshold) to two nodes.
    """

    number: int
    reached: NDArray[np.bool_]
    rows: Rows
    score: float = 0.0
    tests: dict[tuple[int, float], tuple["_Node", ...]] = field(default_factory=dict)


class _Split(NamedTuple):
    z: float
    node: _Node | None = None
    column: int = 0
    threshold: float = 0.0


class ADTree(SortingLearner):
    """A boosted tree whose score sums over all the paths that a row takes, as WEKA's ADTree.

    X has shape (n_rows, n_features). The scale of the sample weights matters.

    Freund and Mason, "The alternating decision tree learning algorithm", 1999.

    Parameters
    ----------
    n_estimators : int
        Boosting rounds; each adds one test.
    """

    def __init__(self, n_estimators: Count = 10) -> None:
        self.n_estimators = n_estimators

    def _grow(self, X: Floats, columns: SortedColumns, weights: Floats, counts: Ints) -> None:
        weights = weights.copy()
        rows = np.ascontiguousarray(columns.ranks.T).argsort(axis=1).astype(np.uint32)
        nodes = [_node(0, counts > 0, rows)]
        _boost(nodes[0], weights)
        # Test t hangs from a prediction node, and leads to the nodes 2t + 1 and 2t + 2.
        self.tests_: list[tuple[int, int, float]] = []
        for _ in range(self.n_estimators):
            _, parent, column, threshold = _search(nodes[0], columns, weights)
            if parent is None:
                break
            if (column, threshold) not in parent.tests:
                left = X[:, columns.features[column]] < threshold
                for side in (parent.reached & left, parent.reached & ~left):
                    nodes.append(_node(len(nodes), side, parent.rows))
                parent.tests[column, threshold] = tuple(nodes[-2:])
                self.tests_.append((parent.number, int(columns.features[column]), threshold))
            for node in parent.tests[column, threshold]:
                _boost(node, weights)
        self.node_scores_ = np.array([node.score for node in nodes])

    def _scores(self, X: Floats) -> Floats:
        reached = [np.ones(len(X), dtype=bool)]
        for parent, feature, threshold in self.tests_:
            left = X[:, feature] < threshold
            reached += [reached[parent] & left, reached[parent] & ~left]
        return self.node_scores_ @ np.array(reached)


def _node(number: int, reached: NDArray[np.bool_], rows: Rows) -> _Node:
    return _Node(number, reached, rows.compress(reached.take(rows).ravel()).reshape(len(rows), -1))


def _boost(node: _Node, weights: Floats) -> None:
    """Add the node's log odds to its score, and reweight its rows."""
    total0, total1 = node.reached.dot(weights).tolist()
    step = 0.5 * math.log((total1 + 1) / (total0 + 1))
    node.score += step
    weights[node.reached] *= (math.exp(step), math.exp(-step))


def _search(root: _Node, columns: SortedColumns, weights: Floats) -> _Split:
    """The test with the least Z, depth first."""
    best, total, stack = _Split(math.inf), weights.sum(), [root]
    while stack:
        node = stack.pop()
        total0, total1 = node.reached.dot(weights).tolist()
        outside = total - total0 - total1
        z_of_a_pure_split = 2 * (math.sqrt(total0 + 1) + math.sqrt(total1 + 1)) + outside
        if min(total0, total1) == 0 or z_of_a_pure_split >= best.z:
            continue
        z, column, threshold = _best_test(
            columns.values, columns.ranks, node.rows, weights, total0, total1, best.z - outside
        )
        if column >= 0:
            best = _Split(z + outside, node, column, threshold)
        stack += reversed([side for sides in node.tests.values() for side in sides])
    return best


@kernel
def _best_test(
    values: Floats,
    ranks: Rows,
    rows: Rows,
    weights: Floats,
    total0: float,
    total1: float,
    to_beat: float,
) -> tuple[float, int, float]:
    """The least Z below `to_beat`, with its column and threshold, or else column -1."""
    best_column, threshold = -1, 0.0
    for column in range(len(rows)):
        own, following, left0, left1 = rows[column], rows[column, 1:], 0.0, 0.0
        for at in range(len(following)):
            left0 += weights[own[at], 0]
            left1 += weights[own[at], 1]
            left, right = (left0 + 1) * (left1 + 1), (total0 - left0 + 1) * (total1 - left1 + 1)
            rest = to_beat * to_beat / 4 - left - right
            if 4 * left * right >= rest * abs(rest):  # Z ≥ to_beat, squared to spare the roots
                continue
            below, above = values[ranks[own[at], column]], values[ranks[following[at], column]]
            z = 2 * (math.sqrt(left) + math.sqrt(right))
            if below + TAU < above and z < to_beat - _TIE * (total0 + total1):
                to_beat, best_column, middle = z, column, (below + above) / 2
                threshold = middle if middle < above else below
    return to_beat, best_column, threshold
