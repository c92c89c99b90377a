"""The 1-norm SVM, the linear programme at the heart of MILES and MICA."""

import numpy as np

from miltool.core.bags import Floats, Ints
from miltool.numeric.linear_programmes import solved

_TOLERANCE = 1e-6
_BATCH = 100


class OneNormSVM:
    """Minimises ‖w‖₁ + Σ costᵢ·max(0, 1 − signᵢ·(xᵢ·w + b)), exactly.

    Few rows and columns matter at the optimum. So the solver gets a few, then also those that its
    solution shows to be missing, until none is. A second fit starts from the first one's.
    """

    def __init__(self, signs: Floats) -> None:
        self.signs = signs
        self.rows = np.concatenate([_spaced(np.flatnonzero(signs == side)) for side in (-1, 1)])
        self.columns = np.array([], dtype=np.intp)

    def fit(self, X: Floats, costs: Floats) -> tuple[Floats, float]:
        """w and b."""
        signed = X * self.signs[:, None]
        rows = self.rows
        columns = self.columns if len(self.columns) else _spaced(np.arange(X.shape[1]))
        while True:
            duals, some, bias = _solve(signed[np.ix_(rows, columns)], self.signs[rows], costs[rows])
            shortfalls = 1 - signed[:, columns] @ some - self.signs * bias
            gains = np.abs(duals @ signed[rows]) - 1
            new_rows, new_columns = _worst(shortfalls, rows), _worst(gains, columns)
            if not len(new_rows) and not len(new_columns):
                break
            rows, columns = np.append(rows, new_rows), np.append(columns, new_columns)
        self.rows, self.columns = np.flatnonzero(shortfalls > -0.1), np.flatnonzero(gains > -0.05)
        coefficients = np.zeros(X.shape[1])
        coefficients[columns] = some
        return coefficients, bias


def _solve(signed: Floats, signs: Floats, costs: Floats) -> tuple[Floats, Floats, float]:
    """The dual: maximise Σα with |signedᵀα| ≤ 1 and signs·α = 0. Its multipliers are w, b."""
    n_rows, n_columns = signed.shape
    constraints = np.vstack([signed.T, signs])
    result = solved(
        np.repeat([-1.0, 0.0], [n_rows, n_columns]),
        A_eq=np.hstack([constraints, -np.eye(n_columns + 1, n_columns)]),
        b_eq=np.zeros(n_columns + 1),
        bounds=[(0, cost) for cost in costs] + [(-1, 1)] * n_columns,
    )
    multipliers = -result.eqlin.marginals
    return result.x[:n_rows], multipliers[:-1], float(multipliers[-1])


def _spaced(indices: Ints) -> Ints:
    return indices[:: -(-len(indices) // _BATCH)]


def _worst(violations: Floats, present: Ints) -> Ints:
    missing = np.setdiff1d(np.flatnonzero(violations > _TOLERANCE), present)
    return missing[np.argsort(-violations[missing])[:_BATCH]]
