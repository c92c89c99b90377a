"""What `Model.explain` gives with the option `populations`: a row for each kind of instance.

The `ScoringReader` reads labelled bags for a fitted model, and knows its `estimator`.
"""

from collections.abc import Mapping
from functools import partial
from math import isnan, nan
from typing import Any

import numpy as np

from miltool.api.batches import in_batches, joined
from miltool.api.scoring_data import ScoringReader
from miltool.core.contract.predictor import InstanceRule
from miltool.core.errors import DataError, MiltoolError, as_command, flag, notify, warn
from miltool.datasets.dataset import Dataset
from miltool.models.confounders import find_confounders, stratum_codes
from miltool.models.outputs import instance_outputs
from miltool.models.overlap import OnlyTrainingBagsError
from miltool.models.populations import PopulationEffect, ScoredFold, population_effects
from miltool.reporting.populations import describe_adjustment, why_not_testable


def refuse_options_of_instances(options: Mapping[str, Any]) -> None:
    """Raise if any of these options, which are about single instances or bags, has a value."""
    if given := [flag(name) for name, value in options.items() if value not in (None, ())]:
        raise MiltoolError(
            f"{flag('populations')} gives a row for each population, so {given[0]} does not apply. "
            f"For the instances' scores, leave it out, and copy its column with {flag('keep')}."
        )


def read_labelled_bags(
    reader: ScoringReader, data: Any, options: Mapping[str, Any], by_position: bool
) -> tuple[Dataset, bool]:
    """Return the bags that the model was not trained on and True, or else its own and False."""
    if isinstance(data, Dataset):  # which has its column already, or cannot get it
        if data.populations is None:
            raise DataError(f"{data.name} has no populations; load it with {flag('populations')}.")
        options = {name: value for name, value in options.items() if name != "populations"}
    try:
        return reader.read_for_evaluation(data, None, options, by_position), True
    except OnlyTrainingBagsError as error:
        notify(
            "the model was trained on these bags, so the differences say what it relies on, and "
            f"cannot be tested. For a test, give other bags, or use {as_command('compare')}."
        )
        return error.data, False


def explain_populations(
    reader: ScoringReader, test: Dataset, is_unseen: bool, by: InstanceRule | None
) -> list[PopulationEffect]:
    """Return each population's effect on these bags, with a test only if they are unseen."""
    score = partial(instance_outputs, reader.estimator, classes=test.class_names, by=by)
    scores = in_batches(score, test.bags, "explain", is_slow=by == "removal")
    fold = ScoredFold(np.arange(len(test.ids)), joined(scores))
    confounders = find_confounders(test, (reader.training or {}).get("confounders", ()))
    effects = population_effects(test, [[fold]], stratum_codes(confounders))
    covariates = [] if test.bags.covariates is None else list(test.bags.covariates)
    within = describe_adjustment(list(confounders), covariates)
    if isnan(effects[0].difference):
        warn(why_not_testable(within))
    elif within:
        notify(f"the differences are taken{within}.")
    return effects if is_unseen else [e._replace(low=nan, high=nan, p=nan) for e in effects]
