import numpy as np
import pytest
from scipy.optimize import approx_fprime
from scipy.special import expit
from scipy.stats import norm

from miltool import APR, MILBoost
from miltool.core.inputs import as_bags
from miltool.methods.instance.apr import _discriminating_features, _grow_box
from miltool.methods.instance.milboost import _NoisyOrLikelihood
from tests.synthetic import planted_bags


def test_backfitting_takes_back_a_greedy_choice():
    # From 0 the nearest is −1, but once 3 is needed, 2 makes the smaller box.
    bags = as_bags([[[0.0]], [[-1.0], [2.0]], [[3.0], [9.0]]])
    assert _grow_box(bags, bags.instances.copy(), seed_row=0).ravel().tolist() == [0, 2, 3]


def test_a_feature_is_kept_if_it_shuts_out_by_the_margin_or_furthest():
    outside = np.array([[3, 2, 0, 0], [0, 2, 3, 0], [0.1, 0.2, 0, 0.5], [-1, -1, -1, -1]])
    assert _discriminating_features(outside, margin=1).tolist() == [1, 3]


def test_apr_finds_the_side_that_matters_and_expands_it_as_the_paper_says():
    keys = np.linspace(4, 5, 10)
    noise = np.random.default_rng(0).normal(size=(20, 2))
    bags = [[[key, a], [-20 - 9 * key, b]] for key, (a, b) in zip(keys, noise, strict=False)]
    bags += [[[-5, a], [15, b]] for a, b in noise[10:]]
    model = APR(tau=0.9, epsilon=0.1, n_seeds=1).fit(bags, np.arange(20) < 10)
    columns, lows, highs = model.box_
    assert columns.tolist() == [0]
    low, high = np.append(lows, highs) * model.scaler_.deviations[0] + model.scaler_.means[0]
    kernels = norm(keys, 0.5 / norm.ppf(0.95))
    assert [kernels.cdf(low).mean(), kernels.sf(high).mean()] == pytest.approx([0.05, 0.05])


def test_a_shared_scale_keeps_the_features_relative_sizes_in_any_unit():
    bags, y, _ = planted_bags(20)
    bags = as_bags(bags)

    def scores(units, **options):
        scaled = bags.with_instances(bags.instances * units)
        return APR(**options).fit(scaled, y).decision_function(scaled)

    uneven = np.array([1, 10, 100, 0.1, 3])
    np.testing.assert_allclose(scores(uneven), scores(1), atol=1e-8)
    shared = scores(uneven, scale="shared")
    np.testing.assert_allclose(scores(1000 * uneven, scale="shared"), shared, atol=1e-8)
    rows = bags.instances * uneven
    scaler = APR(scale="shared").fit(bags.with_instances(rows), y).scaler_
    np.testing.assert_allclose(scaler.transform(rows).var(axis=0), rows.var(0) / rows.var(0).mean())


def test_milboost_weights_instances_as_the_paper_does():
    bags, y, _ = planted_bags(6)
    bags = as_bags(bags)
    log_odds = bags.instances[:, 0] - 2
    p = 1 - bags.pool(np.multiply, 1 - expit(log_odds))
    likelihood = _NoisyOrLikelihood(bags, y, np.ones(6))
    loss, slopes = likelihood.loss(log_odds)
    assert loss == pytest.approx(-np.log(np.where(y, p, 1 - p)).sum())
    np.testing.assert_allclose(-slopes, bags.spread((y - p) / p) * expit(log_odds))
    numeric = approx_fprime(log_odds, lambda point: likelihood.loss(point)[0])
    np.testing.assert_allclose(slopes, numeric, atol=1e-5)


def test_milboost_finds_one_instance_among_hundreds():
    model = MILBoost(n_estimators=30).fit(*planted_bags(30, sizes=(200, 300))[:2])
    assert model.score(*planted_bags(30, sizes=(200, 300), seed=1)[:2]) >= 0.9
