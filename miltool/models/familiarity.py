"""Tells the bags that are unlike the training bags, whatever the method and the task.

It sees the values as they were read: a method's own cleaning would make a wild bag look tame.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.spatial.distance import cdist

from miltool.core.bags import Bags, Floats
from miltool.core.folds import TrainAndTest

_NEIGHBOURS, _MOST_KEPT = 3, 1000  # training bags
_RARE = 0.01  # the share of held-out training bags that each sign may mark
_MARGIN = 0.2  # of the way from a sign's median to there
_LEAST_MARGINS = (0, 0.25, 0.05, 0.05, 0.5, 0.4)  # for each sign, in case it hardly varied


class _Summaries(NamedTuple):
    """Each of shape (n_bags, n_numeric_features), and NaN where a bag has no value."""

    means: Floats
    variances: Floats
    lows: Floats
    highs: Floats

    def of(self, bags: NDArray[np.intp]) -> "_Summaries":
        return _Summaries(*(part[bags] for part in self))


class Familiarity(NamedTuple):
    """Each feature's mean, deviation and range over the training bags, some of those bags' means in
    such deviations, and the `limits` of the signs in `_signs`."""

    centre: Floats
    scale: Floats
    low: Floats
    high: Floats
    known: Floats
    limits: Floats

    @classmethod
    def learn(cls, bags: Bags, folds: Sequence[TrainAndTest]) -> "Familiarity":
        """The limits are set by how the bags of each fold look from the others."""
        with np.errstate(all="ignore"):
            whole = _summaries(bags)
            signs = np.vstack([cls._of(whole.of(a))._signs(whole.of(b)) for a, b in folds])
            signs = np.nan_to_num(signs, posinf=1e300, neginf=-1e300)
            rare, usual = np.quantile(signs, [1 - _RARE, 0.5], axis=0, method="higher")
            margin = _MARGIN + 6 / len(signs)  # few bags show little of the tail
            limits = rare + np.fmax(margin * (rare - usual), _LEAST_MARGINS)
            return cls._of(whole)._replace(limits=limits)

    def is_unfamiliar(self, bags: Bags) -> NDArray[np.bool_]:
        with np.errstate(all="ignore"):
            return (self._signs(_summaries(bags)) > self.limits).sum(axis=1) > 0

    @classmethod
    def _of(cls, bags: _Summaries) -> "Familiarity":
        centre = _known_mean(bags.means)
        scale = np.sqrt(_known_mean(bags.variances + np.square(bags.means - centre)))
        low, high = np.fmin.reduce(bags.lows), np.fmax.reduce(bags.highs)
        scale = np.where((high > low) & np.isfinite(scale), scale, np.nan)  # NaN: a constant
        kept = bags.means[:: -(-len(bags.means) // _MOST_KEPT)]
        known = np.arcsinh(_finite((kept - centre) / scale))
        # A feature that seldom varies has no range to speak of.
        is_dense = np.ptp(np.quantile(known, [0.25, 0.75], axis=0), axis=0) > 0
        return cls(centre, scale, np.where(is_dense, low, np.nan), high, known, np.zeros(0))

    def _signs(self, bags: _Summaries) -> Floats:
        """Shape (n_bags, 6); the higher, the stranger. The first and third damp single features, as
        one with a long tail would drown all others."""
        places = _finite((bags.means - self.centre) / self.scale)
        nearest = [
            np.sort(cdist(some, self.known), axis=1)[:, :_NEIGHBOURS].mean(axis=1)
            for some in np.array_split(np.arcsinh(places), 1 + len(places) // _MOST_KEPT)
        ]
        outside = np.fmax(self.low - bags.lows, bags.highs - self.high) / (self.high - self.low)
        squares = np.square(places) + _finite(bags.variances / np.square(self.scale))
        usual = np.square(self.centre) + np.square(self.scale)
        sizes = (np.square(bags.means) + bags.variances) / usual
        is_unknown, is_constant = np.isnan(bags.means), np.isnan(self.scale)
        has_moved = (bags.lows < self.high) | (bags.highs > self.high)
        signs = [
            np.concatenate(nearest),  # its mean is far from every known one
            _finite(outside).max(axis=1, initial=0),  # a value is outside its feature's range
            np.log(squares + 0.01).mean(axis=1),  # its instances are far from the centre
            -np.log(np.where(is_unknown, 1, _finite(sizes)).mean(axis=1) + 1e-12),  # or near 0
            (has_moved & is_constant).sum(axis=1),  # features that never varied do
            (is_unknown & ~is_constant).sum(axis=1) / max((~is_constant).sum(), 1),  # or are blank
        ]
        return np.column_stack(signs)


def _summaries(bags: Bags) -> _Summaries:
    is_numeric = [not one.categories for one in bags.features] if bags.features else slice(None)
    parts = []
    for chunk in bags.chunks():
        values = chunk.instances[:, is_numeric]
        counts = chunk.pool(np.add, ~np.isnan(values) * 1.0)
        means = chunk.pool(np.add, _finite(values)) / counts
        squares = chunk.pool(np.add, _finite(np.square(values - chunk.spread(means))))
        ends = (chunk.pool(end, values) for end in (np.fmin, np.fmax))
        parts.append((means, squares / counts, *ends))
    return _Summaries(*map(np.vstack, zip(*parts, strict=True)))


def _known_mean(values: Floats) -> Floats:
    return np.nansum(values, axis=0) / (~np.isnan(values)).sum(axis=0)


def _finite(values: Floats) -> Floats:
    """What is unknown counts as usual, and what overflows as far off."""
    return np.nan_to_num(values, posinf=1e150, neginf=-1e150)
