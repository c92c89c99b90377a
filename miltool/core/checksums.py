"""Recognise a file that miltool wrote and that nobody has edited since.

Such a file may be overwritten without asking. Its *checksum* is a hash of the *purpose* that it was
written for, such as "heat map", followed by a hash of its content. The checksum is embedded in the
file, after the marker "miltool-seal:", in a comment or another place that readers ignore. If the
format has no such place, as with CSV, the checksum is kept in miltool's cache folder.
"""

import hashlib
import os
import re
import zlib
from contextlib import suppress
from pathlib import Path

from miltool.core.errors import MiltoolError
from miltool.core.resources import cache_folder, write_atomically

_CHECKSUM = re.compile(rb"miltool-seal:([0-9a-f]{32})")
_DIGEST_LENGTH = 16  # hexadecimal digits for the purpose, and as many for the content
_TAIL_BYTES = 200  # at a file's end, which are searched for its checksum
_XML_COMMENT = b"<!-- %s -->\n"
_JSON_MEMBER = b', "generator": "%s"'
# By extension: the bytes that the checksum goes in front of (b"" is the end), and its template.
_LOCATIONS = {
    ".html": (b"", _XML_COMMENT),
    ".htm": (b"", _XML_COMMENT),
    ".svg": (b"", _XML_COMMENT),
    ".pdf": (b"startxref", b"%%%s\n"),  # a PDF comment, which starts with %
    ".geojson": (b"}", _JSON_MEMBER),
    ".json": (b"}", _JSON_MEMBER),
    ".png": (b"\0\0\0\0IEND", b"%s"),  # the content of a text chunk, before the closing chunk
}


def write_with_checksum(path: Path, content: bytes, purpose: str) -> None:
    """Write the file, with a checksum of its purpose and content."""
    checksum = _checksum_of(content, purpose)
    if (extension := path.suffix.lower()) in _LOCATIONS:
        position = content.rindex(_LOCATIONS[extension][0])
        embedded = _embedded_form(checksum, extension)
        write_atomically(path, content[:position] + embedded + content[position:])
        return
    write_atomically(path, content)
    with suppress(MiltoolError):  # without a checksum, the file counts as the user's own
        write_atomically(_path_in_cache(path), checksum)


def matches_checksum(path: Path, purpose: str | None = None) -> bool:
    """Return whether the file is just as `write_with_checksum` left it.

    If a `purpose` is given, the file must also have been written for that.
    """
    try:
        checksum, content = _split_checksum(path)
    except OSError:
        return False
    is_unchanged = bool(checksum) and checksum[_DIGEST_LENGTH:] == _digest(content)
    return is_unchanged and (purpose is None or checksum == _checksum_of(content, purpose))


def has_checksum(path: Path) -> bool:
    """Return whether a checksum is embedded in the file, even one that no longer matches."""
    return bool(_CHECKSUM.search(path.read_bytes()))


def _split_checksum(path: Path) -> tuple[bytes, bytes]:
    """Return the file's checksum, which is empty if it has none, and the content without it."""
    if (extension := path.suffix.lower()) not in _LOCATIONS:
        return _path_in_cache(path).read_bytes(), path.read_bytes()
    content = path.read_bytes()
    if not (match := _CHECKSUM.search(content[-_TAIL_BYTES:])):
        return b"", content
    before, _, after = content.rpartition(_embedded_form(match[1], extension))
    return match[1], before + after


def _checksum_of(content: bytes, purpose: str) -> bytes:
    return _digest(purpose.encode(errors="backslashreplace")) + _digest(content)


def _digest(content: bytes) -> bytes:
    return hashlib.sha256(content).hexdigest()[:_DIGEST_LENGTH].encode()


def _embedded_form(checksum: bytes, extension: str) -> bytes:
    """Return the bytes that carry the checksum in a file with this extension.

    For PNG they are a chunk: the length of its data, its four-byte type, the data, and a CRC.
    """
    text = _LOCATIONS[extension][1] % (b"miltool-seal:" + checksum)
    if extension != ".png":
        return text
    chunk = b"tEXt" + b"Comment\0" + text
    return (len(chunk) - 4).to_bytes(4) + chunk + zlib.crc32(chunk).to_bytes(4)


def _path_in_cache(path: Path) -> Path:
    """Return the path in the cache folder for the checksum of a file that cannot embed one."""
    name = hashlib.sha256(os.fsencode(path.resolve())).hexdigest()[:32]
    return cache_folder() / "seals" / name
