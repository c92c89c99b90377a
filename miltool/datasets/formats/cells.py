"""How single cells of text are understood and spelled."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from difflib import SequenceMatcher
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from miltool.core.bags import Floats
from miltool.core.errors import listing, warn
from miltool.core.missing import is_missing_number

TEXT = np.dtypes.StringDType()
# Also what is meant as a quantity but cannot be read as one: 1,234.5  (3)  12%  $5  4 kg
_QUANTITY = re.compile(r"\W*\d[\d\W]*([eE][-+]?\d+|[^\W\d]{1,3})?")
_GRADE = re.compile(r"\d+|\b(?:[ivx]+[a-c]?|[^\W\d]{1,2})\b|[-+−]$")
_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_TIME = r"\d\d?:\d\d.*"
_DATE = re.compile(
    rf"(\d{{4}}([-/.])\d\d?\2\d\d?|\d\d?([-/.]) ?\d\d?\3 ?(\d\d|\d{{4}})|(19|20)\d\d-\d\d"
    rf"|(\d\d?\.?[- /]?)?{_MONTH}[- /]?(\d\d?,? )?(\d\d|\d{{4}}))([ T,]+{_TIME})?"
    rf"|(-?\d+ days?,? \+?)?{_TIME}",
    re.IGNORECASE,
)


def to_number(cell: str) -> float | None:
    try:
        return None if "_" in cell else float(cell.replace("−", "-"))  # 1_2 is not twelve
    except ValueError:
        return None


def spell_number(value: float) -> str:
    """Give the shortest text that reads back as the same number."""
    return repr(value).removesuffix(".0")


def is_quantity(cell: str) -> bool:
    return bool(_QUANTITY.fullmatch(cell[:60]))


def is_date(cell: str) -> bool:
    return bool(_DATE.fullmatch(cell[:60]))


def meaning(cell: str, decimal: str = ".") -> str | float:
    """Give what the spellings of one category share: 1, +1 and 1.0 do, and so do yes and 'Yes.'."""
    if (number := to_number(cell.replace(decimal, "."))) is not None and abs(number) < 2**53:
        return number
    return " ".join(unicodedata.normalize("NFKC", cell).casefold().split()).removesuffix(".")


def looks_misspelt(word: str, right: str) -> bool:
    """Whether a word is another but for a slip or a variant, as 'tumor' is 'tumour'.

    Words that differ in a number, a grade such as 'II', or their start are different words.
    """
    one, other = (re.sub(r"[\W_]", "", text).casefold() for text in (word, right))
    marks = [_GRADE.findall(text.casefold().replace("_", " ")) for text in (word, right)]
    if min(len(one), len(other)) < 4 or one[:2] != other[:2] or marks[0] != marks[1]:
        return False
    edits = SequenceMatcher(None, one[:100], other[:100]).get_opcodes()
    return sum(max(b - a, d - c) for kind, a, b, c, d in edits if kind != "equal") <= 1


def parse_numbers(cells: NDArray[Any], decimal: str) -> tuple[Floats, NDArray[np.bool_]]:
    """Give the numbers, and which cells are neither a number nor a word for a missing one."""
    try:
        texts = cells.astype(TEXT, copy=False)
        if decimal == "." and not (np.strings.find(texts, "_") >= 0).any():
            return texts.astype(float), np.zeros(len(cells), dtype=bool)
    except ValueError:
        pass
    # Beside a decimal comma, a point is a thousands separator or a slip, and must not pass.
    marks = str.maketrans(",.", "._") if decimal == "," else {}
    codes, distinct = pd.factorize(cells.astype(object))
    numbers = [to_number(cell.translate(marks)) for cell in distinct]
    pairs = zip(distinct, numbers, strict=True)
    unread = np.array([number is None and not is_missing_number(cell) for cell, number in pairs])
    return np.array(numbers, dtype=float)[codes], unread[codes]


def in_order(values: Iterable[str]) -> tuple[str, ...]:
    """Sort numbers by size, and then words by alphabet."""

    def rank(text: str) -> tuple[float, str]:
        number = to_number(text)
        return np.inf if number is None or np.isnan(number) else number, text

    return tuple(sorted(values, key=rank))


def numbered(n_rows: int) -> NDArray[Any]:
    return np.arange(1, n_rows + 1).astype(TEXT)


def made_unique(names: Sequence[str], what: str = "") -> list[str]:
    """Tell equal names apart as x, x.2, x.3, with a warning that says `what` they name."""
    taken, unique = set(names), []
    count: dict[str, int] = {}
    for name in names:
        count[name] = count.get(name, 0) + 1
        while count[name] > 1 and f"{name}.{count[name]}" in taken:
            count[name] += 1
        unique.append(name if count[name] == 1 else f"{name}.{count[name]}")
    if what and (repeated := [name for name in count if count[name] > 1]):
        warn(f"several {what} are called {listing(repeated)}; the later ones get .2, .3 and so on.")
    return unique
