"""Cuts a table down to the bags that the option `where` chooses.

That is done before the columns get their roles. So all that follows, from the categories to the
checks for leaks, sees only those bags, as if the file had no others.

The table has a row for each instance or, with the option `files`, for each file, none of which has
been read yet. `bag_rows` tells which of its rows make up which bag. `flag` spells an option as the
user writes it.
"""

import logging
from dataclasses import replace
from itertools import compress, zip_longest
from typing import Any

import numpy as np
from numpy.typing import NDArray

from miltool.core.errors import DataError, flag, quoted_list, warn
from miltool.datasets.bag_columns import UNKNOWN
from miltool.datasets.bag_rows import BagRows
from miltool.datasets.conditions import Condition, Selection, describe
from miltool.datasets.formats.column import Column, row_values
from miltool.datasets.formats.table import Table
from miltool.datasets.groups import find_groups
from miltool.datasets.matching import decimal_mark, match_column, singles_out_few
from miltool.datasets.names import is_patient_name
from miltool.datasets.options import NONE, Options
from miltool.datasets.roles import Roles, find_superseded

_LOGGER = logging.getLogger(__name__)


def choose_bags(bag_rows: BagRows, options: Options) -> Table:
    """Return the table of the chosen bags, whose `excluded` has the ids of the others."""
    ids, (group_column, groups) = bag_rows.ids, _groups(bag_rows, options)
    id_columns = (bag_rows.id_column, bag_rows.table.joined_on, group_column)
    is_chosen, is_refused = np.ones(len(ids), bool), np.zeros(len(ids), bool)
    all_conditions, has_no_value, may_identify = list[Condition](), {}, False
    for column, conditions in _conditions_by_column(bag_rows.table, options).items():
        per_bag = bag_rows.per_bag(column, hint=f"For {flag('where')} a bag can have only one.")
        spelt, mask = match_column(per_bag, conditions, "where")
        cells = row_values(per_bag.as_categories, UNKNOWN)
        is_chosen &= mask
        is_refused |= ~mask & (cells != UNKNOWN)
        has_no_value[spelt[0].column] = ~mask & (cells == UNKNOWN)
        all_conditions += spelt
        may_identify |= column in id_columns or is_patient_name(column.name)
        may_identify |= singles_out_few(cells, spelt, decimal_mark(column), groups)
    selection = Selection(tuple(all_conditions), may_identify)
    if not is_chosen.any():
        raise DataError(f"{flag('where')}: no bag has {describe(all_conditions)}.")
    taken = f"the {is_chosen.sum()} of {len(ids)} bags with {selection.name}"
    _LOGGER.info("%s took %s.", flag("where"), taken)
    excluded = dict.fromkeys(compress(ids, is_refused), selection.reason)
    for name, mask in has_no_value.items():
        if lacking := [bag for bag in compress(ids, mask) if bag not in excluded]:
            count = f"{len(lacking)} of the {len(ids)} bags ({quoted_list(lacking, 3)})"
            warn(f"{flag('where')} left out {count}, as they have no '{name}'.")
            excluded |= dict.fromkeys(lacking, f"no value of {name}")
    table = bag_rows.table.take(np.flatnonzero(is_chosen[bag_rows.bag_of_row]))
    return replace(table, excluded=table.excluded | excluded, selection=selection)


def _conditions_by_column(table: Table, options: Options) -> dict[Column, list[Condition]]:
    """Return the conditions on each column, after blanking its codes of the option `missing`.

    `find_superseded` gives the column that counts, if two tables have it and one is ignored.
    """
    superseded, by_column = find_superseded(table, options), dict[Column, list[Condition]]()
    for condition in options.conditions("where"):
        column = table.find(condition.column, "where")
        by_column.setdefault(superseded.get(column, column), []).append(condition)
    for name, code in options.pairs("missing"):
        named = [*table.find_all(name), *filter(None, [table.look_up(name)])]
        for column in by_column:
            if any(namesake in named for namesake in table.namesakes(column)):
                column.set_missing(None if code == NONE else code)
    return by_column


def _groups(bag_rows: BagRows, options: Options) -> tuple[Column | None, NDArray[Any]]:
    """Return the column of groups, such as patients, if any; and each bag's group, or its id."""
    named = filter(None, map(bag_rows.table.look_up, options.columns("group")))
    by_role = {"bag": [bag_rows.id_column], "group": [*filter(bag_rows.is_bag_level, named)]}
    column, groups = find_groups(Roles(bag_rows.table, bag_rows, by_role))
    return column, np.array([group or bag for group, bag in zip_longest(groups, bag_rows.ids)])
