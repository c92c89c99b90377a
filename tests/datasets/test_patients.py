"""A sheet of files, a second table of patients, and which columns tie them together."""

import pickle
from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import miltool
from miltool import MiltoolError, MiltoolWarning, load_dataset
from miltool.core import limits
from tests.datasets.contents import contents, lenient, strict

pytestmark = pytest.mark.usefixtures("with_flags", "in_an_empty_folder")

SLIDES = "patient,slide\np1,1\np2,2\np1,3\np3,4\n"
BY_PATIENT = {"files": "{slide}.npy", "bag": "patient", "labels": "patients.csv"}


@pytest.fixture(autouse=True)
def files(save):
    """Slide n has n rows, which hold n and their number."""
    for n in range(1, 7):
        np.save(save("", f"{n}.npy"), np.float16([[n, row] for row in range(1, n + 1)]))
    save(SLIDES, "slides.csv")
    save("patient,status\np3,yes\np1,no\np2,yes\n", "patients.csv")


def slides_in(data):
    return {name: (label, sorted({row[0] for row in rows})) for name, label, rows in contents(data)}


@strict
def test_a_patients_files_are_one_bag_on_disk_in_their_own_precision():
    data = load_dataset("slides.csv", **BY_PATIENT)
    assert slides_in(data) == {"p1": ("no", [1, 3]), "p2": ("yes", [2]), "p3": ("yes", [4])}
    assert np.load(data.bags.file[0]).dtype == np.float16
    for bags in (data.bags, pickle.loads(pickle.dumps(data.bags))):
        assert {bags[0].dtype, bags.instances.dtype, bags[::2].instances.dtype} == {np.dtype("f4")}


@pytest.mark.parametrize("most", [None, 2, 3])
def test_explain_names_each_instances_file_and_row(most):
    model = miltool.fit("slides.csv", "statistics", **BY_PATIENT)
    table = model.explain("slides.csv", max_instances=most)
    data = load_dataset("slides.csv", **BY_PATIENT)
    for row in table.itertuples():
        slide, item = data.bags[data.ids.index(row.bag)][row.item - 1]
        assert (row.file, row.file_item) == (f"{slide:.0f}.npy", item)
    sample = load_dataset("slides.csv", **BY_PATIENT, max_instances=most)
    assert contents(sample) == contents(data.sampled(most or 9))
    assert len(table) == sample.bags.n_instances


@strict
def test_slides_with_their_patients_label_stay_in_one_fold(cli):
    data = load_dataset("slides.csv", files="{bag}.npy", labels="patients.csv")
    assert data.labels.tolist() == ["no", "yes", "no", "yes"]
    assert data.bags.groups.tolist() == ["p1", "p2", "p1", "p3"]
    said = cli("info", "slides.csv", "--files", "{bag}.npy", "--labels", "patients.csv").stdout
    assert "bag: 'slide', label: 'status', group: 'patient', joined on: 'patient'" in said


@lenient
@pytest.mark.parametrize(
    ("slides", "patients"),
    [
        ("slide,patient\n1,2\n2,2\n3,1\n", "patient,label\n1,no\n2,yes\n"),
        ("slide,patient\n4,2\n5,2\n6,1\n", "Patient ID,label\n1,no\n2,yes\n"),
        ("slide,who\n4,B\n5,b\n6,a\n", "case,label\nA,no\nB,yes\n"),
        ("id,slide,who\n7,1,b\n8,2,b\n9,3,a\n", "id,who,label\n7,a,no\n8,b,yes\n"),
        ("slide,patient\n1,b\n2,b\n3,a\n", "no,patient,label\n1,a,no\n2,b,yes\n"),
        ("slide\n1\n2\n3\n", "#Id,Age,Sick\n#A,B,C\nslide,age,label\n3,5,no\n2,6,yes\n1,7,yes\n"),
        ("slide\n1\n2\n3\n", "slide,label\n3.svs,no\n2.svs,yes\n1.svs,yes\n"),
        ("slide\n1.npy\n2.npy\n3.npy\n", "slide,label\n3.0,no\n2.0,yes\n1.0,yes\n"),
    ],
)
def test_the_join_finds_its_columns(save, slides, patients):
    data = load_dataset(save(slides), files="{bag}.npy", labels=save(patients, "p.csv"))
    assert data.labels.tolist() == ["yes", "yes", "no"]


