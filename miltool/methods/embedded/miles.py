"""MILES: multiple-instance learning via embedded instance selection."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.linear_model import Lasso

from miltool.core.bags import Bags, Floats, Ints
from miltool.core.contract.classifier import BagClassifier
from miltool.core.contract.instance_scores import without_each_max
from miltool.core.contract.predictor import BagPredictor
from miltool.core.contract.regressor import BagRegressor
from miltool.core.params import Count, Positive, Seed, with_constructor
from miltool.numeric.kernel_map import KernelMap, refuse_large_matrix
from miltool.numeric.one_norm_svm import OneNormSVM
from miltool.numeric.pairwise import nearest_distances
from miltool.numeric.prototypes import thinned
from miltool.numeric.scaling import distance_scaler


@with_constructor
class _MILES(BagPredictor):
    """Describe a bag by its similarity to every training instance; a 1-norm SVM selects a few.

    Chen, Bi and Wang, "MILES: multiple-instance learning via embedded instance selection", IEEE
    TPAMI 2006. The similarity is exp(−γ·distance²) to the bag's nearest instance. Here the features
    are scaled, and an error costs the same in both classes (the paper's μ is ½).

    Parameters
    ----------
    gamma : float, optional
        The paper's 1/σ². By default 1 over the number of features that vary.
    C : float
        The cost of slack against the 1-norm of the coefficients: the paper's 1/(2λ).
    max_prototypes : int
        With more training instances than this, the prototypes are drawn evenly from the bags.
    random_state : int
        Seeds that sample.
    """

    _revision = 2

    gamma: Positive | None = None
    C: Positive = 1.0
    max_prototypes: Count = 2000
    random_state: Seed = 0

    def _fit(self, bags: Bags, y: NDArray[Any], weights: Floats) -> None:
        self.scaler_ = distance_scaler(bags.instances)
        points = self.scaler_.rows(thinned(bags, self.max_prototypes, self.random_state).instances)
        refuse_large_matrix(len(bags), len(points))
        self.map_ = KernelMap("rbf", self.gamma, points)
        coefficients, self.intercept_ = self._solve(self._similarities(bags), y, weights)
        self.map_ = KernelMap("rbf", self.gamma, points[coefficients != 0])
        self.coefficients_ = coefficients[coefficients != 0]

    def _solve(self, X: Floats, y: NDArray[Any], weights: Floats) -> tuple[Floats, float]:
        """Sparse coefficients, and the intercept."""
        raise NotImplementedError

    def _similarities(self, bags: Bags) -> Floats:
        distances = nearest_distances(self.scaler_.bags(bags), self.map_.points)
        return np.exp(-self.map_.gamma * distances)

    def _scores(self, bags: Bags) -> Floats:
        return self._similarities(bags) @ self.coefficients_ + self.intercept_

    def _scores_without_each(self, bag: Bags) -> Floats:
        similarities = self.map_.matrix(self.scaler_.rows(bag.instances))
        return without_each_max(similarities) @ self.coefficients_ + self.intercept_

    def _instance_scores(self, bags: Bags) -> Floats:
        rows = self.scaler_.rows(bags.instances)
        return self.map_.combine(rows, self.coefficients_) + self.intercept_


class MILES(_MILES, BagClassifier):
    __doc__ = _MILES.__doc__

    def _solve(self, X: Floats, y: Ints, weights: Floats) -> tuple[Floats, float]:
        return OneNormSVM(2.0 * y - 1).fit(X, self.C * weights)


class MILESRegressor(_MILES, BagRegressor):
    """`MILES` for a numeric target, with the same parameters. The lasso selects the instances.

    C is the cost of a squared error, in units of the targets' variance.
    """

    def _solve(self, X: Floats, y: Floats, weights: Floats) -> tuple[Floats, float]:
        penalty = (y.std() or 1) / (2 * self.C * len(y))
        lasso = Lasso(penalty, max_iter=5000, tol=0.01).fit(X, y, weights)
        return lasso.coef_, float(lasso.intercept_)
