"""A survival study through the commands and their functions."""

import base64
import io
import json
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import miltool
from miltool.analysis.risk_groups import RiskGroups, kaplan_meier
from miltool.api.results import run_of
from miltool.core.survival import concordance, survival_records
from miltool.experiments.records import DatasetRecord
from miltool.reporting.survival_curves import log_rank_blocks
from tests.survival_cases import DESIGNS, RECORDED, case
from tests.synthetic import follow_up, hazardous_bags, without_record, write_csv

pytestmark = pytest.mark.usefixtures("in_an_empty_folder", "few_resamples")
ORACLE = json.loads(RECORDED.read_text())
BAGS, Y, KEYS = hazardous_bags()
OPTIONS = {"time": "months", "event": "status"}
FLAGS = ("--time", "months", "--event", "status")
QUICK_COX = {"cox": {"type": "cox", "alpha": 1}}  # searching for the penalty takes most of a fit
SITES = np.array(list("ABC"))[np.arange(120) % 3]


def cohort(name="data.csv", y=Y, coding=(0, 1), **more):
    return write_csv(Path(name), BAGS, months=y.time, status=np.take(coding, y.event), **more)


def c_index(bags):
    return concordance(survival_records(bags["event"], bags["time"]), bags["risk"].to_numpy())


def compared(data, methods="cox", **options):
    return miltool.compare(data, methods, jobs=1, **{"repeats": 1} | options)


