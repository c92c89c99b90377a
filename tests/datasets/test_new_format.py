"""A reader of a new format is one module and one line in the table of formats."""

import io
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

import miltool
from miltool.core.errors import DataError
from miltool.datasets.formats import registry
from miltool.datasets.formats.frame import read_frame

INSTANCES = pd.DataFrame(
    {"bag": list("aabbccdd"), "u": np.arange(8) / 7, "v": np.arange(8) % 3 / 7}
)
LABELS = pd.DataFrame({"bag": list("abcd"), "label": [0, 1, 0, 1]})


@pytest.fixture(params=[".jsonl", ".toy"])
def save(request, tmp_path, monkeypatch):
    """Add a format of JSON lines, which as .toy is binary, and return a function to write it."""
    suffix, is_text = request.param, request.param == ".jsonl"

    def read(file, options):
        text = file.text if is_text else file.content.decode("utf-32")
        return read_frame(pd.read_json(io.StringIO(text), lines=True, dtype=False), options)

    def write(frame, stem):
        path = tmp_path / f"{stem}{suffix}"
        path.parent.mkdir(exist_ok=True)
        path.write_text(
            frame.to_json(orient="records", lines=True), "utf-8" if is_text else "utf-32"
        )
        return path

    monkeypatch.setenv("MILTOOL_CACHE", str(tmp_path / "cache"))
    monkeypatch.setitem(sys.modules, "miltool.datasets.formats.toy", SimpleNamespace(read=read))
    toy = registry.Format("Toy", "toy", (suffix,), is_text=is_text)
    monkeypatch.setattr(registry, "FORMATS", (*registry.FORMATS, toy))
    return write


def check(data):
    assert data.ids == tuple("abcd")
    assert data.codes.tolist() == [0, 1, 0, 1]
    np.testing.assert_allclose(data.bags.instances, INSTANCES[["u", "v"]], atol=1e-6)


def test_it_reads_a_table(save):
    path = save(INSTANCES.merge(LABELS), "data")
    check(miltool.load_dataset(path, encoding="ascii" if path.suffix == ".jsonl" else None))


def test_it_reads_a_metadata_table(save):
    check(miltool.load_dataset(save(INSTANCES, "data"), labels=save(LABELS, "labels")))


def test_it_reads_a_file_for_each_bag(save):
    paths = [save(rows[["u", "v"]], f"bags/{bag}") for bag, rows in INSTANCES.groupby("bag")]
    labels = save(LABELS, "labels")
    check(miltool.load_dataset(labels, files=f"bags/{{bag}}{labels.suffix}"))
    check(miltool.load_dataset(paths[0].parent, labels=labels))


def test_a_file_of_no_known_format_gets_the_list(save, tmp_path):
    (path := tmp_path / "data.bin").write_bytes(b"\xff\0")
    with pytest.raises(DataError, match=r"miltool reads CSV, .*, Toy\."):
        miltool.load_dataset(path)


@pytest.mark.parametrize(
    ("sample", "suffix"),
    [
        ("field_inputs/31_bag_ids.mat", ".arff"),
        ("field_inputs/31_bag_ids.mat", ".parquet"),
        ("inputs/13_flat.arff", ".svm"),
        ("inputs/13_flat.arff", ".csv"),
        ("inputs/21_header_words_interleaved.csv", ".dat"),
        ("inputs/21_header_words_interleaved.csv", ".data"),
    ],
)
def test_content_that_is_recognised_outweighs_the_suffix(sample, suffix, tmp_path):
    original, misnamed = Path(__file__).parent / sample, tmp_path / f"misnamed{suffix}"
    misnamed.write_bytes(original.read_bytes())
    expected = miltool.load_dataset(original).bags.instances
    np.testing.assert_array_equal(miltool.load_dataset(misnamed).bags.instances, expected)


def test_messages_count_a_files_rows_from_1(save):
    rows = INSTANCES.merge(LABELS).assign(bag=[*"aa", None, *"bccdd"])
    with pytest.raises(DataError, match=r"row 3\b"):
        miltool.load_dataset(save(rows, "data"))


@pytest.mark.parametrize("suffix", [".csv", ".tsv", ".txt", ".csv.gz"])
def test_a_metadata_table_may_name_the_bags_by_their_files(suffix, tmp_path, monkeypatch):
    monkeypatch.setenv("MILTOOL_CACHE", str(tmp_path / "cache"))
    (tmp_path / "bags").mkdir()
    for bag, rows in INSTANCES.groupby("bag"):
        rows[["u", "v"]].to_csv(tmp_path / "bags" / f"{bag}{suffix}", index=False)
    LABELS.assign(bag=LABELS["bag"] + suffix).to_csv(tmp_path / "labels.csv", index=False)
    check(miltool.load_dataset(tmp_path / "bags", labels=tmp_path / "labels.csv"))
