"""A pandas data frame as a table."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from miltool.core.errors import flag
from miltool.datasets.formats.column import Column, columns_of
from miltool.datasets.formats.files import check_names
from miltool.datasets.formats.table import Table
from miltool.datasets.options import ReaderOptions


def read_frame(
    frame: pd.DataFrame, options: ReaderOptions, place: Callable[[int], str] | None = None
) -> Table:
    """Named index levels count as columns, and a column of lists as many.

    If `array` names such a column, it alone holds features.
    """
    check_names([str(name) for name in frame.columns], options)
    levels = [(name, n) for n, name in enumerate(frame.index.names) if name not in (None, *frame)]
    series = [*frame.items(), *((m, pd.Series(frame.index.get_level_values(n))) for m, n in levels)]
    columns = [column for name, values in series for column in _columns(str(name).strip(), values)]
    follows = {"decimal"} if any(column.is_text for column in columns) else set()
    if options.array and any(column.array == options.array for column in columns):
        follows.add("array")
    for column in columns:
        column.decimal = options.decimal or "."
        column.is_extra |= "array" in follows and column.array != options.array
    return Table(columns, place or (lambda row: f"row {frame.index[row]}"), follows=follows)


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
        is_date=values.dtype.kind in "Mm",
    )


def _columns(name: str, values: pd.Series) -> list[Column]:
    is_plain = values.dtype.kind != "O" or isinstance(values.dtype, pd.StringDtype)
    first: Any = None if is_plain else next(iter(values.dropna()), None)
    if not (isinstance(first, list | tuple) or np.ndim(first) == 1):
        return [column_of(name, values)]
    try:
        matrix = np.stack(list(values.to_numpy())).reshape(len(values), len(first))
        return columns_of(matrix if matrix.dtype == np.float32 else matrix.astype(float), name)
    except (TypeError, ValueError):
        fault = (
            f"column '{name}' must hold as many numbers in every row; if it holds no features, "
            f"leave it out with {flag('ignore', name)}."
        )
        return [replace(column_of(name, values.map(str, "ignore")), array=name, fault=fault)]
