"""A saved model is evaluated as a run on a test set: its folder, ratios, times and site check."""

import hashlib
import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import miltool
from miltool.analysis.risk_groups import log_rank_tests
from miltool.analysis.significance import RankTests
from miltool.analysis.table import ScoreTable
from miltool.api.results import run_of
from miltool.core.survival import survival_records
from miltool.core.time_metrics import auc_at, brier_at
from miltool.models.ratios import adjusted_ratios
from miltool.reporting.plot_data import PlotData, ScoreTexts

pytestmark = [
    pytest.mark.usefixtures("in_an_empty_folder", "few_resamples"),
    pytest.mark.filterwarnings("ignore::miltool.MiltoolWarning"),
]
SURVIVAL = {"time": "months", "event": "died"}
COX = {"type": "cox", "alpha": 1, "standardise": True}
LINEAR = {"type": "statistics", "estimator": "logistic"}
ROWS = ["m", "m (instances alone)", "covariates"]


def cohort(path="cohort.csv", signal=1.0, site_effect=0.0, age_effect=0.8, n=240):
    """Write two instances a patient, of which `scanner` shows the site; return the patients."""
    rng = np.random.default_rng(1)
    (level, age), site = rng.normal(size=(2, n)), np.arange(n) % 3
    cause = signal * level + age_effect * age + site_effect * (site - 1)
    death, end = rng.exponential(40 * np.exp(-cause)), rng.uniform(20, 120, n)
    patients = pd.DataFrame(
        {"bag": [f"p{i}" for i in range(n)], "site": np.take(list("ABC"), site)}
    )
    patients["age"], patients["year"] = 60 + 10 * age, 2010 + np.arange(n) // (n // 2)
    patients["months"], patients["died"] = np.minimum(death, end).round(1), 1 * (death < end)
    patients["relapse"] = np.where(cause + rng.normal(size=n) > 0, "yes", "no")
    rows = patients.loc[patients.index.repeat(2)]
    features = (
        np.column_stack([level, 3 * site]).repeat(2, axis=0) + rng.normal(size=(2 * n, 2)) / 2
    )
    rows.assign(marker=features[:, 0], scanner=features[:, 1]).to_csv(path, index=False)
    return patients.set_index("bag")


def compare(method=LINEAR, **options):
    options = ({} if "time" in options else {"label": "relapse"}) | options
    return miltool.compare("cohort.csv", {"m": method}, jobs=1, **options)


@pytest.mark.parametrize(
    ("method", "options", "at"), [("logistic", {"label": "relapse"}, ()), ("cox", SURVIVAL, 24)]
)
def test_a_saved_model_gives_the_folder_of_a_run_on_the_same_test_set(method, options, at):
    cohort()
    options = options | {"covariates": "age", "holdout": "year>=2011"}
    miltool.fit("cohort.csv", method, **options).save("m.model")
    evaluated = miltool.Model.load("m.model").evaluate(
        "cohort.csv", at=at, out="out", subgroup="site"
    )
    ran = miltool.compare(
        "cohort.csv", method, jobs=1, at=at, out="out", subgroup="site", **options
    )

    files = [
        {path.name for path in Path("out", name).iterdir()} for name in ("compare", "evaluate")
    ]
    assert files[0] - files[1] == {"compare.yaml"}
    for name in ("summary.csv", "predictions.csv", "differences.csv"):
        one, other = (pd.read_csv(f"out/{run}/{name}") for run in ("compare", "evaluate"))
        pd.testing.assert_frame_equal(one, other, atol=1e-6)
    pd.testing.assert_frame_equal(evaluated.ratios, ran.ratios.iloc[:, 2:], atol=1e-6)
    assert list(pd.read_csv("out/evaluate/ratios.csv")) == ["term", "ratio", "low", "high", "p"]
    assert list(evaluated.summary().index) == [method, f"{method} (instances alone)", "covariates"]
    assert evaluated.tests()["differences"]["baseline_method"].tolist() == ["covariates"]
    assert str(miltool.load_results("out/evaluate")) == str(evaluated)
    paired = miltool.rank("out/compare", "out/evaluate").tests()["differences"]
    assert (len(paired), paired["difference"].abs().max()) == (3, pytest.approx(0, abs=1e-6))


