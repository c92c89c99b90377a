"""The last step of `auto`, the default ensemble method: from its models' scores to one prediction.

`blend` fits a linear combination of the models' out-of-fold scores. For classification,
`platt_scaling` then puts that blend on the scale of log odds.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import nnls
from scipy.special import logit
from sklearn.linear_model import LogisticRegression

from miltool.core.bags import Floats, Ints
from miltool.core.contract.calibration import min_platt_slope


def one_vs_rest(y: NDArray[Any], weights: Floats, *scores: Floats) -> Iterator[tuple[Any, ...]]:
    """Yield (y, weights, *scores) for each class against the rest, or once if y is a vector.

    A two-dimensional y is one-hot, and then each of `scores` has the classes on its second axis.
    The weights of the class's own bags are multiplied by n_classes − 1. So if all classes had equal
    weight, the class now weighs as much as the rest.
    """
    if y.ndim == 1:
        yield y, weights, *scores
        return
    for k, y_binary in enumerate(y.T):
        balanced_weight = weights * (1 + y_binary * (y.shape[1] - 2))
        yield y_binary, balanced_weight / balanced_weight.mean(), *(array[:, k] for array in scores)


def blend(
    y: NDArray[Any], weights: Floats, scores: Floats, fold_ids: Ints, n_prior: float, prior: Any = 0
) -> tuple[Floats, Floats]:
    """Fit a linear combination of out-of-fold scores to y, by non-negative ridge regression.

    Unlike an average, it lets one strong model outweigh many weak ones.

    Parameters
    ----------
    y : ndarray of shape (n_bags,)
        The targets, or labels of 0 and 1.
    weights : ndarray of shape (n_bags,)
        The sample weights.
    scores : ndarray of shape (n_bags, n_scores)
        The models' out-of-fold scores.
    fold_ids : ndarray of shape (n_bags,)
        The inner fold of each bag.
    n_prior : float
        The strength of the penalty, as the number of bags that the prior counts as.
    prior : float or ndarray of shape (n_scores,), default=0
        What each coefficient is shrunk towards, as a fraction of the coefficient that its score
        would get alone.

    Returns
    -------
    coefs : ndarray of shape (n_scores,)
        The coefficient of each centred score, fitted on all the bags.
    blended : ndarray of shape (n_bags,)
        Each bag's blend, with coefficients fitted on the other folds. Its mean is about 0.
    """
    weights = weights * weights.sum() / (weights @ weights)  # to the effective number of bags
    centred = scores - np.average(scores, axis=0, weights=weights)
    stds = np.sqrt(np.average(centred**2, axis=0, weights=weights))
    stds[stds < 1e-9] = np.inf  # a constant score becomes 0
    X, y_centred = centred / stds, y - np.average(y, weights=weights)
    prior_coefs = prior * np.average(X.T * y_centred, axis=1, weights=weights)

    def fit_coefs(train: Ints | slice) -> Floats:
        """Fit on these bags. The penalty enters as one more row for each coefficient."""
        sqrt_weights = np.sqrt(np.r_[weights[train], np.full(len(prior_coefs), n_prior)])
        design = sqrt_weights[:, None] * np.vstack([X[train], np.eye(len(prior_coefs))])
        return nnls(design, sqrt_weights * np.r_[y_centred[train], prior_coefs])[0]

    blended = np.empty(len(y))
    for train in fold_ids != np.unique(fold_ids)[:, None]:  # a mask of the bags outside each fold
        blended[~train] = X[~train] @ fit_coefs(train)
    return fit_coefs(slice(None)) / stds, blended


def platt_scaling(blended: Floats, y: Ints, weights: Floats) -> tuple[float, float]:
    """Return the slope and the intercept that turn the blend into the log odds of y being 1.

    The slope is at least `min_platt_slope`, the standard error that it would have if the blend were
    pure noise. If the slope is raised to that minimum, the intercept becomes the log odds of the
    prevalence.
    """
    std = float(blended.std()) or 1.0
    model = LogisticRegression().fit(blended[:, None] / std, y, weights)
    slope, intercept = model.coef_.item() / std, model.intercept_.item()
    if slope < (min_slope := min_platt_slope(blended, y, weights)):
        slope, intercept = min_slope, logit(np.average(y, weights=weights))
    return slope, intercept
