"""Reads one bag's file of arrays: NumPy's, SciPy's, HDF5 or PyTorch's. No other object is loaded.

`bag_tables` reads a bag's file that is a table, such as a CSV. Both return a `FileContent`.

In pathology a bag is a microscope slide, and its instances are tiles, whose positions may be in an
array with one of the names in `COORDINATE_ARRAYS`. slideflow is a library that writes such files.
`check_bytes` and `check_shape` raise if the data is too large. `import_extra(module, extra)`
imports an optional library, or names the pip extra that installs it. `flag` spells an option as
the user writes it.
"""

import os
import zipfile
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import load_npz

from miltool.core.errors import DataError, did_you_mean, flag, quoted_list
from miltool.datasets.formats.column import split_matrix
from miltool.datasets.formats.files import check_bytes, check_shape, import_extra
from miltool.datasets.formats.matrices import checked, to_dense
from miltool.datasets.formats.table import NoRowsError
from miltool.datasets.names import COORDINATE_ARRAYS
from miltool.datasets.options import ParseOptions

_FEATURE_ARRAYS = ("features", "feats", "embeddings", "x")
_MAX_EXTRA_WIDTH = 4  # the most columns of an extra array that is kept, as a bounding box has


@dataclass
class FileContent:
    """What one bag's file holds.

    Attributes
    ----------
    instances : array of shape (n_instances, n_features)
        The numbers that may be features.
    extras : dict of arrays of shape (n_instances,)
        Whatever else it has for each instance, such as a coordinate, by name.
    features : list of str
        The names of the columns of `instances`. Empty unless the file is a table.
    columns : dict
        For each column of a table, the fields of its `Column` that the file's format declares, such
        as whether it is nominal. Empty unless the file is a table.
    """

    instances: NDArray[Any]
    extras: dict[str, NDArray[Any]]
    features: list[str] = field(default_factory=list)
    columns: dict[str, dict[str, Any]] = field(default_factory=dict)

    @property
    def non_features(self) -> set[str]:
        """The names of a table's columns that are not in `instances`."""
        return self.columns.keys() - self.features


def is_array_file(path: Path) -> bool:
    """Return whether the suffix is that of a file of arrays, and not of a table."""
    return path.suffix.lower() in _OPENERS


def slideflow_index(path: Path) -> Path | None:
    """Return the file in which slideflow keeps the centres of this bag's tiles, if there is one."""
    if path.suffix.lower() != ".pt":
        return None
    index = path.with_suffix(".index.npz")
    return index if os.path.isfile(index) else None  # noqa: PTH113 (Path's raises on a long name)


def hdf5_attributes(path: Path) -> dict[str, Any]:
    """Return the attributes of an HDF5 file and of its coordinates. Other files have none."""
    if _OPENERS.get(path.suffix.lower()) is not _open_hdf5:
        return {}
    attributes: dict[str, Any] = {}

    def add_attributes(name: str, item: Any) -> None:
        if not name or name.rpartition("/")[2].lower() in COORDINATE_ARRAYS:
            for attribute in item.attrs:
                with suppress(OSError, TypeError):  # of a type that h5py cannot read
                    value = item.attrs[attribute]
                    is_bytes = isinstance(value, bytes)
                    attributes[attribute] = value.decode(errors="replace") if is_bytes else value

    with import_extra("h5py", "h5").File(path) as file:
        add_attributes("", file)
        file.visititems(add_attributes)
    return attributes


def read_arrays(path: Path, options: ParseOptions) -> FileContent:
    """Read a file of arrays.

    Raises NoRowsError if it has no instances, and DataError if it is bad.
    """
    try:
        arrays = _OPENERS[path.suffix.lower()](path)
        if index := slideflow_index(path):
            arrays.pop("coords", None)
            with suppress(Exception):  # only a heat map needs them, and it checks for them
                arrays["coords"] = _open_npz(index)["arr_0"]
        return _from_arrays(arrays, options)
    except DataError:
        raise
    except Exception as error:  # each library meets a bad file with errors of its own
        if reason := getattr(error, "strerror", None):
            raise DataError(f"it cannot be read: {reason}.") from error
        problem = "it is damaged, or holds Python objects, which are never loaded"
        raise DataError(f"{problem}. Save it again as plain arrays.") from error


def _open_npy(path: Path) -> dict[str, Any]:
    return {"features": np.load(path, mmap_mode="r", allow_pickle=False)}


def _open_npz(path: Path) -> dict[str, Any]:
    with zipfile.ZipFile(path) as archive:
        check_bytes(sum(member.file_size for member in archive.infolist()))
    arrays = {}
    with np.load(path, allow_pickle=False) as stored:
        for name in stored:
            with suppress(ValueError):  # pickled notes beside the features do no harm
                arrays[name] = stored[name]
    if {"format", "shape", "data"} <= arrays.keys():  # as `scipy.sparse.save_npz` writes
        check_shape(*map(int, np.r_[1, arrays["shape"]][-2:]))
        return {"features": to_dense(checked(load_npz(path)))}
    return arrays


