"""Reads the labelled bags on which a fitted `Model` is scored, without any of its training bags.

The model's `Schema` says how its training data was read, and has the `record` by which training
bags are recognised. *Covariates* are values of whole bags, such as a patient's age.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from miltool.api.new_data import read_new_data, read_with_covariates
from miltool.core.errors import DataError, warn
from miltool.core.labels import Label
from miltool.datasets.dataset import Dataset
from miltool.datasets.loading import is_source
from miltool.models.overlap import OnlyTrainingBagsError, can_recognise_bags
from miltool.models.provenance import check_is_other_data, check_same_selection, with_site_columns
from miltool.models.schema import Schema


@dataclass(frozen=True)
class ScoringReader:
    """A reader of a model's test sets, which get the model's class codes.

    `training` is what `describe_training` gave, if the model has that. The methods take the
    arguments of `Model.evaluate`.
    """

    estimator: Any
    schema: Schema
    training: dict[str, Any] | None
    classes: tuple[Label, ...]

    def read(self, data: Any, y: Any, options: Mapping[str, Any], by_position: bool) -> Dataset:
        """Return the test set with what the model needs to predict it."""
        return self._read(partial(read_new_data, for_scoring=True), data, y, by_position, options)

    def read_for_evaluation(
        self, data: Any, y: Any, options: Mapping[str, Any], by_position: bool
    ) -> Dataset:
        """Return the test set with all its covariates, and with training's columns of sites.

        The user did not ask for those columns here, so a fault in them stops nothing.
        """
        read, extended = partial(self._read, read_with_covariates, data, y, by_position), options
        if self.training and is_source(data):
            extended = with_site_columns(self.training, options)
        if extended == options:
            return read(options)
        try:
            test = read(extended)
            test.bag_columns.subgroup_masks()  # which refuses too many
        except OnlyTrainingBagsError:
            raise
        except DataError as error:
            test = read(options)
            warn(f"the subgroups that were named in training are not used: {error}")
        return test

    def _read(
        self,
        read_bags: Callable[..., tuple[Dataset, int | None]],
        data: Any,
        y: Any,
        by_position: bool,
        options: Mapping[str, Any],
    ) -> Dataset:
        if y is not None and (is_source(data) or isinstance(data, Dataset)):
            raise DataError("`y` is for bags that are arrays; this data holds its own labels.")
        source = data if y is None else (data, y)
        dataset, positive_index = read_bags(
            self.estimator, self.schema, source, options, by_position
        )
        if self.training and not (options.get("where") or options.get("holdout")):
            check_same_selection(self.training, dataset)
        classes = self.classes[::-1] if positive_index == 0 else self.classes
        try:
            test = self.schema.scorable_bags(dataset, dict(options))
        except OnlyTrainingBagsError as error:
            error.data = error.data.with_classes(classes) if classes else error.data
            raise
        are_unrelated = (dataset.reading_options | dict(options)).get("unrelated")
        if self.training and not (are_unrelated or can_recognise_bags(self.schema.record)):
            check_is_other_data(self.training, test, is_file=isinstance(data, str | Path))
        return test.with_classes(classes) if classes else test
