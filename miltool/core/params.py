"""Checks an estimator's parameters against the annotations of its constructor."""

import inspect
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from typing import (
    Annotated,
    Any,
    Optional,
    Protocol,
    Self,
    TypeVar,
    dataclass_transform,
    get_type_hints,
)

import numpy as np
from pydantic import ConfigDict, Field, TypeAdapter, ValidationError
from sklearn.base import BaseEstimator

from miltool.core.errors import ConfigError

Count = Annotated[int, Field(ge=1)]
Folds = Annotated[int, Field(ge=2)]
Positive = Annotated[float, Field(gt=0, allow_inf_nan=False)]
NonNegative = Annotated[float, Field(ge=0, allow_inf_nan=False)]
Seed = Annotated[int, Field(ge=0, lt=2**32)]

Kind = TypeVar("Kind", bound=type[Any])


class FitsAndPredicts(type(Protocol)):  # type: ignore[misc]
    """From Python 3.12, `runtime_checkable` misses what `__getattr__` hands on, as wrappers do."""

    def __instancecheck__(cls, instance: object) -> bool:
        return hasattr(instance, "fit") and hasattr(instance, "predict")


class QuickEstimator(BaseEstimator):
    """`BaseEstimator` reads its signature at every `get_params`, and is copied as it is pickled.
    Both show in quick fits."""

    def __copy__(self) -> Self:
        twin = object.__new__(type(self))
        twin.__dict__.update(self.__dict__)
        return twin

    @classmethod
    @cache
    def _get_param_names(cls) -> list[str]:
        return super()._get_param_names()


@dataclass_transform(eq_default=False)
def with_constructor(kind: Kind) -> Kind:
    """Give a class the `__init__` that stores the fields annotated in its body, as a dataclass's.

    It does not become a dataclass, which pydantic and subclasses would notice, and the defaults do
    not stay on it, where they would hide a parameter that a subclass forgot to store.
    """
    fields = inspect.get_annotations(kind)
    defaults = {name: vars(kind)[name] for name in fields if name in vars(kind)}
    body = {"__module__": kind.__module__, "__annotations__": fields, **defaults}
    twin: Any = dataclass(type(kind.__name__, (), body))
    kind.__init__ = twin.__init__
    for name in defaults:
        delattr(kind, name)
    return kind


@dataclass_transform(eq_default=False)
def with_more_parameters(kind: Kind) -> Kind:
    """Give a subclass the parameters of its base, followed by the fields annotated in its body."""
    inherited = annotations.__wrapped__(kind)  # not to be cached, as the constructor will change
    kind.__annotations__ = inherited | inspect.get_annotations(kind)
    for name, parameter in inspect.signature(kind).parameters.items():
        if name not in vars(kind):
            setattr(kind, name, parameter.default)
    return with_constructor(kind)


def with_defaults(**changed: Any) -> Callable[[Kind], Kind]:
    """Give a subclass the parameters of its base, with other defaults for some."""

    def decorate(kind: Kind) -> Kind:
        for name, default in changed.items():
            setattr(kind, name, default)
        return with_more_parameters(kind)

    return decorate


@cache
def annotations(estimator_type: Any) -> dict[str, Any]:
    try:
        hints = get_type_hints(estimator_type.__init__, include_extras=True)
    except (NameError, TypeError):  # a user's may name types that only a type checker knows
        return {}
    return {name: hint for name, hint in hints.items() if name != "return"}


@cache
def _validators(estimator_type: Any) -> dict[str, TypeAdapter[Any]]:
    config = ConfigDict(strict=True, arbitrary_types_allowed=True)
    validators, parameters = {}, inspect.signature(estimator_type.__init__).parameters
    for name, hint in annotations(estimator_type).items():
        if parameters[name].kind < inspect.Parameter.VAR_KEYWORD:
            is_optional = parameters[name].default is None  # as in `gamma: float = None`
            allowed: Any = Optional[hint] if is_optional else hint  # noqa: UP045
            with suppress(Exception):  # what pydantic cannot check, such as a Protocol, is skipped
                validators[name] = TypeAdapter(allowed, config=config)
    return validators


def check_params(estimator: Any) -> None:
    """Raise ConfigError for the first parameter that its annotation does not allow."""
    for name, validator in _validators(estimator.__class__).items():
        if not hasattr(estimator, name):
            raise ConfigError(f"{type(estimator).__name__}.__init__ must set self.{name} = {name}.")
        value = getattr(estimator, name)
        try:
            validator.validate_python(value.item() if isinstance(value, np.generic) else value)
        except ValidationError as error:
            reasons = dict.fromkeys(problem["msg"] for problem in error.errors())
            wanted = ", or ".join(reasons).replace("Input should", "it should")
            raise ConfigError(
                f"{name} of {type(estimator).__name__} cannot be {value!r}: {wanted}."
            ) from None
