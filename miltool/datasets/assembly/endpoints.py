"""Notices the times and events of a survival study, by their names, where they are misused."""

import re

import numpy as np
import pandas as pd

from miltool.core.errors import flag, listing, warn
from miltool.core.spreadsheets import GAPS
from miltool.core.survival import words_of
from miltool.datasets.assembly.classes import may_mean_unknown
from miltool.datasets.assembly.events import HAPPENED, meaning
from miltool.datasets.assembly.membership import Membership
from miltool.datasets.assembly.own_columns import named_columns
from miltool.datasets.assembly.roles import Roles
from miltool.datasets.formats.table import Column, Table, to_number
from miltool.datasets.options import ReadOptions

_ENDPOINT = re.compile(r"\b(os|pfs|dfs|dss|rfs|efs|dmfs|pfi|dfi)\b")
_STUDY = rf"{_ENDPOINT.pattern}|\bsurv(ival)?\b"
_UNIT = r"\b(time|duration|days|weeks|months|years)\b"
# The first of each pair of patterns leaves little doubt. The second needs a partner beside it.
_NAMES = {
    "time": (
        rf"(?=.*{_UNIT}).*({_STUDY}|follow ?up|\b({HAPPENED})\b)|(futime|survtime|tte)$",
        rf"({_UNIT}| |in)+$|aval$|.*({_STUDY}|follow ?up$)",
    ),
    "event": (
        rf".*({_STUDY}|\b(?!event)({HAPPENED}|vital|alive|fustat)\b)",
        r".*\b(event|cens\w*|cnsr)\b|status$",
    ),
}
_EITHER = re.compile("|".join(pattern for pair in _NAMES.values() for pattern in pair))
_SAMPLE = 2000  # rows and bags, which tell enough


def warn_of_endpoints(
    table: Table, roles: Roles, members: Membership, options: ReadOptions
) -> None:
    if roles.time and roles.event:
        if len({_endpoint(roles.time), _endpoint(roles.event)} - {None}) > 1:
            warn(f"'{roles.time.name}' and '{roles.event.name}' seem to be of different endpoints.")
        covariates = [c for option, c in named_columns(table, options) if option == "covariates"]
        _warn_of_inputs(roles.features, members, f"with {flag('ignore')}")
        _warn_of_inputs(covariates, members, f"of {flag('covariates')}")
    elif roles.answers and (half := _half(answer := roles.answers[0], members)):
        _warn_of_half(answer, half, table, members)


def _warn_of_inputs(columns: list[Column], members: Membership, how: str) -> None:
    if names := listing(column.name for column in columns if _half(column, members, is_sure=True)):
        warn(f"{names} may be further outcomes, but are learnt from. If so, leave them out {how}.")


def _warn_of_half(answer: Column, half: str, table: Table, members: Membership) -> None:
    lacking, own = "event" if half == "time" else "time", _endpoint(answer)
    fitting = (c for c in table.columns if own is None or _endpoint(c) in (own, None))
    others = (column for column in fitting if _half(column, members) == lacking)
    other = max(others, key=lambda column: _endpoint(column) == own, default=None)
    if other or _half(answer, members, is_sure=True) == "time":
        pair = {half: answer.name, lacking: other.name if other else "COLUMN"}
        given = " ".join(flag(role, pair[role]) for role in _NAMES)
        lost = "the censoring" if half == "time" else "how long each bag was followed"
        warn(
            f"'{answer.name}' looks like the {half} of a survival study, and alone it ignores "
            f"{lost}. For survival, use {given}."
        )


def _half(column: Column, members: Membership, is_sure: bool = False) -> str | None:
    """Whether it looks like each bag's "time" or like its "event"."""
    if not _EITHER.match(words := words_of(column.name)) or not _describes_bags(column, members):
        return None
    values = column.take(members.first_rows[:_SAMPLE]).coded(missing=GAPS)[1]
    known = [value for value in values if not may_mean_unknown(value)]
    if all(meaning(value) is not None or to_number(value) == 2 for value in known):
        half = "event"
    elif all(to_number(value.replace(column.decimal, ".")) is not None for value in known):
        half = "time"
    else:
        return None
    patterns = _NAMES[half][: 2 - is_sure] if known else ()
    return half if any(re.match(pattern, words) for pattern in patterns) else None


def _describes_bags(column: Column, members: Membership) -> bool:
    rows = members.order[:_SAMPLE]
    own, first = column.cells[rows], column.cells[members.first_rows[members.bag_of_row[rows]]]
    return bool(np.all((own == first) | (own == "" if column.is_text else pd.isna(own))))


def _endpoint(column: Column) -> str | None:
    return found[0] if (found := _ENDPOINT.search(words_of(column.name))) else None
