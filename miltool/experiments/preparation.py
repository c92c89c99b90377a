"""Loads one data set of an experiment, splits it, and computes the checksums that identify it.

The *store* is the folder that keeps the results of finished folds for reuse. The checksums are the
keys of those results. `runner.make_plan` calls `prepare_dataset` for each data set.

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

import warnings
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from statistics import fmean
from typing import Any

import numpy as np

from miltool.core.bags import Bags
from miltool.core.errors import DataError, MiltoolError, MiltoolWarning, as_config_keys, flag, warn
from miltool.core.familiarity import Familiarity
from miltool.core.known_covariates import KnownCovariates
from miltool.core.param_grids import to_yaml_value
from miltool.datasets.dataset import Dataset
from miltool.datasets.generating.design import BagDesign
from miltool.datasets.generating.making import draw_dataset
from miltool.datasets.generating.pool import split_source
from miltool.datasets.ignored_options import warn_of_unused_unrelated
from miltool.datasets.loading import as_dataset, is_source
from miltool.datasets.options import OPTION_NAMES, IfPresent
from miltool.experiments.cross_validation import CrossValidation
from miltool.experiments.evaluation import JobData
from miltool.experiments.folds import Split, make_splits
from miltool.experiments.method_folds import round_as_stored
from miltool.experiments.migrations import oldest_valid_store_format
from miltool.experiments.records import HELD_OUT, TEST_FILE, DatasetRecord
from miltool.experiments.sources import Source, default_name
from miltool.experiments.tested_data import (
    TestedDataset,
    describe_reading,
    describe_test_bags,
    digest,
    fingerprint,
)
from miltool.models.baselines import baseline_scores, constant_prediction
from miltool.models.confounders import find_confounders
from miltool.models.schema import Schema
from miltool.models.unfamiliar import is_unfamiliar, report_unfamiliar


@dataclass(frozen=True, eq=False)
class PreparedDataset(TestedDataset):
    """A data set that is loaded, checked and split, for methods to be fitted on.

    A split's training indices refer to `train_data`, which under cross-validation is `test_data`.
    A stored result is not reused if its format version is below `oldest_store_format`. The points
    of a learning curve have one `source_name`, and share their data.
    """

    train_data: Dataset
    oldest_store_format: int
    source_name: str

    def job_data(self, with_populations: bool) -> JobData:
        """Return the part of the data that the worker processes get, to fit on class codes.

        `for_class_codes` drops the bags' `positive` label if `fit` could mistake it for a code.
        """
        data, is_held_out = self.train_data, self.record.held_out
        test_bags = self.test_data.bags if is_held_out else None
        job_data = JobData(data.bags.for_class_codes(), data.y, len(data.classes), test_bags)
        if not with_populations:
            return job_data
        bags = _population_bags(data, data)
        test_bags = _population_bags(self.test_data, data) if is_held_out else None
        return job_data._replace(populations=job_data._replace(bags=bags, test_bags=test_bags))

    @property
    def has_fixed_splits(self) -> bool:
        """Whether a test set or a fold column gives the splits, so that none are drawn."""
        return self.record.held_out or bool(self.train_data.folds)


def prepare_dataset(source: Source, cv: CrossValidation) -> PreparedDataset:
    """Load a data set, and split it by `cv` or into its training and test sets.

    Bags without a label are left out. It warns of test bags that are unlike the training bags, of
    huge values that dwarf the rest of their feature (test values are judged `beside` the training
    data's range), and of the option `unrelated` if there is no test set. That option says that a
    test bag which shares an id with a training bag is still another bag. Raises DataError if some
    split cannot be trained on, which `outcome_problem` tells by returning the reason.

    `DatasetRecord` describes the fields of the record. The splitter "loo" is leave-one-out.
    """
    with warnings_as_notes(f"{source.name}: ") as notes:
        data, options = source.location, source.reading
        if source.test is not None and "subgroup" in options:  # so optional in training data
            options = options | {"subgroup": tuple(map(IfPresent, options["subgroup"]))}
        if isinstance(data, BagDesign):
            data = _draw(data, source.name)
        elif not isinstance(data, Dataset):
            data = as_dataset(data, options, outcomes=source.outcomes)
        all_bags = replace(data, name=source.name)
        data = test = all_bags.labelled()
        try:
            if source.test is None and all_bags.bag_columns.holdout is None:
                warn_of_unused_unrelated(options, all_bags)
                splits, protocol = make_splits(data, cv, all_bags)
            else:
                test, protocol = _test_set(all_bags, data, source)
                bags = np.arange(len(data.ids)), np.arange(len(test.ids))
                splits = [Split(1 + offset, 1, *bags, offset) for offset in range(cv.n_seeds)]
                known_covariates = KnownCovariates.from_table(data.bags.covariates)
                detector = Familiarity.fit(data.bags)
                report_unfamiliar(test, is_unfamiliar(test, detector, known_covariates), detector)
            test.bag_columns.subgroup_masks()  # to refuse too many subgroups before the work
            has_huge_values = data.warn_of_huge_values()
            if test is not data:
                has_huge_values |= test.warn_of_huge_values(beside=data)
            for split in splits:
                if problem := data.task_type.outcome_problem(data.y[split.train]):
                    raise DataError(f"of the training bags of fold {split.fold}, {problem}.")
        except DataError as error:
            raise type(error)(f"{source.name}: {error}") from None
    data_key = fingerprint(data)
    if test is not data:
        data_key = digest(data_key, fingerprint(test))
    split_keys = keys_of_splits(data_key, splits)
    confounders = find_confounders(test, () if test is data else find_confounders(data))
    is_pooled = test is data and not all(_can_be_scored(data, split) for split in splits)
    is_fixed = data.folds is not None or cv.splitter == "loo"
    groups, is_generated = data.bags.groups, isinstance(source.location, BagDesign)
    record = DatasetRecord(
        name=source.name,
        bags=len(data.ids) + (0 if test is data else len(test.ids)),
        protocol=protocol,
        pooled=is_pooled,
        held_out=test is not data,
        test_name=None if test is data or is_generated else test.name,
        generated=_describe_design(source.location) if is_generated else {},
        family=source.family,
        swept=source.swept,
        trained=[] if test is data else np.bincount(data.task_type.strata(data.y)).tolist(),
        trained_groups=None if test is data or groups is None else len(set(groups)),
        excluded=Counter((data.excluded | test.excluded).values()),
        confounders=list(confounders),
        notes=notes,
        data_sha256=data_key,
        folds_sha256=digest(split_keys),
        no_model=no_model_scores(data, test, splits, is_pooled),
        **describe_reading(all_bags),
        **describe_test_bags(test, splits if test is data else splits[:1], is_fixed),
    )
    oldest_format = oldest_valid_store_format(data.bags, has_huge_values)
    return PreparedDataset(
        test, splits, split_keys, record, confounders, data, oldest_format, source.name
    )


def _draw(design: BagDesign, name: str) -> Dataset:
    """Return generated bags. Messages spell their arguments as keys of a config."""
    try:
        with as_config_keys((*BagDesign.model_fields, *OPTION_NAMES)):
            return draw_dataset(design)
    except MiltoolError as error:
        raise type(error)(f"{name}: {error}") from None


def _describe_design(design: BagDesign) -> dict[str, Any]:
    """Return the main arguments of `make_bags` and any that were given, with a pool by its name."""
    pool = None if design.pool is None else default_name(split_source(design.pool)[0])
    names = {"n_bags", "bag_size", "rule", "random_state", *design.model_fields_set}
    arguments = to_yaml_value(vars(design) | {"pool": pool})
    return {name: value for name, value in arguments.items() if name in names and value is not None}


def keys_of_splits(data_key: str, splits: list[Split]) -> list[str]:
    """Return the key of each split in the store."""
    offsets = ([split.seed_offset] if split.seed_offset else [] for split in splits)
    return [digest(data_key, s.train, s.test, *o) for s, o in zip(splits, offsets, strict=True)]


def _population_bags(data: Dataset, training: Dataset) -> Bags:
    """Return the bags with each instance's population as their only feature, coded as in training.

    Populations that training lacks share the next code, as all instances do if it has none.
    """
    codes = np.zeros(data.bags.n_instances)
    if data.populations is not None and training.populations is not None:
        names = training.populations.categories
        codes = data.populations.set_categories(names).codes.astype(float) % (len(names) + 1)
    return data.bags.with_instances(codes[:, None])


def no_model_scores(
    train: Dataset, test: Dataset, splits: list[Split], is_pooled: bool
) -> dict[str, float]:
    """Return the scores of a constant prediction, such as the majority class or the training mean.

    They are averaged as a method's are: over the folds or, where those are pooled, the repeats. The
    majority class is that of all bags. With balanced classes, a training fold's majority would be
    its test fold's minority. `round_as_stored` rounds as the file folds.csv does.
    """
    task, y, pairs_by_row = train.task_type, train.y, defaultdict(list)
    is_by_fold = task.has_classes and not is_pooled
    for split in splits:
        constant = constant_prediction(task, y if task.has_classes else y[split.train])
        y_true, y_pred = test.y[split.test], np.full(len(split.test), constant)
        pairs_by_row[split.repeat, split.fold if is_by_fold else 0].append((y_true, y_pred))
    rows = [
        baseline_scores(task, *map(np.concatenate, zip(*pairs, strict=True)))
        for pairs in pairs_by_row.values()
    ]
    return {name: round_as_stored(fmean(row[name] for row in rows)) for name in rows[0]}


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
    if all_bags.bag_columns.holdout is None:
        return _read_test_set(train, source), TEST_FILE
    if source.test is not None:
        raise DataError(f"{flag('holdout')} and {flag('test')} each name a test set; give one.")
    holdout = replace(all_bags.test_part(), name=all_bags.bag_columns.holdout_name)
    test = Schema.from_dataset(train).scorable_bags(holdout, source.reading)
    return test, holdout.name + HELD_OUT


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
    options = source.reading | {"fold": None, "stratify": None, "where": None}
    if is_source(source.test):  # test bags that are already loaded have their own subgroups
        options = {"subgroup": train.bag_columns.subgroups} | options
        options.setdefault("populations", train.role_columns.get("populations"))
    test = schema.read(source.test, options, optional=options, for_scoring=True)
    hint = "give both as arrays, or name the features of both"
    test = schema.match_by_position(test, by_position=False, hint=hint)
    test = schema.scorable_bags(test, options)
    if train.populations is not None and test.populations is None:
        raise DataError(
            f"the test bags need populations too; load them with {flag('populations')}."
        )
    if train.instance_truth is not None and test.instance_truth is None:
        warn("the test file has no labels of instances, so there is no instance AUC.")
    return test


@contextmanager
def warnings_as_notes(prefix: str) -> Iterator[list[str]]:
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
