"""The search for each bag's witness: the instance with the highest score, which decides the bag."""

import numpy as np

from miltool.core.bags import Bags, Floats, Ints


def witness_indices(bags: Bags, scores: Floats) -> Ints:
    """Return the index of each bag's highest-scoring instance; of equal ones, the first.

    `scores` has shape (n_instances,), and the indices count through the instances of all bags.

    `bags.pool` takes each bag's maximum, `bags.spread` repeats it for the bag's instances, and
    `bags.offsets` has the index at which each bag starts, and then the end of the last.
    """
    best_rows = np.flatnonzero(scores == bags.spread(bags.pool(np.maximum, scores)))
    return best_rows[np.searchsorted(best_rows, bags.offsets[:-1])]
