"""Detects the layout of a delimited file from its first rows: separator, header and decimal mark.

`csv.Sniffer` guesses silently. Here a layout that could be read in two ways raises an error that
names the option which settles it.

A *role* is what a column is used for, such as the bag id or the label. In the `ReaderOptions`,
`header` is the user's answer to whether there is a header, or None, and `named_columns` are the
columns that any option names, in lower case or as numbers from 1. `flag` spells an option as the
user writes it. A `noun` is what messages call a row: a "line" of text, or a "row" of a workbook.
"""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import dropwhile, islice
from typing import Any

from miltool.core.errors import DataError, flag, warn
from miltool.core.missing import is_missing_numeric_cell
from miltool.datasets.formats.cells import to_number
from miltool.datasets.names import is_standard_name
from miltool.datasets.options import ReaderOptions

Record = tuple[int, list[str]]  # the number of the line on which a row starts, and its cells
N_HEAD_ROWS = 40  # from which the layout is detected
_FRACTION = re.compile(r"[-+]?\d*([.,])\d+(?:[eE][-+]?\d+)?")
_THOUSANDS = re.compile(r"[-+]?[1-9]\d?\d?[.,]\d{3}")
_NOTE_HEADING = re.compile(r"(?i)[*†‡]|(notes?|sources?|legend|abbreviations?)$|\D+:$")
_SENTENCE = re.compile(r"\S+ \S+ \S|: | = ")


def records(text: str | bytes, separator: str) -> Iterator[Record]:
    """Yield the rows that are not blank, each with its line number. Bytes must be UTF-8."""
    content = text.encode() if isinstance(text, str) else text
    lines: Iterable[str] = io.TextIOWrapper(io.BytesIO(content), "utf-8")
    if separator == " ":
        lines = (line.strip().replace("\t", " ") + "\n" for line in lines)
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
    line = 1
    try:
        for cells in reader:
            is_code_fence = len(cells) == 1 and cells[0].startswith("```")  # pasted from Markdown
            if any(map(str.strip, cells)) and not is_code_fence:
                yield line, cells
            line = reader.line_num + 1
    except csv.Error as error:
        hint = f"Check its quotes, and {flag('separator')}."
        raise DataError(f"line {line} cannot be split into values ({error}). {hint}") from error


def find_separator(text: str) -> str:
    """Return the separator that splits the most rows into equally many cells.

    The comma loses a tie, as it may be the decimal mark. The blank also occurs inside values, so
    it must split more than twice as many rows as any other separator.
    """
    head = text[: 2**21].encode()  # the first 2 million characters are enough

    def count_regular_rows(separator: str) -> int:
        widths: Counter[int] = Counter()
        with suppress(DataError):
            for _, cells in islice(records(head, separator), N_HEAD_ROWS):
                widths[len(cells)] += len(cells) > 1 and not _is_comment(cells)
        return max(widths.values(), default=0)

    counts = {separator: count_regular_rows(separator) for separator in "\t;|,"}
    best = max(counts, key=counts.__getitem__)
    if count_regular_rows(" ") > 2 * counts[best]:
        return " "
    return best if counts[best] else ","


def find_decimal(rows: list[Record], separator: str, noun: str = "line") -> str:
    """Return the decimal mark of the first number that shows it beyond doubt.

    In 1,234 and 1.234 the mark may separate thousands instead. If a file with semicolons has only
    such numbers, the user must name the decimal mark.
    """
    ambiguous = None
    for line, cells in rows:
        for cell in map(str.strip, cells):
            if fraction := _FRACTION.fullmatch(cell):
                if not _THOUSANDS.fullmatch(cell):
                    return fraction[1]
                ambiguous = ambiguous or f"{noun} {line}: '{cell}'"
    if ambiguous and separator == ";":
        raise DataError(
            f"{ambiguous} may have decimals or thousands. Give the decimal mark with "
            f"{flag('decimal')}, and write no thousands separators."
        )
    return "."


