"""Tells which files of a results folder miltool wrote, and which are the user's."""

from contextlib import suppress
from enum import Enum, auto
from pathlib import Path

from miltool.core.seals import has_seal, is_sealed
from miltool.experiments.results import RUN_FILE, SCORES_FILE, Run, checksum

REPORT, REPORT_FILE = "report", "report.html"
_TITLE = b"<title>miltool report: "
_WRITING_SECONDS = 5  # a table that is so much younger than its run.json has been edited


class Author(Enum):
    MILTOOL = auto()
    UNSURE = auto()  # miltool wrote it, but left no checksum
    USER = auto()


class EarlierRun:
    """What a folder's run.json says of the files beside it. `names` are those of that run."""

    def __init__(self, folder: Path) -> None:
        self._file, self.run, self._is_damaged = folder / RUN_FILE, None, False
        with suppress(OSError):
            content = self._file.read_bytes()
            try:
                self.run = Run.from_json(content.decode("utf-8-sig"))
            except ValueError:
                self._is_damaged = b'"format":' in content[:20]
        self.names = {*self.run.files, RUN_FILE, SCORES_FILE} if self.run else set()

    def author_of(self, path: Path) -> Author:
        if path.name == REPORT_FILE:
            return author_of_report(path)
        if self.run is None or path.name not in self.names:
            return Author.UNSURE if self._is_damaged else Author.USER
        if path.name == RUN_FILE:
            return Author.MILTOOL
        if written := self.run.checksums.get(path.name):
            return Author.MILTOOL if checksum(path.read_bytes()) == written else Author.USER
        is_younger = path.stat().st_mtime > self._file.stat().st_mtime + _WRITING_SECONDS
        return Author.USER if is_younger else Author.UNSURE


def author_of_report(path: Path) -> Author:
    if is_sealed(path, REPORT):
        return Author.MILTOOL
    return Author.UNSURE if runs_in_report(path) and not has_seal(path) else Author.USER


def runs_in_report(path: Path) -> list[str]:
    """The names in the title of a page that miltool wrote, as HTML; none for any other file."""
    try:
        with path.open("rb") as file:
            title = file.read(2**16).partition(_TITLE)[2].partition(b"</title>")[0]
    except OSError:
        return []
    return title.decode(errors="replace").split(", ") if title else []
