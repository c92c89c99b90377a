"""Fast-fitting forests of extremely randomised regression trees (Geurts, Ernst and Wehenkel 2006).

The method `auto` grows hundreds of small trees, on which scikit-learn's set-up costs more than the
growing. A forest is fitted as it is constructed. Each split is the best of `n_tried` random ones
(scikit-learn's `max_features`) that leave `min_leaf` rows on both sides.

A tree is a float32 array of shape (n_nodes, 3), whose row holds a node's feature, the index of its
left child and its threshold. The right child follows the left one. A leaf has the feature −1, and
its value in place of the threshold. `numba_kernel` compiles a function with numba.
"""

from collections.abc import Iterator, Sequence
from math import isqrt
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from miltool.core.bags import Floats, Ints
from miltool.core.compiling import numba_kernel, read_only

UInts = NDArray[np.uint32]
_N_TREES = 24
_N_MULTICLASS_TREES = 72
_MAX_DEPTH = 25  # sparse rows would otherwise be peeled off one at a time
_MANY_ROWS = 1000  # with fewer rows, `extra_trees_scores` averages three forests
_LEAF = -1
_BATCH_ROWS = 16  # rows that descend a tree together


def fit_extra_trees(
    rows: Floats, y: Floats, weights: Floats, seed: int, n_tried: int, min_leaf: int = 1
) -> "CentredTrees | ClassTrees":
    """Return a forest fitted to y: a number for each row, or a one-hot matrix of classes."""
    forest_class = CentredTrees if y.ndim == 1 else ClassTrees
    return forest_class(rows, y, weights, seed, n_tried, min_leaf)


def extra_trees_scores(X: Floats, y: Ints, weights: Floats, X_test: Floats, seed: int) -> Floats:
    """Fit forests to the class codes y, and return their scores for `X_test`.

    The scores are close to those of scikit-learn's 100 extra trees. They are P(1) − P(0) for two
    classes, and else the probabilities, of shape (n_test_rows, n_classes).
    """
    n_tried, n_classes = isqrt(X.shape[1]), y.max() + 1
    if n_classes > 2:
        forest = ClassTrees(X, np.eye(n_classes)[y], weights, seed, n_tried)
        return forest.predict(X_test) + forest.means
    n_forests = 3 if len(X) < _MANY_ROWS else 1
    targets = y.astype(float)
    forests = (CentredTrees(X, targets, weights, seed + i, n_tried) for i in range(n_forests))
    centred = np.mean([forest.predict(X_test) for forest in forests], axis=0)
    return 2 * (centred + np.average(y, weights=weights)) - 1


class CentredTrees:
    """A regression forest that predicts y less its training mean.

    On the labels 0 and 1, its squared error is the Gini criterion. `nodes` holds all the trees, one
    after another, and `ends` the row at which each ends.
    """

    def __init__(
        self, rows: Floats, y: Floats, weights: Floats, seed: int, n_tried: int, min_leaf: int = 1
    ) -> None:
        targets = [y - np.average(y, weights=weights)] * _N_TREES
        trees = [tree for tree, *_ in _grow_trees(rows, targets, weights, seed, n_tried, min_leaf)]
        self.nodes, self.ends = np.vstack(trees), np.cumsum([len(tree) for tree in trees])

    def predict(self, rows: Floats) -> Floats:
        """Return the mean of the trees' predictions, of shape (n_rows,)."""
        sums, rows32 = np.zeros(len(rows)), np.array(rows, np.float32, order="C")
        for tree in np.split(self.nodes, self.ends[:-1]):
            sums += _leaf_values(tree, rows32)
        return sums / len(self.ends)


