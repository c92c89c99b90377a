"""A data set from bags and labels as Python holds them."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from miltool.core.errors import DataError, flag
from miltool.core.inputs import as_bags
from miltool.core.labels import bag_labels, is_text, parse_labels
from miltool.core.tasks import CLASSIFICATION, Task, task_of_labels
from miltool.datasets.checks.outcome import about_classes
from miltool.datasets.dataset import UNLABELLED, Dataset
from miltool.datasets.groups import with_copies_grouped
from miltool.datasets.options import NONE


def is_pair(data: Any) -> bool:
    """Bags and their labels, and not two data sets."""
    if not isinstance(data, list | tuple) or len(data) != 2:
        return False
    return not all(isinstance(part, pd.DataFrame) for part in data) and not any(
        isinstance(part, str | Path | Dataset) or (isinstance(part, tuple) and len(part) == 2)
        for part in data
    )


def is_bag(part: Any) -> bool:
    """Whether it is one bag's instances, and not several bags."""
    return len(part.shape) == 2 if hasattr(part, "shape") else all(np.ndim(x) < 2 for x in part[:1])


def from_pair(X: Any, y: Any, task: Task | None, positive: object = None) -> Dataset:
    """Without `y` the bags have no labels."""
    bags = as_bags(X)
    ids, unlabelled = tuple(map(str, range(len(bags)))), np.full(len(bags), UNLABELLED)
    if y is None:
        return Dataset("data", bags, ids, (), unlabelled)
    labels = bag_labels(y, bags)
    task = task or (
        task_of_labels(labels) if positive is None or labels.dtype.names else CLASSIFICATION
    )
    if positive is not None and not task.has_classes:
        raise DataError(f"{flag('positive')} names a class, but these bags are for {task.name}.")
    classes, y = task.checked(labels, positive, bags.positive)
    if task.has_classes:
        return Dataset("data", bags, ids, classes if is_text(labels) else parse_labels(classes), y)
    return Dataset("data", bags, ids, (), unlabelled)._with_targets(task, y)


def training_pair(
    X: Any, y: Any, task: Task | None, options: dict[str, Any]
) -> tuple[Dataset, list[str]]:
    """Give the data set, with its copies grouped, and the questions that it leaves open."""
    bags, positive = as_bags(X), options.get("positive")
    dataset = replace(from_pair(bags, y, task, positive), _reading=options)
    is_chosen = positive is not None or str(bags.positive) in dataset.class_names
    questions = list(about_classes(dataset.class_names, is_chosen))
    return dataset if options.get("group") == NONE else with_copies_grouped(dataset), questions
