"""Joins a second table, of the bags or the patients, to the data.

A wrong join gives bags the labels of others. Numbers match by chance, so they are only joined
under one name; and where two joins could be right, neither is taken.
"""

import re
from dataclasses import replace
from functools import cached_property

import numpy as np
import pandas as pd

from miltool.core.bags import Ints
from miltool.core.errors import DataError, flag, listing, warn
from miltool.datasets import names
from miltool.datasets.formats.cells import to_number
from miltool.datasets.formats.column import Column, texts
from miltool.datasets.formats.table import Sheet, Table
from miltool.datasets.names import is_counter
from miltool.datasets.options import Options, split_pair
from miltool.datasets.roles import evident_column, may_hold_ids

_MOST_COLUMNS = 64


class _Join:
    """A column of the data, and one of the second table. Case and a file's ending do not count."""

    def __init__(self, own: Column, theirs: Column, ignores_zeros: bool = False) -> None:
        self.own, self.theirs = own, theirs
        ids, self.listed = (_spelled(column, ignores_zeros) for column in (own, theirs))
        known = set(self.listed)
        self.ids = [one if one in known else _start_in(one, known) for one in ids]
        self.found = known.intersection(self.ids)
        self.share = sum(one in known for one in self.ids) / max(len(ids), 1)
        self.is_by_name = _stem(own.name) == _stem(theirs.name) != ""
        self.is_by_text = 2 * sum(to_number(one) is None for one in self.found) > len(self.found)
        self.option = flag("on", f"{own.name or 1}={theirs.name or 1}")

    @cached_property
    def first_rows(self) -> Ints:
        """For each row of the second table, the first with its id."""
        codes = pd.factorize(texts((self.theirs.ids[0], self.listed)))[0]
        return np.unique(codes, return_index=True)[1][codes]

    @cached_property
    def rows(self) -> Ints:
        """For each row of the data, the first row of the second table with its id, or -1."""
        row_of = dict(zip(texts((self.theirs.ids[0], self.listed)), self.first_rows, strict=True))
        return np.array([*(row_of.get(one, -1) for one in self.ids), -1])[self.own.ids[0]]

    def without_zeros(self) -> "_Join":
        return _Join(self.own, self.theirs, ignores_zeros=True)

    def contradicts(self, other: "_Join") -> bool:
        """By another column of the second table, one may find rows where the other finds none."""
        counts = ((self.rows >= 0) & (other.rows >= 0)) | (self.theirs is other.theirs)
        return bool((np.append(other.first_rows, -1)[self.rows] != other.rows)[counts].any())


def joined(table: Table, second: Table, name: str, options: Options) -> Table:
    """Give the data the second table, which has this name, as a sheet."""
    wanted = None if options.parse.files else options.roles.bag
    bag = (wanted and table.look_up(wanted)) or evident_column(table, "bag")
    join = _given_join(table, second, bag, options) or _evident_join(table, second, bag)
    things = "bags" if bag in (join.own, None) else f"'{join.own.name}' values"
    if absent := listing(pd.unique(texts(join.own.ids)[join.rows < 0])):
        warn(f"{name} has no row for the {things} {absent}.")
    unused = {*texts(join.theirs.ids)[~np.isin(join.first_rows, join.rows)]} - {""}
    if unused and options.expected is None:
        warn(f"{name} also lists {things} that are not in this file: {listing(sorted(unused))}.")

    def place(row: int) -> str:
        return f"{second.place(row) if row >= 0 else 'no row'} of {name}"

    sheet = Sheet(replace(second, place=place), join.rows, [join.theirs], join.first_rows)
    follows = table.follows | (second.follows & {"decimal", "encoding"}) | {"on"}
    return replace(table, sheets=[sheet], joined_on=join.own, bag=bag or join.own, follows=follows)


def _given_join(table: Table, second: Table, bag: Column | None, options: Options) -> _Join | None:
    """Follow `on`; or `bag`, if that names a column of the second table alone."""
    own, theirs = split_pair(options.parse.on or "")
    wanted, theirs = options.roles.bag, theirs or own
    if own and (not options.is_optional("on") or (table.look_up(own) and second.look_up(theirs))):
        join = _Join(table.find(own, "on"), second.find(theirs, "on"))
    elif bag and wanted and not table.look_up(wanted) and not options.is_optional("bag"):
        join = _Join(bag, second.find(wanted, "bag"))
    else:
        return None
    join = max(join, join.without_zeros(), key=lambda one: one.share)
    if not join.found:
        raise _unjoined([join])
    return join


