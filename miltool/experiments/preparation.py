"""Loads one data set of an experiment, splits it, and computes the checksums that identify it.

The *store* is the folder that keeps the results of finished folds for reuse. The checksums are the
keys of those results, and also tell whether two runs were tested on the same bags and folds.
`runner.make_plan` calls `prepare_dataset` for each data set.

A `Source` is a data set before it is loaded: its `location` (a name, a path, a frame or a
`Dataset`), perhaps a fixed `test` set, the `reading` options, and all the `outcomes` that the
experiment predicts from the same file. A `Dataset` has `roles` (the names of its columns by role,
such as "group"), `folds` if a column gives them, `instance_truth` (labels of single instances), and
`bag_columns`, which names the columns that mark a test set (`holdout`), balance the folds
(`stratify`) and define `subgroups`. Its `labelled()` part has the training bags that have a label.
A `Schema` describes training data, and reads other bags to match it. Its `scorable_bags` drops the
test bags that lack an outcome, or that were training bags. A `Familiarity` summarises the training
bags, to tell which test bags are unlike them; `KnownCovariates` does so for the values that the
covariates took in training. `flag` spells an option as the user writes it.
"""

import hashlib
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from miltool.core.bags import Bags
from miltool.core.errors import DataError, MiltoolWarning, flag, warn, warn_ignored_option
from miltool.core.familiarity import Familiarity
from miltool.core.inputs import as_singleton_bags
from miltool.core.known_covariates import KnownCovariates
from miltool.datasets.dataset import Dataset
from miltool.datasets.ignored_options import warn_of_unused_unrelated
from miltool.datasets.loading import as_dataset, is_source
from miltool.datasets.options import IfPresent  # marks a column's name as optional in a file
from miltool.datasets.summary import reading_summary
from miltool.experiments.config import CrossValidation
from miltool.experiments.evaluation import JobData
from miltool.experiments.folds import Split, make_splits
from miltool.experiments.migrations import oldest_valid_store_format
from miltool.experiments.results import DatasetRecord
from miltool.experiments.sources import Source
from miltool.models.schema import Schema
from miltool.models.unfamiliar import is_unfamiliar, report_unfamiliar


@dataclass(frozen=True, eq=False)
class PreparedDataset:
    """A data set that is loaded, checked and split.

    A split's training indices refer to `train_data`, and its test indices to `test_data`. Under
    cross-validation the two are one object. `split_keys` has each split's key in the store. A
    stored result is not reused if its format version is below `oldest_store_format`.
    `record` describes the data set in run.json.
    """

    train_data: Dataset
    test_data: Dataset
    splits: list[Split]
    split_keys: list[str]
    record: DatasetRecord
    oldest_store_format: int

    @property
    def job_data(self) -> JobData:
        """The part of the data that the worker processes get, to fit on class codes.

        `for_class_codes` drops the bags' `positive` label if `fit` could mistake it for a code.
        """
        data, test_bags = self.train_data, self.test_data.bags if self.record.held_out else None
        return JobData(data.bags.for_class_codes(), data.y, len(data.classes), test_bags)

    @property
    def has_fixed_splits(self) -> bool:
        """Whether a test set or a fold column gives the splits, so that none are drawn."""
        return self.record.held_out or bool(self.train_data.folds)

    @property
    def has_instance_labels(self) -> bool:
        return self.test_data.instance_truth is not None


