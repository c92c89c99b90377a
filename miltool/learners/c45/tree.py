"""Quinlan's C4.5 decision tree."""

from typing import Annotated

import numpy as np
from numpy.typing import ArrayLike, NDArray
from pydantic import Field

from miltool.core.bags import Floats, Ints
from miltool.core.compiling import kernel, read_only
from miltool.core.errors import DataError
from miltool.core.params import Count, with_constructor
from miltool.core.sorting import SortedColumns
from miltool.learners.base import FrequencyLearner
from miltool.learners.c45.growing import LEAF, goes_left, grow
from miltool.learners.c45.pruning import collapse, prune
from miltool.learners.checking import checked_rows
from miltool.learners.tallies import rows_where


@with_constructor
class C45(FrequencyLearner):
    """The C4.5 tree, with gain ratio, pruning and subtree raising, as WEKA's J48.

    X has shape (n_rows, n_features). A sample weight counts as that many rows, so the scale of
    the weights matters.

    Quinlan, "C4.5: Programs for Machine Learning", 1993.

    Parameters
    ----------
    confidence : float, above 0 and at most 0.5
        Lower values prune more.
    min_leaf : int
        The least weight on each side of a test.
    """

    confidence: Annotated[float, Field(gt=0, le=0.5)] = 0.25
    min_leaf: Count = 2

    def decision_path(self, X: ArrayLike) -> NDArray[np.bool_]:
        """Shape (n_rows, n_nodes): the nodes that each row passes, the root first."""
        rows = checked_rows(self, X)
        if len(self.classes_) != 2:
            raise DataError("decision_path needs a tree fitted on two classes.")
        path = np.zeros((len(self.child_), len(rows)), dtype=bool)
        path[self._leaves(rows), np.arange(len(rows))] = True
        for node in np.flatnonzero(self.child_ != LEAF)[::-1]:
            path[node] = path[self.child_[node]] | path[self.child_[node] + 1]
        return path.T

    def _grow(self, X: Floats, columns: SortedColumns, weights: Floats, counts: Ints) -> None:
        rows, X = rows_where(counts > 0), read_only(X.T)
        feature, threshold, child, error, *_ = grow(
            X, columns, rows, weights, counts, float(self.min_leaf)
        )
        collapse(child, error)
        scores = prune((feature, threshold, child), X, rows, weights, self.confidence)
        kept, self.child_ = _without_pruned_nodes(child)
        self.feature_ = feature[kept]
        self.threshold_ = threshold[kept]
        self.node_scores_ = scores[kept]

    def _scores(self, X: Floats) -> Floats:
        return self.node_scores_[self._leaves(X)]

    def _leaves(self, X: Floats) -> Ints:
        leaves = np.zeros(len(X), dtype=np.intp)
        rows = read_only(X.T).T if np.isfortran(X) else read_only(X)
        _descend(self.feature_, self.threshold_, self.child_, rows, leaves)
        return leaves


def _without_pruned_nodes(child: Ints) -> tuple[list[int], Ints]:
    """The nodes that the root still reaches, and their children's new numbers."""
    old_children, kept, new_children = child.tolist(), [0], []
    for node in kept:  # grows on the way
        left = old_children[node]
        new_children.append(LEAF if left == LEAF else len(kept))
        if left != LEAF:
            kept += [left, left + 1]
    return kept, np.array(new_children)


@kernel
def _descend(feature: Ints, threshold: Floats, child: Ints, X: Floats, leaves: Ints) -> None:
    # The arrays may come from a model file, so no index is taken on trust.
    if not len(feature) == len(threshold) == len(child) > 0:
        raise ValueError("the tree is damaged")
    for node in range(len(child)):
        is_sound = node < child[node] < len(child) - 1 and 0 <= feature[node] < X.shape[1]
        if child[node] != LEAF and not is_sound:
            raise ValueError("the tree is damaged")
    for first in range(0, len(X), 32):  # some rows in step, so that their cache misses overlap
        is_moving, places = True, leaves[first : first + 32]
        while is_moving:
            is_moving = False
            for row in range(len(places)):
                node = places[row]
                if child[node] != LEAF:
                    is_right = not goes_left(X[first + row, feature[node]], threshold[node])
                    places[row], is_moving = child[node] + is_right, True
