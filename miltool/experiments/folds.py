"""Splits of a data set's bags into training and test bags."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from sklearn.model_selection import LeaveOneGroupOut

from miltool.core.bags import Ints
from miltool.core.errors import DataError, flag, warn, warn_ignored_option
from miltool.core.folds import (
    TrainAndTest,
    balanced_folds,
    joint_folds,
    pairs_of,
    scarcest,
    shuffled_folds,
)
from miltool.datasets.checks.ids import about_cut_groups
from miltool.datasets.dataset import Dataset
from miltool.experiments.config import CrossValidation
from miltool.numeric.java_random import JavaRandom

_DEFAULT_FOLDS = 10


class Split(NamedTuple):
    """Repeats and folds count from 1."""

    repeat: int
    fold: int
    train: Ints
    test: Ints


def make_splits(
    data: Dataset, cv: CrossValidation, whole: Dataset | None = None
) -> tuple[list[Split], str]:
    """The splits, and their description. A data set's own fold column overrides `cv`.

    `whole` also has the bags without a label, which other outcomes may have one for.
    """
    y, groups, column = data.y, data.bags.groups, data._own.stratify
    if column and (data.folds is not None or cv.splitter != "stratified"):
        warn_ignored_option(
            f"{flag('stratify')} has no effect on these folds, which are not drawn by a seed."
        )
    if data.folds is not None:
        if {"train", "training"} & {fold.lower() for fold in data.folds}:
            raise DataError(
                "a fold is called 'train', but each fold is tested in turn. For one fixed split, "
                f"write {flag('holdout', 'COLUMN=test')} in place of {flag('fold')}, or put the "
                f"test bags in a file of their own, and name it with {flag('test')}."
            )
        if "" in data.folds:
            bag = data.ids[data.folds.index("")]
            raise DataError(f"bag '{bag}' has no fold. Fill it in, or leave out {flag('fold')}.")
        if question := next(about_cut_groups(data), None):
            raise DataError(question)
        splits = _leave_out(y, np.array(data.folds), "fold")
        return splits, f"{len(splits)} given folds"
    if cv.splitter == "loo":
        if groups is not None:
            return _leave_out(y, groups, "group"), "leave-one-out by group"
        return _leave_out(y, np.arange(len(y)), "bag"), "leave-one-out"
    if cv.splitter == "weka" and groups is not None:
        raise DataError(
            "WEKA's folds do not keep groups whole; use splitter: stratified, or group: none."
        )
    if cv.splitter == "weka" and not data._task.has_classes:
        raise DataError("WEKA's folds are for classes; leave `splitter` out.")
    folds = _fold_count(data, cv.folds)
    splits = []
    for repeat in range(1, cv.repeats + 1):
        if cv.splitter == "weka":
            pairs = list(weka_folds(y, folds, repeat))
        else:
            # Each repeat has its own seed, so adding repeats leaves the earlier ones as they were.
            seed = int(np.random.SeedSequence([cv.seed, repeat]).generate_state(1)[0])
            shared = _shared_folds(data, whole or data, folds, seed)
            pairs = shared or _drawn_folds(data, folds, seed)
        splits += [Split(repeat, fold, *pair) for fold, pair in enumerate(pairs, 1)]
    order = "stratified" if data._task.stratum else "shuffled"
    if column:
        order = f"stratified by {' and '.join(filter(None, [data._task.stratum, column]))}"
    how = "WEKA's folds" if cv.splitter == "weka" else f"{order}, seed {cv.seed}"
    return splits, f"{cv.repeats}×{folds}-fold CV, {how}{'' if groups is None else ', by group'}"


def weka_folds(y: Ints, folds: int, run: int) -> Iterator[tuple[Ints, Ints]]:
    """One run of WEKA's Experimenter, down to the training bags' order, which resampling feels."""
    generator = JavaRandom(run)
    rows = list(range(len(y)))
    generator.shuffle(rows)
    grouped = 0
    while grouped < len(rows):  # gather each class by swapping, which is not a stable sort
        label = y[rows[grouped]]
        for position in range(grouped, len(rows)):
            if y[rows[position]] == label:
                rows[grouped], rows[position] = rows[position], rows[grouped]
                grouped += 1
    for fold in range(folds):
        train = [row for other in range(folds) if other != fold for row in rows[other::folds]]
        generator.shuffle(train)
        yield np.array(train), np.array(rows[fold::folds])


def _shared_folds(data: Dataset, whole: Dataset, folds: int, seed: int) -> list[TrainAndTest]:
    """The same for each of several outcomes; none if there is but one, or if it cannot use them."""
    if (columns := whole._own.outcomes) is None:
        return []
    if whole._own.stratify is not None:
        columns = np.column_stack([columns, whole._own.strata()])
    fold = joint_folds(columns, whole.bags.groups, folds, seed)[np.isin(whole.ids, data.ids)]
    if all(len(set(fold[kind])) == folds for kind in data._task.needed(data.y)):
        return pairs_of(fold)
    warn("a class is too rare for the folds of the other outcomes, so this one has its own.")
    return []


def _drawn_folds(data: Dataset, folds: int, seed: int) -> list[TrainAndTest]:
    task, groups = data._task, data.bags.groups
    if data._own.stratify is None:
        return shuffled_folds(task, data.y, groups, folds, seed)
    return balanced_folds(task.strata(data.y), data._own.strata(), groups, folds, seed)


def _fold_count(data: Dataset, wanted: int | None) -> int:
    task, noun = data._task, "bag" if data.bags.groups is None else "group"
    count, code = scarcest(task, data.y, data.bags.groups)
    whose = f"class '{data.classes[code]}'" if data.classes else "the data"
    scarcity = f"{whose} has only {count} {noun}{'s' * (count > 1)}{task.needed_ones}"
    if count < 2:
        raise DataError(f"{scarcity}, too few for cross-validation, which needs at least 2.")
    if wanted is None and count < _DEFAULT_FOLDS:
        apart = " It shares none with an outcome that has more." * (data._own.outcomes is not None)
        warn(
            f"{data.name}: {scarcity}, so there are {count} folds and not {_DEFAULT_FOLDS}.{apart}"
        )
    if wanted is not None and count < wanted:
        raise DataError(
            f"{scarcity}, too few for {wanted} folds; use {count}, or a config's splitter: loo."
        )
    return wanted or min(count, _DEFAULT_FOLDS)


def _leave_out(y: Ints, units: Ints, noun: str) -> list[Split]:
    if len(set(units)) < 2:
        raise DataError(f"there is only one {noun}; cross-validation needs at least 2.")
    first_seen = {unit: code for code, unit in enumerate(dict.fromkeys(units))}
    pairs = LeaveOneGroupOut().split(y, y, [first_seen[unit] for unit in units])
    return [Split(1, fold, *pair) for fold, pair in enumerate(pairs, 1)]
