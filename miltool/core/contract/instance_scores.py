"""Two rules that score instances with any model of bags: scored alone, and by removal.

Both take `score_bags`, the function by which a fitted method scores bags, and return an array of
shape (n_instances,). With more than two classes, an instance gets its score for the class that is
predicted for its bag. `cache_scope(False)` suspends the caching of results, since these temporary
bags are never scored again. `Bags` takes the stacked instances, the bags' sizes, and the features'
descriptions. `bags.chunks` yields a few whole bags at a time, and `bags.spread` repeats each bag's
value for each of its instances.
"""

from collections.abc import Callable

import numpy as np

from miltool.core import limits
from miltool.core.bags import Bags, Floats
from miltool.core.caching import cache_scope
from miltool.core.errors import DataError

# The most instances, and values, that are scored alone in one call. An embedding multiplies them.
_BATCH_SIZE, _BATCH_CELLS = 2048, 2**19


def singleton_scores(score_bags: Callable[[Bags], Floats], bags: Bags) -> Floats:
    """Return the score that each instance gets as a bag of its own."""
    batches, step = [], min(_BATCH_SIZE, max(1, _BATCH_CELLS // bags.n_features))
    with cache_scope(False):
        for chunk in bags.chunks():
            for start in range(0, chunk.n_instances, step):
                rows = chunk.instances[start : start + step]
                batches.append(score_bags(Bags(rows, np.ones(len(rows)), bags.features)))
    scores = np.concatenate(batches)
    return scores if scores.ndim == 1 else of_predicted_class(scores, bags, score_bags(bags))


def of_predicted_class(instance_scores: Floats, bags: Bags, bag_scores: Floats) -> Floats:
    """From scores of shape (n_instances, n_classes), pick those of each bag's predicted class."""
    return instance_scores[np.arange(len(instance_scores)), bags.spread(bag_scores.argmax(axis=1))]


def removal_scores(
    score_bags: Callable[[Bags], Floats],
    shortcut: Callable[[Bags], Floats | None],
    calibrate: Callable[[Floats], Floats],
    bags: Bags,
) -> Floats:
    """Return, for each instance, how far the bag's score falls without it.

    `shortcut` gives one bag's scores without each instance in turn, or None if the method has no
    quick way to them. `calibrate` maps raw scores to those that the user sees. The only instance of
    a bag gets the bag's score.

    In the loop, `without` has the bag's scores without each of its instances.
    """
    drops = []
    with cache_scope(False):
        bag_scores = calibrate(score_bags(bags)).reshape(len(bags), -1)
        for bag_score, bag in zip(bag_scores, bags.chunks(1), strict=True):  # one bag at a time
            if bag.n_instances == 1:
                without = np.zeros(len(bag_score))
            else:
                raw = shortcut(bag)
                without = calibrate(_leave_one_out_scores(score_bags, bag) if raw is None else raw)
            drops.append((bag_score - without.reshape(bag.n_instances, -1))[:, bag_score.argmax()])
    return np.concatenate(drops)


def leave_one_out_max(values: Floats) -> Floats:
    """Return the maximum over the first axis, leaving out each row in turn. It needs two rows."""
    second, best = np.partition(values, -2, axis=0)[-2:]
    return np.where(values == best, second, best)


def leave_one_out_mean(values: Floats) -> Floats:
    """Return the mean over the first axis, leaving out each row in turn."""
    return (values.sum(axis=0) - values) / (len(values) - 1)


def _leave_one_out_scores(score_bags: Callable[[Bags], Floats], bag: Bags) -> Floats:
    """Return the score of one bag without each of its instances in turn, by brute force.

    The reduced bags are scored in batches of about `CHUNK_CELLS` feature values.
    """
    size = bag.n_instances
    if size > limits.MAX_REMOVAL:  # the largest bag for this rule
        raise DataError(
            f"this method has to score a bag again for each instance removed, so it takes bags of "
            f"at most {limits.MAX_REMOVAL} instances, not {size:,}; explain by 'alone' instead."
        )
    kept, batch_size = np.arange(size - 1), max(1, limits.CHUNK_CELLS // bag.instances.size)
    scores = []
    for left_out in np.split(np.arange(size), range(batch_size, size, batch_size)):
        rows = bag.instances[(kept + (kept >= left_out[:, None])).ravel()]
        scores.append(score_bags(Bags(rows, np.full(len(left_out), size - 1), bag.features)))
    return np.concatenate(scores)
