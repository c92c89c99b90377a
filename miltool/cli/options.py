"""How the commands declare their options, and the options that several of them share."""

from collections.abc import Callable
from functools import partial, wraps
from pathlib import Path
from typing import Any

import click

from miltool.core.errors import warn

OUTPUT_FILE = click.Path(dir_okay=False, path_type=Path)


def option(usage: str, *argument: str, if_repeated: str = "", **attributes: Any) -> Any:
    """Return a decorator like `click.option`, which never silently drops a user's value.

    `usage` is the option as `--help` shows it, such as "--force" or "-o, --output FILE". It may be
    followed by `argument`, the name of the function's parameter, if that differs from the option's.

    If an option that takes one value is given several different ones, click uses the last. Here
    the user also gets a warning or, with the advice `if_repeated`, a usage error instead. To see
    all the values, such an option is declared as `multiple`, and a callback reduces them to one.
    """
    words = usage.replace(",", "").split()
    flags = [word for word in words if word.startswith("-")]
    metavar = " ".join(words[len(flags) :]) or None
    if not (attributes.get("multiple") or attributes.get("is_flag")):
        if "default" in attributes:
            attributes["default"] = [attributes["default"]]
        attributes.update(multiple=True, callback=partial(_last_value, if_repeated))
    return click.option(*flags, *argument, metavar=metavar, **attributes)


def _last_value(
    if_repeated: str, context: click.Context, parameter: click.Option, values: tuple[Any, ...]
) -> Any:
    """Return the last value that an option was given, or None. Warn or raise if values differ."""
    typed = [_as_typed(parameter, value) for value in values]
    if len(set(typed)) > 1 and not context.resilient_parsing:
        problem = f"{' and '.join(dict.fromkeys(typed))} cannot be given together"
        if if_repeated:
            raise click.UsageError(f"{problem}; the option takes one value, so {if_repeated}.")
        warn(f"{problem}; took the last, {typed[-1]}.")
    return values[-1] if values else None


def _as_typed(parameter: click.Option, value: Any) -> str:
    """Return an option with its parsed value as a user types them, such as "--folds 5"."""
    if parameter.is_flag:
        return parameter.opts[-1] if value else parameter.secondary_opts[-1]
    text = str(value).removesuffix(".0") if isinstance(value, float) else value
    return f"{parameter.opts[-1]} {text}"


def keep_option(command: Callable[..., Any]) -> Any:
    """Add --keep to a command, as a decorator. The flag may be repeated, or have several values."""

    @wraps(command)
    def with_keep(more_keep: tuple[str, ...], keep: tuple[str, ...], **settings: Any) -> Any:
        if more_keep and not keep:
            raise click.UsageError(f"Got unexpected extra argument ({more_keep[0]})")
        return command(keep=keep + more_keep, **settings)

    flag = option("--keep COLUMN...", multiple=True, help="Copy these columns to the output.")
    # click leaves the y of `--keep x y` to this argument.
    return click.argument("more_keep", nargs=-1, metavar="")(flag(with_keep))


def _load_plugins(context: click.Context, _: click.Parameter, paths: tuple[str, ...]) -> None:
    """Run the files of --plugin, and leave their paths in `context.meta` for the command."""
    context.meta["plugins"] = paths
    for path in paths:
        from miltool.api.listings import load_plugin  # only if needed, as it takes time

        load_plugin(path)


model_argument = click.argument(
    "model", type=click.Path(exists=True, dir_okay=False, path_type=Path)
)
plugin_option = option(
    "--plugin FILE.py",
    multiple=True,
    type=click.Path(exists=True, dir_okay=False),
    callback=_load_plugins,
    expose_value=False,
    help="Run this file first, to register your own methods and metrics. Repeatable.",
)
at_option = option(
    "--at TIME",
    type=float,
    multiple=True,
    help="For survival, predict the probability of surviving until this time. Repeatable.",
)
by_position_option = option(
    "--by-position",
    is_flag=True,
    help="For a model that has no feature names, match the columns to its features by their order.",
)
embeddings_option = option(
    "--embeddings FILE.csv",
    type=OUTPUT_FILE,
    help="Also write each bag's embedding, which is the vector that the method computes from it.",
)
level_option = option(
    "--level SHARE",
    type=float,
    help="The confidence level of the prediction intervals or sets of classes. It needs a model "
    "that was fitted with --uncertainty.  [default: 0.9]",
)
force_option = option(
    "--force",
    is_flag=True,
    help="Overwrite an output file even if miltool did not write it. Inputs are always safe.",
)
json_option = option("--json", "as_json", is_flag=True, help="Print JSON.")
out_option = option(
    "--out DIR",
    type=click.Path(file_okay=False, path_type=Path),
    default="results",
    show_default=True,
    help="Write the results to DIR/<name>, and keep finished folds in DIR/.store.",
)
reuse_option = option(
    "--reuse",
    is_flag=True,
    help="Resume from stored folds even for methods with your own code, or with --timing.",
)
jobs_option = option(
    "--jobs N",
    type=click.IntRange(1),
    help="The number of worker processes.  [default: one per core]",
)
select_option = option(
    "--select YAML", help="Select features by mRMR before every method. '{k: 20}' keeps 20."
)
timing_option = option(
    "--timing", is_flag=True, help="Measure how long each method takes to fit and to predict."
)
