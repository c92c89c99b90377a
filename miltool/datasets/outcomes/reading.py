"""Adds the outcome to a data set whose bags have been built: labels, targets or survival.

The sibling modules `classes` and `survival` read labels and survival. Numeric targets are read
here, and so is the *instance truth*: optional labels of single instances, which are only ever used
for scoring.

`options.roles` holds the user's options on what the columns mean, and `roles` the columns that were
found for each role, such as "label". The option `instance_labels` says that the label column labels
instances, and not whole bags. `options.expected` is None for training data, and else describes the
fitted model that the data is for.

`BagRows` knows which rows make up which bag: its `order` sorts the rows by bag, and `starts` says
where each bag begins in that order. A column's `as_categories` gives a code for each row (-1 if
missing) and the distinct values. `dataset.codes` has each bag's class code; of two classes, 1 is
the positive one. `flag` spells an option as the user writes it.
"""

from dataclasses import replace

import numpy as np

from miltool.core.bags import Floats, Ints
from miltool.core.errors import DataError, flag, notify, quoted_list
from miltool.core.labels import positive_by_name
from miltool.core.tasks import REGRESSION, SURVIVAL
from miltool.core.tasks.base import Classes
from miltool.datasets.bag_rows import BagRows
from miltool.datasets.dataset import Dataset
from miltool.datasets.formats.cells import looks_misspelt, to_number
from miltool.datasets.formats.column import Column
from miltool.datasets.options import Options
from miltool.datasets.outcomes.classes import find_class, with_classes
from miltool.datasets.outcomes.survival import warn_of_missing, with_survival
from miltool.datasets.roles import Roles

_TRUE_WORDS, _FALSE_WORDS = ("1", "true", "yes"), ("0", "-1", "false", "no")


def with_outcome(dataset: Dataset, roles: Roles, options: Options) -> Dataset:
    """Return the data set with the outcome of the task that the options ask for."""
    bag_rows, instance_truth = roles.bag_rows, roles.column("instance_truth")
    if options.roles.task is SURVIVAL:
        dataset = with_survival(dataset, roles, options)
    elif target := roles.column("target"):
        dataset = _with_targets(dataset, target, bag_rows, options)
    elif options.roles.task is REGRESSION:  # new data without its targets
        dataset = replace(dataset, targets=np.full(len(dataset.ids), np.nan))
    elif label := roles.column("label"):
        dataset = with_classes(dataset, label, bag_rows, options)
        instance_truth = instance_truth or (label if options.roles.instance_labels else None)
    if outcomes := roles.columns("outcomes"):  # set if an experiment predicts several columns
        strata = np.column_stack([_strata(column, bag_rows, options) for column in outcomes])
        dataset = replace(dataset, bag_columns=replace(dataset.bag_columns, outcomes=strata))
    if instance_truth:
        per_instance = bag_rows.per_instance(instance_truth).take(bag_rows.order)
        dataset = replace(dataset, instance_truth=_read_instance_truth(per_instance, dataset))
    return dataset


def _with_targets(dataset: Dataset, column: Column, rows: BagRows, options: Options) -> Dataset:
    """Read each bag's number or, with the option `threshold`, whether the number reaches that.

    `locate` turns a row's index into the words that name the row in messages.
    """
    threshold, hint = options.roles.threshold, f"A bag can have only one; check {flag('bag')}."
    if threshold is None:
        column = rows.per_bag(column, "the targets", hint)
        values = replace(column, is_numeric=True).finite_numbers().astype(float)
        if options.expected is None:
            warn_of_missing(column, values, "target")
        return replace(dataset, targets=values)
    values = replace(rows.per_instance(column), is_numeric=True).finite_numbers()
    labels = np.where(np.isnan(values), np.nan, values >= threshold)
    binary = Column(column.name, labels, categories=("0", "1"), locate=rows.table.locate)
    return with_classes(dataset, binary, rows, options)


