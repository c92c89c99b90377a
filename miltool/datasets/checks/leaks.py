"""Asks about features that seem to give the answer away.

A feature may be as strong as it likes. What is asked about is one that restates the outcome: a
value of each bag that the outcome follows, a clock, or the instances' own labels.
"""

from collections.abc import Iterator
from math import log
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import gammaln

from miltool.core.bags import Bags, Floats, Ints
from miltool.core.errors import flag
from miltool.core.inputs import as_rows
from miltool.datasets.dataset import Dataset
from miltool.datasets.formats.column import Column
from miltool.datasets.outcomes.endpoints import half_of, may_be_half
from miltool.datasets.roles import Roles

_Mask = NDArray[np.bool_]
_FEW = 32  # values or classes; a column with more is a measurement
_MOST_BAGS, _MOST_CODED = 1000, 64  # among more columns of a few whole numbers, those are counts
_INSTANCE_LABELS = "seems to hold the instances' labels"


def about_features(dataset: Dataset, roles: Roles) -> Iterator[str]:
    is_plain = not roles.members.shows_constancy
    found = _leaks(dataset.bags, roles.features, dataset, is_plain)
    for column in filter(may_be_half, roles.features if is_plain else ()):
        if half_of(roles.members.firsts(column), is_sure=True):
            found.setdefault(column, "is called as an outcome is")
    for column in [column for column in found if column not in roles.asked][:10]:
        options = ["ignore", "instance_truth"] if found[column] == _INSTANCE_LABELS else ["ignore"]
        yield (
            f"the feature '{column.name}' {found[column]}, which would give the answer away. Add "
            f"{' or '.join(flag(option, column.name) for option in options)}. If it is known "
            f"before the outcome, and new bags will have it, add {flag('use', column.name)}."
        )
    if (covariates := dataset.bags.covariates) is not None:
        for column, how in _leaks(as_rows(covariates), roles.all("covariates"), dataset).items():
            if column not in roles.asked:
                yield (
                    f"the covariate '{column.name}' {how}, which would give the answer away. Leave "
                    f"it out of {flag('covariates')}. If it is known before the outcome, and new "
                    f"bags will have it, add {flag('use', column.name)}."
                )


def _leaks(
    features: Bags, columns: list[Column], dataset: Dataset, is_plain: bool = False
) -> dict[Column, str]:
    """Say how each telling feature bears on the outcome of the training bags."""
    # They are shuffled, so that equal values are not sorted by class.
    bags = np.random.default_rng(0).permutation(dataset._trained_bags)[:_MOST_BAGS]
    # A missing value can tell as much as any other.
    low, high = (np.where(np.isnan(end[bags]), -np.inf, end[bags]) for end in features._extremes)
    of_bags, found = (low == high).all(axis=0), np.full(len(columns), "", object)
    among = np.flatnonzero(of_bags | _are_clocks(features) | _never_overlap(low[:50], high[:50]))
    for role, values in dataset._task.columns(dataset.y[bags]).items():
        codes = np.unique(values, return_inverse=True)[1]
        if values.dtype.kind == "f" and codes.max(initial=0) >= 9:
            found[among[_follow(high[:, among], codes)]] = f"restates the {role}"
        elif 0 < codes.max(initial=0) < min(len(bags) - 1, _FEW):
            is_marked = _mark_a_class(low, high, codes) | _tell_classes(features, bags, codes)
            found[is_marked] = np.where(of_bags[is_marked], f"decides the {role}", _INSTANCE_LABELS)
            found[among[_cut_classes(high[:, among], codes, is_plain)]] = f"decides the {role}"
    return {column: how for column, how in zip(columns, found, strict=True) if how}


def _are_clocks(bags: Bags) -> _Mask:
    """Tell which features never fall within a bag, going by the first instances."""
    rows = np.arange(min(bags.n_instances, 200))
    steps = np.diff(bags.rows(rows), axis=0)[~np.isin(rows[1:], bags.offsets)]
    return (steps >= 0).all(axis=0) & (np.count_nonzero(steps > 0, axis=0) >= 20)


def _never_overlap(low: Floats, high: Floats) -> _Mask:
    """Tell in which features each bag has a range of its own, as on a clock in shuffled rows."""
    return np.sum(np.sort(high, axis=0)[:-1] >= np.sort(low, axis=0)[1:], axis=0) == 0


