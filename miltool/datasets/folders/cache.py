"""The folder of packs: which are in use, and which can go.

A *family* is one way of reading one sheet. FAMILY.npz is its index, and names its current array,
FAMILY-ID.npy. An array is never rewritten, as workers open it by its path. Whoever uses one holds
a lease, the locked file FAMILY-ID-ID.lock, which ends with the process at the latest.
"""

import math
import os
import re
import secrets
import time
import zipfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path

import numpy as np
from filelock import FileLock

from miltool.core.errors import ConfigError, warn

UNREADABLE = (OSError, ValueError, EOFError, KeyError, zipfile.BadZipFile)
_OURS = re.compile(r"[0-9a-f]{16}(-[0-9a-f]{16}){0,2}\.(npy|npz|tmp|lock)")
_GUARD = "cleaning.lock"  # no lease begins while the folder is cleaned
_MOST_IDLE_SECONDS = 30 * 24 * 3600
_DEFAULT_GB = 20
_repacked: ContextVar[set[Path] | None] = ContextVar("repacked", default=None)


@contextmanager
def repacking() -> Iterator[None]:
    """Inside, each pack is written afresh the first time that it is loaded."""
    token = _repacked.set(set())
    try:
        yield
    finally:
        _repacked.reset(token)


def discard_if_repacking(index: Path) -> None:
    if (done := _repacked.get()) is None or index in done:
        return
    done.add(index)
    try:
        index.unlink(missing_ok=True)
    except OSError as error:
        if os.path.exists(index):  # noqa: PTH110 (Path's may raise)
            warn(f"the bags are not packed anew in {index.parent}: {error.strerror}.")


def new_array(index: Path) -> Path:
    return index.with_name(f"{index.stem}-{secrets.token_hex(8)}.npy")


def lease(array: Path) -> Callable[[], None]:
    """Keep the array until what is returned is called. A read-only folder grants no leases."""
    path, owner = array.with_name(f"{array.stem}-{secrets.token_hex(8)}.lock"), os.getpid()
    lock = FileLock(path, thread_local=False)
    with suppress(OSError), FileLock(array.with_name(_GUARD)):
        lock.acquire()

    def end() -> None:
        if os.getpid() == owner:  # a forked child shares its parent's lock
            lock.release()
            remove(path)

    return end


def size_limit() -> float:
    """In bytes."""
    text = os.environ.get("MILTOOL_CACHE_GB") or _DEFAULT_GB
    with suppress(ValueError):
        if float(text) >= 0:
            return float(text) * 1e9
    raise ConfigError(f"MILTOOL_CACHE_GB takes a number of gigabytes, such as 50, not '{text}'.")


def clean(folder: Path, most_bytes: float = math.inf) -> None:
    """Remove all but what is in use, and the most recently used packs that fit beside that."""
    with suppress(OSError), FileLock(folder / _GUARD):
        ours = [path for path in folder.iterdir() if _OURS.fullmatch(path.name)]
        held = [path.stem for path in ours if path.suffix == ".lock" and _is_held(path)]
        # A lease's name starts with those of its array and its index.
        kept = {path for path in ours if any(name.startswith(path.stem) for name in held)}
        room = most_bytes - sum(map(_size, kept))
        packs = filter(None, (_live_pack(path) for path in ours if path.suffix == ".npz"))
        for _, files in sorted(packs, reverse=True):
            if (size := sum(map(_size, files - kept))) <= max(room, 0):
                kept |= files
                room -= size
        remove(*set(ours) - kept)


def _live_pack(index: Path) -> tuple[float, set[Path]] | None:
    """When it was last used, and its files; None if it is of no more use."""
    with suppress(*UNREADABLE), index.open("rb") as file, np.load(file) as stored:
        used, array = index.stat().st_mtime, index.with_name(str(stored["array"]))
        needed = [array, *stored["sources"].tolist()]
        if time.time() - used < _MOST_IDLE_SECONDS and all(map(os.path.exists, needed)):
            return used, {index, array}
    return None


def _is_held(lock: Path) -> bool:
    with suppress(OSError), FileLock(lock, timeout=0):  # a timeout is an OSError too
        return False
    return True


def _size(path: Path) -> int:
    with suppress(OSError):
        return path.stat().st_size
    return 0


def remove(*paths: Path) -> None:
    for path in paths:
        with suppress(OSError):
            path.unlink()
