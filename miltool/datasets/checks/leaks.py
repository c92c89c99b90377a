"""Detects target leakage: features and covariates that seem to give the outcome away.

A feature may be as predictive as it likes. The user is only asked about one that restates the
outcome: a value of each bag that the outcome follows almost exactly, a timestamp in data that was
recorded class by class, or the instances' own labels.

In this module, `low` and `high` are each bag's minimum and maximum of each feature, of shape
(n_bags, n_features), and `y` has each bag's class, or the rank of its target, as a code from 0.
Data is *flat* if nearly every bag is a single row. A feature is *bag-level* if it is constant
within each bag. `bags.rows` fetches instances by index, `bags.offsets` has each bag's first row,
and `bags.spread` repeats a bag's value for its instances. Bags that are `is_large` are too big to
load whole. `flag` spells an option as the user would write it.
"""

from collections.abc import Iterator
from math import log
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import gammaln

from miltool.core.bags import Bags, Floats, Ints, Mask
from miltool.core.errors import flag
from miltool.core.inputs import as_singleton_bags
from miltool.datasets.dataset import Dataset
from miltool.datasets.formats.column import Column
from miltool.datasets.outcomes.endpoints import guess_survival_role, has_survival_name
from miltool.datasets.roles import Roles

_MAX_LEVELS = 32  # values or classes; a column with more is a measurement
_MAX_BAGS = 1000  # the training bags that are sampled for the tests
_MAX_DISCRETE = 64  # among more discrete features than this, whole numbers are taken for counts
_INSTANCE_LABELS = "seems to hold the instances' labels"


def check_leaks(dataset: Dataset, roles: Roles) -> Iterator[str]:
    """Yield a message for each leaking feature or covariate that the option `use` does not name.

    `roles` says what each column of the file is used for. Its `requested` columns are those that
    `use` names, and its `bag_rows` knows which rows make up each bag. In flat data, a feature also
    leaks if both its name and its values suggest a survival time or an event; with `strict`, a
    vague name such as "status" is not enough. At most ten features are reported.
    """
    is_flat = not roles.bag_rows.is_multi_instance
    leaks = _find_leaks(dataset.bags, roles.features, dataset, is_flat)
    for column in filter(has_survival_name, roles.features if is_flat else ()):
        if guess_survival_role(roles.bag_rows.first_per_bag(column), strict=True):
            leaks.setdefault(column, "is called as an outcome is")
    for column in [column for column in leaks if column not in roles.requested][:10]:
        options = ["ignore", "instance_truth"] if leaks[column] == _INSTANCE_LABELS else ["ignore"]
        yield (
            f"the feature '{column.name}' {leaks[column]}, which would give the answer away. Add "
            f"{' or '.join(flag(option, column.name) for option in options)}. If it is known "
            f"before the outcome, and new bags will have it, add {flag('use', column.name)}."
        )
    if dataset.bags.covariates is not None:
        covariates = as_singleton_bags(dataset.bags.covariates)  # each row as a bag of its own
        leaks = _find_leaks(covariates, roles.columns("covariates"), dataset, is_flat=False)
        for column in [column for column in leaks if column not in roles.requested]:
            yield (
                f"the covariate '{column.name}' {leaks[column]}, which would give the answer away. "
                f"Leave it out of {flag('covariates')}. If it is known before the outcome, and new "
                f"bags will have it, add {flag('use', column.name)}."
            )


