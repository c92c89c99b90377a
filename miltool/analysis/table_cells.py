"""Reads the text of a user's CSV or workbook of scores, and parses its cells as numbers.

`delimited` and `workbook`, the readers of data, split the file into columns. This module adds what
tables of scores need: numbers as papers print them, such as "77.1 ± 2.3*", and decimal commas and
thousands separators. `FAILED` and `MISSING` are the words that miltool's own tables have in place
of a score. `from_cell` removes the apostrophe that keeps a spreadsheet from running a cell. `flag`
spells an option as the user writes it.
"""

import re
import warnings
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from miltool.analysis.table import FAILED, MISSING
from miltool.core.errors import DataError, MiltoolWarning, flag
from miltool.core.limits import MAX_TABLE_BYTES, MAX_TABLE_CELLS
from miltool.core.missing import is_missing_numeric_cell
from miltool.core.spreadsheets import from_cell
from miltool.datasets.formats import delimited, workbook
from miltool.datasets.formats.files import File
from miltool.datasets.formats.readers import format_by_suffix
from miltool.datasets.formats.table import NoRowsError
from miltool.datasets.options import ReaderOptions

HEADER_HINT = "It needs a header such as 'method,musk1,musk2', then a row such as 'MINB,77.1,77.9'."
NO_SCORES = f"it holds no figures. {HEADER_HINT}"
# A number, perhaps followed by a standard deviation, a rank in parentheses, or stars.
_SCORE = re.compile(
    r"(?P<number>[+−-]?[.,]?\d[\d.,]{0,40}(?:[eE][+-]?\d{1,3})?) ?(?P<percent>%?)"
    r"(?: ?(?:±|\+/?-) ?[\d.,]+ ?%?)?(?: ?\(±? ?[\d.,]+\))? ?[*†]{0,3}"
)
# By separator, an integer whose digits are grouped in thousands.
_THOUSANDS = {sep: re.compile(rf"[+-]?[1-9]\d{{0,2}}(?:[{sep}]\d{{3}})+") for sep in ".,"}
_MAX_SCORE = 1e15  # in absolute value; a larger number is refused


def is_workbook(path: Path) -> bool:
    """Return whether a file is named as a workbook, and not as the lock beside an open one."""
    entry = format_by_suffix(path)
    return entry is not None and entry.reader is workbook and not path.name.startswith("~$")


def read_columns(
    path: Path, content: bytes, encoding: str, decimal: str | None
) -> tuple[list[pd.Series], list[str]]:
    """Return the columns of a file as text, and the lines that have only a first cell.

    Each column is named by its header. Its index holds words such as "line 7", for error messages.
    Comments are dropped, and so are empty columns without a header. The reader's warnings about
    title lines above the header are silenced.
    """
    if len(content) > MAX_TABLE_BYTES:
        raise DataError(f"it is larger than {MAX_TABLE_BYTES >> 20} MiB, a table's limit.")
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "the table starts on", MiltoolWarning)
            options = ReaderOptions(header=True, decimal=decimal, as_text=True)
            if is_workbook(path):
                table = workbook.read(File(content), options)
            else:
                file = File(content.rstrip(b"\x1a"), encoding)  # DOS ends a file with that byte
                _check_size(max(map(file.text.count, "\t;|,\n")))  # separators estimate the cells
                table = delimited.read(file, replace(options, decimal="."), pad_short_rows=True)
    except NoRowsError:
        raise DataError(NO_SCORES) from None
    _check_size(len(table) * len(table.columns))
    names = [" ".join(column.name.split()) for column in table.columns]
    if any(is_score(name) and not name.isdigit() for name in names[1:]):
        raise DataError(f"its first row has figures where the header belongs. {HEADER_HINT}")
    rows = pd.DataFrame(dict(enumerate(column.cells for column in table.columns)), dtype=object)
    rows = rows.map(lambda cell: from_cell(" ".join(cell.split())))
    rows.index = pd.Index(map(table.locate, range(len(table))))  # such as "line 7"
    has_one_cell = (rows.iloc[:, 1:] == "").all(axis=1)
    is_comment = rows[0].str.startswith("#") & ~rows.iloc[:, 1:].map(is_score).any(axis=1)
    body = rows[~(has_one_cell | is_comment)]
    if body.empty:
        raise DataError(NO_SCORES)
    columns = [body[index].astype(object).rename(name) for index, name in enumerate(names)]
    columns = [column for column in columns if column.name or any(column)]
    return columns, rows.loc[has_one_cell & ~is_comment, 0].tolist()


