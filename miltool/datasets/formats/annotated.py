"""The reader of AnnData, as an .h5ad file or as the object, with a row for each cell.

The features are the matrix `X`, or the entry of `obsm` or `layers` that the option `array` names.
The columns of `obs` can have roles, such as the donor and the label, but are features only on
request. So are narrow entries of `obsm`, such as a UMAP.
"""

import io
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from functools import partial
from pathlib import Path
from typing import Any, Protocol, runtime_checkable

import pandas as pd
from scipy.sparse import issparse

from miltool.core.errors import DataError, flag, quoted_list
from miltool.datasets.formats import files
from miltool.datasets.formats.column import Column, split_matrix
from miltool.datasets.formats.frame import read_frame, to_column
from miltool.datasets.formats.matrices import Matrix, checked, feature_columns, to_dense
from miltool.datasets.formats.table import NoRowsError, Table
from miltool.datasets.options import ReaderOptions

_MAX_EXTRA_WIDTH = 4  # the most columns of an entry of `obsm` that can be kept, as coordinates


@runtime_checkable
class AnnDataLike(Protocol):
    """The attributes by which an AnnData object is known, so that anndata need not be imported."""

    obs: Any
    obsm: Any
    var_names: Any


def read(file: files.File, options: ReaderOptions) -> Table:
    """Read the content of a file that was compressed."""
    return _read_hdf5(io.BytesIO(file.content), options)


def read_in_place(path: Path, options: ReaderOptions) -> Table:
    """Read a file, but leave a large matrix in it."""
    return _read_hdf5(path.absolute(), options)


def read_object(data: Any, options: ReaderOptions) -> Table:
    """Convert an AnnData object to a table, whose first column has the names of the cells."""
    name = options.array or "X"
    has_x = "X" in data.file if data.isbacked else data.X is not None
    _check_has_array(name, ["X"] * has_x + [*filter(None, data.layers), *data.obsm])
    if name == "X" or name not in data.obsm:
        values, names = data.X if name == "X" else data.layers[name], list(data.var_names)
    elif isinstance(values := data.obsm[name], pd.DataFrame):
        values, names = values.to_numpy(), list(values.columns)
    else:
        names = [f"{name}{number + 1}" for number in range(values.shape[-1])]
    _check_matrix(name, values, data)
    matrix = Matrix(name, values.shape, partial(nullcontext, _by_rows(values)))
    return _to_table(data, matrix, names, options)


def _read_hdf5(source: Path | io.BytesIO, options: ReaderOptions) -> Table:
    """Read only the parts of a file that are needed, as its layers and graphs may be large."""
    anndata, h5py = (files.import_extra(module, "anndata") for module in ("anndata", "h5py"))
    name, read_part = options.array or "X", anndata.io.read_elem
    with _reading(), h5py.File(source) as file:
        if isinstance(file["obs"], h5py.Dataset):  # before anndata 0.7, the parts had no types
            return read_object(anndata.read_h5ad(source), options)
        stored = file.get("obsm", {})
        _check_has_array(name, ["X"] * ("X" in file) + [*file.get("layers", ()), *stored])
        is_narrow = {k: getattr(v, "shape", [0])[-1] <= _MAX_EXTRA_WIDTH for k, v in stored.items()}
        obsm = {key: read_part(stored[key]) for key in stored if key == name or is_narrow[key]}
        data = anndata.AnnData(obs=read_part(file["obs"]), var=read_part(file["var"]), obsm=obsm)
        if name != "X" and name in obsm:
            return read_object(data, options)
        open_matrix = partial(_open_matrix, source, "X" if name == "X" else f"layers/{name}")
        with open_matrix(as_stored=True) as values:
            _check_matrix(name, values, data)
            matrix = Matrix(
                name, values.shape, open_matrix, source if isinstance(source, Path) else None
            )
        return _to_table(data, matrix, list(data.var_names), options)


def _to_table(data: Any, matrix: Matrix, names: list[Any], options: ReaderOptions) -> Table:
    """Return the cells' names, `obs`, the narrow entries of `obsm`, and the matrix's columns."""
    name = data.obs.index.name if data.obs.index.name not in (None, *data.obs) else "obs_names"
    cell_names = to_column(str(name), data.obs_names.to_series())
    annotations = [cell_names]
    if len(data.obs.columns):
        annotations += read_frame(data.obs.reset_index(drop=True), options).columns
    for key, values in data.obsm.items():
        if key != matrix.name and _is_numeric_matrix(values, _MAX_EXTRA_WIDTH):
            annotations += split_matrix(to_dense(checked(values)).astype(float), key)
    for column in annotations:
        column.is_feature, column.is_extra = False, True
    return Table(
        [*annotations, *feature_columns(matrix, list(map(str, names)), options)],
        partial(_locate, cell_names),
        instance_names=cell_names,
        used_options={"array", "decimal"},
    )


def _check_has_array(name: str, available: list[str]) -> None:
    if name not in available:
        hint = f" Choose among {quoted_list(available)} with {flag('array')}." if available else ""
        raise DataError(f"it has no array '{name}'.{hint}")


def _check_matrix(name: str, values: Any, data: Any) -> None:
    """Raise unless the values are numbers with a row for each of the data's cells."""
    if not data.n_obs:
        raise NoRowsError
    if not _is_numeric_matrix(values):
        raise DataError(f"'{name}' is not a matrix of numbers; choose with {flag('array')}.")
    if values.shape[0] != data.n_obs:
        raise DataError(f"it is damaged: '{name}' does not have a row for each of its cells.")


def _is_numeric_matrix(values: Any, max_width: float = float("inf")) -> bool:
    dtypes = values.dtypes if isinstance(values, pd.DataFrame) else [getattr(values, "dtype", None)]
    is_numeric = all(getattr(dtype, "kind", "O") in "biuf" for dtype in dtypes)
    return is_numeric and len(values.shape) == 2 and 0 < values.shape[1] <= max_width


def _by_rows(values: Any) -> Any:
    """Return a matrix in a form whose rows are quick to slice, which a CSC matrix's are not."""
    if getattr(values, "format", "csr") == "csr":
        return values
    return checked(values if issparse(values) else values.to_memory()).tocsr()


@contextmanager
def _open_matrix(source: Path | io.BytesIO, key: str, as_stored: bool = False) -> Iterator[Any]:
    """Open one matrix of a file. It is not kept open, or the user could not write the file."""
    anndata, h5py = (files.import_extra(module, "anndata") for module in ("anndata", "h5py"))
    with h5py.File(source) as file:
        values = file[key]
        values = anndata.io.sparse_dataset(values) if isinstance(values, h5py.Group) else values
        yield values if as_stored else _by_rows(values)


@contextmanager
def _reading() -> Iterator[None]:
    """Turn anndata's errors into one for the user, and silence its advice on old files."""
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    except DataError:
        raise
    except Exception as error:  # anndata and HDF5 raise errors of many types for a damaged file
        reason = str(error).partition("\n")[0]
        raise DataError(f"this is no AnnData file, or it is damaged ({reason}).") from error


def _locate(cell_names: Column, row: int) -> str:
    return f"cell {cell_names.cells[row]}"
