"""Labels from a second table, joined on the bag id."""

import re
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from miltool.core.bags import Ints
from miltool.core.errors import DataError, flag, listing, warn
from miltool.datasets.assembly.roles import evident_column, lone_label
from miltool.datasets.formats.readers import read_file
from miltool.datasets.formats.table import Column, Table
from miltool.datasets.names import key
from miltool.datasets.options import ReadOptions


def join_labels(table: Table, options: ReadOptions, training: bool) -> tuple[Table, ReadOptions]:
    """The table with the sheet's columns after its own, and options that point at those."""
    path = Path(str(options.labels)).expanduser()
    bag = evident_column(table, "bag") if options.bag is None else table.look_up(options.bag)
    # A number counts on from the data's columns, and passes over the sheet's ids.
    past = [int(n) - len(table.columns) for n in options.keep if str(n).isdecimal()]
    keep = (*options.keep, *past, *(number + 1 for number in past))
    name = bag.name if bag else None
    reading = replace(options, bag=name, keep=keep, array=None, header=None, separator=None)
    try:
        sheet = read_file(path, reading)
        bag, ids = _id_columns(table, sheet, bag)
        answer = options.target or options.label or ""
        own = table.look_up(answer) or evident_column(table, "label")
        if own and "labels" in options.optional and {*_coded(bag)[1]} - {*_coded(ids)[1]}:
            return table, replace(options, labels=None)
        rows = _matching_rows(bag, ids, sheet, path.name, training)
    except DataError as error:
        raise DataError(f"{path} ({flag('labels')}): {error}") from error.__cause__

    def place(row: int) -> str:
        return f"{sheet.place(rows[row]) if rows[row] >= 0 else 'no row'} of {path.name}"

    others = [column for column in sheet.columns if column is not ids]
    wanted = {r: getattr(options, r) for r in ("label", "target", "group", "fold")}
    found = {role: sheet.look_up(name) for role, name in wanted.items() if name is not None}
    if options.label is None and options.target is None:
        found["label"] = lone_label(sheet, ids, options) or evident_column(sheet, "label")
        if found["label"] is None:
            names = listing(column.name for column in sheet.columns)
            cure = f"Name the one to predict with {flag('label')} or {flag('target')}."
            raise DataError(f"{path} has the columns {names}. {cure}")
    numbers: dict[str, Any] = {
        role: len(table.columns) + others.index(column) + 1
        for role, column in found.items()
        if column in others
    }
    joined = [replace(column.take(rows), is_extra=True, place=place) for column in others]
    if "label" in numbers:  # the data may have a column of that name too
        numbers["nominal"] = [
            numbers["label"] if n == options.label else n for n in options.nominal
        ]
    follows = table.follows | (sheet.follows & {"decimal", "encoding"})
    table = replace(table, columns=table.columns + joined, bag=bag, follows=follows)
    return table, replace(options, **numbers)


def _id_columns(table: Table, sheet: Table, bag: Column | None) -> tuple[Column, Column]:
    names = {key(column.name): column for column in sheet.columns if sheet.has_header}
    shared = [column for column in table.columns if column.name and key(column.name) in names]
    if bag is None and len(shared) != 1:
        raise DataError(f"to join the two, name the data's bag ids with {flag('bag')}.")
    bag = bag or shared[0]
    ids = set(_coded(bag)[1])
    named = [column for column in sheet.columns if column.name]
    best = max(named, key=lambda column: len(ids.intersection(_coded(column)[1])))
    return bag, names.get(key(bag.name)) or evident_column(sheet, "bag") or best


def _coded(ids: Column) -> tuple[Ints, list[str]]:
    codes, values = ids.coded(missing=[""])
    return codes, [re.sub(r"^(\d+)\.0$", r"\1", value) for value in values]  # as pandas writes 7


def _matching_rows(bag: Column, ids: Column, sheet: Table, name: str, training: bool) -> Ints:
    """For each row of the data, its bag's row in the sheet, or -1."""
    codes, listed = _coded(ids)
    row_of: dict[str, int] = {}
    for row in np.flatnonzero(codes >= 0).tolist():
        first = row_of.setdefault(listed[codes[row]], row)
        if first != row and any(str(c.cells[first]) != str(c.cells[row]) for c in sheet.columns):
            places = f"{sheet.place(first)} and {sheet.place(row)}"
            raise DataError(f"bag '{listed[codes[row]]}' has two rows that differ: {places}.")
    codes, bags = _coded(bag)
    absent = [bag_id for bag_id in bags if bag_id not in row_of]
    if len(absent) == len(bags):
        raise DataError(
            f"its ids ({listing(listed, most=3)}) match none of the bags' "
            f"({listing(bags, most=3)}). Call its column of ids '{bag.name}', and spell them alike."
        )
    if absent:
        warn(f"{name} has no row for the bags {listing(absent)}.")
    if training and (unused := sorted(row_of.keys() - bags)):
        warn(f"{name} also lists bags that are not in this file: {listing(unused)}.")
    return np.array([*(row_of.get(bag_id, -1) for bag_id in bags), -1])[codes]
