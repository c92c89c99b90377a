"""Reads each bag's survival time and event indicator, as people write them.

It refuses columns that would silently bias the results: dates for times, times that are missing
because of the event, a time and an event of different endpoints (such as overall and
progression-free survival), and codes that could mean either "event" or "censored".

`roles` has the columns that were found for each role, such as "time", and its `bag_rows.per_bag`
reduces a column to one value for each bag. `options.expected` is None for training data, and else
describes the fitted model that the data is for. A data set's `rest`, like `expected.rest`, lists
the values that stood for censoring in training. `dataset.is_training` marks the bags that are not
held out.

`endpoint_of` gives the abbreviation in a column's name, such as "os", or None; `event_types` tells
whether the name is about death or relapse. `parse_event` reads a value as True (an event), False
(censored) or None (unclear); with `words_only`, 1 and "yes" are unclear. `flag` spells an option as
the user writes it. `find_class` gives a value's index among others, however spelt, or None.
"""

import re
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from miltool.core.bags import Floats
from miltool.core.errors import DataError, did_you_mean, flag, prefix_errors, quoted_list, warn
from miltool.core.survival import may_mark_censoring, survival_records
from miltool.core.tasks import SURVIVAL
from miltool.datasets.dataset import Dataset
from miltool.datasets.formats.cells import looks_misspelt, number_to_text, parse_cell, to_number
from miltool.datasets.formats.column import Column
from miltool.datasets.options import Options
from miltool.datasets.outcomes import endpoints
from miltool.datasets.outcomes.classes import find_class
from miltool.datasets.outcomes.endpoints import endpoint_of, guess_survival_role, parse_event
from miltool.datasets.roles import Roles

_COMPACT_DATE = re.compile(r"(19|20)\d\d[01]\d[0-3]\d")  # YYYYMMDD
_TOLERATED_MISSING = 2  # the number of bags that may lack a value by accident
_BIAS = "and leaving them out would bias every metric"


def with_survival(dataset: Dataset, roles: Roles, options: Options) -> Dataset:
    """Return the data set with a record of "event" and "time" for each bag.

    Of several columns of times, a bag takes the first in which it has a value. A bag that lacks its
    time or its event gets the time NaN. So does every bag if new data lacks the columns.

    `categorize` returns a code for each bag, and the distinct values. A missing event has the code
    -1, which selects the NaN that is appended to the decoded values.
    """
    time, hint = np.full(len(dataset.ids), np.nan), f"Check {flag('bag')}."
    if not (roles.column("time") and roles.column("event")):
        return dataset.with_targets(SURVIVAL, survival_records(False, time))
    event_column = roles.bag_rows.per_bag(roles.by_role["event"][0], "the events", hint)
    time_columns = [roles.bag_rows.per_bag(c, "the times", hint) for c in roles.by_role["time"]]
    for column in time_columns:
        time = np.where(np.isnan(time), _read_times(column), time)
    codes, values = event_column.categorize(dataset.is_training)  # spelt as in training
    used_values = tuple(values[code] for code in np.unique(codes[codes >= 0]))
    metadata = roles.table.metadata_of(roles.by_role["event"][0])
    table_name = Path(options.parse.labels or "").name if metadata else ""
    with prefix_errors(f"in {table_name}") if table_name else nullcontext():
        is_event = _decode_events(used_values, event_column.name, options)
    event = np.array([*(is_event.get(value, np.nan) for value in values), np.nan], float)[codes]
    for in_part in (dataset.is_training, ~dataset.is_training):
        _check_missing(time, np.where(in_part, event, -1), roles)
    if options.expected is None:
        _check_endpoints(roles)
        warn_of_missing(time_columns[0], time, "time")
        warn_of_missing(event_column, event, "event")
    y = survival_records(event == 1, np.where(np.isnan(event), np.nan, time))
    censored = tuple(values[code] for code in np.unique(codes[dataset.is_training & (event == 0)]))
    return replace(dataset.with_targets(SURVIVAL, y), rest=censored, event_codes=is_event)


def warn_of_missing(column: Column, values: Floats, role: str) -> None:
    """Warn of the first bag whose value is NaN, and count the others."""
    if (missing := np.flatnonzero(np.isnan(values))).size:
        more = f", as in {missing.size - 1} more bags" if missing.size > 1 else ""
        warn(f"{column.locate(missing[0])}: the {role} '{column.name}' is missing{more}.")


def find_survival_columns(roles: Roles, role: str) -> list[Column]:
    """Return the unused columns that look as if they had this role, "time" or "event"."""
    bag_rows, taken = roles.bag_rows, roles.columns()
    columns = [c for c in roles.table.all_columns if endpoints.has_survival_name(c)]
    columns = [c for c in columns if c not in taken and bag_rows.is_bag_level(c)]
    return [c for c in columns if guess_survival_role(bag_rows.per_bag(c)) == role]


