"""What `miltool rank` adds when it is given several runs.

For a folder of runs, that is an overview with a row for each. For exactly two runs, it is the
`Change` from the first (the old run) to the second (the new run).

A *run* is a finished experiment. Its `RunResults` have its scores and, in `run`, the records of its
methods and data sets. A `ScoreTable` has one metric's `values` for methods (rows) by data sets
(columns). A `Block` is a part of a report, such as a `Paragraph` or a `Grid`, which is a table of
text. `alpha` is the tests' level.
"""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from miltool.analysis import differences
from miltool.analysis.change import Change
from miltool.analysis.table import ScoreTable
from miltool.core.metrics import METRICS
from miltool.core.wording import pluralise
from miltool.experiments.records import RUN_FILE
from miltool.experiments.results import PREDICTIONS_FILE, RunResults
from miltool.reporting.blocks import Block, Grid, Paragraph
from miltool.reporting.change import change_blocks
from miltool.reporting.study import other_folds_message
from miltool.reporting.tables import format_number

Source = RunResults | ScoreTable  # a run, or the table of a CSV file


def source_of(table: ScoreTable) -> Source:
    """Return what a table was read from, by which the tables of one run can be grouped."""
    return table.results or table


@dataclass(frozen=True)
class RankedSources:
    """The sources of the tables that are ranked together, and how they relate.

    `names` has the name under which the user knows each source. If the sources were found in one
    folder, `latest` is the newest. If the user named exactly two runs, `pair` holds the old and the
    new one.
    """

    names: dict[Source, str]
    latest: Source | None = None
    pair: tuple[RunResults, RunResults] | None = None

    @classmethod
    def from_inputs(
        cls, n_args: int, inputs: list[Any], tables: list[list[ScoreTable]], baseline: str | None
    ) -> "RankedSources":
        """Work out how the sources relate.

        The user gave `n_args` arguments, which expanded to the paths or objects in `inputs`.
        `tables` has the tables of each input. If a `baseline` method is named, only the sources
        that have that method can be the `latest`.
        """
        input_of, names, candidates = {}, {}, []
        for item, item_tables in zip(inputs, tables, strict=True):
            for table in item_tables:
                input_of[source_of(table)], names[source_of(table)] = item, table.name
                if baseline is None or baseline in table.values.index:
                    candidates.append(source_of(table))
        if n_args == 1 and len(inputs) > 1:  # a folder
            names |= {source: path.name for source, path in input_of.items() if path.is_dir()}
            return cls(names, max(candidates, key=lambda source: _modified_time(input_of[source])))
        runs = [source for source in names if isinstance(source, RunResults)]
        if not n_args == len(inputs) == len(runs) == 2:
            return cls(names)
        if runs[0].run.name == runs[1].run.name:
            for run, role in zip(runs, ("the old run", "the new run"), strict=True):
                names[run] = input_of[run].as_posix() if isinstance(input_of[run], Path) else role
        return cls(names, pair=(runs[0], runs[1]))

    @property
    def pair_has_same_methods(self) -> bool:
        """Whether both runs have the same methods, as one experiment before and after a change."""
        if self.pair is None:
            return False
        old, new = (results.run.methods for results in self.pair)
        return len(differences.match_methods(old, new)) == len(old) == len(new)

    def overview(self, tables: list[ScoreTable]) -> Grid:
        """Return a row for each table, with its best-ranked method and that method's mean score."""
        rows = []
        for table in tables:
            name, ranks = self.names[source_of(table)], table.average_ranks
            datasets, best = list(table.values.columns), None if ranks.empty else ranks.idxmin()
            data = (
                pluralise(table.n_families, "set")
                if datasets[1:]
                else table.column_title(datasets[0])
            )
            metric = (
                METRICS[str(table.metric)].title if table.metric in METRICS else table.metric_title
            )
            score = "" if best is None else format_number(table.averages[best], table.decimals)
            n_methods, n_notes = str(len(table.values)), str(len(table.notes) or "")
            rows.append([name, data, metric, best or "", score, n_methods, n_notes])
        header = ["run", "data", "metric", "first by rank", "score", "methods", "notes"]
        return Grid(f"{len(self.names)} runs", header, rows, n_label_columns=4)

    def changes(self, tables: list[ScoreTable], alpha: float) -> list[Change]:
        """Return the tests of the new run against the old one, for each metric that has any."""
        return self._changes_of(self.pair, tables, alpha) if self.pair else []

    def reported_changes(self, tables: list[ScoreTable], alpha: float) -> list[Change]:
        """Return the `changes` of two runs or, of more, what feature selection did to each.

        A run with `select` is set against the first without that has its methods and data sets.
        """
        if self.pair:
            return self.changes(tables, alpha)
        runs, changes = [source for source in self.names if isinstance(source, RunResults)], []
        for new in (results for results in runs if results.run.select):
            plain = (old for old in runs if not old.run.select and _cells_of(old) == _cells_of(new))
            if old := next(plain, None):
                changes += self._changes_of((old, new), tables, alpha)
        return changes

    def paired_blocks(self, changes: list[Change]) -> list[Block]:
        """Return the tables and verdicts of the `changes`, or say why two runs have none."""
        if self.pair and not changes:
            old, new = (self.names[results] for results in self.pair)
            return [Paragraph(f"{new} is not tested against {old}: {self._why_untested()}")]
        return [block for change in changes for block in change_blocks(change)]

    def _changes_of(
        self, pair: tuple[RunResults, RunResults], tables: list[ScoreTable], alpha: float
    ) -> list[Change]:
        """Return a change for each metric that the old run is ranked by, and the new one has."""
        (old, new), changes = pair, []
        for table in (t for t in tables if t.results is old and t.metric in new.metrics):
            new_table = replace(ScoreTable.from_results(new, table.metric), name=self.names[new])
            changes.append(Change(replace(table, name=self.names[old]), new_table, alpha))
        return [change for change in changes if change.means]

    def _why_untested(self) -> str:
        """Return the likeliest reason why the two runs allow no paired test.

        `pooled_metrics` and `ranks_within_folds` say how a run combined its folds. A data set that
        is `held_out` has a fixed test set. `datasets_with_other_folds` finds data sets that have
        the same bags in different folds.
        """
        assert self.pair
        old, new = (results.run for results in self.pair)
        if empty := [self.names[results] for results in self.pair if results.scores.empty]:
            return f"{empty[0]} has no scores. The notes under its table say why."
        if not differences.match_methods(old.methods, new.methods):
            return "they have no method in common. Give a method the same label in both."
        if differences.datasets_with_other_folds([*old.datasets, *new.datasets]):
            return other_folds_message()
        shared = {*self.pair[0].metrics} & {*self.pair[1].metrics}
        pool_alike = shared & {*old.pooled_metrics} == shared & {*new.pooled_metrics}
        if not pool_alike or old.ranks_within_folds != new.ranks_within_folds:
            return "the two runs took this metric differently. Run the older one again."
        for results in self.pair:
            if any(data.held_out for data in results.run.datasets) and results.predictions is None:
                return f"on a test set that takes the {PREDICTIONS_FILE} of both."
        return (
            "no data set has the same bags, labels, positive class, groups and folds in both. "
            "Run both on the same data."
        )


def _cells_of(results: RunResults) -> set[tuple[str, str]]:
    return {(cell.method, cell.dataset) for cell in results.run.cells}


def _modified_time(path: Path) -> float:
    """Return when a run's folder or a CSV file was written."""
    return (path / RUN_FILE if path.is_dir() else path).stat().st_mtime
