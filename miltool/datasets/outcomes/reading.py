"""Gives built bags their outcome, and their instances any labels."""

from dataclasses import replace

import numpy as np

from miltool.core.bags import Floats, Ints
from miltool.core.errors import DataError, flag, listing, notify
from miltool.core.labels import evident_positive
from miltool.core.tasks import REGRESSION, SURVIVAL
from miltool.datasets.dataset import Dataset
from miltool.datasets.formats.cells import looks_misspelt, to_number
from miltool.datasets.formats.column import Column
from miltool.datasets.membership import Membership
from miltool.datasets.options import Options
from miltool.datasets.outcomes.classes import find_class, with_classes
from miltool.datasets.outcomes.survival import warn_of_missing, with_survival
from miltool.datasets.roles import Roles

_YES, _NO = ("1", "true", "yes"), ("0", "-1", "false", "no")


def with_outcome(dataset: Dataset, roles: Roles, options: Options) -> Dataset:
    members, label, truth = roles.members, roles.one("label"), roles.one("instance_truth")
    if options.roles.task is SURVIVAL:
        dataset = with_survival(dataset, roles, options)
    elif target := roles.one("target"):
        dataset = _with_targets(dataset, target, members, options)
    elif options.roles.task is REGRESSION:
        dataset = replace(dataset, targets=np.full(len(dataset.ids), np.nan))
    elif label:
        dataset = with_classes(dataset, label, members, options)
        truth = truth or (label if options.roles.instance_labels else None)
    if several := roles.all("outcomes"):
        strata = np.column_stack([_strata(column, members, options) for column in several])
        dataset = replace(dataset, _own=replace(dataset._own, outcomes=strata))
    if truth:
        of_instances = members.of_rows(truth).take(members.order)
        dataset = replace(dataset, instance_truth=_instance_truth(of_instances, dataset))
    return dataset


def _with_targets(
    dataset: Dataset, column: Column, members: Membership, options: Options
) -> Dataset:
    """Read a number for each bag, or the class of being at least the threshold."""
    threshold, cure = options.roles.threshold, f"A bag can have only one; check {flag('bag')}."
    if threshold is None:
        column = members.of_bags(column, "the targets", cure)
        values = replace(column, numeric=True).finite_numbers().astype(float)
        if options.expected is None:
            warn_of_missing(column, values, "target")
        return replace(dataset, targets=values)
    values = replace(members.of_rows(column), numeric=True).finite_numbers()
    labels = np.where(np.isnan(values), np.nan, values >= threshold)
    split = Column(column.name, labels, categories=("0", "1"), place=members.table.place)
    return with_classes(dataset, split, members, options)


def _strata(outcome: Column, members: Membership, options: Options) -> Ints:
    """Give each bag its class, or 0 for a target; -1 if it has none."""
    column, threshold = members.of_rows(outcome), options.roles.threshold
    if options.roles.target is None:
        codes = column.coded[0]
    else:
        values, least = column.numbers(), np.inf if threshold is None else threshold
        codes = np.where(np.isnan(values), -1, values >= least)
    return np.maximum.reduceat(codes[members.order], members.starts)


def _instance_truth(column: Column, dataset: Dataset) -> Floats:
    """Give 1 for an instance of the positive class, 0 for another, and NaN if unknown."""
    bag_codes = dataset.bags.spread(np.where(dataset._is_training, dataset.codes, -1))
    if len(classes := dataset.class_names) > 2 and bag_codes.max() > 1:
        cure = f"{flag('positive')}, one of {listing(classes)}"
        raise DataError(f"{flag('instance_truth')} needs {cure}.")
    codes, values = column.coded
    in_negative_bags = set(np.unique(codes[bag_codes == 0]).tolist())
    suspects = [code for code in range(len(values)) if code not in in_negative_bags]
    positive = _positive_value(column, classes[:2], suspects)
    return np.where(codes < 0, np.nan, codes == positive)


def _positive_value(column: Column, classes: tuple[str, ...], suspects: list[int]) -> int | None:
    """Go by the bags' own class names, then by the values' meaning, then by where they occur."""
    values = column.coded[1]
    if len(classes) == 2 and (named := find_class(classes[1], values)) is not None:
        if len(values) > 2 and classes[0] != f"not {classes[1]}":
            others = values[:named] + values[named + 1 :]
            _check_negatives(column, classes, others, [values[code] for code in suspects])
        return named
    if len(values) == 2 and (evident := evident_positive(*values)) is not None:
        return evident
    if all(value.lower() in _NO or (value,) == classes[:1] for value in values):
        return None
    if len(suspects) == 1 and (len(values) > 1 or values[0].lower() in _YES):
        return suspects[0]
    raise DataError(
        f"it is not evident which of {listing(values)} in '{column.name}' is positive. Write the "
        "instances' labels as the bags' are written, or as 1 and 0, and leave unknown ones empty."
    )


def _check_negatives(
    column: Column, classes: tuple[str, ...], others: tuple[str, ...], suspects: list[str]
) -> None:
    """Take a word that negative bags hold for a kind of negative instance, and ask about the rest.

    The `suspects` are in no negative training bag. A third number is often a code for unknown.
    """
    doubtful = [
        value
        for value in others
        if find_class(value, classes) is None
        if value in suspects or to_number(value) is not None or looks_misspelt(value, classes[1])
    ]
    if doubtful:
        raise DataError(
            f"{listing(doubtful)} in '{column.name}' would count as negative. If that means "
            f"unknown, add {flag('missing', f'{column.name}={doubtful[0]}')}; or else write the "
            "instances' labels as the bags' are written."
        )
    notify(
        f"in '{column.name}', {listing(others)} count as negative, as negative bags hold them. "
        f"If one means unknown, add {flag('missing', f'{column.name}=WORD')}."
    )
