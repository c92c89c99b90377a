"""Extremely randomised regression trees (Geurts, Ernst and Wehenkel 2006).

`auto` grows hundreds of small trees, on which scikit-learn's set-up costs more than the growing.
"""

from collections.abc import Iterator, Sequence
from math import isqrt

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from miltool.core.bags import Floats, Ints
from miltool.core.compiling import kernel, read_only

_TREES = 24
_TREES_FOR_CLASSES = 72
_MAX_DEPTH = 25  # sparse rows would otherwise be peeled off one at a time
_MANY_ROWS = 1000
_LEAF = -1
_IN_STEP = 16


def extra_trees(
    rows: Floats, y: Floats, weights: Floats, seed: int, tried: int, least: int = 1
) -> "CentredTrees | ClassTrees":
    """y is a number for each row, or has a column of 0 and 1 for each class."""
    return (CentredTrees if y.ndim == 1 else ClassTrees)(rows, y, weights, seed, tried, least)


def extra_trees_scores(X: Floats, y: Ints, weights: Floats, X_test: Floats, seed: int) -> Floats:
    """Score `X_test` about as scikit-learn's 100 extra trees would, on the scale of `scores_of`."""
    tried, n_classes = isqrt(X.shape[1]), y.max() + 1
    if n_classes > 2:
        forest = ClassTrees(X, np.eye(n_classes)[y], weights, seed, tried)
        return forest.predict(X_test) + forest.means
    n_forests = 3 if len(X) < _MANY_ROWS else 1
    forests = (
        CentredTrees(X, y.astype(float), weights, seed + at, tried) for at in range(n_forests)
    )
    centred = np.mean([forest.predict(X_test) for forest in forests], axis=0)
    return 2 * (centred + np.average(y, weights=weights)) - 1


class CentredTrees:
    """Predicts y less its mean. On labels 0 and 1, squared error is the Gini criterion.

    Each split is the best of `tried` random ones that leave `least` rows on both sides. A row of
    `nodes` has a feature, the first of two children and a threshold, or for a leaf its value.
    """

    def __init__(
        self, rows: Floats, y: Floats, weights: Floats, seed: int, tried: int, least: int = 1
    ) -> None:
        targets = [y - np.average(y, weights=weights)] * _TREES
        trees = [tree for tree, *_ in _grown(rows, targets, weights, seed, tried, least)]
        self.nodes, self.ends = np.vstack(trees), np.cumsum([len(tree) for tree in trees])

    def predict(self, rows: Floats) -> Floats:
        sums, singles = np.zeros(len(rows)), np.array(rows, np.float32, order="C")
        for tree in np.split(self.nodes, self.ends[:-1]):
            sums += _leaf_values(tree, singles)
        return sums / len(self.ends)


class ClassTrees:
    """Predicts each class's share less its mean, at the cost of one forest however many there are.

    A tree is grown on a random number for each class (Joly, Geurts and Wehenkel 2014). The value
    of a leaf is its row in the tree's `shares`.
    """

    def __init__(
        self, rows: Floats, y: Floats, weights: Floats, seed: int, tried: int, least: int = 1
    ) -> None:
        self.means, codes = np.average(y, axis=0, weights=weights), y.argmax(axis=1)
        # By their first rows, so that the classes' names do not matter.
        ranks = y.argmax(axis=0).argsort().argsort()[codes]
        numbers = np.random.default_rng(seed).standard_normal((_TREES_FOR_CLASSES, y.shape[1]))
        targets = [one[ranks] for one in numbers]
        self.trees, self.shares = [], []
        for tree, order, starts in _grown(rows, targets, weights, seed, tried, least):
            is_leaf = tree[:, 0] == _LEAF
            firsts, tree[is_leaf, 2] = np.unique(starts[is_leaf], return_inverse=True)
            offsets, mass = np.append(firsts, len(order)), weights[order]
            mass /= np.add.reduceat(mass, firsts).repeat(np.diff(offsets))
            shares = csr_array((mass, codes[order], offsets), (len(firsts), y.shape[1]))
            shares.sum_duplicates()
            self.trees.append(tree)
            self.shares.append(shares)

    def predict(self, rows: Floats) -> Floats:
        sums = np.zeros((len(rows), len(self.means)))
        singles = np.array(rows, np.float32, order="C")
        for tree, shares in zip(self.trees, self.shares, strict=True):
            sums += shares[_leaf_values(tree, singles).astype(np.intp)].toarray()
        return sums / len(self.trees) - self.means


def _leaf_values(tree: Floats, rows: NDArray[np.float32]) -> Floats:
    nodes, leaves = read_only(tree.reshape(max(1, len(tree)), 3)), np.zeros(len(rows), np.uint32)
    _descend(nodes, rows, leaves)
    return nodes[leaves, 2]


