"""Results, from a run or from a file, and the tests of whether their methods differ."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from miltool.analysis.direction import directed
from miltool.analysis.predictions import by_class, confusion_table
from miltool.analysis.sources import CsvOptions, find_sources, load_tables
from miltool.analysis.summary import is_alone, summary_of
from miltool.analysis.table import PUBLISHED_MARK, ScoreTable
from miltool.api.reports import write_report
from miltool.core.destinations import Destination
from miltool.core.errors import (
    DataError,
    MiltoolError,
    flag,
    listing,
    suggestion,
    warn_ignored_option,
)
from miltool.experiments.folder import write_folder
from miltool.experiments.results import PREDICTIONS_FILE, RunResults
from miltool.reporting import outputs, study
from miltool.reporting.blocks import Block
from miltool.reporting.breakdowns import subgroup_blocks
from miltool.reporting.formats import as_markdown
from miltool.reporting.latex import as_latex
from miltool.reporting.runs import Gathering
from miltool.reporting.uncertainty import paper_blocks

if TYPE_CHECKING:
    from miltool.analysis.significance import RankTests
    from miltool.experiments.config_writing import Recipe


class Results:
    """What `compare`, `run`, `load_results` and `rank` give. In a notebook it shows as a table.

    Where a `metric` is not named, it is the experiment's first. Every metric of the task can be
    asked for, in the units that tables show: accuracy, for one, in per cent.
    """

    def __init__(
        self, results: RunResults | list[ScoreTable], recipe: "Recipe | None" = None
    ) -> None:
        self._is_ranked = isinstance(results, list)
        self._tables = results if isinstance(results, list) else [ScoreTable.from_results(results)]
        self._recipe, self._baseline, self._alpha = recipe, None, 0.05
        self._gathering = Gathering({})
        self._inputs = recipe.inputs if recipe else []

    def summary(self, metrics: str | Sequence[str] = (), intervals: bool = False) -> pd.DataFrame:
        """Methods by metrics, for a run on one data set; by default the metrics that it shows.

        With `intervals` it is as in summary.csv: a row for each `method` and `metric`, with the
        `value`, and the `low` and `high` of its 95% interval.
        """
        names = [metrics] if isinstance(metrics, str) else metrics
        rows = summary_of(study.metric_tables(self._alone, names))
        if intervals:
            return rows
        wide = rows.pivot(index="method", columns="metric", values="value")
        return wide.loc[rows["method"].unique(), rows["metric"].unique()].rename_axis(columns=None)

    def table(self, metric: str | None = None) -> pd.DataFrame:
        """Methods by data sets, as in <metric>.csv. A cell that failed or is missing is NaN."""
        values = (table := self._table(metric)).values.rename_axis("method")
        values.attrs["metric"] = table.metric
        return values

    def ranks(self, metric: str | None = None) -> pd.Series:
        """Each method's average rank over the data sets; 1 is best."""
        return self._table(metric).average_ranks.rename("average rank").rename_axis("method")

    def tests(
        self, baseline: str | None = None, alpha: float | None = None, metric: str | None = None
    ) -> dict[str, Any]:
        """What `miltool rank --format json` holds, with a data frame for each of its tables.

        `baseline` is the method to test each other against, and `alpha` the level, 0.05 by default.
        Several tables, as of a folder of runs, are listed under "tables". Two runs, or data sets of
        one run, that have the same bags and folds are tested against each other in "differences".
        """
        from miltool.reporting.ranking import ranking_record

        return ranking_record(self._tested(baseline, alpha, metric), self._gathering)

    def diagram(
        self,
        path: str | Path,
        metric: str | None = None,
        alpha: float | None = None,
        *,
        force: bool = False,
    ) -> None:
        """Draw the critical-difference diagram to a .svg, .pdf or .png file.

        `force` replaces a file that miltool did not write.
        """
        from miltool.reporting.diagram import draw_diagram  # matplotlib is slow to import

        file = Destination(path, "diagram", "svg", "pdf", "png", inputs=self._inputs, force=force)
        self._table(metric)  # there must be just one
        file.write(draw_diagram(self._tested(None, alpha, metric)[0], file.kind))

    @property
    def folds(self) -> pd.DataFrame:
        """A row for each method, data set, repeat and fold, with a column for each metric."""
        return self._stored.scores.copy()

    @property
    def predictions(self) -> pd.DataFrame:
        """A row for each tested bag: its label, prediction, score and probability.

        Score and probability are those of the positive class or, with more than two classes, of
        the predicted one; `p_<class>` has each class's probability. Labels have their own type, and
        bag ids are text; bags given as a list count from 0. Survival has the columns `time`,
        `event` and `risk`.
        """
        return self._with_labels(self._predicted.predictions, "label", "prediction")

    @property
    def confusion(self) -> pd.DataFrame:
        """The number of bags for each method, data set, label and prediction, over all repeats."""
        return self._with_labels(confusion_table(self._predicted), "label", "prediction")

    @property
    def by_class(self) -> pd.DataFrame:
        """Each class's sensitivity, specificity, precision and F1, as in classes.csv."""
        return self._with_labels(by_class(self._predicted), "class")

    @property
    def subgroups(self) -> pd.DataFrame:
        """With the option `subgroup`, the figures for each of its values, as in subgroups.csv."""
        return self._stored.subgroups

    @property
    def failures(self) -> list[str]:
        """A sentence for each method and data set that has no figure because of an error."""
        failed = (cell for cell in self._stored.run.cells if cell.failure)
        return [f"{cell.method} failed on {cell.dataset}: {cell.failure}" for cell in failed]

    def to_latex(self, metric: str | None = None) -> str:
        """The table for a paper, as in <metric>.tex; with "summary", that of summary.tex."""
        return as_latex(self._for_paper(metric))

    def to_markdown(self, metric: str | None = None) -> str:
        """The table as in <metric>.md or summary.md."""
        return as_markdown(self._for_paper(metric))

    def report(self, path: str | Path, *, force: bool = False) -> None:
        """Write the self-contained HTML page of `miltool report`.

        `force` replaces a file that miltool did not write.
        """
        write_report(self._tables, Path(path), self._inputs, force)

    def save(self, folder: str | Path) -> None:
        """Write a results folder, which `load_results`, `rank` and `miltool report` read.

        A run from arguments or a dict also leaves a config that repeats it, if its data are files
        and its methods have names.
        """
        stored, recipe, beside = self._stored, self._recipe, {}
        if recipe:
            text = recipe.text(Path(folder))
            stored = replace(stored, run=stored.run.model_copy(update={"config": text}))
            beside = {recipe.file: text} if recipe.is_config else {}
        files = beside | stored.files(outputs.output_files(stored))
        write_folder(Path(folder), stored, files, recipe.file if recipe else "", self._inputs)

    def __repr__(self) -> str:
        return self._ranking("text") if self._is_ranked else outputs.summary(self._stored)

    def _repr_html_(self) -> str:
        from miltool.reporting.page import as_html

        first, *others = self._tables
        if first.results and is_alone(first.results) and not others:
            return as_html(study.summary_blocks(first.results) + subgroup_blocks(first.results))
        blocks = [block for table in self._tables for block in paper_blocks(table)]
        blocks += [] if others else study.dataset_blocks(first)
        return as_html(blocks + self._gathering.paired_blocks(self._tables, self._alpha))

    def _with_labels(self, table: Any, *columns: str) -> pd.DataFrame:
        """Return a copy of the table, with labels in place of the class names in these columns."""
        table, datasets = table.copy(), self._stored.run.datasets
        labels = {(data.name, str(label)): label for data in datasets for label in data.labels}
        for column in columns if labels else ():
            table[column] = [labels[key] for key in table[["dataset", column]].itertuples(False)]
        return table

    def _for_paper(self, metric: str | None) -> list[Block]:
        if metric == "summary":
            return study.summary_blocks(self._alone)
        return paper_blocks(self._table(metric))

    def _ranking(self, kind: str) -> str:
        from miltool.reporting.ranking import render_ranking

        return render_ranking(self._tested(None, None, None), kind, self._gathering)

    @property
    def _stored(self) -> RunResults:
        runs = {table.results for table in self._tables}
        if len(runs) > 1 or not (run := runs.pop()):
            names = listing(dict.fromkeys(table.name for table in self._tables))
            raise MiltoolError(f"this takes the folds of one run, and {names} is not one.")
        return run

    @property
    def _alone(self) -> RunResults:
        if not is_alone(stored := self._stored):
            count = len(stored.run.datasets)
            raise MiltoolError(f"a summary is of one data set, and here are {count}; use table().")
        return stored

    @property
    def _predicted(self) -> RunResults:
        if self._stored.predictions is None:
            cure = "Run the experiment again."
            raise DataError(f"{PREDICTIONS_FILE} is not with these results. {cure}")
        return self._stored

    def _by(self, metric: str | None) -> list[ScoreTable]:
        if metric is None or (own := [one for one in self._tables if one.metric == metric]):
            return self._tables if metric is None else own
        runs = dict.fromkeys(table.results for table in self._tables)
        if None in runs:
            raise MiltoolError(f"a table of scores is read by one metric; give '{metric}' to rank.")
        return [ScoreTable.from_results(run, metric) for run in runs if run]

    def _table(self, metric: str | None) -> ScoreTable:
        first, *others = tables = self._by(metric)
        if others:
            raise MiltoolError(
                f"this takes one table, but there are {len(tables)}. Name one run or file, such as "
                f"that of {first.name}, and at most one metric."
            )
        return first

    def _tested(self, baseline: Any, alpha: float | None, metric: str | None) -> list["RankTests"]:
        tables, alpha = self._by(metric), self._alpha if alpha is None else alpha
        baseline = _checked(tables, self._baseline if baseline is None else baseline, alpha)
        from miltool.analysis.significance import RankTests  # slow, so after the checks

        return [RankTests(table, alpha, baseline) for table in tables]


