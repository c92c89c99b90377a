"""The reader of MATLAB's .mat files, up to version 7.

MIL data comes in many layouts: a PRTools data set, separate variables, or cell or struct arrays
of bags. SciPy loads the file, this module flattens whatever it holds into simple named variables,
and `matlab_variables` works out which of them are the instances, the bag ids and the labels.
A `File` has the bytes of the file as its `content`, and a `Table` has one row for each instance.
"""

import io
import struct
import zlib
from collections.abc import Iterator
from typing import Any

import numpy as np

from miltool.core.errors import DataError, MiltoolWarning
from miltool.datasets.formats.cells import make_unique, number_to_text
from miltool.datasets.formats.files import File, check_bytes
from miltool.datasets.formats.matlab_variables import Variables, variables_to_table
from miltool.datasets.formats.table import Table
from miltool.datasets.options import ReaderOptions

_MI_MATRIX, _MI_COMPRESSED = 14, 15  # codes of data types in the MAT-file format
_DATA_TYPES = {1, 2, 3, 4, 5, 6, 7, 9, 12, 13, _MI_MATRIX, _MI_COMPRESSED, 16, 17, 18}  # all valid


def detect(file: File) -> bool:
    """Return whether the file starts with MATLAB's header."""
    return file.content.startswith(b"MATLAB ")


def read(file: File, options: ReaderOptions) -> Table:
    """Read the file's PRTools data set if it has one, and otherwise all its variables.

    The header has 128 bytes, of which the last two tell the byte order. `check_bytes` raises if the
    data would exceed the limit on its size. The fields "data", "nlab" and "ident" mark a PRTools
    data set. `make_unique` renames repeated names, with a warning about the "variables".
    """
    from scipy.io import loadmat  # slow to import, and most files are not MATLAB's

    try:
        if file.content.startswith(b"MATLAB 5"):
            byte_order = ">" if file.content[126:128] == b"MI" else "<"
            check_bytes(_uncompressed_size(memoryview(file.content)[128:], byte_order))
        loaded = loadmat(io.BytesIO(file.content), spmatrix=False)
        variables = {name: value for name, value in loaded.items() if not name.startswith("__")}
        for name, value in variables.items():
            if {"data", "nlab", "ident"} <= set(value.dtype.names or ()):
                simplified = loadmat(io.BytesIO(file.content), spmatrix=False, simplify_cells=True)
                return variables_to_table(_prtools_variables(simplified[name]), options)
        pairs = [pair for name, value in variables.items() for pair in _flatten(name, value)]
        names = make_unique([name for name, _ in pairs], "variables")
        return variables_to_table(dict(zip(names, (v for _, v in pairs), strict=True)), options)
    except (DataError, MiltoolWarning):
        raise
    except NotImplementedError as error:
        raise DataError("this is MATLAB's 7.3 format; save it again with -v7.") from error
    except Exception as error:  # SciPy raises errors of many types for a damaged file
        raise DataError(f"this MATLAB file is damaged or laid out otherwise ({error}).") from error


def _uncompressed_size(elements: memoryview, byte_order: str) -> int:
    """Return the bytes that the file's compressed elements declare, without unpacking them.

    Each element starts with a tag of its type and size. An unknown type would crash SciPy, and so
    is refused here.
    """
    total = offset = 0
    while offset + 8 <= len(elements):
        data_type, size = struct.unpack_from(f"{byte_order}II", elements, offset)
        if data_type >> 16:  # a small element, whose data fits in its tag
            data_type, size = data_type & 0xFFFF, 0
        body = elements[offset + 8 : offset + 8 + size]
        if len(body) < size or data_type not in _DATA_TYPES:
            raise DataError("this MATLAB file is damaged or cut short.")
        if data_type == _MI_COMPRESSED:
            inner_tag = zlib.decompressobj().decompress(body[:4096], 8)
            total += struct.unpack(f"{byte_order}II", inner_tag)[1]
        elif data_type == _MI_MATRIX:
            total += _uncompressed_size(body, byte_order)
        offset += 8 + size + (0 if data_type == _MI_COMPRESSED else -size % 8)  # padded to 8
    return total


def _prtools_variables(dataset: dict[str, Any]) -> Variables:
    """Return the instances, labels and bag ids of a data set of the PRTools MIL toolbox.

    Its field `nlab` has each instance's number, from 1, in the list of class names `lablist`, or 0
    for no label. With several labellings, the last row of `lablist` says which is the current one.
    """
    if not isinstance(dataset["ident"], dict) or "milbag" not in dataset["ident"]:
        raise DataError("the PRTools data set has no bag ids (ident.milbag).")
    names, codes = np.asarray(dataset["lablist"]), np.ravel(dataset["nlab"])
    if names.dtype == object and names.ndim == 2:  # several label lists, and a last row about them
        current = int(names[-1, 1]) - 1
        names, codes = names[current, 0], codes.reshape(-1, len(names) - 1)[:, current]
    labels = np.array(["", *(str(name).strip() for name in np.ravel(names))])[codes.astype(int)]
    instances, ids = dataset["data"], np.ravel(dataset["ident"]["milbag"])
    if np.ndim(instances) < 2:  # SciPy has squeezed out a lone row or column
        instances = np.reshape(instances, (len(labels), -1))
    return {"x": instances, "label": labels, "bag": ids.astype(str) if ids.dtype == object else ids}


def _flatten(name: str, value: Any) -> Iterator[tuple[str, Any]]:
    """Yield a variable, or each field of a struct and each column of a cell array, with a name.

    A vector of cells becomes an array of strings if each holds a scalar, and else a list.
    """
    value = _unwrap(value)
    if value.dtype.names:
        for field in value.dtype.names:
            yield from _flatten(field, value[field])
    elif value.dtype != object:
        yield name, np.strings.strip(value) if value.dtype.kind == "U" else value
    elif value.ndim == 2 and min(value.shape) > 1:
        for number, cells in enumerate(value.T if value.shape[0] >= value.shape[1] else value, 1):
            yield from _flatten(f"{name}{{{number}}}", cells)
    elif items := [_stack_instances(_unwrap(item)) for item in value.ravel()]:
        if all(item.dtype.kind in "OV" for item in items):  # each is a cell array or a struct
            yield from _flatten(name, np.stack([item.ravel() for item in items]))
        elif all(np.prod(item.shape) <= 1 for item in items):
            yield name, np.array([_scalar_to_text(item) for item in items])
        else:
            yield name, items


def _unwrap(value: Any) -> Any:
    """Return what lies inside any number of 1×1 cell arrays."""
    while value.dtype == object and value.size == 1:
        value = value.item()
    return value


def _stack_instances(bag: Any) -> Any:
    """Return a bag that has a cell for each instance as a matrix, and anything else unchanged."""
    rows = list(bag.ravel()) if bag.dtype == object else []
    are_alike = len({(row.shape, row.dtype) for row in rows}) == 1
    if are_alike and rows[0].dtype.kind in "biuf" and rows[0].size == max(rows[0].shape) > 1:
        return np.stack([row.ravel() for row in rows])
    return bag


def _scalar_to_text(item: Any) -> str:
    """Return a cell's one number or string as text, which is empty for NaN or an empty cell."""
    if item.size and item.dtype.kind != "U":
        return number_to_text(float(item.item())).replace("nan", "")
    return "".join(item.ravel())
