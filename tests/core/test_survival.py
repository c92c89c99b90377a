"""The concordance and Cox's loss, against recorded oracles and their definitions."""

import json
from functools import partial

import numpy as np
import pytest
from scipy.optimize import approx_fprime

import miltool
from miltool.core.survival import RiskSets, concordance, survival_records
from miltool.core.tasks import SURVIVAL
from tests.survival_cases import DESIGNS, RECORDED, case

ORACLE = json.loads(RECORDED.read_text())


def drawn(seed):
    rng = np.random.default_rng(seed)
    n = rng.integers(2, 40)
    return survival_records(
        rng.random(n) < rng.random(), rng.integers(rng.integers(1, 30), size=n)
    ), rng


@pytest.mark.parametrize("name", DESIGNS)
def test_the_concordance_is_scikit_survivals(name):
    _, y, risks, _ = case(name)
    assert concordance(y, risks) == pytest.approx(ORACLE[name]["concordance"], abs=1e-14)


def test_the_concordance_counts_every_pair_once_and_a_flaw_means_there_is_none():
    for y, rng in map(drawn, range(200)):
        risks = rng.integers(5, size=len(y))
        pairs = [
            (1 + np.sign(risks[i] - risks[j])) / 2
            for i in np.flatnonzero(y["event"])
            for j, (event, time) in enumerate(y.tolist())
            if time > y["time"][i] or (time == y["time"][i] and not event)
        ]
        np.testing.assert_allclose(concordance(y, risks), np.mean(pairs or np.nan))
        assert bool(SURVIVAL.outcome_problem(y)) == (not pairs)


def test_the_slopes_are_those_of_the_loss_which_is_0_for_equal_risks():
    for y, rng in map(drawn, range(30)):
        weights, risks = rng.uniform(0.5, 2, len(y)), rng.normal(size=len(y))
        sets = RiskSets(y, weights)
        numeric = approx_fprime(risks, lambda one, sets=sets: sets.loss(one)[0], 1e-7)
        np.testing.assert_allclose(weights * sets.loss(risks)[1], numeric, atol=1e-4)
        assert sets.loss(np.full(len(y), 7.0))[0] == pytest.approx(0)
        assert np.isfinite(np.hstack(sets.loss(1e4 * risks))).all()


def test_the_information_and_the_score_residuals_are_slopes_of_the_gradient():
    for y, rng in map(drawn, range(30)):
        weights, rows, coefs = rng.uniform(0.5, 2, len(y)), rng.normal(size=(len(y), 2)), np.ones(2)

        def gradient(coefs, weights, y=y, rows=rows):
            return (weights * RiskSets(y, weights).loss(rows @ coefs)[1]) @ rows

        sets, risks = RiskSets(y, weights), rows @ coefs
        by_coefs = approx_fprime(coefs, gradient, 1e-7, weights)
        by_weights = approx_fprime(weights, partial(gradient, coefs), 1e-7)
        np.testing.assert_allclose(sets.information(rows, risks), by_coefs, atol=1e-4)
        np.testing.assert_allclose(sets.score_residuals(rows, risks), -by_weights.T, atol=1e-4)


def test_residuals_are_events_less_the_nelson_aalen_hazard():
    residuals = RiskSets(survival_records([1, 0, 1, 0], [1, 2, 3, 4]), np.ones(4)).residuals()
    np.testing.assert_allclose(residuals, [1 - 1 / 4, -1 / 4, 1 - 3 / 4, -3 / 4])


@pytest.mark.parametrize(
    ("columns", "names"),
    [
        (([True, False], [1, 0]), "Status,Days"),
        (([1, 0], [1.0, 0.0]), "dead,months"),
        (([1, 0], [True, False]), "months,dead"),
    ],
)
def test_records_may_have_any_names(columns, names):
    y = SURVIVAL.encode_outcome(np.rec.fromarrays(columns, names=names))[1]
    assert y.tolist() == [(True, 1), (False, 0)]


def test_a_field_that_may_mark_censoring_is_asked_about():
    with pytest.raises(miltool.MiltoolError, match="True in 'censored' may mean"):
        SURVIVAL.encode_outcome(np.rec.fromarrays([[True], [1]], names="censored,time"))


def test_a_time_that_comes_first_is_told_by_its_name():
    y = np.rec.fromarrays([[0, 1], [1, 0]], names="time,status")
    assert SURVIVAL.encode_outcome(y)[1].tolist() == [(True, 0), (False, 1)]


@pytest.mark.parametrize(
    ("y", "message"),
    [
        (np.rec.fromarrays([[1, 2], [5, 6]]), "event of bag 1 is '2'.*status == 2"),
        (np.rec.fromarrays([["dead", "alive"], [5, 6]]), "event of bag 0 is 'dead'"),
        (np.rec.fromarrays([[1, np.nan], [5, 6]]), "event of bag 1 is 'nan'"),
        (survival_records([1, 0], [5, -1]), "time of bag 1 is '-1.0'"),
        (survival_records([1, 0], [np.nan, 1]), "time of bag 0 is 'nan'"),
        (np.rec.fromarrays([[1, 0], np.array([5, 6], "M8[ns]")]), "holds dates"),
        (survival_records([0, 0], [5, 6]), "no training bag has an event"),
        (survival_records([1, 0, 0], [5, 6, 7]), "one record for each of 2 bags, not 3"),
        ([5.0, 6.0], "fromarrays"),
        ([(True, 5.0), (False, 6.0)], "fromarrays"),
    ],
)
def test_a_bad_y_is_named(y, message):
    with pytest.raises(miltool.MiltoolError, match=message):
        miltool.BagStatisticsSurvival().fit(np.ones((2, 1, 1)), y)


@pytest.mark.parametrize("kind", ["MInD", "MInDRegressor", "CCLLR"])
def test_other_tasks_refuse_records(kind):
    with pytest.raises(miltool.MiltoolError, match="y holds records of 'event', 'time'"):
        getattr(miltool, kind)().fit(np.ones((2, 1, 1)), survival_records([1, 0], [5, 6]))
