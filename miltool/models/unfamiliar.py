"""Find the new bags that a model cannot be relied on for, and tell the user of them.

A bag is *blank* if all of its values are missing. It is *unfamiliar* if it is blank, or if its
features or covariates are unlike the training bags'. Each mask has shape (n_bags,).

A fitted model keeps two summaries of its training bags to judge this: a `Familiarity` for the
features, and `KnownCovariates` for the covariates, which describe whole bags, as a patient's age
does.
"""

import numpy as np
from scipy.special import bdtrc

from miltool.core.bags import Bags, Mask
from miltool.core.errors import DataError, notify, quoted_list, warn
from miltool.core.familiarity import Familiarity, blank_features
from miltool.core.known_covariates import KnownCovariates
from miltool.datasets.dataset import Dataset
from miltool.models.covariate_checks import has_unfamiliar_covariate

_FALSE_ALARM_RATE = 0.03  # the share of ordinary bags that are taken for unfamiliar
_MIN_SHARE_FOR_WARNING = 0.1


def blank_bags(bags: Bags) -> Mask:
    """Mark the bags that have no value at all."""
    return np.asarray(blank_features(bags).all(axis=1))  # in the bag, every feature is all missing


def drop_blank_bags(data: Dataset) -> Dataset:
    """Return the data without its blank bags, with a warning. Raise if all are blank."""
    blank = blank_bags(data.bags)
    if blank.all():
        raise DataError(f"no bag of {data.name} has any value; check how it is read.")
    return drop_with_warning(data, blank, "they have no values", "no values")


def drop_with_warning(data: Dataset, mask: Mask, clause: str, reason: str) -> Dataset:
    """Return the data without the bags that the mask marks, with a warning if there are any.

    The `clause` ends the warning, and the `reason` says the same for `Dataset.excluded`.
    """
    if not mask.any():
        return data
    count = f"{mask.sum()} of its {len(mask)} bags ({quoted_list(np.array(data.ids)[mask], 3)})"
    warn(f"{data.name}: left out {count}, as {clause}.")
    return data.excluding(mask, reason)


def is_unfamiliar(data: Dataset, detector: Familiarity | None, covariates: KnownCovariates) -> Mask:
    """Mark the unfamiliar bags. Without a `detector`, their features' values are not judged."""
    mask = blank_bags(data.bags) | has_unfamiliar_covariate(data.bags, covariates)
    return mask if detector is None else mask | detector.is_unfamiliar(data.bags)


def many_are_unfamiliar(n_unfamiliar: int, n_bags: int) -> bool:
    """Return whether over a tenth are unfamiliar, and a binomial test rules out false alarms.

    `bdtrc(k - 1, n, p)` is the probability of at least k successes in n trials.
    """
    is_large_share = n_unfamiliar > _MIN_SHARE_FOR_WARNING * n_bags
    return is_large_share and bool(bdtrc(n_unfamiliar - 1, n_bags, _FALSE_ALARM_RATE) < 0.01)


def describe_difference(data: Dataset, mask: Mask, detector: Familiarity | None) -> list[str]:
    """Return a sentence that names the features to look at first, if many bags are unfamiliar."""
    if not (detector and many_are_unfamiliar(int(mask.sum()), len(mask))):
        return []
    if not detector.is_unfamiliar(data.bags).any():  # only their covariates are unusual
        return []
    columns = detector.most_changed_columns(data.bags[mask], 3)
    names = quoted_list(data.bags.feature_names[column] for column in columns)
    return [f"The unfamiliar bags differ most in {names}."] if names else []


def warn_if_many(data: Dataset, mask: Mask, detector: Familiarity | None) -> None:
    """Warn if the mask marks many bags as unfamiliar."""
    if many_are_unfamiliar(int(mask.sum()), len(mask)):
        advice = (
            "Do not trust their predictions; check units and columns. If the cause is a new site "
            "or device, first evaluate the model on labelled bags from there."
        )
        warn(" ".join([_summary(data, mask), advice, *describe_difference(data, mask, detector)]))


def report_unfamiliar(data: Dataset, mask: Mask, detector: Familiarity | None) -> None:
    """Warn if the mask marks many bags as unfamiliar, and give a notice if it marks a few."""
    warn_if_many(data, mask, detector)
    if mask.any() and not many_are_unfamiliar(int(mask.sum()), len(mask)):
        notify(f"{_summary(data, mask)} Check their data before you rely on their predictions.")


def _summary(data: Dataset, mask: Mask) -> str:
    count = f"{mask.sum()} of {len(mask)} bags ({quoted_list(np.array(data.ids)[mask], 3)})"
    return f"{data.name}: {count} are unfamiliar, or unlike the training bags."
