"""Asks what the outcome's column leaves open, and about codes that stand for a missing value."""

from collections.abc import Iterator

import numpy as np

from miltool.core.bags import Floats
from miltool.core.errors import flag, listing, warn
from miltool.core.labels import evident_positive
from miltool.datasets.dataset import Dataset
from miltool.datasets.formats.cells import meaning
from miltool.datasets.outcomes.endpoints import endpoint_of, half_of, may_be_half
from miltool.datasets.outcomes.survival import other_halves
from miltool.datasets.roles import IGNORED, Roles

_CODES = [sign * (10**digits - 1) for digits in range(1, 7) for sign in (-1, 1)]


def about_classes(classes: tuple[str, ...], is_positive_chosen: bool) -> Iterator[str]:
    if errors := listing(name for name in classes if name[:1] == "#" and name[-1] in "!?"):
        yield f"the label {errors} is a spreadsheet's error. Mend it, or leave the cell empty."
    elif len(classes) == 2 and not is_positive_chosen and evident_positive(*classes) is None:
        yield (
            "the names of the classes do not tell which is positive, the one that a bag's key "
            f"instances show. Add {' or '.join(flag('positive', name) for name in classes)}."
        )


def about_censoring(roles: Roles) -> Iterator[str]:
    """Ask before the time of a survival study is taken for a target. Its event may be a label."""
    column = roles.one("target") or roles.one("label")
    if not (column and may_be_half(column) and (half := half_of(roles.members.firsts(column)))):
        return
    lacking, endpoints = "event" if half == "time" else "time", (endpoint_of(column), None)
    others = other_halves(roles, lacking)
    others = [one for one in others if endpoint_of(one) in endpoints or not endpoints[0]]
    other = min(others, key=lambda one: endpoint_of(one) != endpoints[0], default=None)
    pair = {half: column.name, lacking: other.name if other else "COLUMN"}
    doubt = (
        f"'{column.name}' looks like the {half} of a survival study, and alone it ignores the "
        f"{lacking}. For survival, use {flag('time', pair['time'])} {flag('event', pair['event'])}."
    )
    if other and roles.left_out.get(other) == IGNORED:
        return
    if other and half == "time":
        yield f"{doubt} To predict it all the same, add {flag('ignore', other.name)}."
    elif other or half_of(roles.members.firsts(column), is_sure=True) == "time":
        warn(doubt)


def about_codes(dataset: Dataset, roles: Roles) -> Iterator[str]:
    """Ask about a value such as 999 or -9 that lies far from all the others of its column."""
    found, bags = {}, dataset.bags
    for column in roles.all("label", "target", "time", "covariates"):
        values = roles.members.firsts(column).take(np.flatnonzero(dataset._is_training)).coded[1]
        numbers = (meaning(value, column.decimal) for value in values)
        found[column] = _code(np.array([one for one in numbers if isinstance(one, float)]), 0.25)
    ends = np.fmin.reduce(bags._extremes[0]), np.fmax.reduce(bags._extremes[1])
    for at in np.flatnonzero(np.isin(ends, _CODES[4:]).any(axis=0) & (not bags.is_large)):
        found[roles.features[at]] = _code(np.unique(bags.instances[:, at]), 2)
    for column, code in found.items():
        if code and not (column.is_literal or column.holds_words):
            missing, real = (flag("missing", f"{column.name}={one}") for one in (code, "none"))
            yield (
                f"'{column.name}' has {code}, far from its other values. If that stands for "
                f"unknown, add {missing}; if it is real, {real}."
            )


def _code(values: Floats, least_gap: float) -> int | None:
    """Find the code among a column's different values. The gap counts in ranges of the others;
    a short code, which is more often real, must lie two of them away."""
    values = values[~np.isnan(values)]
    for code in _CODES if len(values) > 2 else ():
        others = values[(values != code) & ((abs(values) < 999) | ~np.isin(values, _CODES))]
        if code in (values.min(), values.max()) and len(others) > 1:
            least = np.ptp(others) * (least_gap if abs(code) > 99 else 2)
            if np.abs(others - code).min() > least:
                return code
    return None
