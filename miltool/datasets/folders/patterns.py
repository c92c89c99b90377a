"""Finds the files that the rows of a file list stand for, by a pattern such as 'h5/{slide_id}.h5'.

A *file list* is the user's table with a row for each bag or file, such as a CSV of slide ids and
labels. The pattern is the reading option `files`.

A column's `as_ids` is its cells as they are written, factorised into codes and distinct `values`.
`row_values` turns that back into a string for each row. A table's `look_up` returns a column or
None, whereas `find` raises. `OUTCOME_OPTIONS` are the options that name what is predicted.
`options.columns` gives the columns that an option names, and `flag` spells an option for a message.
"""

import math
import os
import re
from itertools import chain, product
from pathlib import Path
from typing import NamedTuple

import numpy as np

from miltool.core.bags import Ints
from miltool.core.errors import DataError, did_you_mean, flag, quoted_list
from miltool.datasets.bag_rows import BagRows
from miltool.datasets.formats.column import Column, row_values
from miltool.datasets.formats.registry import strip_file_suffix
from miltool.datasets.formats.table import Table
from miltool.datasets.names import is_counter_name, is_standard_name
from miltool.datasets.options import OUTCOME_OPTIONS, PLACEHOLDER, Options
from miltool.datasets.roles import detect_column

_N_TRIAL_IDS = 20  # tried first for each column, which rules out most columns at little cost


class ListedFile(NamedTuple):
    """One file of a bag, which may or may not exist.

    `bag` is the bag's id, and `row` the row of the file list. `as_written` is the path as the
    pattern gives it, before the folder is put in front. `column_values` holds that row's values in
    the columns that the pattern names.
    """

    bag: str
    row: int
    path: Path
    as_written: str
    column_values: dict[str, str]

    @property
    def exists(self) -> bool:
        return os.path.isfile(self.path)  # noqa: PTH113 (Path's raises on too long a name)


