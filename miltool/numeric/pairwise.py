"""Distances and kernels between instances, by matrix products over blocks of bounded size."""

from collections.abc import Callable, Iterator

import numpy as np

from miltool.core.bags import Bags, Floats
from miltool.numeric.runs import pool_runs

BLOCK_CELLS = 2**20
_SMALL_BAG = 30  # instances; for such a bag a Python call costs more than its own kernel


def distance_blocks(rows: Floats, points: Floats) -> Iterator[Floats]:
    """Squared distances, shape (a few rows, n_points), for one run of rows after another.

    Rounding can leave a distance slightly below 0. The caller may overwrite a block. It has the
    precision of the points.
    """
    # |x − p|² = (x, |x|², 1)·(−2p, 1, |p|²), so one product gives the finished block.
    right = np.column_stack(
        [-2 * points, np.ones(len(points), points.dtype), _squared_norms(points)]
    ).T
    step = max(1, BLOCK_CELLS // max(right.shape))
    for start in range(0, len(rows), step):
        some = rows[start : start + step].astype(points.dtype, copy=False)
        yield np.column_stack([some, _squared_norms(some), np.ones(len(some), some.dtype)]) @ right


def gaussian_blocks(rows: Floats, points: Floats, gamma: float) -> Iterator[Floats]:
    """exp(−γ·distance²), in the blocks of `distance_blocks`."""
    for block in distance_blocks(rows, points):
        block *= -gamma
        yield np.exp(block, out=block)


def pool_rows(bags: Bags, ufunc: np.ufunc, blocks: Iterator[Floats]) -> Floats:
    """As `bags.pool`, for values that come in blocks of rows. A bag may span several blocks."""
    owners = bags.spread(np.arange(len(bags)))
    parts: list[Floats] = []
    start = 0
    for block in blocks:
        firsts = np.flatnonzero(np.diff(owners[start : start + len(block)], prepend=-1))
        part = pool_runs(ufunc, block, np.append(firsts, len(block)), axis=0)
        if start and owners[start] == owners[start - 1]:
            part[0] = ufunc(part[0], parts[-1][-1])
            parts[-1] = parts[-1][:-1]
        parts.append(part)
        start += len(block)
    return np.concatenate(parts)


def pool_columns(bags: Bags, ufunc: np.ufunc) -> Callable[[Floats], Floats]:
    """A function that reduces a block's columns, one for each instance, bag by bag."""
    return lambda block: pool_runs(ufunc, block, bags.offsets, axis=1)


def nearest_distances(bags: Bags, points: Floats) -> Floats:
    """The squared distance from each point to each bag's nearest instance: (n_bags, n_points)."""
    return pool_rows(bags, np.minimum, distance_blocks(bags.instances, points)).clip(min=0)


def set_distances(bags: Bags, others: Bags, ufunc: np.ufunc) -> Floats:
    """Each instance's squared distance to the nearest in another bag, pooled over its own bag.

    Shape (n_bags, n_others).
    """
    blocks = distance_blocks(bags.instances, others.instances)
    return pool_rows(bags, ufunc, map(pool_columns(others, np.minimum), blocks)).clip(min=0)


def mean_kernel(bags: Bags, others: Bags, gamma: float) -> Floats:
    """The Gaussian kernel, averaged over two bags' pairs of instances: (n_bags, n_others)."""
    blocks = gaussian_blocks(bags.instances, others.instances, gamma)
    sums = pool_rows(bags, np.add, map(pool_columns(others, np.add), blocks))
    return sums / np.outer(bags.sizes, others.sizes)


def self_kernel_sums(bag: Floats, gamma: float, most: int) -> Floats:
    """Each instance's kernel summed over its own bag, estimated past `most` instances."""
    step = -(-len(bag) // most)
    sample = bag[::step]
    sums = np.concatenate([block.sum(axis=1) for block in gaussian_blocks(bag, sample, gamma)])
    sums[::step] -= 1  # its kernel with itself is known, and must not be scaled up
    return 1 + sums * (len(bag) / len(sample))


def self_kernel_norms(bags: Bags, gamma: float, most: int) -> Floats:
    """The root of each bag's mean kernel with itself, estimated past `most` instances."""

    def mean_sums(some: Floats) -> Floats:
        if some.shape[1] > min(most, _SMALL_BAG):
            return np.array([self_kernel_sums(bag, gamma, most).mean() for bag in some])
        products = some @ some.transpose(0, 2, 1)
        norms = products.diagonal(axis1=1, axis2=2)
        return np.exp(gamma * (2 * products - norms[..., None] - norms[:, None])).sum(2).mean(1)

    return np.sqrt(bags._map(mean_sums).clip(min=1) / bags.sizes)


def _squared_norms(rows: Floats) -> Floats:
    return np.einsum("ij,ij->i", rows, rows)
