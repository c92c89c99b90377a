"""The BFGS quasi-Newton minimiser, with WEKA's line search and stopping rules.

On separable data logistic regression has no useful optimum, and the model is wherever the search
stops. SciPy's BFGS stops elsewhere, so it cannot reproduce results that were published with WEKA.

An objective function returns its value and its gradient. The value may be infinite, and the
gradient is then ignored. `numba_kernel` compiles a function with numba, and a `numba_subroutine` is
compiled into the kernels that call it. A `fastmath_subroutine` may also reorder its arithmetic.
"""

import math
from collections.abc import Callable

import numpy as np

from miltool.core.bags import Floats
from miltool.core.compiling import fastmath_subroutine, numba_kernel, numba_subroutine

_TOLERANCE = 2.0**-26  # the square root of the machine epsilon
_STEPS_PER_START = 200
_MAX_STARTS = 50

ObjectiveFunction = Callable[[Floats], tuple[float, Floats]]


def minimise(objective: ObjectiveFunction, x: Floats) -> Floats:
    """Return the point at which BFGS stops, starting from x.

    The inverse Hessian is I + SᵀV + VᵀS. It is kept as `factors`, which holds S and V with a pair
    of rows for each update, `n_pairs` so far, so that wide data needs no square matrix. After every
    `_STEPS_PER_START` steps, the search starts again with the identity as the Hessian.
    """
    factors, y = np.empty((2, _STEPS_PER_START, len(x))), np.empty(len(x))  # y is scratch space
    for step in range(_MAX_STARTS * _STEPS_PER_START):
        if step % _STEPS_PER_START == 0:
            value, gradient = objective(x)
            max_norm = 100 * max(_norm(gradient), len(x))  # the longest step allowed
            direction, n_pairs = -gradient, 0
        norm = _norm(direction)
        if norm > max_norm:
            direction *= max_norm / norm
            norm = max_norm
        line = _LineSearch(objective, x, value, direction, float(gradient.dot(direction)))
        if line.slope >= -_TOLERANCE or line.relative_step <= _TOLERANCE:
            break
        length = line.search(max_norm / norm)
        if length is None:
            break
        old_grad = gradient
        x, value, gradient = line.evaluate(length)
        n_pairs = _bfgs_update(direction, length, x, value, gradient, old_grad, factors, n_pairs, y)
        if n_pairs < 0:
            break
    return x


@numba_kernel
def _bfgs_update(
    direction: Floats,
    length: float,
    x: Floats,
    value: float,
    gradient: Floats,
    old_grad: Floats,
    factors: Floats,
    n_pairs: int,
    y: Floats,
) -> int:
    """Update `factors` and `direction` in place, after a step of `length` along it has led to x.

    Return the new `n_pairs`, or −1 if the search has converged. As usual in BFGS, `s` is the step
    and `y` the change of the gradient; the caller passes `y` as scratch space. `s` and `v` are the
    next rows of the factors S and V.
    """
    s, v = factors[0, n_pairs], factors[1, n_pairs]
    has_moved = is_steep = False
    for k in range(len(x)):
        s[k], y[k] = length * direction[k], gradient[k] - old_grad[k]
        has_moved |= abs(s[k]) / _magnitude(x[k]) >= _TOLERANCE
        is_steep |= abs(gradient[k]) * _magnitude(direction[k]) / _magnitude(value) >= _TOLERANCE
    curvature = dot(s, y)
    if abs(curvature) < _TOLERANCE or not has_moved or not is_steep:
        return -1
    if curvature >= _TOLERANCE * _magnitude(math.sqrt(dot(s, s) * dot(y, y))):
        _apply_inverse_hessian(factors, n_pairs, y, v)
        scale = (1 + dot(y, v) / curvature) / 2
        for k in range(len(x)):
            v[k] = (scale * s[k] - v[k]) / curvature
        n_pairs += 1
    _apply_inverse_hessian(factors, n_pairs, gradient, direction)
    for k in range(len(x)):
        direction[k] = -direction[k]
    return n_pairs


@numba_subroutine
def _apply_inverse_hessian(factors: Floats, n_pairs: int, vector: Floats, out: Floats) -> None:
    """Write the inverse Hessian, I + SᵀV + VᵀS, times the vector to `out`."""
    for k in range(len(vector)):
        out[k] = vector[k]
    for k in range(2 * n_pairs):  # row k >> 1 of S with that of V, and then the other way round
        add_multiple(out, dot(factors[k & 1, k >> 1], vector), factors[1 - (k & 1), k >> 1])


