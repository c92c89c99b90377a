"""Writes each plot of the report to a folder, as a PDF and as a PNG that is fine enough to print.

A `ScoreTable` has one metric's scores, and the `results` of the run that it comes from, or None for
a CSV file. A `Destination` is a file to be written, whose constructor refuses to replace an input
or, without `force`, a file that miltool did not write.
"""

import itertools
from collections.abc import Sequence
from pathlib import Path

from miltool.analysis.change import Change
from miltool.analysis.table import ScoreTable
from miltool.core.checksums import matches_checksum
from miltool.core.destinations import Destination
from miltool.core.errors import MiltoolError, notify, quoted_list, warn
from miltool.reporting.change_plot import change_plot
from miltool.reporting.formats import slug
from miltool.reporting.plots import list_plots, why_predictions_are_not_plotted
from miltool.reporting.plotting import Plot, render
from miltool.reporting.study import metric_tables
from miltool.reporting.tables import MAX_DETAILED_METHODS

_FORMATS = ("pdf", "png")
_MAX_PREFIX_LETTERS = 60


def write_figures(
    tables: list[ScoreTable],
    changes: list[Change],
    folder: Path,
    inputs: Sequence[Path],
    force: bool,
) -> list[Path]:
    """Write the plots of the tables' runs and of the `changes`, and return the files' paths.

    With several runs, a file's name starts with that of its run. No file is written unless all of
    them may be. A warning says why a run lacks plots.
    """
    if folder.exists() and not folder.is_dir():
        raise MiltoolError(f"{folder} is a file; name a folder for the figures.")
    sources = list({table.results or table: table for table in tables}.values())  # each run once
    prefixes = _prefixes([table.name for table in sources]) if len(sources) > 1 else [""]
    files = []
    for table, prefix in zip(sources, prefixes, strict=True):
        of_changes = [change_plot(c) for c in changes if c.new.results is table.results]
        for plot, extension in itertools.product(of_changes + _plots_of(table), _FORMATS):
            path = folder / f"{prefix}{plot.name}.{extension}"
            files.append((Destination(path, "figure", extension, inputs=inputs, force=force), plot))
    for file, plot in files:
        file.write(render(plot.draw, file.extension))
    paths = [file.path for file, _ in files]
    others = (path for ending in _FORMATS for path in sorted(folder.glob(f"*.{ending}")))
    if older := [p.name for p in others if p not in paths and matches_checksum(p, "figure")]:
        notify(f"{folder} also holds figures of an earlier report: {quoted_list(older)}.")
    return paths


def _plots_of(table: ScoreTable) -> list[Plot]:
    """Return the plots of a table's run or file, and warn if it lacks those that one expects."""
    plots = list_plots(table, metric_tables(table.results) if table.results else [table])
    if table.results and not (plots.predictions or table.has_only_curves):
        reason = why_predictions_are_not_plotted(table.results)
        reason = (
            reason or "its folds are too small for curves, or its methods give no probabilities."
        )
        warn(f"{table.name} has no plots of its predictions: {reason}")
    elif not plots.flattened():
        size = f"2 to {MAX_DETAILED_METHODS} methods on at least 2 data sets"
        warn(f"{table.name} has no plot: a table of scores has only ranks to draw, for {size}.")
    return plots.flattened()


def _prefixes(names: list[str]) -> list[str]:
    """Return a different start of file names for each name, such as "site-b_" for "Site B".

    Only small ASCII letters, digits and hyphens are used, which every file system takes and keeps
    apart. Names that come out alike are numbered.
    """
    prefixes: list[str] = []
    for name in names:
        stem = slug(name, _MAX_PREFIX_LETTERS) or "run"
        numbered = (f"{stem}-{number}_" for number in itertools.count(2))
        candidates = itertools.chain([f"{stem}_"], numbered)
        prefixes.append(next(prefix for prefix in candidates if prefix not in prefixes))
    return prefixes
