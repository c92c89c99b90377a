"""The members of `auto` that score instances, and read the bags a few at a time."""

from functools import partial
from math import isqrt
from typing import Any

import numpy as np
from scipy.special import expit

from miltool.core.bags import Bags, Floats, Ints
from miltool.core.scores import normalised
from miltool.embeddings.similarities import bounded
from miltool.learners.extra_trees import extra_trees
from miltool.methods.ensemble.auto.blending import each_column
from miltool.methods.ensemble.auto.witness_search import (
    ROUNDS,
    discriminants,
    penalised_gram,
    penalty_for,
    searched,
    tilted_means,
    with_deviation_1,
)
from miltool.numeric.averaging import OWNERS_AVERAGED, averaged, owners_of
from miltool.numeric.kernel_map import KernelMap, nystroem
from miltool.numeric.scaling import Standardiser, distance_scaler

LANDMARKS = 200
_FEW_MEANS = 2**19
_ORDINARY = 1000  # instances, against which the witnesses are set
_EDGE, _EDGE_WIDTH = 0.6, 0.1  # on the way from an ordinary instance's score to a witness's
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


class WitnessSearch(InstanceMember):
    """A linear score of instances, for a label that hangs on a few of them.

    Ridge regression on the bags' means gives a first direction. Each round then averages every
    bag again, with more weight on the instances that score highest, and fits again. Over large bags
    a round is one pass, for all folds at once, and copies none of them.
    """

    def _fit(self, bags: Bags, y: Floats, weights: Floats, seen: Ints, seed: int) -> None:
        sample = bags.sample()
        units = self._units(sample)
        means = bags._map(lambda some: some.mean(axis=1)) / units
        search: Any = partial(searched, bags, sample, units, means, penalty_for(means))
        # Many small bags' means for all the folds at once would take several times their memory.
        parts = [seen] if bags.is_large or means.size < _FEW_MEANS else seen[:, None]
        found = [search(part, *column) for column in each_column(y, weights) for part in parts]
        self.directions = np.hstack(found).reshape(len(units), *y.shape[1:], len(seen))
        self.centres = np.tensordot(sample.mean(axis=0), self.directions, 1)

    def _units(self, sample: Floats) -> Floats:
        scaler, units = Standardiser(sample), np.full(sample.shape[1], np.inf)
        units[scaler.columns] = scaler.deviations
        return units

    def _by_fold(self, rows: Floats, folds: slice) -> Floats:
        return np.tensordot(rows, self.directions[..., folds], 1) - self.centres[..., folds]


class ScaledWitnessSearch(WitnessSearch):
    """The search on a copy of the bags, scaled as for distances."""

    def _fit_features(self, bags: Bags, seed: int) -> None:
        self.scaler = distance_scaler(bags.instances)

    def _features(self, bags: Bags) -> Bags:
        return bags.with_instances(bounded(self.scaler, bags.instances))

    def _units(self, sample: Floats) -> Floats:
        return np.ones(sample.shape[1])


class KernelWitnessSearch(ScaledWitnessSearch):
    """The search under a Gaussian kernel, by Nyström's method on means of a few instances."""

    def _fit_features(self, bags: Bags, seed: int) -> None:
        super()._fit_features(bags, seed)
        most = OWNERS_AVERAGED * LANDMARKS
        drawn = np.random.default_rng(seed).permutation(bags.n_instances)[:most]
        rows = bounded(self.scaler, bags.rows(drawn))
        points, _ = averaged(rows, bags.spread(owners_of(bags))[drawn])
        self.kernel = KernelMap("rbf", 1 / (rows.var(axis=0).sum() or 1), points)
        self.projection = nystroem(self.kernel.matrix(points))

    def _features(self, bags: Bags) -> Bags:
        rows = super()._features(bags).instances
        return bags.with_instances(self.kernel.combine(rows, self.projection))


class WitnessCount(WitnessSearch):
    """Counts the instances that are like those which a finished search points to.

    Noisy labels give only a rough direction. But the top instances of the bags with high labels,
    set against ordinary ones, give a sharp one. A bag's scores are their share, their number, and
    the highest score.
    """

    def __init__(self, search: WitnessSearch) -> None:
        self.search = search

    def _features(self, bags: Bags) -> Bags:
        return self.search._features(bags)

    def _fit(self, bags: Bags, y: Floats, weights: Floats, seen: Ints, seed: int) -> None:
        sample = bags.sample()
        units, centre = self.search._units(sample), sample.mean(axis=0)
        ordinary = (sample[:: 1 + len(sample) // _ORDINARY] - centre) / units
        gram = penalised_gram(ordinary, penalty_for(ordinary))
        # A row for each fold: the share that each bag has in what a witness is.
        shares = normalised(seen * weights * (y > np.average(y, weights=weights)))
        self.directions = self.search.directions
        for sharpness in ROUNDS[-2:]:
            means = bags._map(partial(tilted_means, sharpness * self.directions))
            witnesses = np.einsum("fb,bfd->fd", shares, means) - centre
            found = discriminants(ordinary, gram, witnesses / units) / units[:, None]
            self.directions = with_deviation_1(found, sample)
        self.centres = centre @ self.directions
        self.heights = np.maximum(np.sum(witnesses * self.directions.T, axis=1), 1e-6)

    def _pooled(self, bags: Bags, folds: slice) -> Floats:
        scores = self._by_fold(bags.instances, folds)
        share = bags.mean(expit((scores / self.heights[folds] - _EDGE) / _EDGE_WIDTH))
        count, highest = share * bags.sizes[:, None], bags.pool(np.maximum, scores)
        return np.mean([share, count, highest], axis=2).T


def _deviation(y: Floats, weights: Floats) -> float:
    """For classes, that of one against the rest when the two weigh alike."""
    return float(np.sqrt(np.cov(y, aweights=weights, ddof=0))) if y.ndim == 1 else 0.5


def _priority_sample(weights: Floats, most: int, rng: np.random.Generator) -> tuple[Ints, Floats]:
    """At most so many indices, and weights that stand for all (Duffield, Lund and Thorup 2007)."""
    priorities = weights / (1 - rng.random(len(weights)))
    threshold = np.sort(priorities)[-most - 1] if len(weights) > most else 0
    drawn = np.flatnonzero(priorities > threshold)
    return drawn, np.maximum(weights[drawn], threshold)
