"""Options that were typed but would not count: repeated ones, and those that do not apply."""

from collections.abc import Iterable
from contextlib import suppress
from copy import copy
from typing import Any

import click
from click.core import ParameterSource

from miltool.core.errors import warn, warn_ignored_option


class Unrepeatable(click.Option):
    """An option of which the last value must not win, as the user may have meant them all."""


def check_repeats(command: click.Command, args: list[str]) -> None:
    """click keeps only an option's last value, so the line is parsed with every one repeatable."""
    twin = copy(command)
    twin.params = [copy(param) for param in command.params]
    singles = [p for p in twin.params if isinstance(p, click.Option) and not p.multiple]
    for option in singles:
        option.multiple = True
    # Any other fault in the line is for the real parsing to report.
    context = click.Context(twin, click.get_current_context(), resilient_parsing=True)
    given = twin.make_parser(context).parse_args(list(args))[0]
    for option in singles:
        values = given.get(option.name or "", ())
        if len({_meaning(option, value) for value in values}) < 2:
            continue
        flags = [_as_typed(option, value) for value in values]
        problem = f"{' and '.join(dict.fromkeys(flags))} cannot be given together"
        if isinstance(option, Unrepeatable):
            raise click.UsageError(f"{problem}; the option takes one value, so choose one.")
        warn(f"{problem}; took the last, {flags[-1]}.")


def warn_if_given(options: Iterable[str], reason: str) -> None:
    for option in options:
        if click.get_current_context().get_parameter_source(option) is ParameterSource.COMMANDLINE:
            warn_ignored_option(f"--{option} has no effect here: {reason}.")


def _meaning(option: click.Option, value: Any) -> str:
    """7 and 7.0 are one threshold."""
    with suppress(click.BadParameter):
        value = option.type.convert(value, option, None)
    return str(value)


def _as_typed(option: click.Option, value: Any) -> str:
    if option.is_flag:
        return option.opts[-1] if value else option.secondary_opts[-1]
    return f"{option.opts[-1]} {value}"
