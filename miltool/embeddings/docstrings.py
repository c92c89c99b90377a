"""Lets a parameter that several estimators share be described once."""

import inspect
import re
from collections import ChainMap
from collections.abc import Callable

from miltool.core.params import Kind

_HEADING = "\n\nParameters\n----------\n"


def other_parameters_as_in(*sources: type) -> Callable[[Kind], Kind]:
    """Complete a class's docstring: each parameter that it leaves out gets a source's entry."""

    def complete(kind: Kind) -> Kind:
        if kind.__doc__:  # `python -OO` drops them all
            text = inspect.cleandoc(kind.__doc__).partition(_HEADING)[0]
            entries = ChainMap(*map(_entries, (kind, *sources)))
            names = inspect.signature(kind).parameters
            kind.__doc__ = text + _HEADING + "\n".join(entries[name] for name in names)
        return kind

    return complete


def _entries(kind: type) -> dict[str, str]:
    section = inspect.cleandoc(kind.__doc__ or "").partition(_HEADING)[2]
    return {entry.split()[0]: entry for entry in re.findall(r".+(?:\n .+)*", section)}
