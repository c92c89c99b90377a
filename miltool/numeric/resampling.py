"""Weighted sampling with replacement, drawing the same bags as WEKA."""

import numpy as np

from miltool.core.bags import Floats, Ints
from miltool.core.compiling import kernel
from miltool.numeric.java_random import JavaRandom


def total(weights: Floats) -> float:
    """Added from left to right, as WEKA does: the last bit decides which bags are drawn."""
    return float(weights.cumsum()[-1])


def weighted_sample(weights: Floats, generator: JavaRandom) -> Ints:
    """As many draws as there are weights, by Walker's alias method."""
    n = len(weights)
    shares, aliases = n * (weights / total(weights)), np.arange(n)
    light, heavy = (shares < 1).nonzero()[0], (shares >= 1).nonzero()[0][::-1]
    _pair_up(np.concatenate([light, heavy]), len(light), shares, aliases)
    points = n * generator.uniform(n)
    slots = points.astype(np.intp)
    return np.where(points < shares[slots] + slots, slots, aliases[slots])


@kernel
def _pair_up(queue: Ints, first_heavy: int, shares: Floats, aliases: Ints) -> None:
    """The queue has the light rows, then the heavy ones; the first heavy one may turn light."""
    for at in range(len(queue)):
        if at == first_heavy or first_heavy == len(queue):
            break
        taker, giver = queue[at], queue[first_heavy]
        aliases[taker] = giver
        shares[giver] += shares[taker] - 1
        first_heavy += shares[giver] < 1
