"""`fit` and `Model` give what the commands give, from data in any form."""

import ast
import io
import json
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics

import miltool
from tests.synthetic import planted_bags, write_csv

BAGS, Y, _ = planted_bags(n_bags=40, shift=1.5)
NEW, NEW_Y, _ = planted_bags(n_bags=30, shift=1.5, seed=1)
WORDS = np.array(["inactive", "active"])
TARGETS, NEW_TARGETS = (np.array([bag[:, 0].max() for bag in bags]) for bags in (BAGS, NEW))


@pytest.fixture(autouse=True)
def _with_files(in_an_empty_folder, few_resamples):
    write_csv("train.csv", BAGS, WORDS[Y], prefix="t")
    write_csv("test.csv", NEW, WORDS[NEW_Y])


def assert_printed(result, table):
    assert result.exit_code == 0, result.stderr
    printed = pd.read_csv(io.StringIO(result.stdout), dtype={"item": str})
    table = table.astype({"item": str}) if "item" in table else table
    pd.testing.assert_frame_equal(printed, table, check_dtype=False, rtol=1e-6)


def test_a_model_saved_by_either_gives_the_same_in_both(cli):
    miltool.fit("train.csv", "minb").save("ours.model")
    cli("fit", "train.csv", "--method", "minb", "-o", "theirs.model")
    model = miltool.Model.load("theirs.model")
    assert_printed(cli("predict", "ours.model", "test.csv"), model.predict("test.csv"))
    assert_printed(
        cli("explain", "ours.model", "test.csv", "--top", 2), model.explain("test.csv", 2)
    )
    printed = cli("evaluate", "ours.model", "test.csv", "--json").stdout
    assert json.loads(printed) == model.evaluate("test.csv").to_dict()
    assert type(miltool.load_model("ours.model")) is type(model.estimator) is miltool.MINB


def test_every_form_of_data_gives_the_estimators_own_scores():
    expected = miltool.MINB().fit(BAGS, Y).decision_function(NEW)
    train, test = pd.read_csv("train.csv"), pd.read_csv("test.csv")
    new_forms = [Path("test.csv"), miltool.load_dataset("test.csv"), test, NEW, (NEW, WORDS[NEW_Y])]
    for data in ["train.csv", miltool.load_dataset("train.csv"), train, (BAGS, WORDS[Y])]:
        model = miltool.fit(data, "minb")
        for new in new_forms:
            np.testing.assert_allclose(model.predict(new)["score"], expected)


def test_the_columns_of_a_frame_are_matched_by_name():
    model, test = miltool.fit("train.csv", "minb"), pd.read_csv("test.csv")
    shuffled = test[test.columns[::-1]].assign(note="text")
    pd.testing.assert_frame_equal(model.predict(shuffled), model.predict(test))


@pytest.mark.parametrize("positive", ["active", "inactive"])
def test_evaluate_gives_scikit_learns_figures(positive):
    model, truth = miltool.fit((BAGS, WORDS[Y]), "minb"), WORDS[NEW_Y]
    found, said = model.evaluate(NEW, truth, positive=positive), model.estimator.predict(NEW)
    assert list(found.metrics) == ["value", "low", "high"]
    f1 = metrics.f1_score(truth, said, pos_label=positive)
    assert found.metrics.loc["f1", "value"] == pytest.approx(100 * f1)
    counts = metrics.confusion_matrix(truth, said, labels=list(WORDS))
    assert found.confusion.loc[WORDS, WORDS].to_numpy().tolist() == counts.tolist()
    assert f"f1 & {100 * f1:.2f} &" in found.to_latex()


@pytest.mark.parametrize(
    ("y", "new_y", "metric"),
    [(Y, NEW_Y, "auc"), (np.arange(40) % 3, np.arange(30) % 3, "f1"), (TARGETS, NEW_TARGETS, "r2")],
)
def test_evaluate_and_a_test_file_agree_down_to_the_intervals(y, new_y, metric):
    found = miltool.fit((BAGS, y), "mind").evaluate((NEW, new_y)).metrics.loc[metric]
    shown = ["accuracy", metric] if metric == "f1" else metric  # the first sets the threshold's aim
    miltool.compare((BAGS, y), "mind", test=(NEW, new_y), metrics=shown, jobs=1, out="out")
    cell = pd.read_csv(f"out/compare/{metric}_interval.csv").iloc[0]
    np.testing.assert_allclose(cell[found.index].astype(float), found, atol=0.0051)


@pytest.mark.parametrize("kind", [int, bool, str])
@pytest.mark.parametrize("positive", [None, 0])
def test_predictions_have_the_type_of_a_frames_labels(kind, positive):
    frame = pd.read_csv(write_csv("toy.csv", BAGS, Y)).astype({"label": kind})
    miltool.fit(frame, "minb", positive=None if positive is None else kind(positive)).save("m")
    model, truth = miltool.Model.load("m"), Y.astype(kind)
    for table in (model.predict(frame), model.explain(frame, top=1, features=0)):
        assert (table["prediction"] == truth).mean() > 0.7


