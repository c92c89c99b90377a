"""Folds of bags that keep groups whole. Whole numbers in y are classes, and floats a target."""

from collections.abc import Iterator
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.model_selection import (
    BaseCrossValidator,
    GroupKFold,
    KFold,
    StratifiedGroupKFold,
    StratifiedKFold,
)

from miltool.core.bags import Ints
from miltool.core.errors import DataError
from miltool.core.labels import is_target

TrainAndTest = tuple[Ints, Ints]


def is_numeric(y: NDArray[Any]) -> bool:
    return y.dtype.kind == "f"


def shuffled_folds(
    y: NDArray[Any], groups: NDArray[Any] | None, folds: int, seed: int
) -> list[TrainAndTest]:
    """(train, test) indices, stratified if there are classes."""
    plain, grouped = (
        (KFold, GroupKFold) if is_numeric(y) else (StratifiedKFold, StratifiedGroupKFold)
    )
    splitter = (plain if groups is None else grouped)(folds, shuffle=True, random_state=seed)
    return [(train, test) for train, test in splitter.split(y, y, groups) if len(test)]


def inner_folds(
    groups: NDArray[Any] | None, y: NDArray[Any], folds: int, seed: int = 0
) -> list[TrainAndTest]:
    """Folds inside the training bags: fewer if a class is small, and none that lacks a class."""
    units = np.arange(len(y)) if groups is None else groups
    strata = np.zeros(len(y)) if is_numeric(y) else y
    classes = np.unique(strata)
    rarest = min(len(np.unique(units[strata == code])) for code in classes)
    if rarest < 2:
        whose = "there is" if is_numeric(y) else "a class has"
        unit = "bag" if groups is None else "group"
        raise DataError(f"{whose} only one training {unit}, too few for inner folds.")
    pairs = shuffled_folds(y, groups, min(folds, rarest), seed)
    return [pair for pair in pairs if len(np.unique(strata[pair[0]])) == len(classes)]


def dealt_folds(
    groups: NDArray[Any] | None, y: NDArray[Any], folds: int, seed: int | None = None
) -> Ints:
    """Each row's fold, with groups dealt out in the order of y. This never refuses."""
    has_groups = groups is not None and len(np.unique(groups)) > 1
    units = np.asarray(groups) if has_groups else np.arange(len(y))
    _, firsts, members = np.unique(units, return_index=True, return_inverse=True)
    among_equals = [] if seed is None else [np.random.default_rng(seed).random(len(firsts))]
    return (np.argsort(np.lexsort([*among_equals, y[firsts]])) % folds)[members]


class BagFolds(BaseCrossValidator):
    """A splitter for scikit-learn's tools that keeps the groups of `Bags` whole.

    Pass it as `cv`. Classes are stratified.

    Parameters
    ----------
    n_splits : int
    random_state : int
    """

    __metadata_request__split: ClassVar[dict[str, bool]] = {"groups": True}

    def __init__(self, n_splits: int = 5, random_state: int = 0) -> None:
        self.n_splits = n_splits
        self.random_state = random_state

    def split(
        self, X: Any, y: ArrayLike, groups: ArrayLike | None = None
    ) -> Iterator[TrainAndTest]:
        """The (train, test) indices of each fold."""
        labels = np.asarray(y)
        codes = np.unique(labels, return_inverse=True)[1]
        coded = labels.astype(float) if is_target(labels) else codes
        units = getattr(X, "groups", None) if groups is None else np.asarray(groups)
        return iter(shuffled_folds(coded, units, self.n_splits, self.random_state))

    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None) -> int:
        """The number of folds."""
        return self.n_splits if y is None else len(list(self.split(X, y, groups)))

    def __repr__(self) -> str:
        return f"BagFolds({self.n_splits}, random_state={self.random_state})"