def test_info_and_the_results_name_the_very_file(cli):
    cohort()
    cli(
        "fit",
        "cohort.csv",
        "--label",
        "relapse",
        "--holdout",
        "site=C",
        "--method",
        "minb",
        "-o",
        "m",
    )
    checksum = hashlib.sha256(Path("m").read_bytes()).hexdigest()
    info = json.loads(cli("info", "m", "--json").stdout)
    assert info["sha256"] == checksum
    assert [info["training"][key] for key in ("name", "bags", "held_out", "held_out_bags")] == [
        "cohort", 160, "site=C", 80,
    ]  # fmt: skip
    assert checksum[:12] in cli("evaluate", "m", "cohort.csv").stdout
    assert not Path("results").exists()
    assert (
        json.loads(cli("evaluate", "m", "cohort.csv", "--name", "x", "--json").stdout)["bags"] == 80
    )
    run = json.loads(Path("results/x/run.json").read_text())
    assert (run["model"]["sha256"], run["datasets"][0]["test_name"]) == (checksum, "site=C")
    assert run["model"]["training_sha256"] == info["training"]["sha256"]


def test_an_evaluation_never_replaces_its_input(cli):
    cohort()
    cli(
        "fit",
        "cohort.csv",
        "--label",
        "relapse",
        "--holdout",
        "site=C",
        "--method",
        "minb",
        "-o",
        "m",
    )
    Path("out/evaluate").mkdir(parents=True)
    shutil.copy("cohort.csv", "out/evaluate/ratios.csv")
    assert "is an input" in cli("evaluate", "m", "out/evaluate/ratios.csv", "--out", "out").stderr


def test_folds_beside_a_holdout_stop_before_any_fit(cli, fits):
    cohort()
    done = cli("compare", "cohort.csv", "--label", "relapse", "--holdout", "site=C", "--folds", 10)
    assert (done.exit_code, done.stdout, fits) == (1, "", [])
    assert "--where" in done.stderr
    config = {"datasets": [{"path": "cohort.csv", "label": "relapse"}], "methods": ["minb"]}
    with pytest.raises(miltool.MiltoolError, match="where"):
        miltool.run(config | {"holdout": "site=C", "cv": {"folds": 3}}, jobs=1)
    results = miltool.run(config | {"where": "site!=C", "cv": {"folds": 3}}, jobs=1)
    assert results.predictions["bag"].nunique() == 160


def test_the_three_rows_are_what_separate_runs_give_and_are_stored(fits):
    cohort()
    both = compare(covariates="age", folds=3, repeats=1, out="out")
    alone = compare(folds=3, repeats=1)
    assert list(both.summary().index) == ROWS
    assert both.summary().loc[ROWS[1]].tolist() == alone.summary().loc["m"].tolist()
    assert both.summary()["auc"].idxmax() == "m"
    fits.clear()
    assert compare(covariates="age", folds=3, repeats=1, out="out").folds.equals(both.folds)
    assert fits == []


def test_ratios_are_of_the_instances_score_beside_the_covariates():
    patients = cohort(n=600)
    model = miltool.fit("cohort.csv", COX, **SURVIVAL, covariates="age", holdout="year=2011")
    ratios = model.evaluate("cohort.csv").ratios.set_index("term")
    test = patients[patients["year"] == 2011]
    risks = model.predict("cohort.csv", holdout="year=2011", covariates="none")["risk"].to_numpy()
    expected = adjusted_ratios(survival_records(test["died"], test["months"]), risks, test[["age"]])
    np.testing.assert_allclose(ratios, [row[1:] for row in expected.rows], rtol=1e-6)
    assert ratios.loc["age", "ratio"] == pytest.approx(np.exp(0.08), abs=0.03)

    plain = miltool.fit("cohort.csv", COX, **SURVIVAL, holdout="year=2011")
    adjusted = plain.evaluate("cohort.csv", covariates="age")
    pd.testing.assert_frame_equal(adjusted.ratios.set_index("term"), ratios)
    assert "only adjust the ratios" in adjusted.notes[0]
    assert len(model.evaluate("cohort.csv", covariates="none").summary()) == 1


