"""The table, the verdict and the JSON that say whether a new run is better than an old one.

A `Change` holds the tests of the two runs' tables for one metric. Its `cells` are those of each
method on each data set, `by_dataset` those of the mean over the methods, and `overall` the one test
over the data sets. Every difference is the new score less the old.
"""

from statistics import fmean
from typing import Any

import pandas as pd

from miltool.analysis.change import Change, DatasetChange
from miltool.analysis.differences import Verdict, describe_tests
from miltool.analysis.table import NOT_AVAILABLE
from miltool.core.metrics import METRICS
from miltool.core.wording import join_names, pluralise
from miltool.models.baselines import BELOW_BASELINE
from miltool.reporting.blocks import Block, Grid, Notes, Paragraph
from miltool.reporting.study import paired_test_blocks
from miltool.reporting.tables import describe_p, format_number
from miltool.reporting.uncertainty import near_chance_notes

_FEW_DATASETS = 10
_OTHER_LOAD = (
    "The machine's load may be the cause. To compare two versions' times, put both in one run."
)
_RAISED_P = (
    "The interval leaves out 0, but the difference does not hold within subgroups, or is between "
    "methods that are not shown to beat chance."
)


def change_blocks(change: Change) -> list[Block]:
    """Return the table of differences, its notes, and the verdict."""
    old, new = change.old, change.new
    title = f"{new.name}{new.selection_suffix} against {old.name}{old.selection_suffix}"
    label, notes = f"{new.name} against {old.name} {new.metric}", _notes_of_runs(change)
    if len(change.means) > 1:
        blocks: list[Block] = [_grid(change, title, label), Notes(_notes_of_grid(change) + notes)]
    else:
        blocks = paired_test_blocks(
            change.cells, new, title, change.alpha, notes=notes, label=label, sides=("new", "old")
        )
    return [*blocks, Paragraph(verdict(change))]


def change_record(change: Change) -> dict[str, Any]:
    """Return "overall" of the JSON output, whose keys are public. Its table is a data frame."""
    return {
        "metric": change.new.metric,
        **change.overall._asdict(),
        "is_relative": change.is_relative,
        "verdict": verdict(change),
        "by_dataset": pd.DataFrame(change.by_dataset, columns=DatasetChange._fields),
    }


def verdict(change: Change) -> str:
    """Return a few sentences on whether the change helped, and on which data sets."""
    old, new, overall = change.old, change.new, change.overall
    if not any(test.difference or test.low or test.high for test in change.cells):
        return f"The change made no difference: {new.name} has the same scores as {old.name}."
    opening = {
        "win": f"The change helped: {new.name} is better than {old.name}.",
        "loss": f"The change did harm: {new.name} is worse than {old.name}.",
        "tie": "The change made no significant difference.",
    }[overall.outcome]
    decimals = 2 if change.is_relative else new.decimals
    difference, low, high = (format_number(number, decimals, "+") for number in overall[:3])
    interval = f"{100 - 100 * change.alpha:g}% interval {low} to {high}"
    figures = f"{difference}{unit_of(change)} ({interval}, {describe_p(overall.p)})"
    title = METRICS[str(new.metric)].title
    if METRICS[str(new.metric)].is_duration and overall.outcome != "tie":
        amount = "less" if overall.outcome == "win" else "more"
        opening = f"{new.name} took {amount} time than {old.name}. {_OTHER_LOAD}"
    if overall.outcome == "tie" and overall.low * overall.high > 0:
        opening += f" {_RAISED_P}"
    return " ".join(
        [
            opening,
            f"{_scope(change)}, the difference in {title} is {figures}.",
            *_by_dataset(change),
        ]
    )


def unit_of(change: Change) -> str:
    """Return the words that follow the overall difference, such as " points"."""
    if change.is_relative:
        return " per cent of the old score"
    return " points" if METRICS[str(change.new.metric)].scale == 100 else ""


def _scope(change: Change) -> str:
    """Return words on what the overall difference is the mean of."""
    n_methods, rows = len({test.method for test in change.method_cells}), change.by_dataset
    methods = [f"{n_methods} methods"] if n_methods > 1 else []
    if len(rows) > 1:
        return f"Averaged over {join_names([*methods, pluralise(len(rows), 'data set')])}"
    where = f"On {join_names(rows[0].datasets)}"
    return f"{where}, averaged over {methods[0]}" if methods else where


