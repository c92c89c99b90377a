"""The members of `auto` that see each bag as one vector."""

from math import isqrt
from typing import Any

import numpy as np

from miltool.core.bags import Bags, Floats, Ints
from miltool.learners.extra_trees import extra_trees


class RidgeMember:
    """A view's coefficients: a column for each class, if there are more than two."""

    def __init__(self, coefficients: Floats, intercept: Any) -> None:
        self.coefficients, self.intercept = coefficients, intercept

    def scores(self, comparison: Floats, basis: Floats) -> Floats:
        return comparison @ (basis @ self.coefficients) + self.intercept


class ForestMember:
    """Extra trees, of which each fold's share is grown without that fold's bags."""

    def fit(self, summaries: Bags, y: Floats, weights: Floats, folds: Ints, seed: int) -> Floats:
        """Returns held-out scores, shaped as y."""
        rows, tried = summaries.instances, isqrt(summaries.n_features)
        held_out = np.empty(y.shape)
        self.forests = []
        for fold in np.unique(folds).tolist():
            seen = folds != fold
            forest = extra_trees(rows[seen], y[seen], weights[seen], seed + fold, tried)
            held_out[~seen] = forest.predict(rows[~seen])
            self.forests.append(forest)
        return held_out

    def scores(self, summaries: Bags) -> Floats:
        return np.mean([forest.predict(summaries.instances) for forest in self.forests], axis=0)
