"""Reads each bag's time and event, as people write them, and refuses a pair that would mislead."""

import re
from collections.abc import Mapping
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from miltool.core.bags import Floats
from miltool.core.errors import DataError, flag, listing, suggestion, warn
from miltool.core.survival import may_mark_censoring, records
from miltool.core.tasks import SURVIVAL
from miltool.datasets.dataset import Dataset
from miltool.datasets.formats.cells import looks_misspelt, meaning, spell_number, to_number
from miltool.datasets.formats.column import Column
from miltool.datasets.options import Options
from miltool.datasets.outcomes import endpoints
from miltool.datasets.outcomes.classes import find_class
from miltool.datasets.outcomes.endpoints import endpoint_of, half_of, is_event, may_be_half
from miltool.datasets.roles import Roles

_DATE = re.compile(r"(19|20)\d\d[01]\d[0-3]\d")
_FEW = 2  # bags, whose missing values may be slips
_HARM = "and leaving them out would bias every figure"


def with_survival(dataset: Dataset, roles: Roles, options: Options) -> Dataset:
    """A bag that lacks its time or its event has the time NaN. New bags may lack the columns."""
    time = np.full(len(dataset.ids), np.nan)
    if not (roles.one("time") and (column := roles.one("event"))):
        return dataset._with_targets(SURVIVAL, records(False, time))
    cure = f"Check {flag('bag')}."
    events = roles.members.of_bags(column, "the events", cure)
    times = [roles.members.of_bags(one, "the times", cure) for one in roles.named["time"]]
    for one in times:
        time = np.where(np.isnan(time), _times(one), time)
    codes, values = events.coded_by(dataset._is_training)
    used = tuple(values[code] for code in np.unique(codes[codes >= 0]))
    meanings = _meanings(used, column.name, options)
    event = np.array([*(meanings.get(value, np.nan) for value in values), np.nan], float)[codes]
    for side in (dataset._is_training, ~dataset._is_training):
        _check_missing(time, np.where(side, event, -1), roles)
    if options.expected is None:
        _check_endpoints(roles)
        warn_of_missing(times[0], time, "time")
        warn_of_missing(events, event, "event")
    y = records(event == 1, np.where(np.isnan(event), np.nan, time))
    censored = tuple(values[code] for code in np.unique(codes[dataset._is_training & (event == 0)]))
    return replace(dataset._with_targets(SURVIVAL, y), rest=censored)


def warn_of_missing(column: Column, values: Floats, role: str) -> None:
    """Name the first bag without a value, and count the others."""
    if (missing := np.flatnonzero(np.isnan(values))).size:
        others = f", as in {missing.size - 1} more bags" if missing.size > 1 else ""
        warn(f"{column.place(missing[0])}: the {role} '{column.name}' is missing{others}.")


def other_halves(roles: Roles, half: str) -> list[Column]:
    """List the columns without a role that look like each bag's "time", or like its "event"."""
    members, busy = roles.members, roles.all()
    named = (c for c in members.table.all_columns if may_be_half(c) and c not in busy)
    return [c for c in named if members.describes(c) and half_of(members.of_bags(c)) == half]


def _times(column: Column) -> Floats:
    if column.holds_dates or (column.coded[1] and all(map(_DATE.fullmatch, column.coded[1]))):
        cure = "write the time that passed, such as the days since diagnosis"
        raise DataError(f"'{column.name}' holds dates; for {flag('time')}, {cure}.")
    times = replace(column, numeric=True).finite_numbers().astype(float)
    if (is_negative := times < 0).any():
        spelled = spell_number(float(times[is_negative][0]))
        cure = f"If it stands for unknown, add {flag('missing', f'{column.name}={spelled}')}."
        raise column.error(is_negative.argmax(), f"the time {spelled} is negative. {cure}")
    return times + 0.0  # no −0


def _check_missing(time: Floats, event: Floats, roles: Roles) -> None:
    """Refuse times that are missing because of the event, as TCGA's days_to_death are."""
    given, lacks_time = roles.named["time"], np.isnan(time)
    for kind, own, others in (("censored bags", 0, 1), ("bags with an event", 1, 0)):
        if _is_lopsided(lacks_time[event == own], lacks_time[event == others]):
            is_lacking = lacks_time & (event == own)
            filler = (
                column.name
                for column in other_halves(roles, "time")
                if np.mean(roles.members.of_bags(column).coded[0][is_lacking] >= 0) > 0.5
            )
            order = [column.name for column in given]
            order.insert(0 if own else len(given), next(filler, "COLUMN"))
            both = " ".join(flag("time", name) for name in order)
            raise DataError(
                f"{is_lacking.sum()} of the {(event == own).sum()} {kind} have no "
                f"'{given[0].name}', {_HARM}. Fill it in, or take the first of two times that a "
                f"bag has: {both}."
            )
    if not (event == 0).any() and (blank := np.isnan(event[~lacks_time]).sum()) > _FEW:
        raise DataError(
            f"no bag is censored, but {blank} with a time have no "
            f"'{roles.named['event'][0].name}', {_HARM}. If they are censored, write 0 there."
        )


