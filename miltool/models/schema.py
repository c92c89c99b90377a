"""What a model knows of its training data, and how that makes new bags fit it."""

from collections.abc import Collection
from copy import copy
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import pandas as pd

from miltool.core.bags import Feature
from miltool.core.cleaning import align
from miltool.core.covariates import KnownCovariates
from miltool.core.errors import IN_SHELL, DataError, flag, listing
from miltool.core.inputs import has_telling_names
from miltool.core.labels import bag_labels
from miltool.core.tasks import TASKS, Task
from miltool.datasets.catalogue import CATALOGUE
from miltool.datasets.checks.codes import refuse_codes
from miltool.datasets.dataset import Dataset
from miltool.datasets.loading import is_readable, load_new
from miltool.datasets.options import (
    NONE,
    OUTCOME_OPTIONS,
    ROLE_OPTIONS,
    Expected,
    as_repeated,
    read_options,
)
from miltool.datasets.outcomes.classes import in_classes
from miltool.datasets.pairs import from_pair, is_bag, is_pair
from miltool.models.covariates import are_unknown, conformed
from miltool.models.overlap import Fingerprints, fingerprints, unseen
from miltool.models.unfamiliar import without_blanks

Options = dict[str, Any]

# Another file may differ in every other way, and in its columns' numbers.
_REMEMBERED = (
    *("bag", *OUTCOME_OPTIONS, "instance_truth", "group", "missing", "on"),
    *("threshold", "positive", "instance_labels", "files", "array", "max_instances"),
)
_GOES_WITH = {"threshold": "target", "instance_labels": "label"}


