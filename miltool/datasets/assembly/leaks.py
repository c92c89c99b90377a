"""Warnings of columns that would make a method look better than it is."""

from itertools import compress
from math import lgamma, log
from typing import Any

import numpy as np
from numpy.typing import NDArray

from miltool.core.bags import Bags, Floats, Ints
from miltool.core.errors import flag, listing, warn
from miltool.core.inputs import as_rows
from miltool.datasets.assembly.membership import Membership
from miltool.datasets.dataset import Dataset
from miltool.datasets.formats.layout import is_number
from miltool.datasets.formats.table import Column
from miltool.datasets.names import is_evident, is_id_name

_Mask = NDArray[np.bool_]
_FEW = 32  # values or classes; a column with more is a measurement
_SAMPLE = 24  # bags, which clear most columns at little cost


def warn_of_answers(dataset: Dataset) -> None:
    """Name the features and covariates that decide the class or the target."""
    cure = f"leave it out with {flag('ignore')}"
    for name, leak in answers_in(dataset.bags, dataset).items():
        other = f" or name it with {flag('instance_truth')}" * ("instances'" in leak)
        warn(f"feature '{name}' {leak}; {cure}{other}.")
    if dataset.bags.covariates is not None:
        rows = as_rows(dataset.bags.covariates)  # a bag's own value is told by its being repeated
        twice = Bags(rows.instances.repeat(2, axis=0), 2 * rows.sizes, rows.features)
        for name, leak in answers_in(twice, dataset).items():
            warn(f"covariate '{name}' {leak}; leave it out of {flag('covariates')}.")


def answers_in(bags: Bags, dataset: Dataset) -> dict[str, str]:
    """By name, how each telling feature of these bags bears on the labels of the data set."""
    known = np.flatnonzero(dataset.is_labelled)
    leaks: dict[str, str] = {}
    for role, values in dataset._task.columns(dataset.y[known]).items():
        leaks |= _leaks_of(role, values, bags, known)
    return leaks


