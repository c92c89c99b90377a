"""The conditions that the options `where` and `holdout` take, such as site!=C or date>=2021-01-01.

This module only reads and writes their text. `matching` finds the bags that satisfy them.
"""

import re
from collections.abc import Iterable
from typing import NamedTuple, Self

ORDERINGS = ("<", "<=", ">", ">=")
_QUOTED = r"""\s*(?:"[^"]*"|'[^']*')"""
_BRACKETED = r"\s*<[^<>=]+>"  # as FlowJo names a compensated channel
# The first = belongs to the operator, so that "age>50=yes" and "age_group=<50" are equalities.
_PATTERNS = [
    re.compile(pattern, re.DOTALL)
    for pattern in (
        rf"({_QUOTED}|{_BRACKETED})\s*([!<>=]?=|[<>])(.*)",
        r"([^=]*?)([!<>=]?=)(.*)",
        r"(.*)([<>])(.*)",
    )
]


class Condition(NamedTuple):
    """A column, one of the operators =, !=, <, <=, > and >=, and a value."""

    column: str
    operator: str
    value: str

    @classmethod
    def parse(cls, text: str) -> Self | None:
        """Return the condition that the text spells, or None. Either side may be in quotes."""
        for pattern in _PATTERNS:
            if match := pattern.fullmatch(text):
                column, value = _unquote(match[1]), _unquote(match[3])
                return cls(column, match[2].replace("==", "="), value) if column and value else None
        return None

    def __str__(self) -> str:
        """Return text that `parse` reads as this condition, with quotes only if it takes them."""
        plain = "".join(self)
        return plain if self.parse(plain) == self else '"{}"{}"{}"'.format(*self)


class Selection(NamedTuple):
    """The conditions that chose some bags, and whether their values may identify a patient.

    The `public_name` and the `public_reason` have no such value, so a model file may hold them.
    """

    conditions: tuple[Condition, ...] = ()
    may_identify: bool = False

    @property
    def name(self) -> str:
        """The conditions as text, or "" if there are none."""
        return describe(self.conditions)

    @property
    def public_name(self) -> str:
        """The `name`, or only the columns."""
        columns = " and ".join(dict.fromkeys(condition.column for condition in self.conditions))
        return f"certain values of {columns}" if self.may_identify else self.name

    @property
    def reason(self) -> str:
        """Why the other bags were left out."""
        return f"outside the selection {self.name}"

    @property
    def public_reason(self) -> str:
        """The `reason`, or the same without the conditions."""
        return "outside the selection" if self.may_identify else self.reason


def describe(conditions: Iterable[Condition]) -> str:
    """Return the conditions as messages and tables show them, such as "site=A|B and age>=18"."""
    values: dict[tuple[str, ...], list[str]] = {}
    for condition in dict.fromkeys(conditions):
        key = condition[:2] if condition.operator == "=" else condition
        values.setdefault(key, []).append(condition.value)
    return " and ".join(f"{key[0]}{key[1]}{'|'.join(values[key])}" for key in values)


def _unquote(text: str) -> str:
    text = text.strip()
    return text[1:-1].strip() if len(text) > 1 and text[0] == text[-1] in "\"'" else text