def _read_times(column: Column) -> Floats:
    """Return a column's durations, and raise if it holds dates or a negative number."""
    values = column.as_categories.values  # the distinct values
    if column.holds_dates or (values and all(map(_COMPACT_DATE.fullmatch, values))):
        hint = "write the time that passed, such as the days since diagnosis"
        raise DataError(f"'{column.name}' holds dates; for {flag('time')}, {hint}.")
    times = replace(column, is_numeric=True).finite_numbers().astype(float)
    if (is_negative := times < 0).any():
        value = number_to_text(float(times[is_negative][0]))
        hint = f"If it stands for unknown, add {flag('missing', f'{column.name}={value}')}."
        raise column.error(is_negative.argmax(), f"the time {value} is negative. {hint}")
    return times + 0.0  # turns −0 into 0


def _check_missing(time: Floats, event: Floats, roles: Roles) -> None:
    """Raise if values are missing because of the event, as days_to_death is for the living.

    `event` is 1, 0 or NaN for each bag to check, and -1 for the others. The message suggests an
    unused column that has most of the missing times.
    """
    time_names, lacks_time = [column.name for column in roles.by_role["time"]], np.isnan(time)
    for status, noun in enumerate(("censored bags", "bags with an event")):
        if _is_missing_more_often(lacks_time[event == status], lacks_time[event == 1 - status]):
            lacking = lacks_time & (event == status)
            unused = map(roles.bag_rows.per_bag, find_survival_columns(roles, "time"))
            fillers = [c.name for c in unused if np.mean(c.as_categories.codes[lacking] >= 0) > 0.5]
            filler = fillers[0] if fillers else "COLUMN"
            suggested = [filler, *time_names] if status else [*time_names, filler]
            raise DataError(
                f"{lacking.sum()} of the {(event == status).sum()} {noun} have no "
                f"'{time_names[0]}', {_BIAS}. Fill it in, or take the first of two times that a "
                f"bag has: {flag('time', suggested)}."
            )
    n_without_event = np.isnan(event[~lacks_time]).sum()
    if n_without_event > _TOLERATED_MISSING and not (event == 0).any():
        raise DataError(
            f"no bag is censored, but {n_without_event} with a time have no "
            f"'{roles.by_role['event'][0].name}', {_BIAS}. If they are censored, write 0 there."
        )


def _is_missing_more_often(is_missing: NDArray[np.bool_], in_others: NDArray[np.bool_]) -> bool:
    """Return whether far more of these bags lack a time than of the others.

    Unless most of them lack it, the difference must also be significant. Each mask marks the bags
    that lack a time: `is_missing` among these bags, and `in_others` among the others.
    """
    other_rate = in_others.sum() / max(len(in_others), 1)
    if is_missing.sum() <= _TOLERATED_MISSING or is_missing.mean() < max(0.1, 2 * other_rate):
        return False
    from scipy.stats import fisher_exact  # slow to import

    counts = [[mask.sum(), (~mask).sum()] for mask in (is_missing, in_others)]
    return is_missing.mean() > 0.5 or fisher_exact(counts, "greater")[1] < 0.02


def _check_endpoints(roles: Roles) -> None:
    """Raise if the names show the time to be of one endpoint, and the event of another.

    If only one name shows an endpoint, raise if an unused column matches it.
    """
    time, event = roles.by_role["time"][0], roles.by_role["event"][0]
    time_types, event_types = endpoints.event_types(time), endpoints.event_types(event)
    types_differ = time_types and event_types and time_types.isdisjoint(event_types)
    if endpoint_of(time) == endpoint_of(event) and not types_differ:
        return
    alternatives = [
        flag(role, column.name)
        for role, partner in (("time", event), ("event", time))
        for column in find_survival_columns(roles, role)
        if endpoint_of(column) == endpoint_of(partner) and endpoint_of(partner)
    ]
    if alternatives or types_differ or (endpoint_of(time) and endpoint_of(event)):
        hint = f"Use {' or '.join(alternatives)}. " if alternatives else ""
        raise DataError(
            f"'{time.name}' and '{event.name}' are of different endpoints. {hint}"
            "If they do belong together, rename one."
        )


