"""Split bags into cross-validation folds that keep each group, such as a patient, on one side.

A *unit* is what must stay together: a group or, without groups, a single bag. The *strata* are what
folds are balanced on: the classes, or whether a bag's event was observed.

A `Task` is classification, regression or survival. Its `strata` gives each bag's stratum, and its
`required_strata` gives a mask for each stratum that every fold needs. Its `stratum_noun` is empty
if folds are not stratified. A *code* is an integer that stands for a class or a category.
"""

import warnings
from collections.abc import Iterator
from typing import Any, ClassVar

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from sklearn import model_selection

from miltool.core.bags import Floats, Ints
from miltool.core.errors import DataError
from miltool.core.tasks import Task, task_of_labels

TrainAndTest = tuple[Ints, Ints]
_STRATA_WEIGHT = 4  # relative to that of the other column, in `balanced_folds`


def shuffled_folds(
    task: Task, y: NDArray[Any], groups: NDArray[Any] | None, n_folds: int, seed: int
) -> list[TrainAndTest]:
    """Return the (train, test) indices of scikit-learn's shuffled folds, less any empty ones.

    They are stratified if the task has strata.
    """
    ungrouped, grouped = model_selection.KFold, model_selection.GroupKFold
    if task.stratum_noun:
        ungrouped, grouped = model_selection.StratifiedKFold, model_selection.StratifiedGroupKFold
    splitter = (ungrouped if groups is None else grouped)(n_folds, shuffle=True, random_state=seed)
    with warnings.catch_warnings():
        if not task.has_classes:  # then a fold need not have every stratum
            warnings.filterwarnings("ignore", "The least populated class")
        return [split for split in splitter.split(y, task.strata(y), groups) if len(split[1])]


def rarest_stratum(task: Task, y: NDArray[Any], groups: NDArray[Any] | None) -> tuple[int, int]:
    """Return the number of units in the smallest required stratum, and that stratum's index."""
    units = np.arange(len(y)) if groups is None else groups
    n_units = [len(np.unique(units[mask])) for mask in task.required_strata(y)]
    return min(n_units), int(np.argmin(n_units))


def balanced_folds(
    strata: Ints, column: Ints, groups: NDArray[Any] | None, n_folds: int, seed: int
) -> list[TrainAndTest]:
    """Return (train, test) indices that are balanced on the strata and on a column of codes.

    scikit-learn's splitters take only one label. If that label is the pair of a stratum and a code,
    they leave the strata uneven. With groups, the categories for `_assign_greedily` are 0 for all
    bags, then one for each stratum, and then one for each code.
    """
    pair_codes = strata * (column.max() + 1) + column
    fold = round_robin_folds(None, pair_codes, n_folds, seed)
    if groups is not None:
        categories = np.column_stack([np.zeros_like(strata), 1 + strata, 2 + strata.max() + column])
        weights = 1 / np.bincount(categories.ravel()).clip(min=1)
        weights[1 : 2 + strata.max()] *= _STRATA_WEIGHT
        units = _shuffled_units(groups, seed)
        units.sort(key=lambda bags: (-len(bags), pair_codes[bags[0]]))
        fold = _assign_greedily(units, categories, weights, n_folds)
    return splits_from_folds(fold)


def multilabel_folds(columns: Ints, groups: NDArray[Any] | None, n_folds: int, seed: int) -> Ints:
    """Return each bag's fold, balanced on several columns of codes at once, the rarest first.

    `columns` has the shape (n_bags, n_columns). The method follows Sechidis, Tsoumakas and
    Vlahavas, "On the stratification of multi-label data", 2011.
    """
    codes = columns - columns.min(axis=0)
    n_codes = codes.max(axis=0) + 1
    first_category = 1 + np.cumsum(n_codes) - n_codes  # of each column
    categories = np.column_stack([np.zeros(len(codes), int), codes + first_category])
    weights = 1 / np.bincount(categories.ravel()).clip(min=1)
    units = _shuffled_units(np.arange(len(codes)) if groups is None else groups, seed)
    units.sort(key=lambda bags: (-weights[categories[bags]].max(), -len(bags)))
    return _assign_greedily(units, categories, weights**2, n_folds)


def splits_from_folds(fold: Ints) -> list[TrainAndTest]:
    """Return the (train, test) indices of each fold, given the fold of each bag."""
    return [(np.flatnonzero(fold != n), np.flatnonzero(fold == n)) for n in np.unique(fold)]


def _shuffled_units(groups: NDArray[Any], seed: int) -> list[Ints]:
    """Return the indices of each group's bags, with the groups in a random order."""
    units: list[Any] = list(pd.Series(groups).groupby(groups).indices.values())
    return [units[index] for index in np.random.default_rng(seed).permutation(len(units))]


