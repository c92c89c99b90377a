"""The summary table of a run on one data set, and the tables of paired tests for any run.

The summary shows methods by metrics, with intervals. Paired tests compare methods with a baseline,
or data sets that differ only in their features. If the bags have *covariates*, such as a patient's
age, the run includes a model of those alone, whose label is `run.baseline`.

A `ScoreTable` has one metric's `values`, with a row for each method and a column for each data set,
and in `empty_reasons` the text for a cell without a score. `results.run` describes the run; its
`quoted` are the methods whose scores come from a paper. A `Block` is a part of a report, such as a
`Grid` of formatted cells or the `Notes` under one. A `PairedTest` has the `difference` between two
cells, with its interval from `low` to `high`, and its `outcome`. A *cell* is one method on one data
set. `flag` spells an option as the user writes it.
"""

from collections import defaultdict
from collections.abc import Sequence
from itertools import chain

import numpy as np
import pandas as pd

from miltool.analysis import differences
from miltool.analysis.chance import CHANCE_LEVELS
from miltool.analysis.fold_statistics import fold_intervals, stored_intervals
from miltool.analysis.table import ScoreTable, round_half_up
from miltool.core.errors import flag, quoted_list
from miltool.core.metrics import METRICS
from miltool.core.tasks import Task
from miltool.core.wording import join_names, pluralise
from miltool.experiments.records import DatasetRecord
from miltool.experiments.results import PREDICTIONS_FILE, RunResults
from miltool.models.intervals import Interval
from miltool.reporting.blocks import Block, Grid, Notes, Paragraph
from miltool.reporting.tables import format_number, format_p, format_with_interval, metric_headings
from miltool.reporting.uncertainty import near_chance_notes, seed_blocks, selection_bias_note

_VERDICT_WORDS = {"win": "better", "tie": "may be chance", "loss": "worse"}
_NO_GAIN = "No method predicts significantly better than the covariates alone."
_NOTHING_WITHIN = "Within subgroups, no method is shown to be better than chance."
_NO_PAIRS_WITHIN = (
    "No subgroup has two comparable test bags in one fold, so the effect of the instances cannot "
    "be told apart from that of the subgroup. If the folds are small, try fewer folds."
)
_HOLM = "The p-values have Holm's correction for these {} tests. The intervals are not corrected."


def metric_tables(results: RunResults, metrics: Sequence[str] = ()) -> list[ScoreTable]:
    """Return a table for each metric.

    By default these are the run's metrics, and accuracy if there are published scores to rank.
    """
    if not metrics:
        metrics = [*results.run.metrics, "accuracy"] if results.run.quoted else results.run.metrics
    return [ScoreTable.from_results(results, name) for name in dict.fromkeys(metrics)]


def summary_frame(tables: Sequence[ScoreTable]) -> pd.DataFrame:
    """Return the rows of `summary.csv`, from a table of one data set for each metric.

    The columns are method, metric, value, and the low and high of its 95% interval, which are NaN
    if there is none. The numbers are rounded as they are printed.

    `fold_intervals` come from the scores by fold, and `stored_intervals` are the run's bootstrap
    intervals for cells without such scores. Both map a cell to its (value, low, high).
    """
    rows = defaultdict(list)  # by method, so that each method's rows stay together
    for table in tables:
        intervals, (dataset,) = fold_intervals(table) | stored_intervals(table), table.values
        for method, value in table.values[dataset].items():
            _, low, high = intervals.get((method, dataset), [np.nan] * 3)
            low, high = round_half_up(np.array([low, high]), table.decimals)
            rows[method].append((method, table.metric, value, low, high))
    return pd.DataFrame(chain(*rows.values()), columns=["method", "metric", *Interval._fields])


