"""mi-SVM, an SVM on instances that also chooses the unknown labels of those in positive bags.

The base class scales the data, and scores a bag by its highest-scoring instance, its witness.

The base class calls `_fit_scaled` with a `TrainingSet`: the bags `positives`, the array `negatives`
of instances from negative bags, and a sample weight for each positive bag and each negative
instance. `_kernel_map(points).matrix(rows)` gives the kernel values of the rows with the points.
`_set_solution` stores the points, coefficients and intercept of the function that scores an
instance. `spread` repeats a bag's value for each of its instances, and `witness_indices` gives the
row of each bag's witness. `init_from_fields` writes an `__init__` from the annotated fields.
"""

import numpy as np

from miltool.core.params import PositiveFloat, PositiveInt, Seed, init_from_fields
from miltool.methods.instance.margin.base import InstanceKernelClassifier, TrainingSet, solve_svm
from miltool.numeric.kernel_map import Kernel
from miltool.numeric.witnesses import witness_indices


@init_from_fields
class InstanceSVM(InstanceKernelClassifier):
    """The mi-SVM: an SVM on all instances, which imputes the labels of those in positive bags.

    This is the instance-level method of Andrews et al. [1]_. Instances start with their bag's
    label. Each iteration fits an SVM and relabels the instances of positive bags by it, keeping
    each such bag's best instance positive, until no label changes. Unlike in the paper, the
    features are scaled. More than 8,192 instances, after subsampling, are refused.

    Parameters
    ----------
    kernel : {"rbf", "linear"}, default="rbf"
        The kernel between instances.
    gamma : float, default=None
        The γ of the Gaussian kernel, exp(−γ·distance²). None means 1 over the number of features
        that vary.
    C : float, default=1.0
        The cost of an instance's slack. A lower value regularises more.
    max_iter : int, default=20
        The maximum number of SVM fits.
    max_negatives : int, default=2000
        The maximum number of instances used from the negative bags. Beyond it, the largest of those
        bags are subsampled.
    random_state : int, default=0
        The seed for sampling the negative instances.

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
    per_class_ : sequence of InstanceSVM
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
    >>> model = miltool.InstanceSVM().fit(bags[:24], y[:24])
    >>> model.predict(bags[24:]).tolist()
    [0, 1, 0, 1]
    >>> int(model.instance_scores(bags[-1:])[0].argmax())  # it finds the key instance
    0
    """

    kernel: Kernel = "rbf"
    gamma: PositiveFloat | None = None
    C: PositiveFloat = 1.0
    max_iter: PositiveInt = 20
    max_negatives: PositiveInt = 2000
    random_state: Seed = 0

    def _fit_scaled(self, data: TrainingSet) -> None:
        """Alternate between fitting an SVM and relabelling the instances of positive bags."""
        positives = data.positives
        points = np.vstack([positives.instances, data.negatives])
        gram = self._kernel_map(points).matrix(points)
        costs = self.C * np.append(positives.spread(data.positive_weights), data.negative_weights)
        labels = np.repeat([1, 0], [positives.n_instances, len(data.negatives)])
        unknown_rows = slice(positives.n_instances)
        for _ in range(self.max_iter):
            coefficients, intercept = solve_svm(gram, labels, costs)
            scores = gram[unknown_rows] @ coefficients + intercept
            imputed = scores > 0
            imputed[witness_indices(positives, scores)] = True
            if (imputed == labels[unknown_rows]).all():
                break
            labels[unknown_rows] = imputed
        self._set_solution(points, coefficients, intercept)
