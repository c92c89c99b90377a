"""Feature scalers, each of which is fitted to the training rows as it is constructed.

Rows are arrays of shape (n_rows, n_features). Fitted methods keep these scalers, so model files
store them.
"""

import numpy as np
from numpy.typing import DTypeLike

from miltool.core.bags import Bags, Floats, Ints
from miltool.core.caching import cached

_MAX_DENSITY, _MIN_RARE_COLUMNS = 0.1, 20  # for data to count as sparse


class MinMax:
    """A scaler that maps the training range of each column to [0, 1].

    Unlike scikit-learn's scaler, it maps a constant column to 0 in new data too, by giving it an
    infinite `span`.
    """

    def __init__(self, X: Floats) -> None:
        self.low = X.min(axis=0)
        span = X.max(axis=0) - self.low
        self.span = np.where(span > 0, span, np.inf)

    def transform(self, X: Floats) -> Floats:
        """Return a scaled copy of the rows."""
        scaled = X - self.low
        return np.divide(scaled, self.span, out=scaled)


class Standardiser:
    """A scaler to mean 0 and variance 1, which drops the columns that are constant in training.

    `columns` lists the columns that are kept, and `means` and `deviations` (standard deviations)
    have a value for each of them. If no column varies, the first is kept and mapped to 0. A column
    that varies by rounding alone counts as constant, since scaling would blow it up into noise.
    """

    def __init__(self, rows: Floats) -> None:
        varies = np.ptp(rows, axis=0) > 1e-12 * np.abs(rows[0])
        self.columns = np.flatnonzero(varies) if varies.any() else np.array([0])
        self.means = rows.mean(axis=0)[self.columns]
        self.deviations = np.where(varies, rows.std(axis=0), np.inf)[self.columns]

    def transform(self, rows: Floats, dtype: DTypeLike | None = None) -> Floats:
        """Return a scaled copy of the rows, as `dtype` or else in their own type."""
        kept = rows if len(self.columns) == rows.shape[1] else rows.take(self.columns, axis=1)
        scaled = np.empty(kept.shape, rows.dtype if dtype is None else dtype)
        np.subtract(kept, self.means, out=scaled)
        scaled /= self.deviations.astype(scaled.dtype)
        return scaled

    def transform_bags(self, bags: Bags, dtype: DTypeLike | None = None) -> Bags:
        """Return the bags with their instances scaled."""
        return bags.with_instances(self.transform(bags.instances, dtype))


class SparseScaler(Standardiser):
    """A scaler for sparse data, which splits a row's rare columns into a direction and a length.

    `rare` lists the columns that are mostly 0. Standardising would let the rarest of them rule
    every distance, and a long row (such as a long text) would be far from all others, even those on
    its subject. So the rare columns are divided by their Euclidean length and share one scale, and
    the length, bounded by tanh, is one more column. The length and the direction together get a
    variance of len(rare). The length's share of that is var(length) / mean(length²), and the
    direction gets the rest. The other columns are standardised, so the mean variance of a column is
    still about 1.
    """

    def __init__(self, rows: Floats, rare: Ints) -> None:
        lengths = np.linalg.norm(rows[:, rare], axis=1)
        self.rare = rare
        self.typical_length = float(np.sqrt(np.mean(lengths**2)))
        super().__init__(self._to_polar(rows))
        length_share = max(lengths.var() / self.typical_length**2, 1e-12)  # never 0, as a divisor
        is_direction = np.isin(self.columns, rare)
        variance = np.square(self.deviations[is_direction]).sum() / len(rare)
        self.deviations[is_direction] = np.sqrt(variance / (1 - length_share))
        self.deviations[self.columns == rows.shape[1]] /= np.sqrt(length_share * len(rare))

    def transform(self, rows: Floats, dtype: DTypeLike | None = None) -> Floats:
        return super().transform(self._to_polar(rows), dtype)

    def _to_polar(self, rows: Floats) -> Floats:
        """Return the rows with their rare columns at unit length, and the length appended."""
        lengths = np.linalg.norm(rows[:, self.rare], axis=1, keepdims=True)
        polar = np.hstack([rows, np.tanh(lengths / self.typical_length)])
        polar[:, self.rare] /= np.where(lengths > 0, lengths, 1)
        return polar


def standardise_targets(y: Floats) -> tuple[Floats, float, float]:
    """Return (y − median) / standard deviation, and then that median and standard deviation.

    The scaled targets are rounded to 30 bits, so they are the same numbers in any unit of y, and a
    tree's ties do not depend on the unit.
    """
    centre, spread = float(np.median(y)), float(y.std()) or 1.0
    mantissas, exponents = np.frexp((y - centre) / spread)
    return np.ldexp(np.round(mantissas * 2**30), exponents - 30), centre, spread


def distance_scaler(rows: Floats) -> Standardiser:
    """Return a fitted scaler for computing distances: a `SparseScaler` if the rows are sparse.

    Rows are sparse, as counts of words are, if under a tenth of the varying columns' values are
    other than 0, and at least 20 columns are mostly 0. Other rows get a `Standardiser`.
    """
    densities = np.count_nonzero(rows, axis=0) / len(rows)
    rare = np.flatnonzero((densities > 0) & (densities < 0.5))
    if len(rare) >= _MIN_RARE_COLUMNS and densities[np.ptp(rows, axis=0) > 0].mean() < _MAX_DENSITY:
        return SparseScaler(rows, rare)
    return Standardiser(rows)


def shared_distance_scaler(bags: Bags) -> Standardiser:
    """Return the `distance_scaler` of the bags' instances, fitted once for a fold's methods."""
    return cached(bags, "distance scaler", lambda: distance_scaler(bags.sample()))
