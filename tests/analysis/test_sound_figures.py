"""On noise and on skewed targets, the figures that a user sees say what is so."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn import metrics

import miltool
from miltool.analysis.chance import widen_for_small_folds
from miltool.analysis.differences import is_worse_than_best
from miltool.analysis.fold_statistics import fold_intervals
from miltool.analysis.table import ScoreTable
from miltool.api.results import run_of
from miltool.core.metrics import Predictions, compute_metrics
from miltool.core.survival import concordance
from miltool.core.tasks import CLASSIFICATION, REGRESSION
from miltool.models.intervals import bootstrap_intervals
from miltool.models.skewed_targets import skew_factor
from miltool.numeric.multiple_tests import holm
from miltool.reporting.page import make_box_plots
from miltool.reporting.survival_curves import log_rank_blocks
from miltool.reporting.uncertainty import interval_blocks
from tests.made_up_results import frame, results_of
from tests.synthetic import follow_up, planted_bags, write_csv

pytestmark = [
    pytest.mark.usefixtures("in_an_empty_folder", "few_resamples"),
    pytest.mark.filterwarnings("ignore::miltool.MiltoolWarning"),
]
EARLIER = Path(__file__).parents[1] / "fixtures" / "9ffe6e0" / "results"
REFERENCE = Path(__file__).parents[2] / "results" / "reference"
RANDOM = np.random.default_rng(0)
NOISE = list(RANDOM.normal(size=(40, 1, 3)))
LABELS, TARGETS = RANDOM.permutation(40) % 2, RANDOM.lognormal(size=40)
TIMES = follow_up(np.zeros(40), RANDOM)


def compared(data, methods, **options):
    return miltool.compare(data, methods, jobs=1, **{"repeats": 1} | options)


def said(results):
    return " ".join(repr(results).split())


@pytest.mark.parametrize(
    ("name", "y"),
    [("auc", LABELS), ("average_precision", LABELS), ("spearman", TARGETS), ("c_index", TIMES)],
)
def test_moving_one_folds_scores_moves_no_metric_of_ranks(name, y):
    scores, folds = np.ravel(NOISE)[:40], np.arange(40) % 8
    moved = Predictions(y, scores * (1 + folds) + 10 * folds, folds=folds)
    assert compute_metrics([name], moved) == pytest.approx(
        compute_metrics([name], moved._replace(y_score=scores))
    )
    assert np.isnan(compute_metrics([name], moved._replace(folds=np.arange(40)))[name])


def test_nor_that_of_the_instances():
    truth, scores = np.array([0.0, 1] * 4), np.array([0, 1, 2, 3, 10, 11, 12, 13.0])
    known = Predictions(np.ones(4), np.ones(4), None, None, truth, scores, np.full(4, 2))
    assert compute_metrics(["instance_auc"], known._replace(folds=np.array([0, 0, 1, 1]))) == {
        "instance_auc": 0.75
    }


@pytest.mark.parametrize("bags", [60, 400])
def test_the_c_index_counts_the_pairs_within_folds(bags):
    random = np.random.default_rng(1)
    risks, folds = random.integers(9, size=bags), random.integers(5, size=bags)
    y = follow_up(risks / 5, random)
    is_later = (y.time[:, None] < y.time) | ((y.time[:, None] == y.time) & ~y.event)
    is_pair = y.event[:, None] & is_later & (folds[:, None] == folds)
    expected = (1 + np.sign(risks[:, None] - risks))[is_pair].mean() / 2
    assert concordance(y, risks, folds) == pytest.approx(expected)


def test_a_subgroup_with_one_pair_in_a_fold_is_as_unsure_as_one_pair():
    y, folds = np.arange(14) % 2, np.r_[0, np.arange(13)]
    found = bootstrap_intervals(CLASSIFICATION, ["auc"], Predictions(y, -1.0 * y, folds=folds))[
        "auc"
    ]
    assert found.value == 0
    assert found.high > 75


def test_a_class_that_is_never_found_leaves_balanced_accuracy_room_above_chance():
    y, scores = np.arange(40) % 2, np.r_[1, -np.ones(39)]
    found = bootstrap_intervals(CLASSIFICATION, ["balanced_accuracy"], Predictions(y, scores))
    assert found["balanced_accuracy"].high > 55


def test_average_precision_of_many_small_classes_has_chance_in_its_interval():
    random, y = np.random.default_rng(3), np.arange(100) % 10
    guesses = (Predictions(y, random.random((100, 10))) for _ in range(5))
    found = [bootstrap_intervals(CLASSIFICATION, ["average_precision"], one) for one in guesses]
    assert all(one["average_precision"].low < 10 < one["average_precision"].value for one in found)


def test_bags_that_are_all_positive_owe_nothing_of_their_average_precision_to_luck():
    evidence = Predictions(np.ones(8, int), np.arange(8.0))
    found = bootstrap_intervals(CLASSIFICATION, ["average_precision"], evidence)
    assert found["average_precision"].low == pytest.approx(67.6, abs=0.1)


def test_a_class_that_is_never_called_may_have_any_precision():
    y = np.arange(300) % 3
    found = bootstrap_intervals(CLASSIFICATION, ["precision"], Predictions(y, np.eye(3)[y % 2]))
    assert found["precision"].value == pytest.approx(50)
    assert found["precision"].high > 50 + 100 / 3


def test_f1_without_a_hit_reaches_as_far_as_wilsons_interval_of_the_hits():
    y = 1 * (np.arange(40) < 16)
    found = bootstrap_intervals(CLASSIFICATION, ["f1"], Predictions(y, -np.ones(40)))["f1"]
    most = stats.binomtest(0, 16).proportion_ci(method="wilson").high
    assert found.high == pytest.approx(200 * most / (1 + most))


def test_a_guess_within_small_folds_has_the_share_of_positives_as_its_average_precision():
    random, y, folds = np.random.default_rng(2), np.arange(400) % 2, np.arange(400) // 4
    guesses = (Predictions(y, random.random(400), folds=folds) for _ in range(20))
    found = [compute_metrics(["average_precision"], one)["average_precision"] for one in guesses]
    assert np.mean(found) == pytest.approx(0.5, abs=0.03)


class Majority(miltool.BagClassifier):
    def _fit(self, bags, y, weights):
        self.lead_ = y.mean() - 0.5

    def _scores(self, bags):
        return np.full(len(bags), self.lead_)


class Leaning(miltool.BagClassifier):
    def __init__(self, threshold=0.0):
        self.threshold = threshold

    def _fit(self, bags, y, weights):
        pass

    def _scores(self, bags):
        return bags.instances[:, 0] - self.threshold


@pytest.mark.parametrize("metric", ["sensitivity", "specificity", "f1"])
def test_calling_more_bags_positive_is_a_difference_only_if_a_method_beats_chance(metric):
    x = np.random.default_rng(5).normal(size=(200, 1, 1))
    methods = {"eager": Leaning(-0.5), "wary": Leaning(1.5)}
    for y, differs in ((np.arange(200) % 2, False), (np.ravel(x) > 0, True)):
        results = compared((list(x), y), methods, metrics=metric)
        assert (results.tests()["differences"]["outcome"] != "tie").item() == differs
        assert any(is_worse_than_best(results._table(metric), 0.05).values()) == differs


def test_leave_one_outs_lean_against_the_majority_is_no_difference():
    config = {
        "datasets": [miltool.from_frame(plain_table(), bag="none")],
        "cv": {"splitter": "loo"},
    }
    results = miltool.run(config | {"methods": {"coin": Leaning(), "majority": Majority()}}, jobs=1)
    assert results.table("accuracy").iloc[1, 0] == 0
    assert results.tests()["differences"]["outcome"].tolist() == ["tie"]


def test_the_interval_of_a_difference_ends_where_the_metric_does():
    methods = {"eager": Leaning(-9), "wary": Leaning(1)}
    results = compared((NOISE, LABELS), methods, metrics="sensitivity")
    assert results.tests()["differences"]["low"].item() == -100


def plain_table():
    return pd.DataFrame(np.vstack(NOISE)).add_prefix("f").assign(label=LABELS)


def test_a_subgroup_is_not_ranked_by_how_its_folds_lean():
    write_csv("a.csv", NOISE, LABELS, site=list("AB") * 20, part=np.arange(40) // 8)
    results = compared("a.csv", [Majority()], subgroup="site", fold="part", metrics="auc")
    assert results.subgroups["value"].tolist() == [50, 50]


@pytest.mark.parametrize(
    ("y", "method", "name"),
    [
        (LABELS, "lda", "auc"),
        (TARGETS, "ridge", "spearman"),
        (TIMES, "{type: cox, alpha: 1}", "c_index"),
    ],
)
def test_leave_one_out_has_no_metric_of_ranks_and_says_what_to_do(y, method, name):
    results = compared(leave_one_out(y), [method])
    assert results.table(name).isna().all(axis=None)
    assert "is n/a on data: no test fold has two bags" in said(results)
    results.save("run")
    miltool.rank("run").report("page.html")
    assert "ROC" not in Path("page.html").read_text(encoding="utf-8")


def leave_one_out(y):
    table = pd.DataFrame(np.vstack(NOISE)).add_prefix("f").assign(part=np.arange(40))[:16]
    outcome = {"event": y["event"], "time": y["time"]} if y.dtype.names else {"y": y}
    roles = {name: name for name in outcome} if y.dtype.names else {}
    roles = roles or {"label" if y is LABELS else "target": "y"}
    table = table.assign(**{name: values[:16] for name, values in outcome.items()})
    return miltool.from_frame(table, bag="none", fold="part", **roles)


def test_spearmans_rho_is_of_the_ranks_within_each_fold():
    results = compared((NOISE, TARGETS), ["ridge"], folds=4)
    each = [
        stats.spearmanr(one["label"], one["score"])[0]
        for _, one in results.predictions.groupby("fold")
    ]
    assert results.table("spearman").iloc[0, 0] == pytest.approx(np.mean(each), abs=6e-5)
    stored = run_of(results)
    ends = widen_for_small_folds("spearman", 0.2, 0.5, stored, stored.run.datasets[0])
    assert ends == pytest.approx((0.2, 0.55))


def test_a_test_set_has_the_log_rank_test_with_holms_correction():
    split = {"data": (NOISE[:20], TIMES[:20]), "test": (NOISE[20:], TIMES[20:])}
    methods = [f"{{type: cox, alpha: {alpha}}}" for alpha in (1, 2)]
    grid, notes = log_rank_blocks(run_of(compared(methods=methods, **split)))
    raw = stats.chi2.sf([float(row[-2]) for row in grid.rows], 1)
    assert [float(row[-1]) for row in grid.rows] == pytest.approx(holm(raw), abs=0.02)
    assert "Holm" in notes.lines[0]


def test_rmse_is_pooled_and_its_spread_is_called_that_of_the_repeats():
    results = compared((NOISE, TARGETS), ["ridge"], folds=5, repeats=2)
    repeats = results.predictions.groupby("repeat")
    each = [metrics.root_mean_squared_error(one["label"], one["score"]) for _, one in repeats]
    assert results.table().iloc[0, 0] == pytest.approx(np.mean(each), abs=6e-5)
    assert make_box_plots(ScoreTable.from_results(run_of(results), "r2")).varies_over == "repeats"


def test_the_interval_of_rmse_allows_for_the_tail_that_forty_bags_miss():
    samples = np.random.default_rng(3).lognormal(size=(60, 40))
    mean, truth = np.full(40, np.exp(0.5)), np.sqrt(np.e**2 - np.e)
    found = [
        bootstrap_intervals(REGRESSION, ["rmse"], Predictions(y, mean))["rmse"] for y in samples
    ]
    assert np.mean([one.low <= truth <= one.high for one in found]) > 0.85


def test_so_does_that_of_an_importance():
    assert skew_factor("rmse", TARGETS) == pytest.approx(1 + stats.skew(TARGETS) / 40**0.5)
    assert skew_factor("auc", LABELS) == 1


def same_bags(sets):
    return compared(dict(enumerate(sets)), ["minb", "lda"], folds=2).tests()


def test_variants_of_a_data_set_count_as_one():
    random = np.random.default_rng(4)
    variants = [(list(NOISE + random.normal(0, 0.01, (40, 1, 3))), LABELS) for _ in range(6)]
    tests = same_bags([*variants, (variants[0][0][:37], LABELS[:37])])
    assert tests["same_bags"] == [list("0123456")]
    assert not tests["significant"]
    assert "are on the same bags, and count as one" in tests["verdict"]


def test_so_do_its_outcomes_but_not_other_draws_that_are_numbered_alike():
    draws = [planted_bags(40, seed=seed)[:2] for seed in range(3)]
    assert same_bags([*draws, (draws[1][0], LABELS)])["same_bags"] == [["1", "3"]]


def test_so_do_an_earlier_releases_outcomes_and_a_files_folds():
    run = miltool.load_results(EARLIER / "outcomes")
    assert run.tests()["same_bags"] == [["sick", "kind"]]
    assert miltool.load_results(REFERENCE / "table1").tests()["same_bags"] == []
    folds = frame({"a": [2] * 8, "b": [1] * 8}, [f"fold_{n}" for n in range(8)])
    assert not miltool.rank(folds.rename_axis("method")).tests()["significant"]


def test_the_p_values_of_a_table_have_holms_correction():
    results = results_of(frame({"base": [70], "b": [76], "c": [71], "d": [70.5]}))
    tests = miltool.Results(results).tests()["differences"]
    folds = results.scores.groupby("method")["accuracy"].apply(np.array)
    t = [stats.ttest_rel(folds[one], folds["base"]).statistic / 3.5**0.5 for one in "bcd"]
    assert tests["p"].tolist() == pytest.approx(holm(2 * stats.t.sf(np.abs(t), 9)))
    assert (tests["outcome"] == "tie").all()


def test_the_best_of_many_is_said_to_be_chosen_and_its_interval_allows_for_that():
    results = results_of(frame({f"m{n}": [50 + n] for n in range(6)}), ranks_within_folds=True)
    found = fold_intervals(ScoreTable.from_results(results))
    (value, low, high), other = found["m5", "d1"], found["m4", "d1"]
    ratio = stats.t.isf(0.05 / 6, 9) / stats.t.isf(0.025, 9)
    assert value - low == pytest.approx(ratio * (high - value))
    assert other.value - other.low == pytest.approx(other.high - other.value)
    assert "in each column is likely too good" in miltool.Results(results).to_markdown("summary")


@pytest.mark.parametrize(("auc", "factor", "freedom"), [(55, 1 / 10, 9), (80, 1 / 20, 19)])
def test_near_chance_more_repeats_do_not_narrow_an_interval(auc, factor, freedom):
    results = results_of(frame({"a": [100 - auc]}), folds=10, spread=9)
    results.run.datasets[0].tested = [50, 50]
    value, low, _ = fold_intervals(ScoreTable.from_results(results, "auc"))["a", "d1"]
    error = results.scores["auc"].std() * (factor + 1 / 4) ** 0.5
    assert value - low == pytest.approx(stats.t.isf(0.025, freedom) * error)
    notes = interval_blocks(ScoreTable.from_results(results, "auc"))[1]
    assert ("stricter tests. That applies to 'a'." in str(notes)) == (freedom == 9)


def ranked(cli, name, *options):
    Path(f"{name}.csv").write_text("method,d1,d2\na,1,2\nb,3,4\n")
    return cli("rank", f"{name}.csv", "--format", "json", *options)


@pytest.mark.parametrize(
    "name", ["errors", "error_rate", "mse", "log_loss", "LogLoss", "testError", "val_loss", "MAPE"]
)
def test_rank_knows_that_less_of_an_error_is_better(cli, name):
    assert json.loads(ranked(cli, name).stdout)["average_rank"]["a"] == 1


@pytest.mark.parametrize("name", ["weight_loss", "error_reduction", "auc_by_loss", "runtime"])
def test_rank_asks_about_a_name_that_may_be_of_a_cost(cli, name):
    assert "Add --lower-is-better or --higher-is-better" in ranked(cli, name).stderr
    assert json.loads(ranked(cli, name, "--higher-is-better").stdout)["average_rank"]["b"] == 1


def test_folds_in_which_all_bags_tie_do_not_narrow_the_interval():
    results = results_of(frame({"covariates": [50]}), spread=1, baseline="covariates")
    results.run.datasets[0].tested = [50, 50]
    before = fold_intervals(ScoreTable.from_results(results, "auc"))["covariates", "d1"]
    results.run.cells[0].constant_folds = 8
    table = ScoreTable.from_results(results, "auc")
    assert fold_intervals(table)["covariates", "d1"].high > before.high + 10
    assert "no predictive value in 8 of 10 folds" in table.notes[0]


def test_a_table_says_which_methods_left_the_covariates_out():
    bags, y, _ = planted_bags(40)
    write_csv("a.csv", bags, y, age=TARGETS)
    text = said(compared("a.csv", ["minb"], covariates="age", folds=2))
    assert "The covariates did not help, and were left out, for 'minb' in" in text


def test_no_time_is_kept_or_shown():
    compared((NOISE, LABELS), ["lda"], folds=2).save("run")
    assert "seconds" not in Path("run/run.json").read_text(encoding="utf-8")


def test_a_method_that_is_worse_than_no_model_is_named():
    x = np.ravel(NOISE)[::3]
    text = said(compared((NOISE, x), ["ridge"], test=(list(np.add(NOISE, 0.5)), -x)))
    assert (
        f"for 'ridge', against {np.sqrt(np.mean((x + x.mean()) ** 2)):.4f} for the training mean"
        in text
    )
    text = said(compared((NOISE, x > 0), ["lda"], test=(list(np.add(NOISE, 0.01)), x < 0)))
    assert "against 50.00 for chance" in text
    assert "for the majority class" in text
    assert "no model" not in said(compared((NOISE, x), ["ridge"], folds=2))


def test_an_earlier_releases_figures_are_described_as_they_were_taken():
    text = said(miltool.load_results(EARLIER / "target"))
    assert "took RMSE as the mean over the folds" in text
    assert "took Spearman's ρ over the scores of different folds' models" in text
