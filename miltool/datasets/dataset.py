"""`Dataset`, which loading a file returns: bags with their ids, their outcome and their metadata.

The *outcome* is what is predicted of a bag: a class, a number, or a survival time. Bags that the
option `holdout` names are *held out*: they stay in the data set, marked, until it is split.

An *option* is a keyword argument of `load_dataset`, and a column's *role* is its purpose, such as
"label". A *group* is a set of bags that must stay on one side of every split, such as a patient's.
*Covariates* are values of a whole bag, such as the patient's age.

`BagColumns` has a `table` with a row for each bag, in which `UNKNOWN` is a missing value. Its
`holdout` is the name of the column that marks the test set, or None; `is_held_out` is the mask of
those bags, and `holdout_name` describes them, as in "site=B".

`bags.offsets` has the row at which each bag starts, and then the number of all rows. A `Task`'s
`options` are those that name its outcome's columns, and `has_positive` says that the option
`positive` applies to it. `flag` spells an option as the user would write it.
"""

from __future__ import annotations

from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass, field, replace
from itertools import compress
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from miltool.core.bags import Bags, Floats, Ints, instance_indices
from miltool.core.errors import DataError, flag, quoted_list, warn
from miltool.core.labels import Label, positive_by_name
from miltool.core.outliers import UsualRange
from miltool.core.tasks import CLASSIFICATION, REGRESSION, Task
from miltool.datasets.bag_columns import UNKNOWN, BagColumns
from miltool.datasets.conditions import Selection
from miltool.datasets.copies import copy_codes  # codes that exact copies share, and rounded copies

UNLABELLED = -1
TRAINING_COPY = "copy of a training bag"  # a reason for which a bag is excluded


@dataclass(frozen=True)
class Grouping:
    """Where a data set's groups came from.

    Attributes
    ----------
    ids : tuple of n_bags str
        Each bag's patient or sample, or '' if it has none. It is kept even if no two bags share
        one, and is empty if there is no such column.
    column : str
        The name of that column.
    n_copies : int
        How many groups were merged into others because they hold copies of the same bag.
    """

    ids: tuple[str, ...] = ()
    column: str = ""
    n_copies: int = 0


