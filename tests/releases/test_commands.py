"""Every model and result that a release stored goes through every command that takes one."""

import io
import json
import shutil
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import miltool
from miltool.models.storage import files
from tests.freeze_release import FIXTURES

WIDEST = dict.fromkeys(
    ["accuracy", "balanced_accuracy", "auc", "sensitivity", "specificity"], 100
) | {
    "c_index": 1,
    "spearman": 2,
}
MODELS = sorted(FIXTURES.rglob("*.model"))
RESULTS = sorted(path.parent for path in FIXTURES.rglob("run.json"))
THIRD = FIXTURES / "9ffe6e0"

pytestmark = pytest.mark.usefixtures("in_an_empty_folder", "own_registry", "few_resamples")


def short(path):
    return path.relative_to(FIXTURES).as_posix()


def succeeds(cli, *arguments):
    result = cli(*arguments)
    assert result.exit_code == 0, result.stderr
    return result.stdout


def table(text):
    return pd.read_csv(io.StringIO(text), dtype={"prediction": str})


def new_bags(facts):
    """Six bags with the model's features and outcome, and the options that name the latter."""
    rng, bag = np.random.default_rng(7), np.arange(6).repeat(2)
    names = facts["feature_names"] or [f"f{n}" for n in range(facts["features"])]
    rows = pd.DataFrame(rng.normal(size=(12, len(names))), columns=names).assign(bag=bag)
    if facts["classes"]:
        return rows.assign(truth=np.resize(facts["classes"], 6)[bag]), ["--label", "truth"]
    return rows.assign(truth=bag / 5), ["--target", "truth"]


@pytest.mark.parametrize("path", MODELS, ids=short)
def test_a_model_goes_through_every_command(cli, path, monkeypatch):
    monkeypatch.setattr(files, "read_model_file", cache(files.read_model_file))  # once is enough
    plugin = ["--plugin", THIRD / "module.py"] if path.stem == "module" else []
    if plugin:
        pytest.importorskip("torch")
    facts = json.loads(succeeds(cli, "info", path, "--json", *plugin))
    assert facts["task"] in succeeds(cli, "info", path, *plugin)
    if path.parent == THIRD:
        rows, outcome = pd.read_csv(THIRD / "new.csv"), []
    else:
        rows, outcome = new_bags(facts)
    rows.to_csv("new.csv", index=False)
    use = [path, "new.csv", *outcome, *plugin]

    predicted = table(succeeds(cli, "predict", *use))
    assert len(predicted) == rows["bag"].nunique()
    if facts["classes"]:
        assert set(predicted["prediction"].astype(str)) <= set(map(str, facts["classes"]))
    if path.parent == THIRD:
        released = table(path.with_suffix(".predicted.csv").read_text())
        pd.testing.assert_frame_equal(predicted[released.columns], released, atol=1e-4)
    explained = table(succeeds(cli, "explain", *use, "--top", 1, "--features", 0))
    assert explained["bag"].tolist() == predicted["bag"].tolist()
    assert json.loads(succeeds(cli, "evaluate", *use, "--json"))["bags"] == len(predicted)
    feature = (facts["feature_names"] or ["f0"])[0]
    ranked = table(succeeds(cli, "importance", *use, "--feature", feature, "--repeats", 1))
    assert ranked["feature"].tolist() == [feature]


@pytest.mark.parametrize("name", ["auto", "whole_labels"])
def test_a_model_of_the_first_release_can_be_saved_again(name):
    model = miltool.Model.load(FIXTURES / "format1" / f"{name}.model")
    model.save("copy.model")
    bags = FIXTURES / "format1" / "bags.csv"
    assert miltool.Model.load("copy.model").predict(bags).equals(model.predict(bags))


@pytest.mark.parametrize("folder", RESULTS, ids=short)
def test_results_go_through_every_command(cli, folder):
    shutil.copytree(folder, "run")
    labels = [
        method["label"] for method in json.loads((folder / "run.json").read_text())["methods"]
    ]
    for arguments in (["run"], ["run", "--format", "json"], ["run", folder]):
        ranked = succeeds(cli, "rank", *arguments)
        assert all(label in ranked for label in labels)
    succeeds(cli, "report", "run", "-o", "report.html")
    assert labels[0] in Path("report.html").read_text(encoding="utf-8")


@pytest.mark.parametrize("folder", sorted((THIRD / "results").iterdir()), ids=short)
def test_the_third_releases_results_give_their_tables(folder, tmp_path):
    miltool.load_results(folder).save(tmp_path / "copy")
    for file in folder.glob("*.csv"):
        copy = tmp_path / "copy" / file.name
        if file.name == "differences.csv":  # its p-values had no correction
            then, now = (
                pd.read_csv(one, dtype={"low": float, "high": float}) for one in (file, copy)
            )
            assert (now.pop("p") >= then.pop("p")).all()
            widest = then["metric"].map(WIDEST).fillna(float("inf"))  # nor its intervals an end
            then[["low", "high"]] = then[["low", "high"]].clip(-widest, widest, axis=0)
            del now["outcome"], then["outcome"]
            pd.testing.assert_frame_equal(now, then)
        else:
            assert copy.read_text() == file.read_text()
