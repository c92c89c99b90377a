"""DPBoost's linear programme: margins for sure examples, and a convex hull for each bag."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from miltool.core.bags import Bags, Floats, Ints
from miltool.numeric.linear_programmes import solved


@dataclass
class Solution:
    """With K classifiers, J sure examples and P instances in the bags."""

    objective: float
    alphas: Floats  # (K,)
    duals: Floats  # (J,), of the sure examples' margins
    instance_duals: Floats  # (P,), of each copy's margin on its own instance
    reduction_duals: Floats  # (P, J)
    violations: Floats  # (n_bags, J): the slack that a bag's copies need beyond the example's


def solve_margins(margins: Floats, costs: Floats) -> tuple[Floats, Floats]:
    """Minimise Σα + costs·ξ with margins·α + ξ ≥ 1. Gives α, and the duals."""
    # The dual is solved, as it has only a row a classifier.
    bounds = np.column_stack([np.zeros(len(costs)), costs])
    limits = np.ones(margins.shape[1])
    result = solved(-np.ones(len(costs)), A_ub=margins.T, b_ub=limits, bounds=bounds)
    return -result.ineqlin.marginals, result.x


def solve_hulls(
    margins: Floats, costs: Floats, votes: Bags, bag_costs: Floats, reduced: NDArray[np.bool_]
) -> Solution:
    """As `solve_margins`, but each bag of `votes` also needs a margin on some instance, relaxed.

    Each instance x has a share η and a copy of α and ξ, which must give x a margin of η. In a bag
    the shares sum to 1 and the copies to α and ξ. Where `reduced[i, j]`, each copy of bag i must
    also give example j a margin of η.
    """
    (J, K), P, B = margins.shape, votes.n_instances, len(votes)
    owners = votes.spread(np.arange(B))
    xs, js = np.nonzero(reduced[owners])
    pairs, pair_of = np.unique(owners[xs] * J + js, return_inverse=True)
    # A copy has a row, with a slack, for its own instance and for each of its reductions.
    copy_of, rows = np.append(np.arange(P), xs), np.vstack([votes.instances, margins[js]])
    R, members = len(rows), _picks(owners, B).T
    columns = (K * copy_of[:, None] + np.arange(K)).ravel()
    by_copy = sparse.csr_array((rows.ravel(), columns, K * np.arange(R + 1)), (R, P * K))
    spent = _picks(pair_of, len(pairs)).T @ sparse.eye_array(len(xs), R, k=P)
    whole = _picks(np.tile(np.arange(K), B), K)
    matrix = sparse.block_array(
        [  # α, ξ, the copies of α, η, the copies of ξ
            [sparse.csr_array(margins), sparse.eye_array(J), None, None, None],
            [None, None, by_copy, -_picks(copy_of, P), sparse.eye_array(R)],
            [None, _picks(pairs % J, J), None, None, -spent],
            [None, None, None, members, None],
            [-whole, None, sparse.kron(members, sparse.eye_array(K)), None, None],
        ],
        format="csr",
    )
    sides = np.repeat([1.0, 0, 1, 0], [J, R + len(pairs), B, B * K])
    prices = np.r_[np.ones(K), costs, np.zeros(P * K + P), bag_costs[owners], np.zeros(len(xs))]
    n = J + R + len(pairs)
    result = solved(prices, A_ub=-matrix[:n], b_ub=-sides[:n], A_eq=matrix[n:], b_eq=sides[n:])
    alphas, slacks, copies, shares, _ = np.split(result.x, np.cumsum([K, J, P * K, P]))
    duals, own, others, _ = np.split(-result.ineqlin.marginals, [J, J + P, J + R])
    reduction_duals = np.zeros((P, J))
    reduction_duals[xs, js] = others
    needed = (shares[:, None] - copies.reshape(P, K) @ margins.T).clip(min=0)
    return Solution(result.fun, alphas, duals, own, reduction_duals, members @ needed - slacks)


def _picks(indices: Ints, n: int) -> sparse.csr_array:
    """Row i is 1 in column `indices[i]` of n."""
    return sparse.eye_array(n, format="csr")[indices]
