"""Finds the bags that satisfy the conditions on one column, for the options `where` and `holdout`.

Several conditions with = are alternatives, and all others must hold. = and != ignore a value's
spelling, as `parse_cell` does. The `ORDERINGS` compare numbers or dates. A date stands for a
*span* of time: 2021 is the whole year, so "date<=2021" includes its last evening.

`cells` has each bag's value as text, with `UNKNOWN` where it has none, and `decimal` is the decimal
mark of the numbers among them. `flag` spells an option as the user writes it.
"""

import math
import operator
import re
from collections.abc import Sequence
from datetime import datetime, tzinfo
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from miltool.core.bags import Mask
from miltool.core.errors import DataError, did_you_mean, flag
from miltool.core.missing import is_missing_word
from miltool.core.survival import split_words
from miltool.datasets.bag_columns import UNKNOWN
from miltool.datasets.conditions import ORDERINGS, Condition, describe
from miltool.datasets.formats.cells import is_date, parse_cell, to_number
from miltool.datasets.formats.column import Column, row_values

_COMPARE = dict(zip(ORDERINGS, (operator.lt, operator.le, operator.gt, operator.ge), strict=True))
_MIN_GROUPS = 5  # a value that fewer bags or groups have may identify a patient
_SPREADSHEET_DATES = (
    *("%d/%m/%Y", "%m/%d/%Y", "%d-%m-%Y", "%m-%d-%Y", "%d.%m.%Y", "%Y/%m/%d", "%Y.%m.%d"),
    *("%d %b %Y", "%d-%b-%Y", "%b %d, %Y"),
)
_FORMS = "a number nor a date written as 2024-01-31"


class _CellError(DataError):
    """A value of the column cannot be compared."""

    def __init__(self, cell: str, problem: str) -> None:
        super().__init__(f"'{cell[:60]}' {problem}")
        self.cell = cell


def match_column(
    column: Column, conditions: Sequence[Condition], option: str
) -> tuple[tuple[Condition, ...], Mask]:
    """Return the conditions as the file spells them, and a mask of the bags that satisfy them.

    `column` has a row for each bag. Raise DataError if a condition names a value that no bag has,
    if a value cannot be compared, or if no bag satisfies the conditions.
    """
    cells, decimal = row_values(column.as_categories, UNKNOWN), decimal_mark(column)
    spelt = tuple(_respell(condition, column, option) for condition in conditions)
    try:
        mask = satisfies(cells, spelt, decimal)
    except _CellError as error:
        place = column.error(cells.tolist().index(error.cell), str(error))
        raise DataError(f"{flag(option, describe(spelt))}: {place}") from None
    if not mask.any():
        raise DataError(f"{flag(option)}: no bag has {describe(spelt)}.")
    return spelt, mask


def satisfies(cells: NDArray[Any], conditions: Sequence[Condition], decimal: str) -> Mask:
    """Mark the cells that satisfy the conditions. Raise DataError if one cannot be compared."""
    codes, values = pd.factorize(cells)
    alternatives = {parse_cell(c.value, decimal) for c in conditions if c.operator == "="}
    others = [condition for condition in conditions if condition.operator != "="]
    mask = np.array(
        [not alternatives or parse_cell(v, decimal) in alternatives for v in values], bool
    )
    for condition in others:
        readings = _iso_readings(values) if condition.operator in ORDERINGS else [values]
        first, *alternative = (
            np.array(
                [cell != UNKNOWN and _holds(condition, cell, decimal) for cell in reading], bool
            )
            for reading in readings
        )
        if alternative and (differs := first != alternative[0]).any():
            hint = "Save the column's dates as 2024-01-31."
            raise _CellError(values[differs][0], f"may have its day or its month first. {hint}")
        mask &= first
    return mask[codes]


def singles_out_few(
    cells: NDArray[Any], conditions: Sequence[Condition], decimal: str, groups: NDArray[Any]
) -> bool:
    """Return whether the conditions set so few groups apart that they may identify a patient.

    Those are the groups that have a value which is named, or that lie on one side of a bound.
    `groups` has each bag's group.
    """
    for condition in conditions:
        if condition.operator in ORDERINGS:
            inside = satisfies(cells, [condition], decimal)
            masks = [inside, ~inside & (cells != UNKNOWN)]
        else:
            masks = [satisfies(cells, [condition._replace(operator="=")], decimal)]
        if any(0 < len(set(groups[mask])) < _MIN_GROUPS for mask in masks):
            return True
    return len(set(groups[satisfies(cells, conditions, decimal)])) < _MIN_GROUPS


def decimal_mark(column: Column) -> str:
    """Return the decimal mark in the column's values as text. Parsed numbers have a point."""
    return column.decimal if column.is_text else "."


