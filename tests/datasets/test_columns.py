"""Which columns are features, and which stop the run."""

import json

import numpy as np
import pandas as pd
import pytest

import miltool
from miltool import MiltoolError, from_frame, load_dataset
from miltool.core import limits
from tests.datasets.cohorts import FEATURES, cohort, saved
from tests.datasets.contents import lenient

pytestmark = [lenient, pytest.mark.usefixtures("with_flags", "in_an_empty_folder")]

RNG = np.random.default_rng(0)
PKI = RNG.normal(7, 1, 60).round(3)
LABEL = (PKI > 7) ^ (np.arange(60) == np.argmin(PKI))  # one was corrected
ROWS = cohort(60, label=LABEL.astype(int)).sort_values("label", kind="stable", ignore_index=True)
BAG = ROWS["bag"].str[1:].astype(int).to_numpy()
ROW = np.arange(240)
NO_FEATURES = {
    "pKi": PKI[BAG],
    "pKi with a slip": np.where(ROW == 5, 0, PKI[BAG]),
    "on the first row": np.where(ROW % 4, np.nan, PKI[BAG]),
    "death": (LABEL ^ (RNG.random(60) < 0.1))[BAG],
    "purity": [f"{share}%" for share in BAG],
    "n": np.delete(np.arange(242), [50, 170]),
    "old order": RNG.permutation(240),
    "shape": ROW % 4 + 1,
    "Time": np.cumsum(RNG.random(240)),
    "conformer": RNG.integers(9, size=240),
    "conformation": RNG.integers(9, size=240),
    "seen": pd.to_datetime(ROW % 50, unit="D").strftime("%m/%d/%Y"),
}


@pytest.mark.parametrize("name", NO_FEATURES)
def test_what_describes_or_numbers_the_bags_is_left_out(name):
    data = load_dataset(saved(ROWS.assign(**{name: NO_FEATURES[name]})))
    assert (data.bags.feature_names, list(data.left_out)) == (FEATURES, [name])


@pytest.mark.parametrize("name", ["pKi", "n", "Time", "conformer"])
def test_use_makes_a_feature_of_it_for_the_model_too(name):
    model = miltool.fit(saved(ROWS.assign(**{name: NO_FEATURES[name]})), "statistics", use=name)
    assert miltool.info(model)["feature_names"] == [*FEATURES, name]
    with pytest.raises(MiltoolError, match=f"missing: '{name}'"):
        model.predict(ROWS)


def test_a_date_that_is_asked_for_counts_days():
    rows = ROWS.assign(seen=pd.to_datetime(ROW % 50, unit="D"))
    for data in (from_frame(rows, use="seen"), load_dataset(saved(rows), use="seen")):
        assert data.bags.instances[:, -1].tolist() == (ROW % 50).tolist()


def test_the_last_contact_is_no_feature_beside_survival():
    rows = ROWS.assign(months=PKI[BAG], status=BAG % 2, last_contact=PKI[BAG] + BAG % 3 / 100)
    assert from_frame(rows, time="months", event="status").bags.feature_names == FEATURES
    with pytest.raises(MiltoolError, match="--ignore last_contact"):
        from_frame(rows[::4], time="months", event="status")


def test_compare_and_fit_learn_from_the_same_columns():
    path = saved(ROWS.assign(site=np.array(list("AB"))[BAG % 2]))
    assert load_dataset(path, subgroup="site").bags.feature_names == FEATURES
    assert miltool.info(miltool.fit(path, "statistics"))["feature_names"] == FEATURES


@pytest.mark.parametrize("name", ["index", "fold", "group", "patient", "sample_id"])
def test_a_column_with_fractions_is_no_id(name):
    assert from_frame(ROWS.rename(columns={"a": name})).bags.feature_names[0] == name


@pytest.mark.parametrize(
    "pair", [("x", "y"), ("Centroid X µm", "Centroid Y µm"), ("tile_row", "tile_col")]
)
def test_coordinates_are_features_only_if_no_other_numbers_are(pair):
    rows = ROWS.rename(columns=dict(zip("ab", pair, strict=True)))
    assert load_dataset(saved(rows)).bags.feature_names == FEATURES[2:]
    assert load_dataset(saved(rows.drop(columns=FEATURES[2:]))).bags.feature_names == list(pair)


