"""The decision stump: a classification tree with one test.

A `FrequencyLearner` is a tree that scores by the class frequencies in a leaf. It calls `_grow` to
fit two classes, and `binary_scores` to predict. `columns` has the sorted distinct `values` of the
`features` that are not constant. The histogram has an entry for each value, with the classes'
weights up to that value. For each column, `cuts.entries` has the entry of the best cut, or −1, and
`cuts.gains` its information gain. `midpoint` lies halfway from an entry's value to the next.
"""

import numpy as np

from miltool.core.bags import Floats, Ints
from miltool.core.compiling import numba_kernel
from miltool.core.sorting import SortedColumns
from miltool.learners.base import FrequencyLearner
from miltool.learners.histograms import Histogram, make_histogram, midpoint, true_indices
from miltool.learners.split_search import BestCuts, CutRules, empty_cuts, find_best_cuts

_TIE_TOLERANCE = 1e-12


class Stump(FrequencyLearner):
    """A classifier with one threshold on one feature, chosen by entropy, as WEKA's DecisionStump.

    It classifies single rows, and has no parameters. More than two classes are fitted one against
    the rest. The scale of the sample weights does not matter.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The class labels.
    n_features_in_ : int
        The number of features seen in `fit`.
    per_class_ : list of estimators
        With more than two classes, a fitted copy for each class against the rest, which holds the
        attributes below. With two classes it is empty.
    feature_ : int
        The index of the feature that is tested.
    threshold_ : float
        A row goes left if its value is at most this. It is infinite if no split gains anything.
    side_scores_ : ndarray of shape (2,)
        P(second class) − P(first class) on the left and on the right.

    References
    ----------
    Iba and Langley, "Induction of one-level decision trees", 1992.

    Examples
    --------
    >>> import miltool
    >>> X = [[0], [1], [2], [3], [10], [11], [12], [13]]
    >>> y = [0, 0, 0, 0, 1, 1, 1, 1]
    >>> stump = miltool.Stump().fit(X, y)
    >>> stump.feature_, float(stump.threshold_)
    (0, 6.5)
    """

    def _grow(self, X: Floats, columns: SortedColumns, weights: Floats, counts: Ints) -> None:
        """Fit the test. Row i occurs `counts[i]` times, and `weights[i]` is its weight by class."""
        weights = weights * (len(weights) / weights.sum())
        hist = make_histogram(columns, true_indices(counts > 0), weights)
        cuts = empty_cuts(columns)
        _find_best_cuts(columns, hist, cuts)
        column = (cuts.gains >= cuts.gains.max() - _TIE_TOLERANCE).argmax()
        cut, self.feature_ = cuts.entries[column], int(columns.features[column])
        self.threshold_ = midpoint(columns.values, hist, cut) if cut >= 0 else np.inf
        is_left = X[:, self.feature_] <= self.threshold_
        side_weights = np.array([is_left @ weights, ~is_left @ weights])
        side_weights[side_weights.sum(axis=1) == 0] = weights.sum(axis=0)  # for an empty side
        self.side_scores_ = (side_weights[:, 1] - side_weights[:, 0]) / side_weights.sum(axis=1)

    def binary_scores(self, X: Floats) -> Floats:
        return np.where(X[:, self.feature_] <= self.threshold_, *self.side_scores_)


@numba_kernel
def _find_best_cuts(columns: SortedColumns, hist: Histogram, cuts: BestCuts) -> None:
    """Search with no least weight of a side, no least gap and no penalty, in compiled code."""
    find_best_cuts(columns, hist, CutRules(_TIE_TOLERANCE, 0.0, 0.0, 0.0), cuts)
