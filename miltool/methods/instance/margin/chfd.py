"""CH-FD: Fisher's discriminant on one point of each positive bag's convex hull."""

import numpy as np
from scipy.linalg import solve
from scipy.optimize import brentq

from miltool.core.bags import Bags, Floats, Ints
from miltool.core.params import Count, Positive, Seed, with_constructor
from miltool.embeddings.docstrings import other_parameters_as_in
from miltool.methods.instance.margin.base import InstanceKernelClassifier, Training
from miltool.numeric.kernel_map import Kernel
from miltool.numeric.witnesses import witnesses


@other_parameters_as_in(InstanceKernelClassifier)
@with_constructor
class CHFD(InstanceKernelClassifier):
    """Let each positive bag be the point of its convex hull that suits Fisher's discriminant best.

    Fung, Dundar, Krishnapuram and Rao, "Multiple instance learning for computer aided diagnosis",
    2007. From the bags' means, it alternates between the discriminant and the points that
    minimise the scatter along it at the same gap between the classes. Many points do; the paper
    chooses by a penalty, and we take the one between the bag's mean and its extreme instance. The
    threshold makes the fewest errors on the training bags. The features are scaled, and the
    kernel is reduced.

    Parameters
    ----------
    ridge : float
        Added to the diagonal of the within-class scatter, as a share of that diagonal's mean.
    max_prototypes : int
        The Gaussian kernel is taken with this many instances, drawn evenly from both classes.
    """

    kernel: Kernel = "rbf"
    gamma: Positive | None = None
    ridge: Positive = 0.01
    max_prototypes: Count = 400
    max_iter: Count = 10
    max_negatives: Count = 2000
    random_state: Seed = 0

    def _learn(self, data: Training) -> None:
        positives = data.positives
        kernel_map = self._reduced_map(data, self.max_prototypes)
        hulls = positives.with_instances(kernel_map.matrix(positives.instances))
        points = means = hulls.mean(hulls.instances)
        centre, scatter = _moments(kernel_map.matrix(data.negatives), data.negative_weights)
        spread = np.mean(scatter.diagonal() + hulls.instances.var(axis=0))
        scatter += np.eye(len(scatter)) * self.ridge * max(spread, 1e-12)
        for _ in range(self.max_iter):
            positive_centre, positive_scatter = _moments(points, data.positive_weights)
            direction = solve(scatter + positive_scatter, positive_centre - centre, assume_a="pos")
            level = positive_centre @ direction
            moved = _tightest_points(hulls, means, direction, level, data.positive_weights)
            if np.allclose(moved, points, atol=1e-4):
                break
            points = moved
        self._keep(kernel_map.points, direction, 0.0)

    def _fit(self, bags: Bags, y: Ints, weights: Floats) -> None:
        super()._fit(bags, y, weights)
        self.intercept_ = -_best_threshold(self._scores(bags), y, weights)


def _moments(rows: Floats, weights: Floats) -> tuple[Floats, Floats]:
    """The weighted mean and covariance."""
    centre = np.average(rows, axis=0, weights=weights)
    deviations = (rows - centre) * np.sqrt(weights / weights.sum())[:, None]
    return centre, deviations.T @ deviations


def _tightest_points(
    hulls: Bags, means: Floats, direction: Floats, level: float, weights: Floats
) -> Floats:
    """A point of each hull, whose projections have the mean `level` and the least variance."""
    scores = hulls.instances @ direction
    lowest, highest = witnesses(hulls, -scores), witnesses(hulls, scores)

    # At the optimum each projection is as near to one common value as its hull allows.
    def projections(common: float) -> Floats:
        return np.clip(common, scores[lowest], scores[highest])

    def excess(common: float) -> float:
        return np.average(projections(common), weights=weights) - level

    if not excess(scores.min()) < 0 < excess(scores.max()):
        return means
    starts = means @ direction
    steps = projections(brentq(excess, scores.min(), scores.max())) - starts
    extremes = np.where(steps > 0, highest, lowest)
    reaches = scores[extremes] - starts
    shares = np.divide(steps, reaches, out=np.zeros(len(steps)), where=reaches != 0)
    return means + shares.clip(0, 1)[:, None] * (hulls.instances[extremes] - means)


def _best_threshold(scores: Floats, y: Ints, weights: Floats) -> float:
    levels, ranks = np.unique(scores, return_inverse=True)
    extra_errors = np.cumsum(np.bincount(ranks, np.where(y == 1, weights, -weights)))
    cuts = np.append((levels[:-1] + levels[1:]) / 2, levels[-1] + 1)
    return float(cuts[extra_errors.argmin()])