def test_covariates_without_weight_are_still_compared_if_the_data_has_them():
    cohort(age_effect=0)
    model = miltool.fit("cohort.csv", LINEAR, label="relapse", covariates="age", holdout="site=C")
    assert not model.estimator.needs_covariates
    assert model.evaluate("cohort.csv").ratios["term"].tolist() == ["score", "age"]
    without = model.evaluate(pd.read_csv("cohort.csv").drop(columns="age"))
    assert (len(without.summary()), without.ratios["term"].tolist()) == (1, ["score"])


def test_survival_at_a_time_in_predictions_and_metrics():
    patients = cohort()
    model = miltool.fit("cohort.csv", COX, **SURVIVAL, holdout="site=C")
    table = model.predict("cohort.csv", at=[36, 2.5]).set_index("bag")
    assert list(table) == ["risk", "risk_group", "survival_2.5", "survival_36", "unfamiliar"]
    assert (table["risk_group"][patients["site"] != "C"] == "high").sum() == 80
    assert (table["survival_36"] < table["survival_2.5"]).all()

    test, metrics = patients[patients["site"] == "C"], model.evaluate("cohort.csv", at=36).metrics
    y, table = survival_records(test["died"], test["months"]), table.loc[test.index]
    expected = (
        auc_at(36, y, table["risk"].to_numpy()),
        brier_at(36, y, table["survival_36"].to_numpy()),
    )
    assert metrics["value"][["auc_36", "brier_36"]].tolist() == pytest.approx(expected)
    assert ((metrics["low"] < metrics["value"]) & (metrics["value"] < metrics["high"])).all()


def test_a_run_at_a_time_repeats_from_its_config_and_from_the_store(fits):
    cohort()
    options = {**SURVIVAL, "folds": 3, "repeats": 1, "out": "out"}
    assert list(compare(COX, **options).summary()) == ["c_index"]
    results = compare(COX, at=[24, 36], **options)
    assert list(results.summary()) == ["c_index", "auc_24", "brier_24", "auc_36", "brier_36"]
    assert results.summary(intervals=True).notna().all(axis=None)
    fits.clear()
    assert miltool.run("out/compare/compare.yaml", "out").summary().equals(results.summary())
    assert "survival_24" not in compare(COX, at=36, **options).predictions
    assert fits == []


@pytest.mark.parametrize(
    ("at", "message"), [(500, "beyond the follow-up"), (0, "above 0"), ("5y", "above 0")]
)
def test_a_time_that_cannot_be_judged_is_refused_before_any_fit(at, message, fits):
    cohort(n=60)
    model = miltool.fit("cohort.csv", COX, **SURVIVAL, holdout="site=C")
    for call in (model.predict, model.evaluate, lambda _, at: compare(COX, at=at, **SURVIVAL)):
        with pytest.raises(miltool.MiltoolError, match=message):
            call("cohort.csv", at=at)
    with pytest.raises(miltool.MiltoolError, match="is for survival"):
        compare(at=12)
    assert fits == []


@pytest.mark.parametrize("design", [{"folds": 5, "repeats": 1}, {"holdout": "year=2011"}])
@pytest.mark.parametrize(("signal", "outcome"), [(0, "tie"), (1.5, "win")])
def test_a_scanner_adds_nothing_but_a_signal_beside_it_does(design, signal, outcome):
    cohort(signal=signal, site_effect=1.5, age_effect=0.3)
    assert "  better" in str(compare(covariates="age", **design))
    results = compare(covariates="age", subgroup="site", out="out", **design)
    assert ("  better" in str(results)) == (outcome == "win")
    tests = pd.read_csv("out/compare/differences.csv").query("baseline_method == 'covariates'")
    assert {*tests.set_index("metric")["outcome"][["auc", "auc_within"]]} == {outcome}
    assert outcome == "win" or "win" not in {*tests["outcome"]}
    assert str(miltool.load_results("out/compare")) == str(results)

    bags = results.predictions.query("method == 'm'")
    pairs = bags[bags["label"] == "yes"].merge(bags[bags["label"] == "no"], on=["fold", "stratum"])
    expected = 100 * (pairs["score_x"] > pairs["score_y"]).mean()
    within = results.subgroups.query("method == 'm' and level == '(within)'")
    assert within[["metric", "value"]].to_numpy().tolist() == [["auc", pytest.approx(expected)]]
    assert results.summary().loc["m", "auc_within"] == pytest.approx(expected, abs=0.005)


