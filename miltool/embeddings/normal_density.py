"""WEKA's normal estimator: the mass that a normal curve gives the grid cell of a value.

A feature's grid has as many cells as it has distinct values. Means and deviations are in cells.
"""

import math
from copy import copy
from typing import Self

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtr

from miltool.core.bags import Bags, Floats, Ints
from miltool.core.compiling import kernel, read_only, subroutine
from miltool.core.sorting import SortedColumns

_LONE_WIDTH = 0.01  # for a column with one value
_MEMO_SLOTS = 64


class NormalDensity:
    """From bags, their 0/1 labels, the weight of each of a bag's instances, and the grid."""

    def __init__(self, bags: Bags, y: Ints, weights: Floats, widths: Floats) -> None:
        origin = np.rint(bags[int(weights.argmax())][0] / widths)  # keeps the squares small
        totals, sums, squares = np.zeros((2, 1)), *np.zeros((2, 2, bags.n_features))
        done = 0
        for chunk in bags.chunks() if bags.is_large else [bags]:
            rows = chunk.instances, chunk.offsets, y[done:], weights[done:]
            _add_moments(*rows, widths, origin, totals, sums, squares)
            done += len(chunk)
        means = sums / totals
        self.cell_widths, self.means = widths, origin + means
        self.deviations = np.sqrt(np.maximum(squares / totals - means * means, 1 / 36))

    def log_ratios(self, X: Floats, floor: float) -> Floats:
        """ln(p₁/p₀) for every value, with each p at least `floor`."""
        return self.sums(X, np.arange(len(X) + 1), floor)

    def sums(self, X: Floats, offsets: Ints, floor: float) -> Floats:
        """The log ratios, summed over the rows from each offset to the next."""
        n = X.shape[1]
        if not self.means.shape == self.deviations.shape == (2, n):
            raise ValueError("the density is damaged")
        sums, memo = np.zeros((len(offsets) - 1, n)), np.full((n, _MEMO_SLOTS, 2), np.nan)
        _sum_ratios(read_only(X), offsets, self._curves(), math.log(floor), np.empty(n), memo, sums)
        return sums

    def only(self, features: Ints) -> Self:
        """The density of just these features."""
        part = copy(self)
        vars(part).update({name: array[..., features] for name, array in vars(self).items()})
        return part

    def sums_of_sorted(self, bags: Bags, floor: float) -> Floats:
        """`sums` for the bags that were fitted, with one log ratio for each distinct value."""
        features, values, starts, _, ranks = bags.sorted_columns
        ratios, varying = np.empty(len(values)), np.zeros((len(bags), len(features)))
        curves = self._curves().take(features, axis=1)
        _sum_sorted_ratios(
            values, starts, ranks, bags.offsets, curves, math.log(floor), ratios, varying
        )
        sums = np.zeros((len(bags), bags.n_features))
        sums[:, features] = varying
        return sums

    def _curves(self) -> Floats:
        """For each feature: the cell's width; and for each class the mean, the cell's width in
        deviations, and the log of the mass at the peak."""
        steps = 1 / self.deviations
        log_peaks = np.log(steps / math.sqrt(2 * math.pi))
        return np.ascontiguousarray(np.vstack([self.cell_widths, self.means, steps, log_peaks]))


def residues(constants: Floats, y: Ints, weights: Floats) -> Floats:
    """The log ratio that WEKA's arithmetic gives constant features: 0, or about ±1e-16.

    Summed over a bag it is proportional to the bag's size, and a learner that rescales its columns
    sees that. The paper's SVM rows depend on it.
    """
    if not constants.any():
        return np.zeros(len(constants))
    values, positions = np.unique(_LONE_WIDTH * np.rint(constants / _LONE_WIDTH), False, True)
    masses = []
    for shares in (weights[y == 0], weights[y == 1]):
        offsets = values - np.outer(values, shares).cumsum(axis=1)[:, -1] / shares.cumsum()[-1]
        upper, lower = ((offsets + side * _LONE_WIDTH / 2) / (_LONE_WIDTH / 6) for side in (1, -1))
        masses.append(np.maximum(ndtr(upper) - ndtr(lower), 1e-75))
    return np.log(masses[1] / masses[0]).clip(-1e-15, 1e-15)[positions]


