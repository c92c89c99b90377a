"""What `miltool methods` and `miltool datasets` print, and what --plugin does."""

import inspect
from collections.abc import Callable, Iterator
from typing import Any

from miltool.core.errors import ConfigError, DataUnavailableError
from miltool.core.grids import flow
from miltool.specs import builtin
from miltool.specs.plugins import load_installed, load_plugin
from miltool.specs.registry import LEARNERS, METHODS, Entry, nearest_name

__all__ = ["dataset_lines", "load_plugin", "method_lines"]

_KINDS = {
    "Bag methods": METHODS,
    "Single-instance learners, to use inside them": LEARNERS,
    "A key that puts mRMR in front of any of these": {
        "select": Entry("select", dict.fromkeys(builtin.TASKS, builtin.SELECTOR))
    },
}


def dataset_lines(fetch: bool, tell: Callable[[str], None]) -> Iterator[str]:
    from miltool.datasets import catalogue

    failed = []
    for name in catalogue.LISTED if fetch else ():
        if not catalogue.is_available(name):
            tell(f"Downloading {name}")
        try:
            catalogue.fetch(name)
        except DataUnavailableError as error:
            tell(str(error))
            failed.append(name)
    row = "{:19}{:>5}{:>11}{:>10}  {:13}{}".format
    yield row("name", "bags", "instances", "features", "status", "about")
    for name in catalogue.LISTED:
        entry = catalogue.CATALOGUE[name]
        status = "here" if catalogue.is_available(name) else "to download"
        status = "failed" if name in failed else status if entry.files[0].sha256 else "shipped"
        yield row(name, *entry.shape, status, entry.about)
    if failed:
        raise DataUnavailableError(f"could not get {', '.join(failed)}; see above.")


def method_lines(name: str | None) -> Iterator[str]:
    load_installed()
    return _all_methods() if name is None else _one_method(name)


def _all_methods() -> Iterator[str]:
    for title, table in _KINDS.items():
        yield f"{title}:"
        for entry in table.values():
            summary = _documentation(entry.load(next(iter(entry.classes)))).partition("\n")[0]
            yield f"  {entry.name:<18} {_marks(entry):<{len(builtin.TASKS) + 2}}{summary}"
    legend = " ".join(f"{mark}: {task}." for task, mark in builtin.TASKS.items())
    yield f"\n{legend} S: streams bags from disk; s: for classes only."
    yield "`miltool methods NAME` shows the parameters."


def _one_method(name: str) -> Iterator[str]:
    from miltool.specs.building import default_parameters

    if not (entries := [table[name] for table in _KINDS.values() if name in table]):
        nearest = nearest_name(name, [known for table in _KINDS.values() for known in table])
        raise ConfigError(f"'{name}' is not a known name. {nearest}")
    for entry in entries:
        for kind in dict.fromkeys(map(entry.load, entry.classes)):
            defaults = default_parameters(kind)
            spec = flow({name: defaults} if name == "select" else {"type": name} | defaults)
            yield f"{name} (in Python, {_public_name(kind)})\n\n{_documentation(kind)}\n"
            yield f"Defaults\n--------\n{spec}\n"
        yield f"For {entry.tasks}{' only' * (len(entry.classes) == 1)}.\n"


def _marks(entry: Entry) -> str:
    streams = [_streams(entry.load(task)) for task in entry.classes]
    tasks = "".join(builtin.TASKS[task] for task in entry.classes)
    return tasks + ("S" if all(streams) else "s" * streams[0])


def _streams(kind: Any) -> bool:
    """With its default members. A user's class may need arguments, so it is taken at its word."""
    claims = getattr(kind, "_streams", False)
    return (
        kind().bag_tags().streams if claims and kind.__module__.startswith("miltool.") else claims
    )


def _public_name(kind: Any) -> str:
    kind = getattr(kind, "_module", kind)  # the user knows their network by its own name
    package = [part for part in kind.__module__.split(".") if not part.startswith("_")]
    return ".".join([*package[: 1 if package[:1] == ["miltool"] else 2], kind.__name__])


def _documentation(kind: Any) -> str:
    return inspect.cleandoc(kind.__doc__ or "").partition("\nAttributes\n---")[0].strip()
