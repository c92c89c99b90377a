"""The packs of bags' files: when they are written, kept and removed."""

import errno
import gc
import os
import pickle
import shutil
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest

from miltool import MiltoolError, MiltoolWarning, load_dataset
from miltool.datasets.folders import stacking
from tests.datasets.contents import strict

pytestmark = strict
DAY = 24 * 3600


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("MILTOOL_CACHE", str(tmp_path / "cache"))
    monkeypatch.delenv("MILTOOL_CACHE_GB", raising=False)
    return tmp_path / "cache" / "bags"


@pytest.fixture
def make(tmp_path):
    """A sheet of the bags a and b, which hold ones and twos."""

    def write(name="one", rows=2):
        (tmp_path / name).mkdir()
        for value, bag in enumerate("ab", 1):
            np.save(tmp_path / name / f"{bag}.npy", np.full((rows, 2), value, np.float32))
        (tmp_path / name / "sheet.csv").write_text("bag,label\na,0\nb,1\n")
        return tmp_path / name / "sheet.csv"

    return write


def load(sheet, **options):
    return load_dataset(sheet, **{"files": "{bag}.npy"} | options)


def firsts(bags):
    return [bag[0, 0].item() for bag in bags]


def pack_of(sheet, idle=0):
    """The array's path, which nobody uses any more."""
    array = Path(load(sheet).bags.file[0])
    gc.collect()
    if idle:
        (index,) = array.parent.glob(f"{array.name[:16]}*.npz")
        os.utime(index, (time.time() - idle,) * 2)
    return array


def change(sheet):
    np.save(sheet.with_name("a.npy"), np.full((3, 2), 9, np.float32))


@pytest.mark.parametrize(("replace", "expected"), [(shutil.copy2, [2, 2]), (os.replace, [2, 1])])
def test_a_file_replaced_by_one_of_its_size_and_age_is_read_again(make, replace, expected):
    sheet = make()
    a, b, spare = (sheet.with_name(f"{name}.npy") for name in ("a", "b", "spare"))
    for path in (a, b):
        os.utime(path, (1, 1))
    load(sheet)
    before = a.stat().st_ctime_ns
    while spare.touch() or spare.stat().st_ctime_ns <= before:  # a file system's clock is coarse
        pass
    replace(a, spare)
    replace(b, a)
    if not b.exists():
        replace(spare, b)
    assert firsts(load(sheet).bags) == expected


def test_another_encoding_reads_the_files_again(make):
    sheet = make()
    for bag in "ab":
        sheet.with_name(f"{bag}.csv").write_bytes(b"\xe9,f\n1,2\n")
    for encoding, name in [("cp1252", "é"), ("cp1251", "й")]:
        assert load(sheet, files="{bag}.csv", encoding=encoding).bags.feature_names[0] == name


def test_repacking_writes_each_pack_once(make):
    from miltool.datasets.folders.cache import repacking

    sheet = make()
    old = load(sheet)
    with repacking():
        new = load(sheet)
        assert load(sheet).bags.file == new.bags.file != old.bags.file
    assert load(sheet).bags.file == new.bags.file
    assert firsts(pickle.loads(pickle.dumps(old.bags))) == [1, 2]


def test_a_pack_stays_until_its_last_bag_is_let_go(make):
    sheet = make()
    some = load(sheet).bags[[0]]
    array = Path(some.file[0])
    gc.collect()
    change(sheet)
    assert firsts(load(sheet).bags) == [9, 2]
    assert firsts(pickle.loads(pickle.dumps(some))) == [1]  # as a worker gets it
    del some
    gc.collect()
    load(sheet)
    assert not array.exists()


