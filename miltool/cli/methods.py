"""`miltool methods`."""

import inspect
from typing import Any

import click

from miltool.cli.plugin_option import plugin_option
from miltool.core.errors import ConfigError
from miltool.specs.registry import LEARNERS, METHODS, Entry, nearest_name

_KINDS = {
    "Bag methods": METHODS,
    "Single-instance learners, to use inside them": LEARNERS,
    "A key that puts mRMR in front of any of these": {
        "select": Entry(
            "select", dict.fromkeys(METHODS["mind"].classes, "miltool.selection.mrmr.MRMR")
        )
    },
}


@click.command()
@click.argument("name", required=False)
@plugin_option
def methods(name: str | None) -> None:
    """List the methods, or document one with its parameters."""
    from miltool.specs.plugins import load_installed

    load_installed()
    if name is None:
        for title, table in _KINDS.items():
            click.echo(f"{title}:")
            for entry in table.values():
                kind = entry.load(next(iter(entry.classes)))
                summary = _documentation(kind).partition("\n")[0]
                click.echo(f"  {entry.name:<18} {_marks(entry):<4}{summary}")
        click.echo(
            "\nC: classification. R: regression. S: streams bags from disk; s: for classes only."
        )
        click.echo("`miltool methods NAME` shows the parameters.")
        return
    entries = [table[name] for table in _KINDS.values() if name in table]
    if not entries:
        nearest = nearest_name(name, [known for table in _KINDS.values() for known in table])
        raise ConfigError(f"'{name}' is not a known name. {nearest}")
    for entry in entries:
        for kind in dict.fromkeys(map(entry.load, entry.classes)):
            click.echo(f"{name} (in Python, {_public_name(kind)})\n\n{_documentation(kind)}\n")
            click.echo(f"Defaults\n--------\n{_defaults(name, kind)}\n")
        click.echo(f"For {' and '.join(entry.classes)}{' only' * (len(entry.classes) == 1)}.\n")


def _marks(entry: Entry) -> str:
    streams = [_streams(entry.load(task)) for task in entry.classes]
    tasks = "".join(task[0].upper() for task in entry.classes)
    return tasks + ("S" if all(streams) else "s" * streams[0])


def _streams(kind: Any) -> bool:
    """With its default members. A user's class may need arguments, so it is taken at its word."""
    claims = getattr(kind, "_streams", False)
    return (
        kind().bag_tags().streams if claims and kind.__module__.startswith("miltool.") else claims
    )


def _public_name(kind: Any) -> str:
    package = [part for part in kind.__module__.split(".") if not part.startswith("_")]
    return ".".join([*package[: 1 if package[:1] == ["miltool"] else 2], kind.__name__])


def _documentation(kind: Any) -> str:
    return inspect.cleandoc(kind.__doc__ or "").partition("\nAttributes\n---")[0].strip()


def _defaults(name: str, kind: Any) -> str:
    from miltool.specs.building import default_parameters
    from miltool.specs.grids import flow

    defaults = default_parameters(kind)
    return flow({name: defaults} if name == "select" else {"type": name} | defaults)
