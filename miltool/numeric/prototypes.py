"""Samples of the training bags, which keep a quadratic method's cost linear."""

import numpy as np

from miltool.core.bags import Bags, Ints
from miltool.numeric.scaling import Standardiser, distance_scaler

_HUGE_CELLS = 2**26


def even_sample(strata: Ints, most: int, seed: int) -> Ints:
    """At most `most` indices, in order, drawn from the strata in turn so that none is lost."""
    if len(strata) <= most:
        return np.arange(len(strata))
    shuffled = np.random.default_rng(seed).permutation(len(strata))
    grouped = shuffled[np.argsort(strata[shuffled], kind="stable")]
    turns = np.empty(len(strata), dtype=np.intp)
    turns[grouped] = np.arange(len(strata)) - np.searchsorted(strata[grouped], strata[grouped])
    return np.sort(shuffled[np.argsort(turns[shuffled], kind="stable")[:most]])


def prototype_bags(bags: Bags, strata: Ints, max_bags: int, max_instances: int, seed: int) -> Bags:
    """The bags if they are within both limits; else a sample, with the largest bags thinned."""
    chosen = even_sample(strata, min(max_bags, max_instances), seed)
    return thinned(bags[chosen], max_instances, seed)


def is_huge(bags: Bags) -> bool:
    """Whether comparing every instance with the usual prototypes would take too long."""
    return bags.n_instances * bags.n_features > _HUGE_CELLS


def scaled_prototypes(
    bags: Bags, strata: Ints, max_bags: int, max_instances: int, seed: int
) -> tuple[Standardiser, Bags]:
    """The bags' scaler, and their prototypes in its units.

    Those of huge data have a quarter of the instances, as float32, to be eight times as quick.
    """
    scaler = distance_scaler(bags.sample())
    most, dtype = (
        (-(-max_instances // 4), "float32") if is_huge(bags) else (max_instances, "float64")
    )
    prototypes = prototype_bags(bags, strata, max_bags, most, seed)
    return scaler, scaler.bags(prototypes, dtype)


def thinned(bags: Bags, most: int, seed: int) -> Bags:
    """At most `most` instances in all, drawn evenly from the bags. Bags left empty are dropped."""
    owners = bags.spread(np.arange(len(bags)))
    kept = even_sample(owners, most, seed)
    return Bags(bags.rows(kept), np.unique(owners[kept], return_counts=True)[1])


def capped(bags: Bags, most: int) -> Bags:
    """At most `most` instances of each bag, the same ones in whatever order they come.

    They are evenly spaced along a fixed direction, and sorted along it.
    """
    positions = bags.instances @ np.cos(np.arange(bags.n_features))
    order = np.lexsort((positions, bags.spread(np.arange(len(bags)))))
    sizes = np.minimum(bags.sizes, most)
    kept = [
        start + (2 * np.arange(size) + 1) * whole // (2 * size)
        for start, whole, size in zip(bags.offsets[:-1], bags.sizes, sizes, strict=True)
    ]
    return Bags(bags.rows(order[np.concatenate(kept)]), sizes)
