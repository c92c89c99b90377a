"""Recognise the words that stand for a missing value in a table's cells, such as "NA".

One list of words serves every column of every file format.
"""

from collections.abc import Collection

_MISSING_WORDS = frozenset(
    {"", "?", ".", "-", "--", "---", "'--", "–", "—", "na", "n/a", "n.a", "#n/a", "nan", "nat"}
    | {"null", "nd", "n/d", "n.d", "unk", "unknown", "missing", "unlabelled", "unlabeled"}
    | {"not available", "not applicable", "not determined", "not done", "not evaluated"}
    | {"not known", "not recorded", "not reported", "discrepancy", "pending", "untested"}
    | {"not tested", "not assessed", "not evaluable", "not performed", "not specified"}
)
_BOOLEAN_WORDS = {"yes", "no", "true", "false"}


def is_missing_word(cell: str) -> bool:
    """Return whether a cell stands for a missing value, in any case and even in brackets."""
    word = cell.strip().casefold().replace("_", " ").strip("[]<>")
    return word in _MISSING_WORDS or word.removesuffix(".") in _MISSING_WORDS


def is_missing_numeric_cell(cell: str) -> bool:
    """Return whether a cell of a numeric column stands for a missing value, as "none" does too."""
    return is_missing_word(cell) or cell.strip().casefold() == "none"


def missing_categories(values: Collection[str]) -> set[str]:
    """Return those of a categorical column's distinct values that stand for a missing value.

    Two words depend on the column's other values. "-" is a real category if some value ends in "+".
    "none" is missing only if there are at least two other values, and all of those are numbers or
    words for yes and no.
    """
    missing = set(filter(is_missing_word, values))
    if any(value.endswith("+") for value in values):
        missing -= {"-", "--", "–"}
    nones = {value for value in values if value.casefold() == "none"}
    others = (value.casefold() for value in {*values} - missing - nones)
    is_boolean_or_number = [
        word in _BOOLEAN_WORDS or word.strip("+-").replace(".", "").isdigit() for word in others
    ]
    is_none_missing = len(is_boolean_or_number) > 1 and all(is_boolean_or_number)
    return missing | nones if is_none_missing else missing
