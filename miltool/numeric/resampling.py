"""Weighted sampling with replacement, drawing the same bags as WEKA."""

import numpy as np

from miltool.core.bags import Floats, Ints
from miltool.core.compiling import kernel, subroutine
from miltool.numeric.java_random import JavaRandom


def total(weights: Floats) -> float:
    """Added from left to right, as WEKA does: the last bit decides which bags are drawn."""
    return float(weights.cumsum()[-1])


def weighted_sample(weights: Floats, generator: JavaRandom) -> Ints:
    """As many draws as there are weights, by Walker's alias method."""
    n = len(weights)
    aliases, draws = np.empty(n, dtype=np.intp), np.empty(n, dtype=np.intp)
    _draw(n * (weights / total(weights)), n * generator.uniform(n), aliases, draws)
    return draws


@kernel
def _draw(shares: Floats, points: Floats, aliases: Ints, draws: Ints) -> None:
    _pair_up(shares, aliases, draws)
    for at, point in enumerate(points):
        slot = int(point)
        draws[at] = slot if point < shares[slot] + slot else aliases[slot]


@subroutine
def _pair_up(shares: Floats, aliases: Ints, queue: Ints) -> None:
    """The queue gets the light rows, then the heavy ones; the first heavy one may turn light."""
    first_heavy = 0
    for row, share in enumerate(shares):
        aliases[row] = row
        queue[first_heavy if share < 1 else len(queue) - 1 - (row - first_heavy)] = row
        first_heavy += share < 1
    for at in range(len(queue)):
        if at == first_heavy or first_heavy == len(queue):
            break
        taker, giver = queue[at], queue[first_heavy]
        aliases[taker] = giver
        shares[giver] += shares[taker] - 1
        first_heavy += shares[giver] < 1
