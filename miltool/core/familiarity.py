"""Detect new bags that are unlike the training bags, whatever the method and the task.

A model marks such a bag as *unfamiliar*, since its prediction is not to be trusted. Each bag gets
seven novelty scores, and is unfamiliar if one passes a limit that was set by cross-validation on
the training bags. The new bags of one call are a *batch*. They are all unfamiliar if a feature has
shifted, gone constant or gone missing throughout the batch. A feature is *blank* in a bag if all
its values there are missing.

The detector sees the values as they were read, since a method's imputation and clipping would hide
an extreme bag. It stores only statistics of whole features, and nothing of any single bag.
`round_outwards` widens a range to round numbers, so that its ends are not a bag's own values.

`bags.min_max` is each bag's minima and maxima, two arrays of shape (n_bags, n_features).
`bags.pool` reduces the instances' values bag by bag, and `bags.chunks` yields a few bags at a time.
"""

from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.spatial.distance import cdist

from miltool.core import limits
from miltool.core.bags import Bags, Floats, Mask
from miltool.core.folds import round_robin_folds, splits_from_folds
from miltool.core.rounding import round_outwards

_N_FOLDS, _N_NEIGHBOURS = 5, 3
_MAX_BAGS, _MAX_BAG_SIZE = 2000, 512  # past these, the bags or a bag's instances are sampled
_FALSE_ALARM_RATE = 0.01  # of each novelty score, on out-of-fold training bags
_CONSTANT_FRACTION = 0.2  # of its `narrowest` span: a feature that varies less has gone constant
_MIN_BATCH = 10  # the fewest new bags that are also judged as a whole
_MIN_BAGS_FOR_RANGES = 20  # the fewest training bags from which `bag_ranges` is learnt
_MEANS_MARGIN, _DEVIATIONS_FACTOR = 0.25, 1.5  # by which the `bag_ranges` exceed those of training
_MARGIN = 0.2  # a score's limit is its top quantile, plus this times (top quantile - median)
_MIN_MARGINS = (0.5, 0.25, 0.05, 0.05, 0.5, 0.4, 0.5)  # the least margin of each of the scores


class _BagStats(NamedTuple):
    """Each bag's means, variances, minima and maxima of the numeric features.

    Each has the shape (n_bags, n_numeric_features), and is NaN where a feature is blank.
    """

    means: Floats
    variances: Floats
    lows: Floats
    highs: Floats

    @property
    def moments(self) -> Floats:
        """The means and, in further columns, the standard deviations."""
        return np.hstack([self.means, np.sqrt(self.variances)])

    def subset(self, indices: NDArray[np.intp]) -> "_BagStats":
        return _BagStats(*(statistic[indices] for statistic in self))


