import numpy as np
import pytest
from scipy import stats
from sklearn import metrics

from miltool.core.metrics import Predictions
from miltool.core.scores import scores_to_proba
from miltool.core.survival import survival_records
from miltool.core.tasks import CLASSIFICATION, REGRESSION, SURVIVAL
from miltool.models.intervals import bootstrap_intervals, confusion_matrix

RANDOM = np.random.default_rng(0)
Y = RANDOM.integers(2, size=300)
SCORES = Y - 0.5 + RANDOM.normal(size=300)


def test_intervals_agree_with_scipys_bootstrap():
    def mae(y, predicted, axis):
        return np.abs(y - predicted).mean(axis)

    ours = bootstrap_intervals(REGRESSION, ["mae"], Predictions(Y, SCORES))["mae"]
    theirs = stats.bootstrap((Y, SCORES), mae, paired=True, method="percentile", rng=0)
    assert ours.value == pytest.approx(metrics.mean_absolute_error(Y, SCORES))
    assert ours[1:] == pytest.approx(theirs.confidence_interval, abs=0.007)


def test_copies_within_a_group_do_not_narrow_the_interval():
    plain = bootstrap_intervals(CLASSIFICATION, ["accuracy"], Predictions(Y, SCORES))
    copied = Y.repeat(4), SCORES.repeat(4)
    assert (
        bootstrap_intervals(
            CLASSIFICATION, ["accuracy"], Predictions(*copied, groups=np.arange(300).repeat(4))
        )
        == plain
    )
    assert (
        bootstrap_intervals(CLASSIFICATION, ["accuracy"], Predictions(*copied))["accuracy"].low
        > plain["accuracy"].low + 1
    )


def test_instances_are_drawn_with_their_bags():
    instances = {"instance_truth": Y.repeat(2) * 1.0, "instance_scores": SCORES.repeat(2)}
    both = bootstrap_intervals(
        CLASSIFICATION,
        ["auc", "instance_auc"],
        Predictions(Y, SCORES, sizes=[2] * 300, **instances),
    )
    assert both["auc"].value == pytest.approx(100 * metrics.roc_auc_score(Y, SCORES))
    assert both["instance_auc"] == pytest.approx(both["auc"])


def test_what_the_data_cannot_give_is_nan():
    found = bootstrap_intervals(
        CLASSIFICATION, ["accuracy", "brier"], Predictions(Y, SCORES, groups=np.zeros(300))
    )
    assert np.isnan(found["brier"]).all()
    assert np.isnan(found["accuracy"]).tolist() == [False, True, True]


def test_the_confusion_matrix_is_scikit_learns():
    labels, said, classes = list("aabbb"), list("acbab"), list("dcba")
    expected = metrics.confusion_matrix(labels, said, labels=classes)
    assert confusion_matrix(labels, said, classes).to_numpy().tolist() == expected.tolist()


def test_a_calibration_slope_that_hangs_on_one_bag_has_a_wide_interval():
    log_odds = np.r_[np.linspace(-6, -1, 25), np.linspace(1, 6, 25)]
    y_true = np.r_[1, np.zeros(24, int), np.ones(25, int)]
    predictions = Predictions(y_true, log_odds, scores_to_proba(log_odds))
    found = bootstrap_intervals(CLASSIFICATION, ["calibration_slope"], predictions)
    value, _, high = found["calibration_slope"]
    assert high > value + 0.4  # a third of the resamples lack that bag, and have no slope at all


def test_a_brier_score_at_a_time_on_few_bags_is_as_wide_as_students_interval():
    rng = np.random.default_rng(0)
    time, survival = rng.exponential(size=12), rng.uniform(size=12)
    y = survival_records(np.ones(12, bool), time)
    predictions = Predictions(y, -survival, survival={0.7: survival})
    ours = bootstrap_intervals(SURVIVAL, ["brier_0.7"], predictions)["brier_0.7"]
    errors = np.square((time > 0.7) - survival)
    low, high = stats.t.interval(0.95, 11, errors.mean(), stats.sem(errors))
    assert ours.high - ours.low == pytest.approx(high - low, rel=0.06)


def slope_interval(y, scores, **more):
    predictions = Predictions(y, scores, scores_to_proba(scores), **more)
    return bootstrap_intervals(CLASSIFICATION, ["calibration_slope"], predictions)[
        "calibration_slope"
    ]


def test_a_resampled_slope_over_folds_has_an_interval_that_reaches_up_to_0():
    assert slope_interval(Y, -SCORES).high < 0
    assert slope_interval(Y, -SCORES, folds=np.arange(300) // 3).high == 0


def test_copies_within_a_group_do_not_narrow_the_interval_of_a_slope():
    y, scores, groups = Y[:30], SCORES[:30], np.arange(30)
    copied = slope_interval(y.repeat(4), scores.repeat(4), groups=groups.repeat(4))
    assert copied.low == pytest.approx(slope_interval(y, scores).low, abs=0.15)