@pytest.mark.parametrize(
    ("sheet", "labels", "message"),
    [
        ("id,scan,label\n1,3,0\n2,1,1\n3,2,1\n", None, "'id', 'scan' could name"),
        ("no,scan,label\n1,3,0\n2,1,1\n3,9,1\n", None, "'no', 'scan' could name"),
        (
            "slide,patient\n1,2\n2,2\n3,1\n",
            "case,label\n1,0\n2,1\n",
            "patient=case or --on slide=case",
        ),
        ("slide\n1\n2\n3\n", "id,scan,label\n1,3,0\n2,1,1\n3,2,1\n", "slide=id or --on slide=scan"),
        ("slide,patient\n1,a\n2,b\n", "patient,label\na,0\nb,1\na,1\n", "two rows that differ"),
        (
            "id,patient_id\n1,2\n2,1\n3,1\n",
            "id,label\n1,0\n2,1\n",
            "id=id or --on patient_id=id",
        ),
        ("slide,patient\n1,02\n2,01\n", "patient,label\n1,0\n2,1\n", "zeros.*--on patient=patient"),
        ("slide,patient\n1,P2\n2,P1\n", "case,label\n1,0\n2,1\n", "can match by chance"),
        ("slide\n1\n2\n", "slide,code,label\nx,2,0\ny,1,1\n", "--on slide=code"),
        ("slide,kfold\n1,0\n2,1\n", None, "Name it with --label"),
        ("slide,part\n1,Train\n2,valid\n", None, "Name it with --label"),
        ("slide,patient\n1,a\n2,b\n", "patient,subset\na,1\nb,2\n", "Name it with --label"),
        ("slide,label\n1.svs,0\n1.tif,1\n", None, "both have the file"),
    ],
)
def test_what_is_ambiguous_is_refused(save, sheet, labels, message):
    with pytest.raises(MiltoolError, match=message):
        load_dataset(save(sheet), files="{bag}.npy", labels=labels and save(labels, "p.csv"))


@lenient
@pytest.mark.parametrize("seed", range(4))
def test_slides_and_patients_that_are_both_numbered_are_joined_rightly_or_not_at_all(seed):
    rng, n_joined = np.random.default_rng(seed), 0
    for _ in range(30):
        owners, y = rng.permutation([1, 2, 3, 4, 5, *rng.integers(1, 6, 1)]), rng.permutation(6) % 2
        own, theirs = rng.choice(["{}", "{:03}", "P{}"], 2)
        patient, listed = (
            rng.choice(["patient", "mrn"]),
            rng.choice(["patient", "case_id", "id"]),
        )
        slides = pd.DataFrame({"slide": range(1, 7), patient: map(own.format, owners)})
        patients = pd.DataFrame({listed: map(theirs.format, range(1, 6)), "label": y[1:]})
        patients = patients.sample(frac=1, random_state=rng).set_axis(
            pd.RangeIndex(1, 6, name="no")
        )
        patients.to_csv("p.csv", index=rng.random() < 0.5)
        slides.to_csv("s.csv", index=False)
        slides.assign(a=owners**2).to_csv("rows.csv", index=False)
        for data, files in {"s.csv": "{bag}.npy", "rows.csv": None}.items():
            with suppress(MiltoolError):
                found = load_dataset(data, files=files, bag="slide", labels="p.csv")
                assert found.labels.tolist() == y[owners].tolist()
                n_joined += 1
    assert n_joined


@lenient
@pytest.mark.parametrize("files", ["{bag}.npy", None])
def test_numbered_slides_are_not_joined_to_a_longer_list_of_numbered_patients(save, files):
    labels = save("case,label\n1,0\n2,1\n3,0\n4,1\n5,0\n", "p.csv")
    with pytest.raises(MiltoolError, match="--on slide=case or --on mrn=case"):
        load_dataset(save("slide,mrn\n1,2\n2,1\n"), files=files, bag="slide", labels=labels)


@lenient
@pytest.mark.parametrize("n_patients", [1, 2, 3])
def test_patients_with_several_numbered_slides_each_do_not_get_anothers_label(save, n_patients):
    labels = save("case,label\n" + "".join(f"{n},{n % 2}\n" for n in range(1, 21)), "p.csv")
    slides = save("slide,mrn\n" + "".join(f"{n},{9 + n % n_patients}\n" for n in range(1, 7)))
    with pytest.raises(MiltoolError, match="--on slide=case or --on mrn=case"):
        load_dataset(slides, files="{bag}.npy", bag="slide", labels=labels)


