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
        The data, as a name that `miltool datasets` lists, a path, or an object in memory. A tuple
        (bags, labels) is treated as a regression task if the labels are floats with more than two
        distinct values, or if the methods are regressors. It is treated as a survival task if the
        labels are a structured array of events and times.
    methods : list, or dict by label, default=None
        The methods to compare. Each is a name such as "minb", a dict of settings such as
        {"type": "minb", "bins": 5}, an estimator, or a subclass of `torch.nn.Module`. To choose the
        methods' labels in the tables, pass a dict that maps each label to a method. If None, `auto`
        and a few other methods that suit the data are compared.
    folds : int, default=None
        The number of stratified folds. Bags of one group, such as a patient's slides, stay in the
        same fold. If None, it is 10, or the size of the smallest class if that is smaller.
    repeats : int, default=None
        The number of times to repeat the cross-validation with new random folds. With a fixed test
        set, each repeat fits the methods with a different seed instead. If None, it is 3 when the
        folds are drawn at random, and 1 otherwise.
    seed : int, default=0
        The random seed for splitting the bags into folds.
    jobs : int, default=None
        The number of worker processes. If None, there is one per core. If 1, everything runs in the
        current process, so that you can use a debugger.
    out : str or Path, default=None
        The folder for the output. The results are written to `out/<name>`, and finished folds are
        stored in `out/.store` so that later calls can reuse them. If None, nothing is written.
    metrics : str or list of str, default=None
        The metrics to show. The method `auto` optimises the first of them. If None, the usual
        metrics for the task are shown.
    at : float or list of float, default=()
        For survival, the times at which to compute the additional metrics `auc_<time>` and
        `brier_<time>`.
    test : str, Path, Dataset, DataFrame or tuple of (bags, labels), default=None
        A separate test set. If given, the methods are fitted on all of `data` and evaluated on
        these bags, instead of being cross-validated.
    scheduler : str, default=None
        The address of a Dask cluster to run on.
    name : str, default="compare"
        The name of the run, which is used for its tables and for its folder in `out`.
    reuse : bool, default=False
        If True, the folds stored in `out` are also reused for methods that contain your own code.
        By default those methods are computed again, because miltool cannot tell whether your code
        has changed.
    select : dict, default=None
        The settings for selecting features before every method, such as {"k": 20} to keep 20
        features. The selection uses minimum redundancy and maximum relevance (mRMR).
    train_size : int, float or list of those, default=None
        The number (int) or the fraction (float) of each fold's training bags to train on. A list of
        sizes gives a learning curve. None, also within a list, means all training bags.
    timing : bool, default=False
        If True, each method is timed separately, and the metrics `fit_seconds` and
        `predict_seconds` are added.
    **options
        The options for reading the data, as in `miltool.load_dataset`. If `label` or `target` is a
        list of several outcomes, the result tables get one column per outcome.

    Returns
    -------
    results : Results
        The scores of the methods. If a method fails, its scores are NaN and a warning is issued. If
        all methods fail, an error is raised.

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
        The description of the experiment. It is a YAML file, a dict, or the name of an experiment
        that comes with miltool, such as "table1". A dict has the same keys as a config file, and
        may also contain loaded data sets, data frames and estimators.
    out : str or Path, default=None
        The folder for the output. The results are written to a subfolder that is named after the
        experiment. Finished folds are stored in `out/.store` so that later calls can reuse them. If
        None, nothing is written.
    jobs : int, default=None
        The number of worker processes. If None, there is one per core. If 1, everything runs in the
        current process, so that you can use a debugger.
    scheduler : str, default=None
        The address of a Dask cluster to run on.
    reuse : bool, default=False
        If True, the folds stored in `out` are also reused for methods that contain your own code.
        By default those methods are computed again, because miltool cannot tell whether your code
        has changed.
    fresh : bool, default=False
        If True, the data is read again, and folds are computed again even if they are stored.
    strict : bool, default=False
        If True, an error is raised when a data set can be neither found nor downloaded. By default
        the run continues without that data set.
    repeats : int, default=None
        The number of times to repeat the cross-validation. It overrides the number in the config.
    datasets : str or list of str, default=()
        The names of the config's data sets to use. By default all are used.
    methods : str or list of str, default=()
        The labels of the config's methods to run. By default all are run.
    select : dict, default=None
        The settings for selecting features before every method, such as {"k": 20} to keep 20
        features. The selection uses minimum redundancy and maximum relevance (mRMR). This overrides
        `select` in the config.
    name : str, default=None
        The name of the run, which is used for its tables and for its folder in `out`. It overrides
        the name in the config.
    timing : bool, default=False
        If True, each method is timed separately, and the metrics `fit_seconds` and
        `predict_seconds` are added.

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
