"""Check the covariates of new bags against those that a model was trained with.

A covariate describes a whole bag, as a patient's age does. `KnownCovariates` is what the model
remembers of them: their names, categories, ranges and shares of missing values.

`as_singleton_bags` turns a table into bags of one instance each, so that `align_features` can match
its columns and categories to those of training. That gives a new category the value NaN or, with
`keep_new_categories`, the code after the last known one.
"""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from miltool.core.bags import Bags, Feature, Mask
from miltool.core.cleaning import align_features
from miltool.core.errors import DataError, flag, quoted_list, warn
from miltool.core.familiarity import has_lost_column
from miltool.core.inputs import as_singleton_bags
from miltool.core.known_covariates import KnownCovariates
from miltool.core.missing import is_missing_numeric_cell, missing_categories
from miltool.datasets.dataset import Dataset
from miltool.datasets.formats.cells import number_to_text, parse_cell, to_number
from miltool.datasets.options import NONE, as_tuple

_RARELY_MISSING = 0.02  # the largest share of training bags for which a missing value is unusual
_FEW_BAGS = 10  # which may all lack a value by chance


def covariates_are_withheld(options: dict[str, Any]) -> bool:
    """Return whether the reading options say `covariates="none"`, so that all count as missing."""
    return as_tuple("covariates", options.get("covariates")) == (NONE,)  # NONE is "none"


def match_covariates(data: Dataset, training: KnownCovariates, withheld: bool = False) -> Dataset:
    """Return the data with just the training covariates, matched by name in any letter case.

    Raise if one is absent or has the wrong type, and warn of a new category or a value far out of
    range. If they are `withheld`, all values are missing.
    """
    if not (names := training.names):
        return data
    table = pd.DataFrame(np.nan, range(len(data.ids)), names) if withheld else data.bags.covariates
    spelling = {name.casefold(): name for name in names}
    if table is not None:
        table = table.rename(columns=lambda name: spelling.get(str(name).casefold(), name))
    if table is None or not set(names) <= set(table):
        raise DataError(
            f"the model needs the covariates {quoted_list(names)}; read the bags with "
            f"{flag('covariates')}, or write Bags(..., covariates=)."
        )
    for feature in training.features:
        _check_values(table[feature.name], feature, data.name)
    bags = data.bags.with_covariates(_typed_as_in_training(table, training))
    is_lost = table[names].isna().all().to_numpy() & (np.array(training.missing) < 1)
    if is_lost.any() and not withheld and len(table) > _FEW_BAGS:
        lost = quoted_list(np.array(names)[is_lost])
        warn(f"no bag of {data.name} has a value of {lost}, so the model has to do without that.")
    for name, is_far in _far_out_of_range(bags, training).items():
        if is_far.any():
            low, high = training.ranges[name]
            warn(
                f"the '{name}' of {quoted_list(np.array(data.ids)[is_far], 3)} lies far outside "
                f"training's {low:g} to {high:g}. Check its unit, and leave unknown ones empty."
            )
    return replace(data, bags=bags)


def check_categories_are_known(data: Dataset, training: KnownCovariates) -> None:
    """Raise if a test set has several categories of a covariate, and none that training had.

    They are then most likely spelt otherwise, and the model of the covariates alone would be too
    easy to beat. New sites are expected, in a column that is held out or names subgroups.
    """
    table, columns = pd.DataFrame(data.bags.covariates), data.bag_columns
    sites = {str(name).casefold() for name in (columns.holdout, *columns.subgroups)}
    for feature in training.features:
        name, known = feature.name, feature.categories or ()
        if not known or name.casefold() in sites or name not in table:
            continue
        found = as_categories(table[name]).cat.categories
        if len(found) > 1 and {*map(parse_cell, found)}.isdisjoint(map(parse_cell, known)):
            raise DataError(
                f"the covariate '{name}' has {quoted_list(found)} in {data.name}, but had "
                f"{quoted_list(known)} in training. Spell them alike or, if they are new as sites "
                f"may be, add {flag('subgroup', name)}."
            )