def cell_widths(X: Floats) -> Floats:
    """WEKA's precision: the mean gap between each column's distinct values."""
    widths = np.full(X.shape[1], _LONE_WIDTH)
    varying = np.flatnonzero(np.not_equal(X, X[0]).any(axis=0))
    step = max(8, 2**16 // len(X))  # small enough to stay in the cache
    for start in range(0, len(varying), step):
        columns = varying[start : start + step]
        values = X.T[columns]
        values.sort(axis=1)
        gaps = [np.count_nonzero(row) for row in values[:, 1:] != values[:, :-1]]
        widths[columns] = (values[:, -1] - values[:, 0]) / gaps
    return widths


def sample_cell_widths(columns: SortedColumns, n_features: int, rows: Ints) -> Floats:
    """`cell_widths` of just these rows, without sorting again."""
    seen = np.zeros(len(columns.values), dtype=np.bool_)
    _mark(columns.ranks, rows, seen)
    ranks = seen.nonzero()[0]
    starts = ranks.searchsorted(columns.starts)
    spans = columns.values[ranks[starts[1:] - 1]] - columns.values[ranks[starts[:-1]]]
    varies = spans > 0
    widths = np.full(n_features, _LONE_WIDTH)
    widths[columns.features[varies]] = spans[varies] / (starts[1:] - starts[:-1] - 1)[varies]
    return widths


@kernel
def _mark(ranks: NDArray[np.uint32], rows: Ints, seen: NDArray[np.bool_]) -> None:
    for at in range(len(rows)):
        own = ranks[rows[at]]
        for column in range(len(own)):
            seen[own[column]] = True


@kernel
def _add_moments(
    X: Floats,
    offsets: Ints,
    y: Ints,
    weights: Floats,
    widths: Floats,
    origin: Floats,
    totals: Floats,
    sums: Floats,
    squares: Floats,
) -> None:
    """Each class's weight, and its weighted sums of the values' cells and of their squares."""
    for bag in range(len(offsets) - 1):
        weight, own_sums, own_squares = weights[bag], sums[y[bag]], squares[y[bag]]
        for row in range(offsets[bag], offsets[bag + 1] if weight > 0 else 0):
            totals[y[bag], 0] += weight
            values = X[row]
            for column in range(len(values)):
                cell = np.rint(values[column] / widths[column]) - origin[column]
                own_sums[column] += weight * cell
                own_squares[column] += weight * cell * cell


@kernel
def _sum_ratios(
    X: Floats,
    offsets: Ints,
    curves: Floats,
    floor: float,
    ratios: Floats,
    memo: Floats,
    sums: Floats,
) -> None:
    for bag in range(len(sums)):
        for row in range(offsets[bag], offsets[bag + 1]):
            values, has_failed = X[row], False
            for column in range(len(values)):
                ratios[column] = _series_ratio(values[column], _curve(curves, column), floor)
                has_failed |= math.isnan(ratios[column])
            # The series fails on coarse grids, where the few cells repeat: remember those.
            for column in range(len(values) if has_failed else 0):
                if math.isnan(ratios[column]):
                    cell = np.rint(values[column] / curves[0, column])
                    slot = np.uint64(np.int64(cell) & (_MEMO_SLOTS - 1))
                    if memo[column, slot, 0] != cell:
                        memo[column, slot, 0] = cell
                        memo[column, slot, 1] = _exact_ratio(cell, _curve(curves, column), floor)
                    ratios[column] = memo[column, slot, 1]
            for column in range(len(values)):
                sums[bag, column] += ratios[column]


@kernel
def _sum_sorted_ratios(
    values: Floats,
    starts: Ints,
    ranks: NDArray[np.uint32],
    offsets: Ints,
    curves: Floats,
    floor: float,
    ratios: Floats,
    sums: Floats,
) -> None:
    for column in range(len(starts) - 1):
        own, own_ratios = values[starts[column] : starts[column + 1]], ratios[starts[column] :]
        curve, last_cell, last_ratio = _curve(curves, column), math.nan, 0.0
        for at in range(len(own)):
            own_ratios[at] = _series_ratio(own[at], curve, floor)
        for at in range(len(own)):
            if math.isnan(own_ratios[at]):
                cell = np.rint(own[at] / curve[0])
                if cell != last_cell:
                    last_cell, last_ratio = cell, _exact_ratio(cell, curve, floor)
                own_ratios[at] = last_ratio
    for bag in range(len(sums)):
        for row in range(offsets[bag], offsets[bag + 1]):
            own_ranks, own_sums = ranks[row], sums[bag]
            for column in range(len(own_ranks)):
                own_sums[column] += ratios[own_ranks[column]]


@subroutine
def _curve(curves: Floats, k: int) -> tuple[float, ...]:
    c = curves
    return c[0, k], c[1, k], c[2, k], c[3, k], c[4, k], c[5, k], c[6, k]


@subroutine
def _series_ratio(value: float, curve: tuple[float, ...], floor: float) -> float:
    width, mean0, mean1, step0, step1, log_peak0, log_peak1 = curve
    cell = np.rint(value / width)
    positive = _series_log_mass((cell - mean1) * step1, step1, log_peak1, floor)
    ratio = positive - _series_log_mass((cell - mean0) * step0, step0, log_peak0, floor)
    return 0.0 if (mean0 == mean1) & (step0 == step1) else ratio


@subroutine
def _series_log_mass(z: float, step: float, log_peak: float, floor: float) -> float:
    """`_log_mass` as a power series, which vectorises; NaN where it could be off by 1e-8."""
    zz, hh = z * z, step * step
    series = log_peak - zz / 2 + (zz - 1) * hh * (1 / 24)
    series -= (zz * (zz + 4) - 2) * hh * hh * (1 / 2880)
    series = floor if series < floor else series
    return series if ((zz + 4) * hh < 0.1) & (z < 4.5) & (z > -37) else math.nan


@subroutine
def _exact_ratio(cell: float, curve: tuple[float, ...], floor: float) -> float:
    _, mean0, mean1, step0, step1, _, _ = curve
    positive = _log_mass((cell - mean1) * step1, step1, floor)
    return positive - _log_mass((cell - mean0) * step0, step0, floor)


@subroutine
def _log_mass(z: float, step: float, floor: float) -> float:
    """Of the cell `step` deviations wide around z."""
    # As in WEKA this plain difference is 0 from 8.3σ above the mean, but only from 38σ below it.
    # A more careful formula would not reproduce the paper.
    mass = normal_cdf(z + step / 2) - normal_cdf(z - step / 2) if z - step / 2 < 9 else 0.0
    log = math.log(mass) if mass > 0 else floor
    return floor if log < floor else log


@subroutine
def normal_cdf(z: float) -> float:
    tail = 0.5 * math.erfc(abs(z) * math.sqrt(0.5))
    return 1 - tail if z > 0 else tail