def _evident_join(table: Table, second: Table, bag: Column | None) -> _Join:
    """Join on the bag ids if both tables call them alike. Else take the ids that they call alike,
    or that are the same text."""
    listed = [c for c in second.columns if may_hold_ids(c)] or second.columns[:1]
    direct = [c for c in listed if bag and _stem(c.name) == _stem(bag.name) != ""][:1]
    if bag and direct and not is_counter(bag.name) and _Join(bag, direct[0]).found:
        listed, others = direct, []
    else:
        others = [c for c in table.columns if not (c is bag or c.is_feature) and may_hold_ids(c)]
    if len(others) > _MOST_COLUMNS:  # then most hold counts or categories
        others = [c for c in others if names.is_id_name(c.name) or second.look_up(c.name)]
    joins = [
        _Join(own, theirs)
        for own in filter(None, [bag, *others])
        for theirs in listed
        if own is bag or names.is_id_name(own.name) or _is_unique(theirs)
    ]
    named = [j for j in joins if j.is_by_name and (j.own is bag or not is_counter(j.own.name))]
    likely = [join for join in joins if join.found and (join in named or join.is_by_text)]
    if named and named[0].own is bag and named[0].found:
        # Two tables of a database each have an `id` of their own.
        likely += [j for j in joins if j.theirs is named[0].theirs and names.is_id_name(j.own.name)]
    most = max((join.share for join in likely), default=0)
    likely = [j for j in likely if 2 * j.share > most or (j.own is bag and j.is_by_text)]
    likely = [join for join in likely if _is_unique(join.theirs)] or likely
    best = max(likely, key=lambda join: (join.own is bag, join.share), default=None)
    if padded := [j for j in ([best] if best else named) if j.without_zeros().share > j.share]:
        raise DataError(
            f"some of its ids differ from those in '{padded[0].own.name}' only by leading zeros "
            f"or a dash. If they are the same, add {padded[0].option}."
        )
    if best is None:
        raise _unjoined([*named, *joins])
    if rivals := [join for join in likely if best.contradicts(join)]:
        ways = " or ".join(dict.fromkeys(join.option for join in (best, *rivals)))
        raise DataError(f"it could be joined in several ways. Choose with {ways}.")
    return best


def _is_unique(column: Column) -> bool:
    """Whether it has an id for nearly each row; a few may be listed twice."""
    return len(column.ids[1]) >= 0.8 * int(np.count_nonzero(column.ids[0] >= 0))


def _stem(name: str) -> str:
    """Give `slide` and `Slide ID` one name, and a column's number none."""
    return "" if name.isdigit() else re.sub("(?<=.)(id|name)$", "", names.key(name))


def _spelled(column: Column, ignores_zeros: bool) -> tuple[str, ...]:
    return tuple(map(names.without_zeros, column.bare_ids)) if ignores_zeros else column.bare_ids


def _start_in(barcode: str, listed: set[str]) -> str:
    """Find the longest start of a barcode that is listed, such as its patient's id."""
    least = len(names.patient_in(barcode)) or len(barcode)
    ends = range(len(barcode) - 1, least - 1, -1)
    starts = (barcode[:end] for end in ends if not barcode[end].isalnum())
    return next((start for start in starts if start in listed), barcode)


def _unjoined(joins: list[_Join]) -> DataError:
    loose = (join.without_zeros() for join in joins if _is_unique(join.theirs))
    if possible := sorted((join for join in loose if join.share > 0.5), key=lambda j: -j.share):
        return DataError(
            "no name tells which ids to join on, and numbers can match by chance. Name the columns "
            f"that hold the same ids, as in {' or '.join(j.option for j in possible[:4])}."
        )
    theirs, own = (listing(c.ids[1], 3) for c in (joins[0].theirs, joins[0].own)) if joins else "??"
    return DataError(
        f"its ids ({theirs}) match none of the bags' ({own}). Spell them alike, or name the two "
        f"columns with {flag('on', 'DATA_COLUMN=SHEET_COLUMN')}."
    )
