"""MATLAB files: PRTools MIL data sets, separate variables, and cell or struct arrays of bags."""

import io
import struct
import zlib
from collections.abc import Iterator
from typing import Any

import numpy as np

from miltool.core.errors import DataError, MiltoolWarning
from miltool.datasets.formats.cells import made_unique, spell_number
from miltool.datasets.formats.files import File, check_bytes
from miltool.datasets.formats.table import Table
from miltool.datasets.formats.variables import Variables, table_of
from miltool.datasets.options import ReaderOptions

_MATRIX, _COMPRESSED = 14, 15  # types of data elements
_PLAIN = {1, 2, 3, 4, 5, 6, 7, 9, 12, 13, 16, 17, 18}


def detect(file: File) -> bool:
    return file.content.startswith(b"MATLAB ")


def read(file: File, options: ReaderOptions) -> Table:
    from scipy.io import loadmat  # slow to import, and most files are not MATLAB's

    try:
        if file.content.startswith(b"MATLAB 5"):
            order = ">" if file.content[126:128] == b"MI" else "<"
            check_bytes(_unpacked_size(memoryview(file.content)[128:], order))
        everything = loadmat(io.BytesIO(file.content), spmatrix=False)
        stored = {name: value for name, value in everything.items() if name[:2] != "__"}
        for name, value in stored.items():
            if {"data", "nlab", "ident"} <= set(value.dtype.names or ()):
                simple = loadmat(io.BytesIO(file.content), spmatrix=False, simplify_cells=True)
                return table_of(_prtools(simple[name]), options)
        pairs = [pair for name, value in stored.items() for pair in _flattened(name, value)]
        names = made_unique([name for name, _ in pairs], "variables")
        return table_of(dict(zip(names, (value for _, value in pairs), strict=True)), options)
    except (DataError, MiltoolWarning):
        raise
    except NotImplementedError as error:
        raise DataError("this is MATLAB's 7.3 format; save it again with -v7.") from error
    except Exception as error:  # SciPy meets a damaged file with errors of many kinds
        raise DataError(f"this MATLAB file is damaged or laid out otherwise ({error}).") from error


def _unpacked_size(elements: memoryview, order: str) -> int:
    """What the variables say that they hold. An element of no known type would crash SciPy."""
    total = at = 0
    while at + 8 <= len(elements):
        kind, size = struct.unpack_from(f"{order}II", elements, at)
        kind, size = (kind & 0xFFFF, 0) if kind >> 16 else (kind, size)  # small ones fit the tag
        body = elements[at + 8 : at + 8 + size]
        if len(body) < size or kind not in {*_PLAIN, _MATRIX, _COMPRESSED}:
            raise DataError("this MATLAB file is damaged or cut short.")
        if kind == _COMPRESSED:
            total += struct.unpack(f"{order}II", zlib.decompressobj().decompress(body[:4096], 8))[1]
        elif kind == _MATRIX:
            total += _unpacked_size(body, order)
        at += 8 + size + (-size % 8 if kind != _COMPRESSED else 0)
    return total


def _prtools(dataset: dict[str, Any]) -> Variables:
    if not isinstance(dataset["ident"], dict) or "milbag" not in dataset["ident"]:
        raise DataError("the PRTools data set has no bag ids (ident.milbag).")
    names = np.asarray(dataset["lablist"])
    if names.dtype == object and names.ndim == 2:  # several label lists, and a last row about them
        current = int(names[-1, 1]) - 1
        names, numbers = names[current, 0], np.reshape(dataset["nlab"], (-1, len(names) - 1))
        numbers = numbers[:, current]
    else:
        numbers = np.ravel(dataset["nlab"])
    labels = np.array(["", *(str(name).strip() for name in np.ravel(names))])[numbers.astype(int)]
    instances, ids = dataset["data"], np.ravel(dataset["ident"]["milbag"])
    if np.ndim(instances) < 2:  # SciPy has squeezed out a lone row or column
        instances = np.reshape(instances, (len(labels), -1))
    return {"x": instances, "label": labels, "bag": ids.astype(str) if ids.dtype == object else ids}


def _flattened(name: str, value: Any) -> Iterator[tuple[str, Any]]:
    """A struct's fields and a cell array's columns, each as a variable of its own."""
    value = _unwrapped(value)
    if value.dtype.names:
        for field in value.dtype.names:
            yield from _flattened(field, value[field])
    elif value.dtype != object:
        yield name, np.strings.strip(value) if value.dtype.kind == "U" else value
    elif value.ndim == 2 and min(value.shape) > 1:
        for n, cells in enumerate(value.T if value.shape[0] >= value.shape[1] else value, 1):
            yield from _flattened(f"{name}{{{n}}}", cells)
    elif items := [_stacked(_unwrapped(item)) for item in value.ravel()]:
        if all(item.dtype.kind in "OV" for item in items):
            yield from _flattened(name, np.stack([item.ravel() for item in items]))
        elif all(np.prod(item.shape) <= 1 for item in items):
            yield name, np.array([_as_text(item) for item in items])
        else:
            yield name, items


def _unwrapped(value: Any) -> Any:
    while value.dtype == object and value.size == 1:
        value = value.item()
    return value


def _stacked(bag: Any) -> Any:
    """A bag that has a cell for each instance, as a matrix."""
    rows = list(bag.ravel()) if bag.dtype == object else []
    alike = len({(row.shape, row.dtype) for row in rows}) == 1
    is_numeric = alike and rows[0].dtype.kind in "biuf" and rows[0].size == max(rows[0].shape) > 1
    return np.stack([row.ravel() for row in rows]) if is_numeric else bag


def _as_text(item: Any) -> str:
    if item.size and item.dtype.kind != "U":
        return spell_number(float(item.item())).replace("nan", "")
    return "".join(item.ravel())
