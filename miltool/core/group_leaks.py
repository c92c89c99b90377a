"""Refuse a split of `Bags` that has bags of one group, such as a patient, on both sides.

miltool's own folds keep groups whole, but scikit-learn's splitters and a user's slices ignore
groups. There are two guards, since each sees splits that the other cannot:

- `check_subset_pair` watches scikit-learn index a `Bags`. It catches `train_test_split`, where no
  estimator takes part, and it stops `cross_val_score`, which would turn an error at prediction into
  a score of NaN.
- `note_training_bags` and `check_test_bags` watch an estimator's `fit` and predictions. They catch
  `fit(bags[:n])` followed by `predict(bags[n:])`, where the indexing alone proves nothing.

The guards keep their notes outside the estimator, so that no model file holds a group's id.
`_TRAINING_BAGS` has, by the `id` of each live estimator, a weak reference to the `storage` of its
training bags, and their `storage_starts` and `groups`.

`bags` is always a `Bags`, which is not imported here because it imports this module. Subsets of one
`Bags` share its array of instances, `storage`, and `storage_starts` has the row at which each bag
begins there. `last_indexed` is the mask of the bags that were last selected, or None.
"""

import weakref
from typing import Any

import numpy as np
from numpy.typing import NDArray

from miltool.core.errors import DataError

_MESSAGE = (
    "this split has bags of one group on both sides, which would make the scores too good. "
    "scikit-learn's splitters do not read Bags.groups; pass cv=miltool.BagFolds(), or take "
    "`train, test = next(miltool.BagFolds(5).split(bags, y))`. If the bags of a group are "
    "unrelated, set bags.groups = None before you split them."
)
_TRAINING_BAGS: dict[int, tuple[weakref.ref[Any], NDArray[Any], NDArray[Any]]] = {}


def check_subset_pair(bags: Any, indices: Any) -> None:
    """Raise if these indices and the last ones are disjoint, and yet share a group.

    scikit-learn takes a split's two parts one after the other. One part alone may cut a group
    without harm, as the training bags of a learning curve do.
    """
    if bags.groups is None or not np.ndim(indices):
        return
    mask = np.zeros(len(bags), dtype=bool)
    mask[indices] = True
    previous, bags.last_indexed = bags.last_indexed, mask
    if previous is not None and not (previous & mask).any():
        bags.last_indexed = None
        if np.isin(bags.groups[mask], bags.groups[previous]).any():
            raise DataError(_MESSAGE)


def note_training_bags(estimator: object, bags: Any) -> None:
    """Remember which bags the estimator was last fitted on, for as long as it lives."""
    forget_training_bags(estimator)
    if bags.groups is not None:
        _TRAINING_BAGS[id(estimator)] = weakref.ref(bags.storage), bags.storage_starts, bags.groups
        weakref.finalize(estimator, _TRAINING_BAGS.pop, id(estimator), None)


def forget_training_bags(estimator: object) -> None:
    """Let the estimator predict any bags, without `check_test_bags` objecting."""
    _TRAINING_BAGS.pop(id(estimator), None)


def check_test_bags(estimator: object, bags: Any) -> None:
    """Raise if these are new bags from the training bags' storage, yet share a group with them."""
    if bags.groups is not None and id(estimator) in _TRAINING_BAGS:
        storage, starts, groups = _TRAINING_BAGS[id(estimator)]
        is_test_set = storage() is bags.storage and not np.isin(bags.storage_starts, starts).any()
        if is_test_set and np.isin(bags.groups, groups).any():
            raise DataError(_MESSAGE)
