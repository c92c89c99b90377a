"""Turn a fitted model into JSON values and arrays, without pickle. `unpacking` reverses it.

None, numbers, text and lists stay as they are. Any other value becomes `{tag: [parts]}`, where the
tag says how to rebuild it. An object goes into a table and is referred to by its index, so one that
is held twice is stored once. All arrays of one dtype are joined into one flat *pool*, since the
thousands of small ones in a forest would compress badly and load slowly.

`allowlist` says which classes and functions a model file may name. Its `stored_name_of` gives the
name that the file has for one, such as "sklearn.tree:Tree", and its `find_allowed` raises for a
name that is not allowed.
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
from miltool.models.storage import allowlist

# scikit-learn's compiled losses are not stored: only fitting needs them, and it makes them anew.
_LOSS_MODULES = ("sklearn._loss._loss", "_loss", "sklearn.linear_model._sgd_fast", "_sgd_fast")


class Packer:
    """The packing of one model, which collects its table of objects and its array pools.

    Attributes
    ----------
    objects : list of dict
        For each object its stored "class" name, its "state" as `__getstate__` gives it, and any
        "items" that are needed to create it, such as those of a named tuple.
    """

    def __init__(self) -> None:
        self.objects: list[dict[str, Any]] = []
        self._pool_parts: dict[str, list[NDArray[Any]]] = defaultdict(list)
        self._pool_sizes: Counter[str] = Counter()
        # Each value with its packed form. Holding the value keeps its id from being reused.
        self._packed_by_id: dict[int, tuple[Any, Any]] = {}
        self._find_allowed = cache(allowlist.find_allowed)

    def pools(self) -> dict[str, NDArray[Any]]:
        """Return the pools of all that has been packed, by name."""
        return {name: np.concatenate(parts) for name, parts in self._pool_parts.items()}

    def packed_values(self) -> list[Any]:
        """Return the original arrays, collections and objects that have been packed."""
        return [value for value, _ in self._packed_by_id.values()]

    def pack(self, value: Any) -> Any:
        """Return the JSON form of a value, or raise DisallowedTypeError."""
        if value is None or type(value) in (bool, int, float, str):
            return value
        if type(value) is list:
            return [self.pack(item) for item in value]
        if id(value) not in self._packed_by_id:
            packed = self._pack_library_value(value) or self._pack_object(value)
            self._packed_by_id[id(value)] = value, packed
        return self._packed_by_id[id(value)][1]

    def tagged(self, tag: str, *parts: Any) -> dict[str, list[Any]]:
        """Return `{tag: [parts]}`, with the parts packed."""
        return {tag: [self.pack(part) for part in parts]}

    def _pack_library_value(self, value: Any) -> Any:
        """Pack a value of a type that has a tag of its own; return None for any other.

        `Bags` are stored as their instances, never as the path of a memory-mapped file. Their
        groups are stored as integer codes, since the groups' names may be patients' ids.
        """
        if type(value) in (tuple, set, frozenset, bytes, bytearray):
            return self.tagged(type(value).__name__, list(value))
        if type(value) in (dict, OrderedDict, Counter):
            return self.tagged(type(value).__name__, _key_value_pairs(value))
        match value:
            case np.ma.MaskedArray():
                return self.tagged("masked", value.data, np.ma.getmaskarray(value))
            case np.ndarray():
                return self._pack_array(np.asarray(value))
            case np.generic():
                return self.tagged("scalar", np.asarray(value))
            case np.dtype():
                return self.tagged("dtype", np.empty(0, value))
            case defaultdict():
                return self.tagged("defaultdict", value.default_factory, _key_value_pairs(value))
            case range():
                return self.pack(tuple(value))
            case slice():
                return self.tagged("slice", value.start, value.stop, value.step)
            case type() | FunctionType() | np.ufunc():
                return self.tagged("named", allowlist.stored_name_of(value))
            case np.random.RandomState():
                return self.tagged("RandomState", value.get_state(legacy=False))
            case np.random.Generator():
                return self.tagged("Generator", value.bit_generator.state)
            case Bags():
                codes = None if value.groups is None else pd.factorize(value.groups)[0]
                arguments = value.instances, value.sizes, value.features, codes, value.positive
                return self.tagged("Bags", *arguments)
        if issparse(value):
            matrix = csr_matrix(value)
            return self.tagged("sparse", matrix.data, matrix.indices, matrix.indptr, matrix.shape)
        return None

    def _pack_array(self, array: NDArray[Any], field: str = "") -> Any:
        """Append an array to its pool, and return its place there.

        Each `field` of a structured array has a pool of its own, which compresses better.
        """
        if array.dtype.kind in "OT":  # objects, or text of any length
            return self.tagged("objects", list(array.flat), array.shape)
        if array.dtype.names:
            columns = [[name, self._pack_array(array[name], name)] for name in array.dtype.names]
            return {"records": [columns, array.dtype.isalignedstruct]}
        pool, order = f"{field}.{array.dtype.name}".strip("."), "F" if np.isfortran(array) else "C"
        self._pool_parts[pool].append(array.ravel(order))  # type: ignore[arg-type]
        self._pool_sizes[pool] += array.size
        return {"array": [pool, self._pool_sizes[pool] - array.size, list(array.shape), order]}

    def _pack_object(self, value: Any) -> Any:
        """Add an object to the table and return the reference to it, or None for a compiled loss.

        Apart from scikit-learn's `Tree`, an object with state in compiled code, which is not
        `is_pure_python`, is refused.
        """
        name = allowlist.stored_name_of(type(value))
        if type(value).__module__ in _LOSS_MODULES:
            return None
        entry: dict[str, Any] = {"class": name}
        self.objects.append(entry)
        reference = {"object": [len(self.objects) - 1]}
        self._packed_by_id[id(value)] = value, reference  # before its parts, which may refer to it
        if name == "sklearn.tree:Tree":
            entry["items"] = self.pack(value.__reduce__()[1])  # the constructor's arguments
        elif not (self._find_allowed(name) and allowlist.is_pure_python(type(value))):
            raise allowlist.DisallowedTypeError(name)
        elif isinstance(value, Enum):
            entry["items"] = value.name
            return reference
        elif isinstance(value, tuple):
            entry["items"] = self.pack(list(value))
        elif isinstance(value, dict):
            entry["items"] = self.pack(_key_value_pairs(value))
        state = value.__getstate__()
        if name.startswith("sklearn.neighbors:") and "_fit_X" in state:
            state = state | {"_tree": None}  # the search tree is built again on loading
        entry["state"] = self.pack(state)
        return reference


def _key_value_pairs(mapping: dict[Any, Any]) -> list[list[Any]]:
    return [list(pair) for pair in mapping.items()]
