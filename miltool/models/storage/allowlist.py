"""The classes and functions that a model file may name, and the names that they are stored under.

A *stored name* is `namespace:Class`. The namespace is `miltool`, a subpackage of scikit-learn such
as `sklearn.svm`, or a user's module. So a library's class keeps its stored name when it moves to
another module within that namespace. Only modules that are listed here, and installed plugins, are
ever imported for a file, which keeps a file from running code.

`METHODS` and `LEARNERS` are the registries of estimators by name. `METHODS` has those that learn
from bags, and `LEARNERS` those that learn from single rows. An entry's `classes` has a class for
each task, such as regression. A built-in class is given there as a dotted path, and
`BUILTIN_CLASS_PATHS` lists those paths.
"""

import re
import sys
from collections.abc import Iterator
from enum import Enum
from functools import cache
from importlib import import_module
from types import FunctionType
from typing import Any

import numpy as np
import scipy.special
import sklearn
from sklearn.base import BaseEstimator

from miltool.specs.plugins import load_installed_plugins
from miltool.specs.registry import BUILTIN_CLASS_PATHS, LEARNERS, METHODS

# The modules whose classes fitted models hold, beside the modules of the built-in estimators.
_HELPER_MODULES = """
    miltool.core.bags miltool.core.cleaning miltool.core.familiarity miltool.core.folds
    miltool.core.outliers miltool.core.sorting miltool.core.known_covariates
    miltool.core.baseline_hazard miltool.learners.linear_model
    miltool.core.contract.covariate_model miltool.core.contract.estimator
    miltool.core.contract.calibration miltool.numeric.kernel_map miltool.numeric.scaling
    miltool.learners.extra_trees miltool.learners.workarounds miltool.embeddings.concepts
    miltool.embeddings.densities miltool.embeddings.normal_density miltool.embeddings.similarities
    miltool.methods.compose.members miltool.methods.ensemble.auto.witness_search
    miltool.methods.ensemble.auto.members miltool.models.storage.portable_predictors
""".split()  # noqa: SIM905
_MODULE_BY_CLASS = {
    name: module for module, name in (path.rsplit(".", 1) for path in BUILTIN_CLASS_PATHS)
}
_MILTOOL_MODULES = [*_HELPER_MODULES, *dict.fromkeys(_MODULE_BY_CLASS.values())]
_MILTOOL_MODULES.append("miltool.models.storage.migrations.legacy_classes")
_SKLEARN_PACKAGES = {*sklearn.__all__, "base", "_loss"} - {"datasets", "externals", "experimental"}
_SKLEARN_UTILS = ("Bunch", "MetadataRequest", "MethodMetadataRequest")
_WITH_SCORE_FUNCTIONS = ("metrics", "feature_selection")  # subpackages whose functions are allowed
_BUILTINS = {cls.__name__: cls for cls in (bool, int, float, str, list, dict, set, object)}


class DisallowedTypeError(Exception):
    """A model holds a type that a file may not name. The argument is its stored name."""


def stored_name_of(class_or_function: Any) -> str:
    """Return the name that a model file has for a class, a function or a NumPy ufunc."""
    if isinstance(class_or_function, np.ufunc):
        return f"numpy:{class_or_function.__name__}"
    return stored_name(str(class_or_function.__module__), class_or_function.__qualname__)


def stored_name(module: str, qualname: str) -> str:
    """Return the stored name of what has this `__module__` and `__qualname__`."""
    package, *subpackages = module.split(".")
    namespaces = {"miltool": package, "sklearn": ".".join([package, *subpackages[:1]])}
    return f"{namespaces.get(package, module)}:{qualname}"


