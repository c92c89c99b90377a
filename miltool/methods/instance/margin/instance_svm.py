"""mi-SVM: an SVM that also chooses the labels of the positive bags' instances."""

import numpy as np

from miltool.core.params import Count, Positive, Seed, with_constructor
from miltool.embeddings.docstrings import other_parameters_as_in
from miltool.methods.instance.margin.base import InstanceKernelClassifier, Training, solve_svm
from miltool.numeric.kernel_map import Kernel
from miltool.numeric.witnesses import witnesses


@other_parameters_as_in(InstanceKernelClassifier)
@with_constructor
class InstanceSVM(InstanceKernelClassifier):
    """mi-SVM: maximise the margin of every instance, with a positive one in each positive bag.

    Andrews, Tsochantaridis and Hofmann, "Support vector machines for multiple-instance learning",
    NIPS 2002. Instances start with their bag's label. Each round fits an SVM and relabels those of
    positive bags by it, keeping each bag's best instance positive, until no label changes. Here the
    features are scaled. More than 8,192 instances, after thinning, are refused.

    Parameters
    ----------
    C : float
        The cost of an instance's slack.
    """

    kernel: Kernel = "rbf"
    gamma: Positive | None = None
    C: Positive = 1.0
    max_iter: Count = 20
    max_negatives: Count = 2000
    random_state: Seed = 0

    def _learn(self, data: Training) -> None:
        positives = data.positives
        points = np.vstack([positives.instances, data.negatives])
        kernel = self._map(points).matrix(points)
        costs = self.C * np.append(positives.spread(data.positive_weights), data.negative_weights)
        labels = np.repeat([1, 0], [positives.n_instances, len(data.negatives)])
        unknown = slice(positives.n_instances)
        for _ in range(self.max_iter):
            coefficients, intercept = solve_svm(kernel, labels, costs)
            scores = kernel[unknown] @ coefficients + intercept
            imputed = scores > 0
            imputed[witnesses(positives, scores)] = True
            if (imputed == labels[unknown]).all():
                break
            labels[unknown] = imputed
        self._keep(points, coefficients, intercept)
