"""Finds a model's features among the columns of new bags."""

import re

import numpy as np

from miltool.core.errors import DataError, flag, listing
from miltool.datasets.formats.cells import made_unique
from miltool.datasets.formats.column import Column
from miltool.datasets.formats.table import Table
from miltool.datasets.options import NONE, Expected


def by_name(table: Table, expected: Expected) -> list[Column]:
    """Take each one's name as it is, and failing that in another case."""
    wanted = [feature.name for feature in expected.features or ()]
    if table.is_sparse:
        absent = set(wanted) - {column.name for column in table.columns}
        table.columns += [Column(name, np.zeros(len(table)), is_feature=True) for name in absent]
    columns = [*sorted(table.columns, key=lambda c: not c.is_feature), *table.sheet_columns]
    exact = dict(zip(made_unique([column.name for column in columns]), columns, strict=True))
    by_case = {name.casefold(): exact[name] for name in exact.keys() - wanted}
    found = [exact.get(name) or by_case.pop(name.strip().casefold(), None) for name in wanted]
    if missing := [name for name, column in zip(wanted, found, strict=True) if column is None]:
        raise DataError(f"the model needs features that are missing: {listing(missing)}.")
    is_counted = wanted[:1] == ["f1"] and any(map(str.isdigit, expected.left_out))
    if is_counted and table.store and len(table.columns) > len(wanted):
        raise DataError(f"the bags have more columns than the model's {len(wanted)} features.")
    return [column for column in found if column]


def by_position(table: Table, unnamed: list[Column], expected: Expected) -> list[Column]:
    """Count the columns first, as one too few or too many would shift every feature."""
    wanted = [feature.name for feature in expected.features or ()]
    numbered = [name for name in (*wanted, *expected.left_out) if re.fullmatch(r"f\d+", name)]
    if not wanted or len(unnamed) == len(numbered):
        return by_name(table, expected)
    if len(unnamed) == len(wanted):
        return unnamed if table.store or numbered else by_name(table, expected)
    cure = (
        f" There is no header, so give the numbers of other columns to {flag('bag')}, "
        f"{flag('label')} and {flag('ignore')}, or say {flag('label', NONE)}."
    )
    needs = f"the bags have {len(unnamed)} features, but the model needs {len(numbered or wanted)}."
    raise DataError(needs if table.store else needs + cure)