def test_the_site_check_takes_stratify_and_a_saved_model_and_needs_a_site_effect():
    cohort(signal=0, site_effect=1.5)
    results = compare(stratify="site", folds=5, repeats=1)
    assert "no method is shown to be better than chance" in str(results)
    model = miltool.fit("cohort.csv", COX, **SURVIVAL, covariates="age", holdout="year=2011")
    assert model.evaluate("cohort.csv").ratios["p"][0] < 0.001
    checked = model.evaluate("cohort.csv", subgroup="site")
    assert "No method predicts signif" in str(checked)
    assert checked.ratios.set_index("term")["p"]["score"] > 0.05
    cohort(site_effect=0)
    for column in ("site", "relapse"):
        assert "auc_within" not in compare(stratify=column, folds=2, repeats=1).summary()


def test_a_site_that_is_the_outcome_gives_no_verdict():
    cohort(signal=0, site_effect=100, age_effect=0)
    results = compare(covariates="age", subgroup="site", where="site!=B", folds=3, repeats=1)
    assert "cannot be told apart" in " ".join(str(results).split())
    assert "better" not in str(results)


def test_the_calibration_slope_is_best_at_1():
    cohort()
    methods = {str(C): {"type": "logistic_l2", "C": C} for C in (1e-4, 1e-2, 1e2)}
    results = miltool.compare(
        "cohort.csv",
        methods,
        label="relapse",
        holdout="site=C",
        metrics="calibration_slope",
        jobs=1,
    )
    slopes = results.table()["cohort"]
    assert (
        results.ranks().sort_values().index.tolist()
        == (slopes - 1).abs().sort_values().index.tolist()
    )
    assert slopes.idxmax() != results.ranks().idxmin()
    assert "no paired test" in str(miltool.rank(results))


def test_a_remembered_holdout_does_not_take_in_what_training_did_not_choose():
    chosen = cohort(n=60).query("site == 'C' and age < 65")
    model = miltool.fit("cohort.csv", "minb", label="relapse", where="age<65", holdout="site=C")
    with pytest.raises(miltool.MiltoolError, match="Repeat training's `where"):
        model.evaluate("cohort.csv")
    assert model.evaluate("cohort.csv", where="age<65").bags == len(chosen) < 20
    assert model.evaluate("cohort.csv", holdout="site=C").bags == 20


def rewrite(path, **columns):
    """Write cohort.csv again with these columns, each a function of its rows."""
    pd.read_csv("cohort.csv").assign(**columns).to_csv(path, index=False)


def test_a_saved_model_reads_its_covariates_as_a_run_does():
    cohort(signal=0, site_effect=1)
    smokes = np.tile(["no", "Yes", "unknown", "yes", "no", "?", "no", "yes"], 30).repeat(2)
    rewrite(
        "cohort.csv", site=lambda rows: rows["site"].map({"A": 2, "B": 1, "C": 3}), smokes=smokes
    )
    options = {"covariates": ["site", "smokes"], "nominal": "site", "holdout": "year=2011"}
    expected = compare(**options).ratios.drop(columns=["method", "dataset"])
    assert expected["term"].str.casefold().tolist() == ["score", "site=2", "site=3", "smokes=yes"]
    model = miltool.fit("cohort.csv", LINEAR, label="relapse", **options)
    pd.testing.assert_frame_equal(model.evaluate("cohort.csv").ratios, expected)
    bare = miltool.fit("cohort.csv", LINEAR, label="relapse", holdout="year=2011")
    np.testing.assert_allclose(bare.evaluate("cohort.csv", **options).ratios["p"], expected["p"])
    numeric = compare(covariates=["site", "smokes"], subgroup="site", holdout="year=2011")
    assert numeric.ratios["term"].tolist() == expected["term"].tolist()


