"""Groups a table's rows into bags, and converts columns to one value per bag or per instance.

The main `Table` has a row for each instance. It may be joined to *metadata tables*, whose rows
describe whole bags, patients or files. The methods here take a column of either kind.
`table.metadata_of(column)` is the column's metadata table, or None for a column of the main table;
its `rows` give each instance's row in it, or -1. If a metadata table lists an id twice,
`merge_repeated_rows` puts that id's value in the first of its rows.

A `Column` has `cells`, and `locate`, which turns a row's index into words such as "line 7". Its
`as_ids` (as written) and `as_categories` (as parsed) are each a pair: a code for each row, with -1
for an empty cell, and the distinct values.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from miltool.core.bags import Floats, Ints
from miltool.core.errors import DataError
from miltool.datasets.formats.column import Column
from miltool.datasets.formats.table import Table, pick_row_per_group

_TOTAL_WORDS = {"total", "totals", "grand total", "sum", "mean", "average"}
_STATISTICS = {"sd", "std", "stdev", "se", "sem", "median", "min", "max", "n", "count"}


class BagRows:
    """Which rows of a table make up which bag, by a column of bag ids.

    The bags are numbered in the order of their first rows. A bag's rows need not be adjacent.

    Attributes
    ----------
    table : Table
    id_column : Column
    ids : tuple of n_bags str
    bag_of_row : array of shape (n_rows,)
        Each row's bag.
    sizes : array of shape (n_bags,)
    order : array of shape (n_rows,)
        The rows, sorted by bag.
    starts : array of shape (n_bags,)
        Where each bag starts in `order`.
    """

    def __init__(self, table: Table, id_column: Column) -> None:
        codes, values = id_column.as_ids
        check_no_totals(table)
        if (codes < 0).any():
            cell = f"{id_column.locate(int(codes.argmin()))}, column '{id_column.name}'"
            raise DataError(f"{cell} is empty. Fill it in, or delete the row if it is not data.")
        metadata = table.metadata_of(id_column)
        self.table, self.id_column = table, id_column
        self.bag_of_row, used_codes = pd.factorize(codes[metadata.rows] if metadata else codes)
        self.ids = tuple(values[code] for code in used_codes)
        self.sizes = np.bincount(self.bag_of_row)
        self.order = np.argsort(self.bag_of_row, kind="stable")
        self.starts = np.cumsum(self.sizes) - self.sizes

    @property
    def is_multi_instance(self) -> bool:
        """Whether at least two bags, and a tenth of all, have several instances.

        Only then do the data show which columns are constant within bags.
        """
        return int(np.count_nonzero(self.sizes > 1)) >= max(2, len(self.sizes) / 10)

    def per_bag(self, column: Column, noun: str = "", hint: str = "") -> Column:
        """Return a column with each bag's one value, which some of its rows may leave blank.

        A bag with two values is an error. Its message calls the values `noun`, and ends in `hint`.
        `pick_row_per_group` gives each bag's first row with a value, and any two rows that differ.
        """
        merged, metadata = self.table.merge_repeated_rows(column), self.table.metadata_of(column)
        codes, values = merged.as_categories
        keys = metadata.rows if metadata else codes  # equal keys imply equal values
        # Only the rows at which the bag or the value changes need to be looked at.
        changes = np.flatnonzero(np.append(True, (np.diff(keys) | np.diff(self.bag_of_row)) != 0))
        changes = changes[keys[changes] >= 0] if metadata else changes
        rows, bags = keys[changes] if metadata else changes, self.bag_of_row[changes]
        chosen_rows, conflict = pick_row_per_group(codes, rows, bags, len(self.ids))
        if conflict:
            first, second = (f"{values[codes[row]]} ({merged.locate(row)})" for row in conflict)
            noun, hint = noun or f"the '{column.name}' values", hint or "A bag can have only one."
            bag_id = self.ids[bags[rows == conflict[0]][0]]
            raise DataError(f"bag '{bag_id}' has {noun} {first} and {second}. {hint}")
        return self._add_bag_to_location(merged.take(chosen_rows), np.arange(len(self.ids)))

    def is_bag_level(self, column: Column) -> bool:
        """Return whether no bag has two values of the column."""
        try:
            self.per_bag(column)
        except DataError:
            return False
        return True

    def first_per_bag(self, column: Column) -> Column:
        """Return the value of each bag's first row. Unlike `per_bag`, this checks nothing."""
        metadata, rows = self.table.metadata_of(column), self.order[self.starts]
        return column.take(metadata.rows[rows] if metadata else rows)

    def per_instance(self, column: Column) -> Column:
        """Return a column with a value for each instance, in the order of the table's rows."""
        if metadata := self.table.metadata_of(column):
            column = self.table.merge_repeated_rows(column).take(metadata.rows)
        return self._add_bag_to_location(column, self.bag_of_row)

    def gather_instances(self, features: Sequence[Floats]) -> NDArray[Any]:
        """Stack features of shape (n_rows,) into a matrix whose rows are sorted by bag.

        If each bag came from a file of its own, `table.pack_features` may give that matrix as a
        memory map on disk.
        """
        if self.table.pack_features and (on_disk := self.table.pack_features(features)) is not None:
            return on_disk
        dtype = np.result_type(np.float32, *{feature.dtype for feature in features})
        instances = np.empty((len(self.order), len(features)), dtype)
        is_sorted = (np.diff(self.bag_of_row) >= 0).all()
        step = max(256, 2**16 // len(features))  # a block at a time stays in the processor's cache
        for start in range(0, len(instances), step):
            block = slice(start, start + step)
            rows = block if is_sorted else self.order[block]
            instances[block] = np.array([feature[rows] for feature in features]).T
        return instances

    def _add_bag_to_location(self, column: Column, bags: Ints) -> Column:
        """Make the column's error messages name each row's bag, which `bags` gives."""
        return replace(column, locate=lambda i: f"bag '{self.ids[bags[i]]}', {column.locate(i)}")


def check_no_totals(table: Table) -> None:
    """Raise if the table ends in a spreadsheet's row of totals, which would be read as data.

    Rows of other statistics may follow it. Alone they prove nothing, as SD is also stable disease.
    """
    for column in filter(lambda column: column.is_text, table.columns[:3]):
        row = len(table) - 1
        while row and column.cells[row].strip(" :").lower() in _STATISTICS:
            row -= 1
        last, location = column.cells[row], table.locate(row)
        if last.strip(" :").lower() in _TOTAL_WORDS and np.count_nonzero(column.cells == last) == 1:
            raise DataError(f"{location} ('{last.strip()}') looks like a row of totals; delete it.")
