"""`compare` and `run`. The heavy imports wait until a worker is starting beside them."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from contextvars import ContextVar
from pathlib import Path
from typing import TYPE_CHECKING, Any, Unpack

from miltool.core.errors import ConfigError, as_config_keys, flag
from miltool.datasets.reading_options import ReadingOptions, with_reading_options
from miltool.experiments.computing.workers import Workers
from miltool.experiments.config_file import read_config

if TYPE_CHECKING:
    from miltool.api.ranking import Results

_ISOLATE_CRASHES = ContextVar("isolate_crashes", default=False)


@with_reading_options
def compare(
    data: Any,
    methods: Any = None,
    folds: int | None = None,
    repeats: int | None = None,
    seed: int = 0,
    jobs: int | None = None,
    out: str | Path | None = None,
    *,
    metrics: str | Sequence[str] | None = None,
    test: Any = None,
    scheduler: str | None = None,
    name: str = "compare",
    reuse: bool = False,
    select: Any = None,
    **options: Unpack[ReadingOptions],
) -> Results:
    """Cross-validate methods on the same folds.

    Parameters
    ----------
    data : name, path, data set, data frame or pair (bags, labels); or a list or dict of those
        A pair is a regression if its labels are floats of more than two values, or if the
        methods are regressors. A structured array of events and times is for survival.
    methods : list of specs, estimators or PyTorch module classes, or a dict by label, optional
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
    test : path, data set, data frame or pair, optional
        Fit on all of `data` and score these bags, in place of cross-validation.
    scheduler : str, optional
        The address of a Dask cluster to run on.
    name : str
        Of the tables, and of their folder in `out`.
    reuse : bool
        Take the folds in `out` of a method that holds your own code, too. Nothing can tell whether
        that code has changed, so by default such a method is computed afresh.
    select : dict, optional
        Feature selection in front of every method, as in {"k": 20}.
    **options
        How to read the files, as for `load_dataset`; among them `covariates`, `holdout`,
        `stratify` and `subgroup`. A list for `label` or `target` gives a column for each outcome.
    """
    cv = {"folds": folds, "repeats": repeats, "seed": seed}
    cv = {key: value for key, value in cv.items() if value is not None}
    shown = [metrics] if isinstance(metrics, str) else list(() if metrics is None else metrics)
    with _workers(jobs, scheduler) as workers:
        from miltool.api.running import run_experiment
        from miltool.experiments.comparison import plan_comparison

        plan = plan_comparison(name or "compare", data, methods, cv, shown, select, test, options)
        return run_experiment(plan, workers, out, reuse=reuse, config="compare.yaml")


def run(
    config: str | Path | dict[str, Any],
    out: str | Path | None = None,
    *,
    jobs: int | None = None,
    scheduler: str | None = None,
    reuse: bool = False,
    fresh: bool = False,
    strict: bool = False,
    repeats: int | None = None,
    datasets: str | Sequence[str] = (),
    methods: str | Sequence[str] = (),
) -> Results:
    """Run an experiment, as `miltool run` does.

    Parameters
    ----------
    config : path, name of a shipped experiment, or dict
        A dict has a config's keys, and may hold loaded data sets, data frames and estimators.
    out, jobs, scheduler, reuse
        As for `compare`.
    fresh : bool
        Read the data and compute the stored folds again.
    strict : bool
        Stop if a data set cannot be had.
    repeats : int, optional
        In place of the config's.
    datasets, methods : list of str, optional
        Only those of the config with these names.
    """
    if fresh and reuse:
        both = f"{flag('fresh', True)} uses no stored fold and {flag('reuse', True)} all"
        raise ConfigError(f"{both}; give one of them.")
    given = config if isinstance(config, dict) else read_config(config)
    with _workers(jobs, scheduler) as workers:
        from miltool.api.running import run_experiment
        from miltool.datasets.folders.cache import repacking
        from miltool.datasets.options import OPTION_NAMES
        from miltool.experiments.config import experiment_from, load_experiment
        from miltool.experiments.narrowing import narrowed
        from miltool.experiments.runner import make_plan

        name = "experiment.yaml" if isinstance(given, dict) else ""
        with as_config_keys((*OPTION_NAMES, "test")):
            whole = (
                experiment_from(given, Path(name))
                if isinstance(given, dict)
                else load_experiment(given)
            )
            with repacking() if fresh else nullcontext():
                plan = make_plan(narrowed(whole, repeats, datasets, methods), strict)
        return run_experiment(plan, workers, out, fresh, reuse or whole.reuse, name)


@contextmanager
def isolating_crashes() -> Iterator[None]:
    """Run users' methods in another process inside this block, even with `jobs=1`.

    A method that crashes then shows as failed and the run goes on, but no debugger can follow it.
    The commands run inside this block.
    """
    token = _ISOLATE_CRASHES.set(True)
    try:
        yield
    finally:
        _ISOLATE_CRASHES.reset(token)


def _workers(jobs: int | None, scheduler: str | None) -> Workers:
    """In Python, one job means this very process, for a debugger's sake."""
    return Workers(jobs, scheduler, in_process=jobs == 1 and not _ISOLATE_CRASHES.get())