@dataclass(frozen=True, eq=False)
class Dataset:
    """A data set of bags, with their ids and their labels or targets.

    `load_dataset` and `from_frame` return a `Dataset`. The bags are in the order in which they
    first appear in the file. A data set is immutable, so its methods return new data sets. To train
    an estimator, call `labelled()`, and pass the result's `bags` and `labels` to `fit`.

    Attributes
    ----------
    name : str
        The name of the built-in data set, or the name of the file without its suffix.
    bags : Bags
        The instances, the features, and the bags' groups and covariates.
    ids : tuple of n_bags str
        The bags' ids.
    classes : tuple of int, bool or str
        The distinct labels, with the same type as in `labels`. If there are two classes, the
        negative class comes first.
    codes : ndarray of shape (n_bags,)
        Each bag's index into `classes`, or -1 if the bag has no label. Fit estimators on `labels`,
        not on `codes`.
    weights : ndarray of shape (n_bags,) or None
        The bag weights from the file. They are kept for `convert`, but training ignores them.
    folds : tuple of n_bags str, or None
        Each bag's test fold, if a column gives it.
    roles : dict
        Maps each role to the name of the column that has this role, if the file has a header. The
        roles are "bag", "label", "target", "time", "event", "instance_truth" and "group".
    looks_like_regression : bool
        Whether the labels look like measurements rather than classes. If so, `labelled` raises an
        error.
    targets : ndarray of shape (n_bags,) or None
        The numbers to predict, with NaN for an unknown value. A data set with targets has no
        classes. For survival, this is a structured array with the fields "event" and "time", and
        the time is NaN if either field is unknown.
    instance_truth : ndarray of shape (n_instances,) or None
        The true label of each instance: 1 for the positive class, 0 for any other class, and NaN if
        unknown. It is used only for evaluation.
    populations : Categorical of shape (n_instances,), or None
        Each instance's kind, such as its cell type. It comes from the column that the option
        `populations` names.
    instance_names : Series of shape (n_instances,), or None
        For AnnData, each instance's name in `obs`. Sorting the series by its index gives the order
        of `obs`.
    kept : DataFrame or None
        The columns that the option `keep` named, with a row for each instance.
    positions : ndarray of shape (n_instances,) or None
        Each instance's index in its original bag, if `max_instances` removed some instances.
    rest : tuple of str
        The labels that were merged into the negative class, if the option `positive` set one class
        against all the others. For survival, the values of the event column that meant censoring.
    left_out : dict
        Maps the name of each unused column to the reason why it was not used as a feature. Columns
        that have a role, such as the label, are not listed.
    excluded : dict
        Maps the id of each bag that was left out to the reason, such as "no outcome". The test bags
        that the option `holdout` selects are not listed.
    grouping : Grouping
        Where the groups came from. This attribute and those below are for miltool's own use.
    reading_options : dict
        The options with which the data was loaded. A model that is trained on it remembers them.
    selection : Selection
        The conditions of the option `where` that chose the bags.
    bag_columns : BagColumns
        The columns that the options `holdout`, `stratify` and `subgroup` named.
    event_codes : dict
        For survival, maps each value of the event column to whether it meant the event.
    role_columns : dict
        Like `roles`, but also filled in for a file without a header. It has the additional roles
        "fold", "weight", "populations" and "joined_on".
    instance_files : DataFrame or None
        The origin of each instance, if a bag may have several files. The column "file" names the
        instance's file, and "file_item" is the instance's number in that file. Each placeholder in
        the pattern of the files, such as "{slide}", has a column with its values.
    file_paths : dict
        Maps each "file" in `instance_files` to its path. If there is no `instance_files`, it maps
        each bag's id to the path of the bag's file.

    Examples
    --------
    >>> import miltool
    >>> data = miltool.load_dataset("musk1")
    >>> data.task, data.classes, data.labels.shape
    ('classification', (0, 1), (92,))
    >>> first = data.subset([0, 1])
    >>> first.ids, first.bags.sizes.tolist()
    (('1', '2'), [4, 4])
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
    grouping: Grouping = field(default=Grouping(), repr=False)
    _task_of_targets: Task = field(default=REGRESSION, repr=False)  # regression or survival
    reading_options: dict[str, Any] = field(default_factory=dict, repr=False)
    bag_columns: BagColumns = field(default_factory=BagColumns, repr=False)
    role_columns: dict[str, str] = field(default_factory=dict, repr=False)
    instance_files: pd.DataFrame | None = field(default=None, repr=False)
    file_paths: dict[str, Path] = field(default_factory=dict, repr=False)
    excluded: dict[str, str] = field(default_factory=dict, repr=False)
    selection: Selection = field(default_factory=Selection, repr=False)
    populations: pd.Categorical | None = field(default=None, repr=False)
    instance_names: pd.Series | None = field(default=None, repr=False)
    event_codes: dict[str, bool] = field(default_factory=dict, repr=False)

    def __post_init__(self) -> None:
        """Store on the bags how they were read, since an estimator's `fit` gets only the bags.

        That is the positive label, the labels that the negative class merges, and the size that
        large bags were sampled down to. If the positive label is 0 or False, the bags also get
        `codes`, by which `fit` can tell whether its y holds labels or codes.
        """
        bags = copy(self.bags)
        bags.positive = self.classes[1] if len(self.classes) == 2 else None
        bags.class_codes = self.codes if str(bags.positive) in ("0", "False") else None
        bags.rest_labels = self.rest
        if self.positions is not None and len(bags):
            bags.sampled_size = bags.sampled_size or int(bags.sizes.max())
        object.__setattr__(self, "bags", bags)

    @property
    def task(self) -> str:
        """The name of the task: "classification", "regression" or "survival"."""
        return self.task_type.name

    @property
    def task_type(self) -> Task:
        """The task as an object, which knows its metrics and how to check y."""
        return CLASSIFICATION if self.targets is None else self._task_of_targets

    @property
    def y(self) -> NDArray[Any]:
        """Each bag's target, or the index of its label in `classes`.

        Fit estimators on `labels`, not on `y`.
        """
        return self.codes if self.targets is None else self.targets

    @property
    def is_labelled(self) -> NDArray[np.bool_]:
        """A boolean mask of the bags whose label or target is known."""
        return self.codes != UNLABELLED if self.targets is None else self.task_type.is_known(self.y)

    @property
    def class_names(self) -> tuple[str, ...]:
        """The `classes` as strings, as they appear in files, column names and messages."""
        return tuple(map(str, self.classes))

    @property
    def labels(self) -> NDArray[Any]:
        """Each bag's target, or its label. A bag that has no label gets '?'."""
        if self.targets is not None:
            return self.targets
        if UNLABELLED in self.codes:
            return np.array([*self.classes, "?"], dtype=object)[self.codes]
        return np.array(self.classes)[self.codes]

    @property
    def instance_numbers(self) -> Ints:
        """Each instance's number in its original bag, counted from 1 and before any sampling."""
        in_sample = np.arange(self.bags.n_instances) - self.bags.spread(self.bags.offsets[:-1])
        return 1 + (in_sample if self.positions is None else self.positions)

    @property
    def source_order(self) -> Ints:
        """The indices that put the instances in the order of AnnData's `obs`.

        For other data, the indices keep the instances in their order, bag after bag.
        """
        names = self.instance_names
        return np.arange(self.bags.n_instances) if names is None else np.argsort(names.index)

    @property
    def is_training(self) -> NDArray[np.bool_]:
        """A mask of the bags that are not held out.

        A bag without a value in the column of `holdout` may belong to the test set, so it is not
        for training either. The exception is a column that is filled in only for the test set:
        if its values are named with =, the bags without a value are the training bags.
        """
        if (column := self.bag_columns.holdout) is None:
            return np.ones(len(self.ids), bool)
        not_held_out = ~self.bag_columns.is_held_out
        has_other_value = not_held_out & (self.bag_columns.table[column] != UNKNOWN).to_numpy()
        names_values = all(c.operator == "=" for c in self.bag_columns.holdout_conditions)
        return not_held_out if names_values and not has_other_value.any() else has_other_value

    @property
    def training_indices(self) -> Ints:
        """The indices of the bags that have a label and are not held out."""
        return np.flatnonzero(self.is_training & self.is_labelled)

    @property
    def training_classes(self) -> tuple[Any, ...]:
        """The `classes` without those that only held-out bags have, which come last."""
        return self.classes[: max(2, 1 + self.codes[self.is_training].max(initial=0))]

    def labelled(self) -> Dataset:
        """Return the part of the data set that can be used for training.

        An error is raised if the data is unsuitable for training.

        Returns
        -------
        Dataset
            The bags that have a label and are not held out as a test set. Classes that have none of
            these bags are dropped.
        """
        if self.bag_columns.holdout is not None:
            return self._training_part().labelled()
        if self.targets is not None:
            self.check_outcome()
        dataset = self._drop_empty_classes() if self.targets is None else self
        if self.weights is not None:
            warn(f"{self.name}: the file's bag weights are ignored; every bag counts the same.")
        return replace(dataset.drop_unlabelled(), weights=None)

    def split(self) -> tuple[Dataset, Dataset]:
        """Split the data into a training set and the test set that the option `holdout` selected.

        A held-out bag that is a copy of a training bag is left out of both parts.

        Returns
        -------
        training : Dataset
            The bags that are not held out.
        test : Dataset
            The held-out bags. This data set is named after the condition, such as "site=B".
        """
        if self.bag_columns.holdout is None:
            raise DataError(f"{self.name} has no held-out bags; load it with {flag('holdout')}.")
        training, test = self._training_part(), self.test_part()
        is_copy = np.zeros(len(test.ids), bool)  # copies share a group, or else a copy code
        for codes in copy_codes(self.bags) if self.bags.groups is None else [self.bags.groups]:
            is_copy |= np.isin(codes[self.bag_columns.is_held_out], codes[self.is_training])
        if is_copy.any():
            copies = quoted_list(np.array(test.ids)[is_copy], 3)
            warn(f"{self.name}: left out the held-out copies of training bags: {copies}.")
            test = test.excluding(is_copy, TRAINING_COPY)
        return training, replace(test, name=self.bag_columns.holdout_name)

    def warn_of_huge_values(self, beside: Dataset | None = None) -> bool:
        """Warn if some values are orders of magnitude beyond the other values of their feature.

        Parameters
        ----------
        beside : Dataset, default=None
            The training data, whose values define the usual range of each feature. By default, this
            data set itself is used.

        Returns
        -------
        bool
            Whether there are any such values.
        """
        is_huge = UsualRange((beside or self).bags).exceeded_by(self.bags)  # (n_bags, n_features)
        if is_huge.any():
            features = quoted_list(np.array(self.bags.feature_names)[is_huge.any(axis=0)], 3)
            bags = quoted_list(np.array(self.ids)[is_huge.any(axis=1)], 3)
            warn(
                f"{self.name}: the values of {features} in {bags} dwarf all others. Built-in "
                f"methods replace them; mend them, take a logarithm, or use {flag('ignore')}."
            )
        return bool(is_huge.any())

    def subset(self, indices: ArrayLike) -> Dataset:
        """Select some bags, together with their labels and all their other information.

        Parameters
        ----------
        indices : array-like of int or bool
            The bags' indices, or a mask.

        Returns
        -------
        Dataset
            The selected bags, in the order of `indices`.
        """
        chosen = np.arange(len(self.ids))[indices]  # type: ignore[index]
        group_ids = self.grouping.ids and tuple(self.grouping.ids[bag] for bag in chosen)
        return replace(
            self._take_instance_data(instance_indices(self.bags.sizes, chosen)),
            bags=self.bags[chosen],
            ids=tuple(self.ids[bag] for bag in chosen),
            codes=self.codes[chosen],
            weights=_take(self.weights, chosen),
            folds=self.folds and tuple(self.folds[bag] for bag in chosen),
            targets=_take(self.targets, chosen),
            bag_columns=self.bag_columns.take(chosen),
            grouping=replace(self.grouping, ids=group_ids),
        )

    def excluding(self, mask: NDArray[np.bool_], reason: str) -> Dataset:
        """Return the data set without these bags, which join `excluded` with this reason."""
        excluded = self.excluded | dict.fromkeys(compress(self.ids, mask), reason)
        return replace(self, excluded=excluded).subset(~mask)

    def sampled(self, most: int) -> Dataset:
        """Reduce each large bag to a sample of its instances.

        The same bag always gives the same sample.

        Parameters
        ----------
        most : int
            The largest number of instances that a bag keeps.

        Returns
        -------
        Dataset
            The data set with the reduced bags. Its `positions` say which instances were kept.
        """
        bags = self.bags
        if bags.sizes.max() <= most:
            return self
        rows, positions = sample_rows(bags.sizes, most)
        sizes = np.minimum(bags.sizes, most)
        instances = bags.rows(rows).astype(bags.dtype, copy=False)  # reads only these instances
        smaller = Bags(instances, sizes, bags.features, bags.groups, covariates=bags.covariates)
        return replace(self._take_instance_data(rows), bags=smaller, positions=positions)

    def with_classes(self, classes: Sequence[Label]) -> Dataset:
        """Return the data set with its labels encoded by a different list of classes.

        Parameters
        ----------
        classes : sequence of labels
            The classes in their new order. A bag whose class is not listed becomes unlabelled.

        Returns
        -------
        Dataset
            The recoded data. If two classes change places, `instance_truth` is inverted too.
        """
        position = {str(label): code for code, label in enumerate(classes)}
        new_codes = [position.get(name, UNLABELLED) for name in self.class_names]
        codes, instance_truth = np.array([*new_codes, UNLABELLED])[self.codes], self.instance_truth
        if instance_truth is not None and new_codes == [1, 0]:
            instance_truth = 1 - instance_truth
        return replace(self, classes=tuple(classes), codes=codes, instance_truth=instance_truth)

    def with_targets(self, task: Task, y: NDArray[Any]) -> Dataset:
        """Return the data set with `y` as the targets of a task without classes."""
        return replace(self, targets=y, _task_of_targets=task)

    def check_outcome(self) -> None:
        """Raise if the task cannot use the known outcomes, as when all targets are equal."""
        task = self.task_type
        if problem := task.outcome_problem(self.y[self.is_labelled]):  # a phrase, if there is one
            options = (*task.options, "positive") if task.has_positive else task.options
            raise DataError(f"{self.name}: {problem}. Check {', '.join(map(flag, options))}.")

    def test_part(self) -> Dataset:
        """Return the held-out bags, or all bags if the option `holdout` was not given."""
        if self.bag_columns.holdout is None:
            return self
        if not self.bag_columns.is_held_out.any():
            raise DataError(f"{self.name} has no bag with {self.bag_columns.holdout_name}.")
        return self._unmarked_subset(self.bag_columns.is_held_out)

    def file_ranges(self) -> tuple[Ints, Ints, Ints]:
        """Return for each file its bag's index, and the start and the stop of its rows in that bag.

        Without `instance_files`, each bag counts as one file.
        """
        offsets = self.bags.offsets
        starts = offsets[:-1]
        if self.instance_files is not None:
            starts = np.flatnonzero(np.diff(self.instance_files["file"].cat.codes, prepend=-1))
        bags = np.searchsorted(offsets, starts, side="right") - 1
        return bags, starts - offsets[bags], np.r_[starts[1:], offsets[-1]] - offsets[bags]

    def drop_unlabelled(self) -> Dataset:
        """Return the bags that have a label or a target, and warn of the others."""
        if self.is_labelled.all():
            return self
        dropped = quoted_list(self.ids[bag] for bag in np.flatnonzero(~self.is_labelled))
        warn(f"{self.name}: left out the bags that have no label: {dropped}.")
        return self.excluding(~self.is_labelled, "no outcome")

    def _training_part(self) -> Dataset:
        """Return the bags that are not held out, and warn of any that are in neither part."""
        if not self.is_training.any():
            option = flag("holdout", self.bag_columns.holdout_name)
            raise DataError(f"{self.name}: {option} leaves no bag to train on.")
        column, is_unknown = self.bag_columns.holdout, ~self.bag_columns.is_held_out
        is_unknown &= ~self.is_training
        if is_unknown.any():
            bags = f"the {is_unknown.sum()} bags that have no '{column}'"
            warn(f"{self.name}: left out {bags}, as they may belong to the held-out ones.")
        unknown = dict.fromkeys(compress(self.ids, is_unknown), f"no value of {column}")
        training = self._unmarked_subset(self.is_training)
        return replace(training, classes=self.training_classes, excluded=self.excluded | unknown)

    def _unmarked_subset(self, mask: NDArray[np.bool_]) -> Dataset:
        """Return these bags, with none of them marked as held out any longer."""
        return replace(self, bag_columns=replace(self.bag_columns, holdout=None)).subset(mask)

    def _take_instance_data(self, rows: Ints) -> Dataset:
        """Select these rows of each attribute that has one row per instance, except for `bags`."""
        attributes: tuple[str, ...] = ("instance_truth", "kept", "instance_files", "positions")
        attributes += ("populations", "instance_names")
        return replace(self, **{name: _take(getattr(self, name), rows) for name in attributes})

    def _drop_empty_classes(self) -> Dataset:
        """Keep the classes that have a bag.

        Raise if fewer than two remain, or if the labels look like measurements. If just two of
        several remain, the one whose name sounds positive is put second; `positive_by_name` gives
        its position.
        """
        codes = self.codes[self.is_labelled]
        classes = [self.classes[code] for code in np.unique(codes)]
        if len(classes) < 2:
            problem = f"every label is {quoted_list(classes)}" if classes else "no bag has a label"
            option = flag("threshold" if "target" in self.roles else "label")
            raise DataError(
                f"{self.name}: {problem}, but learning takes at least two classes. Check {option}."
            )
        if len(classes) == 2 < len(self.classes) and positive_by_name(*classes) == 0:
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
            problem = f"{len(codes)} bags have {len(classes)} classes"
            warn(f"{self.name}: {problem}; check {flag('label')}.")
        return self.with_classes(classes)


def sample_indices(size: int, max_size: int) -> Ints:
    """Return the sorted indices of the instances that a sample keeps of a bag of this size.

    The size is also the seed, so the sample depends on no other bag.
    """
    return np.sort(np.random.default_rng(size).permutation(size)[:max_size])


def sample_rows(sizes: Ints, max_size: int) -> tuple[Ints, Ints]:
    """Return the rows that sampling keeps of bags of these sizes, and their indices in the bags."""
    positions = np.concatenate([sample_indices(size, max_size) for size in sizes])
    return positions + np.repeat(np.cumsum(sizes) - sizes, np.minimum(sizes, max_size)), positions


def _take(values: Any, rows: Ints) -> Any:
    """Select rows of an array, a series or a data frame. None stays None."""
    if isinstance(values, pd.DataFrame):
        return values.take(rows).reset_index(drop=True)
    if isinstance(values, pd.Series):
        return values.take(rows)
    return None if values is None else values[rows]
