"""A pandas data frame as a table."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd

from miltool.core.errors import DataError, flag, suggestion
from miltool.datasets.formats.table import Column, Table, names_of_columns
from miltool.datasets.names import COORDINATE_ARRAYS
from miltool.datasets.options import ReadOptions


def read_frame(frame: pd.DataFrame, options: ReadOptions) -> Table:
    """Named index levels count as columns, and a column of lists as many."""
    levels = [name for name in frame.index.names if name is not None and name not in frame.columns]
    series = [*frame.items(), *((n, pd.Series(frame.index.get_level_values(n))) for n in levels)]
    lists = [str(name) for name, values in series if _holds_lists(values)]
    if options.array not in lists and "array" in options.optional:
        options = replace(options, array=None)
    if options.array not in (None, *lists):
        raise DataError(
            f"there is no column of lists '{options.array}' for {flag('array')}. "
            + suggestion(options.array, lists)
        )
    columns = []
    for name, values in series:
        is_other = options.array not in (None, name)
        for column in _spread(str(name), values):
            column.decimal = options.decimal or "."
            column.is_extra = is_other or (name in lists and name in COORDINATE_ARRAYS)
            columns.append(column)
    follows = {"decimal"} if any(column.is_text for column in columns) else set()
    return Table(columns, lambda row: f"row {frame.index[row]}", follows=follows)


def column_of(name: str, values: pd.Series) -> Column:
    # A long id has more digits than a float keeps.
    fits = values.dtype.kind in "iu" and not (values.astype(float).abs() >= 2**53).any()
    if values.dtype.kind == "f" or fits:
        dtype = np.float32 if values.dtype == np.float32 else float
        return Column(name, values.to_numpy(dtype=dtype, na_value=np.nan), numeric=True)
    return Column(
        name,
        np.where(values.isna(), "", values.astype(object).map(str)).astype(object),
        is_nominal=isinstance(values.dtype, pd.CategoricalDtype),
        is_date=values.dtype.kind == "M",
    )


def _holds_lists(values: pd.Series) -> bool:
    return values.dtype == object and len(values) > 0 and np.ndim(values.iloc[0]) == 1


def _spread(name: str, values: pd.Series) -> Iterator[Column]:
    if not _holds_lists(values):
        yield column_of(name, values)
        return
    try:
        matrix = np.stack(values.tolist())
        matrix = matrix if matrix.dtype == np.float32 else matrix.astype(float)
    except (TypeError, ValueError):
        raise DataError(f"column '{name}' must hold as many numbers in every row.") from None
    for part, cells in zip(names_of_columns(name, matrix.shape[1]), matrix.T, strict=True):
        yield Column(part, cells, numeric=True)
