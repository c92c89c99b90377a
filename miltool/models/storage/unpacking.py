"""Rebuild a model from the JSON values and arrays that `packing` made of it.

The file can name only the classes and functions that `allowlist` allows.

scikit-learn does not promise that one version can use another's fitted objects. So each object is
restored in one of three modes:

- "original": as the class that was stored.
- "portable": as a *portable predictor*, miltool's own stand-in that makes the same predictions, if
  its class has one, and else as the original. This mode is for files from another version of
  scikit-learn. Only the parts of miltool's own objects are restored in this mode, since another
  object may need more from its parts than predictions.
- "attributes": as a namespace of its attributes, from which a portable predictor is made.
"""

import inspect
import math
from collections import Counter, OrderedDict, defaultdict
from collections.abc import Callable
from enum import Enum
from functools import cache
from types import SimpleNamespace
from typing import Any, Literal

import numpy as np
import sklearn
from numpy.typing import NDArray
from scipy.sparse import csr_matrix

from miltool.core.bags import Bags
from miltool.models.storage import allowlist
from miltool.models.storage.archives import Pools
from miltool.models.storage.migrations.objects import FORMAT, upgrade_class_name, upgrade_state
from miltool.models.storage.portable_predictors import PORTABLE_PREDICTORS
from miltool.models.storage.validation import check_indices

Mode = Literal["original", "portable", "attributes"]

_BIT_GENERATORS = ("MT19937", "PCG64", "PCG64DXSM", "Philox", "SFC64")


class Unpacker:
    """The unpacking of one model file.

    Parameters
    ----------
    objects : list of dict
        The file's table of objects. An entry has a "class", as "module:name", and may have a
        "state" of attributes, and "items": the contents of a tuple, a dict or the like.
    pools : mapping
        The file's flat arrays by name, of which each stored array is a slice.
    same_sklearn : bool, default=True
        Whether the running version of scikit-learn wrote the file.
    file_format : int, default=FORMAT
        The version of the file's format. Objects of a version before `FORMAT` are upgraded.

    Attributes
    ----------
    user_classes : set of str
        The names of the user's own classes that were restored.
    unportable_classes : set of str
        The classes that another version of scikit-learn fitted, and that got no portable predictor.
    """

    def __init__(
        self, objects: list[Any], pools: Pools, same_sklearn: bool = True, file_format: int = FORMAT
    ) -> None:
        self.user_classes: set[str] = set()
        self.unportable_classes: set[str] = set()
        self._objects, self._pools = objects, pools
        self._same_sklearn, self._file_format = same_sklearn, file_format
        self._restored: dict[tuple[int, Mode], Any] = {}  # by index in `objects`, and mode
        self._find = cache(  # from a stored name to the allowed class or function
            lambda name: allowlist.find_allowed(upgrade_class_name(name, file_format))
        )

    def unpack(self, packed: Any) -> Any:
        """Return the value that was packed. Raise if an estimator has invalid indices or shapes."""
        value = self._restore(packed, "original" if self._same_sklearn else "portable")
        check_indices(self._restored.values())
        return value

    def _restore(self, packed: Any, mode: Mode) -> Any:
        """Return the value of a JSON scalar, a list, or a `{tag: [parts]}`.

        The tag "object" refers to the table of objects, and "named" to an allowed class or
        function.
        """
        if isinstance(packed, list):
            return [self._restore(item, mode) for item in packed]
        if not isinstance(packed, dict):
            return packed
        ((tag, parts),) = packed.items()
        if tag == "object":
            if (parts[0], mode) not in self._restored:
                self._restored[parts[0], mode] = self._restore_object(parts[0], mode)
            return self._restored[parts[0], mode]
        if tag == "array":
            pool, start, shape, order = parts
            return self._pools[pool][start : start + math.prod(shape)].reshape(shape, order=order)
        builder = self._find if tag == "named" else _BUILDERS[tag]
        return builder(*self._restore(parts, mode))

    def _restore_object(self, index: int, mode: Mode) -> Any:
        """Return the object that has this index in the table.

        A portable class `supports` an estimator unless that has a setting it cannot reproduce.
        """
        entry = self._objects[index]
        name, packed_state = entry["class"], entry.get("state")
        if mode == "attributes":
            return SimpleNamespace(**(self._restore(packed_state, mode) or {}))
        is_sklearn, class_name = name.startswith("sklearn."), name.partition(":")[2]
        if is_sklearn and mode == "portable" and class_name in PORTABLE_PREDICTORS:
            attributes = self._restore({"object": [index]}, "attributes")
            portable_class = PORTABLE_PREDICTORS[class_name]
            if hasattr(attributes, "n_features_in_") and portable_class.supports(attributes):
                return portable_class(attributes)
        cls, mode_of_parts = self._find(name), mode if name.startswith("miltool:") else "original"
        instance = _new_instance(name, cls, self._restore(entry.get("items"), mode_of_parts))
        self._restored[index, mode] = instance  # before its parts, which may refer to it
        state = self._restore(packed_state, mode_of_parts)
        if is_sklearn and hasattr(instance, "get_params"):
            return self._restore_sklearn_estimator(instance, state)
        if isinstance(state, dict):
            state = upgrade_state(instance, state, self._file_format)
        if allowlist.is_user_defined(name):
            self.user_classes.add(class_name)
            if hasattr(cls, "get_params") and isinstance(state, dict):  # it may have new parameters
                defaults = _parameter_defaults(cls).items()
                state = {key: value for key, value in defaults if not hasattr(cls, key)} | state
        if state is not None:
            _set_state(instance, state)
        return instance

    def _restore_sklearn_estimator(self, estimator: Any, state: dict[str, Any]) -> Any:
        """Set its state, with defaults for the parameters that the file lacks or has deprecated."""
        defaults = _parameter_defaults(estimator.__class__)
        if state.get("C") == "deprecated" and "alpha" not in defaults:
            _convert_logistic_alpha_to_c(state)
        for name, default in defaults.items():
            stored = state.get(name, "deprecated")
            if isinstance(stored, str) and stored in ("deprecated", "warn"):
                state[name] = default
        estimator.__setstate__(state | {"_sklearn_version": sklearn.__version__})
        if "_fit_method" in state:  # nearest neighbours are fitted again on their stored rows
            X, y = state["_fit_X"], state.get("_y")
            return estimator.fit(X, estimator.classes_[y] if "classes_" in state else y)
        if not self._same_sklearn and any(name.endswith("_") for name in state):
            self.unportable_classes.add(type(estimator).__name__)
        return estimator


