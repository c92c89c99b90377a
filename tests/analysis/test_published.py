import numpy as np
import pytest
import yaml
from scipy import stats

from miltool.analysis.conclusions import judge_conclusions
from miltool.analysis.published import compare_with_published
from miltool.analysis.table import ScoreTable
from miltool.core.resources import shipped_folder
from tests.made_up_results import frame, paper_run, published, results_of


def verdicts(results):
    return [conclusion.holds for conclusion in judge_conclusions(ScoreTable.from_results(results))]


def test_gaps_and_the_correlation_of_the_ranks():
    theirs = published("table1")
    noise = np.random.default_rng(0).normal(0, 4, theirs.shape).round(2)
    comparison = compare_with_published(
        ScoreTable.from_results(paper_run("table1", theirs + noise))
    )
    np.testing.assert_allclose(comparison.differences, noise)
    assert comparison.mean_absolute_difference == pytest.approx(abs(noise).mean(), abs=0.005)
    orders = [(-side).round(2).rank().mean(axis=1) for side in (theirs + noise, theirs)]
    assert comparison.rank_correlation == pytest.approx(stats.spearmanr(*orders).statistic)


def test_only_cells_with_both_figures_are_compared():
    means = frame({"a": [70, 80], "b": [np.nan, 60], "new": [1, 2]})
    figures = {"a": {"d1": 71, "d9": 0}, "b": {"d1": 50, "d2": 57}, "old": {"d1": 0}}
    comparison = compare_with_published(
        ScoreTable.from_results(results_of(means, published=figures))
    )
    assert comparison.cell_differences.to_dict() == {("a", "d1"): -1, ("b", "d2"): 3}
    assert (comparison.mean_absolute_difference, comparison.rank_correlation) == (2, None)


def test_quoted_rows_do_not_flatter_the_gap():
    table = ScoreTable.from_results(paper_run("table3", published("table3") + 1))
    assert compare_with_published(table).mean_absolute_difference == 1


@pytest.mark.parametrize(("name", "count"), [("table1", 2), ("table2", 1), ("table3", 1)])
def test_the_papers_figures_bear_out_its_conclusions(name, count):
    assert verdicts(paper_run(name)) == [True] * count


@pytest.mark.parametrize(
    ("name", "method", "change", "expected"),
    [
        ("table1", "J48", 20, [False, False]),
        ("table1", "Vote", -8, [True, False]),
        ("table2", "MIBoost_DS", 3, [False]),
        ("table3", "boosted_MICCLLR_C4.5", -2, [False]),
    ],
)
def test_each_conclusion_can_fail(name, method, change, expected):
    means = published(name)
    means.loc[method] += change
    assert verdicts(paper_run(name, means)) == expected


def test_conclusions_are_not_judged_over_missing_cells():
    means = published("table1")
    assert verdicts(paper_run("table1", means.drop(index="Vote"))) == [True, None]
    assert verdicts(paper_run("table1", means.drop(columns="fox"))) == [None, None]
    (conclusion,) = judge_conclusions(ScoreTable.from_results(paper_run("table3", missing=["fox"])))
    assert (conclusion.holds, conclusion.evidence) == (None, "Cells are missing for 'fox'.")


def test_conclusions_go_by_the_design_and_not_by_the_name():
    renamed = paper_run("table1")
    renamed.run.name = "mine"
    assert verdicts(renamed) == [True, True]
    assert verdicts(results_of(frame({"a": [1]}), "table1", published={"a": {"d1": 2}})) == []


@pytest.mark.parametrize(("name", "count"), [("table1", 2), ("table2", 1), ("table3", 1)])
def test_the_shipped_configs_have_the_rows_that_the_conclusions_need(name, count):
    config = yaml.safe_load(
        (shipped_folder("configs") / f"{name}.yaml").read_text(encoding="utf-8")
    )
    labels = [*config["methods"], *config.get("quote", ())]
    results = paper_run(name, published(name).filter(labels, axis=0))
    verdicts = [each.holds for each in judge_conclusions(ScoreTable.from_results(results))]
    assert verdicts == [True] * count
