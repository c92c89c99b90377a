"""What a model knows of its training data, and the reading of new bags so that they match it.

A `Model` has a `Schema`, and so has an experiment with a separate test set.

*Reading options* are the keywords of `load_dataset`. The *outcome* is what is predicted of a bag,
and a `Task`'s `options` are the reading options that name its columns. A `Dataset`'s `roles` map
such options to the columns that were used. Its `kept` holds the columns of the option `keep`, which
are carried along but are no features. A *covariate* describes a whole bag, as a patient's age does.
A data set's `rest` lists the labels that were merged into the negative class. `flag` spells an
option as the user writes it, and `IN_SHELL` says whether the user is on the command line.
"""

from collections.abc import Collection
from copy import copy
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self

import pandas as pd

from miltool.core.bags import Feature
from miltool.core.cleaning import align_features
from miltool.core.errors import IN_SHELL, DataError, flag, quoted_list
from miltool.core.inputs import has_meaningful_names
from miltool.core.known_covariates import KnownCovariates
from miltool.core.labels import check_bag_labels
from miltool.core.tasks import TASKS, Task
from miltool.datasets import options as reading
from miltool.datasets.catalogue import CATALOGUE
from miltool.datasets.checks.missing_codes import check_test_targets
from miltool.datasets.dataset import Dataset
from miltool.datasets.loading import is_source, load_for_model
from miltool.datasets.options import NONE, OUTCOME_OPTIONS, ROLE_OPTIONS, as_tuple
from miltool.datasets.outcomes.classes import recode_to_classes
from miltool.datasets.xy_pairs import dataset_from_xy, is_single_bag, is_xy_pair
from miltool.models.covariate_checks import (
    check_categories_are_known,
    covariates_are_withheld,
    match_covariates,
)
from miltool.models.overlap import TrainingRecord, drop_training_bags, make_training_record
from miltool.models.unfamiliar import drop_blank_bags

OptionDict = dict[str, Any]  # reading options by name, as `load_dataset` takes them

_REMEMBERED_OPTIONS = (  # the reading options of training that also hold for new data
    *("bag", *OUTCOME_OPTIONS, "instance_truth", "group", "missing", "on"),
    *("threshold", "positive", "censored", "instance_labels", "files", "array", "max_instances"),
)
_PARENT_OPTION = {"threshold": "target", "instance_labels": "label"}  # a key needs its value


