"""Runs the user's code that registers methods: files that they name, and installed packages."""

import re
import sys
import traceback
import types
from functools import cache
from importlib.metadata import entry_points
from pathlib import Path

from miltool.core.errors import ConfigError, warn
from miltool.specs.registry import register

_loaded: list[types.ModuleType] = []


def load_plugin(path: str | Path) -> None:
    """Run a Python file as a module. Workers get its classes by value, so they need no copy."""
    file = Path(path).resolve()
    module = types.ModuleType("miltool_plugin_" + re.sub(r"\W", "_", file.stem))
    module.__file__ = str(file)
    sys.modules[module.__name__] = module  # dataclasses look their module up
    if str(file.parent) not in sys.path:
        sys.path.append(str(file.parent))  # so it can import its neighbours, as a script can
    try:
        exec(compile(file.read_bytes(), file, "exec"), vars(module))
    except (Exception, SystemExit) as error:
        frames = [f for f in traceback.extract_tb(error.__traceback__) if f.filename == str(file)]
        place = f", line {frames[-1].lineno}" if frames else ""
        raise ConfigError(f"the plugin {path}{place}: {type(error).__name__}: {error}") from error
    finally:
        del sys.modules[module.__name__]  # or they would be pickled by its name
    _loaded.append(module)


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
