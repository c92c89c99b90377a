"""The preparation of features for mRMR: z-scores for correlations, and states for information.

Mutual information is counted over a few discrete values per feature, its *states*, which are
numbered from 0. NaN is a missing value. An argument named `columns` is transposed: it has shape
(n_features, n_samples).
"""

from collections.abc import Iterator
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from miltool.core.bags import Floats

States = NDArray[np.uint8]
Mask = NDArray[np.bool_]
Scheme = Literal["sigma", "binary", "quantile"]

MAX_STATES = 255  # a byte holds them and one more, for a missing value
_MAX_INTEGER_VALUES = 10  # a column of whole numbers with more values counts as continuous
_BLOCK_CELLS = 2**16


def column_blocks(X: Floats) -> Iterator[tuple[slice, Floats]]:
    """Yield slices of X's columns with those columns transposed, so that temporaries stay small."""
    step = max(8, _BLOCK_CELLS // len(X))
    for start in range(0, X.shape[1], step):
        block = slice(start, start + step)
        yield block, np.ascontiguousarray(X[:, block].T)


def standardise(columns: Floats, weights: Floats) -> Floats:
    """Return the weighted z-scores, which are 0 for missing values and constant features."""
    known = ~np.isnan(columns)
    columns = columns / 2  # so that the span of any two floats is finite
    low = np.fmin.reduce(columns, axis=1, keepdims=True)
    span = np.fmax.reduce(columns, axis=1, keepdims=True) - low
    # On [0, 1], squares cannot overflow, and rounding cannot make a constant vary.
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
    "quantile" into `bins` parts of equal weight. A column keeps its values as states if it is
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
