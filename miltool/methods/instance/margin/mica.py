"""MICA, multiple-instance classification by successive linear programmes.

The base class scales the data, and scores a bag by its highest-scoring instance, its witness.

The base class calls `_fit_scaled` with a `TrainingSet`: the bags `positives`, the array `negatives`
of instances from negative bags, and a sample weight for each positive bag and each negative
instance. `_reduced_kernel_map` describes an instance by its kernel values with a few points, the
prototypes; for the linear kernel it keeps the features as they are. `_set_solution` stores the
points, coefficients and intercept of the function that scores an instance.
"""

from typing import Annotated

import numpy as np
from pydantic import Field

from miltool.core.params import PositiveFloat, PositiveInt, Seed, init_from_fields
from miltool.methods.instance.margin.base import InstanceKernelClassifier, TrainingSet
from miltool.numeric.kernel_map import Kernel
from miltool.numeric.one_norm_svm import OneNormSVM
from miltool.numeric.witnesses import witness_indices


@init_from_fields
class MICA(InstanceKernelClassifier):
    """MICA: a 1-norm SVM between the negative instances and one point of each positive bag.

    This is the method of Mangasarian and Wild [1]_, in which a positive bag is represented by a
    convex combination of its instances. Starting from the bags' means, it alternates two linear
    programmes while the objective falls: a 1-norm SVM for the classifier, and one for the
    combinations. The second needs no solver, as each bag's best instance is optimal. Unlike in the
    paper, the features are scaled, the kernel is reduced to a sample of instances, and positive
    bags cost more: in the first iteration, as much in total as the negative instances.

    Parameters
    ----------
    kernel : {"rbf", "linear"}, default="rbf"
        The kernel between instances.
    gamma : float, default=None
        The γ of the Gaussian kernel, exp(−γ·distance²). None means 1 over the number of features
        that vary.
    C : float, default=1.0
        The cost of slack against the 1-norm of the coefficients: the paper's nu.
    max_prototypes : int, default=200
        The maximum number of instances that the Gaussian kernel is evaluated against. They are
        drawn evenly from both classes.
    max_iter : int, default=10
        The maximum number of alternations.
    max_negatives : int, default=2000
        The maximum number of instances used from the negative bags. Beyond it, the largest of those
        bags are subsampled.
    random_state : int, default=0
        The seed for sampling the prototypes and the negative instances.
    balance : float, default=0.5
        A power between 0 and 1. A positive bag costs C times this power of the ratio of negative
        instances to positive bags. At 0, as in the paper, the many negative instances push the
        boundary past positive bags.

    Attributes
    ----------
    map_ : KernelMap
        The kernel, with the scaled points that have a nonzero coefficient.
    coefficients_ : ndarray of shape (n_points,)
        The coefficient of each of those points in an instance's score.
    intercept_ : float
        The constant in an instance's score.
    scaler_ : Standardiser
        The scaling of the features, learnt from the training instances.
    per_class_ : sequence of MICA
        With more than two classes, the one-vs-rest model of each class, which then holds the
        attributes above. It is empty for two classes.
    classes_ : ndarray of shape (n_classes,)
        The class labels.
    n_features_in_ : int
        The number of features seen during `fit`.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        The names of those features. It is defined only if the training bags had names.

    References
    ----------
    .. [1] Mangasarian and Wild, "Multiple instance classification via successive linear
       programming", 2005.

    Examples
    --------
    >>> import miltool
    >>> import numpy as np
    >>> rng = np.random.default_rng(0)
    >>> y = np.tile([0, 1], 14)
    >>> bags = [rng.normal(size=(4, 2)) for _ in y]
    >>> for bag in bags[1::2]:  # each positive bag gets one key instance
    ...     bag[0] = rng.normal(8, 0.5, size=2)
    >>> model = miltool.MICA().fit(bags[:24], y[:24])
    >>> model.predict(bags[24:]).tolist()
    [0, 1, 0, 1]
    >>> int(model.instance_scores(bags[-1:])[0].argmax())  # it finds the key instance
    0
    """

    _revision = 3  # raised when predictions change, so that stored results are not reused

    kernel: Kernel = "rbf"
    gamma: PositiveFloat | None = None
    C: PositiveFloat = 1.0
    max_prototypes: PositiveInt = 200
    max_iter: PositiveInt = 10
    max_negatives: PositiveInt = 2000
    random_state: Seed = 0
    balance: Annotated[float, Field(ge=0, le=1)] = 0.5

    def _fit_scaled(self, data: TrainingSet) -> None:
        """Alternate between fitting the 1-norm SVM and choosing each positive bag's witness.

        The means of positive bags lie among the far more numerous negative instances, so the first
        SVM would call everything negative. It therefore gets `balanced_costs`, with which both
        classes cost the same in total.

        `kernel_map.matrix` gives rows' kernel values with the prototypes, and `positives.mean`
        averages rows by bag. The loop stops when the objective falls by less than 0.1%.
        """
        positives = data.positives
        kernel_map = self._reduced_kernel_map(data, self.max_prototypes)
        candidates = kernel_map.matrix(positives.instances)
        # X has a row for each positive bag, followed by one for each negative instance.
        X = np.vstack([positives.mean(candidates), kernel_map.matrix(data.negatives)])
        signs = np.repeat([1.0, -1.0], [len(positives), len(data.negatives)])
        costs = self.C * np.append(data.positive_weights, data.negative_weights)
        positive_total, negative_total = costs[signs > 0].sum(), costs[signs < 0].sum()
        balanced_costs = np.where(signs > 0, costs, costs * positive_total / negative_total)
        costs[signs > 0] *= (negative_total / positive_total) ** self.balance
        svm, previous_objective = OneNormSVM(signs), np.inf
        for iteration in range(self.max_iter):
            coefficients, intercept = svm.fit(X, balanced_costs if iteration == 0 else costs)
            X[: len(positives)] = candidates[witness_indices(positives, candidates @ coefficients)]
            slacks = np.maximum(0, 1 - signs * (X @ coefficients + intercept))
            objective = np.abs(coefficients).sum() + costs @ slacks
            if objective > 0.999 * previous_objective:
                break
            if iteration > 0:  # the first fit had other costs, so it is no baseline
                previous_objective = objective
        self._set_solution(kernel_map.points, coefficients, intercept)
