"""The reader of workbooks, as Excel and LibreOffice save them.

python-calamine gives a sheet's values. They are written out as CSV, a line for each row of the
sheet, and `delimited` reads that. So titles, headers and numbers go by the rules of any CSV file.
This module deals with what only a workbook has: several sheets, merged cells, formulas, error
values, and numbers beside text that spells numbers.

A *grid* is an array of a sheet's values from A1 on, with "" for a blank cell. A *merge* is the
first and the last cell of a merged range, each as a row and a column counted from 0. A *band* is a
heading that is merged across several columns. The option `array` names the sheet, and `as_text` is
set for a table of labels, of files or of scores.
"""

import csv
import io
import re
import zipfile
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from typing import Any
from xml.etree import ElementTree

import numpy as np
import python_calamine as calamine
from numpy.typing import NDArray

from miltool.core.errors import DataError, did_you_mean, flag, notify, quoted_list, warn
from miltool.datasets.formats import delimited, layout
from miltool.datasets.formats.cells import number_to_text
from miltool.datasets.formats.files import MAX_COMPRESSION_RATIO, File, check_bytes
from miltool.datasets.formats.table import NoRowsError, Table
from miltool.datasets.options import ReaderOptions

_Grid = NDArray[Any]
_Merge = tuple[tuple[int, int], tuple[int, int]]
_ZIP, _XLS = b"PK\3\4", b"\xd0\xcf\x11\xe0"  # how the files start; an encrypted one is like .xls
_SMALL_BYTES = 2**26  # a workbook that unpacks to less may have any compression ratio
_MAX_CELLS_PER_BYTE, _SMALL_CELLS = 100, 2**23  # past both, a sheet is all but empty
_PADDED_FORMAT = re.compile(r'((?:"[^"]*"|\\.)*)(00+)')  # such as 000, or "P"000
_TABLE, _COVER, _EMPTY = "table", "cover", "empty"  # the kinds of sheets
_STRAY_CELL = "Delete the stray cells outside the table, or copy the table to a new workbook."


def detect(file: File) -> bool:
    """Return whether the file is a zip archive with the main part of an Excel workbook."""
    return file.content.startswith(_ZIP) and b"xl/workbook.xml" in file.content


def read(file: File, options: ReaderOptions) -> Table:
    """Read the sheet that the option `array` names, or else the first visible one with a table."""
    sheet_name, grid, merges = _load(file, options)
    _blank_errors(grid)
    if options.header is not False and (top := _find_two_row_header(grid, merges)) is not None:
        _join_header_rows(grid, merges, top)
    _refuse_side_tables(grid)
    _unify_booleans(grid)
    is_filled = grid != ""
    rows, columns = np.flatnonzero(is_filled.any(axis=1)), np.flatnonzero(is_filled.any(axis=0))
    for (first, left), (last, _) in merges:  # only down: a title that was repeated would be a row
        if is_filled[first : first + 1, left : left + 1].any():
            grid[first : last + 1, left] = grid[first, left]
    values = dict(zip((rows + 1).tolist(), grid[np.ix_(rows, columns)].tolist(), strict=True))
    _drop_notes(values)
    decimal = options.decimal or _find_decimal(values)
    as_csv = File(_to_csv(values, decimal).encode())
    table = delimited.read(as_csv, replace(options, separator=",", decimal=decimal), noun="row")
    table.used_options = {"decimal", "header", *(["array"] if options.array == sheet_name else [])}
    table.columns = [c for c in table.columns if c.name or c.as_ids.values]  # such as a title's
    return table


def _load(file: File, options: ReaderOptions) -> tuple[str, _Grid, list[_Merge]]:
    """Return the name, the grid and the merges of the sheet to read."""
    if not file.content:
        raise NoRowsError("the file is empty.")
    if not file.content.startswith((_ZIP, _XLS)):
        raise DataError(
            "this is no workbook. If it is a table in text, end its name in .csv. If its name "
            "starts with ~$, it is the lock that Excel keeps beside an open workbook."
        )
    if file.content.startswith(_XLS) and "EncryptedPackage".encode("utf-16-le") in file.content:
        raise DataError("this workbook is encrypted. Save a copy without a password.")
    try:
        archive = _open_archive(file.content) if file.content.startswith(_ZIP) else None
        parts = archive.namelist() if archive else []
        is_ods = "content.xml" in parts
        book = calamine.CalamineWorkbook.from_filelike(io.BytesIO(file.content))
        sheet = book.get_sheet_by_name(_choose_sheet(book, options), load_merged_cells=not is_ods)
        grid = _to_grid(sheet, len(file.content))
        if archive and "xl/workbook.xml" in parts:
            _apply_xml(archive, sheet.name, grid)
        if archive and is_ods and re.search(rb'rows-spanned="(?!1")', archive.read("content.xml")):
            raise DataError("its merged cells cannot be read from .ods. Save it as .xlsx.")
        return sheet.name, grid, [] if is_ods else sheet.merged_cell_ranges
    except (DataError, KeyboardInterrupt, SystemExit):
        raise
    except BaseException as error:  # a damaged file can make Rust panic, which is no Exception
        if "Cell limit" in str(error):
            raise DataError(f"its sheet spans too many cells. {_STRAY_CELL}") from None
        password = ", or has a password" if file.content.startswith(_XLS) else ""
        raise DataError(f"this workbook is damaged or cut short{password} ({error}).") from error


