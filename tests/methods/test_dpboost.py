"""DPBoost's programme, against the same one written out row by row, and against brute force."""

from itertools import product

import numpy as np
import pytest
from scipy.optimize import linprog

from miltool import DPBoost
from miltool.core.inputs import as_bags
from miltool.methods.instance import dpboost
from miltool.numeric.hull_relaxation import solve_hulls, solve_margins
from tests.synthetic import planted_bags

J, K, B = 6, 7, 3
COSTS, BAG_COSTS = np.linspace(1, 2, J), np.array([3.0, 2, 4])
ALL = np.ones((B, J), dtype=bool)


def problem(seed):
    rng = np.random.default_rng(seed)
    votes = [rng.choice([-1.0, 1], (size, K), p=[0.6, 0.4]) for size in (3, 1, 2)]
    return rng.choice([-1.0, 1], (J, K), p=[0.3, 0.7]), as_bags(votes)


def written_out(margins, costs, votes, bag_costs, reduced):
    """Every variable by name, with a copy of each for every instance."""
    ks, js = range(margins.shape[1]), range(len(margins))
    prices = {("α", k): 1 for k in ks} | {("ξ", j): costs[j] for j in js}
    above = [({("α", k): margins[j, k] for k in ks} | {("ξ", j): 1}, 1) for j in js]
    equal = []
    for i, bag in enumerate(votes):
        prices["bag", i] = bag_costs[i]
        xs = [(i, x) for x in range(len(bag))]
        equal.append(({("η", x): 1 for x in xs}, 1))
        for name in [*(("α", k) for k in ks), *(("ξ", j) for j in js), ("bag", i)]:
            equal.append(({(name, x): 1 for x in xs} | {name: -1}, 0))
        for x, own in zip(xs, bag, strict=True):
            asked = [(margins[j], ("ξ", j)) for j in js if reduced[i, j]]
            for row, slack in [(own, ("bag", i)), *asked]:
                terms = {(("α", k), x): row[k] for k in ks}
                above.append((terms | {(slack, x): 1, ("η", x): -1}, 0))
    names = list(dict.fromkeys(name for terms, _ in above + equal for name in terms))

    def dense(rows):
        matrix = [[terms.get(name, 0) for name in names] for terms, _ in rows]
        return np.array(matrix), np.array([side for _, side in rows])

    (A, b), prices = dense(above), [prices.get(name, 0) for name in names]
    return linprog(prices, -A, -b, *dense(equal)).fun


def brute_force(margins, votes):
    """The disjunctive programme: the best over every choice of one instance a bag."""
    prices = np.r_[np.ones(K), COSTS, BAG_COSTS]
    rows = (np.hstack([np.vstack([margins, *one]), np.eye(J + B)]) for one in product(*votes))
    return min(linprog(prices, -A, -np.ones(J + B)).fun for A in rows)


@pytest.mark.parametrize("seed", range(8))
def test_the_relaxation_is_the_one_written_out(seed):
    margins, votes = problem(seed)
    for reduced in (~ALL, np.random.default_rng(seed).random(ALL.shape) < 0.4, ALL):
        given = margins, COSTS, votes, BAG_COSTS, reduced
        found = solve_hulls(*given)
        assert found.objective == pytest.approx(written_out(*given))
        assert (found.violations[reduced] < 1e-7).all()


def test_reductions_raise_the_bound_towards_the_disjunctive_optimum():
    bounds = []
    for margins, votes in map(problem, range(8)):
        loose, tight = (solve_hulls(margins, COSTS, votes, BAG_COSTS, r) for r in (~ALL, ALL))
        bounds.append([loose.objective, tight.objective, brute_force(margins, votes)])
    rises = np.diff(bounds)
    assert (rises > -1e-7).all()
    assert rises[:, 0].max() > 0.1


@pytest.mark.parametrize("seed", range(4))
def test_without_reductions_a_bag_is_one_example_with_the_best_votes(seed):
    margins, votes = problem(seed)
    rows = np.vstack([margins, *(bag.max(axis=0) for bag in votes)])
    costs = np.append(COSTS, BAG_COSTS)
    alphas, _ = solve_margins(rows, costs)
    objective = alphas.sum() + costs @ (1 - rows @ alphas).clip(min=0)
    assert objective == pytest.approx(written_out(margins, COSTS, votes, BAG_COSTS, ~ALL))


def spied(monkeypatch):
    calls = []

    def solve(*given):
        calls.append((*given[:-1], given[-1].copy(), solve_hulls(*given)))
        return calls[-1][-1]

    monkeypatch.setattr(dpboost, "solve_hulls", solve)
    return calls


def test_given_enough_rounds_it_solves_the_programme_with_every_reduction(monkeypatch):
    calls, rng = spied(monkeypatch), np.random.default_rng(0)
    DPBoost(C=5.0, n_estimators=1, n_rounds=99).fit(list(rng.normal(size=(8, 3, 2))), [0, 1] * 4)
    *given, reduced, found = calls[-1]
    assert 0 < reduced.mean() < 1
    assert given[0].shape[1] > calls[0][0].shape[1]
    assert found.objective == pytest.approx(written_out(*given, np.ones_like(reduced)))


def test_the_limits_bound_the_programme(monkeypatch):
    calls = spied(monkeypatch)
    limits = {"max_positives": 5, "max_negatives": 30, "bag_size": 2, "n_reductions": 1}
    bags = list(np.random.default_rng(0).normal(size=(40, 9, 3)))
    DPBoost(C=5.0, n_estimators=6, n_rounds=2, **limits).fit(bags, [0, 1] * 20)
    margins, _, votes, _, reduced, _ = calls[-1]
    assert (len(calls), len(margins), votes.sizes.tolist()) == (3, 30, [2] * 5)
    assert margins.shape[1] <= 2 + 6 + 2
    assert reduced.sum(axis=1).max() == 2


def test_the_threshold_has_the_lightest_errors():
    scores, y = np.array([-3.0, -2, -1, 0, 5]), np.array([0, 1, 0, 1, 1])
    assert dpboost._best_threshold(scores, y, np.array([1, 2, 1, 1, 1])) == -2.5
    assert dpboost._best_threshold(scores, y, np.array([1, 1, 2, 1, 1])) == -0.5


@pytest.mark.parametrize("options", [{}, {"n_rounds": 0}])
def test_it_finds_one_instance_among_dozens(options):
    model = DPBoost(**options).fit(*planted_bags(30, sizes=(50, 80), seed=2)[:2])
    assert model.score(*planted_bags(30, sizes=(50, 80), seed=1)[:2]) >= 0.9
