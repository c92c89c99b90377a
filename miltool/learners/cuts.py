"""Each column's cut with the most information gain, for C4.5 and the stump.

Logarithms are the cost. So every cut gets a rough entropy first, many cuts at once, and only those
near their column's least get an exact one.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import entr

from miltool.core.bags import Floats, Ints
from miltool.core.compiling import rough_subroutine, subroutine
from miltool.core.sorting import SortedColumns
from miltool.learners.tallies import Tally, totals

_LN2 = math.log(2)
_BIT = 2**24  # rough entropies are integers, whose minimum vectorises
_MARGIN = _BIT // 5000  # over twice their largest error
_NO_CUT = 2**30
_BLOCK = 2048  # cuts at a time, which stay in the cache
_TINY = np.float32(1e-12)

# A side's entropy in bits is within 8e-5 of a polynomial in 4·√(p(1 − p)) − 1.
_T = np.cos(np.linspace(0, np.pi, 200))
_P = (1 - np.sqrt(1 - (_T + 1) ** 2 / 4)) / 2
_POLYNOMIAL = np.polyfit(_T, (entr(_P) + entr(1 - _P)) / _LN2, 9).astype(np.float32)


class Rules(NamedTuple):
    """Which cuts count."""

    tolerance: float  # a later cut displaces an earlier one only if it gains over so much more
    min_side: float
    min_gap: float
    price: float  # choosing among K cuts costs so many times log₂K bits


class Cuts(NamedTuple):
    """For each column: the entry of its best cut, or -1 if none pays its price; the net gain in
    bits; and that over the entropy of the two sides' weights."""

    entries: Ints
    gains: Floats
    ratios: Floats
    shares: NDArray[np.float32]  # these two are room to work in
    rough: NDArray[np.int32]


def empty_cuts(columns: SortedColumns) -> Cuts:
    n, size = len(columns.features), len(columns.values)
    room = np.empty((2, _BLOCK), dtype=np.float32), np.empty(size, dtype=np.int32)
    return Cuts(np.empty(n, dtype=np.intp), np.empty(n), np.empty(n), *room)


@rough_subroutine
def _rough_entropies(
    left0: Floats,
    left1: Floats,
    total0: float,
    total1: float,
    shares: NDArray[np.float32],
    rough: NDArray[np.int32],
) -> None:
    """The class entropy given the side, without logarithms."""
    scale, shares0, shares1 = 1 / (total0 + total1), shares[0], shares[1]
    all0, all1 = np.float32(total0 * scale), np.float32(total1 * scale)
    for cut in range(len(rough)):  # a loop without doubles takes twice as many cuts at once
        shares0[cut], shares1[cut] = left0[cut] * scale, left1[cut] * scale
    for cut in range(len(rough)):
        a, b = shares0[cut], shares1[cut]
        entropy = _rough_information(a, b) + _rough_information(all0 - a, all1 - b)
        rough[cut] = np.int32(entropy * np.float32(_BIT))


@rough_subroutine
def _rough_information(a: np.float32, b: np.float32) -> np.float32:
    total = a + b if a + b > _TINY else _TINY
    t = np.float32(4) * math.sqrt(abs(a * b)) / total - np.float32(1)
    t, odd, even = t if t < np.float32(1) else np.float32(1), _POLYNOMIAL[0], _POLYNOMIAL[1]
    for k in range(2, 10, 2):  # two short chains of products run faster than a long one
        odd, even = odd * (t * t) + _POLYNOMIAL[k], even * (t * t) + _POLYNOMIAL[k + 1]
    return total * (odd * t + even)


