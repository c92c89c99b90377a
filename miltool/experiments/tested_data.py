"""The test bags of a run, and their description in run.json.

A run that fits methods and the evaluation of a fitted model both score a `TestedDataset`. The
checksums in its record tell whether two runs were tested on the same bags and folds.
"""

import hashlib
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from miltool.core.bags import Bags, Ints
from miltool.core.inputs import as_singleton_bags
from miltool.datasets.dataset import Dataset
from miltool.datasets.summary import reading_summary
from miltool.experiments.folds import Split
from miltool.experiments.records import DatasetRecord
from miltool.models.confounders import stratum_codes


@dataclass(frozen=True, eq=False)
class TestedDataset:
    """What it takes to score predictions on a data set: its test bags and its splits.

    A split's test indices refer to `test_data`, and `split_keys` has each split's key in the store.
    `record` describes the data set in run.json. `confounders` has the test bags' values of the
    columns that predict the outcome, such as the site.
    """

    test_data: Dataset
    splits: list[Split]
    split_keys: list[str]
    record: DatasetRecord
    confounders: pd.DataFrame

    @cached_property
    def strata(self) -> Ints | None:
        """A code for each test bag's values of the `confounders`, if there are any."""
        return stratum_codes(self.confounders)

    @property
    def has_instance_labels(self) -> bool:
        return self.test_data.instance_truth is not None


def describe_reading(data: Dataset) -> dict[str, Any]:
    """Return the fields of `DatasetRecord` that say how the data was read."""
    return {
        "columns": {
            role: data.roles[role] for role in data.task_type.options if role in data.roles
        },
        "event_codes": data.event_codes,
        "read_as": reading_summary(data),
        "left_out": data.left_out,
        "where": data.selection.name,
        "populations": data.role_columns.get("populations", ""),
    }


def describe_test_bags(test: Dataset, splits: list[Split], is_fixed: bool) -> dict[str, Any]:
    """Return the fields of `DatasetRecord` that describe the test bags and their folds.

    `is_fixed` says that the folds were not drawn at random, but come from a column or from leaving
    one out.
    """
    covariates, groups = test.bags.covariates, test.bags.groups
    names = [] if covariates is None or covariates.isna().all(axis=None) else list(covariates)
    return {
        "classes": list(test.class_names),
        "has_text_labels": any(isinstance(label, str) for label in test.classes),
        "positive": test.class_names[1] if len(test.classes) == 2 else None,
        "tested": np.bincount(test.task_type.strata(test.y)).tolist(),
        "tested_groups": _count_groups(test),
        "groups": None if groups is None else len(set(groups)),
        "covariates": list(map(str, names)),
        **_design_checksums(test, splits, is_fixed),
    }


def _count_groups(data: Dataset) -> list[int]:
    """Return the number of groups in each class, or without and with an event; [] if mixed."""
    if data.bags.groups is None:
        return []
    pairs = pd.DataFrame({"group": data.bags.groups, "stratum": data.task_type.strata(data.y)})
    pairs = pairs.drop_duplicates()
    return np.bincount(pairs["stratum"]).tolist() if pairs["group"].is_unique else []


def _design_checksums(test: Dataset, splits: list[Split], is_fixed: bool) -> dict[str, Any]:
    """Return the fields of `DatasetRecord` that show if data sets share test bags and folds.

    The checksums ignore the features and, with one exception, the order of the bags. Unrelated
    benchmarks such as Fox and Tiger number their bags alike and list them class by class, so for
    data in that order the bags' sizes count too.

    The numbers of fixed folds depend on the order of the file, so they go by their first id.
    """
    order = np.argsort(test.ids)
    is_by_class = np.count_nonzero(test.y[1:] != test.y[:-1]) < len(test.classes)
    is_ambiguous = is_by_class and all(map(str.isdigit, test.ids))
    sizes = test.bags.sizes[order] if is_ambiguous else None
    bags_key = digest(sorted(test.ids), test.y[order], test.class_names, sizes)
    rank_by_id = np.argsort(order)
    test_folds = [np.sort(rank_by_id[split.test]) for split in splits]
    fold_order = list(range(len(splits)))
    if is_fixed:
        fold_order.sort(key=lambda fold: test_folds[fold][0])
    return {
        "bags_sha256": bags_key,
        "design_sha256": digest(bags_key, *(test_folds[fold] for fold in fold_order)),
        "fold_order": [] if fold_order == sorted(fold_order) else fold_order,
    }


def fingerprint(data: Dataset) -> str:
    """Return a checksum of all that fits see: bags, y, categories, groups, covariates, populations.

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
        content = digest(bags.file, *state, bags.storage_starts)
    parts = [content, bags.sizes, data.y, categories, groups]
    if bags.covariates is not None:
        covariates = as_singleton_bags(bags.covariates)  # one instance for each row
        parts += [covariates, covariates.features]
    if data.populations is not None:
        parts += [data.populations.codes, list(data.populations.categories)]
    return digest(*parts)


def digest(*parts: Any) -> str:
    """Return the SHA-256 of bags, arrays and other values, with numbers in fixed widths."""
    sha = hashlib.sha256()
    for part in parts:
        if isinstance(part, Bags):
            sha.update(repr((part.n_instances, part.n_features)).encode())
            for chunk in part.chunks():
                sha.update(np.ascontiguousarray(chunk.instances, "<f8").data)
        elif isinstance(part, np.ndarray) and part.dtype.names:
            sha.update(part.tobytes())
        elif isinstance(part, np.ndarray):
            sha.update(repr(part.shape).encode())
            dtype = "<f8" if part.dtype.kind == "f" else "<i8"
            sha.update(np.ascontiguousarray(part, dtype).data)
        else:
            sha.update(repr(part).encode())
    return sha.hexdigest()
