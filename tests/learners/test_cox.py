import json

import numpy as np
import pytest

from miltool import Cox
from tests.survival_cases import ALPHAS, DESIGNS, RECORDED, case
from tests.synthetic import follow_up

ORACLE = json.loads(RECORDED.read_text())


@pytest.mark.parametrize("name", DESIGNS)
def test_a_ridge_fit_is_scikit_survivals(name):
    X, y, _, _ = case(name)
    for alpha, expected in zip(ALPHAS, ORACLE[name]["ridge"], strict=True):
        np.testing.assert_allclose(Cox(alpha, False).fit(X, y).coef_, expected, atol=1e-5)


@pytest.mark.parametrize("name", DESIGNS)
def test_a_weighted_fit_is_that_of_lifelines(name):
    X, y, _, weights = case(name)
    fitted = Cox(alpha=0).fit(X[:, :2], y, weights)
    np.testing.assert_allclose(fitted.coef_, ORACLE[name]["weighted"], atol=1e-5)


def test_risks_ignore_units_constants_and_rows_without_weight():
    X, y, _, _ = case("many ties")
    other = np.column_stack([X * [1e-9, 1, 1e9, 1] + [0, 1e6, 0, 0], np.full(len(X), 0.1)])
    more = Cox().fit(np.vstack([other, -other]), np.tile(y, 2), np.repeat([1, 0], len(y)))
    np.testing.assert_allclose(more.predict(other), Cox().fit(X, y).predict(X), atol=1e-5)
    assert more.predict(other).mean() == pytest.approx(0, abs=1e-8)
    assert not Cox().fit(np.ones((len(y), 2)), y).coef_.any()


def test_the_penalty_is_weak_on_signal_and_strong_on_copies_of_noise_in_groups():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(60, 40))
    assert Cox().fit(X[:, :2], follow_up(2 * X[:, 0], rng)).coef_[0] > 1.4
    y, groups = follow_up(np.zeros(60), rng).repeat(3), np.arange(60).repeat(3)
    apart, together = (Cox().fit(X[groups], y, groups=one).alpha_ for one in (None, groups))
    assert together > 30 * apart
