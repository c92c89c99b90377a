"""How miltool knows a file again that it wrote, for which purpose, and that nobody has changed.

A *seal* is a checksum of the purpose and the content. It lies in the file, where no reader minds
it. A format without such a place, as CSV is, has its seal in the cache folder instead.
"""

import hashlib
import os
import re
import zlib
from contextlib import suppress
from pathlib import Path

from miltool.core.errors import MiltoolError
from miltool.core.resources import cache_folder, write_atomically

_SEAL = re.compile(rb"miltool-seal:([0-9a-f]{32})")
_HALF = 16  # of its digits are for the purpose, and as many for the content
_TAIL = 200  # bytes at a file's end, among which its seal lies
_COMMENT = b"<!-- %s -->\n"
_MEMBER = b', "generator": "%s"'
# By a file's ending: what the seal stands in front of, if anything, and how it is written.
_PLACES = {
    ".html": (b"", _COMMENT),
    ".htm": (b"", _COMMENT),
    ".svg": (b"", _COMMENT),
    ".pdf": (b"startxref", b"%%%s\n"),
    ".geojson": (b"}", _MEMBER),
    ".json": (b"}", _MEMBER),
    ".png": (b"\0\0\0\0IEND", b"%s"),
}


def write_sealed(path: Path, content: bytes, purpose: str) -> None:
    seal = _seal_of(content, purpose)
    if (ending := path.suffix.lower()) in _PLACES:
        place = content.rindex(_PLACES[ending][0])
        write_atomically(path, content[:place] + _as_written(seal, ending) + content[place:])
        return
    write_atomically(path, content)
    with suppress(MiltoolError):  # without it, the file only counts as the user's
        write_atomically(_place_in_cache(path), seal)


def is_sealed(path: Path, purpose: str | None = None) -> bool:
    """Whether the file is just as `write_sealed` left it, for this purpose or else for any."""
    try:
        seal, content = _opened(path)
    except OSError:
        return False
    is_unchanged = bool(seal) and seal[_HALF:] == _digest(content)
    return is_unchanged and (purpose is None or seal == _seal_of(content, purpose))


def has_seal(path: Path) -> bool:
    """Whether there is one in the file, though it may no longer fit."""
    return bool(_SEAL.search(path.read_bytes()))


def _opened(path: Path) -> tuple[bytes, bytes]:
    """Give the seal, which may be empty, and the content without it."""
    if (ending := path.suffix.lower()) not in _PLACES:
        return _place_in_cache(path).read_bytes(), path.read_bytes()
    content = path.read_bytes()
    if not (found := _SEAL.search(content[-_TAIL:])):
        return b"", content
    before, _, after = content.rpartition(_as_written(found[1], ending))
    return found[1], before + after


def _seal_of(content: bytes, purpose: str) -> bytes:
    return _digest(purpose.encode(errors="backslashreplace")) + _digest(content)


def _digest(content: bytes) -> bytes:
    return hashlib.sha256(content).hexdigest()[:_HALF].encode()


def _as_written(seal: bytes, ending: str) -> bytes:
    text = _PLACES[ending][1] % (b"miltool-seal:" + seal)
    if ending != ".png":
        return text
    chunk = b"tEXt" + b"Comment\0" + text
    return (len(chunk) - 4).to_bytes(4) + chunk + zlib.crc32(chunk).to_bytes(4)


def _place_in_cache(path: Path) -> Path:
    name = hashlib.sha256(os.fsencode(path.resolve())).hexdigest()[:32]
    return cache_folder() / "seals" / name
