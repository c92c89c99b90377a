"""Cluster-robust errors and calibration, against lifelines, statsmodels and their definitions."""

import json

import numpy as np
import pytest
from scipy.special import expit

from miltool.core.regression_fits import (
    LogisticLikelihood,
    calibration_intercept,
    calibration_slope,
    fit_regression,
    sandwich_variances,
)
from miltool.core.survival import RiskSets
from tests.survival_cases import DESIGNS, RECORDED, cohort

ORACLE = json.loads(RECORDED.read_text())
pytestmark = pytest.mark.filterwarnings("error")


def calibration(y, p):
    y, proba = np.array(y), np.column_stack([1 - np.array(p), p])
    return [calibration_slope(y, proba), calibration_intercept(y, proba)]


# lifelines' robust errors differ where times tie; `test_survival.py` checks ours there.
@pytest.mark.parametrize(
    ("name", "kind"), [("no ties", "hazard"), ("no ties", "odds"), ("many ties", "odds")]
)
def test_robust_errors_are_those_of_lifelines_and_statsmodels(name, kind):
    y, classes, score, table, groups = cohort(name)
    rows = np.c_[score / score.std(ddof=1), table.age - 60, table.stage == "II", table.stage > "II"]
    likelihood = RiskSets(y, np.ones(len(y)))
    if kind == "odds":
        likelihood, rows = LogisticLikelihood(classes), np.c_[rows, np.ones(len(y))]
    variances = sandwich_variances(likelihood, rows, fit_regression(likelihood, rows), groups)
    np.testing.assert_allclose(variances[:4] ** 0.5, ORACLE[name][f"{kind}_errors"][1], rtol=1e-8)


@pytest.mark.parametrize("name", DESIGNS)
def test_calibration_is_that_of_statsmodels(name):
    _, classes, score, *_ = cohort(name)
    found = calibration(classes, expit(score + 0.5))
    np.testing.assert_allclose(found, ORACLE[name]["calibration"], rtol=1e-9)


def test_calibration_finds_how_the_log_odds_were_distorted():
    rng = np.random.default_rng(0)
    log_odds = rng.normal(size=20_000)
    y = (log_odds > rng.logistic(size=len(log_odds))).astype(int)
    assert calibration(y, expit(log_odds + 1)) == pytest.approx([1, -1], abs=0.05)
    assert calibration(y, expit(2 * log_odds)) == pytest.approx([0.5, 0], abs=0.05)
    assert calibration(y, expit(rng.permutation(log_odds)))[0] == pytest.approx(0, abs=0.05)
    assert calibration(y, expit(1e-6 * log_odds))[0] == pytest.approx(1e6, rel=0.05)


@pytest.mark.parametrize(
    "p", [[0.3] * 4, [0.1, 0.2, 0.8, 0.9], [0.9, 0.8, 0.2, 0.1], [0.1, 0.5, 0.5, 0.9], [0, 0, 1, 1]]
)
def test_there_is_no_slope_without_overlap_but_there_is_an_intercept(p):
    slope, intercept = calibration([0, 0, 1, 1], p)
    assert np.isnan(slope)
    assert np.isfinite(intercept)


def test_certain_probabilities_are_clipped():
    limit = np.log(1e15)
    assert calibration([0, 1], [0, 0])[1] == pytest.approx(limit)
    found = calibration([0, 0, 0, 1, 0, 1, 1, 1], np.float32([0, 0, 0, 0, 1, 1, 1, 1]))
    assert found[0] == pytest.approx(np.log(3) / limit)
    assert np.isfinite(found[1])


def test_calibration_needs_two_classes():
    y, thirds = np.array([0, 1, 0, 1]), np.full((4, 3), 1 / 3)
    assert np.isnan([calibration_slope(y, thirds), calibration_intercept(y, thirds)]).all()
    assert np.isnan([calibration([1, 1], [0.2, 0.7]), calibration([], [])]).all()
