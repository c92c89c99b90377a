"""The baseline hazard, against recorded answers and on awkward risks."""

import json

import numpy as np
import pytest

from miltool.core import baseline_hazard
from miltool.core.baseline_hazard import BaselineHazard
from miltool.core.errors import DataError
from miltool.core.survival import survival_records
from tests.survival_cases import DESIGNS, case
from tests.survival_curve_cases import NEW_RISKS, RECORDED, times_of, untied_case
from tests.synthetic import follow_up

ANSWERS = json.loads(RECORDED.read_text())
_, Y, RISKS, _ = case("no ties")


def fit(y, risks):
    return BaselineHazard.fit(y, risks, np.ones(len(y)))


@pytest.mark.parametrize("name", DESIGNS)
def test_curves_are_those_of_scikit_survival_and_with_weights_of_lifelines(name):
    y, risks, weights = untied_case(name)
    for key, hazard in {
        "plain": fit(y, risks),
        "weighted": BaselineHazard.fit(y, risks, weights),
    }.items():
        curves = hazard.survival(NEW_RISKS, times_of(y))
        np.testing.assert_allclose(curves, ANSWERS[name][key], atol=1e-6)


@pytest.mark.parametrize("name", DESIGNS)
def test_curves_of_tied_times_are_those_of_r(name):
    _, y, risks, weights = case(name)
    curves = BaselineHazard.fit(y, risks, weights).survival(NEW_RISKS, times_of(y))
    np.testing.assert_allclose(curves, ANSWERS[name]["tied"], atol=1e-6)


def test_times_in_whole_years_give_the_true_curves():
    rng = np.random.default_rng(0)
    hazards, lost = np.exp(rng.normal(size=4000) - 1), rng.integers(3, 11, 4000)
    years = np.ceil(rng.exponential(1 / hazards))
    hazard = fit(survival_records(years <= lost, np.minimum(years, lost)), np.log(hazards))
    errors = hazard.survival(np.log(hazards), [1, 3, 5]) - np.exp(-np.outer(hazards, [1, 3, 5]))
    assert np.abs(errors).mean() < 0.02


@pytest.mark.parametrize(("shift", "factor"), [(1e6, 1), (0, 1e-9), (-5, 1e12)])
def test_the_scale_of_the_risks_does_not_matter(shift, factor):
    moved, times = shift + factor * RISKS, times_of(Y)
    expected = fit(Y, RISKS).survival(RISKS, times)
    np.testing.assert_allclose(fit(Y, moved).survival(moved, times), expected, atol=1e-6)


@pytest.mark.parametrize("risks", [-RISKS, 0 * RISKS, 0.1 + 1e-17 * RISKS])
def test_reversed_or_constant_risks_give_the_curve_of_the_cohort(risks):
    hazard, y = fit(Y, risks), np.sort(Y, order="time")
    kaplan_meier = np.cumprod(1 - y.event / np.arange(len(y), 0, -1))
    assert hazard.slope == 0
    np.testing.assert_allclose(hazard.survival([9], y.time)[0, :50], kaplan_meier[:50], atol=0.02)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("n_bags", [2, 5000])
def test_risks_in_perfect_order_give_finite_curves(n_bags):
    risks = -np.arange(float(n_bags))
    hazard = fit(survival_records(np.ones(n_bags), 1 - risks), risks)
    curves = hazard.survival([-np.inf, 0, np.inf], [0, hazard.end])
    assert 0 < hazard.slope < np.inf
    np.testing.assert_array_equal(curves[[0, 2]], [[1, 1], [1, 0]])


def test_a_huge_cohort_keeps_few_steps_and_the_end_of_follow_up(monkeypatch):
    rng = np.random.default_rng(0)
    y = follow_up(risks := rng.normal(size=20_000), rng)
    y.time[y.time > 0] += rng.random(np.count_nonzero(y.time)) / 100  # and many ties stay at 0
    y[0] = False, 1000
    thinned, times = fit(y, risks), np.linspace(0, 3, 200)
    monkeypatch.setattr(baseline_hazard, "_MAX_STEPS", len(y))
    assert len(thinned.times) <= 1001
    assert thinned.end == 1000
    expected = fit(y, risks).survival([-1, 0, 1], times)
    np.testing.assert_allclose(thinned.survival([-1, 0, 1], times), expected, atol=0.005)


@pytest.mark.parametrize(
    ("time", "message"),
    [(7.5, "beyond .* ends at 7"), (-1, "from 0, not -1"), (np.nan, "not nan"), ("x", "numbers")],
)
def test_an_impossible_time_is_refused(time, message):
    hazard = fit(survival_records([1, 0], [3, 7]), np.zeros(2))
    with pytest.raises(DataError, match=message):
        hazard.survival([0], [1, time])
