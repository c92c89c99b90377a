"""Let a model remember which bags were held out of its training, and find them again.

With the option `holdout`, such as "site=B", `fit` leaves those bags out. If the same file is later
given to `Model.evaluate`, only the held-out bags are scored. The column and its values are kept in
the model's *training record*, a dict that also has hashes by which to recognise the training bags.

`data.bag_columns` has a `table` with a row for each bag, and names two kinds of its columns:
`holdout`, with the `held_out_values`, and the `subgroups`, for whose values metrics are reported
separately. `data.role_columns` names the columns that have a role, such as the bag ids. `options`
are the user's options for reading the data.
"""

from dataclasses import replace
from typing import Any

import numpy as np

from miltool.core.errors import notify
from miltool.datasets.dataset import Dataset
from miltool.datasets.formats.cells import parse_cell
from miltool.datasets.names import is_patient_name
from miltool.datasets.options import IfPresent, as_tuple
from miltool.models.overlap import TrainingRecord, are_copies, can_recognise_bags

_MAX_BAGS_CHECKED = 100  # enough to recognise the training data
_MIN_BAGS_PER_VALUE = 5  # a value that fewer bags or groups have may identify a patient


def record_entry(data: Dataset) -> TrainingRecord:
    """Return the entry of the training record for the holdout: `[column, *held_out_values]`.

    `data` still includes the held-out bags. The entry's key is "holdout", which is saved in the
    model file, or "held_ids" if the values might be ids, which is kept out of that file.
    """
    metadata = data.bag_columns
    if metadata.holdout is None or metadata.holdout.isdigit():  # a column's number may change
        return {}
    groups = np.arange(len(data.ids)) if data.bags.groups is None else data.bags.groups
    column = metadata.table[metadata.holdout].to_numpy()
    smallest_count = min(len(set(groups[column == value])) for value in metadata.held_out_values)
    is_id = metadata.holdout in data.role_columns.values() or is_patient_name(metadata.holdout)
    key = "held_ids" if is_id or smallest_count < _MIN_BAGS_PER_VALUE else "holdout"
    return {key: [metadata.holdout, *metadata.held_out_values]}


def add_holdout_column(record: TrainingRecord, options: dict[str, Any]) -> dict[str, Any]:
    """Return the options with the stored holdout column added as a last subgroup.

    That makes the reader load the column; `IfPresent` allows the file to lack it. If the user gave
    `holdout`, the options are unchanged.
    """
    if not (holdout := _stored_holdout(record)) or options.get("holdout"):
        return options
    subgroups = as_tuple("subgroup", options.get("subgroup"))
    return options | {"subgroup": (*subgroups, IfPresent(holdout[0]))}


def select_held_out(record: TrainingRecord, data: Dataset, options: dict[str, Any]) -> Dataset:
    """Return only the held-out bags if `data` is the training data, and else all of it.

    `data` must have been read with the holdout column added to the user's `options`. It is the
    training data if it has held-out bags, and some of its other bags are copies of recorded
    training bags (`are_copies`). If the record has no hashes of bags, having held-out bags is
    enough.
    """
    if not (holdout := _stored_holdout(record)) or options.get("holdout"):
        return data
    metadata, (column_name, *values) = data.bag_columns, holdout
    n_user_subgroups = len(set(as_tuple("subgroup", options.get("subgroup"))))
    user_subgroups = metadata.subgroups[:n_user_subgroups]
    data = replace(data, bag_columns=replace(metadata, subgroups=user_subgroups))
    columns = [name for name in metadata.subgroups if name.casefold() == column_name.casefold()]
    if not columns:
        return data
    held_values = set(map(parse_cell, values))  # parsed, so that any spelling of a value matches
    is_held = np.array([parse_cell(cell) in held_values for cell in metadata.table[columns[0]]])
    if is_held.all() or not is_held.any():
        return data
    others = np.flatnonzero(~is_held & data.is_labelled)[:_MAX_BAGS_CHECKED]
    has_training_bags = len(others) and are_copies(record, data.subset(others)).any()
    if can_recognise_bags(record) and not has_training_bags:
        return data
    notify(
        f"{data.name}: took only the {is_held.sum()} bags with {columns[0]}={'|'.join(values)}, "
        f"which training held out, and left out the other {(~is_held).sum()}."
    )
    return data.subset(is_held)


def _stored_holdout(record: TrainingRecord) -> list[str]:
    """Return `[column, *held_out_values]` from the record, or [] if nothing was held out."""
    return record.get("holdout") or record.get("held_ids") or []
