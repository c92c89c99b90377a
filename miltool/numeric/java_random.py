"""Java's random number generator, from which WEKA draws its folds and its boosting samples.

Drawing the same numbers lets a run reproduce WEKA's results exactly.
"""

from functools import lru_cache

import numpy as np
from numpy.typing import NDArray


class JavaRandom:
    """The linear congruential generator that `java.util.Random` specifies.

    Its state has 48 bits, its multiplier is 0x5DEECE66D, and its increment is 11.
    """

    def __init__(self, seed: int) -> None:
        self.state = (seed ^ 0x5DEECE66D) % 2**48

    def next_bits(self, n_bits: int) -> int:
        """Advance the state and return its top `n_bits` bits, as Java's `next` does."""
        self.state = (self.state * 0x5DEECE66D + 11) & (2**48 - 1)
        return self.state >> (48 - n_bits)

    def next_int(self, n: int) -> int:
        """Return an integer from 0 to n − 1, as Java's `nextInt(n)` does."""
        if n & (n - 1) == 0:  # n is a power of 2
            return n * self.next_bits(31) >> 31
        while True:
            draw = self.next_bits(31)
            if draw - draw % n + n - 1 < 2**31:  # else the draw would favour small remainders
                return draw % n

    def uniform(self, count: int = 1) -> NDArray[np.float64]:
        """Return the next `count` values of Java's `nextDouble`, computed all at once.

        Each takes two steps of the generator, which give its upper 26 and its lower 27 bits.
        """
        multipliers, increments = _jump_coefficients(2 * count)
        states = (multipliers * self.state + increments) & (2**48 - 1)
        self.state = int(states[-1])
        return ((states[::2] >> 22 << 27) + (states[1::2] >> 21)) / 2**53

    def shuffle(self, items: list[int]) -> None:
        """Shuffle the items in place by Fisher and Yates's method, from the last to the first."""
        for last in range(len(items) - 1, 0, -1):
            other = self.next_int(last + 1)
            items[last], items[other] = items[other], items[last]


@lru_cache(maxsize=1)  # each round of boosting asks for the same number of steps
def _jump_coefficients(n_steps: int) -> tuple[NDArray[np.uint64], NDArray[np.uint64]]:
    """Return the multipliers and increments that advance the state by 1 to `n_steps` steps.

    With the generator's multiplier a, k steps turn the state s into aᵏ·s + 11·(1 + … + aᵏ⁻¹).
    """
    powers = np.full(n_steps, 0x5DEECE66D, dtype=np.uint64).cumprod()  # modulo 2**64
    return powers, 11 * (powers.cumsum() - powers + 1)
