"""WEKA's normal estimator of each feature's distribution in two classes, for `CCLLR`.

A feature's values are rounded to a grid, whose *cell width* is the mean gap between its distinct
values. A value's probability in a class is the mass that the class's normal curve gives to the
value's cell. Means and standard deviations are in units of cells, and a *step* is the width of a
cell in standard deviations. A *log ratio* is ln(p₁/p₀), for the probabilities in classes 1 and 0.

The log of a mass comes from a power series, which is fast, and from the exact formula only where
the series is not accurate enough.

`CCLLR` is the embedding of a bag by its summed log ratios. Bag i has the rows from `offsets[i]` to
`offsets[i + 1]`, and bags that are too large for memory (`is_large`) are read in `chunks`.
`read_only` gives a view for which numba need not compile again. `@numba_kernel` compiles a function
with numba, and `@numba_subroutine` lets kernels call one. `params` is the array of
`NormalDensity._packed_parameters`.

The *presorted columns*, `SortedColumns`, are the non-constant columns, whose indices are
`features`. The distinct values of column k, ascending, are `values[starts[k]:starts[k + 1]]`, and
row i has the value `values[ranks[i, k]]` there.
"""

import math
from copy import copy
from typing import Self

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtr

from miltool.core.bags import Bags, Floats, Ints
from miltool.core.compiling import numba_kernel, numba_subroutine, read_only
from miltool.core.sorting import SortedColumns

_DEFAULT_WIDTH = 0.01  # the cell width of a column with only one value
_CACHE_SLOTS = 64  # exact log ratios remembered for each feature; a power of two


class NormalDensity:
    """A normal curve for each feature in each of two classes, fitted as it is constructed.

    y holds the bags' 0/1 labels, `weights` the weight of one instance of each bag, and `widths`
    each feature's cell width. `means` and `deviations` have shape (2, n_features). As in WEKA, a
    standard deviation is at least a sixth of a cell.
    """

    def __init__(self, bags: Bags, y: Ints, weights: Floats, widths: Floats) -> None:
        origin = np.rint(bags[int(weights.argmax())][0] / widths)  # keeps the squares small
        sums, squares = np.zeros((2, 2, bags.n_features))
        totals, start = np.zeros((2, 1)), 0
        for chunk in bags.chunks() if bags.is_large else [bags]:
            X, labels, w = chunk.instances, y[start:], weights[start:]
            _add_moments(X, chunk.offsets, labels, w, widths, origin, totals, sums, squares)
            start += len(chunk)
        means = sums / totals
        self.cell_widths, self.means = widths, origin + means
        self.deviations = np.sqrt(np.maximum(squares / totals - means * means, 1 / 36))

    def log_ratios(self, X: Floats, floor: float) -> Floats:
        """Return the log ratio of every value of X, with each probability at least `floor`."""
        return self.summed_log_ratios(X, np.arange(len(X) + 1), floor)

    def summed_log_ratios(self, X: Floats, offsets: Ints, floor: float) -> Floats:
        """Return the log ratios summed from each offset to the next: (n_bags, n_features)."""
        n_features = X.shape[1]
        if not self.means.shape == self.deviations.shape == (2, n_features):
            raise ValueError("the density is damaged")
        sums, scratch = np.zeros((len(offsets) - 1, n_features)), np.empty(n_features)
        params, cache = self._packed_parameters(), np.full((n_features, _CACHE_SLOTS, 2), np.nan)
        _sum_ratios(read_only(X), offsets, params, math.log(floor), scratch, cache, sums)
        return sums

    def for_features(self, features: Ints) -> Self:
        """Return the density of just these features."""
        subset = copy(self)
        vars(subset).update({name: array[..., features] for name, array in vars(self).items()})
        return subset

    def summed_training_log_ratios(self, bags: Bags, floor: float) -> Floats:
        """Return `summed_log_ratios` of the training bags, from their presorted columns.

        Each distinct value's log ratio is computed once. A constant feature gets 0.
        """
        features, values, starts, _min_steps, ranks = bags.sorted_columns
        ratios, varying = np.empty(len(values)), np.zeros((len(bags), len(features)))
        params, log_floor = self._packed_parameters().take(features, axis=1), math.log(floor)
        _sum_sorted_ratios(values, starts, ranks, bags.offsets, params, log_floor, ratios, varying)
        sums = np.zeros((len(bags), bags.n_features))
        sums[:, features] = varying
        return sums

    def _packed_parameters(self) -> Floats:
        """Return the parameters that the kernels take, of shape (7, n_features).

        The rows are the cell width, and then, for class 0 and class 1, the means, the steps, and
        the logs of the mass at the peak.
        """
        steps = 1 / self.deviations
        log_peaks = np.log(steps / math.sqrt(2 * math.pi))
        return np.ascontiguousarray(np.vstack([self.cell_widths, self.means, steps, log_peaks]))