def load_results(folder: str | Path) -> Results:
    """Open the results that a run wrote to a folder."""
    runs = [source for source in find_sources(Path(folder)) if source.is_dir()]
    if len(runs) != 1:
        choices = f" Name one of {', '.join(map(str, runs))}." if runs else ""
        raise DataError(f"{folder} is not the folder of one run.{choices}")
    return Results(RunResults.load(runs[0]))


def rank(
    *sources: Any,
    metric: str | Sequence[str] = (),
    baseline: str | None = None,
    alpha: float = 0.05,
    lower_is_better: bool = False,
    transpose: bool = False,
    encoding: str | None = None,
    decimal: str | None = None,
    higher_is_better: bool = False,
) -> Results:
    """Rank methods and test whether they differ, as `miltool rank` does.

    Parameters
    ----------
    *sources : paths, Results or data frames
        A run's folder, a folder of runs, or a table of scores: either with a row for each method
        and a column for each data set, or with a row for each score. Of two runs, the second is
        tested against the first, wherever they have a method on the same bags and folds.
    metric : str or list of str, optional
        Of a run, or a column of a long table. By default the first.
    baseline, alpha
        The defaults for the `tests` of what is returned.
    lower_is_better, higher_is_better : bool
        For a table whose name does not tell which way is better.
    transpose, encoding, decimal
        For a table: its rows are data sets; how its text is written.
    """
    given = [one for listed in sources for one in (listed if type(listed) is list else [listed])]
    found: list[Any] = []
    for source in given:
        if isinstance(source, Results | pd.DataFrame):
            found.append(source._stored if isinstance(source, Results) else source)
        else:
            found += find_sources(Path(source))
    if not found:
        raise DataError("there is nothing to rank. Name a results folder or a CSV file.")
    metrics = [metric] if isinstance(metric, str) else metric or ()
    options = CsvOptions(encoding, decimal, transpose=transpose)
    tables = [
        [
            directed(table, lower_is_better, higher_is_better)
            for table in load_tables(one, metrics, options)
        ]
        for one in found
    ]
    results = Results([table for own in tables for table in own])
    if not any(isinstance(one, Path) and one.is_file() for one in found):
        for name in (name for name in ("encoding", "decimal") if getattr(options, name)):
            warn_ignored_option(f"{flag(name)} has no effect here: it is for CSV files.")
    results._inputs = [one for one in found if isinstance(one, Path) and one.is_file()]
    results._baseline, results._alpha = _checked(results._tables, baseline, alpha), alpha
    results._gathering = Gathering.of(len(given), found, tables, results._baseline)
    return results


def _checked(tables: list[ScoreTable], baseline: str | None, alpha: float) -> Any:
    """The baseline as its row is called."""
    if not 1e-6 <= alpha <= 0.5:
        raise MiltoolError(f"{flag('alpha')} must lie between 0.000001 and 0.5; 5% is 0.05.")
    labels = [label for table in tables for label in table.values.index]
    if baseline is None or baseline in labels:
        return baseline
    if f"{baseline}{PUBLISHED_MARK}" not in labels:
        hint = suggestion(baseline, labels)
        raise MiltoolError(f"{flag('baseline')}: no method '{baseline}'. {hint}")
    return baseline + PUBLISHED_MARK
