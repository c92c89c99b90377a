"""The linear SVM in time that is linear in the rows, by an interior-point method.

scikit-learn's `SVC` is quadratic in them, and its `LinearSVC` also penalises the intercept, which
biases it on a rare class. See Ferris and Munson, "Interior-point methods for massive support
vector machines", 2002.
"""

import numpy as np

from miltool.core.bags import Floats
from miltool.core.errors import DataError

_MAX_STEPS = 500


def linear_svm(X: Floats, signs: Floats, costs: Floats) -> tuple[Floats, float]:
    """The w and b that minimise ‖w‖²/2 + Σ costᵢ·max(0, 1 − signᵢ·(xᵢ·w + b))."""
    centre = X.mean(axis=0)
    rows = np.asfortranarray(np.column_stack([X - centre, np.ones(len(X))]) * signs[:, None])
    penalised, line = np.append(np.ones(len(centre)), 0), np.zeros(len(centre) + 1)
    # Each row's multiplier, what that leaves of its cost, and its margin's excess and shortfall.
    alphas, rests, excesses, shortfalls = costs / 2, costs / 2, *np.ones((2, len(X)))
    for _ in range(_MAX_STEPS):
        if (gap := alphas @ excesses + rests @ shortfalls) < 1e-9 * alphas.sum():
            break
        aim = 0.1 * gap / len(X)  # Newton's step towards a fifth of the gap, evenly shared
        ease = 1 / (shortfalls / rests + excesses / alphas)
        pulls = 1 - rows @ line + aim / alphas - aim / rests
        scaled = rows * np.sqrt(ease)[:, None]
        slope = (alphas + ease * pulls) @ rows - penalised * line
        try:
            step = np.linalg.solve(np.diag(penalised) + scaled.T @ scaled, slope)
        except np.linalg.LinAlgError:
            break
        rises = ease * (pulls - rows @ step)
        moves = [
            (alphas, rises),
            (rests, -rises),
            (excesses, (aim - excesses * rises) / alphas - excesses),
            (shortfalls, (aim + shortfalls * rises) / rests - shortfalls),
        ]
        length = 0.99 / max(0.99, *(-np.min(move / now) for now, move in moves))  # all stay above 0
        for now, move in [(line, step), *moves]:
            now += length * move
    if not gap < 1e-4 * alphas.sum():  # under a huge C, rounding stops it short of the aim
        raise DataError("the svm did not converge; try a smaller C.")
    return line[:-1], float(line[-1] - line[:-1] @ centre)
