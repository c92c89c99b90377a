"""The comparisons between bags that `auto` uses, each as coordinates for a linear model."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial

import numpy as np
from scipy.spatial.distance import cdist

from miltool.core.bags import Bags, Floats, Ints
from miltool.core.contract.estimator import in_chunks
from miltool.numeric.averaging import OWNERS_AVERAGED, averaged, owners_of
from miltool.numeric.kernel_map import nystroem
from miltool.numeric.pairwise import distance_blocks, pool_columns
from miltool.numeric.prototypes import even_sample, thinned
from miltool.numeric.runs import pool_runs
from miltool.numeric.scaling import SparseScaler, Standardiser, distance_scaler

_MAX_BAGS = 400
_MAX_INSTANCES = 2000
_MAX_DEVIATIONS = 3
_MAX_KEPT = 3000  # training bags; the comparisons of more are made again when they are needed

Passes = Callable[[], Iterable[list[Floats]]]  # each call gives what `Similarities.compared` does


def bounded(scaler: Standardiser, rows: Floats) -> Floats:
    """The scaled rows, clipped where a rare feature, once standardised, would rule a distance."""
    scaled = scaler.rows(rows)
    if isinstance(scaler, SparseScaler):
        return scaled
    return scaled.clip(-_MAX_DEVIATIONS, _MAX_DEVIATIONS, out=scaled)


class Similarities:
    """Compares bags with prototypes, each of which averages a few training bags that are alike.

    A subclass writes `_comparisons`. Distances are in units of the prototypes' total variance.
    """

    _n_kernels, _n_dissimilarities = 1, 0
    is_averaged: bool  # tells `holds_training_data` that the prototypes are not training bags

    def fit(self, bags: Bags, strata: Ints, seed: int) -> Passes:
        """Returns the training bags' comparisons."""
        self.scaler = self._scaler(bags.instances)
        self._choose_prototypes(bags, strata, seed)
        return self._passes(bags, np.float32)

    def compared(self, bags: Bags, dtype: type = np.float64) -> Iterator[list[Floats]]:
        """For a few bags at a time, each comparison's rows.

        float32 is quicker, but its rounding depends on which bags come together: not for scores.
        """
        for some in map(self._scaled, bags.chunks(_MAX_INSTANCES)):
            yield self._comparisons(some.with_instances(some.instances.astype(dtype, copy=False)))

    def bases(self) -> list[Floats]:
        """For each comparison, the matrix that turns its rows into a view's coordinates."""
        return [*self.projections, *[np.eye(len(self.prototypes))] * self._n_dissimilarities]

    def _choose_prototypes(self, bags: Bags, strata: Ints, seed: int) -> None:
        sample, owners = self._sample(bags, strata, seed)
        self.variance = float(sample.instances.var(axis=0).sum()) or 1.0
        self.prototypes, self.is_averaged = self._averaged(sample, owners), True
        kernels = self._comparisons(self.prototypes)[: self._n_kernels]
        self.projections = [nystroem(kernel) for kernel in kernels]

    def _sample(self, bags: Bags, strata: Ints, seed: int) -> tuple[Bags, Ints]:
        """Give the scaled bags to make the prototypes of, and their owners."""
        chosen = even_sample(strata, OWNERS_AVERAGED * _MAX_BAGS, seed)
        return self._scaled(bags[chosen]), owners_of(bags)[chosen]

    def _averaged(self, sample: Bags, owners: Ints) -> Bags:
        means, _ = averaged(sample.instances, owners)
        return Bags(means, np.ones(len(means)))

    def _passes(self, bags: Bags, dtype: type) -> Passes:
        kept = list(self.compared(bags, dtype)) if len(bags) <= _MAX_KEPT else None
        return lambda: kept or self.compared(bags, dtype)

    def _comparisons(self, bags: Bags) -> list[Floats]:
        """Each of shape (n_bags, n_prototypes), the kernels first. It gets the prototypes first."""
        raise NotImplementedError

    def _scaler(self, rows: Floats) -> Standardiser:
        """Summaries are standardised even if sparse: one rare word of a bag can be telling."""
        return Standardiser(rows)

    def _scaled(self, bags: Bags) -> Bags:
        return bags.with_instances(bounded(self.scaler, bags.instances))


class SummarySimilarities(Similarities):
    """A Gaussian kernel, for bags that are one summary each."""

    def _comparisons(self, bags: Bags) -> list[Floats]:
        distances = np.vstack(list(distance_blocks(bags.instances, self.prototypes.instances)))
        return [np.exp(-distances / (2 * self.variance))]


class AdditiveSimilarities(Similarities):
    """A Laplacian and a linear kernel, for bags that are one summary each."""

    _n_kernels = 2

    def _comparisons(self, bags: Bags) -> list[Floats]:
        distances = cdist(bags.instances, self.prototypes.instances, "cityblock")
        if bags is self.prototypes:
            self.typical_distance = float(distances.mean()) or 1.0
        products = bags.instances @ self.prototypes.instances.T
        return [np.exp(-distances / self.typical_distance), products / self.variance]


