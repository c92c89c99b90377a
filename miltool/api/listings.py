"""The text that `miltool methods` and `miltool datasets` print.

`load_plugin` is offered here as well, since a command may import only from `miltool.api`.

The *catalogue* has the public data sets that miltool knows by name. The *registry* has the methods
and learners by name. A `RegistryEntry` has a name's `classes` by task, and `load(task)` imports one
of them. `builtin.TASKS` maps each task to its letter. A *plugin* is a user's file or package that
registers further names. `_SECTIONS` has the entries under each title of `miltool methods`.
`builtin.SELECTOR` is the import path of the mRMR feature selector.
"""

import inspect
import re
from collections.abc import Callable, Iterator
from typing import Any

from miltool.core.errors import ConfigError, DataUnavailableError
from miltool.core.param_grids import inline_yaml
from miltool.specs import builtin
from miltool.specs.plugins import load_installed_plugins, load_plugin
from miltool.specs.registry import LEARNERS, METHODS, RegistryEntry, nearest_name

__all__ = ["dataset_lines", "load_plugin", "method_lines"]

_SECTIONS = {
    "Bag methods": METHODS,
    "Single-instance learners, to use inside them": LEARNERS,
    "A key that puts mRMR in front of any of these": {
        "select": RegistryEntry("select", dict.fromkeys(builtin.TASKS, builtin.SELECTOR))
    },
}


def dataset_lines(fetch: bool, report: Callable[[str], None]) -> Iterator[str]:
    """Yield the lines of a table of the catalogue's data sets, with their sizes and status.

    With `fetch`, first download the missing data sets and check every file. `report` is called
    with each message of progress or failure. Any failure is raised after the last line. An entry's
    `shape` is its numbers of bags, instances and features.
    """
    from miltool.datasets import catalogue

    failed = []
    for name in catalogue.LISTED_NAMES if fetch else ():
        if not catalogue.is_available(name):
            report(f"Downloading {name}")
        try:
            catalogue.fetch(name)
        except DataUnavailableError as error:
            report(str(error))
            failed.append(name)
    format_row = "{:19}{:>5}{:>11}{:>10}  {:13}{}".format
    yield format_row("name", "bags", "instances", "features", "status", "about")
    for name in catalogue.LISTED_NAMES:
        entry = catalogue.CATALOGUE[name]
        status = "here" if catalogue.is_available(name) else "to download"
        if not entry.files[0].sha256:  # only a download has a checksum
            status = "shipped"
        status = "failed" if name in failed else status
        yield format_row(name, *entry.shape, status, entry.description)
    if failed:
        raise DataUnavailableError(f"could not get {', '.join(failed)}; see above.")


def method_lines(name: str | None) -> Iterator[str]:
    """Yield the documentation of the method or learner with this name, or a list of them all."""
    load_installed_plugins()
    return _overview_lines() if name is None else _documentation_lines(name)


def _overview_lines() -> Iterator[str]:
    """Yield a line for each name, with its tasks and the first line of its docstring."""
    for title, entries in _SECTIONS.items():
        yield f"{title}:"
        for entry in entries.values():
            summary = _docstring(entry.load(next(iter(entry.classes)))).partition("\n")[0]
            yield f"  {entry.name:<18} {_letters(entry):<{len(builtin.TASKS) + 2}}{summary}"
    legend = " ".join(f"{letter}: {task}." for task, letter in builtin.TASKS.items())
    yield f"\n{legend} S: streams bags from disk; s: for classes only."
    yield "`miltool methods NAME` shows the parameters."


def _documentation_lines(name: str) -> Iterator[str]:
    """Yield the docstring and the defaults of each class that goes by this name.

    `nearest_name` gives sentences of advice on an unknown name. `entry.tasks_text` lists the tasks
    in words.
    """
    from miltool.specs.parameters import default_parameters

    entries = [section[name] for section in _SECTIONS.values() if name in section]
    if not entries:
        hint = nearest_name(name, [known for section in _SECTIONS.values() for known in section])
        raise ConfigError(f"'{name}' is not a known name. {hint}")
    for entry in entries:
        for cls in dict.fromkeys(map(entry.load, entry.classes)):  # one may serve several tasks
            defaults = default_parameters(cls)
            spec = inline_yaml({name: defaults} if name == "select" else {"type": name} | defaults)
            yield f"{name} (in Python, {_public_name(cls)})\n\n{_docstring(cls)}\n"
            yield "\n".join(["Defaults", "--------", spec, *_default_learner_lines(cls), ""])
        only = " only" if len(entry.classes) == 1 else ""
        yield f"For {entry.tasks_text}{only}.\n"


def _default_learner_lines(cls: Any) -> Iterator[str]:
    """Yield a built-in method's default learner, or an ensemble's default members."""
    from miltool.specs.parameters import describe_default_learner  # scikit-learn is slow to import

    if not cls.__module__.startswith("miltool."):  # a user's class may need arguments
        return
    if hasattr(cls, "_default_members"):
        yield f"The default members: {', '.join(map(repr, cls()._default_members()))}"
    if learner := describe_default_learner(cls):
        yield f"The default learner: {learner}"


def _letters(entry: RegistryEntry) -> str:
    """Return a letter for each task that a name serves, and one more if it streams bags."""
    streams = [_streams_by_default(entry.load(task)) for task in entry.classes]
    letters = "".join(builtin.TASKS[task] for task in entry.classes)
    if streams[0]:
        letters += "S" if all(streams) else "s"
    return letters


def _streams_by_default(cls: Any) -> bool:
    """Return whether a method with its default members reads bags from disk a few at a time.

    A user's class may need arguments, so it is not constructed, and its flag `_streams` decides.
    """
    claims_to_stream = getattr(cls, "_streams", False)
    if claims_to_stream and cls.__module__.startswith("miltool."):
        return cls().bag_tags().streams
    return claims_to_stream


def _public_name(cls: Any) -> str:
    """Return the name by which users import a class, such as "sklearn.tree.ExtraTreeRegressor"."""
    cls = getattr(cls, "_module", cls)  # a wrapped PyTorch module goes by its own name
    packages = [part for part in cls.__module__.split(".") if not part.startswith("_")]
    depth = 1 if packages[:1] == ["miltool"] else 2
    return ".".join([*packages[:depth], cls.__name__])


def _docstring(cls: Any) -> str:
    """Return a class's docstring without the sections that are only of use in Python."""
    section = r"(?s)\n(Attributes|Examples)\n-+\n.*?(?=\n[\w ]+\n-{3,}\n|\Z)"  # up to the next one
    return re.sub(section, "", inspect.cleandoc(cls.__doc__ or "")).strip()
