"""One study: its table, a held-out site, subgroups, and paired tests."""

import json
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn import metrics

import miltool
from miltool.analysis.roc_curves import FPR_GRID, mean_curves
from miltool.api.results import run_of
from tests.synthetic import planted_bags, write_csv

pytestmark = pytest.mark.usefixtures("in_an_empty_folder")

LDA = {"type": "statistics", "estimator": "lda"}
METHODS = {"lda": LDA, "minb": "minb"}
SITES = np.array(list("AABBCC") * 20)


def sites(path="sites.csv", **more):
    """At site B the bags say nothing of their labels."""
    bags, y, _ = planted_bags(120, n_features=3, shift=3)
    noise = np.random.default_rng(5)
    bags = [
        noise.normal(size=bag.shape) if site == "B" else bag
        for bag, site in zip(bags, SITES, strict=True)
    ]
    return write_csv(path, bags, y, site=SITES, **more)


def compare(data, methods=METHODS, **options):
    return miltool.compare(data, methods, jobs=1, **{"repeats": 1} | options)


def test_a_run_on_one_data_set_prints_and_writes_one_table(cli):
    bags, *_ = planted_bags(30)
    write_csv("t.csv", bags, pki=[bag[:, 0].max() + bag[0, 1] / 3 for bag in bags])
    tuned = "{type: statistics, estimator: {type: ridge, alpha: {tune: [1, 9]}}}"
    options = "--target", "pki", "--folds", 3, "--repeats", 1, "--jobs", 1
    text = cli("compare", "t.csv", "--method", tuned, "--method", "mind", *options).stdout
    assert text.count("\nmethod ") == 1
    assert not any(word in text for word in ("rank", "average", "too few", "alpha=", "\n- "))
    folder, results = Path("results/compare"), miltool.load_results("results/compare")
    summary = pd.read_csv(folder / "summary.csv")
    assert list(summary) == ["method", "metric", "value", "low", "high"]
    assert list(results.summary()) == ["rmse", "mae", "r2", "spearman"]
    assert results.summary().to_numpy().ravel().tolist() == summary["value"].tolist()
    folds = results.folds.query("method == 'mind'")["mae"]
    reach = stats.t.ppf(0.975, 2) * folds.std() * (1 / 3 + 1 / 2) ** 0.5
    expected = [folds.mean(), max(folds.mean() - reach, 0), folds.mean() + reach]
    assert summary.iloc[5, 2:4].tolist() == pytest.approx(expected[:2], abs=1e-4)
    assert summary.iloc[5, 4] > expected[2]  # for the tail
    assert f"[{expected[1]:.4f}, {summary.iloc[5, 4]:.4f}]" in text
    assert results.to_latex("summary") == (folder / "summary.tex").read_text("utf-8")
    assert results.to_latex("summary").count(r"\begin{table}") == 1
    assert cli("rank", folder / "summary.csv").stdout.startswith(text)
    summary.to_csv("copy.csv", index=False)
    for file in ("copy.csv", folder / "differences.csv"):
        assert "name the run's folder" in cli("rank", file).stderr
    choices = pd.read_csv(folder / "choices.csv")
    assert choices["fold"].tolist() == [1, 2, 3]
    assert choices["choice"].str.contains("alpha=").all()


def test_figures_by_class_and_the_confusion_are_scikit_learns_on_the_predictions():
    random, y = np.random.default_rng(0), np.array(list("abc") * 15)
    bags = [random.normal("abc".index(label), 1.5, (3, 2)) for label in y]
    results = compare((bags, y), {"lda": LDA}, folds=3, repeats=2, metrics=["precision"], out=".")
    bags = pd.read_csv("compare/predictions.csv")
    assert (bags[["p_a", "p_b", "p_c"]].idxmax(axis=1) == "p_" + bags["prediction"]).all()
    truth = bags["label"], bags["prediction"]
    counts = metrics.confusion_matrix(*truth)
    assert pd.read_csv("compare/confusion.csv")["bags"].tolist() == counts.ravel().tolist()
    expected = np.transpose(metrics.precision_recall_fscore_support(*truth)) * [100, 100, 100, 0.5]
    np.testing.assert_allclose(
        results.by_class[["precision", "sensitivity", "f1", "bags"]], expected
    )
    pooled = [
        100 * metrics.precision_score(one["label"], one["prediction"], average="macro")
        for _, one in bags.groupby("repeat")
    ]
    value, low, high = results.summary(intervals=True).iloc[0, 2:]
    assert low < value == pytest.approx(np.mean(pooled), abs=0.005)
    assert value < high


