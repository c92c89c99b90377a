"""Writes the HTML page of results."""

from collections.abc import Iterable
from pathlib import Path

from miltool.analysis.table import ScoreTable
from miltool.core.destinations import Destination, name_for_copy
from miltool.core.errors import notify
from miltool.core.resources import write_atomically
from miltool.experiments.authorship import REPORT, Author, author_of_report


def write_report(
    tables: list[ScoreTable], path: Path, inputs: Iterable[object], force: bool
) -> None:
    """A page without a seal, as earlier releases wrote it, may have been edited, so it is kept."""
    from miltool.reporting.page import render_page  # matplotlib is slow to import

    is_kept = not force and path.is_file() and author_of_report(path) is Author.UNSURE
    destination = Destination(path, REPORT, "html", "htm", inputs=inputs, force=force or is_kept)
    page = render_page(tables)
    if is_kept:
        write_atomically(copy := name_for_copy(path), path.read_bytes())
        notify(f"The earlier {path.name} is kept as {copy}.")
    destination.write(page)