def _open_archive(content: bytes) -> zipfile.ZipFile:
    """Open a workbook's zip archive, unless its parts would unpack to too much."""
    archive = zipfile.ZipFile(io.BytesIO(content))
    size = sum(part.file_size for part in archive.infolist())
    check_bytes(size)
    if size > max(_SMALL_BYTES, MAX_COMPRESSION_RATIO * len(content)):
        limit = f"the limit of {MAX_COMPRESSION_RATIO} times its size"
        raise DataError(f"it unpacks to more than {limit}. If you trust it, save it as CSV.")
    return archive


def _choose_sheet(book: calamine.CalamineWorkbook, options: ReaderOptions) -> str:
    """Return the name of the sheet to read, and say so if there was a choice.

    An `array` that is no sheet's name may be meant for the bags' files, if this is their list. And
    a model may remember it from another workbook, which does no harm if there is no choice.
    """
    sheets = [s for s in book.sheets_metadata if s.typ == calamine.SheetTypeEnum.WorkSheet]
    if options.array in (names := [sheet.name for sheet in sheets]):
        return str(options.array)
    visible = [s.name for s in sheets if s.visible == calamine.SheetVisibleEnum.Visible]
    kinds = {name: _kind_of_sheet(book, name) if len(names) > 1 else _TABLE for name in visible}
    with_data = [name for kind in (_TABLE, _COVER) for name in visible if kinds[name] == kind]
    if not with_data:
        if hidden := quoted_list(name for name in names if _kind_of_sheet(book, name) != _EMPTY):
            raise DataError(f"only hidden sheets have data: {hidden}. Unhide the one to read.")
        raise NoRowsError
    first, *others = with_data
    if others and options.array and not options.as_text:
        hint = did_you_mean(options.array, names)
        raise DataError(f"there is no sheet '{options.array}' for {flag('array')}. {hint}")
    if options.is_bags_file and others and kinds[others[0]] == _TABLE:  # nobody sees its warnings
        choice = flag("array", first)
        raise DataError(f"it has the sheets {quoted_list(with_data)}; choose, as in {choice}.")
    if others:
        fix = "move it to the front" if options.as_text else f"add {flag('array', others[0])}"
        warn(f"read the sheet '{first}', and not {quoted_list(others)}. For another, {fix}.")
    return first


def _kind_of_sheet(book: calamine.CalamineWorkbook, name: str) -> str:
    """Return whether a sheet is empty, a cover with one column of remarks, or else a table."""
    try:
        sheet = book.get_sheet_by_name(name, load_merged_cells=False)
    except calamine.CalamineError:  # which matters only if this sheet is the one to read
        return _TABLE
    if sheet.width != 1:
        return _TABLE if sheet.width else _EMPTY
    cells = [str(cell) for (cell,) in sheet.to_python() if cell != ""]
    return _COVER if 2 * sum(map(layout.is_sentence, cells)) >= len(cells) else _TABLE


def _to_grid(sheet: calamine.CalamineSheet, n_bytes: int) -> _Grid:
    """Return a sheet's values, unless they are a few in a vast range."""
    if sheet.end is None:
        return np.empty((0, 0), object)
    last_row, last_column = sheet.end
    if (last_row + 1) * (last_column + 1) > max(_SMALL_CELLS, _MAX_CELLS_PER_BYTE * n_bytes):
        extent = f"reaches to {_address(last_row, last_column)}, but is all but empty"
        raise DataError(f"the sheet '{sheet.name}' {extent}. {_STRAY_CELL}")
    return np.array(sheet.to_python(skip_empty_area=False, preserve_errors=True), object)


