"""The cells and figures of a CSV of scores, as scripts, spreadsheets and people write it."""

import re
import warnings

import numpy as np
import pandas as pd

from miltool.analysis.table import FAILED, MISSING
from miltool.core.errors import DataError, MiltoolWarning, flag
from miltool.core.limits import MAX_TABLE_BYTES, MAX_TABLE_CELLS
from miltool.core.missing import is_missing_number
from miltool.core.spreadsheets import from_cell
from miltool.datasets.formats import delimited
from miltool.datasets.formats.files import File
from miltool.datasets.formats.table import NoRowsError
from miltool.datasets.options import ReaderOptions

LAYOUT = "It needs a header such as 'method,musk1,musk2', then a row such as 'MINB,77.1,77.9'."
# A figure as papers print it: perhaps with a rank or a deviation after it, or a star.
_FIGURE = re.compile(
    r"(?P<number>[+−-]?[.,]?\d[\d.,]{0,40}(?:[eE][+-]?\d{1,3})?) ?(?P<percent>%?)"
    r"(?: ?(?:±|\+/?-) ?[\d.,]+ ?%?)?(?: ?\(±? ?[\d.,]+\))? ?[*†]{0,3}"
)
_GROUPED = {mark: re.compile(rf"[+-]?[1-9]\d{{0,2}}(?:[{mark}]\d{{3}})+") for mark in ".,"}
_LARGEST = 1e15
# These match names as `words` gives them.
SUMMARY = r"(avg|average|mean|median|total|sum|std|sd)( (rank|acc|accuracy))?|rank"
DEVIATION = r"\b(std|stdev|stddev|stderr|deviation)\b"
SHORT_DEVIATION = r"\b(sd|se|sem)\b"


def read_cells(content: bytes, encoding: str) -> tuple[list[pd.Series], list[str]]:
    """The columns of text, named by the header and indexed by line; and the lines of one cell."""
    if len(content) > MAX_TABLE_BYTES:
        raise DataError(f"it is larger than {MAX_TABLE_BYTES >> 20} MiB, a table's limit.")
    file = File(content.rstrip(b"\x1a"), ".csv", encoding)
    _check_size(max(map(file.text.count, "\t;|,\n")))
    try:
        with warnings.catch_warnings(action="ignore", category=MiltoolWarning):  # of a title
            options = ReaderOptions(header=True, decimal=".", as_text=True)
            table = delimited.read(file, options, pad_short_rows=True)
    except NoRowsError:
        raise DataError(f"it holds no figures. {LAYOUT}") from None
    _check_size(len(table) * len(table.columns))
    names = [" ".join(column.name.split()) for column in table.columns]
    if any(is_figure(name) and not name.isdigit() for name in names[1:]):
        raise DataError(f"its first row has figures where the header belongs. {LAYOUT}")
    rows = pd.DataFrame(dict(enumerate(column.cells for column in table.columns)), dtype=object)
    rows = rows.map(lambda cell: from_cell(" ".join(cell.split())))
    rows.index = pd.Index(map(table.place, range(len(table))))
    is_bare = (rows.iloc[:, 1:] == "").all(axis=1)
    is_comment = rows[0].str.startswith("#") & ~rows.iloc[:, 1:].map(is_figure).any(axis=1)
    if (body := rows[~(is_bare | is_comment)]).empty:
        raise DataError(f"it holds no figures. {LAYOUT}")
    columns = [
        body[n].astype(object).rename(name) for n, name in enumerate(names) if name or any(body[n])
    ]
    return columns, rows.loc[is_bare & ~is_comment, 0].tolist()


def words(name: object) -> str:
    return " ".join(re.findall(r"[^\W_]+", str(name).lower()))


def is_text(column: pd.Series) -> bool:
    filled = [cell for cell in column if not is_blank(cell)]
    return bool(filled) and not any(map(is_figure, filled))


def is_blank(cell: str) -> bool:
    return is_missing_number(cell) or cell.lower() in (FAILED, MISSING)


def is_figure(cell: str) -> bool:
    return _FIGURE.fullmatch(cell) is not None


def read_figures(cells: pd.DataFrame, decimal: str | None) -> list[float]:
    """The number in each `text`, or NaN. `line` and `column` say where it stands."""

    def fault(place: int, what: str) -> DataError:
        line, column, text = cells.iloc[place][["line", "column", "text"]]
        return DataError(f"{line}, column '{column}': '{text[:40]}' {what}")

    written, in_percent = {}, dict[str, str]()
    for place, (column, text) in enumerate(zip(cells["column"], cells["text"], strict=True)):
        if match := _FIGURE.fullmatch(text):
            written[place] = match["number"].replace("−", "-")
            if in_percent.setdefault(column, match["percent"]) != match["percent"]:
                raise fault(place, "is unlike the others: write % in all its cells or in none.")
        elif not is_blank(text):
            raise fault(place, "is not a number. Leave the cell empty if it has none.")

    decimal = decimal or _decimal_mark(list(written.values()))
    if decimal is None:
        raise fault(
            next(place for place, text in written.items() if re.search("[.,]", text)),
            "could hold a decimal mark or a thousands separator. "
            f"Name the decimal mark: {flag('decimal', '.')} or {flag('decimal', ',')}",
        )
    numbers = [np.nan] * len(cells)
    for place, text in written.items():
        numbers[place] = _parsed(text, decimal)
        if not abs(numbers[place]) <= _LARGEST:
            raise fault(place, f"is not a score with '{decimal}' as its decimal mark.")
    return numbers


def _check_size(cells: int) -> None:
    if cells > MAX_TABLE_CELLS:
        raise DataError(f"it has more than {MAX_TABLE_CELLS:,} cells, a table's limit.")


def _decimal_mark(written: list[str]) -> str | None:
    """None if the figures read well either way: 1,250 does, and so does 1.250 beside 980."""
    marked = [text for text in written if "." in text or "," in text]
    for text in marked:
        if not any(grouped.fullmatch(text) for grouped in _GROUPED.values()):
            return max(".,", key=text.rfind)
    only_points = not any("," in text for text in marked)
    return "." if only_points and len(marked) in (0, len(written)) else None


def _parsed(text: str, decimal: str) -> float:
    thousands = ".,".replace(decimal, "")
    whole, mark, fraction = text.partition(decimal)
    if _GROUPED[thousands].fullmatch(whole):
        whole = whole.replace(thousands, "")
    if re.search("[.,]", whole + fraction):
        return np.nan
    return float(f"{whole}.{fraction}" if mark else whole)
