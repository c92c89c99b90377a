"""How much each feature says about the class (relevance) and about another feature (redundancy)."""

import numpy as np

from miltool.core.bags import Floats, Ints
from miltool.core.tasks import Task
from miltool.selection.discretisation import States, column_blocks, standardise
from miltool.selection.entropy import JointEntropy, bits

_ROUNDING = 1e-12


class Information:
    """Mutual information, in bits, of states of shape (n_features, n_samples)."""

    def __init__(self, states: States, y: Ints, weights: Floats) -> None:
        self.states = states
        self.y = y
        self.shares = weights / weights.sum()
        self.varies = np.ptp(states, axis=1) > 0
        self.joint_entropies = JointEntropy(states, self.shares)
        self.entropies = self.joint_entropies(np.zeros_like(y))
        self.relevance = self._information(y)

    def redundancy(self, feature: int) -> Floats:
        return self._information(self.states[feature].astype(np.intp))

    def mean_redundancy(self, feature: int, others: list[int]) -> float:
        """One feature's with a few others, without a pass over all the features."""
        target = self.states[feature].astype(np.intp)
        together = JointEntropy(self.states[others], self.shares)(target)
        return _without_rounding(self.entropies[others] + self.entropies[feature] - together).mean()

    def dependency(self, features: list[int]) -> Floats:
        """For each feature, what it and these features together say about the class."""
        cells = _combinations(self.states[features])
        labelled_cells = _combinations(np.vstack([cells, self.y]))
        left_open = self.joint_entropies(labelled_cells) - self.joint_entropies(cells)
        return _without_rounding(self._entropy(self.y) - left_open)

    def _information(self, target: Ints) -> Floats:
        apart = self.entropies + self._entropy(target)
        return _without_rounding(apart - self.joint_entropies(target))

    def _entropy(self, target: Ints) -> float:
        return bits(np.bincount(target, self.shares)).sum()


class Correlation:
    """The F statistic and the absolute correlation of columns of shape (n_samples, n_features)."""

    def __init__(self, task: Task, X: Floats, y: Ints, weights: Floats) -> None:
        shares = weights / weights.sum()
        self.directions = np.empty(X.shape[::-1])  # unit vectors, whose products are correlations
        for block, columns in column_blocks(X):
            z = standardise(columns, shares) * np.sqrt(shares)
            lengths = np.linalg.norm(z, axis=1, keepdims=True)
            self.directions[block] = z / np.where(lengths > 0, lengths, 1)
        self.varies = self.directions.any(axis=1)
        # A numeric target is one regressor, as two classes are.
        regressors = [y == code for code in np.unique(y)] if task.has_classes else [y - shares @ y]
        n_terms, explained = max(len(regressors), 2), np.zeros(X.shape[1])
        for regressor in regressors:
            scaled = np.sqrt(shares) * regressor
            explained += (self.directions @ scaled) ** 2 / (scaled @ scaled)
        # A feature that is constant within each class gets a huge F, but one that JSON can hold.
        odds = explained / np.maximum(1 - explained, _ROUNDING)
        self.relevance = _without_rounding(odds * max(len(y) - n_terms, 1) / (n_terms - 1))

    def redundancy(self, feature: int) -> Floats:
        return np.abs(self.directions @ self.directions[feature])


def _combinations(rows: np.ndarray) -> Ints:
    """One code for each combination of values that the samples show."""
    return np.unique(rows, axis=1, return_inverse=True)[1].ravel()


def _without_rounding(values: Floats) -> Floats:
    return np.where(values > _ROUNDING, values, 0.0)
