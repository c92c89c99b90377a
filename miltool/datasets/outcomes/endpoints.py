"""The vocabulary of survival studies, in the names of columns and in their cells.

Survival takes two columns, with the *roles* "time" and "event". An *endpoint* is the type of event
that a pair of them is about, known by its abbreviation: OS for overall survival, PFS for
progression-free survival, and so on. Names are matched as lower-case words with blanks between.

A `Column` is a column of a table. Its `as_categories.values` are its distinct values as text,
`decimal` is its decimal mark, and `array` names the matrix of which it is a column, if any.
`split_words` puts a name into the form that is matched, and `name_key` does so without the blanks.
`to_number` gives a cell's number or None, and `parse_cell` its number or else its text.
"""

import re

from miltool.core.survival import may_mark_censoring, split_words
from miltool.datasets.formats.cells import parse_cell, to_number
from miltool.datasets.formats.column import Column
from miltool.datasets.names import name_key

DEATH = "dead|deaths?|died|deceased|expired|exitus|dod"  # dod: died of disease
RELAPSE = "relapsed?|recurrence|recurred|progression|progressed"
CODE_AND_WORD = re.compile(r"([01])\s*:\s*(\S.*)")  # as in 1:DECEASED, from the cBioPortal database
_ANY_EVENT = f"event|{DEATH}|{RELAPSE}"
_EVENT_VALUE = re.compile(f"({_ANY_EVENT})+|failure|failed")
_CENSORED_VALUE = re.compile(
    f"alive|living|survived|censor(ed)?|losttofollowup|(no|not|non)({_ANY_EVENT})"
    f"|(disease|{_ANY_EVENT})free"
)
_BOOLEANS = dict.fromkeys(["true", "yes", "t", "y"], True)
_BOOLEANS |= dict.fromkeys(["false", "no", "f", "n"], False)

_ENDPOINT = re.compile(r"\b(os|pfs|dfs|dss|rfs|efs|dmfs|pfi|dfi)\b")
_SURVIVAL = rf"{_ENDPOINT.pattern}|\bsurv(ival)?\b"
_UNIT = r"\b(time|duration|days|weeks|months|years)\b"
_FOLLOW_UP, _TIME_NAMES = "follow ?up|last contact", "futime|survtime|tte|last contact"
# By role, a strict pattern for names that leave little doubt, and a loose one for vague names.
# futime and fustat are from R's survival package; aval and cnsr are from the CDISC standard.
_NAME_PATTERNS = {
    "time": (
        rf"(?=.*{_UNIT}).*({_SURVIVAL}|{_FOLLOW_UP}|\b({_ANY_EVENT})\b)|({_TIME_NAMES})$",
        rf"({_UNIT}| |in)+$|aval$|.*({_SURVIVAL}|({_FOLLOW_UP})$)",
    ),
    "event": (
        rf".*({_SURVIVAL}|\b(?!event)({_ANY_EVENT}|vital|alive|fustat)\b)",
        r".*\b(event|cens\w*|cnsr)\b|status$",
    ),
}
_ANY_NAME = re.compile("|".join(pattern for pair in _NAME_PATTERNS.values() for pattern in pair))


def parse_event(value: str, words_only: bool = False) -> bool | None:
    """Return True if a cell says that the event was seen, False if censored, and None if unclear.

    With `words_only`, 1 and "yes" are unclear: in a column called "censored", they may mean either.
    In a cell with both a code and a word, the two must agree. If the word is unknown, the code
    decides, except with `words_only`, or if the code is 1 and the word suggests censoring.
    """
    if match := CODE_AND_WORD.fullmatch(value):
        by_code, by_word = match[1] == "1", parse_event(match[2], words_only)
        needs_word = words_only or (by_code and may_mark_censoring(match[2]))
        return by_code if by_word == by_code or (by_word is None and not needs_word) else None
    word, number = name_key(value), to_number(value)
    if _EVENT_VALUE.fullmatch(word) or _CENSORED_VALUE.fullmatch(word):
        return bool(_EVENT_VALUE.fullmatch(word))
    if words_only:
        return None
    return bool(number) if number in (0, 1) else _BOOLEANS.get(word)


def has_survival_name(column: Column) -> bool:
    """Return whether the column's name could be that of a time or an event. No cell is read."""
    return not column.array and bool(_ANY_NAME.match(split_words(column.name)))


def guess_survival_role(column: Column, strict: bool = False) -> str | None:
    """Return "time" or "event" if both its values and its name suggest that, and else None.

    The column has a row for each bag. With `strict`, a vague name such as "status" is not enough.
    """
    values = column.as_categories.values
    if all(parse_event(value) is not None or to_number(value) == 2 for value in values):
        role = "event"  # R's survival package codes events as 1 and 2
    elif all(isinstance(parse_cell(value, column.decimal), float) for value in values):
        role = "time"
    else:
        return None
    patterns = _NAME_PATTERNS[role][:1] if strict else _NAME_PATTERNS[role]
    return role if values and any(re.match(p, split_words(column.name)) for p in patterns) else None


def endpoint_of(column: Column) -> str | None:
    """Return the endpoint's abbreviation in the column's name, such as "os", or None."""
    match = _ENDPOINT.search(split_words(column.name))
    return match[0] if match else None


def are_different_endpoints(first: str, second: str) -> bool:
    """Return whether two columns' names each have the abbreviation of an endpoint, and differ."""
    matches = [_ENDPOINT.search(split_words(name)) for name in (first, second)]
    return len({match[0] for match in matches if match}) == 2


def event_types(column: Column) -> set[str]:
    """Return which of "death" and "relapse" the column's name is about."""
    patterns = {"death": f"{DEATH}|vital|os|dss", "relapse": f"{RELAPSE}|pf[si]|df[si]|rfs|dmfs"}
    words = split_words(column.name)
    return {name for name, pattern in patterns.items() if re.search(rf"\b({pattern})\b", words)}
