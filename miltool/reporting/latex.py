"""Renders the blocks of a report (`blocks.py`) as LaTeX.

The result is a fragment, to be `\\input` into a document that loads the booktabs package. LaTeX
lets what does not fit run off the page, so a large table is split into several.

A `Grid` is a table whose cells are already text. Its first `n_label_columns` name the rows, and its
other columns hold numbers, whose widths in characters are its `number_widths`. Its `bold` has the
(row, column) indices of the cells to emphasise. Its `fit_to_width` may move each confidence
interval into a row under its number, and returns the same grid if it moves nothing.
"""

import math
import re
from collections import Counter
from collections.abc import Sequence

from pylatexenc import latexencode

from miltool.reporting.blocks import Block, Grid, Heading, Notes, Paragraph
from miltool.reporting.formats import one_line, slug

_MAX_ROWS, _MAX_LABEL_LETTERS = 36, 100
_MAX_NOTES = 6  # in a float, which cannot run on to the next page
_MAX_NUMBERS_WIDTH = 84  # characters, for all of a table's columns of numbers
_MARK = re.compile(r"(?<=\d) (win|loss)$")
_EXTRA_ESCAPES = {
    **{char: f"{{{char}}}" for char in "[]*`"},  # after \\ these would be syntax
    "|": r"\textbar{}",
    "±": r"$\pm$",
    "†": r"$^\dagger$",
    "²": "$^2$",
}
_ENCODER = latexencode.UnicodeToLatexEncoder(
    conversion_rules=[
        latexencode.UnicodeToLatexConversionRule(
            latexencode.RULE_DICT, {ord(char): code for char, code in _EXTRA_ESCAPES.items()}
        ),
        "defaults",
    ],
    unknown_char_warning=False,
)


def as_latex(blocks: Sequence[Block]) -> str:
    """Return the blocks as LaTeX. The first notes that follow a table go inside its float."""
    parts, labels = [r"% Needs \usepackage{booktabs}"], Counter[str]()
    for before, block, after in zip([None, *blocks], blocks, [*blocks[1:], None], strict=False):
        match block:
            case Heading(text):
                parts.append(rf"\subsection*{{{_escape(text)}}}")
            case Paragraph(text):
                parts.append(_escape(text))
            case Notes(lines):
                parts += map(_escape, lines[_MAX_NOTES:] if isinstance(before, Grid) else lines)
            case Grid():
                grid = block.fit_to_width(_MAX_NUMBERS_WIDTH - 14)  # 14 is left for the labels
                notes = after.lines[:_MAX_NOTES] if isinstance(after, Notes) else []
                for rows in _split(range(len(grid.rows)), _MAX_ROWS, keep_pairs=grid is not block):
                    for piece in _split_columns(grid):
                        parts.append(_table(grid, rows, piece, notes, _new_label(grid, labels)))
    return "\n\n".join(parts) + "\n"


def _new_label(grid: Grid, counts: Counter[str]) -> str:
    """Return a label such as "tab:table1-accuracy". One that is among `counts` gets a number."""
    label = f"tab:{slug(grid.label or grid.title, _MAX_LABEL_LETTERS)}"
    counts[label] += 1
    return label if counts[label] == 1 else f"{label}:{counts[label]}"


def _split_columns(grid: Grid) -> list[range]:
    """Split the columns of numbers into pieces that, at their average width, fit across a page."""
    widths = grid.number_widths
    max_columns = max(1, _MAX_NUMBERS_WIDTH * len(widths) // max(sum(widths), 1))
    return _split(range(grid.n_label_columns, len(grid.header)), max_columns)


def _split(indices: range, max_size: int, keep_pairs: bool = False) -> list[range]:
    """Split a range into pieces of similar size.

    `keep_pairs` makes the size even, so that a row stays with the row of its intervals.
    """
    if not indices:
        return [indices]
    size = math.ceil(len(indices) / math.ceil(len(indices) / max_size))
    if keep_pairs:
        size += size % 2
    return [indices[start : start + size] for start in range(0, len(indices), size)]


def _table(grid: Grid, rows: range, columns: range, notes: list[str], label: str) -> str:
    """Return a table environment with the grid's labels, and these rows and columns of numbers.

    A column is aligned on the left if a rank or a deviation follows its numbers. Such a cell has a
    space that no "[" precedes. Other columns of numbers are aligned on the right, and leave room
    for any mark of a win or a loss.
    """
    marked = {column for column in columns if any(_MARK.search(row[column]) for row in grid.rows)}

    def format_row(cells: list[str], row: int | None) -> str:
        """Format one row; `row` is None for the header."""
        texts = [_escape(cell) for cell in cells[: grid.n_label_columns]]
        for column in columns:
            cell, mark, *_ = [*_MARK.split(cells[column]), ""]
            if row is None:
                text, mark = _escape(cells[column]), ""
            else:
                text = _escape_number(cell)
            text += rf" \makebox[1.6em][l]{{{mark}}}" if column in marked else ""
            texts.append(rf"\textbf{{{text}}}" if (row, column) in grid.bold else text)
        return " & ".join(texts) + r" \\"

    alignment = "l" * grid.n_label_columns
    for column in columns:
        has_suffix = any(re.match(r"[^[]* ", row[column]) for row in grid.rows)
        alignment += "l" if has_suffix and column not in marked else "r"
    is_continued = rows.start > 0 or columns.start > grid.n_label_columns
    return "\n".join(
        [
            r"\begin{table}[htbp]",
            r"\centering\footnotesize\setlength{\tabcolsep}{4pt}\setlength{\belowcaptionskip}{4pt}",
            rf"\caption{{{_escape(grid.title)}{' (continued)' if is_continued else ''}}}",
            rf"\label{{{label}}}",
            rf"\makebox[\linewidth]{{\begin{{tabular}}{{{alignment}}}",  # centred even if too wide
            r"\toprule",
            format_row(grid.header, None),
            r"\midrule",
            *(format_row(grid.rows[row], row) for row in rows),
            r"\bottomrule",
            r"\end{tabular}}",
            *(rf"\par\smallskip{{\raggedright {_escape(note)}\par}}" for note in notes),
            r"\end{table}",
        ]
    )


def _escape_number(cell: str) -> str:
    """Escape a cell of numbers, with true minus signs and thin spaces around ±."""
    return re.sub(r"-(?=\d)", "$-$", _escape(cell)).replace(r" $\pm$ ", r"\,$\pm$\,")


def _escape(text: str) -> str:
    escaped = _ENCODER.unicode_to_latex(one_line(text))
    escaped = re.sub(r"(?<![^\s(])'(?=\S)", "`", escaped)  # LaTeX's opening quotation mark
    return re.sub("-(?=-)", "-{}", escaped)  # or --repeats would be set with a dash
