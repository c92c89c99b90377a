"""Experiments from Python. The commands `run` and `compare` take the same steps."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd
from filelock import FileLock

from miltool.analysis.sources import find_sources
from miltool.analysis.table import ScoreTable
from miltool.analysis.table_csv import read_scores
from miltool.core.errors import ConfigError, DataError, MiltoolError, suggestion, warn
from miltool.core.resources import write_atomically
from miltool.experiments import results as stored
from miltool.experiments.comparison import plan_comparison
from miltool.experiments.computing.progress import progress_bar
from miltool.experiments.computing.store import Store
from miltool.experiments.computing.workers import Workers
from miltool.experiments.config import Experiment, experiment_from, load_experiment
from miltool.experiments.config_file import read_config
from miltool.experiments.folder import STORE, write_folder
from miltool.experiments.runner import Plan, compute, make_plan
from miltool.experiments.scoring import score
from miltool.models.intervals import bootstrap_intervals
from miltool.reporting import outputs


class _Default(int):
    """A default that can be told from the same number when that is asked for."""


_TEN = _Default(10)


class Results:
    """What `compare`, `run` and `load_results` give. In a notebook it shows as a table.

    Where a `metric` is not named, it is the experiment's first. Every metric of the task can be
    asked for, in the units that tables show: accuracy, for one, in per cent.
    """

    def __init__(self, results: stored.RunResults) -> None:
        self._stored = results

    def table(self, metric: str | None = None) -> pd.DataFrame:
        """Methods by data sets, as in <metric>.csv. A cell that failed or is missing is NaN."""
        return ScoreTable.from_results(self._stored, metric).values.rename_axis("method")

    def ranks(self, metric: str | None = None) -> pd.Series:
        """Each method's average rank over the data sets; 1 is best."""
        ranks = ScoreTable.from_results(self._stored, metric).average_ranks
        return ranks.rename("average rank").rename_axis("method")

    @property
    def folds(self) -> pd.DataFrame:
        """A row for each method, data set, repeat and fold, with a column for each metric."""
        return self._stored.scores.copy()

    @property
    def predictions(self) -> pd.DataFrame:
        """A row for each tested bag: its label, prediction, score and probability.

        Score and probability are those of the positive class or, with more than two classes, of
        the predicted one. Classes and bag ids are text; bags given as a list count from 0.
        """
        if self._stored.predictions is None:
            raise DataError(
                f"{stored.PREDICTIONS_FILE} is not with these results. Run the experiment again."
            )
        return self._stored.predictions.copy()

    def to_latex(self, metric: str | None = None) -> str:
        """The table for a paper, as in <metric>.tex."""
        return outputs.latex(self._stored, metric)

    def to_markdown(self, metric: str | None = None) -> str:
        """The table as in <metric>.md."""
        return outputs.markdown(self._stored, metric)

    def report(self, path: str | Path) -> None:
        """Write the self-contained HTML page of `miltool report`."""
        from miltool.reporting.page import render_page  # matplotlib is slow to import

        if Path(path).suffix.lower() not in (".html", ".htm"):
            raise MiltoolError(f"{path} must end in .html.")
        write_atomically(Path(path), render_page([ScoreTable.from_results(self._stored)]))

    def save(self, folder: str | Path) -> None:
        """Write a results folder, which `load_results`, `miltool rank` and `report` read."""
        write_folder(Path(folder), self._stored, _files(self._stored))

    def __repr__(self) -> str:
        return outputs.summary(self._stored)

    def _repr_html_(self) -> str:
        return outputs.html_table(self._stored)


