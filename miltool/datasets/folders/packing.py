"""Bags' files as one array in the cache folder, which later loads and workers share."""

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
from miltool.datasets.folders import cache, faults
from miltool.datasets.folders.bag_files import holds_arrays, index_beside
from miltool.datasets.folders.patterns import Part
from miltool.datasets.folders.stacking import Stack, stacked, write_header
from miltool.datasets.names import is_bookkeeping
from miltool.datasets.options import Options

_LAYOUT = 5  # raise it when a pack's content changes
_WITNESSES = 100  # so many files tell whether a pack's sources are gone; all would be slow
_Writer = Callable[[Path], dict[str, Any]]  # writes the array, and gives what the index says of it


@dataclass
class Pack:
    """It holds the files that can be used. The last three fields are as in a `BagFile`."""

    path: Path
    instances: NDArray[Any]  # on disk
    sizes: list[int] = field(default_factory=list)  # of each file, unsampled; 0 if it has a fault
    faults: list[str] = field(default_factory=list)
    extras: dict[str, NDArray[Any]] = field(default_factory=dict)
    features: list[str] = field(default_factory=list)
    columns: dict[str, dict[str, Any]] = field(default_factory=dict)

    @property
    def width(self) -> int:
        return self.instances.shape[1]


def packed(sheet: Path, parts: Sequence[Part], options: Options) -> Pack:
    """Read the files, but only if one has changed since they were packed."""
    parse, features = options.parse, options.expected and options.expected.features
    has_several = len({part.bag for part in parts}) < len(parts)
    recipe = [sheet.resolve(), parse.files, parse.array, parse.max_instances]
    recipe += [has_several and str(options.roles.bag)]
    of_sheet: Any = dict.fromkeys(("separator", "labels", "on", "drop_empty", "skip_bad_files"))
    group = [name for name in options.columns("group") if not is_bookkeeping(str(name))]
    reading = options.for_reader(["ignore", "nominal", "keep", "instance_truth", "missing"], *group)
    reading = replace(reading, **of_sheet)
    wanted = sorted(feature.name.casefold() for feature in features or ())
    if not all(holds_arrays(part.path) for part in parts):
        recipe += [repr(reading), repr(wanted)]
    files = [part.path for part in parts if part.exists]
    sources = [sheet, *files[:: 1 + len(files) // _WITNESSES]]
    write = partial(_write_files, parts, Stack(reading, set(wanted)), options)
    return _cached(recipe, _digest([_state(part) for part in parts]), sources, write)


def stored_features(
    pack: Pack, measured: Sequence[Floats], features: Sequence[Floats]
) -> NDArray[Any] | None:
    """Give the features as an array on disk: the pack's, whose columns are `measured`, or else a
    new one. Give None if that would be needed, but they fit in memory."""
    places = {id(cells): at for at, cells in enumerate(measured)}
    if [places.get(id(cells)) for cells in features] == [*range(pack.width)]:
        return pack.instances
    if len(pack.instances) * len(features) <= limits.MAX_LOADED_CELLS:
        return None
    recipe = [
        places[id(cells)] if id(cells) in places else hashlib.sha256(cells.tobytes()).hexdigest()
        for cells in features
    ]
    write = partial(_write_columns, features)
    return _cached([pack.path, *recipe], "", [pack.path], write).instances


def _cached(recipe: list[Any], state: str, sources: list[Path], write: _Writer) -> Pack:
    """Open this recipe's pack, unless its `state` has changed. It lasts while its sources do."""
    index = cache_folder() / "bags" / f"{_digest([_LAYOUT, *recipe])}.npz"
    limit = cache.size_limit()
    cache.discard_if_repacking(index)
    if pack := _opened(index, state):
        # The limit waits for a new pack, or the data sets of one run would drive each other out.
        with suppress(OSError), cache.lock(index.parent).acquire(timeout=0):  # busy, or read-only
            cache.clean(index.parent)
        return pack
    about = {"state": state, "sources": [str(path.resolve()) for path in sources]}
    try:
        index.parent.mkdir(parents=True, exist_ok=True)
        with cache.lock(index.parent):
            if not (pack := _opened(index, state)):  # another process may have packed meanwhile
                index.unlink(missing_ok=True)
                cache.clean(index.parent, limit)  # to make room
                pack = _written(index, about, write)
            cache.clean(index.parent, limit)
    except OSError as error:
        raise DataError(
            f"the bags cannot be packed in {index.parent}: {error.strerror or error}. Make room, "
            f"set MILTOOL_CACHE to another folder, or sample the bags with {flag('max_instances')}."
        ) from error
    return pack


def _state(part: Part) -> tuple[Any, ...]:
    if not part.exists:
        return (part.bag,)
    index = index_beside(part.path)
    return part.bag, *_file_state(part.path), *(_file_state(index) if index else ())


def _file_state(path: Path) -> tuple[Any, ...]:
    """A copy or a move can keep a file's size and mtime, but not its ctime and inode."""
    status = path.stat()
    return path.resolve(), status.st_size, status.st_mtime_ns, status.st_ctime_ns, status.st_ino


def _digest(value: object) -> str:
    return hashlib.sha256(repr(value).encode()).hexdigest()[:16]


def _opened(index: Path, state: str) -> Pack | None:
    with suppress(*cache.READ_ERRORS), index.open("rb") as file, np.load(file) as stored:
        if stored["state"] == state:
            with suppress(OSError):
                os.utime(index)  # not the array, whose times are in the keys of stored folds
            return _pack(index.with_name(str(stored["array"])), stored)
    return None


def _pack(array: Path, stored: Any) -> Pack:
    facts = json.loads(stored["facts"].item())
    extras = {
        name: stored[f"arr_{n}"] if words is None else np.array(words, object)[stored[f"arr_{n}"]]
        for n, (name, words) in enumerate(facts.pop("extras", {}).items())
    }
    return Pack(array, cache.open_array(array.resolve()), **facts, extras=extras)


def _written(index: Path, about: dict[str, Any], write: _Writer) -> Pack:
    """The index gets its name last, so a pack that can be opened is whole."""
    array = index.with_name(f"{index.stem}-{secrets.token_hex(8)}.npy")
    temporary = array.with_suffix(".tmp")
    try:
        found = about | write(array)
        with temporary.open("wb") as file:
            np.savez(file, **found, array=array.name)
        with np.load(temporary) as stored:
            pack = _pack(array, stored)
        temporary.replace(index)
        return pack
    except BaseException:
        for path in (temporary, array):
            with suppress(OSError):
                path.unlink()
        raise


def _write_files(
    parts: Sequence[Part], stack: Stack, options: Options, array: Path
) -> dict[str, Any]:
    stack = stacked(array, parts, stack)
    if not any(stack.sizes):
        faults.report(parts, stack.sizes, stack.faults, options.parse)
    assert stack.usual
    extras = {name: _storable(values) for name, values in pd.concat(stack.extras).items()}
    facts: dict[str, Any] = {"extras": {name: words for name, (_, words) in extras.items()}}
    facts |= {"sizes": stack.sizes, "faults": stack.faults}
    facts |= {"features": stack.usual.features, "columns": stack.columns}
    columns = {f"arr_{n}": numbers for n, (numbers, _) in enumerate(extras.values())}
    never_valid = {"state": ""} if stack.may_pass else {}
    return {"facts": json.dumps(facts).encode(), **columns, **never_valid}


def _write_columns(columns: Sequence[Floats], array: Path) -> dict[str, Any]:
    like = np.empty((0, len(columns)), np.result_type(*{column.dtype for column in columns}))
    step = max(1, limits.CHUNK_CELLS // len(columns))
    with array.open("wb") as file:
        write_header(file, like, len(columns[0]))
        for start in range(0, len(columns[0]), step):
            file.write(np.array([column[start : start + step] for column in columns]).T.tobytes())
    return {"facts": b"{}"}


def _storable(values: pd.Series) -> tuple[NDArray[Any], list[str] | None]:
    """Give numbers, which need no pickle: for text, codes and the words that they stand for."""
    if values.dtype.kind in "iuf":
        return values.to_numpy(), None
    codes, words = pd.factorize(values.astype(object).where(values.notna(), ""))
    return codes, [w.decode(errors="replace") if isinstance(w, bytes) else str(w) for w in words]
