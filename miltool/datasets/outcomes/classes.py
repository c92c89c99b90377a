"""The bags' labels, and which class is the positive one."""

from dataclasses import replace

import numpy as np

from miltool.core.bags import Ints
from miltool.core.errors import DataError, flag, listing, suggestion, warn
from miltool.core.labels import evident_positive
from miltool.datasets.dataset import UNLABELLED, Dataset
from miltool.datasets.formats.cells import looks_misspelt, meaning, to_number
from miltool.datasets.formats.column import Column, recoded
from miltool.datasets.membership import Membership
from miltool.datasets.options import Options

_TRUTH = {True: ("true", "yes", "on"), False: ("false", "no", "off")}


def with_classes(
    dataset: Dataset, column: Column, members: Membership, options: Options
) -> Dataset:
    """Label the bags. The training bags alone decide what the classes are, and their order."""
    roles, is_training = options.roles, dataset._is_training | bool(options.expected)
    per_instance = flag("instance_labels", True)
    if roles.instance_labels:
        labels = members.of_rows(column).take(members.order)
        is_training = dataset.bags.spread(is_training)
    else:
        cure = f"If these label the instances, {per_instance} makes a bag positive when any is."
        labels = members.of_bags(column, "labels", cure)
    known = (*options.expected.classes, *options.expected.rest) if options.expected else ()
    codes, found = labels.coded_by(is_training, known)
    used = np.unique(codes[is_training & (codes >= 0)])
    trained = labels.categories or tuple(found[code] for code in used)
    words = [word for word in labels.take(np.flatnonzero(codes < 0)).ids[1] if word != "?"]
    if words and not (labels.categories or options.expected):
        literal = flag("missing", f"{column.name}=none")
        warn(f"took {listing(words)} for a missing label; if that is a class, add {literal}.")

    positive = None if roles.positive is None else find_class(roles.positive, trained)
    if roles.positive is not None and positive is None and options.expected is None:
        hint = suggestion(roles.positive, trained)
        raise DataError(f"no label is '{roles.positive}' ({flag('positive')}). {hint}")
    if positive is None and len(trained) == 2:
        positive = evident_positive(*trained)
    if positive is not None and len(trained) > 2:
        _refuse_misspelt([label for label in found if label not in trained], trained[positive])
        dataset = replace(dataset, rest=trained[:positive] + trained[positive + 1 :])
        classes: tuple[str, ...] = (f"not {trained[positive]}", trained[positive])
        codes = np.where(codes < 0, UNLABELLED, codes == found.index(trained[positive]))
    else:
        classes = tuple(dict.fromkeys([*(trained[::-1] if positive == 0 else trained), *found]))
        codes = recoded(codes, found, classes)
    if roles.instance_labels:
        if len(classes) > 2:
            raise DataError(f"{per_instance} needs {flag('positive')}, one of {listing(classes)}.")
        codes = dataset.bags.pool(np.maximum, codes)
    is_declared = column.is_nominal or column.categories
    is_doubtful = not is_declared and _are_measurements(classes, codes[dataset._is_training])
    return replace(dataset, classes=classes, codes=codes, looks_like_regression=is_doubtful)


def in_classes(data: Dataset, classes: tuple[str, ...], rest: tuple[str, ...] | None) -> Dataset:
    """Put test bags in the training classes. `rest` is as in `Dataset`, or None if unknown."""
    found = [find_class(label, classes) for label in data.class_names]
    written = [data.class_names[code] for code in np.unique(data.codes) if code != UNLABELLED]
    unknown = [label for label in written if find_class(label, classes) is None]
    if (
        data.rest and data.class_names[0] in written
    ):  # a name of our making, which is not in the file
        unknown = [label for label in data.rest if find_class(label, classes) != 0]
    is_against_rest = bool(rest) or (rest is None and classes[0] == f"not {classes[-1]}")
    if unknown and not is_against_rest:
        raise DataError(
            f"{data.name} has labels that training lacks: {listing(unknown)}. The classes are "
            f"{listing(classes)}; check the label column ({flag('label')}), or remove those bags."
        )
    if new := [label for label in unknown if find_class(label, rest or ()) is None]:
        _refuse_misspelt(new, classes[1])
        if all(find_class(label, classes) != 1 for label in written):
            raise DataError(
                f"{data.name} has no '{classes[1]}', but has labels that training lacks: "
                f"{listing(new)}. Write them as in training, or remove those bags."
            )
        warn(f"{data.name}: took {listing(new)} for '{classes[0]}'; check that this is meant.")
    spelled_alike = tuple(classes[code or 0] for code in found)
    return replace(data, classes=spelled_alike).with_classes(classes)


def find_class(wanted: str | float, classes: tuple[str, ...]) -> int | None:
    if str(wanted) in classes:
        return classes.index(str(wanted))
    # YAML turns yes into True, and +1 into 1.
    meanings = _TRUTH[wanted] if isinstance(wanted, bool) else (meaning(str(wanted)),)
    return next((code for code, name in enumerate(classes) if meaning(name) in meanings), None)


def _refuse_misspelt(new: list[str], positive: str) -> None:
    """A test label that training lacks counts as negative, unless it looks like the positive."""
    if alike := listing(label for label in new if looks_misspelt(label, positive)):
        raise DataError(
            f"the test label {alike} would count as negative, though it looks like '{positive}'. "
            "Write it as in training."
        )


def _are_measurements(classes: tuple[str, ...], codes: Ints) -> bool:
    """Whether the labels are numbers, and too many or too rare to be classes."""
    used, counts = np.unique(codes[codes >= 0], return_counts=True)
    numbers = [to_number(classes[code]) for code in used]
    if len(used) <= 2 or None in numbers:
        return False
    if any(number % 1 for number in numbers if number):
        return len(used) > min(10, counts.sum() / 2)
    return len(used) > 10 and counts.tolist().count(1) > 1
