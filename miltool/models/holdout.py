"""Let a model remember which bags were held out of its training, and find them again.

With the option `holdout`, such as "site=B", `fit` leaves those bags out. If the same file is later
given to `Model.evaluate`, only the held-out bags are scored. The conditions are kept in the model's
*training record*, a dict that also has hashes by which to recognise the training bags.

`data.bag_columns` has a `table` with a row for each bag, and names two kinds of its columns:
`holdout`, with the `holdout_conditions`, and the `subgroups`, for whose values metrics are reported
separately. `data.role_columns` names the columns that have a role, such as the bag ids. `options`
are the user's options for reading the data.
"""

from dataclasses import replace
from typing import Any

import numpy as np

from miltool.core.errors import DataError, notify
from miltool.datasets.conditions import Condition, Selection
from miltool.datasets.dataset import Dataset
from miltool.datasets.matching import satisfies, singles_out_few
from miltool.datasets.names import is_patient_name
from miltool.datasets.options import NONE, IfPresent, as_tuple
from miltool.models.overlap import TrainingRecord, are_copies, can_recognise_bags

_MAX_BAGS_CHECKED = 100  # enough to recognise the training data


def held_out_selection(data: Dataset) -> Selection:
    """Return the conditions of the holdout, and whether their values may identify a patient."""
    metadata, column = data.bag_columns, data.bag_columns.holdout
    if column is None:
        return Selection()
    groups = np.arange(len(data.ids)) if data.bags.groups is None else data.bags.groups
    cells, conditions = metadata.table[column].to_numpy(), metadata.holdout_conditions
    is_id = column in data.role_columns.values() or is_patient_name(column)
    is_rare = singles_out_few(cells, conditions, metadata.decimal_marks[column], groups)
    return Selection(conditions, is_id or is_rare)


def record_entry(data: Dataset) -> TrainingRecord:
    """Return the entry of the training record for the holdout: `[column, *conditions]`.

    A condition with = is stored as its value, and any other as `[operator, value]`. `data` still
    includes the held-out bags. The entry's key is "holdout", which is saved in the model file, or
    "held_ids" if the values might be ids, which is kept out of that file.
    """
    column, selection = data.bag_columns.holdout, held_out_selection(data)
    if column is None or column.isdigit():  # a column's number may change
        return {}
    stored = [c.value if c.operator == "=" else [c.operator, c.value] for c in selection.conditions]
    return {"held_ids" if selection.may_identify else "holdout": [column, *stored]}


def add_holdout_column(record: TrainingRecord, options: dict[str, Any]) -> dict[str, Any]:
    """Return the options with the stored holdout column added as a last subgroup.

    That makes the reader load the column; `IfPresent` allows the file to lack it. If the user gave
    `holdout`, the options are unchanged.
    """
    if not (holdout := _stored_holdout(record)) or options.get("holdout"):
        return options
    subgroups = as_tuple("subgroup", options.get("subgroup"))
    return options | {"subgroup": (*subgroups, IfPresent(holdout[0].column))}


def select_held_out(record: TrainingRecord, data: Dataset, options: dict[str, Any]) -> Dataset:
    """Return only the held-out bags if `data` is the training data, and else all of it.

    The held-out bags are then marked as if the user had given the option `holdout`.

    `data` must have been read with the holdout column added to the user's `options`. It is the
    training data if it has held-out bags, and some of its other bags are copies of recorded
    training bags (`are_copies`). If the record has no hashes of bags, having held-out bags is
    enough.
    """
    if not (holdout := _stored_holdout(record)) or options.get("holdout"):
        return data
    metadata, column_name = data.bag_columns, holdout[0].column
    found = {name.casefold() for name in metadata.subgroups}
    asked = set(as_tuple("subgroup", options.get("subgroup"))) - {NONE}
    n_user_subgroups = sum(not isinstance(n, IfPresent) or n.casefold() in found for n in asked)
    user_subgroups = metadata.subgroups[:n_user_subgroups]
    data = replace(data, bag_columns=replace(metadata, subgroups=user_subgroups))
    columns = [name for name in metadata.subgroups if name.casefold() == column_name.casefold()]
    if not columns:
        return data
    conditions = tuple(condition._replace(column=columns[0]) for condition in holdout)
    cells, decimal = metadata.table[columns[0]].to_numpy(), metadata.decimal_marks[columns[0]]
    try:
        is_held = satisfies(cells, conditions, decimal)
    except DataError:  # the training file's values could all be compared, so this is another file
        return data
    if is_held.all() or not is_held.any():
        return data
    others = np.flatnonzero(~is_held & data.is_labelled)
    others = others[:: 1 + len(others) // _MAX_BAGS_CHECKED]  # `where` may have left out the first
    has_training_bags = len(others) and are_copies(record, data.subset(others)).any()
    if can_recognise_bags(record) and not has_training_bags:
        return data
    marked = data.bag_columns.with_holdout(conditions, is_held)
    notify(
        f"{data.name}: took only the {is_held.sum()} bags with {marked.holdout_name}, "
        f"which training held out, and left out the other {(~is_held).sum()}."
    )
    return replace(data, bag_columns=marked).subset(is_held)


def _stored_holdout(record: TrainingRecord) -> list[Condition]:
    """Return the conditions in the record, or [] if nothing was held out."""
    column, *stored = record.get("holdout") or record.get("held_ids") or [""]
    pairs = (("=", item) if isinstance(item, str) else item for item in stored)
    return [Condition(column, operator, value) for operator, value in pairs]
