"""Labels that are whole numbers and also equal their text.

The first release loaded the labels 0 and 1 as text and the second as numbers, and programs were
written for both. CHANGELOG.md says which comparisons these classes cannot see.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

_COMPARING = (np.array_equal, np.array_equiv, np.isin, np.intersect1d, np.setdiff1d)
_PICKING = (np.unique, np.delete, np.copy, np.concatenate, np.hstack, np.append, np.where)


class WholeLabel(np.int64):
    """One element of `WholeLabels`."""

    __hash__ = np.int64.__hash__

    def __eq__(self, other: object) -> Any:
        return np.array(self).view(WholeLabels) == other

    def __ne__(self, other: object) -> Any:
        return np.logical_not(self == other)

    def __repr__(self) -> str:
        return repr(np.int64(int(self)))


class WholeLabels(np.ndarray):
    """So that `labels == "1"` is not quietly all False."""

    def __eq__(self, other: object) -> Any:
        return _like(other, self) == other

    def __ne__(self, other: object) -> Any:
        return np.logical_not(self == other)

    def __contains__(self, label: object) -> bool:
        return bool(np.any(self == label))

    def __getitem__(self, key: Any) -> Any:
        found = super().__getitem__(key)
        return WholeLabel(found) if type(found) is np.int64 else found

    def __iter__(self) -> Iterator[Any]:
        return (self[at] for at in range(len(self)))

    def __array_function__(self, func: Any, types: Any, args: Any, kwargs: Any) -> Any:
        if func in _COMPARING and len(args) > 1 and (_is_text(args[0]) or _is_text(args[1])):
            return func(*(np.asarray(one, str) for one in args[:2]), *args[2:], **kwargs)
        result = super().__array_function__(func, types, args, kwargs)
        if func not in _PICKING or not _picks_only_labels(func, args):
            return result
        if isinstance(result, tuple):
            return (result[0].view(WholeLabels), *result[1:])
        return result.view(WholeLabels)

    def __array_wrap__(self, array: Any, context: Any = None, return_scalar: bool = False) -> Any:
        return np.asarray(array)[()]  # what is computed from labels is an ordinary array

    def __repr__(self) -> str:
        return repr(np.asarray(self))


def comparable(first: Any, second: Any) -> tuple[Any, Any]:
    """Two arrays of labels, both as text if one is text and the other whole numbers."""
    return _like(second, first), _like(first, second)


def are_whole(labels: Any) -> bool:
    """Also of a list of their elements."""
    is_list = isinstance(labels, list | tuple) and len(labels) > 0
    return isinstance(labels, WholeLabels) or (is_list and {*map(type, labels)} == {WholeLabel})


def _picks_only_labels(func: Any, args: Any) -> bool:
    sources = {np.where: args[1:], np.append: args[:2]}.get(func, args[:1])
    parts = args[0] if args and func in (np.concatenate, np.hstack) else sources
    return len(parts) > 0 and all(isinstance(one, WholeLabels | WholeLabel) for one in parts)


def _like(other: Any, labels: Any) -> NDArray[Any]:
    labels = np.asarray(labels)
    return labels.astype(str) if labels.dtype.kind in "iu" and _is_text(other) else labels


def _is_text(labels: Any) -> bool:
    array = np.asarray(labels)
    if array.dtype == object:
        return all(isinstance(one, str) for one in array.flat)
    return array.dtype.kind in "UT"
