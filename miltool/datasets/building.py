"""From a table and its roles to bags, with all that describes them. It never sees the outcome."""

import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from miltool.core.bags import Floats
from miltool.core.errors import DataError, flag, suggestion, warn
from miltool.datasets.bag_columns import UNKNOWN, BagColumns
from miltool.datasets.dataset import UNLABELLED, Dataset
from miltool.datasets.features import FEW, build_bags
from miltool.datasets.formats.cells import meaning, spell_number
from miltool.datasets.formats.column import Column, texts
from miltool.datasets.groups import with_copies_grouped, with_groups
from miltool.datasets.options import NONE, ROLE_OPTIONS, Options, split_pair
from miltool.datasets.roles import Roles, looks_like_ids, may_hold_ids

_UNNAMED = "(unnamed)"
_PLAIN_NUMBER = re.compile(r"-?(0|[1-9]\d{0,17})(\.\d+)?(e[-+]\d+)?")  # 007 is a name


def build_dataset(name: str, roles: Roles, options: Options) -> Dataset:
    """Give unlabelled bags, with their features, covariates, groups and folds."""
    members, is_training = roles.members, options.expected is None
    covariates = {c.name: _covariate(c, roles, is_training) for c in roles.all("covariates")}
    bags = build_bags(roles, options.expected)
    kept = {
        c.name: _as_written(members.of_rows(c).take(members.order), is_training)
        for c in roles.all("keep")
    }
    fold = roles.one("fold") if is_training else None
    dataset = Dataset(
        name,
        bags._with_covariates(pd.DataFrame(covariates) if covariates else None),
        members.ids,
        classes=(),
        codes=np.full(len(bags), UNLABELLED),
        weights=_weights(roles) if is_training else None,
        folds=tuple(texts(members.of_bags(fold).coded)) if fold else None,
        kept=pd.DataFrame(kept) if kept else None,
        positions=members.table.positions,
        _own=_study_columns(roles, options),
        _files=members.table.files,
        _paths=members.table.paths,
    )
    if options.roles.group != NONE:
        dataset = with_copies_grouped(with_groups(dataset, roles))
    return _with_names(dataset, roles)


def _with_names(dataset: Dataset, roles: Roles) -> Dataset:
    """Record which column took each role, and which were left out."""
    table = roles.members.table
    columns = {role: c.name for role in (*ROLE_OPTIONS, "weight") if (c := roles.one(role))}
    lasting = {role: name for role, name in columns.items() if role not in ("fold", "weight")}
    if table.joined_on:
        ends = (column.name or _UNNAMED for column in (table.joined_on, table.sheets[0].ids[0]))
        columns["joined_on"] = " = ".join(dict.fromkeys(ends))
    left_out = (column for column in table.all_columns if column in roles.left_out)
    return replace(
        dataset,
        roles=lasting if table.has_header or table.sheets else {},
        left_out={column.name or _UNNAMED: roles.left_out[column] for column in left_out},
        _columns=columns,
    )


def _covariate(column: Column, roles: Roles, is_training: bool) -> Any:
    """Give each bag a number or a category. New bags' words are left for the model to judge."""
    own = roles.members.of_bags(column, cure="A covariate has one value for each bag.")
    codes, values = own.coded if is_training else own.ids
    names_bags = own.holds_words and len(values) == np.count_nonzero(codes >= 0) >= FEW
    if is_training and (column is roles.one("bag") or names_bags or own.holds_dates):
        raise DataError(
            f"'{column.name}' holds dates, or no two bags share a value of it, so as a covariate "
            f"it tells nothing. Leave it out of {flag('covariates')}, or write it as a number."
        )
    if is_training and len(values) < 2:
        warn(f"the covariate '{column.name}' {'never varies' if values else 'has no values'}.")
    try:
        if not own.holds_words:
            return own.finite_numbers().astype(float)
    except DataError:
        if is_training:
            raise
    return pd.Categorical.from_codes(codes, pd.Index(values))


def _study_columns(roles: Roles, options: Options) -> BagColumns:
    cells, named = {}, {}
    for option in ("holdout", "stratify", "subgroup"):
        named[option] = tuple(column.name or _UNNAMED for column in roles.all(option))
        for name, column in zip(named[option], roles.all(option), strict=True):
            cure = f"For {flag(option)} a bag can have only one."
            cells[name] = texts(roles.members.of_bags(column, cure=cure).coded, UNKNOWN).tolist()
    holdout, stratify = (next(iter(named[option]), None) for option in ("holdout", "stratify"))
    wanted = (split_pair(pair)[1] for pair in options.design.holdout)
    held = tuple(dict.fromkeys(_held_value(value, cells[str(holdout)]) for value in wanted))
    ids = {c.name: texts(c.coded, UNKNOWN) for c in _possible_ids(roles, options) if c.name}
    table = pd.DataFrame({**ids, **cells})
    return BagColumns(table, holdout, held, stratify, named["subgroup"], tuple(ids))


def _possible_ids(roles: Roles, options: Options) -> Iterator[Column]:
    """Find the left-out columns that could name patients, for a test set to be held against."""
    members, expected = roles.members, options.expected
    unused = set(expected.left_out if expected else (column.name for column in roles.left_out))
    for column in filter(may_hold_ids, (c for c in members.table.all_columns if c.name in unused)):
        if looks_like_ids(members.firsts(column)) and members.describes(column):
            yield members.of_bags(column)


def _held_value(wanted: str, cells: list[str]) -> str:
    """Find the column's own spelling of a value, which may differ in case, or be 2 for 2.0."""
    values = list(dict.fromkeys(cells))
    if found := [value for value in values if meaning(value) == meaning(wanted)]:
        return wanted if wanted in found else found[0]
    cure = f"For several values, repeat {flag('holdout')}." if "," in wanted else ""
    raise DataError(
        f"{flag('holdout')}: no bag has the value '{wanted}'. {cure or suggestion(wanted, values)}"
    )


def _weights(roles: Roles) -> Floats | None:
    members, column = roles.members, roles.one("weight")
    weights = members.table.weights
    weights = weights if weights is None else weights[members.order[members.starts]]
    weights = members.of_bags(column).finite_numbers() if column else weights
    return None if weights is None or (weights == 1).all() else np.nan_to_num(weights, nan=1.0)


def _as_written(column: Column, is_typed: bool) -> Any:
    """Keep text as it is written. If `is_typed`, it becomes numbers where those spell it alike."""
    codes, values = column.ids
    if column.is_text and not is_typed:  # a subset of the bags then still knows all the values
        return pd.Categorical.from_codes(codes, values)
    spelled = [value.replace(column.decimal, ".") for value in values]
    if all(map(_PLAIN_NUMBER.fullmatch, spelled)):
        numbers = np.array(spelled, dtype=float if set(".e") & set("".join(spelled)) else np.int64)
        stored = (numbers.astype(float) if -1 in codes else numbers).tolist()
        # Whole numbers may be written as 1 or as 1.0, if all are written the same way.
        spellings = ([*map(spell, stored)] for spell in (repr, spell_number))
        if not column.is_text or spelled in spellings:
            return pd.api.extensions.take(numbers, codes, allow_fill=True)
    return pd.api.extensions.take(np.array(values, dtype=object), codes, allow_fill=True)
