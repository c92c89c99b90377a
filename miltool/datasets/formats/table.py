"""What every reader yields: columns with one instance a row, and the sheets that describe them."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from miltool.core.bags import Floats, Ints
from miltool.core.errors import DataError, flag, suggestion
from miltool.datasets.formats.column import Column
from miltool.datasets.names import COORDINATE_ARRAYS


class NoRowsError(DataError):
    """A file without data, which among files for each bag is an empty bag."""

    def __init__(self, message: str = "there are no rows of data.") -> None:
        super().__init__(message)


@dataclass(eq=False)
class Sheet:
    """A table of files, bags or patients beside one of instances.

    `rows` has each instance's row here, or -1. The `ids` are the columns that tie it to the
    instances. Rows that stand for one thing have the first of them in `first_rows`.
    """

    table: "Table"
    rows: Ints
    ids: list[Column]
    first_rows: Ints


@dataclass(eq=False)
class Table:
    """Columns of equal length. `bag` and `label` are those that the format gives that role."""

    columns: list[Column]
    place: Callable[[int], str]  # where a row is, such as "line 7"
    has_header: bool = True
    bag: Column | None = None
    label: Column | None = None
    weights: Floats | None = None  # each row's bag's
    labels: list[Column] = field(default_factory=list)  # if there are several to choose from
    absent: tuple[str, ...] = ()  # the bags that a header announces, and the file then lacks
    repeated_ids: dict[str, str] = field(default_factory=dict)  # as written, by their new names
    is_sparse: bool = False  # a feature that is always 0 may have no column
    follows: set[str] = field(default_factory=set)  # the options that only some formats have
    sheets: list[Sheet] = field(default_factory=list)  # the second table first
    joined_on: Column | None = None  # the data's side of the join
    # Of a folder: what keeps these features on disk, if it can; and as in a `Dataset`.
    store: Callable[[Sequence[Floats]], NDArray[Any] | None] | None = None
    positions: Ints | None = None
    files: Any = None
    paths: dict[str, Path] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if not self.columns or not len(self):
            raise NoRowsError
        for column in self.columns:
            column.place = self.place

    def __len__(self) -> int:
        return len(self.columns[0].cells)

    @property
    def all_columns(self) -> list[Column]:
        return [*self.sheet_columns, *self.columns]

    @property
    def sheet_columns(self) -> list[Column]:
        return [c for sheet in self.sheets for c in sheet.table.columns if c not in self._keys]

    @property
    def _keys(self) -> list[Column]:
        """The second table's side of the join, which may lack ids that the data's side has."""
        return self.sheets[0].ids if self.joined_on else []

    def sheet_of(self, column: Column) -> Sheet | None:
        return next((sheet for sheet in self.sheets if column in sheet.table.columns), None)

    def look_up(self, wanted: str | int, own_first: bool = False) -> Column | None:
        """Find a column in the sheets or else here.

        Text is a name before it is a number, and an exact name comes before one in another case.
        """
        tables = [sheet.table for sheet in self.sheets]
        tables.insert(0 if own_first else len(tables), self)
        for spell in (str, str.casefold) if isinstance(wanted, str) else ():
            name = spell(str(wanted).strip())
            named = [c for table in tables for c in table.columns if spell(c.name) == name]
            if named and (not name.isdigit() or all(table.has_header for table in tables)):
                return min(named, key=lambda c: (c in self._keys, c.is_feature and not own_first))
        number = int(wanted) if re.fullmatch("[0-9]{1,9}", str(wanted)) else 0
        if self.store and self.columns[0].array:  # a number then counts the sheet's columns
            tables.remove(self)
        return next((t.columns[number - 1] for t in tables if 1 <= number <= len(t.columns)), None)

    def find(self, wanted: str | int, option: str, own_first: bool = False) -> Column:
        """Look up a column that must be there."""
        if column := self.look_up(wanted, own_first):
            return column
        hint = f"Give a number from 1 to {len(self.columns)}."
        if self.has_header and not str(wanted).isdigit():
            hint = suggestion(wanted, [column.name for column in self.all_columns])
        if "," in str(wanted) and all(map(self.look_up, str(wanted).split(","))):
            hint = f"For several, give {flag(option)} once for each."
        raise DataError(f"there is no column '{wanted}' for {flag(option)}. {hint}")

    def option_value(self, column: Column) -> str:
        """Say how an option names the column: by its number, if the file has no header."""
        is_numbered = not (self.has_header or self.store) and column in self.columns
        return str(self.columns.index(column) + 1) if is_numbered else column.name

    def matching(self, wanted: str | int) -> list[Column]:
        """List the columns that a name stands for. It may be an array's, or have * for any text."""
        name = str(wanted).strip().casefold()
        if column := self.look_up(wanted, own_first=True):
            return [column]
        if name in COORDINATE_ARRAYS and (axes := [*filter(None, map(self.look_up, "xy"))]):
            return axes
        pattern = re.sub(r"[?[]", r"[\g<0>]", name)  # only * is special
        own, of_sheets = (
            [c for c in columns if fnmatchcase(c.name.casefold(), pattern)]
            for columns in (self.columns, self.sheet_columns)
        )
        return own or [c for c in self.columns if name == c.array.casefold()] or of_sheets

    def merged(self, column: Column) -> Column:
        """Give each row of a sheet the value that the rows of its id have, or leave blank."""
        sheet = self.sheet_of(column)
        if sheet is None or (sheet.first_rows == np.arange(len(column.cells))).all():
            return column
        rows = np.flatnonzero(np.isin(sheet.first_rows, sheet.rows))
        chosen, clash = agreed(column.coded[0], rows, sheet.first_rows[rows], len(column.cells))
        if clash:
            first, second = (f"'{column.cells[row]}' ({column.place(row)})" for row in clash)
            raise DataError(
                f"'{sheet.ids[0].cells[clash[0]]}' has two rows that differ in '{column.name}': "
                f"{first} and {second}. Mend them, or remove one."
            )
        return column.take(chosen)

    def by_instance(self, column: Column) -> Column:
        """Give a column a row for each instance, if it is a sheet's."""
        sheet = self.sheet_of(column)
        return self.merged(column).take(sheet.rows) if sheet else column


def agreed(
    codes: Ints, rows: Ints, owners: Ints, n_owners: int
) -> tuple[Ints, tuple[int, int] | None]:
    """Of these rows, find each owner's first with a value or else its first, or -1 if it has none.

    Also give two rows of one owner that differ, if there are any.
    """
    chosen, is_known = np.full(n_owners, -1), codes[rows] >= 0
    chosen[owners[::-1]] = rows[::-1]
    rows, owners = rows[is_known], owners[is_known]
    chosen[owners[::-1]] = rows[::-1]
    clashes = np.flatnonzero(codes[rows] != codes[chosen[owners]])
    return chosen, (chosen[owners[clashes[0]]], rows[clashes[0]]) if clashes.size else None
