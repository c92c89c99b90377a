"""Tells the bags that are unlike the training bags, whatever the method and the task.

It sees the values as they were read: a method's own cleaning would make a wild bag look tame. It
keeps only figures of whole features, and none of a single bag.
"""

from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.spatial.distance import cdist

from miltool.core import limits
from miltool.core.bags import Bags, Floats
from miltool.core.folds import dealt_folds, pairs_of
from miltool.core.rounding import widened

Mask = NDArray[np.bool_]
_FOLDS, _NEIGHBOURS = 5, 3
_MOST_BAGS, _MOST_INSTANCES = 2000, 512  # that it learns from; of a bag, for its means
_RARE = 0.01  # the share of held-out training bags that each sign may mark
_DEAD = 0.2  # of a feature's `narrowest` span
_ENOUGH_TO_VARY = 10  # bags
_ENOUGH_FOR_A_RANGE = 20  # training bags
_MEANS_MARGIN, _DEVIATIONS_FACTOR = 0.25, 1.5  # by which the `bag_ranges` exceed those of training
_MARGIN = 0.2  # of the way from a sign's median to there
_LEAST_MARGINS = (0.5, 0.25, 0.05, 0.05, 0.5, 0.4, 0.5)  # for each sign, in case it hardly varied


class _Summaries(NamedTuple):
    """Each of shape (n_bags, n_numeric_features), and NaN where a bag has no value."""

    means: Floats
    variances: Floats
    lows: Floats
    highs: Floats

    @property
    def moments(self) -> Floats:
        """The means, and beside them the deviations."""
        return np.hstack([self.means, np.sqrt(self.variances)])

    def of(self, bags: NDArray[np.intp]) -> "_Summaries":
        return _Summaries(*(part[bags] for part in self))


