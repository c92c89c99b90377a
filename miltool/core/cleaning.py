"""Impute missing values, one-hot encode categories, and deal with extreme values and units.

Every estimator's `fit` builds a `Cleaner` from its training bags, and passes all bags through it.
So the code of a method only ever sees complete numeric data.

A value is *huge* if it dwarfs the rest of its feature. A nominal `Feature` has `categories`, and
its values are their indices, or *codes*. `bags.min_max` is a pair, the minima and the maxima, each
of shape (n_bags, n_features). Bags that are too big to load (`is_large`) cannot be imputed or
encoded; `loaded()` gives other bags in memory, as float64. `cached` reuses a result for the same
bags within one fold.
"""

from collections.abc import Sequence

import numpy as np

from miltool.core.bags import Bags, Feature, Floats
from miltool.core.caching import cached
from miltool.core.errors import DataError, flag, notify, quoted_list, warn
from miltool.core.limits import MAX_CELLS  # the limit on instances × features
from miltool.core.missing import is_missing_numeric_cell  # for text such as "none"
from miltool.core.outliers import OutlierPolicy, UsualRange

NEW_CATEGORY = "(new to the model)"
_TINY_SPAN, _SMALL_SPAN = 1e-4, 1e-2  # tree learners take values within 1e-7, or 1e-5, as equal


