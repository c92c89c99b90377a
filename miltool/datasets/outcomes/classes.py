"""Reads the bags' class labels, and decides which class is the positive one.

Of two classes the positive one comes last. If the option `positive` names one of more than two,
the problem becomes that class against the rest: the classes are then "not X" and "X", and
`Dataset.rest` lists the labels that were merged. Here classes are always text.

A *code* is an index into the classes, or `UNLABELLED` (-1); `recode` converts codes from one list
of values to another. `options.expected` is None for training data, and else describes the fitted
model that the data is for. The option `instance_labels` says that the column labels instances. A
column's `categories` are the values that its file declares, if any, and `parse_cell` gives one
value for all spellings, such as 1 and 1.0. `flag` spells an option as the user writes it.
"""

from dataclasses import replace

import numpy as np

from miltool.core.bags import Ints
from miltool.core.errors import DataError, did_you_mean, flag, quoted_list, warn
from miltool.core.labels import positive_by_name
from miltool.core.tasks.base import Classes
from miltool.datasets.bag_rows import BagRows
from miltool.datasets.dataset import UNLABELLED, Dataset
from miltool.datasets.formats.cells import looks_misspelt, parse_cell, to_number
from miltool.datasets.formats.column import Column, recode
from miltool.datasets.options import Options

_BOOLEAN_WORDS = {True: ("true", "yes", "on"), False: ("false", "no", "off")}


def with_classes(dataset: Dataset, column: Column, rows: BagRows, options: Options) -> Dataset:
    """Return the data set with the labels in this column.

    The bags that are not held out alone decide what the classes are, and their order. `seen` has
    the labels that the file declares, or else the distinct labels of those bags.

    `categorize` returns a code for each row, and the distinct values. It spells them as the
    training rows do, and never takes a `known` label for missing. `as_ids.values` are the distinct
    cells as written. `positive_by_name` gives the index of the label that sounds positive, or None.
    `bags.spread` repeats each bag's value for its instances, and `bags.pool` reduces them by bag.
    """
    roles, is_training = options.roles, dataset.is_training | bool(options.expected)
    instance_flag = flag("instance_labels", True)
    if roles.instance_labels:
        labels = rows.per_instance(column).take(rows.order)
        is_training = dataset.bags.spread(is_training)
    else:
        hint = f"If these label the instances, {instance_flag} makes a bag positive when any is."
        hint += f" If they are of a donor's several samples, name those with {flag('bag')}."
        labels = rows.per_bag(column, "labels", hint)
    known = (*options.expected.classes, *options.expected.rest) if options.expected else ()
    codes, values = labels.categorize(is_training, known)
    training_codes = np.unique(codes[is_training & (codes >= 0)])
    seen = labels.categories or tuple(values[code] for code in training_codes)
    missing_words = [v for v in labels.take(np.flatnonzero(codes < 0)).as_ids.values if v != "?"]
    if missing_words and not (labels.categories or options.expected):
        hint = f"if that is a class, add {flag('missing', f'{column.name}=none')}"
        warn(f"took {quoted_list(missing_words)} for a missing label; {hint}.")

    positive = None if roles.positive is None else find_class(roles.positive, seen)
    if roles.positive is not None and positive is None and options.expected is None:
        hint = did_you_mean(roles.positive, seen)
        raise DataError(f"no label is '{roles.positive}' ({flag('positive')}). {hint}")
    if positive is None and len(seen) == 2:
        positive = positive_by_name(*seen)
    if positive is not None and len(seen) > 2:
        _check_not_misspelt([value for value in values if value not in seen], seen[positive])
        dataset = replace(dataset, rest=seen[:positive] + seen[positive + 1 :])
        classes: Classes = (f"not {seen[positive]}", seen[positive])
        codes = np.where(codes < 0, UNLABELLED, codes == values.index(seen[positive]))
    else:
        classes = tuple(dict.fromkeys([*(seen[::-1] if positive == 0 else seen), *values]))
        codes = recode(codes, values, classes)
    if roles.instance_labels:
        if len(classes) > 2:
            hint = f"{flag('positive')}, one of {quoted_list(classes)}"
            raise DataError(f"{instance_flag} needs {hint}.")
        codes = dataset.bags.pool(np.maximum, codes)
    is_declared = column.is_nominal or column.categories
    is_continuous = not is_declared and _are_measurements(classes, codes[dataset.is_training])
    return replace(dataset, classes=classes, codes=codes, looks_like_regression=is_continuous)


def recode_to_classes(data: Dataset, classes: Classes, rest: Classes | None) -> Dataset:
    """Recode the labels of test data as the training `classes`, however they are spelled.

    `rest` has the labels that training merged into the negative class, or is None if unknown. A
    label that training lacks is an error, unless one class was set against the rest. Then such a
    label counts as negative, with a warning.
    """
    present = [data.class_names[code] for code in np.unique(data.codes) if code != UNLABELLED]
    unknown = [label for label in present if find_class(label, classes) is None]
    if data.rest and data.class_names[0] in present:  # "not X" itself is not in the file
        unknown = [label for label in data.rest if find_class(label, classes) != 0]
    is_against_rest = bool(rest) or (rest is None and classes[0] == f"not {classes[-1]}")
    if unknown and not is_against_rest:
        raise DataError(
            f"{data.name} has labels that training lacks: {quoted_list(unknown)}. The classes are "
            f"{quoted_list(classes)}; check the label column ({flag('label')}), or remove those "
            "bags."
        )
    if unseen := [label for label in unknown if find_class(label, rest or ()) is None]:
        _check_not_misspelt(unseen, classes[1])
        if all(find_class(label, classes) != 1 for label in present):
            raise DataError(
                f"{data.name} has no '{classes[1]}', but has labels that training lacks: "
                f"{quoted_list(unseen)}. Write them as in training, or remove those bags."
            )
        warn(
            f"{data.name}: took {quoted_list(unseen)} for '{classes[0]}'; check that this is meant."
        )
    respelled = tuple(classes[find_class(label, classes) or 0] for label in data.class_names)
    return replace(data, classes=respelled).with_classes(classes)


def find_class(label: str | float, classes: Classes) -> int | None:
    """Return a label's index in `classes`, by its exact spelling or else by any; or None.

    The label may come from YAML, which turns yes into True, and +1 into 1.
    """
    if str(label) in classes:
        return classes.index(str(label))
    accepted = _BOOLEAN_WORDS[label] if isinstance(label, bool) else (parse_cell(str(label)),)
    return next((code for code, name in enumerate(classes) if parse_cell(name) in accepted), None)


def _check_not_misspelt(unseen: list[str], positive: str) -> None:
    """Raise if a test label that would count as negative looks like a typo of the positive one."""
    if misspelt := quoted_list(label for label in unseen if looks_misspelt(label, positive)):
        raise DataError(
            f"the test label {misspelt} would count as negative, though it looks like "
            f"'{positive}'. Write it as in training."
        )


def _are_measurements(classes: Classes, codes: Ints) -> bool:
    """Return whether the labels are numbers, and too many or too rare to be classes."""
    used, counts = np.unique(codes[codes >= 0], return_counts=True)
    numbers = [to_number(classes[code]) for code in used]
    if len(used) <= 2 or None in numbers:
        return False
    if any(number % 1 for number in numbers if number):  # some are not whole numbers
        return len(used) > min(10, counts.sum() / 2)
    return len(used) > 10 and counts.tolist().count(1) > 1
