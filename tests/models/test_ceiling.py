import numpy as np
import pandas as pd
import pytest
from scipy import stats

import miltool
from miltool.core.metrics import METRICS, Predictions
from miltool.core.tasks import CLASSIFICATION
from miltool.models.intervals import bootstrap_intervals
from tests.synthetic import planted_bags

Y = np.arange(40) % 2


def accuracy(mistakes, **more):
    scores = np.where(np.arange(40) < mistakes, -1, 1) * (Y - 0.5)
    return bootstrap_intervals(CLASSIFICATION, ["accuracy"], Predictions(Y, scores, **more))[
        "accuracy"
    ]


@pytest.mark.parametrize("mistakes", [0, 1, 3])
def test_with_few_mistakes_the_low_end_is_wilsons(mistakes):
    wilson = stats.binomtest(40 - mistakes, 40).proportion_ci(method="wilson")
    assert accuracy(mistakes).low == pytest.approx(100 * wilson.low)
    assert accuracy(40 - mistakes).high == pytest.approx(100 - 100 * wilson.low)


def test_a_flawless_result_is_only_as_sure_as_its_groups_are_many():
    wilson = stats.binomtest(10, 10).proportion_ci(method="wilson")
    assert accuracy(0, groups=np.arange(40) // 4).low == pytest.approx(100 * wilson.low)


def test_a_rare_class_leaves_a_flawless_auc_unsure():
    rare = (np.arange(40) < 3).astype(int)
    even, uneven = (
        bootstrap_intervals(CLASSIFICATION, ["auc"], Predictions(y, y - 0.5))["auc"].low
        for y in (Y, rare)
    )
    assert uneven < 80 < even


def test_the_exact_coverage_of_an_accuracy_of_95_is_enough():
    covers = [accuracy(k).low <= 95 <= accuracy(k).high for k in range(9)]
    assert stats.binom.pmf(range(9), 40, 0.05) @ covers > 0.95


@pytest.mark.parametrize("scores", [Y - 0.5, 0.5 - Y, 0.0 * Y], ids=["right", "wrong", "constant"])
def test_no_interval_of_classes_is_a_point(scores):
    instances = {"instance_truth": 1.0 * Y, "instance_scores": scores, "sizes": [1] * 40}
    proba = np.column_stack([0.5 - scores, 0.5 + scores])
    found = bootstrap_intervals(
        CLASSIFICATION,
        [*CLASSIFICATION.metrics, "instance_auc"],
        Predictions(Y, scores, proba, **instances),
    )
    if not (scores > 0).any():
        assert np.isnan(found.pop("precision")).all()
    for name, (value, low, high) in found.items():
        assert low <= value <= high, name
        assert high - low > 0.05 * METRICS[name].scale, name


def test_flawless_folds_are_as_sure_as_their_bags_however_often_repeated(tmp_path):
    bags, y, _ = planted_bags(40, shift=9)
    names = ["accuracy", "balanced_accuracy", "auc", "f1"]
    miltool.compare((bags, y), ["minb"], repeats=3, jobs=1, metrics=names).save(tmp_path)
    low = 100 * stats.binomtest(40, 40).proportion_ci(method="wilson").low
    for name in names:
        row = pd.read_csv(tmp_path / f"{name}_interval.csv").iloc[0, 2:]
        assert row.tolist() == pytest.approx([100, low, 100], abs=0.006)


@pytest.mark.parametrize(
    ("name", "bags"), [("sensitivity", 4), ("specificity", 36), ("precision", 4)]
)
def test_a_flawless_share_has_wilsons_interval_on_the_bags_that_it_counts(name, bags):
    y = 1 * (np.arange(40) < 4)
    found = bootstrap_intervals(CLASSIFICATION, [name], Predictions(y, y - 0.5))[name]
    low = stats.binomtest(bags, bags).proportion_ci(method="wilson").low
    assert found == pytest.approx((100, 100 * low, 100))
