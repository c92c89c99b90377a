"""Reads one bag's file that is a table, such as a CSV with a row for each instance.

Its numeric columns go into the array that all the bags share on disk, and its other columns are
kept separately. Which columns are features is decided later, as for one table of all the bags.

The result is a `FileContent`: the array `instances` with the names of its `features`, the other
columns as `extras`, and in `columns` what the file's format declares of each column. The
*reference* is the content of another bag's file, whose columns this file should match.
`options.named_columns` are the columns that any of the user's options names. A column's `array` is
the name of the matrix that it came from, if any, and `is_extra` says that it is no feature unless
the user asks for it. `is_feature` says that the format makes it a feature, whatever its name, and
`fault` is the error message for using it as one. `as_ids.values` are its distinct cells, as
written. The reference's `non_features` are its columns that stay out of the array.
"""

import warnings
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from pathlib import Path

import numpy as np

from miltool.core.bags import Floats
from miltool.core.errors import DataError, MiltoolWarning
from miltool.datasets.bag_rows import check_no_totals
from miltool.datasets.folders.bag_files import FileContent, is_array_file
from miltool.datasets.formats import layout
from miltool.datasets.formats.cells import make_unique, sort_values
from miltool.datasets.formats.column import Column
from miltool.datasets.formats.files import File, read_bytes
from miltool.datasets.formats.readers import format_by_suffix, read_file
from miltool.datasets.formats.registry import CSV
from miltool.datasets.formats.table import Table
from miltool.datasets.names import axis_of, is_bookkeeping, is_timestamp_name
from miltool.datasets.options import ReaderOptions

_N_FILES_COMPARED = 10  # the files whose first lines are compared, to detect a header
_DECLARED_FIELDS = ("array", "is_feature", "is_nominal", "is_extra", "is_date", "decimal", "fault")


def is_text_file(path: Path) -> bool:
    """Return whether the file is a table in text, as one with an unknown suffix is taken to be."""
    return not is_array_file(path) and (format_by_suffix(path) or CSV).is_text


def has_header(
    paths: Sequence[Path], options: ReaderOptions, model_features: set[str]
) -> bool | None:
    """Return whether the text files begin with a header, or None to let each file's reader decide.

    The option `header` may be meant for the table that lists the files, so it is followed only if
    the files' first lines agree with it. `model_features` are a fitted model's feature names in
    lower case, if any.

    A first line of several numbers is a header if they rise and are the same in each file, as
    wavelengths and pandas' default names are. With only one file, they must also start at 0 or
    include the model's features. A file's `head` is the start of its text, and
    `layout.records` yields each row's line number and cells. `sort_values` sorts numbers by size.
    """
    first_lines = []
    for path in islice(filter(is_text_file, paths), _N_FILES_COMPARED):
        with suppress(DataError, StopIteration):
            head = File(read_bytes(path), encoding=options.encoding).head
            first_lines.append(tuple(next(layout.records(head, layout.find_separator(head)))[1]))
    distinct = set(first_lines)
    if len(distinct) != 1:
        have_numbers = all(any(map(layout.is_number, row)) for row in distinct)
        return False if options.header is False and have_numbers else None
    names = [name for name in distinct.pop() if name]
    are_ascending = all(map(layout.is_number, names)) and tuple(names) == sort_values({*names})
    suits_model = model_features and model_features <= {*names}
    is_confirmed = len(first_lines) > 1 or names[:1] == ["0"] or suits_model
    return True if options.header or (len(names) > 1 and are_ascending and is_confirmed) else None


def read_table(
    path: Path, options: ReaderOptions, model_features: set[str], reference: FileContent | None
) -> FileContent:
    """Read a bag's table, with its columns spelt and ordered as in the `reference` bag's file.

    If there are `model_features`, a fitted model's feature names in lower case, only those columns
    go into `instances`.
    """
    with warnings.catch_warnings(action="ignore", category=MiltoolWarning):  # or each bag warns
        table = read_file(path, replace(options, is_bags_file=True))
    check_no_totals(table)
    _name_columns(table, set(reference.columns if reference else ()))
    excluded, numeric = reference.non_features if reference else set(), {}
    for index, column in enumerate(table.columns):
        name = column.name.casefold()
        if options.is_named(column.name, index) or column.array.casefold() in options.named_columns:
            continue
        is_feature = name in model_features if model_features else _may_be_feature(column)
        is_kept = is_feature and column.name not in excluded
        if is_kept and (values := _numeric_values(column, options)) is not None:
            numeric[column.name] = values
    order = {name: index for index, name in enumerate(reference.features if reference else ())}
    features = sorted(numeric, key=lambda name: order.get(name, len(order)))
    instances = np.array([numeric[name] for name in features]).reshape(len(features), len(table)).T
    extras = {c.name: c.cells for c in table.columns if c.name not in numeric}
    declared = {c.name: {key: getattr(c, key) for key in _DECLARED_FIELDS} for c in table.columns}
    return FileContent(instances, extras, features, declared)


def _name_columns(table: Table, reference: Collection[str]) -> None:
    """Give the columns unique names, in the reference's letter case; f1, f2... if no header."""
    names = [column.name for column in table.columns]
    names = names if table.has_header else [f"f{n}" for n in range(1, len(names) + 1)]
    by_lower = {name.casefold(): name for name in sorted({*reference} - {*names})}
    names = [name if name in reference else by_lower.pop(name.casefold(), name) for name in names]
    for column, name in zip(table.columns, make_unique(names), strict=True):
        column.name = name


def _may_be_feature(column: Column) -> bool:
    """Return whether the column could be a feature, judging by its name and its declarations.

    The answer is not final. It only keeps columns that are seldom features out of the array:
    ids, notes and labels (`is_bookkeeping`), coordinates (`axis_of`) and timestamps.
    """
    name = column.name
    has_other_use = is_bookkeeping(name) or axis_of(name) or is_timestamp_name(name)
    return not column.is_extra and (column.is_feature or not has_other_use)


def _numeric_values(column: Column, options: ReaderOptions) -> Floats | None:
    """Return the column as finite numbers, or None if it holds dates or categories.

    Other text is an error, with two exceptions. A column with a single value may describe the whole
    bag, as '12%' can. And if an option has a wildcard, that option may ignore the column.
    """
    if column.holds_dates or column.is_categorical:
        return None
    try:
        return column.finite_numbers()
    except DataError:
        if len(column.as_ids.values) > 1 and not any("*" in name for name in options.named_columns):
            raise
        return None
