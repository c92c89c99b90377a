"""Locate miltool's own files, report installed versions, and write files safely."""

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


def shipped_folder(folder: str) -> Path:
    """Return the path of the "data" or "configs" folder that is distributed with miltool.

    It lies inside the package in an installed wheel, and beside the package in a checkout.
    """
    package = Path(__file__).parents[1]
    in_wheel = package / "shipped" / folder
    return in_wheel if in_wheel.is_dir() else package.parent / folder


def cache_folder() -> Path:
    """Return the folder for downloads, for large data in binary form, and for files' checksums."""
    import pooch  # slow to import

    return Path(os.environ.get("MILTOOL_CACHE") or pooch.os_cache("miltool")).expanduser()


def write_atomically(path: Path, content: str | bytes) -> None:
    """Write under a temporary name and rename, so that no reader sees half a file."""
    temporary = path.parent / f".{uuid.uuid4().hex}.tmp"
    with _reporting_write_errors(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            temporary.write_bytes(content.encode() if isinstance(content, str) else content)
            temporary.replace(path)
        finally:
            temporary.unlink(missing_ok=True)


def check_extension(path: str | Path, *allowed: str) -> str:
    """Return the file's extension without its dot, and raise unless it is one of `allowed`."""
    if (extension := Path(path).suffix[1:].lower()) not in allowed:
        raise MiltoolError(f"{path} must end in {' or '.join(f'.{name}' for name in allowed)}.")
    return extension


def check_writable(path: Path) -> None:
    """Raise if `write_atomically` would fail, so that no work is wasted. It leaves no file.

    This function avoids `tempfile`, which on Windows retries for hours in a folder that cannot be
    written.
    """
    with _reporting_write_errors(path):
        existing_parent = next(folder for folder in path.absolute().parents if folder.exists())
        probe = existing_parent / f".{uuid.uuid4().hex}.tmp"
        probe.touch(exist_ok=False)
        probe.unlink()


def check_path_encodable(path: str | Path) -> None:
    """Raise if the locale's encoding of file names lacks one of the path's characters."""
    try:
        os.fsencode(path)
    except UnicodeEncodeError:
        raise MiltoolError(
            f"{path} cannot be a file's name in this locale ({sys.getfilesystemencoding()}). Set "
            "PYTHONUTF8=1 before Python starts, or choose a name without accents."
        ) from None


@contextmanager
def _reporting_write_errors(path: Path) -> Iterator[None]:
    """Check the path, and turn an `OSError` inside the block into a `MiltoolError`."""
    check_path_encodable(path)
    try:
        if path.exists() and not (path.is_file() or path.is_dir()):
            raise OSError(None, "it is a device or a pipe, which a file would replace")
        yield
    except OSError as error:
        raise MiltoolError(
            f"cannot write {path}: {error.strerror}. Choose a place that you can write to."
        ) from error


def core_versions() -> dict[str, str]:
    """Return the versions of Python and of the libraries that all results depend on."""
    libraries = ("miltool", "numpy", "scipy", "scikit-learn", "numba", "pandas")
    return {"python": platform.python_version()} | {name: _version(name) for name in libraries}


def versions_of(packages: Iterable[str]) -> dict[str, str]:
    """Return the version of each installed distribution that provides one of these import names."""
    names = (name for package in packages for name in _distributions().get(package, ()))
    return {name: _version(name) for name in sorted(filter(None, names))}


def source_checksum(module: str) -> str | None:
    """Return the SHA-256 of a loaded module's file, or None if it has none, as in a notebook.

    The file is read as it is now, which may differ from what was imported.
    """
    file = Path(getattr(sys.modules.get(module), "__file__", None) or "")
    return hashlib.sha256(file.read_bytes()).hexdigest() if file.is_file() else None