def test_a_pack_stays_until_another_process_that_uses_it_dies(make, folder):
    sheet = make()
    code = (
        "import sys, miltool; data = miltool.load_dataset(sys.argv[1], files='{bag}.npy');"
        "print(data.bags.file[0], flush=True); input()"
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", code, sheet], **pipes) as user:
        try:
            array = Path(user.stdout.readline().strip())
            change(sheet)
            load(sheet)
            assert array.is_file()
        finally:
            user.kill()
    load(sheet)
    assert not list(folder.glob(f"{array.stem}*"))


def test_a_read_only_cache_serves_its_packs(make, monkeypatch):
    from miltool.datasets.folders.cache import repacking

    sheet = make()
    array, os_open = pack_of(sheet), os.open

    def refuse(*arguments, **keywords):
        raise OSError(errno.EROFS, "Read-only file system")

    def open_to_read(path, flags, *arguments, **keywords):
        opener = refuse if flags & (os.O_RDWR | os.O_WRONLY) else os_open
        return opener(path, flags, *arguments, **keywords)

    with monkeypatch.context() as patch:  # permissions would not stop root
        patch.setattr(os, "open", open_to_read)
        patch.setattr(os, "utime", refuse)
        patch.setattr(Path, "unlink", refuse)
        assert load(sheet).bags.file[0] == str(array)
        with repacking(), pytest.warns(MiltoolWarning, match="not packed anew"):
            assert firsts(load(sheet).bags) == [1, 2]


@pytest.mark.parametrize("gone", ["sheet.csv", "b.npy"])
def test_a_pack_goes_with_its_sources(make, folder, gone):
    sheet, other = make(), make("other")
    array, _ = pack_of(sheet), pack_of(other)
    sheet.with_name(gone).unlink()
    load(other)
    assert not list(folder.glob(f"{array.name[:16]}*"))


def test_a_pack_goes_after_30_days_without_use(make):
    used, idle, recent = make("used"), make("idle"), make("recent")
    arrays = [pack_of(recent, 29 * DAY), pack_of(used), pack_of(idle, 31 * DAY)]
    before = arrays[1].stat()
    load(used)
    assert [array.exists() for array in arrays] == [True, True, False]
    after = arrays[1].stat()
    assert (after.st_mtime_ns, after.st_ctime_ns) == (before.st_mtime_ns, before.st_ctime_ns)


def test_the_least_recently_used_pack_makes_room(make, monkeypatch):
    first, second, third = (make(name, rows=62_500) for name in "xyz")  # 1 MB each
    arrays = [pack_of(first, 2 * DAY), pack_of(second, DAY)]
    pack_of(first)
    monkeypatch.setenv("MILTOOL_CACHE_GB", "0.0025")
    arrays.append(pack_of(third))
    assert [array.exists() for array in arrays] == [True, False, True]


def test_the_data_sets_of_one_run_stay_though_they_pass_the_limit(make, monkeypatch):
    monkeypatch.setenv("MILTOOL_CACHE_GB", "0")
    sheets = [make("x"), make("y")]

    def run():
        gc.collect()
        return [data.bags.file for data in list(map(load, sheets))]

    assert run() == run()


@pytest.mark.parametrize("limit", ["20GB", "-1", "nan"])
def test_a_bad_limit_is_refused(make, monkeypatch, limit):
    monkeypatch.setenv("MILTOOL_CACHE_GB", limit)
    with pytest.raises(MiltoolError, match="MILTOOL_CACHE_GB takes a number"):
        load(make())


def test_only_our_own_leftovers_are_removed(make, folder):
    sheet, family, stem = make(), "a" * 16, "a" * 16 + "-" + "b" * 16
    load(sheet)
    ours = [
        f"{stem}.npy",
        f"{stem}.tmp",
        f"{family}.lock",
        f"{family}.npz",
        f"{stem}-{family}.lock",
    ]
    others = ["notes.npy", "my-own.tmp", f"{stem}.npy.bak", f"x{family}.npz"]
    for name in ours + others:
        (folder / name).write_text("left")
    np.savez(folder / f"{stem}.npz", sizes=[1])  # an index of the first layout
    load(sheet)
    left = {path.name for path in folder.iterdir()}
    assert left.intersection([*ours, *others, f"{stem}.npz"]) == set(others)


def test_a_pack_in_use_needs_no_file_of_its_own(make, folder):
    data = load(make())
    assert sorted(path.suffix for path in folder.glob("[0-9a-f]" * 16 + "*")) == [".npy", ".npz"]
    assert firsts(data.bags) == [1, 2]


def test_cleaning_spares_a_pack_that_is_being_written(make, monkeypatch):
    sheet, other, read = make(), make("other"), stacking.read_arrays
    load(other)
    monkeypatch.setattr(stacking, "read_arrays", lambda *given: load(other) and read(*given))
    assert firsts(load(sheet).bags) == [1, 2]


@pytest.mark.parametrize("suffix", [".npy", ".npz"])
def test_a_damaged_pack_is_written_again(make, folder, suffix):
    sheet = make()
    pack_of(sheet)
    (path,) = folder.glob(f"*{suffix}")
    path.write_bytes(path.read_bytes()[:-9])
    assert firsts(load(sheet).bags) == [1, 2]


@pytest.mark.parametrize("wide", ["a", "b"])
@pytest.mark.parametrize("value", [0.1, 1e300, 2**24 + 1])
def test_a_pack_is_as_precise_as_its_widest_file(make, wide, value):
    sheet = make()
    np.save(sheet.with_name(f"{wide}.npy"), np.full((2, 2), value))
    assert firsts(load(sheet).bags) == ([value, 2] if wide == "a" else [1, value])


def test_an_empty_file_does_not_widen_a_pack(make):
    sheet = make()
    np.save(sheet.with_name("a.npy"), np.empty((0, 2)))
    with pytest.warns(MiltoolWarning, match="no instances"):
        assert load(sheet, drop_empty=True).bags[0].dtype == np.float32
