import json

import numpy as np
import pytest

from miltool.core.resources import shipped_folder
from tests.made_up_results import (
    AWKWARD,
    frame,
    paper_run,
    predicted,
    results_of,
    sweep,
    write_outputs,
)

PUBLISHED = shipped_folder("configs") / "published"
MEANS = frame({"a": [70, 60], "b": [90, 61]})


def stored(results, folder):
    results.save(folder)
    write_outputs(results, folder)
    return folder


def words(result):
    return " ".join(result.stdout.split())


def as_json(cli, *arguments):
    return json.loads(cli("rank", *arguments, "--format", "json").stdout)


@pytest.mark.parametrize(
    ("name", "printed"),
    [
        ("table1", [4.9, 5.7, 4.7, 4.4, 3.6, 4, 6.8, 1.9]),
        ("table2", [6, 3.2, 4.4, 2, 5.2, 2.6, 4.6]),
        ("table3", [8.8, 6.6, 5.8, 4.4, 3.4, 4.6, 3.6, 8.4, 5.4, 4]),
    ],
)
def test_the_published_tables_give_the_papers_average_ranks(cli, name, printed):
    ranks = as_json(cli, PUBLISHED / f"{name}.csv")["average_rank"]
    assert list(ranks.values()) == pytest.approx(printed)


def test_the_published_table_1_is_not_significant(cli):
    text = words(cli("rank", PUBLISHED / "table1.csv"))
    assert "χ² = 12.36, df = 7, p = 0.089" in text
    assert "are not significant" in text
    assert "better than" not in text


@pytest.mark.parametrize("kind", ["text", "md"])
def test_a_folder_of_runs_shows_each_with_the_papers_conclusions(cli, tmp_path, kind):
    for name in ("table1", "table2", "table3"):
        paper_run(name).save(tmp_path / name)
    results_of(MEANS, "hidden").save(tmp_path / ".store")
    text = words(cli("rank", tmp_path, "--format", kind))
    expected = (1, 1) if kind == "text" else (4, 3)  # a terminal gets only the latest in full
    assert (text.count(": borne out"), text.count("Mean absolute gap")) == expected
    assert text.index("table1") < text.index("table2") < text.index("table3") < text.index("gap")
    assert "hidden" not in text
    assert len(as_json(cli, tmp_path)["tables"]) == 3


def test_a_runs_csv_keeps_its_notes(cli, tmp_path):
    means = frame({name: [70 + i, np.nan if i == 1 else 60, 1] for i, name in enumerate(AWKWARD)})
    path = stored(results_of(means, missing=["d3"], notes=["Cut down."]), tmp_path) / "accuracy.csv"
    assert cli("rank", path).stdout == cli("rank", tmp_path).stdout
    assert "Cut down." in cli("rank", path, "--format", "csv").stderr
    path.write_text(path.read_text().replace("70.00", "99.00"))
    edited = words(cli("rank", path))
    assert all(part in edited for part in ("99.00 (1)", "Cut down.", "differs from the run"))


def test_a_csv_beside_a_damaged_run_is_still_ranked(cli, tmp_path):
    (stored(results_of(MEANS), tmp_path) / "run.json").write_text("{")
    result = cli("rank", tmp_path / "accuracy.csv")
    assert "damaged" in result.stderr
    assert "90.00 (1)" in result.stdout


def test_any_metric_can_be_ranked(cli, tmp_path):
    results_of(MEANS).save(tmp_path)
    assert as_json(cli, tmp_path)["average_rank"] == {"a": 2, "b": 1}
    assert as_json(cli, tmp_path, "--metric", "auc")["average_rank"] == {"a": 1, "b": 2}


def test_a_regression_is_ranked_the_right_way_round(cli, tmp_path):
    stored(predicted("regression", folds=8, bags=400), tmp_path)
    for metric in ("rmse", "mae", "r2", "spearman"):
        record = as_json(cli, tmp_path, "--metric", metric)
        assert record["average_rank"] == {"good": 1, "poor": 2}
        assert [test["outcome"] for test in record["differences"]] == ["loss"]
    (tmp_path / "run.json").unlink()
    assert as_json(cli, tmp_path / "r2.csv")["average_rank"]["good"] == 1
    for path in (tmp_path, tmp_path / "rmse_interval.csv", tmp_path / "folds.csv"):
        record = as_json(cli, path)
        assert record["average_rank"]["good"] == 1
        assert "Lower is taken as better" in " ".join(record["notes"])


