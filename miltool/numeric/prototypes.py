"""Subsampling of bags and instances.

A method that compares every bag with every other has a quadratic cost. Comparing them only with a
bounded sample of the training bags, the *prototypes*, keeps the cost linear.

`bags.spread` repeats each bag's value for its instances, and `bags.rows` fetches instances by their
indices among those of all bags. `bags.sample()` returns all the instances, or a sample if the bags
are too large to load. `bags.offsets` has each bag's first row.
"""

import numpy as np

from miltool.core.bags import Bags, Ints
from miltool.numeric.pairwise import has_large_bags
from miltool.numeric.scaling import Standardiser, shared_distance_scaler

_HUGE_CELLS = 2**26  # instances × features
_CROWDED_INSTANCES = 2**16


def balanced_sample(strata: Ints, max_size: int, seed: int) -> Ints:
    """Return at most `max_size` sorted indices, drawn at random from each stratum in turn.

    `strata` holds each item's stratum, such as its class. Taking turns ensures that a small stratum
    is not lost.
    """
    if len(strata) <= max_size:
        return np.arange(len(strata))
    shuffled = np.random.default_rng(seed).permutation(len(strata))
    grouped = shuffled[np.argsort(strata[shuffled], kind="stable")]
    ranks = np.empty(len(strata), dtype=np.intp)  # the position of each item within its stratum
    ranks[grouped] = np.arange(len(strata)) - np.searchsorted(strata[grouped], strata[grouped])
    return np.sort(shuffled[np.argsort(ranks[shuffled], kind="stable")[:max_size]])


def prototype_bags(bags: Bags, strata: Ints, max_bags: int, max_instances: int, seed: int) -> Bags:
    """Return at most `max_bags` bags, with at most `max_instances` instances in all.

    Bags are drawn from the strata in turn, and the largest ones are the first to lose instances.
    """
    chosen = balanced_sample(strata, min(max_bags, max_instances), seed)
    return subsample_instances(bags[chosen], max_instances, seed)


def is_huge(bags: Bags) -> bool:
    """Return whether comparing every instance with the usual prototypes would take too long."""
    return bags.n_instances * bags.n_features > _HUGE_CELLS


def is_crowded(bags: Bags) -> bool:
    """Return whether there are very many instances, in bags as large as a donor's cells.

    The instances then rule the time. Single precision halves it, and its rounding is far below
    what another draw of a bag's instances would change.
    """
    return bags.n_instances > _CROWDED_INSTANCES and has_large_bags(bags)


def scaled_prototypes(
    bags: Bags, strata: Ints, max_bags: int, max_instances: int, seed: int
) -> tuple[Standardiser, Bags]:
    """Return a scaler fitted to the bags, and the prototype bags scaled by it.

    For huge data, `max_instances` is quartered and the prototypes are float32, which makes
    comparisons with them eight times as quick. Those of crowded bags are float32 too.
    """
    scaler = shared_distance_scaler(bags)  # the scaling of features that suits distances
    dtype = "float32" if is_crowded(bags) else "float64"
    if is_huge(bags):
        max_instances, dtype = -(-max_instances // 4), "float32"  # rounded up
    prototypes = prototype_bags(bags, strata, max_bags, max_instances, seed)
    return scaler, scaler.transform_bags(prototypes, dtype)


def subsample_instances(bags: Bags, max_total: int, seed: int) -> Bags:
    """Return the bags with at most `max_total` instances in all, drawn from each bag in turn.

    Bags that are left empty are dropped.
    """
    bag_ids = bags.spread(np.arange(len(bags)))
    kept = balanced_sample(bag_ids, max_total, seed)
    return Bags(bags.rows(kept), np.unique(bag_ids[kept], return_counts=True)[1])


def cap_bag_sizes(bags: Bags, max_bag_size: int) -> Bags:
    """Return the bags with at most `max_bag_size` instances each.

    The instances are sorted by their projection on a fixed direction, and evenly spaced ones are
    kept, in that order. So the result does not depend on the order of a bag's instances.
    """
    projections = bags.instances @ np.cos(np.arange(bags.n_features))
    order = np.lexsort((projections, bags.spread(np.arange(len(bags)))))
    sizes = np.minimum(bags.sizes, max_bag_size)
    kept = [
        start + (2 * np.arange(size) + 1) * full_size // (2 * size)
        for start, full_size, size in zip(bags.offsets[:-1], bags.sizes, sizes, strict=True)
    ]
    return Bags(bags.rows(order[np.concatenate(kept)]), sizes)
