"""The reader of CSV and other delimited text, with or without a header.

`layout` works out the separator, the header and the decimal mark, and pandas parses the rows.
pandas silently accepts faults that miltool must report, such as a row that is too short. So a
file with any sign of a fault is first checked row by row, and rewritten as a regular CSV file.

A `File` gives its whole content as `utf8` bytes and the start of its text as `head`. A *record* is
a row's line number with its cells. Of the `ReaderOptions`, `as_text` keeps all columns as text, and
`is_named` tells whether any option names a column. `is_bookkeeping` recognises the names of ids,
notes and labels, and `from_cell` removes an apostrophe that kept a spreadsheet from taking a name
for a formula. The returned `Table` gets a function that describes a row for messages, and the
`used_options` that applied to this format. `check_table_shape` and `check_header_width` raise if
the table is too large, or has too many features.
"""

import csv
import io
import warnings
from collections.abc import Iterable, Sequence
from itertools import chain, islice
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from miltool.core.errors import DataError
from miltool.core.spreadsheets import from_cell
from miltool.datasets.formats import layout
from miltool.datasets.formats.column import Column
from miltool.datasets.formats.files import File, check_header_width, check_table_shape
from miltool.datasets.formats.table import NoRowsError, Table
from miltool.datasets.names import is_bookkeeping
from miltool.datasets.options import ReaderOptions

_Arrays = list[NDArray[Any]]  # one for each column, of floats or of strings
# Any other word for a missing value leaves its column as text, which is slower to read.
_NA_VALUES = ("", "?", "NA", "N/A", "n/a", "#N/A", "NaN", "nan", "NULL", "null")
_MUSK_PREFIXES = ("MUSK-", "NON-MUSK-")  # of the ids in UCI's Musk files, which have no header
# Before 3.1, pandas may parse the last binary digit wrongly unless it is told otherwise.
_IS_OLD_PANDAS = tuple(map(int, pd.__version__.split(".")[:2])) < (3, 1)
_PRECISION: dict[str, Any] = {"float_precision": "round_trip"} if _IS_OLD_PANDAS else {}


def read(
    file: File, options: ReaderOptions, pad_short_rows: bool = False, noun: str = "line"
) -> Table:
    """Read a delimited file. A short row is an error, unless `pad_short_rows` is set.

    Columns that start with numbers are parsed as floats, which is fast. Those that may hold ids
    stay text, so that 007 keeps its zeros. `noun` is what messages call a row.
    """
    separator = options.separator or layout.find_separator(file.head)
    records, head = layout.records(file.utf8, separator), []
    for record in islice(records, layout.N_HEAD_ROWS):
        check_table_shape(1, len(record[1]))
        head.append(record)
    header, body = layout.split_head(head, options, noun) if head else (None, [])
    if not body:
        raise NoRowsError
    first_line, first_row = body[0]
    decimal, width = options.decimal or layout.find_decimal(body, separator), len(first_row)
    is_uci_musk = width > 3 and first_row[0].startswith(_MUSK_PREFIXES) and "_" in first_row[1]
    if header is None and is_uci_musk:
        header = ["molecule", "conformation", *(f"f{i}" for i in range(1, width - 2)), "class"]
    names = [from_cell(name.strip()) for name in header] if header else [""] * width
    n_newlines = _count(file.utf8, "\n")
    check_table_shape(n_newlines, len(names))
    check_header_width(names if header else [f"f{i}" for i in range(len(names))], options)

    numeric = []  # the indices of the columns to parse as floats
    # With decimal commas, pandas would also accept a decimal point, so such a file stays text.
    has_point = decimal == "," and file.utf8.partition(b"\n")[2].count(b".")
    if not (options.as_text or has_point):
        for i, (name, *cells) in enumerate(zip(names, *(row for _, row in body[:3]), strict=False)):
            may_be_id = i == 0 or options.is_named(name, i) or (name and is_bookkeeping(name))
            if not may_be_id and all(layout.is_number(c) or c in _NA_VALUES for c in cells):
                numeric.append(i)
    all_lines = range(first_line, n_newlines + 2)
    lines: Sequence[int] = all_lines
    arrays = _parse_if_regular(file.utf8, all_lines, header or names, separator, decimal, numeric)
    if arrays is None:
        lines, content = _regularize(chain(body, records), header, len(names), pad_short_rows)
        arrays = _parse(content, 0, len(names), numeric, decimal=decimal, skip_blank_lines=False)
    columns = [
        Column(name if header else str(i + 1), arrays[i], decimal=decimal)
        for i, name in enumerate(names)
    ]
    while columns and not names[len(columns) - 1] and not columns[-1].as_ids.values:  # no values
        columns.pop()  # such a column arises if every row ends in a separator
    table = Table(columns, lambda row: f"{noun} {lines[row]}", has_header=header is not None)
    table.used_options = {"separator", "decimal", "header"}
    return table


