"""What a run leaves in its folder, and what it prints."""

from collections.abc import Iterable
from typing import Any

import pandas as pd

from miltool.analysis.differences import PairedTest, between_datasets, between_methods
from miltool.analysis.predictions import by_class, confusion_table
from miltool.analysis.summary import is_alone, summary_of
from miltool.analysis.table import ScoreTable, scored_metrics
from miltool.core.metrics import METRICS
from miltool.experiments.results import PREDICTIONS_FILE, SCORES_FILE, Run, RunResults
from miltool.reporting import breakdowns, study, tables, uncertainty
from miltool.reporting.blocks import Block, Notes, without_repeats
from miltool.reporting.formats import as_csv, as_markdown, as_text, frame_as_csv
from miltool.reporting.latex import as_latex


def output_files(results: RunResults) -> dict[str, str | bytes]:
    """The tables and plots of a results folder, by file name."""
    run = results.run
    files: dict[str, str | bytes] = {}
    for metric in scored_metrics(results):
        table = ScoreTable.from_results(results, metric)
        files[f"{metric}.csv"] = as_csv(tables.plain_rows(table, table.values))
        if metric in (*run.metrics, "accuracy"):
            files |= _details(table)
    if tuned := tables.tuning_rows(run):
        files["tuning.csv"] = as_csv([("method", "dataset", "setting", "folds"), *tuned])
    shown = study.metric_tables(results)
    frames = {
        "choices.csv": _choices(run),
        "confusion.csv": confusion_table(results),
        "classes.csv": by_class(results).round(2),
        "subgroups.csv": results.subgroups,
        "differences.csv": pd.DataFrame(_contrasts(results, shown)),
    }
    if is_alone(results):
        blocks = study.summary_blocks(results, shown)
        files["summary.md"] = as_markdown(blocks + study.covariate_blocks(results, shown))
        files["summary.tex"] = as_latex(blocks)
        frames["summary.csv"] = summary_of(shown)
    files |= {name: frame_as_csv(frame) for name, frame in frames.items() if len(frame)}
    if any(method.curve for method in run.methods):
        from miltool.reporting.curves import draw_curves  # matplotlib is slow to import

        files["curves.png"] = draw_curves(results, "png")
    return files


def possible_names() -> list[str]:
    """The names of the tables that a run of any task may write, which no input can have."""
    endings = (".csv", "_std.csv", "_interval.csv")
    others = "tuning choices confusion classes subgroups differences summary comparison"
    names = [metric + ending for metric in METRICS for ending in endings]
    return [*names, *(f"{name}.csv" for name in others.split()), SCORES_FILE, PREDICTIONS_FILE]


def summary(results: RunResults) -> str:
    """The text for the terminal, without a final newline."""
    shown = study.metric_tables(results)
    blocks = (study.summary_blocks if is_alone(results) else _by_metric)(results, shown)
    blocks += study.covariate_blocks(results, shown)
    blocks += breakdowns.subgroup_blocks(results, is_brief=True)
    blocks += study.dataset_blocks(shown[0])
    if results.run.published:
        blocks += tables.comparison_blocks(ScoreTable.from_results(results, "accuracy"))
    return as_text(without_repeats(blocks)).rstrip("\n")


def _by_metric(results: RunResults, shown: list[ScoreTable]) -> list[Block]:
    is_short = len(results.run.methods) <= tables.LONG_TABLE
    blocks: list[Block] = []
    for table in shown:
        blocks += tables.score_blocks(table)
        blocks += uncertainty.interval_blocks(table) if is_short else []
    return blocks + (breakdowns.confusion_blocks(results) if is_short else [])


def _choices(run: Run) -> pd.DataFrame:
    rows: list[Any] = []
    for cell in run.cells:
        said = (
            (*map(int, fold.split(".")), choice)
            for choice, folds in cell.choices.items()
            for fold in folds.split()
        )
        rows += [(cell.method, cell.dataset, *one) for one in sorted(said)]
    return pd.DataFrame(rows, columns=["method", "dataset", "repeat", "fold", "choice"])


def _contrasts(results: RunResults, shown: list[ScoreTable]) -> Iterable[PairedTest]:
    first, *others = results.run.methods
    for table in shown:
        if results.run.baseline:
            yield from between_methods(table, results.run.baseline, 0.05)
        if is_alone(results) and len(others) < tables.LONG_TABLE:
            yield from between_methods(table, first.label, 0.05)
        yield from between_datasets(table, 0.05)


def _details(table: ScoreTable) -> dict[str, str]:
    paper = uncertainty.paper_blocks(table)
    files = {
        f"{table.metric}.md": as_markdown(without_repeats(paper + tables.score_blocks(table))),
        f"{table.metric}.tex": as_latex(paper),
    }
    if table.deviations is not None:
        files[f"{table.metric}_std.csv"] = as_csv(tables.plain_rows(table, table.deviations))
    if intervals := uncertainty.interval_rows(table):
        files[f"{table.metric}_interval.csv"] = as_csv(intervals)
    if comparison := tables.comparison_blocks(table):
        files["comparison.md"] = as_markdown([Notes(list(table.notes)), *comparison])
        files["comparison.csv"] = as_csv(tables.comparison_rows(table))
    return files
