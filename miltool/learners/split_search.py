"""The search for each column's split with the most information gain, for C4.5 and the stump.

A *cut* is a candidate threshold between two neighbouring values of a column, and is identified by
its entry in the node's cumulative class `Histogram`. There are two classes: `left0` and `left1` are
their weights to the left of a cut, and `total0` and `total1` their weights in the node.

Logarithms are the main cost. So every cut first gets an approximate entropy, many cuts at once, and
only those near their column's minimum get an exact one.

A `Histogram` has an entry for each value that occurs in the node. Column k's entries run from
`starts[k]` to `starts[k + 1]`, and `ranks` has each entry's index in the sorted distinct values of
all columns, the `values` of a `SortedColumns`. That object's `features` are the columns that are
not constant, and its `min_steps` the least gap between two values of each. `numba_subroutine` and
`fastmath_subroutine` let Numba's compiled code call a function, the second with inexact but fast
arithmetic.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import entr

from miltool.core.bags import Floats, Ints
from miltool.core.compiling import fastmath_subroutine, numba_subroutine
from miltool.core.sorting import SortedColumns
from miltool.learners.histograms import Histogram, UInts

Float32s = NDArray[np.float32]
Int32s = NDArray[np.int32]
UInt8s = NDArray[np.uint8]
_LN2 = math.log(2)
_ONE_BIT = 2**24  # an entropy of 1 bit as a fixed-point integer, whose minima vectorise
_APPROX_ERROR = _ONE_BIT // 5000  # over twice the largest error of an approximate entropy
_NO_CUT = 2**30  # the approximate entropy of a cut that is not allowed
_BLOCK = 2048  # the cuts that are approximated at a time, few enough to stay in the cache
_MANY_CLOSE = 255  # the highest count of close values that a byte holds
_TINY = np.float32(1e-12)  # the least weight to divide by

# The entropy of a class fraction p is within 8e-5 bits of a polynomial in t = 4·√(p(1 − p)) − 1.
_T = np.cos(np.linspace(0, np.pi, 200))  # the values of t at which it is fitted
_P = (1 - np.sqrt(1 - (_T + 1) ** 2 / 4)) / 2  # the p of each
_POLYNOMIAL = np.polyfit(_T, (entr(_P) + entr(1 - _P)) / _LN2, 9).astype(np.float32)


class CutRules(NamedTuple):
    """The constraints on the cuts.

    Attributes
    ----------
    tolerance : float
        A later cut displaces an earlier one only if its gain is higher by more than this.
    min_weight : float
        The least weight on each side of a cut.
    min_gap : float
        The values on the two sides of a cut must differ by more than this.
    mdl_factor : float
        Choosing among K cuts costs `mdl_factor` · log₂K bits, the minimum description length
        penalty.
    """

    tolerance: float
    min_weight: float
    min_gap: float
    mdl_factor: float


class BestCuts(NamedTuple):
    """The best cut of each column, and the scratch arrays of the search.

    Attributes
    ----------
    entries : ndarray of shape (n_columns,)
        The histogram entry of the best cut, or −1 if no cut gains more than the penalty.
    gains : ndarray of shape (n_columns,)
        Its information gain in bits, less the penalty.
    gain_ratios : ndarray of shape (n_columns,)
        That gain divided by the entropy of the two sides' weights.
    fractions : ndarray of shape (2, _BLOCK)
        Scratch space for `left0` and `left1` as float32 fractions of the node's weight.
    approx : ndarray of shape (n_values,)
        Scratch space for the approximate entropy of each cut.
    n_close : ndarray of shape (n_values,)
        What `count_close_values` wrote, which a search with a `min_gap` needs.
    """

    entries: Ints
    gains: Floats
    gain_ratios: Floats
    fractions: Float32s
    approx: Int32s
    n_close: UInt8s


def empty_cuts(columns: SortedColumns) -> BestCuts:
    """Allocate the arrays that the search fills."""
    n, size = len(columns.features), len(columns.values)
    fractions, approx = np.empty((2, _BLOCK), dtype=np.float32), np.empty(size, dtype=np.int32)
    entries, n_close = np.empty(n, dtype=np.intp), np.empty(size, dtype=np.uint8)
    return BestCuts(entries, np.empty(n), np.empty(n), fractions, approx, n_close)


@fastmath_subroutine
def _approximate_entropies(
    left0: Floats, left1: Floats, total0: float, total1: float, fractions: Float32s, approx: Int32s
) -> None:
    """Write to `approx` each cut's class entropy given the side, computed without logarithms."""
    scale, fractions0, fractions1 = 1 / (total0 + total1), fractions[0], fractions[1]
    all0, all1 = np.float32(total0 * scale), np.float32(total1 * scale)
    for cut in range(len(approx)):  # a loop without doubles takes twice as many cuts at once
        fractions0[cut], fractions1[cut] = left0[cut] * scale, left1[cut] * scale
    for cut in range(len(approx)):
        a, b = fractions0[cut], fractions1[cut]
        entropy = _approx_weighted_entropy(a, b) + _approx_weighted_entropy(all0 - a, all1 - b)
        approx[cut] = np.int32(entropy * np.float32(_ONE_BIT))