def test_folds_too_small_to_score_still_give_intervals_and_a_test():
    write_csv("few.csv", *planted_bags(16, shift=2)[:2])
    config = {"datasets": ["few.csv"], "cv": {"splitter": "loo"}, "methods": METHODS}
    results = miltool.run(config | {"metrics": ["accuracy"]}, jobs=1)
    assert results.summary(intervals=True).eval("low < value < high").all()
    assert len(results.tests()["differences"]) == 1


def test_a_holdout_is_a_test_file_in_compare_fit_and_evaluate(cli, few_resamples):
    table = pd.read_csv(sites())
    table[table["site"] != "C"].drop(columns="site").to_csv("train.csv", index=False)
    table[table["site"] == "C"].drop(columns="site").to_csv("test.csv", index=False)
    held = compare("sites.csv", {"lda": LDA}, holdout="site=c", out=".")
    expected = compare("train.csv", {"lda": LDA}, test="test.csv").summary(intervals=True)
    assert held.summary(intervals=True).equals(expected)
    assert repr(held).startswith("site=C (trained on sites): 40 test bags, 80 training bags")
    assert miltool.run("compare/compare.yaml", out=".", jobs=1).summary().equals(held.summary())
    assert (
        "on 80 bags with 3 "
        in cli("fit", "sites.csv", "--method", LDA, "--holdout", "site=C", "-o", "m").stdout
    )
    judged = cli("evaluate", "m", "sites.csv", "--holdout", "site=C", "--json")
    assert judged.stderr == ""
    auc = [*json.loads(judged.stdout)["metrics"]["auc"].values()]
    assert auc == pytest.approx(expected.iloc[2, 2:].tolist(), abs=0.005)
    assert miltool.select("sites.csv", holdout={"site": "C"}).equals(miltool.select("train.csv"))


@pytest.mark.parametrize(
    ("options", "problem"),
    [
        ({"holdout": "site"}, "write a column and its value"),
        ({"holdout": "site=D"}, "Choose from 'A', 'B', 'C'"),
        ({"holdout": "site=A,B"}, "For several values, repeat"),
        ({"holdout": "sight=A"}, "no column 'sight'"),
        ({"holdout": {"site": ["A", "B", "C"]}}, "leaves no bag"),
        ({"holdout": ["site=A", "label=1"]}, "only of one column"),
        ({"holdout": "site=A", "test": "sites.csv"}, "each name a test set"),
        ({"subgroup": "bag"}, "120 values, and the limit is 50"),
        ({"stratify": "f0"}, "a bag can have only one"),
    ],
)
def test_a_wrong_column_or_value_is_refused_before_any_fit(options, problem, fits):
    with pytest.raises(miltool.MiltoolError, match=problem):
        compare(sites(), **options)
    assert not fits


