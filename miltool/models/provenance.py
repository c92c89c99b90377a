"""Describe what a model was trained on, for the model's own file.

That file may be handed on, so the description has no id of any bag or patient. A condition of
`where` or `holdout` that might reveal one is given only by its columns.
"""

import hashlib
import json
from collections import Counter
from collections.abc import Mapping
from typing import Any

import numpy as np

from miltool.core.errors import DataError, flag
from miltool.datasets.dataset import Dataset
from miltool.datasets.options import NONE, IfPresent, as_tuple
from miltool.models.confounders import find_confounders
from miltool.models.holdout import held_out_selection


def describe_training(dataset: Dataset, train: Dataset) -> dict[str, Any]:
    """Return facts about the training data, as plain values for JSON.

    `dataset` still has the held-out bags, and `train` is its `labelled()` part. "counts" has the
    number of bags in each stratum, such as a class, and "excluded" the number of bags that were
    left out for each reason. "subgroup" and "stratify" name the columns for the site check, and
    "confounders" those of them that predicted the outcome.
    """
    where, groups = dataset.selection, train.bags.groups
    reasons = (where.public_reason if r == where.reason else r for r in train.excluded.values())
    columns = dataset.bag_columns
    return {
        "name": dataset.name,
        "bags": len(train.ids),
        "groups": None if groups is None else len(set(groups)),
        "counts": np.bincount(train.task_type.strata(train.y)).tolist(),
        "classes": list(train.class_names),
        "where": where.public_name,
        "held_out": held_out_selection(dataset).public_name,
        "held_out_bags": 0 if columns.holdout is None else int(columns.is_held_out.sum()),
        "excluded": dict(Counter(reasons)),
        "subgroup": [name for name in columns.subgroups if not name.isdigit()],  # no position
        "stratify": None if (columns.stratify or "").isdigit() else columns.stratify,
        "confounders": list(find_confounders(train)),
        "sha256": _checksum(train),
    }


def with_site_columns(training: dict[str, Any], options: Mapping[str, Any]) -> dict[str, Any]:
    """Return reading options that also name training's columns for the site check, if present."""
    subgroups = as_tuple("subgroup", options.get("subgroup"))
    named = {str(name).casefold() for name in subgroups}
    if NONE in named:
        return dict(options)
    subgroups += tuple(IfPresent(n) for n in training["subgroup"] if n.casefold() not in named)
    stratify = {"stratify": IfPresent(training["stratify"])} if training["stratify"] else {}
    return stratify | dict(options) | ({"subgroup": subgroups} if subgroups else {})


def check_is_other_data(training: dict[str, Any], test: Dataset, is_file: bool) -> None:
    """Raise if the test bags seem to be the training file, for a model that has lost its record."""
    n_others = training["held_out_bags"] + sum(training["excluded"].values())
    n_in_file = len(test.ids) + len(test.excluded)
    is_copy = len(test.ids) == training["bags"] and _checksum(test) == training["sha256"]
    is_alike = test.name == training["name"] and n_in_file == training["bags"] + n_others
    may_be_the_others = n_others and test.selection.name
    if is_copy or (is_file and is_alike and not may_be_the_others):
        raise DataError(
            f"{test.name} seems to be the model's training data, which would make the scores too "
            "good. Put the .record file beside the model, so that it leaves out the training bags. "
            f"If these are other bags, add {flag('unrelated', True)}."
        )


def check_same_selection(training: dict[str, Any], test: Dataset) -> None:
    """Raise if a remembered holdout also takes bags that the `where` of training had left out.

    `training` is what `describe_training` gave. A model does not remember `where`, since that
    option may as well have set the test bags aside.
    """
    holdout = test.bag_columns.holdout_name
    if training["where"] and holdout and len(test.ids) > training["held_out_bags"]:
        raise DataError(
            f"training chose the bags with {training['where']}, and held out "
            f"{training['held_out_bags']} of them, but {len(test.ids)} bags have {holdout}. Repeat "
            f"training's {flag('where')} or, to score them all, add {flag('holdout', holdout)}."
        )


def _checksum(train: Dataset) -> str:
    """Return a SHA-256 of the bags' values and sizes, their outcomes and their covariates."""
    outcomes = {name: y.tolist() for name, y in train.task_type.columns(train.y).items()}
    covariates, sizes = train.bags.covariates, train.bags.sizes.tolist()
    cells = {} if covariates is None else {str(k): v.tolist() for k, v in covariates.items()}
    text = json.dumps([train.class_names, outcomes, cells, sizes], default=str, sort_keys=True)
    checksum = hashlib.sha256(text.encode())
    for chunk in train.bags.chunks():
        checksum.update(np.ascontiguousarray(chunk.instances, "<f8").data)
    return checksum.hexdigest()
