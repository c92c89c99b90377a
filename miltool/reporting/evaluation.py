"""What is shown of a run that evaluated a fitted model: its tables, and the JSON of `evaluate`.

Such a run has one data set, and its `run.model` describes the model, which is its first method.
With covariates there are further rows, of the instances alone and of the covariates alone. A
`Block` is a part of a report: a table (`Grid`), its `Notes`, or a `Paragraph`.
"""

from typing import Any

import numpy as np
import pandas as pd

from miltool.analysis.differences import PairedTest, compare_methods
from miltool.analysis.predictions import confusion_matrices
from miltool.core.errors import as_command
from miltool.core.metrics import METRICS
from miltool.experiments.records import ModelRecord
from miltool.experiments.results import RunResults
from miltool.models.intervals import Interval, metrics_by_class
from miltool.reporting import breakdowns, study
from miltool.reporting.blocks import Block, Grid, Notes, Paragraph, drop_repeated_notes
from miltool.reporting.formats import to_json_data
from miltool.reporting.populations import population_blocks
from miltool.reporting.ratios import ratio_blocks
from miltool.reporting.tables import format_number

_SHORT_CHECKSUM = 12  # hexadecimal digits


def model_metrics(results: RunResults) -> pd.DataFrame:
    """Return a row for each of the model's metrics, with its value and its 95% interval."""
    values, intervals = results.scores.iloc[0], results.run.cells[0].intervals
    rows = [(values[name], *intervals.get(name, (np.nan, np.nan))) for name in results.metrics]
    return pd.DataFrame(rows, pd.Index(results.metrics, name="metric"), Interval._fields)


def model_rows(results: RunResults, table: pd.DataFrame) -> pd.DataFrame | None:
    """Return the model's rows of a table by method and data set, without those two columns."""
    rows = table[table["method"] == results.run.methods[0].label]
    return rows.drop(columns=["method", "dataset"]).reset_index(drop=True) if len(rows) else None


def model_confusion(results: RunResults) -> pd.DataFrame | None:
    """Return the model's confusion matrix, in which the classes are text."""
    cell = results.run.cells[0]
    return confusion_matrices(results).get((cell.method, cell.dataset))


def evaluation_record(results: RunResults) -> dict[str, Any]:
    """Return what `miltool evaluate --json` prints. What does not apply is left out."""
    run, dataset, model = results.run, results.run.datasets[0], _model(results)
    tables, confusion = study.metric_tables(results), model_confusion(results)
    tests = [test for table in tables for test in compare_methods(table, run.baseline, 0.05)]
    fields = {
        "task": run.task,
        "bags": sum(dataset.tested),
        "groups": dataset.groups,
        "positive": dataset.positive,
        "metrics": model_metrics(results),
        "confusion": confusion,
        "by_class": None if confusion is None else metrics_by_class(confusion),
        "subgroups": model_rows(results, results.subgroups),
        "ratios": model_rows(results, results.ratios),
        "populations": model_rows(results, results.populations),
        "summary": study.summary_frame(tables) if len(run.methods) > 1 else None,
        "differences": pd.DataFrame(tests, columns=PairedTest._fields) if tests else None,
        **model.model_dump(include={"level", "coverage", "coverage_by_class", "width"}),
        "unfamiliar": model.unfamiliar,
        "notes": list(tables[0].notes) or None,
        "sha256": model.sha256 or None,
    }
    return {
        name: to_json_data(value) if isinstance(value, pd.DataFrame) else value
        for name, value in fields.items()
        if value is not None
    }


def evaluation_blocks(results: RunResults) -> list[Block]:
    """Return all that `evaluate` prints."""
    tables = study.metric_tables(results)
    blocks: list[Block] = [_metrics_grid(results)]
    if len(results.run.methods) > 1:  # the notes then follow the table that has all the methods
        blocks += study.summary_blocks(results, tables) + study.covariate_blocks(results, tables)
    else:
        blocks += [Notes(list(tables[0].notes)), *study.within_chance_blocks(tables[0])]
    blocks += ratio_blocks(results)
    if (confusion := model_confusion(results)) is not None:
        blocks.append(breakdowns.confusion_grid(confusion, "Confusion matrix"))
        if len(confusion) > 2:
            by_class = metrics_by_class(confusion).reset_index()
            blocks.append(breakdowns.class_grid(by_class, "Figures by class"))
    if (subgroups := model_rows(results, breakdowns.shown_subgroups(results))) is not None:
        blocks.append(breakdowns.subgroup_grid(subgroups, "Subgroups"))
    blocks += population_blocks(results, is_brief=True)
    return drop_repeated_notes([*blocks, *_model_paragraphs(results)])


def model_blocks(results: RunResults) -> list[Block]:
    """Return what a report adds for the evaluation of a model, and nothing for another run."""
    if not results.run.model:
        return []
    has_more_metrics = len(results.metrics) > len(results.run.metrics)  # than the summary shows
    return ([_metrics_grid(results)] if has_more_metrics else []) + _model_paragraphs(results)


def _model(results: RunResults) -> ModelRecord:
    assert results.run.model
    return results.run.model


def _metrics_grid(results: RunResults) -> Grid:
    dataset = results.run.datasets[0]
    title = f"Metrics and 95% intervals on {sum(dataset.tested)} bags"
    title += study.describe_groups_and_events(dataset, results.task)
    if dataset.positive is not None:
        title += f", with '{dataset.positive}' as the positive class"
    rows = []
    for name, interval in model_metrics(results).iterrows():
        decimals = METRICS[name].decimals_for(interval["value"])
        rows.append([name, *(format_number(number, decimals) for number in interval)])
    return Grid(title, ["metric", *Interval._fields], rows)


def _model_paragraphs(results: RunResults) -> list[Block]:
    """Return a line on the model's file, and one on its coverage and the unfamiliar bags."""
    model, lines = _model(results), []
    if model.sha256:
        lines.append(f"The SHA-256 of {model.file} starts with {model.sha256[:_SHORT_CHECKSUM]}.")
    lines.append(f"{_describe_coverage(results)} {_describe_unfamiliar(results)}".strip())
    return [Paragraph(line) for line in lines if line]


def _describe_coverage(results: RunResults) -> str:
    model = _model(results)
    if model.level is None:
        return ""
    regions, size = ("sets", "size") if results.task.has_classes else ("intervals", "width")
    text = f"Coverage of the {regions} at level {model.level:g}: {model.coverage:.1f}%"
    if model.coverage_by_class:
        shares = (f"{share:.1f}% of '{name}'" for name, share in model.coverage_by_class.items())
        text += f"; by class, {', '.join(shares)}"
    return f"{text}. Mean {size}: {model.width:.3g}."


def _describe_unfamiliar(results: RunResults) -> str:
    from miltool.models.unfamiliar import many_are_unfamiliar  # scikit-learn is slow to import

    share, n_bags = _model(results).unfamiliar, sum(results.run.datasets[0].tested)
    if share is None:
        return ""
    count = round(share * n_bags / 100)
    text = f"Unfamiliar bags: {count} of {n_bags} ({share:.1f}%)."
    if many_are_unfamiliar(count, n_bags):
        advice = (
            "Check their units and columns. If those are right, the metrics above are valid, and "
            "show how the model copes with data that is unlike its training data."
        )
        return " ".join([text, *_model(results).unfamiliar_notes, advice])
    hint = f" A few are to be expected, and {as_command('predict')} marks them."
    return text + hint if count else text
