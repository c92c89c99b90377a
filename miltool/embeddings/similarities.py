"""The similarities between bags on which the method `auto` fits its ridge regressions.

Each class here compares bags with *prototypes*, in one or more ways. A *comparison* is one such
matrix of shape (n_bags, n_prototypes): a kernel or a dissimilarity. Multiplied by its *basis*, it
gives the features of one linear model. The prototypes are averages over several bags or patients,
so that a saved model holds no training instance.

`microaggregate` clusters rows so that each cluster draws on several groups, and returns the means
of the clusters and the cluster of each row. A *group* is the bags of one patient, or else one bag.
`Bags(rows, sizes)` makes bags, `bags.mean` averages values within each bag, and `bags.spread`
repeats each bag's value for its instances.
"""

from collections.abc import Callable, Iterable, Iterator
from functools import partial

import numpy as np
from scipy.spatial.distance import cdist

from miltool.core.bags import Bags, Floats, Ints
from miltool.core.contract.estimator import apply_in_chunks
from miltool.numeric.kernel_map import nystroem_projection
from miltool.numeric.microaggregation import MIN_GROUPS_AVERAGED, group_or_bag_ids, microaggregate
from miltool.numeric.pairwise import sq_distance_blocks
from miltool.numeric.prototypes import balanced_sample, subsample_instances
from miltool.numeric.scaling import SparseScaler, Standardiser, shared_distance_scaler
from miltool.numeric.segments import pool_segments, pool_taken_columns

_MAX_BAGS = 400  # the approximate limit on the number of prototypes
_MAX_INSTANCES = 2000  # in a sample of instances, and roughly in a chunk of bags
_MAX_Z_SCORE = 3
_MAX_CACHED_BAGS = 3000  # the comparisons of more training bags are made again on each pass

ComparisonPasses = Callable[[], Iterable[list[Floats]]]  # each call goes over all chunks of bags


def scale_and_clip(scaler: Standardiser, rows: Floats) -> Floats:
    """Return the scaled rows, clipped to 3 standard deviations unless the data is sparse.

    A rare feature, once standardised, would otherwise rule a distance.
    """
    scaled = scaler.transform(rows)
    if isinstance(scaler, SparseScaler):
        return scaled
    return scaled.clip(-_MAX_Z_SCORE, _MAX_Z_SCORE, out=scaled)


class Similarities:
    """The base of a set of comparisons of bags with prototypes, each an average of a few bags.

    A subclass implements `_comparisons`, which gives `_n_kernels` kernels and then
    `_n_dissimilarities` dissimilarities. Squared distances are in units of `variance`, the total
    variance of the scaled training sample. `projections` holds each kernel's Nyström projection.
    """

    _n_kernels, _n_dissimilarities = 1, 0
    is_averaged: bool  # tells the code that saves a model that no prototype is a training bag

    def fit(self, bags: Bags, strata: Ints, seed: int) -> ComparisonPasses:
        """Learn the scaling and the prototypes; `strata` holds the bags' classes or the like.

        Return a function that iterates over the training bags' comparisons each time it is called.
        """
        self.scaler = self._fit_scaler(bags)
        self._choose_prototypes(bags, strata, seed)
        return self._make_passes(bags, np.float32)

    def iter_comparisons(self, bags: Bags, dtype: type = np.float64) -> Iterator[list[Floats]]:
        """Yield the list of comparisons for one chunk of the bags after another.

        float32 is quicker, but its rounding depends on which bags come together, so it is for
        fitting and not for scores.
        """
        for chunk in map(self._scaled, bags.chunks(_MAX_INSTANCES)):
            yield self._comparisons(chunk.with_instances(chunk.instances.astype(dtype, copy=False)))

    def bases(self) -> list[Floats]:
        """Return, for each comparison, the matrix that turns its rows into a model's features."""
        identities = [np.eye(len(self.prototypes)) for _ in range(self._n_dissimilarities)]
        return [*self.projections, *identities]

    def _choose_prototypes(self, bags: Bags, strata: Ints, seed: int) -> None:
        """Set `variance`, `prototypes` and `projections` from a sample of the bags."""
        sample, group_ids = self._sample(bags, strata, seed)
        self.variance = float(sample.instances.var(axis=0).sum()) or 1.0
        self.prototypes, self.is_averaged = self._make_prototypes(sample, group_ids), True
        kernels = self._comparisons(self.prototypes)[: self._n_kernels]
        self.projections = [nystroem_projection(kernel) for kernel in kernels]

    def _sample(self, bags: Bags, strata: Ints, seed: int) -> tuple[Bags, Ints]:
        """Return the scaled bags to make the prototypes from, and the group of each.

        `MIN_GROUPS_AVERAGED` is the fewest groups in a cluster. `balanced_sample` draws at most the
        given number of indices, from each stratum in turn.
        """
        chosen = balanced_sample(strata, MIN_GROUPS_AVERAGED * _MAX_BAGS, seed)
        return self._scaled(bags[chosen]), group_or_bag_ids(bags)[chosen]

    def _make_prototypes(self, sample: Bags, group_ids: Ints) -> Bags:
        """Return the means of small clusters of the sample's rows, as bags of one instance."""
        means, _clusters = microaggregate(sample.instances, group_ids)
        return Bags(means, np.ones(len(means)))

    def _make_passes(self, bags: Bags, dtype: type) -> ComparisonPasses:
        """Return a function that iterates over the comparisons, which are cached for few bags."""
        cached = list(self.iter_comparisons(bags, dtype)) if len(bags) <= _MAX_CACHED_BAGS else None
        return lambda: cached or self.iter_comparisons(bags, dtype)

    def _comparisons(self, bags: Bags) -> list[Floats]:
        """Return the comparisons of scaled bags, each of shape (n_bags, n_prototypes).

        The first call is with the prototypes themselves, so that a subclass can learn typical
        distances from them.
        """
        raise NotImplementedError

    def _fit_scaler(self, bags: Bags) -> Standardiser:
        """Return a standardiser, even for sparse summaries: a bag's one rare word can matter."""
        return Standardiser(bags.instances)

    def _scaled(self, bags: Bags) -> Bags:
        """Return the bags in the form in which they are compared."""
        return bags.with_instances(scale_and_clip(self.scaler, bags.instances))


