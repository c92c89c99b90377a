import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd

from miltool.experiments.results import RunResults
from tests.made_up_results import AWKWARD, MadeUp, frame, results_of

OLD = Path(__file__).parents[1] / "fixtures" / "format1" / "results"
NAMES = ["None", "NA", "007", "nan", *AWKWARD]


def with_predictions(score):
    results = results_of(frame({name: [70, 80] for name in NAMES}, ["null", "1"]))
    text = dict.fromkeys(["method", "dataset", "bag", "label", "prediction", "group"], NAMES)
    numbers = {"repeat": 1, "fold": 1, "score": score, "probability": np.nan}
    return MadeUp(results.run, results.scores, lambda: pd.DataFrame(text | numbers))


def test_any_name_survives_the_files(tmp_path):
    saved = with_predictions(1.0)
    saved.save(tmp_path)
    loaded = RunResults.load(tmp_path)
    pd.testing.assert_frame_equal(loaded.scores, saved.scores)
    pd.testing.assert_frame_equal(loaded.predictions, saved.predictions)


def test_the_predictions_of_another_run_are_not_taken(tmp_path):
    with_predictions(1.0).save(tmp_path)
    (tmp_path / "predictions.csv").write_text(with_predictions(2.0).files()["predictions.csv"])
    assert RunResults.load(tmp_path).predictions is None
    (tmp_path / "predictions.csv").unlink()
    assert RunResults.load(tmp_path).predictions is None


def test_format_1_gives_the_predictions_that_fit_its_scores(tmp_path):
    shutil.copytree(OLD, tmp_path, dirs_exist_ok=True)
    scores = RunResults.load(tmp_path).scores
    rows = [
        (*fold[:4], f"b{bag}", "a", "ab"[bag >= round(fold.accuracy * fold.n_test / 100)], 0.5)
        for fold in scores.itertuples(index=False)
        for bag in range(fold.n_test)
    ]
    old = pd.DataFrame(rows, columns=[*scores.columns[:4], "bag", "label", "prediction", "score"])
    old.to_csv(tmp_path / "predictions.csv", index=False)
    assert len(RunResults.load(tmp_path).predictions) == len(old)
    old.assign(prediction="b").to_csv(tmp_path / "predictions.csv", index=False)
    assert RunResults.load(tmp_path).predictions is None


def test_an_old_run_is_opened_as_a_current_record_that_states_how_it_differs():
    run = RunResults.load(OLD).run
    assert (run.format, run.task) == (2, "classification")
    assert not run.ranks_within_folds
    assert not run.widens_best_interval
    assert "accuracy.csv" in run.files
    assert run.checksums["folds.csv"] == run.scores_sha256


def test_the_outcomes_of_one_file_in_an_old_run_are_on_the_same_bags():
    first, second = RunResults.load(OLD.parents[1] / "9ffe6e0/results/outcomes").run.datasets
    assert first.same_bags_as == second.same_bags_as == first.name


def test_old_intervals_are_widened_once(tmp_path):
    folder = OLD.parents[1] / "43afe94/results/test_file"
    stored = json.loads((folder / "run.json").read_text())["cells"][0]["intervals"]
    opened = RunResults.load(folder)
    assert opened.run.cells[0].intervals["accuracy"][0] < stored["accuracy"][0]
    MadeUp(opened.run, opened.scores).save(tmp_path)
    assert RunResults.load(tmp_path).run.cells == opened.run.cells
