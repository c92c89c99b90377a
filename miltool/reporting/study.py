"""The tables of one study: methods by metrics, and differences with their intervals."""

import math
from collections.abc import Sequence

from miltool.analysis.differences import (
    PairedTest,
    between_datasets,
    between_methods,
    tests_used,
    with_other_folds,
)
from miltool.analysis.notes import some
from miltool.analysis.summary import summary_of
from miltool.analysis.table import ABSENT, ScoreTable
from miltool.core.errors import flag, listing
from miltool.core.tasks import Task
from miltool.experiments.results import PREDICTIONS_FILE, DatasetRecord, RunResults
from miltool.reporting.blocks import Block, Grid, Notes, Paragraph
from miltool.reporting.tables import figure, headings, p_figure, shown_metrics, with_interval
from miltool.reporting.uncertainty import chosen_note

_WORDS = {"win": "better", "tie": "may be chance", "loss": "worse"}
_NO_GAIN = "The instances add nothing significant: no method is shown to beat the covariates alone."
_HOLM = "The p-values have Holm's correction for these {} tests; an interval is for its row alone."


def metric_tables(results: RunResults, metrics: Sequence[str] = ()) -> list[ScoreTable]:
    """By default, of the metrics that the run shows."""
    names = dict.fromkeys(metrics or shown_metrics(results.run))
    return [ScoreTable.from_results(results, name) for name in names]


def summary_blocks(results: RunResults, tables: Sequence[ScoreTable] = ()) -> list[Block]:
    """From the run's `metric_tables`. The best of a column is in bold, where a format has that."""
    tables, data = tables or metric_tables(results), results.run.datasets[0]
    summary = summary_of(tables)
    figures = {(row[0], row[1]): row[2:] for row in summary.itertuples(index=False)}
    methods = list(summary["method"].unique())
    rows, bold = [[method] for method in methods], set()
    for column, table in enumerate(tables, 1):
        values = table.values[data.name]
        best = values.min() if table.lower_is_better else values.max()
        for row, method in enumerate(methods):
            cell = table.holes.get((method, data.name), ABSENT)
            value, low, high = figures.get((method, table.metric), [math.nan] * 3)
            if not math.isnan(value):
                cell = with_interval(value, low, high, table.decimals)
                bold |= {(row, column)} if value == best and len(rows) > 1 else set()
            rows[row].append(cell)
    titles, unit = headings([str(table.metric) for table in tables])
    design = _design(data, results.task)
    title = f"{tables[0].heading(data.name)}{tables[0].selection}: {design}. Scores{unit}"
    title += ", with 95% intervals." if summary["low"].notna().any() else "."
    notes = dict.fromkeys(note for table in tables for note in [*table.notes, *table.quoted_notes])
    chosen = [Paragraph(chosen_note(tables[0]))] if bold else []
    grid = Grid(title, ["method", *titles], rows, bold=bold, stacks=True)
    return [grid, Notes(list(notes)), *chosen]


def method_blocks(table: ScoreTable, baseline: str | None, alpha: float) -> list[Block]:
    """Each method of a run on one data set against the baseline."""
    if baseline is None or table.results is None:
        return []
    if found := between_methods(table, baseline, alpha):
        if baseline != table.results.run.baseline:
            return contrast_blocks(found, table, f"Each method against {baseline}", alpha, baseline)
        what = "What the instances add to the covariates alone"
        notes = [_NO_GAIN] * all(one.outcome != "win" for one in found)
        return contrast_blocks(found, table, what, alpha, baseline, notes)
    if len(table.values.dropna()) < 2:
        return []
    why = f"it has no scores by fold, and {table.quantity} cannot be tested on the predictions"
    if table.results.predictions is None:
        why = f"that takes scores by fold, or the run's {PREDICTIONS_FILE}"
    return [Paragraph(f"No paired test against {baseline}: {why}.")]


def covariate_blocks(results: RunResults, shown: Sequence[ScoreTable]) -> list[Block]:
    """Each method against the covariates alone, by the AUC or its like if that is shown."""
    table = next((one for one in shown if one.metric == results.task.judged_by[0]), shown[0])
    return method_blocks(table, results.run.baseline or None, 0.05)


def dataset_blocks(table: ScoreTable, alpha: float = 0.05) -> list[Block]:
    """For the data sets of a run that have the same bags."""
    blocks = contrast_blocks(
        between_datasets(table, alpha),
        table,
        "Data sets with the same bag ids, labels and folds",
        alpha,
    )
    if table.results and (names := with_other_folds(table.results.run.datasets)):
        blocks.append(Notes([f"{some(names)}: {other_folds()}"]))
    return blocks


def other_folds() -> str:
    return (
        "the bags are the same but the folds are not, so there is no paired test. List the bags in "
        f"one order, with the same seed, repeats and groups; or give the folds with {flag('fold')}."
    )


def contrast_blocks(
    found: list[PairedTest],
    table: ScoreTable,
    what: str,
    alpha: float,
    baseline: str = "",
    notes: Sequence[str] = (),
) -> list[Block]:
    """`what` starts the title. Rows need not name a `baseline` method that it names."""
    if not found:
        return []
    has_datasets = len({name for one in found for name in (one.dataset, one.baseline_dataset)}) > 1
    rows = []
    for one in found:
        method = one.method if baseline else _pair(one.method, one.baseline_method)
        rows.append(
            [
                *[method, _pair(one.dataset, one.baseline_dataset)][: 1 + has_datasets],
                *(figure(value, table.decimals) for value in (one.value, one.baseline_value)),
                with_interval(one.difference, one.low, one.high, table.decimals, "+"),
                p_figure(one.p),
                _WORDS[one.outcome] if one.low or one.high else "the same",
            ]
        )
    header = [
        *["method", "data set"][: 1 + has_datasets],
        "score",
        "against",
        "difference",
        "p",
        "",
    ]
    title = (
        f"{what}: {table.quantity}, with {100 - 100 * alpha:g}% intervals, by "
        f"{tests_used(found, table)}."
    )
    many = [_HOLM.format(len(rows))] * (len(rows) > 1)
    return [Grid(title, header, rows, 1 + has_datasets), Notes([*many, *notes])]


def _pair(name: str, baseline: str) -> str:
    return name if name == baseline else f"{name} against {baseline}"


def _design(data: DatasetRecord, task: Task) -> str:
    groups = f" in {data.groups} group{'s' * (data.groups > 1)}" if data.groups else ""
    groups += f" with {counted}" if (counted := task.counted(data.tested)) else ""
    bags = f"{data.bags} bags{groups}, {data.protocol}"
    if data.held_out and data.tested:
        bags = f"{sum(data.tested)} test bags{groups}, {data.bags - sum(data.tested)} training bags"
    bags += f"; every method may use the covariates {listing(data.covariates)}" * bool(
        data.covariates
    )
    return bags + (f"; '{data.positive}' is positive" if data.positive else "")
