import numpy as np
import pytest
from scipy.optimize import OptimizeResult, linprog

from miltool.numeric import linear_programmes
from miltool.numeric.one_norm_svm import OneNormSVM


def problem(shape, seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=shape)
    signs = np.where(X[:, 1] + rng.normal(size=len(X)) > 0.5, 1.0, -1.0)
    return X, signs, rng.uniform(0.1, 1, len(X))


def assert_optimal(svm, X, costs):
    signs = svm.signs
    w, b = svm.fit(X, costs)
    signed = np.column_stack([X, -X, np.ones(len(X)), -np.ones(len(X))]) * signs[:, None]
    primal = linprog(
        np.concatenate([np.ones(2 * X.shape[1]), [0, 0], costs]),
        A_ub=-np.hstack([signed, np.eye(len(X))]),
        b_ub=-np.ones(len(X)),
    )
    objective = np.abs(w).sum() + costs @ np.maximum(0, 1 - signs * (X @ w + b))
    assert objective == pytest.approx(primal.fun, rel=1e-6)


@pytest.mark.parametrize("shape", [(40, 400), (500, 8)], ids=["wide", "tall"])
def test_working_sets_reach_the_optimum_of_the_whole_primal(shape):
    X, signs, costs = problem(shape, seed=0)
    svm = OneNormSVM(signs)
    assert_optimal(svm, X, costs)
    assert_optimal(svm, X + problem(shape, seed=1)[0], costs[::-1])


def test_the_interior_point_method_takes_over_when_the_simplex_gives_up(monkeypatch):
    def without_simplex(*arguments, method, **options):
        if method == "highs-ds":
            return OptimizeResult(success=False)
        return linprog(*arguments, method=method, **options)

    monkeypatch.setattr(linear_programmes, "linprog", without_simplex)
    X, signs, costs = problem((60, 20), seed=2)
    assert_optimal(OneNormSVM(signs), X, costs)
