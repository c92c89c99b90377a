"""The three kinds of prediction task: classification, regression and survival analysis.

Each kind is a single `Task` object. Data sets, estimators and the results of runs hold one of these
objects, and ask it for whatever depends on the task.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from miltool.core.labels import look_like_targets
from miltool.core.tasks.base import Task
from miltool.core.tasks.classification import Classification
from miltool.core.tasks.regression import Regression
from miltool.core.tasks.survival import Survival

CLASSIFICATION: Task = Classification()
REGRESSION: Task = Regression()
SURVIVAL: Task = Survival()
TASKS = {task.name: task for task in (CLASSIFICATION, REGRESSION, SURVIVAL)}


def task_of_labels(labels: NDArray[Any], by_fractions: bool = False) -> Task:
    """Guess the task from bare labels given in Python, where no option names it.

    Structured records mean survival. Floats are a regression target if they have more than two
    distinct values or, with `by_fractions` (the rule of scikit-learn's tools), if any of them has a
    fractional part. Integers are a target too if they have too many distinct values to be classes.
    """
    if labels.dtype.names:
        return SURVIVAL
    is_target = labels.dtype.kind == "f" and (
        (labels % 1).any() if by_fractions else len(np.unique(labels)) > 2
    )
    return REGRESSION if is_target or look_like_targets(labels) else CLASSIFICATION


def task_of_estimator(estimator: Any) -> Task | None:
    """Return the task that an estimator's scikit-learn tags declare, or None if they do not."""
    has_tags = hasattr(estimator, "__sklearn_tags__") and not isinstance(estimator, type)
    estimator_type = estimator.__sklearn_tags__().estimator_type if has_tags else None
    return {task.estimator_type: task for task in TASKS.values()}.get(estimator_type or "")
