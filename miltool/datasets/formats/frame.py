"""Converts a pandas data frame to a `Table`, for `from_frame` and for readers built on pandas.

A column's `array` is the name of the column of lists that it was split from. A column that
`is_extra` is a feature only if the user asks for it. A column's `fault` is the error message for
when it is used as a feature. A table's `used_options` are the options that affected its reading.
"""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from miltool.core.errors import flag
from miltool.datasets.formats.column import Column, split_matrix
from miltool.datasets.formats.files import check_header_width
from miltool.datasets.formats.table import Table
from miltool.datasets.options import ReaderOptions


def read_frame(frame: pd.DataFrame, options: ReaderOptions, by_index: bool = False) -> Table:
    """Convert a frame with a row for each instance to a table.

    Named index levels count as columns. A column of lists of numbers is split into a column for
    each position; if the option `array` names such a column, that column alone holds the features.
    Messages count the rows from 1, as in a file, or with `by_index` name them by the frame's index.
    """
    check_header_width([str(name) for name in frame.columns], options)  # refuses too many features
    series = list(frame.items())
    for level, name in enumerate(frame.index.names):
        if name not in (None, *frame):
            series.append((name, pd.Series(frame.index.get_level_values(level))))
    columns = [c for name, values in series for c in _expand_lists(str(name).strip(), values)]
    applied = {"decimal"} if any(column.is_text for column in columns) else set()
    if options.array and any(column.array == options.array for column in columns):
        applied.add("array")
    for column in columns:
        column.decimal = options.decimal or "."  # the decimal mark
        column.is_extra |= "array" in applied and column.array != options.array
    row_names = frame.index if by_index else range(1, len(frame) + 1)
    return Table(columns, lambda row: f"row {row_names[row]}", used_options=applied)


def to_column(name: str, values: pd.Series) -> Column:
    """Return a series of scalars as a column of floats if no digit is lost, and else of text."""
    fits_float = values.dtype.kind in "iu" and not (values.astype(float).abs() >= 2**53).any()
    if values.dtype.kind == "f" or fits_float:
        dtype = np.float32 if values.dtype == np.float32 else float
        return Column(name, values.to_numpy(dtype=dtype, na_value=np.nan), is_numeric=True)
    if isinstance(values.dtype, pd.CategoricalDtype):
        categories = np.array([*map(str, values.cat.categories), ""], object)
        return Column(name, categories[values.cat.codes], is_nominal=True)
    cells = np.where(values.isna(), "", values.astype(object).map(str)).astype(object)
    return Column(name, cells, is_date=values.dtype.kind in "Mm")


def _expand_lists(name: str, values: pd.Series) -> list[Column]:
    """Return one column for a series of scalars, or several for a series of lists of numbers."""
    holds_scalars = values.dtype.kind != "O" or isinstance(values.dtype, pd.StringDtype)
    first: Any = None if holds_scalars else next(iter(values.dropna()), None)
    if not (isinstance(first, list | tuple) or np.ndim(first) == 1):
        return [to_column(name, values)]
    try:
        matrix = np.stack(list(values.to_numpy())).reshape(len(values), len(first))
        return split_matrix(matrix if matrix.dtype == np.float32 else matrix.astype(float), name)
    except (TypeError, ValueError):
        problem = (
            f"column '{name}' must hold as many numbers in every row; if it holds no features, "
            f"leave it out with {flag('ignore', name)}."
        )
        return [replace(to_column(name, values.map(str, "ignore")), array=name, fault=problem)]
