"""The installation: its shipped files, its versions, and how it writes files."""

import hashlib
import os
import platform
import sys
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import cache
from importlib import metadata
from pathlib import Path

from miltool.core.errors import MiltoolError

_distributions, _version = cache(metadata.packages_distributions), cache(metadata.version)


def shipped(folder: str) -> Path:
    """The `data` or `configs` folder: inside the package in a wheel, beside it in a checkout."""
    package = Path(__file__).parents[1]
    installed = package / "shipped" / folder
    return installed if installed.is_dir() else package.parent / folder


def cache_folder() -> Path:
    """Where downloads, packs of bags and seals are kept."""
    import pooch  # slow to import

    return Path(os.environ.get("MILTOOL_CACHE") or pooch.os_cache("miltool")).expanduser()


def write_atomically(path: Path, content: str | bytes) -> None:
    """Write under a temporary name and rename, so that no reader sees half a file."""
    temporary = path.parent / f".{uuid.uuid4().hex}.tmp"
    with _writing(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            temporary.write_bytes(content.encode() if isinstance(content, str) else content)
            temporary.replace(path)
        finally:
            temporary.unlink(missing_ok=True)


def kind_of(path: str | Path, *kinds: str) -> str:
    """Which of these endings a file that is to be written has."""
    if (kind := Path(path).suffix[1:].lower()) not in kinds:
        raise MiltoolError(f"{path} must end in {' or '.join(f'.{one}' for one in kinds)}.")
    return kind


def check_writable(path: Path) -> None:
    """Fail before the work, as `write_atomically` would after it. This leaves nothing behind."""
    with _writing(path):
        nearest = next(folder for folder in path.absolute().parents if folder.exists())
        # On Windows, `tempfile` retries for hours in a folder that cannot be written.
        probe = nearest / f".{uuid.uuid4().hex}.tmp"
        probe.touch(exist_ok=False)
        probe.unlink()


def check_nameable(path: str | Path) -> None:
    """Fail if the locale's encoding of file names lacks one of the path's letters."""
    try:
        os.fsencode(path)
    except UnicodeEncodeError:
        raise MiltoolError(
            f"{path} cannot be a file's name in this locale ({sys.getfilesystemencoding()}). Set "
            "PYTHONUTF8=1 before Python starts, or choose a name without accents."
        ) from None


@contextmanager
def _writing(path: Path) -> Iterator[None]:
    check_nameable(path)
    try:
        if path.exists() and not (path.is_file() or path.is_dir()):
            raise OSError(None, "it is a device or a pipe, which a file would replace")
        yield
    except OSError as error:
        raise MiltoolError(
            f"cannot write {path}: {error.strerror}. Choose a place that you can write to."
        ) from error


def versions() -> dict[str, str]:
    """The versions that all results depend on."""
    libraries = ("miltool", "numpy", "scipy", "scikit-learn", "numba", "pandas")
    return {"python": platform.python_version()} | {name: _version(name) for name in libraries}


def versions_of(packages: Iterable[str]) -> dict[str, str]:
    """The version of each installed distribution that holds one of these packages."""
    found = (name for package in packages for name in _distributions().get(package, ()))
    return {name: _version(name) for name in sorted(filter(None, found))}


def source_checksum(module: str) -> str | None:
    """The SHA-256 of a loaded module's file as it is now; None if it has none, as a notebook."""
    file = Path(getattr(sys.modules.get(module), "__file__", None) or "")
    return hashlib.sha256(file.read_bytes()).hexdigest() if file.is_file() else None