def _grown(
    rows: Floats, targets: Sequence[Floats], weights: Floats, seed: int, tried: int, least: int
) -> Iterator[tuple[Floats, Ints, Ints]]:
    """For each target a tree's nodes, an order of the rows, and where each node's start in it."""
    (count, width), columns = rows.shape, np.array(rows.T, np.float32, order="C")
    order, features, spans = np.arange(count), np.arange(width), np.empty((2 * count, 3), int)
    nodes, weights = np.empty((2 * count, 3), np.float32), np.array(weights)
    seeds = np.random.default_rng(seed).integers(2**32, size=len(targets))
    for y, tree_seed in zip(targets, seeds, strict=True):
        size = _grow(columns, y, weights, tried, least, tree_seed, order, features, spans, nodes)
        yield nodes[:size].copy(), order, spans[:size, 1]


@kernel
def _grow(
    columns: Floats,
    y: Floats,
    weights: Floats,
    tried: int,
    least: int,
    seed: int,
    order: Ints,
    features: Ints,
    spans: Ints,
    nodes: Floats,
) -> int:
    """Returns the number of nodes. `spans` gets each node's depth and its stretch of `order`."""
    np.random.seed(seed)  # noqa: NPY002 (numba's generator, not numpy's)
    spans[0, 0], spans[0, 1], spans[0, 2] = 0, 0, len(y)
    node, size = 0, 1
    while node < size:
        depth, start, stop = spans[node, 0], spans[node, 1], spans[node, 2]
        members = order[start:stop]
        mass, total, is_pure = 0.0, 0.0, True
        for row in members:
            mass, total = mass + weights[row], total + weights[row] * y[row]
            is_pure &= y[row] == y[members[0]]
        feature, value = _LEAF, total / mass
        if not is_pure and len(members) >= 2 * least and depth < _MAX_DEPTH:
            feature, value = _split(
                columns, y, weights, tried, least, members, features, mass, value
            )
        nodes[node, 0], nodes[node, 1], nodes[node, 2] = feature, size, value
        if feature != _LEAF:
            middle = start
            for place in range(start, stop):
                if columns[feature, order[place]] <= nodes[node, 2]:
                    order[place], order[middle] = order[middle], order[place]
                    middle += 1
            spans[size, 0], spans[size, 1], spans[size, 2] = depth + 1, start, middle
            spans[size + 1, 0], spans[size + 1, 1], spans[size + 1, 2] = depth + 1, middle, stop
            size += 2
        node += 1
    return size


@kernel
def _split(
    columns: Floats,
    y: Floats,
    weights: Floats,
    tried: int,
    least: int,
    members: Ints,
    features: Ints,
    mass: float,
    mean: float,
) -> tuple[int, float]:
    """A feature and threshold, or a leaf and the mean. It tries more if the first are no use."""
    best, best_gain, best_threshold = _LEAF, -1.0, mean
    for draw in range(len(features)):
        if draw >= tried and best != _LEAF:
            break
        other = draw + int(np.random.random() * (len(features) - draw))  # noqa: NPY002
        features[draw], features[other] = features[other], features[draw]
        column = columns[features[draw]]
        low = high = column[members[0]]
        for row in members:
            low, high = min(low, column[row]), max(high, column[row])
        if low == high:
            continue
        threshold = np.float32(low + np.random.random() * (high - low))  # noqa: NPY002
        count, left_mass, excess = 0, 0.0, 0.0
        for row in members:
            is_left = column[row] <= threshold
            count += is_left
            left_mass += is_left * weights[row]
            excess += is_left * weights[row] * (y[row] - mean)
        gain = excess**2 / (left_mass * (mass - left_mass))
        if least <= count <= len(members) - least and gain > best_gain:
            best, best_gain, best_threshold = features[draw], gain, float(threshold)
    return best, best_threshold


@kernel
def _descend(nodes: Floats, rows: Floats, leaves: NDArray[np.uint32]) -> None:
    """It stops at any index out of range, so a damaged model file cannot lead it astray."""
    for first in range(0, len(rows), _IN_STEP):  # so that they need not wait on one another
        some, places, is_moving = rows[first : first + _IN_STEP], leaves[first:], True
        while is_moving:
            is_moving = False
            for row in range(len(some)):
                node = places[row]
                feature, child = np.uint32(np.int64(nodes[node, 0])), np.int64(nodes[node, 1])
                goes_on = (feature < some.shape[1]) & (node < child) & (child < len(nodes) - 1)
                is_right = some[row, np.uint32(feature * goes_on)] > nodes[node, 2]
                places[row] = node + goes_on * (child + is_right - node)
                is_moving |= goes_on
