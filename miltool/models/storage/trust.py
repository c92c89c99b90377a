"""The classes and functions that a model file may name, and the names that they go by.

A name is `home:Class`. The home is `miltool`, a package of scikit-learn, or a user's module, so
none changes when a class moves. No module is imported because a file names it.
"""

import re
import sys
from collections.abc import Iterator
from enum import Enum
from importlib import import_module
from types import FunctionType
from typing import Any

import numpy as np
import scipy.special
import sklearn
from sklearn.base import BaseEstimator

from miltool.specs.plugins import load_installed
from miltool.specs.registry import LEARNERS, METHODS, OUR_CLASSES

# The modules whose classes fitted models hold, beside those of the registry's own modules.
_HELPERS = (
    *(
        f"core.{name}"
        for name in ("bags", "cleaning", "familiarity", "folds", "outliers", "sorting")
    ),
    *("core.covariates", "core.contract.covariates", "core.contract.estimator"),
    "core.contract.calibration",
    *("numeric.kernel_map", "numeric.scaling"),
    *("learners.extra_trees", "learners.guards", "embeddings.concepts", "embeddings.densities"),
    *("embeddings.normal_density", "embeddings.similarities", "methods.compose.members"),
    *(f"methods.ensemble.auto.{name}" for name in ("instance_members", "members")),
    "models.storage.portable_predictors",
)
_REGISTERED = {name: home for home, _, name in (path.rpartition(".") for path in OUR_CLASSES)}
_HOMES = [*(f"miltool.{name}" for name in _HELPERS), *dict.fromkeys(_REGISTERED.values())]
_HOMES.append("miltool.models.storage.migrations.legacy_classes")
_SKLEARN_PACKAGES = {*sklearn.__all__, "base", "_loss"} - {"datasets", "externals", "experimental"}
_SKLEARN_UTILS = ("Bunch", "MetadataRequest", "MethodMetadataRequest")
_SKLEARN_FUNCTIONS = ("metrics", "feature_selection")  # the scores of searches and selectors
_BUILTINS = {kind.__name__: kind for kind in (bool, int, float, str, list, dict, set, object)}


class UntrustedError(Exception):
    """Its argument is the name that was refused."""


def stored_name_of(thing: Any) -> str:
    if isinstance(thing, np.ufunc):
        return f"numpy:{thing.__name__}"
    return stored_name(str(thing.__module__), thing.__qualname__)


def stored_name(module: str, qualname: str) -> str:
    package, *inner = module.split(".")
    home = {"miltool": package, "sklearn": ".".join([package, *inner[:1]])}.get(package)
    return f"{home or module}:{qualname}"


def find(name: str) -> Any:
    """The class or function that goes by this name, if it is trusted."""
    home, _, attribute = name.partition(":")
    package, _, inner = home.partition(".")
    if package == "miltool":
        found = _of_miltool(attribute)
    elif package == "sklearn":
        found = _of_sklearn(inner, attribute)
    elif package in ("numpy", "scipy"):
        found = _of_numpy(attribute)
    else:
        found = (home == "builtins" and _BUILTINS.get(attribute)) or _of_user(home, attribute)
    if not found:
        raise UntrustedError(name)
    return found


def is_users(name: str) -> bool:
    return not re.match(r"(miltool|sklearn|numpy|scipy)[.:]", name)


def is_pure_python(kind: type) -> bool:
    """Whether an object is nothing but its attributes and items: no compiled state to corrupt."""
    return kind.__new__ in (object.__new__, dict.__new__) or issubclass(kind, tuple | Enum)


def _of_miltool(name: str) -> Any:
    """Importing every home would take seconds, so those that are loaded are asked first."""
    homes = sorted(
        _HOMES, key=lambda home: (home != _REGISTERED.get(name), home not in sys.modules)
    )
    found = ((home, vars(import_module(home)).get(name)) for home in homes)
    return next(
        (one for home, one in found if isinstance(one, type) and one.__module__ == home), None
    )


def _of_sklearn(package: str, attribute: str) -> Any:
    if package not in _SKLEARN_PACKAGES and not (
        package == "utils" and attribute in _SKLEARN_UTILS
    ):
        return None
    home = import_module(f"sklearn.{package}").__name__
    kinds = type | FunctionType if package in _SKLEARN_FUNCTIONS else type
    for name, module in list(sys.modules.items()):
        if f"{name}.".startswith(f"{home}."):
            found = vars(module).get(attribute)
            if isinstance(found, kinds) and stored_name_of(found) == f"{home}:{attribute}":
                return found
    return None


def _of_numpy(attribute: str) -> Any:
    found = vars(np).get(attribute) or vars(scipy.special).get(attribute)
    is_number_type = isinstance(found, type) and issubclass(found, np.generic)
    return found if is_number_type or isinstance(found, np.ufunc) else None


def _of_user(module: str, qualname: str) -> type | None:
    """A loaded estimator class, or a class from an estimator's own package, such as its helper.

    The module only settles ties, as a script's class may later come from a plugin file.
    """
    load_installed()
    entries = [*METHODS.values(), *LEARNERS.values()]
    registered = [one for entry in entries for one in entry.classes.values()]
    estimators = [*_subclasses(BaseEstimator), *(one for one in registered if type(one) is not str)]
    homes = {_package(kind) for kind in estimators} - sys.stdlib_module_names
    name = qualname.rpartition(".")[2]
    candidates = [
        kind
        for kind in _subclasses(object)
        if kind.__name__ == name
        and is_users(stored_name_of(kind))
        and (_package(kind) in homes or (hasattr(kind, "fit") and hasattr(kind, "predict")))
    ]
    return max(
        reversed(candidates),  # of a class that was defined again, the latest
        key=lambda kind: (stored_name_of(kind) == f"{module}:{qualname}", kind in registered),
        default=None,
    )


def _package(kind: Any) -> str:
    return str(kind.__module__).partition(".")[0]


def _subclasses(kind: type) -> Iterator[type]:
    subclasses: list[type] = type.__subclasses__(kind)
    for subclass in subclasses:
        yield subclass
        yield from _subclasses(subclass)
