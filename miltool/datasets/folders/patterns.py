"""Which files a sheet's rows stand for, by a pattern such as 'h5/{slide_id}.h5'."""

import os
import re
from collections.abc import Iterator
from itertools import chain, product
from pathlib import Path
from typing import NamedTuple

import numpy as np

from miltool.core.bags import Ints
from miltool.core.errors import DataError, flag, listing, suggestion
from miltool.datasets.formats.column import Column, texts
from miltool.datasets.formats.table import Table
from miltool.datasets.membership import Membership
from miltool.datasets.names import bare_id, is_counter, is_evident
from miltool.datasets.options import OUTCOME_OPTIONS, PLACEHOLDER, Options
from miltool.datasets.roles import evident_column

_TRIED = 20  # ids of each column, which rule out most at little cost


class Part(NamedTuple):
    """One file of a bag. `written` is its path as the pattern gives it, and `cells` are the values
    of the columns that it names."""

    bag: str
    row: int
    path: Path
    written: str
    cells: dict[str, str]

    @property
    def exists(self) -> bool:
        return os.path.isfile(self.path)  # noqa: PTH113 (Path's raises on too long a name)


class Pattern:
    """{bag} stands for a bag's id, and the name of any other column for its value."""

    def __init__(self, text: str, folder: Path, sheet: Table) -> None:
        self.text, self.folder, self.sheet = text, folder, sheet
        names = dict.fromkeys(re.findall(PLACEHOLDER, text))
        found = {name: sheet.look_up(name) for name in names if name != "bag"}
        self.columns = {name: column for name, column in found.items() if column}
        self.has_bag = "bag" in names
        self._unknown = [name for name, column in found.items() if not column]
        self._cells = {name: texts(column.ids) for name, column in self.columns.items()}

    def id_column(self, options: Options) -> Column:
        """Find the bags' ids: by the option, by an evident name, or as those that lead to files."""
        if self._unknown and not self.has_bag:  # or else the braces may be the path's
            hint = suggestion(self._unknown[0], ["bag", *(c.name for c in self.sheet.columns)])
            raise DataError(f"there is no column '{self._unknown[0]}' for {flag('files')}. {hint}")
        if (bag := options.roles.bag) is not None:
            if options.is_optional("bag") and not self.sheet.look_up(bag):
                raise DataError(
                    f"the model's bags go by '{bag}', which is no column here. Name the one that "
                    f"has the same meaning with {flag('bag')}."
                )
            return self.sheet.find(bag, "bag")
        evident = evident_column(self.sheet, "bag")
        if evident and not is_counter(evident.name):
            return evident
        if not self.has_bag:
            return max(self.columns.values(), key=lambda column: len(column.ids[1]))
        named = chain(*map(options.columns, (*OUTCOME_OPTIONS, "covariates")), options.outcomes)
        taken = [self.sheet.look_up(name) for name in named]
        free = [c for c in self.sheet.columns if c not in taken and not is_evident(c.name, "label")]
        free = sorted(free, key=lambda column: not column.name) or self.sheet.columns
        return self._leading([c for c in free if self.n_files(c, _TRIED)] or free[:1])

    def n_files(self, ids: Column, most: int | None = None) -> int:
        """Count the files if this column holds the bags' ids, going by at most so many rows."""
        rows = {bag: row for row, bag in enumerate(texts(ids.ids))}
        step = -(-len(rows) // most) if most else 1
        parts = (self._part(bag, rows[bag]) for bag in list(rows)[::step])
        return len({part.path for part in parts if part.exists})

    def parts(self, ids: Column) -> tuple[list[Part], Ints]:
        """List the files bag after bag, and for each row the first one that has its file."""
        members, first_rows = Membership(self.sheet, ids), np.arange(len(self.sheet))
        found: dict[tuple[Path, str], Part] = {}
        for row in members.order.tolist():
            part = self._part(members.ids[members.bag_of_row[row]], row)
            first = found.setdefault((part.path, "" if part.exists else part.bag), part)
            first_rows[row] = first.row
            if first.bag != part.bag:
                raise DataError(
                    f"the bags '{first.bag}' and '{part.bag}' both have the file {part.path} "
                    f"({ids.place(first.row)} and {ids.place(row)}). Mend the sheet, or "
                    f"check {flag('files')} and {flag('bag')}."
                )
        return list(found.values()), first_rows

    def _leading(self, columns: list[Column]) -> Column:
        """Take the column that finds the most files, unless another comes near.

        One with far fewer ids is no rival, nor is a count of rows that is unnamed or finds fewer.
        """
        found = {column: self.n_files(column) for column in columns}
        best = max(found, key=found.__getitem__)
        counts = [[str(row + start) for row in range(len(self.sheet))] for start in (0, 1)]
        bare = {column: [*map(bare_id, texts(column.ids))] for column in columns}
        rivals = [
            column
            for column in columns
            if 2 * found[column] > found[best]
            and len(column.ids[1]) >= 0.8 * len(best.ids[1])
            and bare[column] != bare[best]
            and (bare[column] not in counts or (column.name and found[column] == found[best]))
        ]
        if rivals:
            names = listing(column.name for column in columns if column in (best, *rivals))
            raise DataError(f"any of {names} could name the files; choose with {flag('bag')}.")
        return best

    def _part(self, bag: str, row: int) -> Part:
        """Take the first spelling that leads to a file or, if none does, that of the sheet."""
        first, *others = self._spellings(bag, row)
        return first if first.exists else next((one for one in others if one.exists), first)

    def _spellings(self, bag: str, row: int) -> Iterator[Part]:
        own = {name: cells[row] for name, cells in self._cells.items()}
        given = own | ({"bag": bag} if self.has_bag else {})
        for values in product(*(dict.fromkeys([one, bare_id(one)]) for one in given.values())):
            written = filled(self.text, dict(zip(given, values, strict=True)))
            path = self.folder / os.path.expanduser(written)  # noqa: PTH111 (Path's may raise)
            yield Part(bag, row, path, written, own)


def filled(pattern: str, values: dict[str, str]) -> str:
    return re.sub(PLACEHOLDER, lambda found: values.get(found[1], found[0]), pattern)
