"""From the members' held-out scores, of shape (n_bags, n_scores), to one prediction."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import nnls
from scipy.special import logit
from sklearn.linear_model import LogisticRegression

from miltool.core.bags import Floats, Ints
from miltool.core.contract.calibration import least_slope
from miltool.core.survival import Records
from miltool.learners.cox import Cox

_LEAST_SLOPE = 0.05


def each_column(y: NDArray[Any], weights: Floats, *scores: Floats) -> Iterator[tuple[Any, ...]]:
    """The arguments or, if y has a column for each class, their part for each against the rest.

    Weights that are even between the classes become even between the class and the rest.
    """
    if y.ndim == 1:
        yield y, weights, *scores
        return
    for code, column in enumerate(y.T):
        evened = weights * (1 + column * (y.shape[1] - 2))
        yield column, evened / evened.mean(), *(one[:, code] for one in scores)


def blend(
    y: NDArray[Any], weights: Floats, held_out: Floats, folds: Ints, trust: float, prior: Any = 0
) -> tuple[Floats, Floats]:
    """Each score's share, and the blend of each bag's scores with shares learnt from other folds.

    The shares are by non-negative ridge regression, so one strong member can outweigh many weak
    ones. They are drawn towards the parts in `prior`, which counts as `trust` bags. The blend is
    about 0 on average.
    """
    weights = weights * weights.sum() / (weights @ weights)  # to the effective number of bags
    centred = held_out - np.average(held_out, axis=0, weights=weights)
    spreads = np.sqrt(np.average(centred**2, axis=0, weights=weights))
    spreads[spreads < 1e-9] = np.inf
    scores, targets = centred / spreads, y - np.average(y, weights=weights)
    expected = prior * np.average(scores.T * targets, axis=1, weights=weights)

    def shares(seen: Ints | slice) -> Floats:
        roots = np.sqrt(np.r_[weights[seen], np.full(len(expected), trust)])
        rows = np.vstack([scores[seen], np.eye(len(expected))])
        return nnls(roots[:, None] * rows, roots * np.r_[targets[seen], expected])[0]

    blended = np.empty(len(y))
    for seen in folds != np.unique(folds)[:, None]:
        blended[~seen] = scores[~seen] @ shares(seen)
    return shares(slice(None)) / spreads, blended


def log_odds(blended: Floats, y: Ints, weights: Floats) -> tuple[float, float]:
    """Platt's slope and intercept."""
    spread = float(blended.std()) or 1.0
    line = LogisticRegression().fit(blended[:, None] / spread, y, weights)
    slope, intercept = line.coef_.item() / spread, line.intercept_.item()
    if slope < (least := least_slope(blended, y, weights)):
        slope, intercept = least, logit(np.average(y, weights=weights))
    return slope, intercept


def log_hazard_slope(blended: Floats, y: Records, weights: Floats) -> float:
    """Cox's; but above 0, as a ranking is better than none."""
    return max(Cox(alpha=1).fit(blended[:, None], y, weights).coef_.item(), _LEAST_SLOPE)
