"""Write CSV that is safe to open in a spreadsheet, which would run some text as a formula."""

import csv
import re
from functools import partial
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import pandas as pd

_FORMULA = re.compile(r"'*[=+\-@\t\r]")
_SIGNED_NUMBER = re.compile(r"[+-](\d*\.?\d*([eE][+-]?\d+)?)")


def as_cell(text: str) -> str:
    """Put an apostrophe before text that could be a formula. A signed number is left as it is."""
    return f"'{text}" if _FORMULA.match(text) and not _SIGNED_NUMBER.fullmatch(text) else text


def from_cell(cell: str) -> str:
    """Return the text of a cell without the apostrophe that `as_cell` may have added."""
    return cell[1:] if cell[:1] == "'" and as_cell(cell[1:]) == cell else cell


def csv_text(frame: "pd.DataFrame", digits: int) -> str:
    """Return a data frame as CSV, without its index and with no cell that could run as a formula.

    Floats get at least `digits` significant digits. Large ones, such as timestamps, get enough for
    six decimals, up to the 17 digits that a float holds. Missing values become empty cells.
    """
    import pandas as pd  # slow to import

    cells = frame.astype(object).to_numpy(copy=True)  # pandas is slow column by column
    for column, dtype, is_known in zip(cells.T, frame.dtypes, pd.notna(cells).T, strict=True):
        values = column[is_known]
        if dtype.kind == "f":
            n_whole_digits = len(f"{max(map(abs, values), default=0):.0f}")
            template = f"{{:.{min(max(digits, n_whole_digits + 6), 17)}g}}"
            column[is_known] = list(map(template.format, values))
        elif dtype.kind not in "iub":
            escaped = {value: as_cell(str(value)) for value in dict.fromkeys(values)}
            column[is_known] = list(map(escaped.get, values))
    header = [as_cell(str(name)) for name in frame.columns]
    return cells_to_csv(pd.DataFrame(cells, columns=header, dtype=object))


def cells_to_csv(cells: "pd.DataFrame", separator: str = ",", header: bool = True) -> str:
    """Return cells that have been through `as_cell` as CSV, without their index.

    Python may leave a cell with a bare carriage return unquoted, which splits its row. So if there
    is such a character, all cells are quoted.
    """
    to_csv = partial(cells.to_csv, sep=separator, header=header, index=False, lineterminator="\n")
    text = to_csv()
    return to_csv(quoting=csv.QUOTE_ALL) if "\r" in text else text
