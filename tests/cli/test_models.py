import io
import json
import os
import re
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from matplotlib.image import imread
from sklearn import metrics

import miltool
from miltool.cli import COMMANDS, main
from miltool.specs.registry import LEARNERS, METHODS
from tests.extras import runnable
from tests.synthetic import planted_bags, write_csv

BAGS, Y, _ = planted_bags()
NEW, NEW_Y, KEYS = planted_bags(n_bags=40, seed=1)
WORDS = np.array(["inactive", "active"])


@pytest.fixture(autouse=True)
def _in_a_folder_with_a_model(tmp_path, monkeypatch, cli, few_resamples):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MILTOOL_CACHE", str(tmp_path / "cache"))
    write_csv("train.csv", BAGS, WORDS[Y], prefix="t")
    write_csv("new.csv", NEW)
    assert cli("fit", "train.csv", "--method", "miccllr", "-o", "toy.model").exit_code == 0


def read(result):
    assert result.exit_code == 0, result.stderr
    return pd.read_csv(io.StringIO(result.stdout), dtype={"bag": str}, keep_default_na=False)


def test_predict_matches_features_by_name_and_uses_the_users_words(cli):
    frame = pd.read_csv("new.csv").assign(comment="ignored")
    frame[frame.columns[::-1]].to_csv("new.csv", index=False)
    table, model = read(cli("predict", "toy.model", "new.csv")), miltool.MICCLLR().fit(BAGS, Y)
    assert list(table) == ["bag", "prediction", "score", "p_active", "p_inactive", "unfamiliar"]
    assert table["prediction"].tolist() == WORDS[model.predict(NEW)].tolist()
    np.testing.assert_allclose(table["score"], model.decision_function(NEW), atol=1e-6)


def test_predict_names_a_missing_feature(cli):
    pd.read_csv("new.csv").drop(columns="f3").to_csv("new.csv", index=False)
    result = cli("predict", "toy.model", "new.csv")
    assert (result.exit_code, "'f3'" in result.stderr) == (1, True)


def test_ids_stay_text(cli):
    write_csv("new.csv", NEW[:3], bag=["007", "NA", "=1+1"])
    assert read(cli("predict", "toy.model", "new.csv"))["bag"].tolist() == ["007", "NA", "'=1+1"]


def test_the_bag_column_of_training_is_remembered(cli):
    for name in ("train.csv", "new.csv"):
        pd.read_csv(name).rename(columns={"bag": "slide no"}).to_csv(name, index=False)
    cli("fit", "train.csv", "--bag", "slide no", "--method", "minb", "-o", "toy.model")
    assert len(read(cli("predict", "toy.model", "new.csv"))) == len(NEW)
    write_csv("new.csv", NEW)
    assert len(read(cli("predict", "toy.model", "new.csv"))) == len(NEW)


def test_explain_finds_the_key_instance_and_the_telling_features(cli):
    table = read(cli("explain", "toy.model", "new.csv", "--top", 1, "--features", 1))
    firsts = {kind: rows["item"].to_numpy()[NEW_Y == 1] for kind, rows in table.groupby("kind")}
    assert np.mean(firsts["instance"].astype(int) == KEYS[NEW_Y == 1] + 1) >= 0.9
    assert np.isin(firsts["feature"], ["f0", "f1"]).mean() >= 0.8  # chance is 0.4
    assert set(read(cli("explain", "toy.model", "new.csv", "--id", "b3"))["bag"]) == {"b3"}


def test_fit_does_not_overwrite_its_data(cli):
    assert cli("fit", "train.csv", "--method", "minb", "-o", "./train.csv").exit_code == 1
    assert len(miltool.load_dataset("train.csv").bags) == len(BAGS)


def test_a_file_that_is_no_model_is_refused(cli):
    assert "not a miltool model" in cli("predict", "train.csv", "new.csv").stderr


@pytest.mark.parametrize("name", runnable(["network", "all the others"]))
def test_methods_documents_every_name(cli, name):
    listing, entries = cli("methods").stdout, LEARNERS | METHODS
    for one in [name] if name in entries else entries.keys() - {"network"}:
        assert f"  {one} " in listing
        defaults = cli("methods", one).stdout.partition("Defaults\n--------\n")[2].splitlines()[0]
        assert miltool.make_method(defaults, min(entries[one].classes)) is not None
    assert re.search(r"stacking +CRs .*\n +statistics +CRTS ", listing)
    assert "Did you mean 'minb'" in cli("methods", "mnib").stderr


def test_help_lists_every_command_and_imports_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "miltool", "--help"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert all(f"  {name} " in done.stdout for name in COMMANDS)
    assert not any(heavy in done.stderr for heavy in ("numpy", "pydantic", "rich", "yaml"))


