"""Weighted sampling with replacement that draws the same items as WEKA's boosting does.

`JavaRandom` reproduces Java's random numbers. `numba_kernel` compiles a function with Numba, and
`numba_subroutine` lets compiled functions call one.
"""

import numpy as np

from miltool.core.bags import Floats, Ints
from miltool.core.compiling import numba_kernel, numba_subroutine
from miltool.numeric.java_random import JavaRandom


def sequential_sum(weights: Floats) -> float:
    """Return the sum from left to right, as WEKA adds, since rounding can change a draw."""
    return float(weights.cumsum()[-1])


def weighted_sample(weights: Floats, generator: JavaRandom) -> Ints:
    """Return as many random indices as there are weights, by Walker's alias method."""
    n = len(weights)
    aliases, draws = np.empty(n, dtype=np.intp), np.empty(n, dtype=np.intp)
    cutoffs = n * (weights / sequential_sum(weights))
    _draw_by_alias(cutoffs, n * generator.uniform(n), aliases, draws)
    return draws


@numba_kernel
def _draw_by_alias(cutoffs: Floats, uniforms: Floats, aliases: Ints, draws: Ints) -> None:
    """Write to `draws` the index that each of the uniform numbers in [0, n) selects.

    On entry `cutoffs` holds the n weights, scaled to mean 1. `cutoffs` and `aliases` are then
    overwritten with the alias table: a number in [slot, slot + 1) selects `slot` if its fractional
    part is under the slot's cutoff, and else the slot's alias.
    """
    _build_alias_table(cutoffs, aliases, draws)  # `draws` serves as scratch space
    for i, uniform in enumerate(uniforms):
        slot = int(uniform)
        draws[i] = slot if uniform < cutoffs[slot] + slot else aliases[slot]


@numba_subroutine
def _build_alias_table(cutoffs: Floats, aliases: Ints, queue: Ints) -> None:
    """Fill each light slot (of weight under 1) from a heavy one, which becomes its alias.

    `queue` is scratch space for the light slots, followed by the heavy ones from `first_heavy` on.
    The first heavy slot turns light once it has given enough away.
    """
    first_heavy = 0
    for slot, weight in enumerate(cutoffs):
        aliases[slot] = slot
        queue[first_heavy if weight < 1 else len(queue) - 1 - (slot - first_heavy)] = slot
        first_heavy += weight < 1
    for position in range(len(queue)):
        if position == first_heavy or first_heavy == len(queue):
            break
        light, heavy = queue[position], queue[first_heavy]
        aliases[light] = heavy
        cutoffs[heavy] += cutoffs[light] - 1
        first_heavy += cutoffs[heavy] < 1
