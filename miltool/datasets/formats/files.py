"""A file's content, unpacked if it is compressed, within the limits."""

import bz2
import gzip
import importlib
import lzma
import unicodedata
import zipfile
import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import IO, Any

from miltool.core.errors import DataError, flag, how_to_install, listing
from miltool.core.limits import MAX_CELLS, MAX_DATA_BYTES, MAX_FEATURES
from miltool.datasets.formats.table import NoRowsError
from miltool.datasets.names import may_be_no_feature
from miltool.datasets.options import ReaderOptions

_STEP = 2**24
# Past its first few steps, a file that swells more than this is taken for a decompression bomb.
_MAX_SWELLING = 500
_MOST_OTHERS = 16  # columns beside the features, in a table that is at the limit
_DAMAGED = (OSError, EOFError, RuntimeError, zlib.error, lzma.LZMAError, zipfile.BadZipFile)


class MissingExtraError(DataError):
    """No fault of the file's."""


class NotTextError(DataError):
    """A file that cannot be decoded as text."""


@dataclass
class File:
    """What a reader is given."""

    content: bytes
    suffix: str = ""
    encoding: str | None = None

    @cached_property
    def text(self) -> str:
        """The text, with one kind of line end and one spelling of each accented letter."""
        cure = (
            f"Name its encoding, as in {flag('encoding', 'cp1252')} or utf-16. If it is no text "
            "file, save the data as CSV."
        )
        try:
            text = self.content.decode(self.encoding or "utf-8")
        except LookupError:
            problem = "is not a known text encoding"
            raise DataError(f"{flag('encoding', self.encoding)} {problem}.") from None
        except UnicodeError as error:
            line = self.content.count(b"\n", 0, getattr(error, "start", 0)) + 1
            problem = f"line {line} is not {self.encoding or 'UTF-8'} text"
            raise NotTextError(f"{problem}. {cure}") from None
        if "\0" in text:
            raise NotTextError(f"it holds a NUL character. {cure}")
        if "\r" in text:
            text = text.replace("\r\n", "\n").replace("\r", "\n")
        text = text.removeprefix("\ufeff")
        if not text or text.isspace():
            raise NoRowsError("the file is empty.")
        return unicodedata.normalize("NFC", text)

    @cached_property
    def utf8(self) -> bytes:
        """The text, with any line ends. Most large files are spared two copies."""
        is_plain = self.encoding is None and self.content.isascii() and b"\0" not in self.content
        return self.content if is_plain else self.text.encode()

    @cached_property
    def head(self) -> str:
        """Enough of the text to tell its format by."""
        if not self.utf8 or self.utf8.isspace():
            raise NoRowsError("the file is empty.")
        return self.utf8[: 2**21].decode(errors="ignore").replace("\r", "\n")


def _open_zip(file: IO[bytes]) -> IO[bytes]:
    archive = zipfile.ZipFile(file)
    names = [name for name in archive.namelist() if not name.endswith("/") and "MACOSX" not in name]
    if len(names) != 1:
        raise DataError(f"the archive must hold one file, not {listing(names) or 0}; unpack it.")
    return archive.open(names[0])


_OPENERS: dict[str, Any] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open, ".zip": _open_zip}


def plain_name(path: Path) -> Path:
    """Give the file's name without the suffix of its compression."""
    return Path(path.stem if path.suffix.lower() in _OPENERS else path.name)


def read_bytes(path: Path) -> bytes:
    try:
        check_bytes(size := path.stat().st_size)
        with path.open("rb") as file:
            opener = _OPENERS.get(path.suffix.lower())
            if size and not opener:
                return file.read()
            stream, steps = opener(file) if opener else file, list[bytes]()
            while step := stream.read(_STEP):
                steps.append(step)
                check_bytes(unpacked := sum(map(len, steps)))
                if opener and len(steps) > 4 and unpacked > _MAX_SWELLING * file.tell():
                    raise DataError(
                        f"it unpacks to more than the limit of {_MAX_SWELLING} times its size. "
                        "If you trust it, unpack it yourself."
                    )
            return b"".join(steps)
    except _DAMAGED as error:
        reason = getattr(error, "strerror", None) or f"it is damaged or cut short ({error})"
        raise DataError(f"cannot be read: {reason}.") from error


def import_extra(module: str, extra: str) -> Any:
    try:
        return importlib.import_module(module)
    except ImportError:
        library = module.partition(".")[0]
        raise MissingExtraError(
            f"reading it takes {library}: {how_to_install(library, extra)}"
        ) from None


def check_bytes(size: float) -> None:
    if size > MAX_DATA_BYTES:
        raise DataError(f"the data takes more than the limit of {MAX_DATA_BYTES >> 30} GiB.")


def check_shape(n_instances: int, n_features: int) -> None:
    if n_features > MAX_FEATURES:
        raise DataError(f"there are more features than the limit of {MAX_FEATURES:,}.")
    if n_instances * n_features > MAX_CELLS:
        raise DataError(
            f"{n_instances:,} instances × {n_features:,} features "
            f"are more than the limit of {MAX_CELLS:,} values."
        )


def check_columns(n_rows: int, n_columns: int) -> None:
    """Check the shape before it is known which few columns are no features."""
    check_shape(n_rows, n_columns - _MOST_OTHERS)


def check_names(names: Sequence[str], options: ReaderOptions) -> None:
    """Refuse a table by its header if too few of its columns could be anything but features."""
    if len(names) <= MAX_FEATURES or any("*" in name for name in options.ignored):
        return
    others = {n for n, name in enumerate(names) if options.names(name, n)}
    ends = (*range(_MOST_OTHERS), *range(len(names) - _MOST_OTHERS, len(names)))
    others.update(n for n in ends if may_be_no_feature(names[n]))
    check_shape(0, len(names) - len(others) - len(options.ignored))
