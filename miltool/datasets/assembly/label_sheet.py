"""Labels and other columns from a second table, joined on the bag's or the patient's id."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from miltool.core.bags import Ints
from miltool.core.errors import DataError, flag, listing, warn
from miltool.core.spreadsheets import GAPS
from miltool.datasets.assembly.ids import (
    Pair,
    as_keys,
    describes_bags,
    holder_of,
    key_columns,
    rows_in,
)
from miltool.datasets.assembly.roles import evident_column, lone_label
from miltool.datasets.formats.readers import read_file
from miltool.datasets.formats.table import Column, Table, to_number
from miltool.datasets.names import is_id_name, key
from miltool.datasets.options import ReadOptions


def join_labels(table: Table, options: ReadOptions, training: bool) -> tuple[Table, ReadOptions]:
    """The table with the sheet's columns after its own, and options that point at those."""
    path = Path(str(options.labels)).expanduser()
    try:
        sheet = read_file(path, _reading(table, options))
        bag, own, ids = _id_columns(table, sheet, options)
        if "labels" in options.optional and _has_own_labels(table, sheet, (own, ids), options):
            return table, replace(options, labels=None)
        rows = _matching_rows(own, ids, sheet, path.name, own is bag, training)
        found = _roles(table, sheet, ids, options, training)
        used = {*found.values(), *map(sheet.look_up, (*options.named_columns, *options.keep))}
        ignored = {sheet.look_up(name) for name in options.ignore if not str(name).isdigit()}
        _refuse_two_rows(sheet, ids, "bag" if own is bag else own.name, ignored - used)
    except DataError as error:
        raise DataError(f"{path} ({flag('labels')}): {error}") from error.__cause__

    def place(row: int) -> str:
        return f"{sheet.place(rows[row]) if rows[row] >= 0 else 'no row'} of {path.name}"

    others = [column for column in sheet.columns if column is not ids]
    joined = {c: replace(c.take(rows), is_extra=True, place=place) for c in others}
    # A number counts on from the data's columns, and passes over the sheet's ids.
    number_of: Any = {c: n for n, c in enumerate([*table.columns, *others], 1)}
    number_of[ids] = number_of[own]
    is_group = own is not bag and describes_bags(own, bag)
    if options.group is None and is_group and not evident_column(table, "group"):
        found["group"] = own  # or a patient's slides, with their one label, would leak across folds
    numbers = {role: number_of[column] for role, column in found.items()}
    if "label" in numbers:  # the data may have a column of that name too
        numbers["nominal"] = [
            numbers["label"] if n == options.label else n for n in options.nominal
        ]
    numbers["outcomes"] = tuple(number_of.get(sheet.look_up(n), n) for n in options.outcomes)
    if options.bag is not None and not table.look_up(options.bag) and sheet.look_up(options.bag):
        numbers["bag"] = number_of[bag]
    of_bags = [*options.outcomes, *(name for _, name in options.own_columns)]
    superseding = {joined.get(sheet.look_up(name)) for name in of_bags}  # type: ignore[arg-type]
    columns = list(table.columns)
    for column in (joined[c] for c in others if c in found.values() or joined[c] in superseding):
        if (twin := _twin(table, column)) and twin not in (bag, own):
            if describes_bags(twin, bag) and (odd := _differences(twin, column)).size:
                warn(
                    f"both tables have '{column.name}', and {table.place(odd[0])} differs from "
                    f"{place(odd[0])}. The values of {path.name} are used."
                )
            columns[columns.index(twin)] = column if column in superseding else twin
    follows = table.follows | (sheet.follows & {"decimal", "encoding"})
    table = replace(table, columns=[*columns, *joined.values()], bag=bag, follows=follows)
    table.joined_on = own.name if own.name == ids.name else f"{own.name} = {ids.name}"
    return table, replace(options, **numbers)


def _reading(table: Table, options: ReadOptions) -> ReadOptions:
    """The columns that it may be joined on, or that may be kept, stay as they are written."""
    bag = evident_column(table, "bag") if options.bag is None else table.look_up(options.bag)
    ids = [c.name for c in table.columns if c is bag or is_id_name(c.name) or c.is_extra]
    past = [int(n) - len(table.columns) for n in options.keep if str(n).isdecimal()]
    keep = (*options.keep, *past, *(number + 1 for number in past), *ids)
    unlike = dict.fromkeys(("files", "array", "header", "separator"))
    return replace(options, keep=keep, **unlike)  # type: ignore[arg-type]


