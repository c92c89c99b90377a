"""The sum or the minimum of each segment of consecutive rows or columns of a matrix.

A segment is usually the instances of one bag. NumPy's `reduceat` does the same, but is several
times slower on segments as short as most bags are.
"""

import numpy as np

from miltool.core.bags import Floats, Ints
from miltool.core.compiling import numba_kernel, read_only

_IS_SUM = {np.add: True, np.minimum: False}  # the reductions that have a compiled loop


def pool_segments(ufunc: np.ufunc, values: Floats, offsets: Ints, axis: int) -> Floats:
    """Reduce each segment, from one offset to the next along the axis, by `ufunc`.

    The offsets are checked, as they may come from a model file and the compiled loops
    (`@numba_kernel`) check no bounds. The loops get `read_only` views, so that numba need not
    compile them again for writable arrays.
    """
    if offsets[0] or offsets[-1] != values.shape[axis] or (offsets[1:] <= offsets[:-1]).any():
        raise ValueError("the segments do not fit the values")
    if ufunc not in _IS_SUM or values.dtype.kind != "f":
        return ufunc.reduceat(values, offsets[:-1], axis=axis)
    shape = (len(values), len(offsets) - 1) if axis else (len(offsets) - 1, values.shape[1])
    pooled = np.empty(shape, values.dtype)
    reduce = _reduce_columns if axis else _reduce_rows
    reduce(read_only(values), read_only(offsets), _IS_SUM[ufunc], pooled)
    return pooled


@numba_kernel
def _reduce_rows(values: Floats, offsets: Ints, is_sum: bool, pooled: Floats) -> None:
    """Write the sums or minima to `pooled`, of shape (n_segments, n_columns)."""
    for segment in range(len(pooled)):
        out, first_row = pooled[segment], values[offsets[segment]]
        for j in range(len(out)):
            out[j] = first_row[j]
        for row in values[offsets[segment] + 1 : offsets[segment + 1]]:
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
