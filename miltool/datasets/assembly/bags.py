"""From a table with one instance a row to bags. Every format goes through here."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from miltool.core.bags import Bags, Feature, Ints
from miltool.core.errors import DataError, flag, warn
from miltool.datasets.assembly.describing import with_bag_columns
from miltool.datasets.assembly.features import FEW, as_known, find_features
from miltool.datasets.assembly.instances import kept_frame
from miltool.datasets.assembly.label_sheet import join_labels
from miltool.datasets.assembly.leaks import warn_of_answers, warn_of_other_labels
from miltool.datasets.assembly.membership import Membership
from miltool.datasets.assembly.roles import Roles, assign_known_roles, assign_roles
from miltool.datasets.dataset import Dataset
from miltool.datasets.formats.files import check_shape
from miltool.datasets.formats.table import Column, Table, numbered, to_number
from miltool.datasets.names import key
from miltool.datasets.options import NONE, ReadOptions


def assemble(
    name: str,
    table: Table,
    options: ReadOptions,
    known: Sequence[Feature] | None = None,
    training: bool = True,
) -> Dataset:
    """Group the rows into bags. Unless they are for `training`, labels are optional."""
    if not table.columns or not len(table):
        raise DataError("there are no rows of data.")
    if options.labels is not None:
        table, options = join_labels(table, options, training)
    roles = (
        assign_known_roles(table, options, known)
        if known
        else assign_roles(table, options, training)
    )
    check_shape(len(table), len(roles.features))
    members = Membership(roles.bag or _row_names(table, roles), table.place)
    with members.naming_bags():
        if options.bag is None and (table.bag is None or roles.bag is None):
            _check_plain(table, roles, members)
        if known:
            columns = [as_known(c, f) for c, f in zip(roles.features, known, strict=True)]
        else:
            known, columns = find_features(roles.features, members)
        if not columns:
            raise DataError(f"no feature is left. Check {flag('separator')} and {flag('ignore')}.")
        kept = kept_frame([column.take(members.order) for column in roles.kept], typed=training)
    bags = Bags(members.arrange(columns), members.sizes, known)
    dataset = replace(
        with_bag_columns(name, bags, table, roles, members, options, training), kept=kept
    )
    if training:
        warn_of_answers(dataset)
        if roles.label and table.has_header and table.label is None:
            warn_of_other_labels(bags, roles.label, roles.features)
    return dataset.sampled(options.max_instances) if options.max_instances else dataset


def _row_names(table: Table, roles: Roles) -> Column:
    """Ids for bags of one row: a first column that serves nothing else, or the rows' numbers."""
    first = table.columns[0]
    if first in roles.unused and len(set(first.coded(missing=[""])[0]) - {-1}) == len(table):
        return first
    return Column("bag", numbered(len(table)))


def _check_plain(table: Table, roles: Roles, members: Membership) -> None:
    """Take each row for a bag only if no column could be grouping the rows."""
    if len(members.ids) < len(table) or (roles.bag and key(roles.bag.name) != "id"):
        return
    cure = f"Name the bag ids with {flag('bag')}, or use {flag('bag', NONE)} if each row is a bag."
    answer = next(reversed(roles.answers), None)
    labels = answer.coded()[0] if answer else np.zeros(len(table), dtype=int)
    for column in roles.unused + (roles.features if answer else []):
        if _could_be_ids(column, labels, suspect=column in roles.unused):
            raise DataError(f"column '{column.name}' may or may not hold bag ids. {cure}")
    warn(f"no column groups the rows, so each row is read as a bag. {cure}")


def _could_be_ids(column: Column, labels: Ints, suspect: bool) -> bool:
    """Whether its values repeat and each keep to one label, and do not look like measurements."""
    codes, values = pd.factorize(column.cells.astype(object), use_na_sentinel=False)
    if not min(max(labels.max() + 1, 1), FEW) < len(values) <= 0.75 * len(codes):
        return False
    label_of = np.empty(len(values), dtype=int)
    label_of[codes] = labels
    if (label_of[codes] != labels).any():
        return False
    numbers = [to_number(str(value)) for value in values]
    if any(number and number % 1 for number in numbers):
        return False
    return suspect or None in numbers or bool((np.diff(codes) >= 0).all())
