"""What a model's file says of its training data, and how it remembers a holdout by comparison."""

import json
import shutil

import numpy as np
import pytest

import miltool
from miltool.models import holdout
from miltool.models.provenance import describe_training
from miltool.models.schema import Schema
from miltool.reporting.descriptions import info_text
from tests.datasets.cohorts import FEATURES, cohort, saved
from tests.datasets.contents import lenient

pytestmark = [pytest.mark.usefixtures("in_an_empty_folder"), lenient]
DATES = [f"{2018 + n // 10}-03-{10 + n % 10}" for n in range(40)]
ROWS = cohort(40, 1, site=[*"ABCD" * 10], date=DATES, age=np.arange(40) % 7)


def described(rows=ROWS, **options):
    dataset = miltool.load_dataset(saved(rows), **options)
    train = dataset.labelled()
    return describe_training(dataset, train)


def test_the_description_counts_what_was_used_and_what_was_not():
    rows = ROWS.assign(label=np.where(ROWS["bag"] == "s0", "", np.arange(160) // 4 % 2))
    training = described(rows, where="site!=D", holdout="date>=2021")
    assert json.loads(json.dumps(training)) == training
    assert {key: training[key] for key in training if key != "sha256"} == {
        "name": "data",
        "bags": 22,
        "groups": None,
        "counts": [14, 8],
        "classes": ["0", "1"],
        "where": "site!=D",
        "held_out": "date>=2021",
        "held_out_bags": 7,
        "excluded": {"outside the selection site!=D": 10, "no outcome": 1},
        "subgroup": [],
        "stratify": None,
        "confounders": [],
    }
    text = info_text(miltool.info(miltool.fit(rows, "minb")) | {"training": training})
    assert "data, only bags with site!=D; '0': 14, '1': 8\nheld out         date>=2021 (7 b" in text
    assert "1 bag (no outcome)" in text
    assert training["sha256"] in text


@pytest.mark.parametrize("option", ["where", "holdout"])
@pytest.mark.parametrize(
    "condition", ["patient>=7005", "bag!=s17", "owner!=Smith", "born>1911-11-11"]
)
def test_a_value_that_may_identify_a_patient_is_not_described(option, condition):
    owners, born = ["Smith", *["Lee"] * 11], ["1911-11-11", *["1960-01-01"] * 11]
    rows = cohort(12, 6, patient=range(7000, 7012), owner=owners, born=born, label=[0, 1] * 6)
    rows.loc[:11, "label"] = 1  # so that the first patient alone has both classes
    if (option, condition) == ("holdout", "bag!=s17"):
        condition = "bag=s17"
    text = json.dumps(described(rows, unrelated=True, **{option: condition}) | {"sha256": ""})
    assert "certain values of" in text
    assert not any(value in text for value in ("7005", "s17", "Smith", "1911"))


@pytest.mark.parametrize("is_simple", [False, True])
def test_the_checksum_goes_by_values_outcomes_and_covariates(is_simple):
    rows = ROWS.copy()
    if is_simple:
        rows = rows.assign(a=rows["a"] > 0, b=rows["b"] > 0).drop(columns=FEATURES[2:]) * 1
    checksums = [described(rows, covariates="age")["sha256"]]
    assert described(rows.assign(bag=rows["bag"] + "x"), covariates="age")["sha256"] in checksums
    for column in ("a", "label", "age"):
        changed = rows.assign(**{column: rows[column].mask(rows["bag"] == "s3", 1 - rows[column])})
        checksums.append(described(changed, covariates="age")["sha256"])
    assert len(set(checksums)) == 4


def test_the_checksum_is_the_same_for_bags_on_disk():
    for name, bag in ROWS.groupby("bag"):
        np.save(name, bag[FEATURES].to_numpy())
    listed, options = (
        ROWS.drop(columns=FEATURES).drop_duplicates(),
        {"time": "age", "event": "label"},
    )
    on_disk = described(listed, files="{bag}.npy", **options)
    assert on_disk == described(**options)
    assert on_disk["classes"] == []


def test_a_model_remembers_a_comparison_even_without_its_record():
    held = ["date>=2020-01-01", "date<2021"]
    miltool.fit(saved(ROWS), "minb", holdout=held).save("m")
    shutil.copy("m", "alone")
    for name in ("m", "alone"):
        assert miltool.Model.load(name).evaluate("data.csv").bags == 10
    other = cohort(20, seed=1, prefix="new", date=["1/2/2020", "1/2/2022"] * 10)
    assert miltool.Model.load("m").evaluate(other).bags == 20


def test_the_remembered_bags_are_marked_as_held_out():
    dataset = miltool.load_dataset(saved(ROWS), holdout="date>2020")
    schema = Schema.from_dataset(dataset.labelled())
    record = schema.record | holdout.record_entry(dataset)
    assert record["holdout"] == ["date", [">", "2020"]]
    data = schema.read("data.csv", holdout.add_holdout_column(record, {}))
    test = holdout.select_held_out(record, data, {})
    assert (test.bag_columns.holdout, len(test.ids), test.excluded) == ("date", 10, {})
    assert test.test_part().bag_columns.holdout_name == "date>2020"


def test_scoring_says_why_bags_were_left_out():
    schema = Schema.from_dataset(miltool.from_frame(ROWS[:80]))
    rows = ROWS[76:].copy()
    rows.loc[rows["bag"] == "s20", FEATURES] = np.nan
    test = schema.scorable_bags(schema.read(rows, {}), {})
    assert test.excluded == {"s19": "copy of a training bag", "s20": "no values"}