class SteadySimilarities(Similarities):
    """An exponential kernel on the bags' means, which discounts what varies within a bag.

    A molecule's conformers share one activity, so their differences say nothing about it.
    """

    def fit(self, bags: Bags, strata: Ints, seed: int) -> Passes:
        means = in_chunks(lambda some: some.mean(some.instances), bags)
        owners = bags.spread(np.arange(len(bags)))
        drawn = np.random.default_rng(seed).permutation(len(owners))[:_MAX_INSTANCES]
        self.scaler = distance_scaler(bags.sample())
        strays = bounded(self.scaler, bags.rows(drawn)) - bounded(self.scaler, means[owners[drawn]])
        _, spreads, self.axes = np.linalg.svd(strays, full_matrices=False)
        floor = 0.3 * np.sum(spreads**2) / strays.shape[1] + 1e-9
        self.discounts = 1 - np.sqrt(floor / (spreads**2 + floor))
        self._choose_prototypes(Bags(means, np.ones(len(bags)), groups=bags.groups), strata, seed)
        return self._passes(bags, np.float64)

    def _scaled(self, bags: Bags) -> Bags:
        rows = bounded(self.scaler, bags.mean(bags.instances))
        return Bags(rows - (rows @ self.axes.T * self.discounts) @ self.axes, np.ones(len(bags)))

    def _comparisons(self, bags: Bags) -> list[Floats]:
        distances = cdist(bags.instances, self.prototypes.instances)
        return [np.exp(-distances / np.sqrt(2 * self.variance))]


class SetSimilarities(Similarities):
    """Four kernels and two dissimilarities, from one pass over the distances between instances.

    The set kernel compares all pairs of instances. The matching kernel, after MInD, compares each
    instance with its nearest in the other bag. A linear and a Gaussian kernel, after MILES, compare
    how near two bags come to each of the prototypes' instances. The dissimilarities are MInD's
    "minmin" and "maxmin": the distances of a bag's best and worst matched instances.

    A prototype is a training bag in which each instance has become its mean with near instances of
    other bags. So the same few points make up all the prototypes.
    """

    _n_kernels, _n_dissimilarities = 4, 2
    # Of the prototypes' instances: one for each point, and the point that each is.
    distinct: Ints
    points: Ints

    def _scaler(self, rows: Floats) -> Standardiser:
        return distance_scaler(rows)

    def _sample(self, bags: Bags, strata: Ints, seed: int) -> tuple[Bags, Ints]:
        chosen = even_sample(strata, _MAX_BAGS, seed)
        return self._scaled(thinned(bags[chosen], _MAX_INSTANCES, seed)), owners_of(bags)[chosen]

    def _averaged(self, sample: Bags, owners: Ints) -> Bags:
        means, self.points = averaged(sample.instances, sample.spread(owners))
        self.distinct = np.unique(self.points, return_index=True)[1]
        return sample.with_instances(means[self.points])

    def _by_prototype(self, ufunc: np.ufunc, by_point: Floats) -> Floats:
        return pool_columns(self.prototypes, ufunc)(by_point.take(self.points, axis=1))

    def _comparisons(self, bags: Bags) -> list[Floats]:
        overlaps, outward, worst, nearest = self._compare(bags)
        if bags is self.prototypes:
            self.typical_distance = float(nearest.mean()) if nearest.max() > 1e-9 else 1.0
        nearness = np.exp(-nearest / self.typical_distance)
        if bags is self.prototypes:
            self.centre = nearness.mean(axis=0)
            self.profiles = nearness - self.centre
        profiles = np.subtract(nearness, self.centre.astype(bags.dtype), out=nearness)
        pair = profiles, self.profiles.astype(bags.dtype, copy=False)
        products = pair[0] @ pair[1].T / len(self.centre)
        ours, theirs = (np.einsum("ij,ij->i", some, some) / len(self.centre) for some in pair)
        inward = self._by_prototype(np.add, np.exp(-2 * nearest)) / self.prototypes.sizes
        best = self._by_prototype(np.minimum, nearest)
        return [
            overlaps / np.outer(bags.sizes, self.prototypes.sizes),
            (outward / bags.sizes[:, None] + inward) / 2,
            products,
            np.exp((products - (ours[:, None] + theirs) / 2) / max(theirs.mean(), 1e-12)),
            *(np.sqrt(squares.clip(min=1e-6)) for squares in (best, worst)),  # below is rounding
        ]

    def _compare(self, bags: Bags) -> tuple[Floats, Floats, Floats, Floats]:
        """By bag and prototype, the sums over all pairs and over the bag's best matches, and its
        worst match; and by bag and point, the least squared distance."""
        prototypes, owners, done = self.prototypes, bags.spread(np.arange(len(bags))), 0
        overlaps, outward, worst = np.zeros((3, len(bags), len(prototypes)))
        unit = self.variance**0.5
        points = (prototypes.instances[self.distinct] / unit).astype(bags.dtype, copy=False)
        nearest = np.full((len(bags), len(points)), np.inf, bags.dtype)
        for block in distance_blocks(bags.instances / unit, points):
            first, last = owners[done], owners[done + len(block) - 1]
            runs = (bags.offsets[first : last + 2] - done).clip(0, len(block))
            by_bag, some = partial(pool_runs, offsets=runs, axis=0), slice(first, last + 1)
            done += len(block)
            matches = self._by_prototype(np.minimum, block)
            outward[some] += by_bag(np.add, np.exp(-2 * matches))
            np.maximum(worst[some], -by_bag(np.minimum, -matches), out=worst[some])
            np.minimum(nearest[some], by_bag(np.minimum, block), out=nearest[some])
            np.exp(np.negative(block, out=block), out=block)
            overlaps[some] += self._by_prototype(np.add, by_bag(np.add, block))
        return overlaps, outward, worst, nearest