def _find_leaks(
    bags: Bags, columns: list[Column], dataset: Dataset, is_flat: bool
) -> dict[Column, str]:
    """Return the `columns` that leak the training bags' outcome, each with a phrase that says how.

    `bags` has those columns as its features. The sample of bags is shuffled, so that equal values
    are not sorted by class. A missing value can leak as much as any other, so it counts as the
    lowest. Each column of the outcome (the label, the target, or the time and the event) is tested
    in turn: as a measurement if it has ten or more distinct floats, and otherwise as classes.
    """
    sample = np.random.default_rng(0).permutation(dataset.training_indices)[:_MAX_BAGS]
    low, high = (np.where(np.isnan(end[sample]), -np.inf, end[sample]) for end in bags.min_max)
    is_bag_level, phrases = (low == high).all(axis=0), np.full(len(columns), "", object)
    # The indices of the features by which whole bags can be put in order.
    ordinal = np.flatnonzero(is_bag_level | _is_timestamp(bags) | _is_disjoint(low[:50], high[:50]))
    for role, values in dataset.task_type.columns(dataset.y[sample]).items():
        y, decides = np.unique(values, return_inverse=True)[1], f"decides the {role}"
        if values.dtype.kind == "f" and y.max(initial=0) >= 9:
            phrases[ordinal[_is_monotonic(high[:, ordinal], y)]] = f"restates the {role}"
        elif 0 < y.max(initial=0) < min(len(sample) - 1, _MAX_LEVELS):
            is_leak = _is_constant_in_one_class(low, high, y) | _has_class_values(bags, sample, y)
            phrases[is_leak] = np.where(is_bag_level[is_leak], decides, _INSTANCE_LABELS)
            phrases[ordinal[_threshold_separates(high[:, ordinal], y, is_flat)]] = decides
    return {column: phrase for column, phrase in zip(columns, phrases, strict=True) if phrase}


def _is_timestamp(bags: Bags) -> Mask:
    """Find the features that rise and never fall within a bag, going by the first instances."""
    rows = np.arange(min(bags.n_instances, 200))
    steps = np.diff(bags.rows(rows), axis=0)[~np.isin(rows[1:], bags.offsets)]
    return (steps >= 0).all(axis=0) & (np.count_nonzero(steps > 0, axis=0) >= 20)


def _is_disjoint(low: Floats, high: Floats) -> Mask:
    """Find the features in which no two bags' ranges overlap, as with shuffled timestamps."""
    return np.sum(np.sort(high, axis=0)[:-1] >= np.sort(low, axis=0)[1:], axis=0) == 0


