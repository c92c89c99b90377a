"""The guard of every file that a user names to be written."""

import glob
import itertools
import os
import re
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from miltool.core.errors import MiltoolError, flag, notify
from miltool.core.resources import check_writable, kind_of, write_atomically
from miltool.core.seals import is_sealed, write_sealed


class Destination:
    """A file to write. Making one checks the place, so make it before the work.

    It replaces only what miltool wrote for the same `purpose` and is unchanged since; with `force`,
    any file but an input. `purpose` is a noun, such as "heat map", and `kinds` are the endings that
    are allowed. Of `inputs` only paths count: files, folders, and patterns with {braces}.
    `is_own` tells miltool's own file in place of a seal. A file that `is_kept` is no reason to
    stop, but stays under another name.
    """

    def __init__(
        self,
        path: str | Path,
        purpose: str,
        *kinds: str,
        inputs: Iterable[object] = (),
        force: bool = False,
        is_own: Callable[[Path], bool] | None = None,
        is_kept: Callable[[Path], bool] = lambda path: False,
    ) -> None:
        self.path, self.kind = Path(path), kind_of(path, *kinds) if kinds else ""
        self._purpose, self._force, self._is_own = purpose, force, is_own
        self._inputs, self._is_kept = _paths_of(inputs), is_kept
        self.check()

    def write(self, content: str | bytes) -> None:
        needs_copy = self.check()  # the work may have taken hours
        content = content.encode(errors="replace") if isinstance(content, str) else content
        if needs_copy and (earlier := self.path.read_bytes()) != content:
            write_atomically(copy := name_for_copy(self.path), earlier)
            notify(f"The earlier {self.path.name} is kept as {copy}.")
        if self._is_own:
            write_atomically(self.path, content)
        else:
            write_sealed(self.path, content, self._purpose)

    def check(self) -> bool:
        """Stop if the file may not be replaced. Say whether it must be copied first."""
        check_writable(self.path)
        if self.path.is_dir():
            raise MiltoolError(f"{self.path} is a folder; name a file.")
        if not self.path.exists():
            return False
        refuse_input(self.path, self._inputs)
        is_own = self._is_own(self.path) if self._is_own else is_sealed(self.path, self._purpose)
        for source in self._inputs:
            if not is_own and _is_among(self.path, source):
                raise MiltoolError(
                    f"{self.path} is part of the input {source}; choose another name."
                )
        if is_own or self._force or not self.path.stat().st_size:
            return False
        if not self._is_kept(self.path):
            raise MiltoolError(
                f"{self.path} exists, and is not miltool's unchanged {self._purpose}. Choose "
                f"another name, or replace it with {flag('force', True)}."
            )
        return True


def refuse_input(
    path: Path, inputs: Iterable[object], cure: str = "choose another name for the output"
) -> None:
    """Stop if the path leads to one of these files, by whichever link or spelling."""
    if any(_is_same(path, source) for source in _paths_of(inputs)):
        raise MiltoolError(f"{path} is an input, and would be replaced; {cure}.")


def name_for_copy(path: Path) -> Path:
    """A free name beside the file, such as summary.kept-1.tex."""
    names = (path.with_stem(f"{path.stem}.kept-{number}") for number in itertools.count(1))
    return next(name for name in names if not os.path.lexists(name))


def _paths_of(inputs: Iterable[object]) -> list[str]:
    paths = (os.fspath(one) for one in inputs if isinstance(one, str | os.PathLike))
    return [os.path.expanduser(one) for one in paths]  # noqa: PTH111 (Path's raises on ~$a.csv)


def _is_among(path: Path, source: str) -> bool:
    is_inside = any(_is_same(folder, source) for folder in path.resolve().parents)
    return is_inside or any(_is_same(path, file) for file in _files_of(source))


def _files_of(source: str) -> Iterator[str]:
    """List what a pattern may stand for, or a folder holds; any of it may link to elsewhere."""
    parts = [glob.escape(part) for part in re.split(r"\{[^{}]+\}", source)]
    pattern = "*".join(parts) if len(parts) > 1 else f"{parts[0]}/*"
    return glob.iglob(pattern) if source else iter(())  # noqa: PTH207 (it may be absolute)


def _is_same(path: Path, other: str) -> bool:
    try:
        return path.samefile(other)
    except (OSError, ValueError):
        return False
