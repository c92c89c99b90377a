"""Counts the axis-parallel boxes of a grid that hold an instance of each of two bags."""

import numpy as np

from miltool.core.bags import Bags, Floats, Ints
from miltool.core.compiling import kernel, subroutine


def log_box_counts(bags: Bags, others: Bags, n_levels: int, n_draws: int, seed: int) -> Floats:
    """Shape (n_bags, n_others), for instances of whole numbers from 0 to n_levels − 1.

    The boxes around one pair of instances are easy to count. Karp and Luby's estimate of their
    union draws boxes from all pairs, and counts each as one over the number of pairs that it holds.
    """
    # A box's side is told by how many levels it leaves out, below or above. An instance allows as
    # many choices as there are levels up to it, and a pair the lesser of its two numbers.
    ours, theirs = (
        np.hstack([some.instances + 1, n_levels - some.instances]) for some in (bags, others)
    )
    draws = np.random.default_rng(seed).random((n_draws, ours.shape[1]))
    by_side, counts = np.log(theirs).T.copy(), np.empty((len(bags), len(others)))
    for row, bag in zip(counts, np.split(ours, bags.offsets[1:-1]), strict=True):
        logs = np.zeros((len(theirs), len(bag)), order="F")
        _add_lesser(np.log(bag), by_side, logs.T)
        largest = others.pool(np.maximum, logs.max(axis=1))
        sizes = np.exp(logs - others.spread(largest)[:, None], order="C")
        _unions(bag, theirs, others.offsets, sizes.ravel(), draws, np.empty_like(draws[0]), row)
        row[:] = largest + np.log(row)
    return counts


@kernel
def _add_lesser(ours: Floats, theirs_by_side: Floats, sums: Floats) -> None:
    for side in range(len(theirs_by_side)):
        for i in range(len(ours)):
            row, value, theirs = sums[i], ours[i, side], theirs_by_side[side]
            for j in range(len(theirs)):
                row[j] += min(value, theirs[j])


@kernel
def _unions(
    bag: Floats,
    theirs: Floats,
    offsets: Ints,
    sizes: Floats,
    draws: Floats,
    box: Floats,
    out: Floats,
) -> None:
    """`sizes` counts the boxes around each pair, for one of their instances after another."""
    for index in range(len(out)):
        other, pair = theirs[offsets[index] : offsets[index + 1]], 0
        ours = sizes[offsets[index] * len(bag) : offsets[index + 1] * len(bag)]
        stride, running, out[index] = ours.sum() / len(draws), ours[0], 0
        for turn in range(len(draws)):
            while running < (turn + 0.5) * stride:
                pair += 1
                running += ours[pair]
            one, two = bag[pair % len(bag)], other[pair // len(bag)]
            for side in range(len(box)):
                box[side] = draws[turn, side] * min(one[side], two[side])
            out[index] += stride / (_n_inside(bag, box) * _n_inside(other, box))


@subroutine
def _n_inside(bag: Floats, box: Floats) -> int:
    count = len(bag)
    for i in range(len(bag)):
        for side in range(len(box)):
            if bag[i, side] <= box[side]:
                count -= 1
                break
    return count