@dataclass(frozen=True)
class Schema:
    """A description of a model's training data.

    Attributes
    ----------
    task : Task
    n_features : int
    features : tuple of Feature, or None
        Their names and categories; None if the bags were given as arrays.
    classes : tuple of str
        The labels as text, the positive one second if there are two; empty for other tasks.
    rest : tuple of str, or None
        The labels that were merged into the negative class; None if that is not known.
    reading_options : dict
        The options of reading that also hold for new data.
    record : dict
        What the module `overlap` needs to recognise training bags among new ones.
    covariates : KnownCovariates
        The covariates that the model needs.
    left_out : dict
        The columns that were not taken as features, each with the reason.
    """

    task: Task
    n_features: int
    features: tuple[Feature, ...] | None
    classes: tuple[str, ...]
    rest: tuple[str, ...] | None
    reading_options: OptionDict
    record: TrainingRecord
    covariates: KnownCovariates
    left_out: dict[str, str] = field(default_factory=dict)

    @classmethod
    def from_dataset(cls, data: Dataset) -> Self:
        """Describe a data set that is about to be trained on."""
        options = {"max_instances": data.bags.sampled_size} | data.reading_options | data.roles
        if len(time_columns := as_tuple("time", data.reading_options.get("time"))) > 1:
            options["time"] = list(time_columns)
        return cls(
            data.task_type,
            data.bags.n_features,
            data.bags.features,
            data.class_names,
            data.rest,
            _options_to_remember(options),
            make_training_record(data),
            KnownCovariates.from_table(data.bags.covariates),
            data.left_out,
        )

    @classmethod
    def from_estimator(cls, estimator: Any, options: OptionDict, record: TrainingRecord) -> Self:
        """Describe a fitted estimator's training data, given its reading options and record.

        An estimator is `flipped_` if its positive class is the first of its `classes_`. Its
        `cleaner_` is its preprocessing, and `sampled_size` the size that large bags were cut to.
        """
        classes = tuple(map(str, getattr(estimator, "classes_", ())))
        return cls(
            estimator.task_type,
            estimator.n_features_in_,
            estimator.cleaner_.features,
            classes[::-1] if getattr(estimator, "flipped_", False) else classes,
            getattr(estimator, "rest_", None),
            _options_to_remember({"max_instances": estimator.sampled_size} | options),
            record,
            estimator.known_covariates_ if estimator.needs_covariates else KnownCovariates(),
        )

    def read(
        self,
        source: Any,
        user_options: OptionDict,
        optional: Collection[str] = (),
        whole_bags: bool = False,
        for_scoring: bool = False,
    ) -> Dataset:
        """Read new bags from a file, a data frame, a data set, a pair (X, y) or a list.

        The user's options win over those of training, and the columns that they name must exist
        unless the option is `optional`. Bags are sampled as in training, unless `whole_bags` is
        set. Invalid outcomes are an error only if the bags are read `for_scoring`. If the user
        names the outcome of one task, training's options for another task's outcome are dropped.
        """
        tasks = [task for task in TASKS.values() if user_options.keys() & task.options]
        dropped = {name for task in tasks for name in OUTCOME_OPTIONS if name not in task.options}
        dropped |= {name for name, parent in _PARENT_OPTION.items() if parent in dropped}
        options = {k: v for k, v in self.reading_options.items() if k not in dropped}
        if user_options.get("event", options.get("event")) != options.get("event"):
            options.pop("positive", None)  # it named a value of training's event column
        if "positive" in user_options or not {"event", "positive"} <= options.keys():
            options.pop("censored", None)  # it confirmed the values beside training's `positive`
        if whole_bags:
            options.pop("max_instances", None)
        if is_source(source):  # a name, a path or a data frame, which has yet to be read
            data = self._load(source, options, user_options, optional, for_scoring)
            return match_covariates(data, self.covariates, covariates_are_withheld(user_options))
        data = source if isinstance(source, Dataset) else self._from_arrays(source)
        if options.get("max_instances"):
            data = data.sampled(options["max_instances"])
        if self.features and data.bags.features not in (None, self.features):
            bags = align_features(data.bags, self.features, keep_new_categories=True)
            data = replace(data, bags=bags)
        self._check_features(data)
        return match_covariates(data, self.covariates)

    def match_by_position(self, data: Dataset, by_position: bool, hint: str) -> Dataset:
        """Return the data without its features' names, if the training features had none.

        The columns can then be matched only by position, so this raises, with the `hint`, unless
        the user has allowed it by `by_position`. Names such as f1, f2, f3 are not *meaningful*.
        """
        if self.features or not has_meaningful_names(data.bags):
            return data
        if not by_position:
            raise DataError(
                f"the training bags were arrays without names, so the columns of {data.name} "
                f"({quoted_list(data.bags.feature_names, 5)}) can only be matched by position. If "
                f"they are in the order of training, {hint}."
            )
        bags = copy(data.bags)
        bags.features = tuple(Feature(f"x{column}") for column in range(bags.n_features))
        return replace(data, bags=bags)

    def scorable_bags(self, data: Dataset, user_options: OptionDict) -> Dataset:
        """Return the new bags that can be scored, with their labels coded as in training.

        Bags without an outcome or without any value are left out, and so are training bags. The
        option `unrelated`, or the group "none", says that bags which only share an id or a group
        with a training bag are unrelated to it.

        `check_test_targets` raises if a target looks like a code for a missing value, such as 999.
        """
        if not data.is_labelled.any() or data.task_type is not self.task:
            problem = f"{data.name} has no {self.task.outcome_noun} to compare the predictions with"
            for_arrays = "" if IN_SHELL.get() else "; beside arrays, pass them as y"
            raise DataError(f"{problem}. Name them with {self.task.options_hint()}{for_arrays}.")
        data = drop_blank_bags(data.drop_unlabelled())
        data = recode_to_classes(data, self.classes, self.rest) if self.classes else data
        are_unrelated = (data.reading_options | user_options).get("unrelated") is True
        are_unrelated |= user_options.get("group") == NONE
        data = drop_training_bags(self.record, data, are_unrelated)
        check_categories_are_known(data, self.covariates)
        missing_codes = as_tuple("missing", (self.reading_options | user_options).get("missing"))
        check_test_targets(data, missing_codes)
        if self.task.is_relative:  # a risk is scored by comparing bags, so outcomes must differ
            data.check_outcome()
        return data

    def _load(
        self,
        source: Any,
        defaults: OptionDict,
        user_options: OptionDict,
        optional: Any,
        for_scoring: bool,
    ) -> Dataset:
        """Load a file or a data frame. `defaults` are training's options, and are changed here.

        If too few unnamed features are found, the columns of `keep` must have been features in
        training, and the data is read again without that option.

        `CATALOGUE` has the names of the data sets that miltool knows.
        """
        if len(self.classes) == 2 and not (isinstance(source, str) and source in CATALOGUE):
            defaults["positive"] = self.classes[1]  # or an ARFF header's order would decide
        if "target" not in defaults | user_options:
            defaults.pop("threshold", None)
        elif "threshold" not in defaults | user_options:
            defaults.pop("positive", None)
        if self.covariates.names and not covariates_are_withheld(user_options):
            defaults["covariates"] = self.covariates.names
            user_options = {k: v for k, v in user_options.items() if k != "covariates"}
        optional = frozenset({*optional, *defaults.keys() - user_options.keys()})
        left_out, rest = tuple(self.left_out), self.rest or ()
        expected = reading.ExpectedData(
            self.n_features, self.features, left_out, self.classes, rest, optional, for_scoring
        )
        options = replace(reading.parse_options(defaults | user_options), expected=expected)
        data = load_for_model(source, options)
        if self.features is None and data.bags.n_features < self.n_features and options.roles.keep:
            data = replace(load_for_model(source, options.updated(keep=())), kept=data.kept)
        self._check_features(data)
        return data

    def _from_arrays(self, source: Any) -> Dataset:
        """Make a data set of X or (X, y). Unlike training bags, these may all be of one class."""
        X, y = source if is_xy_pair(source) and not is_single_bag(source[0]) else (source, None)
        data = dataset_from_xy(X, None if self.classes else y, self.task)
        if y is None or not self.classes:
            return data
        codes, classes = pd.factorize(check_bag_labels(y, data.bags), sort=True)
        return replace(data, classes=tuple(map(str, classes)), codes=codes)

    def _check_features(self, data: Dataset) -> None:
        """Raise unless the bags have as many features as in training, all numeric if unnamed."""
        if self.features and data.bags.n_features != self.n_features:
            raise DataError(
                f"the model takes {self.n_features} features, but the bags have "
                f"{data.bags.n_features}. Give {quoted_list(f.name for f in self.features)}."
            )
        categorical = [feature.name for feature in data.bags.features or () if feature.categories]
        if not self.features and (categorical or data.bags.n_features != self.n_features):
            names = quoted_list(categorical or data.bags.feature_names)
            actual = f"words in {names}" if categorical else f"{data.bags.n_features} ({names})"
            raise DataError(
                f"the features have no names, so the model takes {self.n_features} columns of"
                f" numbers in their order, but {data.name} has {actual}. Leave out any others with"
                f" {flag('ignore')}."
            )


def _options_to_remember(options: OptionDict) -> OptionDict:
    """Return the options that hold for new data. A column that is given by number does not."""
    remembered = {}
    for name, value in options.items():
        if name in _REMEMBERED_OPTIONS and value is not None:
            columns = as_tuple(name, value) if name in ROLE_OPTIONS else ()
            if not any(str(column).isdigit() for column in columns):
                remembered[name] = str(value) if isinstance(value, Path) else value
    return remembered