def test_the_task_that_bare_labels_imply_is_shown():
    assert "It predicts a number." in repr(miltool.fit((BAGS, TARGETS), "mind"))
    assert "It tells 3 classes apart." in repr(miltool.fit((BAGS, np.arange(40) % 3), "mind"))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda model: model.evaluate(NEW), "pass them as y"),
        (lambda model: model.evaluate("test.csv", NEW_Y), "`y` is for bags"),
        (lambda model: miltool.fit((BAGS, Y), "mind", C=1), "'C' is not an option"),
        (lambda model: miltool.fit(BAGS, "mind", y=Y), r"pass the pair \(bags, y\)"),
        (lambda model: model.predict(BAGS, levl=0.9), "Did you mean 'level'"),
        (lambda model: miltool.compare((BAGS, Y), repeat=1), "Did you mean 'repeats'"),
        (lambda model: miltool.fit((BAGS, WORDS[Y[1:]].astype(object))), r"not shape \(39,\)"),
        (lambda model: model.predict([bag[:, :2] for bag in NEW]), "takes 5 features, but"),
        (lambda model: miltool.Model("toy.model"), r"Model\.load"),
        (lambda model: miltool.fit((BAGS, Y), "mind", group=Y), r"Bags\(\.\.\., groups=\)"),
    ],
)
def test_a_mistake_with_arrays_is_explained(call, message):
    with pytest.raises(miltool.MiltoolError, match=message):
        call(miltool.fit("train.csv", "minb"))


def test_kept_numbers_are_numbers_unless_that_would_respell_them(cli):
    table = pd.read_csv("test.csv")
    rows = np.arange(len(table))
    texts = {
        "whole": rows.astype(str),
        "half": (rows / 2).astype(str),
        "code": np.char.mod("%03d", rows),
    }
    texts["whole"][0] = ""
    table.assign(**texts).to_csv("more.csv", index=False)
    (model := miltool.fit("train.csv", "minb")).save("m")
    kept = model.explain("more.csv", keep=list(texts), features=0)
    assert (kept["whole"].dropna().sum(), kept["half"].max()) == (rows.sum(), rows[-1] / 2)
    assert sorted(kept["code"]) == list(texts["code"])
    printed = cli("explain", "m", "more.csv", "--keep", *texts).stdout
    printed = pd.read_csv(io.StringIO(printed), dtype=str, keep_default_na=False)
    assert all({*printed[name]} == {*written, ""} for name, written in texts.items())


def test_test_bags_may_be_of_one_class():
    found = miltool.fit((BAGS, Y), "minb").evaluate(NEW[::2], NEW_Y[::2])
    assert found.confusion.sum(axis=1).tolist() == [15, 0]
    assert np.isnan(found.metrics.loc["auc", "value"])


def test_fit_leaves_the_estimator_that_it_was_given_unfitted():
    given = miltool.MIWrapper()
    assert hasattr(miltool.fit("train.csv", given).estimator, "classes_")
    assert not hasattr(given, "classes_")


def test_a_users_fit_need_not_take_the_positive_class():
    class Narrow(miltool.MINB):
        def fit(self, X, y):
            return super().fit(X, y)

    assert (
        miltool.info(miltool.fit("train.csv", Narrow(), positive="inactive"))["positive"]
        == "inactive"
    )
    assert miltool.info(miltool.fit((BAGS, Y), "minb", positive=0))["positive"] == 0


def test_info_describes_a_model_and_its_file(cli):
    model = miltool.fit("train.csv", "{type: minb, select: {k: 2}}")
    model.save("toy.model")
    facts = json.loads(cli("info", "toy.model", "--json").stdout)
    assert facts == miltool.info(model) == miltool.info("toy.model")
    assert (facts["method"], facts["bags"]) == ("{type: minb, select: {k: 2}}", 40)
    assert "'inactive', 'active' (positive)" in cli("info", "toy.model").stdout


def test_save_overwrites_no_data():
    with pytest.raises(miltool.MiltoolError, match="is an input"):
        miltool.fit("train.csv", "minb").save("train.csv")


@pytest.mark.parametrize(
    ("call", "words", "arguments"),
    [
        (
            lambda m: m.explain("test.csv", plot="m.png"),
            ["explain", "m", "test.csv", "--plot", "m.png"],
            "keep",
        ),
        (
            lambda m: m.predict("test.csv", positive="x"),
            ["predict", "m", "test.csv", "--positive", "x"],
            "positive",
        ),
        (
            lambda m: m.evaluate("test.csv", label="none"),
            ["evaluate", "m", "test.csv", "--label", "none"],
            "labels",
        ),
        (lambda m: miltool.fit("bare.csv"), ["fit", "bare.csv", "-o", "m"], "label"),
    ],
)
def test_an_error_names_an_argument_in_python_and_a_flag_in_the_shell(cli, call, words, arguments):
    (model := miltool.fit("train.csv", "minb")).save("m")
    write_csv("bare.csv", BAGS)
    assert f"--{arguments}" in cli(*words).stderr
    with pytest.raises(miltool.MiltoolError, match=f"`{arguments}=") as caught:
        call(model)
    assert "--" not in str(caught.value)


def test_no_message_outside_the_commands_spells_a_flag():
    """But for `miltool datasets --fetch`, which has no function, and those of other programs."""
    package = Path(miltool.__file__).parent
    for path in {*package.rglob("*.py")} - {*package.glob("cli/*.py")}:
        nodes = list(ast.walk(ast.parse(path.read_text("utf-8"))))
        docstrings = {node.value for node in nodes if isinstance(node, ast.Expr)}
        texts = [str(one.value) for one in {*nodes} - docstrings if isinstance(one, ast.Constant)]
        assert not [
            text
            for text in texts
            if re.search(r"(^|\s)--(?!fetch|nworkers|nthreads|no-crop|no-$)[a-z]", text)
        ], path