@subroutine
def find_cuts(values: Floats, gaps: Floats, tally: Tally, rules: Rules, cuts: Cuts) -> None:
    """Fill `cuts`. `values` and `gaps` are those of the sorted columns."""
    (starts, ranks, left0, left1), (tolerance, min_side, min_gap, price) = tally, rules
    total0, total1 = totals(tally)
    total, before = total0 + total1, _information(total0, total1, tolerance)
    for at in range(0, starts[len(gaps)], _BLOCK):
        block = cuts.rough[: starts[len(gaps)]][at : at + _BLOCK]
        _rough_entropies(left0[at:], left1[at:], total0, total1, cuts.shares, block)
    for column in range(len(gaps)):
        cuts.entries[column], cuts.gains[column], cuts.ratios[column] = -1, 0.0, 0.0
        low, high = starts[column], starts[column + 1] - 1
        while low < high and min_side - (left0[low] + left1[low]) >= tolerance:
            low += 1
        while low < high and min_side - (total - left0[high - 1] - left1[high - 1]) >= tolerance:
            high -= 1
        rough, own0, own1, count = cuts.rough[low:high], left0[low:], left1[low:], high - low
        if gaps[column] <= 2 * min_gap:
            below, above = values[ranks[low]], ranks[low + 1 :]
            for cut in range(len(rough)):
                if below + min_gap >= values[above[cut]]:
                    rough[cut] = _NO_CUT
                    count -= 1
                below = values[above[cut]]
        if count == 0:
            continue
        penalty = best_gain = price * math.log2(count) / total
        least, first, last = _near_the_least(rough)
        if least - _MARGIN > (before / total - penalty) * _BIT:
            continue
        best = -1
        for cut in range(first, last + 1):
            if rough[cut] > least + _MARGIN:
                continue
            # Among many rows all gains may be within the margin. In nats they are at most χ²/W.
            left, imbalance = own0[cut] + own1[cut], own0[cut] * total1 - own1[cut] * total0
            needed = best_gain * _LN2 * total0 * total1 * left * (total - left)
            if imbalance * imbalance < needed or _inside_a_run(rough, own0, own1, cut):
                continue
            after = _information(own0[cut], own1[cut], tolerance)
            after += _information(total0 - own0[cut], total1 - own1[cut], tolerance)
            if (before - after) / total - best_gain > tolerance:
                best, best_gain = low + cut, (before - after) / total
        if best >= 0:
            cuts.entries[column], cuts.gains[column] = best, best_gain - penalty
            left = left0[best] + left1[best]
            split_information = _information(left, total - left, tolerance)
            if split_information >= tolerance:
                cuts.ratios[column] = cuts.gains[column] * total / split_information


@subroutine
def _near_the_least(rough: NDArray[np.int32]) -> tuple[np.int32, np.int64, np.int64]:
    """The least entropy, and the first and last cut near it, by loops that vectorise."""
    least, first, last = np.int32(_NO_CUT), np.int32(_NO_CUT), np.int32(0)
    for cut in range(len(rough)):
        least = rough[cut] if rough[cut] < least else least
    near = np.int32(least + _MARGIN)
    for cut in range(len(rough)):
        as_first = np.int32(cut) if rough[cut] <= near else np.int32(_NO_CUT)
        as_last = np.int32(cut) if rough[cut] <= near else np.int32(0)
        first, last = as_first if as_first < first else first, as_last if as_last > last else last
    return least, np.int64(first), np.int64(last)


@subroutine
def _inside_a_run(rough: NDArray[np.int32], left0: Floats, left1: Floats, cut: int) -> bool:
    """Whether one class fills both sides of a cut. A concave impurity is then no lower there."""
    below, above = cut - 1, cut + 1
    while below >= 0 and rough[below] == _NO_CUT:
        below -= 1
    while above < len(rough) and rough[above] == _NO_CUT:
        above += 1
    if below < 0 or above == len(rough):
        return False
    return left0[below] == left0[above] or left1[below] == left1[above]


@subroutine
def _information(a: float, b: float, negligible: float) -> float:
    """The entropy of two weights in bits, times their sum."""
    total = a + b
    if total < negligible or a == 0 or b == 0:
        return 0.0
    nats = total * math.log(total)
    if a >= negligible:
        nats -= a * math.log(a)
    if b >= negligible:
        nats -= b * math.log(b)
    return nats / _LN2