def _by_dataset(change: Change) -> list[str]:
    """Return sentences on the data sets that are won or lost, if there are several."""
    if len(rows := change.by_dataset) < 2:
        return []
    clauses = [
        f"{word} on {join_names(names)}"
        for outcome, word in (("win", "better"), ("loss", "worse"))
        if (names := [name for row in rows if row.outcome == outcome for name in row.datasets])
    ]
    sentences = ["After Holm's correction, no data set has a significant mean difference."]
    if clauses:
        sentences = [f"By data set, it is significantly {', and '.join(clauses)}."]
    if change.overall.outcome == "tie" and len(rows) <= _FEW_DATASETS:
        sentences.append("With so few data sets, the test can miss a real difference.")
    return sentences


def _grid(change: Change, title: str, label: str) -> Grid:
    """Return the differences of methods by data sets, and below them each data set's mean."""
    new, names = change.new, list(change.means)
    by_method: dict[str, dict[str, str]] = {}
    for test in change.cells:
        text = _format_difference(test.difference, test.outcome, new.decimals)
        by_method.setdefault(test.method, {})[test.dataset] = text
    rows = [[m, *(row.get(name, NOT_AVAILABLE) for name in names)] for m, row in by_method.items()]
    outcomes = {row.datasets[0]: row.outcome for row in change.by_dataset if not row.datasets[1:]}
    columns = []
    for name, (difference, low, high, _) in change.means.items():
        tests = [test for test in change.method_cells if test.dataset == name]
        scores = fmean(t.baseline_value for t in tests), fmean(t.value for t in tests)
        bounds = (format_number(bound, new.decimals, "+") for bound in (low, high))
        mean = _format_difference(difference, outcomes.get(name, "tie"), new.decimals)
        columns.append([mean, *bounds, *(format_number(score, new.decimals) for score in scores)])
    level = f"{100 - 100 * change.alpha:g}%"
    labels = ["mean difference", f"{level} low", f"{level} high", "old mean", "new mean"]
    summary = [list(row) for row in zip(labels, *columns, strict=True)]
    rows = rows + summary if len(rows) > 1 else summary
    bold = {(len(rows) - len(summary), column) for column in range(len(names) + 1)}
    metric = METRICS[str(new.metric)]
    title += f": differences in {metric.title}{' in points' if metric.scale == 100 else ''}"
    title += "; below 0 is better" if new.lower_is_better else ""
    header = ["method", *map(new.column_title, names)]
    return Grid(title, header, rows, bold=bold, label=label, has_dataset_columns=True)


def _format_difference(difference: float, outcome: Verdict, decimals: int) -> str:
    text = format_number(difference, decimals, "+")
    return text if outcome == "tie" else f"{text} {outcome}"


def _notes_of_grid(change: Change) -> list[str]:
    """Return the notes that say how the marks and the verdict come about."""
    notes = [
        f"Each difference is the score in {change.new.name} minus the score in {change.old.name}.",
        f"Any difference that is significant at the {change.alpha:g} level is marked as a win or a "
        f"loss. The test is {describe_tests(change.cells, change.new)}, with Holm's correction.",
        "The intervals have no such correction, so they may exclude 0 even without such a mark.",
    ]
    if len(change.by_dataset) > 1:
        notes.append("The verdict below comes from a t-test of the data sets' mean differences.")
    groups = (row.datasets for row in change.by_dataset if row.datasets[1:])
    return notes + [f"{join_names(names)} share their bags, and count as one." for names in groups]


def _notes_of_runs(change: Change) -> list[str]:
    """Return notes on how the cells were paired, and those of each run that bear on the test."""
    old, new = change.old, change.new
    compared = {name for test in change.cells for name in (test.method, test.baseline_method)}
    notes = near_chance_notes(new, old, methods=compared)
    tested = {(test.method, test.dataset) for test in change.cells}
    scored = new.values.drop(index=new.published_rows).stack().dropna().index
    averaged = {test.method for test in change.method_cells}
    left_out = dict.fromkeys(t.method for t in change.cells if t.method not in averaged)
    if left_out:
        notes.append(f"The means leave out the rows for reference: {join_names(left_out)}.")
    renamed = {
        t.dataset: t.baseline_dataset for t in change.cells if t.dataset != t.baseline_dataset
    }
    if renamed and len(change.means) > 1:  # of one data set, the rows name both
        pairs = (f"{name} against {old_name}" for name, old_name in renamed.items())
        notes.append(f"Paired by their bags and folds: {join_names(pairs, _FEW_DATASETS)}.")
    if untested := [" on ".join(cell) for cell in scored if cell not in tested]:
        notes.append(f"Without a partner in {old.name}: {join_names(untested)}.")
    for table in (new, old):
        of_run = (note for note in table.notes if BELOW_BASELINE not in note)
        notes += [f"{table.name}: {note}" for note in of_run]
    return notes
