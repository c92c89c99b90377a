"""Convert between a classifier's scores, probabilities and predicted classes.

Scores are those of `decision_function`. For two classes they have the shape (n,), and are above 0
for class 1. For more they have the shape (n, n_classes), as probabilities always do. An *objective*
is the metric for which a decision threshold is chosen.
"""

from typing import Literal

import numpy as np
from scipy.special import expit, log_expit, logit, softmax

from miltool.core.bags import Floats, Ints

Objective = Literal["accuracy", "balanced_accuracy", "f1"]


def proba_to_scores(proba: Floats) -> Floats:
    """Return the margin of class 1 over class 0 or, for more classes, the probabilities."""
    return proba[:, 1] - proba[:, 0] if proba.shape[1] == 2 else proba


def scores_to_proba(scores: Floats) -> Floats:
    """Return probabilities, reading scores as log odds, or as logits for over two classes."""
    if scores.ndim == 1:
        return np.column_stack([expit(-scores), expit(scores)])
    return softmax(scores, axis=1)


def log_odds_to_proba(log_odds: Floats) -> Floats:
    """Turn each class's log odds against the rest into probabilities that sum to 1."""
    if log_odds.ndim == 1:
        return scores_to_proba(log_odds)
    return softmax(log_expit(log_odds), axis=1)


def predicted_codes(scores: Floats) -> Ints:
    """Return the index of the best class for each row. A tie goes to the first, as in WEKA."""
    return (scores > 0).astype(np.intp) if scores.ndim == 1 else scores.argmax(axis=1)


def best_thresholds(objective: Objective, log_odds: Floats, y: Ints, weights: Floats) -> Floats:
    """Return, for each column of `log_odds`, the threshold that is best for the objective.

    `log_odds` has the shape (n_bags, 1) for two classes, and otherwise (n_bags, n_classes). The
    thresholds are log odds too. `y` has each bag's class code, which is its index into the classes.
    """
    codes = [1] if log_odds.shape[1] == 1 else range(log_odds.shape[1])
    columns = zip(expit(log_odds).T, codes, strict=True)
    return logit([_best_threshold(objective, proba, y == code, weights) for proba, code in columns])


def _best_threshold(objective: Objective, proba: Floats, y: Ints, weights: Floats) -> float:
    """Return the probability above which a bag is best predicted positive.

    The threshold comes from a formula, since a search over the labels of a few bags would only fit
    noise. For F1 it is half the best F1 that the probabilities promise (Lipton et al. 2014).
    """
    prevalence = float(np.average(y, weights=weights))
    order = np.argsort(-proba)
    expected_hits, n_predicted = np.cumsum((weights * proba)[order]), np.cumsum(weights[order])
    best_f1 = float(np.max(2 * expected_hits / (n_predicted + expected_hits[-1])))
    return {"accuracy": 0.5, "balanced_accuracy": prevalence, "f1": best_f1 / 2}[objective]


def normalise_rows(values: Floats) -> Floats:
    """Return the rows scaled to sum to 1. A row of zeros becomes uniform."""
    values = np.where(values.any(axis=1, keepdims=True), values, 1.0)
    return values / values.sum(axis=1, keepdims=True)


def tie_order(codes: Ints) -> Ints:
    """Return the class codes, which must all occur, in the order of winning ties: commonest first.

    Equally common classes go in the order of their first appearance, so their names play no part.
    """
    _, first_seen, counts = np.unique(codes, return_index=True, return_counts=True)
    return np.lexsort([first_seen, -counts])


def break_ties(scores: Floats, order: Ints | None) -> Floats:
    """Return the scores with each tie for the best class broken by a tiny margin.

    `scores` has the shape (n, n_classes), and the tied class that comes first in `order` wins.
    Without an `order`, the scores are returned as they are.
    """
    if order is None:
        return scores
    best = scores.max(axis=1, keepdims=True)
    margin = 1e-12 * np.maximum(np.abs(best), 1)  # well above the rounding error
    is_best = scores >= best - margin
    tied_rows = np.flatnonzero(is_best.sum(axis=1) > 1)
    scores = scores.copy()
    preferred = order[is_best[tied_rows][:, order].argmax(axis=1)]
    scores[tied_rows, preferred] = (best + margin)[tied_rows, 0]
    return scores
