"""Finds the tables at a path: a run's folder, a folder of runs or of CSVs, or a CSV."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from miltool.analysis.table import ScoreTable
from miltool.analysis.table_csv import read_scores
from miltool.core.errors import DataError, MiltoolError, command, flag, notify, warn
from miltool.core.metrics import METRICS
from miltool.core.resources import check_nameable
from miltool.experiments.results import RUN_FILE, SCORES_FILE, RunResults

_REFERENCE = "reference"  # in a clone, the runs that the manual quotes
_BREAKDOWNS = ("subgroups.csv", "differences.csv", "classes.csv", "confusion.csv")


@dataclass(frozen=True)
class CsvOptions:
    encoding: str | None = None
    decimal: str | None = None
    transpose: bool = False


def find_sources(path: Path) -> list[Path]:
    """Runs' folders and CSV files. Stray CSVs beside runs are passed over."""
    check_nameable(path)
    if not path.exists():
        raise DataError(f"{path} does not exist. Name a results folder or a CSV file.")
    if path.name in (RUN_FILE, SCORES_FILE, "summary.csv") and (path.parent / RUN_FILE).exists():
        return [path.parent]
    if path.name in _BREAKDOWNS and (path.parent / RUN_FILE).exists():
        raise DataError(f"{path} is no table of methods by data sets; name the run's folder.")
    if not path.is_dir() or (path / RUN_FILE).exists():
        return [path]
    found = _with_reference(_sources_under(path), path / _REFERENCE)
    if not found and (own := _source_in(path)):
        return [own]
    found = found or [one for one in _entries(path) if one.suffix.lower() in (".csv", ".tsv")]
    if not found:
        raise DataError(f"{path} holds no results. {command('run')} writes some.")
    return found


def load_tables(source: Any, metrics: Sequence[str], options: CsvOptions) -> list[ScoreTable]:
    """Of a path, results or a data frame, the table of each metric: by default, of its first."""
    wanted: Sequence[str | None] = [metric.lower() for metric in metrics] or [None]
    if isinstance(source, Path) and source.is_dir():
        source = RunResults.load(source)
    if isinstance(source, RunResults):
        if options.transpose:
            raise MiltoolError(f"{flag('transpose', True)} is for CSV files, and not for a run.")
        tables = [ScoreTable.from_results(source, metric) for metric in wanted]
    else:
        reading = options.encoding or "utf-8", options.decimal, options.transpose
        tables = [read_scores(source, *reading, metric) for metric in wanted]
        if list(tables[0].values.columns) == ["value", "low", "high"]:
            raise DataError(
                f"{tables[0].name} has intervals, not data sets; name the run's folder."
            )
        if isinstance(source, Path) and source.stem in METRICS and not options.transpose:
            tables = [_with_its_run(table, source) for table in tables]
    return tables


def _entries(folder: Path) -> list[Path]:
    return sorted(entry for entry in folder.iterdir() if not entry.name.startswith("."))


def _sources_under(folder: Path) -> list[Path]:
    found = (_source_in(entry) for entry in _entries(folder) if entry.is_dir())
    return [source for source in found if source]


def _with_reference(own: list[Path], reference: Path) -> list[Path]:
    """Add the reference runs, but for those that the user has run under the same name."""
    if not reference.is_dir() or (reference / RUN_FILE).exists():
        return own
    names = {(source if source.is_dir() else source.parent).name for source in own}
    others = [run for run in _sources_under(reference) if run.is_dir() and run.name not in names]
    if own and others:
        notify(f"Beside your own runs, {len(others)} are read from {reference}.")
    return own + others


def _source_in(folder: Path) -> Path | None:
    if (folder / RUN_FILE).exists():
        return folder
    return next(filter(Path.exists, (folder / f"{metric}.csv" for metric in METRICS)), None)


def _with_its_run(table: ScoreTable, path: Path) -> ScoreTable:
    """A run's CSV has no room for its notes and folds, so they are taken from beside it."""
    table = replace(table, name=f"{path.absolute().parent.name}/{path.stem}")
    if not (path.parent / RUN_FILE).exists():
        return table
    try:
        stored = ScoreTable.from_results(RunResults.load(path.parent), path.stem)
    except MiltoolError as error:
        warn(f"{error} Its notes are not shown.")
        return table
    if table.values.equals(stored.values):
        return stored
    changed = f"{path.name} differs from the run beside it, so the run's folds are not used."
    return replace(table, notes=(*stored.notes, changed, *table.notes))
