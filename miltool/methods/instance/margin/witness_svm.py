"""MI-SVM: an SVM that sees one witness for each positive bag."""

import numpy as np

from miltool.core.bags import Bags
from miltool.core.params import Count, Positive, Seed, with_constructor
from miltool.embeddings.docstrings import other_parameters_as_in
from miltool.methods.instance.margin.base import InstanceKernelClassifier, Training, solve_svm
from miltool.numeric.kernel_map import Kernel
from miltool.numeric.prototypes import thinned
from miltool.numeric.witnesses import witnesses

_CENTROID_INSTANCES = 2000  # the centroids are estimated from this many in all


@other_parameters_as_in(InstanceKernelClassifier)
@with_constructor
class WitnessSVM(InstanceKernelClassifier):
    """MI-SVM: maximise the margin of the bags, where a bag's margin is its best instance's.

    Andrews, Tsochantaridis and Hofmann, "Support vector machines for multiple-instance learning",
    NIPS 2002. A positive bag starts as its centroid, taken in the kernel's feature space. Each
    round fits an SVM against the negative instances and makes each bag's best instance its witness,
    until no witness changes. Here the features are scaled, and each negative instance has a
    slack of its own, where the paper shares one in a bag. More than 8,192 witnesses and negative
    instances together are refused.

    Parameters
    ----------
    C : float
        The cost of an instance's slack.
    """

    kernel: Kernel = "rbf"
    gamma: Positive | None = None
    C: Positive = 10.0
    max_iter: Count = 20
    max_negatives: Count = 2000
    random_state: Seed = 0

    def _learn(self, data: Training) -> None:
        positives = data.positives
        costs = self.C * np.append(data.positive_weights, data.negative_weights)
        labels = np.repeat([1, 0], [len(positives), len(data.negatives)])
        points = np.vstack([np.zeros((len(positives), positives.n_features)), data.negatives])
        kernel = self._map(points).matrix(points)
        standing = slice(len(positives))

        def refit(stand_ins: Bags) -> None:
            """Each positive bag enters as the centroid, in feature space, of its stand-ins."""
            points = np.vstack([stand_ins.instances, data.negatives])
            sizes = np.append(stand_ins.sizes, np.ones(len(data.negatives), dtype=np.intp))
            rows = stand_ins.mean(self._map(points).matrix(stand_ins.instances))
            kernel[:, standing] = Bags(points, sizes).mean(rows.T)
            kernel[standing] = kernel[:, standing].T
            coefficients, intercept = solve_svm(kernel, labels, costs)
            self._keep(points, np.repeat(coefficients / sizes, sizes), intercept)

        refit(thinned(positives, max(_CENTROID_INSTANCES, len(positives)), self.random_state))
        previous = None
        for _ in range(self.max_iter):
            scores = self.map_.combine(positives.instances, self.coefficients_)
            chosen = witnesses(positives, scores)
            if previous is not None and (chosen == previous).all():
                break
            refit(Bags(positives.instances[chosen], np.ones(len(chosen))))
            previous = chosen
