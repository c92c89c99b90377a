import numpy as np
import pytest
from scipy import stats

from miltool.analysis.differences import compare_methods
from miltool.analysis.fold_scores import FoldScores
from miltool.analysis.fold_statistics import corrected_t_test
from miltool.analysis.table import ScoreTable
from miltool.experiments.results import RunResults
from tests.made_up_results import frame, paper_run, results_of

MEANS = frame({"base": [70, 70, 70], "other": [85, 70.5, 55]})


def paired_tests(results, baseline="base"):
    return compare_methods(ScoreTable.from_results(results), baseline, 0.05)


def test_it_is_the_paired_t_test_with_a_wider_variance():
    results = results_of(MEANS)
    scores = results.scores.query("dataset == 'd1'").groupby("method")["accuracy"].apply(list)
    t = stats.ttest_rel(scores["other"], scores["base"]).statistic / np.sqrt(1 + 10 * 20 / 80)
    (alone,) = paired_tests(RunResults(results.run, results.scores.query("dataset == 'd1'")))
    assert alone.p == pytest.approx(2 * stats.t.sf(t, 9))
    found = paired_tests(results)
    assert [test.outcome for test in found] == ["win", "tie", "loss"]


def test_constant_differences():
    table = ScoreTable("trial", MEANS, "mae")  # which is no proportion
    low, high = (FoldScores(score, np.full(10, score), 1 / 9, 1) for score in (0.0, 0.1))
    assert corrected_t_test(table, 100, low, low, 0.05).p == 1
    assert corrected_t_test(table, 100, high, low, 0.05).p == 0


def test_scores_are_paired_by_fold_and_not_by_row():
    results = results_of(MEANS)
    shuffled = RunResults(results.run, results.scores.sample(frac=1, random_state=0))
    assert [test.p for test in paired_tests(shuffled)] == [test.p for test in paired_tests(results)]


def test_pooled_scores_other_folds_and_single_splits_are_not_tested():
    results = results_of(MEANS)
    results.run.datasets[0].pooled = True
    scores = results.scores
    scores.loc[(scores["dataset"] == "d2") & (scores["method"] == "other"), "repeat"] += 5
    scores = scores.query("dataset != 'd3' or (repeat == 1 and fold == 1)")
    assert paired_tests(RunResults(results.run, scores)) == []


def test_published_rows_are_never_paired():
    results = paper_run("table3")
    tested = {test.method for test in paired_tests(results, "MICCLLR_SVML")}
    assert tested == {"MICCLLR_Vote", "boosted_MICCLLR_C4.5"}
    assert paired_tests(results, "EM-DD (published)") == []


def test_folds_that_all_differ_by_the_same_few_bags_prove_nothing():
    results = results_of(frame({"base": [80], "other": [85]}), spread=0, folds=2)
    error = 100 * np.sqrt(0.05 * 0.95 / 20 * (1 / 4 + 20 / 80))  # one bag of each fold's 20
    (found,) = paired_tests(results)
    assert (found.outcome, found.p) == ("tie", pytest.approx(2 * stats.t.sf(5 / error, 3)))
    assert found.low < 0
