"""Checks a mapping from an experiment's config, and words pydantic's errors for the user."""

from collections import Counter
from collections.abc import Iterable
from functools import cache
from typing import Any, TypeVar

from pydantic import TypeAdapter, ValidationError

from miltool.core.errors import ConfigError, did_you_mean

T = TypeVar("T")
_type_adapter: Any = cache(TypeAdapter)  # making one takes far longer than using it


def validate_keys(
    schema: type[T], values: dict[str, Any], where: str, other_keys: tuple[str, ...] = ()
) -> T:
    """Return `values` as an instance of `schema`, a pydantic model or a dataclass.

    Raises ConfigError for the first key that is unknown, missing or has a bad value. `where` goes
    before that key in the message, as in "cv.". `other_keys` count as known too.
    """
    known = [*schema.__annotations__, *other_keys]
    for key in values:
        if key not in known:
            raise ConfigError(f"{where}{key}: there is no such key. {did_you_mean(key, known)}")
    try:
        return _type_adapter(schema).validate_python(values)
    except ValidationError as error:
        problem = error.errors()[0]
        if not problem["loc"]:  # no key is named, so the problem concerns several together
            raise ConfigError(problem["ctx"]["error"]) from None
        full_key = f"{where}{problem['loc'][0]}"
        if problem["type"] == "missing":
            raise ConfigError(f"{full_key}: this key is required.") from None
        reason = problem["msg"].replace("Input should", "it should").removeprefix("Value error, ")
        sentence = reason if reason.endswith((".", "?")) else f"{reason}."
        raise ConfigError(f"{full_key} cannot be {problem['input']!r}: {sentence}") from None


def check_unique(names: Iterable[str], where: str, hint: str) -> None:
    """Raise ConfigError if a name occurs twice under the config key `where`."""
    for name, count in Counter(names).items():
        if count > 1:
            raise ConfigError(f"{where}: {count} entries are called '{name}'; {hint}.")
