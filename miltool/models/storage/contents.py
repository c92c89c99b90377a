"""Finds out whether a fitted method, a user's too, is made of its training data.

It looks at what a model file would hold: bags, the rows that learners keep, and any array with a
row that is a training instance or a bag's mean, as it is or in a usual scaling.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.spatial import KDTree

from miltool.core.bags import Bags, Floats
from miltool.datasets.copies import log_chance_of_equal_rows
from miltool.models.storage.packing import Packer
from miltool.models.storage.trust import UntrustedError
from miltool.numeric.averaging import OWNERS_AVERAGED

_MOST_ROWS = 200  # of an array, that are looked for
_MIXTURES = 8
_BY_CHANCE = 0.05
_COMMON = OWNERS_AVERAGED  # a row that so many instances have tells of nobody
_TOLERANCE = 1e-5  # in a feature's deviations; float32 meets it


def holds_training_data(estimator: Any, bags: Bags | None = None) -> bool:
    """Without the training `bags`, it goes by the kinds of the estimator's parts alone."""
    packer = Packer()
    try:
        packer.pack(estimator)
    except UntrustedError:  # saving will refuse it, with the reason
        return False
    parts = packer.parts()
    averages = {
        id(_state(one).get("prototypes")) for one in parts if _state(one).get("is_averaged")
    }
    if any(_keeps_rows(part) for part in parts if id(part) not in averages):
        return True
    if bags is None:
        return False
    arrays = [one for one in parts if isinstance(one, np.ndarray) and one.dtype.kind == "f"]
    return _has_rows_of(arrays, estimator.cleaner_.clean(_in_memory(bags)))


def _keeps_rows(part: Any) -> bool:
    """A linear machine may keep the one normal of its plane as its only support vector."""
    if isinstance(part, Bags):
        return True
    state = _state(part)
    rows = state.get("support_vectors_", state.get("_fit_X"))
    return np.ndim(rows) == 2 and np.shape(rows)[0] > 1  # type: ignore[arg-type]


def _state(part: Any) -> dict[str, Any]:
    return {} if isinstance(part, type) else getattr(part, "__dict__", {})


def _in_memory(bags: Bags) -> Bags:
    if not bags.is_large:
        return bags.loaded()
    sample = bags.sample()
    return Bags(sample, [len(sample)], bags.features)


def _has_rows_of(arrays: list[NDArray[Any]], bags: Bags) -> bool:
    instances = bags.instances
    varying = np.flatnonzero(np.ptp(instances, axis=0) > 1e-12 * np.abs(instances[0]))
    kept = np.vstack([np.empty((0, len(varying))), *_rows_in(arrays, varying, bags.n_features)])
    kept = kept[np.isfinite(kept).all(axis=1)]
    if len(varying) < 2 or not len(kept := kept[np.ptp(kept, axis=1) > 0]):
        return False
    if log_chance_of_equal_rows(bags) + np.log(len(kept) * len(instances)) > np.log(_BY_CHANCE):
        return False  # with a few coarse features, an average may well equal an instance
    centre, spread = instances.mean(axis=0)[varying], instances.std(axis=0)[varying]
    low, span = instances.min(axis=0)[varying], np.ptp(instances, axis=0)[varying]
    unscaled = np.vstack([kept, centre + spread * kept, low + span * kept])
    # Rows are compared by a few mixtures of their columns, which is quick for any width.
    mixture = np.zeros((bags.n_features, _MIXTURES))
    mixture[varying] = np.random.default_rng(0).normal(size=(len(varying), _MIXTURES))
    mixture[varying] /= spread[:, None] * np.sqrt(len(varying))
    points = instances @ mixture
    if len(bags) > 1:
        points = np.vstack([points, bags.mean(points)[bags.sizes > 1]])
    tree = KDTree(_bounded(unscaled @ mixture[varying]))
    distances, found = tree.query(_bounded(points), distance_upper_bound=_TOLERANCE)
    counts = np.unique(found[np.isfinite(distances)], return_counts=True)[1]
    return bool((counts < _COMMON).any())


def _bounded(points: Floats) -> Floats:
    return np.nan_to_num(points).clip(-1e100, 1e100)


def _rows_in(arrays: list[NDArray[Any]], varying: Any, n_features: int) -> Iterator[Floats]:
    """Some rows of each array that has a column for each feature, or for each that varies."""
    for array in arrays:
        if array.ndim and array.size and array.shape[-1] in (n_features, len(varying)):
            rows = array.reshape(-1, array.shape[-1])
            rows = rows[:: 1 + len(rows) // _MOST_ROWS]
            yield rows[:, varying] if rows.shape[1] == n_features else rows
