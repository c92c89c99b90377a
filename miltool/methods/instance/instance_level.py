"""Fit a learner on the instances of bags, and score instances with it.

A learner is an estimator of single rows. Boosting fits and uses one in every round, so there is a
fast path for a `PresortedLearner`, which is one of miltool's own trees. Such a tree skips the
validation of its input, and reuses two caches of `Bags`: `instances_by_column`, a column-major
copy, and `sorted_columns`. `bags.spread` repeats each bag's value for its instances.
"""

from copy import copy
from typing import Any

import numpy as np
from numpy.typing import NDArray

from miltool.core.bags import Bags, Floats, Ints
from miltool.core.contract.predictor import BagPredictor
from miltool.learners.base import PresortedLearner
from miltool.learners.fitting import Learner, fit_learner, predict_probabilities, predict_scores
from miltool.learners.stump import Stump


class InstanceLearnerMethod(BagPredictor):
    """The base of a bag method whose parameter `estimator` is a learner of single instances."""

    estimator: Learner | None

    def _default_learner(self) -> Learner:
        """Return the learner for `estimator=None`: a decision stump, which suits boosting."""
        return Stump()

    def _fit_on_instances(
        self, bags: Bags, y: NDArray[Any], weights: Floats, counts: Ints | None = None
    ) -> Any:
        """Return a copy of the learner, fitted on instances that each carry their bag's label.

        `y`, `weights` and `counts` have shape (n_bags,). Each instance of bag i has the weight
        `weights[i]`, and the bag occurs `counts[i]` times (by default once), as in a bootstrap
        sample. A learner that makes inner folds is told to keep each bag, or each group, together.
        """
        learner = self._default_learner() if self.estimator is None else self.estimator
        counts = np.ones(len(bags), dtype=np.intp) if counts is None else counts
        if isinstance(learner, PresortedLearner):  # takes repeats as counts, so nothing is copied
            X, sorted_columns = bags.instances_by_column, bags.sorted_columns
            y, weights, counts = bags.spread(y), bags.spread(weights * counts), bags.spread(counts)
            return copy(learner).fit_sorted(X, sorted_columns, y, weights, counts)
        groups = np.arange(len(bags)) if bags.groups is None else bags.groups
        if (counts != 1).any():
            draws = np.repeat(np.arange(len(bags)), counts)
            bags, y, weights, groups = bags[draws], y[draws], weights[draws], groups[draws]
        y, weights, groups = bags.spread(y), bags.spread(weights), bags.spread(groups)
        return fit_learner(self.task_type, learner, bags.instances, y, weights, groups)


def instance_scores(model: Any, bags: Bags) -> Floats:
    """Return a fitted learner's score for each instance, which is above 0 for a positive one.

    The column-major copy is faster to read, so it is used if it is cached, but never made for this.
    """
    if isinstance(model, PresortedLearner):  # validating the input would cost more than scoring it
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
