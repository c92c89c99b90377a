"""New data that does not fit a model is marked or refused."""

import io
import json

import numpy as np
import pandas as pd
import pytest

import miltool
from miltool.core import limits
from tests.freeze_release import FIXTURES
from tests.synthetic import hazardous_bags, planted_bags, write_csv

pytestmark = pytest.mark.usefixtures("in_an_empty_folder", "few_resamples")

BAGS, Y, _ = planted_bags(80)
NEW, NEW_Y, _ = planted_bags(100, seed=1)
RIDGE = {"type": "statistics", "estimator": "ridge"}


def rows(bags, y=None, prefix="b", **columns):
    return pd.read_csv(write_csv(f"{prefix}.csv", bags, y, prefix, **columns))


def reloaded(estimator):
    miltool.save_model(estimator, "m")
    return miltool.Model.load("m")


@pytest.mark.parametrize(
    "make",
    [
        lambda: miltool.fit((BAGS, Y), "minb"),
        lambda: miltool.fit((BAGS, np.linspace(0, 1, 80)), RIDGE),
        lambda: miltool.fit((BAGS, hazardous_bags(80)[1]), "cox"),
        lambda: miltool.Model(miltool.MINB().fit(BAGS, Y)),
        lambda: reloaded(miltool.MINB().fit(BAGS, Y)),
    ],
)
def test_every_model_marks_bags_in_another_unit_and_few_ordinary_ones(make):
    model = make()
    assert model.predict(NEW)["unfamiliar"].mean() <= 0.04
    for factor in (10, 0.1):
        with pytest.warns(miltool.MiltoolWarning, match="100 of 100 bags .* are unfamiliar"):
            assert model.predict([factor * bag for bag in NEW])["unfamiliar"].all()


def telling_feature(seed, y):
    """Bags of noise, of which a positive one has one instance that is high in the first feature."""
    bags = np.random.default_rng(seed).normal(size=(len(y), 10, 4))
    bags[:, 0, 0] += 4 * y
    return bags


@pytest.mark.parametrize(("factor", "shift"), [(1, 2), (1, -2), (0.1, 0), (0.2, 0)])
def test_one_feature_that_has_moved_in_all_new_bags_marks_them(factor, shift):
    y = np.arange(60) % 2
    model = reloaded(miltool.MINB().fit(list(telling_feature(0, y)), y))
    moved = telling_feature(1, y[:40])
    moved[:, :, 0] = factor * moved[:, :, 0] + shift
    with pytest.warns(miltool.MiltoolWarning, match="40 of 40 bags .* are unfamiliar"):
        assert model.predict(list(moved))["unfamiliar"].all()


@pytest.mark.parametrize("seed", range(5))
def test_new_bags_that_are_all_of_a_rare_class_have_not_moved(seed):
    y = 1 * (np.arange(60) < 6)
    model = miltool.fit((list(telling_feature(seed, y)), y), "minb")
    assert model.predict(list(telling_feature(9, np.ones(12))))["unfamiliar"].mean() < 0.5


def test_bags_on_disk_are_marked_as_those_in_memory(monkeypatch):
    def on_disk(name, bags):
        np.save(name, np.vstack(bags).astype(np.float32))
        return miltool.Bags(np.load(name, mmap_mode="r"), list(map(len, bags)))

    monkeypatch.setattr(limits, "MAX_LOADED_CELLS", 100)
    model = miltool.fit((on_disk("a.npy", BAGS), Y), RIDGE)
    marks = model.predict(on_disk("b.npy", [BAGS[0], 10 * NEW[0], *BAGS[1:9]]))["unfamiliar"]
    assert np.flatnonzero(marks).tolist() == [1]


def test_every_command_counts_them(cli):
    rows(BAGS, Y, "t")
    rows([10 * bag for bag in NEW[:7]] + [1.001 * bag / 1.3 for bag in NEW[7:10]], NEW_Y[:10])
    cli("fit", "t.csv", "--method", "minb", "-o", "m")
    assert "Unfamiliar bags: 7 of 10" in cli("evaluate", "m", "b.csv").stdout
    assert json.loads(cli("evaluate", "m", "b.csv", "--json").stdout)["unfamiliar"] == 70
    assert "7 of 10 bags" in cli("explain", "m", "b.csv").stderr
    done = cli("compare", "t.csv", "--test", "b.csv", "--method", "minb", "--jobs", 1)
    assert "7 of 10 bags" in done.stdout


def test_a_bag_without_values_gets_no_prediction(cli):
    model = miltool.fit(rows(BAGS, Y, "t"), RIDGE, uncertainty=True)
    new = rows([NEW[0] * np.nan, *NEW[1:9]], NEW_Y[:9])
    model.save("m")
    printed = cli("predict", "m", "b.csv").stdout
    for table in (model.predict(new), pd.read_csv(io.StringIO(printed))):
        assert table.iloc[0, 1:-1].isna().all()
        assert table["unfamiliar"][0]
        assert table[1:].notna().all(axis=None)
    assert printed.splitlines()[2].startswith("b1,1,")
    assert model.evaluate(new).bags == 8
    assert "b0" not in set(model.explain(new)["bag"])
    assert model.embed(new).iloc[0, 1:].isna().all()


