"""Average rows of several bags, so that a model can keep points that are nobody's instance."""

import numpy as np
from scipy.sparse import csr_array

from miltool.core.bags import Bags, Floats, Ints

OWNERS_AVERAGED = 3
_ALIKE = 0.03  # the squared distance between near copies, as a share of the total variance
_FEWEST_GROUPS = 10  # fewer are sites or batches, and too few to average across


def owners_of(bags: Bags) -> Ints:
    """Number each bag's group, such as its patient, or else the bag itself."""
    if bags.groups is not None:
        groups, codes = np.unique(bags.groups, return_inverse=True)
        if len(groups) >= _FEWEST_GROUPS:
            return codes
    return np.arange(len(bags))


def averaged(rows: Floats, owners: Ints) -> tuple[Floats, Ints]:
    """Give the means of small clusters of near rows, and each row's cluster.

    A row is in one cluster alone, so the means cannot be solved for the rows. Every cluster has
    rows of three owners, no two of them near copies, if there are so many. This is
    microaggregation (Domingo-Ferrer and Mateo-Sanz 2002), here from the centre outwards.
    """
    clusters = _clusters(rows, owners)
    members = csr_array((np.ones(len(rows)), (clusters, np.arange(len(rows)))))
    return members @ rows / np.bincount(clusters)[:, None], clusters


def _clusters(rows: Floats, owners: Ints) -> Ints:
    centred = (rows - rows.mean(axis=0)).astype(np.float32)
    squares = np.einsum("ij,ij->i", centred, centred)
    distances = centred @ centred.T  # they will be squared, less a constant in each row
    distances *= -2
    distances += squares
    alike = _ALIKE * squares.mean() - squares
    clusters, count = np.full(len(rows), -1), 0
    taken = np.zeros(len(rows), np.float32)  # infinite for a row that has its cluster
    for first in np.argsort(squares, kind="stable"):
        if taken[first]:
            continue
        members, to_others = [first], distances[first] + taken
        while len(members) < OWNERS_AVERAGED:
            last = members[-1]
            to_others[(owners == owners[last]) | (distances[last] <= alike[last])] = np.inf
            members.append(to_others.argmin())
        if np.isinf(to_others[members[-1]]):
            continue
        clusters[members], taken[members] = count, np.inf
        count += 1
    if count == 0:
        return np.zeros(len(rows), np.intp)
    left, placed = np.flatnonzero(clusters < 0), np.flatnonzero(clusters >= 0)
    clusters[left] = clusters[placed[distances[np.ix_(left, placed)].argmin(axis=1)]]
    return clusters
