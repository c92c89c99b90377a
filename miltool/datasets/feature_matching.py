"""Finds a fitted model's features among the columns of new data.

`expected` describes the training data. Both functions return one column for each of the model's
features, in the model's order, or raise if the new data does not have them all.

`expected.left_out` names the training columns that did not become features. `table.pack_features`
is a function, used here only as a sign that each bag was read from a file of its own. A column
`is_feature` if its file format says so, and `table.metadata_columns` are those of joined tables.
`make_unique` renames repeated names to x, x.2, x.3. `flag` spells an option as the user writes it.
`NONE` is the option value "none".
"""

import re

import numpy as np

from miltool.core.errors import DataError, flag, quoted_list
from miltool.datasets.formats.cells import make_unique
from miltool.datasets.formats.column import Column
from miltool.datasets.formats.table import Table
from miltool.datasets.options import NONE, ExpectedData


def match_by_name(table: Table, expected: ExpectedData) -> list[Column]:
    """Match each feature by its exact name, or failing that by its name in another case.

    A sparse file has no column for a feature that is always 0, so such a column is added to the
    table. Training data without a header has the features f1, f2..., and its unused columns go by
    their numbers in `expected.left_out`. Further columns in bags' own files are then refused, since
    they could shift the features unnoticed.
    """
    names = [feature.name for feature in expected.features or ()]
    if table.is_sparse:
        absent = set(names) - {column.name for column in table.columns}
        table.columns += [Column(name, np.zeros(len(table)), is_feature=True) for name in absent]
    columns = [*sorted(table.columns, key=lambda c: not c.is_feature), *table.metadata_columns]
    by_name = dict(zip(make_unique([column.name for column in columns]), columns, strict=True))
    caseless = {name.casefold(): by_name[name] for name in by_name.keys() - names}
    matches = [by_name.get(name) or caseless.pop(name.strip().casefold(), None) for name in names]
    if missing := [name for name, column in zip(names, matches, strict=True) if column is None]:
        raise DataError(f"the model needs features that are missing: {quoted_list(missing)}.")
    is_positional = names[:1] == ["f1"] and any(map(str.isdigit, expected.left_out))
    if is_positional and table.pack_features and len(table.columns) > len(names):
        raise DataError(f"the bags have more columns than the model's {len(names)} features.")
    return [column for column in matches if column]


def match_by_position(table: Table, unnamed: list[Column], expected: ExpectedData) -> list[Column]:
    """Match the `unnamed` columns of a file without a header, which are called f1, f2 and so on.

    The columns are counted first, as one too few or too many would shift every feature.
    """
    names = [feature.name for feature in expected.features or ()]
    numbered = [name for name in (*names, *expected.left_out) if re.fullmatch(r"f\d+", name)]
    if not names or len(unnamed) == len(numbered):
        return match_by_name(table, expected)
    if len(unnamed) == len(names):
        return unnamed if table.pack_features or numbered else match_by_name(table, expected)
    hint = (
        f" There is no header, so give the numbers of other columns to {flag('bag')}, "
        f"{flag('label')} and {flag('ignore')}, or say {flag('label', NONE)}."
    )
    counts = f"the bags have {len(unnamed)} features, but the model needs {len(numbered or names)}."
    raise DataError(counts if table.pack_features else counts + hint)
