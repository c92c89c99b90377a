"""Find out whether a fitted method, built in or the user's own, contains its training data.

Users are told if it does, since the model is then as sensitive as the data. This module inspects
the *parts* that a model file would hold: all the arrays, collections and objects that a `Packer`
meets as it serialises the estimator. It looks for `Bags`, for the rows that SVMs and nearest
neighbours keep, and for any array with a row that is a training instance or a bag's mean, whether
raw, standardised or scaled to [0, 1].
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.spatial import KDTree

from miltool.core.bags import Bags, Floats
from miltool.datasets.copies import log_chance_of_equal_rows
from miltool.models.storage.allowlist import DisallowedTypeError
from miltool.models.storage.packing import Packer
from miltool.numeric.microaggregation import MIN_GROUPS_AVERAGED

_MAX_ROWS_PER_ARRAY = 200
_N_PROJECTIONS = 8
_MAX_CHANCE_OF_COINCIDENCE = 0.05
_TOLERANCE = 1e-5  # in a feature's standard deviations; float32 meets it


def holds_training_data(estimator: Any, bags: Bags | None = None) -> bool:
    """Return whether the fitted estimator keeps training instances or the vectors of bags.

    Without the training `bags`, only the types and attribute names of its parts are looked at.
    A part's `prototypes` do not count if its `is_averaged` says that each is an average of several
    bags. `estimator.cleaner_` preprocesses the bags as the fit did, and `bags.loaded()` reads
    them into memory.
    """
    packer = Packer()
    try:
        packer.pack(estimator)
    except DisallowedTypeError:  # saving will refuse it, with the reason
        return False
    parts = packer.packed_values()
    states = map(_attributes, parts)
    averaged_ids = {id(state.get("prototypes")) for state in states if state.get("is_averaged")}
    if any(_stores_rows(part) for part in parts if id(part) not in averaged_ids):
        return True
    if bags is None:
        return False
    if bags.is_large:  # on disk, so a sample of the instances is searched for
        sample = bags.sample()
        bags = Bags(sample, [len(sample)], bags.features)
    arrays = [part for part in parts if isinstance(part, np.ndarray) and part.dtype.kind == "f"]
    return _contain_training_rows(arrays, estimator.cleaner_.clean(bags.loaded()))


def _stores_rows(part: Any) -> bool:
    """Return whether the part is `Bags`, or a learner with support vectors or neighbours.

    One row does not count: a linear SVM may keep its plane's normal as its only support vector.
    """
    attributes = _attributes(part)
    rows: Any = attributes.get("support_vectors_", attributes.get("_fit_X"))
    return isinstance(part, Bags) or (np.ndim(rows) == 2 and np.shape(rows)[0] > 1)


def _attributes(part: Any) -> dict[str, Any]:
    return {} if isinstance(part, type) else getattr(part, "__dict__", {})


def _contain_training_rows(arrays: list[NDArray[Any]], bags: Bags) -> bool:
    """Return whether a row of an array equals an instance or a bag's mean, in some scaling.

    Rows are compared by a few random projections, which is quick for any number of features. A row
    that equals `MIN_GROUPS_AVERAGED` or more instances or means identifies nobody, and does not
    count. `log_chance_of_equal_rows` estimates the log probability that two instances are equal by
    coincidence, and `bags.mean` averages values within each bag.
    """
    X = bags.instances
    varying = np.flatnonzero(np.ptp(X, axis=0) > 1e-12 * np.abs(X[0]))  # beyond rounding noise
    rows = np.vstack([np.empty((0, len(varying))), *_sample_rows(arrays, varying, bags.n_features)])
    rows = rows[np.isfinite(rows).all(axis=1)]
    if len(varying) < 2 or not len(rows := rows[np.ptp(rows, axis=1) > 0]):
        return False
    log_chance = log_chance_of_equal_rows(bags) + np.log(len(rows) * len(X))  # of any equal pair
    if log_chance > np.log(_MAX_CHANCE_OF_COINCIDENCE):
        return False  # with a few coarse features, an average may well equal an instance
    mean, std = X.mean(axis=0)[varying], X.std(axis=0)[varying]
    minimum, span = X.min(axis=0)[varying], np.ptp(X, axis=0)[varying]
    unscaled = np.vstack([rows, mean + std * rows, minimum + span * rows])
    projection = np.zeros((bags.n_features, _N_PROJECTIONS))
    projection[varying] = np.random.default_rng(0).normal(size=(len(varying), _N_PROJECTIONS))
    projection[varying] /= std[:, None] * np.sqrt(len(varying))
    points = X @ projection
    if len(bags) > 1:
        points = np.vstack([points, bags.mean(points)[bags.sizes > 1]])
    tree = KDTree(_make_finite(unscaled @ projection[varying]))
    distances, nearest = tree.query(_make_finite(points), distance_upper_bound=_TOLERANCE)
    n_matches = np.unique(nearest[np.isfinite(distances)], return_counts=True)[1]
    return bool((n_matches < MIN_GROUPS_AVERAGED).any())


def _make_finite(points: Floats) -> Floats:
    return np.nan_to_num(points).clip(-1e100, 1e100)  # so that squared distances do not overflow


def _sample_rows(arrays: list[NDArray[Any]], varying: Any, n_features: int) -> Iterator[Floats]:
    """Yield some rows, in the `varying` features, of each array that could hold instances.

    Such an array has a column for each feature, or for each of `varying`, the indices of the
    features that are not constant.
    """
    for array in arrays:
        if array.ndim and array.size and array.shape[-1] in (n_features, len(varying)):
            rows = array.reshape(-1, array.shape[-1])
            rows = rows[:: 1 + len(rows) // _MAX_ROWS_PER_ARRAY]
            yield rows[:, varying] if rows.shape[1] == n_features else rows
