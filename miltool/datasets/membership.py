"""Which rows make up which bag, and what a column says of whole bags."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from miltool.core.bags import Floats, Ints
from miltool.core.errors import DataError
from miltool.datasets.formats.column import Column
from miltool.datasets.formats.table import Table, agreed

_TOTALS = {"total", "totals", "grand total", "sum", "mean", "average"}


class Membership:
    """The bags in the order in which the rows first show them; a bag's rows may lie apart."""

    def __init__(self, table: Table, column: Column) -> None:
        codes, values = column.ids
        _refuse_totals(table)
        if (codes < 0).any():
            place, cure = column.place(int(codes.argmin())), "delete the row if it is not data"
            raise DataError(f"{place}, column '{column.name}' is empty. Fill it in, or {cure}.")
        sheet = table.sheet_of(column)
        self.table = table
        self.bag_of_row, used = pd.factorize(codes[sheet.rows] if sheet else codes)
        self.ids = tuple(values[code] for code in used)
        self.sizes = np.bincount(self.bag_of_row)
        self.order = np.argsort(self.bag_of_row, kind="stable")  # the rows, bag after bag
        self.starts = np.cumsum(self.sizes) - self.sizes

    @property
    def shows_constancy(self) -> bool:
        """Whether enough bags have several instances to tell which columns have one value a bag."""
        return int(np.count_nonzero(self.sizes > 1)) >= max(2, len(self.sizes) / 10)

    def of_bags(self, column: Column, what: str = "", cure: str = "") -> Column:
        """Give each bag its one value, which some of its rows may leave blank."""
        merged, sheet = self.table.merged(column), self.table.sheet_of(column)
        codes, values = merged.coded
        own = sheet.rows if sheet else codes
        # Only the rows at which the bag or the value changes tell anything.
        at = np.flatnonzero(np.append(True, (np.diff(own) | np.diff(self.bag_of_row)) != 0))
        at = at[own[at] >= 0] if sheet else at
        rows, owners = own[at] if sheet else at, self.bag_of_row[at]
        chosen, clash = agreed(codes, rows, owners, len(self.ids))
        if clash:
            first, second = (f"{values[codes[row]]} ({merged.place(row)})" for row in clash)
            what = what or f"the '{column.name}' values"
            bag = self.ids[owners[rows == clash[0]][0]]
            cure = cure or "A bag can have only one."
            raise DataError(f"bag '{bag}' has {what} {first} and {second}. {cure}")
        return self._naming_bags(merged.take(chosen), np.arange(len(self.ids)))

    def describes(self, column: Column) -> bool:
        """Whether no bag has two values of the column."""
        try:
            self.of_bags(column)
        except DataError:
            return False
        return True

    def firsts(self, column: Column) -> Column:
        """Give each bag the value of its first row, which is quick."""
        sheet, rows = self.table.sheet_of(column), self.order[self.starts]
        return column.take(sheet.rows[rows] if sheet else rows)

    def of_rows(self, column: Column) -> Column:
        """Give a column a row for each instance, and messages that name its bag."""
        return self._naming_bags(self.table.by_instance(column), self.bag_of_row)

    def arrange(self, columns: Sequence[Floats]) -> NDArray[Any]:
        """Gather the instances, bag after bag."""
        if self.table.store and (stored := self.table.store(columns)) is not None:
            return stored
        dtype = np.result_type(np.float32, *{column.dtype for column in columns})
        instances = np.empty((len(self.order), len(columns)), dtype)
        is_sorted = (np.diff(self.bag_of_row) >= 0).all()
        step = max(256, 2**16 // len(columns))  # a block at a time stays in the processor's cache
        for block in (slice(start, start + step) for start in range(0, len(instances), step)):
            rows = block if is_sorted else self.order[block]
            instances[block] = np.array([column[rows] for column in columns]).T
        return instances

    def _naming_bags(self, column: Column, owners: Ints) -> Column:
        return replace(column, place=lambda n: f"bag '{self.ids[owners[n]]}', {column.place(n)}")


def _refuse_totals(table: Table) -> None:
    for column in filter(lambda column: column.is_text, table.columns[:3]):
        last, place = column.cells[-1], table.place(len(table) - 1)
        if last.strip(" :").lower() in _TOTALS and np.count_nonzero(column.cells == last) == 1:
            raise DataError(f"{place} ('{last.strip()}') looks like a row of totals; delete it.")
