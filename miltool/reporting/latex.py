"""Documents as LaTeX, to be `\\input` where the booktabs package is loaded."""

import itertools
import math
import re
from collections.abc import Sequence

from pylatexenc import latexencode

from miltool.reporting.blocks import Block, Grid, Heading, Notes, Paragraph
from miltool.reporting.formats import one_line

_ROWS_A_PAGE = 36
_LETTERS_A_LINE = 84  # of figures
_OWN_ESCAPES = {
    **{letter: f"{{{letter}}}" for letter in "[]*`"},  # after \\ these would be syntax
    "|": r"\textbar{}",
    "±": r"$\pm$",
    "†": r"$^\dagger$",
    "²": "$^2$",
}
_ENCODER = latexencode.UnicodeToLatexEncoder(
    conversion_rules=[
        latexencode.UnicodeToLatexConversionRule(
            latexencode.RULE_DICT, {ord(letter): code for letter, code in _OWN_ESCAPES.items()}
        ),
        "defaults",
    ],
    unknown_char_warning=False,
)


def as_latex(blocks: Sequence[Block]) -> str:
    """The notes that follow a table stay with it, wherever it floats."""
    parts = [r"% Needs \usepackage{booktabs}"]
    for before, block, after in zip([None, *blocks], blocks, [*blocks[1:], None], strict=False):
        match block:
            case Heading(text):
                parts.append(rf"\subsection*{{{_escape(text)}}}")
            case Paragraph(text):
                parts.append(_escape(text))
            case Notes(lines) if not isinstance(before, Grid):
                parts += map(_escape, lines)
            case Grid():
                grid = block.within(_LETTERS_A_LINE - 14)  # a first column is often that wide
                notes = after.lines if isinstance(after, Notes) else []
                pieces = itertools.product(
                    _spans(range(len(grid.rows)), _ROWS_A_PAGE, len(grid.rows) > len(block.rows)),
                    _spans(range(grid.labels, len(grid.header)), _columns_a_line(grid)),
                )
                parts += [_table(grid, rows, figures, notes) for rows, figures in pieces]
    return "\n\n".join(parts) + "\n"


def _columns_a_line(grid: Grid) -> int:
    widths = [max(map(len, column)) for column in zip(grid.header, *grid.rows, strict=True)]
    figures = widths[grid.labels :]
    return max(1, _LETTERS_A_LINE * len(figures) // max(sum(figures), 1))


def _spans(whole: range, most: int, in_pairs: bool = False) -> list[range]:
    """Even pieces, since LaTeX lets what does not fit run off the page."""
    if not whole:
        return [whole]
    size = math.ceil(len(whole) / math.ceil(len(whole) / most))
    size += size % 2 * in_pairs
    return [whole[start : start + size] for start in range(0, len(whole), size)]


def _table(grid: Grid, rows: range, figures: range, notes: list[str]) -> str:
    def line(cells: list[str], row: int) -> str:
        shown = [_escape(cell) for cell in cells[: grid.labels]]
        for column in figures:
            cell = _escape(cells[column]) if row < 0 else _figure(cells[column])
            shown.append(rf"\textbf{{{cell}}}" if (row, column) in grid.bold else cell)
        return " & ".join(shown) + r" \\"

    # Where a rank or a deviation follows, the figures line up on the left.
    followed = [any(re.match(r"[^[]* ", row[column]) for row in grid.rows) for column in figures]
    columns = "l" * grid.labels + "".join("l" if each else "r" for each in followed)
    continued = rows.start > 0 or figures.start > grid.labels
    return "\n".join(
        [
            r"\begin{table}[htbp]",
            r"\centering\footnotesize\setlength{\tabcolsep}{4pt}\setlength{\belowcaptionskip}{4pt}",
            rf"\caption{{{_escape(grid.title)}{' (continued)' if continued else ''}}}",
            rf"\makebox[\linewidth]{{\begin{{tabular}}{{{columns}}}",  # centred even if too wide
            r"\toprule",
            line(grid.header, -1),
            r"\midrule",
            *(line(grid.rows[row], row) for row in rows),
            r"\bottomrule",
            r"\end{tabular}}",
            *(rf"\par\smallskip{{\raggedright {_escape(note)}\par}}" for note in notes),
            r"\end{table}",
        ]
    )


def _figure(cell: str) -> str:
    return re.sub(r"-(?=\d)", "$-$", _escape(cell)).replace(r" $\pm$ ", r"\,$\pm$\,")


def _escape(text: str) -> str:
    escaped = _ENCODER.unicode_to_latex(one_line(text))
    return re.sub("-(?=-)", "-{}", escaped)  # or --repeats would be set with a dash