@lenient
@pytest.mark.parametrize(("listed", "on"), [("image", "slide=image"), ("slide", None)])
def test_numbers_are_joined_under_one_name_or_by_on(save, listed, on):
    labels = save(f"{listed},label\n" + "".join(f"{n},{n % 2}\n" for n in range(1, 21)), "p.csv")
    slides = save("slide,grade\n" + "".join(f"{n},{1 + n // 4}\n" for n in range(1, 7)))
    data = load_dataset(slides, files="{bag}.npy", bag="slide", labels=labels, on=on)
    assert data.labels.tolist() == [1, 0] * 3


@strict
def test_bag_settles_which_column_of_the_second_table_is_meant(save):
    labels = save("no,scan,label\n1,2,yes\n2,1,no\n", "p.csv")
    data = load_dataset(save("bag,a\n1,5\n2,6\n"), labels=labels, bag="scan")
    assert data.labels.tolist() == ["no", "yes"]


def test_a_bag_that_the_labels_lack_does_not_take_its_siblings(save):
    labels = save("slide,patient,label\na,p,0\nc,q,1\n", "p.csv")
    with pytest.warns(MiltoolWarning, match="no row for the bags 'b'"):
        data = load_dataset(
            save("bag,patient,v\na,p,1\nb,p,2\nc,q,3\n"), labels=labels, group="patient"
        )
    assert data.labels.tolist() == [0, "?", 1]


@strict
def test_a_patients_rows_may_differ_in_what_is_not_used(save):
    save("patient,drug,status\np1,a,\np1,b,no\np2,a,yes\np3,a,yes\n", "patients.csv")
    data = load_dataset("slides.csv", **BY_PATIENT, label="status")
    assert data.labels.tolist() == ["no", "yes", "yes"]
    by_slide = {"files": "{bag}.npy", "labels": "patients.csv", "label": "status"}
    assert load_dataset("slides.csv", **by_slide).labels.tolist() == ["no", "yes", "no", "yes"]
    for role in ({"label": "drug"}, {"label": "status", "covariates": "drug"}):
        with pytest.raises(MiltoolError, match="two rows that differ in 'drug'"):
            load_dataset("slides.csv", **BY_PATIENT, **role)


@lenient
def test_a_patient_with_one_slide_on_each_side_is_refused(save):
    options = {"files": "{bag}.npy", "labels": "patients.csv"}
    model = miltool.fit(save("slide,patient\n1,p1\n2,p2\n3,p3\n"), "statistics", **options)
    with pytest.raises(MiltoolError, match="shares the groups 'p1', 'p2', 'p3'"):
        model.evaluate(save("slide,patient\n4,p1\n5,p2\n6,p3\n"), **options)


def test_the_group_is_never_the_column_that_its_namesake_is_joined_to(save):
    labels = save("patient,label\na,0\nb,1\nc,1\n", "p.csv")
    rows = save("bag,patient,v\na,p,1\nb,p,2\nc,q,3\n")
    data = load_dataset(rows, labels=labels, group="patient")
    assert data.bags.groups.tolist() == ["p", "p", "q"]


def test_a_patients_label_may_be_listed_by_slide(save):
    save("patient,slide,label\np1,1,no\np1,3,no\np2,2,yes\np3,4,no\n", "patients.csv")
    assert load_dataset("slides.csv", **BY_PATIENT).labels.tolist() == ["no", "yes", "no"]


def test_where_both_tables_have_a_column_the_second_counts_once_the_first_is_ignored(save):
    save("patient,slide,status,age\np1,1,yes,\np2,2,yes,62\n", "slides.csv")
    save("patient,status,age\np1,no,50\np2,yes,57\n", "patients.csv")
    options = BY_PATIENT | {"label": "status", "covariates": "age"}
    with pytest.raises(MiltoolError, match=r"both tables have 'status', and .*line 2.*\n.*'age'"):
        load_dataset("slides.csv", **options)
    data = load_dataset("slides.csv", **options, ignore=["status", "age"])
    assert (data.labels.tolist(), data.bags.covariates["age"].tolist()) == (["no", "yes"], [50, 57])


