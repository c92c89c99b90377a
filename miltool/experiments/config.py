"""Turns a config's settings into an `Experiment`, checked as a whole before anything is fitted.

A *spec* is a method as YAML writes it: a name, or a mapping with a `type` and parameters. Any value
may be `{tune: [...]}`, of which inner cross-validation chooses one, or `{sweep: [...]}`, which
gives a method for each. A whole spec may be such a mapping too, of several specs and with no
`type`. From Python, a loaded data set may replace a path, and an estimator may replace a spec.

A `Source` is a data set that is not yet loaded: its `location`, that of any separate `test` set,
and the options for `reading` both. The *store* keeps the results of finished folds on disk, so that
a later run need not compute them again. `where` is a path of keys that error messages start with.
"""

import dataclasses
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any, NamedTuple

from pydantic import BaseModel, Field, StrictBool

from miltool.core.contract.predictor import BagPredictor
from miltool.core.errors import ConfigError, did_you_mean, notify
from miltool.core.identity import is_fingerprintable, method_key
from miltool.core.metrics import DURATION_METRICS, INSTANCE_METRICS, METRICS, at_time
from miltool.core.own_metrics import metrics_of_tuning
from miltool.core.param_grids import expand_grid, inline_yaml, to_yaml_value
from miltool.core.tasks import Task
from miltool.core.times import parse_times
from miltool.datasets.options import STUDY_OPTIONS
from miltool.experiments.config_file import ConfigFile
from miltool.experiments.cross_validation import CrossValidation, parse_cv, refuse_keys_of_cv
from miltool.experiments.generated import parse_generated
from miltool.experiments.published import locate_published
from miltool.experiments.records import CurvePoint, MethodRecord, ModelRecord
from miltool.experiments.sources import Source, common_task, parse_entry, shorten_names
from miltool.experiments.validation import check_unique, validate_keys
from miltool.specs.building import build_for_task, with_objective
from miltool.specs.mappings import OBJECT_KEY, spec_record, with_selection
from miltool.specs.plugins import load_installed_plugins
from miltool.specs.registry import how_to_register

_PORTABLE_FOLDER_NAME = re.compile(  # not hidden, and with no name or character that Windows bans
    r'(?!\.|(con|prn|aux|nul|com\d|lpt\d) *(\.|$))[^/\\:*?"<>|\x00-\x1f\ud800-\udfff]{1,100}',
    re.IGNORECASE,
)


class _ConfigKeys(BaseModel):
    """The top-level keys of a config, with their types. `Experiment` describes most of them.

    The last five are the `STUDY_OPTIONS`, and give defaults for every data set. Each names
    columns: `where` chooses the bags, `holdout` marks a test set, folds are balanced on `stratify`,
    metrics are reported for each value of `subgroup`, and `covariates` describe whole bags to the
    methods.
    """

    name: str | None = None
    datasets: Annotated[list[Any], Field(min_length=1)]
    methods: Any
    cv: dict[str, Any] = {}
    metrics: Annotated[list[str], Field(min_length=1)] | None = None
    published: str | Path | None = None
    quote: list[str] = []
    reuse: StrictBool = False
    timing: StrictBool = False
    select: dict[str, Any] | None = None
    at: Any = None
    where: Any = None
    holdout: Any = None
    stratify: Any = None
    subgroup: Any = None
    covariates: Any = None


class NamedEstimator(NamedTuple):
    """An unfitted estimator, with the record of its label and spec that goes into run.json.

    `source_label` is the label in the config, to which a sweep adds its values.
    """

    record: MethodRecord
    estimator: BagPredictor
    source_label: str = ""

    @property
    def key(self) -> str:
        """The hash under which the store of finished folds keeps this method's results."""
        return method_key(self.estimator, self.record.label)

    @property
    def has_user_code(self) -> bool:
        """Whether the method holds the user's code, or tunes itself by a metric of the user's."""
        return not is_fingerprintable(self.estimator) or bool(metrics_of_tuning(self.estimator))


