"""Holds the covariates of new bags against those that a model was trained with."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from miltool.core.bags import Bags, Feature
from miltool.core.cleaning import align
from miltool.core.covariates import KnownCovariates
from miltool.core.errors import DataError, flag, listing, warn
from miltool.core.familiarity import lacks_a_column
from miltool.core.inputs import as_rows
from miltool.core.missing import is_missing_number
from miltool.datasets.dataset import Dataset
from miltool.datasets.formats.cells import to_number
from miltool.datasets.options import NONE, as_repeated

_SELDOM = 0.02  # if no more of the training bags lacked a covariate, a bag that does is unfamiliar


def are_unknown(options: dict[str, Any]) -> bool:
    return as_repeated("covariates", options.get("covariates")) == (NONE,)


def conformed(data: Dataset, known: KnownCovariates, as_unknown: bool = False) -> Dataset:
    """With just the known covariates, under their names."""
    if not (names := known.names):
        return data
    table = (
        pd.DataFrame(np.nan, range(len(data.ids)), names) if as_unknown else data.bags.covariates
    )
    spelling = {name.casefold(): name for name in names}
    if table is not None:
        table = table.rename(columns=lambda name: spelling.get(str(name).casefold(), name))
    if table is None or not set(names) <= set(table):
        raise DataError(
            f"the model needs the covariates {listing(names)}; read the bags with "
            f"{flag('covariates')}, or write Bags(..., covariates=)."
        )
    for feature in known.features:
        _check_kind(table[feature.name], feature, data.name)
    bags = data.bags._with_covariates(table[names])
    for name, is_far in _far_out(bags, known).items():
        if is_far.any():
            low, high = known.ranges[name]
            warn(
                f"the '{name}' of {listing(np.array(data.ids)[is_far], 3)} lies far outside "
                f"training's {low:g} to {high:g}. Check its unit, and leave unknown ones empty."
            )
    return replace(data, bags=bags)


def has_odd_covariate(bags: Bags, known: KnownCovariates) -> NDArray[np.bool_]:
    """Tell the bags with a far number, a new category, or a gap where training had hardly any."""
    if bags.covariates is None or not known.names:
        return np.zeros(len(bags), bool)
    codes = align(as_rows(bags.covariates), known.features, keeps_new=True).instances
    counts = [len(one.categories) if one.categories else np.inf for one in known.features]
    is_blank, shares = np.isnan(codes), np.array(known.missing)
    is_odd = ((codes >= counts) | (is_blank & (shares <= _SELDOM))).any(axis=1)
    is_odd |= lacks_a_column(is_blank, shares)
    return np.any([is_odd, *_far_out(bags, known).values()], axis=0)


def _far_out(bags: Bags, known: KnownCovariates) -> dict[str, NDArray[np.bool_]]:
    """By name, the bags whose number lies further outside the known range than that is wide."""
    if bags.covariates is None or not known.ranges:
        return {}
    values = align(as_rows(bags.covariates), list(map(Feature, known.ranges))).instances
    return {
        name: (own < 2 * low - high) | (own > 2 * high - low)
        for own, (name, (low, high)) in zip(values.T, known.ranges.items(), strict=True)
    }


def _check_kind(values: pd.Series, feature: Feature, source: str) -> None:
    distinct, problem = values.dropna().drop_duplicates(), f"the covariate '{feature.name}'"
    if feature.categories is None:
        words = (one for one in distinct if isinstance(one, str) and to_number(one) is None)
        if odd := listing(word for word in words if not is_missing_number(word)):
            raise DataError(f"{source}: {problem} was a number in training, but has {odd}.")
    elif len(distinct):
        codes = align(as_rows(distinct.to_frame()), [feature]).instances[:, 0]
        unknown = distinct[np.isnan(codes)]
        if new := listing(one for one in unknown if not is_missing_number(str(one))):
            warn(f"{problem} has {new}, which training lacked; that counts as unknown.")
