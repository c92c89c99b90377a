"""Turns untidy bags into complete numeric ones, from what the training bags show."""

from collections.abc import Sequence

import numpy as np

from miltool.core.bags import Bags, Feature, Floats
from miltool.core.errors import DataError, flag, listing, notify, warn
from miltool.core.limits import MAX_CELLS
from miltool.core.missing import is_missing_number
from miltool.core.outliers import OutlierPolicy, UsualRange
from miltool.core.sharing import shared

NEW_CATEGORY = "(new to the model)"
_TINY_SPAN, _SMALL_SPAN = 1e-4, 1e-2  # tree learners take values within 1e-7, or 1e-5, for equal


class Cleaner:
    """Matches features by name, gives each category a 0/1 column, and fills gaps with the mean.

    Only the categories that the training bags hold get a column; any other counts as missing.
    Huge values are named and, unless `taming` is None, replaced. If it `rescales`, features in
    a tiny or a vast unit are multiplied by their `factors`.
    """

    def __init__(
        self, bags: Bags, taming: OutlierPolicy | None = None, rescales: bool = True
    ) -> None:
        self.features = bags.features
        self.n_features = bags.n_features
        self.usual, self.taming = UsualRange(bags), taming
        self.factors: Floats | None = None
        bags = self._tamed(bags)
        factors = unit_factors(bags)
        if taming is None and (factors != 1).any():  # a huge value that stays must not set a unit
            factors[self.usual.exceeded_by(bags).any(axis=0)] = 1
        if rescales and (is_odd := factors != 1).any():
            notify(
                f"the unit of {listing(np.array(bags.feature_names)[is_odd], 3)} is too small or "
                "too large for some learners, so they are rescaled by powers of ten."
            )
            self.factors = factors
            bags = self._rescaled(bags)
        if bags.is_large:
            bags = Bags(sample := bags.sample(), [len(sample)], bags.features)
        self.seen = [
            (column, np.unique(codes[~np.isnan(codes)]))
            for column, feature in enumerate(bags.features or ())
            if feature.categories is not None
            for codes in [bags.instances[:, column]]
        ]
        encoded = self._encode(bags)
        lows, highs = encoded._extremes
        low, high = np.fmin.reduce(lows), np.fmax.reduce(highs)
        # Rounding must not make a constant column vary, for scaling would blow that up.
        self.means = np.where(low == high, low, _known_means(encoded))

    @staticmethod
    def of(bags: Bags, taming: OutlierPolicy | None, rescales: bool = True) -> "Cleaner":
        return shared(
            bags,
            (Cleaner, taming, rescales),
            lambda: Cleaner(bags if bags.is_large else bags.loaded(), taming, rescales),
        )

    def clean(self, bags: Bags) -> Bags:
        """The very same object if there is nothing to do."""
        if bags.is_large and self.needs_no_copy(bags):
            return self._rescaled(self._tamed(bags))
        bags.refuse_if_large("their gaps or categories cannot be filled in there")

        def cleaned() -> Bags:
            in_range = self._rescaled(self._tamed(self._align(bags.loaded())))
            return self._fill(self._encode(in_range))

        return shared(bags, self, cleaned)

    def needs_no_copy(self, bags: Bags) -> bool:
        is_aligned = bags.n_features == self.n_features and (
            None in (bags.features, self.features) or bags.features == self.features
        )
        return is_aligned and not self.seen and bags.is_finite

    def _tamed(self, bags: Bags) -> Bags:
        _refuse_infinity(bags)
        if not (is_huge := self.usual.exceeded_by(bags).any(axis=0)).any():
            return bags
        names = [one.name for one in self.features] if self.features else bags.feature_names
        problem = f"some values of {listing(np.array(names)[is_huge], 3)} dwarf all others"
        if self.taming is None:
            warn(f"{problem}, and are left so for a method that holds code or objects of your own.")
            return bags
        warn(f"{problem}, so they are {self.taming}.")
        return self.usual.tamed(bags, self.taming)

    def _rescaled(self, bags: Bags) -> Bags:
        return bags if self.factors is None else bags._scaled(self.factors)

    def _align(self, bags: Bags) -> Bags:
        if self.features is not None and bags.features is not None:
            return align(bags, self.features)
        if bags.n_features != self.n_features:
            raise DataError(
                f"the bags have {bags.n_features} features, "
                f"but the training bags had {self.n_features}."
            )
        return bags

    def _encode(self, bags: Bags) -> Bags:
        if not self.seen or self.features is None:
            return bags
        width = self.n_features + sum(len(codes) for _, codes in self.seen)
        if width * bags.n_instances > MAX_CELLS:
            column, codes = max(self.seen, key=lambda pair: len(pair[1]))
            raise DataError(
                f"feature '{self.features[column].name}' has {len(codes)} categories, "
                f"too many to encode; leave it out with {flag('ignore')}."
            )
        seen = dict(self.seen)
        blocks, features = [], []
        for column, feature in enumerate(self.features):
            values = bags.instances[:, [column]]
            if feature.categories is None or not len(seen[column]):
                blocks.append(values)
                features.append(Feature(feature.name))
                continue
            matches = values == seen[column]
            blocks.append(np.where(matches.any(axis=1, keepdims=True), matches, np.nan))
            features += [
                Feature(f"{feature.name}={feature.categories[int(code)]}") for code in seen[column]
            ]
        return bags.with_instances(np.hstack(blocks), features)

    def _fill(self, bags: Bags) -> Bags:
        if bags.is_finite:
            return bags
        filled = np.where(np.isnan(bags.instances), self.means, bags.instances)
        return bags.with_instances(filled, bags.features)