@dataclasses.dataclass(frozen=True)
class Experiment:
    """All that a run needs to know, before its data is loaded.

    Attributes
    ----------
    name : str
        The title of the tables, and the name of their folder.
    sources, methods, cv, task
        The data sets, the estimators, how the data is split, and what is predicted.
    metrics : list of str
        The metrics that the tables show. Methods that tune themselves optimise the first.
    specs : list or dict
        The methods as they were given, before `select` was put into each.
    published : Path or None
        A CSV of a paper's accuracies, to compare with.
    quoted : sequence of str
        The rows of `published` that are not run, but are ranked beside the methods.
    text : str
        The config as it was written, if it was a file.
    reuse : bool
        Whether to take results from the store even for methods that hold the user's code. By
        default those are computed again, as the code may have changed.
    timing : bool
        Whether the plan is to add the durations of fitting and of predicting to `metrics`.
    notes : tuple of str
        Sentences to print under the tables, such as how the run was cut down.
    select : dict or None
        The feature selection in front of every method.
    has_explicit_metrics : bool
        Whether the user named the metrics. If not, a run on a single data set replaces them by
        the list that suits its task and its number of classes.
    times : sequence of float
        The times at which to judge survival. The plan adds their metrics to `metrics`.
    baseline : str
        The label of the added method that uses the covariates alone, if there is one.
    proportions : str
        Likewise of the added method that uses the populations' shares alone.
    model : ModelRecord or None
        Set if the methods are a fitted model and its baseline, which are only scored.
    """

    name: str
    sources: list[Source]
    methods: list[NamedEstimator]
    cv: CrossValidation
    task: Task
    metrics: list[str]
    specs: Any
    published: Path | None = None
    quoted: Sequence[str] = ()
    text: str = ""
    reuse: bool = False
    timing: bool = False
    notes: tuple[str, ...] = ()
    select: Any = None
    has_explicit_metrics: bool = True
    times: Sequence[float] = ()
    baseline: str = ""
    proportions: str = ""
    model: ModelRecord | None = None

    @property
    def is_timed(self) -> bool:
        """Whether each fit is to be timed by itself."""
        return not {*DURATION_METRICS}.isdisjoint(self.metrics)

    def cv_of(self, source: Source) -> CrossValidation:
        """Return the settings of one data set's folds."""
        return self.cv.model_copy(update=source.cv)

    @property
    def inputs(self) -> list[Path]:
        """The files that the experiment reads, which its output must not replace."""
        paths = [self.published] if self.published else []
        paths += [path for source in self.sources for path in source.inputs]
        return [path.absolute() for path in paths]


def load_experiment(config: ConfigFile) -> Experiment:
    """Return the experiment of a parsed config file; any error names that file."""
    try:
        return build_experiment(config.settings, config.path, config.text)
    except ConfigError as error:
        raise ConfigError(f"{config.path}: {error}") from None


def build_experiment(settings: dict[str, Any], path: Path, text: str = "") -> Experiment:
    """Check a config's settings, and return the experiment with its estimators built.

    `path` gives the default name, and the folder that other paths are relative to. `text` is the
    config as it was written, if it was a file.

    `validate_keys` builds a pydantic model, and its last argument is a `where`. `parse_entry` gives
    a `Source` for each outcome that an entry of `datasets` names. If all are outcomes of one file,
    `shorten_names` names them by their outcomes alone. `task.run_metrics` are the default metrics.
    """
    refuse_keys_of_cv(settings, "")
    config = validate_keys(_ConfigKeys, settings, "")
    name = check_name(path.stem if config.name is None else config.name)
    cv = parse_cv(config.cv, "cv")
    if config.quote and config.published is None:
        raise ConfigError("quote: it names rows of the `published` file, but none is given.")
    defaults = {key: settings[key] for key in STUDY_OPTIONS if settings.get(key) is not None}
    sources = []
    for index, entry in enumerate(config.datasets):
        refuse_keys_of_cv(entry if isinstance(entry, dict) else {}, f"datasets.{index}.")
        parse = parse_generated if isinstance(entry, dict) and "generate" in entry else parse_entry
        sources += parse(entry, defaults, path.parent, f"datasets.{index}")
        if own_cv := sources[-1].cv:  # which must suit the experiment's splitter too
            parse_cv({"splitter": cv.splitter} | own_cv, f"datasets.{index}.cv")
    sources = shorten_names(sources)
    task = common_task(sources)
    metrics = check_metrics(config.metrics or task.run_metrics, task)
    if config.published is not None and "accuracy" not in task.metrics:
        raise ConfigError(f"published: it holds accuracies, but the data is for {task.name}.")
    published = None if config.published is None else locate_published(settings, path.parent)
    is_changed = config.published is not None and published is None
    quoted = [] if is_changed else config.quote
    if is_changed:
        notify("This is no longer the paper's experiment, so no published accuracies are shown.")
    return Experiment(
        name=name,
        sources=sources,
        methods=build_methods(config.methods, task, metrics[0], config.select, quoted),
        cv=cv,
        task=task,
        metrics=metrics,
        specs=config.methods,
        published=published,
        quoted=quoted,
        text=text,
        reuse=config.reuse,
        timing=config.timing,
        select=config.select,
        has_explicit_metrics=bool(config.metrics),
        times=parse_times(config.at, task),
    )