def as_categories(values: pd.Series) -> pd.Series:
    """Return a covariate's values as categories, as the reader makes those of training data.

    Spellings such as "yes" and "Yes" are merged, and a word for a missing value becomes NaN.
    """
    written = {
        value: number_to_text(value) if isinstance(value, float) else str(value)
        for value in values.dropna().unique().tolist()
    }
    missing, spellings = missing_categories(set(written.values())), dict[Any, str]()
    names = {
        value: spellings.setdefault(parse_cell(text), text)
        for value, text in written.items()
        if text not in missing
    }
    return values.astype(object).map(names).astype("category")


def has_unfamiliar_covariate(bags: Bags, training: KnownCovariates) -> Mask:
    """Mark the bags with a number far out of range, a new category, or an unusual missing value.

    `has_lost_column` marks all the bags if one covariate is missing in every bag, which its share
    of missing values in training cannot explain.
    """
    if bags.covariates is None or not training.names:
        return np.zeros(len(bags), bool)
    rows = as_singleton_bags(bags.covariates)
    values = align_features(rows, training.features, keep_new_categories=True).instances
    new_codes = [len(feature.categories or ()) or np.inf for feature in training.features]
    is_missing, missing_shares = np.isnan(values), np.array(training.missing)
    is_unusual = (values >= new_codes) | (is_missing & (missing_shares <= _RARELY_MISSING))
    is_unfamiliar = is_unusual.any(axis=1) | has_lost_column(is_missing, missing_shares)
    return np.any([is_unfamiliar, *_far_out_of_range(bags, training).values()], axis=0)


def _typed_as_in_training(table: pd.DataFrame, training: KnownCovariates) -> pd.DataFrame:
    """Return the training covariates as numbers or as categories, whichever they were in training.

    A category takes the spelling of training, and a new one keeps its own.
    """
    rows = as_singleton_bags(table[training.names])
    values = align_features(rows, training.features, keep_new_categories=True).instances
    columns: dict[str, Any] = {}
    for feature, column in zip(training.features, values.T, strict=True):
        name, categories = feature.name, feature.categories
        if not categories:
            columns[name] = column
        elif getattr(table[name].dtype, "ordered", False):  # the user's own order of levels
            columns[name] = table[name].array
        else:
            known = pd.Series(column).map(dict(enumerate(categories))).to_numpy(object)
            new = as_categories(table[name]).to_numpy(object)
            columns[name] = pd.Categorical(np.where(column == len(categories), new, known))
    return pd.DataFrame(columns)


def _far_out_of_range(bags: Bags, training: KnownCovariates) -> dict[str, Mask]:
    """Return, for each numeric covariate, a mask of the bags whose value is far out of range.

    Such a value lies outside the training range by more than the range's width. `Feature(name)`
    describes a numeric column.
    """
    if bags.covariates is None or not training.ranges:
        return {}
    features = list(map(Feature, training.ranges))
    values = align_features(as_singleton_bags(bags.covariates), features).instances
    return {
        name: (column < 2 * low - high) | (column > 2 * high - low)
        for column, (name, (low, high)) in zip(values.T, training.ranges.items(), strict=True)
    }


def _check_values(values: pd.Series, feature: Feature, data_name: str) -> None:
    """Raise for text in a numeric covariate, and warn of a new category in a categorical one.

    `to_number` gives None for text that is no number. `is_missing_numeric_cell` recognises the
    words for a missing value, such as "NA" or "none".
    """
    distinct, subject = values.dropna().drop_duplicates(), f"the covariate '{feature.name}'"
    if feature.categories is None:
        texts = (text for text in distinct if isinstance(text, str) and to_number(text) is None)
        if words := quoted_list(text for text in texts if not is_missing_numeric_cell(text)):
            raise DataError(f"{data_name}: {subject} was a number in training, but has {words}.")
    elif len(distinct):
        codes = align_features(as_singleton_bags(distinct.to_frame()), [feature]).instances[:, 0]
        unknown = map(str, distinct[np.isnan(codes)])
        if new := quoted_list(text for text in unknown if not is_missing_numeric_cell(text)):
            warn(f"{subject} has {new}, which training lacked; that counts as unknown.")
