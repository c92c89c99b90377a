"""The AUC and the Brier score at a time, against scikit-survival and their definitions."""

import json

import numpy as np
import pytest

from miltool.core.survival import survival_records
from miltool.core.time_metrics import auc_at, brier_at
from tests.survival_cases import DESIGNS, RECORDED, case, horizons, survival_by

ORACLE = json.loads(RECORDED.read_text())
pytestmark = pytest.mark.filterwarnings("error")


@pytest.mark.parametrize("name", DESIGNS)
def test_both_are_scikit_survivals(name):
    _, y, risks, _ = case(name)
    aucs = [auc_at(time, y, risks) for time in horizons(y)]
    briers = [brier_at(time, y, survival_by(time, y, risks)) for time in horizons(y)]
    np.testing.assert_allclose(aucs, ORACLE[name]["auc_at"], rtol=1e-13)
    np.testing.assert_allclose(briers, ORACLE[name]["brier_at"], rtol=1e-13)


def test_folds_limit_the_pairs_and_not_the_weights():
    y = survival_records([1, 0, 1, 0, 0, 0], [1, 2, 3, 9, 9, 9])  # the second case weighs 5 / 4
    risks, folds = np.array([2.0, 0, 5, 1, 5, 6]), np.array([0, 0, 2, 0, 2, 2])
    assert auc_at(4, y, risks, folds) == pytest.approx((1 + 1.25 * 0.5) / (1 + 1.25 * 2))
    assert auc_at(4, y, risks - 100 * folds, folds) == auc_at(4, y, risks, folds)
    assert np.isnan(auc_at(4, y, risks, np.array([0, 0, 0, 1, 1, 1])))


def test_follow_up_that_ends_at_the_time_is_as_good_as_a_longer_one():
    _, y, risks, _ = case("many ties")
    time, survival = 2, survival_by(2, y, risks)
    is_case = y.event & (y.time <= time)
    assert (y.time[is_case] == time).any()
    capped = survival_records(is_case, np.minimum(y.time, time))
    longer = survival_records(is_case, np.where(~is_case & (y.time >= time), time + 1, y.time))
    assert auc_at(time, capped, risks) == pytest.approx(auc_at(time, longer, risks))
    assert brier_at(time, capped, survival) == pytest.approx(brier_at(time, longer, survival))


def test_what_the_bags_cannot_tell_is_nan():
    y, values = survival_records([1, 0, 1], [2, 3, 4]), np.array([0.5, 0.5, 0.5])
    assert np.isnan([auc_at(1, y, values), auc_at(4, y, values), brier_at(5, y, values)]).all()
    assert np.isnan([auc_at(1, y[:0], values[:0]), brier_at(1, y[:0], values[:0])]).all()
    assert [brier_at(1, y, values), brier_at(4, y, values)] == pytest.approx([0.25, 0.25])


def test_the_order_of_the_bags_their_copies_and_the_unit_of_time_change_nothing():
    for rng in map(np.random.default_rng, range(100)):
        n = rng.integers(1, 15)
        y, values = survival_records(rng.random(n) < 0.6, rng.integers(5, size=n)), rng.random(n)
        time, order = rng.integers(5), rng.permutation(np.arange(n).repeat(2))
        days = survival_records(y["event"], 30 * y["time"])[order]
        for metric in auc_at, brier_at:
            value = metric(time, y, values)
            assert not np.isinf(value)
            np.testing.assert_allclose(metric(30 * time, days, values[order]), value)


def test_the_weights_undo_the_censoring():
    rng = np.random.default_rng(0)
    risks = rng.normal(size=20_000)
    seen, lost = rng.exponential(np.exp(-risks)), rng.exponential(1, len(risks))
    y = survival_records(seen <= lost, np.minimum(seen, lost))
    whole, survival = survival_records(True, seen), np.exp(-np.exp(risks))
    assert auc_at(1, y, risks) == pytest.approx(auc_at(1, whole, risks), abs=0.01)
    assert brier_at(1, y, survival) == pytest.approx(brier_at(1, whole, survival), abs=0.005)
    assert auc_at(1, y, rng.permutation(risks)) == pytest.approx(0.5, abs=0.02)
