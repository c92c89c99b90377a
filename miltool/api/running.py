"""Carries out a planned experiment for `compare` and `run`: fits, scores, warns and saves.

A `Plan` is an `experiment` whose data sets have been read and split into folds. Its `records`
describe the data sets, and their `notes` are sentences for the user. The *store* is a folder that
keeps each finished fold, so that a later run need not compute it again. `experiment.inputs` are the
files that the experiment reads, which no output may replace.
"""

import warnings
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path

from filelock import FileLock

from miltool.analysis.table_csv import read_scores
from miltool.api.results import Results
from miltool.core import errors
from miltool.core.resources import check_path_encodable
from miltool.experiments.computing.store import Store
from miltool.experiments.computing.workers import Workers
from miltool.experiments.config import Experiment
from miltool.experiments.config_writing import GeneratedConfig
from miltool.experiments.folder import STORE_FOLDER, check_not_inputs
from miltool.experiments.results import RunResults
from miltool.experiments.runner import Plan, compute_folds
from miltool.experiments.scoring import score_experiment
from miltool.reporting.outputs import possible_file_names


def run_experiment(
    plan: Plan, workers: Workers, out: str | Path | None, config_name: str, fresh: bool = False
) -> Results:
    """Fit and score each method on each split, and save the results if `out` is given.

    Parameters
    ----------
    plan : Plan
    workers : Workers
        The processes that do the fits.
    out : str, Path or None
        The results go to out/<the experiment's name>, and finished folds to the store in `out`.
    config_name : str
        The name of a config file to write with the results, from which the experiment can be
        repeated. It is empty if the experiment itself came from a config file.
    fresh : bool, default=False
        Compute even the folds that the store has.

    Raises
    ------
    UnsavedError, AllFailedError
        If the results cannot be written, or hold no score. Either carries the results.
    """
    experiment = plan.experiment
    folder = check_out_folder(out, experiment.name, experiment.metrics, experiment.inputs)
    published = _published_scores(plan.experiment)
    config = GeneratedConfig(plan.experiment, config_name) if config_name else None
    plan = plan.with_proportions().with_baseline()  # rows of the populations and covariates alone
    already_warned = [note for record in plan.records for note in record.notes]
    store = None if folder is None else Store.create(folder / STORE_FOLDER)
    with closing(compute_folds(plan, workers, store, fresh)) as job_results:
        scored = score_experiment(
            plan.experiment, plan.datasets, plan.records, job_results, published
        )
    if config:
        scored.run.config = config.to_yaml(Path())  # `run` is the description saved as run.json
    results = Results(scored, config, config.inputs if config else ())
    warn_of_new_notes(scored, already_warned)
    if not scored.scores.empty:
        for message in [*scored.run.notes, *results.failures]:
            warnings.warn(message, errors.ResultsWarning, stacklevel=2)
    if folder is not None:
        save_run(results, folder, experiment.name)
    if scored.scores.empty:
        raise errors.AllFailedError(results.failures[0], results)
    return results


def check_out_folder(
    out: str | Path | None, name: str, metrics: Sequence[str], inputs: Sequence[Path]
) -> Path | None:
    """Return `out` as a path. Raise if a run of this name there would replace one of its inputs."""
    if out is None:
        return None
    folder = Path(out).expanduser()
    check_path_encodable(folder / name)  # in the locale's encoding of file names
    check_not_inputs([folder / name / file for file in possible_file_names(metrics)], inputs)
    return folder


def warn_of_new_notes(results: RunResults, already_warned: Sequence[str]) -> None:
    """Warn of the notes that scoring has added to the data sets, such as of a weak subgroup."""
    for note in (note for record in results.run.datasets for note in record.notes):
        if note not in already_warned:
            errors.warn(note)


def save_run(results: Results, folder: Path, name: str) -> None:
    """Save the results under their name in `folder`, or raise an error that carries them."""
    try:
        Store.create(folder / STORE_FOLDER)
        with FileLock(folder / STORE_FOLDER / "lock"):  # two runs must not mix their files
            results.save(folder / name)
    except (errors.MiltoolError, OSError) as error:
        raise errors.UnsavedError(str(error), results) from error


def _published_scores(experiment: Experiment) -> dict[str, dict[str, float]]:
    """Return the scores in the experiment's `published` file, by method and then by data set.

    The file is a CSV of a paper's scores. `experiment.quoted` names the rows of it that are to be
    ranked beside the methods that are run.
    """
    if experiment.published is None:
        return {}
    table = read_scores(experiment.published).values
    for label in experiment.quoted:
        if label not in table.index:
            hint = errors.did_you_mean(label, table.index)
            raise errors.ConfigError(f"quote: {experiment.published} has no row '{label}'. {hint}")
    return {label: row.dropna().to_dict() for label, row in table.iterrows()}
