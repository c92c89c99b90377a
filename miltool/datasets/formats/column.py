"""A column of a table, and the three ways to read it: as ids, as categories and as numbers."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import compress
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from miltool.core.bags import Floats, Ints
from miltool.core.errors import DataError, flag
from miltool.core.missing import is_missing_number, missing_among
from miltool.core.spreadsheets import from_cell
from miltool.datasets.formats import cells as spelling
from miltool.datasets.names import COORDINATE_ARRAYS, bare_id, without_fraction

Coded = tuple[Ints, tuple[str, ...]]  # each row's index into the values, or -1; and the values
_SAMPLE = 200  # cells, which tell dates and measurements


@dataclass(eq=False)
class Column:
    """Floats, or text in which an empty cell is missing, and what the file declares about them."""

    name: str
    cells: NDArray[Any]
    numeric: bool | None = None  # None: the file does not say
    categories: tuple[str, ...] | None = None
    array: str = ""  # the matrix that it is a column of
    is_feature: bool = False  # whatever its name suggests
    is_nominal: bool = False  # whatever its cells suggest
    is_extra: bool = False  # it may have a role, but is no feature unless that is asked for
    is_literal: bool = False  # no word or code in it stands for a missing value
    is_date: bool = False
    decimal: str = "."
    fault: str = ""  # why it cannot be a feature
    place: Callable[[int], str] = str  # where a row is, such as "line 7"; its table sets that

    @property
    def is_text(self) -> bool:
        return self.cells.dtype.kind != "f"

    def take(self, rows: Ints) -> "Column":
        """Pick these rows; -1 gives a missing value."""
        cells = self.cells[rows]
        cells[rows < 0] = "" if self.is_text else np.nan
        return replace(self, cells=cells, place=lambda row: self.place(rows[row]))

    def set_missing(self, code: str | None) -> None:
        """Make missing values of the cells with this code. With None, no word stands for one."""
        (codes, values), wanted = self.ids, code and spelling.meaning(code)
        is_code = np.array([*(spelling.meaning(v, self.decimal) == wanted for v in values), False])
        self.cells = np.where(is_code[codes], "" if self.is_text else np.nan, self.cells)
        self.is_literal |= code is None
        for derived in ("ids", "bare_ids", "coded", "holds_words", "_sample"):
            vars(self).pop(derived, None)

    def error(self, row: int | np.integer, problem: str) -> DataError:
        return DataError(f"{self.place(int(row))}, column '{self.name}': {problem}")

    @cached_property
    def ids(self) -> Coded:
        """The cells as they are written. The values are as declared, or as first seen."""
        cells = self.cells.astype(object if self.is_text else float, copy=False)
        starts = np.flatnonzero(np.append(len(cells) > 0, cells[1:] != cells[:-1]))  # of equal runs
        codes, distinct = pd.factorize(cells[starts])
        found = [self._spell(cell) for cell in distinct.tolist()]
        values = self.categories or tuple(filter(None, dict.fromkeys(found)))
        if self.categories and (undeclared := set(found) - {"", *values}):
            code = min(map(found.index, undeclared))
            declared = ",".join(values[:10]) + (",..." if len(values) > 10 else "")
            problem = f"{self.name} value '{found[code]}' is not in {{{declared}}}."
            raise DataError(f"{self.place(starts[(codes == code).argmax()])}: {problem}")
        codes = codes if tuple(found) == values else recoded(codes, found, values)
        return codes.repeat(np.diff(starts, append=len(cells))), values

    @cached_property
    def bare_ids(self) -> tuple[str, ...]:
        """The different ids, without their case and the ending of an image."""
        return tuple(bare_id(one).casefold() for one in self.ids[1])

    @cached_property
    def coded(self) -> Coded:
        """The cells as categories, which are sorted unless they are declared."""
        return self.coded_by(slice(None))

    def coded_by(self, rows: Any, known: Collection[str] = ()) -> Coded:
        """Let these rows decide each category's spelling, and which words stand for a missing
        value. No `known` category does."""
        codes, written = self.ids
        if self.categories is not None:
            return codes, written
        counts = np.bincount(codes[rows] + 1, minlength=len(written) + 1)[1:]
        deciding = {*compress(written, counts)}
        missing = missing_among(deciding)
        if others := set(written) - deciding:
            missing |= missing_among(written) & others
        missing = set() if self.is_literal else missing.difference(known)
        meanings = [spelling.meaning(value, self.decimal) for value in written]
        name_of: dict[str | float, str] = {}
        for code in np.argsort(-counts, kind="stable").tolist():
            if (name := written[code]) not in missing:
                if isinstance(meanings[code], float):  # C4.5's files write "1."
                    name = without_fraction(name.rstrip(".").replace("−", "-"))
                name_of.setdefault(meanings[code], name)
        values = spelling.in_order(name_of.values())
        return recoded(codes, [name_of.get(one, "") for one in meanings], values), values

    def differs_from(self, other: "Column") -> Ints:
        """Find the rows in which both have a value, and not the same."""
        own, theirs = (
            np.array([*(spelling.meaning(v, c.decimal) for v in c.coded[1]), None])[c.coded[0]]
            for c in (self, other)
        )
        return np.flatnonzero(pd.notna(own) & pd.notna(theirs) & (own != theirs))

    def numbers(self) -> Floats:
        """Read the cells as numbers, among which a word is a fault."""
        if not self.is_text:
            return self.cells
        values, unread = spelling.parse_numbers(self.cells, self.decimal)
        if unread.any():
            raise self._not_a_number(int(unread.argmax()))
        return values

    def finite_numbers(self) -> Floats:
        values = self.numbers()
        if (is_infinite := np.isinf(values)).any():
            problem = "the value is infinite; write a number, or ? for missing."
            raise self.error(is_infinite.argmax(), problem)
        return values

    @cached_property
    def holds_words(self) -> bool:
        """Whether it holds categories: it is declared so, or half its values are no quantities."""
        if self.is_nominal or self.numeric is not None or not self.is_text:
            return self.is_nominal or self.numeric is False
        if self._sample and all(map(spelling.is_quantity, self._sample[:20])):
            return False
        values = [value for value in self.ids[1] if not is_missing_number(value)]
        if not values:
            return bool(self.coded[1])  # 'none' throughout is a category
        return not self.has_fractions and 2 * sum(map(spelling.is_quantity, values)) <= len(values)

    @property
    def holds_dates(self) -> bool:
        values = self._sample if self.is_text and not self.numeric else []
        return self.is_date or 2 * sum(map(spelling.is_date, values)) > len(values)

    @property
    def has_fractions(self) -> bool:
        """Whether it holds measurements, and so no ids."""
        meanings = (spelling.meaning(value, self.decimal) for value in self._sample)
        return any(isinstance(number, float) and number % 1 for number in meanings)

    @cached_property
    def _sample(self) -> list[str]:
        """Some of its different values, from all over the column."""
        values = self.take(np.arange(0, len(self.cells), 1 + len(self.cells) // _SAMPLE)).ids[1]
        return [value for value in values if not is_missing_number(value)]

    def _not_a_number(self, row: int) -> DataError:
        cell, other = self.cells[row].strip(), "," if self.decimal == "." else "."
        cure = "Correct it, write ? if it is missing, or delete the row if it is not data."
        if not self.numeric:
            cure += f" For a column of text, use {flag('nominal')} or {flag('ignore')}."
            if other in cell:
                cure = f"Write no thousands separators; if '{other}' is the decimal mark, "
                cure += f"use {flag('decimal', other)}. For categories, use {flag('nominal')}."
        return self.error(row, f"{cell[:60]!r} is not a number. {cure}")

    def _spell(self, cell: str | float) -> str:
        if not isinstance(cell, str):
            return spelling.spell_number(cell)
        return from_cell(cell.strip()) if self.numeric is None else cell


def recoded(codes: Ints, found: Any, values: tuple[str, ...]) -> Ints:
    """Turn indices into `found` into indices into `values`; -1 for what those lack."""
    position = {value: code for code, value in enumerate(values) if value}
    return np.array([*(position.get(value, -1) for value in found), -1])[codes]


def texts(coded: Coded, missing: str = "") -> NDArray[Any]:
    """Give each row its value."""
    codes, values = coded
    return np.array([*values, missing], dtype=object)[codes]


def columns_of(matrix: NDArray[Any], array: str, prefix: str = "") -> list[Column]:
    """Name a matrix's columns by the prefix, or else by the array, and a number."""
    width, prefix = matrix.shape[1], prefix or array
    names = [prefix if width == 1 and prefix == array else f"{prefix}{n + 1}" for n in range(width)]
    is_place = prefix.rpartition("/")[2].lower() in COORDINATE_ARRAYS and width <= 3
    return [
        Column(name, cells, numeric=True, array=array, is_feature=not is_place, is_extra=is_place)
        for name, cells in zip("xyz" if is_place else names, matrix.T, strict=False)
    ]
