"""Runs plugins: the user's code that calls `miltool.register` to add methods.

A plugin is a file that `--plugin` names, or an installed package with an entry point. A run records
the checksums of such code, so that its results say which version of the code was used.
`source_checksum` hashes a module's file as it is now, whereas `REGISTERED_CHECKSUMS` has, by the
module's name, the checksum from when a class of that module was registered.
"""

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
from miltool.core.param_grids import child_nodes
from miltool.core.resources import source_checksum
from miltool.specs.registry import REGISTERED_CHECKSUMS, register

_LIBRARIES = {"miltool", "sklearn", "numpy", "scipy", "pandas", *sys.stdlib_module_names}
# By the name of the module that each plugin file became: the file's name, and its checksum then.
_plugins: dict[str, tuple[str, str]] = {}


def load_plugin(path: str | Path) -> None:
    """Run a Python file as a module, and raise any error in it as a `ConfigError` with its line.

    The module does not stay in `sys.modules`. Its classes are therefore pickled by value, and
    worker processes need no copy of the file.
    """
    file = Path(path).resolve()
    module = types.ModuleType("miltool_plugin_" + re.sub(r"\W", "_", file.stem))
    module.__file__ = str(file)
    sys.modules[module.__name__] = module  # dataclasses look their module up
    if str(file.parent) not in sys.path:
        sys.path.append(str(file.parent))  # so it can import its neighbours, as a script can
    try:
        source = file.read_bytes()
        exec(compile(source, file, "exec"), vars(module))
    except (Exception, SystemExit) as error:
        frames = traceback.extract_tb(error.__traceback__)
        line_numbers = [frame.lineno for frame in frames if frame.filename == str(file)]
        line = f", line {line_numbers[-1]}" if line_numbers else ""
        raise ConfigError(f"the plugin {path}{line}: {type(error).__name__}: {error}") from error
    finally:
        del sys.modules[module.__name__]
    _plugins[module.__name__] = file.name, hashlib.sha256(source).hexdigest()


def plugin_checksums(methods: Iterable[Any]) -> dict[str, str | None]:
    """Return the checksums of the user's code that these estimators may run.

    There is one for each plugin file, by the file's name, and one for each other module of the
    user's that an estimator or a nested parameter comes from, by the module's name. A checksum is
    None for a notebook, and for a module whose file may no longer be the code that runs.
    """
    checksums: dict[str, str | None] = dict(_plugins.values())
    queue = list(methods)
    for value in queue:  # the queue grows by each value's parameters or items
        queue += [child for _, child in child_nodes(value)]
        module = str(getattr(value, "__module__", "builtins"))
        if module in _plugins or module in checksums or module.partition(".")[0] in _LIBRARIES:
            continue
        checksums[module] = source_checksum(module)
        if module in REGISTERED_CHECKSUMS and REGISTERED_CHECKSUMS[module] != checksums[module]:
            warn(
                f"the file of {module} has changed since its class was registered, so the run "
                "records no checksum of it. Reload it, and register the class again."
            )
            checksums[module] = None
    return checksums


@cache
def load_installed_plugins() -> None:
    """Register the methods of installed packages, once in each process.

    An entry point of the group `miltool.methods` is either a class, which gets the entry point's
    name, or a module or function that calls `register` itself.
    """
    for entry_point in entry_points(group="miltool.methods"):
        name = entry_point.name
        try:
            target = entry_point.load()
            if isinstance(target, type):
                register(name, target)
            elif callable(target):
                target()
        except (Exception, SystemExit) as error:  # one broken package must not stop the others
            warn(f"the installed plugin '{name}' ({entry_point.value}) failed: {error}")