def _respell(condition: Condition, column: Column, option: str) -> Condition:
    """Return the condition with the column's name and spelling, as "Test" for "test".

    A bound gets a decimal point, so that it means the same for any file.
    """
    value, decimal = condition.value, decimal_mark(column)
    condition = condition._replace(column=column.name or condition.column)
    if condition.operator in ORDERINGS:
        if re.fullmatch(r"(19|20)\d\d", value) and _holds_date_numbers(column):
            raise DataError(
                f"{flag(option, str(condition))}: the column seems to hold dates as plain numbers. "
                "Save them as 2024-01-31, or give the bound as such a number."
            )
        if _number(bound := value.replace(column.decimal, ".")) is not None:
            return condition._replace(value=bound)
        if _span(value) is None:
            raise DataError(f"{flag(option, str(condition))}: '{value}' is neither {_FORMS}.")
        return condition
    cells = list(dict.fromkeys(row_values(column.as_categories, UNKNOWN)))
    parsed = {parse_cell(value, column.decimal), parse_cell(value)}
    if matches := [cell for cell in cells if parse_cell(cell, decimal) in parsed]:
        return condition._replace(value=value if value in matches else matches[0])
    if is_missing_word(value) and UNKNOWN in cells:
        return condition._replace(value=UNKNOWN)
    hint = did_you_mean(value, cells)
    if re.search("[,|]", value):
        hint = f"For several values, repeat {flag(option)}."
    elif re.search(r"( and |&).*[<>=]", value):
        hint = f"For several conditions, repeat {flag(option)}."
    elif value[0] in "<>" and not column.is_categorical:
        bound = f"{condition.column}{value[0]}={value[1:].removeprefix('=')}"
        hint = f"To compare, write {flag(option, bound)}."
    elif column.holds_dates and _span(value):
        first, last = (flag(option, f"{condition.column}{sign}{value}") for sign in (">=", "<="))
        hint = f"For all the dates within it, give {first} and {last}."
    raise DataError(f"{flag(option)}: no bag has the value '{value}'. {hint}")


def _holds_date_numbers(column: Column) -> bool:
    """Return whether a column is named as dates, and has a spreadsheet's 45322 or 20240131."""
    is_number = map(re.compile(r"\d{5}(\.\d+)?|\d{8}").fullmatch, column.as_categories.values)
    return "date" in split_words(column.name).split() and all(is_number)


def _iso_readings(values: NDArray[Any]) -> list[NDArray[Any]]:
    """Return the values as ISO dates, for each way that spreadsheets write dates which fits all.

    There are two if the day and the month could be swapped. If none fits, the values stay.
    """
    is_known, readings = values != UNKNOWN, []
    for form in _SPREADSHEET_DATES:
        dates = pd.to_datetime(pd.Series(values, dtype=object), format=form, errors="coerce")
        if is_known.any() and dates[is_known].notna().all():
            readings.append(np.where(is_known, dates.dt.strftime("%Y-%m-%d"), UNKNOWN))
    return readings or [values]


def _holds(condition: Condition, cell: str, decimal: str) -> bool:
    """Return whether a value satisfies a condition with != or with an ordering."""
    if condition.operator == "!=":
        return parse_cell(cell, decimal) != parse_cell(condition.value, decimal)
    number, bound = _number(cell, decimal), _number(condition.value)
    if number is not None and bound is not None:
        return bool(_COMPARE[condition.operator](number, bound))
    if (bound_span := _span(condition.value)) and (span := _span(cell, _zone(condition.value))):
        cut = bound_span[condition.operator in ("<=", ">")]  # its end, or else its start
        if span[0] < cut < span[1]:
            raise _CellError(cell, f"may lie before or after {condition.value}.")
        return bool(span[0] >= cut) == condition.operator.startswith(">")
    if number is None and _span(cell) is None:
        hint = f"Mend it or, if it stands for no value, name it with {flag('missing')}."
        hint = "Save the column's dates in that form." if is_date(cell) else hint
        raise _CellError(cell, f"is neither {_FORMS}. {hint}")
    raise _CellError(cell, f"cannot be compared with {condition.value}, as only one is a date.")


def _number(text: str, decimal: str = ".") -> float | None:
    """Return the number that the text spells, or None."""
    if decimal != "." and "." in text:  # the point may separate thousands
        return None
    number = to_number(text.replace(decimal, "."))
    return None if number is None or math.isnan(number) else number


def _span(text: str, zone: tzinfo | None = None) -> tuple[np.datetime64, np.datetime64] | None:
    """Return the start of an ISO year, month, day or moment, and that of the next; or None.

    A moment is taken as its clock shows it, unless both it and the caller have a time zone.
    """
    try:
        if re.fullmatch(r"\d{4}(-\d\d){0,2}", text):
            start = np.datetime64(text)
        else:
            moment = datetime.fromisoformat(text)
            moment = moment.astimezone(zone) if zone and moment.tzinfo else moment
            start = np.datetime64(moment.date() if text.isdigit() else moment.replace(tzinfo=None))
    except (ValueError, OverflowError):
        return None
    unit: Any = np.datetime_data(start.dtype)  # that of the last digits written
    return start, start + np.timedelta64(1, unit)


def _zone(text: str) -> tzinfo | None:
    """Return the time zone of an ISO date or moment, if it states one."""
    return datetime.fromisoformat(text).tzinfo if len(text) > len("2024-01-31") else None
