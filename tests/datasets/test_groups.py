"""A patient's bags, and the copies of a bag, stay on one side unasked."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import miltool
from miltool import MiltoolError, MiltoolWarning, from_frame, load_dataset
from tests.datasets.cohorts import FEATURES, auc, cohort, saved
from tests.datasets.contents import lenient

pytestmark = [lenient, pytest.mark.usefixtures("with_flags", "in_an_empty_folder", "few_resamples")]

PATIENTS = [f"P{n}" for n in range(40)]
ROWS = cohort(40, 3, patient=PATIENTS)


def n_groups(rows, **options):
    groups = from_frame(rows, **options).bags.groups
    return groups if groups is None else len(set(groups))


def test_noise_scores_as_noise_unless_the_groups_are_waived():
    assert auc(saved(ROWS)) < 70 < 90 < auc(saved(ROWS), group="none")


@pytest.mark.parametrize("name", ["Patient ID", "case_id", "subject", "donor", "sample_id"])
@pytest.mark.parametrize("options", [{}, {"bag": "none"}])
def test_an_evident_id_is_the_group(name, options):
    rows = ROWS.rename(columns={"patient": name})
    assert n_groups(rows, **options) == n_groups(rows, **options, ignore=name) == 40


@pytest.mark.parametrize("values", [np.arange(40) % 2, ["yes", "no"] * 20, np.arange(40) // 2 / 7])
def test_answers_and_measurements_under_such_a_name_are_not(values):
    assert n_groups(cohort(case=values)) is None


@pytest.mark.parametrize(
    "form", ["TCGA-AB-{:04}-01Z-00-DX{}", "patient_{:03}_node_{}", "C3L-{:05}-2{}"]
)
def test_a_barcode_names_its_patient(form):
    rows = ROWS.assign(bag=[form.format(n // 12, n // 4 % 3) for n in ROWS.index])
    assert (
        n_groups(rows.drop(columns="patient")) == n_groups(rows.assign(patient=rows["bag"])) == 40
    )


@pytest.mark.parametrize(
    "ids", [np.arange(40), 70_000 + 13 * np.arange(40), [f"x{n}" for n in range(40)]]
)
@pytest.mark.parametrize("is_sorted", [False, True])
@pytest.mark.parametrize("rows", [slice(None), slice(None, None, 4)])
def test_an_id_under_an_unknown_name_is_asked_about(ids, is_sorted, rows):
    labels = {"label": np.arange(40) // 20} if is_sorted else {}
    table = cohort(40, 3, mrn=ids, **labels)[rows]
    with pytest.raises(MiltoolError, match=r"--group mrn.*--group none"):
        from_frame(table)
    assert n_groups(table, group="mrn") == 40


@pytest.mark.parametrize("seed", range(10))
def test_a_clinical_sheet_needs_no_option(seed):
    rng, n = np.random.default_rng(seed), 30 + 40 * seed
    age, site = rng.integers(40, 80, n), rng.integers(8, size=n)
    label = (age + 3 * site + rng.normal(0, 4, n) > 70).astype(int)
    columns = {
        "age": age,
        "alter": age,
        "stage": np.array(["I", "IIA", "IIB", "III", "IVA", "IVB"])[3 * label + site % 3],
        "site": [f"H{one}" for one in site],
        "nodes": rng.poisson(2 + 6 * label),
        "operated": pd.to_datetime(rng.integers(40, size=n), unit="D").strftime("%d.%m.%Y"),
    }
    data = load_dataset(saved(cohort(n, seed=seed, label=label, **columns)))
    assert (data.bags.feature_names, data.bags.groups, {*data.left_out}) == (
        FEATURES,
        None,
        {*columns},
    )


@pytest.mark.parametrize(
    ("option", "cure"),
    [({"fold": "part"}, {"group": "none"}), ({"holdout": "part=1"}, {"unrelated": True})],
)
def test_given_folds_and_held_out_bags_must_not_cut_a_patient(option, cure):
    cut = saved(ROWS.assign(part=ROWS.index // 4 % 3))
    with pytest.raises(MiltoolError, match=f"the groups 'P0'.*add --{next(iter(cure))}"):
        auc(cut, **option)
    assert auc(cut, **option, **cure) > 80
    assert auc(saved(ROWS.assign(part=ROWS.index // 12 % 3)), **option) < 80


@pytest.mark.parametrize("n_slides", [1, 2])
@pytest.mark.parametrize("spell", [str, str.lower, lambda one: one.replace("P", "P00")])
def test_a_model_is_not_scored_on_other_slides_of_its_patients(cli, n_slides, spell):
    is_training = ROWS.index // 4 % 3 < n_slides
    cli("fit", saved(ROWS[is_training]), "--method", "minb", "-o", "my.model")
    test = saved(ROWS[~is_training].assign(patient=ROWS["patient"].map(spell)), "test.csv")
    for line in (
        ["evaluate", "my.model", test],
        ["compare", "data.csv", "--test", test, "--jobs", 1],
    ):
        result = cli(*line)
        assert (result.exit_code, "shares the groups" in result.stderr) == (1, True)
    assert cli("evaluate", "my.model", test, "--group", "none").exit_code == 0


def test_case_and_blanks_make_no_other_group():
    rows = ROWS.assign(
        patient=ROWS["patient"].mask(ROWS.index // 4 % 3 == 1, lambda p: " " + p.str.lower())
    )
    assert n_groups(rows, group="patient") == n_groups(rows) == 40
    assert n_groups(rows.drop(columns="bag"), bag="patient") == 40


def test_leading_zeros_are_asked_about():
    numbers = [f"{n // 12:0{1 + n // 4 % 3}}" for n in ROWS.index]
    with pytest.raises(MiltoolError, match="'0', '00', '000' differ only by leading zeros"):
        load_dataset(saved(ROWS.assign(patient=numbers)), group="patient")
    assert len({*load_dataset("data.csv", group="patient", nominal="patient").bags.groups}) == 90


@pytest.mark.parametrize("options", [{}, {"group": "patient"}])
def test_a_bag_without_a_patient_is_on_neither_side_unasked(options):
    rows = ROWS.assign(patient=ROWS["patient"].mask(ROWS["bag"] == "s1"), site=ROWS["bag"] == "s1")
    for design in ({}, {"holdout": "site=True"}):
        with pytest.raises(MiltoolError, match=r"'s1' have no 'patient'.*--group none"):
            from_frame(rows, **options, **design)
    model = miltool.fit(ROWS[24:], "minb", **options)
    with pytest.raises(MiltoolError, match=r"'s1' have no 'patient'.*--group none"):
        model.evaluate(rows[:24])
    assert model.evaluate(rows[:24], group="none").to_dict()["bags"] == 6


def test_info_counts_each_bag_without_a_patient_as_a_group():
    rows = ROWS.replace({"patient": {"P0": "unknown", "P1": None}})
    assert miltool.info(rows)["groups"] == 38 + 6


def test_patients_that_stand_only_beside_their_first_bag_are_asked_about():
    with pytest.raises(
        MiltoolError, match=r"have no 'patient'. Fill it in"
    ):  # as merged cells leave
        from_frame(ROWS.assign(patient=ROWS["patient"].where(ROWS.index % 12 < 4)))


def copied(rows, n_bags, digits=6):
    """The first bags again, under other ids, with their rows in another order."""
    copies = rows[: 4 * n_bags][::-1]
    return copies.assign(bag="copy " + copies["bag"]).round(digits)


@pytest.mark.parametrize("digits", [6, 2, 1])
def test_copies_are_one_group(digits):
    rows = cohort(60)
    rows = pd.concat([rows, copied(rows, 30, digits)])
    assert n_groups(rows) == 60
    assert auc(saved(rows)) < 65 < 75 < auc(saved(rows), group="none")
    data = from_frame(rows, group="none")
    assert auc((list(data.bags), data.labels)) < 65


def test_a_copy_takes_the_given_fold_of_its_original():
    rows = cohort(40, part=[1, 2] * 20)
    data = from_frame(pd.concat([rows, copied(rows, 2).assign(part=2)]), fold="part")
    assert data.folds[:-3:-1] == data.folds[:2] == ("1", "2")


def test_copies_join_their_patients():
    rows = pd.concat([ROWS, copied(ROWS, 1).assign(patient="P39", label=ROWS["label"].iloc[-1])])
    assert n_groups(rows) == 39


@pytest.mark.parametrize("size", [1, 3, 30])
@pytest.mark.parametrize("n_values", [2, 5])
def test_bags_that_are_equal_by_chance_are_no_copies(size, n_values):
    rng, bag = np.random.default_rng(0), np.arange(300).repeat(size)
    rows = pd.DataFrame(rng.integers(n_values, size=(len(bag), 2)), columns=["a", "b"])
    assert n_groups(rows.assign(bag=bag, label=bag % 2)) is None


@pytest.mark.parametrize("digits", [6, 2])
@pytest.mark.parametrize("offset", [0, 1.7e9])
def test_copies_in_a_test_file_are_left_out(digits, offset):
    train, fresh = cohort(60), cohort(20, seed=1, prefix="new")
    for rows in (train, fresh):
        rows[FEATURES] += offset
    model = miltool.fit(train, "minb")
    with pytest.warns(MiltoolWarning, match="left out 15 of its 35 bags"):
        mixed = model.evaluate(pd.concat([copied(train, 15, digits), fresh]))
    assert mixed.metrics.equals(model.evaluate(fresh).metrics)
    assert "left out 15 of its 35 bags" in mixed.notes[0]
    with pytest.raises(MiltoolError, match=r"all the bags .* are copies"):
        model.evaluate(copied(train, 15, digits))


def test_held_out_copies_are_left_out():
    rows = cohort(40, site=["A", "B"] * 20)
    rows = pd.concat([rows, copied(rows[rows["site"] == "A"], 5).assign(site="B")])
    training, held = from_frame(rows, holdout="site=B").split()
    results = miltool.compare(rows, "minb", holdout="site=B", jobs=1)
    assert (len(training.ids), len(held.ids), len(results.predictions)) == (20, 20, 20)


def test_the_line_is_said_and_kept(cli):
    data = saved(ROWS.assign(age=ROWS.index // 12, taken="2024-01-31"))
    line = (
        "bag 'bag', label 'label', positive class '1', 40 groups by 'patient'; "
        "left out 'age' (one value per bag), 'taken' (dates)"
    )
    quick = ["--method", "minb"]
    for command in (
        ["fit", *quick, "-o", "my.model"],
        ["compare", *quick, "--folds", 2, "--jobs", 1],
        ["select"],
    ):
        assert cli(*command, data).stderr.count(f"data: {line}.") == 1
    assert line in cli("run", "results/compare/compare.yaml", "--jobs", 1).stderr
    assert (
        json.loads(Path("results/compare/run.json").read_text())["datasets"][0]["read_as"] == line
    )
    assert line in cli("info", "my.model").stdout


def slides(name_of, column="bag"):
    """Three slides for each of 40 patients, under these names."""
    rows = cohort(40, 3)
    return rows.assign(**{column: [name_of(n // 12, n // 4 % 3) for n in rows.index]})


@pytest.mark.parametrize(
    "rows",
    [
        slides("P{:02}_s{}".format),
        slides("TCGA.A1.A{:03}.0{}Z".format),
        slides("TCGA-A1-A{:03}-01Z-00-DX{}.svs".format, "filename"),
    ],
)
def test_other_spellings_of_a_barcode_name_the_patient(rows):
    assert n_groups(rows) == 40


def test_a_dash_in_a_patients_id_is_asked_about():
    with pytest.raises(MiltoolError, match="'P-0', 'P0' differ"):
        from_frame(slides(lambda patient, n: f"P{'-' * (n % 2)}{patient}", "patient"))


def test_a_named_group_must_not_part_a_patient():
    rows = ROWS.assign(scanner=ROWS.index // 4 % 3)
    with pytest.raises(MiltoolError, match=r"--group scanner parts .* --ignore patient"):
        from_frame(rows, group="scanner")
    assert n_groups(rows, group="scanner", ignore="patient") == 3


def test_an_unknown_id_is_dismissed_without_losing_the_patients():
    rows = cohort(40, 3, label=np.arange(40) // 4 % 2, family=np.arange(40) // 4 + 5000)
    rows["patient"] = rows.index // 12
    with pytest.raises(MiltoolError, match="if they are unrelated, --group patient"):
        from_frame(rows)
    assert n_groups(rows.rename(columns={"family": "icd10"})) == 40


@pytest.mark.parametrize(("n_patients", "n_slides", "n_odd"), [(7, 10, 0), (40, 3, 17)])
def test_so_is_an_id_of_few_patients_or_with_some_odd_labels(n_patients, n_slides, n_odd):
    rows = cohort(n_patients, n_slides, mrn=np.arange(n_patients) + 5000)
    rows["label"] ^= np.isin(rows.index // 4, np.arange(n_odd) * 5)
    with pytest.raises(MiltoolError, match="--group mrn"):
        from_frame(rows)


def test_a_cure_names_a_column_without_a_header_by_its_number():
    rows = cohort(40, 3, mrn=np.arange(40) + 5000)
    with pytest.raises(MiltoolError, match="--group 3;"):
        load_dataset(saved(rows, header=False), bag=1, label=2)


def test_an_unknown_id_must_not_be_in_both_the_training_and_the_test_set():
    rows = cohort(40, 2, mrn=np.arange(40) + 5000)
    rows["visit"] = rows.index // 4 % 2
    first, second = (saved(rows[rows["visit"] == n], f"{n}.csv") for n in (0, 1))
    for data, options in [(rows, {"holdout": "visit=1"}), (first, {"test": second})]:
        with pytest.raises(MiltoolError, match=r"shares '5000'.* in 'mrn'"):
            miltool.compare(data, "minb", jobs=1, **options)
    counted = rows.assign(mrn=[f"S{n // 8 + 1:03}" for n in rows.index])
    assert len(miltool.compare(counted, "minb", jobs=1, holdout="visit=1").predictions) == 40


def test_a_strong_measurement_in_whole_numbers_is_no_id():
    label = np.arange(600) % 2
    grams = np.random.default_rng(0).normal(3000 + 700 * label, 400).round(-1)
    assert n_groups(cohort(600, label=label, weight=grams)) is None


@pytest.mark.parametrize(
    "rows", [slides("P{:02}_s{}".format), ROWS.rename(columns={"patient": "sample_id"})]
)
def test_a_test_file_with_one_slide_a_patient_is_held_to_the_groups(rows):
    is_last = rows.index // 4 % 3 == 2
    with pytest.raises(MiltoolError, match="shares the groups"):
        miltool.compare(saved(rows[~is_last]), "minb", test=saved(rows[is_last], "test.csv"))
