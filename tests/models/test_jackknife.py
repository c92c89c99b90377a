import numpy as np
import pytest
from scipy import stats

from miltool.core.metrics import Predictions, scaled_metrics
from miltool.models.jackknife import jackknife_metrics, paired_test, standard_error


def paired(name, first, second):
    gaps = (jackknife_metrics([name], first) - jackknife_metrics([name], second))[:, 0]
    difference = scaled_metrics([name], first)[0] - scaled_metrics([name], second)[0]
    return paired_test(name, difference, gaps, first, second, 0.05)


def two_methods(seed, n=120):
    random = np.random.default_rng(seed)
    y, common = (random.random(n) < 0.4) * 1, random.normal(size=n)
    return y, *(gain * (y - 0.5) + common + random.normal(size=n) for gain in (2.2, 1.2))


def delong(y, first, second):
    """The difference in AUC and its standard error, by the formulas of DeLong et al. (1988)."""
    wins = [np.sign(s[y == 1, None] - s[y == 0]) / 2 + 0.5 for s in (first, second)]
    gaps = wins[0] - wins[1]
    parts = gaps.mean(axis=1), gaps.mean(axis=0)
    return gaps.mean(), np.sqrt(sum(part.var(ddof=1) / len(part) for part in parts))


@pytest.mark.parametrize("seed", range(4))
def test_on_auc_it_is_delongs_test(seed):
    y, first, second = two_methods(seed)
    first = first.round(seed)  # with ties
    gap, error = delong(y, first, second)
    ours = paired("auc", Predictions(y, first), Predictions(y, second))
    assert ours.difference == pytest.approx(100 * gap)
    assert ours.high - ours.low == pytest.approx(2 * 196 * error, rel=0.025)
    assert ours.p == pytest.approx(2 * stats.norm.sf(abs(gap) / error), abs=0.008)


@pytest.mark.parametrize("name", ["mae", "accuracy"])
def test_on_a_mean_it_is_scipys_paired_t_test(name):
    y, *said = two_methods(0)
    losses = [np.abs(y - one) if name == "mae" else 100.0 * ((one > 0) == y) for one in said]
    ours, theirs = paired(name, *(Predictions(y, one) for one in said)), stats.ttest_rel(*losses)
    assert ours[1:] == pytest.approx((*theirs.confidence_interval(), theirs.pvalue))


def test_four_bags_that_differ_get_the_sign_tests_p_and_an_interval_that_holds_0():
    y = np.arange(30) % 2
    worse = np.where(np.arange(30) < 4, 0.5 - y, y - 0.5)
    found = paired("accuracy", Predictions(y, y - 0.5), Predictions(y, worse))
    assert found.p == pytest.approx(stats.binomtest(4, 4).pvalue)
    assert found.low < 0


def test_copies_within_a_group_add_no_certainty():
    y, *said = two_methods(1, 40)
    copied = (
        Predictions(y.repeat(3), one.repeat(3), groups=np.arange(40).repeat(3)) for one in said
    )
    assert paired("auc", *copied) == pytest.approx(
        paired("auc", *(Predictions(y, s) for s in said))
    )


def test_many_bags_are_left_out_in_parts_with_about_the_same_error():
    errors = np.random.default_rng(0).exponential(size=3000)
    left_out = jackknife_metrics(["mae"], Predictions(0 * errors, errors))
    assert len(left_out) == 1000
    assert standard_error(left_out) == pytest.approx(stats.sem(errors), rel=0.07)
