"""One bag's file of named arrays, and what any bag's file gives."""

import os
import zipfile
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from miltool.core.errors import DataError, flag, listing, suggestion
from miltool.datasets.formats.column import columns_of
from miltool.datasets.formats.files import check_bytes, check_shape, import_extra
from miltool.datasets.formats.table import NoRowsError
from miltool.datasets.names import COORDINATE_ARRAYS
from miltool.datasets.options import ParseOptions

_FEATURE_ARRAYS = ("features", "feats", "embeddings", "x")
_WIDEST_EXTRA = 4  # such as a bounding box


@dataclass
class BagFile:
    """A file's measurements, and what else it has for each instance, such as a coordinate.

    Of a table, `features` names the measurements, and `columns` has what it declares of each.
    """

    instances: NDArray[Any]
    extras: dict[str, NDArray[Any]]
    features: list[str] = field(default_factory=list)
    columns: dict[str, dict[str, Any]] = field(default_factory=dict)

    @property
    def others(self) -> set[str]:
        """The names of a table's columns that are no measurements."""
        return self.columns.keys() - self.features


def holds_arrays(path: Path) -> bool:
    return path.suffix.lower() in _OPENERS


def index_beside(path: Path) -> Path | None:
    """Find the file in which slideflow keeps the centres of this bag's tiles."""
    if path.suffix.lower() != ".pt":
        return None
    index = path.with_suffix(".index.npz")
    return index if os.path.isfile(index) else None  # noqa: PTH113 (Path's raises on a long name)


def attributes_of(path: Path) -> dict[str, Any]:
    """Give those of an HDF5 file and of its coordinates. Other files have none."""
    if _OPENERS.get(path.suffix.lower()) is not _hdf5:
        return {}
    found: dict[str, Any] = {}

    def gather(name: str, item: Any) -> None:
        if not name or name.rpartition("/")[2].lower() in COORDINATE_ARRAYS:
            for attribute in item.attrs:
                with suppress(OSError, TypeError):  # of a type that h5py cannot read
                    value = item.attrs[attribute]
                    is_bytes = isinstance(value, bytes)
                    found[attribute] = value.decode(errors="replace") if is_bytes else value

    with import_extra("h5py", "h5").File(path) as file:
        gather("", file)
        file.visititems(gather)
    return found


def read_arrays(path: Path, options: ParseOptions) -> BagFile:
    try:
        arrays = _OPENERS[path.suffix.lower()](path)
        if index := index_beside(path):
            arrays.pop("coords", None)
            with suppress(Exception):  # only a heat map needs it, and says so
                arrays["coords"] = _npz(index)["arr_0"]
        return _from_arrays(arrays, options)
    except DataError:
        raise
    except Exception as error:  # each library meets a bad file with errors of its own
        if reason := getattr(error, "strerror", None):
            raise DataError(f"it cannot be read: {reason}.") from error
        problem = "it is damaged, or holds Python objects, which are never loaded"
        raise DataError(f"{problem}. Save it again as plain arrays.") from error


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
    rebuild = np.empty(0).__reduce__()[0]
    numbers = [type(np.dtype(code)) for code in "?" + np.typecodes["AllInteger"] + "efd"]
    of_numpy = [rebuild, (rebuild, "numpy.core.multiarray._reconstruct"), np.ndarray, np.dtype]
    with torch.serialization.safe_globals([*of_numpy, *numbers, bytes]):  # as an empty array has
        stored = torch.load(path, map_location="cpu", weights_only=True)
    named = stored if isinstance(stored, dict) else {"features": stored}
    arrays = {str(name): value for name, value in named.items() if isinstance(value, np.ndarray)}
    return arrays | {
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


def _from_arrays(arrays: dict[str, Any], options: ParseOptions) -> BagFile:
    name = options.array or _features_name(arrays)
    if name not in arrays:
        raise DataError(f"it has no array '{name}' ({flag('array')}). {suggestion(name, arrays)}")
    array = arrays.pop(name)
    shape = _unbatched(array.shape)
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
    for other, values in arrays.items():
        is_batched = array.ndim == 3 and values.shape[:2] == array.shape[:2]
        own = values.shape[1:] if is_batched else _unbatched(values.shape)
        if own == shape[:1]:
            extras[other] = np.asarray(values).ravel()
        elif own[:-1] == shape[:1] and own[-1] <= _WIDEST_EXTRA:
            extras |= {c.name: c.cells for c in columns_of(np.asarray(values).reshape(own), other)}
    instances = np.asarray(array).reshape(shape)
    if not (finite := np.isfinite(instances)).all():
        row, column = np.unravel_index(finite.argmin(), shape)
        value = "NaN" if np.isnan(instances[row, column]) else "infinite"
        place = f"feature {column + 1} of instance {row + 1}"
        raise DataError(f"{place} is {value}; mend or remove it.")
    return BagFile(instances, extras)


def _unbatched(shape: tuple[int, ...]) -> tuple[int, ...]:
    """Some tools save each array as a batch of one."""
    return shape[1:] if len(shape) == 3 and shape[0] == 1 else shape


def _features_name(arrays: dict[str, Any]) -> str:
    last = {name: name.rpartition("/")[2].lower() for name in arrays}
    others = [name for name in arrays if last[name] not in COORDINATE_ARRAYS]
    if arrays and not others:
        raise DataError("it holds coordinates, but no features yet. Extract those first.")
    evident = [name for name in others if last[name] in _FEATURE_ARRAYS]
    matrices = [name for name in others if arrays[name].ndim > 1]
    vectors = [name for name in evident if last[name] != "x"]
    alone = others if len(arrays) == 1 else []
    for names in (alone, [name for name in matrices if name in evident], vectors, matrices):
        if len(names) == 1:
            return names[0]
    found = listing(arrays) or "no arrays"
    raise DataError(f"it holds {found}; name the features with {flag('array')}.")