class SummarySimilarities(Similarities):
    """A Gaussian kernel, for bags that are each one row of summary statistics."""

    def _comparisons(self, bags: Bags) -> list[Floats]:
        distances = np.vstack(list(sq_distance_blocks(bags.instances, self.prototypes.instances)))
        return [np.exp(-distances / (2 * self.variance))]


class AdditiveSimilarities(Similarities):
    """A Laplacian and a linear kernel, for bags that are each one row of summary statistics."""

    _n_kernels = 2

    def _comparisons(self, bags: Bags) -> list[Floats]:
        distances = cdist(bags.instances, self.prototypes.instances, "cityblock")
        if bags is self.prototypes:
            self.typical_distance = float(distances.mean()) or 1.0
        products = bags.instances @ self.prototypes.instances.T
        return [np.exp(-distances / self.typical_distance), products / self.variance]


class WhitenedMeanSimilarities(Similarities):
    """An exponential kernel on the bags' means, which discounts what varies within a bag.

    A molecule's conformers share one activity, so their differences say nothing about it. `axes`
    holds the principal axes of the variation within bags, and `discounts` the share by which a mean
    is shrunk along each: a whitening, regularised by a ridge of 0.3 times the mean eigenvalue.
    """

    def fit(self, bags: Bags, strata: Ints, seed: int) -> ComparisonPasses:
        """Learn the variation within bags from a sample, and then prototypes from the means.

        `shared_distance_scaler` fits a `SparseScaler` to sparse rows, and a `Standardiser` to
        others. Of very large bags it takes a sample.
        """
        means = apply_in_chunks(lambda chunk: chunk.mean(chunk.instances), bags)
        bag_ids = bags.spread(np.arange(len(bags)))
        drawn = np.random.default_rng(seed).permutation(len(bag_ids))[:_MAX_INSTANCES]
        self.scaler = shared_distance_scaler(bags)
        centres = scale_and_clip(self.scaler, means[bag_ids[drawn]])
        residuals = scale_and_clip(self.scaler, bags.rows(drawn)) - centres
        _, singular_values, self.axes = np.linalg.svd(residuals, full_matrices=False)
        ridge = 0.3 * np.sum(singular_values**2) / residuals.shape[1] + 1e-9  # never 0
        self.discounts = 1 - np.sqrt(ridge / (singular_values**2 + ridge))
        self._choose_prototypes(Bags(means, np.ones(len(bags)), groups=bags.groups), strata, seed)
        return self._make_passes(bags, np.float64)

    def _scaled(self, bags: Bags) -> Bags:
        """Return each bag as one instance: its scaled mean, shrunk along the `axes`."""
        rows = scale_and_clip(self.scaler, bags.mean(bags.instances))
        return Bags(rows - (rows @ self.axes.T * self.discounts) @ self.axes, np.ones(len(bags)))

    def _comparisons(self, bags: Bags) -> list[Floats]:
        distances = cdist(bags.instances, self.prototypes.instances)
        return [np.exp(-distances / np.sqrt(2 * self.variance))]


