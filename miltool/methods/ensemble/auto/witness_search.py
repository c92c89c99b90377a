"""The members of `auto` that look for a few key instances among many."""

from functools import partial
from typing import Any

import numpy as np
from scipy.special import expit, softmax

from miltool.core.bags import Bags, Floats, Ints
from miltool.core.scores import normalised
from miltool.embeddings.similarities import bounded
from miltool.methods.ensemble.auto.blending import each_column
from miltool.methods.ensemble.auto.instance_members import InstanceMember
from miltool.numeric.kernel_map import KernelMap, nystroem
from miltool.numeric.scaling import Standardiser, distance_scaler

LANDMARKS = 200
_ROUNDS = (1, 1.5, 2, 2)  # how sharply each round of the search looks at a bag's top instances
_FEW_MEANS = 2**19
_LEAST_PENALTY = 0.03
_ORDINARY = 1000  # instances, against which the witnesses are set
_EDGE, _EDGE_WIDTH = 0.6, 0.1  # on the way from an ordinary instance's score to a witness's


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
        search: Any = partial(_searched, bags, sample, units, means, _penalty(means))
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
    """The search under a Gaussian kernel, by Nyström's method."""

    def _fit_features(self, bags: Bags, seed: int) -> None:
        super()._fit_features(bags, seed)
        drawn = np.random.default_rng(seed).permutation(bags.n_instances)[:LANDMARKS]
        points = bounded(self.scaler, bags.rows(drawn))
        self.kernel = KernelMap("rbf", 1 / (points.var(axis=0).sum() or 1), points)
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
        gram = _penalised_gram(ordinary, _penalty(ordinary))
        # A row for each fold: the share that each bag has in what a witness is.
        shares = normalised(seen * weights * (y > np.average(y, weights=weights)))
        self.directions = self.search.directions
        for sharpness in _ROUNDS[-2:]:
            means = bags._map(partial(_tilted_means, sharpness * self.directions))
            witnesses = np.einsum("fb,bfd->fd", shares, means) - centre
            found = _discriminants(ordinary, gram, witnesses / units) / units[:, None]
            self.directions = _with_deviation_1(found, sample)
        self.centres = centre @ self.directions
        self.heights = np.maximum(np.sum(witnesses * self.directions.T, axis=1), 1e-6)

    def _pooled(self, bags: Bags, folds: slice) -> Floats:
        scores = self._by_fold(bags.instances, folds)
        share = bags.mean(expit((scores / self.heights[folds] - _EDGE) / _EDGE_WIDTH))
        count, highest = share * bags.sizes[:, None], bags.pool(np.maximum, scores)
        return np.mean([share, count, highest], axis=2).T


def _searched(
    bags: Bags,
    sample: Floats,
    units: Floats,
    means: Floats,
    penalty: float,
    seen: Ints,
    y: Floats,
    weights: Floats,
) -> Floats:
    """A column for each row of `seen`: the direction that the search finds on those bags."""

    def fitted(by_fold: Floats) -> Floats:
        fits = [_ridge(by_fold[s, at], y[s], weights[s], penalty) for at, s in enumerate(seen)]
        return _with_deviation_1((fits / units).T, sample)

    directions = fitted(np.broadcast_to(means[:, None], (len(means), len(seen), len(units))))
    for sharpness in _ROUNDS:
        tilted = bags._map(partial(_tilted_means, sharpness * directions))
        directions = fitted(np.divide(tilted, units, out=tilted))
    return directions


def _with_deviation_1(directions: Floats, sample: Floats) -> Floats:
    deviations = (sample @ directions).std(axis=0)
    return directions / np.where(deviations > 1e-12, deviations, np.inf)


def _discriminants(rows: Floats, gram: Floats, means: Floats) -> Floats:
    """A column for each mean: Fisher's direction to it from these centred rows, up to a factor."""
    if len(gram) < rows.shape[1]:
        return means.T - rows.T @ np.linalg.solve(gram, rows @ means.T)
    return np.asarray(np.linalg.solve(gram, means.T))


def _tilted_means(tilts: Floats, bags: Floats) -> Floats:
    """For each bag and column of `tilts`, its mean with the softmax of its scores as weights."""
    scores = bags.reshape(-1, len(tilts)) @ tilts.astype(bags.dtype)
    scores = np.ascontiguousarray(scores.reshape(*bags.shape[:2], -1).transpose(0, 2, 1))
    return softmax(scores, axis=2) @ bags


def _penalty(means: Floats) -> float:
    """A share of the total variance, which grows as the features' correlations look like chance.

    The growth is the oracle approximating shrinkage of Chen, Wiesel, Eldar and Hero (2010).
    """
    (count, width), gram = means.shape, _gram(means - means.mean(axis=0))
    squares, total = np.sum(gram**2), np.trace(gram) ** 2
    shrinkage = 1 / max((count + 1) * (squares - total / width) / (squares + total or 1), 1.001)
    return _LEAST_PENALTY + shrinkage / (1 - shrinkage) / width


def _ridge(rows: Floats, y: Floats, weights: Floats, penalty: float) -> Floats:
    """It overwrites the rows."""
    roots = np.sqrt(weights / weights.sum())
    rows -= roots**2 @ rows
    rows *= roots[:, None]
    targets = roots * (y - roots**2 @ y)
    gram = _penalised_gram(rows, penalty)
    if len(gram) < rows.shape[1]:
        return rows.T @ np.linalg.solve(gram, targets)
    return np.linalg.solve(gram, rows.T @ targets)


def _penalised_gram(rows: Floats, penalty: float) -> Floats:
    gram = _gram(rows)
    return gram + np.eye(len(gram)) * (penalty * np.trace(gram) + 1e-12)


def _gram(rows: Floats) -> Floats:
    """Of the rows or of the columns, whichever are fewer."""
    return rows @ rows.T if rows.shape[0] < rows.shape[1] else rows.T @ rows
