"""Values that dwarf the rest of their feature, such as a descriptor that overflowed.

One of them would rule every scale and distance, or pass the range of float32.
"""

from typing import Literal

import numpy as np
from numpy.typing import NDArray

from miltool.core.bags import Bags, Floats
from miltool.core.rounding import rounded, widened

OutlierPolicy = Literal["capped", "taken as unknown"]

_FEWEST_BAGS = 10  # fewer say too little of what is usual
_REACH, _SHARED_REACH, _MOST_REACH = 100, 1e6, 1e7  # in usual ranges
_SPARSE_REACH, _MOST_SPARSE_REACH = 1e4, 1e15
_GAP = 10  # in ranges of the other values


class UsualRange:
    """Each feature's range without the tenth of the bags that go furthest at either end.

    A value is huge if it lies 100 such ranges outside, and far from all that do not. Where several
    bags lie that far they may be a rare kind, so it takes a million. A feature with a long tail is
    allowed more too: by the square of that range over the range without a quarter. One that seldom
    varies has no such range, and is judged by how far it goes when it does.
    """

    def __init__(self, bags: Bags) -> None:
        lows, highs = bags._extremes
        (low, inner_low), (high, inner_high) = _trimmed(lows), -_trimmed(-highs)
        with np.errstate(all="ignore"):
            span = high - low
            self.middle = rounded((inner_low + inner_high) / 2, span)
            reach = span * np.fmin(_REACH * np.square(span / (inner_high - inner_low)), _MOST_REACH)
            outside = np.fmax(low - lows, highs - high)
            if (is_flat := ~(span > 0)).any():
                sparse = _SPARSE_REACH * np.fmax(1, _usual_step(outside[:, is_flat]))
                reach[is_flat] = np.fmin(sparse, _MOST_SPARSE_REACH)
            if len(bags) < _FEWEST_BAGS:
                reach = _MOST_SPARSE_REACH * np.fmax(1, np.fmin(np.abs(low), np.abs(high)))
            far = np.fmax(reach, _SHARED_REACH * np.where(is_flat, 1, span))
            within = np.where(((outside > reach) & (outside <= far)).sum(axis=0) > 1, far, reach)
            least, most = _ends_within(lows, highs, low - within, high + within)
            floor = np.fmin(low - reach, least - _GAP * (most - least))
            ceiling = np.fmax(high + reach, most + _GAP * (most - least))
        self.floor, self.ceiling = widened(floor, ceiling)
        self.least, self.most = widened(*_ends_within(lows, highs, self.floor, self.ceiling))

    def exceeded_by(self, bags: Bags) -> NDArray[np.bool_]:
        """Shape (n_bags, n_features): where there is a huge value."""
        lows, highs = bags._extremes
        return (lows < self.floor) | (highs > self.ceiling)

    def tamed(self, bags: Bags, taming: OutlierPolicy) -> Bags:
        """With each huge value one range beyond all others, or else in the middle of them."""
        step = np.where(self.most > self.least, self.most - self.least, 1)
        low, high = self.least - step, self.most + step
        if taming == "taken as unknown":
            low = high = self.middle
        return bags._capped(self.floor, self.ceiling, low, high)


def _ends_within(lows: Floats, highs: Floats, floor: Floats, ceiling: Floats) -> tuple[Floats, ...]:
    least = np.fmin.reduce(np.where(lows < floor, np.nan, lows))
    return least, np.fmax.reduce(np.where(highs > ceiling, np.nan, highs))


def _usual_step(outside: Floats) -> Floats:
    """The lower median of each column's values above 0; NaN if it has none."""
    steps = np.sort(np.where(outside > 0, outside, np.nan), axis=0)
    places = np.maximum((outside > 0).sum(axis=0) - 1, 0) // 2
    return np.take_along_axis(steps, places[None], axis=0)[0]


def _trimmed(lows: Floats) -> Floats:
    """Each column's least value without its lowest tenth, and without its lowest quarter."""
    known = (~np.isnan(lows)).sum(axis=0)
    places = np.minimum(np.maximum([known // 10, known // 4], 1), np.maximum(known - 1, 0) // 2)
    return np.take_along_axis(np.sort(lows, axis=0), places, axis=0)
