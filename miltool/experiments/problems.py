"""A data set made ready for an experiment: loaded, split and fingerprinted."""

import dataclasses
import hashlib
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from miltool.core.bags import Bags
from miltool.core.covariates import KnownCovariates
from miltool.core.errors import (
    DataError,
    MiltoolWarning,
    Notice,
    flag,
    notify,
    warn,
    warn_ignored_option,
)
from miltool.core.familiarity import Familiarity
from miltool.core.inputs import as_rows
from miltool.datasets.dataset import Dataset
from miltool.datasets.loading import as_dataset, is_readable
from miltool.datasets.options import IfPresent
from miltool.datasets.summary import summary
from miltool.experiments.config import CrossValidation
from miltool.experiments.evaluation import JobData
from miltool.experiments.folds import Split, make_splits
from miltool.experiments.results import DatasetRecord
from miltool.experiments.sources import Source
from miltool.models.schema import Schema
from miltool.models.unfamiliar import is_unfamiliar, tell_of_unfamiliar


@dataclasses.dataclass(frozen=True, eq=False)
class Problem:
    """A split's training bags are of `data`, and its test bags of `tested`: mostly the same."""

    data: Dataset
    tested: Dataset
    splits: list[Split]
    split_keys: list[str]
    record: DatasetRecord

    @property
    def material(self) -> JobData:
        held_out = self.tested.bags if self.record.held_out else None
        return JobData(
            self.data.bags.for_class_codes(), self.data.y, len(self.data.classes), held_out
        )


def prepare(source: Source, cv: CrossValidation) -> Problem:
    with _noting(source.name) as notes:
        data, reading = source.location, source.reading
        if source.test is not None and "subgroup" in reading:  # only the test bags need those
            reading = reading | {"subgroup": tuple(map(IfPresent, reading["subgroup"]))}
        if not isinstance(data, Dataset):
            data = as_dataset(data, reading, outcomes=source.outcomes)
        whole = dataclasses.replace(data, name=source.name)
        data = tested = whole.labelled()
        try:
            if source.test is None and whole._own.holdout is None:
                if reading.get("unrelated"):
                    warn_ignored_option(
                        f"{flag('unrelated', True)} has no effect, as there is no test set."
                    )
                splits, protocol = make_splits(data, cv, whole)
            else:
                tested, protocol = _test_set(whole, data, source)
                splits = [Split(1, 1, np.arange(len(data.ids)), np.arange(len(tested.ids)))]
                known = Familiarity.learn(data.bags), KnownCovariates.of(data.bags.covariates)
                tell_of_unfamiliar(tested, is_unfamiliar(tested, *known))
            tested._own.levels()  # too many are refused before the work
            data.warn_of_huge_values()
            if tested is not data:
                tested.warn_of_huge_values(beside=data)
            for split in splits:
                if flaw := data._task.flaw(data.y[split.train]):
                    raise DataError(f"of the training bags of fold {split.fold}, {flaw}.")
        except DataError as error:
            raise type(error)(f"{source.name}: {error}") from None
    data_key = _fingerprint(data)
    if tested is not data:
        data_key = _digest(data_key, _fingerprint(tested))
    keys = [_digest(data_key, split.train, split.test) for split in splits]
    record = DatasetRecord(
        name=source.name,
        bags=len(data.ids) + (0 if tested is data else len(tested.ids)),
        classes=list(data.class_names),
        has_text_labels=any(isinstance(label, str) for label in data.classes),
        positive=data.class_names[1] if len(data.classes) == 2 else None,
        protocol=protocol,
        pooled=len(splits) > 1 and not all(_can_be_scored(data, one) for one in splits),
        held_out=tested is not data,
        test_name=None if tested is data else tested.name,
        tested=np.bincount(data._task.strata(tested.y)).tolist(),
        groups=None if tested.bags.groups is None else len(set(tested.bags.groups)),
        covariates=[] if data.bags.covariates is None else list(map(str, data.bags.covariates)),
        columns={role: data.roles[role] for role in data._task.options if role in data.roles},
        read_as=summary(whole),
        left_out=whole.left_out,
        notes=notes,
        data_sha256=data_key,
        folds_sha256=_digest(keys),
        **_design(tested, splits, is_given=data.folds is not None or cv.splitter == "loo"),
    )
    return Problem(data, tested, splits, keys, record)


def _can_be_scored(data: Dataset, split: Split) -> bool:
    y = data.y[split.test]
    return len(np.unique(y)) >= len(data.classes) and not data._task.flaw(y)