def _decode_events(values: tuple[str, ...], name: str, options: Options) -> dict[str, Any]:
    """Return for each value of the event column `name` whether it means that the event was seen.

    The option `positive` names the value that means an event. If the option is only remembered from
    training (`is_optional`), it applies only to new data whose events are coded in the same way.
    Any other value that could be an event counts as censored only if the option `censored` says so.
    """
    if (positive := options.roles.positive) is None:
        return _infer_events(values, name)
    events = [value for value in values if _is_named(value, positive)]
    censored = [value for value in values if value not in events]
    if any(_is_named(value, *options.roles.censored) for value in events):
        raise DataError(f"{flag('positive')} and {flag('censored')} both name '{events[0]}'.")
    unconfirmed = [value for value in censored if not _is_named(value, *options.roles.censored)]
    if options.expected and options.is_optional("positive"):
        if any(find_class(value, options.expected.rest) is None for value in unconfirmed):
            return _infer_other_coding(values, name, events, options.expected.rest)
    elif not (events or options.expected):
        hint = did_you_mean(positive, values)
        raise DataError(f"no bag has the event '{positive}' ({flag('positive')}). {hint}")
    elif wrong := [v for v in unconfirmed if events and _means_same_event(v, events[0])]:
        raise DataError(
            f"{flag('positive', positive)} would count {quoted_list(wrong)} as censored. Leave the "
            "option out if the words are plain, or write the event in one way."
        )
    elif {*unconfirmed} & {*(doubtful := _possible_events(censored, name))}:
        raise DataError(
            f"{flag('positive', positive)} would count {quoted_list(doubtful)} in '{name}' as "
            f"censored. If that is right, add {flag('censored', doubtful)}. If several values mean "
            "the event, such as two causes of death, recode the column as 1 and 0."
        )
    return {value: value in events for value in values}


def _infer_other_coding(
    values: tuple[str, ...], name: str, events: list[str], rest: tuple[str, ...]
) -> dict[str, Any]:
    """Decode new data that has values which training lacked, unless that reverses a known value.

    `events` are the values that meant the event in training, and `rest` those that meant censoring.
    Plain 0 and 1 may follow a training in R's coding, although 1 was censored there.
    """
    context = f"'{name}' is not coded as in training, and "
    is_event = _infer_events(values, name, context)
    known = [value for value in values if value in events or find_class(value, rest) is not None]
    reversed_values = [value for value in known if is_event[value] != (value in events)]
    if reversed_values and (events or {*map(to_number, values)} != {0, 1}):
        raise DataError(
            f"{context}{quoted_list(reversed_values)} would get the opposite meaning. Code the "
            f"files alike, or name the value that means the event with {flag('positive')}."
        )
    return is_event


def _possible_events(censored: list[str], name: str) -> list[str]:
    """Return those of the values beside the chosen event that could be events too.

    A column's only other value must be its censoring, unless it is a word such as "dead".
    """
    if len(censored) == 1:
        return [value for value in censored if parse_event(value, words_only=True)]
    words_only = may_mark_censoring(name)
    return [value for value in censored if parse_event(value, words_only) is not False]


def _means_same_event(value: str, event: str) -> bool:
    """Return whether `value` names the event too, and so must not count as censored.

    `event` is the value that the user chose. A competing event, such as a death beside a relapse,
    may count as censored.
    """
    if looks_misspelt(value, event):
        return True
    patterns = (re.compile(words, re.IGNORECASE) for words in (endpoints.DEATH, endpoints.RELAPSE))
    is_same_type = any(pattern.search(event) and pattern.search(value) for pattern in patterns)
    event_says, value_says = (parse_event(word, words_only=True) for word in (event, value))
    if value_says is None:  # such as 'died of disease' beside 'dead'
        return bool(is_same_type and event_says and not re.search(r"(?i)\b(other|not?)\b", value))
    event_is_number = isinstance(parse_cell(event), float)
    return value_says and (is_same_type or event_says is False or event_is_number)


def _infer_events(values: tuple[str, ...], name: str, context: str = "") -> dict[str, Any]:
    """Decode the events by their words alone, or raise an error that starts with `context`.

    `may_mark_censoring` is true of a column name under which 1 may mean censored, such as CNSR in
    CDISC, the data standard of clinical trials.
    """
    words_only = may_mark_censoring(name)
    is_event = {value: parse_event(value, words_only) for value in values}
    if None in is_event.values():
        hint = ""
        if None not in map(parse_event, values):
            hint = "; under this name it could be either"
        elif "cnsr" in name.casefold():
            hint = "; in CDISC's coding that is 0"
        elif {*map(to_number, values)} == {1, 2} and not words_only:
            hint = "; in R's coding that is 2"
        action = "Code the files alike, or name" if context else "Name"
        raise DataError(
            f"{context}it is not evident which of {quoted_list(values)} in '{name}' means that the "
            f"event was seen. {action} that value with {flag('positive')}{hint}."
            + (" If several mean the event, recode the column as 1 and 0." if values[2:] else "")
        )
    return is_event


def _is_named(value: str, *names: str | float) -> bool:
    """Return whether any of an option's values names this one, or either part of 1:DECEASED."""
    match = endpoints.CODE_AND_WORD.fullmatch(value)
    spellings = (value, *match.groups()) if match else (value,)
    return any(find_class(name, spellings) is not None for name in names)
