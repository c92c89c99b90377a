"""Two rules that score instances with any model of bags. Both give shape (n_instances,).

With more than two classes, the score is that of the class predicted for the instance's bag.
"""

from collections.abc import Callable

import numpy as np

from miltool.core import limits
from miltool.core.bags import Bags, Floats
from miltool.core.errors import DataError
from miltool.core.sharing import sharing

_BATCH = 2048


def scores_alone(score_bags: Callable[[Bags], Floats], bags: Bags) -> Floats:
    """Each instance's score as a bag of its own."""
    with sharing(False):
        scores = np.concatenate(
            [
                score_bags(Bags(rows, np.ones(len(rows)), bags.features))
                for chunk in bags.chunks()
                for rows in np.split(chunk.instances, range(_BATCH, chunk.n_instances, _BATCH))
            ]
        )
    return scores if scores.ndim == 1 else of_predicted(scores, bags, score_bags(bags))


def of_predicted(by_class: Floats, bags: Bags, bag_scores: Floats) -> Floats:
    """Of each instance's scores, that of the class predicted for its bag."""
    return by_class[np.arange(len(by_class)), bags.spread(bag_scores.argmax(axis=1))]


def by_removal(
    score_bags: Callable[[Bags], Floats],
    shortcut: Callable[[Bags], Floats | None],
    calibrated: Callable[[Floats], Floats],
    bags: Bags,
) -> Floats:
    """How far its bag's score falls without each instance. A lone instance has its bag's score."""
    falls = []
    with sharing(False):
        wholes = calibrated(score_bags(bags)).reshape(len(bags), -1)
        for whole, bag in zip(wholes, bags.chunks(1), strict=True):
            if bag.n_instances == 1:
                without = np.zeros(len(whole))
            else:
                quick = shortcut(bag)
                without = calibrated(_without_each(score_bags, bag) if quick is None else quick)
            falls.append((whole - without.reshape(bag.n_instances, -1))[:, whole.argmax()])
    return np.concatenate(falls)


def without_each_max(values: Floats) -> Floats:
    """The maximum over the first axis, less each row in turn; there must be two rows or more."""
    second, best = np.partition(values, -2, axis=0)[-2:]
    return np.where(values == best, second, best)


def without_each_mean(values: Floats) -> Floats:
    """The mean over the first axis, less each row in turn."""
    return (values.sum(axis=0) - values) / (len(values) - 1)


def _without_each(score_bags: Callable[[Bags], Floats], bag: Bags) -> Floats:
    size = bag.n_instances
    if size > limits.MAX_REMOVAL:
        raise DataError(
            f"this method has to score a bag again for each instance removed, so it takes bags of "
            f"at most {limits.MAX_REMOVAL} instances, not {size:,}; explain by 'alone' instead."
        )
    others, step = np.arange(size - 1), max(1, limits.CHUNK_CELLS // bag.instances.size)
    scores = []
    for left_out in np.split(np.arange(size), range(step, size, step)):
        rows = bag.instances[(others + (others >= left_out[:, None])).ravel()]
        scores.append(score_bags(Bags(rows, np.full(len(left_out), size - 1), bag.features)))
    return np.concatenate(scores)
