"""CSV and its kin, with or without a header.

pandas parses every file. It passes over faults that we report, so a file that shows any sign of
one is first gone through row by row, and tidied.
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
from miltool.datasets.formats.files import File, check_columns, check_names
from miltool.datasets.formats.table import NoRowsError, Table
from miltool.datasets.names import is_bookkeeping
from miltool.datasets.options import ReaderOptions

_Cells = list[NDArray[Any]]
# Any other word for a missing value leaves its column as text, which is slower to read.
_USUALLY_MISSING = ("", "?", "NA", "N/A", "n/a", "#N/A", "NaN", "nan", "NULL", "null")
# Before 3.1, pandas is a bit off in the 17th digit unless it is told otherwise.
_IS_OLD_PANDAS = tuple(map(int, pd.__version__.split(".")[:2])) < (3, 1)
_EXACT: dict[str, Any] = {"float_precision": "round_trip"} if _IS_OLD_PANDAS else {}


def read(file: File, options: ReaderOptions, pad_short_rows: bool = False) -> Table:
    separator = options.separator or layout.find_separator(file.head)
    records, head = layout.records(file.utf8, separator), []
    for record in islice(records, layout.HEAD):
        check_columns(1, len(record[1]))
        head.append(record)
    header, body = layout.split_head(head, options) if head else (None, [])
    if not body:
        raise NoRowsError
    (start, first), decimal = body[0], options.decimal or layout.find_decimal(body, separator)
    if header is None and _is_uci_musk(first):
        header = ["molecule", "conformation", *(f"f{n}" for n in range(1, len(first) - 2)), "class"]
    names = [from_cell(name.strip()) for name in header] if header else [""] * len(first)
    check_columns(n_line_ends := _count(file.utf8, "\n"), len(names))
    check_names(names if header else [f"f{n}" for n in range(len(names))], options)

    # pandas would let a point pass beside decimal commas.
    has_point = decimal == "," and file.utf8.partition(b"\n")[2].count(b".")
    columns_above = zip(names, *(row for _, row in body[:3]), strict=False)
    numeric = [
        n
        for n, (name, *cells) in enumerate(
            columns_above if not (options.as_text or has_point) else ()
        )
        if all(layout.is_number(cell) or cell in _USUALLY_MISSING for cell in cells)
        and not (n == 0 or options.names(name, n) or (name and is_bookkeeping(name)))
    ]
    shape = n_line_ends + 2 - start, len(names)
    cells = _parse_as_is(file.utf8, start, shape, header or names, separator, decimal, numeric)
    lines: Sequence[int] = range(start, start + shape[0])
    if cells is None:
        lines, tidy = _tidied(chain(body, records), header, len(names), pad_short_rows)
        cells = _parse(
            tidy, 0, len(names), numeric, sep=",", decimal=decimal, skip_blank_lines=False
        )
    columns = [
        Column(name if header else str(n + 1), cells[n], decimal=decimal)
        for n, name in enumerate(names)
    ]
    while columns and not names[len(columns) - 1] and not columns[-1].ids[1]:
        columns.pop()  # a separator at the end of every row
    follows = {"separator", "decimal", "header"}
    return Table(columns, lambda row: f"line {lines[row]}", header is not None, follows=follows)


def _parse(content: bytes, start: int, width: int, numeric: list[int], **dialect: Any) -> _Cells:
    """Read from this byte on. Those of the `numeric` columns that hold only numbers are floats."""
    stream = io.BytesIO(content)

    def parsed(**settings: Any) -> pd.DataFrame:
        stream.seek(start)
        with warnings.catch_warnings(action="ignore", category=pd.errors.DtypeWarning):
            return pd.read_csv(stream, header=None, keep_default_na=False, **dialect, **settings)

    as_text = dict.fromkeys({*range(width)}.difference(numeric), object)
    frame = parsed(dtype=as_text, na_values=dict.fromkeys(numeric, _USUALLY_MISSING), **_EXACT)
    cells = [column.to_numpy() for _, column in frame.items()]
    if mixed := [n for n in numeric if n < len(cells) and cells[n].dtype.kind not in "if"]:
        for n, column in parsed(dtype=object, usecols=mixed).items():
            cells[n] = column.to_numpy()
    return [own if own.dtype == object else own.astype(float, copy=False) for own in cells]


def _parse_as_is(
    content: bytes,
    start: int,
    shape: tuple[int, int],
    header: list[str],
    separator: str,
    decimal: str,
    numeric: list[int],
) -> _Cells | None:
    """Read a file with a whole row on each line from `start` on; give None if that is in doubt."""
    above, end = b"".join(islice(io.BytesIO(content), start - 1)), content[-4096:]
    n_rows, width = shape[0] - end.count(b"\n", len(end.rstrip())), shape[1]
    has_quotes, has_lone_returns = b'"' in content, above.count(b"\r") != above.count(b"\r\n")
    if (
        has_lone_returns
        or not separator.isascii()
        or (has_quotes and _has_stray_quote(content, separator))
    ):
        return None
    try:
        cells = _parse(
            content,
            len(above),
            width,
            numeric,
            sep=r"\s+" if separator == " " else separator,
            decimal=decimal,
            nrows=max(n_rows, 0) + 1,
            skipinitialspace=has_quotes and b' "' in content,  # it is slow
        )
    except (ValueError, OverflowError):
        return None
    if (len(cells[0]), len(cells)) != (n_rows, width):
        return None
    if {"", header[0].strip()} & {*map(str.strip, set(cells[0].tolist()))}:
        return None  # perhaps an empty row, or the header again
    if (cells[-1] == "" if cells[-1].dtype == object else np.isnan(cells[-1])).any():
        # A row that is too short ends in the same way.
        n_quoted = sum("".join(own).count(separator) for own in cells if own.dtype == object)
        if _count(content, separator) - _count(above, separator) - n_quoted != n_rows * (width - 1):
            return None
    return cells


def _tidied(
    records: Iterable[layout.Record], header: list[str] | None, width: int, pad_short_rows: bool
) -> tuple[list[int], bytes]:
    """Give the lines that hold data, and their rows as a CSV of this width."""
    least = max(n for n, name in enumerate(header, 1) if name.strip()) if header else width
    lines, writer = [], csv.writer(text := io.StringIO())
    for line, cells in records:
        if cells == header:  # files joined end to end
            continue
        if (len(cells) < least and not pad_short_rows) or any(map(str.strip, cells[width:])):
            raise DataError(
                f"line {line} has {len(cells)} value{'s' * (len(cells) != 1)}, expected {least}. "
                "Is the file cut short, or is a separator missing or inside a value without quotes?"
            )
        lines.append(line)
        writer.writerow(cells if len(cells) == width else (cells + [""] * width)[:width])
    if not lines:
        raise NoRowsError
    return lines, text.getvalue().encode()


def _has_stray_quote(content: bytes, separator: str) -> bool:
    """Whether anything follows a closing quote in its cell."""
    codes = np.frombuffer(content, np.uint8)
    following = codes.take(np.flatnonzero(codes == ord('"'))[1::2] + 1, mode="clip")
    return not np.isin(following, list(f'"\r\n{separator}'.encode())).all()


def _count(content: bytes, character: str) -> int:
    codes, step = np.frombuffer(content, np.uint8), 2**18  # several times as fast as bytes.count
    blocks = (codes[at : at + step] for at in range(0, len(codes), step))
    return sum(int(np.count_nonzero(block == ord(character))) for block in blocks)


def _is_uci_musk(cells: list[str]) -> bool:
    """Whether a row has the UCI repository's layout: molecule, conformation, features, class."""
    return len(cells) > 3 and cells[0].startswith(("MUSK-", "NON-MUSK-")) and "_" in cells[1]
