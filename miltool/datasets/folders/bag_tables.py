"""One bag's table: its measurements go to the pack's array, and its other columns beside that.

Which of them are features is decided later, as for a table of all bags.
"""

import warnings
from collections.abc import Collection, Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path

import numpy as np

from miltool.core.bags import Floats
from miltool.core.errors import DataError, MiltoolWarning
from miltool.datasets.folders.bag_files import BagFile, holds_arrays
from miltool.datasets.formats import layout
from miltool.datasets.formats.cells import in_order, made_unique
from miltool.datasets.formats.column import Column
from miltool.datasets.formats.files import File, read_bytes
from miltool.datasets.formats.readers import CSV, format_by_suffix, read_file
from miltool.datasets.formats.table import Table
from miltool.datasets.names import axis_of, is_bookkeeping, is_clock
from miltool.datasets.options import ReaderOptions

_COMPARED = 10  # files, whose first lines tell whether those are headers
_DECLARED = ("array", "is_feature", "is_nominal", "is_extra", "is_date", "decimal", "fault")


def holds_text(path: Path) -> bool:
    return not holds_arrays(path) and (format_by_suffix(path) or CSV).is_text


def has_header(
    paths: Sequence[Path], options: ReaderOptions, wanted: Collection[str]
) -> bool | None:
    """`header` may be meant for the sheet alone, so it holds only where the files bear it out."""
    lines = []
    for path in islice(filter(holds_text, paths), _COMPARED):
        with suppress(DataError, StopIteration):
            head = File(read_bytes(path), encoding=options.encoding).head
            lines.append(tuple(next(layout.records(head, layout.find_separator(head)))[1]))
    if len(firsts := set(lines)) != 1:
        are_numbers = all(any(map(layout.is_number, row)) for row in firsts)
        return False if options.header is False and are_numbers else None
    names = [name for name in firsts.pop() if name]
    # Numbers are names if they rise alike in each file, as wavelengths and pandas' own do.
    rise = all(map(layout.is_number, names)) and tuple(names) == in_order({*names})
    are_known = lines[1:] or names[:1] == ["0"] or (wanted and {*wanted} <= {*names})
    return True if options.header or (len(names) > 1 and rise and are_known) else None


def read_table(
    path: Path, options: ReaderOptions, wanted: Collection[str], usual: BagFile | None
) -> BagFile:
    """Columns are spelled and sorted as in the `usual` file. If a model has `wanted` features,
    only those count as measurements."""
    with warnings.catch_warnings(action="ignore", category=MiltoolWarning):  # once for every bag
        table = read_file(path, options)
    _name_columns(table, set(usual.columns if usual else ()))
    aside, measured = usual.others if usual else set(), {}
    for index, column in enumerate(table.columns):
        is_named = options.names(column.name, index) or column.array.casefold() in options.named
        is_wanted = column.name.casefold() in wanted if wanted else _may_be_measured(column)
        is_measured = is_wanted and not is_named and column.name not in aside
        if is_measured and (values := _measurements(column, options)) is not None:
            measured[column.name] = values
    order = {name: at for at, name in enumerate(usual.features if usual else ())}
    features = sorted(measured, key=lambda name: order.get(name, len(order)))
    instances = np.array([measured[name] for name in features]).reshape(len(features), len(table)).T
    extras = {c.name: c.cells for c in table.columns if c.name not in measured}
    declared = {c.name: {name: getattr(c, name) for name in _DECLARED} for c in table.columns}
    return BagFile(instances, extras, features, declared)


def _name_columns(table: Table, usual: Collection[str]) -> None:
    names = [column.name for column in table.columns]
    names = names if table.has_header else [f"f{n}" for n in range(1, len(names) + 1)]
    by_case = {name.casefold(): name for name in sorted({*usual} - {*names})}
    names = [name if name in usual else by_case.pop(name.casefold(), name) for name in names]
    for column, name in zip(table.columns, made_unique(names), strict=True):
        column.name = name


def _may_be_measured(column: Column) -> bool:
    """Go by the name. This only spares the array the columns that are seldom features."""
    name = column.name
    is_other = is_bookkeeping(name) or axis_of(name) or is_clock(name)
    return not column.is_extra and (column.is_feature or not is_other)


def _measurements(column: Column, options: ReaderOptions) -> Floats | None:
    if column.holds_dates or column.holds_words:
        return None
    try:
        return column.finite_numbers()
    except DataError:
        if len(column.ids[1]) > 1 and not any("*" in name for name in options.named):
            raise
        return None  # it describes the bag, as '12%' may, or a pattern may rule it out
