"""Decide when two estimators are the same, so that cached or stored results can be reused.

No fingerprint of arbitrary code can be complete, since it may read any module, global or file. So
estimators are only ever taken for equal if they are *fingerprintable*: made wholly of miltool's and
scikit-learn's unfitted classes, with numbers and text as parameters.
"""

import hashlib
import json
import re
import sys
from functools import cache
from numbers import Integral
from typing import Any

import numpy as np
import sklearn

from miltool.core.params import init_annotations

_SCALARS = (str, bool, int, float, type(None))
_SKLEARN_REVISION = 2  # increase it when miltool changes how it fits scikit-learn's learners


def is_fingerprintable(value: Any) -> bool:
    """Return whether a value is fingerprintable, so that `describe_estimator` captures it all."""
    cls = type(value)
    if cls in _SCALARS:
        return True
    if cls in (list, tuple, dict):
        return all(map(is_fingerprintable, value.items() if cls is dict else value))
    if cls is np.ndarray or isinstance(value, np.generic):
        return value.dtype.kind in "biufU"  # booleans, numbers or text
    if library_of(cls) is None or not hasattr(value, "__dict__"):
        return False
    # An attribute with an underscore at either end is private or fitted state.
    return all(
        name == name.strip("_") and is_fingerprintable(item) for name, item in vars(value).items()
    )


def library_of(cls: type) -> str | None:
    """Return "miltool" or "sklearn" for a class that such a library defines, and otherwise None."""
    library = str(cls.__module__).partition(".")[0]
    is_defined_there = getattr(sys.modules.get(cls.__module__), cls.__qualname__, None) is cls
    return library if is_defined_there and library in ("miltool", "sklearn") else None


def describe_estimator(value: Any) -> Any:
    """Return an estimator's class, revision and parameters, as nested lists, dicts and scalars.

    The revision is a class's `_revision`, a number that is increased when its predictions change. A
    miltool class may define `effective_params`, which is `get_params` without the parameters that
    have no effect. A function, or any other object that cannot be taken apart, is described by its
    `repr` without the memory address.
    """
    if isinstance(value, list | tuple):
        return [describe_estimator(item) for item in value]
    if isinstance(value, dict):
        return {_describe_key(key): describe_estimator(item) for key, item in value.items()}
    if isinstance(value, np.ndarray | np.generic):
        return describe_estimator(value.tolist())
    if isinstance(value, _SCALARS):
        return value
    cls: Any = type(value)
    if hasattr(cls, "get_params"):
        has_effective = library_of(cls) == "miltool" and hasattr(cls, "effective_params")
        params = value.effective_params() if has_effective else value.get_params(deep=False)
        normalised = {
            name: float(param) if type(param) is int and _is_float_parameter(cls, name) else param
            for name, param in params.items()
        }
        revision = _SKLEARN_REVISION if library_of(cls) == "sklearn" else 1
        return [cls.__name__, getattr(cls, "_revision", revision), describe_estimator(normalised)]
    if hasattr(value, "__dict__") and (hasattr(cls, "fit") or is_fingerprintable(value)):
        return [cls.__name__, describe_estimator(vars(value))]
    return re.sub(r" at 0x[0-9a-fA-F]+", "", repr(value))


def method_key(method: Any, label: str) -> str:
    """Return the hash under which a method's results are stored.

    `label` is the name under which a run shows the method. Fingerprintable methods with equal
    parameters and revisions have one key, whatever their labels. Any other method may differ in
    ways that no hash can show, so its label is hashed too.
    """
    parts = [describe_estimator(method), sklearn.__version__]
    if not is_fingerprintable(method):
        parts.append(label)
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:32]


def _describe_key(key: Any) -> str:
    return key if isinstance(key, str) else f"{type(key).__name__} {key}"


@cache
def _is_float_parameter(cls: Any, name: str) -> bool:
    """Return whether the integer 1 means the same as 1.0 to this parameter of the class.

    For a forest's `max_features`, for example, it does not. The answer comes from scikit-learn's
    constraints on the parameter or, failing those, from its annotation in `__init__`.
    """
    if constraints := getattr(cls, "_parameter_constraints", {}).get(name):
        return all(getattr(rule, "type", rule) is not Integral for rule in constraints)
    annotation = str(init_annotations(cls).get(name))
    return "float" in annotation and not re.search(r"\bint\b", annotation)