def _parse(content: bytes, offset: int, width: int, numeric: list[int], **dialect: Any) -> _Arrays:
    """Parse `width` columns with pandas, from the byte at `offset` on.

    The columns whose indices are in `numeric` become floats if they hold only numbers. All others
    are strings. `dialect` is passed to `pandas.read_csv`.
    """
    stream = io.BytesIO(content)

    def read_csv(**settings: Any) -> pd.DataFrame:
        stream.seek(offset)
        with warnings.catch_warnings(action="ignore", category=pd.errors.DtypeWarning):
            return pd.read_csv(stream, header=None, keep_default_na=False, **dialect, **settings)

    text_dtypes = dict.fromkeys({*range(width)}.difference(numeric), object)
    frame = read_csv(dtype=text_dtypes, na_values=dict.fromkeys(numeric, _NA_VALUES), **_PRECISION)
    arrays = [column.to_numpy() for _, column in frame.items()]
    if mixed := [i for i in numeric if i < len(arrays) and arrays[i].dtype.kind not in "if"]:
        for i, column in read_csv(dtype=object, usecols=mixed).items():
            arrays[i] = column.to_numpy()
    return [array if array.dtype == object else array.astype(float, copy=False) for array in arrays]


def _parse_if_regular(
    content: bytes, lines: range, names: list[str], separator: str, decimal: str, numeric: list[int]
) -> _Arrays | None:
    """Parse a file that has one whole row on each of these `lines`; return None if in doubt.

    `lines` counts from 1, and runs from the first row of data to the end of the file. Blank lines
    at the end are looked for in the last 4096 bytes.
    """
    preamble, tail = b"".join(islice(io.BytesIO(content), lines.start - 1)), content[-4096:]
    n_rows, width = len(lines) - tail.count(b"\n", len(tail.rstrip())), len(names)
    has_quotes = b'"' in content
    if preamble.count(b"\r") != preamble.count(b"\r\n") or not separator.isascii():
        return None
    if has_quotes and _has_stray_quote(content, separator):
        return None
    dialect: dict[str, Any] = {"sep": r"\s+" if separator == " " else separator, "decimal": decimal}
    dialect["skipinitialspace"] = has_quotes and b' "' in content  # it is slow
    try:
        arrays = _parse(content, len(preamble), width, numeric, nrows=max(n_rows, 0) + 1, **dialect)
    except (ValueError, OverflowError):
        return None
    if (len(arrays[0]), len(arrays)) != (n_rows, width):
        return None
    if {"", names[0].strip()} & {*map(str.strip, set(arrays[0].tolist()))}:
        return None  # perhaps an empty row, or the header again
    if (arrays[-1] == "" if arrays[-1].dtype == object else np.isnan(arrays[-1])).any():
        # A row that is too short also ends in a missing value, so count the separators.
        n_quoted = sum("".join(array).count(separator) for array in arrays if array.dtype == object)
        n_separators = _count(content, separator) - _count(preamble, separator) - n_quoted
        if n_separators != n_rows * (width - 1):
            return None
    return arrays


def _regularize(
    records: Iterable[layout.Record], header: list[str] | None, width: int, pad_short_rows: bool
) -> tuple[list[int], bytes]:
    """Check each row's length. Return the rows' line numbers, and a CSV file of this width."""
    min_width = max(i for i, name in enumerate(header, 1) if name.strip()) if header else width
    lines, text = [], io.StringIO()
    writer = csv.writer(text)
    for line, cells in records:
        if cells == header:  # files joined end to end
            continue
        if (len(cells) < min_width and not pad_short_rows) or any(map(str.strip, cells[width:])):
            noun = "value" if len(cells) == 1 else "values"
            raise DataError(
                f"line {line} has {len(cells)} {noun}, expected {min_width}. "
                "Is the file cut short, or is a separator missing or inside a value without quotes?"
            )
        lines.append(line)
        writer.writerow(cells if len(cells) == width else (cells + [""] * width)[:width])
    if not lines:
        raise NoRowsError
    return lines, text.getvalue().encode()


def _has_stray_quote(content: bytes, separator: str) -> bool:
    """Return whether anything follows a closing quote in its cell."""
    octets = np.frombuffer(content, np.uint8)
    after_closing = octets.take(np.flatnonzero(octets == ord('"'))[1::2] + 1, mode="clip")
    return not np.isin(after_closing, list(f'"\r\n{separator}'.encode())).all()


def _count(content: bytes, character: str) -> int:
    """Count an ASCII character, several times as fast as `bytes.count` does."""
    octets, step = np.frombuffer(content, np.uint8), 2**18
    blocks = (octets[start : start + step] for start in range(0, len(octets), step))
    return sum(int(np.count_nonzero(block == ord(character))) for block in blocks)
