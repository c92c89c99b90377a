"""The tables that say how sure a score is: deviations and intervals."""

import math

from miltool.analysis.differences import behind_the_best
from miltool.analysis.resampled import (
    allows_for_choice,
    fold_intervals,
    held_out_intervals,
)
from miltool.analysis.table import ABSENT, ScoreTable
from miltool.core.metrics import METRICS
from miltool.models.intervals import Interval
from miltool.reporting.blocks import Block, Grid, Notes
from miltool.reporting.tables import figure, plain_rows, title_of

_BOOTSTRAP = (
    "Without scores by fold, the interval is by the bootstrap over the bags, or their groups."
)
_JACKKNIFE = "The folds of a repeat are pooled, and the interval is by the jackknife over them."


def chosen_note(table: ScoreTable) -> str:
    note = f"The best of a column was chosen from {len(table.values)}, so it is likely too good"
    return note + ("; its interval allows for that." if allows_for_choice(table) else ".")


def paper_blocks(table: ScoreTable, alpha: float = 0.05) -> list[Block]:
    """Mean ± deviation, the best in bold, and a dagger on what is significantly worse."""
    header, *rows = plain_rows(table, table.values)
    behind, held_out = behind_the_best(table, alpha), held_out_intervals(table)
    pooled = fold_intervals(table) if table.is_pooled else {}
    deviations = {}
    if table.deviations is not None and not table.is_pooled:
        deviations = table.deviations.stack().dropna().to_dict()
    is_best = table.values.rank(method="min", ascending=table.lower_is_better) == 1
    bold = {(row, column + 1) for row, column in zip(*is_best.to_numpy().nonzero(), strict=True)}
    for cells in rows:
        for column, dataset in enumerate(header[1:], 1):
            if (cell := (cells[0], dataset)) in deviations:
                cells[column] += f" ± {figure(deviations[cell], table.decimals)}"
            elif interval := held_out.get(cell) or pooled.get(cell):
                cells[column] += f" {_range(interval, table)}"
            cells[column] += "†" * behind.get(cell, False)
        cells.append(figure(table.average_ranks.get(cells[0], math.nan)))

    detail = ""
    if deviations and table.results:
        whole = ", ".join(data.name for data in table.results.run.datasets if data.pooled)
        detail = ", mean ± standard deviation over the test folds"
        detail += f" (over the repeats for {whole})" if whole else ""
    notes = []
    if len(rows) > 1:
        notes.append(
            f"The best of each column is in bold. It was chosen from {len(rows)}, so it is likely "
            "too good. The rank is the mean over the data sets."
        )
    if behind:
        best = "the best that was run" if table.quoted else "the best"
        notes[0] += (
            f" † marks what is significantly worse than {best}, at the {alpha:g} level: corrected "
            "resampled t-test (Nadeau and Bengio 2003), with Holm's correction for all the pairs "
            "that the table could have set against each other."
        )
    if held_out or pooled:
        how = [_BOOTSTRAP] * bool(held_out) + [_JACKKNIFE] * bool(pooled)
        notes.append(" ".join(["Brackets hold the 95% interval.", *how]))
    bold = bold if len(rows) > 1 else set()
    grid = Grid(title_of(table, detail), [*map(table.heading, header), "rank"], rows, bold=bold)
    return [grid, Notes(notes + table.caveats)]


def interval_blocks(table: ScoreTable) -> list[Block]:
    by_folds, held_out = fold_intervals(table), held_out_intervals(table)
    if not (intervals := by_folds | held_out):
        return []
    datasets = [name for name in table.values if any(name == cell[1] for cell in intervals)]
    rows = [
        [method, *(_range(intervals.get((method, name)), table) for name in datasets)]
        for method in table.values.index.drop(table.quoted)
    ]
    notes = [_BOOTSTRAP] if held_out else []
    if by_folds:
        notes.append("The intervals allow for the overlap of training sets (Nadeau and Bengio).")
        notes += [_JACKKNIFE] * table.is_pooled
    if METRICS[str(table.metric)].counts:
        notes.append("With few mistakes, an interval is at least as wide as Wilson's.")
    notes += [chosen_note(table)] if len(rows) > 1 else []
    title = f"{table.name}: 95% intervals of {table.quantity}"
    return [Grid(title, ["method", *map(table.heading, datasets)], rows), Notes(notes)]


def interval_rows(table: ScoreTable) -> list[list[str]]:
    """Empty if no cell has an interval."""
    intervals = fold_intervals(table) | held_out_intervals(table)
    rows = [
        [*cell, *(figure(each, table.decimals) for each in (value, *intervals[cell][1:]))]
        for cell, value in table.values.stack().items()
        if cell in intervals
    ]
    return [["method", "dataset", *Interval._fields], *rows] if rows else []


def _range(interval: Interval | None, table: ScoreTable) -> str:
    if interval is None:
        return ABSENT
    return f"[{figure(interval.low, table.decimals)}, {figure(interval.high, table.decimals)}]"
