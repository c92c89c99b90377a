"""One column of a table that has been read, before it is known what the column is for.

Its cells are kept as the file has them. They can then be read in three ways: as ids, where 007
and 7 differ; as categories, where 1, 1.0 and +1 are the same; and as numbers.

`parse_cell` gives a cell's *canonical* form, which ignores its spelling: a float, or else text. A
*quantity* is a number, even if it has a unit or the like. `flag` spells an option for a message.
"""

from collections.abc import Callable, Collection
from dataclasses import dataclass, fields, replace
from functools import cached_property
from itertools import compress, filterfalse
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from miltool.core.bags import Floats, Ints, Mask
from miltool.core.errors import DataError, flag
from miltool.core.missing import is_missing_numeric_cell, missing_categories
from miltool.core.spreadsheets import from_cell  # drops the ' that guards text in spreadsheets
from miltool.datasets.formats import cells as cell_text
from miltool.datasets.formats.cells import parse_cell
from miltool.datasets.formats.registry import strip_file_suffix
from miltool.datasets.names import COORDINATE_ARRAYS, strip_zero_fraction

_SAMPLE_SIZE = 200  # the number of cells from which dates and quantities are recognised
_BOOLEANS: dict[str | float, float] = {"false": 0.0, "true": 1.0}


class Factorized(NamedTuple):
    """A column's distinct `values`, and in `codes` each row's index into them, or -1 if missing."""

    codes: Ints
    values: tuple[str, ...]


