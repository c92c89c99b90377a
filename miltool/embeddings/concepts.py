"""The search for concepts of high diverse density (DD), shared by DD, EM-DD and DD-SVM.

A *concept* is one vector: a point t, then a scale s for each feature. An instance x *matches* it
with the probability exp(−d), where d = Σ s²(x − t)² is their distance. Under the noisy-or model a
bag is positive if any of its instances matches, and a concept's *diverse density* is the likelihood
that it gives to the bags' labels.

`log_complement` turns log p into log(1 − p). `bags.pool` reduces the instances' values to one for
each bag, and `bags.spread` repeats each bag's value for its instances.
"""

import numpy as np
from scipy.optimize import minimize

from miltool.core.bags import Bags, Floats, Ints
from miltool.numeric.noisy_or import log_complement
from miltool.numeric.pairwise import nearest_sq_distances
from miltool.numeric.prototypes import balanced_sample

_MAX_CANDIDATES = 500  # instances that are ranked as starting points
_MIN_DISTANCE, _MAX_DISTANCE = 1e-10, 500  # between these, neither p nor 1 − p rounds to 0


def concept_distances(rows: Floats, concept: Floats) -> Floats:
    """Return the scaled squared distance of each row from the concept, of shape (n_rows,)."""
    point, scales = concept.reshape(2, -1)
    return np.square(rows - point) @ np.square(scales)


def log_miss_probabilities(distances: Floats) -> Floats:
    """Return, from each instance's distance, the log probability that it does not match."""
    return log_complement(-distances.clip(_MIN_DISTANCE, _MAX_DISTANCE))


def match_log_odds(distances: Floats) -> Floats:
    """Return, from each instance's distance, the log odds that it matches."""
    return -distances - log_complement(-distances.clip(min=_MIN_DISTANCE))


class DiverseDensity:
    """The diverse density of weighted bags with 0/1 labels, as a function of the concept."""

    def __init__(self, bags: Bags, y: Ints, weights: Floats) -> None:
        self.bags = bags
        self.positive = y == 1
        self.weights = weights
        self.squares = np.square(bags.instances)

    def distances(self, concept: Floats) -> Floats:
        """Return `concept_distances` of all instances, several times faster, by matrix products."""
        point, scales = concept.reshape(2, -1)
        scaled_point = scales**2 * point
        cross_terms = self.bags.instances @ scaled_point
        return self.squares @ scales**2 - 2 * cross_terms + scaled_point @ point

    def loss(self, concept: Floats) -> tuple[float, Floats]:
        """Return the negative log of the diverse density, and its gradient.

        `log_p0` and `log_p1` are each bag's log probability of being negative and positive, and
        `slopes` the derivatives of the loss with respect to the instances' distances. `moment0` to
        `moment2` are the sums of the slopes times 1, x and x².
        """
        point, scales = concept.reshape(2, -1)
        distances = self.distances(concept).clip(_MIN_DISTANCE, _MAX_DISTANCE)
        log_p0 = self.bags.pool(np.add, log_miss_probabilities(distances))
        log_p1 = log_complement(log_p0)
        loss = -self.weights @ np.where(self.positive, log_p1, log_p0)
        bag_factors = self.weights * np.where(self.positive, np.exp(log_p0 - log_p1), -1)
        slopes = self.bags.spread(bag_factors) / np.expm1(distances)
        moment0, moment1 = slopes.sum(), slopes @ self.bags.instances
        moment2 = slopes @ self.squares
        point_gradient = scales**2 * (moment0 * point - moment1)
        scale_gradient = scales * (moment2 - 2 * point * moment1 + moment0 * point**2)
        return float(loss), 2 * np.concatenate([point_gradient, scale_gradient])

    def maximise(self, concept: Floats, max_iter: int) -> tuple[float, Floats]:
        """Return the loss and the concept at which a quasi-Newton search from this one stops."""
        options = {"maxiter": max_iter, "ftol": 1e-6}
        result = minimize(self.loss, concept, jac=True, method="L-BFGS-B", options=options)
        return float(result.fun), result.x

    def starting_concepts(self, n_starts: int, seed: int) -> Floats:
        """Return starting concepts at the most promising instances of the positive bags.

        A candidate is ranked by the loss that it gives if only each bag's nearest instance counts.
        The candidates are sampled evenly from the positive bags, and each bag gives at most one
        concept. Distances are raised to 0.01, so that a candidate which also lies in a negative bag
        has a finite loss. The shape is (at most n_starts, 2 * n_features).
        """
        bags = self.bags
        rows = np.flatnonzero(bags.spread(self.positive))
        bag_ids = bags.spread(np.arange(len(bags)))
        rows = rows[balanced_sample(bag_ids[rows], _MAX_CANDIDATES, seed)]
        scale = 1 / np.sqrt(bags.n_features)
        distances = (scale**2 * nearest_sq_distances(bags, bags.instances[rows])).clip(min=0.01)
        losses = np.where(self.positive[:, None], distances, -log_complement(-distances))
        ranked = rows[np.argsort(self.weights @ losses, kind="stable")]
        best_of_bag = np.sort(np.unique(bag_ids[ranked], return_index=True)[1])
        points = bags.instances[ranked[best_of_bag[:n_starts]]]
        return np.hstack([points, np.full_like(points, scale)])