class Cleaner:
    """The preprocessing of bags that is learnt from the training bags.

    `clean` matches features by name, replaces huge values, rescales features, gives each category
    a 0/1 column, and fills missing values with the mean. Only the categories that the training bags
    hold get a column, and any other category counts as missing.

    Parameters
    ----------
    bags : Bags
        The training bags.
    outlier_policy : "capped", "taken as unknown" or None, default=None
        How values that dwarf the rest of their feature are replaced. With None they stay, and only
        get a warning.
    rescales : bool, default=True
        Whether features in a tiny or a vast unit are multiplied by a power of ten.

    Attributes
    ----------
    features, n_features
        The features of the training bags, and their number.
    usual_range : UsualRange
        The bounds beyond which values are huge.
    factors : ndarray of shape (n_features,) or None
        What each feature is multiplied by, if any is rescaled.
    category_codes : list of (int, ndarray)
        The column of each nominal feature, with the category codes that occurred in training.
    means : ndarray of shape (n_encoded_features,)
        What is imputed in each column, after the encoding.
    """

    def __init__(
        self, bags: Bags, outlier_policy: OutlierPolicy | None = None, rescales: bool = True
    ) -> None:
        self.features = bags.features
        self.n_features = bags.n_features
        self.usual_range, self.outlier_policy = UsualRange(bags), outlier_policy
        self.factors: Floats | None = None
        bags = self._replace_huge(bags)
        factors = rescaling_factors(bags)
        if outlier_policy is None and (factors != 1).any():  # a huge value must not set a unit
            factors[self.usual_range.exceeded_by(bags).any(axis=0)] = 1
        is_rescaled = factors != 1
        if rescales and is_rescaled.any():
            notify(
                f"the unit of {quoted_list(np.array(bags.feature_names)[is_rescaled], 3)} is too "
                "small or too large for some learners, so they are rescaled by powers of ten."
            )
            self.factors = factors
            bags = self._rescale(bags)
        if bags.is_large:
            sample = bags.sample()  # evenly spaced instances
            bags = Bags(sample, [len(sample)], bags.features)
        self.category_codes = []
        for column, feature in enumerate(bags.features or ()):
            if feature.categories is not None:
                codes = bags.instances[:, column]
                self.category_codes.append((column, np.unique(codes[~np.isnan(codes)])))
        encoded = self._one_hot(bags)
        low, high = np.fmin.reduce(encoded.min_max[0]), np.fmax.reduce(encoded.min_max[1])
        # Rounding must not make a constant column vary, for scaling would blow that up.
        self.means = np.where(low == high, low, _nanmeans(encoded))

    def clean(self, bags: Bags) -> Bags:
        """Return complete numeric bags. If no change is needed, return the same object."""
        if bags.is_large and self.is_already_clean(bags):
            return self._rescale(self._replace_huge(bags))
        bags.refuse_if_large("their gaps or categories cannot be filled in there")

        def cleaned() -> Bags:
            in_range = self._rescale(self._replace_huge(self._align(bags.loaded())))
            return self._impute(self._one_hot(in_range))

        return cached(bags, self, cleaned)

    def is_already_clean(self, bags: Bags) -> bool:
        """Return whether the bags need no alignment, encoding or imputation."""
        is_aligned = bags.n_features == self.n_features and (
            None in (bags.features, self.features) or bags.features == self.features
        )
        return is_aligned and not self.category_codes and bags.is_finite

    def _replace_huge(self, bags: Bags) -> Bags:
        """Warn of huge values, and replace them as the policy says. Raise if any is infinite."""
        if (is_infinite := np.isinf(bags.min_max).any(axis=(0, 1))).any():
            raise DataError(
                f"feature '{bags.feature_names[is_infinite.argmax()]}' has an infinite value; "
                "replace it with a number or mark it as missing."
            )
        if not (is_huge := self.usual_range.exceeded_by(bags).any(axis=0)).any():
            return bags
        names = [feature.name for feature in self.features or ()] or bags.feature_names
        problem = f"some values of {quoted_list(np.array(names)[is_huge], 3)} dwarf all others"
        if self.outlier_policy is None:
            warn(f"{problem}, and are left so for a method that holds code or objects of your own.")
            return bags
        warn(f"{problem}, so they are {self.outlier_policy}.")
        return self.usual_range.replace_huge(bags, self.outlier_policy)

    def _rescale(self, bags: Bags) -> Bags:
        return bags if self.factors is None else bags.with_scaling(self.factors)

    def _align(self, bags: Bags) -> Bags:
        """Return the bags with the training features, matched by name if both sides have names."""
        if self.features is not None and bags.features is not None:
            return align_features(bags, self.features)
        if bags.n_features != self.n_features:
            raise DataError(
                f"the bags have {bags.n_features} features, "
                f"but the training bags had {self.n_features}."
            )
        return bags

    def _one_hot(self, bags: Bags) -> Bags:
        """Return the bags with a 0/1 column for each category, all NaN where it is not known."""
        if not self.category_codes or self.features is None:
            return bags
        n_columns = self.n_features + sum(len(codes) for _, codes in self.category_codes)
        if n_columns * bags.n_instances > MAX_CELLS:
            column, codes = max(self.category_codes, key=lambda pair: len(pair[1]))
            raise DataError(
                f"feature '{self.features[column].name}' has {len(codes)} categories, "
                f"too many to encode; leave it out with {flag('ignore')}."
            )
        codes_of = dict(self.category_codes)
        blocks, features = [], []
        for column, feature in enumerate(self.features):
            values = bags.instances[:, [column]]
            if feature.categories is None or not len(codes_of[column]):
                blocks.append(values)
                features.append(Feature(feature.name))
                continue
            matches = values == codes_of[column]
            blocks.append(np.where(matches.any(axis=1, keepdims=True), matches, np.nan))
            for code in codes_of[column]:
                features.append(Feature(f"{feature.name}={feature.categories[int(code)]}"))
        return bags.with_instances(np.hstack(blocks), features)

    def _impute(self, bags: Bags) -> Bags:
        if bags.is_finite:
            return bags
        filled = np.where(np.isnan(bags.instances), self.means, bags.instances)
        return bags.with_instances(filled, bags.features)


def fit_cleaner(bags: Bags, policy: OutlierPolicy | None, rescales: bool) -> Cleaner:
    """Return a cleaner for these training bags, which the methods of one fold share."""
    key = (Cleaner, policy, rescales)
    return cached(
        bags, key, lambda: Cleaner(bags if bags.is_large else bags.loaded(), policy, rescales)
    )


