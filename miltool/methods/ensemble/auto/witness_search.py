"""The arithmetic of the search for a few key instances among many."""

from functools import partial

import numpy as np
from scipy.special import softmax

from miltool.core.bags import Bags, Floats, Ints

ROUNDS = (1, 1.5, 2, 2)  # how sharply each round of the search looks at a bag's top instances
_LEAST_PENALTY = 0.03


def searched(
    bags: Bags,
    sample: Floats,
    units: Floats,
    means: Floats,
    penalty: float,
    seen: Ints,
    y: Floats,
    weights: Floats,
) -> Floats:
    """A column for each row of `seen`: the direction that the search finds on those bags."""

    def fitted(by_fold: Floats) -> Floats:
        fits = [_ridge(by_fold[s, at], y[s], weights[s], penalty) for at, s in enumerate(seen)]
        return with_deviation_1((fits / units).T, sample)

    directions = fitted(np.broadcast_to(means[:, None], (len(means), len(seen), len(units))))
    for sharpness in ROUNDS:
        tilted = bags._map(partial(tilted_means, sharpness * directions))
        directions = fitted(np.divide(tilted, units, out=tilted))
    return directions


def with_deviation_1(directions: Floats, sample: Floats) -> Floats:
    deviations = (sample @ directions).std(axis=0)
    return directions / np.where(deviations > 1e-12, deviations, np.inf)


def discriminants(rows: Floats, gram: Floats, means: Floats) -> Floats:
    """A column for each mean: Fisher's direction to it from these centred rows, up to a factor."""
    if len(gram) < rows.shape[1]:
        return means.T - rows.T @ np.linalg.solve(gram, rows @ means.T)
    return np.asarray(np.linalg.solve(gram, means.T))


def tilted_means(tilts: Floats, bags: Floats) -> Floats:
    """For each bag and column of `tilts`, its mean with the softmax of its scores as weights."""
    scores = bags.reshape(-1, len(tilts)) @ tilts.astype(bags.dtype)
    scores = np.ascontiguousarray(scores.reshape(*bags.shape[:2], -1).transpose(0, 2, 1))
    return softmax(scores, axis=2) @ bags


def penalty_for(means: Floats) -> float:
    """A share of the total variance, which grows as the features' correlations look like chance.

    The growth is the oracle approximating shrinkage of Chen, Wiesel, Eldar and Hero (2010).
    """
    (count, width), gram = means.shape, _gram(means - means.mean(axis=0))
    squares, total = np.sum(gram**2), np.trace(gram) ** 2
    shrinkage = 1 / max((count + 1) * (squares - total / width) / (squares + total or 1), 1.001)
    return _LEAST_PENALTY + shrinkage / (1 - shrinkage) / width


def _ridge(rows: Floats, y: Floats, weights: Floats, penalty: float) -> Floats:
    """It overwrites the rows."""
    roots = np.sqrt(weights / weights.sum())
    rows -= roots**2 @ rows
    rows *= roots[:, None]
    targets = roots * (y - roots**2 @ y)
    gram = penalised_gram(rows, penalty)
    if len(gram) < rows.shape[1]:
        return rows.T @ np.linalg.solve(gram, targets)
    return np.linalg.solve(gram, rows.T @ targets)


def penalised_gram(rows: Floats, penalty: float) -> Floats:
    gram = _gram(rows)
    return gram + np.eye(len(gram)) * (penalty * np.trace(gram) + 1e-12)


def _gram(rows: Floats) -> Floats:
    """Of the rows or of the columns, whichever are fewer."""
    return rows @ rows.T if rows.shape[0] < rows.shape[1] else rows.T @ rows
