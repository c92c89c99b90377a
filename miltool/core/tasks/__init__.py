"""The tasks. Data, estimators and results each hold theirs, and hand it on."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from miltool.core.labels import are_measurements
from miltool.core.tasks.base import Task
from miltool.core.tasks.classification import Classification
from miltool.core.tasks.regression import Regression
from miltool.core.tasks.survival import Survival

CLASSIFICATION: Task = Classification()
REGRESSION: Task = Regression()
SURVIVAL: Task = Survival()
TASKS = {task.name: task for task in (CLASSIFICATION, REGRESSION, SURVIVAL)}


def task_of_labels(labels: NDArray[Any], by_fractions: bool = False) -> Task:
    """For bare labels from Python, where nothing else tells. Floats are a target if they have more
    than two values or, `by_fractions` as scikit-learn's tools have it, if any has a fraction."""
    if labels.dtype.names:
        return SURVIVAL
    is_target = labels.dtype.kind == "f" and (
        (labels % 1).any() if by_fractions else len(np.unique(labels)) > 2
    )
    return REGRESSION if is_target or are_measurements(labels) else CLASSIFICATION


def task_of_estimator(estimator: Any) -> Task | None:
    """None if it does not say."""
    has_tags = hasattr(estimator, "__sklearn_tags__") and not isinstance(estimator, type)
    kind = estimator.__sklearn_tags__().estimator_type if has_tags else None
    return next((task for task in TASKS.values() if task.estimator_type == kind), None)