def _strata(outcome: Column, bag_rows: BagRows, options: Options) -> Ints:
    """Return each bag's class in one of an experiment's several outcomes, to balance shared folds.

    Without a threshold, every known target counts as class 0. A bag without a value gets -1.
    """
    column, threshold = bag_rows.per_instance(outcome), options.roles.threshold
    if options.roles.target is None:
        codes = column.as_categories.codes
    else:
        values = column.numbers()
        cutoff = np.inf if threshold is None else threshold
        codes = np.where(np.isnan(values), -1, values >= cutoff)
    return np.maximum.reduceat(codes[bag_rows.order], bag_rows.starts)


def _read_instance_truth(column: Column, dataset: Dataset) -> Floats:
    """Return 1 for an instance of the positive class, 0 for another, and NaN if unknown.

    `bags.spread` repeats each bag's value for its instances. Held-out bags are not `is_training`.
    """
    class_of_bag = dataset.bags.spread(np.where(dataset.is_training, dataset.codes, -1))
    if len(dataset.classes) > 2 and class_of_bag.max() > 1:
        hint = f"{flag('positive')}, one of {quoted_list(dataset.class_names)}"
        raise DataError(f"{flag('instance_truth')} needs {hint}.")
    codes, values = column.as_categories
    in_negative_bags = set(np.unique(codes[class_of_bag == 0]).tolist())
    candidates = [value for code, value in enumerate(values) if code not in in_negative_bags]
    positive = _positive_code(column, dataset.class_names[:2], candidates)
    return np.where(codes < 0, np.nan, codes == positive)


def _positive_code(column: Column, classes: Classes, candidates: list[str]) -> int | None:
    """Return the code of the value that marks a positive instance, or None if all are negative.

    That value is the name of the bags' positive class. Or else it is the one of two values that
    sounds positive, such as "yes", whose index `positive_by_name` gives. Failing those, it is the
    single value in `candidates`, which lists the values that no negative training bag has.
    """
    values = column.as_categories.values
    if len(classes) == 2 and (code := find_class(classes[1], values)) is not None:
        if len(values) > 2 and classes[0] != f"not {classes[1]}":
            _check_negatives(column.name, classes, values[:code] + values[code + 1 :], candidates)
        return code
    if len(values) == 2 and (code := positive_by_name(*values)) is not None:
        return code
    if all(value.lower() in _FALSE_WORDS or value in classes[:1] for value in values):
        return None
    if len(candidates) == 1 and (len(values) > 1 or values[0].lower() in _TRUE_WORDS):
        return values.index(candidates[0])
    raise DataError(
        f"it is not evident which of {quoted_list(values)} in '{column.name}' is positive. Write "
        "the instances' labels as the bags' are written, or as 1 and 0, and leave unknown ones "
        "empty."
    )


def _check_negatives(name: str, classes: Classes, others: Classes, candidates: list[str]) -> None:
    """Raise unless the `others`, the non-positive labels of column `name`, are clearly negative.

    A word that occurs in negative bags is taken for a type of negative instance. Three kinds of
    label are doubtful: the `candidates`, which occur in no negative bag; a misspelling of the
    positive class; and a number that is neither class, which is often a code for unknown.
    """
    unknown = [value for value in others if find_class(value, classes) is None]
    suspects = {*candidates, *(value for value in unknown if to_number(value) is not None)}
    if doubtful := [v for v in unknown if v in suspects or looks_misspelt(v, classes[1])]:
        raise DataError(
            f"{quoted_list(doubtful)} in '{name}' would count as negative. If that means "
            f"unknown, add {flag('missing', f'{name}={doubtful[0]}')}; or else write the "
            "instances' labels as the bags' are written."
        )
    notify(  # a warning of something harmless
        f"in '{name}', {quoted_list(others)} count as negative, as negative bags hold them. "
        f"If one means unknown, add {flag('missing', f'{name}=WORD')}."
    )
