"""Detects numbers such as 999 or -9, which registries write for a missing value.

Such a code would be learnt from as if it were real. The user is asked about one that lies far
outside the other values of a checked column, and answers with the option `missing`.

That option takes COLUMN=999 for a code, or COLUMN=none (`NONE`) if all values are real, which makes
the column `is_verbatim`. A code is *long* if it is beyond ±100. `roles` says what each column of
the table is used for, and `dataset.roles` has the columns' names by role. `flag` spells an option
as the user writes it, and `split_pair` splits COLUMN=VALUE.
"""

from collections.abc import Iterable, Iterator
from fnmatch import fnmatchcase

import numpy as np

from miltool.core.bags import Floats
from miltool.core.errors import DataError, flag
from miltool.datasets.dataset import Dataset
from miltool.datasets.formats.cells import number_to_text, parse_cell
from miltool.datasets.options import NONE, split_pair
from miltool.datasets.roles import Roles

_DIGITS = ["9" * n + ending for n in range(1, 9) for ending in ("8", "7", "9.9")]  # 998, 99.9
_DIGITS += [digit * n for digit in "789" for n in range(2, 10)]  # 77, 8888, 999
_CODES = np.array([9, -7, -8, -9, *(sign * float(code) for code in _DIGITS for sign in (1, -1))])
_LONG_CODES = _CODES[abs(_CODES) > 100]


def check_missing_codes(dataset: Dataset, roles: Roles) -> Iterator[str]:
    """Yield a message for each outcome, covariate or feature that seems to hold such a code.

    A feature is only checked if its minimum or maximum is a long code, and the bags fit in memory.
    `first_per_bag` gives a column's value in each bag's first row, and `bags.min_max` each bag's
    minima and maxima. `name_in_options` is a column's name, or its number if there is no header.
    `as_categories.values` are a column's distinct cells, as text, without the missing ones.
    """
    codes_by_column, bags = {}, dataset.bags
    for column in roles.columns("label", "target", "time", "covariates"):
        training = roles.bag_rows.first_per_bag(column).take(np.flatnonzero(dataset.is_training))
        values = (parse_cell(value, column.decimal) for value in training.as_categories.values)
        codes_by_column[column] = _find_codes(np.array([v for v in values if isinstance(v, float)]))
    bounds = np.fmin.reduce(bags.min_max[0]), np.fmax.reduce(bags.min_max[1])
    for j in np.flatnonzero(np.isin(bounds, _LONG_CODES).any(axis=0) & (not bags.is_large)):
        codes_by_column[roles.features[j]] = _find_codes(bags.instances[:, j], min_distance=2)
    for column, codes in codes_by_column.items():
        if codes and not (column.is_verbatim or column.is_categorical):
            yield _message(roles.table.name_in_options(column), codes)


def check_test_targets(data: Dataset, missing: Iterable[str]) -> None:
    """Raise if a test set's targets hold such a code, unless `missing` has their COLUMN=none.

    `task_type.columns` splits the targets into arrays by role, such as "time" and "event". A
    COLUMN that is a number is taken to be theirs, since the file is no longer at hand.
    """
    if data.targets is None:
        return
    exempt = [name.casefold() for name, code in map(split_pair, missing) if code == NONE]
    for role, values in data.task_type.columns(data.targets).items():
        if role in data.roles and (codes := _find_codes(values.astype(float))):
            column = data.roles[role]
            if not any(name.isdigit() or fnmatchcase(column.casefold(), name) for name in exempt):
                raise DataError(f"{data.name}: {_message(column, codes)}")


def _find_codes(values: Floats, min_distance: float = 0.25) -> list[str]:
    """Return the codes that lie far outside the other values.

    The unit of distance is the range of the other values. A long code must lie `min_distance` units
    away. A short code is more often a real value, and must lie 2 units away.
    """
    values, codes = np.unique(values[~np.isnan(values)]), []
    for code in values[np.isin(values, _CODES)].tolist():
        is_similar_code = np.isin(values, _CODES) & (abs(values - code) <= abs(code) / 4)
        others = values[~(is_similar_code | np.isin(values, _LONG_CODES))]
        if len(others) > 1:
            distance = max(code - others[-1], others[0] - code)
            if distance > np.ptp(others) * (min_distance if abs(code) > 100 else 2):
                codes.append(number_to_text(code))
    return codes


def _message(column: str, codes: list[str]) -> str:
    missing = flag("missing", [f"{column}={code}" for code in codes])
    return (
        f"'{column}' has {' and '.join(codes)}, far from its other values. If that stands for "
        f"unknown, add {missing}; if it is real, {flag('missing', f'{column}={NONE}')}."
    )
