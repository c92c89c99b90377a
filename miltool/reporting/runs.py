"""Several runs side by side: a line for each, and a new run against an old one."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from miltool.analysis.differences import PairedTest, between_runs, same_methods, with_other_folds
from miltool.analysis.notes import some
from miltool.analysis.table import ScoreTable
from miltool.core.metrics import METRICS
from miltool.experiments.results import PREDICTIONS_FILE, RUN_FILE, RunResults
from miltool.reporting.blocks import Block, Grid, Paragraph
from miltool.reporting.study import contrast_blocks, other_folds
from miltool.reporting.tables import figure

Source = RunResults | ScoreTable  # a run, or else the table of a CSV


def source_of(table: ScoreTable) -> Source:
    return table.results or table


@dataclass(frozen=True)
class Gathering:
    """How `rank` came by its tables. It `names` each source as the user knows it. If they are a
    folder's, one is the `latest`; two runs that were named one by one are a `pair`, old and new."""

    names: dict[Source, str]
    latest: Source | None = None
    pair: tuple[RunResults, RunResults] | None = None

    @classmethod
    def of(
        cls, n_given: int, found: list[Any], tables: list[list[ScoreTable]], baseline: str | None
    ) -> "Gathering":
        """From so many arguments, the paths or objects that were `found`, and each one's tables."""
        pairs = [(place, one) for place, own in zip(found, tables, strict=True) for one in own]
        places = {source_of(table): place for place, table in pairs}
        names = {source_of(table): table.name for _, table in pairs}
        if n_given == 1 < len(found):  # a folder
            names |= {source: place.name for source, place in places.items() if place.is_dir()}
            able = (source_of(one) for _, one in pairs if baseline in (None, *one.values.index))
            return cls(names, max(able, key=lambda source: _written(places[source])))
        runs = [source for source in names if isinstance(source, RunResults)]
        if not n_given == len(found) == len(runs) == 2:
            return cls(names)
        if runs[0].run.name == runs[1].run.name:
            for run, age in zip(runs, ("the old run", "the new run"), strict=True):
                names[run] = places[run].as_posix() if isinstance(places[run], Path) else age
        return cls(names, pair=(runs[0], runs[1]))

    @property
    def is_before_and_after(self) -> bool:
        """Whether the pair are one experiment, with something changed."""
        if self.pair is None:
            return False
        old, new = (results.run.methods for results in self.pair)
        return len(same_methods(old, new)) == len(old) == len(new)

    def overview(self, tables: list[ScoreTable]) -> Grid:
        rows = []
        for table in tables:
            name, ranks = self.names[source_of(table)], table.average_ranks
            datasets, best = list(table.values.columns), None if ranks.empty else ranks.idxmin()
            data = table.heading(datasets[0]) if len(datasets) == 1 else f"{len(datasets)} sets"
            metric = METRICS[table.metric].title if table.metric in METRICS else table.quantity
            score = "" if best is None else figure(table.averages[best], table.decimals)
            counts = map(str, (len(table.values), len(table.notes) or ""))
            rows.append([name, data, metric, best or "", score, *counts])
        header = ["run", "data", "metric", "first by rank", "score", "methods", "notes"]
        return Grid(f"{len(self.names)} runs", header, rows, labels=4)

    def contrasts(self, tables: list[ScoreTable], alpha: float) -> list[PairedTest]:
        return [one for pair in self._pairs(tables) for one in between_runs(*pair, alpha)]

    def paired_blocks(self, tables: list[ScoreTable], alpha: float) -> list[Block]:
        """Without a `Grid` if nothing could be tested."""
        blocks: list[Block] = []
        for old, new in self._pairs(tables):
            names = [self.names[source_of(table)] for table in (new, old)]
            if not (found := between_runs(old, new, alpha)):
                return [
                    Paragraph("{} is not tested against {}: {}".format(*names, self._why_not()))
                ]
            tested = {(one.method, one.dataset) for one in found}
            cells = new.values.drop(index=new.quoted).stack().dropna().index
            rest = [" on ".join(cell) for cell in cells if cell not in tested]
            lacking = [f"Without a partner in {names[1]}: {some(rest)}."] if rest else []
            notes = (
                f"{name}: {note}"
                for name, one in zip(names, (new, old), strict=True)
                for note in one.notes
            )
            title = " against ".join(
                name + one.selection for name, one in zip(names, (new, old), strict=True)
            )
            blocks += contrast_blocks(found, new, title, alpha, notes=[*lacking, *notes])
        return blocks

    def _pairs(self, tables: list[ScoreTable]) -> list[tuple[ScoreTable, ScoreTable]]:
        """The old and the new table of each metric that the old run is ranked by."""
        if self.pair is None:
            return []
        old, new = self.pair
        own = (table for table in tables if table.results is old and table.metric in new.metrics)
        return [(table, ScoreTable.from_results(new, table.metric)) for table in own]

    def _why_not(self) -> str:
        assert self.pair
        old, new = (results.run for results in self.pair)
        if not same_methods(old.methods, new.methods):
            return "they have no method in common. Give a method the same label in both."
        if with_other_folds([*old.datasets, *new.datasets]):
            return other_folds()
        if (old.pooled_metrics, old.ranks_within_folds) != (
            new.pooled_metrics,
            new.ranks_within_folds,
        ):
            return "the two runs took this metric differently. Run the older one again."
        if any(
            one.predictions is None
            for one in self.pair
            if any(d.held_out for d in one.run.datasets)
        ):
            return f"on a test set that takes the {PREDICTIONS_FILE} of both."
        return "no data set has the same bags, labels, positive class, groups and folds in both."


def _written(source: Path) -> float:
    return (source / RUN_FILE if source.is_dir() else source).stat().st_mtime