def align(bags: Bags, features: Sequence[Feature], keeps_new: bool = False) -> Bags:
    """The bags with just these features, in this order and with these category codes.

    Other categories count as missing or, if it `keeps_new` ones, share one more code.
    """
    if bags.features is None or bags.features == tuple(features):
        return bags
    columns = {feature.name: column for column, feature in enumerate(bags.features)}
    if missing := [feature.name for feature in features if feature.name not in columns]:
        raise DataError(f"the training data had features that are missing: {listing(missing)}.")
    order = [columns[feature.name] for feature in features]
    instances = bags.instances[:, order]
    aligned = list(features)
    for column, (wanted, source) in enumerate(zip(features, order, strict=True)):
        if wanted != bags.features[source]:
            new = len(wanted.categories) if keeps_new and wanted.categories else np.nan
            instances[:, column] = _recode(instances[:, column], bags.features[source], wanted, new)
            if (instances[:, column] == new).any():
                aligned[column] = Feature(wanted.name, (*(wanted.categories or ()), NEW_CATEGORY))
    return bags.with_instances(instances, aligned)


def _recode(values: Floats, found: Feature, wanted: Feature, new: float) -> Floats:
    known = ~np.isnan(values)
    distinct, positions = np.unique(values[known], return_inverse=True)
    if found.categories is None:  # categories such as 1, 2, 3 that a new file shows as numbers
        names = [_plain(str(value)) for value in distinct]
    else:
        names = [found.categories[int(code)] for code in distinct]
    if wanted.categories is None:
        try:
            replacements = [
                np.nan if is_missing_number(name) else float(_plain(name)) for name in names
            ]
        except ValueError:
            raise DataError(
                f"feature '{wanted.name}' was numeric in training, but holds {listing(names)}."
            ) from None
    else:
        codes = {_plain(name): code for code, name in enumerate(wanted.categories)}
        codes |= {name: code for code, name in enumerate(wanted.categories)}
        others = {name: np.nan if is_missing_number(name) else new for name in names}
        replacements = [codes.get(name, codes.get(_plain(name), others[name])) for name in names]
    recoded = values.copy()
    recoded[known] = np.array(replacements, dtype=float)[positions]
    return recoded


def _plain(name: str) -> str:
    """One spelling for a category in any case, and for a number written 1, 01, 1.0 or True."""
    try:
        return repr(float({"true": "1", "false": "0"}.get(name.lower(), name)))
    except ValueError:
        return name.strip().casefold()


def _known_means(bags: Bags) -> Floats:
    if bags.is_finite:
        return bags.instances.mean(axis=0)
    known = (~np.isnan(bags.instances)).sum(axis=0)
    return np.nansum(bags.instances, axis=0) / np.maximum(known, 1)


def unit_factors(bags: Bags) -> Floats:
    """For each feature, the power of ten that brings a tiny or a vast one into range, or else 1.

    Small features go along with tiny ones, and are rescaled anyway if all are small. They then
    first share a factor, which keeps the proportions of distances.
    """
    low, high = np.fmin.reduce(bags._extremes[0]), np.fmax.reduce(bags._extremes[1])
    is_number = np.array([not one.categories for one in bags.features or ()] or True)
    with np.errstate(all="ignore"):
        span, size = high.astype(float) - low, np.fmax(high, -low).astype(float)
        varies = is_number & (span > 1e-9 * size)  # a span of mere rounding must stay invisible
        own = -np.floor(np.log10(span)).clip(-300, 300)
    is_small = varies & (span < _SMALL_SPAN)
    powers = np.where(varies & (size > np.finfo(np.float32).max), own, 0)
    if is_small.any() and (is_small == varies).all():
        common = own[varies].min()
        is_enough = span >= _SMALL_SPAN / 10.0**common
        powers = np.where(varies, np.where(is_enough, common, own), 0)
    elif (is_small & (span < _TINY_SPAN)).any():
        powers = np.where(is_small, own, powers)
    return 10.0**powers


def _refuse_infinity(bags: Bags) -> None:
    if (columns := np.flatnonzero(np.isinf(bags._extremes).any(axis=(0, 1)))).size:
        raise DataError(
            f"feature '{bags.feature_names[columns[0]]}' has an infinite value; "
            "replace it with a number or mark it as missing."
        )
