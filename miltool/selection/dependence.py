"""The two measures of dependence by which mRMR ranks features: information and correlation.

*Relevance* is how much a feature says about the target, and *redundancy* how much it says about
another feature. Both classes have `relevance`, of shape (n_features,); `varies`, the mask of the
features that are not constant; and the method `redundancy`.

mRMR is feature selection by minimum redundancy and maximum relevance. A *state* is the integer code
of a discretised value. `joint_entropies(target)` gives the joint entropy of each feature with the
states `target`.

`TrainingData` has the rows `X`, of shape (n_samples, n_features), with their `y`, `weights` and
`task`. Its `check_categories` raises if a nominal feature has more than the given number of
categories.
"""

import numpy as np

from miltool.core.bags import Floats, Ints
from miltool.selection.discretisation import Scheme, TrainingData, column_blocks, standardise
from miltool.selection.entropy import JointEntropy, entropy_terms  # a term is −p·log₂(p)

_ROUNDING_ERROR = 1e-12


class MutualInformation:
    """Relevance and redundancy as mutual information, in bits.

    `states` holds the discretised features, of shape (n_features, n_samples), and `y` the
    discretised target. `scheme` names the rule that discretises the features, and `threshold` and
    `bins` are that rule's settings.
    """

    def __init__(self, data: TrainingData, scheme: Scheme, threshold: float, bins: int) -> None:
        self.states = data.feature_states(scheme, threshold, bins)
        self.y = data.target_states()
        self.probabilities = data.weights / data.weights.sum()
        self.varies = np.ptp(self.states, axis=1) > 0
        self.joint_entropies = JointEntropy(self.states, self.probabilities)
        self.entropies = self.joint_entropies(np.zeros_like(self.y))  # joint with a constant
        self.relevance = self._information_with(self.y)

    def redundancy(self, feature: int) -> Floats:
        """Return the mutual information of every feature with this one."""
        return self._information_with(self.states[feature].astype(np.intp))

    def mean_redundancy(self, feature: int, others: list[int]) -> float:
        """Return a feature's mean mutual information with `others`, reading only those features."""
        target = self.states[feature].astype(np.intp)
        joint = JointEntropy(self.states[others], self.probabilities)(target)
        return _zero_if_tiny(self.entropies[others] + self.entropies[feature] - joint).mean()

    def dependency(self, features: list[int]) -> Floats:
        """Return the mutual information with y of `features` joined by each feature in turn."""
        joint = _joint_states(self.states[features])
        joint_with_y = _joint_states(np.vstack([joint, self.y]))
        conditional_entropy = self.joint_entropies(joint_with_y) - self.joint_entropies(joint)
        return _zero_if_tiny(self._entropy(self.y) - conditional_entropy)

    def _information_with(self, target: Ints) -> Floats:
        """Return the mutual information of every feature with the target's states."""
        marginal_sum = self.entropies + self._entropy(target)
        return _zero_if_tiny(marginal_sum - self.joint_entropies(target))

    def _entropy(self, target: Ints) -> float:
        return entropy_terms(np.bincount(target, self.probabilities)).sum()


class Correlation:
    """Relevance as the F statistic, and redundancy as the absolute Pearson correlation.

    `directions` holds each feature as a centred and weighted unit vector, so that the dot product
    of two is their correlation.

    The F statistic comes from a regression on the classes' indicators, or on a numeric target. A
    numeric target has the degrees of freedom of two classes. A feature that is constant within each
    class gets a huge F, but a finite one, which JSON can hold.
    """

    def __init__(self, data: TrainingData) -> None:
        data.check_categories(2, "use mid or miq, or give each category a 0/1 column")
        X, y, p = data.X, data.y, data.weights / data.weights.sum()
        self.directions = np.empty(X.shape[::-1])
        for block, columns in column_blocks(X):  # a slice of the features, and X[:, block].T
            z = standardise(columns, p) * np.sqrt(p)  # the z-scores are weighted by p
            lengths = np.linalg.norm(z, axis=1, keepdims=True)
            self.directions[block] = z / np.where(lengths > 0, lengths, 1)
        self.varies = self.directions.any(axis=1)
        regressors = [y == c for c in np.unique(y)] if data.task.has_classes else [y - p @ y]
        n_terms, r_squared = max(len(regressors), 2), np.zeros(X.shape[1])
        for regressor in regressors:
            scaled = np.sqrt(p) * regressor
            r_squared += (self.directions @ scaled) ** 2 / (scaled @ scaled)
        variance_ratio = r_squared / np.maximum(1 - r_squared, _ROUNDING_ERROR)
        self.relevance = _zero_if_tiny(variance_ratio * max(len(y) - n_terms, 1) / (n_terms - 1))

    def redundancy(self, feature: int) -> Floats:
        """Return the absolute correlation of every feature with this one."""
        return np.abs(self.directions @ self.directions[feature])


def _joint_states(states: np.ndarray) -> Ints:
    """Return a code for each sample's combination of states; `states` has a row per variable."""
    return np.unique(states, axis=1, return_inverse=True)[1].ravel()


def _zero_if_tiny(values: Floats) -> Floats:
    """Return the values, with 0 in place of those that are negative or mere rounding errors."""
    return np.where(values > _ROUNDING_ERROR, values, 0.0)
