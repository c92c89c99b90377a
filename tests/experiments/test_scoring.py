"""From folds to figures, against scikit-learn and SciPy."""

import json

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn import metrics

import miltool
from tests.synthetic import planted_bags

BAGS, Y, _ = planted_bags(n_bags=40, shift=2)
SKEWED = np.exp([bag[:, 0].max() for bag in BAGS])
METHODS = {"good": "{type: statistics, estimator: ridge}", "poor": "{type: ridge, alpha: 1e4}"}
pytestmark = pytest.mark.filterwarnings("ignore:.*(single-instance|shares)")
REFERENCES = {"r2": metrics.r2_score, "rmse": metrics.root_mean_squared_error}


@pytest.fixture(scope="module")
def regression(tmp_path_factory):
    folder = tmp_path_factory.mktemp("regression")
    miltool.compare((BAGS, SKEWED), METHODS, repeats=2, jobs=1).save(folder)
    return folder


@pytest.mark.parametrize("metric", REFERENCES)
def test_r2_and_rmse_are_pooled_over_each_repeat(regression, metric):
    results = miltool.load_results(regression)
    repeats = results.predictions.query("method == 'good'").groupby("repeat")
    pooled = [REFERENCES[metric](one["label"], one["prediction"]) for _, one in repeats]
    assert results.table(metric).loc["good", "data"] == pytest.approx(np.mean(pooled), abs=6e-5)
    assert results.folds.query("method == 'good'")[metric].tolist() == pytest.approx(
        np.repeat(pooled, 10)
    )
    deviation = pd.read_csv(regression / f"{metric}_std.csv").iloc[0, 1]
    assert deviation == pytest.approx(np.std(pooled, ddof=1), abs=6e-5)


def test_their_interval_and_test_are_by_the_jackknife_over_folds(regression, cli):
    def pseudo_values(method):
        def z(bags):
            return -np.log(1 - metrics.r2_score(bags["label"], bags["prediction"]))

        predictions = pd.read_csv(regression / "predictions.csv")
        for _, bags in predictions[predictions["method"] == method].groupby("repeat"):
            rests = np.array([z(bags[bags["fold"] != fold]) for fold in range(1, 11)])
            yield from z(bags) + 9 * (rests.mean() - rests)

    good, poor = (np.array([*pseudo_values(method)]) for method in METHODS)
    value, *ends = pd.read_csv(regression / "r2_interval.csv").iloc[0, 2:]
    reach = stats.t.ppf(0.975, 19) * good.std(ddof=1) * np.sqrt(1 / 20 + 1 / 9)
    expected = 1 - (1 - value) * np.exp([reach, -reach]) * [1, 37 / 40]
    assert ends == pytest.approx(expected, abs=5e-4)
    assert f"[{ends[0]:.4f}, {ends[1]:.4f}]" in (regression / "r2.md").read_text().replace("\\", "")
    ranked = json.loads(cli("rank", regression, "--metric", "r2", "--format", "json").stdout)
    t = stats.ttest_rel(good, poor).statistic / np.sqrt(2 + 20 / 9)  # `poor` is near chance
    assert ranked["differences"][0]["p"] == pytest.approx(2 * stats.t.sf(t, 9), rel=1e-4)
    assert ranked["differences"][0]["outcome"] == "loss"


def test_leave_one_out_has_them_too(tmp_path):
    data = miltool.from_frame(
        pd.DataFrame({"y": SKEWED, "x": np.log(SKEWED)}), bag="none", target="y", use="x"
    )
    miltool.run({"datasets": [data], "methods": ["ridge"], "cv": {"splitter": "loo"}}, jobs=1).save(
        tmp_path
    )
    value, low, high = pd.read_csv(tmp_path / "r2_interval.csv").iloc[0, 2:]
    assert low < value < high < 1


def test_each_fold_has_its_own_sizes():
    folds = miltool.compare((BAGS, Y), ["minb"], folds=3, repeats=1, jobs=1).folds
    assert folds["n_test"].tolist() == [14, 13, 13]
    assert folds["n_train"].tolist() == [26, 27, 27]


def test_the_bootstrap_on_a_test_file_keeps_groups_whole(tmp_path):
    def width(bags, y, groups=None):
        test = miltool.Bags(np.vstack(bags), list(map(len, bags)), groups=groups)
        miltool.compare((BAGS, Y), ["minb"], test=(test, y), jobs=1).save(tmp_path / str(len(y)))
        return np.ptp(pd.read_csv(tmp_path / str(len(y)) / "accuracy_interval.csv").iloc[0, 3:])

    new, y, _ = planted_bags(n_bags=60, shift=1, seed=1)
    assert width(new * 4, np.tile(y, 4), np.tile(np.arange(60), 4)) == width(new, y)


def test_with_three_classes_the_probability_is_the_predicted_ones():
    codes = np.arange(40) % 3
    new = planted_bags(n_bags=40, seed=7)[0]
    told = miltool.compare((BAGS, codes), ["minb"], test=(new, codes), jobs=1).predictions
    proba = miltool.MINB().fit(BAGS, codes).predict_proba(new)
    np.testing.assert_allclose(told["probability"], proba.max(axis=1))


def test_ten_folds_that_are_asked_for_are_not_the_default():
    few = BAGS[:12], Y[:12]
    with pytest.warns(miltool.MiltoolWarning, match="there are 6 folds"):
        miltool.compare(few, ["minb"], jobs=1, repeats=1)
    with pytest.raises(miltool.MiltoolError, match="too few for 10 folds"):
        miltool.compare(few, ["minb"], folds=10, repeats=1, jobs=1)
