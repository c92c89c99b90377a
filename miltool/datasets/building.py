"""Builds a `Dataset` without labels from a table whose columns have been given their roles.

The data set has the features, covariates, groups, folds and the columns for the study's design. The
outcome is added afterwards, by the package `outcomes`, so that no label can influence which
features are chosen. `options.expected` is None for training data. For new data that a fitted model
is to predict, it describes the columns that the model expects.

A *role* is what a column is used for, and is mostly named by an option, such as "label" or "keep".
`Roles` has the `table`, the columns of each role, the reason why each unused column is `left_out`,
and `bag_rows`, which knows the rows of each bag: its `order` sorts the rows by bag, and its
`starts` says where each bag begins in that order. The table's `metadata` are further tables that
describe the bags, and `joined_on` is its column by which a table of labels was joined.

A column's `as_categories` and `as_ids` both give a pair: a code for each row, which is -1 for a
missing value, and the distinct values. `as_ids` keeps the values as they are written. `row_values`
turns such a pair back into a value for each row.
"""

import re
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from miltool.core.bags import Floats
from miltool.core.errors import DataError, flag, warn
from miltool.datasets.bag_columns import UNKNOWN, BagColumns
from miltool.datasets.dataset import UNLABELLED, Dataset
from miltool.datasets.features import MIN_VALUES, build_bags
from miltool.datasets.formats.cells import number_to_text
from miltool.datasets.formats.column import Column, row_values
from miltool.datasets.groups import with_copies_grouped, with_groups
from miltool.datasets.matching import decimal_mark, match_column
from miltool.datasets.options import NONE, ROLE_OPTIONS, Options
from miltool.datasets.populations import read_populations
from miltool.datasets.roles import Roles, looks_like_ids, may_hold_ids

_UNNAMED = "(unnamed)"
_UNPADDED_NUMBER = re.compile(r"-?(0|[1-9]\d{0,17})(\.\d+)?(e[-+]\d+)?")  # 007 is a name


def build_dataset(name: str, roles: Roles, options: Options) -> Dataset:
    """Return the unlabelled data set. Weights and folds are only read for training data.

    `with_groups` gives the bags their groups, such as patients, and `with_copies_grouped` merges
    the groups that hold copies of one bag.
    """
    bag_rows, is_training = roles.bag_rows, options.expected is None
    covariates = {c.name: _covariate(c, roles, is_training) for c in roles.columns("covariates")}
    bags = build_bags(roles, options.expected)
    kept = {c.name: _kept_values(c, roles, is_training) for c in roles.columns("keep")}
    fold = roles.column("fold") if is_training else None
    dataset = Dataset(
        name,
        bags.with_covariates(pd.DataFrame(covariates) if covariates else None),
        bag_rows.ids,
        classes=(),
        codes=np.full(len(bags), UNLABELLED),  # the class codes
        weights=_read_weights(roles) if is_training else None,
        folds=tuple(row_values(bag_rows.per_bag(fold).as_categories)) if fold else None,
        populations=read_populations(roles),
        instance_names=_instance_names(roles),
        kept=pd.DataFrame(kept) if kept else None,
        positions=roles.table.positions,  # if bags were sampled, each row's index in its bag
        bag_columns=_read_bag_columns(roles, options),
        instance_files=roles.table.instance_files,  # the file that each instance came from
        file_paths=roles.table.file_paths,
        excluded=roles.table.excluded,
        selection=roles.table.selection,
    )
    if options.roles.group != NONE:  # unless the user turned groups off
        dataset = with_copies_grouped(with_groups(dataset, roles))
    return _with_column_names(dataset, roles)


def _with_column_names(dataset: Dataset, roles: Roles) -> Dataset:
    """Record which column took each role, and which were left out.

    `role_columns` gets all the names. The field `roles` gets those by which new data is read.
    `ROLE_OPTIONS` are the roles "bag", "group" and "fold", and those of the true outcomes.
    """
    table = roles.table
    of_training = ("fold", "weight", "populations")
    names = {role: c.name for role in (*ROLE_OPTIONS, *of_training) if (c := roles.column(role))}
    for_new_data = {role: name for role, name in names.items() if role not in of_training}
    if table.joined_on:
        join_keys = (table.joined_on, table.metadata[0].id_columns[0])
        names["joined_on"] = " = ".join(dict.fromkeys(c.name or _UNNAMED for c in join_keys))
    left_out = (column for column in table.all_columns if column in roles.left_out)
    return replace(
        dataset,
        roles=for_new_data if table.has_header or table.metadata else {},
        left_out={column.name or _UNNAMED: roles.left_out[column] for column in left_out},
        role_columns=names,
    )


def _instance_names(roles: Roles) -> pd.Series | None:
    """Return the names that the format gives the instances, sorted by bag and indexed by row."""
    column, order = roles.table.instance_names, roles.bag_rows.order
    return column and pd.Series(column.cells[order], order, dtype=object, name=column.name)


