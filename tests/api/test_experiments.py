from pathlib import Path
from typing import Literal

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import root_mean_squared_error
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

import miltool
from miltool.core import limits
from miltool.experiments import comparison
from tests.experiments.plugin_text import PLUGIN
from tests.synthetic import planted_bags, write_csv

BAGS, Y, _ = planted_bags(n_bags=30, shift=1.5)
TARGETS = np.array([bag[:, 0].mean() for bag in BAGS])
pytestmark = pytest.mark.usefixtures("in_an_empty_folder", "few_resamples")


class Broken(miltool.BagClassifier):
    def _fit(self, bags, y, weights):
        raise KeyError("oops")


class Aimed(miltool.BagClassifier):
    def __init__(self, objective: Literal["accuracy", "f1"] | None = None):
        self.objective = objective

    def _fit(self, bags, y, weights):
        pass

    def _scores(self, bags):
        return bags.mean(bags.instances[:, 0])

    def _remarks(self):
        return [f"It aimed at {self.objective}."]


def compare(data, methods, **options):
    return miltool.compare(data, methods, **{"folds": 3, "repeats": 1, "jobs": 1} | options)


def test_nothing_is_written_or_printed_unless_asked(capsys):
    results = compare((BAGS, Y), ["minb"])
    assert (list(Path().iterdir()), *capsys.readouterr()) == ([], "", "")
    assert "<table" in results._repr_html_()


def test_every_form_of_data_gives_the_commands_table(cli):
    words = np.where(Y, "active", "inactive")
    data = miltool.load_dataset(write_csv("toy.csv", BAGS, words))
    options = ["--folds", 3, "--repeats", 2, "--seed", 4, "--jobs", 1]
    cli("compare", "toy.csv", "--method", "minb", "--method", "milr", *options)
    expected = pd.read_csv("results/compare/auc.csv")["toy"]
    forms = ["toy.csv", Path("toy.csv"), data, (BAGS, words), (data.bags, Y.astype(float))]
    for given in (forms, dict(zip("abcde", forms, strict=True))):
        table = compare(given, ["minb", "milr"], repeats=2, seed=np.int64(4)).table("auc")
        assert table.T.to_numpy().tolist() == [expected.tolist()] * 5
    assert miltool.load_results("results").table("auc")["toy"].tolist() == expected.tolist()


def test_every_form_of_method_is_taken():
    means = FunctionTransformer(lambda bags: np.array([bag.mean(axis=0) for bag in bags]))
    methods = {
        "name": "logistic_l2",
        "text": "{type: logistic_l2, C: 1}",
        "mapping": {"type": "statistics", "estimator": "stump"},
        "ours": miltool.BagStatistics(miltool.Stump()),
        "foreign": make_pipeline(means, LogisticRegression()),
    }
    with pytest.warns(miltool.MiltoolWarning, match="single-instance"):
        table = compare((BAGS, Y), methods).table()["data"]
    assert (table["name"], table["mapping"]) == (table["text"], table["ours"])
    assert table["foreign"] > 50


def test_saved_results_open_as_they_were():
    config = {"datasets": ["musk1"], "methods": {"None": miltool.MINB()}, "cv": {"folds": 2}}
    results = miltool.run(config, jobs=1)
    results.save("mine")
    loaded = miltool.load_results("mine")
    pd.testing.assert_frame_equal(loaded.folds, results.folds)
    pd.testing.assert_frame_equal(loaded.predictions, results.predictions)
    assert loaded.ranks().to_dict() == {"None": 1}
    assert loaded.to_latex("accuracy") == results.to_latex()


def test_float_targets_or_regressors_make_a_regression():
    results = compare((BAGS, TARGETS), ["mind"])
    bags = results.predictions
    error = root_mean_squared_error(TARGETS[bags["bag"].astype(int)], bags["prediction"])
    assert results.table().loc["mind", "data"] == pytest.approx(error, abs=0.000051)
    assert "rmse" in compare((BAGS, Y), [miltool.MInDRegressor()]).folds


def test_held_out_bags_may_be_a_pair():
    results = miltool.compare((BAGS[:20], Y[:20]), ["minb"], jobs=1, test=(BAGS[20:], Y[20:]))
    expected = miltool.MINB().fit(BAGS[:20], Y[:20]).predict_proba(BAGS[20:])[:, 1]
    np.testing.assert_allclose(results.predictions["probability"], expected)


