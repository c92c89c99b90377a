"""A fixed test set: read as the training set was, and checked for what the two share."""

import warnings
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from miltool.core.bags import Bags
from miltool.core.cleaning import align
from miltool.core.errors import DataError, listing, warn
from miltool.datasets.assembly.classes import in_classes
from miltool.datasets.catalogue import CATALOGUE
from miltool.datasets.dataset import Dataset
from miltool.datasets.loading import load_for_prediction
from miltool.experiments.config import Source

_COMPARED = 64  # instances of each bag, so that bags on disk are not read whole


def load_test(train: Dataset, source: Source) -> Dataset:
    """The source's test bags, with the training bags' features and classes."""
    assert source.test is not None
    features = train.bags.features
    if isinstance(test := source.test, Dataset):
        if test.task != train.task:
            raise DataError(f"the test bags are for {test.task}, and the others for {train.task}.")
    else:
        with warnings.catch_warnings():  # the options may be meant for the training file alone
            warnings.filterwarnings("ignore", ".* has no effect here")
            test = _read_like(train, test, source.reading)
    if most := train.bags._sampled_to:
        test = test.sampled(most)
    if unlabelled := [test.ids[bag] for bag in np.flatnonzero(~test.is_labelled)]:
        raise DataError(
            f"the test bags {listing(unlabelled)} have no label; use `miltool predict`."
        )
    if features and test.bags.features not in (None, features):
        test = replace(test, bags=align(test.bags, features))
    if test.bags.n_features != train.bags.n_features:
        raise DataError(
            f"the test bags have {test.bags.n_features} features, not {train.bags.n_features}."
        )
    if train.instance_truth is not None and test.instance_truth is None:
        warn("the test file has no labels of instances, so there is no instance AUC.")
    if train.bags.groups is not None and test.bags.groups is None:
        warn("the test file has no groups, so its bags are taken to be unrelated to all others.")
    _warn_of_overlap(train, test)
    return test if train.task == "regression" else in_classes(test, train.classes, train.rest)


def _read_like(train: Dataset, path: str | Path, reading: Mapping[str, Any]) -> Dataset:
    """The labels are in the training file's sheet, if it has one, or else in the test file."""
    reading = {key: value for key, value in reading.items() if key != "fold"}
    if len(train.classes) == 2 and path not in CATALOGUE:  # or an ARFF header's order would decide
        reading.setdefault("positive", train.classes[1])
    if "labels" not in reading:
        return load_for_prediction(path, train.bags.features, **reading)
    reading = train.roles | reading
    try:
        return load_for_prediction(path, train.bags.features, **reading)
    except DataError:
        test = load_for_prediction(path, train.bags.features, **reading | {"labels": None})
        if not test.is_labelled.any():
            raise
        return test


def _warn_of_overlap(train: Dataset, test: Dataset) -> None:
    seen, ids = set(_marks(train.bags)), set() if _just_count(train.ids) else set(train.ids)
    copies = [bag for bag, mark in zip(test.ids, _marks(test.bags), strict=True) if mark in seen]
    namesakes = sorted(ids.intersection(test.ids).difference(copies))
    effect = "which makes the scores too good"
    if copies:
        warn(
            f"the test file shares {len(copies)} of its {len(test.ids)} bags with the training "
            f"file ({listing(copies, 3)}), {effect}."
        )
    if namesakes:
        warn(
            f"the test file shares the bag ids {listing(namesakes, 3)} with the training file; "
            "if those are the same bags, the scores are too good."
        )
    groups = [set(() if one.bags.groups is None else one.bags.groups) for one in (train, test)]
    if both := sorted(groups[0] & groups[1]):
        warn(f"the groups {listing(both)} are in training and in the test file, {effect}.")


def _marks(bags: Bags) -> list[int]:
    return [hash((len(bag), bag[:_COMPARED].astype(np.float32).tobytes())) for bag in bags]


def _just_count(ids: tuple[str, ...]) -> bool:
    return any(ids == tuple(map(str, range(first, first + len(ids)))) for first in (0, 1))
