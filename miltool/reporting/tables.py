"""Formats numbers, and builds a run's basic tables: scores, tuned values and published scores.

Functions named `*_blocks` return parts of a report (see `blocks.py`). Those named `*_rows` return
lists of rows, which are written as CSV. The other modules of this package reuse the formatting.

A *run* is one execution of an experiment, and a *cell* is one method on one data set. `Run.cells`
records for each cell how many folds chose each `tuned` setting. A `ScoreTable` has one metric's
`values`, methods by data sets. Its `ranked_values` are the part without gaps, which is ranked; its
`ranking_notes` are the sentences to print under it; and its `results` are those of its run, or None
for a CSV file. Its `averages` and `average_ranks` are each method's means over the data sets.

If a run reproduces a paper, a `PublishedComparison` holds the run's accuracies (`ours`) and the
paper's (`published`). Its `differences` are ours minus published, methods by data sets, and its
`cell_differences` are those as one series. `judge_conclusions` says of each `claim` of the paper
whether it `holds`.
"""

import math
from collections.abc import Sequence

import pandas as pd

from miltool.analysis.conclusions import judge_conclusions
from miltool.analysis.published import PublishedComparison, compare_with_published
from miltool.analysis.table import NOT_AVAILABLE, ScoreTable, round_half_up
from miltool.core.metrics import METRICS
from miltool.core.wording import pluralise
from miltool.experiments.records import Run
from miltool.reporting.blocks import Block, Grid, Notes, Paragraph

VERDICTS = {True: "borne out", False: "not borne out", None: "cannot be judged"}  # of a claim
MAX_DETAILED_METHODS = 24  # with more, intervals, plots and paired tests are shown only on request
_MAX_SETTINGS = 3  # the most tuned settings that are shown for one cell


def format_number(value: float, decimals: int = 2, sign: str = "") -> str:
    """Return a rounded number, or "n/a" for NaN. With `sign="+"` it always has a sign."""
    if math.isnan(value):
        return NOT_AVAILABLE
    return f"{round_half_up(value, decimals):{sign}.{decimals}f}"


def format_p(p: float) -> str:
    """Return a p-value for a cell of a table."""
    return "<0.001" if p < 0.001 else f"{p:.3f}"


def describe_p(p: float) -> str:
    """Return a p-value for a sentence."""
    return "p < 0.001" if p < 0.001 else f"p = {p:.3f}"


def format_with_interval(value: float, low: float, high: float, places: int, sign: str = "") -> str:
    """Return "value [low, high]" with these decimal `places`, or only the value if any is NaN."""
    text, *bounds = (format_number(number, places, sign) for number in (value, low, high))
    return text if math.isnan(value + low + high) else f"{text} [{', '.join(bounds)}]"


def metric_headings(names: Sequence[str]) -> tuple[list[str], str]:
    """Return a column heading for each metric, and a suffix for the table's title.

    If all are percentages (a `scale` of 100), the suffix says so. Otherwise each percentage's
    heading does.
    """
    metrics = [METRICS[name] for name in names]
    if all(metric.scale == 100 for metric in metrics):
        return [metric.title for metric in metrics], ", in per cent"
    return [f"{m.title} (%)" if m.scale == 100 else m.title for m in metrics], ""


def text_rows(table: ScoreTable, values: pd.DataFrame) -> list[list[str]]:
    """Format `values`, methods by data sets, as a header and a row for each method.

    The `table` gives the number of decimals, and the word, such as "failed", for a cell without a
    score.
    """
    datasets = list(values.columns)
    rows = [["method", *datasets]]
    for method, scores in zip(values.index, values.to_numpy().tolist(), strict=True):
        cells = [
            table.empty_reasons.get((method, dataset)) or format_number(score, table.decimals)
            for dataset, score in zip(datasets, scores, strict=True)
        ]
        rows.append([method, *cells])
    return rows


def score_blocks(table: ScoreTable) -> list[Block]:
    """Return a table of each score with its rank in parentheses, averages last; then its notes.

    Points of curves are left out, and if there is nothing else the list is empty.
    """
    if table.has_only_curves:
        return []
    table = table.without_curves
    header, *rows = text_rows(table, table.values)
    ranks = table.ranks.reindex_like(table.values)
    ranks.insert(ranks.shape[1], None, table.average_ranks)  # as a last, nameless column
    best_ranks, bold = ranks.min().tolist(), set()
    for row, (cells, row_ranks) in enumerate(zip(rows, ranks.to_numpy().tolist(), strict=True)):
        cells.append(format_number(table.averages.get(cells[0], math.nan), table.decimals))
        for column, rank in enumerate(row_ranks, 1):
            if not math.isnan(rank):
                cells[column] += f" ({round_half_up(rank):.10g})"
            if rank == best_ranks[column - 1] and len(table.ranked_values) > 1:
                bold.add((row, column))
    title = table_title(table, ", with ranks in parentheses")
    header, label = [*map(table.column_title, header), "average"], table_label(table, "ranks")
    grid = Grid(title, header, rows, bold=bold, label=label, has_dataset_columns=True)
    return [grid, Notes(table.ranking_notes)]