def find_allowed(name: str) -> Any:
    """Return the class or function that has this stored name, or raise DisallowedTypeError."""
    namespace, _, qualname = name.partition(":")
    package, _, subpackage = namespace.partition(".")
    if package == "miltool":
        match = _find_in_miltool(qualname)
    elif package == "sklearn":
        match = _find_in_sklearn(subpackage, qualname)
    elif package in ("numpy", "scipy"):
        match = _find_in_numpy(qualname)
    elif namespace == "builtins" and qualname in _BUILTINS:
        match = _BUILTINS[qualname]
    else:
        match = _find_user_class(namespace, qualname)
    if not match:
        raise DisallowedTypeError(name)
    return match


def is_user_defined(name: str) -> bool:
    """Return whether a stored name is from outside miltool, scikit-learn, NumPy and SciPy."""
    return not re.match(r"(miltool|sklearn|numpy|scipy)[.:]", name)


def is_pure_python(cls: type) -> bool:
    """Return whether the class's objects hold only attributes and items, and no compiled state."""
    return cls.__new__ in (object.__new__, dict.__new__) or issubclass(cls, tuple | Enum)


@cache
def _find_in_miltool(name: str) -> type | None:
    """Return the class of this name in one of the allowed modules.

    Importing them all would take seconds. So a built-in estimator's own module is searched first,
    and then those that are already imported.
    """
    likeliest = _MODULE_BY_CLASS.get(name)
    for module in sorted(_MILTOOL_MODULES, key=lambda m: (m != likeliest, m not in sys.modules)):
        cls = vars(import_module(module)).get(name)
        if isinstance(cls, type) and cls.__module__ == module:
            return cls
    return None


def _find_in_sklearn(subpackage: str, name: str) -> Any:
    """Return the class, or the score function, of this name in an allowed subpackage."""
    is_allowed_util = subpackage == "utils" and name in _SKLEARN_UTILS
    if subpackage not in _SKLEARN_PACKAGES and not is_allowed_util:
        return None
    namespace = import_module(f"sklearn.{subpackage}").__name__
    allowed_types = type | FunctionType if subpackage in _WITH_SCORE_FUNCTIONS else type
    for module_name, module in list(sys.modules.items()):
        if module_name.startswith(namespace):
            match = vars(module).get(name)
            if isinstance(match, allowed_types) and stored_name_of(match) == f"{namespace}:{name}":
                return match
    return None


def _find_in_numpy(name: str) -> Any:
    """Return the scalar type or the ufunc of this name in NumPy or `scipy.special`."""
    match = vars(np).get(name) or vars(scipy.special).get(name)
    is_scalar_type = isinstance(match, type) and issubclass(match, np.generic)
    return match if is_scalar_type or isinstance(match, np.ufunc) else None


def _find_user_class(module: str, qualname: str) -> type | None:
    """Return an already defined estimator class, or a class from such an estimator's package.

    Classes are matched by name alone, since a class that a script defined may later come from a
    plugin file. Of several matches, one from the stored `module` is preferred, then a registered
    one, and then the latest definition.
    """
    load_installed_plugins()
    entries = [*METHODS.values(), *LEARNERS.values()]
    registered = [cls for entry in entries for cls in entry.classes.values()]
    estimators = [*_subclasses(BaseEstimator), *(cls for cls in registered if type(cls) is not str)]
    packages = {_package(cls) for cls in estimators} - sys.stdlib_module_names
    candidates = [
        cls
        for cls in _subclasses(object)
        if cls.__name__ == qualname.rpartition(".")[2]
        and is_user_defined(stored_name_of(cls))
        and (_package(cls) in packages or (hasattr(cls, "fit") and hasattr(cls, "predict")))
    ]
    candidates.sort(key=lambda c: (stored_name_of(c) == f"{module}:{qualname}", c in registered))
    return candidates[-1] if candidates else None


def _package(cls: Any) -> str:
    return str(cls.__module__).partition(".")[0]


def _subclasses(cls: type) -> Iterator[type]:
    """Yield the subclasses that exist in this process, at any depth."""
    subclasses: list[type] = type.__subclasses__(cls)
    for subclass in subclasses:
        yield subclass
        yield from _subclasses(subclass)