def _covariate(column: Column, roles: Roles, is_training: bool) -> Any:
    """Return a number or a category for each bag.

    A word among numbers is an error in training data, and is left to the model in new data. Fewer
    than `MIN_VALUES` categories may all differ by chance.
    """
    per_bag = roles.bag_rows.per_bag(column, hint="A covariate has one value for each bag.")
    codes, values = per_bag.as_categories if is_training else per_bag.as_ids
    all_differ = per_bag.is_categorical and len(values) == np.sum(codes >= 0) >= MIN_VALUES
    if is_training and (column is roles.column("bag") or all_differ or per_bag.holds_dates):
        raise DataError(
            f"'{column.name}' holds dates, or no two bags share a value of it, so as a covariate "
            f"it tells nothing. Leave it out of {flag('covariates')}, or write it as a number."
        )
    if is_training and len(values) < 2:
        warn(f"the covariate '{column.name}' {'never varies' if values else 'has no values'}.")
    try:
        if not per_bag.is_categorical:
            return per_bag.finite_numbers().astype(float)
    except DataError:
        if is_training:
            raise
    return pd.Categorical.from_codes(codes, pd.Index(values))


def _read_bag_columns(roles: Roles, options: Options) -> BagColumns:
    """Read the columns of the options `holdout`, `stratify` and `subgroup`, and possible ids."""
    columns, names = {}, {}
    for option in ("holdout", "stratify", "subgroup"):
        names[option] = tuple(column.name or _UNNAMED for column in roles.columns(option))
        for name, column in zip(names[option], roles.columns(option), strict=True):
            hint = f"For {flag(option)} a bag can have only one."
            columns[name] = replace(roles.bag_rows.per_bag(column, hint=hint), name=name)
    cells = {name: row_values(c.as_categories, UNKNOWN).tolist() for name, c in columns.items()}
    ids = _possible_ids(roles, options)
    bag_columns = BagColumns(
        pd.DataFrame({**ids, **cells}),
        stratify=next(iter(names["stratify"]), None),
        subgroups=names["subgroup"],
        possible_ids=tuple(ids),
        decimal_marks={name: decimal_mark(column) for name, column in columns.items()},
    )
    if not names["holdout"]:
        return bag_columns
    column, conditions = columns[names["holdout"][0]], options.conditions("holdout")
    return bag_columns.with_holdout(*match_column(column, conditions, "holdout"))


def _possible_ids(roles: Roles, options: Options) -> dict[str, Any]:
    """Return each bag's value in the left-out columns that could identify patients, by name.

    `may_hold_ids` rules out measurements, dates and traits such as age. `looks_like_ids` asks for a
    name or values typical of ids. A column `is_bag_level` if no bag has two values in it.
    """
    bag_rows, expected = roles.bag_rows, options.expected
    unused = set(expected.left_out if expected else (c.name for c in roles.left_out)) - {""}
    columns = [c for c in roles.table.all_columns if c.name in unused and may_hold_ids(c)]
    ids = [c for c in columns if looks_like_ids(bag_rows.first_per_bag(c))]
    per_bag = [bag_rows.per_bag(column) for column in ids if bag_rows.is_bag_level(column)]
    return {column.name: row_values(column.as_categories, UNKNOWN) for column in per_bag}


def _read_weights(roles: Roles) -> Floats | None:
    """Return the bags' weights from a column or from the file format; None if all are 1."""
    bag_rows, weights = roles.bag_rows, roles.table.bag_weights
    if column := roles.column("weight"):
        weights = bag_rows.per_bag(column).finite_numbers()
    elif weights is not None:
        weights = weights[bag_rows.order[bag_rows.starts]]
    return None if weights is None or (weights == 1).all() else np.nan_to_num(weights, nan=1.0)


def _kept_values(column: Column, roles: Roles, infer_numbers: bool) -> Any:
    """Return each instance's value in a column of the option `keep`, with text as it is written.

    With `infer_numbers`, text becomes numbers if those would be written back in the same way.
    """
    codes, values = roles.bag_rows.per_instance(column).take(roles.bag_rows.order).as_ids
    if column.is_text and not infer_numbers:  # so that a subset still knows all the values
        return pd.Categorical.from_codes(codes, values)
    written = [value.replace(column.decimal, ".") for value in values]
    if all(map(_UNPADDED_NUMBER.fullmatch, written)):
        numbers = np.array(written, dtype=float if set(".e") & set("".join(written)) else np.int64)
        stored = (numbers.astype(float) if -1 in codes else numbers).tolist()
        # Whole numbers may be written as 1 or as 1.0, if all are written the same way.
        if not column.is_text or written in ([*map(repr, stored)], [*map(number_to_text, stored)]):
            return pd.api.extensions.take(numbers, codes, allow_fill=True)
    return pd.api.extensions.take(np.array(values, dtype=object), codes, allow_fill=True)
