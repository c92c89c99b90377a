"""Folds of bags that keep groups whole."""

import warnings
from collections.abc import Iterator
from typing import Any, ClassVar

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from sklearn.model_selection import (
    BaseCrossValidator,
    GroupKFold,
    KFold,
    StratifiedGroupKFold,
    StratifiedKFold,
)

from miltool.core.bags import Floats, Ints
from miltool.core.errors import DataError
from miltool.core.tasks import Task, task_of_labels

TrainAndTest = tuple[Ints, Ints]
_STRATA_COUNT = 4  # times as much as the other column, in `balanced_folds`


def shuffled_folds(
    task: Task, y: NDArray[Any], groups: NDArray[Any] | None, folds: int, seed: int
) -> list[TrainAndTest]:
    """(train, test) indices."""
    plain, grouped = (
        (StratifiedKFold, StratifiedGroupKFold) if task.stratum else (KFold, GroupKFold)
    )
    splitter = (plain if groups is None else grouped)(folds, shuffle=True, random_state=seed)
    with warnings.catch_warnings():
        if not task.has_classes:  # then a fold need not have every stratum
            warnings.filterwarnings("ignore", "The least populated class")
        return [pair for pair in splitter.split(y, task.strata(y), groups) if len(pair[1])]


def scarcest(task: Task, y: NDArray[Any], groups: NDArray[Any] | None) -> tuple[int, int]:
    """Of the kinds that every fold needs, the fewest bags or groups, and that kind's place."""
    units = np.arange(len(y)) if groups is None else groups
    return min((len(np.unique(units[kind])), at) for at, kind in enumerate(task.needed(y)))


def balanced_folds(
    strata: Ints, kinds: Ints, groups: NDArray[Any] | None, folds: int, seed: int
) -> list[TrainAndTest]:
    """As `shuffled_folds`, balanced on the `kinds` as well. scikit-learn's splitters take one
    label, and given each pair of stratum and kind as that, they leave the strata uneven."""
    pairs = strata * (kinds.max() + 1) + kinds
    fold = dealt_folds(None, pairs, folds, seed)
    if groups is not None:
        marks = np.column_stack([0 * strata, 1 + strata, 2 + strata.max() + kinds])
        weights = 1 / np.bincount(marks.ravel()).clip(min=1)
        weights[1 : 2 + strata.max()] *= _STRATA_COUNT
        units = sorted(_shuffled_units(groups, seed), key=lambda bags: (-len(bags), pairs[bags[0]]))
        fold = _spread_evenly(units, marks, weights, folds)
    return pairs_of(fold)


def joint_folds(columns: Ints, groups: NDArray[Any] | None, folds: int, seed: int) -> Ints:
    """Each bag's fold, balanced on several columns of codes at once, the rarest codes first.

    After Sechidis, Tsoumakas and Vlahavas, "On the stratification of multi-label data", 2011.
    """
    codes = columns - columns.min(axis=0)
    counts = codes.max(axis=0) + 1
    marks = np.column_stack([np.zeros(len(codes), int), 1 + codes + np.cumsum(counts) - counts])
    weights = 1 / np.bincount(marks.ravel()).clip(min=1)
    units = _shuffled_units(np.arange(len(codes)) if groups is None else groups, seed)
    units.sort(key=lambda bags: (-weights[marks[bags]].max(), -len(bags)))
    return _spread_evenly(units, marks, weights**2, folds)


def pairs_of(fold: Ints) -> list[TrainAndTest]:
    return [(np.flatnonzero(fold != n), np.flatnonzero(fold == n)) for n in np.unique(fold)]


def _shuffled_units(groups: NDArray[Any], seed: int) -> list[Ints]:
    units: list[Any] = list(pd.Series(groups).groupby(groups).indices.values())
    return [units[at] for at in np.random.default_rng(seed).permutation(len(units))]


def _spread_evenly(units: list[Ints], marks: Ints, weights: Floats, folds: int) -> Ints:
    """Each bag's fold. The units go in turn to the fold that has least of their bags' marks."""
    fold, held = np.empty(len(marks), np.intp), np.zeros((folds, len(weights)))
    for bags in units:
        own = marks[bags].ravel()
        fold[bags] = best = (held[:, own] @ weights[own]).argmin()
        np.add.at(held[best], own, 1)
    return fold


def inner_folds(
    task: Task, y: NDArray[Any], groups: NDArray[Any] | None, folds: int, seed: int = 0
) -> list[TrainAndTest]:
    """Folds inside the training bags: fewer if a class is small, and none that lacks a class."""
    needed, (rarest, _) = task.needed(y), scarcest(task, y, groups)
    if rarest < 2:
        whose = "a class has" if task.has_classes else "there is"
        unit = ("bag" if groups is None else "group") + task.needed_ones
        raise DataError(f"{whose} only one training {unit}, too few for inner folds.")
    pairs = shuffled_folds(task, y, groups, min(folds, rarest), seed)
    return [pair for pair in pairs if all(kind[pair[0]].any() for kind in needed)]


def dealt_folds(
    groups: NDArray[Any] | None, y: NDArray[Any], folds: int, seed: int | None = None
) -> Ints:
    """Each row's fold, with groups dealt out in the order of y. This never refuses."""
    has_groups = groups is not None and len(np.unique(groups)) > 1
    units = np.asarray(groups) if has_groups else np.arange(len(y))
    _, firsts, members = np.unique(units, return_index=True, return_inverse=True)
    among_equals = [] if seed is None else [np.random.default_rng(seed).random(len(firsts))]
    ranks = np.unique(y[firsts], return_inverse=True)[1]
    return (np.argsort(np.lexsort([*among_equals, ranks])) % folds)[members]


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
        task = task_of_labels(labels := np.asarray(y), by_fractions=True)
        _, codes = task.checked(labels) if labels.dtype.names else np.unique(y, return_inverse=True)
        units = getattr(X, "groups", None) if groups is None else np.asarray(groups)
        return iter(shuffled_folds(task, codes, units, self.n_splits, self.random_state))

    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None) -> int:
        """The number of folds."""
        return self.n_splits if y is None else len(list(self.split(X, y, groups)))

    def __repr__(self) -> str:
        return f"BagFolds({self.n_splits}, random_state={self.random_state})"
