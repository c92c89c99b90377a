"""Figures for each subgroup of the tested bags, and which subgroups are clearly worse."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import special

from miltool.core.metrics import METRICS, Array, Predictions, shown
from miltool.core.tasks import Task
from miltool.models.intervals import Interval, bootstrap_intervals
from miltool.models.jackknife import standard_error, without_each

Level = tuple[str, str]  # a column, and one of its values

_CHANCE = 0.01  # of a warning about a method that is as good on every subgroup
_FEWEST = 5  # bags or groups, for a subgroup to be judged
_PARTS = 40  # of the other bags, for their jackknife
_UNKNOWN = Interval(np.nan, np.nan, np.nan)


class SubgroupFigure(NamedTuple):
    column: str
    level: str
    bags: int
    metric: str
    value: float
    low: float
    high: float


class Shortfall(NamedTuple):
    """A subgroup's figure, and that of all the other bags."""

    level: Level
    metric: str
    value: float
    others: float

    def __str__(self) -> str:
        metric = METRICS[self.metric]
        digits = 1 if metric.scale == 100 else metric.decimals_for(self.others)
        return f"{metric.title} {self.value:.{digits}f} against {self.others:.{digits}f}"


def by_subgroup(
    task: Task, names: Sequence[str], levels: dict[Level, Array], *repeats: Predictions
) -> tuple[list[SubgroupFigure], list[Shortfall]]:
    """`levels` has each subgroup's mask. The `repeats` are as for `bootstrap_intervals`."""
    figures: list[SubgroupFigure] = []
    shortfalls: list[Shortfall] = []
    strata = task.strata(repeats[0].y) * task.has_classes
    chance = _CHANCE / (len(levels) * len(task.judged_by))
    for level, is_in in levels.items():
        own, share = [one.of(is_in) for one in repeats], float(is_in.mean())
        found = bootstrap_intervals(task, names, *own, share=share) if names else {}
        if task.has_classes and not np.ptp(strata[is_in]):  # a mean over the classes takes two
            found |= {name: _UNKNOWN for name in names if METRICS[name].counts == "classes"}
        figures += [SubgroupFigure(*level, int(is_in.sum()), name, *found[name]) for name in names]
        # A site of controls alone is set against the other controls.
        is_shared = np.isin(strata, np.intersect1d(strata[is_in], strata[~is_in]))
        own, others = ([one.of(side & is_shared) for one in repeats] for side in (is_in, ~is_in))
        known = found if is_shared[is_in].all() else {}
        if worse := _worse(task, own, others, known, chance, share):
            shortfalls.append(Shortfall(level, *worse))
    return figures, shortfalls


def warning_of(level: Level, evidence: str) -> str:
    return f"the bags with {level[0]}={level[1]} fare clearly worse than the rest: {evidence}."


def _worse(
    task: Task,
    own: list[Predictions],
    others: list[Predictions],
    known: dict[str, Interval],
    chance: float,
    share: float,
) -> tuple[str, float, float] | None:
    """The first metric in which a subgroup is so far behind that luck has but this chance."""
    units = min(len(np.unique(side[0].units())) for side in (own, others))
    if units < _FEWEST:
        return None
    names = ("accuracy",) if task.has_classes and not np.ptp(own[0].y) else task.judged_by
    found = known
    if not known.keys() >= {*names}:
        found = bootstrap_intervals(task, names, *own, share=share)
    bar = special.stdtrit(units - 1, 1 - chance)
    theirs = np.mean([shown(names, one) for one in others], axis=0).tolist()
    errors = standard_error(without_each(names, others[0], _PARTS))
    for name, other, error in zip(names, theirs, errors, strict=True):
        value, low, high = found[name]
        is_cost = METRICS[name].lower_is_better
        gap, room = (value - other, value - low) if is_cost else (other - value, high - value)
        if gap > bar * np.hypot(room / special.ndtri(0.975), error):
            return name, value, other
    return None
