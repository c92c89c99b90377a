"""Asks about numbers such as 999 or -9, which registries write for a missing value."""

from collections.abc import Iterable, Iterator

import numpy as np

from miltool.core.bags import Floats
from miltool.core.errors import DataError, flag
from miltool.datasets.dataset import Dataset
from miltool.datasets.formats.cells import meaning, spell_number
from miltool.datasets.options import NONE, split_pair
from miltool.datasets.roles import Roles

_SPELLED = [one for n in range(1, 9) for one in ("9" * n + "8", "9" * n + "7", "9" * n + "9.9")]
_SPELLED += [digit * n for digit in "789" for n in range(2, 10)]
_CODES = np.array([9, -7, -8, -9, *(sign * float(one) for one in _SPELLED for sign in (1, -1))])
_LONG_CODES = _CODES[abs(_CODES) > 100]


def about_codes(dataset: Dataset, roles: Roles) -> Iterator[str]:
    found, bags = {}, dataset.bags
    for column in roles.all("label", "target", "time", "covariates"):
        values = roles.members.firsts(column).take(np.flatnonzero(dataset._is_training)).coded[1]
        numbers = (meaning(value, column.decimal) for value in values)
        found[column] = _codes(np.array([one for one in numbers if isinstance(one, float)]))
    ends = np.fmin.reduce(bags._extremes[0]), np.fmax.reduce(bags._extremes[1])
    for at in np.flatnonzero(np.isin(ends, _LONG_CODES).any(axis=0) & (not bags.is_large)):
        found[roles.features[at]] = _codes(bags.instances[:, at], least_gap=2)
    for column, codes in found.items():
        if codes and not (column.is_literal or column.holds_words):
            yield _question(roles.members.table.option_value(column), codes)


def refuse_codes(data: Dataset, missing: Iterable[str]) -> None:
    """Check a test set's targets, unless the option `missing` says that a code is real."""
    if data.targets is None or any(split_pair(pair)[1] == NONE for pair in missing):
        return
    for role, values in data._task.columns(data.targets).items():
        if role in data.roles and (codes := _codes(values.astype(float))):
            raise DataError(f"{data.name}: {_question(data.roles[role], codes)}")


def _codes(values: Floats, least_gap: float = 0.25) -> list[str]:
    """Find the codes that lie far beyond the other values. The gap counts in ranges of those;
    a short code, which is more often real, must lie two of them away."""
    values, found = np.unique(values[~np.isnan(values)]), []
    for code in values[np.isin(values, _CODES)].tolist():
        is_akin = np.isin(values, _CODES) & (abs(values - code) <= abs(code) / 4)
        others = values[~(is_akin | np.isin(values, _LONG_CODES))]
        if len(others) > 1:
            gap = max(code - others[-1], others[0] - code)
            if gap > np.ptp(others) * (least_gap if abs(code) > 100 else 2):
                found.append(spell_number(code))
    return found


def _question(column: str, codes: list[str]) -> str:
    missing = " ".join(flag("missing", f"{column}={code}") for code in codes)
    return (
        f"'{column}' has {' and '.join(codes)}, far from its other values. If that stands for "
        f"unknown, add {missing}; if it is real, {flag('missing', f'{column}={NONE}')}."
    )
