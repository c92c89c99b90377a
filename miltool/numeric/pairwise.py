"""Distances and kernels between instances, and between bags.

The matrix of all pairs of instances may not fit in memory, so it is computed by matrix products in
*blocks* of consecutive rows, and each block is pooled by bag before the next is made.
`pool_segments` reduces the stretches between consecutive offsets by a ufunc, and `bags.offsets` are
the bags' boundaries among the instances.
"""

from collections.abc import Callable, Iterator

import numpy as np

from miltool.core.bags import Bags, Floats
from miltool.numeric.segments import pool_segments

BLOCK_CELLS = 2**20  # the most values in a block, unless a single row has more
_SMALL_BAG = 30  # instances; up to this size, a Python call costs more than the bag's kernel
_LARGE_BAG = 500  # instances; past this, the loops that pool are quickest along a bag
_RUN = 2048  # the instances of large bags that are taken at a time
_PART = 256  # instances, in each of the parts from which a large bag's own kernel is estimated


def has_large_bags(bags: Bags) -> bool:
    """Return whether the average bag has many hundreds of instances."""
    return bags.n_instances > _LARGE_BAG * len(bags)


def sq_distance_blocks(rows: Floats, points: Floats) -> Iterator[Floats]:
    """Yield the squared distances from the rows to the points, as (n_block_rows, n_points) blocks.

    Rounding can leave a distance slightly below 0. The caller may overwrite a block. A block has
    the floating-point type of the points.
    """
    # |x − p|² = (x, |x|², 1)·(−2p, 1, |p|²), so one product gives the finished block.
    ones = np.ones(len(points), points.dtype)
    augmented = np.column_stack([-2 * points, ones, _squared_norms(points)]).T
    block_rows = max(1, BLOCK_CELLS // max(augmented.shape))
    for start in range(0, len(rows), block_rows):
        part = rows[start : start + block_rows].astype(points.dtype, copy=False)
        ones = np.ones(len(part), part.dtype)
        yield np.column_stack([part, _squared_norms(part), ones]) @ augmented


def gaussian_blocks(rows: Floats, points: Floats, gamma: float) -> Iterator[Floats]:
    """Yield exp(−γ·distance²), in the blocks of `sq_distance_blocks`."""
    for block in sq_distance_blocks(rows, points):
        block *= -gamma
        yield np.exp(block, out=block)


def pool_rows(bags: Bags, ufunc: np.ufunc, blocks: Iterator[Floats]) -> Floats:
    """Reduce values with a row for each instance to a row for each bag, as `bags.pool` does.

    The values come in blocks of consecutive rows, and a bag may span several blocks.
    """
    bag_ids = bags.spread(np.arange(len(bags)))  # each instance's bag
    pooled_blocks: list[Floats] = []
    start = 0
    for block in blocks:
        bag_starts = np.flatnonzero(np.diff(bag_ids[start : start + len(block)], prepend=-1))
        pooled = pool_segments(ufunc, block, np.append(bag_starts, len(block)), axis=0)
        if start and bag_ids[start] == bag_ids[start - 1]:  # a bag goes on from the last block
            pooled[0] = ufunc(pooled[0], pooled_blocks[-1][-1])
            pooled_blocks[-1] = pooled_blocks[-1][:-1]
        pooled_blocks.append(pooled)
        start += len(block)
    return np.concatenate(pooled_blocks)


def column_pooler(bags: Bags, ufunc: np.ufunc) -> Callable[[Floats], Floats]:
    """Return a function that reduces a block's columns, one for each instance, bag by bag."""
    return lambda block: pool_segments(ufunc, block, bags.offsets, axis=1)


def nearest_sq_distances(bags: Bags, points: Floats) -> Floats:
    """Return the squared distance from each bag's nearest instance to each point.

    The result has shape (n_bags, n_points).
    """
    return pool_rows(bags, np.minimum, sq_distance_blocks(bags.instances, points)).clip(min=0)


def set_distances(bags: Bags, others: Bags, ufunc: np.ufunc) -> Floats:
    """Return directed distances from the bags to other bags, of shape (n_bags, n_others).

    Each instance's squared distance to its nearest instance in the other bag is pooled over its own
    bag by `ufunc`. With `np.maximum` that is the squared directed Hausdorff distance.
    """
    if has_large_bags(bags):  # then rows are pooled and not columns, which vectorises
        rows = bags.instances.astype(others.dtype, copy=False)
        runs = np.split(rows, range(_RUN, len(rows), _RUN))
        nearest = (nearest_sq_distances(others, run).T.astype(float) for run in runs)
        return pool_rows(bags, ufunc, nearest)
    blocks = sq_distance_blocks(bags.instances, others.instances)
    return pool_rows(bags, ufunc, map(column_pooler(others, np.minimum), blocks)).clip(min=0)


def mean_kernel(bags: Bags, others: Bags, gamma: float) -> Floats:
    """Return the Gaussian kernel averaged over two bags' pairs of instances: (n_bags, n_others)."""
    blocks = gaussian_blocks(bags.instances, others.instances, gamma)
    if has_large_bags(bags):  # then pooling the rows first leaves few columns to pool
        sums = column_pooler(others, np.add)(pool_rows(bags, np.add, blocks))
    else:
        sums = pool_rows(bags, np.add, map(column_pooler(others, np.add), blocks))
    return sums / np.outer(bags.sizes, others.sizes)


def self_kernel_sums(bag: Floats, gamma: float, max_sample: int) -> Floats:
    """Return each instance's Gaussian kernel values summed over its own bag.

    In a bag of more than `max_sample` instances, the sums are estimated from a sample of them.
    """
    step = -(-len(bag) // max_sample)  # rounded up
    sample = bag[::step]
    sums = np.concatenate([block.sum(axis=1) for block in gaussian_blocks(bag, sample, gamma)])
    sums[::step] -= 1  # an instance's kernel with itself is 1, and must not be scaled up
    return 1 + sums * (len(bag) / len(sample))


def self_kernel_norms(bags: Bags, gamma: float, max_sample: int) -> Floats:
    """Return the root of each bag's mean Gaussian kernel with itself, of shape (n_bags,).

    For a bag of more than `max_sample` instances it is an estimate. `map_by_size` calls a function
    on stacks of bags of equal size.
    """

    def mean_row_sums(stack: Floats) -> Floats:
        """Return the mean of `self_kernel_sums` for bags of shape (n_bags, size, n_features)."""
        if stack.shape[1] > min(max_sample, _SMALL_BAG):
            return np.array([self_kernel_sums(bag, gamma, max_sample).mean() for bag in stack])
        dots = stack @ stack.transpose(0, 2, 1)
        sq_norms = dots.diagonal(axis1=1, axis2=2)
        return np.exp(gamma * (2 * dots - sq_norms[..., None] - sq_norms[:, None])).sum(2).mean(1)

    return np.sqrt(bags.map_by_size(mean_row_sums).clip(min=1) / bags.sizes)


def self_kernel_norms_by_parts(bags: Bags, gamma: float) -> Floats:
    """Estimate `self_kernel_norms` from the pairs within interleaved parts of each bag.

    Every instance counts equally, so on large bags this is closer than the estimate from a sample,
    and needs far fewer pairs. It is exact for a bag that is no larger than one part.
    """

    def mean_row_sum(bag: Floats) -> float:
        step = -(-len(bag) // _PART)  # rounded up
        parts = [bag[start::step] for start in range(step)]
        total = sum(block.sum() for part in parts for block in gaussian_blocks(part, part, gamma))
        n_pairs = sum(len(part) * (len(part) - 1) for part in parts)
        return 1 + (float(total) - len(bag)) * (len(bag) - 1) / n_pairs

    is_split = bags.sizes > _PART
    norms = np.empty(len(bags))
    if not is_split.all():
        norms[~is_split] = self_kernel_norms(bags[~is_split], gamma, _PART)
    row_sums = np.array([mean_row_sum(bag) for bag in bags[is_split]])
    norms[is_split] = np.sqrt(row_sums.clip(min=1) / bags.sizes[is_split])
    return norms


def _squared_norms(rows: Floats) -> Floats:
    return np.einsum("ij,ij->i", rows, rows)
