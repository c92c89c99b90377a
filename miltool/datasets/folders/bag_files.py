"""One bag's file: named arrays, or a table."""

import warnings
import zipfile
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from miltool.core.errors import DataError, MiltoolWarning, flag, listing, suggestion
from miltool.datasets.formats.files import check_bytes, check_shape, import_extra, plain_name
from miltool.datasets.formats.parquet import coordinates
from miltool.datasets.formats.readers import read_file
from miltool.datasets.formats.table import CellError, Column, Table, names_of_columns
from miltool.datasets.names import COORDINATE_ARRAYS, EVIDENT, is_bookkeeping, is_evident
from miltool.datasets.options import ReadOptions

_FEATURE_ARRAYS = ("features", "feats", "embeddings", "x")
_WIDEST_EXTRA = 4  # such as a bounding box


@dataclass
class BagFile:
    instances: NDArray[Any]
    names: list[str]  # of the features; empty if the file gives none
    extras: dict[str, NDArray[Any]]  # a value for each instance, such as a coordinate
    header: list[str] = field(default_factory=list)  # of a table, all its columns in their order


def holds_arrays(path: Path) -> bool:
    return path.suffix.lower() in _OPENERS


def holds_text(path: Path) -> bool:
    return not holds_arrays(path) and plain_name(path).suffix.lower() not in (".parquet", ".mat")


def table_options(options: ReadOptions) -> ReadOptions:
    """All that has a say in how a bag's table is read."""
    return ReadOptions(
        array=options.array,
        ignore=options.ignore,
        keep=options.keep,
        instance_truth=options.instance_truth,
        decimal=options.decimal,
        encoding=options.encoding,
    )


def read_bag(path: Path, options: ReadOptions, features: Sequence[str]) -> BagFile:
    """Of a table, take these `features`; without any, its columns of measurements."""
    if not holds_arrays(path):
        return _from_table(path, table_options(options), features)
    try:
        return _from_arrays(_OPENERS[path.suffix.lower()](path), options)
    except DataError:
        raise
    except Exception as error:  # each library meets a bad file with errors of its own
        reason = getattr(error, "strerror", None)
        raise DataError(
            f"it cannot be read: {reason}."
            if reason
            else "it is damaged, or holds Python objects, which are never loaded. "
            "Save it again as plain arrays."
        ) from error


def _npy(path: Path) -> dict[str, Any]:
    return {"features": np.load(path, mmap_mode="r", allow_pickle=False)}


def _npz(path: Path) -> dict[str, Any]:
    with zipfile.ZipFile(path) as archive:
        check_bytes(sum(member.file_size for member in archive.infolist()))
    arrays = {}
    with np.load(path, allow_pickle=False) as stored:
        for name in stored:
            with suppress(ValueError):  # pickled notes beside the features do no harm
                arrays[name] = stored[name]
    return arrays


def _hdf5(path: Path) -> dict[str, Any]:
    h5py = import_extra("h5py", "h5")
    items: dict[str, Any] = {}
    h5py.File(path).visititems(items.__setitem__)  # it closes when its last array is let go
    return {name: item for name, item in items.items() if isinstance(item, h5py.Dataset)}


def _tensors(path: Path) -> dict[str, Any]:
    torch = import_extra("torch", "torch")
    stored = torch.load(path, map_location="cpu", weights_only=True)
    named = stored if isinstance(stored, dict) else {"features": stored}
    return {
        str(name): (value.float() if value.dtype == torch.bfloat16 else value).numpy(force=True)
        for name, value in named.items()
        if isinstance(value, torch.Tensor)
    }


_OPENERS: dict[str, Callable[[Path], dict[str, Any]]] = {
    ".npy": _npy,
    ".npz": _npz,
    ".h5": _hdf5,
    ".hdf5": _hdf5,
    ".pt": _tensors,
    ".pth": _tensors,
}


def _from_arrays(arrays: dict[str, Any], options: ReadOptions) -> BagFile:
    name = options.array or _features_name(arrays)
    if name not in arrays:
        raise DataError(f"it has no array '{name}' ({flag('array')}). {suggestion(name, arrays)}")
    array = arrays.pop(name)
    is_batch_of_one = array.ndim == 3 and len(array) == 1
    shape = array.shape[1:] if is_batch_of_one else array.shape
    if len(shape) != 2 or array.dtype.kind not in "biuf":
        raise DataError(
            f"'{name}' holds {array.dtype} in the shape {shape}, "
            "but a bag is numbers in the shape (instances, features)."
        )
    check_shape(*shape)
    extras: dict[str, NDArray[Any]] = {}
    for other, values in arrays.items():
        if values.shape == shape[:1]:
            extras[other] = np.asarray(values)
        elif values.shape[:-1] == shape[:1] and values.shape[-1] <= _WIDEST_EXTRA:
            names = names_of_columns(other, values.shape[-1])
            extras.update(zip(names, np.asarray(values).T, strict=True))
    return BagFile(np.asarray(array).reshape(shape), [], extras)


def _features_name(arrays: dict[str, Any]) -> str:
    last = {name: name.rpartition("/")[2].lower() for name in arrays}
    matrices = [n for n in arrays if arrays[n].ndim > 1 and last[n] not in COORDINATE_ARRAYS]
    for names in (list(arrays), matrices, [n for n in matrices if last[n] in _FEATURE_ARRAYS]):
        if len(names) == 1:
            return names[0]
    found = listing(arrays) or "no arrays"
    raise DataError(f"it holds {found}; name the features with {flag('array')}.")


def _from_table(path: Path, options: ReadOptions, features: Sequence[str]) -> BagFile:
    with warnings.catch_warnings(action="ignore", category=MiltoolWarning):  # once for every bag
        table = read_file(path, options)
    if not table.has_header:
        for number, column in enumerate(table.columns, 1):
            column.name = f"f{number}"
        table.has_header = True
    by_name = {column.name: column for column in table.columns}
    if missing := [name for name in features if name not in by_name]:
        raise DataError(f"it lacks the features {listing(missing)}.")
    try:
        columns = [by_name[name] for name in features] or _measurements(table, options)
        instances = np.array([column.only_numbers() for column in columns]).T
    except CellError as error:
        raise DataError(f"{table.place(error.row)}{error}") from None
    names = [column.name for column in columns]
    kept = {found.name for wanted in options.keep if (found := table.look_up(wanted))}
    extras = {name: by_name[name].cells for name in by_name.keys() - set(names) | kept if name}
    return BagFile(instances, names, dict(sorted(extras.items())), [c.name for c in table.columns])


def _measurements(table: Table, options: ReadOptions) -> list[Column]:
    named = (*options.ignore, *options.keep, options.instance_truth or "")
    others = {*coordinates(table.columns), *(table.look_up(name) for name in named)}
    columns = [
        column
        for column in table.columns
        if not (column in others or column.is_extra or is_bookkeeping(column.name))
        and not is_evident(column.name, *EVIDENT)
        and column.numbers() is not None
    ]
    if not columns:
        raise DataError("it has no column of numbers to be a feature.")
    return columns
