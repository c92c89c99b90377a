"""Reading a file's bytes and text, and the limits on the size of data.

Every reader of a format gets a `File` made here. Compressed files are unpacked step by step, so
that an oversized file is refused before it fills the memory. `flag` spells an option as the user
writes it. `MAX_CELLS` limits instances times features.
"""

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

from miltool.core.errors import DataError, flag, install_hint, quoted_list
from miltool.core.limits import MAX_CELLS, MAX_DATA_BYTES, MAX_FEATURES
from miltool.datasets.formats.table import NoRowsError
from miltool.datasets.names import suggests_non_feature
from miltool.datasets.options import ReaderOptions

_CHUNK_BYTES = 2**24
MAX_COMPRESSION_RATIO = 500
_MAX_NON_FEATURES = 16  # columns of ids, labels and the like, allowed on top of `MAX_FEATURES`
_READ_ERRORS = (OSError, EOFError, RuntimeError, zlib.error, lzma.LZMAError, zipfile.BadZipFile)


class MissingExtraError(DataError):
    """An optional package that a format needs is not installed. The file itself may be valid."""


class NotTextError(DataError):
    """A file cannot be decoded as text."""


@dataclass
class File:
    """A file's uncompressed `content`, which is decoded only when a reader asks for text.

    `encoding` is the user's option of that name; None stands for UTF-8.
    """

    content: bytes
    encoding: str | None = None

    @cached_property
    def text(self) -> str:
        """The decoded text in Unicode's form NFC, with Unix line ends and no byte order mark."""
        hint = (
            f"Name its encoding, as in {flag('encoding', 'cp1252')} or utf-16. If it is no text "
            "file, save the data as CSV."
        )
        try:
            text = self.content.decode(self.encoding or "utf-8").removeprefix("\ufeff")
        except LookupError:
            problem = "is not a known text encoding"
            raise DataError(f"{flag('encoding', self.encoding)} {problem}.") from None
        except UnicodeError as error:
            line = self.content.count(b"\n", 0, getattr(error, "start", 0)) + 1
            problem = f"line {line} is not {self.encoding or 'UTF-8'} text"
            raise NotTextError(f"{problem}. {hint}") from None
        if "\0" in text:
            raise NotTextError(f"it holds a NUL character. {hint}")
        if not text or text.isspace():
            raise NoRowsError("the file is empty.")
        return unicodedata.normalize("NFC", text.replace("\r\n", "\n").replace("\r", "\n"))

    @cached_property
    def utf8(self) -> bytes:
        """The text as UTF-8, with any line ends. ASCII is not decoded, which saves two copies."""
        is_ascii = self.encoding is None and self.content.isascii() and b"\0" not in self.content
        is_blank = not self.content or self.content.isspace()  # then `text` raises
        return self.content if is_ascii and not is_blank else self.text.encode()

    @cached_property
    def head(self) -> str:
        """The first 2 MiB of the text, which are enough to detect its format."""
        return self.utf8[: 2**21].decode(errors="ignore").replace("\r", "\n")


def _open_zip(file: IO[bytes]) -> IO[bytes]:
    """Open the only file in a zip archive. Folders and macOS's metadata do not count."""
    archive = zipfile.ZipFile(file)
    names = [name for name in archive.namelist() if not name.endswith("/") and "MACOSX" not in name]
    if len(names) != 1:
        contents = quoted_list(names) or 0
        raise DataError(f"the archive must hold one file, not {contents}; unpack it.")
    return archive.open(names[0])


_OPENERS: dict[str, Any] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open, ".zip": _open_zip}


def uncompressed_name(path: Path) -> Path:
    """Return the file's name without the suffix of its compression: a.csv for a.csv.gz."""
    return Path(path.stem if path.suffix.lower() in _OPENERS else path.name)


def read_bytes(path: Path) -> bytes:
    """Return a file's content, decompressed if its suffix says so.

    Content over the limit on size is refused. So is a likely decompression bomb: a file that,
    past its first few chunks, has grown by more than `MAX_COMPRESSION_RATIO`.
    """
    try:
        size = path.stat().st_size
        check_bytes(size)
        with path.open("rb") as file:
            opener = _OPENERS.get(path.suffix.lower())
            if size and not opener:  # a pipe has the size 0, and is read in chunks
                return file.read()
            stream, chunks = opener(file) if opener else file, list[bytes]()
            while chunk := stream.read(_CHUNK_BYTES):
                chunks.append(chunk)
                n_bytes = sum(map(len, chunks))
                check_bytes(n_bytes)
                if opener and len(chunks) > 4 and n_bytes > MAX_COMPRESSION_RATIO * file.tell():
                    raise DataError(
                        f"it unpacks to more than the limit of {MAX_COMPRESSION_RATIO} times its "
                        "size. If you trust it, unpack it yourself."
                    )
            return b"".join(chunks)
    except _READ_ERRORS as error:
        reason = getattr(error, "strerror", None) or f"it is damaged or cut short ({error})"
        raise DataError(f"cannot be read: {reason}.") from error


def import_extra(module: str, extra: str) -> Any:
    """Import an optional module, or raise an error that names the pip `extra` that has it."""
    try:
        return importlib.import_module(module)
    except ImportError:
        library = module.partition(".")[0]
        hint = install_hint(library, extra)
        raise MissingExtraError(f"reading it takes {library}: {hint}") from None


def check_bytes(size: float) -> None:
    """Raise if this many bytes are over the limit."""
    if size > MAX_DATA_BYTES:
        raise DataError(f"the data takes more than the limit of {MAX_DATA_BYTES >> 30} GiB.")


def check_shape(n_instances: int, n_features: int) -> None:
    """Raise if a matrix of instances would have too many features or too many values."""
    if n_features > MAX_FEATURES:
        raise DataError(f"there are more features than the limit of {MAX_FEATURES:,}.")
    if n_instances * n_features > MAX_CELLS:
        raise DataError(
            f"{n_instances:,} instances × {n_features:,} features "
            f"are more than the limit of {MAX_CELLS:,} values."
        )


def check_table_shape(n_rows: int, n_columns: int) -> None:
    """Raise if a table is too large even if a few of its columns turn out to be no features."""
    check_shape(n_rows, n_columns - _MAX_NON_FEATURES)


def check_header_width(names: Sequence[str], options: ReaderOptions) -> None:
    """Raise if a table's column names alone show that it has too many features.

    This spares reading the rows. Columns that an option names or ignores do not count, nor do
    those at either end whose names suggest ids, dates or labels. An ignored pattern with * may
    match any number of columns, so then nothing is checked.
    """
    if len(names) <= MAX_FEATURES or any("*" in name for name in options.ignored):
        return
    non_features = {i for i, name in enumerate(names) if options.is_named(name, i)}
    ends = (*range(_MAX_NON_FEATURES), *range(len(names) - _MAX_NON_FEATURES, len(names)))
    non_features.update(i for i in ends if suggests_non_feature(names[i]))
    check_shape(0, len(names) - len(non_features) - len(options.ignored))