@pytest.mark.parametrize(
    ("column", "best", "note"),
    [("test RMSE", "a", "Lower is"), ("neg_mae", "b", ""), ("error", "a", "Lower is")],
)
def test_a_columns_name_may_tell_which_way_is_better(cli, tmp_path, column, best, note):
    (tmp_path / "t.csv").write_text(f"method,dataset,{column}\na,d,1.5\nb,d,2.5\n")
    record = as_json(cli, tmp_path / "t.csv")
    assert record["average_rank"][best] == 1
    assert note in " ".join(record["notes"])


def test_names_that_look_like_gaps_stay_text_in_a_run(cli, tmp_path):
    stored(results_of(frame({"None": [90, 80], "NA": [70, 60]}, ["null", "nan"])), tmp_path)
    for path in (tmp_path, tmp_path / "accuracy.csv"):
        scores = as_json(cli, path)["scores"]
        assert scores == {"None": {"null": 90, "nan": 80}, "NA": {"null": 70, "nan": 60}}


@pytest.mark.parametrize("options", [["--decimal", ","], ["--baseline", "a", "--format", "csv"]])
def test_an_option_without_effect_is_named(cli, tmp_path, options):
    results_of(MEANS).save(tmp_path)
    assert f"{options[0]} has no effect" in cli("rank", tmp_path, *options).stderr


def test_wins_ties_and_losses_against_a_baseline(cli, tmp_path):
    results_of(MEANS).save(tmp_path)
    assert "b +20.00 win +1.00 1/1/0" in words(cli("rank", tmp_path))
    text = words(cli("rank", tmp_path, "--baseline", "b"))
    assert "a -20.00 loss -1.00 0/1/1" in text
    assert "2 data sets are too few to test the ranks" in text


def test_a_published_baseline_gets_no_t_test(cli, tmp_path):
    paper_run("table3").save(tmp_path)
    text = words(cli("rank", tmp_path, "--baseline", "EM-DD"))
    assert "No t-test against EM-DD (published)" in text


def test_csv_output_reads_back_and_lower_can_be_better(cli, tmp_path):
    path = tmp_path / "again.csv"
    path.write_text(cli("rank", PUBLISHED / "table2.csv", "--format", "csv").stdout)
    assert as_json(cli, path)["average_rank"]["MIOptimalBall"] == 6
    assert as_json(cli, path, "--lower-is-better")["average_rank"]["MIOptimalBall"] == 2


@pytest.mark.parametrize("kind", ["text", "md", "csv", "latex", "json"])
@pytest.mark.parametrize(
    "rows",
    [{"a": [1]}, {"a": [np.nan]}, {"a": [1], "b": [2]}, {"a": [1, 1], "b": [2, 2], "c": [3, 3]}],
)
def test_tables_too_small_to_test(cli, tmp_path, kind, rows):
    results_of(frame(rows)).save(tmp_path)
    result = cli("rank", tmp_path, "--format", kind)
    assert result.exit_code == 0
    assert "nan" not in result.stdout.lower()
    assert kind != "json" or json.loads(result.stdout)["significant"] is False


def test_the_tests_of_a_long_sweep_take_a_few_lines(cli, tmp_path):
    results = sweep("ABCDEFGHIJKL", datasets=[f"d{index}" for index in range(11)])
    results.scores["accuracy"] = np.linspace(0, 100, len(results.scores))
    results.save(tmp_path)
    text = cli("rank", tmp_path).stdout
    assert "better than" in text
    assert len(text.splitlines()) < 60 + 25


def test_the_diagram_is_written(cli, tmp_path):
    assert cli("rank", PUBLISHED / "table1.csv", "--diagram", tmp_path / "cd.SVG").exit_code == 0
    assert "No significant difference" in (tmp_path / "cd.SVG").read_text()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["nowhere"], "does not exist"),
        (["empty"], "holds no results"),
        (["run", "--baseline", "B"], "Did you mean 'b'"),
        (["run", "--alpha", "5"], "--alpha"),
        (["run", "--alpha", "nan"], "--alpha"),
        (["run", "--lower-is-better"], "is for CSV files"),
        (["run", "--metric", "acuracy"], "Did you mean 'accuracy'"),
        (["run", "--metric", "rmse"], "has no 'rmse'"),
        (["run", "--diagram", "cd.jpg"], "must end in"),
        (["run", "--diagram", "cd.svg"], "at least 2 data sets"),
        ([PUBLISHED, "--diagram", "cd.svg"], "takes one table"),
        ([PUBLISHED, "--metric", "auc"], "needs a run's folder"),
        ([PUBLISHED, "--encoding", "klingon"], "not a known"),
    ],
)
def test_mistakes_get_a_message(cli, tmp_path, monkeypatch, arguments, message):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "empty").mkdir()
    results_of(MEANS[["d1"]]).save(tmp_path / "run")
    result = cli("rank", *arguments)
    assert (result.exit_code, result.stdout) == (1, "")
    assert message in result.stderr
