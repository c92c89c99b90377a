"""Copies the bags' files into a *pack* in the cache folder, which later loads and workers share.

A pack is one .npy array of all the instances, which is memory-mapped, and an .npz *index* with all
else that the files held. The index is named by a hash of what was read and how. It also records the
files' *state*, their sizes and times, so that a change to any of them is noticed.

A `ListedFile` has a `path` and the id of its `bag`. A `Stacker` reads such files one after another
into one array, and collects what `Pack` describes. In the user's `Options`, `parse` says how to
read files, `roles` what the columns mean, and `expected` what a fitted model needs, if any.
"""

import hashlib
import json
import os
import secrets
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from miltool.core import limits
from miltool.core.bags import Floats
from miltool.core.errors import DataError, flag
from miltool.core.resources import cache_folder
from miltool.datasets.folders import cache
from miltool.datasets.folders.bad_files import check_files
from miltool.datasets.folders.bag_files import is_array_file, slideflow_index
from miltool.datasets.folders.patterns import ListedFile
from miltool.datasets.folders.stacking import Stacker, stack_into, write_header
from miltool.datasets.names import is_bookkeeping
from miltool.datasets.options import Options

_PACK_VERSION = 5  # raise it when a pack's content changes
_N_WATCHED_FILES = 100  # checked to tell if a pack's sources are gone; all would be slow
# The options whose columns are read as they are written.
_VERBATIM_OPTIONS = ("ignore", "nominal", "keep", "instance_truth", "populations", "missing")
_Writer = Callable[[Path], dict[str, Any]]  # writes the array, and returns entries for the index


@dataclass
class Pack:
    """The instances of all the usable files, as a memory map of the array at `path`.

    `sizes` and `problems` have an entry for every listed file: its number of instances before any
    sampling, and why it is unusable, or "". `extras` has, by name, the values of each instance that
    are not in the array, such as coordinates. If the files are tables, `features` names the array's
    columns, and `columns` has what the format declares of each, such as whether it is nominal.
    """

    path: Path
    instances: NDArray[Any]
    sizes: list[int] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)
    extras: dict[str, NDArray[Any]] = field(default_factory=dict)
    features: list[str] = field(default_factory=list)
    columns: dict[str, dict[str, Any]] = field(default_factory=dict)


