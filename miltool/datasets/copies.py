"""Detects copies of bags, which would leak from training data into test data.

There are three tests, each for another kind of copy: `bag_hashes` for equal bags, whatever the
order of their instances; `Sketch` for bags whose values were rounded; and `InstanceSample` for
bags with fewer or more instances. Copies within a data set are put in one group, so that no split
parts them. A model file stores the fields of both classes, to recognise its training bags later, so
the fields' names must not change.

A bag's *extremes* are the minimum and the maximum of each feature over its instances;
`bags.min_max` has both, each of shape (n_bags, n_features). `bags.pool` reduces the instances'
values to one for each bag, `bags.spread` repeats a bag's value for its instances, and `bags.rows`
fetches instances by index.
"""

from dataclasses import dataclass
from functools import partial
from math import log
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.spatial import KDTree
from scipy.special import gammaln

from miltool.core.bags import Bags, Floats, Ints

Hashes = NDArray[np.uint64]
_N_HASHED_FEATURES = 16  # of each instance; the extremes of all features are hashed too
_MIN_COLUMNS, _MAX_COLUMNS, _N_PROJECTIONS = 6, 64, 8  # of a `Sketch`
# A rounded copy lies nearer than this share of the median distance to the k-th nearest bag.
_RELATIVE_TOLERANCE, _K = 0.03, 4
_SAMPLE_SIZE = 64  # instances of each bag
_MIN_OVERLAP, _MAX_DUPLICATES = 0.8, 0.02  # shares of the instances
_kd_tree = partial(KDTree, leafsize=32, compact_nodes=False, balanced_tree=False)  # quick to build


@dataclass
class Sketch:
    """A random projection of each bag's extremes, which rounding the values hardly moves.

    Attributes
    ----------
    columns : array of shape (n_columns,)
        The extremes that are used, as indices into the minima followed by the maxima.
    centre : array of shape (n_columns,)
        The median of each of those extremes.
    weights : array of shape (n_columns, 8)
        The projection, with each row divided by its extreme's interquartile range.
    points : array of shape (n_bags, 9)
        Each bag's size times 1e6 (which keeps unequal sizes far apart), then its projection.
    is_coarse : array of shape (n_bags,)
        Whether the bag's extremes have at most one decimal.
    tolerance : float
        The distance within which two points are copies. If just one of the two bags is coarse, five
        times this distance is allowed.
    """

    columns: Ints
    centre: Floats
    weights: Floats
    points: Any = None
    is_coarse: Any = None
    tolerance: float = 0.0

    @classmethod
    def from_bags(cls, bags: Bags) -> "Sketch | None":
        """Sketch the bags. Return None if there are too few bags, or too few features vary.

        An extreme varies enough if no value is shared by more than a quarter of the bags. Where all
        bags have one instance, the maxima equal the minima and are left out.
        """
        step, n_extremes = 1 + len(bags) // 200, 1 if (bags.sizes == 1).all() else 2
        sample = np.hstack([extreme[::step] for extreme in bags.min_max[:n_extremes]])
        ordered, quarter = np.sort(sample, axis=0), len(sample) // 4 + 1
        is_varied = (ordered[quarter:] > ordered[:-quarter]).all(axis=0)
        columns = _thin_out(np.flatnonzero(is_varied), _MAX_COLUMNS)
        if len(columns) < _MIN_COLUMNS or len(bags) <= 2 * _K:
            return None
        low, centre, high = np.quantile(sample[:, columns], [0.25, 0.5, 0.75], axis=0)
        projection = np.random.default_rng(0).normal(size=(len(columns), _N_PROJECTIONS))
        sketch = cls(columns, centre, projection / (high - low)[:, None])
        sketch.points, sketch.is_coarse = sketch._project(bags)
        projected = sketch.points[:, 1:]
        distances = _kd_tree(projected).query(projected[::step], [_K + 1])[0]
        sketch.tolerance = _RELATIVE_TOLERANCE * float(np.median(distances))
        return sketch

    def find_originals(self, bags: Bags | None = None) -> Ints:
        """Return for each bag the first sketched bag that it is a copy of, or -1.

        By default the sketched bags themselves are looked up.
        """
        points, is_coarse = (self.points, self.is_coarse) if bags is None else self._project(bags)
        distinct = np.flatnonzero(~pd.Series(self.points[:, 1]).duplicated())  # ties slow a tree
        radius = self.tolerance * (5 if len({*is_coarse, *self.is_coarse}) > 1 else 1)
        tree = _kd_tree(self.points[distinct])
        distances, indices = tree.query(points, _K, distance_upper_bound=radius)
        neighbours = distinct.take(indices, mode="clip")
        only_one_is_coarse = self.is_coarse[neighbours] != is_coarse[:, None]
        is_copy = distances < np.where(only_one_is_coarse, radius, self.tolerance)
        first = np.where(is_copy, neighbours, len(self.points)).min(axis=1)
        return np.where(first < len(self.points), first, -1)

    def _project(self, bags: Bags) -> tuple[Floats, NDArray[np.bool_]]:
        """Return `points` and `is_coarse` for these bags."""
        is_maximum, features = np.divmod(self.columns, bags.n_features)
        minima, maxima = bags.min_max
        values = np.where(is_maximum, maxima[:, features], minima[:, features])
        centred = np.where(np.isnan(values), 0, values - self.centre)
        projected = np.einsum("ij,jk", centred, self.weights)
        points = np.column_stack([1e6 * bags.sizes, np.nan_to_num(projected).clip(-1e100, 1e100)])
        with np.errstate(over="ignore", invalid="ignore"):
            return points, np.sum(abs(values - values.round(1)) > 1e-4, axis=1) == 0