@lenient
def test_a_test_file_with_the_same_numbers_keeps_its_own_labels(save):
    rows = pd.DataFrame({"bag": np.arange(20) // 2 + 1, "v": np.random.default_rng(0).random(20)})
    rows = rows.assign(sick=rows["bag"] % 2, v=rows["v"] + 0.9 * (rows["bag"] % 2))
    rows[["bag", "sick"]].to_csv("labels.csv", index=False)
    rows.drop(columns="sick").to_csv("train.csv", index=False)
    rows.assign(bag=11 - rows["bag"], v=rows["v"] + 0.01).to_csv("test.csv", index=False)
    options = {"labels": "labels.csv", "label": "sick", "test": "test.csv", "jobs": 1}
    options["group"] = "none"
    assert miltool.compare("train.csv", "minb", **options).table("auc").iloc[0, 0] == 100
    rows[["bag", "sick"]].assign(age=rows["bag"] % 3).to_csv("labels.csv", index=False)
    with pytest.raises(MiltoolError, match="both tables have 'sick'"):
        miltool.compare("train.csv", "minb", **options, covariates="age")


@lenient
def test_training_slides_are_known_again_as_bags_of_their_own(save):
    for n in range(1, 7):
        np.save(f"{n}.npy", np.random.default_rng(n).normal(size=(4, 2)))
    model = miltool.fit("slides.csv", "statistics", **BY_PATIENT)
    slides = save("slide,status\n1,no\n3,no\n4,yes\n5,no\n6,yes\n")
    with pytest.warns(MiltoolWarning, match="left out 3 of its 5 bags"):
        model.evaluate(slides, bag="slide", group="none")


def test_every_bad_file_is_told_at_once_and_can_be_skipped(save):
    save(SLIDES + "p3,5\np4,6\np2,7\n", "slides.csv")
    save("patient,status\np3,yes\np1,no\np2,yes\np4,no\n", "patients.csv")
    np.save("1.npy", np.ones((2, 3)))  # the first file is the odd one
    np.save("5.npy", np.ones((0, 2)))
    save("damaged", "6.npy")
    faults = r"(?s)1.npy\): it has 3 features.*no file 7.npy.*6.npy\): it is damaged"
    with pytest.raises(MiltoolError, match=faults + ".*'5.npy' have no inst.*--skip-bad-files"):
        load_dataset("slides.csv", **BY_PATIENT)
    with pytest.warns(MiltoolWarning, match="no instances"), pytest.warns(match=faults):
        data = load_dataset("slides.csv", **BY_PATIENT, skip_bad_files=True)
    assert slides_in(data) == {"p1": ("no", [3]), "p2": ("yes", [2]), "p3": ("yes", [4])}


@lenient
@pytest.mark.parametrize("seed", range(12))
def test_a_file_for_each_bag_reads_as_one_table(seed):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(rng.normal(size=(24, 3)).round(2), columns=["area", "Mean", "c"])
    table = table.assign(kind=rng.choice(["t", "b", ""], 24), grade=rng.integers(3, size=24))
    table = table.mask(rng.random(table.shape) < 0.2).assign(bag=np.arange(24) // 3, tile_id=1)
    table["label"] = table["bag"] % 2
    style = [{}, {"sep": ";", "decimal": ","}, {"sep": "\t", "na_rep": "?"}][seed % 3]
    options = [{}, {"nominal": "grade"}, {"ignore": "MEAN"}, {"ignore": "kind"}][seed % 4]
    table.to_csv("one.csv", index=False, **style)
    table[["bag", "label"]].drop_duplicates().to_csv("sheet.csv", index=False)
    for bag, rows in table.groupby("bag"):
        rows = rows.iloc[:, ::-1].rename(columns=str.upper) if bag % 2 else rows
        rows.to_csv(f"{bag}.csv", index=False, **style)
    one = load_dataset("one.csv", **options)
    many = load_dataset("sheet.csv", files="{bag}.csv", **options)
    assert (contents(many), many.bags.features) == (contents(one), one.bags.features)
    model = miltool.fit(many, "minb")
    expected = model.predict("one.csv")
    pd.testing.assert_frame_equal(model.predict("sheet.csv"), expected)
    assert model.predict("3.csv")["score"].item() == expected["score"][3]


@pytest.mark.parametrize("is_large", [False, True])
def test_a_feature_of_the_files_that_gives_the_answer_away_is_named(save, monkeypatch, is_large):
    rng, bags = np.random.default_rng(0), range(20)
    for bag in bags:
        np.save(f"{bag}.npy", np.c_[rng.normal(size=(5, 2)), np.arange(5) < bag % 2])
    monkeypatch.setattr(limits, "MAX_LOADED_CELLS", 10 if is_large else 10**6)
    sheet = save("bag,label\n" + "".join(f"{bag},{bag % 2}\n" for bag in bags))
    with pytest.raises(MiltoolError, match="'f3' seems to hold the instances' labels"):
        load_dataset(sheet, files="{bag}.npy")
    data = load_dataset(sheet, files="{bag}.npy", ignore="f3")
    assert (data.bags.is_large, data.bags.feature_names) == (is_large, ["f1", "f2"])
    np.testing.assert_array_equal(data.bags[7], np.load("7.npy")[:, :2])
    assert len(miltool.fit(data, "statistics").predict(sheet)) == 20


def test_words_that_give_the_answer_away_are_asked_about(save):
    for bag in range(20):
        save(f"a,region\n{bag % 3},stroma\n1,{'tumour' if bag % 2 else 'stroma'}\n", f"{bag}.csv")
    sheet = save("bag,label\n" + "".join(f"{bag},{bag % 2}\n" for bag in range(20)))
    with pytest.raises(MiltoolError, match="--ignore region"):
        load_dataset(sheet, files="{bag}.csv")


@lenient
def test_the_bags_tables_may_hold_what_describes_them(save):
    for bag in range(4):
        extra, more = (",qc", ",ok") if bag == 2 else ("", "")
        rows = "".join(f"{n},{bag * n},{60 + bag},d{bag // 2}{more}\n" for n in (1, 2, 3))
        save(f"cd3,Ki67,age,donor{extra}\n{rows}", f"{bag}.csv")
    sheet = save("bag,ki67\n0,.1\n1,.5\n2,.3\n3,.2\n")
    data = load_dataset(sheet, files="{bag}.csv", target="ki67", covariates="age", group="donor")
    assert data.bags.feature_names == ["cd3", "Ki67"]
    assert data.bags.covariates["age"].tolist() == [60, 61, 62, 63]
    assert data.bags.groups.tolist() == ["d0", "d0", "d1", "d1"]
    with pytest.warns(match="2 groups by 'donor'"):
        load_dataset(sheet, files="{bag}.csv", target="ki67")
    assert len(list(Path("cache/bags").glob("*.npy"))) == 1
    model = miltool.fit(data, "statistics")
    both = pd.concat(pd.read_csv(f"{n}.csv").assign(slide=f"s{n}", qc="ok") for n in (0, 1))
    both.to_csv("both.csv", index=False)
    with pytest.raises(MiltoolError, match="Name their column with --bag"):
        model.predict("both.csv")


def test_coordinates_alone_are_no_features(save):
    np.savez("a.npz", coords=np.ones((3, 2)))
    with pytest.raises(MiltoolError, match="it holds coordinates, but no features"):
        load_dataset(save("bag,label\na,1\n"), files="{bag}.npz")


def test_coordinates_in_a_batch_of_one_are_kept(save):
    np.savez("a.npz", features=np.ones((1, 2, 5)), coords=[[[1, 2], [3, 4]]])
    data = load_dataset(save("bag,label\na,1\n"), files="{bag}.npz", keep="coords")
    assert data.kept.to_dict("list") == {"x": [1, 3], "y": [2, 4]}


@pytest.mark.filterwarnings("ignore:.*groups by", "error:(?!.*groups by)")
def test_new_bags_need_no_sheet(save):
    model = miltool.fit("slides.csv", "statistics", files="{bag}.npy", labels="patients.csv")
    expected = model.predict(save("slide\n1\n2\n3\n4\n5\n6\n"))
    Path("._1.npy").write_text("what macOS leaves")
    pd.testing.assert_frame_equal(model.predict("."), expected)
    assert model.predict("5.npy").values.tolist() == expected.values[4:5].tolist()
    Path("empty").mkdir()
    with pytest.raises(MiltoolError, match="holds no file of a bag"):
        model.predict("empty")


def test_ignoring_a_detected_label_of_the_list_of_files_takes_the_second_tables(save):
    save("patient,slide,label\np1,1,yes\np2,2,yes\n", "slides.csv")
    save("patient,label\np1,no\np2,yes\n", "patients.csv")
    data = load_dataset("slides.csv", **BY_PATIENT, ignore="label")
    assert data.labels.tolist() == ["no", "yes"]