def open_or_pack(
    list_path: Path, files: Sequence[ListedFile], options: Options, others: Sequence[str] = ()
) -> Pack:
    """Return the pack of these files, which are read only if one has changed since it was written.

    `list_path` is the table, or the folder, that lists the files. The options that concern only
    that list are cleared before they enter the pack's key, so that they never cause a new pack.
    `others` are the listed bags that were not chosen. Each choice of bags has a pack of its own, so
    that going back and forth between two does not pack them again.

    `for_reader` gives the options for reading one file, by which the given columns stay as written.
    `is_bookkeeping` matches the names of ids, notes and labels. A bag is *split* if it has several
    files.
    """
    parse, features = options.parse, options.expected and options.expected.features
    has_split_bags = len({file.bag for file in files}) < len(files)
    key_parts = [list_path.resolve(), parse.files, parse.array, parse.max_instances]
    key_parts.append(str(options.roles.bag) if has_split_bags else False)
    key_parts += others
    list_options: Any = dict.fromkeys(("separator", "labels", "on", "drop_empty", "skip_bad_files"))
    group_columns = [name for name in options.columns("group") if not is_bookkeeping(str(name))]
    reading = replace(options.for_reader(_VERBATIM_OPTIONS, *group_columns), **list_options)
    model_features = sorted(feature.name.casefold() for feature in features or ())
    if not all(is_array_file(file.path) for file in files):
        key_parts += [repr(reading), repr(model_features)]
    paths = [file.path for file in files if file.exists]
    sources = [list_path, *paths[:: 1 + len(paths) // _N_WATCHED_FILES]]
    write = partial(_write_files, files, Stacker(reading, set(model_features)), options)
    state = _digest([_listed_state(file) for file in files])
    return open_or_write(key_parts, state, sources, write)


def pack_features(
    pack: Pack, pack_columns: Sequence[Floats], features: Sequence[Floats]
) -> NDArray[Any] | None:
    """Return the chosen feature columns as an array on disk, or None to build it in memory.

    If `features` are the very arrays `pack_columns`, that is the pack's own array. Otherwise a
    second pack is written, unless the features are small enough for memory.
    """
    index_of = {id(cells): index for index, cells in enumerate(pack_columns)}
    indices = [index_of.get(id(cells)) for cells in features]  # None for a column of another origin
    if indices == list(range(pack.instances.shape[1])):
        return pack.instances
    if len(pack.instances) * len(features) <= limits.MAX_LOADED_CELLS:
        return None
    key_parts = [
        hashlib.sha256(cells.tobytes()).hexdigest() if index is None else index
        for index, cells in zip(indices, features, strict=True)
    ]
    write = partial(_write_columns, features)
    return open_or_write([pack.path, *key_parts], "", [pack.path], write).instances


def open_or_write(key_parts: list[Any], state: str, sources: list[Path], write: _Writer) -> Pack:
    """Open the pack with this key, or write it if there is none with this `state`.

    The cache keeps the pack only as long as the files in `sources` exist. `cache.clean` removes
    stale packs and, given a limit in bytes, the least recently used ones. The limit is enforced
    only when a pack is written, as otherwise the data sets of one run would drive each other out.
    """
    index = cache_folder() / "bags" / f"{_digest([_PACK_VERSION, *key_parts])}.npz"
    limit = cache.size_limit()
    cache.discard_if_repacking(index)  # that is, if the caller has asked for fresh packs
    if pack := _open_if_current(index, state):
        with suppress(OSError), cache.lock(index.parent).acquire(timeout=0):  # busy, or read-only
            cache.clean(index.parent)
        return pack
    entries = {"state": state, "sources": [str(path.resolve()) for path in sources]}
    try:
        index.parent.mkdir(parents=True, exist_ok=True)
        with cache.lock(index.parent):
            pack = _open_if_current(index, state)  # another process may have packed meanwhile
            if not pack:
                index.unlink(missing_ok=True)
                cache.clean(index.parent, limit)  # to make room
                pack = _write_pack(index, entries, write)
            cache.clean(index.parent, limit)
    except OSError as error:
        raise DataError(
            f"the bags cannot be packed in {index.parent}: {error.strerror or error}. Make room, "
            f"set MILTOOL_CACHE to another folder, or sample the bags with {flag('max_instances')}."
        ) from error
    return pack


def _listed_state(file: ListedFile) -> tuple[Any, ...]:
    """Return a listed file's state, with that of the tile index that slideflow puts beside it."""
    if not file.exists:
        return (file.bag,)
    state, tile_index = (file.bag, *_file_state(file.path)), slideflow_index(file.path)
    return state + _file_state(tile_index) if tile_index else state


def _file_state(path: Path) -> tuple[Any, ...]:
    """Return a file's identity: a copy or move can keep its mtime, but not its ctime and inode."""
    status = path.stat()
    return path.resolve(), status.st_size, status.st_mtime_ns, status.st_ctime_ns, status.st_ino


def _digest(value: object) -> str:
    return hashlib.sha256(repr(value).encode()).hexdigest()[:16]


def _open_if_current(index: Path, state: str) -> Pack | None:
    """Return the pack and mark it as used; None if it is missing, damaged or of another state."""
    with suppress(*cache.READ_ERRORS), index.open("rb") as stream, np.load(stream) as stored:
        if stored["state"] == state:
            with suppress(OSError):
                os.utime(index)  # not the array, whose times are part of the keys of stored results
            return _load_pack(index.with_name(str(stored["array"])), stored)
    return None


def _load_pack(array: Path, stored: Any) -> Pack:
    """Return the pack of this array and its loaded index, `stored`.

    The entry "facts" is JSON with the fields of `Pack`, in which `problems` is called "faults" and
    "extras" has only the categories. The values of the n-th extra are in the entry "arr_<n>".
    """
    summary = json.loads(stored["facts"].item())
    extras = {}
    for n, (name, categories) in enumerate(summary.pop("extras", {}).items()):
        values = stored[f"arr_{n}"]
        extras[name] = values if categories is None else np.array(categories, object)[values]
    instances, problems = cache.open_array(array.resolve()), summary.pop("faults", [])
    return Pack(array, instances, **summary, problems=problems, extras=extras)


def _write_pack(index: Path, entries: dict[str, Any], write: _Writer) -> Pack:
    """Write a new array and its index. The index appears last, so a pack that opens is whole."""
    array = index.with_name(f"{index.stem}-{secrets.token_hex(8)}.npy")
    temporary = array.with_suffix(".tmp")
    try:
        all_entries = entries | write(array)
        with temporary.open("wb") as stream:
            np.savez(stream, **all_entries, array=array.name)
        with np.load(temporary) as stored:
            pack = _load_pack(array, stored)
        temporary.replace(index)
        return pack
    except BaseException:
        for path in (temporary, array):
            with suppress(OSError):
                path.unlink()
        raise


def _write_files(
    files: Sequence[ListedFile], stacker: Stacker, options: Options, array: Path
) -> dict[str, Any]:
    """Stack the files into `array`, and return the index's entries. Raise if none is usable."""
    stacker = stack_into(array, files, stacker)
    if not any(stacker.sizes):
        check_files(files, stacker.sizes, stacker.problems, options.parse)
    assert stacker.reference  # the features that every usable file has
    extras = {name: _encode(values) for name, values in pd.concat(stacker.extras).items()}
    categories = {name: of_column for name, (_, of_column) in extras.items()}
    summary = {"extras": categories, "sizes": stacker.sizes, "faults": stacker.problems}
    summary |= {"features": stacker.reference.features, "columns": stacker.columns}
    entries: dict[str, Any] = {f"arr_{n}": values for n, (values, _) in enumerate(extras.values())}
    if stacker.has_transient_problem:  # such as a lack of memory
        entries["state"] = ""  # which matches no files, so that the next load tries again
    return entries | {"facts": json.dumps(summary).encode()}


def _write_columns(columns: Sequence[Floats], array: Path) -> dict[str, Any]:
    """Write the columns side by side into `array`, some rows at a time."""
    template = np.empty((0, len(columns)), np.result_type(*{column.dtype for column in columns}))
    step = max(1, limits.CHUNK_CELLS // len(columns))  # a cell is one value
    with array.open("wb") as stream:
        write_header(stream, template, len(columns[0]))
        for start in range(0, len(columns[0]), step):
            stream.write(np.array([column[start : start + step] for column in columns]).T.tobytes())
    return {"facts": b"{}"}


def _encode(values: pd.Series) -> tuple[NDArray[Any], list[str] | None]:
    """Return a column as numbers, which need no pickle; for text, codes and their categories."""
    if values.dtype.kind in "iuf":
        return values.to_numpy(), None
    codes, distinct = pd.factorize(values.astype(object).where(values.notna(), ""))
    return codes, [v.decode(errors="replace") if isinstance(v, bytes) else str(v) for v in distinct]
