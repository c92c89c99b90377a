"""Sheets as registries and imaging tools write them, against registry_inputs/EXPECTED.tsv."""

import csv
import json

import numpy as np
import pandas as pd
import pytest

from miltool import load_dataset
from tests.datasets.contents import INPUTS, lenient

pytestmark = pytest.mark.usefixtures("in_an_empty_folder")

FOLDER = INPUTS.with_name("registry_inputs")
with (FOLDER / "EXPECTED.tsv").open() as file:
    ROWS = list(csv.DictReader(file, delimiter="\t"))


@pytest.mark.parametrize("row", ROWS, ids=lambda row: row["file"])
def test_expected(cli, row):
    pytest.importorskip("h5py" if ".h5" in row["command"] else "numpy")
    pytest.importorskip("anndata" if ".h5ad" in row["command"] else "numpy")
    pytest.importorskip("flowio" if ".fcs" in row["command"] else "numpy")
    result = cli(*(FOLDER / w if (FOLDER / w).exists() else w for w in row["command"].split()))
    kind, _, word = row["expect"].partition(":")
    assert (result.exit_code != 0) == (kind == "error"), result.stderr
    if kind == "error":
        assert word[1:] not in result.stderr if word[0] == "!" else word in result.stderr
        return
    facts = json.loads(result.stdout)
    if row["command"].startswith("rank"):
        ranks = facts["average_rank"]
        found = {"best": min(ranks, key=ranks.get), "methods": len(ranks)}
        assert ranks[found["best"]] == 1
    else:
        assert all(facts[name] == int(row[name]) for name in ("bags", "instances", "features"))
        assert facts["questions"] == []
        found = facts["classes"] | (
            {"groups": facts["groups"]} if "groups" in row["class_counts"] else {}
        )
    assert ";".join(f"{name}={value}" for name, value in found.items()) == row["class_counts"]


@lenient
def test_of_two_times_each_bag_takes_the_first_that_it_has():
    sheet = pd.read_csv(FOLDER / "70_two_times.tsv", sep="\t", na_values="'--")
    times = ["days_to_death", "days_to_last_follow_up"]
    options = {"files": "npy/{slide}.npy", "time": times, "event": "vital_status"}
    y = load_dataset(FOLDER / "70_two_times.tsv", **options).labels
    np.testing.assert_array_equal(y["time"], sheet[times[0]].fillna(sheet[times[1]]))
    np.testing.assert_array_equal(y["event"], sheet["vital_status"] == "Dead")


@lenient
def test_a_slides_barcode_finds_its_patients_label():
    options = {"files": "barcodes/{slide}.npy", "labels": FOLDER / "92_patients.csv"}
    data = load_dataset(FOLDER / "92_slides.csv", **options)
    patients = [slide[:12] for slide in data.ids]
    labels = pd.read_csv(FOLDER / "92_patients.csv", index_col=0)["label"]
    assert (data.labels.tolist(), data.bags.groups.tolist()) == (
        labels[patients].tolist(),
        patients,
    )
