import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import miltool
from tests.synthetic import planted_bags

pytestmark = pytest.mark.usefixtures("in_an_empty_folder")

ERRORS = pd.DataFrame(
    (np.random.default_rng(0).random((3, 12)) + np.arange(3)[:, None] / 2).round(3),
    pd.Index(["best", "fair", "poor"], name="method"),
    [f"set{n}" for n in range(12)],
)


@pytest.fixture(scope="module")
def results():
    data = [planted_bags(24, shift=1.5, seed=seed)[:2] for seed in range(3)]
    return miltool.compare(data, ["minb", "milr", "mind"], folds=3, repeats=1, jobs=1)


def test_a_file_and_a_frame_get_scipys_friedman_test():
    ERRORS.to_csv("errors.csv")
    expected = stats.friedmanchisquare(*ERRORS.to_numpy())
    for source in ("errors.csv", ERRORS, ERRORS.reset_index()):
        ranked = miltool.rank(source, lower_is_better=True)
        assert ranked.tests()["friedman"]["p"] == pytest.approx(expected.pvalue)
        assert ranked.ranks().tolist() == pytest.approx(ERRORS.rank().mean(axis=1).tolist())
        assert "poor" in ranked.tests()["better_than"]["best"]


def test_a_runs_table_of_errors_is_ranked_the_right_way_round(results):
    pd.testing.assert_series_equal(
        miltool.rank(results.table("brier")).ranks(), results.ranks("brier")
    )


def test_tests_holds_what_the_command_prints(cli, results):
    results.save("run")
    options = ["--baseline", "milr", "--alpha", 0.2, "--metric", "auc", "--format", "json"]
    printed = json.loads(cli("rank", "run", *options).stdout)
    ranked = miltool.rank("run", metric="auc", baseline="milr", alpha=0.2)
    for tests in (results.tests("milr", 0.2, "auc"), ranked.tests()):
        assert tests.keys() == printed.keys()
        assert tests["differences"].to_dict("records") == printed["differences"]
        assert tests["scores"].to_dict("index") == printed["scores"]
        assert (tests["verdict"], tests["alpha"]) == (printed["verdict"], 0.2)


def test_the_diagram_and_the_report_are_the_commands(cli, results):
    results.save("run")
    results.diagram("ours.svg")
    results.report("ours.html")
    miltool.load_results("run").report("loaded.html")
    cli("rank", "run", "--diagram", "theirs.svg")
    cli("report", "run", "-o", "theirs.html")
    assert Path("ours.svg").read_bytes() == Path("theirs.svg").read_bytes()
    for page in ("ours.html", "loaded.html"):
        assert Path(page).read_bytes() == Path("theirs.html").read_bytes()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda results: results.tests("mlir"), "`baseline=`: no method 'mlir'. Did you mean"),
        (lambda results: results.tests(alpha=5), "5% is 0.05"),
        (lambda results: results.diagram("ranks.jpg"), r"must end in \.svg"),
        (lambda results: miltool.rank(ERRORS).folds, "the folds of one run"),
        (lambda results: miltool.rank(ERRORS, results).table(), "there are 2"),
    ],
)
def test_a_mistake_is_explained(results, call, message):
    with pytest.raises(miltool.MiltoolError, match=message):
        call(results)
