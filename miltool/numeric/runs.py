"""The sum or the least of each run of a matrix's rows or columns.

NumPy's `reduceat` does the same, but several times slower on runs as short as most bags are.
"""

import numpy as np

from miltool.core.bags import Floats, Ints
from miltool.core.compiling import kernel, read_only

_IS_SUM = {np.add: True, np.minimum: False}


def pool_runs(ufunc: np.ufunc, values: Floats, offsets: Ints, axis: int) -> Floats:
    """A run goes from one offset to the next. They may come from a model file, and are checked."""
    if offsets[0] or offsets[-1] != values.shape[axis] or (offsets[1:] <= offsets[:-1]).any():
        raise ValueError("the runs do not fit the values")
    if ufunc not in _IS_SUM or values.dtype.kind != "f":
        return ufunc.reduceat(values, offsets[:-1], axis=axis)
    shape = (len(values), len(offsets) - 1) if axis else (len(offsets) - 1, values.shape[1])
    pooled, loop = np.empty(shape, values.dtype), _of_columns if axis else _of_rows
    loop(read_only(values), read_only(offsets), _IS_SUM[ufunc], pooled)
    return pooled


@kernel
def _of_rows(values: Floats, offsets: Ints, is_sum: bool, pooled: Floats) -> None:
    for run in range(len(pooled)):
        own, first = pooled[run], values[offsets[run]]
        for at in range(len(own)):
            own[at] = first[at]
        for row in values[offsets[run] + 1 : offsets[run + 1]]:
            for at in range(len(own)):
                own[at] = own[at] + row[at] if is_sum else min(own[at], row[at])


@kernel
def _of_columns(values: Floats, offsets: Ints, is_sum: bool, pooled: Floats) -> None:
    for row in range(len(values)):
        own = values[row]
        for run in range(len(offsets) - 1):
            at, end = np.uint64(offsets[run]), np.uint64(offsets[run + 1])
            total, least = 0.0, own[at]
            while at < end:
                total, least, at = total + own[at], min(least, own[at]), at + np.uint64(1)
            pooled[row, run] = total if is_sum else least