def test_an_empty_feature_and_a_new_category_are_marked():
    def coloured(frame):
        return frame.assign(ring=np.resize(["u", "v", "v"], len(frame)))

    train = coloured(rows(BAGS, Y, "t"))
    train.loc[train["bag"].isin(["t0", "t1", "t2", "t3"]), "f4"] = np.nan
    train.loc[5::9, "ring"] = None
    model, new = miltool.fit(train, "minb"), coloured(rows(NEW[:20]))
    usual = model.predict(new)
    assert usual["unfamiliar"].sum() <= 1
    assert model.predict(new.assign(ring=new["ring"].str.upper())).equals(usual)
    for name in ("f3", "f4", "ring"):
        assert model.predict(new.assign(**{name: np.nan}))["unfamiliar"].all()
    new.loc[0, "ring"] = "w"
    for form in (new, miltool.from_frame(new, label="none")):
        assert (model.predict(form)["unfamiliar"] != usual["unfamiliar"]).tolist()[:2] == [1, 0]


def test_empty_and_unknown_covariates_are_marked():
    noise = planted_bags(80, shift=0)[0]
    train = rows(noise, Y, "t", sex=np.where(np.arange(80) % 9, Y, 1 - Y), age=np.arange(80) + 20)
    train["sex"] = train["sex"].map({0: "m", 1: "f"})
    model = miltool.fit(train, "minb", covariates=["sex", "age"])
    new = rows(noise[:5], sex=["f", "F", "x", None, "m"], age=[50, 50, 50, 50, np.nan])
    assert model.predict(new)["unfamiliar"].tolist() == [False, False, True, True, True]
    assert model.predict(new.assign(sex="F")).equals(model.predict(new.assign(sex="f")))
    assert model.predict(new, covariates="none")["unfamiliar"].all()


def test_covariates_without_weight_are_not_demanded():
    model = miltool.fit(rows(BAGS, Y, "t", dose=np.arange(80) // 2 % 5), "minb", covariates="dose")
    assert "no weight" in str(model)
    expected = model.predict(rows(NEW, dose=np.full(100, 1e6)), covariates="dose")
    assert model.predict(rows(NEW)).equals(expected)
    assert expected["unfamiliar"].mean() < 0.05


def test_named_columns_stand_for_nameless_features_only_when_asked(cli):
    (model := miltool.fit((BAGS, Y), "minb")).save("m")
    counted, expected = rows(NEW, NEW_Y), model.predict(NEW)["score"]
    named = counted.set_axis(["bag", "label", *"vwpqr"], axis=1)
    frames = [pd.DataFrame(bag, columns=list("vwpqr")) for bag in NEW]
    for form in (named, counted[counted.columns[::-1]], miltool.from_frame(named), frames):
        with pytest.raises(miltool.MiltoolError, match="by_position=True"):
            model.predict(form)
    for scores in (
        model.predict(counted)["score"],
        model.predict(list(map(pd.DataFrame, NEW)))["score"],
        model.predict(frames, by_position=True)["score"],
    ):
        np.testing.assert_allclose(scores, expected)
    named.to_csv("named.csv", index=False)
    for command in ("predict", "explain", "evaluate", "importance"):
        assert "add --by-position" in cli(command, "m", "named.csv").stderr
    assert cli("evaluate", "m", "named.csv", "--by-position").exit_code == 0
    with pytest.raises(miltool.MiltoolError, match="only be matched by position"):
        miltool.compare((BAGS, Y), "minb", test=named, jobs=1)


def test_a_bare_estimator_of_arrays_refuses_them_too():
    method, frames = miltool.MINB().fit(BAGS, Y), [pd.DataFrame(bag) for bag in NEW]
    assert method.predict(frames).tolist() == method.predict(NEW).tolist()
    with pytest.raises(miltool.MiltoolError, match=r"only by position.*pass arrays"):
        method.predict([frame.set_axis(list("vwpqr"), axis=1) for frame in frames])


def test_an_earlier_model_does_not_vouch_for_any_bag():
    folder = FIXTURES / "9ffe6e0"
    said = miltool.Model.load(folder / "held_out.model").predict(folder / "new.csv")
    assert said["prediction"].notna().all()
    assert said["unfamiliar"].isna().all()


@pytest.mark.parametrize("factor", [0, 1e-3])
def test_a_feature_that_has_all_but_stopped_varying_marks_the_bags(factor):
    model, new = miltool.fit((BAGS, Y), "minb"), [bag * [1, 1, 1, 1, factor] for bag in NEW]
    with pytest.warns(miltool.MiltoolWarning, match="100 of 100 bags"):
        assert model.predict(new)["unfamiliar"].all()


def test_wild_training_values_do_not_make_an_ordinary_feature_look_dead():
    data = miltool.load_dataset("elephant")
    bags, is_new = list(data.bags), np.arange(200) % 10 == 0
    train, new = ([bags[at] for at in np.flatnonzero(part)] for part in (~is_new, is_new))
    assert miltool.fit((train, data.y[~is_new]), "minb").predict(new)["unfamiliar"].mean() < 0.2


@pytest.mark.parametrize("change", [lambda x: x + 5, lambda x: 1000 * x, lambda x: np.nan * x])
def test_the_warning_names_the_feature_that_changed(change):
    bags, y, _ = planted_bags(80)
    frames = [pd.DataFrame(bag, columns=[*"abcde"]) for bag in bags]
    model = miltool.fit((frames[:60], y[:60]), "minb")
    new = [frame.assign(d=change(frame["d"])) for frame in frames[60:]]
    with pytest.warns(miltool.MiltoolWarning, match=r"differ most in 'd'\.$"):
        model.predict(new)
    assert "differ most in 'd'." in " ".join(str(model.evaluate(new, y[60:])).split())
