"""The words for a missing value. One list serves every column."""

from collections.abc import Collection

_WORDS = frozenset(
    {"", "?", ".", "-", "--", "---", "'--", "–", "—", "na", "n/a", "n.a", "#n/a", "nan", "nat"}
    | {"null", "nd", "n/d", "n.d", "unk", "unknown", "missing", "unlabelled", "unlabeled"}
    | {"not available", "not applicable", "not determined", "not done", "not evaluated"}
    | {"not known", "not recorded", "not reported", "discrepancy", "pending", "untested"}
    | {"not tested", "not assessed", "not evaluable", "not performed", "not specified"}
)
_ANSWERS = {"yes", "no", "true", "false"}


def is_missing_word(cell: str) -> bool:
    """Whether a cell stands for a missing value, in any case and with or without brackets."""
    word = cell.strip().casefold().replace("_", " ").strip("[]<>")
    return word in _WORDS or word.removesuffix(".") in _WORDS


def is_missing_number(cell: str) -> bool:
    """Whether a cell among numbers stands for a missing one."""
    return is_missing_word(cell) or cell.strip().casefold() == "none"


def missing_among(values: Collection[str]) -> set[str]:
    """Pick the values of a column of categories that stand for a missing one.

    Two words depend on their company: '-' is a category beside '+', and 'none' is one beside any
    word but yes and no.
    """
    missing = set(filter(is_missing_word, values))
    if any(value.endswith("+") for value in values):
        missing -= {"-", "--", "–"}
    nones = {value for value in values if value.casefold() == "none"}
    others = (value.casefold() for value in {*values} - missing - nones)
    are_answers = [
        word in _ANSWERS or word.strip("+-").replace(".", "").isdigit() for word in others
    ]
    return missing | nones if len(are_answers) > 1 and all(are_answers) else missing
