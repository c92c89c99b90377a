"""Declare the parameters of an estimator by type annotations, and validate their values.

The decorators write a scikit-learn style `__init__` from annotated class fields. `check_params`,
which every `fit` calls, has pydantic compare each value with its annotation. The aliases at the top
are annotations for common numeric ranges.
"""

import inspect
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from typing import Annotated, Any, Protocol, Self, TypeVar, dataclass_transform, get_type_hints

import numpy as np
from pydantic import ConfigDict, Field, TypeAdapter, ValidationError
from sklearn.base import BaseEstimator

from miltool.core.errors import ConfigError

PositiveInt = Annotated[int, Field(ge=1)]
FoldCount = Annotated[int, Field(ge=2)]
PositiveFloat = Annotated[float, Field(gt=0, allow_inf_nan=False)]
NonNegativeFloat = Annotated[float, Field(ge=0, allow_inf_nan=False)]
Seed = Annotated[int, Field(ge=0, lt=2**32)]

ClassT = TypeVar("ClassT", bound=type[Any])


class HasFitPredictMeta(type(Protocol)):  # type: ignore[misc]
    """A metaclass for protocols, under which any object with `fit` and `predict` is an instance.

    From Python 3.12, `runtime_checkable` misses attributes that come from `__getattr__`, as those
    of wrappers do.
    """

    def __instancecheck__(cls, instance: object) -> bool:
        return hasattr(instance, "fit") and hasattr(instance, "predict")


class CachedParamsEstimator(BaseEstimator):
    """A `BaseEstimator` with less overhead, which shows in fits that take milliseconds.

    The base class inspects its signature at every `get_params`, and `copy.copy` takes it through
    the pickling protocol. This class caches the signature's names, and copies without pickling.
    """

    def __copy__(self) -> Self:
        duplicate = object.__new__(type(self))
        duplicate.__dict__.update(self.__dict__)
        return duplicate

    @classmethod
    @cache
    def _get_param_names(cls) -> list[str]:
        return super()._get_param_names()


@dataclass_transform(eq_default=False)
def init_from_fields(cls: ClassT) -> ClassT:
    """Give a class an `__init__` that stores the fields annotated in its body, as a dataclass has.

    The class does not become a dataclass, which pydantic and subclasses would notice. The defaults
    are removed from the class, since as class attributes they would hide a parameter that a
    subclass forgot to store.
    """
    fields = inspect.get_annotations(cls)
    defaults = {name: vars(cls)[name] for name in fields if name in vars(cls)}
    namespace = {"__module__": cls.__module__, "__annotations__": fields, **defaults}
    as_dataclass: Any = dataclass(type(cls.__name__, (), namespace))
    cls.__init__ = as_dataclass.__init__
    for name in defaults:
        delattr(cls, name)
    return cls


@dataclass_transform(eq_default=False)
def with_more_parameters(cls: ClassT) -> ClassT:
    """Give a subclass the parameters of its base, followed by the fields annotated in its body."""
    inherited = init_annotations.__wrapped__(cls)  # uncached, as the constructor will change
    cls.__annotations__ = inherited | inspect.get_annotations(cls)
    for name, parameter in inspect.signature(cls).parameters.items():
        if name not in vars(cls):
            setattr(cls, name, parameter.default)
    return init_from_fields(cls)


def with_defaults(**defaults: Any) -> Callable[[ClassT], ClassT]:
    """Give a subclass the parameters of its base, with other defaults for some."""

    def decorate(cls: ClassT) -> ClassT:
        for name, default in defaults.items():
            setattr(cls, name, default)
        return with_more_parameters(cls)

    return decorate


@cache
def init_annotations(estimator_type: Any) -> dict[str, Any]:
    """Return the annotation of each parameter of the class's `__init__`, by name."""
    try:
        hints = get_type_hints(estimator_type.__init__, include_extras=True)
    except (NameError, TypeError):  # a user's class may name types that are not imported
        return {}
    return {name: hint for name, hint in hints.items() if name != "return"}


@cache
def _validators(estimator_type: Any) -> dict[str, TypeAdapter[Any]]:
    """Return a strict pydantic validator for each annotated parameter, by name."""
    config = ConfigDict(strict=True, arbitrary_types_allowed=True)
    validators, parameters = {}, inspect.signature(estimator_type.__init__).parameters
    for name, hint in init_annotations(estimator_type).items():
        if parameters[name].kind < inspect.Parameter.VAR_KEYWORD:  # all but **kwargs
            is_optional = parameters[name].default is None  # as in `gamma: float = None`
            with suppress(Exception):  # what pydantic cannot check, such as a Protocol, is skipped
                validators[name] = TypeAdapter(hint | None if is_optional else hint, config=config)
    return validators


def is_built_in(definition: Any) -> bool:
    """Return whether a class or function is miltool's own, and not a user's."""
    return getattr(definition, "__module__", "").startswith("miltool.")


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
            requirement = ", or ".join(reasons).replace("Input should", "it should")
            if not is_built_in(type(estimator)):
                requirement += ", according to its type annotation in the class"
            raise ConfigError(
                f"{name} of {type(estimator).__name__} cannot be {value!r}: {requirement}."
            ) from None