@dataclass(frozen=True, eq=False)
class Familiarity:
    """Each numeric feature's mean, deviation and rounded range over the training bags, and the
    `limits` of the signs in `_signs`.

    `landmarks` has the usual bag's place, in such deviations. `blank` has each feature's share of
    bags without a value, and `categories` the codes that training saw, by nominal column.
    `narrowest` is the least span that holds the means of a quarter of the bags. `bag_ranges` are
    the least and the most that is usual for a bag's `moments`.
    """

    centre: Floats
    scale: Floats
    low: Floats
    high: Floats
    landmarks: Floats
    limits: Floats
    blank: Floats
    categories: dict[int, Floats] = field(default_factory=dict)
    narrowest: Floats | float = 0.0
    bag_ranges: tuple[Floats | float, Floats | float] = (-np.inf, np.inf)

    @classmethod
    def learn(cls, bags: Bags) -> "Familiarity":
        """The limits are set by how the bags of each fold look from the others."""
        categories = _categories(bags)
        if len(bags) > _MOST_BAGS:
            bags = bags[np.sort(np.random.default_rng(0).permutation(len(bags))[:_MOST_BAGS])]
        folds = pairs_of(dealt_folds(bags.groups, np.zeros(len(bags)), _FOLDS, 0))
        with np.errstate(all="ignore"):
            whole = _summaries(bags, categories)
            signs = np.vstack(
                [cls._of(whole.of(a if len(a) else b))._signs(whole.of(b)) for a, b in folds]
            )
            signs = np.nan_to_num(signs, posinf=1e300, neginf=-1e300)
            rare, usual = np.quantile(signs, [1 - _RARE, 0.5], axis=0, method="higher")
            margin = _MARGIN + 12 / len(signs)  # few bags show little of the tail
            bounds = rare + np.fmax(margin * (rare - usual), _LEAST_MARGINS)
            blank = blank_features(bags).mean(axis=0)
            known = replace(cls._of(whole), narrowest=_narrowest(whole.means))
            if len(bags) >= _ENOUGH_FOR_A_RANGE:
                known = replace(known, bag_ranges=_bag_ranges(whole, known.scale))
            return replace(known, limits=bounds, blank=blank, categories=categories)

    def is_unfamiliar(self, bags: Bags) -> Mask:
        """The bags must have the training features, in their order."""
        is_blank = blank_features(bags)
        step = max(1, limits.CHUNK_CELLS // (4 * bags.n_features))
        marks, n_beyond, (least, most) = [], np.zeros((2, 1), int), self.bag_ranges
        with np.errstate(all="ignore"):
            for first in range(0, len(bags), step):
                part = _summaries(bags[first : first + step], self.categories)
                marks.append((self._signs(part) > self.limits).any(axis=1))
                unmarked = part.moments[~marks[-1]]
                n_beyond = n_beyond + np.sum([unmarked < least, unmarked > most], axis=1)
        is_odd = np.concatenate(marks)
        has_moved = len(bags) >= _ENOUGH_TO_VARY and n_beyond.max(initial=0) > np.sum(~is_odd) / 2
        is_odd |= has_moved or self._has_dead_feature(bags) or lacks_a_column(is_blank, self.blank)
        for column, seen in self.categories.items():
            is_odd |= is_blank[:, column] & (self.blank[column] == 0)
            is_odd |= np.concatenate([_has_other(part, column, seen) for part in bags.chunks()])
        return np.asarray(is_odd)

    def _has_dead_feature(self, bags: Bags) -> bool:
        """Tell whether a feature that varied from bag to bag is all but constant in all these."""
        lows, highs = (np.delete(ends, list(self.categories), axis=1) for ends in bags._extremes)
        spans = np.fmax.reduce(highs) - np.fmin.reduce(lows)
        return len(bags) >= _ENOUGH_TO_VARY and bool((spans < _DEAD * self.narrowest).any())

    @classmethod
    def _of(cls, bags: _Summaries) -> "Familiarity":
        centre = _known_mean(bags.means)
        scale = np.sqrt(_known_mean(bags.variances + np.square(bags.means - centre)))
        low, high = widened(np.fmin.reduce(bags.lows), np.fmax.reduce(bags.highs))
        scale = np.where((high > low) & np.isfinite(scale), scale, np.nan)  # NaN: a constant
        places = np.sort(np.arcsinh(_finite((bags.means - centre) / scale)), axis=0)
        # A feature that seldom varies has no range to speak of.
        is_dense = places[3 * len(places) // 4] > places[len(places) // 4]
        low, usual = np.where(is_dense, low, np.nan), places.mean(axis=0, keepdims=True)
        return cls(centre, scale, low, high, usual, np.zeros(0), np.isnan(bags.lows).mean(axis=0))

    def _signs(self, bags: _Summaries) -> Floats:
        """Shape (n_bags, 7); the higher, the stranger. The first and third damp single features, as
        one with a long tail would drown all others."""
        places = _finite((bags.means - self.centre) / self.scale)
        distances = np.sort(cdist(np.arcsinh(places), self.landmarks), axis=1)
        outside = np.fmax(self.low - bags.lows, bags.highs - self.high) / (self.high - self.low)
        squares = np.square(places) + _finite(bags.variances / np.square(self.scale))
        usual = np.square(self.centre) + np.square(self.scale)
        sizes = (np.square(bags.means) + bags.variances) / usual
        is_blank, is_constant = np.isnan(bags.lows), np.isnan(self.scale)
        sizes = np.where(np.isnan(bags.means), 1, _finite(sizes))
        has_moved = (bags.lows < self.high) | (bags.highs > self.high)
        is_complete = np.delete(self.blank, list(self.categories)) == 0
        width = max(len(self.centre), 1)
        signs = [
            distances[:, :_NEIGHBOURS].mean(axis=1),  # its mean is far from the usual one
            _finite(outside).max(axis=1, initial=0),  # a value is outside its feature's range
            np.log(squares + 0.01).sum(axis=1) / width,  # its instances are far from the centre
            -np.log(sizes.sum(axis=1) / width + 1e-12),  # or near 0
            (has_moved & is_constant).sum(axis=1),  # features that never varied do
            (is_blank & ~is_constant).sum(axis=1) / max((~is_constant).sum(), 1),  # many are blank
            (is_blank & is_complete & ~is_constant).sum(axis=1),  # or one that never was
        ]
        return np.column_stack(signs)


def blank_features(bags: Bags) -> Mask:
    """Shape (n_bags, n_features): where a bag has no value in any instance."""
    return np.isnan(bags._extremes[0])


def lacks_a_column(is_blank: Mask, shares: Floats) -> bool:
    """Whether all of several bags lack a column, which its `shares` of blanks cannot explain."""
    is_lost = is_blank.all(axis=0) & (shares ** len(is_blank) < _RARE)
    return len(is_blank) > 1 and bool(is_lost.any())


def _categories(bags: Bags) -> dict[int, Floats]:
    columns = [at for at, feature in enumerate(bags.features or ()) if feature.categories]
    rows = bags.sample() if columns else np.empty((0, 0))
    return {at: np.unique(rows[~np.isnan(rows[:, at]), at]) for at in columns}


def _has_other(bags: Bags, column: int, seen: Floats) -> Mask:
    codes = bags.instances[:, column]
    return bags.pool(np.logical_or, ~(np.isin(codes, seen) | np.isnan(codes)))


def _summaries(bags: Bags, categories: dict[int, Floats]) -> _Summaries:
    def moments(some: Floats) -> Floats:
        values = some[:, :: 1 + (some.shape[1] - 1) // _MOST_INSTANCES].astype(float)
        is_known = ~np.isnan(values)
        counts = is_known.sum(axis=1)
        means = values.sum(axis=1, where=is_known) / counts
        squares = np.square(values - means[:, None]).sum(axis=1, where=is_known)
        return np.hstack([means, _finite(squares) / counts])

    parts = (*np.hsplit(bags._map(moments), 2), *bags._extremes)
    return _Summaries(*(np.delete(one, list(categories), axis=1).astype(float) for one in parts))


def _bag_ranges(bags: _Summaries, scale: Floats) -> tuple[Floats, Floats]:
    """One feature can move by less than marks a single bag, and still turn every prediction. That
    shows as most new bags' being beyond all training bags. A constant's ends are NaN."""
    moments = bags.moments
    ends = widened(np.fmin.reduce(moments), np.fmax.reduce(moments))
    (least_mean, least_deviation), (most_mean, most_deviation) = (np.split(end, 2) for end in ends)
    margin = _MEANS_MARGIN * (most_mean - least_mean)
    least = np.concatenate([least_mean - margin, least_deviation / _DEVIATIONS_FACTOR])
    most = np.concatenate([most_mean + margin, most_deviation * _DEVIATIONS_FACTOR])
    rounding = 1e-4 * np.tile(scale, 2)
    return least - rounding, most + rounding


def _narrowest(means: Floats) -> Floats:
    """Unlike a deviation, it is not swollen by a few wild values."""
    ordered, quarter = np.sort(means, axis=0), max(len(means) // 4, _ENOUGH_TO_VARY // 2)
    spans = np.fmin.reduce(ordered[quarter:] - ordered[:-quarter], initial=np.inf)
    return np.where(np.isfinite(spans), spans, 0)


def _known_mean(values: Floats) -> Floats:
    return np.nansum(values, axis=0) / (~np.isnan(values)).sum(axis=0)


def _finite(values: Floats) -> Floats:
    """What is unknown counts as usual, and what overflows as far off."""
    return np.nan_to_num(values, posinf=1e150, neginf=-1e150)
