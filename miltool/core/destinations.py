"""The guard of every file that a user names to be written."""

import glob
import os
import re
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from miltool.core.errors import MiltoolError, flag
from miltool.core.resources import check_writable, kind_of, write_atomically
from miltool.core.seals import is_sealed, write_sealed


class Destination:
    """A file to write. Making one checks the place, so make it before the work.

    It replaces only what miltool wrote for the same `purpose` and is unchanged since; with `force`,
    any file but an input. `purpose` is a noun, such as "heat map", and `kinds` are the endings that
    are allowed. Of `inputs` only paths count: files, folders, and patterns with {braces}.
    `is_own` tells miltool's own file in place of a seal.
    """

    def __init__(
        self,
        path: str | Path,
        purpose: str,
        *kinds: str,
        inputs: Iterable[object] = (),
        force: bool = False,
        is_own: Callable[[Path], bool] | None = None,
    ) -> None:
        self.path, self.kind = Path(path), kind_of(path, *kinds) if kinds else ""
        self._purpose, self._force, self._is_own = purpose, force, is_own
        self._inputs = [os.fspath(one) for one in inputs if isinstance(one, str | os.PathLike)]
        self.check()

    def write(self, content: str | bytes) -> None:
        self.check()  # the work may have taken hours
        content = content.encode(errors="replace") if isinstance(content, str) else content
        if self._is_own:
            write_atomically(self.path, content)
        else:
            write_sealed(self.path, content, self._purpose)

    def check(self) -> None:
        check_writable(self.path)
        if self.path.is_dir():
            raise MiltoolError(f"{self.path} is a folder; name a file.")
        if not self.path.exists():
            return
        is_own = self._is_own(self.path) if self._is_own else is_sealed(self.path, self._purpose)
        for given in self._inputs:
            source = os.path.expanduser(given)  # noqa: PTH111 (Path's raises on a name like ~$a.csv)
            if _is_same(self.path, source):
                raise MiltoolError(f"{self.path} is an input; choose another name for the output.")
            if not is_own and self._is_among(source):
                raise MiltoolError(
                    f"{self.path} is among the inputs, {given}; choose another name for the output."
                )
        if not (is_own or self._force) and self.path.stat().st_size:
            raise MiltoolError(
                f"{self.path} exists, and is not an unchanged {self._purpose} from miltool. Choose "
                f"another name, or replace it with {flag('force', True)}."
            )

    def _is_among(self, source: str) -> bool:
        is_inside = any(_is_same(folder, source) for folder in self.path.resolve().parents)
        return is_inside or any(_is_same(self.path, file) for file in _files_of(source))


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
