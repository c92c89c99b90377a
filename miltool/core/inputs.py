"""Convert the X that Python users pass, such as a list of arrays or data frames, to `Bags`."""

import re
from copy import copy
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from pandas.api.types import infer_dtype, is_numeric_dtype
from scipy.sparse import issparse

from miltool.core.bags import Bags, Feature, tensor_to_array
from miltool.core.errors import DataError, notify, quoted_list
from miltool.core.limits import MAX_CELLS

_NUMERIC_DTYPES = ("boolean", "integer", "floating", "mixed-integer-float", "empty")
_RESERVED_NAMES = ("label", "class", "target", "bag")  # columns that are never features


def as_bags(X: Any, groups: ArrayLike | None = None) -> Bags:
    """Return X as `Bags`, with these `groups` if any are given.

    X is `Bags` already, or a sequence of 2-D arrays, sparse matrices, tensors or data frames.

    `groups` has an id for each bag, such as its patient. Bags of one group are never split apart.
    """
    if groups is not None:
        grouped = copy(as_bags(X))
        grouped.groups = np.asarray(groups)
        if grouped.groups.shape != grouped.shape:  # the shape of `Bags` is (n_bags,)
            raise DataError(f"expected one group for each of {len(grouped)} bags.")
        return grouped
    if isinstance(X, Bags) and len(X):
        return X
    if isinstance(X, pd.DataFrame):
        raise DataError(
            "a data frame does not say which rows form a bag; "
            "use miltool.from_frame(frame, bag=..., label=...)."
        )
    if isinstance(X, str) or not hasattr(X, "__iter__") or not (bags := list(X)):
        raise DataError("expected a non-empty list of bags, each a 2-D array of instances.")
    is_frame = [isinstance(bag, pd.DataFrame) for bag in bags]
    if all(is_frame):
        return _from_frames(bags)
    if any(is_frame):
        raise DataError(
            f"bag {is_frame.index(True)} is a data frame and bag {is_frame.index(False)} is "
            "not, so their columns cannot be matched by name. Give all as frames, or all as arrays."
        )
    if sum(np.prod(bag.shape) for bag in bags if issparse(bag)) > MAX_CELLS:
        raise DataError(f"made dense, the bags would pass the limit of {MAX_CELLS:,} values.")
    arrays = [_as_array(bag, position) for position, bag in enumerate(bags)]
    for position, array in enumerate(arrays):
        if array.shape[1] != arrays[0].shape[1]:
            raise DataError(
                f"bag {position} has {array.shape[1]} features, but bag 0 has {arrays[0].shape[1]}."
            )
    return Bags(np.concatenate(arrays), [len(array) for array in arrays])


def has_meaningful_names(bags: Bags) -> bool:
    """Return whether the features have names, other than a mere numbering such as f1, f2, f3."""
    if bags.features is None or bags.n_features == 1:
        return False
    if not (match := re.fullmatch(r"(.*?)(\d{1,9})(\D*)", bags.features[0].name)):
        return True
    prefix, start, suffix = match.groups()
    return any(
        name != f"{prefix}{number:0{len(start)}d}{suffix}"
        for number, name in enumerate(bags.feature_names, int(start))
    )


def _as_array(bag: Any, position: int) -> NDArray[Any]:
    """Return one bag as a 2-D array of floats. `position` is its index, for messages."""
    try:
        array = np.asarray(bag.toarray() if issparse(bag) else tensor_to_array(bag))
        array = array if array.dtype == np.float32 else array.astype(np.float64, copy=False)
    except (TypeError, ValueError) as error:
        raise DataError(f"bag {position} is not an array of numbers: {error}") from error
    if array.ndim != 2:
        raise DataError(
            f"bag {position} has shape {array.shape}, not (instances, features). "
            "For a plain table X, X[:, None] makes bags of one instance."
        )
    return array


def _from_frames(frames: list[pd.DataFrame]) -> Bags:
    """Return the bags of a list of data frames, leaving out any columns of labels or ids."""
    for position, frame in enumerate(frames):
        if unshared := set(frame.columns) ^ set(frames[0].columns):
            raise DataError(f"bags 0 and {position} differ in the columns {quoted_list(unshared)}.")
    table = pd.concat(frames, ignore_index=True).infer_objects()
    if reserved := [name for name in table if str(name).strip().lower() in _RESERVED_NAMES]:
        names = quoted_list(reserved)
        notify(f"left out {names}; to learn from such a column, give it another name.")
        table = table.drop(columns=reserved)
    bag_of_row = np.repeat(np.arange(len(frames)), [len(frame) for frame in frames])
    if ids := [name for name, column in table.items() if _is_id_column(column, bag_of_row)]:
        notify(f"left out {quoted_list(ids)}, as those are ids of the bags or their patients.")
        table = table.drop(columns=ids)
    if table.columns.empty:
        raise DataError("the instances have no features.")
    rows = as_singleton_bags(table)
    return Bags(rows.instances, [len(frame) for frame in frames], rows.features)


def _is_id_column(column: pd.Series, bag_of_row: NDArray[Any]) -> bool:
    """Return whether a column holds text that is constant within a bag, and that few bags share.

    That means at least ten distinct values, and at least about a fifth as many as there are bags.
    """
    if infer_dtype(column) != "string":
        return False
    is_constant = (column.groupby(bag_of_row).nunique() <= 1).all()
    return bool(is_constant and column.nunique() >= max(10, bag_of_row[-1] / 5))


def as_singleton_bags(table: pd.DataFrame) -> Bags:
    """Return a table as bags of one instance each.

    Text becomes categories. Dates and durations become seconds.
    """
    features, columns = [], []
    for name, column in table.items():
        if column.dtype.kind in "Mm":
            is_date = column.dtype.kind == "M"
            origin = pd.Timestamp(0, tz=column.dt.tz) if is_date else pd.Timedelta(0)
            column = (column - origin).dt.total_seconds()
        # A missing value turns a column of booleans or numbers into one of objects.
        if is_numeric_dtype(column) or infer_dtype(column) in _NUMERIC_DTYPES:
            features.append(Feature(str(name)))
            columns.append(column.to_numpy(dtype=float, na_value=np.nan))
        else:
            codes, categories = pd.factorize(column.astype("string"), sort=True)
            features.append(Feature(str(name), tuple(categories)))
            columns.append(np.where(codes < 0, np.nan, codes))
    return Bags(np.column_stack(columns), np.ones(len(table)), features)
