"""Java's random numbers, from which WEKA makes its folds and its boosting samples."""

from functools import lru_cache

import numpy as np
from numpy.typing import NDArray


class JavaRandom:
    """The linear congruential generator that `java.util.Random` specifies."""

    def __init__(self, seed: int) -> None:
        self.state = (seed ^ 0x5DEECE66D) % 2**48

    def bits(self, count: int) -> int:
        self.state = (self.state * 0x5DEECE66D + 11) & (2**48 - 1)
        return self.state >> (48 - count)

    def below(self, n: int) -> int:
        if n & (n - 1) == 0:
            return n * self.bits(31) >> 31
        while True:
            draw = self.bits(31)
            if draw - draw % n + n - 1 < 2**31:
                return draw % n

    def uniform(self, count: int = 1) -> NDArray[np.float64]:
        """The next doubles, all at once: k steps on, the state is aᵏ·s + 11·(1 + … + aᵏ⁻¹)."""
        powers, terms = _leaps(2 * count)
        states = (powers * self.state + terms) & (2**48 - 1)
        self.state = int(states[-1])
        return ((states[::2] >> 22 << 27) + (states[1::2] >> 21)) / 2**53

    def shuffle(self, items: list[int]) -> None:
        for last in range(len(items) - 1, 0, -1):
            other = self.below(last + 1)
            items[last], items[other] = items[other], items[last]


@lru_cache(maxsize=1)  # each round of boosting asks for as many
def _leaps(count: int) -> tuple[NDArray[np.uint64], NDArray[np.uint64]]:
    powers = np.full(count, 0x5DEECE66D, dtype=np.uint64).cumprod()  # these wrap around
    return powers, 11 * (powers.cumsum() - powers + 1)