def _has_own_labels(table: Table, sheet: Table, pair: Pair, options: ReadOptions) -> bool:
    """Whether a test file has labels, and is not of the bags that the sheet lists."""
    named = table.look_up(next(iter(options.answers.values()), ""))
    if not (own := named or evident_column(table, "label")):
        return False
    if ((rows := rows_in(*pair)) < 0).any():
        return True
    theirs = _twin(sheet, own)
    if not (theirs and describes_bags(own, pair[0]) and _differences(own, theirs.take(rows)).size):
        return False
    warn(
        f"its own '{own.name}' differs from that in {options.labels}, which is therefore not used."
    )
    return True


def _twin(table: Table, column: Column) -> Column | None:
    has_name = column.name and not column.name.isdigit() and column.coded()[1]
    return table.look_up(column.name) if has_name else None


def _differences(one: Column, other: Column) -> Ints:
    """The rows where both have a value, and not the same."""

    def meanings(column: Column) -> pd.Series:
        codes, values = column.coded(missing=GAPS)
        numbers = (to_number(value.replace(column.decimal, ".")) for value in values)
        pairs = zip(values, numbers, strict=True)
        spelled = [value.casefold() if number is None else number for value, number in pairs]
        return pd.Series(np.array([*spelled, None], object)[codes])

    first, second = meanings(one), meanings(other)
    return np.flatnonzero(first.notna() & second.notna() & (first != second))


def _id_columns(table: Table, sheet: Table, options: ReadOptions) -> list[Column]:
    """The data's bag ids, and the two columns of the join. `bag` may name the sheet's."""
    given = None if options.bag is None else table.look_up(options.bag)
    theirs = None if options.bag is None or given else sheet.look_up(options.bag)
    bag = given or (evident_column(table, "bag") if theirs or options.bag is None else None)
    if bag is None:
        names = {key(column.name) for column in sheet.columns if sheet.has_header}
        shared = [column for column in table.columns if column.name and key(column.name) in names]
        if len(shared) != 1:
            raise DataError(f"to join the two, name the data's bag ids with {flag('bag')}.")
        bag = shared[0]
    return [bag, bag, theirs] if theirs else [bag, *key_columns(table, bag, sheet, options)]


def _roles(
    table: Table, sheet: Table, ids: Column, options: ReadOptions, training: bool
) -> dict[str, Column]:
    """The sheet's columns that have one. It may have no label if it is there for other columns."""
    wanted = {**options.answers, "group": options.group, "fold": options.fold}
    found = {role: sheet.look_up(name) for role, name in wanted.items() if name is not None}
    if not options.answers:
        may_lack = not training or (options.own_columns and evident_column(table, "label"))
        lone = None if may_lack and options.covariates else lone_label(sheet, [ids], options)
        found["label"] = lone or evident_column(sheet, "label")
        if not (found["label"] or may_lack):
            names = listing(column.name for column in sheet.columns)
            cure = f"Name the one to predict with {flag('label')} or {flag('target')}."
            cure += f" Survival takes {flag('time')} and {flag('event')}."
            raise DataError(f"it has the columns {names}. {cure}")
    if ids is found.get("group") and table.look_up(ids.name):  # which the join need not be on
        del found["group"]
    return {role: column for role, column in found.items() if column}


def _refuse_two_rows(sheet: Table, ids: Column, noun: str, ignored: set[Column | None]) -> None:
    for row, first in enumerate(rows_in(ids, ids).tolist()):
        twice = [c for c in sheet.columns if c not in ignored] if -1 < first < row else []
        if names := listing(c.name for c in twice if str(c.cells[first]) != str(c.cells[row])):
            raise DataError(
                f"{noun} '{ids.take(np.array([row])).coded()[1][0]}' has two rows that differ: "
                f"{sheet.place(first)} and {sheet.place(row)}, in {names}. Mend them, or name "
                f"what is not needed with {flag('ignore')}."
            )


def _matching_rows(
    own: Column, ids: Column, sheet: Table, name: str, by_bag: bool, training: bool
) -> Ints:
    """For each row of the data, its row in the sheet, or -1."""
    (_, wanted), (_, listed) = as_keys(own, ids)
    many = "bags" if by_bag else f"'{own.name}' values"
    known = set(listed)
    absent = [value for value in wanted if value not in known]
    if len(absent) == len(wanted):
        cure = f"Call its column of ids '{own.name}', and spell them alike."
        if other := holder_of(own, sheet):
            cure = f"Its column '{other.name}' has them; give the two columns one name."
        raise DataError(
            f"its ids ({listing(listed, 3)}) match none of the bags' ({listing(wanted, 3)}). {cure}"
        )
    if absent:
        warn(f"{name} has no row for the {many} {listing(absent)}.")
    if training and (unused := sorted(known.difference(wanted))):
        warn(f"{name} also lists {many} that are not in this file: {listing(unused)}.")
    return rows_in(own, ids)