def test_folds_are_stratified_by_event_keep_groups_and_are_scored_one_by_one():
    path = cohort(patient=np.arange(120) // 2)
    results = compared(path, **OPTIONS, group="patient", folds=4, out="out")
    bags, again = results.predictions, miltool.load_results("out/compare")
    assert np.ptp(bags.groupby("fold")["event"].sum()) <= 2
    assert bags.groupby("group")["fold"].nunique().max() == 1
    by_fold = [c_index(fold) for _, fold in bags.groupby("fold")]
    value, low, high = results.summary(intervals=True).iloc[0, 2:]
    assert f"with {Y.event.sum()} events" in str(results)
    assert 0.5 < low < value == round(np.mean(by_fold), 4) < high < 1
    pd.testing.assert_frame_equal(again.predictions, bags)
    assert miltool.run("out/compare/compare.yaml", jobs=1).table().equals(results.table())
    assert (
        compared((BAGS, Y), folds=4).table().equals(compared(cohort(), **OPTIONS, folds=4).table())
    )


def test_stored_folds_are_not_taken_for_other_events(fits):
    other = np.rec.fromarrays([np.r_[~Y.event[:1], Y.event[1:]], Y.time], names="event,time")
    for y in (Y, Y, other):
        compared(cohort(y=y, part=SITES), QUICK_COX, **OPTIONS, fold="part", out="out")
    assert len(fits) == 6


@pytest.mark.filterwarnings("error")
def test_one_censored_bag_does_not_limit_the_folds_but_few_events_do():
    def with_events(count):
        return BAGS[:40], survival_records(np.arange(40) < count, np.arange(40))

    assert len(compared(with_events(39), ["statistics"]).folds) == 10
    with pytest.warns(miltool.MiltoolWarning, match="only 3 bags with an event, so there are 3"):
        assert len(compared(with_events(3), ["statistics"]).folds) == 3


@pytest.mark.parametrize("instances_matter", [True, False])
def test_the_output_says_whether_the_instances_add_to_the_covariates(instances_matter):
    rng = np.random.default_rng(0)
    age = rng.normal(60, 10, 120)
    y = follow_up(age / 10 + KEYS * instances_matter, rng)
    results = compared(cohort(y=y, age=age), QUICK_COX, **OPTIONS, covariates="age", folds=5)
    table = results.table()["data"]
    assert table["covariates"] == pytest.approx(concordance(y, age), abs=0.03)
    assert table["cox"] > concordance(y, age + 10 * KEYS * instances_matter) - 0.05
    assert ("No method predicts signif" in str(results)) != instances_matter


def test_a_held_out_site_gets_the_same_figures_from_every_command(cli):
    path = cohort(coding=(1, 2), site=SITES, sex=np.arange(120) % 2)
    flags = *FLAGS, "--positive", 2, "--holdout", "site=C", "--subgroup", "sex"
    done = cli("compare", path, *flags, "--method", "cox", "--method", "mind", "--jobs", 1)
    assert done.exit_code == 0, done.stderr
    assert "predicts a risk" in cli("fit", path, *flags, "--method", "cox", "-o", "m").stdout
    held = path, "--holdout", "site=C"
    risks = pd.read_csv(io.StringIO(cli("predict", "m", *held).stdout))
    assert list(risks) == ["bag", "risk", "risk_group", "unfamiliar"]
    expected = concordance(Y[SITES == "C"], risks["risk"].to_numpy())
    judged = json.loads(cli("evaluate", "m", *held, "--subgroup", "sex", "--json").stdout)
    ours = pd.read_csv("results/compare/summary.csv").iloc[0, 2:].to_dict()
    assert judged["metrics"]["c_index"] == pytest.approx(ours, abs=1e-4)
    assert ours["value"] == round(expected, 4)
    subgroups = pd.read_csv("results/compare/subgroups.csv")["value"][:2]
    assert [one["value"] for one in judged["subgroups"]] == pytest.approx(list(subgroups))
    assert 0 < pd.read_csv("results/compare/differences.csv")["p"].item() < 1
    ranked = pd.read_csv(io.StringIO(cli("importance", "m", *held).stdout))
    assert ranked["feature"][0] in ("f0", "f1", "f2")
    assert json.loads(cli("select", path, *flags, "--json").stdout)["features"][0]["index"] < 3
    info = " ".join(cli("info", path, *flags).stdout.split())
    assert f"{Y.event.sum()} seen, {(~Y.event).sum()} censored event values '2'" in info
    assert "event 'status', counting '2' as the event" in done.stderr


def test_new_bags_need_no_outcome_and_may_be_coded_otherwise():
    model = without_record(miltool.fit(cohort(coding=(1, 2)), "cox", **OPTIONS, positive=2))
    expected = concordance(Y, model.predict(write_csv("new.csv", BAGS))["risk"].to_numpy())
    with pytest.raises(miltool.MiltoolError, match="has no times and events"):
        model.evaluate("new.csv")
    others = cohort("words.csv", coding=("alive", "dead")), cohort("zeros.csv"), "data.csv"
    figures = *map(model.evaluate, others), model.evaluate(BAGS, Y)
    assert [one.metrics["value"].item() for one in figures] == pytest.approx([expected] * 4)


@pytest.mark.parametrize("positive", [{}, {"positive": 1}])
def test_a_coding_that_training_lacked_is_not_guessed_at(positive):
    model = without_record(miltool.fit(cohort(), "cox", **OPTIONS, **positive))
    other = cohort("other.csv", coding=(1, 2))
    for score in (
        model.evaluate,
        lambda test: compared("data.csv", test=test, **OPTIONS, **positive),
    ):
        with pytest.raises(miltool.MiltoolError, match="R's coding"):
            score(other)
    assert model.evaluate(other, positive=2).metrics["value"].item() > 0.7


def test_a_new_value_does_not_reverse_the_coding_of_training():
    model = without_record(miltool.fit(cohort(coding=(1, 0)), "cox", **OPTIONS, positive=0))
    status = np.where(Y.event, "0", np.resize(["1", "alive"], len(Y)))
    new = write_csv(Path("new.csv"), BAGS, months=Y.time, status=status)
    with pytest.raises(miltool.MiltoolError, match="'0', '1' would get the opposite meaning"):
        model.evaluate(new)
    confirmed = model.evaluate(new, positive=0, censored=1)
    pd.testing.assert_frame_equal(confirmed.metrics, model.evaluate(BAGS, Y).metrics)


def test_the_positive_of_training_is_not_applied_to_another_column():
    path = cohort(censorship=1 - Y.event)
    model = miltool.fit(path, "cox", time="months", event="censorship", positive=0, ignore="status")
    model = without_record(model)
    first, second = (model.evaluate(path, **more).metrics for more in ({}, {"event": "status"}))
    pd.testing.assert_frame_equal(first, second)


def test_a_model_remembers_the_censored_values_and_asks_about_a_new_one(cli):
    def coded(name, *censored):
        status = np.where(Y.event, "DOD", np.resize(censored, len(Y)))
        return write_csv(Path(name), BAGS, months=Y.time, status=status)

    command = "fit", coded("data.csv", "DOC", "NED"), *FLAGS, "--positive", "DOD", "-o", "m"
    confirmed = "--censored", "DOC", "--censored", "NED", "--censored", "lost"
    assert "add --censored DOC --censored NED." in cli(*command).stderr
    done = cli(*command, "--method", "cox", *confirmed)
    assert done.exit_code == 0, done.stderr
    model = without_record(miltool.Model.load("m"))
    expected = model.evaluate(BAGS, Y).metrics
    results = model.evaluate(coded("other.csv", "DOC", "lost"), out="results")
    pd.testing.assert_frame_equal(results.metrics, expected)
    said = "We counted 'DOD' as the event, and 'DOC' and 'lost' as censored."
    assert said in Path("results/evaluate/methods.md").read_text()
    new = coded("new.csv", "NED", "AWD")
    with pytest.raises(miltool.MiltoolError, match="not coded as in training"):
        model.evaluate(new)
    pd.testing.assert_frame_equal(model.evaluate(new, censored="AWD").metrics, expected)


def test_a_test_set_without_events_is_refused():
    with pytest.raises(miltool.MiltoolError, match="no bag has an event"):
        miltool.fit((BAGS[5:], Y[5:]), "cox").evaluate(
            BAGS[:5], survival_records(False, np.arange(5))
        )


def test_faint_covariates_still_rank_the_bags():
    noise = np.random.default_rng(0).normal(size=120)
    bags = compared(cohort(noise=noise), QUICK_COX, **OPTIONS, covariates="noise").predictions
    assert bags.query("method == 'covariates'").groupby("fold")["risk"].nunique().min() > 1


def test_a_model_says_if_all_bags_get_one_survival_curve():
    shuffled = np.random.default_rng(0).permutation(Y).view(np.recarray)
    model = miltool.fit(cohort(y=shuffled), QUICK_COX["cox"], **OPTIONS)
    assert "the same survival curve" in str(model)
    with pytest.warns(miltool.MiltoolWarning, match="the same survival curve"):
        predictions = model.predict(BAGS, at=np.median(Y.time))
    assert predictions.filter(like="survival").nunique().item() == 1
    assert "survival curve" not in str(miltool.fit(cohort(), QUICK_COX["cox"], **OPTIONS))


def test_uncertainty_is_refused():
    with pytest.raises(miltool.MiltoolError, match="a risk is never observed"):
        miltool.fit((BAGS, Y), uncertainty=True)


@pytest.mark.parametrize("name", DESIGNS)
def test_the_curves_and_the_log_rank_test_are_those_of_lifelines(name):
    _, y, risks, _ = case(name)
    test = RiskGroups(y[risks <= 0], y[risks > 0]).log_rank()
    np.testing.assert_allclose(test, ORACLE[name]["log_rank"])
    curve = kaplan_meier(survival_records(y.event, y.time + 1))
    np.testing.assert_allclose(curve[1:], ORACLE[name]["curve"], atol=1e-12)


@pytest.mark.parametrize("name", DESIGNS)
def test_the_log_rank_test_within_sites_is_that_of_statsmodels(name):
    _, y, risks, sites = case(name)
    bags = pd.DataFrame(y).assign(repeat=1, stratum=sites)
    bags["risk_group"] = np.where(risks > 0, "high", "low")
    groups = RiskGroups.from_rows(bags, DatasetRecord(name="", confounders=["site"]))
    np.testing.assert_allclose(groups.log_rank(), ORACLE[name]["stratified_log_rank"])


def test_risk_groups_that_only_tell_the_site_do_not_differ_within_it():
    rng = np.random.default_rng(0)
    site = np.arange(400) % 2
    bags = pd.DataFrame({"time": rng.exponential(1 / (1 + 4 * site)), "event": 1, "stratum": site})
    bags = bags.assign(
        repeat=1, risk_group=np.where(site + rng.normal(size=400) / 2 > 0.5, "high", "low")
    )
    pooled, within = (
        RiskGroups.from_rows(bags, DatasetRecord(name="", confounders=names))
        for names in ([], ["site"])
    )
    assert pooled.log_rank()[1] < 0.001 < 0.05 < within.log_rank()[1]
    assert within.hazard_ratio().low < 1 < within.hazard_ratio().high < pooled.hazard_ratio().low


def test_risk_groups_are_cut_in_each_fold_and_count_a_patient_once():
    bags = pd.DataFrame({"fold": [1, 1, 2, 2], "risk": [1, 2, 30, 40], "time": [9, 1, 8, 2]})
    bags = pd.concat(bags.assign(event=1, repeat=n, group=list("abcd")) for n in (1, 1, 2))
    by_patient = RiskGroups.from_rows(bags, DatasetRecord(name="", groups=4))
    assert [y["time"].tolist() for y in by_patient] == [[9, 8], [1, 2]]
    by_site = RiskGroups.from_rows(
        bags.assign(group=bags["fold"]), DatasetRecord(name="", groups=2)
    )
    assert len(by_site.low) == len(by_site.high) == 4


@pytest.mark.parametrize("n_high", [3, 5, 7])
def test_a_risk_of_two_values_is_cut_between_them(n_high):
    bags = pd.DataFrame({"risk": 1.0 * (np.arange(10) < n_high), "time": 1, "event": 1})
    assert (
        len(RiskGroups.from_rows(bags.assign(fold=1, repeat=1), DatasetRecord(name="")).high)
        == n_high
    )


def test_the_report_has_the_curves_and_the_numbers_at_risk_but_no_test_over_folds():
    class Blind(miltool.BagSurvival):
        def _fit(self, bags, y, weights):
            pass

        def _scores(self, bags):
            return np.zeros(len(bags))

    (results := compared((BAGS, Y), ["cox", Blind()], folds=3)).report("report.html")
    page, bags = Path("report.html").read_text(), results.predictions.query("method == 'cox'")
    picture = base64.b64decode(re.search(r"svg\+xml;base64,([^\"]+)", page)[1]).decode()
    texts = re.findall(r">([^<>]+)</text>", picture)
    assert not any("log-rank" in text for text in texts)
    is_high = bags["risk_group"] == "high"
    ticks = [float(one) for one in texts[: texts.index("time")]]
    counts = [str((bags["time"][side] >= at).sum()) for side in (~is_high, is_high) for at in ticks]
    assert texts[texts.index("number at risk") + 1 :][: len(counts)] == counts
    seen, blind = log_rank_blocks(run_of(results))[0].rows
    assert seen[3] == f"{bags['event'][is_high].sum():.0f} of {is_high.sum()}"
    assert blind[3:] == ["0 of 0"]
