"""Quinlan's C4.5 decision tree, as a scikit-learn classifier.

The base class validates the input, and fits more than two classes one against the rest. It calls
`_grow` to fit two classes, and `binary_scores` to predict. `@numba_kernel` compiles a function with
numba. `read_only` gives a contiguous read-only view, so that numba need not compile for other
layouts.
"""

from typing import Annotated

import numpy as np
from numpy.typing import ArrayLike, NDArray
from pydantic import Field

from miltool.core.bags import Floats, Ints
from miltool.core.compiling import numba_kernel, read_only
from miltool.core.errors import DataError
from miltool.core.params import PositiveInt, init_from_fields
from miltool.core.sorting import SortedColumns
from miltool.learners.base import FrequencyLearner
from miltool.learners.c45.growing import LEAF, goes_left, grow
from miltool.learners.c45.pruning import collapse, prune
from miltool.learners.histograms import true_indices
from miltool.learners.validation import validate_rows


@init_from_fields  # writes `__init__` from the annotated fields
class C45(FrequencyLearner):  # a tree that scores by the class frequencies in its leaves
    """The C4.5 decision tree, with gain ratio, pruning and subtree raising, as WEKA's J48.

    It classifies single rows. More than two classes are fitted one against the rest. A sample
    weight counts as that many rows, so the scale of the weights matters.

    Parameters
    ----------
    confidence : float, default=0.25
        The confidence of pruning, above 0 and at most 0.5. Lower values prune more.
    min_leaf : int, default=2
        The least weight on each side of a test.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The class labels.
    n_features_in_ : int
        The number of features seen in `fit`.
    per_class_ : list of estimators
        With more than two classes, a fitted copy for each class against the rest, which holds the
        attributes below. With two classes it is empty.
    feature_, threshold_ : ndarray of shape (n_nodes,)
        Each inner node's test. A row goes left if its value is at most the threshold.
    child_ : ndarray of shape (n_nodes,)
        Each node's left child, or -1 for a leaf. The right child is the next node, and node 0 is
        the root.
    node_scores_ : ndarray of shape (n_nodes,)
        P(second class) − P(first class) among each node's training rows.

    References
    ----------
    Quinlan, "C4.5: Programs for Machine Learning", 1993.

    Examples
    --------
    >>> import miltool
    >>> X = [[0], [1], [2], [3], [10], [11], [12], [13]]
    >>> y = [0, 0, 0, 0, 1, 1, 1, 1]
    >>> tree = miltool.C45().fit(X, y)
    >>> tree.predict([[2], [12]])
    array([0, 1])
    >>> float(tree.threshold_[0])
    3.0
    """

    confidence: Annotated[float, Field(gt=0, le=0.5)] = 0.25
    min_leaf: PositiveInt = 2

    def decision_path(self, X: ArrayLike) -> NDArray[np.bool_]:
        """Find the nodes that each row passes, in a tree that was fitted on two classes.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The rows to predict for.

        Returns
        -------
        path : ndarray of bool, of shape (n_samples, n_nodes)
            Whether each row passes each node. The first column is the root.
        """
        rows = validate_rows(self, X)
        if len(self.classes_) != 2:
            raise DataError("decision_path needs a tree fitted on two classes.")
        path = np.zeros((len(self.child_), len(rows)), dtype=bool)
        path[self._leaves(rows), np.arange(len(rows))] = True
        for node in np.flatnonzero(self.child_ != LEAF)[::-1]:
            path[node] = path[self.child_[node]] | path[self.child_[node] + 1]
        return path.T

    def _grow(self, X: Floats, columns: SortedColumns, weights: Floats, counts: Ints) -> None:
        """Grow the tree, collapse the subtrees that lower no training error, and prune it.

        `columns` is X presorted. Row i occurs `counts[i]` times, and `weights`, of shape
        (n_rows, 2), has each row's weight in its class's column. Pruning changes the tree in place.
        """
        rows, X = true_indices(counts > 0), read_only(X.T)
        tree = grow(X, columns, rows, weights, counts, float(self.min_leaf))
        collapse(tree.child, tree.error)  # `error` is each node's training error as a leaf
        scores = prune(tree, X, rows, weights, self.confidence)
        kept, self.child_ = _without_pruned_nodes(tree.child)
        self.feature_ = tree.feature[kept]
        self.threshold_ = tree.threshold[kept]
        self.node_scores_ = scores[kept]

    def binary_scores(self, X: Floats) -> Floats:
        return self.node_scores_[self._leaves(X)]

    def _leaves(self, X: Floats) -> Ints:
        """Return the index of the leaf that each row reaches."""
        leaves = np.zeros(len(X), dtype=np.intp)
        rows = read_only(X.T).T if np.isfortran(X) else read_only(X)
        _find_leaves(self.feature_, self.threshold_, self.child_, rows, leaves)
        return leaves


def _without_pruned_nodes(child: Ints) -> tuple[list[int], Ints]:
    """Return the nodes that the root still reaches, and their left children's new indices."""
    old_children, kept, new_children = child.tolist(), [0], []
    for node in kept:  # breadth first: the list grows on the way
        left = old_children[node]
        new_children.append(LEAF if left == LEAF else len(kept))
        if left != LEAF:
            kept += [left, left + 1]
    return kept, np.array(new_children)


@numba_kernel
def _find_leaves(feature: Ints, threshold: Floats, child: Ints, X: Floats, leaves: Ints) -> None:
    """Write to `leaves`, which is all 0 at first, the leaf that each row of X reaches.

    The arrays may come from a model file, so every index is checked first.
    """
    if not len(feature) == len(threshold) == len(child) > 0:
        raise ValueError("the tree is damaged")
    for node in range(len(child)):
        is_valid = node < child[node] < len(child) - 1 and 0 <= feature[node] < X.shape[1]
        if child[node] != LEAF and not is_valid:
            raise ValueError("the tree is damaged")
    for first in range(0, len(X), 32):  # in batches, so that the rows' cache misses overlap
        is_moving, current = True, leaves[first : first + 32]
        while is_moving:
            is_moving = False
            for row in range(len(current)):
                node = current[row]
                if child[node] != LEAF:
                    is_right = not goes_left(X[first + row, feature[node]], threshold[node])
                    current[row], is_moving = child[node] + is_right, True
