"""Parsing, comparing and formatting the text in single cells of a table.

People write one value in many ways. These functions say whether a cell is a number or a date, and
whether two cells mean the same.
"""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from difflib import SequenceMatcher
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from miltool.core.bags import Floats
from miltool.core.errors import quoted_list, warn
from miltool.core.missing import is_missing_numeric_cell

STRING_DTYPE = np.dtypes.StringDType()
_QUANTITY = re.compile(r"\W*\d[\d\W]*([eE][-+]?\d+|[^\W\d]{1,3})?")
_GRADE = re.compile(r"\d+|\b(?:[ivx]+[a-c]?|[^\W\d]{1,2})\b|[-+−]$")  # such as 2, IIb, A or +
_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_TIME = r"\d\d?:\d\d.*"
_DATE = re.compile(
    rf"(\d{{4}}([-/.])\d\d?\2\d\d?|\d\d?([-/.]) ?\d\d?\3 ?(\d\d|\d{{4}})|(19|20)\d\d-\d\d"
    rf"|(\d\d?\.?[- /]?)?{_MONTH}[- /]?(\d\d?,? )?(\d\d|\d{{4}}))([ T,]+{_TIME})?"
    rf"|(-?\d+ days?,? \+?)?{_TIME}",
    re.IGNORECASE,
)


def to_number(cell: str) -> float | None:
    """Return the number that a cell spells, or None. Unlike `float`, this rejects 1_2."""
    try:
        return None if "_" in cell else float(cell.replace("−", "-"))
    except ValueError:
        return None


def number_to_text(value: float) -> str:
    """Return the shortest text that reads back as the same number."""
    return repr(value).removesuffix(".0")


def is_quantity(cell: str) -> bool:
    """Return whether a cell is meant as a number, even if written as 1,234.5, (3), 12% or 4 kg."""
    return bool(_QUANTITY.fullmatch(cell[:60]))  # cut short, to keep the match fast


def is_date(cell: str) -> bool:
    """Return whether a cell looks like a date, a time of day or a duration."""
    return bool(_DATE.fullmatch(cell[:60]))  # cut short, to keep the match fast


def parse_cell(cell: str, decimal: str = ".") -> str | float:
    """Return a value that is equal for all spellings of one category.

    That is the float 1.0 for 1, +1 and 1.0, and the string "yes" for yes and "Yes.". A number
    too long for a float to hold exactly stays text.
    """
    number = to_number(cell.replace(decimal, "."))
    if number is not None and abs(number) < 2**53:
        return number
    return " ".join(unicodedata.normalize("NFKC", cell).casefold().split()).removesuffix(".")


def looks_misspelt(word: str, correct: str) -> bool:
    """Return whether two words differ by one letter at most, as 'tumor' and 'tumour' do.

    Short words, and words that differ in a number, in a grade such as 'II' or in their first two
    letters, are taken to be different words.
    """
    first, second = (re.sub(r"[\W_]", "", text).casefold() for text in (word, correct))
    grades = [_GRADE.findall(text.casefold().replace("_", " ")) for text in (word, correct)]
    if min(len(first), len(second)) < 4 or first[:2] != second[:2] or grades[0] != grades[1]:
        return False
    edits = SequenceMatcher(None, first[:100], second[:100]).get_opcodes()
    return sum(max(i2 - i1, j2 - j1) for tag, i1, i2, j1, j2 in edits if tag != "equal") <= 1


def parse_numbers(cells: NDArray[Any], decimal: str) -> tuple[Floats, NDArray[np.bool_]]:
    """Parse an array of strings, with NaN for those that are no numbers.

    Also return a mask of the invalid cells: neither a number nor a word for a missing one.
    `decimal` is the decimal mark. If it is a comma, a point is a thousands separator or a typo, so
    a point is translated to "_", which `to_number` rejects.
    """
    try:
        strings = cells.astype(STRING_DTYPE, copy=False)
        if decimal == "." and not (np.strings.find(strings, "_") >= 0).any():
            return strings.astype(float), np.zeros(len(cells), dtype=bool)
    except ValueError:
        pass
    translation = str.maketrans(",.", "._") if decimal == "," else {}
    codes, distinct = pd.factorize(cells.astype(object))
    numbers = [to_number(cell.translate(translation)) for cell in distinct]
    pairs = zip(distinct, numbers, strict=True)
    is_invalid = [value is None and not is_missing_numeric_cell(cell) for cell, value in pairs]
    return np.array(numbers, dtype=float)[codes], np.array(is_invalid)[codes]


def sort_values(values: Iterable[str]) -> tuple[str, ...]:
    """Sort strings: first those that spell numbers, by size, and then the others by alphabet."""

    def sort_key(text: str) -> tuple[float, str]:
        number = to_number(text)
        return np.inf if number is None or np.isnan(number) else number, text

    return tuple(sorted(values, key=sort_key))


def row_numbers(n_rows: int) -> NDArray[Any]:
    """Return the strings "1" to `n_rows`, to serve as ids."""
    return np.arange(1, n_rows + 1).astype(STRING_DTYPE)


def make_unique(names: Sequence[str], noun: str = "") -> list[str]:
    """Rename repeated names to x, x.2, x.3. Given a `noun` such as "features", warn of that."""
    taken, unique = set(names), []
    count: dict[str, int] = {}
    for name in names:
        count[name] = count.get(name, 0) + 1
        while count[name] > 1 and f"{name}.{count[name]}" in taken:
            count[name] += 1
        unique.append(name if count[name] == 1 else f"{name}.{count[name]}")
    if noun and (repeated := quoted_list(name for name in count if count[name] > 1)):
        warn(f"several {noun} are called {repeated}; the later ones get .2, .3 and so on.")
    return unique
