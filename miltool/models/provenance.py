"""Describe what a model was trained on, for the model's own file.

That file may be handed on, so the description has no id of any bag or patient. A condition of
`where` or `holdout` that might reveal one is given only by its columns. The *training record* has
the "digests", a hash of each training bag's values, or 0 for a very simple bag.
"""

import hashlib
import json
from collections import Counter
from typing import Any

import numpy as np

from miltool.datasets.copies import bag_hashes
from miltool.datasets.dataset import Dataset
from miltool.models.holdout import held_out_selection
from miltool.models.overlap import TrainingRecord


def describe_training(dataset: Dataset, train: Dataset, record: TrainingRecord) -> dict[str, Any]:
    """Return facts about the training data, as plain values for JSON.

    `dataset` still has the held-out bags, `train` is its `labelled()` part, and `record` is the
    training record of that part. "counts" has the number of bags in each stratum, such as a class,
    and "excluded" the number of bags that were left out for each reason.
    """
    where, groups = dataset.selection, train.bags.groups
    reasons = (where.public_reason if r == where.reason else r for r in train.excluded.values())
    has_holdout = dataset.bag_columns.holdout is not None
    return {
        "name": dataset.name,
        "bags": len(train.ids),
        "groups": None if groups is None else len(set(groups)),
        "counts": np.bincount(train.task_type.strata(train.y)).tolist(),
        "classes": list(train.class_names),
        "where": where.public_name,
        "held_out": held_out_selection(dataset).public_name,
        "held_out_bags": int(dataset.bag_columns.is_held_out.sum()) if has_holdout else 0,
        "excluded": dict(Counter(reasons)),
        "sha256": _checksum(train, record),
    }


def _checksum(train: Dataset, record: TrainingRecord) -> str:
    """Return a SHA-256 of the bags' hashes, their outcomes and their covariates, in their order.

    A bag's hash covers its size, the extremes of all its features, and all values of up to 16.
    """
    digests = np.array(record["digests"][: len(train.ids)], "<u8")  # those of files may follow
    if (is_simple := digests == 0).any():
        digests[is_simple] = bag_hashes(train.bags[is_simple])
    outcomes = {name: y.tolist() for name, y in train.task_type.columns(train.y).items()}
    covariates = train.bags.covariates
    cells = {} if covariates is None else {str(k): v.tolist() for k, v in covariates.items()}
    text = json.dumps([train.class_names, outcomes, cells], default=str, sort_keys=True)
    return hashlib.sha256(digests.tobytes() + text.encode()).hexdigest()
