"""Runs the user's code that registers methods: files that they name, and installed packages."""

import hashlib
import re
import sys
import traceback
import types
from collections.abc import Iterable
from functools import cache
from importlib.metadata import entry_points
from pathlib import Path
from typing import Any

from miltool.core.errors import ConfigError, warn
from miltool.core.grids import children
from miltool.core.resources import source_checksum
from miltool.specs.registry import SOURCES, register

_NO_PLUGINS = {"miltool", "sklearn", "numpy", "scipy", "pandas", *sys.stdlib_module_names}
_loaded: dict[str, tuple[str, str]] = {}  # by module: its file's name, and the checksum of what ran


def load_plugin(path: str | Path) -> None:
    """Run a Python file as a module. Workers get its classes by value, so they need no copy."""
    file = Path(path).resolve()
    module = types.ModuleType("miltool_plugin_" + re.sub(r"\W", "_", file.stem))
    module.__file__ = str(file)
    sys.modules[module.__name__] = module  # dataclasses look their module up
    if str(file.parent) not in sys.path:
        sys.path.append(str(file.parent))  # so it can import its neighbours, as a script can
    try:
        exec(compile(code := file.read_bytes(), file, "exec"), vars(module))
    except (Exception, SystemExit) as error:
        frames = [f for f in traceback.extract_tb(error.__traceback__) if f.filename == str(file)]
        place = f", line {frames[-1].lineno}" if frames else ""
        raise ConfigError(f"the plugin {path}{place}: {type(error).__name__}: {error}") from error
    finally:
        del sys.modules[module.__name__]  # or they would be pickled by its name
    _loaded[module.__name__] = file.name, hashlib.sha256(code).hexdigest()


def plugins_behind(methods: Iterable[Any]) -> dict[str, str | None]:
    """The checksum of each plugin file, and of each other module of the user's that these methods
    come from; None for a notebook, or where the file may not be what runs."""
    found: dict[str, str | None] = dict(_loaded.values())
    parts = list(methods)
    for part in parts:  # grows on the way
        parts += [child for _, child in children(part)]
        home = str(getattr(part, "__module__", "builtins"))
        if home not in _loaded | found and home.partition(".")[0] not in _NO_PLUGINS:
            found[home] = now = source_checksum(home)
            if SOURCES.get(home, now) != now:
                warn(
                    f"the file of {home} has changed since its class was registered, so the run "
                    "records no checksum of it. Reload it, and register the class again."
                )
                found[home] = None
    return found


@cache
def load_installed() -> None:
    """An entry point of `miltool.methods` is a class, or a module or function that registers."""
    for point in entry_points(group="miltool.methods"):
        try:
            target = point.load()
            if isinstance(target, type):
                register(point.name, target)
            elif callable(target):
                target()
        except (Exception, SystemExit) as error:  # one broken package must not stop the others
            warn(f"the installed plugin '{point.name}' ({point.value}) failed: {error}")
