"""Find and replace *huge values*: those that dwarf the rest of their feature.

A molecular descriptor that overflowed is an example. One such value would dominate every scale and
distance, or pass the range of float32. The `OutlierPolicy` says how it is replaced.

`bags.min_max` gives each bag's minima and maxima (`lows`, `highs`), both of shape (n_bags,
n_features). `round_outwards` and `round_within_span` round numbers that a model will store, so that
they do not give away a training value.
"""

from typing import Literal

import numpy as np
from numpy.typing import NDArray

from miltool.core.bags import Bags, Floats
from miltool.core.rounding import round_outwards, round_within_span

OutlierPolicy = Literal["capped", "taken as unknown"]

_MIN_BAGS = 10  # fewer say too little of what is usual
# How far outside the usual range a value may lie, in multiples of that range.
_TOLERANCE, _SHARED_TOLERANCE, _MAX_TOLERANCE = 100, 1e6, 1e7
_SPARSE_TOLERANCE, _MAX_SPARSE_TOLERANCE = 1e4, 1e15  # for a feature that seldom varies
_MIN_SEPARATION = 10  # a huge value's gap to the other values, in multiples of their range


class UsualRange:
    """The bounds beyond which a feature's values are huge, learnt from the training bags.

    A feature's usual range leaves out the tenth of the bags that go furthest at either end. A
    value is huge if it lies more than a margin outside that range, and far from all values within
    the margin. The margin is 100 usual ranges, with three exceptions:

    - Several bags that share such values may be a rare class, so they get a million ranges.
    - For a long tail, the margin is multiplied by the squared ratio of the usual range to the inner
      range, which leaves out a quarter of the bags at either end.
    - A sparse feature, which seldom varies, has a usual range of 0. Its margin is a multiple of the
      median distance by which bags exceed that range.

    Attributes
    ----------
    floor, ceiling : ndarray of shape (n_features,)
        Values below the floor or above the ceiling are huge.
    least, most : ndarray of shape (n_features,)
        The minimum and maximum of the values that are not huge, rounded outwards.
    middle : ndarray of shape (n_features,)
        The rounded centre of the inner range.
    """

    def __init__(self, bags: Bags) -> None:
        lows, highs = bags.min_max
        (low, inner_low), (high, inner_high) = _trimmed_minima(lows), -_trimmed_minima(-highs)
        with np.errstate(all="ignore"):
            span = high - low
            self.middle = round_within_span((inner_low + inner_high) / 2, span)
            tail_factor = np.square(span / (inner_high - inner_low))
            margin = span * np.fmin(_TOLERANCE * tail_factor, _MAX_TOLERANCE)
            excess = np.fmax(low - lows, highs - high)  # how far each bag passes the usual range
            if (is_sparse := ~(span > 0)).any():
                sparse_margin = _SPARSE_TOLERANCE * np.fmax(1, _median_excess(excess[:, is_sparse]))
                margin[is_sparse] = np.fmin(sparse_margin, _MAX_SPARSE_TOLERANCE)
            if len(bags) < _MIN_BAGS:
                margin = _MAX_SPARSE_TOLERANCE * np.fmax(1, np.fmin(np.abs(low), np.abs(high)))
            shared_margin = np.fmax(margin, _SHARED_TOLERANCE * np.where(is_sparse, 1, span))
            is_shared = ((excess > margin) & (excess <= shared_margin)).sum(axis=0) > 1
            kept_margin = np.where(is_shared, shared_margin, margin)
            kept_low, kept_high = _range_within(lows, highs, low - kept_margin, high + kept_margin)
            floor = np.fmin(low - margin, kept_low - _MIN_SEPARATION * (kept_high - kept_low))
            ceiling = np.fmax(high + margin, kept_high + _MIN_SEPARATION * (kept_high - kept_low))
        self.floor, self.ceiling = round_outwards(floor, ceiling)
        minima, maxima = _range_within(lows, highs, self.floor, self.ceiling)
        self.least, self.most = round_outwards(minima, maxima)

    def exceeded_by(self, bags: Bags) -> NDArray[np.bool_]:
        """Return a mask of shape (n_bags, n_features) of where a bag has a huge value."""
        lows, highs = bags.min_max
        return (lows < self.floor) | (highs > self.ceiling)

    def replace_huge(self, bags: Bags, policy: OutlierPolicy) -> Bags:
        """Return the bags with their huge values replaced.

        "capped" puts a huge value beyond the feature's other values, by the width of their range.
        "taken as unknown" replaces it by `middle`. `with_caps` puts `low` in place of values under
        the floor, and `high` in place of those over the ceiling.
        """
        span = np.where(self.most > self.least, self.most - self.least, 1)
        low, high = self.least - span, self.most + span
        if policy == "taken as unknown":
            low = high = self.middle
        return bags.with_caps(self.floor, self.ceiling, low, high)


def _range_within(lows: Floats, highs: Floats, floor: Floats, ceiling: Floats) -> list[Floats]:
    """Return each feature's minimum and maximum, of the bags' extremes within these bounds."""
    minima = np.fmin.reduce(np.where(lows < floor, np.nan, lows))
    return [minima, np.fmax.reduce(np.where(highs > ceiling, np.nan, highs))]


def _median_excess(excess: Floats) -> Floats:
    """Return the lower median of each column's positive values, or NaN if it has none."""
    ordered = np.sort(np.where(excess > 0, excess, np.nan), axis=0)
    middle = np.maximum((excess > 0).sum(axis=0) - 1, 0) // 2
    return np.take_along_axis(ordered, middle[None], axis=0)[0]


def _trimmed_minima(lows: Floats) -> Floats:
    """Return two rows of minima: without the lowest tenth, and without the lowest quarter."""
    n_known = (~np.isnan(lows)).sum(axis=0)
    rows = np.minimum(np.maximum([n_known // 10, n_known // 4], 1), np.maximum(n_known - 1, 0) // 2)
    return np.take_along_axis(np.sort(lows, axis=0), rows, axis=0)
