"""The box-counting kernel: how many axis-parallel boxes hold an instance of each of two bags.

The instances lie on a grid of `n_levels` levels per feature. A box has two *faces* per feature, a
lower and an upper one, and each face is described by how many levels it leaves outside. An instance
is described by its *choices*: for each face, the number of positions of that face that keep the
instance inside. A pair of instances allows the smaller of its two numbers, so the number of boxes
around the pair is the product of those minima over all faces.

`Bags.instances` has the instances of all bags, and bag i starts at row `offsets[i]`. `pool` reduces
values within each bag, and `spread` repeats a bag's value for each of its instances. `numba_kernel`
and `numba_subroutine` compile functions with numba.
"""

import numpy as np

from miltool.core.bags import Bags, Floats, Ints
from miltool.core.compiling import numba_kernel, numba_subroutine


def log_box_counts(bags: Bags, others: Bags, n_levels: int, n_draws: int, seed: int) -> Floats:
    """Estimate the log of the number of boxes that hold an instance of both bags, for all pairs.

    The instances are whole numbers from 0 to `n_levels` − 1, and the result has shape (n_bags,
    n_others). The boxes around one pair of instances are easy to count. Karp and Luby's estimate of
    their union draws `n_draws` boxes from all pairs, and counts each box as one over the number of
    pairs that it holds. Against overflow, the counts of two bags' pairs of instances are divided by
    the largest of them, whose log is `log_scale`.
    """
    choices = np.hstack([bags.instances + 1, n_levels - bags.instances])
    other_choices = np.hstack([others.instances + 1, n_levels - others.instances])
    draws = np.random.default_rng(seed).random((n_draws, choices.shape[1]))
    other_logs, log_counts = np.log(other_choices).T.copy(), np.empty((len(bags), len(others)))
    box = np.empty_like(draws[0])
    for row, bag in zip(log_counts, np.split(choices, bags.offsets[1:-1]), strict=True):
        log_pair_counts = np.zeros((len(other_choices), len(bag)), order="F")
        _add_pairwise_minima(np.log(bag), other_logs, log_pair_counts.T)
        log_scale = others.pool(np.maximum, log_pair_counts.max(axis=1))
        n_boxes = np.exp(log_pair_counts - others.spread(log_scale)[:, None], order="C")
        _estimate_union_sizes(bag, other_choices, others.offsets, n_boxes.ravel(), draws, box, row)
        row[:] = log_scale + np.log(row)
    return log_counts


@numba_kernel
def _add_pairwise_minima(logs: Floats, other_logs: Floats, sums: Floats) -> None:
    """Add to `sums[i, j]` the sum over all faces of `min(logs[i, face], other_logs[face, j])`."""
    for face in range(len(other_logs)):
        for i in range(len(logs)):
            row, value, other_values = sums[i], logs[i, face], other_logs[face]
            for j in range(len(other_values)):
                row[j] += min(value, other_values[j])


@numba_kernel
def _estimate_union_sizes(
    bag: Floats,
    other_choices: Floats,
    offsets: Ints,
    n_boxes: Floats,
    draws: Floats,
    box: Floats,
    out: Floats,
) -> None:
    """Write to `out` the estimated number of boxes that `bag` shares with each of the other bags.

    `bag` and `other_choices` hold the choices of instances, and `offsets` marks where each other
    bag starts. `n_boxes` is the flattened (n_other_instances, len(bag)) matrix of the number of
    boxes around each pair. Pairs are sampled systematically in proportion to it, and the uniform
    numbers `draws`, of shape (n_draws, n_faces), place the faces. `box` is scratch space.
    """
    for index in range(len(out)):
        other, pair = other_choices[offsets[index] : offsets[index + 1]], 0
        pair_counts = n_boxes[offsets[index] * len(bag) : offsets[index + 1] * len(bag)]
        stride, cumulative, out[index] = pair_counts.sum() / len(draws), pair_counts[0], 0
        for draw in range(len(draws)):
            while cumulative < (draw + 0.5) * stride:
                pair += 1
                cumulative += pair_counts[pair]
            instance, other_instance = bag[pair % len(bag)], other[pair // len(bag)]
            for face in range(len(box)):
                box[face] = draws[draw, face] * min(instance[face], other_instance[face])
            out[index] += stride / (_count_inside(bag, box) * _count_inside(other, box))


@numba_subroutine
def _count_inside(bag: Floats, box: Floats) -> int:
    """Return how many of the bag's instances lie inside the box."""
    count = len(bag)
    for i in range(len(bag)):
        for face in range(len(box)):
            if bag[i, face] <= box[face]:
                count -= 1
                break
    return count