def _apply_xml(archive: zipfile.ZipFile, sheet_name: str, grid: _Grid) -> None:
    """Give numbers the leading zeros that they are shown with, and refuse uncomputed formulas.

    python-calamine tells of neither. A program that writes a formula cannot compute it. It stores
    no result, or else 0 for every formula along with a request to compute them on opening.
    """
    book = ElementTree.fromstring(archive.read("xl/workbook.xml"))
    xml, padded_styles = _sheet_xml(archive, book, sheet_name), _padded_styles(archive)
    if not (padded_styles or re.search(rb"<(\w+:)?f[ >/]", xml)):
        return
    formulas, uncomputed, has_results = [], [], False
    for cell, children in _xml_cells(xml):
        address, value = cell.get("r", ""), children.get("v")
        if "f" in children:
            formulas.append(address)
            has_results |= value != "0"
            if not value and cell.get("t") not in ("str", "inlineStr"):  # text may be empty
                uncomputed.append(address)
        if cell.get("s") in padded_styles and cell.get("t", "n") == "n" and value and address:
            (prefix, width), position = padded_styles[cell.attrib["s"]], _position(address)
            if float(value) >= 0 and float(value).is_integer():
                grid[position] = f"{prefix}{float(value):0{width}.0f}"
    if not has_results and any(e.get("fullCalcOnLoad") for e in book.iterfind("{*}calcPr")):
        uncomputed = formulas
    if uncomputed:
        raise DataError(
            f"the formula in {uncomputed[0]} of the sheet '{sheet_name}' has never been computed. "
            "Open the workbook in Excel or LibreOffice, recalculate it, and save it."
        )


def _sheet_xml(archive: zipfile.ZipFile, book: ElementTree.Element, name: str) -> bytes:
    """Return the part of the archive that holds the sheet of this name."""
    sheet = next(s for s in book.iterfind("{*}sheets/{*}sheet") if s.get("name") == name)
    link_id = next(value for key, value in sheet.items() if key.endswith("}id"))
    links = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
    target = next(link.attrib["Target"] for link in links if link.get("Id") == link_id)
    return archive.read(target[1:] if target.startswith("/") else f"xl/{target}")


def _padded_styles(archive: zipfile.ZipFile) -> dict[str, tuple[str, int]]:
    """Return, by its number, the prefix and the count of digits of each style such as "P"000."""
    if "xl/styles.xml" not in archive.namelist():
        return {}
    styles = ElementTree.fromstring(archive.read("xl/styles.xml"))
    formats = {
        entry.get("numFmtId"): (re.sub(r'["\\]', "", match[1]), len(match[2]))
        for entry in styles.iterfind("{*}numFmts/{*}numFmt")
        if (match := _PADDED_FORMAT.fullmatch(entry.get("formatCode", "")))
    }
    used = (style.get("numFmtId") for style in styles.iterfind("{*}cellXfs/{*}xf"))
    return {str(number): formats[key] for number, key in enumerate(used) if key in formats}


def _xml_cells(xml: bytes) -> Iterator[tuple[ElementTree.Element, dict[str, str | None]]]:
    """Yield each cell's element, with the text of its formula "f" and its value "v"."""
    for _, element in ElementTree.iterparse(io.BytesIO(xml)):
        if element.tag.endswith("}row"):
            for cell in element:
                yield cell, {child.tag.rpartition("}")[2]: child.text for child in cell}
            element.clear()  # or the whole sheet stays in memory


def _blank_errors(grid: _Grid) -> None:
    """Blank the error values, and warn of all but #N/A, which is how a sheet says "missing"."""
    is_error = np.frompyfunc(type, 1, 1)(grid) == calamine.CellError
    cells = [(row, column) for row, column in np.argwhere(is_error).tolist()]
    if faults := [cell for cell in cells if grid[cell].type != calamine.CellErrorType.NA]:
        others = f" and {len(faults) - 1:,} more" if len(faults) > 1 else ""
        example = f"{grid[faults[0]].value} in {_address(*faults[0])}{others}"
        warn(f"error values count as missing: {example}.")
    grid[is_error] = ""


def _refuse_side_tables(grid: _Grid) -> None:
    """Raise if what stands past a blank column ends in the upper half of the table.

    It may be a summary, which is no data, or a sparse column, such as the ids that group some bags.
    """
    is_filled = grid != ""
    columns = np.flatnonzero(is_filled.any(axis=0))
    for start in columns[1:][np.diff(columns) > 1].tolist():
        table, side = (np.flatnonzero(part.any(axis=1)) for part in np.hsplit(is_filled, [start]))
        is_short = 2 * np.count_nonzero(table <= side[-1]) < len(table)
        if is_short and start > columns[1]:  # one column of ids is no table yet
            corner = _address(int(side[0]), start)
            raise DataError(
                f"what stands beside the table, from {corner} on, may be a summary or a part of "
                "it. Move it to another sheet, or delete the blank column before it to read it."
            )


