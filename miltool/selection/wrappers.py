"""The second stage: a learner's cross-validated accuracy chooses among a pool of features.

scikit-learn's SequentialFeatureSelector gives no order and cannot go on to another size.
"""

from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from miltool.core.bags import Floats, Ints
from miltool.core.errors import DataError
from miltool.core.folds import dealt_folds
from miltool.core.tasks import Task
from miltool.learners.interface import Learner, fit_learner

Direction = Literal["forward", "backward"]

_FOLDS = 5


class WrapperSearch:
    """Adds or drops one column of `pool` at a time. A tie favours the earlier column."""

    def __init__(
        self,
        task: Task,
        direction: Direction,
        learner: Learner,
        pool: Floats,
        y: Ints,
        weights: Floats,
        groups: NDArray[Any],
    ) -> None:
        missing = np.isnan(pool)
        means = weights @ np.where(missing, 0, pool) / np.maximum(weights @ ~missing, 1e-300)
        self.pool = np.where(missing, means, pool)
        self.forward = direction == "forward"
        self.task, self.learner = task, learner
        self.y = y
        self.weights = weights
        self.groups = groups
        self.tests = _test_masks(y, groups)
        self.path: list[list[int]] = [[] if self.forward else list(range(pool.shape[1]))]

    def best(self, k: int) -> list[int]:
        """Positions in the pool: as they were added or, going backward, in the pool's order."""
        steps = abs(k - len(self.path[0]))
        while len(self.path) <= steps:
            self.path.append(max(self._neighbours(self.path[-1]), key=self._accuracy))
        return self.path[steps]

    def _neighbours(self, kept: list[int]) -> list[list[int]]:
        if self.forward:
            return [[*kept, new] for new in range(self.pool.shape[1]) if new not in kept]
        return [[other for other in kept if other != dropped] for dropped in reversed(kept)]

    def _accuracy(self, columns: list[int]) -> float:
        X = self.pool[:, columns]
        merit = np.empty(len(X))
        for test in self.tests:
            y, weights, groups = self.y[~test], self.weights[~test], self.groups[~test]
            model = fit_learner(self.task, self.learner, X[~test], y, weights, groups)
            said, truth = model.predict(X[test]), self.y[test]
            merit[test] = (
                said == truth if self.task.has_classes else -np.square(said - truth) / self.y.var()
            )
        return round(np.average(merit, weights=self.weights), 12)


def _test_masks(y: Ints, groups: NDArray[Any]) -> list[NDArray[np.bool_]]:
    folds = dealt_folds(groups, y, _FOLDS)
    tests = [folds == fold for fold in np.unique(folds)]
    if any(len(np.unique(y[~test])) < 2 for test in tests):
        raise DataError(
            "a class has too few bags for the wrapper's inner folds; leave `wrapper` out."
        )
    return tests
