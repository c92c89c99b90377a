"""The greedy search of mRMR (minimum redundancy, maximum relevance) feature selection.

It adds one feature at a time, each chosen in one pass over the features. *Relevance* is what a
feature says about the target, and *redundancy* what it shares with the features already chosen. The
criteria are the difference (mid, fcd) or the quotient (miq, fcq) of the two, by mutual information
(mi) or by the F statistic and correlation (fc); relevance alone (maxrel); and the joint information
of all chosen features (maxdep).
"""

from typing import Literal, NamedTuple

import numpy as np

from miltool.core.bags import Floats
from miltool.selection.dependence import Correlation, MutualInformation

Criterion = Literal["mid", "miq", "fcd", "fcq", "maxrel", "maxdep"]

_SMALL_REDUNDANCY = 1e-4  # keeps a quotient finite; as in Peng's original mRMR program
_TIE_TOLERANCE = 1e-10


class RankedFeature(NamedTuple):
    """A chosen feature: its index, relevance, mean redundancy with earlier ones, and score."""

    feature: int
    relevance: float
    redundancy: float
    score: float


class GreedySearch:
    """A ranking of the features that is computed only as far as it is asked for.

    The `measure` has each feature's `relevance`. Its `redundancy(i)` gives every feature's
    redundancy with feature i, and its `dependency(chosen)` what every feature together with the
    chosen ones says about the target. `total_redundancy` sums each feature's redundancy with the
    features ranked so far.
    """

    def __init__(self, measure: MutualInformation | Correlation, criterion: Criterion) -> None:
        self.measure = measure
        self.criterion = criterion
        self.ranked: list[RankedFeature] = []
        self.is_available = np.ones(len(measure.relevance), dtype=bool)
        self.total_redundancy = np.zeros(len(measure.relevance))

    def top(self, k: int) -> list[RankedFeature]:
        """Return the first k features, continuing the search if it has not got that far."""
        while len(self.ranked) < k:
            self._add_next()
        return self.ranked[:k]

    def _add_next(self) -> None:
        """Append the best available feature to the ranking."""
        measure = self.measure
        earlier = [entry.feature for entry in self.ranked]
        if not earlier:
            scores = measure.relevance
            feature, redundancy = self._best_feature(scores), 0.0
        elif isinstance(measure, MutualInformation) and self.criterion in ("maxrel", "maxdep"):
            is_maxdep = self.criterion == "maxdep"
            scores = measure.dependency(earlier) if is_maxdep else measure.relevance
            feature = self._best_feature(scores)
            redundancy = measure.mean_redundancy(feature, earlier)
        else:
            self.total_redundancy += measure.redundancy(earlier[-1])
            redundancies = self.total_redundancy / len(earlier)
            scores = _mrmr_scores(self.criterion, measure.relevance, redundancies)
            feature = self._best_feature(scores)
            redundancy = redundancies[feature]
        self.is_available[feature] = False
        relevance = measure.relevance[feature]
        self.ranked.append(RankedFeature(feature, relevance, redundancy, scores[feature]))

    def _best_feature(self, scores: Floats) -> int:
        """Return the available feature with the best score; of tied ones, the most relevant.

        Constant features, for which `measure.varies` is false, come last. A constant scores 0,
        which would beat any useful feature whose difference is negative.
        """
        useful = self.is_available & self.measure.varies
        candidates = np.flatnonzero(useful if useful.any() else self.is_available)
        for key in (scores, self.measure.relevance):
            values = key[candidates]
            best = values.max()
            candidates = candidates[values >= best - _TIE_TOLERANCE * max(abs(best), 1)]
        return int(candidates[0])


def _mrmr_scores(criterion: Criterion, relevance: Floats, redundancy: Floats) -> Floats:
    """Return the quotient or the difference of relevance and mean redundancy, by the criterion."""
    if criterion == "miq":
        return relevance / (redundancy + _SMALL_REDUNDANCY)
    if criterion == "fcq":
        return relevance / np.maximum(redundancy, _SMALL_REDUNDANCY)
    return relevance - redundancy
