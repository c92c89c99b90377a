"""MICA: multiple-instance classification by successive linear programmes."""

from typing import Annotated

import numpy as np
from pydantic import Field

from miltool.core.params import Count, Positive, Seed
from miltool.embeddings.docstrings import other_parameters_as_in
from miltool.methods.instance.margin.base import InstanceKernelClassifier, Training, balanced
from miltool.numeric.kernel_map import Kernel
from miltool.numeric.one_norm_svm import OneNormSVM
from miltool.numeric.witnesses import witnesses


@other_parameters_as_in(InstanceKernelClassifier)
class MICA(InstanceKernelClassifier):
    """Separate the negative instances from one convex combination of each positive bag.

    Mangasarian and Wild, "Multiple instance classification via successive linear programming",
    2005. From the bags' means, it alternates two linear programmes while the objective falls: a
    1-norm SVM for the classifier, and one for the combinations. A bag's best instance solves the
    second, so here it needs no solver. The features are scaled, the kernel is reduced, and
    positive bags cost more: in the first round, as much in all as the negative instances.

    Parameters
    ----------
    C : float
        The cost of slack against the 1-norm of the coefficients: the paper's nu.
    max_prototypes : int
        The Gaussian kernel is taken with this many instances, drawn evenly from both classes.
    balance : float
        A positive bag costs C times this power of the ratio of negative instances to positive bags.
        At 0, as in the paper, the many negative instances push the boundary past positive bags.
    """

    _revision = 3

    def __init__(
        self,
        kernel: Kernel = "rbf",
        gamma: Positive | None = None,
        C: Positive = 1.0,
        max_prototypes: Count = 200,
        max_iter: Count = 10,
        max_negatives: Count = 2000,
        random_state: Seed = 0,
        balance: Annotated[float, Field(ge=0, le=1)] = 0.5,
    ) -> None:
        self.kernel = kernel
        self.gamma = gamma
        self.C = C
        self.max_prototypes = max_prototypes
        self.max_iter = max_iter
        self.max_negatives = max_negatives
        self.random_state = random_state
        self.balance = balance

    def _learn(self, data: Training) -> None:
        positives = data.positives
        kernel_map = self._reduced_map(data, self.max_prototypes)
        candidates = kernel_map.matrix(positives.instances)
        X = np.vstack([positives.mean(candidates), kernel_map.matrix(data.negatives)])
        signs = np.repeat([1.0, -1.0], [len(positives), len(data.negatives)])
        costs = self.C * np.append(data.positive_weights, data.negative_weights)
        first_costs = balanced(costs, signs > 0)
        costs[signs > 0] *= (costs[signs < 0].sum() / costs[signs > 0].sum()) ** self.balance
        svm, previous = OneNormSVM(signs), np.inf
        for round_ in range(self.max_iter):
            coefficients, intercept = svm.fit(X, costs if round_ else first_costs)
            X[: len(positives)] = candidates[witnesses(positives, candidates @ coefficients)]
            slacks = np.maximum(0, 1 - signs * (X @ coefficients + intercept))
            objective = np.abs(coefficients).sum() + costs @ slacks
            if objective > 0.999 * previous:
                break
            previous = objective if round_ else np.inf
        self._keep(kernel_map.points, coefficients, intercept)
