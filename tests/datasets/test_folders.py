"""A label sheet and one file a bag."""

import errno
import os
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import miltool
from miltool import MiltoolError, MiltoolWarning, load_dataset
from miltool.core.bags import Feature
from miltool.datasets.folders import stacking
from tests.datasets.contents import lenient, load_new, strict

pytestmark = [strict, pytest.mark.usefixtures("with_flags")]

RNG = np.random.default_rng(0)
BAGS = {name: RNG.normal(size=(n, 3)).astype(np.float32) for name, n in [("007", 5), ("08", 2)]}
ALL = np.vstack(list(BAGS.values()))


def as_frame(features, coords, hit):
    frame = pd.DataFrame(features.astype(float), columns=list("abc"))
    return frame.assign(x=coords[:, 0], y=coords[:, 1], hit=hit)


def save_h5(path, **arrays):
    with pytest.importorskip("h5py").File(path, "w") as file:
        file.update(arrays)


def save_pt(path, **arrays):
    torch = pytest.importorskip("torch")
    torch.save({name: torch.tensor(array) for name, array in arrays.items()}, path)


def save_parquet(path, **arrays):
    pytest.importorskip("pyarrow")
    as_frame(**arrays).to_parquet(path)


SAVERS = {
    "npz": np.savez,
    "h5": save_h5,
    "pt": save_pt,
    "parquet": save_parquet,
    "csv": lambda path, **arrays: as_frame(**arrays).to_csv(path, index=False),
}


@pytest.fixture
def sheet(save, tmp_path, monkeypatch):
    monkeypatch.setenv("MILTOOL_CACHE", str(tmp_path / "cache"))
    for name, bag in BAGS.items():
        np.save(tmp_path / f"{name}.npy", bag)
    return save("case_id,slide_id,age,label\n1,007,50,yes\n2,08,60,no\n", "sheet.csv")


def load(sheet, **options):
    return load_dataset(sheet, **{"files": "{bag}.npy"} | options)


@pytest.mark.parametrize("suffix", SAVERS)
def test_each_format_with_coordinates_and_truth(sheet, suffix):
    for name, bag in BAGS.items():
        coords = np.arange(2 * len(bag)).reshape(-1, 2)
        path = sheet.with_name(f"{name}.{suffix}")
        SAVERS[suffix](path, features=bag, coords=coords, hit=coords[:, 0] == 6)
    data = load(sheet, files=f"{{bag}}.{suffix}", keep=["coords", "age"], instance_truth="hit")
    np.testing.assert_array_equal(data.bags.instances, ALL)
    assert (data.ids, data.labels.tolist()) == (("007", "08"), ["yes", "no"])
    assert data.kept.to_numpy()[4:6].tolist() == [[8, 9, 50], [0, 1, 60]]
    assert data.instance_truth.tolist() == [0, 0, 0, 1, 0, 0, 0]


def test_the_files_are_read_again_only_after_a_change(sheet, monkeypatch):
    load(sheet)
    with monkeypatch.context() as patch:
        patch.setattr(stacking, "read_arrays", None)
        np.testing.assert_array_equal(load(sheet).bags.instances, ALL)
    np.save(sheet.with_name("08.npy"), -BAGS["08"])
    os.utime(sheet.with_name("08.npy"), (1, 1))
    np.testing.assert_array_equal(load(sheet).bags[1], -BAGS["08"])
    assert [np.load(path).dtype for path in sheet.parent.glob("cache/*/*.npy")] == [np.float32]


def test_a_sample_says_where_its_instances_were(sheet):
    data = load(sheet, max_instances=3)
    assert data.bags.sizes.tolist() == [3, 2]
    np.testing.assert_array_equal(data.bags[0], BAGS["007"][data.positions[:3]])


@pytest.mark.parametrize(
    ("bag", "message"),
    [
        (None, "bag '08' has no file"),
        (np.ones((2, 4)), "bag '08' .* 4 features, but bag '007' has 3"),
        (np.array([[1, 2, 3], [1, np.nan, 3]]), "bag '08' .* feature 2 of instance 2 is NaN"),
        (np.ones((2, 2, 3)), r"bag '08' .* shape \(2, 2, 3\)"),
        (np.array([{}]), "bag '08' .* Python objects"),
        (np.ones((0, 3)), "'08' have no instances. Use --drop-empty"),
    ],
)
def test_a_fault_names_the_bag(sheet, bag, message):
    sheet.with_name("08.npy").unlink()
    if bag is not None:
        np.save(sheet.with_name("08.npy"), bag)
    with pytest.raises(MiltoolError, match=message):
        load(sheet)
    assert not list(sheet.parent.glob("cache/*/*.tmp"))


def test_an_empty_bag_is_dropped_on_request(sheet):
    np.save(sheet.with_name("007.npy"), np.ones((0, 3)))
    with pytest.warns(MiltoolWarning, match="no instances: '007'"):
        data = load(sheet, drop_empty=True)
    assert (data.ids, data.labels.tolist(), data.bags.n_instances) == (("08",), ["no"], 2)


def test_a_missing_library_names_its_extra(sheet, monkeypatch):
    monkeypatch.setitem(sys.modules, "h5py", None)
    for name in BAGS:
        sheet.with_name(f"{name}.h5").touch()
    with pytest.raises(MiltoolError, match=r'pip install ".\[h5\]"'):
        load(sheet, files="{bag}.h5")


def test_a_full_disk_leaves_no_pack(sheet, monkeypatch):
    def fail(*arguments, **keywords):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(np, "savez", fail)
    with pytest.raises(MiltoolError, match=r"No space left.*MILTOOL_CACHE"):
        load(sheet)
    assert not list(sheet.parent.glob("cache/*/*-*"))


def test_new_bags_need_only_their_ids(sheet, save):
    new, known = save("slide\n08\n", "new.csv"), [Feature(f"f{n}") for n in (1, 2, 3)]
    assert load_new(new, known, files="{bag}.npy").ids == ("08",)
    with pytest.raises(MiltoolError, match="3 features, but the model needs 2"):
        load_new(new, known[:2], files="{bag}.npy")


@lenient
@pytest.mark.usefixtures("in_an_empty_folder")
def test_a_folder_may_hold_its_labels_and_its_model_takes_one_file():
    Path("bags").mkdir()
    rng = np.random.default_rng(0)
    for number in range(8):
        cells = pd.DataFrame(rng.normal(number % 2, size=(5, 2)), columns=["a", "b"])
        cells.to_csv(f"bags/s{number}.csv", index=False)
    labels = pd.DataFrame({"bag": [f"s{number}" for number in range(8)], "label": [0, 1] * 4})
    labels.to_csv("bags/labels.csv", index=False)
    Path("bags/~$notes.xlsx").write_bytes(b"a lock")
    model = miltool.fit("bags", "linear_probe", labels="bags/labels.csv")
    assert model.predict("bags/s3.csv")["bag"].tolist() == ["s3"]
    several = pd.concat([cells.assign(tube=name) for name in "xyz"])
    several.to_csv("several.csv", index=False)
    with pytest.raises(MiltoolError, match="Name their column with --bag"):
        model.predict("several.csv")
    several.sort_index().to_csv("mixed.csv", index=False)
    with pytest.raises(MiltoolError, match=r"one bag or several.*--bag tube.*--ignore tube"):
        model.predict("mixed.csv")
    assert model.predict("mixed.csv", ignore="tube")["bag"].tolist() == ["mixed"]
    assert len(model.predict("mixed.csv", bag="tube")) == 3
