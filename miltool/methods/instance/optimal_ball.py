"""MIOptimalBall: the one ball that best separates the bags."""

import numpy as np
from sklearn.utils import gen_batches

from miltool.core.bags import Bags, Floats, Ints
from miltool.core.contract.classifier import BagClassifier
from miltool.core.params import Count
from miltool.numeric.pairwise import BLOCK_CELLS, nearest_distances
from miltool.numeric.scaling import MinMax


class MIOptimalBall(BagClassifier):
    """A bag is positive if one of its instances lies in a ball around a positive bag's instance.

    X is a list of n_bags arrays of shape (n_instances, n_features). As in WEKA, features are
    min-max scaled, bag weights are ignored, and `predict_proba` is 0 or 1.

    Auer and Ortner, "A boosting approach to multiple instance learning", 2004.

    Parameters
    ----------
    max_centres : int
        The most instances to try as the centre. Past that, evenly spaced ones are tried, so that
        the cost stays linear in the instances.
    """

    _takes_weights = False

    def __init__(self, max_centres: Count = 5000) -> None:
        self.max_centres = max_centres

    def _fit(self, bags: Bags, y: Ints, weights: Floats) -> None:
        self.scaler_ = MinMax(bags.instances)
        scaled = self.scaler_.scale(bags.instances)
        is_used = np.isfinite(self.scaler_.span) | (np.arange(bags.n_features) == 0)
        varying = bags.with_instances(scaled if is_used.all() else scaled.compress(is_used, axis=1))
        rows = np.flatnonzero(bags.spread(y == 1))
        if len(rows) > self.max_centres:
            rows = rows[np.linspace(0, len(rows) - 1, self.max_centres).astype(np.intp)]
        found = []
        for block in gen_batches(len(rows), max(1, BLOCK_CELLS // len(bags))):
            nearest = nearest_distances(varying, varying.instances[rows[block]]).T
            found.append(_best_radii(np.sqrt(np.where(nearest > 1e-12, nearest, 0)), y))
        n_right, radii = np.hstack(found)
        best = np.where(n_right == n_right.max(), radii, -1).argmax()
        self.centre_, self.radius_ = scaled[rows[best]], float(radii[best])

    def _scores(self, bags: Bags) -> Floats:
        return bags.pool(np.maximum, self._instance_scores(bags))

    def _proba(self, bags: Bags) -> Floats:
        return np.eye(2)[(self._scores(bags) > 0).astype(np.intp)]

    def _instance_scores(self, bags: Bags) -> Floats:
        distances = np.linalg.norm(self.scaler_.scale(bags.instances) - self.centre_, axis=1)
        return np.nextafter(self.radius_, np.inf) - distances  # the surface is inside


def _best_radii(distances: Floats, y: Ints) -> Floats:
    """For each centre (a row of distances to the bags): the most bags right, and the radius."""
    order = distances.argsort(axis=1)
    ranked = np.take_along_axis(distances, order, axis=1)
    n_right = (y == 0).sum() + np.cumsum(2 * y[order] - 1, axis=1)
    # A ball holds all the bags at its radius, so equal distances share the last one's count.
    is_last = np.diff(ranked, axis=1, append=np.inf) > 0
    positions = np.where(is_last, np.arange(len(y)), len(y))
    last = np.minimum.accumulate(positions[:, ::-1], axis=1)[:, ::-1]
    n_right = np.take_along_axis(n_right, last, axis=1)[:, :-1]
    radii = ranked[:, 1:] - np.diff(ranked, axis=1) / 2
    most = n_right.max(axis=1)
    return np.array([most, np.where(n_right == most[:, None], radii, -1).max(axis=1)])
