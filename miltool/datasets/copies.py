"""Knows a bag again: in another order, with its values rounded, or with fewer or more instances."""

from dataclasses import dataclass
from math import log
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.spatial import KDTree
from scipy.special import gammaln

from miltool.core.bags import Bags, Floats, Ints

Hashes = NDArray[np.uint64]
_HASHED_COLUMNS = 16  # of the instances; the extremes of all columns count too
_MOST_COLUMNS, _FEWEST_COLUMNS, _SKETCH_WIDTH = 64, 6, 8
# A rounded copy lies nearer than this share of a bag's usual distance to its fourth neighbour.
_NEAR, _NEIGHBOUR = 0.03, 4
_SAMPLED_ROWS = 64  # of each bag
_MOSTLY, _SELDOM = 0.8, 0.02  # shares of the instances


@dataclass
class Sketch:
    """A few numbers for each bag, which rounding hardly moves: mixtures of its features' extremes.

    Bags whose `points` lie within the `tolerance` are copies; within five times that, if only one
    of the two `is_coarse`, with at most one decimal.
    """

    columns: Ints
    centre: Floats
    weights: Floats
    points: Any = None
    is_coarse: Any = None
    tolerance: float = 0.0

    @classmethod
    def of(cls, bags: Bags) -> "Sketch | None":
        """Give None if the bags have too few features with enough different values."""
        step, n_ends = 1 + len(bags) // 200, 1 if (bags.sizes == 1).all() else 2
        sample = np.hstack([end[::step] for end in bags._extremes[:n_ends]])
        ordered, quarter = np.sort(sample, axis=0), len(sample) // 4 + 1
        is_varied = (ordered[quarter:] > ordered[:-quarter]).all(axis=0)
        columns = _spaced(np.flatnonzero(is_varied), _MOST_COLUMNS)
        if len(columns) < _FEWEST_COLUMNS or len(bags) <= 2 * _NEIGHBOUR:
            return None
        low, centre, high = np.quantile(sample[:, columns], [0.25, 0.5, 0.75], axis=0)
        mixture = np.random.default_rng(0).normal(size=(len(columns), _SKETCH_WIDTH))
        sketch = cls(columns, centre, mixture / (high - low)[:, None])
        sketch.points, sketch.is_coarse = sketch._points_of(bags)
        mixed = sketch.points[:, 1:]
        distances = _tree(mixed).query(mixed[::step], [_NEIGHBOUR + 1])[0]
        sketch.tolerance = _NEAR * float(np.median(distances))
        return sketch

    def originals(self, bags: Bags | None = None) -> Ints:
        """For each of these bags, or of its own, find the first of its own that is equal, or -1."""
        points, is_coarse = (self.points, self.is_coarse) if bags is None else self._points_of(bags)
        firsts = np.flatnonzero(~pd.Series(self.points[:, 1]).duplicated())  # ties are slow
        reach = self.tolerance * (5 if len({*is_coarse, *self.is_coarse}) > 1 else 1)
        tree = _tree(self.points[firsts])
        distances, at = tree.query(points, _NEIGHBOUR, distance_upper_bound=reach)
        found = firsts.take(at, mode="clip")
        is_rounded = self.is_coarse[found] != is_coarse[:, None]
        is_near = distances < np.where(is_rounded, reach, self.tolerance)
        found = np.where(is_near, found, len(self.points)).min(axis=1)
        return np.where(found < len(self.points), found, -1)

    def _points_of(self, bags: Bags) -> tuple[Floats, NDArray[np.bool_]]:
        """Give the points, whose first coordinate parts bags of two sizes, and `is_coarse`."""
        is_high, features = np.divmod(self.columns, bags.n_features)
        values = np.where(is_high, *(end[:, features] for end in reversed(bags._extremes)))
        centred = np.where(np.isnan(values), 0, values - self.centre)
        mixed = np.einsum("ij,jk", centred, self.weights)
        points = np.column_stack([1e6 * bags.sizes, np.nan_to_num(mixed).clip(-1e100, 1e100)])
        with np.errstate(over="ignore", invalid="ignore"):
            return points, np.sum(abs(values - values.round(1)) > 1e-4, axis=1) == 0