def rounding_residues(constants: Floats, y: Ints, weights: Floats) -> Floats:
    """Return the log ratio that WEKA's rounding gives each constant feature: 0, or about ±1e-16.

    `constants` holds the value of each constant feature, and 0 for the others; y and `weights` are
    by instance. Summed over a bag, the residue is proportional to the bag's size, and a learner
    that rescales its columns sees that. The MICCLLR paper's results for SVMs depend on it.

    The sums are made by `cumsum`, which adds in order and so rounds as a plain loop does.
    """
    if not constants.any():
        return np.zeros(len(constants))
    width = _DEFAULT_WIDTH
    values, positions = np.unique(width * np.rint(constants / width), return_inverse=True)
    masses = []
    for class_weights in (weights[y == 0], weights[y == 1]):
        means = np.outer(values, class_weights).cumsum(axis=1)[:, -1] / class_weights.cumsum()[-1]
        errors = values - means
        upper, lower = ((errors + side * width / 2) / (width / 6) for side in (1, -1))
        masses.append(np.maximum(ndtr(upper) - ndtr(lower), 1e-75))  # keeps the log finite
    return np.log(masses[1] / masses[0]).clip(-1e-15, 1e-15)[positions]


def cell_widths(X: Floats) -> Floats:
    """Return the mean gap between each column's distinct values, which WEKA calls its precision."""
    widths = np.full(X.shape[1], _DEFAULT_WIDTH)
    varying = np.flatnonzero(np.not_equal(X, X[0]).any(axis=0))
    batch_size = max(8, 2**16 // len(X))  # columns at a time, few enough for the CPU cache
    for start in range(0, len(varying), batch_size):
        columns = varying[start : start + batch_size]
        values = X.T[columns]
        values.sort(axis=1)
        n_gaps = [np.count_nonzero(row) for row in values[:, 1:] != values[:, :-1]]
        widths[columns] = (values[:, -1] - values[:, 0]) / n_gaps
    return widths


def sample_cell_widths(columns: SortedColumns, n_features: int, rows: Ints) -> Floats:
    """Return `cell_widths` of just these rows, from presorted columns and without sorting again."""
    seen = np.zeros(len(columns.values), dtype=np.bool_)
    _mark_seen(columns.ranks, rows, seen)
    ranks = seen.nonzero()[0]
    starts = ranks.searchsorted(columns.starts)
    spans = columns.values[ranks[starts[1:] - 1]] - columns.values[ranks[starts[:-1]]]
    varies = spans > 0
    widths = np.full(n_features, _DEFAULT_WIDTH)
    widths[columns.features[varies]] = spans[varies] / (starts[1:] - starts[:-1] - 1)[varies]
    return widths


@numba_kernel
def _mark_seen(ranks: NDArray[np.uint32], rows: Ints, seen: NDArray[np.bool_]) -> None:
    """Set `seen` for every distinct value that occurs in these rows."""
    for i in range(len(rows)):
        row_ranks = ranks[rows[i]]
        for column in range(len(row_ranks)):
            seen[row_ranks[column]] = True


@numba_kernel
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
    """Add the bags' instances to each class's total weight, and to its weighted sums and squares.

    y and `weights` are by bag. The sums, of shape (2, n_features), are taken of each value's cell
    number minus `origin`.
    """
    for bag in range(len(offsets) - 1):
        weight, class_sums, class_squares = weights[bag], sums[y[bag]], squares[y[bag]]
        for row in range(offsets[bag], offsets[bag + 1] if weight > 0 else 0):
            totals[y[bag], 0] += weight
            values = X[row]
            for column in range(len(values)):
                cell = np.rint(values[column] / widths[column]) - origin[column]
                class_sums[column] += weight * cell
                class_squares[column] += weight * cell * cell


@numba_kernel
def _sum_ratios(
    X: Floats,
    offsets: Ints,
    params: Floats,
    log_floor: float,
    ratios: Floats,
    cache: Floats,
    sums: Floats,
) -> None:
    """Add each bag's log ratios to its row of `sums`, of shape (n_bags, n_features).

    `ratios` is scratch space for one instance. `cache`, of shape (n_features, _CACHE_SLOTS, 2),
    starts as NaN, and keeps pairs of a cell and its exact log ratio. It pays because the series
    fails on coarse grids, where the same few cells recur.
    """
    for bag in range(len(sums)):
        for row in range(offsets[bag], offsets[bag + 1]):
            values, has_failed = X[row], False
            for j in range(len(values)):
                ratios[j] = _series_ratio(values[j], _params_at(params, j), log_floor)
                has_failed |= math.isnan(ratios[j])
            for j in range(len(values) if has_failed else 0):
                if math.isnan(ratios[j]):
                    cell = np.rint(values[j] / params[0, j])
                    slot = np.uint64(np.int64(cell) & (_CACHE_SLOTS - 1))
                    if cache[j, slot, 0] != cell:
                        cache[j, slot, 0] = cell
                        cache[j, slot, 1] = _exact_ratio(cell, _params_at(params, j), log_floor)
                    ratios[j] = cache[j, slot, 1]
            for j in range(len(values)):
                sums[bag, j] += ratios[j]


@numba_kernel
def _sum_sorted_ratios(
    values: Floats,
    starts: Ints,
    ranks: NDArray[np.uint32],
    offsets: Ints,
    params: Floats,
    log_floor: float,
    ratios: Floats,
    sums: Floats,
) -> None:
    """Write the log ratio of each distinct value to `ratios`, and add them up by bag in `sums`.

    `values`, `starts` and `ranks` are those of the `SortedColumns`, and `p` one column's
    parameters.
    """
    for column in range(len(starts) - 1):
        distinct, results = values[starts[column] : starts[column + 1]], ratios[starts[column] :]
        p, last_cell, last_ratio = _params_at(params, column), math.nan, 0.0
        for i in range(len(distinct)):
            results[i] = _series_ratio(distinct[i], p, log_floor)
        for i in range(len(distinct)):
            if math.isnan(results[i]):
                cell = np.rint(distinct[i] / p[0])
                if cell != last_cell:
                    last_cell, last_ratio = cell, _exact_ratio(cell, p, log_floor)
                results[i] = last_ratio
    for bag in range(len(sums)):
        for row in range(offsets[bag], offsets[bag + 1]):
            row_ranks, bag_sums = ranks[row], sums[bag]
            for column in range(len(row_ranks)):
                bag_sums[column] += ratios[row_ranks[column]]


@numba_subroutine
def _params_at(params: Floats, k: int) -> tuple[float, ...]:
    """Return column k of the packed parameters as a tuple."""
    c = params
    return c[0, k], c[1, k], c[2, k], c[3, k], c[4, k], c[5, k], c[6, k]


@numba_subroutine
def _series_ratio(value: float, column_params: tuple[float, ...], log_floor: float) -> float:
    """Return a value's log ratio by the power series, or NaN where that is not accurate."""
    width, mean0, mean1, step0, step1, log_peak0, log_peak1 = column_params
    cell = np.rint(value / width)
    log_p1 = _series_log_mass((cell - mean1) * step1, step1, log_peak1, log_floor)
    ratio = log_p1 - _series_log_mass((cell - mean0) * step0, step0, log_peak0, log_floor)
    return 0.0 if (mean0 == mean1) & (step0 == step1) else ratio


@numba_subroutine
def _series_log_mass(z: float, step: float, log_peak: float, log_floor: float) -> float:
    """Return `_log_mass` by a power series, which vectorises; NaN where it could be off by 1e-8.

    The limits on z keep to the range in which the rounding of `_log_mass` does not matter.
    """
    z2, step2 = z * z, step * step
    series = log_peak - z2 / 2 + (z2 - 1) * step2 * (1 / 24)
    series -= (z2 * (z2 + 4) - 2) * step2 * step2 * (1 / 2880)
    series = log_floor if series < log_floor else series
    return series if ((z2 + 4) * step2 < 0.1) & (z < 4.5) & (z > -37) else math.nan


@numba_subroutine
def _exact_ratio(cell: float, column_params: tuple[float, ...], log_floor: float) -> float:
    """Return a cell's log ratio by the exact formula."""
    _, mean0, mean1, step0, step1, _, _ = column_params  # without the width and the log peaks
    log_p1 = _log_mass((cell - mean1) * step1, step1, log_floor)
    return log_p1 - _log_mass((cell - mean0) * step0, step0, log_floor)


@numba_subroutine
def _log_mass(z: float, step: float, log_floor: float) -> float:
    """Return the log of the standard normal's mass in a cell `step` wide around z, with a floor.

    The mass is a plain difference, as in WEKA. It rounds to 0 from 8.3σ above the mean, but only
    from 38σ below it. A more careful formula would not reproduce the MICCLLR paper's tables.
    """
    mass = normal_cdf(z + step / 2) - normal_cdf(z - step / 2) if z - step / 2 < 9 else 0.0
    log_mass = math.log(mass) if mass > 0 else log_floor
    return log_floor if log_mass < log_floor else log_mass


@numba_subroutine
def normal_cdf(z: float) -> float:
    """Return the standard normal distribution function at z, inside a compiled kernel."""
    tail = 0.5 * math.erfc(abs(z) * math.sqrt(0.5))
    return 1 - tail if z > 0 else tail