@pytest.mark.parametrize("option", ["subgroup", "stratify"])
def test_a_model_remembers_the_columns_of_the_site_check(option):
    cohort(signal=0, site_effect=1.5)
    design = {"covariates": "age", "holdout": "year=2011", option: "site"}
    model = miltool.fit("cohort.csv", COX, **SURVIVAL, **design)
    assert "No method predicts signif" in str(model.evaluate("cohort.csv"))
    without_site = pd.read_csv("cohort.csv").drop(columns="site")
    assert model.evaluate(without_site).subgroups is None
    assert model.evaluate("cohort.csv", subgroup="none").subgroups is None


def test_a_scanner_does_not_make_one_site_look_worse_than_the_rest():
    cohort(signal=0, site_effect=1.5, age_effect=0, n=450)
    assert "clearly worse" not in str(compare(subgroup="site", folds=3, repeats=1))


@pytest.mark.parametrize("where", [None, "year=2010"])
def test_a_model_without_its_record_still_knows_its_training_file(where):
    cohort(n=60)
    miltool.fit("cohort.csv", "minb", label="relapse", where=where).save("m.model")
    Path("m.model.record").unlink()
    model = miltool.Model.load("m.model")
    with pytest.raises(miltool.MiltoolError, match="seems to be the model's training data"):
        model.evaluate("cohort.csv")
    assert model.evaluate("cohort.csv", unrelated=True).bags == 60
    model.evaluate("cohort.csv", where="year=2011", out="out", unrelated=not where)
    assert "not checked for training bags" in Path("out/evaluate/summary.md").read_text()
    methods = Path("out/evaluate/methods.md").read_text()
    assert "not checked for overlap" in methods
    assert ("selected by the condition year=2010" in methods) == bool(where)


@pytest.mark.parametrize(
    ("column", "message"),
    [
        ("days", "in months, and .* in days"),
        ("t", "convert the test times"),
        ("months", "convert the test"),
    ],
)
def test_times_in_another_unit_are_refused(column, message):
    cohort(n=90)
    model = miltool.fit("cohort.csv", COX, **SURVIVAL, where="site!=C")
    rewrite("other.csv", **{column: lambda rows: 30 * rows["months"]})
    with pytest.raises(miltool.MiltoolError, match=message):
        model.evaluate("other.csv", time=column, where="site=C", at=24)


def test_another_endpoint_and_a_lost_covariate_are_noted():
    cohort(n=150, age_effect=1.5)
    rewrite("cohort.csv", os_event=lambda rows: rows["died"])
    options = {"time": "months", "covariates": "age"}
    model = miltool.fit("cohort.csv", COX, **options, event="os_event", where="site!=C")
    pd.read_csv("cohort.csv").query("site == 'C'").rename(columns={"os_event": "dfs_event"}).assign(
        age=np.nan
    ).to_csv("other.csv", index=False)
    printed = " ".join(str(model.evaluate("other.csv", event="dfs_event")).split())
    assert "trained for 'os_event', but is judged by 'dfs_event'" in printed
    assert "no bag of other has a value of 'age'" in printed


@pytest.mark.parametrize("rank", [0, -2])
def test_an_auc_with_one_case_or_control_has_a_wide_interval(rank):
    patients = cohort(signal=3, age_effect=0).query("site == 'C'")
    times = patients["months"][(patients["died"] == 1) | (rank < 0)].sort_values()
    model = miltool.fit("cohort.csv", COX, **SURVIVAL, holdout="site=C")
    at = max(times.iloc[rank], 0.05)
    auc = model.evaluate("cohort.csv", at=at).metrics.iloc[1]
    assert auc["high"] - auc["low"] > 0.4


