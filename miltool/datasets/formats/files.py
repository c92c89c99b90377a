"""A file's content, unpacked if it is compressed, within the limits."""

import bz2
import codecs
import gzip
import importlib
import lzma
import re
import unicodedata
import zipfile
import zlib
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import IO, Any

from miltool.core.errors import DataError, flag, how_to_install, listing
from miltool.core.limits import MAX_CELLS, MAX_DATA_BYTES, MAX_FEATURES
from miltool.datasets.formats.table import NoRowsError

_STEP = 2**24
# Past its first few steps, a file that swells more than this is taken for a decompression bomb.
_MAX_SWELLING = 500
_DAMAGED = (OSError, EOFError, RuntimeError, zlib.error, lzma.LZMAError, zipfile.BadZipFile)
_ONE_BAG = "If each bag is such a file, give a label sheet as the data, and add {}."
_SIGNATURES = {
    b"\x93NUMPY": f"this is a NumPy array, without bag ids or labels. {_ONE_BAG}",
    b"\x89HDF": f"this is an HDF5 file. {_ONE_BAG}",
    b"PK\3\4": f"this is a workbook or an archive; save the table as CSV. {_ONE_BAG}",
    b"\xd0\xcf\x11\xe0": "this is a workbook; save the table as CSV.",
    b"\x1f\x8b": "this file is compressed; end its name in .gz.",
}
_CONTROL_BYTES = re.compile(rb"[\x01-\x08\x0e-\x19]|\0{4}")


class MissingExtraError(DataError):
    """No fault of the file's."""


@dataclass
class File:
    """What a reader is given."""

    content: bytes
    suffix: str  # in lower case, and not that of the compression
    encoding: str | None

    @cached_property
    def text(self) -> str:
        return decode(self.content, self.encoding)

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
        return decode(self.utf8[: 2**21].decode(errors="ignore").encode(), None)


def _open_zip(file: IO[bytes]) -> IO[bytes]:
    archive = zipfile.ZipFile(file)
    names = [name for name in archive.namelist() if not name.endswith("/") and "MACOSX" not in name]
    if len(names) != 1:
        raise DataError(f"the archive must hold one file, not {listing(names) or 0}; unpack it.")
    return archive.open(names[0])


OPENERS: dict[str, Any] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open, ".zip": _open_zip}


def plain_name(path: Path) -> Path:
    """The file's name without the suffix of its compression."""
    return Path(path.stem if path.suffix.lower() in OPENERS else path.name)


def read_bytes(path: Path) -> bytes:
    try:
        size = path.stat().st_size
        check_bytes(size)
        with path.open("rb") as file:
            opener = OPENERS.get(path.suffix.lower())
            stream = opener(file) if opener else file
            if size and not opener:
                return file.read()
            steps: list[bytes] = []
            while step := stream.read(_STEP):
                check_bytes(len(steps) * _STEP + len(step))
                steps.append(step)
                if opener and len(steps) > 4:
                    _check_swelling(len(steps) * _STEP / file.tell(), size)
            return b"".join(steps)
    except _DAMAGED as error:
        reason = getattr(error, "strerror", None) or f"it is damaged or cut short ({error})"
        raise DataError(f"cannot be read: {reason}.") from error


def decode(content: bytes, encoding: str | None) -> str:
    """Text with one kind of line end, and one spelling of each accented letter."""
    cure = f"Name its encoding, as in {flag('encoding', 'cp1252')} or utf-16, or save it as UTF-8."
    try:
        text = content.decode(encoding or "utf-8")
    except LookupError:
        raise DataError(f"{flag('encoding', encoding)} is not a known text encoding.") from None
    except UnicodeError as error:
        _refuse_binary(content, encoding)
        line = content.count(b"\n", 0, getattr(error, "start", 0)) + 1
        raise DataError(f"line {line} is not {encoding or 'UTF-8'} text. {cure}") from None
    if (nul := text.find("\0")) >= 0:
        _refuse_binary(content, encoding)
        line = text.count("\n", 0, nul) + 1
        raise DataError(f"line {line} holds a NUL character. {cure}")
    if "\r" in text:
        text = text.replace("\r\n", "\n").replace("\r", "\n")
    return unicodedata.normalize("NFC", text.removeprefix("\ufeff"))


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
    """The same, before it is known which few columns are no features."""
    check_shape(n_rows, n_columns - 16)


def _refuse_binary(content: bytes, encoding: str | None) -> None:
    for signature, message in _SIGNATURES.items():
        if content.startswith(signature):
            pattern = "bags/{bag}.h5" if b"HDF" in signature else "bags/{bag}.npy"
            raise DataError(message.format(flag("files", pattern)))
    is_wide = encoding or content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    if not is_wide and _CONTROL_BYTES.search(content[:4096]):
        raise DataError(
            "this binary file is in no format that miltool reads. "
            "Save the data as CSV, Parquet, ARFF or a MATLAB file."
        )


def _check_swelling(factor: float, packed_size: int) -> None:
    check_bytes(factor * packed_size)
    if factor > _MAX_SWELLING:
        raise DataError(
            f"it unpacks to more than the limit of {_MAX_SWELLING} times its size. "
            "If you trust it, unpack it yourself."
        )
