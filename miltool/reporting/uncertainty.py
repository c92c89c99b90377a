"""Tables that show how uncertain a run's scores are: standard deviations and 95% intervals.

A *cell* is one method on one data set. Its interval comes from its scores by fold or, if it has
none (as on a holdout test set), from a bootstrap that the run stored. A *pooled* metric is computed
from all the folds of a repeat at once, so it has an interval but no deviation over the folds.

A `ScoreTable` has the `values` of one metric, with a row for each method and a column for each data
set, and their `stds` over the folds. Its `published_rows` hold scores that are quoted from a paper.
`table.datasets[name].pooled` says that a data set's folds are too small to be scored alone, so that
every metric is pooled. `text_rows` formats a header and the rows, and `table.ranking_notes` are the
table's notes, with those on what was left out of the ranks. A `Block` is a part of a report: here a
`Grid`, which is a table of text, or `Notes` to go under it.
"""

import math

from miltool.analysis.differences import is_worse_than_best
from miltool.analysis.fold_statistics import fold_intervals, stored_intervals, widens_best_interval
from miltool.analysis.table import NOT_AVAILABLE, ScoreTable
from miltool.core.metrics import METRICS
from miltool.models.intervals import Interval
from miltool.reporting.blocks import Block, Grid, Notes
from miltool.reporting.tables import format_number, table_title, text_rows

_BOOTSTRAP_NOTE = (
    "Without scores by fold, the interval is by the bootstrap over the bags, or their groups."
)
_POOLED_NOTE = "The folds of a repeat are pooled, and the interval is by the jackknife over them."


def selection_bias_note(table: ScoreTable) -> str:
    """Return the warning that the best of several methods is likely to be overestimated."""
    n_methods = len(table.values) - len(table.instance_rows)
    note = f"The best of a column was chosen from {n_methods}, so it is likely too good"
    return note + ("; its interval allows for that." if widens_best_interval(table) else ".")


def paper_blocks(table: ScoreTable, alpha: float = 0.05) -> list[Block]:
    """Return the table for a paper, and its notes.

    Each cell has its mean ± standard deviation, or else its interval. The best of a column is in
    bold, and a dagger marks those that are significantly worse at the level `alpha`.
    """
    header, *rows = text_rows(table, table.values)
    is_worse, bootstrapped = is_worse_than_best(table, alpha), stored_intervals(table)
    pooled = fold_intervals(table) if table.is_pooled else {}
    stds = {} if table.stds is None or table.is_pooled else table.stds.stack().dropna().to_dict()
    for row in rows:
        for column, dataset in enumerate(header[1:], 1):
            cell = row[0], dataset
            if cell in stds:
                row[column] += f" ± {format_number(stds[cell], table.decimals)}"
            elif interval := bootstrapped.get(cell) or pooled.get(cell):
                row[column] += f" {_format_bounds(interval, table.decimals)}"
            if is_worse.get(cell):
                row[column] += "†"
        row.append(format_number(table.average_ranks.get(row[0], math.nan)))

    detail = ""
    if stds:
        detail = ", mean ± standard deviation over the test folds"
        if by_repeat := [name for name, data in table.datasets.items() if data.pooled]:
            detail += f" (over the repeats for {', '.join(by_repeat)})"
    notes, bold = [], set()
    if len(rows) > 1:
        is_best = table.merit(table.values).rank(method="min", ascending=False) == 1
        bold = {(i, j + 1) for i, j in zip(*is_best.to_numpy().nonzero(), strict=True)}
        notes.append(
            f"The best of each column is in bold. It was chosen from {len(rows)}, so it is likely "
            "too good. The rank is the mean over the data sets."
        )
    if is_worse:
        best = "the best that was run" if table.published_rows else "the best"
        notes[0] += (
            f" † marks what is significantly worse than {best}, at the {alpha:g} level: corrected "
            "resampled t-test (Nadeau and Bengio 2003), with Holm's correction for all the pairs "
            "that the table could have set against each other."
        )
    if bootstrapped or pooled:
        notes.append("Brackets hold the 95% interval.")
        notes[-1] += f" {_BOOTSTRAP_NOTE}" if bootstrapped else ""
        notes[-1] += f" {_POOLED_NOTE}" if pooled else ""
    header = [*map(table.column_title, header), "rank"]
    grid = Grid(table_title(table, detail), header, rows, bold=bold)
    return [grid, Notes(notes + table.ranking_notes)]


def interval_blocks(table: ScoreTable) -> list[Block]:
    """Return a table of only the 95% intervals, with notes on how they were computed."""
    from_folds, bootstrapped = fold_intervals(table), stored_intervals(table)
    if not (intervals := from_folds | bootstrapped):
        return []
    datasets = [name for name in table.values if any(name == cell[1] for cell in intervals)]
    rows = [
        [method, *(_format_bounds(intervals.get((method, d)), table.decimals) for d in datasets)]
        for method in table.values.index.drop(table.published_rows)
    ]
    notes = [_BOOTSTRAP_NOTE] if bootstrapped else []
    if from_folds:
        notes.append("The intervals allow for the overlap of training sets (Nadeau and Bengio).")
    if from_folds and table.is_pooled:
        notes.append(_POOLED_NOTE)
    if METRICS[str(table.metric)].trials:  # it is a proportion, such as accuracy
        notes.append("With few mistakes, an interval is at least as wide as Wilson's.")
    if len(rows) > 1:
        notes.append(selection_bias_note(table))
    title = f"{table.name}: 95% intervals of {table.metric_title}"
    return [Grid(title, ["method", *map(table.column_title, datasets)], rows), Notes(notes)]


def interval_rows(table: ScoreTable) -> list[list[str]]:
    """Return the header and rows of `<metric>_interval.csv`, or [] if no cell has an interval."""
    intervals = fold_intervals(table) | stored_intervals(table)
    rows = [
        [*cell, *(format_number(x, table.decimals) for x in (value, *intervals[cell][1:]))]
        for cell, value in table.values.stack().items()
        if cell in intervals
    ]
    return [["method", "dataset", *Interval._fields], *rows] if rows else []


def _format_bounds(interval: Interval | None, decimals: int) -> str:
    if interval is None:
        return NOT_AVAILABLE
    return f"[{format_number(interval.low, decimals)}, {format_number(interval.high, decimals)}]"
