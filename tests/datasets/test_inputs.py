"""The sample files, against inputs/EXPECTED.tsv."""

import csv
from collections import Counter
from contextlib import nullcontext

import numpy as np
import pytest

from miltool import MiltoolError, MiltoolWarning, load_dataset
from tests.datasets.contents import INPUTS, strict

pytestmark = [strict, pytest.mark.usefixtures("with_flags")]

with (INPUTS / "EXPECTED.tsv").open() as file:
    ROWS = list(csv.DictReader(file, delimiter="\t"))
OPTIONS = {"22_noheader_label_first.csv": {"label": 1, "bag": 2}}


def sample(number, **options):
    return load_dataset(next(INPUTS.glob(f"{number}_*")), **options)


@pytest.mark.parametrize("row", ROWS, ids=lambda row: row["file"])
def test_expected(row):
    path, options = INPUTS / row["file"], OPTIONS.get(row["file"], {})
    if row["expect"] == "error":
        with pytest.raises(MiltoolError) as error:
            load_dataset(path, **options)
        assert row["note_or_error"].split(" (if ")[0].split("; if ")[0] in str(error.value)
        assert row["file"] in str(error.value)
        return
    leak = pytest.warns(MiltoolWarning, match="left out 'inst_label'")
    with leak if row["expect"] == "warn" else nullcontext():
        data = load_dataset(path, **options)
    shape = len(data.bags), data.bags.n_instances, data.bags.n_features
    assert shape == tuple(int(row[name]) for name in ("bags", "instances", "features"))
    counts = {f"{label}={count}" for label, count in Counter(data.labels).items()}
    assert counts == set(row["class_counts"].split(";"))
    assert np.nansum(data.bags.instances) == float(row["sum_of_numeric_features"])


def test_quoted_ids_and_word_labels():
    data = sample("05")
    assert data.ids == ("mol 1", "mol, 2", "mol's 3", "mol 4%")
    assert data.classes == ("not active", "is active")
    assert data.bags.feature_names == ["peak height", "width (mm)"]


def test_weights_are_kept_and_training_says_that_it_ignores_them():
    data = sample("09")
    assert data.weights.tolist() == [2, 1, 3, 0.5]
    with pytest.warns(MiltoolWarning, match="weights are ignored"):
        assert data.labelled().weights is None


def test_unlabelled_bags_are_named_and_dropped():
    with pytest.warns(MiltoolWarning, match="'b', 'd'"):
        data = sample("12").labelled()
    assert (data.ids, data.classes, data.codes.tolist()) == (("a", "c"), (0, 1), [1, 0])
    assert data.bags[1].tolist() == [[7, 8], [9, 10], [11, 12]]


@pytest.mark.parametrize("number", ["15", "16"])
def test_empty_bags_are_dropped_on_request(number):
    with pytest.warns(MiltoolWarning, match="no instances: 'b'"):
        data = sample(number, drop_empty=True)
    assert (data.ids, data.bags.n_instances, set(data.labels)) == (("a", "c", "d"), 7, {1})
    with pytest.raises(MiltoolError, match=r"every label is '1'.*two classes"):
        data.labelled()


def test_interleaved_rows_keep_their_bags_and_labels():
    data = sample("21")
    assert data.ids == ("33", "10", "2", "4")
    assert data.codes.tolist() == [1, 1, 0, 1]
    assert data.bags[0].tolist() == [[7, 8], [9, 10], [11, 12]]


def test_a_file_without_a_header_names_the_options():
    with pytest.raises(MiltoolError, match="--label 1 --bag 2"):
        sample("22")


def test_instance_labels_make_a_bag_positive_if_any_is():
    assert sample("25", instance_labels=True).labels.tolist() == [1, 0, 1, 1]