class ClassTrees:
    """A multiclass forest that predicts each class's probability less its training frequency.

    It costs as much as one regression forest, however many classes there are: each tree is grown on
    a random number for each class (Joly, Geurts and Wehenkel 2014). `shares[t]` is the sparse
    (n_leaves, n_classes) matrix of the class frequencies in the leaves of `trees[t]`, and a leaf's
    value is its row there. `means` holds the classes' overall frequencies.
    """

    def __init__(
        self, rows: Floats, y: Floats, weights: Floats, seed: int, n_tried: int, min_leaf: int = 1
    ) -> None:
        """Fit to y, the one-hot matrix of the rows' classes, of shape (n_rows, n_classes).

        The classes get their random numbers in the order of their first rows, so that their names
        do not matter. `ranks` has the place of each row's class in that order.
        """
        self.means, codes = np.average(y, axis=0, weights=weights), y.argmax(axis=1)
        ranks, n_classes = y.argmax(axis=0).argsort().argsort()[codes], len(self.means)
        class_values = np.random.default_rng(seed).standard_normal((_N_MULTICLASS_TREES, n_classes))
        targets = [values[ranks] for values in class_values]
        self.trees, self.shares = [], []
        for tree, order, starts in _grow_trees(rows, targets, weights, seed, n_tried, min_leaf):
            is_leaf = tree[:, 0] == _LEAF
            leaf_starts, tree[is_leaf, 2] = np.unique(starts[is_leaf], return_inverse=True)
            offsets, row_shares = np.append(leaf_starts, len(order)), weights[order]
            row_shares /= np.add.reduceat(row_shares, leaf_starts).repeat(np.diff(offsets))
            shares = csr_array((row_shares, codes[order], offsets), (len(leaf_starts), n_classes))
            shares.sum_duplicates()
            self.trees.append(tree)
            self.shares.append(shares)

    def predict(self, rows: Floats) -> Floats:
        """Return the centred class probabilities, of shape (n_rows, n_classes)."""
        sums = np.zeros((len(rows), len(self.means)))
        rows32 = np.array(rows, np.float32, order="C")
        for tree, shares in zip(self.trees, self.shares, strict=True):
            leaves = _leaf_values(tree, rows32).astype(np.intp)
            is_small = shares.shape[0] * shares.shape[1] < 50_000  # then dense indexing is quicker
            sums += shares.toarray()[leaves] if is_small else shares[leaves].toarray()
        return sums / len(self.trees) - self.means


def _leaf_values(tree: Floats, rows: NDArray[np.float32]) -> Floats:
    """Return the value of the leaf that each row reaches in one tree.

    `read_only` gives a contiguous read-only view, so that numba compiles for one array type only.
    """
    nodes, leaves = read_only(tree.reshape(max(1, len(tree)), 3)), np.zeros(len(rows), np.uint32)
    _find_leaves(nodes, rows, np.empty((len(nodes), 4), np.uint32), leaves)
    return nodes[leaves, 2]


def _grow_trees(
    rows: Floats, targets: Sequence[Floats], weights: Floats, seed: int, n_tried: int, min_leaf: int
) -> Iterator[tuple[NDArray[Any], Ints, Ints]]:
    """Grow a tree for each target vector.

    Yield the tree's nodes, an order of the rows in which each node's rows are adjacent, and where
    each node's rows start in that order. The next tree overwrites the order and the starts.
    """
    columns, weights = np.array(rows.T, np.float32, order="C"), np.array(weights)
    order, features = np.arange(len(rows)), np.arange(len(columns))
    spans, nodes = np.empty((2 * len(rows), 3), int), np.empty((2 * len(rows), 3), np.float32)
    seeds = np.random.default_rng(seed).integers(2**32, size=len(targets))
    for y, rng_seed in zip(targets, seeds, strict=True):
        n = _grow(columns, y, weights, n_tried, min_leaf, rng_seed, order, features, spans, nodes)
        yield nodes[:n].copy(), order, spans[:n, 1]