def _test_set(whole: Dataset, train: Dataset, source: Source) -> tuple[Dataset, str]:
    """The bags, and how they were chosen. `whole` has the training bags and any held out."""
    if train.folds is not None:
        warn("its fold column is not used, as there is a test set.")
    if train._own.stratify is not None:
        warn_ignored_option(
            f"{flag('stratify')} has no effect, as there is a test set and no folds."
        )
    if whole._own.holdout is None:
        return _test_bags(train, source), "fixed test file"
    if source.test is not None:
        raise DataError(f"{flag('holdout')} and {flag('test')} each name a test set; give one.")
    held = dataclasses.replace(whole._for_testing(), name=whole._own.held_name)
    return Schema.of_data(train).held_out(held, source.reading), f"{held.name} held out"


def _design(tested: Dataset, splits: list[Split], is_given: bool) -> dict[str, Any]:
    """What tells whether other features were tested on the same bags, and in the same folds."""
    order = np.argsort(tested.ids)
    # Unrelated benchmarks, as Fox and Tiger, number their bags alike and list them class by class.
    is_listed = np.count_nonzero(tested.y[1:] != tested.y[:-1]) < len(tested.classes)
    sizes = tested.bags.sizes[order] if is_listed and all(map(str.isdigit, tested.ids)) else None
    bags = _digest(sorted(tested.ids), tested.y[order], tested.class_names, sizes)
    places = np.argsort(order)
    tests = [np.sort(places[split.test]) for split in splits]
    # Given folds are numbered as the file first shows them, which another file may not share.
    turns = np.argsort([test[0] for test in tests]).tolist() if is_given else range(len(tests))
    return {
        "bags_sha256": bags,
        "design_sha256": _digest(bags, *(tests[turn] for turn in turns)),
        "fold_order": turns if is_given and turns != sorted(turns) else [],
    }


def _test_bags(train: Dataset, source: Source) -> Dataset:
    """The reading options may be meant for the training file alone, and a test file finds its own
    evident columns. It may also hold the classes that a threshold made of the training targets."""
    asked = train._reading if train._reading.get("threshold") is None else {}
    carried = train.roles if "labels" in source.reading else train.roles.keys() & {"group"}
    roles = {role: train.roles[role] for role in carried}
    schema = Schema.of_data(dataclasses.replace(train, _reading=asked, roles=roles))
    options = source.reading | {"fold": None, "stratify": None}
    if is_readable(source.test):  # loaded training bags have their own
        options = {"subgroup": train._own.subgroups} | options
    new = schema.read(source.test, options, optional=options, scored=True)
    cure = "give both as arrays, or name the features of both"
    test = schema.held_out(schema.matched(new, by_position=False, cure=cure), options)
    if train.instance_truth is not None and test.instance_truth is None:
        warn("the test file has no labels of instances, so there is no instance AUC.")
    return test


@contextmanager
def _noting(name: str) -> Iterator[list[str]]:
    """Collect our warnings as well as showing them: whoever reads the tables must know too."""
    notes: list[str] = []
    try:
        with warnings.catch_warnings(record=True, action="always") as caught:
            yield notes
    finally:
        said: dict[str, MiltoolWarning] = {}
        for one in caught:
            if isinstance(one.message, MiltoolWarning):
                said[f"{name}: {str(one.message).removeprefix(f'{name}: ')}"] = one.message
            else:
                warnings.warn_explicit(one.message, one.category, one.filename, one.lineno)
        for note, warning in said.items():
            (notify if isinstance(warning, Notice) else warn)(note)
        notes += [note for note, warning in said.items() if not warning._is_idle]


def _fingerprint(data: Dataset) -> str:
    bags = data.bags
    categories = [feature.categories for feature in bags.features or ()]
    groups = None if bags.groups is None else bags.groups.tolist()
    content: Any = bags
    if bags.file is not None and bags.is_large:  # hashing would take longer than some methods do
        status = Path(bags.file[0]).stat()
        state = status.st_size, status.st_mtime_ns, status.st_ctime_ns, status.st_ino
        content = _digest(bags.file, *state, bags._starts)
    rows = None if bags.covariates is None else as_rows(bags.covariates)
    covariates = [] if rows is None else [rows, rows.features]
    return _digest(content, bags.sizes, data.y, categories, groups, *covariates)


def _digest(*parts: Any) -> str:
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
            digest.update(
                np.ascontiguousarray(part, "<f8" if part.dtype.kind == "f" else "<i8").data
            )
        else:
            digest.update(repr(part).encode())
    return digest.hexdigest()
