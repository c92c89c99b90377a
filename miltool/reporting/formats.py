"""Documents as terminal text, Markdown and CSV, and tables for JSON."""

import re
import textwrap
from collections.abc import Iterable, Sequence
from typing import Any

import pandas as pd
from tabulate import tabulate

from miltool.core.spreadsheets import csv_text
from miltool.reporting.blocks import Block, Grid, Heading, Notes, Paragraph

_LINE_LENGTH, _FIGURES_A_LINE = 100, 84
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028\u2029]+")
# An underscore between letters or digits is no markup, and is common in labels.
_MARKUP = re.compile(r"[\\`*\[\]<>|&~$#]|(?<![^\W_])_|_(?![^\W_])")
_LIST_MARKER = re.compile(r"^(\d*)([-+.)])(?=\s|-|$)")


def one_line(text: str) -> str:
    return _CONTROL.sub(" ", text)


def as_text(blocks: Iterable[Block]) -> str:
    return "\n\n".join(filter(None, map(_text, blocks))) + "\n"


def as_markdown(blocks: Iterable[Block]) -> str:
    return "\n\n".join(filter(None, map(_markdown, blocks))) + "\n"


def as_csv(rows: Iterable[Sequence[object]]) -> str:
    header, *body = rows
    return frame_as_csv(pd.DataFrame(body, columns=header, dtype=object))


def frame_as_csv(table: pd.DataFrame) -> str:
    return csv_text(table, digits=8)


def for_json(table: pd.DataFrame | pd.Series) -> Any:
    """A table with named rows as a mapping, and any other as a list of rows."""
    values = table.astype(object).where(table.notna(), None)
    if isinstance(values, pd.Series):
        return values.to_dict()
    return values.to_dict("records" if isinstance(table.index, pd.RangeIndex) else "index")


def _text(block: Block) -> str:
    match block:
        case Heading(text):
            return f"{one_line(text)}\n{'=' * len(text)}"
        case Paragraph(text):
            return _wrap(text)
        case Notes(lines):
            return "\n".join(_wrap(line, "- ") for line in lines)
        case Grid():
            grid = block.within(_FIGURES_A_LINE, gap=2)
            cells = [[one_line(cell) for cell in row] for row in (grid.header, *grid.rows)]
            cells = _with_figures_in_line(cells, grid.labels) if grid is block else cells
            table = _tabulated(cells, grid.labels, "simple")
            return f"{_wrap(block.title)}\n\n{table}"


def _markdown(block: Block) -> str:
    match block:
        case Heading(text):
            return f"## {_escape(text)}"
        case Paragraph(text):
            return _escape_line(text)
        case Notes(lines):
            return "\n".join(f"- {_escape_line(line)}" for line in lines)
        case Grid():
            cells = [[_escape(cell) for cell in row] for row in (block.header, *block.rows)]
            for row, column in block.bold:
                cells[row + 1][column] = f"**{cells[row + 1][column]}**"
            return f"{_escape_line(block.title)}\n\n{_tabulated(cells, block.labels, 'pipe')}"


def _escape(text: str) -> str:
    return _MARKUP.sub(r"\\\g<0>", one_line(text))


def _escape_line(text: str) -> str:
    return _LIST_MARKER.sub(r"\1\\\2", _escape(text).strip())


def _wrap(text: str, marker: str = "") -> str:
    return textwrap.fill(
        one_line(text),
        _LINE_LENGTH,
        initial_indent=marker,
        subsequent_indent=" " * len(marker),
        break_long_words=False,
        break_on_hyphens=False,
    )


def _with_figures_in_line(cells: list[list[str]], labels: int) -> list[list[str]]:
    """Pad what follows each figure, such as its rank, so that the decimal points line up."""
    header, *rows = cells
    for column in range(labels, len(header)):
        tails = [len(row[column]) - len(row[column].partition(" ")[0]) for row in rows]
        longest = max(tails, default=0)
        for row, tail in zip(rows, tails, strict=True):
            row[column] += " " * (longest - tail)
    return [header, *rows]


def _tabulated(cells: list[list[str]], labels: int, style: str) -> str:
    header, *rows = cells
    sides = ["left"] * labels + ["right"] * (len(header) - labels)
    return tabulate(
        rows, header, style, disable_numparse=True, colalign=sides, preserve_whitespace=True
    )
