"""CH-FD, the convex-hull Fisher discriminant, a classifier of bags of instances.

Each positive bag is represented by one point in the convex hull of its instances. The base class
scales the data, and scores a bag by its highest-scoring instance.

The base class calls `_fit_scaled` with a `TrainingSet`: the bags `positives`, the array `negatives`
of instances from negative bags, and a sample weight for each positive bag and each negative
instance. `_reduced_kernel_map` describes an instance by its kernel values with a few points, the
prototypes; for the linear kernel it keeps the features as they are. `_set_solution` stores the
points, coefficients and intercept of the function that scores an instance.
"""

import numpy as np
from scipy.linalg import solve
from scipy.optimize import brentq

from miltool.core.bags import Bags, Floats, Ints
from miltool.core.params import PositiveFloat, PositiveInt, Seed, init_from_fields
from miltool.methods.instance.margin.base import InstanceKernelClassifier, TrainingSet
from miltool.numeric.kernel_map import Kernel
from miltool.numeric.witnesses import witness_indices


@init_from_fields
class CHFD(InstanceKernelClassifier):
    """CH-FD: Fisher's discriminant on one point of each positive bag's convex hull.

    This is the method of Fung et al. [1]_. Starting from the bags' means, it alternates between
    fitting the discriminant and moving the points so as to minimise their scatter along it, at the
    same distance between the classes' means. Many points do that. The paper chooses among them by a
    penalty, and this class takes the one between the bag's mean and its extreme instance. The
    threshold is the one with the fewest errors on the training bags. The features are scaled, and
    the kernel is reduced to a sample of instances.

    Parameters
    ----------
    kernel : {"rbf", "linear"}, default="rbf"
        The kernel between instances.
    gamma : float, default=None
        The γ of the Gaussian kernel, exp(−γ·distance²). None means 1 over the number of features
        that vary.
    ridge : float, default=0.01
        What is added to the diagonal of the within-class scatter matrix, as a fraction of that
        diagonal's mean.
    max_prototypes : int, default=400
        The maximum number of instances that the Gaussian kernel is evaluated against. They are
        drawn evenly from both classes.
    max_iter : int, default=10
        The maximum number of alternations.
    max_negatives : int, default=2000
        The maximum number of instances used from the negative bags. Beyond it, the largest of those
        bags are subsampled.
    random_state : int, default=0
        The seed for sampling the prototypes and the negative instances.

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
    per_class_ : sequence of CHFD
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
    .. [1] Fung, Dundar, Krishnapuram and Rao, "Multiple instance learning for computer aided
       diagnosis", 2007.

    Examples
    --------
    >>> import miltool
    >>> import numpy as np
    >>> rng = np.random.default_rng(0)
    >>> y = np.tile([0, 1], 14)
    >>> bags = [rng.normal(size=(4, 2)) for _ in y]
    >>> for bag in bags[1::2]:  # each positive bag gets one key instance
    ...     bag[0] = rng.normal(8, 0.5, size=2)
    >>> model = miltool.CHFD().fit(bags[:24], y[:24])
    >>> model.predict(bags[24:]).tolist()
    [0, 1, 0, 1]
    >>> int(model.instance_scores(bags[-1:])[0].argmax())  # it finds the key instance
    0
    """

    kernel: Kernel = "rbf"
    gamma: PositiveFloat | None = None
    ridge: PositiveFloat = 0.01
    max_prototypes: PositiveInt = 400
    max_iter: PositiveInt = 10
    max_negatives: PositiveInt = 2000
    random_state: Seed = 0

    def _fit_scaled(self, data: TrainingSet) -> None:
        """Alternate between the discriminant's direction and the positive bags' points.

        `mapped` is the positive bags with kernel values in place of their features, and
        `mapped.mean` averages within each bag. The floor of 1e-12 keeps the ridge above 0.
        """
        positives, sample_weight = data.positives, data.positive_weights
        kernel_map = self._reduced_kernel_map(data, self.max_prototypes)
        mapped = positives.with_instances(kernel_map.matrix(positives.instances))
        points = bag_means = mapped.mean(mapped.instances)
        neg_mean, neg_cov = _moments(kernel_map.matrix(data.negatives), data.negative_weights)
        mean_variance = np.mean(neg_cov.diagonal() + mapped.instances.var(axis=0))
        neg_cov += np.eye(len(neg_cov)) * self.ridge * max(mean_variance, 1e-12)
        for _ in range(self.max_iter):
            mean, cov = _moments(points, sample_weight)
            direction = solve(neg_cov + cov, mean - neg_mean, assume_a="pos")
            moved = _tightest_points(mapped, bag_means, direction, mean @ direction, sample_weight)
            if np.allclose(moved, points, atol=1e-4):
                break
            points = moved
        self._set_solution(kernel_map.points, direction, 0.0)

    def _fit(self, bags: Bags, y: Ints, weights: Floats) -> None:
        """Fit the discriminant, then choose the intercept that puts the best threshold at 0."""
        super()._fit(bags, y, weights)
        self.intercept_ = -_best_threshold(self._scores(bags), y, weights)


def _moments(X: Floats, sample_weight: Floats) -> tuple[Floats, Floats]:
    """Return the weighted mean and the weighted covariance matrix of the rows of X."""
    mean = np.average(X, axis=0, weights=sample_weight)
    deviations = (X - mean) * np.sqrt(sample_weight / sample_weight.sum())[:, None]
    return mean, deviations.T @ deviations


def _tightest_points(
    bags: Bags, bag_means: Floats, direction: Floats, target_mean: float, sample_weight: Floats
) -> Floats:
    """Return one point in each bag's convex hull, such that the points vary least on `direction`.

    The weighted mean of their projections on `direction` must equal `target_mean`. Each point lies
    between its bag's mean and the instance with the bag's highest or lowest projection. Like
    `bag_means`, the result has shape (n_bags, n_features).

    At the optimum, each projection is as near to one common value as its hull allows. That value is
    found by root finding.

    `witness_indices` gives the row of each bag's highest-scoring instance.
    """
    scores = bags.instances @ direction
    lowest, highest = witness_indices(bags, -scores), witness_indices(bags, scores)

    def projections(common_value: float) -> Floats:
        return np.clip(common_value, scores[lowest], scores[highest])

    def mean_error(common_value: float) -> float:
        return np.average(projections(common_value), weights=sample_weight) - target_mean

    if not mean_error(scores.min()) < 0 < mean_error(scores.max()):
        return bag_means
    mean_scores = bag_means @ direction
    steps = projections(brentq(mean_error, scores.min(), scores.max())) - mean_scores
    extreme_rows = np.where(steps > 0, highest, lowest)
    max_steps = scores[extreme_rows] - mean_scores
    fractions = np.divide(steps, max_steps, out=np.zeros(len(steps)), where=max_steps != 0)
    return bag_means + fractions.clip(0, 1)[:, None] * (bags.instances[extreme_rows] - bag_means)


def _best_threshold(scores: Floats, y: Ints, sample_weight: Floats) -> float:
    """Return the threshold with the lowest weighted error: between two scores, or above all.

    `extra_errors` is, for each threshold, how much the error exceeds that of calling all bags
    positive.
    """
    values, ranks = np.unique(scores, return_inverse=True)
    extra_errors = np.cumsum(np.bincount(ranks, np.where(y == 1, sample_weight, -sample_weight)))
    thresholds = np.append((values[:-1] + values[1:]) / 2, values[-1] + 1)
    return float(thresholds[extra_errors.argmin()])
