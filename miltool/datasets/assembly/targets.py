"""A number to predict for each bag."""

from dataclasses import replace

import numpy as np

from miltool.core.bags import Floats
from miltool.core.errors import flag, warn
from miltool.datasets.assembly.membership import Membership
from miltool.datasets.formats.table import Column


def read_targets(column: Column | None, members: Membership) -> Floats:
    """Each bag's target; NaN if it has none."""
    if column is None:
        return np.full(len(members.ids), np.nan)
    cure = f"A bag can have only one; check {flag('bag')}."
    return members.numbers(column.only_numbers(), "the targets", cure)


def split_at(threshold: float, column: Column) -> Column:
    """A column of labels: 1 where the target is at least the threshold, and otherwise 0."""
    values = column.only_numbers()
    labels = np.where(np.isnan(values), np.nan, values >= threshold)
    return replace(column, cells=labels, categories=("0", "1"))


def warn_of_gaps(column: Column, values: Floats, members: Membership, role: str) -> None:
    """Name the rows without a value, unless each bag gives its own just once."""
    known = ~np.isnan(values)
    counts = np.bincount(members.bag_of_row, known)
    gaps = np.flatnonzero(counts[members.bag_of_row] == 0 if counts.max() == 1 else ~known)
    if gaps.size:
        others = f", as in {gaps.size - 1} more rows" * (gaps.size > 1)
        place = members.locate(gaps[0], column)
        warn(f"{place}: the {role} '{column.name}' is missing{others}.")
