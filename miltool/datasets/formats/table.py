"""The `Table` that every reader returns: named columns with one instance a row.

A table may carry *metadata tables*, whose rows describe whole bags, patients or files. They are
not merged into it; each instance only points at its row in them. The functions here find the
column that a user's option names, in the table itself or in its metadata.

A `Column` has a `name` and its `cells`. Its `array` names the matrix that it came from, if any, and
`is_feature` says that the file's format makes it a feature. The user's option `labels` names a
metadata table to join, and `flag` spells an option as the user would write it.
"""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from miltool.core.bags import Floats, Ints
from miltool.core.errors import DataError, did_you_mean, flag
from miltool.datasets.conditions import Selection
from miltool.datasets.formats.column import Column
from miltool.datasets.names import COORDINATE_ARRAYS

NO_INSTANCES = "no instances"  # a reason for which a bag is excluded


class NoRowsError(DataError):
    """A file has no data. Where each file is one bag, that means an empty bag."""

    def __init__(self, message: str = "there are no rows of data.") -> None:
        super().__init__(message)


@dataclass(eq=False)
class MetadataTable:
    """A metadata table of files, bags or patients, and its link to a table of instances.

    Attributes
    ----------
    table : Table
        The metadata itself.
    rows : array of shape (n_instances,)
        Each instance's row in `table`, or -1 if it has none.
    id_columns : list of Column
        The columns of `table` that link it to the instances.
    first_rows : array of shape (len(table),)
        For each row of `table`, the first row with the same id, as an id may be listed twice.
    """

    table: "Table"
    rows: Ints
    id_columns: list[Column]
    first_rows: Ints

    def take(self, instances: Ints) -> "MetadataTable":
        """Return the link to these instances, with only the rows that describe them, if any do."""
        rows = self.rows[instances]
        is_used = np.isin(self.first_rows, rows)
        kept = np.flatnonzero(is_used | ~is_used.any())  # a table cannot be empty
        new_row = np.full(len(self.table) + 1, -1)  # the last entry is for "no row"
        new_row[kept] = np.arange(len(kept))
        table = self.table.take(kept)
        id_columns = [table.columns[self.table.columns.index(c)] for c in self.id_columns]
        return MetadataTable(table, new_row[rows], id_columns, new_row[self.first_rows[kept]])


