import numpy as np
import pytest
from scipy.optimize import linprog
from sklearn.preprocessing import minmax_scale
from sklearn.svm import SVC

from miltool import SVM
from miltool.learners import svm


@pytest.mark.parametrize("n", [220, 1100])
@pytest.mark.parametrize("C", [1e-4, 1, 300])
@pytest.mark.parametrize(("noise", "cut"), [(0, 0), (0, 2), (1, 0), (1, 1)])
def test_on_many_rows_the_linear_kernel_gives_libsvms_margins(n, C, noise, cut, monkeypatch):
    rng = np.random.default_rng(0)
    X, weights = 50 + rng.normal(size=(n, 5)), rng.uniform(0.5, 2, n)
    y = X[:, 0] + noise * rng.normal(size=n) > 50 + cut
    X[:, 3], X[:, 4] = 7, X[:, 2]
    exact = SVC(kernel="linear", C=C, tol=1e-6).fit(minmax_scale(X), y, weights)
    monkeypatch.setattr(svm, "SVC", None)
    margins = SVM(C=C).fit(X, y, weights).decision_function(X)
    np.testing.assert_allclose(margins, exact.decision_function(minmax_scale(X)), 1e-3, 2e-3)


def test_the_linear_kernel_has_no_limit():
    X = np.random.default_rng(0).normal(size=(60_000, 2))
    assert SVM(logistic_model=True).fit(X, X[:, 0] > 1).score(X, X[:, 0] > 1) > 0.99


@pytest.mark.filterwarnings("error")
def test_a_solver_that_does_not_settle_gets_wekas_tolerance(monkeypatch):
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(100, 20)), np.arange(100) % 2
    monkeypatch.setattr(svm, "_MAX_STEPS_PER_ROW", 1)
    loose = SVC(kernel="linear", C=50).fit(minmax_scale(X), y).decision_function(minmax_scale(X))
    np.testing.assert_allclose(SVM(C=50).fit(X, y).decision_function(X), loose, atol=0.01)


def margins_of_least_hinge_loss(X, y):
    """Solve the SVM of infinite cost as a linear programme in the slope, bias and slacks."""
    n_rows, design = len(X), np.column_stack([X, np.ones(len(X))])
    constraints = np.hstack([np.where(y, -1, 1)[:, None] * design, -np.eye(n_rows)])
    costs, bounds = np.r_[0, 0, np.ones(n_rows)], [(None, None)] * 2 + [(0, None)] * n_rows
    return design @ linprog(costs, constraints, -np.ones(n_rows), bounds=bounds).x[:2]


def test_a_huge_cost_on_repeated_columns_gives_the_margins_of_one_column():
    for seed in range(20):
        rng = np.random.default_rng(seed)
        X = rng.normal(size=(300, 1))
        y = X[:, 0] + rng.normal(size=300) > 0
        margins = SVM(C=1e9).fit(X.repeat(30, axis=1), y).decision_function(X.repeat(30, axis=1))
        np.testing.assert_allclose(margins, margins_of_least_hinge_loss(X, y), 0.05, 0.05)
