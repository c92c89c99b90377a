"""The reader of AnnData, as an .h5ad file or as the object, with a row for each cell.

The features are the matrix `X`, or the entry of `obsm` or `layers` that the option `array` names.
The columns of `obs` can have roles, such as the donor and the label, but are features only on
request. So are narrow entries of `obsm`, such as a UMAP.

anndata opens a file in *backed* mode, in which `X` stays on disk.
"""

import io
import warnings
from collections.abc import Iterator
from contextlib import closing, contextmanager, nullcontext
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
    anndata = files.import_extra("anndata", "anndata")
    with _reading():
        return read_object(anndata.read_h5ad(io.BytesIO(file.content)), options)


def read_in_place(path: Path, options: ReaderOptions) -> Table:
    """Read a file, but leave a large `X` in it."""
    anndata = files.import_extra("anndata", "anndata")
    with _reading(), closing((data := anndata.read_h5ad(path, backed="r")).file):
        return read_object(data, options)


def read_object(data: Any, options: ReaderOptions) -> Table:
    """Convert an AnnData object to a table, whose first column has the names of the cells."""
    if not data.n_obs:
        raise NoRowsError
    name = data.obs.index.name if data.obs.index.name not in (None, *data.obs) else "obs_names"
    cell_names = to_column(str(name), data.obs_names.to_series())
    annotations = [cell_names]
    if len(data.obs.columns):
        annotations += read_frame(data.obs.reset_index(drop=True), options).columns
    features = feature_columns(*_choose_matrix(data, options.array or "X"), options)
    for key, values in data.obsm.items():
        if key != features[0].array and _is_numeric_matrix(values, _MAX_EXTRA_WIDTH):
            annotations += split_matrix(to_dense(values).astype(float), key)
    for column in annotations:
        column.is_feature, column.is_extra = False, True
    return Table(
        [*annotations, *features],
        partial(_locate, cell_names),
        instance_names=cell_names,
        used_options={"array", "decimal"},
    )


def _choose_matrix(data: Any, name: str) -> tuple[Matrix, list[str]]:
    """Return the matrix of this name, and the names of its columns."""
    is_on_disk = name == "X" and data.isbacked and "X" in data.file
    entries = {**data.layers, **data.obsm}
    if name == "X" and (is_on_disk or not data.isbacked):
        entries["X"] = data.X
    if (values := entries.get(name)) is None:
        has_x = "X" in data.file if data.isbacked else data.X is not None
        others = quoted_list(["X"] * has_x + [key for key in entries if key != "X"])
        hint = f"Choose among {others} with {flag('array')}." if others else "It has no other."
        raise DataError(f"it has no array '{name}'. {hint}")
    if not _is_numeric_matrix(values):
        raise DataError(f"'{name}' is not a matrix of numbers; choose with {flag('array')}.")
    if values.shape[0] != data.n_obs:
        raise DataError(f"it is damaged: '{name}' does not have a row for each of its cells.")
    names = data.var_names
    if isinstance(values, pd.DataFrame):
        names, values = values.columns, values.to_numpy(float)
    elif name in data.obsm and name != "X":
        names = [f"{name}{number + 1}" for number in range(values.shape[1])]
    if is_on_disk and not data.is_view:
        path = Path(data.filename).absolute()
        return Matrix(name, values.shape, partial(_open_x, path), path), list(map(str, names))
    return Matrix(name, values.shape, partial(nullcontext, _by_rows(values))), list(map(str, names))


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
def _open_x(path: Path) -> Iterator[Any]:
    """Open a file's `X` alone. It is not kept open, or the user could not write the file again."""
    h5py, anndata_io = (files.import_extra(name, "anndata") for name in ("h5py", "anndata.io"))
    with h5py.File(path) as file:
        x = file["X"]
        yield _by_rows(anndata_io.sparse_dataset(x)) if isinstance(x, h5py.Group) else x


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