@dataclass
class InstanceSample:
    """The lowest hashes of each bag's instances (MinHash), which any copy of it would share.

    `hashes` has up to 64 hashes for each bag, and `owners` has the index of the bag of each hash.
    """

    hashes: Hashes
    owners: Ints

    @classmethod
    def from_bags(cls, bags: Bags) -> "InstanceSample | None":
        """Sample the bags. Return None if it is usual for them to share instances."""
        rows = _distinct_instances(bags).sort_values("hash").groupby("bag").head(_SAMPLE_SIZE)
        if rows["hash"].duplicated().mean() > _MAX_DUPLICATES:
            return None
        return cls(rows["hash"].to_numpy(), rows["bag"].to_numpy())

    def find_copies(self, bags: Bags) -> NDArray[np.bool_]:
        """Return a mask of the bags that are mostly part of a sampled bag, or hold most of one.

        If the sample has only the lowest hashes of an original bag, the comparison is limited to
        the hashes up to the highest of those.
        """
        sample = pd.DataFrame({"hash": self.hashes, "original": self.owners})
        rows = _distinct_instances(bags)
        n_shared = rows.merge(sample).value_counts(["bag", "original"])
        sizes, highest = sample["original"].value_counts(), sample.groupby("original")["hash"].max()
        hashes, starts = rows["hash"].to_numpy(), rows["bag"].searchsorted(range(len(bags) + 1))
        is_copy = np.zeros(len(bags), bool)
        for (bag, original), count in n_shared[n_shared > 1].items():
            in_bag = hashes[starts[bag] : starts[bag + 1]]
            is_complete = sizes[original] < _SAMPLE_SIZE
            n_comparable = len(in_bag) if is_complete else np.sum(in_bag <= highest[original])
            is_copy[bag] |= count >= _MIN_OVERLAP * min(n_comparable, sizes[original])
        return is_copy