def _leaks_of(role: str, values: NDArray[Any], bags: Bags, known: Ints) -> dict[str, str]:
    """`values` are those of the `known` bags: measurements if they are floats, or else classes."""
    are_classes, codes = values.dtype.kind != "f", np.unique(values, return_inverse=True)[1]
    if are_classes and not 0 < codes.max(initial=0) < min(len(known) - 1, _FEW):
        return {}
    if not are_classes and codes.max(initial=0) < 9:
        return {}
    if bags.is_large:  # each bag's lowest and highest values tell nearly as much
        ends = np.stack(bags._extremes, axis=1).reshape(-1, bags.n_features)
        bags = Bags(ends, np.full(len(bags), 2), bags.features)
    test = _decides_class if are_classes else _follows_target
    spaced = np.linspace(0, len(known) - 1, _SAMPLE).astype(int)
    sample = np.unique(np.argsort(codes, kind="stable")[spaced])
    suspects = np.flatnonzero(test(bags[known[sample]], codes[sample]))
    if not suspects.size:
        return {}
    few, leaks = bags.with_instances(bags.instances[:, suspects])[known], {}
    variety = _ranks(bags.instances[:: 1 + bags.n_instances // 256]).max(axis=0) + 1
    for at in np.flatnonzero(test(few, codes)).tolist():
        name = bags.feature_names[suspects[at]]
        if not are_classes:
            leaks[name] = f"restates the {role}"
        elif leak := _leak(name, few, at, codes, variety, role):
            leaks[name] = f"{leak}, which gives the answer away"
    return leaks


def warn_of_other_labels(bags: Bags, label: Column, features: list[Column]) -> None:
    """Name the features that are written as the label is, with one of its two values a bag."""
    classes = set(label.coded()[1])
    if len(classes) != 2 or bags.n_instances == len(bags) or is_evident(label.name, "label"):
        return
    low, high = (bags.pool(ufunc, bags.instances) for ufunc in (np.minimum, np.maximum))
    flat = set(compress(bags.feature_names, (low == high).all(axis=0)))
    alike = [
        column.name
        for column in features
        if column.name in flat and not column.is_feature and set(column.coded()[1]) == classes
    ]
    if alike:
        warn(
            f"{listing(alike)} may be further labels, like '{label.name}', but count as features. "
            f"If they are labels, leave them out with {flag('ignore')}."
        )


def warn_of_shared_ids(columns: list[Column], members: Membership) -> None:
    """Name a column, such as the patient, that several bags share."""
    for column in columns:
        is_id = not column.is_feature and is_id_name(column.name)
        if not (is_id or (column.is_text and not column.is_feature)):
            continue
        codes, values = column.coded()
        many = len(values) >= max(10, len(members.ids) / 10)
        firsts = codes[members.first_rows]
        n_bags = np.count_nonzero(firsts >= 0)
        is_shared = 1 < len(values) < n_bags and (codes == firsts[members.bag_of_row]).all()
        if is_shared and (is_id or (many and 2 * sum(map(is_number, values)) < len(values))):
            warn(
                f"several bags share a value of '{column.name}'. If they are alike, as a patient's "
                f"are, they leak across folds; keep them in one with {flag('group', column.name)}."
            )


def _leak(name: str, bags: Bags, column: int, codes: Ints, variety: Ints, role: str) -> str | None:
    """What to say, unless so few bags could be told apart by chance. `variety` counts the values
    of each feature, as only one with as few had that chance."""
    values, counts = bags.instances[:, column], np.bincount(codes)
    n_values = len(np.unique(values))
    of_bags = np.array_equal(values, bags.spread(values[bags.offsets[:-1]]), equal_nan=True)
    if of_bags and n_values == len(counts):
        return f"equals the bag {role}"
    is_cut = _is_told_by_range(bags, _without_gaps(values[:, None]), codes).all()
    n_ways = lgamma(len(codes) + 1) - sum(map(lgamma, counts + 1))  # to deal the labels, in logs
    n_tries = max((variety <= n_values).sum(), 1)
    n_lucky = (2 if is_cut else n_values) * log(len(counts)) + log(n_tries)
    if n_ways < n_lucky + 2 and "label" not in name.lower() and "class" not in name.lower():
        return None
    decided = "class" if role == "label" else role
    return f"decides the {decided}" if of_bags else "seems to hold the instances' labels"


def _decides_class(bags: Bags, codes: Ints) -> _Mask:
    values = _without_gaps(bags.instances)
    found = _is_told_by_range(bags, values, codes)
    few = np.flatnonzero(_ranks(values[:: 1 + len(values) // 256]).max(axis=0) < _FEW)
    found[few] |= _has_telling_values(bags, _ranks(values[:, few]), codes)
    return found


def _without_gaps(values: Floats) -> Floats:
    return np.where(np.isnan(values), -np.inf, values)  # a gap can tell as much as a value


def _is_told_by_range(bags: Bags, values: Floats, codes: Ints) -> _Mask:
    low, high = bags.pool(np.minimum, values), bags.pool(np.maximum, values)
    classes = [codes == code for code in np.unique(codes)]
    # A number for each bag, such as the measurement that its label was cut from.
    starts = np.sort([low[rows].min(axis=0) for rows in classes], axis=0)
    ends = np.sort([low[rows].max(axis=0) for rows in classes], axis=0)
    has_bags = bags.n_instances > len(bags)
    found = (low == high).all(axis=0) & (ends[:-1] < starts[1:]).all(axis=0) & has_bags
    for rows in classes:  # one value throughout a class, such as 0, and throughout no other bag
        is_plain = (low == high) & (low == low[rows.argmax()])
        found |= (is_plain == rows[:, None]).all(axis=0) & (len(classes) == 2)
    return found


def _has_telling_values(bags: Bags, ranks: Ints, codes: Ints) -> _Mask:
    """Whether each bag, but for one class's, holds a value that only its own class has."""
    n_values, columns = ranks.max(axis=0) + 1, np.arange(ranks.shape[1])
    ranks = np.minimum(ranks, _FEW)
    occurs = np.zeros((len(columns), _FEW + 1, codes.max() + 1), dtype=bool)
    occurs[columns, ranks, bags.spread(codes)[:, None]] = True
    is_told = bags.pool(np.logical_or, (occurs.sum(axis=2) == 1)[columns, ranks])
    n_untold = sum(~is_told[codes == code].all(axis=0) for code in np.unique(codes))
    return (n_untold <= 1) & (n_values <= _FEW)


def _ranks(values: Floats) -> Ints:
    """Each value's place among the different values of its column."""
    order = values.argsort(axis=0)
    ordered, ranks = np.take_along_axis(values, order, axis=0), np.zeros_like(order)
    np.put_along_axis(ranks, order[1:], (ordered[1:] != ordered[:-1]).cumsum(axis=0), axis=0)
    return ranks


def _follows_target(bags: Bags, codes: Ints) -> _Mask:
    """Whether a column has a value for each bag, which rises or falls just as the target does."""
    order = np.argsort(codes)
    low, high = (bags.pool(ufunc, bags.instances)[order] for ufunc in (np.minimum, np.maximum))
    steps = np.diff(low, axis=0)[np.diff(codes[order]) > 0]
    return (low == high).all(axis=0) & ((steps > 0).all(axis=0) | (steps < 0).all(axis=0))
