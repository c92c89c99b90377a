"""Notices a hand-made split of one `Bags` that has bags of a group on both sides.

What it notes stays in this process and out of the estimator, so no model file holds a group's id.
"""

import weakref
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from miltool.core.bags import CUT_GROUPS, Bags, Ints
from miltool.core.errors import DataError


class _TrainingPart(NamedTuple):
    whole: "weakref.ref[NDArray[Any]]"
    starts: Ints
    groups: NDArray[Any]


_TRAINING_PARTS: dict[int, _TrainingPart] = {}  # by the estimator's id, while that lives


def note_training_bags(estimator: object, bags: Bags) -> None:
    """Remember which bags of their whole the estimator was last fitted on."""
    forget_training_bags(estimator)
    if bags.groups is not None:
        key = id(estimator)
        _TRAINING_PARTS[key] = _TrainingPart(weakref.ref(bags._array), bags._starts, bags.groups)
        weakref.finalize(estimator, _TRAINING_PARTS.pop, key, None)


def forget_training_bags(estimator: object) -> None:
    _TRAINING_PARTS.pop(id(estimator), None)


def refuse_cut_groups(estimator: object, bags: Bags) -> None:
    """Stop if these are other bags of that whole, and share a group with the training bags."""
    part = _TRAINING_PARTS.get(id(estimator))
    if part is None or bags.groups is None or part.whole() is not bags._array:
        return
    is_test_set = not np.isin(bags._starts, part.starts).any()
    if is_test_set and np.isin(bags.groups, part.groups).any():
        raise DataError(CUT_GROUPS)
