"""What the words of a survival study mean, in the names of columns and in their cells."""

import re

from miltool.core.survival import may_mark_censoring, words_of
from miltool.datasets.formats.cells import meaning, to_number
from miltool.datasets.formats.column import Column
from miltool.datasets.names import key

DEATH = "dead|deaths?|died|deceased|expired|exitus|dod"
RELAPSE = "relapsed?|recurrence|recurred|progression|progressed"
CODED = re.compile(r"([01])\s*:\s*(\S.*)")  # as cBioPortal writes 1:DECEASED
_HAPPENED = f"event|{DEATH}|{RELAPSE}"
_EVENT = re.compile(f"({_HAPPENED})+|failure|failed")
_NO_EVENT = re.compile(
    f"alive|living|survived|censor(ed)?|losttofollowup|(no|not|non)({_HAPPENED})"
    f"|(disease|{_HAPPENED})free"
)
_YES_OR_NO = dict.fromkeys(["true", "yes", "t", "y"], True)
_YES_OR_NO |= dict.fromkeys(["false", "no", "f", "n"], False)

_ENDPOINT = re.compile(r"\b(os|pfs|dfs|dss|rfs|efs|dmfs|pfi|dfi)\b")
_STUDY = rf"{_ENDPOINT.pattern}|\bsurv(ival)?\b"
_UNIT = r"\b(time|duration|days|weeks|months|years)\b"
_FOLLOW_UP, _TIMES = "follow ?up|last contact", "futime|survtime|tte|last contact"
# The first of each pair of patterns leaves little doubt. The second needs a partner beside it.
_NAMES = {
    "time": (
        rf"(?=.*{_UNIT}).*({_STUDY}|{_FOLLOW_UP}|\b({_HAPPENED})\b)|({_TIMES})$",
        rf"({_UNIT}| |in)+$|aval$|.*({_STUDY}|({_FOLLOW_UP})$)",
    ),
    "event": (
        rf".*({_STUDY}|\b(?!event)({_HAPPENED}|vital|alive|fustat)\b)",
        r".*\b(event|cens\w*|cnsr)\b|status$",
    ),
}
_EITHER = re.compile("|".join(pattern for pair in _NAMES.values() for pattern in pair))


def is_event(value: str, is_name_doubtful: bool = False) -> bool | None:
    """Whether a value says that the event was seen; None if it does not tell."""
    if coded := CODED.fullmatch(value):
        by_code, by_word = coded[1] == "1", is_event(coded[2], is_name_doubtful)
        is_doubtful = is_name_doubtful or (by_code and may_mark_censoring(coded[2]))
        return by_code if by_word == by_code or (by_word is None and not is_doubtful) else None
    if _EVENT.fullmatch(word := key(value)) or _NO_EVENT.fullmatch(word):
        return bool(_EVENT.fullmatch(word))
    if is_name_doubtful:
        return None
    return bool(number) if (number := to_number(value)) in (0, 1) else _YES_OR_NO.get(word)


def may_be_half(column: Column) -> bool:
    """Whether its name alone allows `half_of` to find anything."""
    return not column.array and bool(_EITHER.match(words_of(column.name)))


def half_of(column: Column, is_sure: bool = False) -> str | None:
    """Say whether a column with a row for each bag looks like the "time" or like the "event"."""
    values = column.coded[1]
    if all(is_event(value) is not None or to_number(value) == 2 for value in values):
        half = "event"
    elif all(isinstance(meaning(value, column.decimal), float) for value in values):
        half = "time"
    else:
        return None
    patterns = _NAMES[half][: 1 if is_sure else 2] if values else ()
    return half if any(re.match(pattern, words_of(column.name)) for pattern in patterns) else None


def endpoint_of(column: Column) -> str | None:
    """Give the abbreviation in its name, such as 'os' for overall survival."""
    return found[0] if (found := _ENDPOINT.search(words_of(column.name))) else None


def kinds_of(column: Column) -> set[str]:
    """Tell by its name whether it is about death or about a relapse."""
    kinds = {"death": f"{DEATH}|vital|os|dss", "relapse": f"{RELAPSE}|pf[si]|df[si]|rfs|dmfs"}
    return {kind for kind in kinds if re.search(rf"\b({kinds[kind]})\b", words_of(column.name))}
