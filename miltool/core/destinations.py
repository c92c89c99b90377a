"""Write the files that a user names, without ever destroying an input or someone's work.

`notify` tells the user of something harmless, and `flag` spells an option as the user writes it.
`check_extension` returns a path's extension, or raises if it is not among those given.
"""

import glob
import itertools
import os
import re
from collections.abc import Callable, Iterable
from pathlib import Path

from miltool.core.checksums import matches_checksum, write_with_checksum
from miltool.core.errors import MiltoolError, flag, notify
from miltool.core.resources import check_extension, check_writable, write_atomically


class Destination:
    """A file that is to be written. The constructor checks the path, so call it before the work.

    An existing file is replaced only if miltool wrote it for the same purpose and it is unchanged
    since, as its checksum shows.

    Parameters
    ----------
    path : str or Path
    purpose : str
        What the file is, as a noun for messages, such as "heat map".
    *extensions : str
        The extensions that are allowed, without their dots. By default any is.
    inputs : iterable, default=()
        The caller's inputs, which are never replaced. Only paths count: files, folders, and
        patterns such as "slides/{slide}.csv", in which the braces match any text.
    force : bool, default=False
        Whether to replace any file that is not an input.
    is_ours : callable, default=None
        Tells whether miltool wrote the existing file. It is used in place of a checksum.
    needs_backup : callable, default=always False
        Tells whether an existing file that is not miltool's should be copied to another name
        and then replaced. If not, such a file raises an error.
    """

    def __init__(
        self,
        path: str | Path,
        purpose: str,
        *extensions: str,
        inputs: Iterable[object] = (),
        force: bool = False,
        is_ours: Callable[[Path], bool] | None = None,
        needs_backup: Callable[[Path], bool] = lambda path: False,
    ) -> None:
        self.path = Path(path)
        self.extension = check_extension(path, *extensions) if extensions else ""
        self._purpose, self._force, self._is_ours = purpose, force, is_ours
        self._inputs, self._needs_backup = _paths_among(inputs), needs_backup
        self.check()

    def write(self, content: str | bytes) -> None:
        """Check the path again, back up an earlier file if need be, and write the content."""
        needs_backup = self.check()  # the work may have taken hours
        content = content.encode(errors="replace") if isinstance(content, str) else content
        if needs_backup and (earlier := self.path.read_bytes()) != content:
            backup = backup_path(self.path)
            write_atomically(backup, earlier)
            notify(f"The earlier {self.path.name} is kept as {backup}.")
        if self._is_ours:
            write_atomically(self.path, content)
        else:
            write_with_checksum(self.path, content, self._purpose)

    def check(self) -> bool:
        """Raise if the file may not be replaced, and return whether it must be backed up first."""
        path = self.path
        check_writable(path)
        if path.is_dir():
            raise MiltoolError(f"{path} is a folder; name a file.")
        if not path.exists():
            return False
        check_not_input(path, self._inputs)
        is_ours = self._is_ours(path) if self._is_ours else matches_checksum(path, self._purpose)
        if is_ours:
            return False
        for source in self._inputs:
            if _is_part_of(path, source):
                raise MiltoolError(f"{path} is part of the input {source}; choose another name.")
        if self._force or not path.stat().st_size:
            return False
        if not self._needs_backup(path):
            raise MiltoolError(
                f"{path} exists, and is not miltool's unchanged {self._purpose}. Choose "
                f"another name, or replace it with {flag('force', True)}."
            )
        return True


def check_not_input(
    path: Path, inputs: Iterable[object], hint: str = "choose another name for the output"
) -> None:
    """Raise if the path leads to one of the inputs, by whichever link or spelling."""
    if any(_is_same_file(path, source) for source in _paths_among(inputs)):
        raise MiltoolError(f"{path} is an input, and would be replaced; {hint}.")


def backup_path(path: Path) -> Path:
    """Return an unused path beside the file for a backup of it, such as summary.kept-1.tex."""
    names = (path.with_stem(f"{path.stem}.kept-{number}") for number in itertools.count(1))
    return next(name for name in names if not os.path.lexists(name))


def _paths_among(inputs: Iterable[object]) -> list[str]:
    """Return those of the inputs that are paths, with ~ expanded."""
    paths = (os.fspath(source) for source in inputs if isinstance(source, str | os.PathLike))
    return [os.path.expanduser(path) for path in paths]  # noqa: PTH111 (Path's raises on ~$a.csv)


def _is_part_of(path: Path, source: str) -> bool:
    """Return whether the file lies in the folder `source`, or matches it as a pattern.

    A file also counts if an entry of the folder, or a match of the pattern, is a link to it.
    """
    if any(_is_same_file(folder, source) for folder in path.resolve().parents):
        return True
    parts = [glob.escape(part) for part in re.split(r"\{[^{}]+\}", source)]
    pattern = "*".join(parts) if len(parts) > 1 else f"{parts[0]}/*"
    files = glob.iglob(pattern) if source else ()  # noqa: PTH207 (it may be absolute)
    return any(_is_same_file(path, file) for file in files)


def _is_same_file(path: Path, other: str) -> bool:
    try:
        return path.samefile(other)
    except (OSError, ValueError):
        return False
