"""Puts together what `packing.py` took apart, calling nothing that the file chooses."""

import inspect
import math
from collections import Counter, OrderedDict, defaultdict
from collections.abc import Callable, Mapping
from enum import Enum
from functools import cache
from types import SimpleNamespace
from typing import Any, Literal

import numpy as np
import sklearn
from numpy.typing import NDArray
from scipy.sparse import csr_matrix

from miltool.core.bags import Bags
from miltool.models.storage.migrations.objects import FORMAT, upgrade_class_name, upgrade_state
from miltool.models.storage.portable_predictors import STAND_INS
from miltool.models.storage.trust import UntrustedError, find, is_pure_python, is_users
from miltool.models.storage.validation import check_indices

# What becomes of scikit-learn's fitted objects: a stand-in where there is one; the original, for
# code that may use more of it than its predictions; or bare attributes, for a stand-in to read.
Mode = Literal["stand-in", "original", "bare"]

_BIT_GENERATORS = ("MT19937", "PCG64", "PCG64DXSM", "Philox", "SFC64")


class Unpacker:
    """Afterwards `users` names the user's classes that it met, and `borrowed` the fitted objects
    of another scikit-learn that it had to take on trust."""

    def __init__(
        self,
        objects: list[Any],
        pools: Mapping[str, NDArray[Any]],
        same_sklearn: bool,
        file_format: int = FORMAT,
    ) -> None:
        self.users: set[str] = set()
        self.borrowed: set[str] = set()
        self._objects, self._pools, self._same_sklearn = objects, pools, same_sklearn
        self._built: dict[tuple[int, Mode], Any] = {}
        self._file_format = file_format
        self._find = cache(lambda name: find(upgrade_class_name(name, file_format)))

    def unpack(self, node: Any) -> Any:
        value = self._value(node, "original" if self._same_sklearn else "stand-in")
        check_indices(self._built.values())
        return value

    def _value(self, node: Any, mode: Mode) -> Any:
        if isinstance(node, list):
            return [self._value(item, mode) for item in node]
        if not isinstance(node, dict):
            return node
        ((tag, parts),) = node.items()
        if tag == "object":
            if (key := (parts[0], mode)) not in self._built:
                self._built[key] = self._object(*key)
            return self._built[key]
        if tag == "array":
            pool, start, shape, order = parts
            return self._pools[pool][start : start + math.prod(shape)].reshape(shape, order=order)
        if tag == "named":
            return self._find(*parts)
        return _BUILDERS[tag](*self._value(parts, mode))

    def _object(self, index: int, mode: Mode) -> Any:
        entry = self._objects[index]
        name, state = entry["class"], entry.get("state")
        if mode == "bare":
            return SimpleNamespace(**(self._value(state, mode) or {}))
        is_sklearn, short = name.startswith("sklearn."), name.partition(":")[2]
        if is_sklearn and mode == "stand-in" and (stand_in := STAND_INS.get(short)):
            bare = self._value({"object": [index]}, "bare")
            if hasattr(bare, "n_features_in_") and stand_in.suits(bare):
                return stand_in(bare)
        if is_users(name):
            self.users.add(short)
        inner: Mode = mode if name.startswith("miltool:") else "original"
        made = _blank(name, kind := self._find(name), self._value(entry.get("items"), inner))
        self._built[index, mode] = made  # before its parts, which may lead back to it
        state = self._value(state, inner)
        if is_sklearn and hasattr(made, "get_params"):
            return self._estimator(made, state)
        if isinstance(state, dict):
            state = upgrade_state(made, state, self._file_format)
        if is_users(name) and hasattr(kind, "get_params") and isinstance(state, dict):
            # The class may have gained parameters since.
            state = {n: one for n, one in _defaults(kind).items() if not hasattr(kind, n)} | state
        if state is not None:
            _set_state(made, state)
        return made

    def _estimator(self, made: Any, state: dict[str, Any]) -> Any:
        """Parameters that this scikit-learn has and the file lacks get their defaults."""
        if state.get("C") == "deprecated" and "alpha" not in _defaults(made.__class__):
            _in_earlier_terms(state)
        for name, default in _defaults(made.__class__).items():
            stored = state.get(name, "deprecated")
            if isinstance(stored, str) and stored in ("deprecated", "warn"):
                state[name] = default
        made.__setstate__(state | {"_sklearn_version": sklearn.__version__})
        if "_fit_method" in state:  # nearest neighbours, which are nothing but their rows
            rows, y = state["_fit_X"], state.get("_y")
            return made.fit(rows, made.classes_[y] if "classes_" in state else y)
        if not self._same_sklearn and any(name.endswith("_") for name in state):
            self.borrowed.add(type(made).__name__)
        return made