def normalise_name(name: object) -> str:
    """Return a name's words in lower case with single spaces: "Test_AUC" gives "test auc"."""
    return " ".join(re.findall(r"[^\W_]+", str(name).lower()))


def is_text_column(column: pd.Series) -> bool:
    """Return whether a column holds some text and no scores."""
    filled = [cell for cell in column if not is_blank(cell)]
    return bool(filled) and not any(map(is_score, filled))


def is_blank(cell: str) -> bool:
    """Return whether a cell says that there is no score, as "", "NA" and "failed" do."""
    return is_missing_numeric_cell(cell) or cell.lower() in (FAILED, MISSING)


def is_score(cell: str) -> bool:
    return _SCORE.fullmatch(cell) is not None


def parse_scores(cells: pd.DataFrame, decimal: str | None) -> list[float]:
    """Return the number in each cell, or NaN for a blank one. Raise for any other text.

    `cells` has a row for each cell, with its `text`, and its `line` and `column` for messages.
    If `decimal` is None, the decimal mark is inferred from all the numbers together.
    """

    def cell_error(index: int, problem: str) -> DataError:
        line, column, text = cells.iloc[index][["line", "column", "text"]]
        return DataError(f"{line}, column '{column}': '{text[:40]}' {problem}")

    texts, percent_signs = {}, dict[str, str]()
    for index, (column, text) in enumerate(zip(cells["column"], cells["text"], strict=True)):
        if match := _SCORE.fullmatch(text):
            texts[index] = match["number"].replace("−", "-")
            if percent_signs.setdefault(column, match["percent"]) != match["percent"]:
                problem = "is unlike the others: write % in all its cells or in none."
                raise cell_error(index, problem)
        elif not is_blank(text):
            raise cell_error(index, "is not a number. Leave the cell empty if it has none.")

    decimal = decimal or _infer_decimal_mark(list(texts.values()))
    if decimal is None:
        raise cell_error(
            min(index for index, text in texts.items() if re.search("[.,]", text)),
            "could hold a decimal mark or a thousands separator. "
            f"Name the decimal mark: {flag('decimal', '.')} or {flag('decimal', ',')}",
        )
    numbers = [np.nan] * len(cells)
    for index, text in texts.items():
        numbers[index] = _parse_number(text, decimal)
        if not abs(numbers[index]) <= _MAX_SCORE:  # true of NaN too
            raise cell_error(index, f"is not a score with '{decimal}' as its decimal mark.")
    return numbers


def _check_size(n_cells: int) -> None:
    if n_cells > MAX_TABLE_CELLS:
        raise DataError(f"it has more than {MAX_TABLE_CELLS:,} cells, a table's limit.")


def _infer_decimal_mark(numbers: list[str]) -> str | None:
    """Return the decimal mark of the numbers, "." or ",", or None if it is ambiguous.

    A mark that may be a thousands separator is ambiguous, as in 1,250, or in 1.250 beside 980. But
    if every number has a point and none has a comma, the point is taken as the decimal mark.
    """
    punctuated = [text for text in numbers if "." in text or "," in text]
    for text in punctuated:
        if not any(pattern.fullmatch(text) for pattern in _THOUSANDS.values()):
            return max(".,", key=text.rfind)  # the mark that comes last
    only_points = not any("," in text for text in punctuated)
    return "." if only_points and len(punctuated) in (0, len(numbers)) else None


def _parse_number(text: str, decimal: str) -> float:
    """Return the number, or NaN if its points and commas do not fit the decimal mark."""
    separator = ".,".replace(decimal, "")
    integer, mark, fraction = text.partition(decimal)
    if _THOUSANDS[separator].fullmatch(integer):
        integer = integer.replace(separator, "")
    if re.search("[.,]", integer + fraction):
        return np.nan
    return float(f"{integer}.{fraction}" if mark else integer)
