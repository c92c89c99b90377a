"""What a cell's record holds beyond its scores by fold: intervals, jackknives and subgroups."""

from collections import defaultdict

import numpy as np

from miltool.core.errors import listing
from miltool.core.metrics import METRICS
from miltool.core.scores import winners
from miltool.experiments.cells import Cell, as_stored
from miltool.experiments.results import CellRecord
from miltool.experiments.runner import Plan
from miltool.models.intervals import bootstrap_intervals
from miltool.models.jackknife import without_parts
from miltool.models.subgroups import Level, Shortfall, by_subgroup, warning_of
from miltool.models.tails import with_an_outlier


def add_intervals(record: CellRecord, cell: Cell, plan: Plan, metrics: list[str]) -> None:
    """It takes time, which a table of many data sets spends only on the metrics that it shows."""
    data, task = cell.problem.record, plan.experiment.task
    named, is_alone, resampled = plan.experiment.metrics, len(plan.records) == 1, metrics
    if not data.held_out:
        wanted = metrics if is_alone else [*named, *task.shown_by_run]
        pooled = [name for name in metrics if METRICS[name].is_pooled and name in wanted]
        record.without_fold = _without_each_fold(cell, pooled)
        if any(METRICS[name].counts == "called" for name in pooled):
            counts = np.bincount(winners(cell.evidence().scores), minlength=len(data.classes))
            record.called = (counts // cell.splits[-1].repeat).tolist()
        if not task.has_classes:
            outlying = with_an_outlier(task, *(one.evidence() for one in cell.repeats()))
            record.with_an_outlier = {name: as_stored(one) for name, one in outlying.items()}
        is_needed = is_alone and data.pooled
        resampled = [name for name in named if is_needed and name not in record.without_fold]
    if resampled:
        found = bootstrap_intervals(task, resampled, *cell.aligned()).items()
        record.intervals = {name: one[1:] for name, one in found if np.isfinite(one).all()}


def add_subgroups(record: CellRecord, cell: Cell, metrics: list[str]) -> list[Shortfall]:
    data = cell.problem.tested
    if not (levels := data._own.levels()):
        return []
    figures, shortfalls = by_subgroup(data._task, metrics, levels, *cell.aligned())
    record.subgroups = [
        (*one[:4], as_stored(one.value), as_stored(one.low), as_stored(one.high)) for one in figures
    ]
    return shortfalls


def subgroup_notes(by_method: dict[str, list[Shortfall]]) -> list[str]:
    """One for each subgroup, with the figures of the first method that fares worse on it."""
    by_level: dict[Level, dict[str, Shortfall]] = defaultdict(dict)
    for label, shortfalls in by_method.items():
        for one in shortfalls:
            by_level[one.level][label] = one
    notes = []
    for level, found in by_level.items():
        first, *others = found
        more = f"; so too for {listing(others)}" * bool(others)
        notes.append(warning_of(level, f"{found[first]} for '{first}'{more}"))
    return notes


def _without_each_fold(cell: Cell, metrics: list[str]) -> dict[str, list[list[float]]]:
    """The jackknife of each metric, unless some fold leaves too little for it."""
    found: dict[str, list[list[float]]] = {name: [] for name in metrics}
    for repeat in cell.repeats() if metrics else ():
        known, sizes = repeat.evidence(), [len(split.test) for split in repeat.splits]
        fold = np.repeat(np.arange(len(sizes)), sizes)
        for name, own in zip(metrics, without_parts(metrics, known, fold).T, strict=True):
            found[name].append(list(map(as_stored, own)))
    return {name: one for name, one in found.items() if np.isfinite(np.concatenate(one)).all()}
