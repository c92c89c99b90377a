"""A column that the data and a second table both have: when they agree, and whose values count."""

import numpy as np
import pandas as pd
import pytest

import miltool
from miltool import MiltoolError, load_dataset

pytestmark = [
    pytest.mark.usefixtures("in_an_empty_folder", "few_resamples"),
    pytest.mark.filterwarnings("ignore::miltool.MiltoolWarning"),
]
Y = np.arange(24) % 2
AGES = 40.0 + np.arange(24) // 2
PATIENTS = [f"p{n // 2}" for n in range(24)]


def bags(first=0, **columns):
    return pd.DataFrame({"bag": [f"b{first + n}" for n in range(24)], **columns})


def instances(table):
    """Return two rows for each bag, whose feature tells the class in Y."""
    rows = table.loc[table.index.repeat(2)]
    return rows.assign(v=3 * Y.repeat(2) + np.random.default_rng(0).normal(size=48))


def load(data, second, **options):
    instances(data).to_csv("data.csv", index=False)
    second.to_csv("second.csv", index=False)
    return load_dataset("data.csv", labels="second.csv", **options)


@pytest.mark.parametrize("typed", ["sick", "Sick"])
def test_a_contradiction_is_found_whatever_the_case_of_the_names(typed):
    tables = bags(sick=1 - Y), bags(Sick=Y)
    with pytest.raises(MiltoolError, match=r"0 \(bag 'b0', line 2 of second.csv\).*ignore='sick'"):
        load(*tables, label=typed)
    assert load(*tables, label=typed, ignore="sick").labels.tolist() == Y.tolist()


def test_ignoring_the_second_tables_column_by_its_own_spelling_takes_the_datas():
    data = load(bags(sick=Y), bags(Sick=1 - Y), label="sick", ignore="Sick")
    assert data.labels.tolist() == Y.tolist()


def test_an_ignored_column_of_patients_yields_to_the_second_tables():
    tables = bags(patient=[f"p{n // 4}" for n in range(24)]), bags(label=Y, patient=PATIENTS)
    with pytest.raises(MiltoolError, match="both tables have 'patient'"):
        load(*tables)
    assert load(*tables, ignore="patient").bags.groups.tolist() == PATIENTS


@pytest.mark.parametrize(
    ("option", "in_data", "in_second"),
    [("target", AGES / 7, np.float32(AGES / 7)), ("label", Y, Y == 1)],
    ids=["rounding", "booleans"],
)
def test_the_same_values_in_another_form_agree(option, in_data, in_second):
    assert len(load(bags(dose=in_data), bags(dose=in_second), **{option: "dose"}).ids) == 24


def test_a_covariate_that_only_the_second_table_leaves_blank_is_asked_about():
    tables = bags(age=AGES), bags(label=Y, age=[np.nan, *AGES[1:]])
    with pytest.raises(MiltoolError, match=r"'age', and a blank .* differs from 40 .*ignore='age'"):
        load(*tables, covariates="age")
    assert load(*tables, covariates="age", ignore="age").bags.covariates["age"].isna().sum() == 1
    filled = load(bags(age=[np.nan, *AGES[1:]]), bags(label=Y, age=AGES), covariates="age")
    assert filled.bags.covariates["age"].tolist() == AGES.tolist()


def test_one_option_settles_the_list_of_files_and_the_files_themselves():
    for name, rows in instances(bags(label=1 - Y)).groupby("bag"):
        rows.drop(columns="bag").to_csv(f"{name}.csv", index=False)
    bags(label=1 - Y).to_csv("files.csv", index=False)
    bags(label=Y).to_csv("second.csv", index=False)
    options = {"files": "{bag}.csv", "labels": "second.csv"}
    with pytest.raises(MiltoolError, match="ignore='label'"):
        load_dataset("files.csv", **options)
    assert load_dataset("files.csv", **options, ignore="label").labels.tolist() == Y.tolist()


def test_a_test_file_is_never_scored_on_labels_that_the_second_table_corrects():
    def accuracy(test_labels, second, **options):
        instances(bags(100, label=test_labels)).eval("v = v + 0.1").to_csv("test.csv", index=False)
        load(bags(label=1 - Y), second, ignore="label")
        options |= {"labels": "second.csv", "ignore": "label", "test": "test.csv"}
        return miltool.compare("data.csv", ["minb"], **options).table("accuracy").iloc[0, 0]

    both = pd.concat([bags(label=Y), bags(100, label=Y)])
    with pytest.raises(MiltoolError, match=r"delete 'label' from the test file.*unrelated=True"):
        accuracy(1 - Y, both)
    assert 100 - accuracy(1 - Y, both, unrelated=True) == pytest.approx(accuracy(Y, both))
    blind = pd.concat([bags(label=Y), bags(100)])
    for second in (bags(label=Y), both[:30], blind):  # these contradict nothing
        assert accuracy(Y, second) == accuracy(Y, both) > 90


def test_an_ignored_column_that_is_not_used_may_differ_in_a_test_file():
    load(bags(note="a"), pd.concat([bags(label=Y), bags(100, label=Y, note="b")]))
    test = instances(bags(100, label=Y, note="c")).eval("v = v + 0.1")
    test.to_csv("test.csv", index=False)
    options = {"labels": "second.csv", "ignore": "note", "test": "test.csv"}
    assert miltool.compare("data.csv", ["minb"], **options).table("accuracy").iloc[0, 0] > 90


def test_ids_that_are_numbers_with_a_suffix_join_under_any_names():
    names = [f"{n}.txt" for n in range(24)]
    data = load(pd.DataFrame({"bag": names}), pd.DataFrame({"filename": names, "label": Y}))
    assert data.labels.tolist() == Y.tolist()


def test_labels_that_are_not_scored_may_contradict_each_other():
    model = miltool.fit(load(bags(), bags(label=Y)), "minb")
    instances(bags(label=1 - Y)).to_csv("new.csv", index=False)
    assert len(model.predict("new.csv", labels="second.csv")) == 24
    with pytest.raises(MiltoolError, match="both tables have 'label'"):
        model.evaluate("new.csv", labels="second.csv")


def test_options_may_name_the_second_tables_side_of_the_join():
    second = pd.DataFrame({"Patient": [f"p{n}.svs" for n in range(12)], "label": Y[:12]})
    data = load(bags(patient=PATIENTS), second, group="Patient")
    assert len(set(data.bags.groups)) == 12
    assert len(load(bags(donor=PATIENTS), second, ignore="Patient").ids) == 24