def test_patterns_choose_columns_and_the_closer_one_wins():
    rows = ROWS.assign(fp1=BAG % 2, fp2=BAG % 3, pki=PKI[BAG])

    def features(**options):
        return from_frame(rows, **options).bags.feature_names

    assert features(use="fp*") == features(use="*", ignore="pk*") == [*FEATURES, "fp1", "fp2"]
    assert features(ignore="*", use=["fp*", "a"]) == ["a", "fp1", "fp2"]
    rows = rows.rename(columns={"a": "a [nm]?", "b": "n"})
    assert features(ignore="*[nm]?") == ["n", *FEATURES[2:]]
    with pytest.raises(MiltoolError, match="no column 'g\\*'"):
        features(use="g*")
    with pytest.raises(MiltoolError, match="'label' is to be predicted"):
        features(use="label")


def test_one_repeated_id_does_not_make_a_plain_tables_columns_describe_bags():
    rows = ROWS[::4].assign(bit=BAG[::4] % 2)
    assert from_frame(pd.concat([rows, rows[:1]])).bags.feature_names == [*FEATURES, "bit"]


GIVEN_AWAY = {
    "the measurement behind the label": ROWS[::4].assign(q=PKI[BAG[::4]]),
    "a second label": ROWS[::4].assign(q=LABEL[BAG[::4]]),
    "a clock": ROWS.assign(q=np.cumsum(RNG.random(240))),
    "a shuffled clock": ROWS.assign(q=np.cumsum(RNG.random(240))).sample(frac=1, random_state=0),
    "instance labels with a slip": ROWS.assign(q=(PKI[BAG] > 7) & (ROW % 4 == 2)),
}


@pytest.mark.parametrize("rows", GIVEN_AWAY.values(), ids=GIVEN_AWAY)
def test_any_other_column_that_gives_the_answer_away_stops_the_run(cli, rows):
    stopped = cli("fit", saved(rows), "--method", "statistics", "-o", "my.model")
    assert (stopped.exit_code, "--ignore q" in stopped.stderr) == (1, True)
    shown = cli("info", "data.csv", "--json")
    assert (shown.exit_code, "--use q" in json.loads(shown.stdout)["questions"][0]) == (0, True)
    assert load_dataset("data.csv", ignore="q").bags.feature_names == FEATURES
    assert load_dataset("data.csv", use="q").bags.feature_names == [*FEATURES, "q"]


@pytest.mark.parametrize("rows", [ROWS, ROWS[::4]], ids=["bags", "plain"])
@pytest.mark.parametrize("shift", [2, 10, 50])
def test_a_strong_feature_stops_nothing(rows, shift):
    assert from_frame(rows.assign(a=rows["a"] + shift * rows["label"])).bags.n_features == 6


@pytest.mark.parametrize("n_bags", [20, 100])
@pytest.mark.parametrize("size", [1, 5])
def test_noise_is_seldom_asked_about(n_bags, size):
    n_asked = 0
    for seed in range(25):
        rng, bag = np.random.default_rng(seed), np.arange(n_bags).repeat(size)
        kinds = (
            rng.normal(size=(len(bag), 10)),
            rng.random((len(bag), 30)) < 0.1,
            rng.poisson(4, (len(bag), 10)),
        )
        rows = pd.DataFrame(np.hstack(kinds)).add_prefix("v").assign(bag=bag, label=bag % 2)
        n_asked += bool(
            miltool.info(rows.assign(code=rng.integers(n_bags, size=n_bags)[bag]))["questions"]
        )
    assert n_asked <= 1


@pytest.mark.parametrize("width", [3, 6])
def test_a_header_of_numbers_is_no_bag(width):
    rows = ROWS[["label", "bag", *FEATURES]].iloc[:, :width].set_axis(range(width), axis=1)
    assert len(load_dataset(saved(rows), label="0", bag="1").ids) == 60