@numba_subroutine
def _magnitude(number: float) -> float:
    """Return the absolute value, but at least 1, as the scale of a relative tolerance."""
    return abs(number) if abs(number) > 1 else 1.0


@fastmath_subroutine
def dot(a: Floats, b: Floats) -> float:
    """Return the dot product, inside a compiled kernel."""
    total = 0.0
    for k in range(len(a)):
        total += a[k] * b[k]
    return total


@numba_subroutine
def add_multiple(target: Floats, factor: float, vector: Floats) -> None:
    """Add `factor * vector` to `target` in place, inside a compiled kernel."""
    for k in range(len(target)):
        target[k] += factor * vector[k]


class _LineSearch:
    """A search along one direction from x for a step length that meets Wolfe's conditions.

    `start_value` and `slope` are the objective and its directional derivative at x. `relative_step`
    is the largest relative change of a coordinate in a step of length 1, and `trials` caches the
    evaluations by step length.
    """

    def __init__(
        self, objective: ObjectiveFunction, x: Floats, value: float, direction: Floats, slope: float
    ) -> None:
        self.objective, self.x, self.direction = objective, x, direction
        self.start_value, self.slope = value, slope
        self.relative_step = float(np.abs(direction / np.maximum(np.abs(x), 1)).max())
        self.trials: dict[float, tuple[Floats, float, Floats]] = {}

    def evaluate(self, length: float) -> tuple[Floats, float, Floats]:
        """Return the point at this step length, with its value and gradient."""
        if length not in self.trials:
            point = self.x + length * self.direction
            self.trials[length] = (point, *self.objective(point))
        return self.trials[length]

    def value(self, length: float) -> float:
        return self.evaluate(length)[1]

    def slope_at(self, length: float) -> float:
        return float(self.evaluate(length)[2].dot(self.direction))

    def search(self, max_length: float) -> float | None:
        """Return a step length of at most `max_length`, or None if none lowers the value enough."""
        min_length = 1e-6 / self.relative_step  # shorter steps barely change x
        length, too_long = 1.0, None
        while not math.isfinite(self.value(length)):
            length /= 2
            if length == 0:
                return None
        while not self._meets_armijo(length):
            if length < min_length:
                return None
            length, too_long = max(self._backtrack(length, too_long), length / 10), length
        while too_long is None and not self._meets_curvature(length) and length < max_length:
            longer = min(2 * length, max_length)
            if math.isfinite(self.value(longer)) and self._meets_curvature(longer):
                return longer
            if self._meets_armijo(longer):
                length = longer
            else:
                too_long = longer
        if too_long is None or self._meets_curvature(length):
            return length
        return self._zoom(length, too_long - length, min_length)

    def _meets_armijo(self, length: float) -> bool:
        """Return whether the objective falls enough: the first of Wolfe's conditions."""
        return self.value(length) <= self.start_value + 1e-4 * length * self.slope

    def _meets_curvature(self, length: float) -> bool:
        """Return whether the slope has flattened enough: the second of Wolfe's conditions."""
        return self.slope_at(length) >= 0.9 * self.slope

    def _quadratic(self, length: float) -> float:
        """Return the second-order coefficient of the parabola through the start and this trial."""
        return (self.value(length) - self.start_value - length * self.slope) / length**2

    def _backtrack(self, length: float, previous: float | None) -> float:
        """Return a shorter step, by interpolation.

        It is the minimum of a parabola through the last trial, or of a cubic through the last two.
        """
        if previous is None:
            return -self.slope / (2 * self._quadratic(length))
        cubic = (self._quadratic(length) - self._quadratic(previous)) / (length - previous)
        square = self._quadratic(length) - cubic * length
        denominator = square + math.sqrt(max(square**2 - 3 * cubic * self.slope, 0))
        return min(-self.slope / denominator, length / 2) if denominator > 0 else length / 2

    def _zoom(self, low: float, width: float, min_length: float) -> float:
        """Shrink the bracket from `low` to `low + width` until a step meets both conditions.

        If the bracket gets narrower than `min_length` first, return its lower end.
        """
        while width >= min_length:
            slope = self.slope_at(low)
            excess = self.value(low + width) - self.value(low) - slope * width
            advance = -slope * width**2 / (2 * excess) if excess > 0 else 0.0
            advance = min(max(advance, 0.2 * width), width)
            if not self._meets_armijo(low + advance):
                width = advance if advance < width else width / 2
            elif self._meets_curvature(low + advance):
                return low + advance
            else:
                low, width = low + advance, width - advance
        return low


def _norm(vector: Floats) -> float:
    return math.sqrt(vector.dot(vector))
