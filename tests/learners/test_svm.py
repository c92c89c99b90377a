import numpy as np
import pytest
from sklearn.preprocessing import minmax_scale
from sklearn.svm import SVC

from miltool import SVM
from miltool.learners import svm


@pytest.mark.parametrize("logistic_model", [False, True])
def test_on_many_rows_the_linear_solver_gives_the_exact_ones_margins(logistic_model, monkeypatch):
    rng = np.random.default_rng(0)
    y = 1 * (rng.random(3100) < 0.3)
    X, weights = 50 + rng.normal(size=(3100, 5)) + y[:, None], rng.uniform(0.5, 2, 3100)
    exact = SVC(kernel="linear", C=2, tol=1e-6).fit(minmax_scale(X), y, weights)
    monkeypatch.setattr(svm, "SVC", None)
    model = SVM(C=2, logistic_model=logistic_model).fit(X, y, weights)
    np.testing.assert_allclose(model._margins(X), exact.decision_function(minmax_scale(X)), 0, 0.05)
    assert model.score(X, y) > 0.85


def test_the_linear_kernel_has_no_limit():
    X = np.random.default_rng(0).normal(size=(60_000, 2))
    assert SVM().fit(X, X[:, 0] > 1).score(X, X[:, 0] > 1) > 0.99


@pytest.mark.filterwarnings("error")
def test_a_solver_that_does_not_settle_gets_wekas_tolerance(monkeypatch):
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(100, 20)), np.arange(100) % 2
    monkeypatch.setattr(svm, "_MAX_STEPS_A_ROW", 1)
    loose = SVC(kernel="linear", C=50).fit(minmax_scale(X), y).decision_function(minmax_scale(X))
    np.testing.assert_allclose(SVM(C=50).fit(X, y).decision_function(X), loose, atol=0.01)
