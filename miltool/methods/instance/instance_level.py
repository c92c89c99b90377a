"""Helpers that fit a learner on the instances of bags, and ask it about instances.

A learner is an estimator of single rows. MIWrapper and the boosting methods call these helpers once
or more in each round, so there is a fast path for a `PresortedLearner`: one of miltool's own trees,
which can reuse the columns that `Bags` sorts once, and can skip the validation of its input.
"""

from copy import copy
from typing import Any

import numpy as np
from numpy.typing import NDArray

from miltool.core.bags import Bags, Floats, Ints
from miltool.core.tasks import Task
from miltool.learners.base import PresortedLearner
from miltool.learners.fitting import Learner, fit_learner, predict_probabilities, predict_scores


def fit_on_instances(
    task: Task,
    learner: Learner,
    bags: Bags,
    y: NDArray[Any],
    weights: Floats,
    counts: Ints | None = None,
) -> Any:
    """Return a copy of the learner, fitted on instances that each carry their bag's label.

    `y`, `weights` and `counts` have shape (n_bags,). Each instance of bag i has the weight
    `weights[i]`, and the bag occurs `counts[i]` times (by default once), as in a bootstrap sample.
    A learner that makes inner folds is told to keep each bag, or each group of bags, together.
    """
    counts = np.ones(len(bags), dtype=np.intp) if counts is None else counts
    if isinstance(learner, PresortedLearner):  # takes repeats as counts, so nothing is copied
        y, weights, counts = bags.spread(y), bags.spread(weights * counts), bags.spread(counts)
        return copy(learner).fit_sorted(
            bags.instances_by_column, bags.sorted_columns, y, weights, counts
        )
    groups = np.arange(len(bags)) if bags.groups is None else bags.groups
    if (counts != 1).any():
        draws = np.repeat(np.arange(len(bags)), counts)
        bags, y, weights, groups = bags[draws], y[draws], weights[draws], groups[draws]
    y, weights, groups = bags.spread(y), bags.spread(weights), bags.spread(groups)
    return fit_learner(task, learner, bags.instances, y, weights, groups)


def instance_scores(model: Any, bags: Bags) -> Floats:
    """Return a fitted learner's score for each instance, which is above 0 for a positive one."""
    if isinstance(model, PresortedLearner):  # validating the input would cost more than scoring it
        # The column-major copy is faster to read, but is not worth making for this alone.
        return model.binary_scores(vars(bags).get("instances_by_column", bags.instances))
    return predict_scores(model, bags.instances)


def instance_votes(model: Any, bags: Bags) -> Floats:
    """Return 1 for each instance that a fitted learner calls positive, and −1 for the others."""
    return np.where(instance_scores(model, bags) > 0, 1.0, -1.0)


def instance_proba(model: Any, bags: Bags) -> Floats:
    """Return a fitted learner's class probabilities, of shape (n_instances, n_classes)."""
    if isinstance(model, PresortedLearner):
        return model.proba_from_scores(instance_scores(model, bags))
    return predict_probabilities(model, bags.instances)
