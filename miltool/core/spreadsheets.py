"""A CSV's cells: text that must not run as a formula, and decimals."""

import re

_FORMULA = re.compile(r"'*[=+\-@\t\r]")
_HARMLESS = re.compile(r"[+-](\d*\.?\d*([eE][+-]?\d+)?)")


def as_cell(text: str) -> str:
    """Put an apostrophe before what could be a formula. Signed numbers stay as they are."""
    return f"'{text}" if _FORMULA.match(text) and not _HARMLESS.fullmatch(text) else text


def from_cell(cell: str) -> str:
    """Undo `as_cell`."""
    return cell[1:] if cell[:1] == "'" and as_cell(cell[1:]) == cell else cell


def digits_for(largest: float, usual: int) -> int:
    """The significant digits that leave six decimals to numbers far from 0, such as timestamps."""
    return min(max(usual, len(f"{largest:.0f}") + 6), 17)
