"""miltool's exceptions and warnings, and helpers for the wording of their messages.

A message names an option as the user would write it. That depends on whether the call came from the
command line, from a config file or from Python, which context variables record.
"""

import difflib
import json
import re
import shlex
import warnings
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

IN_SHELL = ContextVar("in_shell", default=False)  # whether the user typed a command
_CONFIG_KEYS: ContextVar[Collection[str]] = ContextVar("config_keys", default=())
_SINGULAR_FLAGS = {"datasets": "dataset", "ids": "id", "methods": "method", "metrics": "metric"}
_GPU_OUT_OF_MEMORY = re.compile("CUDA (error: )?out of memory|_STATUS_ALLOC_FAILED")


class MiltoolError(ValueError):
    """The base of all errors that the user can put right, such as bad data or a bad option.

    The message says where the problem lies and how to solve it. The command line prints it without
    a traceback. It is a `ValueError`, as scikit-learn's errors for bad input are.

    Examples
    --------
    >>> import miltool
    >>> try:
    ...     miltool.Bags([[1.0], [2.0]], sizes=[2, 0])
    ... except miltool.MiltoolError as error:
    ...     print(error)
    bag 1 has no instances; remove it.
    """


class DataError(MiltoolError):
    """Data that cannot be read or used."""


class DataUnavailableError(DataError):
    """A catalogued data set that is not on this machine and could not be downloaded."""


class ConfigError(MiltoolError):
    """An experiment, a description of a method, or a parameter that is not valid."""


class RunError(MiltoolError):
    """An error at the end of an experiment. It carries the `results`, so that none are lost."""

    def __init__(self, message: str, results: object = None) -> None:
        super().__init__(message)
        self.results = results


class UnsavedError(RunError):
    """A run that is complete, but whose `results` could not be written."""


class AllFailedError(RunError):
    """A run of an experiment in which every method failed on every data set."""


class MiltoolWarning(UserWarning):
    """The category of all warnings that miltool issues, for use with the `warnings` module.

    It reports something that the user should know, though the work goes on.

    Examples
    --------
    >>> import miltool
    >>> import warnings
    >>> import pandas as pd
    >>> rows = pd.DataFrame({"bag": list("abc"), "label": ["no", "yes", None], "size": [1, 5, 3]})
    >>> with warnings.catch_warnings(record=True) as caught:
    ...     warnings.simplefilter("always", miltool.MiltoolWarning)
    ...     data = miltool.from_frame(rows).labelled()
    >>> print(caught[-1].message)
    data...: left out the bags that have no label: 'c'.
    """

    is_harmless = False  # if True, no result is in doubt, so tables do not repeat the message


class ResultsWarning(MiltoolWarning):
    """A note or a failure that the tables of results also show. Commands do not print it again."""


class Notice(MiltoolWarning):
    """A harmless report of something that miltool did unasked. It is printed as a remark."""

    is_harmless = True


def warn(message: str) -> None:
    """Issue a `MiltoolWarning`, about something that may make a result misleading."""
    warnings.warn(message, MiltoolWarning, stacklevel=3)


def notify(message: str) -> None:
    """Issue a `Notice`, about something harmless that was done unasked."""
    warnings.warn(message, Notice, stacklevel=3)


def warn_ignored_option(message: str) -> None:
    """Warn of an option that has no effect. The tables of results do not repeat this warning."""
    warning = MiltoolWarning(message)
    warning.is_harmless = True
    warnings.warn(warning, stacklevel=3)


def flag(name: str, value: object = None) -> str:
    """Return an option as the user would write it, with its value if one is given.

    That is `--drop-empty` on the command line, `drop_empty=` in Python, and `drop_empty:` in a
    config file.

    `name` is that of the Python argument. A few plural arguments are repeatable flags in the
    singular, which `_SINGULAR_FLAGS` lists. A list of values repeats the flag.
    """
    if isinstance(value, list) and len(value) == 1:
        return flag(name, value[0])
    if name in _CONFIG_KEYS.get():
        suffix = "" if value is None else f" {json.dumps(value, ensure_ascii=False, default=str)}"
        return f"`{name}:{suffix}`"
    if not IN_SHELL.get():
        return f"`{name}={'' if value is None else repr(value)}`"
    if isinstance(value, list):
        return " ".join(flag(name, item) for item in value)
    prefix = "--no-" if value is False else "--"
    option = prefix + _SINGULAR_FLAGS.get(name, name).replace("_", "-")
    takes_value = value is not None and not isinstance(value, bool)
    return f"{option} {shlex.quote(str(value))}" if takes_value else option


@contextmanager
def as_config_keys(names: Collection[str]) -> Iterator[None]:
    """Have `flag` spell these options as keys of a config file, inside this block."""
    token = _CONFIG_KEYS.set(names)
    try:
        yield
    finally:
        _CONFIG_KEYS.reset(token)


def install_hint(library: str, extra: str) -> str:
    """Return the commands that install an optional library, alone or as an extra of miltool."""
    return f'pip install {library}, or in a clone of miltool pip install ".[{extra}]"'


def as_command(name: str) -> str:
    """Return a command's name as the user would call it, on the command line or in Python."""
    return f"`miltool {name}`" if IN_SHELL.get() else f"`miltool.{name}`"


def gpu_memory_hint(error: BaseException) -> str:
    """Return advice if the error says that a GPU ran out of memory, and otherwise "".

    PyTorch raises a `RuntimeError` for that, and not a `MemoryError`.
    """
    is_full = type(error).__name__ == "OutOfMemoryError" or _GPU_OUT_OF_MEMORY.search(str(error))
    if not (isinstance(error, RuntimeError) and is_full):
        return ""
    return (
        "the GPU ran out of memory. Give the method `device: cpu`, sample the bags with "
        f"{flag('max_instances')}, or hide the GPU by setting CUDA_VISIBLE_DEVICES=-1."
    )


@contextmanager
def prefix_errors(prefix: str) -> Iterator[None]:
    """Re-raise what an estimator rejects inside this block as a `DataError` with this prefix.

    That covers bad values, arithmetic errors, a full GPU and calls of `sys.exit`, whether the
    estimator is miltool's, scikit-learn's or the user's. Other exceptions pass unchanged.
    """
    try:
        yield
    except (ValueError, ArithmeticError) as error:
        raise DataError(f"{prefix}: {error}") from error
    except RuntimeError as error:
        if not (hint := gpu_memory_hint(error)):
            raise
        raise DataError(f"{prefix}: {hint}") from error
    except SystemExit as error:  # which would end the command as if all were well
        raise DataError(f"{prefix}: it called sys.exit({error.code!r}).") from error


def quoted_list(names: Iterable[object], max_shown: int = 8) -> str:
    """Return the first few names in quotes, and the number of the others: "'a', 'b' and 3 more"."""
    quoted = [f"'{name}'" for name in names]
    remainder = f" and {len(quoted) - max_shown} more" if len(quoted) > max_shown else ""
    return ", ".join(quoted[:max_shown]) + remainder


def did_you_mean(wrong: object, valid: Iterable[str]) -> str:
    """Return "Did you mean ...?" with the closest valid name or, if none is close, the choices."""
    by_lower_case = {name.lower(): name for name in valid}
    matches = difflib.get_close_matches(str(wrong).lower()[:100], by_lower_case, n=1)
    if matches:
        return f"Did you mean '{by_lower_case[matches[0]]}'?"
    if not by_lower_case:
        return "There are none to choose from."
    return f"Choose from {quoted_list(by_lower_case.values(), max_shown=40)}."
