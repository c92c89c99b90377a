"""Reads each bag's time and event, and notices such columns where they were not asked for."""

import re

import numpy as np

from miltool.core.bags import Floats
from miltool.core.errors import DataError, flag, listing, suggestion, warn
from miltool.core.survival import Records, records
from miltool.datasets.assembly.classes import find_class, may_mean_unknown, row_labels
from miltool.datasets.assembly.membership import Membership
from miltool.datasets.assembly.roles import Roles
from miltool.datasets.assembly.targets import warn_of_gaps
from miltool.datasets.formats.table import CellError, Column, Table, spell_number, to_number
from miltool.datasets.names import key
from miltool.datasets.options import ReadOptions

_HAPPENED = (
    "event|dead|deaths?|died|deceased|relapsed?|recurrence|recurred|progression|progressed"
    "|recurredprogressed|failure|failed"
)
_EVENT = re.compile(_HAPPENED)
_NO_EVENT = re.compile(
    f"alive|living|survived|censor(ed)?|losttofollowup|(no|not|non)({_HAPPENED})"
    f"|(disease|{_HAPPENED})free"
)
_YES_OR_NO = dict.fromkeys(["true", "yes", "t", "y"], True)
_YES_OR_NO |= dict.fromkeys(["false", "no", "f", "n"], False)
_CODED = re.compile(r"([01])\s*:\s*(\S.*)")  # as cBioPortal writes 1:DECEASED
# Under such a name 1 often stands for no event, as in the sheets of CLAM and METABRIC.
_MAY_BE_TURNED = re.compile(
    r".*(?<!li)cens.*|.*(alive|living|survived|survivor).*|.*(free|survival)"
)

_ENDPOINT = r"\b(os|pfs|dfs|dss|rfs|efs|dmfs|pfi|dfi)\b|surv(?!ey)"
_UNIT = "time|duration|days?|weeks?|months?|years?"
_TIME_NAME = re.compile(
    rf"{_ENDPOINT}|follow ?up|\b(futime|tte)\b|({_UNIT}) to ({_HAPPENED})"
    rf"|({_HAPPENED}) ({_UNIT})\b"
)
_EVENT_NAME = re.compile(rf"{_ENDPOINT}|\b({_HAPPENED}|vital|alive|cens\w*|fustat)\b|^status$")
_MOST_EVENTS = 4  # different values, of a column that may hold them


def read_survival(
    roles: Roles, members: Membership, options: ReadOptions, training: bool
) -> Records:
    """A bag that lacks its time or its event has the time NaN. New bags may lack the columns."""
    if not (roles.time and roles.event):
        return records(False, np.full(len(members.ids), np.nan))
    rows = {"time": _times(roles.time), "event": _events(roles.event, options.positive, training)}
    cure = f"A bag can have only one; check {flag('bag')}."
    time, event = (members.numbers(values, f"the {role}s", cure) for role, values in rows.items())
    for role, values in rows.items() if training else ():
        warn_of_gaps(getattr(roles, role), values, members, role)
    return records(event == 1, np.where(np.isnan(event), np.nan, time))


def warn_of_survival_columns(table: Table, roles: Roles, members: Membership) -> None:
    """Of a label or a target that is a time or an event; or, beside those two, of a feature."""

    def alike(column: Column) -> bool:
        codes = column.coded()[0]
        known = codes >= 0
        pairs = np.unique(members.bag_of_row[known] * len(codes) + codes[known])
        return len(pairs) == len(np.unique(members.bag_of_row[known]))

    if roles.time and roles.event:
        if names := listing(c.name for c in roles.features if _half(c) and alike(c)):
            warn(
                f"{names} may tell of what happened later, but count as features. If so, leave "
                f"them out with {flag('ignore')}."
            )
        return
    for answer in (column for column in roles.answers if _half(column)):
        half = _half(answer)
        others = (c for c in table.columns if _half(c) not in (None, half) and alike(c))
        pair = {half: answer.name} | {_half(other): other.name for other in list(others)[:1]}
        if len(pair) == 2 or (half == "time" and _TIME_NAME.search(_words(answer.name))):
            given = " ".join(flag(role, pair.get(role, "COLUMN")) for role in ("time", "event"))
            lost = "the censoring" if half == "time" else "how long each bag was followed"
            warn(
                f"'{answer.name}' looks like the {half} of a survival study, and alone it ignores "
                f"{lost}. For survival, use {given}."
            )


