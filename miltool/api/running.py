"""From a plan to results: computes, scores, saves and tells."""

import warnings
from pathlib import Path

from filelock import FileLock

from miltool.analysis.table_csv import read_scores
from miltool.api.ranking import Results
from miltool.core.errors import (
    AllFailedError,
    ConfigError,
    MiltoolError,
    ResultsWarning,
    UnsavedError,
    suggestion,
    warn,
)
from miltool.core.resources import check_nameable
from miltool.experiments.computing.progress import progress_bar
from miltool.experiments.computing.store import Store
from miltool.experiments.computing.workers import Workers
from miltool.experiments.config import Experiment
from miltool.experiments.config_writing import Recipe
from miltool.experiments.folder import STORE, refuse_inputs
from miltool.experiments.runner import Plan, compute
from miltool.experiments.scoring import score
from miltool.reporting.outputs import possible_names


def run_experiment(
    plan: Plan,
    workers: Workers,
    out: str | Path | None,
    fresh: bool = False,
    reuse: bool = False,
    config: str = "",
) -> Results:
    """An experiment that is no file is left with its results, under the name `config`."""
    plan, name = plan.with_settings(reuse=reuse), plan.experiment.name
    folder = None if out is None else Path(out).expanduser()
    if folder is not None:
        check_nameable(folder / name)
        written = (folder / name / file for file in possible_names())
        refuse_inputs(written, plan.experiment.inputs)
    published = _published(plan.experiment)
    recipe = Recipe(plan.experiment, config) if config else None
    plan = plan.with_baseline()  # which the recipe need not name
    told = [note for record in plan.records for note in record.notes]
    store = None if folder is None else Store.create(folder / STORE)
    with progress_bar(name) as advance:
        stored = score(plan, compute(plan, workers, store, fresh, advance), published)
    stored.run.config = recipe.text(Path()) if recipe else stored.run.config
    results = Results(stored, recipe)
    late = [note for record in stored.run.datasets for note in record.notes if note not in told]
    for message in late:
        warn(message)
    if not stored.scores.empty:
        for message in [*stored.run.notes, *results.failures]:
            warnings.warn(message, ResultsWarning, stacklevel=2)
    if folder is not None:
        try:
            with FileLock(folder / STORE / "lock"):  # two runs must not mix their files
                results.save(folder / name)
        except (MiltoolError, OSError) as error:
            raise UnsavedError(str(error), results) from error
    if stored.scores.empty:
        raise AllFailedError(results.failures[0], results)
    return results


def _published(experiment: Experiment) -> dict[str, dict[str, float]]:
    if experiment.published is None:
        return {}
    table = read_scores(experiment.published).values
    for label in experiment.quoted:
        if label not in table.index:
            hint = suggestion(label, table.index)
            raise ConfigError(f"quote: {experiment.published} has no row '{label}'. {hint}")
    return {label: row.dropna().to_dict() for label, row in table.iterrows()}
