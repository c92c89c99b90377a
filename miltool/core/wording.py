"""Puts lists, counts and times into the words of a sentence."""

from collections.abc import Iterable

import numpy as np

MAX_NAMES = 5  # that a long list spells out, by default


def join_names(names: Iterable[str], limit: int = MAX_NAMES, conjunction: str = "and") -> str:
    """Join names as in "a, b and c". A long list ends with a count, as in "and 7 more"."""
    *first, last = names
    if len(first) > limit:
        first, last = first[:limit], f"{len(first) + 1 - limit:,} more"
    return f"{', '.join(first)} {conjunction} {last}" if first else last


def pluralise(count: int, noun: str) -> str:
    """Return a count with its noun, as in "1 fold" or "3 folds"."""
    return f"{count} {noun}" if count == 1 else f"{count} {noun}s"


def format_time(time: float) -> str:
    """Return a time with all its digits and no exponent, as in "60" or "2.5"."""
    return np.format_float_positional(float(time), trim="-")
