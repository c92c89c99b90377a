"""A data set as the readers return it."""

from __future__ import annotations

from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from miltool.core.bags import Bags, Floats, Ints, rows_of
from miltool.core.errors import DataError, flag, listing, warn
from miltool.core.labels import Label, evident_positive
from miltool.core.outliers import UsualRange
from miltool.core.tasks import CLASSIFICATION, REGRESSION, Task
from miltool.datasets.bag_columns import UNKNOWN, BagColumns
from miltool.datasets.copies import copy_links

UNLABELLED = -1


@dataclass(frozen=True)
class Grouping:
    """`ids` has each bag's patient or the like from this `column`, or '', even if no two bags
    share one. So many more groups were joined to others, as they hold copies."""

    ids: tuple[str, ...] = ()
    column: str = ""
    n_copies: int = 0


@dataclass(frozen=True, eq=False)
class Dataset:
    """Bags with their ids and labels, in the order in which the file first shows them.

    Attributes
    ----------
    name : str
    bags : Bags
        The instances, the features, and the bags' groups and covariates.
    ids : tuple of n_bags str
    classes : tuple of int, bool or str
        The distinct labels, in the type that `labels` has. Of two, the negative one comes first.
    codes : array of shape (n_bags,)
        Each bag's index into `classes`, or -1 if it has no label.
    weights : array of shape (n_bags,), optional
        The file's bag weights. They are kept for `convert`; training ignores them.
    folds : tuple of n_bags str, optional
        Each bag's test fold, if a column gives it.
    roles : dict
        The names of the "bag", "label", "target", "time", "event", "instance_truth" and "group"
        columns, where a header gave them.
    looks_like_regression : bool
        Whether the labels look like measurements and not classes, which `labelled` refuses.
    targets : array of shape (n_bags,), optional
        The numbers to predict, NaN where unknown. With these there are no classes. For survival
        they are records of "event" and "time", and the time is NaN if either is unknown.
    instance_truth : array of shape (n_instances,), optional
        1 for an instance of the positive class, 0 for another, NaN if unknown. For scoring only.
    kept : DataFrame, optional
        The columns that `keep` named, with a row for each instance.
    positions : array of shape (n_instances,), optional
        If `max_instances` left some out, each instance's place in its whole bag, from 0.
    rest : tuple of str
        If `positive` set one class against the others, the labels that the negative class joins.
        For survival, the values that stood for a censored time.
    left_out : dict
        By name, why each column that has no role is no feature either.
    """

    name: str
    bags: Bags
    ids: tuple[str, ...]
    classes: tuple[Label, ...]
    codes: Ints
    weights: Floats | None = None
    folds: tuple[str, ...] | None = None
    roles: dict[str, str] = field(default_factory=dict)
    looks_like_regression: bool = False
    targets: Floats | None = None
    instance_truth: Floats | None = None
    kept: pd.DataFrame | None = None
    positions: Ints | None = None
    rest: tuple[str, ...] = ()
    left_out: dict[str, str] = field(default_factory=dict)
    _grouping: Grouping = field(default=Grouping(), repr=False)
    _task_of_targets: Task = field(default=REGRESSION, repr=False)
    _reading: dict[str, Any] = field(default_factory=dict, repr=False)  # for a model to remember
    _own: BagColumns = field(default_factory=BagColumns, repr=False)
    _columns: dict[str, str] = field(default_factory=dict, repr=False)  # that took each role
    # If a bag may have several files: each instance's `file` and `file_item` there, and under a
    # name such as {slide} each value that the pattern of the files was filled with.
    _files: pd.DataFrame | None = field(default=None, repr=False)
    # Where each `file` of `_files` lies or, failing those, each bag's file by its id.
    _paths: dict[str, Path] = field(default_factory=dict, repr=False)

    def __post_init__(self) -> None:
        bags = copy(self.bags)
        bags.positive = self.classes[1] if len(self.classes) == 2 else None
        bags._rest = self.rest
        if self.positions is not None and len(bags):
            bags._sampled_to = bags._sampled_to or int(bags.sizes.max())
        object.__setattr__(self, "bags", bags)

    @property
    def task(self) -> str:
        """Its name, such as "classification" or "regression"."""
        return self._task.name

    @property
    def _task(self) -> Task:
        return CLASSIFICATION if self.targets is None else self._task_of_targets

    @property
    def y(self) -> NDArray[Any]:
        """Each bag's index into `classes`, or its target. Fit an estimator on `labels` instead."""
        return self.codes if self.targets is None else self.targets

    @property
    def is_labelled(self) -> NDArray[np.bool_]:
        return self.codes != UNLABELLED if self.targets is None else self._task.is_known(self.y)

    @property
    def class_names(self) -> tuple[str, ...]:
        """The `classes` as text, which is how files, column names and messages show them."""
        return tuple(map(str, self.classes))

    @property
    def labels(self) -> NDArray[Any]:
        """Each bag's target, or its label. A bag that has no label gets '?'."""
        if self.targets is not None:
            return self.targets
        if UNLABELLED in self.codes:
            return np.array([*self.classes, "?"], dtype=object)[self.codes]
        return np.array(self.classes)[self.codes]

    def labelled(self) -> Dataset:
        """Give what can be trained on: the bags that have a label and are not held out, and the
        classes that have such a bag."""
        if self._own.holdout is not None:
            return self._for_training().labelled()
        dataset = self._with_used_classes() if self.targets is None else self
        if self.targets is not None:
            self._refuse_flaw()
        if self.weights is not None:
            warn(f"{self.name}: the file's bag weights are ignored; every bag counts the same.")
        return replace(dataset._without_unlabelled(), weights=None)

    def split(self) -> tuple[Dataset, Dataset]:
        """Give the training bags and those that `holdout` named, as two data sets.

        A held-out bag that is a copy of a training bag is in neither.
        """
        if self._own.holdout is None:
            raise DataError(f"{self.name} has no held-out bags; load it with {flag('holdout')}.")
        training, held = self._for_training(), self._for_testing()
        links = copy_links(self.bags) if self.bags.groups is None else [self.bags.groups]
        sides = ((one[self._own.is_held_out], one[self._is_training]) for one in links)
        if (is_copy := np.any([np.isin(*pair) for pair in sides], axis=0)).any():
            copies = listing(np.array(held.ids)[is_copy], 3)
            warn(f"{self.name}: left out the held-out copies of training bags: {copies}.")
            held = held.subset(~is_copy)
        return training, replace(held, name=self._own.held_name)

    def warn_of_huge_values(self, beside: Dataset | None = None) -> bool:
        """Whether any value dwarfs its feature's others, here or in the training data `beside`."""
        is_huge = UsualRange((beside or self).bags).exceeded_by(self.bags)
        if is_huge.any():
            features = listing(np.array(self.bags.feature_names)[is_huge.any(axis=0)], 3)
            bags = listing(np.array(self.ids)[is_huge.any(axis=1)], 3)
            warn(
                f"{self.name}: the values of {features} in {bags} dwarf all others. Built-in "
                f"methods replace them; mend them, take a logarithm, or use {flag('ignore')}."
            )
        return bool(is_huge.any())

    def subset(self, indices: ArrayLike) -> Dataset:
        """These bags, by their indices or a mask, with all that belongs to them."""
        chosen = np.arange(len(self.ids))[indices]  # type: ignore[index]
        ids = self._grouping.ids
        return replace(
            self._with_rows(rows_of(self.bags.sizes, chosen)),
            bags=self.bags[chosen],
            ids=tuple(self.ids[bag] for bag in chosen),
            codes=self.codes[chosen],
            weights=_take(self.weights, chosen),
            folds=self.folds and tuple(self.folds[bag] for bag in chosen),
            targets=_take(self.targets, chosen),
            _own=self._own.take(chosen),
            _grouping=replace(self._grouping, ids=tuple(ids[bag] for bag in chosen) if ids else ()),
        )

    def sampled(self, most: int) -> Dataset:
        """With no more than so many instances a bag, and always the same ones."""
        bags = self.bags
        if bags.sizes.max() <= most:
            return self
        rows, positions = sample_rows(bags.sizes, most)
        sizes = np.minimum(bags.sizes, most)
        instances = bags.rows(rows).astype(bags.dtype, copy=False)
        smaller = Bags(instances, sizes, bags.features, bags.groups, covariates=bags.covariates)
        return replace(self._with_rows(rows), bags=smaller, positions=positions)

    def with_classes(self, classes: Sequence[Label]) -> Dataset:
        """The same labels, coded in this order. A bag of any other class loses its label."""
        position = {str(label): code for code, label in enumerate(classes)}
        codes = [position.get(name, UNLABELLED) for name in self.class_names]
        recoded = np.array([*codes, UNLABELLED])
        truth = self.instance_truth
        if truth is not None and recoded[:-1].tolist() == [1, 0]:
            truth = 1 - truth
        return replace(
            self, classes=tuple(classes), codes=recoded[self.codes], instance_truth=truth
        )

    def _with_targets(self, task: Task, y: NDArray[Any]) -> Dataset:
        return replace(self, targets=y, _task_of_targets=task)

    def _refuse_flaw(self) -> None:
        if flaw := self._task.flaw(self.y[self.is_labelled]):
            options = *self._task.options, *["positive"] * self._task.has_positive
            raise DataError(f"{self.name}: {flaw}. Check {', '.join(map(flag, options))}.")

    @property
    def _is_training(self) -> NDArray[np.bool_]:
        """A bag without a value in the `holdout` column may belong to the held-out ones, unless
        that column only marks those."""
        if self._own.holdout is None:
            return np.ones(len(self.ids), bool)
        is_other = ~self._own.is_held_out
        is_known = (self._own.table[self._own.holdout] != UNKNOWN).to_numpy()
        return is_other & is_known if (is_other & is_known).any() else is_other

    @property
    def _trained_bags(self) -> Ints:
        return np.flatnonzero(self._is_training & self.is_labelled)

    @property
    def _trained_classes(self) -> tuple[Any, ...]:
        """The classes but for those that only held-out bags have, which come last."""
        return self.classes[: max(2, 1 + self.codes[self._is_training].max(initial=0))]

    def _for_training(self) -> Dataset:
        """Give the bags that are not held out."""
        if (is_held := self._own.is_held_out).all():
            held = flag("holdout", self._own.held_name)
            raise DataError(f"{self.name}: {held} leaves no bag to train on.")
        if unknown := (~is_held & ~self._is_training).sum():
            bags = f"the {unknown} bags that have no '{self._own.holdout}'"
            warn(f"{self.name}: left out {bags}, as they may belong to the held-out ones.")
        return replace(self._unmarked(self._is_training), classes=self._trained_classes)

    def _for_testing(self) -> Dataset:
        """Give the bags that are held out or, if none are named, all."""
        if self._own.holdout is None:
            return self
        if not (is_held := self._own.is_held_out).any():
            raise DataError(f"{self.name} has no bag with {self._own.held_name}.")
        return self._unmarked(is_held)

    def _unmarked(self, side: NDArray[np.bool_]) -> Dataset:
        return replace(self, _own=replace(self._own, holdout=None)).subset(side)

    def _file_runs(self) -> tuple[Ints, Ints, Ints]:
        """For each file, or failing those each bag: its bag, and its first and last rows there."""
        offsets = self.bags.offsets
        starts = offsets[:-1]
        if self._files is not None:
            starts = np.flatnonzero(np.diff(self._files["file"].cat.codes, prepend=-1))
        owners = np.searchsorted(offsets, starts, side="right") - 1
        return owners, starts - offsets[owners], np.r_[starts[1:], offsets[-1]] - offsets[owners]

    def _without_unlabelled(self) -> Dataset:
        if (known := self.is_labelled).all():
            return self
        dropped = listing(self.ids[bag] for bag in np.flatnonzero(~known))
        warn(f"{self.name}: left out the bags that have no label: {dropped}.")
        return self.subset(known)

    def _with_rows(self, rows: Ints) -> Dataset:
        return replace(
            self,
            instance_truth=_take(self.instance_truth, rows),
            kept=_take_rows(self.kept, rows),
            _files=_take_rows(self._files, rows),
            positions=_take(self.positions, rows),
        )

    def _with_used_classes(self) -> Dataset:
        codes = self.codes[self.is_labelled]
        classes = [self.classes[code] for code in np.unique(codes)]
        if len(classes) < 2:
            found = f"every label is {listing(classes)}" if classes else "no bag has a label"
            cause = flag("threshold" if "target" in self.roles else "label")
            raise DataError(
                f"{self.name}: {found}, but learning takes at least two classes. Check {cause}."
            )
        if len(classes) == 2 < len(self.classes) and evident_positive(*classes) == 0:
            classes.reverse()
        if self.looks_like_regression:
            column = self.roles.get("label", "COLUMN")
            raise DataError(
                f"{self.name}: the labels are {len(classes)} different numbers, like measurements. "
                f"If they are classes, say {flag('label', column)} {flag('nominal', column)}. "
                f"To predict them, use {flag('target', column)}; add {flag('threshold')} for two "
                "classes."
            )
        if len(classes) > max(10, len(codes) / 2):
            found = f"{len(codes)} bags have {len(classes)} classes"
            warn(f"{self.name}: {found}; check {flag('label')}.")
        return self.with_classes(classes)


def sample_places(size: int, most: int) -> Ints:
    """Which of a bag's instances a sample keeps. It depends on no other bag."""
    return np.sort(np.random.default_rng(size).permutation(size)[:most])


def sample_rows(sizes: Ints, most: int) -> tuple[Ints, Ints]:
    """Give the rows that a sample keeps of bags of these sizes, and each one's place in its bag."""
    positions = np.concatenate([sample_places(size, most) for size in sizes])
    return positions + np.repeat(np.cumsum(sizes) - sizes, np.minimum(sizes, most)), positions


def _take(values: NDArray[Any] | None, indices: Ints) -> NDArray[Any] | None:
    return None if values is None else values[indices]


def _take_rows(table: pd.DataFrame | None, rows: Ints) -> pd.DataFrame | None:
    return None if table is None else table.take(rows).reset_index(drop=True)
