"""Checks the times at which a user asks for survival, as with the option `at`."""

import math
from collections.abc import Iterable, Sequence
from numbers import Real
from typing import Any

from miltool.core.errors import ConfigError, DataError, flag
from miltool.core.tasks import Task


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


def check_follow_up(times: Sequence[float], end: float, bags: str) -> None:
    """Raise if a time lies beyond the `end` of the follow-up of these `bags`, named in words."""
    if times and max(times) > end:
        raise DataError(
            f"the time {max(times):.10g} lies beyond the follow-up of {bags}, which ends at "
            f"{end:.10g}. Give {flag('at')} an earlier time, in the unit of the data's times."
        )