def align_features(
    bags: Bags, features: Sequence[Feature], keep_new_categories: bool = False
) -> Bags:
    """Return the bags with just these features, in this order and with these category codes.

    Other categories count as missing or, with `keep_new_categories`, share one more code, named
    `NEW_CATEGORY`.
    """
    if bags.features is None or bags.features == tuple(features):
        return bags
    columns = {feature.name: column for column, feature in enumerate(bags.features)}
    if missing := [feature.name for feature in features if feature.name not in columns]:
        raise DataError(f"the training data had features that are missing: {quoted_list(missing)}.")
    order = [columns[feature.name] for feature in features]
    instances = bags.instances[:, order]
    aligned = list(features)
    for column, (feature, source) in enumerate(zip(features, order, strict=True)):
        if feature != bags.features[source]:
            categories = feature.categories or ()
            new_code = len(categories) if keep_new_categories and categories else np.nan
            values = _recode(instances[:, column], bags.features[source], feature, new_code)
            instances[:, column] = values
            if (values == new_code).any():
                aligned[column] = Feature(feature.name, (*categories, NEW_CATEGORY))
    return bags.with_instances(instances, aligned)


def _recode(values: Floats, source: Feature, target: Feature, new_code: float) -> Floats:
    """Convert a column from the coding of the feature `source` to that of `target`.

    Either may be numeric or nominal. A category that `target` lacks gets `new_code`.
    """
    is_known = ~np.isnan(values)
    distinct, positions = np.unique(values[is_known], return_inverse=True)
    if source.categories is None:  # categories such as 1, 2, 3 that a new file shows as numbers
        names = [_canonical(str(value)) for value in distinct]
    else:
        names = [source.categories[int(code)] for code in distinct]
    if target.categories is None:
        texts = ["nan" if is_missing_numeric_cell(name) else _canonical(name) for name in names]
        try:
            replacements = list(map(float, texts))
        except ValueError:
            raise DataError(
                f"feature '{target.name}' was numeric in training, but holds {quoted_list(names)}."
            ) from None
    else:
        codes = {_canonical(name): code for code, name in enumerate(target.categories)}
        codes |= {name: code for code, name in enumerate(target.categories)}
        replacements = []
        for name in names:
            fallback = np.nan if is_missing_numeric_cell(name) else new_code
            replacements.append(codes.get(name, codes.get(_canonical(name), fallback)))
    recoded = values.copy()
    recoded[is_known] = np.array(replacements, dtype=float)[positions]
    return recoded


def _canonical(name: str) -> str:
    """Return one spelling for a category in any case, and for 1, 01, 1.0, 1,0 and True."""
    try:
        return repr(float({"true": "1", "false": "0"}.get(name.lower(), name.replace(",", "."))))
    except ValueError:
        return name.strip().casefold()


def _nanmeans(bags: Bags) -> Floats:
    """Return each feature's mean over the values that are not missing, or 0 if all are."""
    if bags.is_finite:
        return bags.instances.mean(axis=0)
    n_known = (~np.isnan(bags.instances)).sum(axis=0)
    return np.nansum(bags.instances, axis=0) / np.maximum(n_known, 1)


def rescaling_factors(bags: Bags) -> Floats:
    """Return for each feature the power of ten that brings a tiny or vast one into range, or 1.

    A feature is *small* if its span is below `_SMALL_SPAN`, *tiny* if it is below `_TINY_SPAN`, and
    *vast* if its values overflow float32. If any feature is tiny, the small ones are rescaled too.
    If all features are small, they are rescaled by one common factor, which keeps the proportions
    of distances. A feature that would still be small gets a factor of its own.
    """
    low, high = np.fmin.reduce(bags.min_max[0]), np.fmax.reduce(bags.min_max[1])
    is_numeric = np.array([not feature.categories for feature in bags.features or ()] or True)
    with np.errstate(all="ignore"):
        span, magnitude = high.astype(float) - low, np.fmax(high, -low).astype(float)
        varies = is_numeric & (span > 1e-9 * magnitude)  # rounding noise must not be scaled up
        own_power = -np.floor(np.log10(span)).clip(-300, 300)  # so that 10**power is finite
    is_small = varies & (span < _SMALL_SPAN)
    powers = np.where(varies & (magnitude > np.finfo(np.float32).max), own_power, 0)
    if is_small.any() and (is_small == varies).all():
        common_power = own_power[varies].min()
        is_enough = span >= _SMALL_SPAN / 10.0**common_power
        powers = np.where(varies, np.where(is_enough, common_power, own_power), 0)
    elif (is_small & (span < _TINY_SPAN)).any():
        powers = np.where(is_small, own_power, powers)
    return 10.0**powers
