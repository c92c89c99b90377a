"""The base class and the helpers of mi-SVM, MI-SVM, MICA and CH-FD.

All four learn a kernel function that scores single instances, and give a bag the score of its
highest-scoring instance, which is called its witness. They differ in how they train that function
when only the bags' labels are known.

`bags.instances` stacks the instances of all bags, and `bags.spread` repeats each bag's value for
its instances. `balanced_sample(strata, n, seed)` returns at most n indices, drawn from each stratum
in turn.
"""

from dataclasses import dataclass

import numpy as np
from sklearn import config_context
from sklearn.svm import SVC

from miltool.core.bags import Bags, Floats, Ints
from miltool.methods.instance.max_pooling import MaxPoolingClassifier
from miltool.numeric.kernel_map import Kernel, KernelMap, check_matrix_size
from miltool.numeric.prototypes import balanced_sample
from miltool.numeric.scaling import distance_scaler


@dataclass
class TrainingSet:
    """The training data, with scaled features and split by class.

    Attributes
    ----------
    positives : Bags
        The positive bags, with all their instances.
    negatives : ndarray of shape (n_negative_instances, n_features)
        Instances of the negative bags. They need no bags, since each is known to be negative.
    positive_weights : ndarray of shape (n_positive_bags,)
        The sample weight of each positive bag.
    negative_weights : ndarray of shape (n_negative_instances,)
        The sample weight of the bag that each negative instance came from.
    """

    positives: Bags
    negatives: Floats
    positive_weights: Floats
    negative_weights: Floats


class InstanceKernelClassifier(MaxPoolingClassifier):
    """A binary classifier whose score for a bag is the maximum of a kernel function over it.

    An instance x scores Σ coefficientᵢ·kernel(x, pointᵢ) + intercept. A subclass declares the
    parameters annotated below, and implements `_fit_scaled`, which stores its solution by calling
    `_set_solution`.

    `kernel` is linear or Gaussian, and `gamma` is the Gaussian's γ. `max_negatives` limits the
    instances that are used from the negative bags, and `random_state` seeds their sampling.
    """

    _revision = 2  # raised when predictions change, so that stored results are not reused
    kernel: Kernel
    gamma: float | None
    max_negatives: int
    random_state: int

    def _fit_scaled(self, data: TrainingSet) -> None:
        """Train the kernel function on the scaled data, and pass it to `_set_solution`."""
        raise NotImplementedError

    def _fit(self, bags: Bags, y: Ints, weights: Floats) -> None:
        """Scale the features, subsample the negative instances, and call `_fit_scaled`.

        Positive bags are not subsampled, since one might lose its witness.
        """
        self.scaler_ = distance_scaler(bags.instances)  # standardises, unless the data is sparse
        negative_rows = np.flatnonzero(bags.spread(y == 0))
        bag_index = bags.spread(np.arange(len(bags)))[negative_rows]
        kept = balanced_sample(bag_index, self.max_negatives, self.random_state)
        positives = self.scaler_.transform_bags(bags[y == 1])
        negatives = self.scaler_.transform(bags.instances[negative_rows[kept]])
        data = TrainingSet(positives, negatives, weights[y == 1], weights[bag_index[kept]])
        self._fit_scaled(data)

    def _kernel_map(self, points: Floats) -> KernelMap:
        """Return the map from an instance to its kernel values with these points."""
        return KernelMap(self.kernel, self.gamma, points)

    def _reduced_kernel_map(self, data: TrainingSet, max_prototypes: int) -> KernelMap:
        """Return a map with few enough columns to train a linear model on.

        For the linear kernel the columns are the features themselves. For the Gaussian kernel they
        are the kernel values with at most `max_prototypes` instances, drawn evenly from both
        classes.
        """
        if self.kernel == "linear":
            n_features = data.positives.n_features
            check_matrix_size(n_features, n_features)  # raises if it would take too much memory
            return self._kernel_map(np.eye(n_features))
        points = np.vstack([data.positives.instances, data.negatives])
        is_negative = (np.arange(len(points)) >= data.positives.n_instances).astype(np.intp)
        prototypes = points[balanced_sample(is_negative, max_prototypes, self.random_state)]
        return self._kernel_map(prototypes)

    def _set_solution(self, points: Floats, coefficients: Floats, intercept: float) -> None:
        """Store the kernel function, without the points whose coefficient is 0."""
        is_used = coefficients != 0
        self.map_ = self._kernel_map(points[is_used])
        self.coefficients_ = coefficients[is_used]
        self.intercept_ = intercept

    def _instance_scores(self, bags: Bags) -> Floats:
        """Return the kernel function's value for each instance."""
        scaled = self.scaler_.transform(bags.instances)
        return self.map_.weighted_sum(scaled, self.coefficients_) + self.intercept_


def solve_svm(gram: Floats, labels: Ints, costs: Floats) -> tuple[Floats, float]:
    """Fit a soft-margin SVM to a square kernel matrix, with a cost of slack for each row.

    Return the signed dual coefficient of each row, which is 0 unless the row is a support vector,
    and the intercept.
    """
    with config_context(assume_finite=True):  # saves a pass over the matrix in every iteration
        svm = SVC(kernel="precomputed").fit(gram, labels, sample_weight=costs)
    coefficients = np.zeros(len(labels))
    coefficients[svm.support_] = svm.dual_coef_[0]
    return coefficients, float(svm.intercept_[0])
