"""A CSV's cells: text that must not run as a formula, and decimals."""

import csv
import re
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import pandas as pd

_FORMULA = re.compile(r"'*[=+\-@\t\r]")
_HARMLESS = re.compile(r"[+-](\d*\.?\d*([eE][+-]?\d+)?)")


def as_cell(text: str) -> str:
    """Put an apostrophe before what could be a formula. Signed numbers stay as they are."""
    return f"'{text}" if _FORMULA.match(text) and not _HARMLESS.fullmatch(text) else text


def from_cell(cell: str) -> str:
    """Undo `as_cell`."""
    return cell[1:] if cell[:1] == "'" and as_cell(cell[1:]) == cell else cell


def digits_for(largest: float, usual: int) -> int:
    """The significant digits that leave six decimals to numbers far from 0, such as timestamps."""
    return min(max(usual, len(f"{largest:.0f}") + 6), 17)


def csv_text(frame: "pd.DataFrame", digits: int) -> str:
    """Return a data frame as CSV, without its index and with no cell that could run as a formula.

    Floats get at least `digits` significant digits. Missing values become empty cells.
    """
    cells = frame.rename(columns=lambda name: as_cell(str(name)))
    for index, (_, column) in enumerate(frame.items()):
        if column.dtype.kind == "f":
            template = f"{{:.{digits_for(column.abs().max(), digits)}g}}"
            cells.isetitem(index, column.map(template.format, na_action="ignore"))
        elif column.dtype.kind not in "iub":
            escaped = {value: as_cell(str(value)) for value in column.dropna().unique()}
            cells.isetitem(index, column.map(escaped))
    text = cells.to_csv(index=False, lineterminator="\n")
    if "\r" in text:  # Python may leave a cell with a bare CR unquoted, which splits its row
        return cells.to_csv(index=False, lineterminator="\n", quoting=csv.QUOTE_ALL)
    return text