def _is_monotonic(values: Floats, y: Ints) -> Mask:
    """Find the columns that rise or fall with the target, allowing one exception in twelve bags."""
    order = np.argsort(y)
    later, earlier = (values[rows][np.diff(y[order]) > 0] for rows in (order[1:], order[:-1]))
    rises, falls = (later > earlier).sum(axis=0), (later < earlier).sum(axis=0)
    return (np.minimum(rises, falls) <= len(later) // 12) & (2 * (rises + falls) > len(later))


def _threshold_separates(values: Floats, y: Ints, is_flat: bool) -> Mask:
    """Find the columns in which a threshold separates one class from the rest.

    `values` has shape (n_bags, n_columns). With more than two classes, two classes must each have
    such a threshold. In flat data an honest but strong feature may separate the classes too, but
    its threshold lies where bags are sparse, and its errors lie next to the threshold. So in flat
    data a column leaks only if bags crowd around the threshold, and any errors lie away from the
    threshold.
    """
    order, window = np.argsort(values, axis=0, kind="stable"), max(2, len(y) // 10)
    ranks, min_errors, best_cuts = np.arange(1, len(y) + 1)[:, None], [], []
    for code in range(y.max() + 1):
        n_below = np.cumsum(y[order] == code, axis=0)
        errors = ranks - 2 * n_below + n_below[-1]  # if the class is taken to lie below the cut
        errors = np.minimum(errors, len(y) - errors)
        min_errors.append(errors.min(axis=0))
        best_cuts.append(errors.argmin(axis=0) + 1)
    n_errors = np.sort(min_errors, axis=0)[: min(2, y.max())].sum(axis=0)
    is_leak = _fits_too_well(n_errors, y, log(2 * max(values.shape[1], 1)), min_tolerated=1)
    for j in np.flatnonzero(is_leak & is_flat):
        ordered = np.nan_to_num(values[order[:, j], j], neginf=-1e300)
        cut = best_cuts[np.argmin([errors[j] for errors in min_errors])][j]
        near_cut = ordered[max(cut - window, 0) : cut + window]
        errs_at_cut = n_errors[j] and np.ptp(np.flatnonzero(np.diff(y[order[:, j]]))) <= 2
        is_crowded = np.ptp(near_cut) / len(near_cut) < 1.5 * np.ptp(ordered) / len(y)
        is_leak[j] = is_crowded and not errs_at_cut
    return is_leak


def _is_constant_in_one_class(low: Floats, high: Floats, y: Ints) -> Mask:
    """Find the features that are a constant, such as 0, in the bags of just one of two classes."""
    is_leak = np.zeros(low.shape[1], bool)
    for in_class in (y == 0, y == 1) if y.max() == 1 else ():
        median = np.sort(low[in_class], axis=0)[in_class.sum() // 2]
        is_constant = (low == median) & (high == median)
        n_errors = np.count_nonzero(is_constant != in_class[:, None], axis=0)
        is_leak |= _fits_too_well(n_errors, y, log(1 + np.sum(is_constant.sum(axis=0) > 1)))
    return is_leak


def _has_class_values(bags: Bags, sample: Ints, y: Ints) -> Mask:
    """Find the discrete features in which each class but one has values that the others lack.

    `sample` has the indices of the bags that `y` describes. A value predicts a class if 90% of the
    bags that have the value are of that class. Features that look like counts are not tested.
    """
    rows = bags.rows(np.arange(0, bags.n_instances, 1 + bags.n_instances // 200))
    n_values = 1 + np.count_nonzero(np.diff(np.sort(rows, axis=0), axis=0) > 0, axis=0)
    is_discrete = (n_values <= _MAX_LEVELS) & ~(rows % 1 > 0).any(axis=0) & (not bags.is_large)
    is_count = (n_values > max(5, y.max() + 2)) | (is_discrete.sum() > _MAX_DISCRETE)
    is_discrete &= ~is_count | [feature.categories is not None for feature in bags.features or ()]
    in_class, is_leak = y == np.arange(y.max() + 1)[:, None], np.zeros_like(is_discrete)
    for j in np.flatnonzero(is_discrete):
        values = pd.factorize(bags.instances[:, j], use_na_sentinel=False)[0].clip(max=_MAX_LEVELS)
        has_value = np.zeros((len(bags), values.max() + 1))
        has_value[bags.spread(np.arange(len(bags))), values] = 1
        counts = in_class @ has_value[sample]  # of bags, by class and value
        is_predicted = (counts >= 0.9 * counts.sum(axis=0)) @ has_value[sample].T > 0
        n_errors = np.sort((is_predicted != in_class).sum(axis=1))[:-1].sum()
        log_n_rules = log(1 + is_discrete.sum()) + has_value.shape[1] * log(len(in_class))
        is_leak[j] = _fits_too_well(n_errors, y, log_n_rules)
    return is_leak


def _fits_too_well(n_errors: Any, y: Ints, log_n_rules: float, min_tolerated: int = 0) -> Any:
    """Return whether a rule that misclassifies `n_errors` bags is too good to be true.

    The errors must be so few, about one in 25 bags, that labels which were corrected later could
    explain them. And the chance that any of the rules tried would fit shuffled labels so well must
    be under 5%. `log_n_rules` is the logarithm of the number of those rules. `min_tolerated` errors
    are allowed even in a small sample, but never more than a fifth of the smallest class.
    """
    counts = np.bincount(y)
    n_tolerated = min(max(min_tolerated, len(y) // 25), counts.min() // 5)
    log_n_labellings = gammaln(len(y) + 1) - gammaln(counts + 1).sum()
    log_chance = log_n_rules + n_errors * log(len(y)) - log_n_labellings
    return (n_errors <= n_tolerated) & (log_chance < log(0.05))
