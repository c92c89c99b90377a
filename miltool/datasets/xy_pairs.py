"""Makes a `Dataset` of a pair (X, y) that is already in memory, as scikit-learn takes its data.

X is `Bags` or a sequence with a matrix for each bag. Functions such as `compare` accept such a pair
in place of a file. `flag` spells an option as the user writes it.
"""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from miltool.core.errors import DataError, flag
from miltool.core.inputs import as_bags
from miltool.core.labels import check_bag_labels, is_text, parse_labels
from miltool.core.tasks import CLASSIFICATION, Task, task_of_labels
from miltool.datasets.checks.outcome import check_classes
from miltool.datasets.dataset import UNLABELLED, Dataset
from miltool.datasets.formats.readers import InMemory
from miltool.datasets.groups import with_copies_grouped
from miltool.datasets.options import NONE


def is_xy_pair(data: Any) -> bool:
    """Return whether this is a pair (X, y), and not a list of two data sets."""
    if not isinstance(data, list | tuple) or len(data) != 2:
        return False
    has_dataset = any(isinstance(part, str | Path | Dataset) for part in data)
    has_pair = any(isinstance(part, tuple) and len(part) == 2 for part in data)
    return not (has_dataset or has_pair or all(isinstance(part, InMemory) for part in data))


def is_single_bag(X: Any) -> bool:
    """Return whether this is one bag's matrix of instances, and not a sequence of bags."""
    return len(X.shape) == 2 if hasattr(X, "shape") else all(np.ndim(row) < 2 for row in X[:1])


def dataset_from_xy(X: Any, y: Any, task: Task | None, positive: object = None) -> Dataset:
    """Return a data set whose bags have the ids "0", "1" and so on.

    If `y` is None, they have no labels. If `task` is None, it is inferred from `y`. `positive`
    names the positive class.

    `encode_outcome` returns the classes as text, and y as indices into them or, without classes, as
    targets. `parse_labels` turns that text back into the labels' type, such as int.
    `bags.default_positive` returns the class that was positive when the bags were loaded, if any,
    but None if y holds their class codes and not their labels.
    """
    bags = as_bags(X)
    ids = tuple(map(str, range(len(bags))))
    dataset = Dataset("data", bags, ids, classes=(), codes=np.full(len(bags), UNLABELLED))
    if y is None:
        return dataset
    labels = check_bag_labels(y, bags)  # a structured array, with `dtype.names`, for survival
    if task is None:
        task = task_of_labels(labels) if positive is None or labels.dtype.names else CLASSIFICATION
    if positive is not None and not task.has_classes:
        raise DataError(f"{flag('positive')} names a class, but these bags are for {task.name}.")
    classes, y = task.encode_outcome(labels, positive, bags.default_positive(labels))
    if task.has_classes:
        return Dataset("data", bags, ids, classes if is_text(labels) else parse_labels(classes), y)
    return dataset.with_targets(task, y)


def training_data_from_xy(
    X: Any, y: Any, task: Task | None, options: dict[str, Any]
) -> tuple[Dataset, list[str]]:
    """Return a data set for training, and any warnings that its positive class is unclear.

    `options` are the user's options for reading data. Bags that are copies of each other are put
    into one group, so that no split parts them, unless the option `group` is "none".

    `bags.positive` is the class that was positive when the bags were loaded, if any.
    `check_classes` takes whether a positive class was chosen, and yields questions for the user.
    """
    bags, positive = as_bags(X), options.get("positive")
    dataset = replace(dataset_from_xy(bags, y, task, positive), reading_options=options)
    is_set_on_bags = bags.positive is not None and str(bags.positive) in dataset.class_names
    ambiguities = list(check_classes(dataset.class_names, positive is not None or is_set_on_bags))
    return dataset if options.get("group") == NONE else with_copies_grouped(dataset), ambiguities
