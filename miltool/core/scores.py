"""Scores, probabilities and winners, and the ways between them."""

from typing import Literal

import numpy as np
from scipy.special import expit, log_expit, logit, softmax

from miltool.core.bags import Floats, Ints

Objective = Literal["accuracy", "balanced_accuracy", "f1"]


def proba_to_scores(proba: Floats) -> Floats:
    return proba[:, 1] - proba[:, 0] if proba.shape[1] == 2 else proba


def scores_to_proba(scores: Floats) -> Floats:
    """Read the scores as log odds."""
    if scores.ndim == 1:
        return np.column_stack([expit(-scores), expit(scores)])
    return softmax(scores, axis=1)


def log_odds_to_proba(log_odds: Floats) -> Floats:
    """Turn each class's log odds against the rest into probabilities that sum to 1."""
    if log_odds.ndim == 1:
        return scores_to_proba(log_odds)
    return softmax(log_expit(log_odds), axis=1)


def winners(scores: Floats) -> Ints:
    """The index of the best class; a tie goes to the first, as in WEKA."""
    return (scores > 0).astype(np.intp) if scores.ndim == 1 else scores.argmax(axis=1)


def thresholds_for(objective: Objective, log_odds: Floats, y: Ints, weights: Floats) -> Floats:
    """Find the log odds from which a bag is best given a class, for each column of `log_odds`.

    The shape is (n_bags, 1) for two classes, and else (n_bags, n_classes).
    """
    codes = [1] if log_odds.shape[1] == 1 else range(log_odds.shape[1])
    return logit(
        [
            _best_threshold(objective, expit(column), y == code, weights)
            for column, code in zip(log_odds.T, codes, strict=True)
        ]
    )


def _best_threshold(objective: Objective, chances: Floats, y: Ints, weights: Floats) -> float:
    """Find it from the fitted `chances`, as a search over a few bags' labels would be noise.

    For F1 it is half the best F1 to expect (Lipton et al. 2014).
    """
    rate = float(np.average(y, weights=weights))
    order = np.argsort(-chances)
    hits, called = np.cumsum((weights * chances)[order]), np.cumsum(weights[order])
    best_f1 = float(np.max(2 * hits / (called + hits[-1])))
    return {"accuracy": 0.5, "balanced_accuracy": rate, "f1": best_f1 / 2}[objective]


def normalised(shares: Floats) -> Floats:
    """Rows that sum to 1; a row of zeros becomes uniform."""
    shares = np.where(shares.any(axis=1, keepdims=True), shares, 1.0)
    return shares / shares.sum(axis=1, keepdims=True)


def tie_order(codes: Ints) -> Ints:
    """The classes from the commonest in training, then as first seen: not by their names."""
    _, firsts, counts = np.unique(codes, return_index=True, return_counts=True)
    return np.lexsort([firsts, -counts])


def break_ties(scores: Floats, order: Ints | None) -> Floats:
    """Scores of shape (n, n_classes) in which the first in `order` of the tied best is ahead."""
    if order is None:
        return scores
    best = scores.max(axis=1, keepdims=True)
    margin = 1e-12 * np.maximum(np.abs(best), 1)
    is_best = scores >= best - margin
    tied = np.flatnonzero(is_best.sum(axis=1) > 1)
    scores = scores.copy()
    scores[tied, order[is_best[tied][:, order].argmax(axis=1)]] = (best + margin)[tied, 0]
    return scores
