"""The parts of a document, in plain text. Each format escapes them in its own way."""

from dataclasses import dataclass, field, replace


@dataclass(frozen=True)
class Heading:
    text: str


@dataclass(frozen=True)
class Paragraph:
    text: str


@dataclass(frozen=True)
class Notes:
    lines: list[str]


@dataclass(frozen=True)
class Grid:
    """The first `labels` columns are text, the rest figures. `bold` holds (row, column) pairs.
    If it `stacks`, each interval goes under its figure where a line would be too long."""

    title: str
    header: list[str]
    rows: list[list[str]]
    labels: int = 1
    bold: set[tuple[int, int]] = field(default_factory=set)
    stacks: bool = False

    def within(self, letters: int, gap: int = 0) -> "Grid":
        """Stacked, if it may be and the columns of figures would take more than so many letters."""
        widths = [
            max(map(len, column)) + gap for column in zip(self.header, *self.rows, strict=True)
        ]
        if not self.stacks or sum(widths[self.labels :]) <= letters:
            return self
        rows = []
        for row in self.rows:
            parts = [cell.partition(" [") for cell in row[self.labels :]]
            rows.append(row[: self.labels] + [figure for figure, _, _ in parts])
            rows.append([""] * self.labels + [mark.strip() + rest for _, mark, rest in parts])
        return replace(self, rows=rows, bold={(2 * row, column) for row, column in self.bold})


Block = Heading | Paragraph | Notes | Grid


def without_repeats(blocks: list[Block]) -> list[Block]:
    """Each note only where it first stands."""
    said: list[str] = []
    kept = []
    for block in blocks:
        if isinstance(block, Notes):
            block = Notes([line for line in block.lines if line not in said])
            said += block.lines
        kept.append(block)
    return kept