def _assign_greedily(units: list[Ints], categories: Ints, weights: Floats, n_folds: int) -> Ints:
    """Return each bag's fold, giving each unit to the fold that has the least of its categories.

    `categories` has a row for each bag, with the index of each category that it belongs to. All
    bags belong to category 0, which balances the folds' sizes. `weights` are by category.
    """
    fold, counts = np.empty(len(categories), np.intp), np.zeros((n_folds, len(weights)))
    for bags in units:
        unit_categories = categories[bags].ravel()
        fold[bags] = best = (counts[:, unit_categories] @ weights[unit_categories]).argmin()
        np.add.at(counts[best], unit_categories, 1)
    return fold


def inner_folds(
    task: Task, y: NDArray[Any], groups: NDArray[Any] | None, n_folds: int, seed: int = 0
) -> list[TrainAndTest]:
    """Return (train, test) indices within the training bags, for tuning or calibration.

    There are fewer than `n_folds` if a class is small, and no training part lacks a class. The
    task's `required_bags_phrase` is " with an event" for survival, and otherwise empty.
    """
    needed, (n_rarest, _) = task.required_strata(y), rarest_stratum(task, y, groups)
    if n_rarest < 2:
        subject = "a class has" if task.has_classes else "there is"
        unit = ("bag" if groups is None else "group") + task.required_bags_phrase
        raise DataError(f"{subject} only one training {unit}, too few for inner folds.")
    splits = shuffled_folds(task, y, groups, min(n_folds, n_rarest), seed)
    return [split for split in splits if all(mask[split[0]].any() for mask in needed)]


def round_robin_folds(
    groups: NDArray[Any] | None, y: NDArray[Any], n_folds: int, seed: int | None = None
) -> Ints:
    """Return each row's fold, dealing the units out in turn like cards, in the order of y.

    A group counts as its first row's y, and a `seed` shuffles units of equal y. Unlike
    scikit-learn's splitters this never raises, however few the rows. A single group is ignored.
    """
    has_groups = groups is not None and len(np.unique(groups)) > 1
    units = np.asarray(groups) if has_groups else np.arange(len(y))
    _, first_rows, unit_of_row = np.unique(units, return_index=True, return_inverse=True)
    tie_breakers = [] if seed is None else [np.random.default_rng(seed).random(len(first_rows))]
    ranks = np.unique(y[first_rows], return_inverse=True)[1]
    return (np.argsort(np.lexsort([*tie_breakers, ranks])) % n_folds)[unit_of_row]


class BagFolds(model_selection.BaseCrossValidator):
    """A scikit-learn cross-validation splitter that keeps related bags in the same fold.

    Related bags, such as one patient's slides, have the same value in `Bags.groups`. scikit-learn's
    own splitters do not read that attribute, so pass this splitter as `cv`. The folds are shuffled
    and stratified by class. For survival, they are stratified by whether the event was observed.

    Parameters
    ----------
    n_splits : int, default=5
        The number of folds.
    random_state : int, default=0
        The seed of the shuffle.

    Examples
    --------
    >>> import miltool
    >>> import numpy as np
    >>> patients = np.repeat(["a", "b", "c", "d"], 2)
    >>> bags = miltool.Bags(np.arange(8.0)[:, None], sizes=[1] * 8, groups=patients)
    >>> for train, test in miltool.BagFolds(2).split(bags, [0, 0, 0, 0, 1, 1, 1, 1]):
    ...     print(len(test), set(patients[train]) & set(patients[test]))
    4 set()
    4 set()
    """

    __metadata_request__split: ClassVar[dict[str, bool]] = {"groups": True}  # for metadata routing

    def __init__(self, n_splits: int = 5, random_state: int = 0) -> None:
        self.n_splits = n_splits
        self.random_state = random_state

    def split(
        self, X: Any, y: ArrayLike, groups: ArrayLike | None = None
    ) -> Iterator[TrainAndTest]:
        """Generate the indices of each fold's training and test bags.

        Parameters
        ----------
        X : Bags or list of n_bags arrays
        y : array-like of shape (n_bags,)
            The labels, the targets, or a structured array of events and times.
        groups : array-like of shape (n_bags,), default=None
            The group of each bag. By default, `X.groups` is used if `X` has groups.

        Returns
        -------
        iterator of (train, test)
        """
        labels = np.asarray(y)
        task = task_of_labels(labels, by_fractions=True)  # y with fractions means regression
        _, codes = (  # the classes are not needed; a y with fields holds survival records
            task.encode_outcome(labels) if labels.dtype.names else np.unique(y, return_inverse=True)
        )
        units = getattr(X, "groups", None) if groups is None else np.asarray(groups)
        return iter(shuffled_folds(task, codes, units, self.n_splits, self.random_state))

    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None) -> int:
        """Return the number of folds.

        Parameters
        ----------
        X, y, groups : default=None
            The same arguments as for `split`. If `y` is given, folds that would be empty are not
            counted.

        Returns
        -------
        int
        """
        return self.n_splits if y is None else len(list(self.split(X, y, groups)))

    def __repr__(self) -> str:
        return f"BagFolds({self.n_splits}, random_state={self.random_state})"
