"""A tree with one test."""

import numpy as np

from miltool.core.bags import Floats, Ints
from miltool.core.compiling import kernel
from miltool.core.sorting import SortedColumns
from miltool.learners.base import FrequencyLearner
from miltool.learners.cuts import Cuts, Rules, empty_cuts, find_cuts
from miltool.learners.tallies import Tally, midpoint, rows_where, tally_of

_TIE = 1e-12


class Stump(FrequencyLearner):
    """One threshold on one feature, chosen by entropy, as WEKA's DecisionStump.

    X has shape (n_rows, n_features). The scale of the sample weights does not matter.

    Iba and Langley, "Induction of one-level decision trees", 1992.
    """

    def __init__(self) -> None:
        pass

    def _grow(self, X: Floats, columns: SortedColumns, weights: Floats, counts: Ints) -> None:
        weights = weights * (len(weights) / weights.sum())
        tally = tally_of(columns, rows_where(counts > 0), weights)
        cuts = empty_cuts(columns)
        _find_cuts(columns.values, columns.gaps, tally, cuts)
        column = (cuts.gains >= cuts.gains.max() - _TIE).argmax()
        cut, self.feature_ = cuts.entries[column], int(columns.features[column])
        self.threshold_ = midpoint(columns.values, tally, cut) if cut >= 0 else np.inf
        left = X[:, self.feature_] <= self.threshold_
        sides = np.array([left @ weights, ~left @ weights])
        sides[sides.sum(axis=1) == 0] = weights.sum(axis=0)
        self.side_scores_ = (sides[:, 1] - sides[:, 0]) / sides.sum(axis=1)

    def _scores(self, X: Floats) -> Floats:
        return np.where(X[:, self.feature_] <= self.threshold_, *self.side_scores_)


@kernel
def _find_cuts(values: Floats, gaps: Floats, tally: Tally, cuts: Cuts) -> None:
    find_cuts(values, gaps, tally, Rules(_TIE, 0.0, 0.0, 0.0), cuts)