def test_a_bag_column_given_by_number_is_remembered_by_name(cli):
    for name in ("train.csv", "new.csv"):
        frame = pd.read_csv(name).rename(columns={"bag": "pose set"})
        frame.insert(0, "molecule", "the same")
        frame.to_csv(name, index=False)
    cli("fit", "train.csv", "--bag", 2, "--method", "minb", "-o", "toy.model")
    assert len(read(cli("predict", "toy.model", "new.csv"))) == len(NEW)


def test_a_learner_that_objects_at_prediction_gives_a_message(cli):
    cli("fit", "train.csv", "--method", "{type: knn, n_neighbors: 100}", "-o", "toy.model")
    for command in ("predict", "explain"):
        assert "toy.model failed on new.csv" in cli(command, "toy.model", "new.csv").stderr


def test_fit_overwrites_only_models_and_finds_a_bad_output_before_it_reads(cli):
    with zipfile.ZipFile("book.xlsx", "w") as book:
        book.writestr("schema.json", "{}")
    for name in ("new.csv", "book.xlsx"):
        assert "replace it with --force" in cli("fit", "train.csv", "-o", name).stderr
    assert "cannot write" in cli("fit", "absent.csv", "-o", "new.csv/inner/toy.model").stderr
    old = Path(__file__).parents[1] / "fixtures" / "format1" / "miccllr.model"
    Path("old.model").write_bytes(old.read_bytes())
    assert cli("fit", "train.csv", "--method", "minb", "-o", "old.model").exit_code == 0


def test_an_empty_feature_gets_a_warning(cli):
    pd.read_csv("new.csv").assign(f0=np.nan).to_csv("new.csv", index=False)
    assert "'f0' has no values" in cli("predict", "toy.model", "new.csv").stderr


def fitted(cli, *options, method="minb", data="train.csv"):
    result = cli("fit", data, "--method", method, "-o", "toy.model", *options)
    assert result.exit_code == 0, result.stderr
    return miltool.load_model("toy.model")


def evaluated(cli, *options, data="new.csv"):
    result = cli("evaluate", "toy.model", data, "--json", *options)
    assert result.exit_code == 0, result.stderr
    return json.loads(result.stdout), result.stderr


def add_columns(name, **columns):
    pd.read_csv(name).assign(**columns).to_csv(name, index=False)


def scores_in_file_order(cli, *options):
    table = read(cli("explain", "toy.model", "new.csv", "--features", 0, *options))
    table["bag"] = table["bag"].str[1:].astype(int)
    return table.sort_values(["bag", "item"])["score"]


def test_any_character_is_printed_whatever_the_locale():
    write_csv("new.csv", NEW[:1], bag=["分子"])
    result = CliRunner(charset="cp1252").invoke(main, ["predict", "toy.model", "new.csv"])
    assert "\n分子,".encode() in result.stdout_bytes


def test_a_closed_pipe_gives_one_message():
    reader, writer = os.pipe()
    os.close(reader)
    for ending in (["fit", "--help"], ["--version"]):
        command = [sys.executable, "-m", "miltool", *ending]
        done = subprocess.run(command, stdout=writer, stderr=subprocess.PIPE)
        assert done.returncode == 1
        assert done.stderr.startswith(b"Error: cannot write the output")
        assert done.stderr.count(b"\n") == 1
    os.close(writer)


def test_a_plugin_serves_every_command(cli):
    Path("mine.py").write_text(
        "import numpy as np, miltool\n"
        "class Highest(miltool.BagClassifier):\n"
        "    def _fit(self, bags, y, weights): self.cut_ = bags[y == 0].instances[:, 0].max()\n"
        "    def _scores(self, bags): return bags.mean(bags.instances[:, 0]) - self.cut_\n"
        "miltool.register('highest', Highest)\n"
    )
    try:
        fitted(cli, "--plugin", "mine.py", method="highest")
        write_csv("new.csv", NEW, WORDS[NEW_Y])
        for command in ("predict", "explain", "evaluate"):
            assert cli(command, "toy.model", "new.csv", "--plugin", "mine.py").exit_code == 0
    finally:
        del METHODS["highest"]


def test_a_model_of_plain_arrays_takes_the_columns_in_order(cli):
    model = miltool.MINB().fit(list(BAGS), Y)
    miltool.save_model(model, "toy.model")
    table = read(cli("predict", "toy.model", "new.csv"))
    np.testing.assert_allclose(table["score"], model.decision_function(NEW), atol=1e-6)
    assert "f1" in read(cli("explain", "toy.model", "new.csv", "--keep", "f1"))
    add_columns("new.csv", extra=0.5)
    assert "--ignore" in cli("predict", "toy.model", "new.csv").stderr


