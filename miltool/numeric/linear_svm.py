"""A linear SVM solver whose time is linear in the number of rows: an interior-point method.

scikit-learn's `SVC` is quadratic in the rows, and its `LinearSVC` also penalises the intercept,
which biases it on a rare class. See Ferris and Munson, "Interior-point methods for massive support
vector machines", 2002.
"""

import numpy as np

from miltool.core.bags import Floats
from miltool.core.errors import DataError

_MAX_STEPS = 500


def linear_svm(X: Floats, signs: Floats, costs: Floats) -> tuple[Floats, float]:
    """Return the w and b that minimise ‖w‖²/2 + Σ costᵢ·max(0, 1 − signᵢ·(xᵢ·w + b)).

    `X` has shape (n_rows, n_features), and `signs` holds each row's class as −1 or 1. Each
    iteration takes a Newton step on the optimality conditions, in `coefs` (w, then b) and in four
    variables per row. The step is shortened so that those four stay above 0:

    - `alphas`: the multiplier of the margin constraint.
    - `betas`: the multiplier of the constraint slack ≥ 0, which equals the cost minus alpha.
    - `surpluses` and `slacks`: how far the margin exceeds 1, and how far it falls short of 1.

    A step aims to make each alpha × surplus and each beta × slack equal to `barrier`. It goes at
    most 99% of the way to the nearest bound.
    """
    centre = X.mean(axis=0)  # centring helps the conditioning, and is undone in the intercept
    signed_rows = np.asfortranarray(np.column_stack([X - centre, np.ones(len(X))]) * signs[:, None])
    is_penalised, coefs = np.append(np.ones(len(centre)), 0), np.zeros(len(centre) + 1)
    alphas, betas = costs / 2, costs / 2
    surpluses, slacks = np.ones((2, len(X)))
    for _ in range(_MAX_STEPS):
        duality_gap = alphas @ surpluses + betas @ slacks
        if duality_gap < 1e-9 * alphas.sum():  # converged, relative to the objective's size
            break
        barrier = 0.1 * duality_gap / len(X)  # aims at a fifth of the gap, evenly shared
        row_weights = 1 / (slacks / betas + surpluses / alphas)
        residuals = 1 - signed_rows @ coefs + barrier / alphas - barrier / betas
        scaled_rows = signed_rows * np.sqrt(row_weights)[:, None]
        rhs = (alphas + row_weights * residuals) @ signed_rows - is_penalised * coefs
        try:
            step = np.linalg.solve(np.diag(is_penalised) + scaled_rows.T @ scaled_rows, rhs)
        except np.linalg.LinAlgError:
            break
        alpha_step = row_weights * (residuals - signed_rows @ step)
        updates = [
            (alphas, alpha_step),
            (betas, -alpha_step),
            (surpluses, (barrier - surpluses * alpha_step) / alphas - surpluses),
            (slacks, (barrier + slacks * alpha_step) / betas - slacks),
        ]
        step_size = 0.99 / max(0.99, *(-np.min(delta / variable) for variable, delta in updates))
        for variable, delta in [(coefs, step), *updates]:
            variable += step_size * delta
    if not duality_gap < 1e-4 * alphas.sum():  # under a huge C, rounding keeps it above 1e-9
        raise DataError("the svm did not converge; try a smaller C.")
    return coefs[:-1], float(coefs[-1] - coefs[:-1] @ centre)
