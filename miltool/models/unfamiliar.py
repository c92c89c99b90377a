"""Finds the new bags that do not fit a model, and says how many there are."""

import numpy as np
from scipy.special import bdtrc

from miltool.core.bags import Bags
from miltool.core.covariates import KnownCovariates
from miltool.core.errors import DataError, listing, notify, warn
from miltool.core.familiarity import Familiarity, Mask, blank_features
from miltool.datasets.dataset import Dataset
from miltool.models.covariates import has_odd_covariate

_USUAL, _MANY = 0.03, 0.1  # shares of the bags that are marked


def is_blank(bags: Bags) -> Mask:
    """Tell the bags that have no value at all."""
    return np.asarray(blank_features(bags).all(axis=1))


def without_blanks(data: Dataset) -> Dataset:
    """Leave out the bags that have no value, as nothing can be said of them."""
    if not (blank := is_blank(data.bags)).any():
        return data
    if blank.all():
        raise DataError(f"no bag of {data.name} has any value; check how it is read.")
    names = listing(np.array(data.ids)[blank], 3)
    warn(
        f"{data.name}: left out {blank.sum()} of its {len(blank)} bags ({names}), "
        "as they have no values."
    )
    return data.subset(~blank)


def is_unfamiliar(data: Dataset, familiarity: Familiarity | None, known: KnownCovariates) -> Mask:
    """Without a `familiarity`, only blank bags and odd covariates can be told."""
    is_odd = is_blank(data.bags) | has_odd_covariate(data.bags, known)
    return is_odd if familiarity is None else is_odd | familiarity.is_unfamiliar(data.bags)


def are_many(count: int, n_bags: int) -> bool:
    """Whether more are marked than ordinary bags would be, even by chance."""
    return count > _MANY * n_bags and bool(bdtrc(count - 1, n_bags, _USUAL) < 0.01)


def warn_if_many(data: Dataset, marked: Mask) -> None:
    if are_many(int(marked.sum()), len(marked)):
        warn(f"{_line(data, marked)} Do not trust what is said of them; check units and columns.")


def tell_of_unfamiliar(data: Dataset, marked: Mask) -> None:
    warn_if_many(data, marked)
    if marked.any() and not are_many(int(marked.sum()), len(marked)):
        notify(_line(data, marked))


def _line(data: Dataset, marked: Mask) -> str:
    count = f"{marked.sum()} of {len(marked)} bags ({listing(np.array(data.ids)[marked], 3)})"
    return f"{data.name}: {count} are unfamiliar, or unlike the training bags."
