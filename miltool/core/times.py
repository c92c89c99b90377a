"""Checks the times at which a user asks for survival, as with the option `at`."""

import math
import re
from collections.abc import Iterable, Mapping, Sequence
from numbers import Real
from typing import Any, NamedTuple, Self

from miltool.core.errors import ConfigError, DataError, flag, warn
from miltool.core.survival import SurvivalRecords, split_words
from miltool.core.tasks import Task

_UNITS = {"days": "days?", "weeks": "weeks?|wks?", "months": "months?|mos?", "years": "years?|yrs?"}
_MAX_FOLLOW_UP_RATIO = 6  # a week has 7 days, and a year 12 months


class FollowUp(NamedTuple):
    """The name of some bags' column of times, or "" if they have none, and their last time."""

    column: str
    end: float

    @classmethod
    def of(cls, columns: Mapping[str, str], y: SurvivalRecords) -> Self:
        """Describe these outcomes, whose `columns` are named by their options."""
        return cls(columns.get("time", ""), float(y["time"].max()))

    @property
    def unit(self) -> str | None:
        """The unit that the column's name states, if it states just one."""
        words = split_words(self.column)
        units = [unit for unit, text in _UNITS.items() if re.search(rf"\b({text})\b", words)]
        return units[0] if len(units) == 1 else None


def parse_times(at: Any, task: Task) -> list[float]:
    """Return one time or several as distinct floats, ascending. None gives none."""
    is_several = isinstance(at, Iterable) and not isinstance(at, str)
    times = list(at) if is_several else [] if at is None else [at]
    if times and not task.has_times:
        hint = f"{flag('time')} and {flag('event')}"
        raise ConfigError(f"{flag('at')} is for survival ({hint}), and this is {task.name}.")
    for time in times:
        if isinstance(time, bool) or not (isinstance(time, Real) and 0 < float(time) < math.inf):
            raise ConfigError(
                f"{flag('at')} takes a time above 0, in the unit of the data's times, not {time!r}."
            )
    return sorted(set(map(float, times)))


def check_same_unit(training: FollowUp, test: FollowUp) -> None:
    """Raise if the test bags' times are in another unit than training's, by their name or size."""
    if training.unit and test.unit and training.unit != test.unit:
        raise DataError(
            f"the training times ('{training.column}') are in {training.unit}, and the test times "
            f"('{test.column}') in {test.unit}. For {flag('at')}, convert those to {training.unit}."
        )
    ends = f"the test bags' follow-up ends at {test.end:.6g}, and training's at {training.end:.6g}"
    if test.end > _MAX_FOLLOW_UP_RATIO * training.end:
        raise DataError(
            f"{ends}. For {flag('at')}, convert the test times to training's unit. If they are in "
            "it already, censor them at the end of training's follow-up."
        )
    if training.end > _MAX_FOLLOW_UP_RATIO * test.end:
        warn(f"{ends}. Check that their times have the same unit.")


def check_follow_up(times: Sequence[float], end: float, bags: str) -> None:
    """Raise if a time lies beyond the `end` of the follow-up of these `bags`, named in words."""
    if times and max(times) > end:
        raise DataError(
            f"the time {max(times):.10g} lies beyond the follow-up of {bags}, which ends at "
            f"{end:.10g}. Give {flag('at')} an earlier time, in the unit of the data's times."
        )