def prepare_dataset(source: Source, cv: CrossValidation) -> PreparedDataset:
    """Load a data set, and split it by `cv` or into its training and test sets.

    Bags without a label are left out. It warns of test bags that are unlike the training bags, of
    huge values that dwarf the rest of their feature (test values are judged `beside` the training
    data's range), and of the option `unrelated` if there is no test set. That option says that a
    test bag which shares an id with a training bag is still another bag. Raises DataError if some
    split cannot be trained on, which `outcome_problem` tells by returning the reason.

    In the record, `pooled` says that metrics must be computed over all folds at once, and `tested`
    counts the test bags in each stratum, such as a class. `columns` names the outcome's columns by
    their option, `read_as` says in words which column had which role, and `left_out` why a column
    was not used. The splitter "loo" is leave-one-out.
    """
    with _warnings_as_notes(f"{source.name}: ") as notes:
        data, options = source.location, source.reading
        if source.test is not None and "subgroup" in options:  # so optional in training data
            options = options | {"subgroup": tuple(map(IfPresent, options["subgroup"]))}
        if not isinstance(data, Dataset):
            data = as_dataset(data, options, outcomes=source.outcomes)
        all_bags = replace(data, name=source.name)
        data = test = all_bags.labelled()
        try:
            if source.test is None and all_bags.bag_columns.holdout is None:
                warn_of_unused_unrelated(options, all_bags)
                splits, protocol = make_splits(data, cv, all_bags)
            else:
                test, protocol = _test_set(all_bags, data, source)
                splits = [Split(1, 1, np.arange(len(data.ids)), np.arange(len(test.ids)))]
                known_covariates = KnownCovariates.from_table(data.bags.covariates)
                is_unlike = is_unfamiliar(test, Familiarity.fit(data.bags), known_covariates)
                report_unfamiliar(test, is_unlike)
            test.bag_columns.subgroup_masks()  # to refuse too many subgroups before the work
            has_huge_values = data.warn_of_huge_values()
            if test is not data:
                has_huge_values |= test.warn_of_huge_values(beside=data)
            for split in splits:
                if problem := data.task_type.outcome_problem(data.y[split.train]):
                    raise DataError(f"of the training bags of fold {split.fold}, {problem}.")
        except DataError as error:
            raise type(error)(f"{source.name}: {error}") from None
    data_key = _fingerprint(data)
    if test is not data:
        data_key = _digest(data_key, _fingerprint(test))
    split_keys = [_digest(data_key, split.train, split.test) for split in splits]
    record = DatasetRecord(
        name=source.name,
        bags=len(data.ids) + (0 if test is data else len(test.ids)),
        classes=list(data.class_names),
        has_text_labels=any(isinstance(label, str) for label in data.classes),
        positive=data.class_names[1] if len(data.classes) == 2 else None,
        protocol=protocol,
        pooled=len(splits) > 1 and not all(_can_be_scored(data, split) for split in splits),
        held_out=test is not data,
        test_name=None if test is data else test.name,
        tested=np.bincount(data.task_type.strata(test.y)).tolist(),
        groups=None if test.bags.groups is None else len(set(test.bags.groups)),
        covariates=[] if data.bags.covariates is None else list(map(str, data.bags.covariates)),
        columns={role: data.roles[role] for role in data.task_type.options if role in data.roles},
        read_as=reading_summary(all_bags),
        left_out=all_bags.left_out,
        notes=notes,
        data_sha256=data_key,
        folds_sha256=_digest(split_keys),
        **_design_checksums(test, splits, is_fixed=data.folds is not None or cv.splitter == "loo"),
    )
    oldest_format = oldest_valid_store_format(data.bags, has_huge_values)
    return PreparedDataset(data, test, splits, split_keys, record, oldest_format)


def _can_be_scored(data: Dataset, split: Split) -> bool:
    """Return whether every metric can be taken on this split's test bags alone."""
    y = data.y[split.test]
    return len(np.unique(y)) >= len(data.classes) and not data.task_type.outcome_problem(y)


def _test_set(all_bags: Dataset, train: Dataset, source: Source) -> tuple[Dataset, str]:
    """Return the fixed test set, and a few words on how it was chosen.

    `all_bags` has the training bags and any that the `holdout` option sets aside.
    """
    if train.folds is not None:
        warn("its fold column is not used, as there is a test set.")
    if train.bag_columns.stratify is not None:
        option = flag("stratify")
        warn_ignored_option(f"{option} has no effect, as there is a test set and no folds.")
    if all_bags.bag_columns.holdout is None:
        return _read_test_set(train, source), "fixed test file"
    if source.test is not None:
        raise DataError(f"{flag('holdout')} and {flag('test')} each name a test set; give one.")
    holdout = replace(all_bags.test_part(), name=all_bags.bag_columns.holdout_name)
    test = Schema.from_dataset(train).scorable_bags(holdout, source.reading)
    return test, f"{holdout.name} held out"


def _design_checksums(test: Dataset, splits: list[Split], is_fixed: bool) -> dict[str, Any]:
    """Return the fields of `DatasetRecord` that show if data sets share test bags and folds.

    The checksums ignore the features and, with one exception, the order of the bags. Unrelated
    benchmarks such as Fox and Tiger number their bags alike and list them class by class, so for
    data in that order the bags' sizes count too.

    `is_fixed` says that the folds were not drawn at random, but come from a column or from leaving
    one out. Their numbers then depend on the order of the file, so the folds are sorted by their
    first id.
    """
    order = np.argsort(test.ids)
    is_by_class = np.count_nonzero(test.y[1:] != test.y[:-1]) < len(test.classes)
    is_ambiguous = is_by_class and all(map(str.isdigit, test.ids))
    sizes = test.bags.sizes[order] if is_ambiguous else None
    bags_key = _digest(sorted(test.ids), test.y[order], test.class_names, sizes)
    rank_by_id = np.argsort(order)
    test_folds = [np.sort(rank_by_id[split.test]) for split in splits]
    fold_order = list(range(len(splits)))
    if is_fixed:
        fold_order.sort(key=lambda fold: test_folds[fold][0])
    return {
        "bags_sha256": bags_key,
        "design_sha256": _digest(bags_key, *(test_folds[fold] for fold in fold_order)),
        "fold_order": [] if fold_order == sorted(fold_order) else fold_order,
    }


