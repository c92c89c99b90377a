"""The members of `auto` that score instances, and read the bags a few at a time."""

from math import isqrt

import numpy as np

from miltool.core.bags import Bags, Floats, Ints
from miltool.methods.ensemble.auto.trees import extra_trees

POOLINGS = ("mean", "soft maximum", "maximum")
_CHUNK = 2500
_POOLING_SHARPNESS = 2.5


class InstanceMember:
    """A model of instances for each fold, fitted without that fold's bags.

    It gives a bag a score for each of the `POOLINGS` of its instances' scores.
    A subclass writes `_fit`, and `_by_fold`, whose scores have a deviation of about 1.
    If y has a column for each class, all scores have an axis for those after their first.
    """

    def fit(self, bags: Bags, y: Floats, weights: Floats, folds: Ints, seed: int) -> Floats:
        """Returns held-out scores, of shape (n_bags, 3)."""
        seen = folds != np.unique(folds)[:, None]
        self._fit_features(bags, seed)
        described = self._features(bags)
        self._fit(described, y, weights, seen, seed)
        held_out = np.empty((*y.shape, len(POOLINGS)))
        for fold, unseen in enumerate(~seen):
            chunks, its_own = described[unseen].chunks(_CHUNK), slice(fold, fold + 1)
            held_out[unseen] = np.vstack([self._pooled(some, its_own) for some in chunks])
        return held_out

    def scores(self, bags: Bags) -> Floats:
        chunks = map(self._features, bags.chunks(_CHUNK))
        return np.vstack([self._pooled(some, slice(None)) for some in chunks])

    def instance_scores(self, bags: Bags) -> Floats:
        chunks = map(self._features, bags.chunks(_CHUNK))
        return np.concatenate(
            [self._by_fold(some.instances, slice(None)).mean(-1) for some in chunks]
        )

    def _pooled(self, bags: Bags, folds: slice) -> Floats:
        """Each fold's model is pooled alone, or the maxima would fall short of held-out ones."""
        scores = self._by_fold(bags.instances, folds)
        highest = bags.pool(np.maximum, scores)
        closeness = bags.mean(np.exp(_POOLING_SHARPNESS * (scores - bags.spread(highest))))
        soft = highest + np.log(closeness) / _POOLING_SHARPNESS
        return np.stack([bags.mean(scores), soft, highest], axis=-1).mean(axis=-2)

    def _fit_features(self, bags: Bags, seed: int) -> None:
        pass

    def _features(self, bags: Bags) -> Bags:
        """The bags as `_fit` and `_by_fold` get them."""
        return bags

    def _fit(self, bags: Bags, y: Floats, weights: Floats, seen: Ints, seed: int) -> None:
        """`seen`, of shape (n_folds, n_bags), marks each fold's training bags."""
        raise NotImplementedError

    def _by_fold(self, rows: Floats, folds: slice) -> Floats:
        """Shape (n_rows, n_folds)."""
        raise NotImplementedError


class InstanceForest(InstanceMember):
    """Extra trees on a sample of the instances, each with its bag's label."""

    def __init__(self, is_noisy: bool) -> None:
        self.is_noisy = is_noisy

    def _fit(self, bags: Bags, y: Floats, weights: Floats, seen: Ints, seed: int) -> None:
        rng, owners = np.random.default_rng(seed), bags.spread(np.arange(len(bags)))
        shares, most = bags.instance_weights(weights), np.clip(5 * len(bags), 1000, 10_000)
        # A class or an event tells little of one instance, and wants more smoothing than a target.
        root = isqrt(bags.n_features)
        tried, least = (root, 3) if self.is_noisy else (6 * root, 1)
        self.unit = _deviation(y, weights) / 2 or 1.0
        self.forests = []
        for fold, training in enumerate(seen):
            drawn, mass = _priority_sample(shares * training[owners], most, rng)
            rows, labels = bags.rows(drawn), y[owners[drawn]]
            self.forests.append(extra_trees(rows, labels, mass, seed + fold, tried, least))

    def _by_fold(self, rows: Floats, folds: slice) -> Floats:
        return np.stack([forest.predict(rows) for forest in self.forests[folds]], -1) / self.unit


def _deviation(y: Floats, weights: Floats) -> float:
    """For classes, that of one against the rest when the two weigh alike."""
    return float(np.sqrt(np.cov(y, aweights=weights, ddof=0))) if y.ndim == 1 else 0.5


def _priority_sample(weights: Floats, most: int, rng: np.random.Generator) -> tuple[Ints, Floats]:
    """At most so many indices, and weights that stand for all (Duffield, Lund and Thorup 2007)."""
    priorities = weights / (1 - rng.random(len(weights)))
    threshold = np.sort(priorities)[-most - 1] if len(weights) > most else 0
    drawn = np.flatnonzero(priorities > threshold)
    return drawn, np.maximum(weights[drawn], threshold)