def test_evaluate_gives_scikit_learns_figures_for_either_positive_class(cli):
    model, truth = miltool.load_model("toy.model"), WORDS[NEW_Y]
    truth[:9] = "inactive"
    write_csv("new.csv", NEW, truth)
    said, proba = model.predict(NEW), model.predict_proba(NEW)
    for positive in WORDS:
        facts, warnings = evaluated(cli, "--positive", positive)
        column = list(model.classes_).index(positive)
        expected = {
            "accuracy": 100 * metrics.accuracy_score(truth, said),
            "f1": 100 * metrics.f1_score(truth, said, pos_label=positive),
            "auc": 100 * metrics.roc_auc_score(truth == "inactive", model.decision_function(NEW)),
            "brier": metrics.brier_score_loss(truth == positive, proba[:, column]),
        }
        for name, value in expected.items():
            found = facts["metrics"][name]
            assert found["low"] < found["value"] == pytest.approx(value)
        counts = [[facts["confusion"][true][one] for one in WORDS] for true in WORDS]
        assert counts == metrics.confusion_matrix(truth, said, labels=WORDS).tolist()
        assert not warnings


def test_evaluate_remembers_the_columns_and_notices_training_bags_and_groups(cli):
    for name, bags, keys in (("train.csv", BAGS, planted_bags()[2]), ("new.csv", NEW, KEYS)):
        y, sizes = (Y if bags is BAGS else NEW_Y), [len(bag) for bag in bags]
        is_key = np.concatenate([np.arange(n) == key for n, key in zip(sizes, keys, strict=True)])
        write_csv(name, bags)
        site = np.repeat(np.arange(len(y)) // 4 + 100 * (bags is NEW), sizes)
        add_columns(
            name, pki=np.repeat(5 + 2 * y, sizes), hit=is_key * np.repeat(y, sizes), site=site
        )
    fitted(cli, "--target", "pki", "--threshold", 6, "--instance-truth", "hit", "--group", "site")
    facts, warnings = evaluated(cli)
    assert (facts["groups"], facts["metrics"]["instance_auc"]["value"] > 90) == (10, True)
    assert "shares the groups" not in warnings
    add_columns("new.csv", site=site - 100)
    assert "shares the groups '0', '1'" in cli("evaluate", "toy.model", "new.csv").stderr
    assert "all the bags of train are copies" in cli("evaluate", "toy.model", "train.csv").stderr


def test_evaluate_takes_the_rest_for_negative_and_refuses_labels_it_cannot_use(cli):
    assert "no labels" in cli("evaluate", "toy.model", "new.csv").stderr
    write_csv("new.csv", NEW, np.array(["a", "c"])[NEW_Y])
    assert "training lacks: 'a', 'c'" in cli("evaluate", "toy.model", "new.csv").stderr
    assert cli("evaluate", "toy.model", "train.csv", "--label", "nonsense").exit_code == 1
    write_csv("train.csv", BAGS, np.array(["a", "b", "c"])[np.arange(len(Y)) % 3], prefix="t")
    fitted(cli, "--positive", "b")
    facts = evaluated(cli)[0]
    assert sum(facts["confusion"]["not b"].values()) == len(NEW)
    assert facts["metrics"]["auc"]["value"] is None


def test_regression_goes_through_every_command(cli):
    for name, bags in (("train.csv", BAGS), ("new.csv", NEW)):
        write_csv(name, bags, prefix="t" if bags is BAGS else "b")
        add_columns(name, pki=lambda rows: rows.groupby("bag")["f0"].transform("max"))
    model = fitted(cli, "--target", "pki", method="mind")
    table = read(cli("predict", "toy.model", "new.csv"))
    np.testing.assert_allclose(table["prediction"], model.predict(NEW), atol=1e-6)
    expected = metrics.r2_score([bag[:, 0].max() for bag in NEW], model.predict(NEW))
    assert evaluated(cli)[0]["metrics"]["r2"]["value"] == pytest.approx(expected)
    falls = np.concatenate(model.instance_scores(NEW, "removal"))
    np.testing.assert_allclose(scores_in_file_order(cli, "--by", "removal"), falls, atol=1e-6)
    assert cli("explain", "toy.model", "new.csv", "--positive", "a").exit_code == 1


@pytest.mark.parametrize("method", ["minb", "{type: minb, calibrate: true}"])
def test_explain_speaks_for_the_class_that_is_named(cli, method):
    write_csv("train.csv", BAGS, np.array(["a", "b", "c"])[np.arange(len(Y)) % 3])
    model = fitted(cli, method=method)
    alone = model.decision_function(np.concatenate(list(NEW))[:, None])[:, 1]
    found = scores_in_file_order(cli, "--positive", "b", "--by", "alone")
    np.testing.assert_allclose(found, alone, atol=1e-6)
    fall = np.subtract(*model.decision_function([NEW[0], NEW[0][1:]])[:, 1])
    found = scores_in_file_order(cli, "--positive", "b", "--by", "removal", "--id", "b0")
    assert found.iloc[0] == pytest.approx(fall, abs=1e-6)
    assert (
        "tells 3 classes apart" in cli("predict", "toy.model", "new.csv", "--positive", "b").stderr
    )


def test_explain_for_the_negative_class_turns_the_scores_round(cli):
    turned = scores_in_file_order(cli, "--positive", "inactive")
    np.testing.assert_array_equal(turned, -scores_in_file_order(cli))


@pytest.mark.parametrize("command", ["predict", "explain", "evaluate"])
@pytest.mark.parametrize(
    "option",
    ["--positive=nonsense", "--ignore=f1", "--nominal=f1", "--label=x", "--group=x", "--fold=bag"],
)
def test_no_option_is_ignored_in_silence(cli, command, option):
    assert option.partition("=")[0] in cli(command, "toy.model", "train.csv", option).stderr


def test_explain_carries_columns_with_their_instances(cli):
    add_columns("new.csv", pose=lambda rows: rows.index + 10**12, score="=1+1")
    rows = pd.read_csv("new.csv").set_index("pose")
    rows["place"] = rows.groupby("bag").cumcount() + 1
    result = cli("explain", "toy.model", "new.csv", "--keep", "pose", "f0", "--keep", "score")
    table = read(result).query("kind == 'instance'")
    source = rows.loc[table["pose"].astype(int)]
    assert table["item"].astype(int).tolist() == source["place"].tolist()
    np.testing.assert_allclose(table["f0"].astype(float), source["f0"], rtol=1e-14)
    assert set(table["score_kept"]) == {"'=1+1"}


def test_explain_numbers_sampled_instances_as_the_file_does(cli):
    whole = read(cli("explain", "toy.model", "new.csv", "--features", 0, "--keep", "f0"))
    some = read(
        cli(
            "explain", "toy.model", "new.csv", "--features", 0, "--keep", "f0", "--max-instances", 2
        )
    )
    assert len(some) == len(some.merge(whole, on=["bag", "item", "f0"])) < len(whole)


def test_the_plot_is_brightest_where_the_key_tile_lies(cli):
    assert "no columns x and y" in cli("explain", "toy.model", "new.csv", "--plot", "a.png").stderr
    tiles = np.zeros((16, BAGS[0].shape[1]))
    tiles[3] = NEW[int(NEW_Y.argmax())][KEYS[NEW_Y.argmax()]]
    write_csv("new.csv", [tiles])
    add_columns("new.csv", x=np.arange(16) % 4 * 256, y=np.arange(16) // 4 * 256)
    assert cli("explain", "toy.model", "new.csv", "--plot", "a.png").exit_code == 0
    picture = imread("a.png")[..., :3]
    is_yellow = (np.abs(picture - [0.99, 0.91, 0.14]) < 0.02).all(axis=2)
    row, column = np.median(np.argwhere(is_yellow), axis=0) / is_yellow.shape
    assert (row < 0.3, 0.55 < column < 0.85, is_yellow.mean() > 0.02) == (True, True, True)


def test_bags_on_disk_are_never_gathered_and_their_files_are_remembered(cli, monkeypatch):
    Path("npz").mkdir()
    for number, bag in enumerate(NEW):
        places = np.column_stack([np.arange(len(bag)), np.zeros(len(bag))])
        np.savez(f"npz/b{number}.npz", features=bag, coords=places)
    sheet = pd.DataFrame({"slide": [f"b{n}" for n in range(len(NEW))], "dx": WORDS[NEW_Y]})
    sheet.assign(site=sheet.index // 2).to_csv("sheet.csv", index=False)
    sheet[::-1].to_csv("new.csv", index=False)
    fitted(cli, "--files", "npz/{bag}.npz", "--label", "dx", "--group", "site", data="sheet.csv")
    Path("toy.model.record").unlink()  # so that the training bags can be scored
    commands = [
        ["predict"],
        ["evaluate"],
        ["explain", "--id", "b1", "--id", "b5", "--plot", "a.svg"],
    ]
    small = [cli(name, "toy.model", "new.csv", *rest).stdout for name, *rest in commands]
    monkeypatch.setattr("miltool.core.limits.MAX_LOADED_CELLS", 20)
    monkeypatch.setattr("miltool.core.limits.CHUNK_CELLS", 20)
    assert small == [cli(name, "toy.model", "new.csv", *rest).stdout for name, *rest in commands]
    assert all(small)
    assert ">b5: " in Path("a.svg").read_text("utf-8")
