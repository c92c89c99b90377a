"""Keeps the cache folder of packs within its limits of size and age.

A *pack* holds the instances of all the files of one data set (see `packing`). It is two files:
the index KEY.npz, where KEY is a hash of what was read and how, and the array KEY-ID.npy that the
index names. An array is never rewritten, since worker processes open it by its path. Packs
are written and removed under one lock. Reading needs no lock: the operating system knows which
arrays are open (see `open_array`), and an open array is never removed. On a file system without
`flock` that cannot be known, so nothing is removed there.

In an index, "array" is the name of the array's file, and "sources" has the paths that the pack was
made from. A pack is *stale* if one of those files is gone, or if it has not been used for 30 days.
"""

import math
import os
import re
import sys
import time
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path

import numpy as np
from filelock import FileLock

from miltool.core.bags import PackedMemmap  # an np.memmap that `Bags` leaves on disk
from miltool.core.errors import ConfigError, warn

if sys.platform != "win32":
    import fcntl

READ_ERRORS = (OSError, ValueError, EOFError, KeyError, zipfile.BadZipFile)
_CACHE_FILE = re.compile(r"[0-9a-f]{16}(-[0-9a-f]{16}){0,2}\.(npy|npz|tmp|lock)")
_MAX_IDLE_SECONDS = 30 * 24 * 3600
_DEFAULT_GB = 20
_repacked_indexes: ContextVar[set[Path] | None] = ContextVar("repacked_indexes", default=None)


@contextmanager
def repacking() -> Iterator[None]:
    """Write each pack afresh the first time that it is loaded inside this context."""
    token = _repacked_indexes.set(set())
    try:
        yield
    finally:
        _repacked_indexes.reset(token)


def discard_if_repacking(index: Path) -> None:
    """Inside `repacking`, remove a pack's index the first time that it is asked for."""
    repacked = _repacked_indexes.get()
    if repacked is None or index in repacked:
        return
    repacked.add(index)
    try:
        index.unlink(missing_ok=True)
    except OSError as error:
        if os.path.exists(index):  # noqa: PTH110 (Path.exists may raise)
            warn(f"the bags are not packed anew in {index.parent}: {error.strerror}.")


def lock(folder: Path) -> FileLock:
    """Return the lock under which packs are written into this folder, or removed from it."""
    return FileLock(folder / "cleaning.lock")


def open_array(path: Path) -> PackedMemmap:
    """Return a memory map of a pack's array, which stays in the cache while any view of it lives.

    Windows does not remove a mapped file. Elsewhere the map holds a shared `flock` on the file.
    """
    with path.open("rb") as file:
        if sys.platform != "win32":
            with suppress(OSError):  # some file systems have no locks
                fcntl.flock(file, fcntl.LOCK_SH)
        path.stat()  # raises if it was removed before the lock was granted
        np.lib.format.read_magic(file)  # skips to the header
        shape, _fortran_order, dtype = np.lib.format.read_array_header_1_0(file)
        return PackedMemmap(file, dtype, "r", file.tell(), shape)


def size_limit() -> float:
    """Return the largest size of the cache folder, in bytes."""
    text = os.environ.get("MILTOOL_CACHE_GB") or _DEFAULT_GB
    with suppress(ValueError):
        if float(text) >= 0:
            return float(text) * 1e9
    raise ConfigError(f"MILTOOL_CACHE_GB takes a number of gigabytes, such as 50, not '{text}'.")


def clean(folder: Path, max_bytes: float = math.inf) -> None:
    """Remove leftovers and stale packs, then the least recently used ones until the rest fit.

    The caller holds the folder's `lock`. A pack that is in use stays, whatever its age or size. A
    *leftover* is a cache file that belongs to no complete pack.
    """
    packs = []
    files = {path for path in folder.iterdir() if _CACHE_FILE.fullmatch(path.name)}
    for index in (path for path in files if path.suffix == ".npz"):
        with suppress(*READ_ERRORS), index.open("rb") as file, np.load(file) as stored:
            last_used, array = index.stat().st_mtime, index.with_name(str(stored["array"]))
            if all(map(os.path.exists, [array, *stored["sources"].tolist()])):
                packs.append((last_used, index, array))
    for leftover in files.difference(*(paths for _last_used, *paths in packs)):
        _remove_unless_in_use(leftover)
    n_bytes = sum(map(_size, files))
    for last_used, index, array in sorted(packs):
        if n_bytes > max_bytes or time.time() - last_used > _MAX_IDLE_SECONDS:
            size = _size(array) + _size(index)
            if _remove_unless_in_use(array):
                _remove_unless_in_use(index)
                n_bytes -= size


def _remove_unless_in_use(path: Path) -> bool:
    """Remove a file unless `open_array` has it open in some process; return whether it is gone."""
    with suppress(OSError):
        if sys.platform == "win32":
            path.unlink()
        else:
            with path.open("r+b") as file:  # on NFS, an exclusive lock needs write access
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
                path.unlink()
        return True
    return False


def _size(path: Path) -> int:
    with suppress(OSError):
        return path.stat().st_size
    return 0