@fastmath_subroutine
def _approx_weighted_entropy(a: np.float32, b: np.float32) -> np.float32:
    """Approximate `_weighted_entropy` of the two weights by the polynomial."""
    total = a + b if a + b > _TINY else _TINY
    t = np.float32(4) * math.sqrt(abs(a * b)) / total - np.float32(1)
    t = t if t < np.float32(1) else np.float32(1)
    odd, even = _POLYNOMIAL[0], _POLYNOMIAL[1]
    for k in range(2, 10, 2):  # two short chains of products run faster than a long one
        odd, even = odd * (t * t) + _POLYNOMIAL[k], even * (t * t) + _POLYNOMIAL[k + 1]
    return total * (odd * t + even)


@numba_subroutine
def find_best_cuts(columns: SortedColumns, hist: Histogram, rules: CutRules, out: BestCuts) -> None:
    """Write each column's best cut to `out`.

    `before` and `after` are the weighted entropies of the node and of its two sides.

    A column's cuts from `low` up to `high` leave enough weight on each side; `below0` and `below1`
    are `left0` and `left1` from `low` on. An exact entropy is skipped if the cut cannot beat
    `best_gain`, which spares most of them where all gains are smaller than the approximation's
    error. The two reasons to skip are joined by `|`, since a branch on each would be mispredicted.
    """
    values, min_steps = columns.values, columns.min_steps
    starts, ranks, left0, left1 = hist
    tolerance, min_weight, min_gap, mdl_factor = rules
    total0, total1 = left0[starts[1] - 1], left1[starts[1] - 1]  # the first column's last entry
    total, before = total0 + total1, _weighted_entropy(total0, total1, tolerance)
    for offset in range(0, starts[len(min_steps)], _BLOCK):
        block = out.approx[: starts[len(min_steps)]][offset : offset + _BLOCK]
        _approximate_entropies(left0[offset:], left1[offset:], total0, total1, out.fractions, block)
    for column in range(len(min_steps)):
        out.entries[column], out.gains[column], out.gain_ratios[column] = -1, 0.0, 0.0
        low, high = starts[column], starts[column + 1] - 1
        while low < high and min_weight - (left0[low] + left1[low]) >= tolerance:
            low += 1
        while low < high and min_weight - (total - left0[high - 1] - left1[high - 1]) >= tolerance:
            high -= 1
        approx, below0, below1, n_cuts = out.approx[low:high], left0[low:], left1[low:], high - low
        if min_steps[column] <= 2 * min_gap:  # some values may be too close to cut between
            n_cuts -= _forbid_close_cuts(values, ranks[low:], out.n_close, min_gap, approx)
        if n_cuts == 0:
            continue
        penalty = best_gain = mdl_factor * math.log2(n_cuts) / total
        minimum, first, last = _find_near_minimum(approx)
        if minimum - _APPROX_ERROR > (before / total - penalty) * _ONE_BIT:
            continue
        best = -1
        for cut in range(first, last + 1):
            is_hopeless = _max_gain(below0[cut], below1[cut], total0, total1) < best_gain
            if is_hopeless | (approx[cut] > minimum + _APPROX_ERROR):
                continue
            if _is_inside_one_class(approx, below0, below1, cut):
                continue
            after = _weighted_entropy(below0[cut], below1[cut], tolerance)
            after += _weighted_entropy(total0 - below0[cut], total1 - below1[cut], tolerance)
            if (before - after) / total - best_gain > tolerance:
                best, best_gain = low + cut, (before - after) / total
        if best >= 0:
            out.entries[column], out.gains[column] = best, best_gain - penalty
            left = left0[best] + left1[best]
            split_information = _weighted_entropy(left, total - left, tolerance)
            if split_information >= tolerance:
                out.gain_ratios[column] = out.gains[column] * total / split_information