def _open_hdf5(path: Path) -> dict[str, Any]:
    h5py = import_extra("h5py", "h5")
    items: dict[str, Any] = {}
    h5py.File(path).visititems(items.__setitem__)  # it closes when its last array is released
    return {name: item for name, item in items.items() if isinstance(item, h5py.Dataset)}


def _open_torch(path: Path) -> dict[str, Any]:
    """Return the arrays and tensors of a PyTorch file as NumPy arrays, by name.

    Beside tensors, only NumPy's arrays of numbers may be unpickled.
    """
    torch = import_extra("torch", "torch")
    reconstruct = np.empty(0).__reduce__()[0]  # the function by which pickle rebuilds an array
    type_codes = "?" + np.typecodes["AllInteger"] + "efd"  # bool, integers and floats
    dtypes = [type(np.dtype(code)) for code in type_codes]
    numpy1_name = "numpy.core.multiarray._reconstruct"
    allowed = [reconstruct, (reconstruct, numpy1_name), np.ndarray, np.dtype]
    with torch.serialization.safe_globals([*allowed, *dtypes, bytes]):  # bytes, for an empty array
        stored = torch.load(path, map_location="cpu", weights_only=True)
    named = stored if isinstance(stored, dict) else {"features": stored}
    arrays = {str(name): value for name, value in named.items() if isinstance(value, np.ndarray)}
    return arrays | {
        str(name): (value.float() if value.dtype == torch.bfloat16 else value).numpy(force=True)
        for name, value in named.items()
        if isinstance(value, torch.Tensor)
    }


_OPENERS: dict[str, Callable[[Path], dict[str, Any]]] = {
    ".npy": _open_npy,
    ".npz": _open_npz,
    ".h5": _open_hdf5,
    ".hdf5": _open_hdf5,
    ".pt": _open_torch,
    ".pth": _open_torch,
}


def _from_arrays(arrays: dict[str, Any], options: ParseOptions) -> FileContent:
    """Return the array of features, checked, and as extras any others with a row per instance.

    `options.array` is the user's name for the array of features, if any. `split_matrix` gives a
    named column for each column of a matrix.
    """
    name = options.array or _find_feature_array(arrays)
    if name not in arrays:
        raise DataError(f"it has no array '{name}' ({flag('array')}). {did_you_mean(name, arrays)}")
    array = arrays.pop(name)
    shape = _without_batch_axis(array.shape)
    if shape[:1] == (0,):
        raise NoRowsError
    if len(shape) == 1:  # one vector for a whole slide
        shape = (1, *shape)
    if len(shape) != 2 or array.dtype.kind not in "biuf":
        raise DataError(
            f"'{name}' holds {array.dtype} in the shape {shape}, "
            "but a bag is numbers in the shape (instances, features)."
        )
    check_shape(*shape)
    extras: dict[str, NDArray[Any]] = {}
    for extra_name, values in arrays.items():
        is_batched = array.ndim == 3 and values.shape[:2] == array.shape[:2]
        extra_shape = values.shape[1:] if is_batched else _without_batch_axis(values.shape)
        if extra_shape == shape[:1]:
            extras[extra_name] = np.asarray(values).ravel()
        elif extra_shape[:-1] == shape[:1] and extra_shape[-1] <= _MAX_EXTRA_WIDTH:
            columns = split_matrix(np.asarray(values).reshape(extra_shape), extra_name)
            extras |= {column.name: column.cells for column in columns}
    instances = np.asarray(array).reshape(shape)
    finite = np.isfinite(instances)
    if not finite.all():
        row, column = np.unravel_index(finite.argmin(), shape)
        value = "NaN" if np.isnan(instances[row, column]) else "infinite"
        where = f"feature {column + 1} of instance {row + 1}"
        raise DataError(f"{where} is {value}; mend or remove it.")
    return FileContent(instances, extras)


def _without_batch_axis(shape: tuple[int, ...]) -> tuple[int, ...]:
    """Return the shape less a leading axis of length 1, as some tools save a batch of one bag."""
    return shape[1:] if len(shape) == 3 and shape[0] == 1 else shape


def _find_feature_array(arrays: dict[str, Any]) -> str:
    """Return the name of the array of features, or raise if no single one stands out.

    The rules, in order: the only array; the only matrix with a name in `_FEATURE_ARRAYS`; the only
    array with such a name other than "x", which may be a coordinate; the only matrix.
    """
    base_names = {name: name.rpartition("/")[2].lower() for name in arrays}
    candidates = [name for name in arrays if base_names[name] not in COORDINATE_ARRAYS]
    if arrays and not candidates:
        raise DataError("it holds coordinates, but no features yet. Extract those first.")
    standard = [name for name in candidates if base_names[name] in _FEATURE_ARRAYS]
    matrices = [name for name in candidates if arrays[name].ndim > 1]
    standard_but_x = [name for name in standard if base_names[name] != "x"]
    only_array = candidates if len(arrays) == 1 else []
    standard_matrices = [name for name in matrices if name in standard]
    for names in (only_array, standard_matrices, standard_but_x, matrices):
        if len(names) == 1:
            return names[0]
    contents = quoted_list(arrays) or "no arrays"
    raise DataError(f"it holds {contents}; name the features with {flag('array')}.")
