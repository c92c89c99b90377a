"""Bags' files as one array in the cache folder, which later loads and workers share."""

import hashlib
import os
import weakref
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

import numpy as np
import pandas as pd
from filelock import FileLock
from numpy.typing import NDArray

from miltool.core.bags import Ints
from miltool.core.errors import DataError, flag, listing
from miltool.datasets.dataset import sample_places
from miltool.datasets.downloading import cache_folder
from miltool.datasets.folders import cache
from miltool.datasets.folders.bag_files import BagFile, holds_arrays, read_bag, table_options
from miltool.datasets.options import ReadOptions

_LAYOUT = 2  # raise it when a pack's content changes
_WITNESSES = 100  # so many files tell whether a pack's sources are gone; all would be slow


@dataclass
class Pack:
    instances: NDArray[Any]  # on disk
    sizes: Ints  # of the files, before any sampling
    names: list[str]
    extras: dict[str, NDArray[Any]]
    header: list[str]  # the columns of the first file, if it is a table


def packed(
    sheet: Path, files: dict[str, Path], options: ReadOptions, features: Sequence[str]
) -> Pack:
    """`files` has each bag's. They are read only if one has changed since they were packed."""
    recipe: list[Any] = [_LAYOUT, sheet.resolve(), options.files, options.array]
    recipe.append(options.max_instances)
    if not all(map(holds_arrays, files.values())):
        recipe += [table_options(options), features]
    index = cache_folder() / "bags" / f"{_digest(recipe)}.npz"
    state, limit = _digest([_state(path) for path in files.values()]), cache.size_limit()
    cache.discard_if_repacking(index)
    if pack := _opened(index, state):
        # The limit waits for a new pack, or the data sets of one run would drive each other out.
        cache.clean(index.parent)
        return pack
    sources = [sheet, *list(files.values())[:: 1 + len(files) // _WITNESSES]]
    about = {"state": state, "sources": [str(path.resolve()) for path in sources]}
    try:
        index.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(index.with_suffix(".lock")):
            if not (pack := _opened(index, state)):  # another process may have packed meanwhile
                index.unlink(missing_ok=True)
                cache.clean(index.parent, limit)  # to make room
                pack = _written(index, about, files, options, features)
    except OSError as error:
        raise DataError(
            f"the bags cannot be packed in {index.parent}: {error.strerror or error}. Make room, "
            f"set MILTOOL_CACHE to another folder, or sample the bags with {flag('max_instances')}."
        ) from error
    cache.clean(index.parent, limit)
    return pack


def _state(path: Path) -> tuple[Any, ...]:
    """A copy or a move can keep a file's size and mtime, but not its ctime and inode."""
    status = path.stat()
    return path.resolve(), status.st_size, status.st_mtime_ns, status.st_ctime_ns, status.st_ino


def _digest(value: object) -> str:
    return hashlib.sha256(repr(value).encode()).hexdigest()[:16]


def _opened(index: Path, state: str) -> Pack | None:
    with suppress(*cache.UNREADABLE), index.open("rb") as file, np.load(file) as stored:
        if stored["state"] == state:
            with suppress(OSError):
                os.utime(index)  # not the array, whose times are in the keys of stored folds
            return _pack(index.with_name(str(stored["array"])), stored)
    return None


def _pack(array: Path, stored: Any) -> Pack:
    end_lease = cache.lease(array)
    try:
        instances = np.load(array, mmap_mode="r")
    except BaseException:
        end_lease()
        raise
    weakref.finalize(instances.base, end_lease)  # the map itself, which every view keeps alive
    extras = {name: stored[f"arr_{n}"] for n, name in enumerate(stored["extras"].tolist())}
    names, header = stored["names"].tolist(), stored["header"].tolist()
    return Pack(instances, stored["sizes"], names, extras, header)


def _written(
    index: Path,
    about: dict[str, Any],
    files: dict[str, Path],
    options: ReadOptions,
    features: Sequence[str],
) -> Pack:
    """The index gets its name last, so a pack that can be opened is whole."""
    array = cache.new_array(index)
    temporary, end_lease = array.with_suffix(".tmp"), cache.lease(array)
    try:
        for dtype in (np.float32, np.float64):  # start again at the first bag that is wider
            if found := _write(array, _bags(files, options, features), dtype, options):
                break
        with temporary.open("wb") as file:
            np.savez(file, **found, **about, array=array.name)
        with np.load(temporary) as stored:
            pack = _pack(array, stored)
        temporary.replace(index)
        return pack
    except BaseException:
        cache.remove(temporary, array)
        raise
    finally:
        end_lease()


def _bags(files: dict[str, Path], options: ReadOptions, wanted: Sequence[str]) -> Iterator[BagFile]:
    """One at a time, all with the features of the first."""
    first = None
    for name, path in files.items():
        try:
            bag = read_bag(path, options, wanted)
            first = first or (name, bag.names, bag.instances.shape[1])
            bag.instances = _conformed(bag, *first)
            bag.names = first[1]
        except DataError as error:
            raise DataError(f"bag '{name}' ({path}): {error}") from error.__cause__
        yield bag


def _conformed(bag: BagFile, first: str, names: list[str], width: int) -> NDArray[Any]:
    instances = bag.instances
    if odd := sorted(set(bag.names) ^ set(names)):
        raise DataError(f"its features and those of bag '{first}' differ in {listing(odd)}.")
    if instances.shape[1] != width:
        raise DataError(f"it has {instances.shape[1]} features, but bag '{first}' has {width}.")
    if bag.names != names:
        instances = instances[:, pd.Index(bag.names).get_indexer(names)]
    dtype = np.float32 if np.can_cast(instances.dtype, np.float32) else np.float64
    with np.errstate(over="ignore"):
        instances = np.ascontiguousarray(instances, dtype=dtype)
    if not (finite := np.isfinite(instances)).all():
        row, column = np.unravel_index(finite.argmin(), finite.shape)
        value = "NaN" if np.isnan(instances[row, column]) else "infinite"
        feature = f"'{names[column]}'" if names else column + 1
        raise DataError(f"feature {feature} of instance {row + 1} is {value}; mend or remove it.")
    return instances


def _write(path: Path, bags: Iterator[BagFile], dtype: Any, options: ReadOptions) -> dict[str, Any]:
    """Write the array, and give what the index says of it; nothing if `dtype` is too narrow."""
    most, extras = options.max_instances, []
    sizes: list[int] = []
    with path.open("wb") as file:
        for bag in bags:
            if len(bag.instances) and not np.can_cast(bag.instances.dtype, dtype):
                return {}
            if not sizes:
                header, width = bag.header, bag.instances.shape[1]
                _write_header(file, (0, width), dtype)
            sizes.append(len(bag.instances))
            rows: Any = sample_places(sizes[-1], most) if most else slice(None)
            file.write(bag.instances[rows].astype(dtype, copy=False).ravel().data)
            extras.append(pd.DataFrame(bag.extras, index=range(sizes[-1])).iloc[rows])
        file.seek(0)
        _write_header(file, (sum(map(len, extras)), width), dtype)
    table = pd.concat(extras)
    columns = {f"arr_{n}": _storable(values) for n, (_, values) in enumerate(table.items())}
    return {"sizes": sizes, "names": bag.names, "header": header, "extras": list(table), **columns}


def _write_header(file: IO[bytes], shape: tuple[int, int], dtype: Any) -> None:
    """NumPy pads it, so its length does not depend on the number of instances."""
    header = np.lib.format.header_data_from_array_1_0(np.empty(0, dtype))
    np.lib.format.write_array_header_1_0(file, header | {"shape": shape})


def _storable(values: pd.Series) -> NDArray[Any]:
    """Numbers or text, which need no pickle."""
    if values.dtype.kind in "iuf":
        return values.to_numpy()
    texts = values.astype(object).where(values.notna(), "")
    return np.array([v.decode(errors="replace") if isinstance(v, bytes) else str(v) for v in texts])
