"""The 1-norm SVM, a sparse linear classifier that the methods MILES and MICA are built on."""

import numpy as np

from miltool.core.bags import Floats, Ints
from miltool.numeric.linear_programmes import solve_lp  # wraps SciPy's `linprog`

_TOLERANCE = 1e-6
_MAX_ADDED = 100  # rows, and columns, that join the working set in one round


class OneNormSVM:
    """An exact solver for the minimum of ‖w‖₁ + Σ costᵢ·max(0, 1 − signᵢ·(xᵢ·w + b)).

    `signs` holds each row's class as −1 or 1. Few rows and columns matter at the optimum, so this
    linear programme is solved by row and column generation: on a small working set, which then
    grows by the rows and columns whose constraints the solution violates, until there are none.
    After a fit, `rows` and `columns` hold the indices whose constraints are active or nearly so
    (within 0.1 for a row, and 0.05 for a column), and the next fit starts from those.
    """

    def __init__(self, signs: Floats) -> None:
        self.signs = signs
        self.rows = np.concatenate([_subsample(np.flatnonzero(signs == y)) for y in (-1, 1)])
        self.columns = np.array([], dtype=np.intp)

    def fit(self, X: Floats, costs: Floats) -> tuple[Floats, float]:
        """Return w and b for `X` of shape (n_rows, n_features), and a cost for each row."""
        yX = X * self.signs[:, None]
        rows = self.rows
        columns = self.columns if len(self.columns) else _subsample(np.arange(X.shape[1]))
        while True:
            duals, w, b = _solve_dual(yX[np.ix_(rows, columns)], self.signs[rows], costs[rows])
            slacks = 1 - yX[:, columns] @ w - self.signs * b
            gains = np.abs(duals @ yX[rows]) - 1  # above 0 if a column would lower the loss
            new_rows, new_columns = _most_violated(slacks, rows), _most_violated(gains, columns)
            if not len(new_rows) and not len(new_columns):
                break
            rows, columns = np.append(rows, new_rows), np.append(columns, new_columns)
        self.rows, self.columns = np.flatnonzero(slacks > -0.1), np.flatnonzero(gains > -0.05)
        coefficients = np.zeros(X.shape[1])
        coefficients[columns] = w
        return coefficients, b


def _solve_dual(yX: Floats, signs: Floats, costs: Floats) -> tuple[Floats, Floats, float]:
    """Maximise Σα subject to |yXᵀα| ≤ 1, signs·α = 0 and 0 ≤ α ≤ costs.

    `yX` holds the rows times their signs. Return α, and the multipliers of the constraints, which
    are w and b. The programme's variables are α, followed by yXᵀα, which is bounded by ±1.
    """
    n_rows, n_columns = yX.shape
    constraints = np.vstack([yX.T, signs])
    result = solve_lp(
        np.repeat([-1.0, 0.0], [n_rows, n_columns]),
        A_eq=np.hstack([constraints, -np.eye(n_columns + 1, n_columns)]),
        b_eq=np.zeros(n_columns + 1),
        bounds=[(0, cost) for cost in costs] + [(-1, 1)] * n_columns,
    )
    multipliers = -result.eqlin.marginals
    return result.x[:n_rows], multipliers[:-1], float(multipliers[-1])


def _subsample(indices: Ints) -> Ints:
    """Return at most `_MAX_ADDED` of the indices, at equal steps."""
    return indices[:: -(-len(indices) // _MAX_ADDED)]  # the step is rounded up


def _most_violated(violations: Floats, working_set: Ints) -> Ints:
    """Return the indices outside the working set that have the largest violations."""
    violated = np.setdiff1d(np.flatnonzero(violations > _TOLERANCE), working_set)
    return violated[np.argsort(-violations[violated])[:_MAX_ADDED]]
