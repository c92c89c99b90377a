"""What miltool raises and warns with, and helpers for wording it."""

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
_REPEATED_FLAGS = {"datasets": "dataset", "ids": "id", "methods": "method"}
_GPU_IS_FULL = re.compile("CUDA (error: )?out of memory|_STATUS_ALLOC_FAILED")


class MiltoolError(ValueError):
    """A mistake that the user can mend. The message names the place and the cure."""


class DataError(MiltoolError):
    """Data that cannot be read or used."""


class DataUnavailableError(DataError):
    """A catalogued data set that is not on this machine and could not be downloaded."""


class ConfigError(MiltoolError):
    """An experiment, a method spec or a parameter that is not valid."""


class RunError(MiltoolError):
    """An error at the end of an experiment. It carries the `results`, so that none are lost."""

    def __init__(self, message: str, results: object = None) -> None:
        super().__init__(message)
        self.results = results


class UnsavedError(RunError):
    """A run that is complete, but whose `results` could not be written."""


class AllFailedError(RunError):
    """A run in which every method failed on every data set."""


class MiltoolWarning(UserWarning):
    """Something that the user should know, though the work goes on."""

    _is_idle = False


class ResultsWarning(MiltoolWarning):
    """A note or a failure that the tables of a run also show, so a command does not repeat it."""


class Notice(MiltoolWarning):
    """What was done unasked. It threatens no figure, so a command prints it as a plain line."""

    _is_idle = True


def warn(message: str) -> None:
    warnings.warn(message, MiltoolWarning, stacklevel=3)


def notify(message: str) -> None:
    warnings.warn(message, Notice, stacklevel=3)


def warn_ignored_option(message: str) -> None:
    """Of an option that changes nothing. That threatens no figure, so no table notes it."""
    warning = MiltoolWarning(message)
    warning._is_idle = True
    warnings.warn(warning, stacklevel=3)


def flag(name: str, value: object = None) -> str:
    """An argument as the user would give it: `--drop-empty` in a shell, `drop_empty=` in Python."""
    if name in _CONFIG_KEYS.get():
        written = "" if value is None else f" {json.dumps(value, ensure_ascii=False, default=str)}"
        return f"`{name}:{written}`"
    if not IN_SHELL.get():
        return f"`{name}={'' if value is None else repr(value)}`"
    word = f"--{'no-' * (value is False)}{_REPEATED_FLAGS.get(name, name).replace('_', '-')}"
    return word if value is None or isinstance(value, bool) else f"{word} {shlex.quote(str(value))}"


@contextmanager
def as_config_keys(names: Collection[str]) -> Iterator[None]:
    """Inside this block, `flag` spells these options as a config has them."""
    token = _CONFIG_KEYS.set(names)
    try:
        yield
    finally:
        _CONFIG_KEYS.reset(token)


def how_to_install(library: str, extra: str) -> str:
    return f'pip install {library}, or in a clone of miltool pip install ".[{extra}]"'


def command(name: str) -> str:
    return f"`miltool {name}`" if IN_SHELL.get() else f"`miltool.{name}`"


def gpu_shortage(error: BaseException) -> str:
    """What to tell the user if PyTorch ran out of a GPU's memory, which is no `MemoryError`."""
    is_named = type(error).__name__ == "OutOfMemoryError"
    if not (isinstance(error, RuntimeError) and (is_named or _GPU_IS_FULL.search(str(error)))):
        return ""
    return (
        "the GPU ran out of memory. Give the method `device: cpu`, sample the bags with "
        f"{flag('max_instances')}, or hide the GPU by setting CUDA_VISIBLE_DEVICES=-1."
    )


@contextmanager
def blaming(culprit: str) -> Iterator[None]:
    """Pass on what a learner, perhaps scikit-learn's, objects to as our own error."""
    try:
        yield
    except (ValueError, ArithmeticError) as error:
        raise DataError(f"{culprit}: {error}") from error
    except RuntimeError as error:
        if not (shortage := gpu_shortage(error)):
            raise
        raise DataError(f"{culprit}: {shortage}") from error
    except SystemExit as error:  # which would end the command as if all were well
        raise DataError(f"{culprit}: it called sys.exit({error.code!r}).") from error


def listing(names: Iterable[object], most: int = 8) -> str:
    """Quote the first few names, and count the rest."""
    quoted = [f"'{name}'" for name in names]
    rest = f" and {len(quoted) - most} more" if len(quoted) > most else ""
    return ", ".join(quoted[:most]) + rest


def suggestion(wrong: object, valid: Iterable[str]) -> str:
    """The nearest valid name as a question or, if none is near, the choices."""
    by_lower_case = {name.lower(): name for name in valid}
    near = difflib.get_close_matches(str(wrong).lower()[:100], by_lower_case, n=1)
    if near:
        return f"Did you mean '{by_lower_case[near[0]]}'?"
    if not by_lower_case:
        return "There are none to choose from."
    return f"Choose from {listing(by_lower_case.values(), most=40)}."