def test_a_test_file_finds_its_own_evident_columns():
    expected = 100 * miltool.MINB().fit(BAGS[:20], Y[:20]).score(BAGS[20:], Y[20:])
    train = pd.read_csv(write_csv("train.csv", BAGS[:20], Y[:20]))
    test = pd.read_csv(write_csv("test.csv", BAGS[20:], Y[20:], "new"))
    test.assign(id=range(len(test))).to_csv("test.csv", index=False)
    train.rename(columns={"bag": "id"}).to_csv("train.csv", index=False)
    by_threshold = miltool.from_frame(train.rename(columns={"label": "t"}), target="t", threshold=1)
    train[["bag", "label"]].drop_duplicates().to_csv("sheet.csv", index=False)  # ids that both have
    train.drop(columns="label").to_csv("bare.csv", index=False)
    test.replace({"bag": {f"new{n}": f"b{n}" for n in range(9)}}).to_csv("partly.csv", index=False)
    for data, options in [
        ("train.csv", {"test": "test.csv"}),
        (by_threshold, {"test": "test.csv"}),
        ("bare.csv", {"test": "partly.csv", "labels": "sheet.csv", "group": "none"}),
    ]:
        results = miltool.compare(data, "minb", jobs=1, **options)
        assert results.folds[["accuracy", "n_test"]].to_numpy().tolist() == [[expected, 10]]


@pytest.mark.usefixtures("own_registry")
def test_a_run_in_which_every_method_failed_is_saved(cli):
    with pytest.raises(miltool.MiltoolError, match="A failed on data") as caught:
        compare((BAGS, Y), {"A": Broken(), "B": Broken()}, out="results")
    saved = miltool.load_results("results/compare")
    assert saved.folds.empty
    assert saved.failures == caught.value.results.failures

    Path("broken.py").write_text(PLUGIN.replace("self.threshold_ =", "1 / 0; self.threshold_ ="))
    write_csv(Path("toy.csv"), BAGS, Y)
    result = cli("compare", "toy.csv", "--method", "tallest", "--plugin", "broken.py", "--folds", 2)
    assert result.exit_code == 1
    assert "Error: tallest failed on toy: ZeroDivisionError" in result.stderr
    assert len(miltool.load_results("results/compare").failures) == 1


def test_a_failure_names_the_line_in_the_users_code():
    message = r"Broken failed on data: KeyError: 'oops' \(test_experiments.py, line \d+\)"
    with pytest.warns(miltool.MiltoolWarning, match=message):
        assert compare((BAGS, Y), ["minb", Broken()]).table()["data"].isna().tolist() == [0, 1]
    with pytest.raises(miltool.MiltoolError, match=message):
        compare((BAGS, Y), [Broken()])


def test_an_open_objective_is_the_first_metric_and_is_recorded(tmp_path):
    compare((BAGS, Y), [Aimed(), Aimed("accuracy")], metrics=["f1", "auc"]).save(tmp_path)
    text = (tmp_path / "choices.csv").read_text()
    assert "aimed at f1" in text
    assert "aimed at accuracy" in text


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"methods": [Broken]}, r"as in Broken\(\)"),
        ({"data": 7}, "a data frame, AnnData or a pair"),
        ({"data": (pd.DataFrame(BAGS[0]), Y)}, "use miltool.from_frame"),
        ({"label": "x"}, "these bags are loaded"),
        ({"lable": "x"}, "Did you mean 'label"),
        ({"methods": [miltool.MINB(), miltool.MInDRegressor()]}, "it is for classification"),
        ({"jobs": 0}, "jobs cannot be 0"),
    ],
)
def test_a_mistake_is_explained(arguments, message):
    with pytest.raises(miltool.MiltoolError, match=message):
        compare(**{"data": (BAGS, Y), "methods": ["minb"]} | arguments)


def test_large_bags_get_only_methods_that_stream(monkeypatch):
    monkeypatch.setattr(limits, "MAX_LOADED_CELLS", 100)
    monkeypatch.setattr(comparison, "_FOR_LARGE_BAGS", ("statistics", "citation_knn"))
    np.save("bags.npy", np.vstack(BAGS))
    data = miltool.Bags(np.load("bags.npy", mmap_mode="r"), list(map(len, BAGS))), Y
    with pytest.warns(miltool.MiltoolWarning, match="only methods that stream"):
        assert compare(data, None).table().equals(compare((BAGS, Y), ["statistics"]).table())
    with pytest.raises(miltool.MiltoolError, match=r"Broken cannot stream them.*max_instances"):
        compare(data, ["statistics", Broken()])


def test_a_split_that_two_repeats_share_counts_in_both():
    folds = compare((BAGS[:4], Y[:4]), ["minb"], folds=2, repeats=5).folds
    assert folds[["repeat", "fold"]].to_numpy().tolist() == [
        [r, f] for r in range(1, 6) for f in (1, 2)
    ]


def test_run_reuses_stored_folds_unless_fresh_and_can_be_cut_down(fits):
    config = {"datasets": [miltool.load_dataset("musk1")], "methods": ["minb"], "cv": {"folds": 2}}
    for fresh, total in [(False, 2), (False, 2), (True, 4)]:
        miltool.run(config, "out", jobs=1, fresh=fresh)
        assert len(fits) == total
    with pytest.warns(miltool.MiltoolWarning, match="`(repeats=2|methods=)`"):
        cut = miltool.run(config | {"methods": ["minb", "mind"]}, jobs=1, repeats=2, methods="minb")
    assert cut.folds["method"].tolist() == ["minb"] * 4
