"""When two estimators are known to be the same.

No fingerprint of arbitrary code can be complete: it may read any module, global or file. So only
*plain* estimators are ever taken for equal.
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

from miltool.core.params import annotations

_SCALARS = (str, bool, int, float, type(None))
_SKLEARN_REVISION = 2  # as `_revision`, for a change in how scikit-learn's learners are fitted


def is_plain(value: Any) -> bool:
    """Whether it is made wholly of miltool's and scikit-learn's unfitted classes, numbers and text.

    Of such a value, `describe` leaves nothing out.
    """
    kind = type(value)
    if kind in _SCALARS:
        return True
    if kind in (list, tuple, dict):
        return all(map(is_plain, value.items() if kind is dict else value))
    if kind is np.ndarray or isinstance(value, np.generic):
        return value.dtype.kind in "biufU"
    if library_of(kind) is None or not hasattr(value, "__dict__"):
        return False
    return all(name == name.strip("_") and is_plain(one) for name, one in vars(value).items())


def library_of(kind: type) -> str | None:
    """The package of miltool's and scikit-learn's very own classes; None for any other."""
    library = str(kind.__module__).partition(".")[0]
    is_its_own = getattr(sys.modules.get(kind.__module__), kind.__qualname__, None) is kind
    return library if is_its_own and library in ("miltool", "sklearn") else None


def describe(value: Any) -> Any:
    """An estimator's class, revision and parameters, as nested plain values. Code is only named."""
    if isinstance(value, list | tuple):
        return [describe(item) for item in value]
    if isinstance(value, dict):
        return {_key(key): describe(item) for key, item in value.items()}
    if isinstance(value, np.ndarray | np.generic):
        return describe(value.tolist())
    if isinstance(value, _SCALARS):
        return value
    kind: Any = type(value)
    if hasattr(kind, "get_params"):
        is_ours = library_of(kind) == "miltool" and hasattr(kind, "_identity")
        given = value._identity() if is_ours else value.get_params(deep=False)
        parameters = {
            name: float(one) if type(one) is int and _means_a_float(kind, name) else one
            for name, one in given.items()
        }
        revision = _SKLEARN_REVISION if library_of(kind) == "sklearn" else 1
        return [kind.__name__, getattr(kind, "_revision", revision), describe(parameters)]
    if hasattr(value, "__dict__") and (hasattr(kind, "fit") or is_plain(value)):
        return [kind.__name__, describe(vars(value))]
    return re.sub(r" at 0x[0-9a-fA-F]+", "", repr(value))


def method_key(method: Any, label: str) -> str:
    """Of a plain method, equal for equal parameters and revisions, whatever the label or spelling.

    Any other may differ in what no key can show, so its label tells it from the others.
    """
    parts = [describe(method), sklearn.__version__, *([] if is_plain(method) else [label])]
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:32]


def _key(key: Any) -> str:
    return key if isinstance(key, str) else f"{type(key).__name__} {key}"


@cache
def _means_a_float(kind: Any, name: str) -> bool:
    """Whether 1 is 1.0 to this parameter. To some, as to a forest's max_features, it is not."""
    if constraints := getattr(kind, "_parameter_constraints", {}).get(name):
        return all(getattr(one, "type", one) is not Integral for one in constraints)
    return "float" in (hint := str(annotations(kind).get(name))) and not re.search(r"\bint\b", hint)