@dataclass
class InstanceSample:
    """The lowest `hashes` of each bag's instances, which are a sample that any copy draws too."""

    hashes: Hashes
    owners: Ints

    @classmethod
    def of(cls, bags: Bags) -> "InstanceSample | None":
        """Give None if it is usual for these bags to share instances."""
        rows = _distinct_instances(bags).sort_values("hash").groupby("bag").head(_SAMPLED_ROWS)
        if rows["hash"].duplicated().mean() > _SELDOM:
            return None
        return cls(rows["hash"].to_numpy(), rows["bag"].to_numpy())

    def have_originals(self, bags: Bags) -> NDArray[np.bool_]:
        """Tell the bags that are mostly a part of a sampled bag, or that hold most of one."""
        sample = pd.DataFrame({"hash": self.hashes, "owner": self.owners})
        rows = _distinct_instances(bags)
        shared = rows.merge(sample).value_counts(["bag", "owner"])
        sizes, highest = sample["owner"].value_counts(), sample.groupby("owner")["hash"].max()
        hashes, starts = rows["hash"].to_numpy(), rows["bag"].searchsorted(range(len(bags) + 1))
        found = np.zeros(len(bags), bool)
        for (bag, owner), count in shared[shared > 1].items():
            own = hashes[starts[bag] : starts[bag + 1]]
            is_whole = sizes[owner] < _SAMPLED_ROWS
            n_sampled = len(own) if is_whole else np.sum(own <= highest[owner])
            found[bag] |= count >= _MOSTLY * min(n_sampled, sizes[owner])
        return found


def copy_links(bags: Bags) -> list[Ints]:
    """Code the bags so that equal ones share a code, and again so that rounded copies do."""
    rough, equal, rounded = _hashed_extremes(bags), np.arange(len(bags)), np.arange(len(bags))
    if (suspects := np.flatnonzero(pd.Series(rough).duplicated(keep=False))).size:
        hashes = digests(bags[suspects], among=bags)
        equal[suspects[hashes > 0]] = len(bags) + pd.factorize(hashes[hashes > 0])[0]
    if sketch := Sketch.of(bags):
        originals = sketch.originals()
        # Equal extremes may be chance, which only the digests can tell.
        rounded = np.where((originals >= 0) & (rough[originals] != rough), originals, rounded)
    return [equal, rounded]


def digests(bags: Bags, among: Bags | None = None) -> Hashes:
    """Hash each bag, whatever the order of its instances.

    A bag gets 0 if one of those that it is `among` could well equal it by chance, as small bags of
    a few discrete features do.
    """
    rows = _hashed_instances(bags)
    hashes = bags.pool(np.add, rows) + _hashed_extremes(bags)
    if among is None:
        return hashes
    n_distinct = pd.Series(rows).groupby(bags.spread(np.arange(len(bags)))).nunique().to_numpy()
    log_chance = n_distinct * log_chance_of_equal_rows(among) + gammaln(n_distinct + 1)
    return np.where(log_chance + 2 * log(len(among)) < log(0.01), hashes, np.uint64(0))


def log_chance_of_equal_rows(bags: Bags) -> float:
    """Estimate it as if the features were independent."""
    rows = _spaced(np.arange(bags.n_instances), min(1000, 2**22 // bags.n_features))
    ordered = np.sort(np.nan_to_num(bags.rows(rows), nan=np.inf), axis=0)
    places = np.arange(len(ordered))[:, None]
    is_first = np.vstack([np.ones((1, bags.n_features), bool), ordered[1:] != ordered[:-1]])
    n_equal_pairs = (places - np.maximum.accumulate(places * is_first)).sum(axis=0)
    return float(np.log((n_equal_pairs + 1) / (places.sum() + 1)).sum())


def _hashed_instances(bags: Bags) -> Hashes:
    columns = _spaced(np.arange(bags.n_features), _HASHED_COLUMNS)
    return np.concatenate([_hashed_rows(chunk.instances[:, columns]) for chunk in bags.chunks()])


def _distinct_instances(bags: Bags) -> pd.DataFrame:
    rows = {"bag": bags.spread(np.arange(len(bags))), "hash": _hashed_instances(bags)}
    return pd.DataFrame(rows).drop_duplicates()


def _hashed_extremes(bags: Bags) -> Hashes:
    low, high = map(_hashed_rows, bags._extremes)
    return low + pd.util.hash_array(high + bags.sizes.astype(np.uint64))


def _hashed_rows(values: NDArray[Any]) -> Hashes:
    plain = np.where(np.isnan(values), np.nan, values + 0.0).astype(float)  # one NaN, and no −0
    cells = pd.util.hash_array(plain.ravel()).reshape(plain.shape)
    return pd.util.hash_array(cells @ (pd.util.hash_array(np.arange(plain.shape[1])) | 1))


def _tree(points: Floats) -> KDTree:
    return KDTree(points, leafsize=32, compact_nodes=False, balanced_tree=False)  # quick to build


def _spaced(indices: Ints, most: int) -> Ints:
    return indices[:: 1 + max(len(indices) - 1, 0) // most]