@dataclass(frozen=True)
class Schema:
    """Bags that were given as arrays have no `features`. `classes`, `rest` and `left_out` are as in
    `Dataset`, though models of earlier releases lack the last two. `reading` holds reading options,
    and `covariates` are those that the model needs.
    """

    task: Task
    n_features: int
    features: tuple[Feature, ...] | None
    classes: tuple[str, ...]
    rest: tuple[str, ...] | None
    reading: Options
    seen: Fingerprints
    covariates: KnownCovariates
    left_out: dict[str, str] = field(default_factory=dict)

    @classmethod
    def of_data(cls, data: Dataset) -> "Schema":
        bags, seen = data.bags, fingerprints(data)
        reading = {"max_instances": bags._sampled_to} | data._reading | data.roles
        if len(times := as_repeated("time", data._reading.get("time"))) > 1:
            reading["time"] = list(times)
        facts = data.class_names, data.rest, _lasting(reading), seen
        covariates = KnownCovariates.of(bags.covariates)
        return cls(data._task, bags.n_features, bags.features, *facts, covariates, data.left_out)

    @classmethod
    def of_estimator(cls, estimator: Any, reading: Options, seen: Fingerprints) -> "Schema":
        classes = tuple(map(str, getattr(estimator, "classes_", ())))
        return cls(
            estimator._task,
            estimator.n_features_in_,
            estimator.cleaner_.features,
            classes[::-1] if getattr(estimator, "flipped_", False) else classes,
            getattr(estimator, "rest_", None),
            _lasting({"max_instances": estimator._sampled_to} | reading),
            seen,
            estimator._known_covariates if estimator._needs_covariates else KnownCovariates(),
        )

    def read(
        self,
        source: Any,
        given: Options,
        optional: Collection[str] = (),
        whole: bool = False,
        scored: bool = False,
    ) -> Dataset:
        """Read new bags from a file, a frame, a data set, a pair or a list.

        The `given` options win over those of training, and must hold unless they are `optional`.
        Bags are sampled as in training, unless they are wanted `whole`. Their outcome may be
        flawed, unless they are to be `scored`.
        """
        asked = [task.options for task in TASKS.values() if given.keys() & task.options]
        replaced = {name for own in asked for name in OUTCOME_OPTIONS if name not in own}
        options = {
            n: one for n, one in self.reading.items() if _GOES_WITH.get(n, n) not in replaced
        }
        if given.get("event", options.get("event")) != options.get("event"):
            options.pop("positive", None)  # which was a value of the other column
        if whole:
            options.pop("max_instances", None)
        if is_readable(source):
            data = self._loaded(source, options, given, optional, scored)
            return conformed(data, self.covariates, are_unknown(given))
        data = source if isinstance(source, Dataset) else self._from_python(source)
        data = data.sampled(most) if (most := options.get("max_instances")) else data
        if self.features and data.bags.features not in (None, self.features):
            data = replace(data, bags=align(data.bags, self.features, keeps_new=True))
        return conformed(self._as_wide(data), self.covariates)

    def matched(self, data: Dataset, by_position: bool, cure: str) -> Dataset:
        """Ask before named columns stand for features that had no names, unless `by_position`."""
        if self.features or not has_telling_names(data.bags):
            return data
        if not by_position:
            raise DataError(
                f"the training bags were arrays without names, so the columns of {data.name} "
                f"({listing(data.bags.feature_names, 5)}) can only be matched by position. If they "
                f"are in the order of training, {cure}."
            )
        bags = copy(data.bags)
        bags.features = tuple(Feature(f"x{column}") for column in range(bags.n_features))
        return replace(data, bags=bags)

    def held_out(self, data: Dataset, given: Options) -> Dataset:
        """Of new bags, those that can be scored, in the training bags' classes."""
        if not data.is_labelled.any() or data._task is not self.task:
            raise DataError(
                f"{data.name} has no {self.task.truths} to compare the "
                f"predictions with. Name them with {self.task.asked_by()}"
                + ("." if IN_SHELL.get() else "; beside arrays, pass them as y.")
            )
        data = without_blanks(data._without_unlabelled())
        data = in_classes(data, self.classes, self.rest) if self.classes else data
        is_said = (data._reading | given).get("unrelated") is True
        are_unrelated = is_said or given.get("group") == NONE
        data = unseen(self.seen, data, are_unrelated)
        refuse_codes(data, as_repeated("missing", (self.reading | given).get("missing")))
        if self.task.is_relative:  # then even scoring takes bags that differ
            data._refuse_flaw()
        return data

    def _loaded(
        self, source: Any, ours: Options, given: Options, optional: Any, scored: bool
    ) -> Dataset:
        if len(self.classes) == 2 and not (isinstance(source, str) and source in CATALOGUE):
            ours["positive"] = self.classes[1]  # or an ARFF header's order would decide
        if "target" not in ours | given:
            ours.pop("threshold", None)
        elif "threshold" not in ours | given:
            ours.pop("positive", None)
        if self.covariates.names and not are_unknown(given):
            ours["covariates"] = self.covariates.names
            given = {name: value for name, value in given.items() if name != "covariates"}
        lenient = frozenset({*optional, *ours.keys() - given.keys()})
        known = (*self.left_out,), self.classes, self.rest or ()
        expected = Expected(self.n_features, self.features, *known, lenient, scored)
        options = replace(read_options(ours | given), expected=expected)
        data = load_new(source, options)
        if self.features is None and data.bags.n_features < self.n_features and options.roles.keep:
            # Features without names cannot be told from kept columns, but by their number.
            data = replace(load_new(source, options.updated(keep=())), kept=data.kept)
        return self._as_wide(data)

    def _from_python(self, source: Any) -> Dataset:
        """Test bags may well be of one class, which training bags cannot."""
        X, y = source if is_pair(source) and not is_bag(source[0]) else (source, None)
        data = from_pair(X, None if self.classes else y, self.task)
        if y is None or not self.classes:
            return data
        codes, classes = pd.factorize(bag_labels(y, data.bags), sort=True)
        return replace(data, classes=tuple(map(str, classes)), codes=codes)

    def _as_wide(self, data: Dataset) -> Dataset:
        features = data.bags.features or ()
        if self.features and data.bags.n_features != self.n_features:
            raise DataError(
                f"the model takes {self.n_features} features, but the bags have "
                f"{data.bags.n_features}. Give {listing(one.name for one in self.features)}."
            )
        words = [] if self.features else [one.name for one in features if one.categories]
        if words or data.bags.n_features != self.n_features:
            names = listing(words or data.bags.feature_names)
            found = f"words in {names}" if words else f"{data.bags.n_features} ({names})"
            raise DataError(
                f"the features have no names, so the model takes {self.n_features} columns of"
                f" numbers in their order, but {data.name} has {found}. Leave out any others with"
                f" {flag('ignore')}."
            )
        return data


def _lasting(reading: Options) -> Options:
    return {
        name: str(value) if isinstance(value, Path) else value
        for name, value in reading.items()
        if name in _REMEMBERED
        and value is not None
        and not (
            name in ROLE_OPTIONS and any(str(one).isdigit() for one in as_repeated(name, value))
        )
    }
