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
from collections import defaultdict
from collections.abc import Collection, Sequence
from itertools import product

from miltool.analysis.differences import is_worse_than_best
from miltool.analysis.fold_statistics import fold_intervals, stored_intervals, widens_best_interval
from miltool.analysis.table import NOT_AVAILABLE, ScoreTable
from miltool.core.metrics import METRICS
from miltool.core.wording import join_names
from miltool.models.intervals import Interval
from miltool.reporting.blocks import Block, Grid, Notes
from miltool.reporting.data_curves import curve_blocks
from miltool.reporting.tables import (
    format_number,
    metric_headings,
    table_label,
    table_title,
    text_rows,
)

_BOOTSTRAP_NOTE = (
    "Without scores by fold, the interval is by the bootstrap over the bags, or their groups."
)
_SEEDS_NOTE = (
    "The deviation over seeds shows how much fits differ on the same test bags. The intervals and "
    "the tests also allow for the choice of test bags."
)
_MAX_WEAK = 8  # methods, and data sets, that the note on weak results names
_POOLED_NOTE = "The folds of a repeat are pooled, and the interval is by the jackknife over them."


def selection_bias_note(table: ScoreTable) -> str:
    """Return the warning that the best of several methods is likely to be overestimated."""
    note = "The best score in each column is likely too good, as a winner is often lucky."
    widened = " Its interval is widened to allow for that." if widens_best_interval(table) else ""
    return note + widened


def near_chance_notes(*tables: ScoreTable, methods: Collection[str] = ()) -> list[str]:
    """Return a note if the repeats of some method count as one, since it is close to guessing.

    If `methods` are given, the note names no others. It never names one that is meant to guess.
    """
    weak = defaultdict(set)  # the methods, by data set
    for table in tables:
        records = table.results.run.methods if table.results else []
        named = {*(methods or table.values.index)} - {m.label for m in records if m.poor_score}
        for (method, dataset), scores in table.fold_scores.items():
            if scores.redundant_repeats > 1 and method in named:
                weak[f" on {dataset}" if len(table.datasets) > 1 else ""].add(f"'{method}'")
    if not weak:
        return []
    places = (f"{join_names(sorted(weak[where]), _MAX_WEAK)}{where}" for where in weak)
    return [
        "A result that does not beat guessing by a wide margin gets a wider interval and stricter "
        f"tests. That applies to {join_names(places, _MAX_WEAK, 'and to')}."
    ]


def paper_blocks(table: ScoreTable, alpha: float = 0.05) -> list[Block]:
    """Return the table for a paper, and its notes.

    Each cell has its mean ± standard deviation, or else its interval. The best of a column is in
    bold, and a dagger marks those that are significantly worse at the level `alpha`. A run
    that has nothing but curves gets their tables instead.
    """
    if table.has_only_curves:
        return curve_blocks(table)
    table = table.without_curves
    header, *rows = text_rows(table, table.values)
    is_worse, bootstrapped = is_worse_than_best(table, alpha), stored_intervals(table)
    pooled = fold_intervals(table) if table.is_pooled else {}
    stds = {} if table.stds is None else table.stds.stack().dropna().to_dict()
    stds = {
        cell: std for cell, std in stds.items() if cell[1] in table.n_seeds or not table.is_pooled
    }
    bootstrapped = {cell: interval for cell, interval in bootstrapped.items() if cell not in stds}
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

    detail = f", mean ± standard deviation over the {varies_over(table)}" if stds else ""
    notes, bold = [], set()
    if len(rows) > 1:
        is_best = table.merit(table.values).rank(method="min", ascending=False) == 1
        bold = {(i, j + 1) for i, j in zip(*is_best.to_numpy().nonzero(), strict=True)}
        notes.append(
            "The best on each data set is in bold. The winner among several methods is often "
            "lucky, so its score is likely too good. The rank is the mean over the data sets."
        )
    if is_worse:
        best = "the best that was run" if table.published_rows else "the best"
        notes[0] += (
            f" † marks any method that is significantly worse than {best}, at the {alpha:g} level. "
            "The test is the corrected resampled t-test (Nadeau and Bengio 2003), with Holm's "
            "correction for all pairs of methods on all data sets."
        )
        notes += near_chance_notes(table)
    if bootstrapped or pooled:
        notes.append("Brackets hold the 95% interval.")
        notes[-1] += f" {_BOOTSTRAP_NOTE}" if bootstrapped else ""
        notes[-1] += f" {_POOLED_NOTE}" if pooled else ""
    if table.n_seeds:
        notes.append(_SEEDS_NOTE)
    title, header = table_title(table, detail), [*map(table.column_title, header), "rank"]
    grid = Grid(title, header, rows, bold=bold, label=table_label(table), has_dataset_columns=True)
    return [grid, Notes(notes + table.ranking_notes)]


def varies_over(table: ScoreTable) -> str:
    """Return what a cell's several scores are of, in words such as "test folds"."""
    by_kind = defaultdict(list)
    for name, data in table.datasets.items():
        if name in table.n_seeds:
            by_kind["seeds"].append(name)
        elif not (data.held_out or data.missing):
            by_kind["repeats" if data.pooled or table.is_pooled else "test folds"].append(name)
    first, *others = sorted(by_kind, key=lambda kind: kind != "test folds") or ["test folds"]
    exceptions = [f"over the {kind} for {', '.join(by_kind[kind])}" for kind in others]
    return f"{first} ({'; '.join(exceptions)})" if exceptions else first


def seed_blocks(tables: Sequence[ScoreTable]) -> list[Block]:
    """Return a table of the spread over the seeds, given a run's table of each metric.

    The list is empty unless some fixed test set had several fits.
    """
    first = tables[0].without_curves
    if not first.n_seeds:
        return []
    labels, rows = ["method", "data set"][: min(len(first.datasets), 2)], []
    for name, method in product(first.n_seeds, first.values.index.drop(first.published_rows)):
        cells = [_mean_and_std(table, (method, name)) for table in tables]
        rows.append([method, name][: len(labels)] + cells)
    headings, unit = metric_headings([str(table.metric) for table in tables])
    counts = join_names(map(str, sorted({*first.n_seeds.values()})), conjunction="or")
    title = f"{first.name}: mean ± standard deviation over {counts} seeds{unit}"
    grid = Grid(title, labels + headings, rows, len(labels), label=f"{first.name} seeds")
    return [grid, Notes([_SEEDS_NOTE])]


def _mean_and_std(table: ScoreTable, cell: tuple[str, str]) -> str:
    mean = table.empty_reasons.get(cell) or format_number(table.values.loc[cell], table.decimals)
    std = math.nan if table.stds is None else table.stds.loc[cell]
    return mean if math.isnan(std) else f"{mean} ± {format_number(std, table.decimals)}"


def interval_blocks(table: ScoreTable) -> list[Block]:
    """Return a table of only the 95% intervals, with notes on how they were computed."""
    table = table.without_curves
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
        notes.append("Near a perfect score the folds hardly vary, so such intervals are widened.")
    notes += near_chance_notes(table)
    if len(rows) > 1:
        notes.append(selection_bias_note(table))
    title = f"{table.name}: 95% intervals of {table.metric_title}"
    header, label = ["method", *map(table.column_title, datasets)], table_label(table, "intervals")
    return [Grid(title, header, rows, label=label, has_dataset_columns=True), Notes(notes)]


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
