"""Binned and kernel estimates of each feature's distribution in the two classes.

Each class is made from instances X of shape (n, n_features), their 0/1 labels and their weights.
`log_ratios` gives ln(p₁/p₀) for every value of new instances, with each p at least `floor`.
"""

import math
from functools import cache

import numpy as np
from scipy.special import ndtr

from miltool.core.bags import Floats, Ints
from miltool.core.compiling import kernel, subroutine
from miltool.embeddings.normal_density import cell_widths, normal_cdf

_STEPS, _REACH = 128, 4.5  # of the table of the normal curve: per deviation, and in deviations


class BinnedDensity:
    """Weighted frequencies of bins, with Laplace's correction. A cut is in the lower bin."""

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
            cells = 2 * np.searchsorted(cuts, values) + y
            counts = 1 + np.bincount(cells, weights, minlength=2 * len(cuts) + 2).reshape(-1, 2)
            self.cuts.append(cuts)
            self.masses.append(counts / counts.sum(axis=0))

    def log_ratios(self, X: Floats, floor: float) -> Floats:
        columns = []
        for values, cuts, masses in zip(X.T, self.cuts, self.masses, strict=True):
            negative, positive = np.log(np.maximum(masses, floor)).T
            columns.append((positive - negative)[np.searchsorted(cuts, values)])
        return np.column_stack(columns)


class KernelDensity:
    """WEKA's kernel estimator: a narrow normal curve on each grid cell that holds a value."""

    def __init__(self, X: Floats, y: Ints, weights: Floats) -> None:
        self.cell_widths = np.maximum(cell_widths(X), 1e-6)
        self.cells = [
            [_occupied_cells(values[y == c] / width, weights[y == c]) for c in (0, 1)]
            for values, width in zip(X.T, self.cell_widths, strict=True)
        ]

    def log_ratios(self, X: Floats, floor: float) -> Floats:
        columns = []
        for values, width, by_class in zip(X.T, self.cell_widths, self.cells, strict=True):
            distinct, positions = np.unique(values / width, return_inverse=True)
            masses = np.empty((2, len(distinct)))
            for cells, own in zip(by_class, masses, strict=True):
                _kernel_masses(distinct, cells, cells[1].cumsum()[-1], _cdf_table(), own)
            negative, positive = np.log(np.maximum(masses, floor))
            columns.append((positive - negative)[positions])
        return np.column_stack(columns)


def _occupied_cells(values: Floats, weights: Floats) -> Floats:
    """Two rows: the cells that hold a value, in ascending order, and their weights."""
    cells, positions = np.unique(np.rint(values), return_inverse=True)
    return np.array([cells, np.bincount(positions, weights)])


@cache
def _cdf_table() -> Floats:
    """Taylor's coefficients of the normal distribution function, good to 1e-11 between rows."""
    z = np.arange(2 * _REACH * _STEPS + 1) / _STEPS - _REACH
    slope = np.exp(-z * z / 2) / math.sqrt(2 * math.pi)
    terms = np.column_stack([ndtr(z), slope, -z * slope / 2, (z * z - 1) * slope / 6])
    return terms / _STEPS ** np.arange(4)


@subroutine
def _cdf(z: float, table: Floats, width: float) -> float:
    if width < 1 or not -_REACH < z < _REACH:  # narrow curves take few terms, and round as WEKA's
        return normal_cdf(z)
    place = (z + _REACH) * _STEPS
    row, rest = np.uint64(np.int64(np.rint(place))), place - np.rint(place)
    return table[row, 0] + rest * (table[row, 1] + rest * (table[row, 2] + rest * table[row, 3]))


@kernel
def _kernel_masses(
    queries: Floats, occupied: Floats, total: float, table: Floats, masses: Floats
) -> None:
    """As in WEKA, each sum runs up and then down from the query until the rest is under 1%."""
    if occupied.shape[0] != 2 or occupied.shape[1] == 0:
        raise ValueError("the density is damaged")
    cells, weights = occupied[0], occupied[1]
    width = max((cells[-1] - cells[0]) / math.sqrt(total), 1 / 6)
    above = 0
    for query in range(len(queries)):
        while above < len(cells) and cells[above] < queries[query]:
            above += 1
        mass, unvisited = 0.0, total
        for step in (1, -1):
            at = above if step == 1 else above - 1
            edge, cdf_at_edge = np.nan, 0.0
            while 0 <= at < len(cells):
                # Neighbouring cells share an edge, which halves the work.
                if cells[at] - step / 2 != edge:
                    cdf_at_edge = _cdf(
                        (cells[at] - step / 2 - queries[query]) / width, table, width
                    )
                edge = cells[at] + step / 2
                cdf = _cdf((edge - queries[query]) / width, table, width)
                term, cdf_at_edge = abs(cdf - cdf_at_edge), cdf
                mass += weights[at] * term
                unvisited -= weights[at]
                if term * unvisited < 0.01 * mass:
                    break
                at += step
        masses[query] = mass / total
