"""Makes columns of a dense or sparse matrix of features, which stays unread if it is large.

The columns of a large matrix have `LazyCells` in place of an array. Roles are given and rows are
chosen without a look at them. `datasets/large_matrices.py` then makes the matrix dense on disk, a
block of rows at a time.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import issparse

from miltool.core import limits
from miltool.core.bags import Ints
from miltool.core.errors import DataError
from miltool.datasets.formats.column import Column
from miltool.datasets.formats.files import check_shape
from miltool.datasets.options import ReaderOptions


@dataclass(frozen=True, eq=False)
class Matrix:
    """A matrix with a row for each instance.

    Attributes
    ----------
    name : str
    shape : tuple of two int
    open : callable
        Returns a context with an object whose slices of rows are arrays or sparse matrices.
    path : Path or None
        The file that it lies in, if any.
    """

    name: str
    shape: tuple[int, int]
    open: Callable[[], AbstractContextManager[Any]]
    path: Path | None = None
    _last_columns: dict[int, NDArray[Any]] = field(default_factory=dict)

    def column(self, index: int) -> NDArray[Any]:
        """Return one column. Its neighbours are read too, as a pattern with * may ask for them."""
        if index not in self._last_columns:
            width = max(1, 4 * limits.CHUNK_CELLS // self.shape[0])
            first = index - index % width
            parts = [to_dense(block[:, first : first + width]).T for block in self.blocks()]
            self._last_columns.clear()
            self._last_columns.update(enumerate(np.hstack(parts), first))
        return self._last_columns[index]

    def blocks(self) -> Iterator[Any]:
        """Yield all the rows in order, a few million values at a time, dense or sparse."""
        step = max(1, limits.CHUNK_CELLS // self.shape[1])
        try:
            with self.open() as values:
                for start in range(0, self.shape[0], step):
                    yield checked(values[start : start + step])
        except Exception as error:  # the libraries raise errors of many types for a damaged file
            raise DataError(f"the matrix '{self.name}' is damaged ({error}).") from error


@dataclass(frozen=True, eq=False)
class LazyCells:
    """One column of a large matrix, which NumPy reads only if it is asked for the values.

    `selections` are the arrays of rows that have been taken of it, one after the other. All the
    columns of a table share those arrays.
    """

    matrix: Matrix
    index: int
    selections: tuple[Ints, ...] = ()
    dtype = np.dtype(np.float32)  # half the room of float64, and more digits than measurements have

    @property
    def rows(self) -> Ints:
        """The matrix's row for each cell."""
        rows = np.arange(self.matrix.shape[0])
        for selection in self.selections:
            rows = rows[selection]
        return rows

    def __len__(self) -> int:
        return len(self.selections[-1]) if self.selections else self.matrix.shape[0]

    def take(self, rows: Ints) -> "LazyCells":
        """Return these cells, still unread."""
        return replace(self, selections=(*self.selections, rows))

    def __array__(self, dtype: Any = None, copy: Any = None) -> NDArray[Any]:
        cells = self.matrix.column(self.index)[self.rows].astype(self.dtype)
        return cells.astype(dtype or self.dtype, copy=False)


def feature_columns(matrix: Matrix, names: Sequence[str], options: ReaderOptions) -> list[Column]:
    """Return the matrix's columns as features with these names.

    One bag's file is read whatever its size, and so is a column that an option gives a role.
    """
    n_rows, n_columns = matrix.shape
    is_lazy = n_rows * n_columns > limits.MAX_LOADED_CELLS and not options.is_bags_file
    check_shape(0 if is_lazy else n_rows, n_columns)
    cells: Any
    if is_lazy:
        cells = [LazyCells(matrix, index) for index in range(n_columns)]
        for index, name in enumerate(names):
            if name.casefold() in options.named_columns:
                cells[index] = np.asarray(cells[index])
    else:
        cells = np.hstack([to_dense(block).T for block in matrix.blocks()])
        cells = cells if cells.dtype == np.float32 else cells.astype(float, copy=False)
    return [
        Column(name, values, is_numeric=True, array=matrix.name, is_feature=True)
        for name, values in zip(names, cells, strict=True)
    ]


def checked(values: Any) -> Any:
    """Return the values, but raise ValueError if they are sparse with indices out of bounds.

    SciPy trusts the indices, so a damaged file could crash the process.
    """
    if hasattr(values, "check_format"):
        values.check_format(full_check=True)
    return values


def to_dense(values: Any) -> NDArray[Any]:
    """Return a dense or sparse matrix as an array."""
    return values.toarray() if issparse(values) else np.asarray(values)