def copy_codes(bags: Bags) -> list[Ints]:
    """Return two codes for each bag: one that equal bags share, and one that rounded copies do.

    Both arrays have shape (n_bags,), and a bag without copies has a code of its own. Bags with
    exactly equal extremes never count as rounded copies: that equality may be chance, which only
    `bag_hashes` can rule out.
    """
    extremes, equal, rounded = _hash_extremes(bags), np.arange(len(bags)), np.arange(len(bags))
    candidates = np.flatnonzero(pd.Series(extremes).duplicated(keep=False))
    if candidates.size:
        hashes = bag_hashes(bags[candidates], bags)
        equal[candidates[hashes > 0]] = len(bags) + pd.factorize(hashes[hashes > 0])[0]
    if sketch := Sketch.from_bags(bags):
        originals = sketch.find_originals()
        rounded = np.where((originals >= 0) & (extremes[originals] != extremes), originals, rounded)
    return [equal, rounded]


def bag_hashes(bags: Bags, among: Bags | None = None) -> Hashes:
    """Return a hash of each bag that does not depend on the order of its instances.

    If `among` is given, it is the whole data set. A bag then gets the hash 0 if another bag of the
    data set could well equal it by chance, as happens to small bags of a few discrete features.
    That means a chance of 1% or more over all pairs of bags.
    """
    rows = _hash_instances(bags)
    hashes = bags.pool(np.add, rows) + _hash_extremes(bags)
    if among is None:
        return hashes
    n_distinct = pd.Series(rows).groupby(bags.spread(np.arange(len(bags)))).nunique().to_numpy()
    log_chance = n_distinct * log_chance_of_equal_rows(among) + gammaln(n_distinct + 1)
    return np.where(log_chance + 2 * log(len(among)) < log(0.01), hashes, np.uint64(0))


def log_chance_of_equal_rows(bags: Bags) -> float:
    """Estimate the log probability that two instances are equal, for independent features."""
    rows = _thin_out(np.arange(bags.n_instances), min(1000, 2**22 // bags.n_features))
    ordered = np.sort(np.nan_to_num(bags.rows(rows), nan=np.inf), axis=0)
    ranks = np.arange(len(ordered))[:, None]
    is_first = np.vstack([np.ones((1, bags.n_features), bool), ordered[1:] != ordered[:-1]])
    n_equal_pairs = (ranks - np.maximum.accumulate(ranks * is_first)).sum(axis=0)
    return float(np.log((n_equal_pairs + 1) / (ranks.sum() + 1)).sum())


def _hash_instances(bags: Bags) -> Hashes:
    """Hash each instance by a few evenly spaced features."""
    columns = _thin_out(np.arange(bags.n_features), _N_HASHED_FEATURES)
    return np.concatenate([_hash_rows(chunk.instances[:, columns]) for chunk in bags.chunks()])


def _distinct_instances(bags: Bags) -> pd.DataFrame:
    """Return the "bag" and the "hash" of each instance, without repeats within a bag."""
    rows = {"bag": bags.spread(np.arange(len(bags))), "hash": _hash_instances(bags)}
    return pd.DataFrame(rows).drop_duplicates()


def _hash_extremes(bags: Bags) -> Hashes:
    """Hash each bag's size and extremes, which is quick and tells most bags apart."""
    low, high = map(_hash_rows, bags.min_max)
    return low + pd.util.hash_array(high + bags.sizes.astype(np.uint64))


def _hash_rows(values: NDArray[Any]) -> Hashes:
    """Hash each row of a matrix. All NaNs count as equal, and so do 0 and −0.

    The cells' hashes are summed with an odd multiplier for each column, so their order matters.
    """
    values = np.where(np.isnan(values), np.nan, values + 0.0).astype(float)  # −0 + 0 is 0
    cells = pd.util.hash_array(values.ravel()).reshape(values.shape)
    return pd.util.hash_array(cells @ (pd.util.hash_array(np.arange(values.shape[1])) | 1))


def _thin_out(indices: Ints, max_count: int) -> Ints:
    """Return at most `max_count` of the indices, evenly spaced."""
    return indices[:: 1 + max(len(indices) - 1, 0) // max_count]