def test_a_model_gives_its_curves_by_bag():
    patients = cohort(n=60)
    model = miltool.fit("cohort.csv", COX, **SURVIVAL)
    curves = model.predict_survival_function("cohort.csv", [12, 24])
    assert curves.index.tolist() == patients.index.tolist()
    np.testing.assert_allclose(curves[24], model.predict("cohort.csv", at=24)["survival_24"])
    assert model.predict_survival_function("cohort.csv").columns[-1] == patients["months"].max()


def test_leave_one_out_has_no_test_within_sites_and_says_so():
    cohort(signal=5, site_effect=5, n=30)
    design = {"covariates": "age", "subgroup": "site", "cv": {"splitter": "loo"}}
    config = {"datasets": [{"path": "cohort.csv", "label": "relapse"}], "methods": ["minb"]}
    printed = str(miltool.rank(miltool.run(config | design, jobs=1), metric="balanced_accuracy"))
    assert "cannot be told apart" in " ".join(printed.split())
    assert "add nothing" not in printed


def test_a_row_of_the_instances_alone_is_no_method_of_its_own():
    for n in (60, 70):
        cohort(f"{n}.csv", n=n)
    options = {"label": "relapse", "covariates": "age", "folds": 2, "repeats": 1, "jobs": 1}
    results = miltool.compare(["60.csv", "70.csv"], {"m": "minb"}, **options)
    assert RankTests(ScoreTable.from_results(run_of(results))).scores.index.tolist() == ROWS[::2]
    assert results.ranks().index.tolist() == ROWS[::2]
    assert not hasattr(results, "metrics")


def test_a_fault_in_a_covariate_without_weight_does_not_stop_an_evaluation():
    cohort(signal=2, age_effect=0)
    model = miltool.fit("cohort.csv", LINEAR, label="relapse", covariates="age", where="site!=C")
    rewrite("other.csv", age=lambda rows: rows["age"].astype(object).mask(rows["age"] > 75, ">75"))
    assert "covariates are not used" in " ".join(model.evaluate("other.csv", where="site=C").notes)


def test_a_model_that_is_saved_again_keeps_the_versions_that_fitted_it():
    old = miltool.Model.load(Path(__file__).parents[1] / "fixtures/9ffe6e0/survival.model")
    old.save("again.model")
    assert miltool.info("again.model")["versions"]["miltool"] == "0.3.0"


def test_figures_of_an_earlier_report_are_named():
    cohort(n=60)
    model = miltool.fit("cohort.csv", COX, **SURVIVAL, holdout="site=C")
    model.evaluate("cohort.csv", at=12).figures("figures")
    with pytest.warns(miltool.MiltoolWarning, match="earlier report: 'calibration_12.pdf'"):
        model.evaluate("cohort.csv").figures("figures")


def test_a_remembered_site_that_cannot_be_used_stops_nothing_and_is_noted():
    cohort(signal=0, site_effect=1.5)
    model = miltool.fit("cohort.csv", COX, **SURVIVAL, subgroup="site", where="year=2010")
    rows = pd.read_csv("cohort.csv").query("year == 2011")
    assert "are not used" in " ".join(model.evaluate(rows.assign(site=rows["bag"] + "x")).notes)
    assert "In training, 'site' predicted" in " ".join(
        model.evaluate(rows.drop(columns="site")).notes
    )
    assert model.evaluate(rows, subgroup="none").subgroups is None


