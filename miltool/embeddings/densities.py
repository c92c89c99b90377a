"""Binned and kernel estimates of each feature's distribution in two classes, for `CCLLR`.

Each estimator is fitted as it is constructed, from instances X of shape (n_instances, n_features),
their 0/1 labels and their weights. Its `log_ratios` gives ln(p₁/p₀) for every value of new
instances, where p₁ and p₀ are the value's probabilities in the two classes, each at least `floor`.

`CCLLR` is the transformer that replaces each value by this log likelihood ratio. `numba_kernel`
compiles a function with Numba, and `numba_subroutine` lets compiled functions call one.
"""

import math
from functools import cache

import numpy as np
from scipy.special import ndtr

from miltool.core.bags import Floats, Ints
from miltool.core.compiling import numba_kernel, numba_subroutine
from miltool.embeddings.normal_density import cell_widths, normal_cdf

_ROWS_PER_STD, _MAX_Z = 128, 4.5  # the resolution and the range of `_cdf_table`


class BinnedDensity:
    """Histograms of equal width or equal frequency, weighted and with Laplace's correction.

    For each feature, `cuts` holds the edges between its bins, and `masses` their probabilities in
    the two classes, of shape (n_bins, 2). A value on an edge is in the lower bin.
    """

    def __init__(self, X: Floats, y: Ints, weights: Floats, bins: int, equal_width: bool) -> None:
        self.cuts, self.masses = [], []
        steps = np.arange(1, bins)
        for values in X.T:
            low, high = values.min(), values.max()
            if equal_width:
                cuts = low + steps * ((high - low) / bins)
            else:
                cuts = np.quantile(values, steps / bins)
            cuts = np.unique(cuts[cuts < high])
            slots = 2 * np.searchsorted(cuts, values) + y  # one for each pair of a bin and a class
            counts = 1 + np.bincount(slots, weights, minlength=2 * len(cuts) + 2).reshape(-1, 2)
            self.cuts.append(cuts)
            self.masses.append(counts / counts.sum(axis=0))

    def log_ratios(self, X: Floats, floor: float) -> Floats:
        """Return the log likelihood ratio of every value, in the shape of X."""
        columns = []
        for values, cuts, masses in zip(X.T, self.cuts, self.masses, strict=True):
            negative, positive = np.log(np.maximum(masses, floor)).T
            columns.append((positive - negative)[np.searchsorted(cuts, values)])
        return np.column_stack(columns)


class KernelDensity:
    """WEKA's kernel estimator: a narrow normal curve on each grid cell that holds a value.

    A feature's values are rounded to multiples of its cell width, the mean gap between its distinct
    values. `cells[feature][c]` has two rows: the cells that class c occupies, and their weights.
    """

    def __init__(self, X: Floats, y: Ints, weights: Floats) -> None:
        self.cell_widths = np.maximum(cell_widths(X), 1e-6)  # a floor, as values are divided by it
        self.cells = [
            [_occupied_cells(values[y == c] / width, weights[y == c]) for c in (0, 1)]
            for values, width in zip(X.T, self.cell_widths, strict=True)
        ]

    def log_ratios(self, X: Floats, floor: float) -> Floats:
        """Return the log likelihood ratio of every value, in the shape of X."""
        columns = []
        for values, width, by_class in zip(X.T, self.cell_widths, self.cells, strict=True):
            distinct, positions = np.unique(values / width, return_inverse=True)
            p = np.empty((2, len(distinct)))
            for cells, out in zip(by_class, p, strict=True):
                _kernel_probabilities(distinct, cells, cells[1].cumsum()[-1], _cdf_table(), out)
            negative, positive = np.log(np.maximum(p, floor))
            columns.append((positive - negative)[positions])
        return np.column_stack(columns)


def _occupied_cells(values: Floats, weights: Floats) -> Floats:
    """Return two rows: the cells that hold a value, in ascending order, and their weights."""
    cells, positions = np.unique(np.rint(values), return_inverse=True)
    return np.array([cells, np.bincount(positions, weights)])


@cache
def _cdf_table() -> Floats:
    """Return four Taylor coefficients of the normal distribution function at evenly spaced z.

    The coefficients are for a distance from z in units of the table's spacing. The cubic that they
    give is good to 1e-11.
    """
    z = np.arange(2 * _MAX_Z * _ROWS_PER_STD + 1) / _ROWS_PER_STD - _MAX_Z
    pdf = np.exp(-z * z / 2) / math.sqrt(2 * math.pi)
    terms = np.column_stack([ndtr(z), pdf, -z * pdf / 2, (z * z - 1) * pdf / 6])
    return terms / _ROWS_PER_STD ** np.arange(4)


@numba_subroutine
def _cdf(z: float, table: Floats, bandwidth: float) -> float:
    """Return the normal distribution function at z, from `_cdf_table()` where that is worthwhile.

    If the kernel's `bandwidth` is under one cell, the function is computed exactly. The caller's
    sums then have few terms, and must round as WEKA's do.
    """
    if bandwidth < 1 or not -_MAX_Z < z < _MAX_Z:
        return normal_cdf(z)
    position = (z + _MAX_Z) * _ROWS_PER_STD
    row, dx = np.uint64(np.int64(np.rint(position))), position - np.rint(position)
    return table[row, 0] + dx * (table[row, 1] + dx * (table[row, 2] + dx * table[row, 3]))


@numba_kernel
def _kernel_probabilities(
    queries: Floats, occupied: Floats, total: float, table: Floats, out: Floats
) -> None:
    """Write to `out` the probability of the cell-wide interval around each query.

    `queries` are ascending and in units of cells, `occupied` comes from `_occupied_cells`, `total`
    is the sum of its weights, and `table` is `_cdf_table()`. As in WEKA, each sum runs up and then
    down from the query, until the unvisited cells could add less than 1% to it. Neighbouring cells
    share an edge, at which the distribution function is computed only once.
    """
    if occupied.shape[0] != 2 or occupied.shape[1] == 0:
        raise ValueError("the density is damaged")
    cells, weights = occupied[0], occupied[1]
    bandwidth = max((cells[-1] - cells[0]) / math.sqrt(total), 1 / 6)  # WEKA's rule, in cells
    above = 0  # the index of the first cell that is not below the query
    for query in range(len(queries)):
        while above < len(cells) and cells[above] < queries[query]:
            above += 1
        weighted_sum, unvisited = 0.0, total
        for step in (1, -1):
            i = above if step == 1 else above - 1
            edge, cdf_at_edge = np.nan, 0.0
            while 0 <= i < len(cells):
                if cells[i] - step / 2 != edge:
                    z = (cells[i] - step / 2 - queries[query]) / bandwidth
                    cdf_at_edge = _cdf(z, table, bandwidth)
                edge = cells[i] + step / 2
                cdf = _cdf((edge - queries[query]) / bandwidth, table, bandwidth)
                term, cdf_at_edge = abs(cdf - cdf_at_edge), cdf
                weighted_sum += weights[i] * term
                unvisited -= weights[i]
                if term * unvisited < 0.01 * weighted_sum:
                    break
                i += step
        out[query] = weighted_sum / total
