"""Reading options, through the commands that must agree on them."""

import json
import shlex

import numpy as np
import pandas as pd
import pytest
from scipy.io import savemat
from sklearn.metrics import roc_auc_score

import miltool

PLAIN = ["bag", "a", "b"]
QUICK = "--method minb --jobs 1"


def table(prefix):
    """Twelve bags of three; in every other bag, one instance is hot."""
    rng, row = np.random.default_rng(len(prefix)), np.arange(36)
    bag, hot = row // 3, (row % 6 == 3).astype(int)
    return pd.DataFrame(
        {
            "bag": [f"{prefix}{n}" for n in bag],
            "a": rng.normal(size=36) + 2 * hot,
            "b": rng.normal(size=36),
            "hot": hot,
            "sick": np.where(bag % 2, "yes", "no"),
            "dose": bag % 2 + bag / 10,
            "ward": [f"{prefix}{n}" for n in bag // 3],
            "x": row % 3,
            "y": 0,
        }
    )


TRAIN, TEST = table("m"), table("new")


@pytest.fixture
def tool(cli, tmp_path, monkeypatch):
    """Save each frame as NAME.csv, and run a command line beside them."""
    monkeypatch.chdir(tmp_path)

    def run(line, **frames):
        for name, frame in frames.items():
            frame.to_csv(f"{name}.csv", index=False)
        return cli(*shlex.split(line))

    return run


def sheet(*frames):
    return pd.concat(frames)[["bag", "sick"]].drop_duplicates()


def test_a_regressor_is_scored_on_instances_and_takes_no_threshold(tool):
    columns = [*PLAIN, "dose", "hot"]
    fit = "fit train.csv --target dose --instance-truth hot --method citation_knn -o model"
    tool(fit, train=TRAIN[columns], test=TEST[columns])
    metrics = json.loads(tool("evaluate model test.csv --json").stdout)["metrics"]
    bags = miltool.from_frame(TEST[PLAIN], label="none").bags
    scores = np.concatenate(miltool.load_model("model").instance_scores(bags))
    assert metrics["instance_auc"]["value"] == pytest.approx(100 * roc_auc_score(TEST.hot, scores))
    assert "the model predicts a number" in tool("evaluate model test.csv --threshold 1").stderr


@pytest.mark.usefixtures("few_resamples")
def test_a_test_files_labels_are_in_the_sheet_or_its_own(tool):
    line = f"compare train.csv --labels sheet.csv --test test.csv {QUICK}"
    shared = tool(line, train=TRAIN[PLAIN], test=TEST[PLAIN], sheet=sheet(TRAIN, TEST))
    assert "'m0'" not in shared.stderr
    from_sheet = miltool.load_results("results").predictions
    assert "match none" in tool(line, sheet=sheet(TRAIN)).stderr
    assert tool(line, test=TEST[[*PLAIN, "sick"]]).exit_code == 0
    assert miltool.load_results("results").predictions.equals(from_sheet)


def test_what_a_test_file_lacks_is_told(tool):
    line = (
        f"compare train.csv --label sick --group ward --instance-truth hot --test test.csv {QUICK}"
    )
    result = tool(line, train=TRAIN[[*PLAIN, "sick", "ward", "hot"]], test=TEST[[*PLAIN, "sick"]])
    assert (result.exit_code, "add --unrelated" in result.stderr) == (1, True)
    assert "no instance AUC" in tool(line.replace("--group ward", "--group none")).stderr


@pytest.mark.usefixtures("few_resamples")
def test_the_order_of_a_test_files_classes_does_not_turn_its_instance_truth(tool, tmp_path):
    def instance_auc(order):
        for name, frame, classes in (("train", TRAIN, "u,v"), ("test", TEST, order)):
            frame = frame.assign(kind=np.where(frame.sick == "yes", "v", "u"))
            rows = frame[["bag", "a", "hot", "kind"]].to_csv(header=False, index=False)
            (tmp_path / f"{name}.arff").write_text(
                "@relation r\n@attribute bag string\n@attribute a real\n@attribute hot real\n"
                f"@attribute class {{{classes}}}\n@data\n{rows}"
            )
        tool(f"compare train.arff --instance-truth hot --test test.arff {QUICK}")
        return miltool.load_results("results").table("instance_auc").iloc[0, 0]

    assert instance_auc("v,u") == instance_auc("u,v") > 50


def test_the_command_that_compare_offers_repeats_it(tool, tmp_path):
    (tmp_path / "mine.py").touch()
    line = f"compare train.csv --label sick --folds 2 {QUICK} --out 'my runs' --plugin mine.py"
    offer = tool(line, train=TRAIN[[*PLAIN, "sick"]]).stderr.partition("change it: miltool ")[2]
    assert "--plugin mine.py" in offer
    assert tool(f"{offer} --jobs 1").exit_code == 0
    assert not (tmp_path / "results").exists()


def test_explain_keeps_a_sheets_column_beside_a_plot(tool, tmp_path):
    train = TRAIN[[*PLAIN, "x", "y"]]
    fit = "fit train.csv --labels sheet.csv --ignore x --ignore y --method minb -o model"
    tool(fit, train=train, sheet=sheet(TRAIN))
    result = tool("explain model train.csv --labels sheet.csv --keep sick --plot map.svg --id m1")
    assert (result.stderr, (tmp_path / "map.svg").exists()) == ("", True)
    assert result.stdout.partition("\n")[0].endswith("sick,x,y")


@pytest.mark.parametrize(
    ("extra", "options", "message"),
    [
        ({}, "", ""),
        ({"hot": TRAIN.hot}, "--instance-truth hot", ""),
        ({"hot": TRAIN.hot}, "--instance-truth hot --positive no", "is in a 'yes' bag"),
        ({"wet": np.where(TRAIN.x == 1, "yes", "no")}, "", ""),
    ],
)
def test_a_doubtful_column_gets_a_warning(tool, extra, options, message):
    said = tool(f"info d.csv --label sick {options}", d=TRAIN[[*PLAIN, "sick"]].assign(**extra))
    assert message in said.stderr if message else not said.stderr


def test_a_sheets_ids_are_found_by_their_values(tool):
    turned = sheet(TRAIN).rename(columns={"bag": "compound"})[["sick", "compound"]]
    result = tool("info d.csv --labels sheet.csv --json", d=TRAIN[PLAIN], sheet=turned)
    assert json.loads(result.stdout)["classes"] == {"no": 6, "yes": 6}


def test_a_message_names_the_option_at_fault(tool, tmp_path):
    line = "fit d.csv --target dose --threshold 9 --method minb -o model"
    assert "Check --threshold" in tool(line, d=TRAIN[[*PLAIN, "dose"]]).stderr
    (tmp_path / "tiles").mkdir()
    (tmp_path / "tiles" / "a.h5").touch()
    assert "'tiles/{bag}.h5'" in tool("info tiles").stderr
    savemat("d.mat", {"X": TRAIN[["a", "b"]].to_numpy(), "at": TRAIN.index // 3, "y": [0, 1] * 6})
    assert "the bag ids with --bag" in tool("info d.mat").stderr
    assert tool("info d.mat --bag at").exit_code == 0