def test_large_tables_lose_what_describes_their_bags_and_stay_on_disk(monkeypatch):
    monkeypatch.setattr(limits, "MAX_LOADED_CELLS", 100)
    for bag, rows in ROWS.assign(pki=PKI[BAG]).groupby("bag"):
        saved(rows.drop(columns=["bag", "label"]), f"{bag}.csv")
    data = load_dataset(saved(ROWS[["bag", "label"]][::4]), files="{bag}.csv")
    assert (data.bags.is_large, data.left_out) == (True, {"pki": "one value per bag"})
    np.testing.assert_array_equal(data.bags.instances, ROWS[FEATURES])


def test_a_strong_count_is_no_label_of_the_instances():
    counts = np.random.default_rng(0).poisson(2 + 6 * ROWS["label"])
    assert from_frame(ROWS.assign(cd8=counts)).bags.n_features == 7


@pytest.mark.parametrize("pair", [("XMin", "YMin"), ("centroid-0", "centroid-1"), ("x", "y")])
def test_coordinates_come_in_pairs(pair):
    places = dict(zip(pair, np.random.default_rng(0).random((2, 240)), strict=True))
    rows = ROWS.assign(**places, col=["red", "blue"] * 120)
    assert from_frame(rows).bags.feature_names == [*FEATURES, "col"]


def test_a_frames_names_lose_their_outer_blanks_as_a_files_do():
    assert from_frame(ROWS.rename(columns={"a": " a "})).bags.feature_names == FEATURES


def test_a_frames_column_of_matrices_is_refused():
    with pytest.raises(MiltoolError, match="--ignore e"):
        from_frame(ROWS.assign(e=[[[1, 2], [3, 4]]] * 240))


def test_the_columns_of_arrays_keep_their_numbers():
    for bag, rows in ROWS.groupby("bag"):
        np.save(bag, rows[FEATURES].to_numpy())
    sheet = saved(ROWS[["bag", "a", "label"]][::4])
    model = miltool.fit(sheet, "statistics", files="{bag}.npy", ignore=[2, "f2"])
    assert miltool.info(model)["feature_names"] == ["f1", "f3", "f4", "f5", "f6"]
    assert model.explain(sheet, keep="f1")["f1"].sum() == pytest.approx(ROWS["a"].sum())


def test_a_column_that_was_ignored_by_number_cannot_shift_a_folders_features():
    model = miltool.fit(saved(ROWS, header=False), "statistics", bag=1, label=2, ignore=4)
    saved(ROWS[FEATURES][:4], "s0.csv", header=False)
    with pytest.raises(MiltoolError, match="more columns than the model's 5"):
        model.predict(saved(ROWS[["bag"]][:1].assign(bag="s0")), files="{bag}.csv")


AS_FILES = {
    "labels of instances": (
        ROWS.assign(label=ROWS["label"] * (ROW % 4 == 1)),
        {"instance_labels": True, "max_instances": 1},
    ),
    "a patient on the first row": (
        ROWS.assign(patient=np.where(ROW % 4, "", BAG // 2), age=BAG),
        {"max_instances": 1},
    ),
    "only minus in most bags": (ROWS.assign(cd4=np.where(ROW % 9, "-", "+")), {}),
    "long ids": (ROWS.assign(mrn=10**17 + BAG // 2), {"group": "mrn"}),
    "a word for missing": (ROWS.assign(q=np.where(ROW % 7, ROW % 5, "BLQ")), {"missing": "q=BLQ"}),
    "a pattern": (ROWS.assign(q1=np.where(ROW % 7, ROW % 5, "<5")), {"ignore": "q*"}),
    "wavelengths": (ROWS.set_axis(["bag", "label", *range(400, 460, 10)], axis=1), {}),
}


@pytest.mark.parametrize(("rows", "options"), AS_FILES.values(), ids=AS_FILES)
def test_a_file_for_each_bag_is_read_as_one_table_is(rows, options):
    whole = load_dataset(saved(rows), **options)
    listed = ["bag"] if "instance_labels" in options else ["bag", "label"]
    for bag, own in rows.groupby("bag"):
        saved(own.drop(columns=listed), f"{bag}.csv")
    data = load_dataset(saved(rows[listed][::4]), files="{bag}.csv", **options)
    assert (data.bags.features, list(data.codes)) == (whole.bags.features, list(whole.codes))
    np.testing.assert_array_equal(data.bags.instances, whole.bags.instances)
    np.testing.assert_array_equal(data.bags.groups, whole.bags.groups)