def table_title(table: ScoreTable, detail: str) -> str:
    """Return a title: the table's name, any feature selection, its metric, and the `detail`."""
    title = f"{table.name}{table.selection_suffix}: {table.metric_title}{detail}"
    return f"{title}; lower is better" if table.lower_is_better else title


def table_label(table: ScoreTable, kind: str = "") -> str:
    """Return the words of a LaTeX label: the table's name, its metric, and the `kind` of table."""
    return f"{table.name} {table.metric or ''} {kind}"


def tuning_rows(run: Run) -> list[tuple[str, str, str, int]]:
    """Return each method, data set and tuned setting, with the number of folds that chose it.

    For each method and data set, the most frequent setting comes first.
    """
    return [
        (cell.method, cell.dataset, setting, n_folds)
        for cell in run.cells
        for setting, n_folds in sorted(cell.tuned.items(), key=lambda item: (-item[1], item[0]))
    ]


def tuning_blocks(run: Run) -> list[Block]:
    """Return a table of the settings that tuning chose most often, if anything was tuned."""
    chosen: dict[tuple[str, str], list[str]] = {}
    for method, dataset, setting, n_folds in tuning_rows(run):
        chosen.setdefault((method, dataset), []).append(f"{setting} ({n_folds})")
    for settings in chosen.values():
        if len(settings) > _MAX_SETTINGS:
            settings[_MAX_SETTINGS:] = [f"{len(settings) - _MAX_SETTINGS} more in tuning.csv"]
    rows = [[*cell, "; ".join(settings)] for cell, settings in chosen.items()]
    title = f"{run.name}: tuned values, with the number of training folds that chose each"
    return [Grid(title, ["method", "data set", "chosen"], rows, n_label_columns=3)] if rows else []


def published_blocks(table: ScoreTable) -> list[Block]:
    """Return the run's accuracies beside the published ones, and check the paper's conclusions."""
    if table.results is None or table.metric != "accuracy" or not table.results.run.published:
        return []
    blocks: list[Block]
    if comparison := compare_with_published(table):
        blocks = [_published_grid(table, comparison), Paragraph(_describe_agreement(comparison))]
    else:
        blocks = [Paragraph(f"No cell that {table.name} ran has a published figure to compare.")]
    if conclusions := judge_conclusions(table):
        lines = [f"{each.claim}: {VERDICTS[each.holds]}. {each.evidence}" for each in conclusions]
        blocks += [Paragraph("The paper's conclusions, judged on this run:"), Notes(lines)]
    return blocks


def published_csv_rows(table: ScoreTable) -> list[list[str]]:
    """Return the header and rows of `comparison.csv`. The gap is ours minus published."""
    rows = [["method", "dataset", "ours", "published", "gap"]]
    if comparison := compare_with_published(table):
        for cell, difference in comparison.cell_differences.items():
            numbers = comparison.ours.loc[cell], comparison.published.loc[cell], difference
            rows.append([*cell, *map(format_number, numbers)])
    return rows


def _published_grid(table: ScoreTable, comparison: PublishedComparison) -> Grid:
    """Return three rows for each method: our accuracies, the published ones, and the difference."""
    header, *ours = text_rows(table, comparison.ours)
    differences, ranks = comparison.differences, comparison.ranks.reindex(comparison.ours.index)
    rows = []
    for method, *cells in ours:
        published = map(format_number, comparison.published.loc[method])
        rows += [
            [method, "ours", *cells, format_number(ranks.loc[method, "ours"])],
            ["", "published", *published, format_number(ranks.loc[method, "published"])],
            ["", "gap", *(format_number(value, sign="+") for value in differences.loc[method]), ""],
        ]
    title = f"{table.name}: our accuracy beside the published one"
    return Grid(title, ["method", "", *header[1:], "average rank"], rows, n_label_columns=2)


def _describe_agreement(comparison: PublishedComparison) -> str:
    """Return sentences on how close the run's accuracies and ranks are to the published ones."""
    differences, mean = comparison.cell_differences, comparison.mean_absolute_difference
    method, dataset = differences.abs().idxmax()
    text = f"Mean absolute gap: {mean:.2f} points over {pluralise(len(differences), 'cell')}."
    if differences.any():
        text += f" Largest: {differences[method, dataset]:+.2f}, for {method} on {dataset}."
    if (correlation := comparison.rank_correlation) is not None:
        ranks = f"{len(comparison.ranks)} average ranks"
        text += f" Spearman correlation of the {ranks}: {format_number(correlation)}."
    return text
