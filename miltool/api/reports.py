"""Writes the HTML page of results."""

from collections.abc import Iterable
from pathlib import Path

from miltool.analysis.table import ScoreTable
from miltool.core.destinations import Destination
from miltool.experiments.authorship import REPORT, Author, author_of_report


def write_report(
    tables: list[ScoreTable], path: Path, inputs: Iterable[object], force: bool
) -> None:
    file = Destination(path, REPORT, "html", "htm", inputs=inputs, force=force, is_kept=_lacks_seal)
    from miltool.reporting.page import render_page  # slow to import, so after the checks

    file.write(render_page(tables))


def _lacks_seal(path: Path) -> bool:
    """Whether it is a page as earlier releases wrote it, which may have been edited since."""
    return author_of_report(path) is Author.UNSURE