@numba_kernel
def _grow(
    columns: Floats,
    y: Floats,
    weights: Floats,
    n_tried: int,
    min_leaf: int,
    seed: int,
    order: Ints,
    features: Ints,
    spans: Ints,
    nodes: Floats,
) -> int:
    """Grow one tree into `nodes`, breadth first, and return the number of nodes.

    `columns` has shape (n_features, n_rows). `order` and `features` are permutations of the rows
    and the features, which are rearranged in place. A row of `spans` gets a node's depth, and the
    start and the stop of its rows in `order`.
    """
    np.random.seed(seed)  # noqa: NPY002 (numba's generator, not numpy's)
    spans[0, 0], spans[0, 1], spans[0, 2] = 0, 0, len(y)
    node, n_nodes = 0, 1
    while node < n_nodes:
        depth, start, stop = spans[node, 0], spans[node, 1], spans[node, 2]
        rows = order[start:stop]
        weight_sum, y_sum, is_pure = 0.0, 0.0, True
        for row in rows:
            weight_sum, y_sum = weight_sum + weights[row], y_sum + weights[row] * y[row]
            is_pure &= y[row] == y[rows[0]]
        feature, value = _LEAF, y_sum / weight_sum
        if not is_pure and len(rows) >= 2 * min_leaf and depth < _MAX_DEPTH:
            feature, value = _choose_split(
                columns, y, weights, n_tried, min_leaf, rows, features, weight_sum, value
            )
        nodes[node, 0], nodes[node, 1], nodes[node, 2] = feature, n_nodes, value
        if feature != _LEAF:
            middle = start
            for i in range(start, stop):
                if columns[feature, order[i]] <= nodes[node, 2]:
                    order[i], order[middle] = order[middle], order[i]
                    middle += 1
            left, right = spans[n_nodes], spans[n_nodes + 1]
            left[0], left[1], left[2] = depth + 1, start, middle
            right[0], right[1], right[2] = depth + 1, middle, stop
            n_nodes += 2
        node += 1
    return n_nodes


@numba_kernel
def _choose_split(
    columns: Floats,
    y: Floats,
    weights: Floats,
    n_tried: int,
    min_leaf: int,
    rows: Ints,
    features: Ints,
    weight_sum: float,
    mean: float,
) -> tuple[int, float]:
    """Return the best random split of a node's rows as (feature, threshold), or (_LEAF, mean).

    It tries more than `n_tried` features if none of those gives a valid split.
    """
    best, best_gain, best_threshold = _LEAF, -1.0, mean
    for draw in range(len(features)):
        if draw >= n_tried and best != _LEAF:
            break
        other = draw + int(np.random.random() * (len(features) - draw))  # noqa: NPY002
        features[draw], features[other] = features[other], features[draw]
        column = columns[features[draw]]
        low = high = column[rows[0]]
        for row in rows:
            low, high = min(low, column[row]), max(high, column[row])
        if low == high:
            continue
        threshold = np.float32(low + np.random.random() * (high - low))  # noqa: NPY002
        n_left, left_weight, left_residual = 0, 0.0, 0.0
        for row in rows:
            is_left = column[row] <= threshold
            n_left += is_left
            left_weight += is_left * weights[row]
            left_residual += is_left * weights[row] * (y[row] - mean)
        gain = left_residual**2 / (left_weight * (weight_sum - left_weight))
        if min_leaf <= n_left <= len(rows) - min_leaf and gain > best_gain:
            best, best_gain, best_threshold = features[draw], gain, float(threshold)
    return best, best_threshold


@numba_kernel
def _find_leaves(nodes: Floats, rows: Floats, steps: UInts, leaves: UInts) -> None:
    """Write to `leaves`, which starts at 0, the node at which each row ends.

    `steps`, of shape (n_nodes, 4), is scratch space. It gets each node's feature, its left child,
    and whether it has children. A leaf is its own child. So is a node with an index out of range,
    so that a damaged model file cannot make the loop read outside its arrays.
    """
    for node in range(len(nodes)):
        feature, child = np.int64(nodes[node, 0]), np.int64(nodes[node, 1])
        is_split = (0 <= feature < rows.shape[1]) & (node < child < len(nodes) - 1)
        steps[node, 0], steps[node, 2] = feature * is_split, is_split
        steps[node, 1] = child if is_split else node
    for first in range(0, len(rows), _BATCH_ROWS):  # so that the rows' memory reads overlap
        batch, current, n_moving = rows[first : first + _BATCH_ROWS], leaves[first:], 1
        while n_moving:
            n_moving = 0
            for row in range(len(batch)):
                at = current[row]
                is_right = batch[row, steps[at, 0]] > nodes[at, 2]
                current[row] = steps[at, 1] + (is_right & steps[at, 2])
                n_moving += steps[at, 2]