def _in_earlier_terms(logistic: dict[str, Any]) -> None:
    """The settings of scikit-learn 1.10's logistic regression, as the versions before it ask."""
    logistic["C"] = 1 / alpha if (alpha := logistic.pop("alpha")) else np.inf
    if logistic["solver"] == "auto":
        logistic["solver"] = "saga" if logistic["l1_ratio"] else "lbfgs"


@cache
def _defaults(kind: Any) -> dict[str, Any]:
    parameters = inspect.signature(kind).parameters.values()
    return {one.name: one.default for one in parameters if one.default is not one.empty}


def _blank(name: str, kind: Any, items: Any) -> Any:
    if name == "sklearn.tree:Tree":
        return kind(*items)
    if not isinstance(kind, type) or not is_pure_python(kind) or issubclass(kind, Bags):
        raise UntrustedError(name)
    if issubclass(kind, Enum):
        return kind[items]
    if issubclass(kind, tuple):
        return tuple.__new__(kind, items)
    made = kind.__new__(kind)
    if isinstance(made, dict):
        dict.update(made, items)
    return made


def _set_state(made: Any, state: Any) -> None:
    if hasattr(type(made), "__setstate__"):
        made.__setstate__(state)
        return
    attributes, slots = state if isinstance(state, tuple) else (state, {})
    for name, value in slots.items():
        object.__setattr__(made, name, value)
    if attributes:
        vars(made).update(attributes)


def _records(columns: list[Any], is_aligned: bool) -> NDArray[Any]:
    """A field may itself be an array, as a tree node's set of categories is."""
    shape = min((column.shape for _, column in columns), key=len)
    fields = [(name, column.dtype, column.shape[len(shape) :]) for name, column in columns]
    records = np.zeros(shape, np.dtype(fields, align=is_aligned))
    for name, column in columns:
        records[name] = column
    return records


def _sparse(data: Any, indices: Any, starts: Any, shape: tuple[int, int]) -> Any:
    matrix = csr_matrix((data, indices, starts), shape)
    matrix.check_format(full_check=True)
    if (matrix.indptr[1:] < matrix.indptr[:-1]).any():  # which that lets by if the last is 0
        raise ValueError("a sparse matrix is damaged")
    return matrix


def _bit_generator(state: dict[str, Any]) -> Any:
    generator = {name: getattr(np.random, name) for name in _BIT_GENERATORS}[
        state["bit_generator"]
    ]()
    generator.state = state
    return generator


def _random_state(state: dict[str, Any]) -> Any:
    generator = np.random.RandomState(_bit_generator(state))
    generator.set_state(state)
    return generator


_BUILDERS: dict[str, Callable[..., Any]] = {
    **{kind.__name__: kind for kind in (tuple, set, frozenset, bytes, bytearray, slice)},
    **{kind.__name__: kind for kind in (dict, OrderedDict, defaultdict, Bags)},
    "Counter": lambda pairs: Counter(dict(pairs)),
    "scalar": lambda array: array[()],
    "dtype": lambda array: array.dtype,
    "masked": np.ma.MaskedArray,
    "objects": lambda items, shape: np.fromiter(items, object).reshape(shape),
    "records": _records,
    "sparse": _sparse,
    "RandomState": _random_state,
    "Generator": lambda state: np.random.Generator(_bit_generator(state)),
}