def _follow(values: Floats, codes: Ints) -> _Mask:
    """Tell which columns rise or fall just as the target does, but for a slip in twelve bags."""
    order = np.argsort(codes)
    later, earlier = (values[rows][np.diff(codes[order]) > 0] for rows in (order[1:], order[:-1]))
    rises, falls = (later > earlier).sum(axis=0), (later < earlier).sum(axis=0)
    return (np.minimum(rises, falls) <= len(later) // 12) & (2 * (rises + falls) > len(later))


def _cut_classes(values: Floats, codes: Ints, is_plain: bool) -> _Mask:
    """Tell by which columns a threshold parts a class from the rest; of more classes, two."""
    order, width = np.argsort(values, axis=0, kind="stable"), max(2, len(codes) // 10)
    places, fewest, cuts = np.arange(1, len(codes) + 1)[:, None], [], []
    for code in range(codes.max() + 1):
        n_below = np.cumsum(codes[order] == code, axis=0)
        errors = places - 2 * n_below + n_below[-1]  # if the class is taken to lie below
        errors = np.minimum(errors, len(codes) - errors)
        fewest.append(errors.min(axis=0))
        cuts.append(errors.argmin(axis=0) + 1)
    n_errors = np.sort(fewest, axis=0)[: min(2, codes.max())].sum(axis=0)
    found = _fit_too_well(n_errors, codes, log(2 * max(values.shape[1], 1)), least_slips=1)
    for at in np.flatnonzero(found) if is_plain else ():
        # A strong feature parts the classes where few bags lie, and errs there. A rule does not.
        ordered = np.nan_to_num(values[order[:, at], at], neginf=-1e300)
        cut = cuts[np.argmin([own[at] for own in fewest])][at]
        near = ordered[max(cut - width, 0) : cut + width]
        changes = np.flatnonzero(np.diff(codes[order[:, at]]))
        errs_at_cut = n_errors[at] and np.ptp(changes) <= 2
        is_crowded = np.ptp(near) / len(near) < 1.5 * np.ptp(ordered) / len(codes)
        found[at] = is_crowded and not errs_at_cut
    return found


def _mark_a_class(low: Floats, high: Floats, codes: Ints) -> _Mask:
    """Tell which features have one value, such as 0, in all of one of two classes and no other."""
    found = np.zeros(low.shape[1], bool)
    for is_own in (codes == 0, codes == 1) if codes.max() == 1 else ():
        usual = np.sort(low[is_own], axis=0)[is_own.sum() // 2]
        is_usual = (low == usual) & (high == usual)
        n_errors = np.count_nonzero(is_usual != is_own[:, None], axis=0)
        found |= _fit_too_well(n_errors, codes, log(1 + np.sum(is_usual.sum(axis=0) > 1)))
    return found


def _tell_classes(features: Bags, bags: Ints, codes: Ints) -> _Mask:
    """Tell in which features of a few values each class but one has values that the others lack."""
    sample = features.rows(np.arange(0, features.n_instances, 1 + features.n_instances // 200))
    n_values = 1 + np.count_nonzero(np.diff(np.sort(sample, axis=0), axis=0) > 0, axis=0)
    found = (n_values <= _FEW) & ~(sample % 1 > 0).any(axis=0) & (not features.is_large)
    is_count = (n_values > max(5, codes.max() + 2)) | (found.sum() > _MOST_CODED)
    found &= ~is_count | [feature.categories is not None for feature in features.features or ()]
    log_tried, in_class = log(1 + found.sum()), codes == np.arange(codes.max() + 1)[:, None]
    for at in np.flatnonzero(found):
        values = pd.factorize(features.instances[:, at], use_na_sentinel=False)[0].clip(max=_FEW)
        has = np.zeros((len(features), values.max() + 1))
        has[features.spread(np.arange(len(features))), values] = 1
        counts = in_class @ has[bags]
        is_told = (counts >= 0.9 * counts.sum(axis=0)) @ has[bags].T > 0
        n_errors = np.sort((is_told != in_class).sum(axis=1))[:-1].sum()
        found[at] = _fit_too_well(n_errors, codes, log_tried + has.shape[1] * log(len(in_class)))
    return found


def _fit_too_well(n_errors: Any, codes: Ints, log_tried: float, least_slips: int = 0) -> Any:
    """Whether so few errors are just corrected labels, one in 25 bags; and whether so many tries
    would seldom fit the classes that well by chance."""
    counts = np.bincount(codes)
    n_slips = min(max(least_slips, len(codes) // 25), counts.min() // 5)
    log_dealings = gammaln(len(codes) + 1) - gammaln(counts + 1).sum()
    log_chance = log_tried + n_errors * log(len(codes)) - log_dealings
    return (n_errors <= n_slips) & (log_chance < log(0.05))
