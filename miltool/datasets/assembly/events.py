"""Reads each bag's time and event, as people write them."""

import re
from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from miltool.core.bags import Floats
from miltool.core.errors import DataError, flag, listing, suggestion, warn
from miltool.core.spreadsheets import GAPS
from miltool.core.survival import may_mark_censoring, records
from miltool.core.tasks import SURVIVAL
from miltool.datasets.assembly.classes import find_class, may_mean_unknown
from miltool.datasets.assembly.membership import Membership
from miltool.datasets.assembly.roles import Roles
from miltool.datasets.assembly.targets import warn_of_gaps
from miltool.datasets.dataset import Dataset
from miltool.datasets.formats.table import CellError, Column, in_order, spell_number, to_number
from miltool.datasets.names import key
from miltool.datasets.options import ReadOptions

HAPPENED = "event|dead|deaths?|died|deceased|relapsed?|recurrence|recurred|progression|progressed"
_EVENT = re.compile(f"({HAPPENED})+|failure|failed")
_NO_EVENT = re.compile(
    f"alive|living|survived|censor(ed)?|losttofollowup|(no|not|non)({HAPPENED})"
    f"|(disease|{HAPPENED})free"
)
_YES_OR_NO = dict.fromkeys(["true", "yes", "t", "y"], True)
_YES_OR_NO |= dict.fromkeys(["false", "no", "f", "n"], False)
_CODED = re.compile(r"([01])\s*:\s*(\S.*)")  # as cBioPortal writes 1:DECEASED
_DATE = re.compile(r"\d{1,4}[-/.]\d\d?[-/.]\d{2,4}.*|(19|20)\d\d[01]\d[0-3]\d")
_FEW = 2  # bags, whose gaps may be slips


def with_survival(
    dataset: Dataset, roles: Roles, members: Membership, options: ReadOptions, training: bool
) -> Dataset:
    """A bag that lacks its time or its event has the time NaN. New bags may lack the columns."""
    if not (roles.time and roles.event):
        return dataset._with_targets(SURVIVAL, records(False, np.full(len(members.ids), np.nan)))
    codes, values = _known(roles.event).coded(missing=GAPS)
    used = in_order(values[code] for code in np.unique(codes[codes >= 0]))
    meanings = _meanings(used, roles.event.name, options, training)
    events = np.array([*(meanings.get(value, np.nan) for value in values), np.nan], float)[codes]
    rows, cure = {"time": _times(roles.time), "event": events}, f"Check {flag('bag')}."
    time, event = (members.numbers(own, f"the {role}s", cure) for role, own in rows.items())
    _check_censored(time, event, roles.time.name, roles.event.name)
    for role, own in rows.items() if training else ():
        warn_of_gaps(getattr(roles, role), own, members, role)
    y = records(event == 1, np.where(np.isnan(event), np.nan, time))
    censored = tuple(value for value in used if not meanings[value])
    return replace(dataset._with_targets(SURVIVAL, y), rest=censored)


def meaning(value: str, is_name_doubtful: bool = False) -> bool | None:
    """Whether the event was seen; None if the value does not tell."""
    if coded := _CODED.fullmatch(value):
        is_event, by_word = coded[1] == "1", meaning(coded[2], is_name_doubtful)
        is_doubtful = is_name_doubtful or (is_event and may_mark_censoring(coded[2]))
        return is_event if by_word == is_event or (by_word is None and not is_doubtful) else None
    if _EVENT.fullmatch(word := key(value)) or _NO_EVENT.fullmatch(word):
        return bool(_EVENT.fullmatch(word))
    if is_name_doubtful:
        return None
    return bool(number) if (number := to_number(value)) in (0, 1) else _YES_OR_NO.get(word)


def _known(column: Column) -> Column:
    """With gaps for words such as [Not Available]."""
    if not column.is_text:
        return column
    codes, values = column.coded(missing=[""])
    known = ["" if value == "." or may_mean_unknown(value) else value for value in values]
    return replace(column, cells=np.array([*known, ""], object)[codes])


def _times(column: Column) -> Floats:
    column = _known(column)
    some = column.take(np.arange(min(len(column.cells), 1000))).coded(missing=GAPS)[1]
    if column.is_date or (some and all(map(_DATE.fullmatch, some))):
        cure = "write the time that passed, such as the days since diagnosis"
        raise DataError(f"'{column.name}' holds dates; for {flag('time')}, {cure}.")
    times = column.only_numbers().astype(float)
    if (is_negative := times < 0).any():
        problem = f"the time {spell_number(float(times[is_negative][0]))} is negative"
        cure = "Correct it, or leave it empty if it is unknown."
        raise CellError(
            is_negative.argmax(), f", column '{column.name}': {problem}. {cure}", column
        )
    return times + 0.0  # no −0


def _check_censored(time: Floats, event: Floats, time_name: str, event_name: str) -> None:
    """Sheets often leave a cell empty for the censored, as TCGA's do in days_to_death."""
    harm = "and leaving them out would bias every figure"
    lacking, censored = np.isnan(time[event == 0]).sum(), (event == 0).sum()
    if lacking > max(censored / 2, _FEW) and np.isnan(time[event == 1]).sum() < lacking:
        raise DataError(
            f"{lacking} of the {censored} censored bags have no '{time_name}', {harm}. Fill in the "
            "time of their last follow-up."
        )
    if not censored and (blank := np.isnan(event[~np.isnan(time)]).sum()) > _FEW:
        raise DataError(
            f"no bag is censored, but {blank} with a time have no '{event_name}', {harm}. If they "
            "are censored, write 0 there."
        )


def _meanings(
    values: tuple[str, ...], name: str, options: ReadOptions, training: bool
) -> Mapping[str, bool | None]:
    """The `positive` of training holds for new bags only if they are coded as those were."""
    if (positive := options.positive) is None:
        return _evident(values, name)
    events = [value for value in values if _is_spelled(positive, value)]
    others = [value for value in values if value not in events]
    if "positive" in options.optional:
        if any(find_class(value, options.rest) is None for value in others):
            return _evident(values, name, f"'{name}' is not coded as in training, and ")
    elif training and not events:
        hint = suggestion(positive, values)
        raise DataError(f"no bag has the event '{positive}' ({flag('positive')}). {hint}")
    elif _are_doubtful(others):
        warn(f"took {listing(others)} for censored, and only '{positive}' for an event.")
    return {value: value in events for value in values}


def _are_doubtful(censored: list[str]) -> bool:
    """Whether they are of several kinds, or one is a word for an event."""
    kinds = {key(value) if (number := to_number(value)) is None else number for value in censored}
    return len(kinds) > 1 or any(meaning(value, is_name_doubtful=True) for value in censored)


def _evident(values: tuple[str, ...], name: str, why: str = "") -> dict[str, bool | None]:
    meanings = {value: meaning(value, may_mark_censoring(name)) for value in values}
    if None in meanings.values():
        hint = "; in R's coding that is 2" * ({*map(to_number, values)} == {1, 2})
        if None not in map(meaning, values):
            hint = "; under this name it could be either"
        cure = "Code the files alike, or name" if why else "Name"
        raise DataError(
            f"{why}it is not evident which of {listing(values)} in '{name}' means that the event "
            f"was seen. {cure} that value with {flag('positive')}{hint}."
        )
    return meanings


def _is_spelled(positive: str | float, value: str) -> bool:
    parts = coded.groups() if (coded := _CODED.fullmatch(value)) else ()
    return find_class(positive, (value, *parts)) is not None
