"""`compare` and `run`, which cross-validate methods on data sets, from arguments or from a config.

Both import the heavy libraries late, so that a bad argument or config is refused quickly.

A *plan* is an experiment with its data loaded and split. `run_experiment` carries it out. Unless
the experiment came from a file, `run_experiment` also saves a config that repeats it, under the
file name in its fourth argument. `flag` spells an option as the user would write it. In the
examples, "minb" is multiple-instance naive Bayes and "milr" multiple-instance logistic regression.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from contextvars import ContextVar
from pathlib import Path
from typing import TYPE_CHECKING, Any, Unpack

from miltool.core.errors import ConfigError, as_config_keys, flag
from miltool.core.param_grids import to_yaml_value
from miltool.datasets.reading_options import ReadingOptions, with_reading_options
from miltool.experiments.computing.workers import Workers
from miltool.experiments.config_file import read_config

if TYPE_CHECKING:
    from miltool.api.results import Results

_ISOLATE_CRASHES = ContextVar("isolate_crashes", default=False)


@with_reading_options  # spells out `**options` in the signature and the docstring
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
    at: float | Sequence[float] = (),
    test: Any = None,
    scheduler: str | None = None,
    name: str = "compare",
    reuse: bool = False,
    select: Any = None,
    train_size: float | Sequence[float | None] | None = None,
    timing: bool = False,
    **options: Unpack[ReadingOptions],
) -> Results:
    """Cross-validate methods on the same folds, as `miltool compare` does.

    Parameters
    ----------
    data : str, Path, Dataset, DataFrame or tuple of (bags, labels), or a list or dict of those
        A name from `miltool datasets`, a file, or data in memory. A pair is a regression if its
        labels are floats of more than two values, or if the methods are regressors. A structured
        array of events and times is for survival.
    methods : list, or dict by label, default=None
        Names such as "minb", mappings such as {"type": "minb", "bins": 5}, estimators, or
        subclasses of `torch.nn.Module`. None means `auto` and a few others that suit the data.
    folds : int, default=None
        The number of stratified folds, which keep groups whole. None means 10, or the size of the
        smallest class if that is less.
    repeats : int, default=None
        How often to draw the folds anew or, on a fixed test set, to fit with other seeds. None
        means 3 for folds that are drawn, and otherwise 1.
    seed : int, default=0
        Seeds the folds.
    jobs : int, default=None
        The number of worker processes. None means one for each core. With 1, everything runs in
        this process, for a debugger.
    out : str or Path, default=None
        Write the results to out/<name>, and keep finished folds in out/.store for later calls.
        Without it nothing is written.
    metrics : str or list of str, default=None
        The metrics to show. The first is also the one that `auto` optimises. None means the
        task's usual ones.
    at : float or list of float, default=()
        For survival, times at which to add the metrics `auc_<time>` and `brier_<time>`.
    test : str, Path, Dataset, DataFrame or tuple of (bags, labels), default=None
        Fit on all of `data` and score these bags, in place of cross-validation.
    scheduler : str, default=None
        The address of a Dask cluster to run on.
    name : str, default="compare"
        The name of the tables, and of their folder in `out`.
    reuse : bool, default=False
        Take the stored folds in `out` for a method that holds your own code, too. Nothing can tell
        whether that code has changed, so by default such a method is computed afresh.
    select : dict, default=None
        Feature selection by mRMR in front of every method, as in {"k": 20}.
    train_size : int, float or list of those, default=None
        Train on only so many bags of each fold, or on this share of them. A list gives a learning
        curve, in which None means all.
    timing : bool, default=False
        Time each method by itself, and add the metrics `fit_seconds` and `predict_seconds`.
    **options
        How to read the data; `miltool.load_dataset` lists these. A list for `label` or `target`
        gives a column of the tables for each outcome.

    Returns
    -------
    results : Results
        A method that fails has NaN there, and brings a warning. If all fail, that is an error.

    Examples
    --------
    >>> import miltool
    >>> bags = [[[centre + step / 10], [centre]] for centre in (0, 5) for step in range(4)]
    >>> labels = [0] * 4 + [1] * 4
    >>> results = miltool.compare((bags, labels), ["minb", "milr"], folds=2, repeats=1, jobs=1)
    >>> results.table("auc")
             data
    method
    minb    100.0
    milr    100.0
    """
    sizes = to_yaml_value(train_size)
    cv: dict[str, Any] = {"folds": folds, "repeats": repeats, "seed": seed}
    cv["train_size"] = {"sweep": sizes} if isinstance(sizes, list) else sizes
    cv = {key: value for key, value in cv.items() if value is not None}
    metrics = [metrics] if isinstance(metrics, str) else list(() if metrics is None else metrics)
    workers = _make_workers(jobs, scheduler)
    from miltool.api.running import run_experiment
    from miltool.experiments.comparison import plan_comparison

    name = name or "compare"
    plan = plan_comparison(name, data, methods, cv, metrics, at, select, test, options, timing)
    return run_experiment(plan.with_settings(reuse=reuse), workers, out, "compare.yaml")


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
    select: Any = None,
    name: str | None = None,
    timing: bool = False,
) -> Results:
    """Run the experiment that a config describes, as `miltool run` does.

    Parameters
    ----------
    config : str, Path or dict
        A YAML file, or the name of a shipped experiment such as "table1". A dict has a config's
        keys, and may hold loaded data sets, data frames and estimators.
    out : str or Path, default=None
        Write the results to out/<the experiment's name>, and keep finished folds in out/.store for
        later calls. Without it nothing is written.
    jobs : int, default=None
        The number of worker processes. None means one for each core. With 1, everything runs in
        this process, for a debugger.
    scheduler : str, default=None
        The address of a Dask cluster to run on.
    reuse : bool, default=False
        Take the stored folds in `out` for a method that holds your own code, too.
    fresh : bool, default=False
        Read the data and compute the stored folds again.
    strict : bool, default=False
        Stop if a data set can neither be found nor downloaded, rather than go on without it.
    repeats : int, default=None
        The repeats of the cross-validation, in place of the config's.
    datasets : str or list of str, default=()
        Run only on the config's data sets of these names.
    methods : str or list of str, default=()
        Run only the config's methods with these labels.
    select : dict, default=None
        Feature selection by mRMR in front of every method, as in {"k": 20}, in place of the
        config's `select`.
    name : str, default=None
        The name of the tables, and of their folder in `out`, in place of the config's.
    timing : bool, default=False
        Time each method by itself, and add the metrics `fit_seconds` and `predict_seconds`.

    Returns
    -------
    results : Results

    Examples
    --------
    >>> import miltool
    >>> config = {"datasets": ["musk1"], "methods": ["minb"], "cv": {"folds": 2}}
    >>> miltool.run(config, jobs=1).folds[["method", "dataset", "fold"]]
      method dataset  fold
    0   minb   musk1     1
    1   minb   musk1     2
    """
    if fresh and reuse:
        conflict = f"{flag('fresh', True)} uses no stored fold and {flag('reuse', True)} all"
        raise ConfigError(f"{conflict}; give one of them.")
    source = config if isinstance(config, dict) else read_config(config)
    workers = _make_workers(jobs, scheduler)
    from miltool.api.running import run_experiment
    from miltool.datasets.folders.cache import repacking
    from miltool.datasets.options import OPTION_NAMES  # of the options for reading data
    from miltool.experiments.config import build_experiment, load_experiment
    from miltool.experiments.runner import make_plan
    from miltool.experiments.subsetting import subset_experiment
    from miltool.specs.mappings import parse_selection

    changes = {"select": parse_selection(select), "name": name, "timing": timing or None}
    changes = {key: value for key, value in changes.items() if value is not None}
    is_repeated_by_file = not isinstance(source, dict) and changes.keys() <= {"name"}
    config_name = "" if is_repeated_by_file else "experiment.yaml"
    with as_config_keys((*OPTION_NAMES, "test")):  # messages spell these as a config does
        if isinstance(source, dict):
            experiment = build_experiment(source | changes, Path(config_name))
        else:
            experiment = load_experiment(source._replace(settings=source.settings | changes))
        with repacking() if fresh else nullcontext():  # rebuilds the cached arrays of bags
            plan = make_plan(subset_experiment(experiment, repeats, datasets, methods), strict)
    plan = plan.with_settings(reuse=reuse or experiment.reuse)
    return run_experiment(plan, workers, out, config_name, fresh)


@contextmanager
def isolating_crashes() -> Iterator[None]:
    """Run users' methods in another process inside this block, even with `jobs=1`.

    A method that crashes then shows as failed and the run goes on, but no debugger can follow it.
    The command line runs its experiments inside this block.
    """
    token = _ISOLATE_CRASHES.set(True)
    try:
        yield
    finally:
        _ISOLATE_CRASHES.reset(token)


def _make_workers(jobs: int | None, scheduler: str | None) -> Workers:
    """Return the workers; `jobs=1` means this very process, unless crashes are to be isolated."""
    return Workers(jobs, scheduler, in_process=jobs == 1 and not _ISOLATE_CRASHES.get())
