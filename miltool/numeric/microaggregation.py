"""Microaggregation: the replacement of rows by the means of small clusters of nearby rows.

A model that keeps such means as its reference points, as miltool's default method does, stores no
instance of any one bag or patient.
"""

import numpy as np
from scipy.sparse import csr_array

from miltool.core.bags import Bags, Floats, Ints

MIN_GROUPS_AVERAGED = 3  # the fewest patients or bags whose rows make up one mean
_NEAR_COPY_DISTANCE = 0.03  # the squared distance of near copies, over the total variance
_MIN_GROUPS = 10  # fewer groups are probably sites or batches, too few to average across


def group_or_bag_ids(bags: Bags) -> Ints:
    """Return an integer for each bag that identifies its group, such as its patient.

    If the bags have no groups, or too few, each bag counts as a group by itself.
    """
    if bags.groups is not None:
        groups, codes = np.unique(bags.groups, return_inverse=True)
        if len(groups) >= _MIN_GROUPS:
            return codes
    return np.arange(len(bags))


def microaggregate(rows: Floats, group_ids: Ints) -> tuple[Floats, Ints]:
    """Cluster nearby rows, and return the mean of each cluster and the cluster of each row.

    `rows` has shape (n_rows, n_features), and `group_ids` tells which patient or bag each row came
    from. Each row is in only one cluster, so the rows cannot be recovered from the means. Every
    cluster has rows of three groups, no two of them near copies, if the data allows it. This is
    microaggregation (Domingo-Ferrer and Mateo-Sanz 2002), here from the centre outwards.
    """
    clusters = _assign_clusters(rows, group_ids)
    membership = csr_array((np.ones(len(rows)), (clusters, np.arange(len(rows)))))
    return membership @ rows / np.bincount(clusters)[:, None], clusters


def _assign_clusters(rows: Floats, group_ids: Ints) -> Ints:
    """Return the cluster of each row, chosen greedily.

    Each row that is still free, the most central first, seeds a cluster with its nearest free rows
    of other groups. A row that is left over joins the cluster of its nearest clustered row.

    `distances[i, j]` is the squared distance less the squared norm of row i, which keeps the order
    of row i's neighbours. Row j is a near copy of row i if that entry is at most `too_near[i]`.
    `to_seed` is the seed's row of `distances`, with inf for the rows that may not join.
    """
    centred = (rows - rows.mean(axis=0)).astype(np.float32)
    squared_norms = np.einsum("ij,ij->i", centred, centred)
    distances = centred @ centred.T
    distances *= -2
    distances += squared_norms
    too_near = _NEAR_COPY_DISTANCE * squared_norms.mean() - squared_norms
    clusters, n_clusters = np.full(len(rows), -1), 0
    exclusion = np.zeros(len(rows), np.float32)  # inf once a row has a cluster
    for seed_row in np.argsort(squared_norms, kind="stable"):
        if exclusion[seed_row]:
            continue
        members, to_seed = [seed_row], distances[seed_row] + exclusion
        while len(members) < MIN_GROUPS_AVERAGED:
            last = members[-1]
            to_seed[(group_ids == group_ids[last]) | (distances[last] <= too_near[last])] = np.inf
            members.append(to_seed.argmin())
        if np.isinf(to_seed[members[-1]]):
            continue
        clusters[members], exclusion[members] = n_clusters, np.inf
        n_clusters += 1
    if n_clusters == 0:
        return np.zeros(len(rows), np.intp)
    leftover, clustered = np.flatnonzero(clusters < 0), np.flatnonzero(clusters >= 0)
    clusters[leftover] = clusters[clustered[distances[np.ix_(leftover, clustered)].argmin(axis=1)]]
    return clusters