@dataclass(eq=False)
class Column:
    """A column's cells, and what its file or an option declares about them.

    Attributes
    ----------
    name : str
    cells : array of shape (n_rows,)
        Floats, of which NaN is missing; or strings, of which the empty one is missing. A feature
        from a large matrix has `LazyCells` instead.
    is_numeric : bool or None
        Whether the file declares it to hold numbers; None if the file declares no types.
    categories : tuple of str or None
        The values that the file declares, in their order, as an ARFF header does.
    array : str
        The name of the matrix that it is a column of, if any.
    is_feature : bool
        Whether the format makes it a feature, whatever its name suggests.
    is_nominal : bool
        Whether it holds categories, whatever its cells look like.
    is_extra : bool
        Whether it becomes a feature only if the user asks. It may still have a role, such as label.
    is_verbatim : bool
        Whether all values are real, so that no word such as "NA" stands for a missing one.
    is_date : bool
        Whether the file declares it to hold dates.
    decimal : str
        The decimal mark of numbers that are written as text.
    fault : str
        The message of the error to raise if the column is used as a feature, or '' if it may be.
    locate : callable
        Maps a row's index to the words that messages use for it. Its `Table` sets this.
    """

    name: str
    cells: NDArray[Any]
    is_numeric: bool | None = None
    categories: tuple[str, ...] | None = None
    array: str = ""
    is_feature: bool = False
    is_nominal: bool = False
    is_extra: bool = False
    is_verbatim: bool = False
    is_date: bool = False
    decimal: str = "."
    fault: str = ""
    locate: Callable[[int], str] = str

    @property
    def is_text(self) -> bool:
        """Whether the cells are stored as strings. They may still spell numbers."""
        return self.cells.dtype.kind != "f"

    def take(self, rows: Ints) -> "Column":
        """Return a column of these rows, where -1 gives a missing value."""
        cells = self.cells.take(rows)
        if isinstance(cells, np.ndarray):  # and not the unread cells of a large matrix
            cells[rows < 0] = "" if self.is_text else np.nan
        return replace(self, cells=cells, locate=lambda row: self.locate(rows[row]))

    def set_missing(self, missing_code: str | None) -> None:
        """Blank the cells that hold a code such as 999. None sets `is_verbatim` instead.

        The cached readings of the cells are discarded.
        """
        codes, values = self.as_ids
        marker = missing_code and parse_cell(missing_code)
        is_missing = np.array([*(parse_cell(v, self.decimal) == marker for v in values), False])
        self.cells = np.where(is_missing[codes], "" if self.is_text else np.nan, self.cells)
        self.is_verbatim |= missing_code is None
        for cached in vars(self).keys() - {field.name for field in fields(self)}:
            delattr(self, cached)

    def error(self, row: int | np.integer, problem: str) -> DataError:
        """Return an error that says where the cell with this problem is."""
        return DataError(f"{self.locate(int(row))}, column '{self.name}': {problem}")

    @cached_property
    def as_ids(self) -> Factorized:
        """The cells as they are written. Values come in the declared order, or as first seen."""
        cells = np.asarray(self.cells, object if self.is_text else float)
        # Ids come in long runs of equal cells, so only the first of each run is hashed.
        starts = np.flatnonzero(np.append(len(cells) > 0, cells[1:] != cells[:-1]))
        codes, distinct = pd.factorize(cells[starts])
        written = [self._cell_to_text(cell) for cell in distinct.tolist()]
        values = self.categories or tuple(filter(None, dict.fromkeys(written)))
        if self.categories and (undeclared := set(written) - {"", *values}):
            code = min(map(written.index, undeclared))
            declared = ",".join(values[:10]) + (",..." if len(values) > 10 else "")
            problem = f"{self.name} value '{written[code]}' is not in {{{declared}}}."
            raise DataError(f"{self.locate(starts[(codes == code).argmax()])}: {problem}")
        codes = codes if tuple(written) == values else recode(codes, written, values)
        return Factorized(codes.repeat(np.diff(starts, append=len(cells))), values)

    @cached_property
    def normalized_ids(self) -> tuple[str, ...]:
        """The distinct ids in lower case, without a file's suffix such as .svs."""
        return tuple(strip_file_suffix(value).casefold() for value in self.as_ids.values)

    @cached_property
    def as_categories(self) -> Factorized:
        """The cells as categories, which are sorted unless the file declares their order."""
        return self.categorize(slice(None))

    def categorize(self, training_rows: Any, known: Collection[str] = ()) -> Factorized:
        """Read the cells as categories, merging spellings such as 1 and 1.0, or yes and Yes.

        Only the `training_rows` (a mask or a slice) decide which spelling names a category, and
        which of their words stand for a missing value. A `known` category is never missing.
        `missing_categories` picks such words from a set of values, and `strip_zero_fraction` turns
        7.0 into 7.
        """
        if self.categories is not None:
            return self.as_ids
        codes, written = self.as_ids
        counts = np.bincount(codes[training_rows] + 1, minlength=len(written) + 1)[1:]
        in_training = set(compress(written, counts))
        missing = missing_categories(in_training)
        if unseen := set(written) - in_training:
            missing |= missing_categories(written) & unseen
        missing = set() if self.is_verbatim else missing.difference(known)
        canonical = [parse_cell(value, self.decimal) for value in written]
        name_of: dict[str | float, str] = {}
        for code in np.argsort(-counts, kind="stable").tolist():  # the commonest spelling wins
            if (name := written[code]) not in missing:
                if isinstance(canonical[code], float):  # C4.5's files write "1."
                    name = strip_zero_fraction(name.rstrip(".").replace("−", "-"))
                name_of.setdefault(canonical[code], name)
        values = cell_text.sort_values(name_of.values())
        return Factorized(recode(codes, [name_of.get(v, "") for v in canonical], values), values)

    def differs_from(self, other: "Column") -> Mask:
        """Mark the rows in which both columns have a value, but not the same one.

        Fractions may differ by the rounding of single precision. True and False equal 1 and 0.
        """
        left, right = self._canonical_cells(), other._canonical_cells()
        a, b = (pd.to_numeric(cells, errors="coerce").astype(float) for cells in (left, right))
        is_rounded = np.isclose(a, b, rtol=1e-6, atol=0) & ((a % 1 != 0) | (b % 1 != 0))
        return pd.notna(left) & pd.notna(right) & (left != right) & ~is_rounded

    def numbers(self) -> Floats:
        """Read the cells as floats. Raise at a word, unless it stands for a missing value."""
        if not self.is_text:
            return self.cells
        values, is_invalid = cell_text.parse_numbers(self.cells, self.decimal)
        if is_invalid.any():
            raise self._not_a_number_error(int(is_invalid.argmax()))
        return values

    def finite_numbers(self) -> Floats:
        """Read the cells as floats, and raise at an infinite one. NaN is allowed."""
        values = np.asarray(self.numbers())
        if (is_infinite := np.isinf(values)).any():
            problem = "the value is infinite; write a number, or ? for missing."
            raise self.error(is_infinite.argmax(), problem)
        return values

    @cached_property
    def is_categorical(self) -> bool:
        """Whether it is declared categorical, or at most half its values are quantities."""
        if self.is_nominal or self.is_numeric is not None or not self.is_text:
            return self.is_nominal or self.is_numeric is False
        if self._sample and all(map(cell_text.is_quantity, self._sample[:20])):
            return False
        values = list(filterfalse(is_missing_numeric_cell, self.as_ids.values))
        if not values:
            return bool(self.as_categories.values)  # 'none' throughout is a category
        return not self.has_fractions and 2 * sum(map(cell_text.is_quantity, values)) <= len(values)

    @property
    def holds_dates(self) -> bool:
        """Whether it is declared to hold dates, or most of its values look like dates."""
        values = self._sample if self.is_text and not self.is_numeric else []
        return self.is_date or 2 * sum(map(cell_text.is_date, values)) > len(values)

    @property
    def has_fractions(self) -> bool:
        """Whether a sample of it has numbers that are not whole, which rules out ids."""
        values = (parse_cell(value, self.decimal) for value in self._sample)
        return any(isinstance(value, float) and value % 1 for value in values)

    @cached_property
    def _sample(self) -> list[str]:
        """Some of its distinct values, from evenly spaced rows."""
        rows = np.arange(0, len(self.cells), 1 + len(self.cells) // _SAMPLE_SIZE)
        return list(filterfalse(is_missing_numeric_cell, self.take(rows).as_ids.values))

    def _canonical_cells(self) -> NDArray[Any]:
        """Return each row's value in a form that ignores its spelling, or None if missing."""
        codes, values = self.as_categories
        parsed = (parse_cell(value, self.decimal) for value in values)
        return np.array([*(_BOOLEANS.get(value, value) for value in parsed), None])[codes]

    def _not_a_number_error(self, row: int) -> DataError:
        cell, other_mark = self.cells[row].strip(), "," if self.decimal == "." else "."
        hint = "Correct it, write ? if it is missing, or delete the row if it is not data."
        if not self.is_numeric:
            hint += f" For a column of text, use {flag('nominal')} or {flag('ignore')}."
            if other_mark in cell:
                hint = f"Write no thousands separators; if '{other_mark}' is the decimal mark, "
                hint += f"use {flag('decimal', other_mark)}. For categories, use {flag('nominal')}."
        return self.error(row, f"{cell[:60]!r} is not a number. {hint}")

    def _cell_to_text(self, cell: str | float) -> str:
        if not isinstance(cell, str):
            return cell_text.number_to_text(cell)
        return from_cell(cell.strip()) if self.is_numeric is None else cell


def recode(codes: Ints, old_values: Any, new_values: tuple[str, ...]) -> Ints:
    """Convert codes that index `old_values` to codes that index `new_values`, or -1 if absent."""
    position = {value: code for code, value in enumerate(new_values) if value}
    return np.array([*(position.get(value, -1) for value in old_values), -1])[codes]


def row_values(factorized: Factorized, missing: str = "") -> NDArray[Any]:
    """Return each row's value as a string, with `missing` for a row that has none."""
    return np.array([*factorized.values, missing], dtype=object)[factorized.codes]


def split_matrix(matrix: NDArray[Any], array: str, prefix: str = "") -> list[Column]:
    """Split the matrix called `array` into numeric columns, named by `prefix` and a number.

    The prefix defaults to the array's name. The columns are features, unless the prefix is a usual
    name for coordinates. The columns are then called x, y and z, and are marked `is_extra`.
    """
    width, prefix = matrix.shape[1], prefix or array
    names = [prefix if width == 1 and prefix == array else f"{prefix}{i + 1}" for i in range(width)]
    is_xyz = prefix.rpartition("/")[2].lower() in COORDINATE_ARRAYS and width <= 3
    return [
        Column(name, cells, is_numeric=True, array=array, is_feature=not is_xyz, is_extra=is_xyz)
        for name, cells in zip("xyz" if is_xyz else names, matrix.T, strict=False)
    ]
