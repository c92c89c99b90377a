"""Two runs get one table of differences, one verdict and one plot."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import miltool
from miltool.analysis.change import Change
from miltool.analysis.table import ScoreTable
from tests.made_up_results import frame, results_of
from tests.synthetic import planted_bags, write_csv

OLD = frame({"a": [70, 80, 60, 75, 85], "b": [72, 78, 64, 70, 80], "c": [60, 70, 62, 71, 83]})
GAINS = frame({"a": [3, 9, 5, 1, 6], "b": [4, 7, 8, 0, 5], "c": [2, 8, 5, -1, 10]})


def run(means, name, spread=0.0, same_bags=None):
    results = results_of(means, name, spread=spread)
    for data in results.run.datasets:
        data.design_sha256, data.same_bags_as = data.name, (same_bags or {}).get(data.name, "")
    return results


def change(old, new, spread=0.3, metric=None, **settings):
    runs = run(old, "old", **settings), run(new, "new", spread, **settings)
    return Change(*(ScoreTable.from_results(results, metric) for results in runs))


def test_the_overall_test_is_scipys_t_test_of_the_data_sets_means():
    overall, theirs = change(OLD, OLD + GAINS).overall, stats.ttest_1samp(GAINS.mean(), 0)
    assert overall[:4] == pytest.approx((4.8, *theirs.confidence_interval(), theirs.pvalue))
    assert overall[4:] == (4, 1, 0, "win")
    assert change(OLD + GAINS, OLD).overall[4:] == (0, 1, 4, "loss")


def test_more_rows_or_variants_of_a_data_set_add_no_evidence():
    def tripled(table):
        return pd.concat([table.rename(index=lambda name, n=n: f"{name}{n}") for n in range(3)])

    once = change(OLD, OLD + GAINS).overall
    assert change(tripled(OLD), tripled(OLD + GAINS)).overall == pytest.approx(once)
    variants = [table.assign(v1=table["d2"], v2=table["d2"]) for table in (OLD, OLD + GAINS)]
    same_bags = dict.fromkeys(["d2", "v1", "v2"], "d2")
    assert change(*variants, same_bags=same_bags).overall == pytest.approx(once)


def test_differences_that_agree_by_chance_must_still_stand_out_from_the_folds():
    overall = change(OLD.iloc[:, :2], OLD.iloc[:, :2] + 0.5, spread=5).overall
    assert overall.difference == pytest.approx(0.5)
    assert overall.low < 0
    assert overall.p > 0.3


def test_on_one_data_set_the_methods_are_averaged_fold_by_fold():
    found = change(OLD[["d1"]], (OLD + GAINS)[["d1"]], spread=4)
    old, new = (table.results.scores for table in (found.old, found.new))
    by_fold = (new["accuracy"] - old["accuracy"]).groupby([new["repeat"], new["fold"]]).mean()
    t = by_fold.mean() / np.sqrt((1 / 10 + 20 / 80) * by_fold.var())
    assert found.overall.p == pytest.approx(2 * stats.t.sf(t, 9))


def test_errors_on_different_scales_are_averaged_in_per_cent():
    old = frame({"a": [1, 1000, 10]})
    runs = run(old, "old"), run(old * [0.9, 0.89, 0.91], "new")
    for results in runs:
        results.scores["mae"], results.run.metrics = results.scores["accuracy"], ["mae"]
    found = Change(*map(ScoreTable.from_results, runs))
    assert found.is_relative
    assert found.overall.difference == pytest.approx(-10)
    assert found.overall.outcome == "win"


def test_one_data_set_with_a_confounder_does_not_veto_the_others():
    def with_site(results):
        results.run.datasets[3].confounders = ["site"]
        results.scores["auc_within"] = 50.0
        return ScoreTable.from_results(results)

    tables = with_site(run(OLD, "old")), with_site(run(OLD + GAINS, "new", 0.3))
    assert Change(*tables).overall.outcome == "win"
    for table in tables:
        for data in table.datasets.values():
            data.confounders = ["site"]
    assert Change(*tables).overall.p == 1


@pytest.mark.filterwarnings("ignore::miltool.MiltoolWarning")
def test_data_sets_that_only_the_new_run_has_get_no_partner():
    def results(*datasets):
        config = {"datasets": list(datasets), "methods": ["minb"], "cv": {"folds": 3}}
        return miltool.run(config, jobs=1)

    def curve(*sizes):
        return {"generate": {"n_bags": 40}, "cv": {"train_size": {"sweep": sizes}}}

    easy, hard = (miltool.make_bags(40, separation=distance) for distance in (3, 0.3))
    pairs = [
        (results(curve(6, 12)), results(curve(12, 20))),
        (results(easy), results(easy, {"path": hard, "name": "hard"})),
    ]
    for old, new in pairs:
        tests = miltool.rank(old, new).tests()
        assert len(tests["differences"]) == 1
        assert tests["overall"]["difference"] == 0


@pytest.fixture
def two_runs(in_an_empty_folder):
    run(OLD, "old").save(Path("old"))
    run(OLD + GAINS, "new", spread=0.3).save(Path("new"))


@pytest.mark.usefixtures("two_runs")
def test_every_format_has_one_table_and_the_same_verdict(cli):
    overall = json.loads(cli("rank", "old", "new", "--format", "json").stdout)["overall"]
    verdict = overall["verdict"]
    assert verdict.startswith("The change helped: new is better than old. Averaged over 3 methods")
    assert [overall[key] for key in ("wins", "ties", "losses")] == [4, 1, 0]
    assert miltool.rank("old", "new").tests()["overall"]["p"] == overall["p"]

    latex = cli("rank", "old", "new", "--format", "latex").stdout
    assert latex == miltool.rank("old", "new").to_latex()
    assert (
        latex.count(r"\begin{table}") == latex.count(r"\label{tab:new-against-old-accuracy}") == 1
    )
    text = cli("rank", "old", "new", "--diagram", "change.svg").stdout
    assert " ".join(text.split()).endswith(verdict)
    assert ">overall<" in Path("change.svg").read_text()
    assert cli("report", "old", "new", "--figures", "figures").exit_code == 0
    assert Path("new/report.html").read_text().count(verdict) == 1
    assert Path("figures/new_differences_accuracy.pdf").exists()


@pytest.mark.usefixtures("two_runs")
def test_a_run_against_itself_made_no_difference():
    run(OLD, "copy").save(Path("copy"))
    overall = miltool.rank("old", "copy").tests()["overall"]
    assert (overall["difference"], overall["p"], overall["ties"]) == (0, 1, 5)
    assert "made no difference" in overall["verdict"]


@pytest.mark.filterwarnings("ignore::miltool.MiltoolWarning")
@pytest.mark.usefixtures("in_an_empty_folder", "few_resamples")
def test_two_commands_tell_whether_selection_helped_and_the_report_of_both_says_so(cli):
    bags, y, _ = planted_bags(80, n_features=600, shift=1.3, sizes=(1, 2))
    write_csv("wide.csv", bags, y)
    Path("all.yaml").write_text("datasets: [wide.csv]\nmethods: [knn, dummy]\nmetrics: [auc]")
    assert (first := cli("run", "all.yaml", "--jobs", 1)).exit_code == 0, first.stderr
    cli("run", "all.yaml", "--jobs", 1, "--select", "{k: 2}", "--name", "two")
    overall = miltool.rank("results/all", "results/two").tests()["overall"]
    old, new = (miltool.load_results(f"results/{name}").table()["wide"] for name in ("all", "two"))
    assert overall["outcome"] == "win"
    assert overall["difference"] == pytest.approx((new - old)["knn"], abs=0.01)  # without dummy
    assert "for reference: dummy" in cli("rank", "results/all", "results/two").stdout
    cli("report", "results")
    assert overall["verdict"].replace("<", "&lt;") in Path("results/report.html").read_text()

    cli("run", "results/two/experiment.yaml", "--jobs", 1, "--out", "again")
    assert miltool.load_results("again/two").table()["wide"].equals(new)


def test_runs_on_other_data_are_told_so():
    data = {f"d{seed}": planted_bags(seed=seed)[:2] for seed in (1, 2)}
    old = miltool.compare(data, "minb", folds=2, repeats=1, jobs=1, name="old")
    new = miltool.compare("musk1", "minb", folds=2, repeats=1, jobs=1, name="new")
    assert "Run both on the same data." in " ".join(str(miltool.rank(old, new)).split())


@pytest.mark.usefixtures("in_an_empty_folder")
def test_a_run_in_which_everything_failed_is_named_as_the_cause(cli):
    command = "compare", "musk1", "--method", "minb", "--folds", 2, "--repeats", 1, "--jobs", 1
    cli(*command, "--name", "old")
    cli(*command, "--name", "new", "--select", "{k: 500}")
    assert "new has no scores" in cli("rank", "results/old", "results/new").output