def _is_lopsided(lacking: NDArray[np.bool_], others_lacking: NDArray[np.bool_]) -> bool:
    """Whether far more of these bags lack a time than of the others, and not by chance."""
    usual = others_lacking.sum() / max(len(others_lacking), 1)
    if lacking.sum() <= _FEW or lacking.mean() < max(0.1, 2 * usual):
        return False
    from scipy.stats import fisher_exact  # slow to import

    counts = [[own.sum(), (~own).sum()] for own in (lacking, others_lacking)]
    return lacking.mean() > 0.5 or fisher_exact(counts, "greater")[1] < 0.02


def _check_endpoints(roles: Roles) -> None:
    """Refuse the time of one endpoint with the event of another."""
    time, event = roles.named["time"][0], roles.named["event"][0]
    kinds = endpoints.kinds_of(time), endpoints.kinds_of(event)
    are_opposed = all(kinds) and kinds[0].isdisjoint(kinds[1])
    if endpoint_of(time) == endpoint_of(event) and not are_opposed:
        return
    cures = [
        flag(half, column.name)
        for half, partner in (("time", event), ("event", time))
        for column in other_halves(roles, half)
        if endpoint_of(column) == endpoint_of(partner) and endpoint_of(partner)
    ]
    if cures or are_opposed or (endpoint_of(time) and endpoint_of(event)):
        cure = f"Use {' or '.join(cures)}. " if cures else ""
        raise DataError(
            f"'{time.name}' and '{event.name}' are of different endpoints. {cure}"
            "If they do belong together, rename one."
        )


def _meanings(values: tuple[str, ...], name: str, options: Options) -> Mapping[str, bool | None]:
    """The `positive` of training holds for new bags only if they are coded as those were."""
    if (positive := options.roles.positive) is None:
        return _evident(values, name)
    events = [value for value in values if _is_spelled(positive, value)]
    others = [value for value in values if value not in events]
    if options.expected and options.is_optional("positive"):
        if any(find_class(value, options.expected.rest) is None for value in others):
            return _evident(values, name, f"'{name}' is not coded as in training, and ")
    elif not (events or options.expected):
        hint = suggestion(positive, values)
        raise DataError(f"no bag has the event '{positive}' ({flag('positive')}). {hint}")
    elif wrong := [value for value in others if events and _contradicts(events[0], value)]:
        raise DataError(
            f"{flag('positive', positive)} would count {listing(wrong)} as censored. Leave the "
            "option out if the words are plain, or write the event in one way."
        )
    elif len(others) > 1 or any(is_event(value, is_name_doubtful=True) for value in others):
        warn(f"took {listing(others)} for censored, and only '{positive}' for an event.")
    return {value: value in events for value in values}


def _contradicts(event: str, censored: str) -> bool:
    """Whether a word for an event would count as censored, and it is no competing event."""
    if looks_misspelt(censored, event):
        return True
    kinds = (re.compile(kind, re.IGNORECASE) for kind in (endpoints.DEATH, endpoints.RELAPSE))
    is_same = any(kind.search(event) and kind.search(censored) for kind in kinds)
    given, other = (is_event(word, is_name_doubtful=True) for word in (event, censored))
    if other is None:  # such as 'died of disease' beside 'dead'
        return bool(is_same and given and not re.search(r"(?i)\b(other|not?)\b", censored))
    return other and (is_same or given is False or isinstance(meaning(event), float))


def _evident(values: tuple[str, ...], name: str, why: str = "") -> dict[str, bool | None]:
    is_doubtful = may_mark_censoring(name)
    meanings = {value: is_event(value, is_doubtful) for value in values}
    if None in meanings.values():
        hint = ""
        if None not in map(is_event, values):
            hint = "; under this name it could be either"
        elif "cnsr" in name.casefold():
            hint = "; in CDISC's coding that is 0"
        elif {*map(to_number, values)} == {1, 2} and not is_doubtful:
            hint = "; in R's coding that is 2"
        cure = "Code the files alike, or name" if why else "Name"
        raise DataError(
            f"{why}it is not evident which of {listing(values)} in '{name}' means that the event "
            f"was seen. {cure} that value with {flag('positive')}{hint}."
        )
    return meanings


def _is_spelled(positive: str | float, value: str) -> bool:
    parts = coded.groups() if (coded := endpoints.CODED.fullmatch(value)) else ()
    return find_class(positive, (value, *parts)) is not None