def compare(
    data: Any,
    methods: Any = None,
    folds: int = _TEN,
    repeats: int = 1,
    seed: int = 0,
    jobs: int | None = None,
    out: str | Path | None = None,
    *,
    metrics: str | Sequence[str] | None = None,
    test: Any = None,
    scheduler: str | None = None,
    name: str = "compare",
    reuse: bool = False,
    **options: Any,
) -> Results:
    """Cross-validate methods on the same folds.

    Parameters
    ----------
    data : name, path, data set or pair (bags, labels); or a list of those, or a dict by name
        A pair is a regression if its labels are floats of more than two values, or if the
        methods are regressors.
    methods : list of specs or estimators, or a dict from label to either, optional
        By default those of `miltool compare`.
    folds, repeats, seed : int
        Stratified folds that keep groups whole. The default gives way to a class of under 10 bags.
    jobs : int, optional
        Worker processes; by default one a core. With 1, all runs in this process, for a debugger.
    out : path, optional
        Write the results to out/<name>, and keep finished folds in out/.store for later calls.
        Without it nothing is written.
    metrics : list of str, optional
        Those to show. The first is also what `auto` aims at.
    test : path, data set or pair, optional
        Fit on all of `data` and score these bags, in place of cross-validation.
    scheduler : str, optional
        The address of a Dask cluster to run on.
    name : str
        Of the tables, and of their folder in `out`.
    reuse : bool
        Take the folds in `out` of a method that holds your own code, too. Nothing can tell whether
        that code has changed, so by default such a method is computed afresh.
    **options
        How to read the files, as for `load_dataset`.
    """
    cv = {"repeats": repeats, "seed": seed} | ({} if folds is _TEN else {"folds": folds})
    plan = plan_comparison(data, methods, cv, metrics, test, options, name=name, reuse=reuse)
    return _finish(plan, out, jobs, scheduler)


def run(
    config: str | Path | dict[str, Any],
    out: str | Path | None = None,
    *,
    jobs: int | None = None,
    scheduler: str | None = None,
    reuse: bool = False,
) -> Results:
    """Run an experiment, as `miltool run` does.

    Parameters
    ----------
    config : path, name of a shipped experiment, or dict
        A dict has a config's keys, and may hold loaded data sets and estimators.
    out : path, optional
        Write the results to out/<name>, and keep finished folds in out/.store for later calls.
        Without it nothing is written.
    jobs, scheduler, reuse
        As for `compare`.
    """
    if isinstance(config, dict):
        experiment = experiment_from(config, Path("experiment.yaml"))
    else:
        experiment = load_experiment(read_config(config))
    experiment = replace(experiment, reuse=reuse or experiment.reuse)
    return _finish(make_plan(experiment), out, jobs, scheduler)


def load_results(folder: str | Path) -> Results:
    """Open the results that a run wrote to a folder."""
    runs = [source for source in find_sources(Path(folder)) if source.is_dir()]
    if len(runs) != 1:
        choices = f" Name one of {', '.join(map(str, runs))}." if runs else ""
        raise DataError(f"{folder} is not the folder of one run.{choices}")
    return Results(stored.RunResults.load(runs[0]))


def conduct(
    plan: Plan,
    workers: Workers,
    out: Path | None,
    fresh: bool = False,
    always_show_progress: bool = False,
) -> stored.RunResults:
    published = _published(plan.experiment)
    store = None if out is None else Store.create(out / STORE)
    with progress_bar(plan.experiment.name, always_show_progress) as advance:
        work = compute(plan, workers, store, fresh, advance)
        return score(plan, work, published, bootstrap_intervals)


def publish(results: stored.RunResults, out: Path, beside: dict[str, str] | None = None) -> None:
    """Write the run's folder in `out`. `beside` holds further files, by name."""
    files = {**(beside or {}), **_files(results)}
    with FileLock(out / STORE / "lock"):  # two runs must not mix their files
        write_folder(out / results.run.name, results, files)


def failures(results: stored.RunResults) -> list[str]:
    failed = (cell for cell in results.run.cells if cell.failure)
    return [f"{cell.method} failed on {cell.dataset}: {cell.failure}" for cell in failed]


def _finish(plan: Plan, out: str | Path | None, jobs: int | None, scheduler: str | None) -> Results:
    folder = None if out is None else Path(out).expanduser()
    told = [note for record in plan.records for note in record.notes]
    with Workers(jobs, scheduler, in_process=jobs == 1) as workers:
        results = conduct(plan, workers, folder)
    if results.scores.empty:
        raise MiltoolError(failures(results)[0])
    if folder is not None:
        publish(results, folder)
    notes = [note for record in results.run.datasets for note in record.notes if note not in told]
    for message in [*results.run.notes, *notes, *failures(results)]:
        warn(message)
    return Results(results)


def _files(results: stored.RunResults) -> dict[str, str | bytes]:
    return results.files(outputs.output_files(results))


def _published(experiment: Experiment) -> dict[str, dict[str, float]]:
    if experiment.published is None:
        return {}
    table = read_scores(experiment.published).values
    for label in experiment.quoted:
        if label not in table.index:
            hint = suggestion(label, table.index)
            raise ConfigError(f"quote: {experiment.published} has no row '{label}'. {hint}")
    return {label: row.dropna().to_dict() for label, row in table.iterrows()}