def _unify_booleans(grid: _Grid) -> None:
    """Turn TRUE and FALSE into 1 and 0 in a column that also has those numbers, as Excel counts."""
    is_binary = (grid == 0) | (grid == 1)  # which is true of booleans too
    is_boolean = np.zeros(grid.shape, bool)
    is_boolean[is_binary] = [isinstance(value, bool) for value in grid[is_binary]]
    is_mixed = is_boolean & (is_binary & ~is_boolean).any(axis=0)
    grid[is_mixed] = grid[is_mixed].astype(float)


def _find_two_row_header(grid: _Grid, merges: list[_Merge]) -> int | None:
    """Return the upper row of a header that merged cells spread over two rows, or None.

    The lower row could be data that is all words. So some name must be merged over both rows, or
    else no column may have a value in both, except under a band.
    """
    n_filled = (grid[: layout.N_HEAD_ROWS] != "").sum(axis=1)
    for top in sorted({row for (row, _), _ in merges if row + 1 < len(n_filled)}):
        is_below_header = 2 * n_filled[:top].max(initial=0) > n_filled.max()
        if is_below_header or n_filled[top] < 2:  # a lone cell is a title
            continue
        upper, lower, bands = grid[top], grid[top + 1], _bands(grid, merges, top)
        is_tall = any(first[0] == top and last == (top + 1, first[1]) for first, last in merges)
        has_bands = sum(lower[j] != "" for j in bands) > 1
        in_both = {*np.flatnonzero((upper != "") & (lower != ""))}
        names = [*upper] if is_tall and has_bands else [*upper, *lower]  # a band may be over days
        is_header = is_tall or (has_bands and in_both <= bands.keys())
        if is_header and all(isinstance(name, str) for name in names):
            return top
    return None


def _bands(grid: _Grid, merges: list[_Merge], row: int) -> dict[int, Any]:
    """Return, by column, the headings in a row that are merged across several columns."""
    spans = [(left, right) for (top, left), (_, right) in merges if top == row and left < right]
    return {j: grid[row, i] for i, end in spans for j in range(i, min(end + 1, grid.shape[1]))}


def _join_header_rows(grid: _Grid, merges: list[_Merge], top: int) -> None:
    """Move a header of two rows into the lower one.

    A band becomes part of a name only if that needs it, as CD3 does under "Before" and "After".
    """
    bands, names = _bands(grid, merges, top), [_to_text(v, ".").strip() for v in grid[top + 1]]
    counts = Counter(names)
    for j, name in enumerate(names):
        if not (name and j in bands):
            grid[top + 1, j] = f"{grid[top, j]} {name}".strip()
        elif counts[name] > 1 or layout.is_number(name):
            grid[top + 1, j] = f"{bands[j]} {name}"
    grid[top] = ""


def _drop_notes(values: dict[int, list[Any]]) -> None:
    """Remove the notes under the table from the rows, which are keyed by their numbers."""
    rows = ((number, [v for v in values[number] if v != ""]) for number in reversed(values))
    if (start := layout.find_notes(rows)) is not None:
        warn(f"the notes under the table, from row {start} on, are left out.")
        for number in [number for number in values if number >= start]:
            del values[number]


def _find_decimal(values: dict[int, list[Any]]) -> str:
    """Return the decimal mark of the numbers that are stored as text."""
    texts = [(number, [v for v in row if isinstance(v, str)]) for number, row in values.items()]
    decimal = layout.find_decimal(texts, ";", noun="row")  # as with semicolons, either may be
    if decimal == ",":
        notify("its text such as 1,5 is read as numbers with a decimal comma.")
    return decimal


def _to_csv(values: dict[int, list[Any]], decimal: str) -> str:
    """Return the rows as CSV, each on the line that has its number."""
    text, last = io.StringIO(), 0
    writer = csv.writer(text, lineterminator="\n")
    for number, row in values.items():
        text.write("\n" * (number - last - 1))
        writer.writerow([_to_text(value, decimal) for value in row])
        last = number
    if not text.getvalue().strip('\n," '):
        raise NoRowsError
    return text.getvalue()


def _to_text(value: Any, decimal: str) -> str:
    """Return a value on one line. A number keeps all its digits, and a date is as in ISO 8601."""
    if isinstance(value, float):
        return number_to_text(value).replace(".", decimal)
    return " ".join(str(value).splitlines())


def _address(row: int, column: int) -> str:
    """Return the address, such as B7, of a row and a column that are counted from 0."""
    letters, rest = "", column + 1
    while rest:
        rest, letter = divmod(rest - 1, 26)
        letters = chr(ord("A") + letter) + letters
    return f"{letters}{row + 1}"


def _position(address: str) -> tuple[int, int]:
    """Return the row and the column, counted from 0, of an address such as B7."""
    letters = address.rstrip("0123456789")
    column = sum((ord(c) - ord("A") + 1) * 26**power for power, c in enumerate(letters[::-1]))
    return int(address[len(letters) :]) - 1, column - 1
