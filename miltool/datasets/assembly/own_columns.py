"""Reads the columns that `holdout`, `stratify` and `subgroup` name."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from miltool.core.errors import DataError, flag, suggestion
from miltool.datasets.assembly.membership import Membership
from miltool.datasets.bag_columns import UNKNOWN, BagColumns
from miltool.datasets.formats.table import Column, Table, to_number, warn_of_lookalikes
from miltool.datasets.options import IfPresent, ReadOptions


def own_columns(table: Table, options: ReadOptions) -> list[Column]:
    return list(dict.fromkeys(table.find(name, option) for option, name in _named(table, options)))


def read_own_columns(table: Table, options: ReadOptions, members: Membership) -> BagColumns:
    cells: dict[str, Sequence[str]] = {}
    named: dict[str, list[str]] = {"holdout": [], "stratify": [], "subgroup": []}
    for option, wanted in _named(table, options):
        column = table.find(wanted, option)
        named[option].append(name := column.name or f"column {wanted}")
        codes, values = column.coded()
        warn_of_lookalikes(values, column)
        cure = f"For {flag(option)} a bag can have only one."
        codes = members.agreed(codes, values, f"the '{name}' values", cure)
        cells[name] = np.array([*values, UNKNOWN], object)[codes].tolist()
    holdout, stratify = (next(iter(named[option]), None) for option in ("holdout", "stratify"))
    held = [_as_written(one.partition("=")[2], cells[str(holdout)]) for one in options.holdout]
    subgroups = tuple(dict.fromkeys(named["subgroup"]))
    return BagColumns(pd.DataFrame(cells), holdout, tuple(dict.fromkeys(held)), stratify, subgroups)


def _named(table: Table, options: ReadOptions) -> list[tuple[str, str | int]]:
    pairs = options.own_columns
    return [pair for pair in pairs if not isinstance(pair[1], IfPresent) or table.look_up(pair[1])]


def _as_written(wanted: str, cells: Sequence[str]) -> str:
    """The column's own spelling of a value, which may differ in case, or be 2.0 for 2."""
    wanted, values = wanted.strip(), list(dict.fromkeys(cells))
    for spell in (str, str.casefold, to_number):
        if spell(wanted) is not None:
            for value in (value for value in values if spell(value) == spell(wanted)):
                return value
    cure = f"For several values, repeat {flag('holdout')}." if "," in wanted else ""
    raise DataError(
        f"{flag('holdout')}: no bag has the value '{wanted}'. {cure or suggestion(wanted, values)}"
    )
