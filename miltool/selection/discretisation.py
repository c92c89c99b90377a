"""Prepares data for feature selection by minimum redundancy and maximum relevance (mRMR).

Correlations are computed from z-scores. Mutual information is counted over a few discrete values
per feature, its *states*, which are small integers. NaN is a missing value. An argument named
`columns` is transposed: it has shape (n_features, n_samples). `weights` are those of the samples.
"""

from collections.abc import Iterator
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from miltool.core.bags import Floats, Ints, Mask
from miltool.core.errors import DataError
from miltool.core.labels import unit_mean_weights
from miltool.core.tasks import Task

States = NDArray[np.uint8]
Scheme = Literal["sigma", "binary", "quantile"]

MAX_STATES = 255  # so that a byte holds these and the state of a missing value
_MAX_INTEGER_VALUES = 10  # a column of whole numbers with more values counts as continuous
_BLOCK_CELLS = 2**16  # about how many values of X are processed at a time


class TrainingData:
    """The samples whose weight is above 0, on which each stage of mRMR's search works.

    y holds class codes or a numeric target. `nominal` is the mask of the columns that hold codes of
    categories.
    """

    def __init__(
        self, task: Task, X: Floats, y: NDArray[Any], weights: Floats, groups: Any, nominal: Mask
    ) -> None:
        self.task = task
        rows = slice(None) if weights.all() else weights > 0
        self.X, self.y, self.groups, self.nominal = X[rows], y[rows], groups[rows], nominal
        self.weights = unit_mean_weights(weights[rows], len(self.y))  # scaled to mean 1
        if np.ptp(self.y) == 0:
            raise DataError("the samples are all of one class; selection needs two or more.")

    def target_states(self) -> Ints:
        """Return each sample's class code or, for a numeric target, its quintile."""
        if self.task.has_classes:
            return self.y
        cuts = np.quantile(self.y, [0.2, 0.4, 0.6, 0.8])
        # Many targets at their maximum must not share a quintile with those below it.
        return np.searchsorted(cuts, self.y) + ((self.y == self.y.max()) & (self.y == cuts[-1]))

    def check_categories(self, limit: int, hint: str) -> None:
        """Raise DataError, with the hint, if a nominal column has more categories than `limit`."""
        for column in np.flatnonzero(self.nominal):
            if np.isfinite(np.unique(self.X[:, column])).sum() > limit:
                raise DataError(f"column {column} has more than {limit} categories; {hint}.")

    def feature_states(self, scheme: Scheme, threshold: float, bins: int) -> States:
        """Return the discretised features, of shape (n_features, n_samples)."""
        self.check_categories(MAX_STATES, "leave it out")
        return discretise(self.X, self.weights, self.nominal, scheme, threshold, bins)


def column_blocks(X: Floats) -> Iterator[tuple[slice, Floats]]:
    """Yield slices of X's columns with those columns transposed, so that temporaries stay small."""
    step = max(8, _BLOCK_CELLS // len(X))
    for start in range(0, X.shape[1], step):
        block = slice(start, start + step)
        yield block, np.ascontiguousarray(X[:, block].T)


def standardise(columns: Floats, weights: Floats) -> Floats:
    """Return the weighted z-scores, which are 0 for missing values and constant features.

    The columns are first mapped to [0, 1], where squares cannot overflow, and rounding cannot make
    a constant vary.
    """
    known = ~np.isnan(columns)
    columns = columns / 2  # so that the span of any two floats is finite
    low = np.fmin.reduce(columns, axis=1, keepdims=True)
    span = np.fmax.reduce(columns, axis=1, keepdims=True) - low
    z = np.where(known, columns - low, 0) / np.where(span > 0, span, 1)
    known_weight = np.maximum(known @ weights, np.finfo(float).tiny)
    z -= (z @ weights / known_weight)[:, None]
    z *= known
    deviation = np.sqrt((z * z) @ weights / known_weight)
    return z / np.where(deviation > 0, deviation, 1)[:, None]


def discretise(
    X: Floats, weights: Floats, nominal: Mask, scheme: Scheme, threshold: float, bins: int
) -> States:
    """Return the state of each value of X, transposed to shape (n_features, n_samples).

    The scheme "sigma" cuts at the mean ± `threshold` standard deviations, "binary" at the mean, and
    "quantile" into `bins` parts of equal weight. A column gets a state for each value if it is
    `nominal`, has no more values than the scheme has states, or holds just a few whole numbers. A
    missing value has a state of its own.
    """
    n_states = {"sigma": 3, "binary": 2, "quantile": bins}[scheme]
    states = np.empty(X.shape[::-1], dtype=np.uint8)
    for block, columns in column_blocks(X):
        ordered = np.sort(columns, axis=1)
        # Each value but the highest, once, padded with infinity.
        distinct = np.where(ordered[:, 1:] > ordered[:, :-1], ordered[:, :-1], np.inf)
        n_values = np.isfinite(distinct).sum(axis=1) + 1
        is_integer = ~(columns > np.floor(columns)).any(axis=1)
        max_values = np.where(is_integer, max(n_states, _MAX_INTEGER_VALUES), n_states)
        discrete = nominal[block] | (n_values <= max_values)
        out = states[block]
        if discrete.any():
            cuts = np.sort(distinct[discrete], axis=1)[:, : n_values[discrete].max() - 1]
            out[discrete] = _count_cuts_below(columns[discrete], cuts)
        if not discrete.all():
            out[~discrete] = _bin(columns[~discrete], weights, scheme, threshold, bins)
        missing = np.isnan(columns)
        if missing.any():
            out[:] = np.where(missing, 0, out + 1)
    return states


def _bin(columns: Floats, weights: Floats, scheme: Scheme, threshold: float, bins: int) -> States:
    """Return the states of continuous columns under the scheme."""
    if scheme == "quantile":
        return _count_cuts_below(columns, _quantile_cuts(columns, weights, bins))
    cuts = [-threshold, threshold] if scheme == "sigma" else [0.0]
    return _count_cuts_below(standardise(columns, weights), np.array([cuts]))


def _quantile_cuts(columns: Floats, weights: Floats, bins: int) -> Floats:
    """Return each column's weighted quantiles, of shape (n_features, bins − 1)."""
    top = np.nanmax(columns, axis=1, keepdims=True)
    below_top = np.where(columns < top, columns, -np.inf).max(axis=1, keepdims=True)
    return np.quantile(
        np.fmin(columns, below_top),  # a cut at the highest value would separate nothing
        np.arange(1, bins) / bins,
        axis=1,
        weights=weights * ~np.isnan(columns),
        method="inverted_cdf",
    ).T


def _count_cuts_below(columns: Floats, cuts: Floats) -> States:
    """Return how many of its column's cuts lie below each value; `cuts` has a row per column."""
    states = np.zeros(columns.shape, dtype=np.uint8)
    for cut in cuts.T:
        states += columns > cut[:, None]
    return states
