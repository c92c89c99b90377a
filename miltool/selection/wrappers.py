"""Wrapper feature selection: a learner's cross-validated score chooses among a pool of features.

It is the optional second stage of `MRMR` (minimum redundancy, maximum relevance), whose ranking
gives the pool. scikit-learn's SequentialFeatureSelector does not tell in which order it chose the
features, and cannot continue its search to another number of them.
"""

from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from miltool.core.bags import Ints
from miltool.core.errors import DataError
from miltool.core.folds import round_robin_folds
from miltool.learners.fitting import Learner, fit_learner
from miltool.selection.discretisation import TrainingData

Direction = Literal["forward", "backward"]

_N_FOLDS = 5


class WrapperSearch:
    """A greedy search that adds (forward) or drops (backward) one column of `pool` at a time.

    `pool` holds the data's columns that `features` lists, with each missing value replaced by its
    column's mean (0 if the whole column is missing). A tie favours the earlier column. `path[i]`
    lists the columns that are kept after i steps, so that asking for another size continues the
    search.

    `data` has the samples' X, y, weights and groups, and each group stays in one fold. Its
    `task.has_classes` says whether y holds classes or numbers.
    """

    def __init__(
        self, data: TrainingData, direction: Direction, learner: Learner, features: list[int]
    ) -> None:
        pool, weights = data.X[:, features], data.weights
        missing = np.isnan(pool)
        means = weights @ np.where(missing, 0, pool) / np.maximum(weights @ ~missing, 1e-300)
        self.pool = np.where(missing, means, pool)
        self.forward = direction == "forward"
        self.data, self.learner = data, learner
        self.test_masks = _test_masks(data.y, data.groups)
        self.path: list[list[int]] = [[] if self.forward else list(range(pool.shape[1]))]

    def best(self, k: int) -> list[int]:
        """Return k columns: in the order of adding if forward, and in the pool's if backward."""
        steps = abs(k - len(self.path[0]))
        while len(self.path) <= steps:
            self.path.append(max(self._neighbours(self.path[-1]), key=self._cv_score))
        return self.path[steps]

    def _neighbours(self, kept: list[int]) -> list[list[int]]:
        """Return each set of columns that is one step on from `kept`."""
        if self.forward:
            return [[*kept, new] for new in range(self.pool.shape[1]) if new not in kept]
        return [[other for other in kept if other != dropped] for dropped in reversed(kept)]

    def _cv_score(self, columns: list[int]) -> float:
        """Return the out-of-fold accuracy on these columns, or minus the relative squared error."""
        X, data = self.pool[:, columns], self.data
        scores = np.empty(len(X))
        for test in self.test_masks:
            y, weights, groups = data.y[~test], data.weights[~test], data.groups[~test]
            model = fit_learner(data.task, self.learner, X[~test], y, weights, groups)
            y_pred, y_true = model.predict(X[test]), data.y[test]
            if data.task.has_classes:
                scores[test] = y_pred == y_true
            else:
                scores[test] = -np.square(y_pred - y_true) / data.y.var()
        return round(np.average(scores, weights=data.weights), 12)  # so that near equals tie


def _test_masks(y: Ints, groups: NDArray[Any]) -> list[NDArray[np.bool_]]:
    """Return the mask of each inner fold's test rows; raise if a training part has one class."""
    folds = round_robin_folds(groups, y, _N_FOLDS)  # deals the groups out in turn, in order of y
    test_masks = [folds == fold for fold in np.unique(folds)]
    if any(len(np.unique(y[~test])) < 2 for test in test_masks):
        raise DataError(
            "a class has too few bags for the wrapper's inner folds; leave `wrapper` out."
        )
    return test_masks
