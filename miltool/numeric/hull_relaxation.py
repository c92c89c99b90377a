"""The linear programmes of DPBoost (disjunctive programming boosting).

Boosting seeks weights α ≥ 0 for K weak classifiers. Each of J *examples*, whose label is known,
should get a margin of 1, less a slack ξ. A positive bag needs that margin on only one of its
instances. That disjunction is relaxed to its convex hull, which a linear programme can express. A
*reduction* (a parallel reduction, in disjunctive programming) tightens the relaxation by repeating
an example's constraint inside a bag's disjunction.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from miltool.core.bags import Bags, Floats, Ints
from miltool.numeric.linear_programmes import solve_lp  # wraps SciPy's `linprog`


@dataclass
class HullSolution:
    """The optimum of the hull relaxation, for K classifiers, J examples and P instances in bags.

    Each of those instances has a *copy* of α, as `solve_hulls` describes.

    Attributes
    ----------
    objective : float
        The value of the objective.
    alphas : ndarray of shape (K,)
        The weights of the classifiers.
    duals : ndarray of shape (J,)
        The dual values of the examples' margin constraints.
    instance_duals : ndarray of shape (P,)
        The dual values of each copy's margin constraint on its own instance.
    reduction_duals : ndarray of shape (P, J)
        The dual values of each copy's margin constraint on each example; 0 where it has none.
    violations : ndarray of shape (n_bags, J)
        The slack that a bag's copies would need on an example, beyond the example's own slack.
    """

    objective: float
    alphas: Floats
    duals: Floats
    instance_duals: Floats
    reduction_duals: Floats
    violations: Floats


def solve_margins(margins: Floats, costs: Floats) -> tuple[Floats, Floats]:
    """Minimise Σα + costs·ξ subject to margins·α + ξ ≥ 1, and return α and the dual values.

    `margins` has shape (J, K): each classifier's vote on each example, times the example's sign.
    The dual is solved, as it has only one row per classifier.
    """
    bounds = np.column_stack([np.zeros(len(costs)), costs])
    limits = np.ones(margins.shape[1])
    result = solve_lp(-np.ones(len(costs)), A_ub=margins.T, b_ub=limits, bounds=bounds)
    return -result.ineqlin.marginals, result.x


def solve_hulls(
    margins: Floats, costs: Floats, votes: Bags, bag_costs: Floats, reduced: NDArray[np.bool_]
) -> HullSolution:
    """Solve the programme of `solve_margins` with a relaxed margin constraint for each bag as well.

    `votes` holds B positive bags with P instances in all, whose K columns are the classifiers'
    votes. Each instance x has a share η and a *copy* of α and ξ, which must give x a margin of η.
    In a bag the shares sum to 1, and the copies to α and ξ. `reduced` has shape (B, J); where
    `reduced[i, j]`, each copy of bag i must also give example j a margin of η. `costs` and
    `bag_costs` are the penalties of the examples' and the bags' slacks.

    A copy has one constraint, with a slack of its own, for its instance and for each of its
    reductions. There are R such constraints in all: `rows` has their votes, and `copy_of` their
    copies. `pairs` has each reduced bag i and example j, encoded as i·J + j. The block rows of A
    are the examples' margins, the copies' margins, and the sums over a bag of the slacks, of the
    shares, and of the copies of α. Of the solution, the copies of ξ are discarded, and so are the
    dual values of the sums of slacks.
    """
    (J, K), P, B = margins.shape, votes.n_instances, len(votes)
    bag_of = votes.spread(np.arange(B))  # the bag of each instance
    copy_ids, example_ids = np.nonzero(reduced[bag_of])  # of each reduction of a copy
    pairs, pair_of = np.unique(bag_of[copy_ids] * J + example_ids, return_inverse=True)
    copy_of = np.append(np.arange(P), copy_ids)
    rows = np.vstack([votes.instances, margins[example_ids]])
    R, sum_by_bag = len(rows), _one_hot(bag_of, B).T
    columns = (K * copy_of[:, None] + np.arange(K)).ravel()
    copy_margins = sparse.csr_array((rows.ravel(), columns, K * np.arange(R + 1)), (R, P * K))
    sum_slacks = _one_hot(pair_of, len(pairs)).T @ sparse.eye_array(R - P, R, k=P)
    alpha_per_bag = _one_hot(np.tile(np.arange(K), B), K)
    A = sparse.block_array(
        [  # The columns are α, ξ, the copies of α, η, and the copies of ξ.
            [sparse.csr_array(margins), sparse.eye_array(J), None, None, None],
            [None, None, copy_margins, -_one_hot(copy_of, P), sparse.eye_array(R)],
            [None, _one_hot(pairs % J, J), None, None, -sum_slacks],
            [None, None, None, sum_by_bag, None],
            [-alpha_per_bag, None, sparse.kron(sum_by_bag, sparse.eye_array(K)), None, None],
        ],
        format="csr",
    )
    b = np.repeat([1.0, 0, 1, 0], [J, R + len(pairs), B, B * K])
    c = np.r_[np.ones(K), costs, np.zeros(P * K + P), bag_costs[bag_of], np.zeros(R - P)]
    n_ub = J + R + len(pairs)  # the inequalities, which come before the equalities
    result = solve_lp(c, A_ub=-A[:n_ub], b_ub=-b[:n_ub], A_eq=A[n_ub:], b_eq=b[n_ub:])
    alphas, slacks, copies, shares, _ = np.split(result.x, np.cumsum([K, J, P * K, P]))
    duals, instance_duals, copy_duals, _ = np.split(-result.ineqlin.marginals, [J, J + P, J + R])
    reduction_duals = np.zeros((P, J))
    reduction_duals[copy_ids, example_ids] = copy_duals
    needed_slack = (shares[:, None] - copies.reshape(P, K) @ margins.T).clip(min=0)
    violations = sum_by_bag @ needed_slack - slacks
    return HullSolution(result.fun, alphas, duals, instance_duals, reduction_duals, violations)


def _one_hot(indices: Ints, n_columns: int) -> sparse.csr_array:
    """Return the matrix whose row i is 1 in column `indices[i]`, and 0 elsewhere."""
    return sparse.eye_array(n_columns, format="csr")[indices]
