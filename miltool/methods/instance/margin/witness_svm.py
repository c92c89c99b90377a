"""MI-SVM, an SVM that sees one instance of each positive bag.

That instance is the bag's witness: the one that scores highest. The base class scales the data, and
gives a new bag the score of its witness.

The base class calls `_fit_scaled` with a `TrainingSet`: the bags `positives`, the array `negatives`
of instances from negative bags, and a sample weight for each positive bag and each negative
instance. `_kernel_map(points).matrix(rows)` gives the kernel values of the rows with the points.
`map_.weighted_sum` is those values times the coefficients. `_set_solution` stores the points,
coefficients and intercept of the function that scores an instance. `Bags(rows, sizes)` groups
consecutive rows into bags, and `bags.mean` averages the instances' values within each bag.
"""

import numpy as np

from miltool.core.bags import Bags
from miltool.core.params import PositiveFloat, PositiveInt, Seed, init_from_fields
from miltool.methods.instance.margin.base import InstanceKernelClassifier, TrainingSet, solve_svm
from miltool.numeric.kernel_map import Kernel
from miltool.numeric.prototypes import subsample_instances
from miltool.numeric.witnesses import witness_indices

_MAX_CENTROID_INSTANCES = 2000  # the first centroids are estimated from this many in total


@init_from_fields
class WitnessSVM(InstanceKernelClassifier):
    """MI-SVM: an SVM between the negative instances and the best instance of each positive bag.

    This is the bag-level method of Andrews et al. [1]_, in which a bag's margin is that of its best
    instance, the witness. A positive bag starts as its centroid in the kernel's feature space. Each
    iteration fits an SVM against the negative instances and chooses the witnesses again, until none
    changes. Unlike in the paper, the features are scaled, and each negative instance has its own
    slack, where the paper has one for each bag. More than 8,192 witnesses and negative instances
    together are refused.

    Parameters
    ----------
    kernel : {"rbf", "linear"}, default="rbf"
        The kernel between instances.
    gamma : float, default=None
        The γ of the Gaussian kernel, exp(−γ·distance²). None means 1 over the number of features
        that vary.
    C : float, default=10.0
        The cost of an instance's slack. A lower value regularises more.
    max_iter : int, default=20
        The maximum number of times that the witnesses are chosen.
    max_negatives : int, default=2000
        The maximum number of instances used from the negative bags. Beyond it, the largest of those
        bags are subsampled.
    random_state : int, default=0
        The seed for sampling the negative instances, and the instances that give the centroids.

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
    per_class_ : sequence of WitnessSVM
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
    .. [1] Andrews, Tsochantaridis and Hofmann, "Support vector machines for multiple-instance
       learning", NIPS 2002.

    Examples
    --------
    >>> import miltool
    >>> import numpy as np
    >>> rng = np.random.default_rng(0)
    >>> y = np.tile([0, 1], 14)
    >>> bags = [rng.normal(size=(4, 2)) for _ in y]
    >>> for bag in bags[1::2]:  # each positive bag gets one key instance
    ...     bag[0] = rng.normal(8, 0.5, size=2)
    >>> model = miltool.WitnessSVM().fit(bags[:24], y[:24])
    >>> model.predict(bags[24:]).tolist()
    [0, 1, 0, 1]
    >>> int(model.instance_scores(bags[-1:])[0].argmax())  # it finds the key instance
    0
    """

    kernel: Kernel = "rbf"
    gamma: PositiveFloat | None = None
    C: PositiveFloat = 10.0
    max_iter: PositiveInt = 20
    max_negatives: PositiveInt = 2000
    random_state: Seed = 0

    def _fit_scaled(self, data: TrainingSet) -> None:
        """Alternate between fitting an SVM and choosing each positive bag's witness.

        The kernel matrix `gram` has a row and a column for each positive bag, and then for each
        negative instance. It is computed once, with zeros standing in for the positive bags, and
        `refit` overwrites only their rows and columns.
        """
        positives = data.positives
        costs = self.C * np.append(data.positive_weights, data.negative_weights)
        labels = np.repeat([1, 0], [len(positives), len(data.negatives)])
        points = np.vstack([np.zeros((len(positives), positives.n_features)), data.negatives])
        gram = self._kernel_map(points).matrix(points)
        positive_rows = slice(len(positives))

        def refit(subsets: Bags) -> None:
            """Fit the SVM with each positive bag as the feature-space centroid of its subset."""
            points = np.vstack([subsets.instances, data.negatives])
            sizes = np.append(subsets.sizes, np.ones(len(data.negatives), dtype=np.intp))
            centroid_kernel = subsets.mean(self._kernel_map(points).matrix(subsets.instances))
            gram[:, positive_rows] = Bags(points, sizes).mean(centroid_kernel.T)
            gram[positive_rows] = gram[:, positive_rows].T
            coefficients, intercept = solve_svm(gram, labels, costs)
            self._set_solution(points, np.repeat(coefficients / sizes, sizes), intercept)

        sample_size = max(_MAX_CENTROID_INSTANCES, len(positives))
        refit(subsample_instances(positives, sample_size, self.random_state))
        previous_rows = None
        for _ in range(self.max_iter):
            scores = self.map_.weighted_sum(positives.instances, self.coefficients_)
            witness_rows = witness_indices(positives, scores)
            if previous_rows is not None and (witness_rows == previous_rows).all():
                break
            refit(Bags(positives.instances[witness_rows], np.ones(len(witness_rows))))
            previous_rows = witness_rows
