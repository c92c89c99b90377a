"""The sum or the minimum of each segment of consecutive rows or columns of a matrix.

A segment is usually the instances of one bag. NumPy's `reduceat` does the same, but is several
times slower on segments as short as most bags are.
"""

import numpy as np
from numpy.typing import NDArray

from miltool.core.bags import Floats, Ints
from miltool.core.compiling import numba_kernel, read_only

_IS_SUM: dict[np.ufunc, bool] = {np.add: True, np.minimum: False}  # these have a compiled loop


def pool_segments(ufunc: np.ufunc, values: Floats, offsets: Ints, axis: int) -> Floats:
    """Reduce each segment, from one offset to the next along the axis, by `ufunc`.

    The offsets are checked, as they may come from a model file and the compiled loops
    (`@numba_kernel`) check no bounds. The loops get `read_only` views, so that numba need not
    compile them again for writable arrays.
    """
    _check_offsets(offsets, values.shape[axis])
    if ufunc not in _IS_SUM or values.dtype.kind != "f":
        return ufunc.reduceat(values, offsets[:-1], axis=axis)
    shape = (len(values), len(offsets) - 1) if axis else (len(offsets) - 1, values.shape[1])
    pooled = np.empty(shape, values.dtype)
    reduce = _reduce_columns if axis else _reduce_rows
    reduce(read_only(values), read_only(offsets), _IS_SUM[ufunc], pooled)
    return pooled


def pool_taken_columns(ufunc: np.ufunc, values: Floats, columns: Ints, offsets: Ints) -> Floats:
    """Return the sums or minima of the segments of `values[:, columns]`, without making that."""
    _check_offsets(offsets, len(columns))
    if columns.min() < 0 or columns.max() >= values.shape[1]:
        raise ValueError("the segments do not fit the values")
    pooled = np.empty((len(values), len(offsets) - 1), values.dtype)
    indices = read_only(columns.astype(np.uint32))
    _reduce_taken(read_only(values), indices, read_only(offsets), _IS_SUM[ufunc], pooled)
    return pooled


def _check_offsets(offsets: Ints, length: int) -> None:
    """Raise unless the offsets rise from 0 to `length`."""
    if offsets[0] or offsets[-1] != length or (offsets[1:] <= offsets[:-1]).any():
        raise ValueError("the segments do not fit the values")


@numba_kernel
def _reduce_rows(values: Floats, offsets: Ints, is_sum: bool, pooled: Floats) -> None:
    """Write the sums or minima to `pooled`, of shape (n_segments, n_columns)."""
    for segment in range(len(pooled)):
        out, first_row = pooled[segment], values[offsets[segment]]
        for j in range(len(out)):
            out[j] = first_row[j]
        for i in range(offsets[segment] + 1, offsets[segment + 1]):
            row = values[i]  # indexed, as numba vectorises no loop over a row that it iterated to
            for j in range(len(out)):
                out[j] = out[j] + row[j] if is_sum else min(out[j], row[j])


@numba_kernel
def _reduce_columns(values: Floats, offsets: Ints, is_sum: bool, pooled: Floats) -> None:
    """Write the sums or minima to `pooled`, of shape (n_rows, n_segments).

    The index is unsigned, which spares numba its test for a negative index at every value.
    """
    for row in range(len(values)):
        row_values = values[row]
        for segment in range(len(offsets) - 1):
            j, end = np.uint64(offsets[segment]), np.uint64(offsets[segment + 1])
            total, minimum = 0.0, row_values[j]
            while j < end:
                total, minimum = total + row_values[j], min(minimum, row_values[j])
                j += np.uint64(1)
            pooled[row, segment] = total if is_sum else minimum


@numba_kernel
def _reduce_taken(
    values: Floats, columns: NDArray[np.uint32], offsets: Ints, is_sum: bool, pooled: Floats
) -> None:
    """Do as `_reduce_columns` for `values[:, columns]`."""
    for row in range(len(values)):
        row_values = values[row]
        for segment in range(len(offsets) - 1):
            j, end = np.uint64(offsets[segment]), np.uint64(offsets[segment + 1])
            total, minimum = 0.0, row_values[columns[j]]
            while j < end:
                value, j = row_values[columns[j]], j + np.uint64(1)
                total, minimum = total + value, min(minimum, value)
            pooled[row, segment] = total if is_sum else minimum
