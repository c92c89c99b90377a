"""Covariates and several outcomes, from a file to tables and models."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import miltool
from miltool import MiltoolError, MiltoolWarning
from miltool.api.results import run_of
from miltool.core import limits
from miltool.core.folds import multilabel_folds

pytestmark = pytest.mark.usefixtures("with_flags", "in_an_empty_folder")

RNG, N = np.random.default_rng(0), 60
SHEET = pd.DataFrame({"bag": [f"p{n}" for n in range(N)], "key": np.arange(N) % 2})
SHEET = SHEET.assign(age=RNG.integers(40, 80, N), stage=RNG.choice(["I", "II", "NA"], N))
SHEET = SHEET.assign(old=SHEET["age"] + RNG.normal(0, 5, N) > 60).astype({"old": int})
ROWS = SHEET.loc[SHEET.index.repeat(3)].assign(a=RNG.normal(size=3 * N), b=RNG.normal(size=3 * N))
ROWS["a"] += 2 * ROWS["key"]
OLD = {"label": "old", "ignore": "key", "covariates": ["age", "stage"]}
QUICK = {"folds": 3, "repeats": 1, "jobs": 1}


@pytest.fixture(autouse=True)
def files(in_an_empty_folder):
    ROWS.to_csv("rows.csv", index=False)
    ROWS[["bag", "a", "b"]].to_csv("bare.csv", index=False)
    SHEET[::-1].to_csv("sheet.csv", index=False)


def test_covariates_are_the_same_from_either_table_and_are_no_features():
    for data in (
        miltool.load_dataset("rows.csv", **OLD),
        miltool.load_dataset("bare.csv", labels="sheet.csv", **OLD),
        miltool.from_frame(ROWS, **OLD),
    ):
        assert data.bags.feature_names == ["a", "b"]
        assert data.bags.covariates["age"].tolist() == SHEET["age"].tolist()
        assert data.bags.covariates["stage"].isna().tolist() == (SHEET["stage"] == "NA").tolist()


@pytest.mark.filterwarnings("ignore:.*has no effect")
@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"covariates": "old"}, "'old' is to be predicted"),
        ({"covariates": "a"}, "one value for each bag"),
        ({"covariates": "bag"}, "no two bags share"),
        ({"covariates": "age,stage"}, "once for each"),
        ({"label": ["key", "old"], "covariates": "key"}, "'key' is to be predicted"),
        ({"label": ["key", "old"], "positive": [1, 1, 1]}, "once for each --label"),
    ],
)
def test_refusals(change, message):
    with pytest.raises(MiltoolError, match=message):
        miltool.compare("rows.csv", "minb", **QUICK, **OLD | change)


def test_a_covariate_that_gives_the_answer_away_is_named():
    copied = ROWS[["bag", "old", "key", "a"]].assign(copy=ROWS["old"])
    with pytest.raises(MiltoolError, match="covariate 'copy' decides the label"):
        miltool.from_frame(copied, **OLD | {"covariates": "copy"})


def test_a_new_bags_absurd_covariate_is_named():
    model = miltool.fit("rows.csv", "minb", **OLD)
    months = ROWS.assign(age=12 * ROWS["age"]).query("bag == 'p0'")
    assert not model.predict(ROWS.query("bag == 'p0'"))["unfamiliar"].item()
    with pytest.warns(MiltoolWarning, match="'age' of 'p0' lies far outside training's 40 to 79"):
        assert model.predict(months)["unfamiliar"].item()


def test_each_method_is_tested_against_the_covariates_alone(fits):
    results = miltool.compare("rows.csv", "minb", out="out", **QUICK, **OLD)
    assert results.table("auc").index.tolist() == ["minb", "minb (instances alone)", "covariates"]
    assert (results.table("auc").loc[["minb", "covariates"]] > 85).all(axis=None)
    assert "What the instances add to the covariates alone: AUC" in repr(results)
    assert miltool.rank("out/compare").tests()["baseline"] == "covariates"
    again = miltool.run("out/compare/compare.yaml", "out", jobs=1)
    pd.testing.assert_frame_equal(again.table(), results.table())
    assert len(fits) == 6
    ROWS.assign(age=ROWS["age"][::-1].to_numpy()).to_csv("rows.csv", index=False)

    changed = miltool.run("out/compare/compare.yaml", "out", jobs=1)
    assert (changed.table("auc") < 75).all(axis=None)


def test_a_saved_model_knows_its_covariates(monkeypatch):
    fitted = miltool.fit("rows.csv", "minb", **OLD)
    fitted.save("m")
    Path("m.record").unlink()  # so that the training bags can be scored
    model, expected = miltool.Model.load("m"), fitted.predict("rows.csv")
    pd.testing.assert_frame_equal(model.predict("bare.csv", labels="sheet.csv"), expected)
    pd.testing.assert_frame_equal(model.predict(ROWS.rename(columns=str.upper)), expected)
    assert np.corrcoef(expected["score"], SHEET["age"])[0, 1] > 0.9
    assert model.predict("bare.csv", covariates="none")["score"].std() < expected["score"].std() / 3
    with pytest.raises(MiltoolError, match=r"needs the covariate 'age'.*--labels"):
        model.predict("bare.csv")
    with pytest.raises(MiltoolError, match="'age' was a number in training, but has '>89'"):
        model.predict(ROWS.assign(age=">89"))
    with pytest.warns(MiltoolWarning, match="'stage' has 'IV', which training lacked"):
        model.predict(ROWS.assign(stage="IV"))
    with pytest.warns(MiltoolWarning, match="training bags"):
        ranked = model.importance("rows.csv", unrelated=True)
    assert (ranked["feature"][0], len(ranked), ranked["low"][0] > 0) == ("age", 4, True)
    monkeypatch.setattr(limits, "MAX_PERMUTED_FEATURES", 1)
    with pytest.warns(match="training bags"), pytest.warns(match="only the covariates"):
        assert (
            model.importance("rows.csv", unrelated=True).iloc[0].tolist() == ranked.iloc[0].tolist()
        )


@pytest.mark.parametrize("data", [("rows.csv",), ("rows.csv", "--labels", "sheet.csv")])
def test_several_outcomes_share_their_folds_and_are_no_features(cli, data):
    SHEET.assign(old=SHEET["old"].mask(SHEET.index < 5)).to_csv("sheet.csv", index=False)
    options = ["--label", "key", "--label", "old", "--ignore", "age", "--ignore", "stage"]
    options += ["--method", "minb", "--folds", 3, "--repeats", 2, "--jobs", 1]
    assert cli("compare", *data, *options).exit_code == 0
    results = miltool.load_results("results/compare")
    folds = results.predictions.pivot(index=["repeat", "bag"], columns="dataset", values="fold")
    assert list(results.table()) == ["key", "old"]
    assert len(folds.dropna().query("key == old")) == 2 * (N if len(data) == 1 else N - 5)
    given = pd.DataFrame({"bag": folds.loc[1].index, "f": folds.loc[1, "key"]})
    plain = ROWS[["bag", "key", "a", "b"]].merge(given.reset_index(drop=True))
    alone = miltool.compare(plain, "minb", label="key", fold="f", jobs=1).predictions
    own = results.predictions.query("dataset == 'key' and repeat == 1")
    assert own.set_index("bag")["score"].to_dict() == pytest.approx(
        alone.set_index("bag")["score"].to_dict()
    )


def test_several_targets_and_a_class_for_each_label():
    results = miltool.compare(ROWS, "statistics", target=["age", "key"], ignore="old", **QUICK)
    assert list(results.table()) == ["age", "key"]
    two = {"label": ["key", "old"], "ignore": "age", "positive": [0, 1]}
    records = run_of(miltool.compare(ROWS, "minb", **two, **QUICK)).run.datasets
    assert [record.positive for record in records] == ["0", "1"]
    with pytest.raises(MiltoolError, match="Only `miltool compare` and configs take several"):
        miltool.fit(ROWS, "minb", label=["key", "old"])


@pytest.mark.filterwarnings("ignore::miltool.MiltoolWarning")
def test_all_the_labels_of_a_file():
    declared = "@attribute a numeric\n@attribute sea {0,1}\n@attribute sky {0,1}\n@data\n"
    Path("m.arff").write_text(
        declared + ROWS[["a", "key", "old"]].to_csv(index=False, header=False)
    )
    assert list(miltool.compare("m.arff", "minb", label="all", **QUICK).table()) == ["sea", "sky"]
    assert list(miltool.compare("m.arff", "minb", **QUICK).table()) == ["m"]
    miml = Path(__file__).parents[1] / "datasets" / "clinical_inputs" / "64_several_labels.mat"
    assert list(miltool.compare(miml, "minb", **QUICK).table()) == ["desert", "sea", "trees"]
    Path("own.csv").write_text("bag,label\n" + "".join(f"{n},{n % 2}\n" for n in range(1, 9)))
    assert list(miltool.compare(miml, "minb", labels="own.csv", **QUICK).table()) == [miml.stem]


@pytest.mark.parametrize("seed", range(10))
def test_joint_folds_balance_every_outcome_and_keep_groups_whole(seed):
    rng = np.random.default_rng(seed)
    columns = (rng.random((150, 4)) < [0.5, 0.3, 0.15, 0.1]).astype(int)
    for groups in (None, np.arange(150) // 2):
        fold = multilabel_folds(columns, groups, 5, seed)
        counts = pd.DataFrame(columns).groupby(fold).sum()
        assert (counts.max() - counts.min() <= [5, 4, 3, 2]).all()
        assert np.ptp(np.bincount(fold)) <= 6
    assert (fold[::2] == fold[1::2]).all()