def _read_test_set(train: Dataset, source: Source) -> Dataset:
    """Read the source's test set, with the features and classes of the training set.

    The test file need not have every column that the reading options name; its columns are then
    recognised by their usual names. In place of targets, it may hold the classes that the option
    `threshold` made of the targets. The option "labels" names a separate table of labels, and
    `is_source` is true of data that is still to be read. `for_scoring` makes an invalid outcome an
    error. With `by_position=False`, `match_by_position` raises if only the test set has names for
    its features.
    """
    train_options = train.reading_options if train.reading_options.get("threshold") is None else {}
    role_names = train.roles if "labels" in source.reading else train.roles.keys() & {"group"}
    roles = {role: train.roles[role] for role in role_names}
    schema = Schema.from_dataset(replace(train, reading_options=train_options, roles=roles))
    options = source.reading | {"fold": None, "stratify": None}
    if is_source(source.test):  # test bags that are already loaded have their own subgroups
        options = {"subgroup": train.bag_columns.subgroups} | options
    test = schema.read(source.test, options, optional=options, for_scoring=True)
    hint = "give both as arrays, or name the features of both"
    test = schema.match_by_position(test, by_position=False, hint=hint)
    test = schema.scorable_bags(test, options)
    if train.instance_truth is not None and test.instance_truth is None:
        warn("the test file has no labels of instances, so there is no instance AUC.")
    return test


@contextmanager
def _warnings_as_notes(prefix: str) -> Iterator[list[str]]:
    """Yield a list that receives miltool's warnings from inside the block, each with this prefix.

    These notes are printed under the tables of results. All warnings are also issued when the block
    ends. A warning that `is_harmless`, such as that of an ignored option, does not become a note.
    """
    notes: list[str] = []
    try:
        with warnings.catch_warnings(record=True, action="always") as caught:
            yield notes
    finally:
        by_note: dict[str, MiltoolWarning] = {}
        for entry in caught:
            if isinstance(entry.message, MiltoolWarning):
                by_note[prefix + str(entry.message).removeprefix(prefix)] = entry.message
            else:
                warnings.warn_explicit(entry.message, entry.category, entry.filename, entry.lineno)
        for note, warning in by_note.items():
            warnings.warn(note, type(warning), stacklevel=2)
        notes += [note for note, warning in by_note.items() if not warning.is_harmless]


def _fingerprint(data: Dataset) -> str:
    """Return a checksum of all that a fit sees: the bags, y, categories, groups and covariates.

    For large bags on disk, the file's path (`bags.file[0]`) and status, and the rows at which the
    bags start in it (`storage_starts`), stand in for the values.
    """
    bags = data.bags
    categories = [feature.categories for feature in bags.features or ()]
    groups = None if bags.groups is None else bags.groups.tolist()
    content: Any = bags
    if bags.file is not None and bags.is_large:  # hashing would take longer than some methods do
        status = Path(bags.file[0]).stat()
        state = status.st_size, status.st_mtime_ns, status.st_ctime_ns, status.st_ino
        content = _digest(bags.file, *state, bags.storage_starts)
    parts = [content, bags.sizes, data.y, categories, groups]
    if bags.covariates is not None:
        covariates = as_singleton_bags(bags.covariates)  # one instance for each row
        parts += [covariates, covariates.features]
    return _digest(*parts)


def _digest(*parts: Any) -> str:
    """Return the SHA-256 of bags, arrays and other values, with numbers in fixed widths."""
    digest = hashlib.sha256()
    for part in parts:
        if isinstance(part, Bags):
            digest.update(repr((part.n_instances, part.n_features)).encode())
            for chunk in part.chunks():
                digest.update(np.ascontiguousarray(chunk.instances, "<f8").data)
        elif isinstance(part, np.ndarray) and part.dtype.names:
            digest.update(part.tobytes())
        elif isinstance(part, np.ndarray):
            digest.update(repr(part.shape).encode())
            dtype = "<f8" if part.dtype.kind == "f" else "<i8"
            digest.update(np.ascontiguousarray(part, dtype).data)
        else:
            digest.update(repr(part).encode())
    return digest.hexdigest()