def summary_blocks(results: RunResults, tables: Sequence[ScoreTable] = ()) -> list[Block]:
    """Return the table of methods by metrics for a run on one data set, with the best in bold.

    `tables` gives its columns, and is by default `metric_tables(results)`.

    A table's `column_title` names a data set and any test set, and its `selection_suffix` names the
    run's feature selection, if any. `unit` is a suffix for the title if all metrics are
    percentages. `can_stack` lets a grid that is too wide move each interval under its number.
    `selection_bias_note` warns that the best method's score is likely too high.
    """
    tables, dataset = tables or metric_tables(results), results.run.datasets[0]
    summary = summary_frame(tables)
    estimates = {(row.method, row.metric): row[2:] for row in summary.itertuples(index=False)}
    methods = list(summary["method"].unique())
    rows, bold = [[method] for method in methods], set()
    for column, table in enumerate(tables, 1):
        best = table.merit(table.values[dataset.name]).max()
        for row, method in enumerate(methods):
            value, low, high = estimates.get((method, table.metric), [np.nan] * 3)
            text = format_with_interval(value, low, high, table.decimals)
            rows[row].append(table.empty_reasons.get((method, dataset.name), text))
            if table.merit(value) == best and len(rows) > 1 and not results.run.model:
                bold.add((row, column))
    headings, unit = metric_headings([str(table.metric) for table in tables])
    name = tables[0].column_title(dataset.name) + tables[0].selection_suffix
    title = f"{name}: {_describe_design(dataset, results.task)}. Scores{unit}"
    title += ", with 95% intervals." if summary["low"].notna().any() else "."
    notes = [note for table in tables for note in (*table.notes, *table.published_notes)]
    notes += near_chance_notes(tables[0])
    label = f"{results.run.name} summary"
    grid = Grid(title, ["method", *headings], rows, bold=bold, can_stack=True, label=label)
    blocks: list[Block] = [grid, Notes(list(dict.fromkeys(notes)))]
    blocks += [Paragraph(selection_bias_note(tables[0]))] if bold else []
    return blocks + within_chance_blocks(tables[0]) + seed_blocks(tables)


def method_blocks(table: ScoreTable, baseline: str | None, alpha: float) -> list[Block]:
    """Return the paired tests of each method against the baseline, or say why there are none.

    If a column such as the site predicts the outcome, the task's main metric gives way to the
    figure within that column's values.
    """
    if baseline is None or table.results is None:
        return []
    results = table.results
    if METRICS[str(table.metric)].ideal is not None:
        return [Paragraph(f"The {table.metric_title} has no paired test; read its intervals.")]
    if table.metric in (results.task.main_metrics[0], results.task.ranking_metric):
        table = table.within_subgroups or table
    if tests := differences.compare_methods(table, baseline, alpha):
        title, notes = f"Each method against {baseline}", []
        if baseline == results.run.baseline:
            title = "What the instances add to the covariates alone"
            notes = [] if any(test.outcome == "win" for test in tests) else [_NO_GAIN]
        return paired_test_blocks(tests, table, title, alpha, baseline, notes)
    if (within := table.within_subgroups) and within.values.isna().all(axis=None):
        return [Paragraph(_NO_PAIRS_WITHIN)]
    if len(table.values.dropna()) < 2:
        return []
    why = f"it has no scores by fold, and {table.metric_title} cannot be tested on the predictions"
    if results.predictions is None:
        why = f"that takes scores by fold, or the run's {PREDICTIONS_FILE}"
    return [Paragraph(f"No paired test against {baseline}: {why}.")]


def covariate_blocks(results: RunResults, tables: Sequence[ScoreTable]) -> list[Block]:
    """Return the tests of each method against the covariates alone, if the run has covariates.

    The tests use the task's main metric, such as the AUC, if one of the tables has it. Otherwise
    they use the first table. A figure within subgroups comes before either.
    """
    preferred = [table for table in tables if table.metric == results.task.main_metrics[0]]
    table = tables[0].within_subgroups or (preferred or tables)[0]
    return method_blocks(table.tested_part, results.run.baseline or None, alpha=0.05)


def within_chance_blocks(table: ScoreTable) -> list[Block]:
    """Return the verdict for a run without covariates in which no method tells within subgroups."""
    within = table.within_subgroups
    if not (within and within.results) or within.results.run.baseline:
        return []
    if within.values.isna().all(axis=None):
        return [Paragraph(_NO_PAIRS_WITHIN)]
    chance = CHANCE_LEVELS[within.results.task.ranking_metric]
    intervals = fold_intervals(within) | stored_intervals(within)
    beats_chance = any(interval.low > chance for interval in intervals.values())
    return [] if beats_chance else [Paragraph(_NOTHING_WITHIN)]


