"""The option `populations`, in `compare` and for a saved model."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import miltool
from benchmarks.donors import DESIGNS, donors
from miltool import MiltoolError, MiltoolWarning
from miltool.core.errors import DataError

pytestmark = [
    pytest.mark.usefixtures("in_an_empty_folder", "few_resamples"),
    pytest.mark.filterwarnings("ignore::miltool.MiltoolWarning"),
]
COLUMNS = ["population", "share", "difference", "low", "high", "p"]
QUICK = {"folds": 4, "repeats": 1, "jobs": 1, "populations": "type"}


def cells(design="frequent", seed=0):
    table = donors(design, seed, np.arange(32) % 2, 100, 6, 0.1, 4, 2.0).drop(columns="key")
    return table.assign(type="t" + table["type"].astype(str))


def first(results):
    return results.populations.groupby("method", sort=False).first()


@pytest.mark.parametrize("design", DESIGNS)
def test_the_altered_type_comes_first(design):
    results = miltool.compare(cells(design), "set_kernel", **QUICK)
    rows = first(results)
    assert rows.index.tolist() == ["set_kernel", "proportions"]
    assert rows.loc["set_kernel", "population"] == f"t{DESIGNS[design]}"
    assert (rows["p"] < 0.05).tolist() == [True, design != "shifted"]
    assert f"set_kernel, the clearest difference is in 't{DESIGNS[design]}'" in repr(results)


def test_proportions_is_the_linear_probe_of_the_indicators_and_no_method_sees_the_column():
    table = cells()
    ours = miltool.compare(table, "linear_probe", **QUICK).predictions.groupby("method")["score"]
    settings = QUICK | {"populations": None}
    indicators = pd.get_dummies(table[["bag", "label", "type"]], columns=["type"], dtype=float)
    for row, data in {
        "proportions": indicators,
        "linear_probe": table.drop(columns="type"),
    }.items():
        expected = miltool.compare(data, "linear_probe", **settings).predictions["score"]
        np.testing.assert_allclose(ours.get_group(row), expected, atol=1e-4)


@pytest.mark.parametrize("outcome", ["three classes", "target", "survival", "0 is positive"])
def test_every_kind_of_outcome(outcome):
    table, rng = cells(), np.random.default_rng(0)
    donor, label = pd.factorize(table["bag"])[0], table.pop("label")
    time = np.exp(rng.normal(0, 0.5, 32)[donor] - 2 * label)
    columns, options = {
        "three classes": (
            {"y": np.where(label, "c", np.where(donor % 4, "a", "b"))},
            {"label": "y"},
        ),
        "target": ({"y": time}, {"target": "y"}),
        "survival": ({"y": time, "dead": donor > 3}, {"time": "y", "event": "dead"}),
        "0 is positive": ({"y": label}, {"label": "y", "positive": 0}),
    }[outcome]
    methods = ["linear_probe", "statistics"]
    results = miltool.compare(table.assign(**columns), methods, **QUICK, **options)
    assert (first(results)["population"] == "t5").all()
    assert (first(results)["difference"] > 0).all()
    assert results.instance_scores.notna().all(axis=None)


def test_the_files_and_the_report_hold_it_and_open_again(cli, fits):
    table = cells().replace({"type": {"t5": "=<b>&$x$", "t6": None}})
    table.assign(age=table["bag"].str[1:]).to_csv("cells.csv", index=False)
    options = {**QUICK, "repeats": 2, "covariates": "age"}
    results = miltool.compare("cells.csv", "linear_probe", out="results", **options)
    stored = pd.read_csv("results/compare/populations.csv")
    assert list(stored) == ["method", "dataset", *COLUMNS]
    assert stored["method"].unique().tolist() == ["linear_probe", "proportions"]
    assert {"'=<b>&$x$", "(unknown)"} < set(stored["population"])
    loaded = miltool.load_results("results/compare")
    pd.testing.assert_frame_equal(loaded.populations, results.populations)
    pd.testing.assert_frame_equal(
        loaded.instance_scores, results.instance_scores, check_dtype=False, rtol=1e-5
    )
    means = loaded.instance_scores.groupby("bag")["score_linear_probe"].mean()
    alone = results.predictions.query("method == 'linear_probe (instances alone)'")
    np.testing.assert_allclose(means, alone.groupby("bag")["score"].mean(), atol=1e-4)
    assert cli("report", "results/compare").exit_code == 0
    page = Path("results/compare/report.html").read_text(encoding="utf-8")
    assert "<h3>Populations</h3>" in page
    assert "=&lt;b&gt;&amp;$x$" in page
    assert "corrected for the number of populations" in page
    fits.clear()
    again = miltool.run("results/compare/compare.yaml", out="results", jobs=1)
    pd.testing.assert_frame_equal(again.populations, results.populations)
    assert fits == []


def test_other_populations_do_not_take_the_stored_folds():
    table = cells()
    shuffled = table.assign(type=np.random.default_rng(0).permutation(table["type"]))
    runs = [miltool.compare(t, "linear_probe", out="results", **QUICK) for t in (table, shuffled)]
    assert runs[0].table("auc").iloc[1, 0] > 90 > 75 > runs[1].table("auc").iloc[1, 0]


def test_a_test_file_may_have_other_populations():
    train, test = cells().query("type != 't0'"), cells().query("type != 't1'")
    test = test.assign(
        bag="new" + test["bag"], marker0=test["marker0"] + 0.5, marker1=test["marker2"]
    )
    results = miltool.compare(train, "linear_probe", test=test, populations="type", jobs=1)
    assert first(results).loc["proportions", "population"] == "t5"
    assert set(results.populations["population"]) == set(test["type"])
    with pytest.raises(DataError, match="no column 'type'"):
        miltool.compare(train, "linear_probe", test=test.drop(columns="type"), populations="type")


def test_a_batch_that_is_the_outcome_leaves_nothing_to_test():
    table = cells()
    results = miltool.compare(table.assign(batch=table["label"]), "mind", subgroup="batch", **QUICK)
    assert results.populations["p"].isna().all()
    assert "cannot be tested" in repr(results)
    results.report("report.html")


@pytest.mark.parametrize(
    ("column", "message"),
    [("label", "give the answer away"), ("bag", "does not vary"), ("marker0", "the limit is 200")],
)
def test_a_column_that_holds_no_kinds_is_refused(column, message):
    with pytest.raises(DataError, match=message):
        miltool.from_frame(cells(), label="label", populations=column)


def test_a_saved_model_is_tested_on_unseen_bags_only(cli):
    table = cells("shifted")
    table.assign(half=table.index // 1600).to_csv("cells.csv", index=False)
    model = miltool.fit("cells.csv", "set_kernel", populations="type", holdout="half=1")
    unseen = model.explain("cells.csv", populations="type", plot="types.svg")
    assert list(unseen) == COLUMNS
    assert unseen["population"][0] == "t4"
    assert unseen["p"][0] < 0.05
    assert "t4" in Path("types.svg").read_text(encoding="utf-8")
    evaluated = model.evaluate("cells.csv", populations="type").populations
    pd.testing.assert_frame_equal(evaluated[COLUMNS], unseen, rtol=1e-5)
    turned = model.explain("cells.csv", populations="type", positive=0)
    pd.testing.assert_frame_equal(turned, unseen)

    with pytest.warns(MiltoolWarning, match="trained on these bags"):
        seen = model.explain(table[:1600], populations="type", plot="seen.png")
    assert seen["population"][0] == "t4"
    assert seen[["low", "high", "p"]].isna().all(axis=None)
    with pytest.raises(MiltoolError, match="does not apply"):
        model.explain("cells.csv", top=3, populations="type")
    with pytest.warns(MiltoolWarning, match="populations.* has no effect"):
        model.predict("cells.csv", populations="type")


def test_names_stay_as_written():
    names = {
        "t0": "1.1",
        "t1": "1.10",
        "t2": "Unknown",
        "t3": "NA",
        "t4": None,
        "t5": "b",
        "t6": "B",
    }
    cells().replace({"type": names}).to_csv("cells.csv", index=False)
    found = miltool.load_dataset("cells.csv", populations="type").populations.categories
    assert sorted(map(str.lower, found)) == ["(unknown)", "1.1", "1.10", "b", "na", "unknown"]


def test_a_covariate_that_explains_a_population_leaves_it_unnamed():
    table = cells()
    donor = pd.factorize(table["bag"])[0]
    table = table.assign(
        batch=np.where(table["label"], "x", "y"), label=table["label"] ^ (donor < 2)
    )
    blind, adjusted = (
        first(miltool.compare(table, "linear_probe", **QUICK, **{option: "batch"}))["p"]
        for option in ("ignore", "covariates")
    )
    assert blind.min() < 0.05 < adjusted.min()


def test_explain_adjusts_as_evaluate_does_for_covariates_that_got_no_weight():
    table = cells("shifted")
    donor = pd.factorize(table["bag"])[0]
    table = table.assign(age=np.random.default_rng(0).normal(size=32)[donor], half=donor // 16)
    model = miltool.fit(table, "set_kernel", ignore="type", holdout="half=1", covariates="age")
    assert not model.estimator.needs_covariates
    evaluated = model.evaluate(table, populations="type").populations[COLUMNS]
    pd.testing.assert_frame_equal(model.explain(table, populations="type"), evaluated, rtol=1e-5)
