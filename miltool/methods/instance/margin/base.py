"""What mi-SVM, MI-SVM, MICA and CH-FD share: a bag scores as its best instance."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from sklearn import config_context
from sklearn.svm import SVC

from miltool.core.bags import Bags, Floats, Ints
from miltool.core.contract.classifier import BagClassifier
from miltool.core.contract.instance_scores import without_each_max
from miltool.numeric.kernel_map import Kernel, KernelMap, refuse_large_matrix
from miltool.numeric.prototypes import even_sample
from miltool.numeric.scaling import distance_scaler


@dataclass
class Training:
    """Scaled: the positive bags, whole, and instances of the negative ones."""

    positives: Bags
    negatives: Floats
    positive_weights: Floats  # one for each bag
    negative_weights: Floats  # one for each instance


class InstanceKernelClassifier(BagClassifier):
    """A subclass writes `_learn`, which ends by calling `_keep`.

    Parameters
    ----------
    kernel : "rbf" or "linear"
    gamma : float, optional
        The γ of exp(−γ·distance²). By default 1 over the number of features that vary.
    max_iter : int
        The most rounds of alternation.
    max_negatives : int
        With more instances than this in the negative bags, the largest of those bags are thinned.
    random_state : int
        Seeds the sampling.
    """

    _revision = 2
    kernel: Kernel
    gamma: float | None
    max_iter: int
    max_negatives: int
    random_state: int

    def _learn(self, data: Training) -> None:
        raise NotImplementedError

    def _fit(self, bags: Bags, y: Ints, weights: Floats) -> None:
        self.scaler_ = distance_scaler(bags.instances)
        # Only negative bags are thinned, for a positive one might lose its key instance.
        rows = np.flatnonzero(bags.spread(y == 0))
        owners = bags.spread(np.arange(len(bags)))[rows]
        kept = even_sample(owners, self.max_negatives, self.random_state)
        positives = self.scaler_.bags(bags[y == 1])
        negatives = self.scaler_.rows(bags.instances[rows[kept]])
        self._learn(Training(positives, negatives, weights[y == 1], weights[owners[kept]]))

    def _map(self, points: Floats) -> KernelMap:
        return KernelMap(self.kernel, self.gamma, points)

    def _reduced_map(self, data: Training, max_prototypes: int) -> KernelMap:
        """The features themselves, or the kernel with instances drawn evenly from both classes."""
        if self.kernel == "linear":
            n_features = data.positives.n_features
            refuse_large_matrix(n_features, n_features)
            return self._map(np.eye(n_features))
        points = np.vstack([data.positives.instances, data.negatives])
        negative = (np.arange(len(points)) >= data.positives.n_instances).astype(np.intp)
        return self._map(points[even_sample(negative, max_prototypes, self.random_state)])

    def _keep(self, points: Floats, coefficients: Floats, intercept: float) -> None:
        used = coefficients != 0
        self.map_ = self._map(points[used])
        self.coefficients_ = coefficients[used]
        self.intercept_ = intercept

    def _instance_scores(self, bags: Bags) -> Floats:
        rows = self.scaler_.rows(bags.instances)
        return self.map_.combine(rows, self.coefficients_) + self.intercept_

    def _scores(self, bags: Bags) -> Floats:
        return bags.pool(np.maximum, self._instance_scores(bags))

    def _scores_without_each(self, bag: Bags) -> Floats:
        return without_each_max(self._instance_scores(bag))


def solve_svm(kernel: Floats, labels: Ints, costs: Floats) -> tuple[Floats, float]:
    """The soft-margin SVM's coefficient for each row of the kernel matrix, and its intercept."""
    with config_context(assume_finite=True):  # saves a pass over the matrix in every round
        svm = SVC(kernel="precomputed").fit(kernel, labels, sample_weight=costs)
    coefficients = np.zeros(len(labels))
    coefficients[svm.support_] = svm.dual_coef_[0]
    return coefficients, float(svm.intercept_[0])


def balanced(costs: Floats, positive: NDArray[np.bool_]) -> Floats:
    """Costs for a first round, with the negative ones scaled to the positive ones' total.

    The means of positive bags lie among the far more numerous negative instances. At full cost the
    best classifier would call everything negative, and point to no witness.
    """
    return np.where(positive, costs, costs * costs[positive].sum() / costs[~positive].sum())
