"""BFGS with WEKA's line search and stopping rules.

On separable data logistic regression has no useful optimum, and the model is wherever the search
stops. SciPy's BFGS stops elsewhere, so it cannot reproduce the paper.
"""

import math
from collections.abc import Callable

import numpy as np

from miltool.core.bags import Floats
from miltool.core.compiling import kernel, rough_subroutine, subroutine

_ZETA = 2.0**-26
_STEPS_PER_START = 200
_MAX_STARTS = 50

# Returns the value, which may be infinite, and where it is not, the gradient.
Objective = Callable[[Floats], tuple[float, Floats]]


def minimise(objective: Objective, x: Floats) -> Floats:
    for _ in range(_MAX_STARTS):
        x, converged = _descend(objective, x)
        if converged:
            break
    return x


def _descend(objective: Objective, x: Floats) -> tuple[Floats, bool]:
    value, gradient = objective(x)
    longest = 100 * max(_norm(gradient), len(x))
    # The inverse Hessian is I + SᵀV + VᵀS, kept as S and V so that wide data needs no square.
    factors, rank = np.empty((2, _STEPS_PER_START, len(x))), 0
    direction, change = -gradient, np.empty(len(x))
    for _ in range(_STEPS_PER_START):
        if (norm := _norm(direction)) > longest:
            direction *= longest / norm
            norm = longest
        line = _Line(objective, x, value, direction, float(gradient.dot(direction)))
        if line.slope >= -_ZETA or line.reach <= _ZETA:
            return x, True
        length = line.search(longest / norm)
        if length is None:
            return x, True
        earlier, (x, value, gradient) = gradient, line.trial(length)
        rank = _turn(direction, length, x, value, gradient, earlier, factors, rank, change)
        if rank < 0:
            return x, True
    return x, False


@kernel
def _turn(
    direction: Floats,
    length: float,
    x: Floats,
    value: float,
    gradient: Floats,
    earlier: Floats,
    factors: Floats,
    rank: int,
    change: Floats,
) -> int:
    """After a step to x, update the factors and the direction. Returns the rank, or -1 to stop."""
    step, update = factors[0, rank], factors[1, rank]
    has_moved = is_steep = False
    for k in range(len(x)):
        step[k], change[k] = length * direction[k], gradient[k] - earlier[k]
        has_moved |= abs(step[k]) / _at_least_one(x[k]) >= _ZETA
        is_steep |= abs(gradient[k]) * _at_least_one(direction[k]) / _at_least_one(value) >= _ZETA
    curvature = dot(step, change)
    if abs(curvature) < _ZETA or not has_moved or not is_steep:
        return -1
    if curvature >= _ZETA * _at_least_one(math.sqrt(dot(step, step) * dot(change, change))):
        _times(factors, rank, change, update)
        scale = (1 + dot(change, update) / curvature) / 2
        for k in range(len(x)):
            update[k] = (scale * step[k] - update[k]) / curvature
        rank += 1
    _times(factors, rank, gradient, direction)
    for k in range(len(x)):
        direction[k] = -direction[k]
    return rank


@subroutine
def _times(factors: Floats, rank: int, vector: Floats, product: Floats) -> None:
    """The inverse Hessian times a vector."""
    for k in range(len(vector)):
        product[k] = vector[k]
    for k in range(2 * rank):
        add_multiple(product, dot(factors[k & 1, k >> 1], vector), factors[1 - (k & 1), k >> 1])


@subroutine
def _at_least_one(number: float) -> float:
    return abs(number) if abs(number) > 1 else 1.0


@rough_subroutine
def dot(a: Floats, b: Floats) -> float:
    total = 0.0
    for k in range(len(a)):
        total += a[k] * b[k]
    return total


@subroutine
def add_multiple(target: Floats, factor: float, vector: Floats) -> None:
    for k in range(len(target)):
        target[k] += factor * vector[k]


class _Line:
    """The objective along one direction, and the search for a step meeting Wolfe's conditions."""

    def __init__(
        self, objective: Objective, x: Floats, start: float, direction: Floats, slope: float
    ) -> None:
        self.objective, self.x, self.direction = objective, x, direction
        self.start, self.slope = start, slope
        self.reach = float(np.abs(direction / np.maximum(np.abs(x), 1)).max())
        self.trials: dict[float, tuple[Floats, float, Floats]] = {}

    def trial(self, length: float) -> tuple[Floats, float, Floats]:
        """The point so far along the line, with its value and gradient."""
        if length not in self.trials:
            point = self.x + length * self.direction
            self.trials[length] = (point, *self.objective(point))
        return self.trials[length]

    def value(self, length: float) -> float:
        return self.trial(length)[1]

    def slope_at(self, length: float) -> float:
        return float(self.trial(length)[2].dot(self.direction))

    def search(self, longest: float) -> float | None:
        """The step length, or None if no step lowers the objective."""
        shortest = 1e-6 / self.reach
        length, too_long = 1.0, None
        while not math.isfinite(self.value(length)):
            length /= 2
            if length == 0:
                return None
        while not self._falls_enough(length):
            if length < shortest:
                return None
            length, too_long = max(self._backtrack(length, too_long), length / 10), length
        while too_long is None and not self._flattens(length) and length < longest:
            longer = min(2 * length, longest)
            if math.isfinite(self.value(longer)) and self._flattens(longer):
                return longer
            if self._falls_enough(longer):
                length = longer
            else:
                too_long = longer
        if too_long is None or self._flattens(length):
            return length
        return self._narrow(length, too_long - length, shortest)

    def _falls_enough(self, length: float) -> bool:
        return self.value(length) <= self.start + 1e-4 * length * self.slope

    def _flattens(self, length: float) -> bool:
        return self.slope_at(length) >= 0.9 * self.slope

    def _excess(self, length: float) -> float:
        """The second-order coefficient of the parabola through the start and this trial."""
        return (self.value(length) - self.start - length * self.slope) / length**2

    def _backtrack(self, length: float, earlier: float | None) -> float:
        """The minimum of a parabola through the last trial, or of a cubic through the last two."""
        if earlier is None:
            return -self.slope / (2 * self._excess(length))
        cubic = (self._excess(length) - self._excess(earlier)) / (length - earlier)
        square = self._excess(length) - cubic * length
        denominator = square + math.sqrt(max(square**2 - 3 * cubic * self.slope, 0))
        return min(-self.slope / denominator, length / 2) if denominator > 0 else length / 2

    def _narrow(self, low: float, width: float, shortest: float) -> float:
        while width >= shortest:
            slope = self.slope_at(low)
            excess = self.value(low + width) - self.value(low) - slope * width
            advance = -slope * width**2 / (2 * excess) if excess > 0 else 0.0
            advance = min(max(advance, 0.2 * width), width)
            if not self._falls_enough(low + advance):
                width = advance if advance < width else width / 2
            elif self._flattens(low + advance):
                return low + advance
            else:
                low, width = low + advance, width - advance
        return low


def _norm(vector: Floats) -> float:
    return math.sqrt(vector.dot(vector))
