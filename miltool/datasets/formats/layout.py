"""What the first rows of a CSV file tell: separator, header and decimal mark."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import dropwhile, islice

from miltool.core.errors import DataError, flag, warn
from miltool.core.missing import is_missing_number
from miltool.datasets.formats.cells import to_number
from miltool.datasets.names import is_evident
from miltool.datasets.options import ReaderOptions

Record = tuple[int, list[str]]  # a line's number and its cells
HEAD = 40  # rows
_FRACTION = re.compile(r"[-+]?\d*([.,])\d+(?:[eE][-+]?\d+)?")
_THOUSANDS = re.compile(r"[-+]?[1-9]\d?\d?[.,]\d{3}")


def records(text: str | bytes, separator: str) -> Iterator[Record]:
    """The rows that hold anything. Bytes are UTF-8."""
    content = text.encode() if isinstance(text, str) else text
    lines: Iterable[str] = io.TextIOWrapper(io.BytesIO(content), "utf-8")
    if separator == " ":
        lines = (line.strip().replace("\t", " ") + "\n" for line in lines)
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
    line = 1
    try:
        for cells in reader:
            is_fence = len(cells) == 1 and cells[0].startswith("```")  # pasted from Markdown
            if any(map(str.strip, cells)) and not is_fence:
                yield line, cells
            line = reader.line_num + 1
    except csv.Error as error:
        cure = f"Check its quotes, and {flag('separator')}."
        raise DataError(f"line {line} cannot be split into values ({error}). {cure}") from error


def find_separator(text: str) -> str:
    """The one that splits the most rows alike. Commas come late, as they may be decimal marks."""
    start = text[: 2**21].encode()

    def regular_rows(separator: str) -> int:
        widths: Counter[int] = Counter()
        with suppress(DataError):
            for _, cells in islice(records(start, separator), HEAD):
                widths[len(cells)] += len(cells) > 1 and not _is_comment(cells)
        return max(widths.values(), default=0)

    scores = {separator: regular_rows(separator) for separator in "\t;|,"}
    best = max(scores, key=scores.__getitem__)
    return " " if regular_rows(" ") > 2 * scores[best] else best if scores[best] else ","


def find_decimal(rows: list[Record], separator: str) -> str:
    """The mark of the first number that leaves no doubt, as 1,234 and 1.234 do."""
    doubtful = None
    for line, cells in rows:
        for cell in map(str.strip, cells):
            if fraction := _FRACTION.fullmatch(cell):
                if not _THOUSANDS.fullmatch(cell):
                    return fraction[1]
                doubtful = doubtful or f"line {line}: '{cell}'"
    if doubtful and separator == ";":
        raise DataError(
            f"{doubtful} may have decimals or thousands. Give the decimal mark with "
            f"{flag('decimal')}, and write no thousands separators."
        )
    return "."


def split_head(head: list[Record], options: ReaderOptions) -> tuple[list[str] | None, list[Record]]:
    """The header, if there is one, and the rows of data. Comments and titles above are passed."""
    below = list(dropwhile(lambda record: _is_comment(record[1]), head))
    if len(below) > 1 and _names_roles(below, options):  # such comments may look like rows
        head = below
    while len(head) > 1 and _is_comment(head[0][1]):
        as_wide = len(head[0][1]) == len(head[-1][1])
        if as_wide and (head[0][1][0] not in ("%", "#") or _names_roles(head, options)):
            break  # such as an id #1, or NumPy's header
        head = head[1:]
    for n, (line, cells) in enumerate(head[:5] if options.header is not False else []):
        if _lacks_a_name(head[n:]):
            head = [*head[:n], (line, ["", *cells]), *head[n + 1 :]]
    filled = [sum(map(bool, map(str.strip, cells))) for _, cells in head]
    usual = sorted(filled)[len(filled) // 2]
    for start, (_, cells) in enumerate(head):
        named = 2 * filled[start] > usual and _names_roles(head[start:], options)
        if named or filled[start] >= usual - (not cells[0].strip()):
            break
    has_header = options.header
    if has_header is None:
        has_header = named or _is_header(head[start:])
    if not has_header:  # a row with gaps may then be data, so only a lone title is passed
        start = next((n for n in range(start) if filled[n] > 1), start)
    if start:
        warn(f"the table starts on line {head[start][0]}; what stands above it is left out.")
    return (head[start][1], head[start + 1 :]) if has_header else (None, head[start:])


def is_number(cell: str) -> bool:
    return to_number(cell.replace(",", ".")) is not None


def _lacks_a_name(rows: list[Record]) -> bool:
    """Whether the rows have names, and the header has no cell for those, as R writes a table."""
    names, *body = (cells for _, cells in rows)
    n_names = max(n for n, name in enumerate(names, 1) if name.strip() or n == 1)
    return (
        n_names > 1
        and {len(cells) for cells in body} == {len(names) + 1}
        and not any(map(is_number, names[:2]))
        and len({cells[0] for cells in body}) == len(body) > 1
        and any(cells[n_names].strip() for cells in body)
    )


def _is_comment(cells: list[str]) -> bool:
    return cells[0].startswith(("%", "#", "sep="))


def _first_over_rest(rows: list[Record]) -> Iterator[tuple[str, list[str]]]:
    """Each cell of the first row, with the cells below it."""
    first = rows[0][1]
    below = [cells for _, cells in rows if cells != first and len(cells) > len(first) // 2]
    return ((cell.strip(), rest) for cell, *rest in zip(first, *below, strict=False))


def _names_roles(rows: list[Record], options: ReaderOptions) -> bool:
    """Whether the first row names a column that has a role, and is not given by number."""
    return any(
        not is_number(cell)
        and (cell.casefold() in options.named or is_evident(cell, "bag", "label"))
        and cell not in rest
        and str(number) not in options.named
        for number, (cell, rest) in enumerate(_first_over_rest(rows), 1)
    )


def _is_header(rows: list[Record]) -> bool:
    line, first = rows[0]
    names = first if first[0] else first[1:]
    pairs = list(_first_over_rest(rows))
    question = f"Is it a header or data? Say {flag('header', True)} or {flag('header', False)}."
    counts = [[str(n + start) for n in range(len(names))] for start in (0, 1)]
    if len(names) > 1 and names in counts:
        # pandas and R number the columns. As data, those numbers would be the only whole ones.
        below = [rest for _, rest in pairs if rest]
        n_fractional = sum(all(_FRACTION.fullmatch(c.strip()) for c in rest) for rest in below)
        if n_fractional >= (1 if len(names) > 2 else 2) or (len(names) > 3 and names[0] == "0"):
            return True
        if len(names) > 2:
            raise DataError(f"line {line} counts the columns. {question}")
    over_numbers = [cell for cell, rest in pairs if rest and all(map(is_number, rest))]
    words = [cell for cell in over_numbers if not is_number(cell) and not is_missing_number(cell)]
    if any(map(is_number, first)):
        if words:
            problem = f"has words, such as '{words[0]}', where other rows have numbers"
            raise DataError(f"line {line} {problem}. {question}")
        return False
    has_gaps = len(over_numbers) > len(first) - len(names)
    return bool(words) or not (has_gaps or any(cell in rest for cell, rest in pairs if cell))
