"""Allows in an interval for a class with few bags, which biases some metrics of classes.

Resampling the bags cannot make up for that: it has the same bias again.
"""

import numpy as np
from numpy.typing import NDArray

from miltool.core.bags import Floats
from miltool.core.metrics import Predictions, guessed_precision
from miltool.core.scores import winners
from miltool.models.ceiling import wilson


def excess_precision(counts: NDArray[np.intp], bags: int) -> float:
    """Tell how far the average precision of a guess on so many `bags` is above its true one.

    The classes are in the proportions of the `counts`.
    """
    shares = _positive_shares(counts)
    return float(np.mean(guessed_precision(np.maximum(shares * bags, 1), bags) - shares))


def without_excess(precision: float, counts: NDArray[np.intp], bags: int) -> float:
    """Lower an average precision, in per cent, by the part that a guess owes to having few bags."""
    if not (lack := 1 - _positive_shares(counts).mean()):
        return precision
    left = lack - excess_precision(counts, bags)
    return max(100 - (100 - precision) * lack / left, 0) if left > 0 else 0


def reach_by_class(name: str, evidence: Predictions, worth: float) -> tuple[float, float]:
    """Give how far "precision" or "f1" may be off, below and above, in per cent.

    That goes by each class's own Wilson interval. A bag is `worth` so much of an independent one.
    """
    y, said = evidence.y, winners(evidence.scores)
    codes = [1] if evidence.scores.ndim == 1 else np.union1d(y, said)
    reaches = []
    for code in codes:
        is_called, is_true = said == code, y == code
        trials = np.sum(is_called if name == "precision" else is_called | is_true)
        share = np.sum(is_called & is_true) / max(trials, 1)
        figures = np.array([share, *(wilson(share, worth * trials) if trials else (0, 1))])
        if name == "f1":  # the share was Jaccard's
            figures = 2 * figures / (1 + figures)
        reaches.append(figures[1:] - figures[0])
    below, above = 100 * np.linalg.norm(reaches, axis=0) / len(codes)
    return below, above


def _positive_shares(counts: NDArray[np.intp]) -> Floats:
    """Give the share of the positive class or, with more than two, of each that has bags."""
    return (counts[1:] if len(counts) == 2 else counts[counts > 0]) / counts.sum()
