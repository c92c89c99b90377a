"""Trains a learner on instances that carry their bag's label."""

from copy import copy
from typing import Any

import numpy as np
from numpy.typing import NDArray

from miltool.core.bags import Bags, Floats, Ints
from miltool.core.tasks import Task
from miltool.learners.base import SortingLearner
from miltool.learners.interface import Learner, fit_learner, proba_of, scores_of


def fit_on_instances(
    task: Task,
    learner: Learner,
    bags: Bags,
    y: NDArray[Any],
    weights: Floats,
    counts: Ints | None = None,
) -> Any:
    """Each instance of bag i has the weight `weights[i]`, and the bag is there `counts[i]` times.

    Our trees take repeats as counts, on columns sorted once for all the rounds of boosting.
    """
    counts = np.ones(len(bags), dtype=np.intp) if counts is None else counts
    if isinstance(learner, SortingLearner):
        per_instance = (bags.spread(values) for values in (y, weights * counts, counts))
        return copy(learner).fit_sorted(bags._by_column, bags.sorted_columns, *per_instance)
    groups = np.arange(len(bags)) if bags.groups is None else bags.groups
    if (counts != 1).any():
        draws = np.repeat(np.arange(len(bags)), counts)
        bags, y, weights, groups = bags[draws], y[draws], weights[draws], groups[draws]
    return fit_learner(task, learner, bags.instances, *map(bags.spread, (y, weights, groups)))


def instance_scores(model: Any, bags: Bags) -> Floats:
    """`scores_of` the instances. Our trees skip checking them, which costs more than the work."""
    if isinstance(model, SortingLearner):
        return model.binary_scores(vars(bags).get("_by_column", bags.instances))  # not worth a copy
    return scores_of(model, bags.instances)


def instance_votes(model: Any, bags: Bags) -> Floats:
    return np.where(instance_scores(model, bags) > 0, 1.0, -1.0)


def instance_proba(model: Any, bags: Bags) -> Floats:
    if isinstance(model, SortingLearner):
        return model.proba_from_scores(instance_scores(model, bags))
    return proba_of(model, bags.instances)