def split_head(
    head: list[Record], options: ReaderOptions, noun: str = "line"
) -> tuple[list[str] | None, list[Record]]:
    """Split a file's first rows into its header, or None, and its rows of data.

    Comments and titles above the table are skipped. The table starts at the first row that names
    a role's column, or that has about as many filled cells as most rows. A header that has no cell
    for the row names, as R writes it, gets an empty one.
    """
    uncommented = list(dropwhile(lambda record: _is_comment(record[1]), head))
    if len(uncommented) > 1 and _names_a_role(uncommented, options):
        head = uncommented  # even if the comments look like rows
    while len(head) > 1 and _is_comment(head[0][1]):
        is_full_width = len(head[0][1]) == len(head[-1][1])
        if is_full_width and (head[0][1][0] not in ("%", "#") or _names_a_role(head, options)):
            break  # such as an id #1, or NumPy's header
        head = head[1:]
    for i, (line, cells) in enumerate(head[:5]):
        if options.header is not False and _has_unnamed_index(head[i:]):
            head = [*head[:i], (line, ["", *cells]), *head[i + 1 :]]
    n_filled = [sum(map(bool, map(str.strip, cells))) for _, cells in head]
    median_filled = sorted(n_filled)[len(n_filled) // 2]
    for start, (line, cells) in enumerate(head):
        names_a_role = 2 * n_filled[start] > median_filled and _names_a_role(head[start:], options)
        is_set_apart = start + 2 < len(head) and head[start + 1][0] > line + 1  # by a blank line
        if is_set_apart and not names_a_role and _names_a_role(head[start + 1 :], options):
            continue  # a title that is as wide as the table
        if names_a_role or n_filled[start] >= median_filled - (0 if cells[0].strip() else 1):
            break
    has_header = options.header
    if has_header is None:
        has_header = names_a_role or _starts_with_header(head[start:], noun)
    if not has_header:  # a row with missing values may then be data, so only skip a lone title
        start = next((i for i in range(start) if n_filled[i] > 1), start)
    if start:
        warn(f"the table starts on {noun} {head[start][0]}; what stands above it is left out.")
    return (head[start][1], head[start + 1 :]) if has_header else (None, head[start:])


def find_notes(rows: Iterable[tuple[int, list[Any]]]) -> int | None:
    """Return the number of the row on which the notes under a table start, or None.

    `rows` come from the last one up, each with its number and its filled cells. Notes start with a
    heading such as "Source:", or with a sentence that is alone in its row. A lone word may be the
    id of a bag without a label, so it is a note only below another.
    """
    start = None
    for number, cells in rows:
        text = cells[0].strip() if cells and isinstance(cells[0], str) else ""
        is_heading = len(cells) <= 2 and _NOTE_HEADING.match(text)
        if is_heading or (len(cells) == 1 and is_sentence(text)):
            start = number
        elif len(cells) > 1:
            return start
    return None  # the table has a single column


def is_sentence(cell: str) -> bool:
    """Return whether a cell reads like a remark: three words, or two that : or = joins."""
    return bool(_SENTENCE.search(cell))


def is_number(cell: str) -> bool:
    """Return whether a cell is a number with either decimal mark."""
    return to_number(cell.replace(",", ".")) is not None


def _has_unnamed_index(rows: list[Record]) -> bool:
    """Return whether the first row is a header that has no cell for the row names, as in R."""
    names, *body = (cells for _, cells in rows)
    n_names = max(i for i, name in enumerate(names, 1) if name.strip() or i == 1)
    return (
        n_names > 1
        and {len(cells) for cells in body} == {len(names) + 1}
        and not any(map(is_number, names[:2]))
        and len({cells[0] for cells in body}) == len(body) > 1
        and any(cells[n_names].strip() for cells in body)
    )


def _is_comment(cells: list[str]) -> bool:
    return cells[0].startswith(("%", "#", "sep="))


def _split_columns(rows: list[Record]) -> list[tuple[str, list[str]]]:
    """Return each cell of the first row with the cells below it, skipping very short rows."""
    first = rows[0][1]
    body = [cells for _, cells in rows if cells != first and len(cells) > len(first) // 2]
    return [(top.strip(), below) for top, *below in zip(first, *body, strict=False)]


def _names_a_role(rows: list[Record], options: ReaderOptions) -> bool:
    """Return whether the first row has a name such as "bag" or "label", or one from an option.

    `is_standard_name` tells whether a name is a usual one for a column of any of the given roles.
    A name does not count if it recurs in its column, or if an option gives the column by number.
    """
    return any(
        not is_number(top)
        and (top.casefold() in options.named_columns or is_standard_name(top, "bag", "label"))
        and top not in below
        and str(number) not in options.named_columns
        for number, (top, below) in enumerate(_split_columns(rows), 1)
    )


def _starts_with_header(rows: list[Record], noun: str) -> bool:
    """Return whether the first row differs from the rest as a header does; raise if unclear.

    pandas and R may write the columns' numbers as a header. A first row that counts up is taken for
    such a header if it stands above columns of fractions, or if it is long and starts at 0.
    """
    line, first = rows[0]
    names = first if first[0] else first[1:]  # a column of row names may have no name
    columns = _split_columns(rows)
    hint = f"Is it a header or data? Say {flag('header', True)} or {flag('header', False)}."
    numberings = [[str(i + start) for i in range(len(names))] for start in (0, 1)]
    if len(names) > 1 and names in numberings:
        bodies = [below for _, below in columns if below]
        n_fractional = sum(all(_FRACTION.fullmatch(c.strip()) for c in below) for below in bodies)
        if n_fractional >= (1 if len(names) > 2 else 2) or (len(names) > 3 and names[0] == "0"):
            return True
        if len(names) > 2:
            raise DataError(f"{noun} {line} counts the columns. {hint}")
    above_numbers = [top for top, below in columns if below and all(map(is_number, below))]
    words = [top for top in above_numbers if not (is_number(top) or is_missing_numeric_cell(top))]
    if any(map(is_number, first)):
        if words:
            problem = f"has words, such as '{words[0]}', where other rows have numbers"
            raise DataError(f"{noun} {line} {problem}. {hint}")
        return False
    has_missing = len(above_numbers) > len(first) - len(names)  # a missing value above numbers
    return bool(words) or not (has_missing or any(top in below for top, below in columns if top))