def _half(column: Column) -> str | None:
    """Whether it looks like a "time" or like an "event"."""
    words = _words(column.name)
    is_time = _TIME_NAME.search(words) or re.fullmatch(f"({_UNIT}| |in)+", words)
    if not (is_time or _EVENT_NAME.search(words)):
        return None
    if len(values := row_labels(column)[1]) <= _MOST_EVENTS:
        return "event" if _EVENT_NAME.search(words) else None
    return "time" if is_time and any(map(to_number, values)) else None


def _words(name: str) -> str:
    return re.sub(r"[\W_]+|(?<=[a-z])(?=[A-Z])", " ", name).strip().lower()


def _times(column: Column) -> Floats:
    if column.is_date:
        raise DataError(
            f"'{column.name}' holds dates; for {flag('time')} give the time that passed."
        )
    times = column.only_numbers().astype(float)
    if (is_negative := times < 0).any():
        problem = f"the time {spell_number(float(times[is_negative][0]))} is negative"
        cure = "Correct it, or leave it empty if it is unknown."
        raise CellError(
            is_negative.argmax(), f", column '{column.name}': {problem}. {cure}", column
        )
    return times + 0.0  # no −0


def _events(column: Column, positive: str | float | None, training: bool) -> Floats:
    """For each row 1 for an event, 0 if it is censored, and NaN if that is unknown."""
    codes, values = row_labels(column)
    known = [values[code] for code in np.unique(codes[codes >= 0])]
    known = [value for value in known if not may_mean_unknown(value)]
    meanings = _evident(known, column) if positive is None else _chosen(known, positive, training)
    return np.array([*(meanings.get(value, np.nan) for value in values), np.nan], float)[codes]


def _evident(values: list[str], column: Column) -> dict[str, bool | None]:
    may_be_turned = bool(_MAY_BE_TURNED.fullmatch(key(column.name)))
    meanings = {value: _meaning(value, may_be_turned) for value in values}
    if None in meanings.values():
        hint = "; in R's coding that is 2" * ({*map(to_number, values)} == {1, 2})
        if all(_meaning(value, False) is not None for value in values):
            hint = "; under this name it could be either"
        raise DataError(
            f"it is not evident which of {listing(values)} in '{column.name}' means that the event "
            f"was seen. Name that value with {flag('positive')}{hint}."
        )
    return meanings


def _meaning(value: str, may_be_turned: bool) -> bool | None:
    """Whether the event was seen; None if the value does not tell."""
    if coded := _CODED.fullmatch(value):
        is_event, by_word = coded[1] == "1", _meaning(coded[2], may_be_turned)
        return is_event if by_word == is_event or (by_word is None and not may_be_turned) else None
    if _EVENT.fullmatch(word := key(value)) or _NO_EVENT.fullmatch(word):
        return bool(_EVENT.fullmatch(word))
    number = to_number(value)
    return None if may_be_turned else bool(number) if number in (0, 1) else _YES_OR_NO.get(word)


def _chosen(values: list[str], positive: str | float, training: bool) -> dict[str, bool | None]:
    def is_meant(value: str) -> bool:
        parts = coded.groups() if (coded := _CODED.fullmatch(value)) else ()
        return find_class(positive, (value, *parts)) is not None

    others = [value for value in values if not is_meant(value)]
    if training and others == values:
        hint = suggestion(positive, values)
        raise DataError(f"no bag has the event '{positive}' ({flag('positive')}). {hint}")
    if len({*map(str.casefold, others)}) > 1:
        warn(f"took {listing(others)} for censored, and only '{positive}' for an event.")
    return {value: value not in others for value in values}
