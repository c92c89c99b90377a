"""Lets a model remember which bags its training left out, and find them again."""

from dataclasses import replace
from typing import Any

import numpy as np

from miltool.core.errors import notify
from miltool.datasets import names
from miltool.datasets.dataset import Dataset
from miltool.datasets.formats.cells import meaning
from miltool.datasets.options import IfPresent, as_repeated
from miltool.models.overlap import Fingerprints, are_copies, has_record

_ENOUGH = 100  # bags, to know the training data again
_LEAST_SHARERS = 5  # a value that fewer bags or groups have may point to a patient


def remembered(whole: Dataset) -> Fingerprints:
    """Give the column and its held values, as a part of the record of the training bags.

    They are public, and so go into the model file, only if they cannot be ids.
    """
    own = whole._own
    if own.holdout is None or own.holdout.isdigit():
        return {}
    units = np.arange(len(whole.ids)) if whole.bags.groups is None else whole.bags.groups
    cells = own.table[own.holdout].to_numpy()
    sharers = min(len(set(units[cells == value])) for value in own.held_values)
    is_id = own.holdout in whole._columns.values() or names.is_patient(own.holdout)
    part = "held_ids" if is_id or sharers < _LEAST_SHARERS else "holdout"
    return {part: [own.holdout, *own.held_values]}


def with_its_column(seen: Fingerprints, options: dict[str, Any]) -> dict[str, Any]:
    """Give reading options that also fetch the remembered column, if the data has it."""
    if not (held := _held(seen)) or options.get("holdout"):
        return options
    subgroups = as_repeated("subgroup", options.get("subgroup"))
    return options | {"subgroup": (*subgroups, IfPresent(held[0]))}


def only_held_out(seen: Fingerprints, data: Dataset, options: dict[str, Any]) -> Dataset:
    """Of data that was read `with_its_column`, give the held-out bags if it is that of training.

    Without a record to tell that by, it is if it has such bags.
    """
    if not (held := _held(seen)) or options.get("holdout"):
        return data
    own, wanted = data._own, {meaning(value) for value in held[1:]}
    n_asked = len(set(as_repeated("subgroup", options.get("subgroup"))))
    data = replace(data, _own=replace(own, subgroups=own.subgroups[:n_asked]))
    column = next((name for name in own.subgroups if name.casefold() == held[0].casefold()), None)
    if column is None:
        return data
    is_held = np.array([meaning(cell) in wanted for cell in own.table[column]])
    if is_held.all() or not is_held.any():
        return data
    others = np.flatnonzero(~is_held & data.is_labelled)[:_ENOUGH]
    if has_record(seen) and not (len(others) and are_copies(seen, data.subset(others)).any()):
        return data
    notify(
        f"{data.name}: took only the {is_held.sum()} bags with {column}={'|'.join(held[1:])}, "
        f"which training held out, and left out the other {(~is_held).sum()}."
    )
    return data.subset(is_held)


def _held(seen: Fingerprints) -> list[str]:
    return seen.get("holdout") or seen.get("held_ids") or []