def check_name(name: str) -> str:
    """Return an experiment's name, or raise if some system would not take it for a folder's."""
    if not _PORTABLE_FOLDER_NAME.fullmatch(name):
        raise ConfigError(f"name: '{name}' cannot be a folder's name everywhere; choose another.")
    return name


def check_metrics(names: Sequence[str], task: Task) -> list[str]:
    """Return the metrics' names without repetitions, or raise if the task lacks one of them."""
    load_installed_plugins()
    valid = [*task.metrics, *task.extra_metrics(classes=(0, 1)), *INSTANCE_METRICS]
    valid += [*DURATION_METRICS, *METRICS.registered]
    for name in names:
        is_at_a_time = name in METRICS and METRICS[name].time and not METRICS[name].is_within_strata
        if name not in valid and not (is_at_a_time and task.has_times):
            hint = did_you_mean(name, valid)
            if name not in METRICS or METRICS[name].is_own:
                hint += f" A metric of your own needs {how_to_register('register_metric')}."
            raise ConfigError(f"metrics: {task.name} has no '{name}'. {hint}")
    return list(dict.fromkeys(names))


def with_time_metrics(metrics: Sequence[str], times: Sequence[float]) -> list[str]:
    """Return the metrics, followed by the AUC and the Brier score at each of the times."""
    at_times = (at_time(name, time) for time in times for name in ("auc", "brier"))
    return list(dict.fromkeys([*metrics, *at_times]))


def build_methods(
    specs: Any, task: Task, objective: str, select: Any = None, quoted: Sequence[str] = ()
) -> list[NamedEstimator]:
    """Return an estimator for each spec of a list or mapping, or for each value of its `sweep`.

    A method that tunes itself does so for the metric `objective`. `select` is a feature selection
    to put in front of each. `quoted` are the labels of published rows, which no method may share.

    A mapping in the list that has no `type` is probably {label: spec}, written by mistake with the
    dash of a YAML list item. `build_for_task` builds a spec's estimator, and raises if it does not
    suit the task. `spec_record` gives a spec in a form that JSON can hold.
    """
    if not isinstance(specs, dict | list) or not specs:
        raise ConfigError("methods: expected a mapping from labels to specs, or a list of specs.")
    if isinstance(specs, list) and any(map(_lacks_type, specs)):
        raise ConfigError("methods: a spec needs a `type`; to give labels, drop the dashes.")
    pairs = specs.items() if isinstance(specs, dict) else [(default_label(s), s) for s in specs]
    methods = []
    for label, spec in pairs:
        where = f"methods.{label}"
        for swept, filled_spec in expand_grid(with_selection(spec, select), "sweep", where):
            record = _method_record(str(label), swept, spec_record(filled_spec, where))
            estimator = with_objective(build_for_task(filled_spec, where, task), objective)
            record.is_own = not is_fingerprintable(estimator)
            record.poor_score = estimator.bag_tags().poor_score
            methods.append(NamedEstimator(record, estimator, str(label)))
    labels = [*(method.record.label for method in methods), *quoted]
    check_unique(labels, "methods", "give each its own label")
    return methods


def _lacks_type(spec: Any) -> bool:
    """Return whether a mapping has neither a `type` nor other specs to tune or sweep over."""
    return isinstance(spec, dict) and not {"type", "tune", "sweep"} & spec.keys()


def _method_record(label: str, swept: dict[Any, Any], spec: dict[str, Any]) -> MethodRecord:
    """Return a method's record, with the values of its sweep added to the label, as in "SVM C=10".

    `swept` has each value by its path of keys in the spec. For plots, the last numeric value
    becomes the x of a point on a curve. The label without that value names the curve (`series`).
    """
    settings = [(str(path[-1]) if path else "", value) for path, value in swept.items()]
    words = [f"{key}={inline_yaml(to_yaml_value(value))}".lstrip("=") for key, value in settings]
    record = MethodRecord(label=" ".join([label, *words]), spec=spec)
    numeric = [i for i, (_, value) in enumerate(settings) if type(value) in (int, float)]
    if numeric:
        key, value = settings[numeric[-1]]
        del words[numeric[-1]]
        record.curve = CurvePoint(series=" ".join([label, *words]), parameter=key, value=value)
    return record


def default_label(spec: Any) -> str:
    """Return the label of a spec that was given none, such as "miccllr(estimator: c45)"."""
    if isinstance(spec, dict) and spec.keys() == {OBJECT_KEY}:  # as a model records an estimator
        spec = spec[OBJECT_KEY]
    if not isinstance(spec, dict):
        return str(to_yaml_value(spec)).removesuffix("()")
    parameters = {key: value for key, value in to_yaml_value(spec).items() if key != "type"}
    return f"{spec.get('type', '')}({inline_yaml(parameters)[1:-1]})".removesuffix("()")