class SetSimilarities(Similarities):
    """Four kernels and two dissimilarities, from one pass over the distances between instances.

    The set kernel compares all pairs of instances. The matching kernel, after the method MInD,
    compares each instance with its nearest in the other bag. A linear and a Gaussian kernel, after
    the method MILES, compare two bags' *profiles*: how near each comes to each point. The
    dissimilarities are MInD's "minmin" and "maxmin": the distances of a bag's best and worst
    matched instances.

    A prototype is a training bag in which each instance has become its mean with near instances of
    other bags. So the same few means, the *points*, make up all the prototypes. `points[i]` is the
    point of the prototypes' instance i, and `distinct[p]` is an instance at point p. `centre` is
    the prototypes' mean profile, and `profiles` holds each prototype's profile minus `centre`.
    """

    _n_kernels, _n_dissimilarities = 4, 2
    distinct: Ints
    points: Ints

    def _fit_scaler(self, bags: Bags) -> Standardiser:
        return shared_distance_scaler(bags)

    def _sample(self, bags: Bags, strata: Ints, seed: int) -> tuple[Bags, Ints]:
        """Return a scaled sample of the bags and of their instances, and the group of each bag."""
        chosen = balanced_sample(strata, _MAX_BAGS, seed)
        sample = subsample_instances(bags[chosen], _MAX_INSTANCES, seed)
        return self._scaled(sample), group_or_bag_ids(bags)[chosen]

    def _make_prototypes(self, sample: Bags, group_ids: Ints) -> Bags:
        """Return the sample with each instance replaced by its point, and record the points."""
        means, self.points = microaggregate(sample.instances, sample.spread(group_ids))
        self.distinct = np.unique(self.points, return_index=True)[1]
        return sample.with_instances(means[self.points])

    def _pool_by_prototype(self, ufunc: np.ufunc, by_point: Floats) -> Floats:
        """Reduce a matrix with a column for each point to one with a column for each prototype."""
        return pool_taken_columns(ufunc, by_point, self.points, self.prototypes.offsets)

    def _comparisons(self, bags: Bags) -> list[Floats]:
        """Return the set, matching, linear and Gaussian kernels, and then minmin and maxmin.

        The matching kernel averages two directions. `match_sums` matches each instance of a bag to
        its nearest in the prototype, and `inward` each instance of the prototype to the bag.

        Squared distances under 1e-6 are rounding errors, and are raised to that value. 1e-9 and
        1e-12 guard against dividing by 0.
        """
        pair_sums, match_sums, worst, nearest = self._pool_distances(bags)
        if bags is self.prototypes:
            self.typical_distance = float(nearest.mean()) if nearest.max() > 1e-9 else 1.0
        nearness = np.exp(-nearest / self.typical_distance)
        if bags is self.prototypes:
            self.centre = nearness.mean(axis=0)
            self.profiles = nearness - self.centre
        profiles = np.subtract(nearness, self.centre.astype(bags.dtype), out=nearness)
        references = self.profiles.astype(bags.dtype, copy=False)
        products = profiles @ references.T / len(self.centre)
        norms = np.einsum("ij,ij->i", profiles, profiles) / len(self.centre)
        ref_norms = np.einsum("ij,ij->i", references, references) / len(self.centre)
        inward = self._pool_by_prototype(np.add, np.exp(-2 * nearest)) / self.prototypes.sizes
        best = self._pool_by_prototype(np.minimum, nearest)
        return [
            pair_sums / np.outer(bags.sizes, self.prototypes.sizes),
            (match_sums / bags.sizes[:, None] + inward) / 2,
            products,
            np.exp((products - (norms[:, None] + ref_norms) / 2) / max(ref_norms.mean(), 1e-12)),
            *(np.sqrt(squares.clip(min=1e-6)) for squares in (best, worst)),
        ]

    def _pool_distances(self, bags: Bags) -> tuple[Floats, Floats, Floats, Floats]:
        """Return four summaries of the squared distances d from the instances to the points.

        The first three have shape (n_bags, n_prototypes): the sum of exp(−d) over all pairs of
        instances; the sum of exp(−2d) over the bag's instances and their nearest in the prototype;
        and the largest such nearest d. The last is each bag's least d to each point: (n_bags,
        n_points).
        """
        prototypes, bag_ids, start = self.prototypes, bags.spread(np.arange(len(bags))), 0
        pair_sums, match_sums, worst = np.zeros((3, len(bags), len(prototypes)))
        unit = self.variance**0.5
        points = (prototypes.instances[self.distinct] / unit).astype(bags.dtype, copy=False)
        nearest = np.full((len(bags), len(points)), np.inf, bags.dtype)
        for block in sq_distance_blocks(bags.instances / unit, points):
            first, last = bag_ids[start], bag_ids[start + len(block) - 1]
            offsets = (bags.offsets[first : last + 2] - start).clip(0, len(block))
            by_bag = partial(pool_segments, offsets=offsets, axis=0)  # reduces each bag's rows
            in_block = slice(first, last + 1)
            start += len(block)
            matches = self._pool_by_prototype(np.minimum, block)
            match_sums[in_block] += by_bag(np.add, np.exp(-2 * matches))
            np.maximum(worst[in_block], -by_bag(np.minimum, -matches), out=worst[in_block])
            np.minimum(nearest[in_block], by_bag(np.minimum, block), out=nearest[in_block])
            np.exp(np.negative(block, out=block), out=block)
            pair_sums[in_block] += self._pool_by_prototype(np.add, by_bag(np.add, block))
        return pair_sums, match_sums, worst, nearest