@dataclass(eq=False)
class Table:
    """Columns of equal length, and what the file format says about them.

    A reader must give the first two attributes; the others are for formats that know more.

    Attributes
    ----------
    columns : list of Column
    locate : callable
        Maps a row's index to the words that messages use for it, such as "line 7".
    has_header : bool
        Whether the file names its columns. If not, they are called "1", "2" and so on.
    bag, label : Column or None
        The columns that the format itself marks as the bag ids and as the label.
    instance_names : Column or None
        The column by which the format names each instance, such as a cell's barcode.
    bag_weights : array of shape (n_rows,) or None
        The weight of each row's bag.
    label_columns : list of Column
        The labels of a multi-label file, of which the user must choose one.
    absent_bags : tuple of str
        The bags that the header declares, but that the file ends before.
    original_ids : dict
        If repeated bag ids were made unique, each id as it is written, by its new spelling.
    excluded : dict
        By its id, why a bag that the file has or lists is not in the table.
    selection : Selection
        The conditions of the option `where` that chose the table's bags.
    original_rows : array of shape (n_rows,) or None
        If the table has only some of the file's rows, the index that each had among all.
    is_sparse : bool
        Whether a feature that is always 0 may have no column.
    used_options : set of str
        The format-specific options that applied to this file. Giving any other causes a warning.
    metadata : list of MetadataTable
        First that of the option `labels`, if given; then the list of the bags' files, if any.
    joined_on : Column or None
        The data's column on which the table of the option `labels` was joined.
    pack_features : callable or None
        Only set if each bag was read from a file of its own. It takes the chosen features' values
        and returns them as a matrix on disk, or None if it cannot.
    positions, instance_files, file_paths
        Only set if each bag was read from a file of its own. They hold each instance's index in its
        whole bag, if the bags were sampled; each instance's file, if a bag may have several; and
        the path of each file.
    """

    columns: list[Column]
    locate: Callable[[int], str]
    has_header: bool = True
    bag: Column | None = None
    label: Column | None = None
    instance_names: Column | None = None
    bag_weights: Floats | None = None
    label_columns: list[Column] = field(default_factory=list)
    absent_bags: tuple[str, ...] = ()
    original_ids: dict[str, str] = field(default_factory=dict)
    excluded: dict[str, str] = field(default_factory=dict)
    selection: Selection = field(default_factory=Selection)
    original_rows: Ints | None = None
    is_sparse: bool = False
    used_options: set[str] = field(default_factory=set)
    metadata: list[MetadataTable] = field(default_factory=list)
    joined_on: Column | None = None
    pack_features: Callable[[Sequence[Floats]], NDArray[Any] | None] | None = None
    positions: Ints | None = None
    instance_files: Any = None
    file_paths: dict[str, Path] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if not self.columns or not len(self):
            raise NoRowsError
        for column in self.columns:
            column.locate = self.locate  # so that its messages can name a row

    def __len__(self) -> int:
        return len(self.columns[0].cells)

    @property
    def all_columns(self) -> list[Column]:
        """The columns of the metadata tables, and then those of this table."""
        return [*self.metadata_columns, *self.columns]

    @property
    def metadata_columns(self) -> list[Column]:
        """The columns of the metadata tables, except for the key of the join."""
        return [c for m in self.metadata for c in m.table.columns if c not in self._join_keys]

    @property
    def _join_keys(self) -> list[Column]:
        """The metadata's side of the join, which may lack ids that the data's side has."""
        return self.metadata[0].id_columns if self.joined_on else []

    def take(self, rows: Ints) -> "Table":
        """Return a table of these rows, with only the rows of metadata that describe them.

        It is not for a table that was stacked from bags' files, whose list is cut down instead.
        """
        marked = filter(None, [self.bag, self.label, self.joined_on, *self.label_columns])
        taken: dict[Any, Any] = {column: column.take(rows) for column in {*self.columns, *marked}}
        return replace(
            self,
            columns=[taken[column] for column in self.columns],
            locate=lambda row: self.locate(rows[row] if row >= 0 else row),
            bag=taken.get(self.bag),
            label=taken.get(self.label),
            instance_names=taken.get(self.instance_names),
            bag_weights=None if self.bag_weights is None else self.bag_weights[rows],
            label_columns=[taken[column] for column in self.label_columns],
            original_rows=rows,
            metadata=[metadata.take(rows) for metadata in self.metadata],
            joined_on=taken.get(self.joined_on),
        )

    def metadata_of(self, column: Column) -> MetadataTable | None:
        """Return the metadata table that has this column, or None for a column of instances."""
        return next((m for m in self.metadata if column in m.table.columns), None)

    def look_up(self, name: str | int, data_first: bool = False) -> Column | None:
        """Return the column with this name or this number, counted from 1; or None.

        The metadata tables are searched before this table; `data_first` reverses the whole order. A
        string is tried as an exact name, then as a name in another case, and then as a number.
        Among columns of the same name, the key of a join is taken last. Unless `data_first` is set,
        a column that is no feature is preferred to a feature.
        """
        tables = [metadata.table for metadata in self.metadata]
        tables = [self, *reversed(tables)] if data_first else [*tables, self]
        if isinstance(name, str):
            for normalize in (str, str.casefold):
                key = normalize(name.strip())
                matches = [c for table in tables for c in table.columns if normalize(c.name) == key]
                if matches and (not key.isdigit() or all(table.has_header for table in tables)):
                    matches = [c for c in matches if c not in self._join_keys] or matches
                    return min(matches, key=lambda c: c.is_feature and not data_first)
        number = int(name) if re.fullmatch("[0-9]{1,9}", str(name)) else 0
        if self.pack_features and self.columns[0].array:
            tables.remove(self)  # beside files of arrays, a number counts the metadata's columns
        return next((t.columns[number - 1] for t in tables if 1 <= number <= len(t.columns)), None)

    def find(self, name: str | int, option: str, data_first: bool = False) -> Column:
        """Return the column as `look_up` does, or raise an error that names the `option`."""
        if column := self.look_up(name, data_first):
            return column
        hint = f"Give a number from 1 to {len(self.columns)}."
        if self.has_header and not str(name).isdigit():
            hint = did_you_mean(name, [column.name for column in self.all_columns])
        if "," in str(name) and all(map(self.look_up, str(name).split(","))):
            hint = f"For several, give {flag(option)} once for each."
        raise DataError(f"there is no column '{name}' for {flag(option)}. {hint}")

    def name_in_options(self, column: Column) -> str:
        """Return what the user must write for the column: its number, if there is no header."""
        is_numbered = not (self.has_header or self.pack_features) and column in self.columns
        return str(self.columns.index(column) + 1) if is_numbered else column.name

    def find_all(self, name: str | int) -> list[Column]:
        """Return the columns for a column's name, an array's name, or a pattern with *.

        A name in `COORDINATE_ARRAYS`, such as "coords", also stands for the columns x and y.
        """
        if column := self.look_up(name, data_first=True):
            return [column]
        key = str(name).strip().casefold()
        axes = [*filter(None, map(self.look_up, "xy"))] if key in COORDINATE_ARRAYS else []
        pattern = re.sub(r"[?[]", r"[\g<0>]", key)  # only * is special
        return (
            axes
            or [c for c in self.columns if fnmatchcase(c.name.casefold(), pattern)]
            or [c for c in self.columns if key == c.array.casefold()]
            or [c for c in self.metadata_columns if fnmatchcase(c.name.casefold(), pattern)]
        )

    def namesakes(self, column: Column) -> list[Column]:
        """Return this column and those of its name, in any case, in the other tables.

        They come in the order of precedence, with the metadata first. The metadata's key of the
        join has no namesake.
        """
        if column.name.isdigit() or column in self._join_keys:
            return [column]
        key, own_table = column.name.casefold(), self.metadata_of(column)
        same_name = (c for c in self.all_columns if c.name.casefold() == key)
        return [c for c in same_name if c is column or self.metadata_of(c) is not own_table]

    def merge_repeated_rows(self, column: Column) -> Column:
        """Put the value of metadata rows that share an id in the first of them.

        Some of those rows may be blank; two different values are an error. A column that is not
        of the metadata, or whose table repeats no id, is returned as it is.
        """
        metadata, n_rows = self.metadata_of(column), len(column.cells)
        if metadata is None or (metadata.first_rows == np.arange(n_rows)).all():
            return column
        rows = np.flatnonzero(np.isin(metadata.first_rows, metadata.rows))
        codes = column.as_categories.codes  # equal for equal values, and -1 for a missing one
        chosen_rows, conflict = pick_row_per_group(codes, rows, metadata.first_rows[rows], n_rows)
        if conflict:
            first, second = (f"'{column.cells[row]}' ({column.locate(row)})" for row in conflict)
            raise DataError(
                f"'{metadata.id_columns[0].cells[conflict[0]]}' has two rows that differ in "
                f"'{column.name}': {first} and {second}. Mend them, or remove one."
            )
        return column.take(chosen_rows)


def pick_row_per_group(
    codes: Ints, rows: Ints, groups: Ints, n_groups: int
) -> tuple[Ints, tuple[int, int] | None]:
    """Choose the row that gives each group of rows its value, and check that the others agree.

    `codes` has a code for each row of a column, with -1 for a missing value. Only `rows` are
    considered, and `groups` has the group of each of those.

    Returns
    -------
    chosen_rows : array of shape (n_groups,)
        Each group's first row with a value, or else its first row, or -1 if it has no rows.
    conflict : tuple of two int, or None
        Two rows of one group that have different values.
    """
    chosen_rows, has_value = np.full(n_groups, -1), codes[rows] >= 0
    chosen_rows[groups[::-1]] = rows[::-1]  # reversed, as the last assignment counts
    rows, groups = rows[has_value], groups[has_value]
    chosen_rows[groups[::-1]] = rows[::-1]
    conflicts = np.flatnonzero(codes[rows] != codes[chosen_rows[groups]])
    if not conflicts.size:
        return chosen_rows, None
    return chosen_rows, (chosen_rows[groups[conflicts[0]]], rows[conflicts[0]])