@numba_subroutine
def count_close_values(columns: SortedColumns, min_gap: float, n_close: UInt8s) -> None:
    """Write to `n_close` how many values of its column lie at most `min_gap` above each value."""
    values, starts = columns.values, columns.starts
    for column in range(len(columns.min_steps)):
        if columns.min_steps[column] <= 2 * min_gap:  # the search asks about no other column
            last = starts[column]
            for rank in range(starts[column], starts[column + 1]):
                while last + 1 < starts[column + 1] and values[rank] + min_gap >= values[last + 1]:
                    last += 1
                n_close[rank] = min(last - rank, _MANY_CLOSE)


@numba_subroutine
def _forbid_close_cuts(
    values: Floats, ranks: UInts, n_close: UInt8s, min_gap: float, approx: Int32s
) -> int:
    """Mark in `approx` the cuts between values that are too close, and return their number.

    The counts in `n_close` stay in the cache, where the values of many rows would not.
    """
    n_forbidden, upper_ranks = 0, ranks[1:]
    for cut in range(len(approx)):
        lower, upper = ranks[cut], upper_ranks[cut]
        is_close = upper - lower <= n_close[lower]
        if n_close[lower] == _MANY_CLOSE:
            is_close = values[lower] + min_gap >= values[upper]
        approx[cut] += is_close * (_NO_CUT - approx[cut])  # no branch, as none could be predicted
        n_forbidden += is_close
    return n_forbidden


@numba_subroutine
def _max_gain(left0: float, left1: float, total0: float, total1: float) -> float:
    """Return an upper bound of a cut's gain in bits, which is tight for a cut near chance.

    In nats, the gain is the mean of (1 + x)·log(1 + x) − x over the four pairs of a side and a
    class, where x is the relative excess of the pair's weight over that expected by chance. That
    mean is at most the mean of x², and at most that of x²/2 − x³/6 + x⁴/3. The mean of each power
    is a product of a sum over the sides and a sum over the classes.
    """
    total, left = total0 + total1, left0 + left1
    excess = left0 * total1 - left1 * total0
    a, b, c, d = excess / left, excess / (total - left), 1 / total0, 1 / total1
    squares = (a + b) * (c + d)
    cubes = (a * a - b * b) * (c * c - d * d)
    fourths = (a * a * a + b * b * b) * (c * c * c + d * d * d)
    series = squares / 2 - cubes * (1 / 6) + fourths * (1 / 3)
    return min(excess * squares, excess * series) * (1 / (total**2 * _LN2))


@numba_subroutine
def _find_near_minimum(approx: Int32s) -> tuple[np.int32, np.int64, np.int64]:
    """Return the least entropy, and the first and last cut near it, by loops that vectorise."""
    minimum, first, last = np.int32(_NO_CUT), np.int32(_NO_CUT), np.int32(0)
    for cut in range(len(approx)):
        minimum = approx[cut] if approx[cut] < minimum else minimum
    limit = np.int32(minimum + _APPROX_ERROR)
    for cut in range(len(approx)):
        as_first = np.int32(cut) if approx[cut] <= limit else np.int32(_NO_CUT)
        as_last = np.int32(cut) if approx[cut] <= limit else np.int32(0)
        first = as_first if as_first < first else first
        last = as_last if as_last > last else last
    return minimum, np.int64(first), np.int64(last)


@numba_subroutine
def _is_inside_one_class(approx: Int32s, left0: Floats, left1: Floats, cut: int) -> bool:
    """Return whether all rows between the cuts before and after this one are of one class.

    Entropy is concave, so one of those two neighbouring cuts is then at least as good as this one.
    """
    below, above = cut - 1, cut + 1
    while below >= 0 and approx[below] == _NO_CUT:
        below -= 1
    while above < len(approx) and approx[above] == _NO_CUT:
        above += 1
    if below < 0 or above == len(approx):
        return False
    return left0[below] == left0[above] or left1[below] == left1[above]


@numba_subroutine
def _weighted_entropy(a: float, b: float, negligible: float) -> float:
    """Return the entropy of two weights in bits, times their sum."""
    total = a + b
    if total < negligible or a == 0 or b == 0:
        return 0.0
    nats = total * math.log(total)
    if a >= negligible:
        nats -= a * math.log(a)
    if b >= negligible:
        nats -= b * math.log(b)
    return nats / _LN2
