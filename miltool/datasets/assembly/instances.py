"""What belongs to single instances and is no feature. The columns are in the bags' order."""

import re
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from miltool.core.bags import Floats
from miltool.core.errors import DataError, flag, listing, warn
from miltool.core.labels import evident_positive
from miltool.datasets.assembly.classes import find_class, row_labels
from miltool.datasets.dataset import Dataset
from miltool.datasets.formats.table import Column, spell_number

_PLAIN_NUMBER = re.compile(r"-?(0|[1-9]\d{0,17})(\.\d+)?(e[-+]\d+)?")  # 007 is a name
_YES, _NO = ("1", "true", "yes"), ("0", "-1", "false", "no")


def instance_truth(column: Column, dataset: Dataset) -> Floats:
    """1 for an instance of the positive class, 0 for another, and NaN if unknown."""
    if len(dataset.classes) > 2:
        choices = listing(dataset.classes)
        raise DataError(f"{flag('instance_truth')} needs {flag('positive')}, one of {choices}.")
    codes, values = row_labels(column)
    in_negative_bags = pd.unique(codes[dataset.bags.spread(dataset.codes) == 0])
    suspects = [code for code in range(len(values)) if code not in in_negative_bags]
    positive = _positive_value(column, values, dataset.classes, suspects)
    if dataset.classes and set(dataset.bags.spread(dataset.codes)[codes == positive]) == {0}:
        warn(
            f"every instance that '{column.name}' calls positive is in a '{dataset.classes[0]}' "
            f"bag, but the positive class is '{dataset.classes[-1]}'. Check {flag('positive')}."
        )
    return np.where(codes < 0, np.nan, codes == positive)


def kept_frame(columns: list[Column], typed: bool) -> pd.DataFrame | None:
    """Text stays as written. If `typed`, it becomes numbers where those spell it alike."""
    if not columns:
        return None
    return pd.DataFrame({c.name: _as_written(c, typed) for c in columns})


def _positive_value(
    column: Column, values: tuple[str, ...], classes: tuple[str, ...], suspects: list[int]
) -> int | None:
    """Going by the bags' own class names, then by the values' meaning, then by where they occur."""
    if len(classes) == 2 and (named := find_class(classes[1], values)) is not None:
        if len(values) > 2 and classes[0] != f"not {classes[1]}":
            others = listing(values[:named] + values[named + 1 :])
            warn(f"in '{column.name}', {others} all count as negative; leave unknown ones empty.")
        return named
    if len(values) == 2 and (evident := evident_positive(*values)) is not None:
        return evident
    if all(value.lower() in _NO or (value,) == classes[:1] for value in values):
        return None
    if len(suspects) == 1 and (len(values) > 1 or values[0].lower() in _YES):
        return suspects[0]
    raise DataError(
        f"it is not evident which of {listing(values)} in '{column.name}' is positive. Write the "
        "instances' labels as the bags' are written, or as 1 and 0, and leave unknown ones empty."
    )


def _as_written(column: Column, typed: bool) -> Any:
    codes, values = column.coded(missing=[""])
    if column.is_text and not typed:  # a subset of the bags then still knows all the values
        return pd.Categorical.from_codes(codes, values)
    spelled = [value.replace(column.decimal, ".") for value in values]
    if all(map(_PLAIN_NUMBER.fullmatch, spelled)):
        numbers = np.array(spelled, dtype=float if set(".e") & set("".join(spelled)) else np.int64)
        stored = numbers.astype(float) if -1 in codes else numbers  # a gap takes floats
        if not column.is_text or _spell_alike(stored, spelled):
            return pd.api.extensions.take(numbers, codes, allow_fill=True)
    return pd.api.extensions.take(np.array(values, dtype=object), codes, allow_fill=True)


def _spell_alike(numbers: NDArray[Any], texts: list[str]) -> bool:
    """Whole numbers may be written as 1 or as 1.0, if all are written the same way."""
    return any(list(map(spell, numbers.tolist())) == texts for spell in (repr, spell_number))