def _convert_logistic_alpha_to_c(state: dict[str, Any]) -> None:
    """Rewrite the parameters of scikit-learn 1.10's logistic regression for earlier versions."""
    alpha = state.pop("alpha")
    state["C"] = 1 / alpha if alpha else np.inf
    if state["solver"] == "auto":
        state["solver"] = "saga" if state["l1_ratio"] else "lbfgs"


@cache
def _parameter_defaults(cls: Any) -> dict[str, Any]:
    parameters = inspect.signature(cls).parameters.values()
    return {param.name: param.default for param in parameters if param.default is not param.empty}


def _new_instance(stored_name: str, cls: Any, items: Any) -> Any:
    """Return an object with its `items` but no attributes, without running its constructor."""
    if stored_name == "sklearn.tree:Tree":
        return cls(*items)
    if not isinstance(cls, type) or not allowlist.is_pure_python(cls) or issubclass(cls, Bags):
        raise allowlist.DisallowedTypeError(stored_name)
    if issubclass(cls, Enum):
        return cls[items]
    if issubclass(cls, tuple):
        return tuple.__new__(cls, items)
    instance = cls.__new__(cls)
    if isinstance(instance, dict):
        dict.update(instance, items)
    return instance


def _set_state(instance: Any, state: Any) -> None:
    """Give an object what its `__getstate__` returned, as pickle does."""
    if hasattr(type(instance), "__setstate__"):
        instance.__setstate__(state)
        return
    attributes, slots = state if isinstance(state, tuple) else (state, {})
    for name, value in slots.items():
        object.__setattr__(instance, name, value)
    if attributes:
        vars(instance).update(attributes)


def _structured_array(columns: list[Any], is_aligned: bool) -> NDArray[Any]:
    """Join (name, array) pairs. A field may itself be an array, as a tree node's categories are."""
    shape = min((column.shape for _, column in columns), key=len)
    fields = [(name, column.dtype, column.shape[len(shape) :]) for name, column in columns]
    records = np.zeros(shape, np.dtype(fields, align=is_aligned))
    for name, column in columns:
        records[name] = column
    return records


def _sparse_matrix(data: Any, indices: Any, indptr: Any, shape: tuple[int, int]) -> Any:
    """Return a CSR matrix, or raise ValueError if its indices are damaged."""
    matrix = csr_matrix((data, indices, indptr), shape)
    matrix.check_format(full_check=True)
    if (matrix.indptr[1:] < matrix.indptr[:-1]).any():  # SciPy misses this if the last one is 0
        raise ValueError("a sparse matrix is damaged")
    return matrix


def _bit_generator(state: dict[str, Any]) -> Any:
    classes = {name: getattr(np.random, name) for name in _BIT_GENERATORS}
    generator = classes[state["bit_generator"]]()
    generator.state = state
    return generator


def _random_state(state: dict[str, Any]) -> Any:
    generator = np.random.RandomState(_bit_generator(state))
    generator.set_state(state)
    return generator


# By tag, what rebuilds a value from its restored parts.
_BUILDERS: dict[str, Callable[..., Any]] = {
    **{cls.__name__: cls for cls in (tuple, set, frozenset, bytes, bytearray, slice)},
    **{cls.__name__: cls for cls in (dict, OrderedDict, defaultdict, Bags)},
    "Counter": lambda pairs: Counter(dict(pairs)),
    "scalar": lambda array: array[()],
    "dtype": lambda array: array.dtype,
    "masked": np.ma.MaskedArray,
    "objects": lambda items, shape: np.fromiter(items, object).reshape(shape),
    "records": _structured_array,
    "sparse": _sparse_matrix,
    "RandomState": _random_state,
    "Generator": lambda state: np.random.Generator(_bit_generator(state)),
}
