"""What miltool raises and warns with, and helpers for wording it."""

import difflib
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager


class MiltoolError(ValueError):
    """A mistake that the user can mend. The message names the place and the cure."""


class DataError(MiltoolError):
    """Data that cannot be read or used."""


class DataUnavailableError(DataError):
    """A catalogued data set that is not on this machine and could not be downloaded."""


class ConfigError(MiltoolError):
    """An experiment, a method spec or a parameter that is not valid."""


class MiltoolWarning(UserWarning):
    """Something that the user should know, though the work goes on."""


def warn(message: str) -> None:
    warnings.warn(message, MiltoolWarning, stacklevel=3)


@contextmanager
def blaming(culprit: str) -> Iterator[None]:
    """Pass on what a learner, perhaps scikit-learn's, objects to as our own error."""
    try:
        yield
    except (ValueError, ArithmeticError) as error:
        raise DataError(f"{culprit}: {error}") from error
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