def test_a_count_that_balances_the_folds_keeps_its_one_ratio():
    cohort()
    rewrite("cohort.csv", age=lambda rows: rows["age"] // 10)
    ratios = compare(covariates="age", stratify="age", holdout="year=2011").ratios
    assert ratios["term"].tolist() == ["score", "age"]


def test_categories_with_a_decimal_comma_are_known_again():
    cohort(n=90, age_effect=3)
    rows = pd.read_csv("cohort.csv").assign(dose=lambda rows: (rows["age"] > 60) + 0.25)
    rows.to_csv("cohort.csv", sep=";", decimal=",", index=False)
    model = miltool.fit("cohort.csv", LINEAR, label="relapse", covariates="dose", nominal="dose")
    assert model.predict("cohort.csv")["unfamiliar"].mean() < 0.2


def test_a_slope_that_folds_push_below_0_has_an_interval_that_reaches_it():
    y, x = np.arange(200) % 2, np.random.default_rng(0).normal(size=200)
    x -= pd.Series(x).groupby(y).transform("mean").to_numpy()  # both classes have one mean
    results = miltool.compare(
        (x.reshape(-1, 1, 1), y), "logistic", metrics="calibration_slope", jobs=1
    )
    slope = results.summary(intervals=True).iloc[0]
    assert slope["value"] < -1
    assert slope["high"] == 0


def test_a_covariate_in_other_words_is_refused_unless_it_names_new_sites():
    cohort()
    rewrite("cohort.csv", stage=lambda rows: np.where(rows["age"] > 60, "II", "I"))
    model = miltool.fit("cohort.csv", COX, **SURVIVAL, covariates="stage", where="site!=C")
    rewrite("other.csv", stage=lambda rows: "Stage " + rows["stage"])
    with pytest.raises(miltool.MiltoolError, match="has 'Stage I', 'Stage II' in other, but had"):
        model.evaluate("other.csv", where="site=C")
    assert model.evaluate("other.csv", where="site=C", subgroup="stage").bags == 80


def test_events_and_follow_up_are_counted_by_patient():
    tested = cohort(n=90).query("site == 'C'")
    rewrite("cohort.csv", patient=lambda rows: rows["bag"], bag=lambda rows: rows.index)
    model = miltool.fit(
        "cohort.csv",
        "statistics",
        **SURVIVAL,
        bag="bag",
        ignore=["relapse", "age", "year"],
        holdout="site=C",
    )
    results, n_died = model.evaluate("cohort.csv", at=60, out="out"), tested["died"].sum()
    assert f"60 bags in 30 groups with {n_died} events" in str(results)
    assert f"and {(tested['months'] > 60).sum()} still followed" in " ".join(results.notes)
    methods = Path("out/evaluate/methods.md").read_text()
    assert f"in 30 groups ({n_died} with the event" in methods
    assert "censored) in 60 groups" in methods
    assert "estimator = 'Cox(" in methods


def test_an_estimator_has_the_same_label_in_an_evaluation_as_in_a_run():
    cohort()
    options = {"label": "relapse", "holdout": "site=C"}
    run = miltool.compare("cohort.csv", [miltool.MINB()], jobs=1, **options)
    evaluation = miltool.fit("cohort.csv", miltool.MINB(), **options).evaluate("cohort.csv")
    assert [run_of(results).run.methods[0].label for results in (run, evaluation)] == ["MINB"] * 2


def test_a_note_on_the_covariates_follows_the_table_that_has_their_row():
    patients = cohort()
    rows = pd.read_csv("cohort.csv")
    rows.loc[rows["site"] == "C", "age"] = 2 * patients["age"].mean() - rows["age"]
    rows.to_csv("cohort.csv", index=False)
    model = miltool.fit("cohort.csv", LINEAR, label="relapse", covariates="age", holdout="site=C")
    text = str(model.evaluate("cohort.csv"))
    assert text.index("\ncovariates ") < text.index("Worse than no model")
    assert text.count("The covariates alone predict so badly") == 1


@pytest.mark.parametrize(("age_effect", "rows"), [(0, ROWS[::2]), (0.8, ROWS)])
def test_a_row_that_repeats_its_method_is_not_plotted_or_tested_again(age_effect, rows):
    cohort(age_effect=age_effect)
    results = run_of(compare(COX, **SURVIVAL, covariates="age", holdout="year=2011"))
    assert PlotData.select(ScoreTable.from_results(results), ScoreTexts(results)).methods == rows
    assert {method for method, _ in log_rank_tests(results)} - {"covariates"} == {*rows[:-1]}


def test_a_good_method_with_a_low_accuracy_is_not_advised_against():
    cohort()
    cautious = LINEAR | {"cutoff": {"specificity": 0.001}}
    notes = " ".join(compare(cautious, where="age<58", folds=3, repeats=1).notes)
    assert "Worse than no model: accuracy" in notes
    assert "do not predict" not in notes