@dataclass(frozen=True, eq=False)
class Familiarity:
    """What the training bags were like. `fit` builds it, and `is_unfamiliar` applies it.

    Attributes
    ----------
    centre, scale : ndarray of shape (n_numeric_features,)
        The mean and standard deviation. The scale of a constant feature is NaN.
    low, high : ndarray of shape (n_numeric_features,)
        The range, rounded outwards. `low` is NaN for a feature that seldom varies.
    landmarks : ndarray of shape (n_landmarks, n_numeric_features)
        Typical bag means, standardised and damped by arcsinh. `fit` stores one, their average.
    limits : ndarray of shape (7,)
        The value of each novelty score above which a bag is unfamiliar.
    blank : ndarray of shape (n_features,)
        The fraction of the training bags in which each feature was blank.
    categories : dict of int to ndarray
        By the column of each nominal feature, the category codes that occurred.
    narrowest : ndarray of shape (n_numeric_features,)
        The shortest span that holds the means of a quarter of the bags.
    bag_ranges : tuple of two ndarrays of shape (2 * n_numeric_features,)
        The lower and upper bounds of what is usual for a bag's means and standard deviations.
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
    def fit(cls, bags: Bags) -> "Familiarity":
        """Fit the detector, with limits from how each fold's bags score against the other folds.

        The folds keep groups whole. They are dealt with a constant y, and with the seed 0.
        """
        categories = _seen_categories(bags)
        if len(bags) > _MAX_BAGS:
            bags = bags[np.sort(np.random.default_rng(0).permutation(len(bags))[:_MAX_BAGS])]
        splits = splits_from_folds(round_robin_folds(bags.groups, np.zeros(len(bags)), _N_FOLDS, 0))
        with np.errstate(all="ignore"):
            stats = _bag_stats(bags, categories)
            by_fold = []
            for train, test in splits:
                detector = cls._from_stats(stats.subset(train if len(train) else test))
                by_fold.append(detector._novelty_scores(stats.subset(test)))
            scores = np.nan_to_num(np.vstack(by_fold), posinf=1e300, neginf=-1e300)
            top, median = np.quantile(scores, [1 - _FALSE_ALARM_RATE, 0.5], axis=0, method="higher")
            margin = _MARGIN + 12 / len(scores)  # wider for few bags, which hide the tail
            bounds = top + np.fmax(margin * (top - median), _MIN_MARGINS)
            blank = blank_features(bags).mean(axis=0)
            detector = replace(cls._from_stats(stats), narrowest=_narrowest_span(stats.means))
            if len(bags) >= _MIN_BAGS_FOR_RANGES:
                detector = replace(detector, bag_ranges=_bag_ranges(stats, detector.scale))
            return replace(detector, limits=bounds, blank=blank, categories=categories)

    def is_unfamiliar(self, bags: Bags) -> Mask:
        """Return a mask of the unfamiliar bags, which must have the training features in order.

        `n_beyond` counts, for each mean and deviation, the unflagged bags below and above
        `bag_ranges`. The batch has shifted if most of those bags lie beyond any one bound.
        """
        is_blank = blank_features(bags)
        chunk_size = max(1, limits.CHUNK_CELLS // (4 * bags.n_features))  # 4 statistics each
        flags, n_beyond, (lower, upper) = [], np.zeros((2, 1), int), self.bag_ranges
        with np.errstate(all="ignore"):
            for first in range(0, len(bags), chunk_size):
                chunk = _bag_stats(bags[first : first + chunk_size], self.categories)
                flags.append((self._novelty_scores(chunk) > self.limits).any(axis=1))
                moments = chunk.moments[~flags[-1]]
                n_beyond = n_beyond + np.sum([moments < lower, moments > upper], axis=1)
        is_flagged = np.concatenate(flags)
        has_shifted = len(bags) >= _MIN_BATCH and n_beyond.max(initial=0) > np.sum(~is_flagged) / 2
        if has_shifted or self._has_constant_feature(bags) or has_lost_column(is_blank, self.blank):
            is_flagged[:] = True
        for column, codes in self.categories.items():
            is_flagged |= is_blank[:, column] & (self.blank[column] == 0)
            is_new = [_has_new_category(chunk, column, codes) for chunk in bags.chunks()]
            is_flagged |= np.concatenate(is_new)
        return is_flagged

    def most_changed_columns(self, bags: Bags, count: int) -> list[int]:
        """Return the numeric features whose mean or spread differs most from training, in order.

        The change is in training's standard deviations. A feature that has gone blank comes first.
        """
        columns = np.delete(np.arange(bags.n_features), list(self.categories))
        with np.errstate(all="ignore"):
            new = self._from_stats(_bag_stats(bags[:_MAX_BAGS], self.categories))
            gaps = np.abs([new.centre - self.centre, np.nan_to_num(new.scale) - self.scale])
            changes = _finite(gaps.max(axis=0) / self.scale)
        changes[np.isnan(new.centre) & (self.blank[columns] < 1)] = 1e300
        order = np.argsort(-changes, kind="stable")[:count]
        return columns[order[changes[order] > changes.max(initial=0) / 4]].tolist()

    def _has_constant_feature(self, bags: Bags) -> bool:
        """Return whether a feature that varied between training bags is all but constant here."""
        lows, highs = (np.delete(part, list(self.categories), axis=1) for part in bags.min_max)
        spans = np.fmax.reduce(highs) - np.fmin.reduce(lows)
        return len(bags) >= _MIN_BATCH and bool((spans < _CONSTANT_FRACTION * self.narrowest).any())

    @classmethod
    def _from_stats(cls, stats: _BagStats) -> "Familiarity":
        """Return a detector that can compute novelty scores, but has no limits for them yet.

        A feature seldom varies if the quartiles of the bags' means are equal. It gets no range.
        """
        centre = _nanmean(stats.means)
        scale = np.sqrt(_nanmean(stats.variances + np.square(stats.means - centre)))
        low, high = round_outwards(np.fmin.reduce(stats.lows), np.fmax.reduce(stats.highs))
        scale = np.where((high > low) & np.isfinite(scale), scale, np.nan)  # NaN: a constant
        z_scores = np.sort(np.arcsinh(_finite((stats.means - centre) / scale)), axis=0)
        often_varies = z_scores[3 * len(z_scores) // 4] > z_scores[len(z_scores) // 4]
        low, mean = np.where(often_varies, low, np.nan), z_scores.mean(axis=0, keepdims=True)
        return cls(centre, scale, low, high, mean, np.zeros(0), np.isnan(stats.lows).mean(axis=0))

    def _novelty_scores(self, stats: _BagStats) -> Floats:
        """Return the seven scores of each bag, of shape (n_bags, 7). Higher is less familiar.

        The first and third scores damp each feature, by arcsinh and by log, since a feature with a
        long tail would drown all the others. *Power* is the mean square of a feature's values.
        The constants 0.01 and 1e-12 keep the logarithms finite.
        """
        z_scores = _finite((stats.means - self.centre) / self.scale)
        distances = np.sort(cdist(np.arcsinh(z_scores), self.landmarks), axis=1)
        outside = np.fmax(self.low - stats.lows, stats.highs - self.high) / (self.high - self.low)
        squares = np.square(z_scores) + _finite(stats.variances / np.square(self.scale))
        usual_power = np.square(self.centre) + np.square(self.scale)
        power_ratio = (np.square(stats.means) + stats.variances) / usual_power
        is_blank, is_constant = np.isnan(stats.lows), np.isnan(self.scale)
        power_ratio = np.where(np.isnan(stats.means), 1, _finite(power_ratio))
        differs = (stats.lows < self.high) | (stats.highs > self.high)  # from a constant's value
        is_complete = np.delete(self.blank, list(self.categories)) == 0
        n_features = max(len(self.centre), 1)
        scores = [
            distances[:, :_N_NEIGHBOURS].mean(axis=1),  # its mean is far from the usual one
            _finite(outside).max(axis=1, initial=0),  # a value is outside its feature's range
            np.log(squares + 0.01).sum(axis=1) / n_features,  # instances lie far from the centre
            -np.log(power_ratio.sum(axis=1) / n_features + 1e-12),  # instances lie near 0
            (differs & is_constant).sum(axis=1),  # features that were constant differ
            (is_blank & ~is_constant).sum(axis=1) / max((~is_constant).sum(), 1),  # many are blank
            (is_blank & is_complete & ~is_constant).sum(axis=1),  # blank, unlike in training
        ]
        return np.column_stack(scores)


def blank_features(bags: Bags) -> Mask:
    """Return a mask of shape (n_bags, n_features) of where a bag has only missing values."""
    return np.isnan(bags.min_max[0])


def has_lost_column(is_blank: Mask, blank_rates: Floats) -> bool:
    """Return whether a column is blank in all of several bags, more than chance can explain.

    `blank_rates` has the fraction of the training bags in which each column was blank.
    """
    is_lost = is_blank.all(axis=0) & (blank_rates ** len(is_blank) < _FALSE_ALARM_RATE)
    return len(is_blank) > 1 and bool(is_lost.any())


def _seen_categories(bags: Bags) -> dict[int, Floats]:
    """Return the category codes that occur, by the column of each nominal feature."""
    columns = [column for column, feature in enumerate(bags.features or ()) if feature.categories]
    rows = bags.sample() if columns else np.empty((0, 0))  # all instances, or a sample if huge
    return {column: np.unique(rows[~np.isnan(rows[:, column]), column]) for column in columns}


def _has_new_category(bags: Bags, column: int, known_codes: Floats) -> Mask:
    """Return a mask of the bags that have a category in this column that training lacked."""
    codes = bags.instances[:, column]
    return bags.pool(np.logical_or, ~(np.isin(codes, known_codes) | np.isnan(codes)))


def _bag_stats(bags: Bags, categories: dict[int, Floats]) -> _BagStats:
    """Return the statistics of each bag, without the columns that have `categories`."""

    def means_and_variances(stacked: Floats) -> Floats:  # shape (n_bags, bag_size, n_features)
        values = stacked[:, :: 1 + (stacked.shape[1] - 1) // _MAX_BAG_SIZE].astype(float)
        is_known = ~np.isnan(values)
        counts = is_known.sum(axis=1)
        means = values.sum(axis=1, where=is_known) / counts
        squares = np.square(values - means[:, None]).sum(axis=1, where=is_known)
        return np.hstack([means, _finite(squares) / counts])

    parts = (*np.hsplit(bags.map_by_size(means_and_variances), 2), *bags.min_max)
    return _BagStats(*(np.delete(part, list(categories), axis=1).astype(float) for part in parts))


def _bag_ranges(stats: _BagStats, scale: Floats) -> tuple[Floats, Floats]:
    """Return the lower and upper bounds of what is usual for a bag's means and deviations.

    A feature can shift by too little to flag any single bag, and still change every prediction.
    That shows as most new bags lying beyond all training bags. A constant feature's bounds are NaN.
    """
    moments = stats.moments
    extremes = round_outwards(np.fmin.reduce(moments), np.fmax.reduce(moments))
    (min_mean, min_std), (max_mean, max_std) = (np.split(extreme, 2) for extreme in extremes)
    margin = _MEANS_MARGIN * (max_mean - min_mean)
    lower = np.concatenate([min_mean - margin, min_std / _DEVIATIONS_FACTOR])
    upper = np.concatenate([max_mean + margin, max_std * _DEVIATIONS_FACTOR])
    rounding = 1e-4 * np.tile(scale, 2)  # a tolerance for rounding errors
    return lower - rounding, upper + rounding


def _narrowest_span(means: Floats) -> Floats:
    """Return each feature's shortest span that holds a quarter of the bags' means.

    Unlike a standard deviation, it is not inflated by a few extreme values.
    """
    ordered, quarter = np.sort(means, axis=0), max(len(means) // 4, _MIN_BATCH // 2)
    spans = np.fmin.reduce(ordered[quarter:] - ordered[:-quarter], initial=np.inf)
    return np.where(np.isfinite(spans), spans, 0)


def _nanmean(values: Floats) -> Floats:
    """Return each column's mean without NaN. Unlike `np.nanmean`, it does not warn of no values."""
    return np.nansum(values, axis=0) / (~np.isnan(values)).sum(axis=0)


def _finite(values: Floats) -> Floats:
    """Return the values with NaN as 0, which adds no novelty, and infinities as huge numbers."""
    return np.nan_to_num(values, posinf=1e150, neginf=-1e150)
