"""A run can be handed to a colleague: what it ran on, and a config that repeats it."""

import hashlib
import importlib
import json
import pickle
import shutil
from importlib.metadata import version
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

import miltool
from tests.experiments.plugin_text import PLUGIN
from tests.extras import needs_torch
from tests.synthetic import planted_bags, write_csv

BAGS, Y, _ = planted_bags(n_bags=24, shift=1.5)


@pytest.fixture(autouse=True)
def _with_a_file(in_an_empty_folder, own_registry):
    Path("study").mkdir()
    write_csv("study/toy.csv", BAGS, outcome=Y)


def compare(methods, data="study/toy.csv", **options):
    options = {"label": "outcome"} if isinstance(data, str) else options
    return miltool.compare(
        data, methods, folds=3, seed=5, jobs=1, out="study/out", **{"repeats": 1} | options
    )


def record():
    return json.loads(Path("study/out/compare/run.json").read_text("utf-8"))


def test_the_config_repeats_the_run_from_another_place():
    methods = [miltool.MIWrapper(miltool.SVM(C={"tune": [0.1, 10]})), "minb", miltool.MInD(None, 5)]
    results = compare(methods)
    shutil.move("study", "elsewhere")
    again = miltool.run("elsewhere/out/compare/compare.yaml", jobs=1)
    pd.testing.assert_frame_equal(again.folds, results.folds)


def test_a_dict_leaves_its_config_wherever_it_is_saved():
    data = {"path": "study/toy.csv", "label": "outcome"}
    results = miltool.run({"datasets": [data], "methods": ["minb"], "cv": {"folds": 2}}, jobs=1)
    results.save("far/away")
    again = miltool.run("far/away/experiment.yaml", jobs=1)
    pd.testing.assert_frame_equal(again.folds, results.folds)


class Unnamed(miltool.MINB):
    pass


@pytest.mark.parametrize(
    "arguments",
    [
        (["minb"], (BAGS, Y)),
        ([Unnamed()],),
        ([miltool.make_method("{type: minb, calibrate: true}")],),
        ([{"type": "vote", "estimators": [miltool.make_method("{type: minb, select: {k: 2}}")]}],),
    ],
)
@pytest.mark.filterwarnings("ignore:this run replaced")
def test_no_config_is_left_that_would_not_repeat_the_run(arguments):
    compare(["minb"])
    compare(*arguments)
    assert not Path("study/out/compare/compare.yaml").exists()


def test_a_config_of_the_users_own_is_never_lost():
    (config := Path("study/compare.yaml")).write_text("# mine")
    compare(["minb"], (BAGS, Y)).save("study")
    assert config.read_text() == "# mine"
    Path("study/run.json").unlink()
    with pytest.warns(miltool.MiltoolWarning, match="an edited compare.yaml"):
        compare(["minb"]).save("study")
    assert next(Path(".store").rglob("compare.yaml")).read_text() == "# mine"


def test_results_hold_neither_the_data_nor_the_estimators():
    wide = [np.tile(bag, 200) for bag in BAGS]
    learner = make_pipeline(FunctionTransformer(lambda rows: rows), miltool.Stump())
    assert len(pickle.dumps(compare([miltool.BagStatistics(learner)], (wide, Y)))) < 20_000


def test_a_plugin_is_recorded_with_its_checksum(cli):
    Path("tall.py").write_text(PLUGIN)
    options = ["--label", "outcome", "--folds", 2, "--jobs", 1, "--out", "study/out"]
    cli("compare", "study/toy.csv", "--plugin", "tall.py", "--method", "tallest", *options)
    assert record()["plugins"] == {
        "tall.py": hashlib.sha256(Path("tall.py").read_bytes()).hexdigest()
    }


def test_no_checksum_is_recorded_of_a_file_that_may_not_be_what_ran(monkeypatch):
    (file := Path("imported_tall.py")).write_text(PLUGIN)
    monkeypatch.syspath_prepend(Path.cwd())
    module = importlib.import_module(file.stem)
    file.write_text(PLUGIN + "# edited\n")
    with pytest.warns(miltool.MiltoolWarning, match="imported_tall has changed"):
        compare(["tallest"])
    assert record()["plugins"][file.stem] is None
    importlib.reload(module)
    compare(["tallest"])
    assert record()["plugins"][file.stem] == hashlib.sha256(file.read_bytes()).hexdigest()


def test_a_runs_folder_is_not_taken_for_its_config():
    compare(["minb"])
    with pytest.raises(miltool.MiltoolError, match=r"is a folder.*compare\.yaml"):
        miltool.run("study/out/compare")


@needs_torch
def test_pytorch_is_recorded_only_if_used_and_also_for_stored_folds():
    compare(["minb"])
    assert record()["versions"]["scikit-learn"] == version("scikit-learn")
    assert "torch" not in record()["versions"]
    for _ in range(2):
        compare(["minb", {"type": "network", "epochs": 1, "device": "cpu"}])
        assert (record()["versions"]["torch"], record()["device"]) == (version("torch"), "cpu")