def dataset_blocks(table: ScoreTable, alpha: float = 0.05) -> list[Block]:
    """Return the paired tests between the data sets of a run that have the same bags."""
    title = "Data sets with the same bag ids, labels and folds"
    blocks = paired_test_blocks(differences.compare_datasets(table, alpha), table, title, alpha)
    if names := differences.datasets_with_other_folds(differences.comparable_datasets(table)):
        blocks.append(Notes([f"{join_names(names)}: {other_folds_message()}"]))
    return blocks


def other_folds_message() -> str:
    """Return the reason why the same bags in different folds cannot be tested, with a hint."""
    return (
        "the bags are the same but the folds are not, so there is no paired test. List the bags in "
        f"one order, with the same seed, repeats and groups; or give the folds with {flag('fold')}."
    )


def paired_test_blocks(
    tests: list[differences.PairedTest],
    table: ScoreTable,
    title: str,
    alpha: float,
    baseline: str = "",
    notes: Sequence[str] = (),
    label: str = "",
    sides: tuple[str, str] = ("score", "baseline"),
) -> list[Block]:
    """Return a table with a row for each test, and its notes; or nothing if there are no tests.

    Pass the `baseline` method if the `title` names it, so that the rows do not repeat it. `sides`
    has the headings of the two scores. The "+" prints the differences with their sign.
    """
    if not tests:
        return []
    names = {name for test in tests for name in (test.dataset, test.baseline_dataset)}
    label_columns = ["method", "data set"] if len(names) > 1 else ["method"]
    rows = []
    for test in tests:
        row = [test.method if baseline else _describe_pair(test.method, test.baseline_method)]
        if len(names) > 1:
            row.append(_describe_pair(test.dataset, test.baseline_dataset))
        row += [format_number(value, table.decimals) for value in (test.value, test.baseline_value)]
        difference = format_with_interval(test.difference, test.low, test.high, table.decimals, "+")
        verdict = _VERDICT_WORDS[test.outcome] if test.low or test.high else "the same"
        rows.append([*row, difference, format_p(test.p), verdict])
    header = [*label_columns, *sides, "difference", "p", ""]
    title += f": {table.metric_title}, with {100 - 100 * alpha:g}% intervals"
    title += f", by {differences.describe_tests(tests, table)}."
    if len(rows) > 1:
        notes = [_HOLM.format(len(rows)), *notes]
    return [Grid(title, header, rows, len(label_columns), label=label), Notes(list(notes))]


def _describe_pair(name: str, baseline: str) -> str:
    return name if name == baseline else f"{name} against {baseline}"


def describe_groups_and_events(dataset: DatasetRecord, task: Task) -> str:
    """Return what follows a number of test bags, such as " in 66 groups with 37 events".

    The events are those of the groups if each has one outcome, as a patient has.
    """
    groups = f" in {pluralise(dataset.groups, 'group')}" if dataset.groups else ""
    if events := task.format_counts(dataset.tested_groups or dataset.tested):
        return f"{groups} with {events}" if dataset.tested_groups else f" with {events}{groups}"
    return groups


def _describe_design(dataset: DatasetRecord, task: Task) -> str:
    """Describe the bags and how they were split, as in "92 bags, 10-fold; 'yes' is positive".

    The record's `protocol` says in words how the bags were split, and `held_out` says that the only
    split is a fixed test set. `tested` has the number of test bags in each class or, for survival,
    without and with an event. `bags` and `groups` are counts. `task.format_counts` gives words such
    as "30 events", or "".
    """
    details = describe_groups_and_events(dataset, task)
    text = f"{dataset.bags} bags{details}, {dataset.protocol}"
    if dataset.held_out and dataset.tested:
        n_test = sum(dataset.tested)
        text = f"{n_test} test bags{details}"
        text += f", {dataset.bags - n_test} training bags" if dataset.bags > n_test else ""
    if dataset.train_size:
        text += f"; each fit on {dataset.train_size:g} of the training bags"
    if dataset.where:
        bags = "training bags" if dataset.has_test_file else "bags"
        text += f"; only the {bags} with {dataset.where}"
    if dataset.covariates:
        text += f"; every method may use the covariates {quoted_list(dataset.covariates)}"
    return f"{text}; '{dataset.positive}' is positive" if dataset.positive else text