class FilePattern:
    """A pattern of paths, relative to `folder`, that is filled in from each row of a file list.

    {bag} stands for a bag's id, and the name of any other column for its value. `columns` holds
    those other columns by their names in the pattern.
    """

    def __init__(self, text: str, folder: Path, file_list: Table) -> None:
        self.text, self.folder, self.file_list = text, folder, file_list
        names = dict.fromkeys(re.findall(PLACEHOLDER, text))  # the names in braces
        by_name = {name: file_list.look_up(name) for name in names if name != "bag"}
        self.columns = {name: column for name, column in by_name.items() if column}
        self.uses_bag_id = "bag" in names
        self._unknown_names = [name for name, column in by_name.items() if not column]
        self._cells = {name: row_values(column.as_ids) for name, column in self.columns.items()}

    def id_column(self, options: Options) -> Column:
        """Return the column of the bags' ids, or raise DataError if it is in doubt.

        It is the first of these that there is:

        - the column that the option `bag` names (`is_optional` says that a model only remembers
          that option from its training);
        - a column that `detect_column` finds by a usual name for bag ids, unless a column of that
          name may just number the rows, as "id" may;
        - if the pattern has no {bag}, the pattern's column with the most distinct values;
        - the column whose values lead to the most files.
        """
        columns, bag = self.file_list.columns, options.roles.bag
        if self._unknown_names and not self.uses_bag_id:  # with {bag}, other braces may be literal
            name = self._unknown_names[0]
            hint = did_you_mean(name, ["bag", *(column.name for column in columns)])
            raise DataError(f"there is no column '{name}' for {flag('files')}. {hint}")
        if bag is not None:
            if options.is_optional("bag") and not self.file_list.look_up(bag):
                raise DataError(
                    f"the model's bags go by '{bag}', which is no column here. Name the one that "
                    f"has the same meaning with {flag('bag')}."
                )
            return self.file_list.find(bag, "bag")  # the option's name is for an error message
        detected = detect_column(self.file_list, "bag")
        if detected and not is_counter_name(detected.name):
            return detected
        if not self.uses_bag_id:
            return max(self.columns.values(), key=lambda column: len(column.as_ids.values))
        with_role = chain(*map(options.columns, (*OUTCOME_OPTIONS, "covariates")), options.outcomes)
        taken = [self.file_list.look_up(name) for name in with_role]
        free = [c for c in columns if c not in taken and not is_standard_name(c.name, "label")]
        candidates = sorted(free, key=lambda c: not c.name) or columns  # the unnamed last
        promising = [column for column in candidates if self.count_files(column, _N_TRIAL_IDS)]
        return self._best_id_column(promising or candidates[:1])

    def count_files(self, ids: Column, max_rows: int | None = None) -> int:
        """Count the files that exist if this column holds the ids, trying at most `max_rows`."""
        rows = {bag: row for row, bag in enumerate(row_values(ids.as_ids))}
        step = math.ceil(len(rows) / max_rows) if max_rows else 1
        files = (self._find_file(bag, rows[bag]) for bag in list(rows)[::step])
        return len({file.path for file in files if file.exists})

    def list_files(self, ids: Column) -> tuple[list[ListedFile], Ints]:
        """Return the files, bag after bag, and for each row the first row that names its file.

        Raises DataError if two bags have the same file, unless that file does not exist.
        """
        bag_rows, first_rows = BagRows(self.file_list, ids), np.arange(len(self.file_list))
        files: dict[tuple[Path, str], ListedFile] = {}
        for row in bag_rows.order.tolist():  # the rows, sorted by bag
            file = self._find_file(bag_rows.ids[bag_rows.bag_of_row[row]], row)
            first = files.setdefault((file.path, "" if file.exists else file.bag), file)
            first_rows[row] = first.row
            if first.bag != file.bag:
                raise DataError(
                    f"the bags '{first.bag}' and '{file.bag}' both have the file {file.path} "
                    f"({ids.locate(first.row)} and {ids.locate(row)}). Mend the sheet, or "
                    f"check {flag('files')} and {flag('bag')}."
                )
        return list(files.values()), first_rows

    def _best_id_column(self, columns: list[Column]) -> Column:
        """Return the column that finds the most files, or raise if a rival finds over half as many.

        A column with far fewer distinct ids is no rival. Nor is a column of row numbers that is
        unnamed or finds fewer files.
        """
        n_found = {column: self.count_files(column) for column in columns}
        best = max(n_found, key=n_found.__getitem__)
        row_numbers = [[str(row + start) for row in range(len(self.file_list))] for start in (0, 1)]
        best_ids, rivals = [*map(strip_file_suffix, row_values(best.as_ids))], []
        for column in columns:
            ids = [*map(strip_file_suffix, row_values(column.as_ids))]
            is_close = 2 * n_found[column] > n_found[best]
            has_enough_ids = len(column.as_ids.values) >= 0.8 * len(best.as_ids.values)
            is_named_tie = column.name and n_found[column] == n_found[best]
            is_credible = ids not in row_numbers or is_named_tie
            if is_close and has_enough_ids and is_credible and ids != best_ids:
                rivals.append(column)
        if rivals:
            names = quoted_list(column.name for column in columns if column in (best, *rivals))
            raise DataError(f"any of {names} could name the files; choose with {flag('bag')}.")
        return best

    def _find_file(self, bag: str, row: int) -> ListedFile:
        """Return a row's file: the first spelling of its path that exists, or else the literal one.

        Each value is tried as it is, and then without any file suffix in it.
        """
        column_values = {name: cells[row] for name, cells in self._cells.items()}
        placeholders = column_values | ({"bag": bag} if self.uses_bag_id else {})
        variants = [dict.fromkeys([v, strip_file_suffix(v)]) for v in placeholders.values()]
        spellings = []
        for values in product(*variants):
            as_written = _fill_placeholders(self.text, dict(zip(placeholders, values, strict=True)))
            path = self.folder / os.path.expanduser(as_written)  # noqa: PTH111 (Path's may raise)
            spellings.append(ListedFile(bag, row, path, as_written, column_values))
            if spellings[-1].exists:
                return spellings[-1]
        return spellings[0]


def _fill_placeholders(pattern: str, values: dict[str, str]) -> str:
    """Return the pattern with each {name} replaced by its value; unknown names stay as they are."""
    return re.sub(PLACEHOLDER, lambda match: values.get(match[1], match[0]), pattern)
