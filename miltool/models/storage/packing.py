"""Takes a model apart into JSON and plain arrays. `unpacking.py` puts it together again.

None, numbers, text and lists stay as they are. Any other value becomes `{tag: [parts]}`. Objects
go into a table, so that one that is held twice is stored once. Arrays of one type are joined into
one pool, as a forest's thousands of small ones would compress badly and load slowly.
"""

from collections import Counter, OrderedDict, defaultdict
from enum import Enum
from functools import cache
from types import FunctionType
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.sparse import csr_matrix, issparse

from miltool.core.bags import Bags
from miltool.models.storage.trust import UntrustedError, find, is_pure_python, stored_name_of

# Compiled losses, which only fitting needs, and which every fit makes anew.
_LOSSES = ("sklearn._loss._loss", "_loss", "sklearn.linear_model._sgd_fast", "_sgd_fast")
_COLLECTIONS = (tuple, set, frozenset, bytes, bytearray)


class Packer:
    def __init__(self) -> None:
        self.objects: list[dict[str, Any]] = []
        self._pools: dict[str, list[NDArray[Any]]] = defaultdict(list)
        self._filled: Counter[str] = Counter()
        self._packed: dict[int, tuple[Any, Any]] = {}  # holding a value keeps its id its own
        self._find = cache(find)

    def pools(self) -> dict[str, NDArray[Any]]:
        return {name: np.concatenate(parts) for name, parts in self._pools.items()}

    def parts(self) -> list[Any]:
        """The arrays, collections and objects that were packed."""
        return [value for value, _ in self._packed.values()]

    def pack(self, value: Any) -> Any:
        kind = type(value)
        if value is None or kind in (bool, int, float, str):
            return value
        if kind is list:
            return [self.pack(item) for item in value]
        if id(value) not in self._packed:
            self._packed[id(value)] = value, self._library_value(value) or self._object(value)
        return self._packed[id(value)][1]

    def tagged(self, tag: str, *parts: Any) -> dict[str, list[Any]]:
        return {tag: [self.pack(part) for part in parts]}

    def _library_value(self, value: Any) -> Any:
        kind = type(value)
        if kind in _COLLECTIONS:
            return self.tagged(kind.__name__, list(value))
        if kind in (dict, OrderedDict, Counter):
            return self.tagged(kind.__name__, _pairs(value))
        match value:
            case np.ma.MaskedArray():
                return self.tagged("masked", value.data, np.ma.getmaskarray(value))
            case np.ndarray():
                return self._array(np.asarray(value))
            case np.generic():
                return self.tagged("scalar", np.asarray(value))
            case np.dtype():
                return self.tagged("dtype", np.empty(0, value))
            case defaultdict():
                return self.tagged("defaultdict", value.default_factory, _pairs(value))
            case range():
                return self.pack(tuple(value))
            case slice():
                return self.tagged("slice", value.start, value.stop, value.step)
            case type() | FunctionType() | np.ufunc():
                return self.tagged("named", stored_name_of(value))
            case np.random.RandomState():
                return self.tagged("RandomState", value.get_state(legacy=False))
            case np.random.Generator():
                return self.tagged("Generator", value.bit_generator.state)
            case Bags():  # always the instances themselves, and never the file that they are in
                # The groups' names are patients' ids.
                codes = None if value.groups is None else pd.factorize(value.groups)[0]
                parts = value.instances, value.sizes, value.features, codes, value.positive
                return self.tagged("Bags", *parts)
        if issparse(value):
            rows = csr_matrix(value)
            return self.tagged("sparse", rows.data, rows.indices, rows.indptr, rows.shape)
        return None

    def _array(self, array: NDArray[Any], field: str = "") -> Any:
        if array.dtype.kind in "OT":  # objects, or text of any length
            return self.tagged("objects", list(array.flat), array.shape)
        if names := array.dtype.names:
            columns = [[name, self._array(array[name], name)] for name in names]
            return {"records": [columns, array.dtype.isalignedstruct]}
        pool, order = f"{field}.{array.dtype.name}".strip("."), "F" if np.isfortran(array) else "C"
        self._pools[pool].append(array.ravel(order))  # type: ignore[arg-type]
        self._filled[pool] += array.size
        return {"array": [pool, self._filled[pool] - array.size, list(array.shape), order]}

    def _object(self, value: Any) -> Any:
        name = stored_name_of(type(value))
        if type(value).__module__ in _LOSSES:
            return None
        entry: dict[str, Any] = {"class": name}
        self.objects.append(entry)
        reference = {"object": [len(self.objects) - 1]}
        self._packed[id(value)] = value, reference  # before its parts, which may lead back to it
        if name == "sklearn.tree:Tree":
            entry["items"] = self.pack(value.__reduce__()[1])
        elif not (self._find(name) and is_pure_python(type(value))):
            raise UntrustedError(name)
        elif isinstance(value, Enum):
            entry["items"] = value.name
            return reference
        elif isinstance(value, tuple | dict):
            entry["items"] = self.pack(list(value) if isinstance(value, tuple) else _pairs(value))
        state = value.__getstate__()
        if name.startswith("sklearn.neighbors:") and "_fit_X" in state:
            state = state | {"_tree": None}  # it is built again on loading
        entry["state"] = self.pack(state)
        return reference


def _pairs(mapping: dict[Any, Any]) -> list[list[Any]]:
    return [list(pair) for pair in mapping.items()]