@pytest.mark.parametrize("column", ["site", "age"])
@pytest.mark.parametrize("group", [None, "patient"])
def test_stratify_balances_the_folds_on_the_column_and_the_class(column, group):
    ages = np.random.default_rng(0).permutation(120)
    sites(age=ages, patient=np.arange(120) // 2)
    options = {"group": group} if group else {"ignore": "patient"}
    with warnings.catch_warnings(action="ignore"):
        bags = compare("sites.csv", ["minb"], folds=4, stratify=column, **options).predictions
    own = bags["bag"].str[1:].astype(int)
    kinds = SITES[own] if column == "site" else ages[own] // 24
    assert np.ptp(pd.crosstab(bags["fold"], bags["label"]).to_numpy()) <= 1
    assert np.ptp(pd.crosstab(bags["fold"], kinds).to_numpy()) <= (2 if group is None else 4)
    assert group is None or bags.groupby("group")["fold"].nunique().max() == 1


def test_subgroups_have_their_own_figures_and_only_the_bad_one_is_named():
    sites(sex=["F"] * 58 + ["M"] * 58 + [""] * 4)
    config = {"datasets": ["sites.csv"], "cv": {"folds": 3, "repeats": 2}, "methods": {"lda": LDA}}
    with pytest.warns(miltool.MiltoolWarning) as caught:
        results = miltool.run(
            config | {"subgroup": ["site", "sex"], "metrics": ["auc"]}, ".", jobs=1
        )
    assert [str(one.message).split(":")[1] for one in caught] == [
        " the bags with site=B fare clearly worse than the rest"
    ]
    found = pd.read_csv("experiment/subgroups.csv")
    assert ",".join(found) == "method,dataset,column,level,bags,metric,value,low,high"
    assert found["level"].tolist() == ["A", "B", "C", "(missing)", "F", "M"]
    bags = results.predictions
    at_b = bags[SITES[bags["bag"].str[1:].astype(int)] == "B"].astype({"label": int})
    pairs = at_b.merge(at_b, on=["repeat", "fold"]).query("label_x > label_y")
    auc = 100 * (pairs["score_x"] > pairs["score_y"]).groupby(pairs["repeat"]).mean().mean()
    assert found.loc[1, ["bags", "value"]].tolist() == pytest.approx([40, auc])
    assert found.loc[1, "low"] < 50 < found.loc[1, "high"] < found.loc[0, "value"]
    assert "site=B fare" in repr(miltool.load_results("experiment"))


def test_evaluate_takes_subgroups_from_a_second_table_or_from_a_feature(cli, few_resamples):
    bags, y, _ = planted_bags(40, n_features=3, shift=3, seed=1)
    miltool.fit(write_csv("train.csv", bags, y, "t", site=list("AABB") * 10), "minb").save("m")
    table = pd.read_csv(sites())
    table[["bag", "label"]].assign(centre=table["site"]).drop_duplicates().to_csv(
        "sheet.csv", index=False
    )
    with warnings.catch_warnings(action="ignore"):
        own = miltool.Model.load("m").evaluate("sites.csv", subgroup="site").subgroups
    done = cli(
        "evaluate", "m", "sites.csv", "--labels", "sheet.csv", "--subgroup", "centre", "--json"
    )
    assert "centre=B fare clearly worse" in done.stderr
    assert pd.DataFrame(json.loads(done.stdout)["subgroups"]).equals(own.assign(column="centre"))


def corrected_t(gaps, ratio):
    error = gaps.std(ddof=1) * (1 / len(gaps) + ratio) ** 0.5
    low, high = stats.t.interval(0.95, len(gaps) - 1, gaps.mean(), error)
    return [gaps.mean(), low, high, 2 * stats.t.sf(abs(gaps.mean()) / error, len(gaps) - 1)]


def test_a_config_with_select_is_tested_against_the_one_without(cli):
    write_csv("a.csv", *planted_bags(40, shift=1.5)[:2])
    methods = {"minb": "minb", "object": miltool.MINB(), "exempt": {"type": "minb", "select": None}}
    config = {"datasets": ["a.csv"], "cv": {"folds": 4}, "metrics": ["auc"], "methods": methods}
    old = miltool.run(config | {"name": "old"}, "runs", jobs=1)
    new = miltool.run(config | {"name": "new", "select": {"k": 1}}, "runs", jobs=1)
    alone = compare("a.csv", [{"type": "minb", "select": {"k": 1}}], folds=4, metrics="auc")
    assert new.summary()["auc"].tolist() == [
        *[alone.summary().iloc[0, 0]] * 2,
        old.summary().iloc[0, 0],
    ]
    found = json.loads(cli("rank", "runs/old", "runs/new", "--format", "json").stdout)[
        "differences"
    ]
    expected = corrected_t((new.folds["auc"] - old.folds["auc"])[:4], 1 / 3)
    expected[-1] = min(3 * expected[-1], 1)  # Holm's correction
    assert [found[0][key] for key in ("difference", "low", "high", "p")] == pytest.approx(expected)
    assert (found[2]["difference"], found[2]["p"]) == (0, 1)
    text = cli("rank", "runs/old", "runs/new").stdout
    assert text.startswith("new with mRMR {k: 1} against old")
    assert "a with mRMR {k: 1}: 40 bags" in new.to_markdown("summary")
    assert "{:+.2f} [{:+.2f}, {:+.2f}]".format(*expected) in text
    pair = miltool.rank(compare("a.csv", "minb", folds=4, metrics="auc"), alone)
    lone = pair.tests()["differences"]
    assert min(3 * lone["p"][0], 1) == pytest.approx(found[0]["p"])
    assert "but the folds are not" in " ".join(
        repr(miltool.rank(old, compare("a.csv", methods, folds=4, seed=1))).split()
    )
    lines = cli("rank", "runs").stdout.splitlines()
    assert [line.split()[0] for line in lines[4:6]] == ["new", "old"]
    assert lines[7].startswith("The latest, new, follows")
    assert sum(": 40 bags" in line for line in lines) == 1


def test_two_sets_of_features_are_paired_bag_by_bag_whatever_their_order(few_resamples):
    table = pd.read_csv(
        write_csv("a.csv", *planted_bags(40, shift=2)[:2], part=np.arange(40) // 10)
    )
    table.drop(columns="f0")[::-1].to_csv("b.csv", index=False)
    results = compare(["a.csv", "b.csv"], ["minb"], fold="part", metrics="brier")
    a, b = results.folds["brier"].to_numpy().reshape(2, 4)
    found = results.tests()["differences"]
    assert found.loc[0, ["difference", "low", "high", "p"]].tolist() == pytest.approx(
        corrected_t(b[::-1] - a, 1 / 3)
    )
    assert "b against a" in repr(results)
    held = compare(["a.csv", "b.csv"], ["minb"], holdout="part=3", metrics="brier")
    bags = held.predictions.sort_values("bag")
    errors = (bags["probability"] - bags["label"].astype(int)) ** 2
    theirs = stats.ttest_rel(errors[bags["dataset"] == "b"], errors[bags["dataset"] == "a"])
    assert held.tests()["differences"]["p"][0] == pytest.approx(theirs.pvalue)
    assert "but the folds are not" in " ".join(
        repr(compare(["a.csv", "b.csv"], ["minb"], folds=2)).split()
    )


def test_methods_are_tested_on_a_test_set_in_the_direction_of_the_metric(few_resamples):
    results = compare(sites(), holdout="site=A", metrics="brier", out=".")
    bags = results.predictions
    lda, minb = np.split(((bags["probability"] - bags["label"].astype(int)) ** 2).to_numpy(), 2)
    theirs = stats.ttest_rel(minb, lda)  # the method less the baseline, even for an error
    ours = miltool.rank("compare").tests()["differences"].loc[0, ["low", "high", "p"]].tolist()
    assert ours == pytest.approx([*theirs.confidence_interval(), theirs.pvalue], rel=1e-5)
    assert pd.read_csv("compare/differences.csv")["high"][0] == pytest.approx(ours[1], rel=1e-5)
    Path("compare/predictions.csv").unlink()
    assert "No paired test against lda" in repr(miltool.rank("compare"))


def test_rmse_is_tested_by_the_squared_errors(few_resamples):
    random = np.random.default_rng(0)
    X, y = random.normal(size=(100, 3, 2)), random.lognormal(size=100)
    methods = {
        n: {"type": "statistics", "estimator": {"type": "ridge", "alpha": n}} for n in (1, 99)
    }
    train, test = (list(X[:60]), y[:60]), (list(X[60:]), y[60:])
    results = miltool.compare(train, methods, test=test, metrics="rmse", jobs=1)
    bags = results.predictions
    errors = np.split(((bags["prediction"] - np.tile(y[60:], 2)) ** 2).to_numpy(), 2)
    ours = results.tests()["differences"]["p"].item()
    assert ours == pytest.approx(stats.ttest_rel(*errors).pvalue, rel=1e-4)


def test_fit_refuses_held_out_patients_that_it_would_train_on_and_warns_of_blank_cells():
    sites(patient=np.arange(120) // 3, part=["test", "", "train"] * 40)
    with pytest.raises(miltool.MiltoolError, match="on both sides of `holdout='part=test'`"):
        miltool.fit("sites.csv", "minb", group="patient", holdout="part=test")
    with pytest.warns(miltool.MiltoolWarning) as caught:
        miltool.fit("sites.csv", "minb", group="none", holdout="part=test")
    assert "40 bags that have no 'part'" in str(caught[-1].message)


def test_an_idle_option_is_warned_of_but_is_no_note_under_the_table(few_resamples):
    sites(age=np.arange(120), part=["test", "", "train"] * 40)
    with pytest.warns(miltool.MiltoolWarning, match="drop_empty.* has no effect"):
        text = repr(compare("sites.csv", ["minb"], holdout="part=test", drop_empty=True))
    assert "40 bags that have no 'part'" in text
    assert "no effect" not in text


def test_only_a_test_file_needs_the_column_of_subgroups(few_resamples):
    write_csv("train.csv", *planted_bags(40, n_features=3, seed=1)[:2], "t")
    with warnings.catch_warnings(action="ignore"):
        results = compare("train.csv", ["minb"], test=sites(), subgroup="site", metrics="auc")
        assert results.subgroups["bags"].tolist() == [40] * 3
        with pytest.raises(miltool.MiltoolError, match="no column 'site'"):
            compare("sites.csv", ["minb"], test="train.csv", subgroup="site")


def test_sets_that_only_count_their_bags_alike_are_not_taken_for_the_same_bags():
    first, other = ((planted_bags(20, seed=seed)[0], np.arange(20) // 10) for seed in (0, 1))
    fewer = [bag[:, :2] for bag in first[0]], first[1]
    results = compare({"first": first, "other": other, "fewer": fewer}, ["minb"], folds=2)
    assert results.tests()["differences"]["dataset"].tolist() == ["fewer"]


def test_the_curves_of_three_classes_have_the_tables_area_where_probabilities_tie():
    random, y = np.random.default_rng(0), np.arange(60) % 3
    bags = [random.normal(code / 25, 1 + random.random(), (150, 60)) for code in y]
    results = compare((bags, y), ["minb"], folds=2, out=".")
    stored = run_of(miltool.load_results("compare"))
    curves = mean_curves(stored.predictions, stored.run.datasets[0])
    assert 100 * np.trapezoid(curves.roc, FPR_GRID) == pytest.approx(
        results.summary()["auc"].item(), abs=0.3
    )


def test_leave_one_out_pairs_the_bags_of_two_files_in_any_order():
    bags = planted_bags(10)[0]
    path = write_csv("a.csv", bags, t=[bag[:, 0].max() + bag[0, 1] for bag in bags])
    table = pd.read_csv(path, dtype=str)  # as pandas 2 would round the last digit
    table[::-1].to_csv("b.csv", index=False)
    datasets = [{"path": name, "target": "t"} for name in ("a.csv", "b.csv")]
    config = {"datasets": datasets, "cv": {"splitter": "loo"}, "metrics": ["r2"]}
    results = miltool.run(config | {"methods": [LDA | {"estimator": "ridge"}]}, jobs=1)
    assert results.tests()["differences"].loc[0, ["low", "high"]].tolist() == pytest.approx(
        [0, 0], abs=1e-6
    )


def test_differences_hold_the_tests_of_methods_and_then_those_of_data_sets():
    bags, y = planted_bags(20)[:2]
    fewer = [bag[:, :2] for bag in bags]
    results = compare({"all": (bags, y), "fewer": (fewer, y)}, ["minb", "mind"], folds=2)
    tests = results.tests(baseline="mind")
    assert "t_tests" not in tests
    pairs = tests["differences"][["method", "dataset", "baseline_method", "baseline_dataset"]]
    assert pairs.to_numpy().tolist() == [
        ["minb", "all", "mind", "all"],
        ["minb", "fewer", "mind", "fewer"],
        ["minb", "fewer", "minb", "all"],
        ["mind", "fewer", "mind", "all"],
    ]
