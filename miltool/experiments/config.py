"""An experiment's settings, checked as a whole before anything is fitted.

From Python, a loaded data set may stand for a path, and an estimator for a spec.
"""

import dataclasses
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple

from pydantic import BaseModel, Field, StrictBool

from miltool.core.contract.predictor import BagPredictor
from miltool.core.errors import ConfigError, suggestion
from miltool.core.grids import expand, flow, plain
from miltool.core.identity import method_key
from miltool.core.limits import MAX_REPEATS
from miltool.core.metrics import OF_INSTANCES
from miltool.core.params import Folds, Seed
from miltool.core.tasks import Task
from miltool.datasets.options import STUDY_OPTIONS
from miltool.datasets.sources import files_read
from miltool.experiments.config_file import ConfigFile
from miltool.experiments.results import CurvePoint, MethodRecord, MetricName
from miltool.experiments.sources import Source, named_briefly, sources_of, task_of
from miltool.experiments.validation import refuse_twins, validated
from miltool.specs.building import aimed_at, build_for_data
from miltool.specs.mappings import spec_record, with_selection

_FOLDER = re.compile(
    r'(?!\.|(con|prn|aux|nul|com\d|lpt\d) *(\.|$))[^/\\:*?"<>|\x00-\x1f\ud800-\udfff]{1,100}',
    re.IGNORECASE,
)


class CrossValidation(BaseModel, frozen=True, strict=True):
    """Without `folds` there are 10, or as many as the rarest class allows."""

    splitter: Literal["stratified", "weka", "loo"] = "stratified"
    folds: Folds | None = None
    repeats: Annotated[int, Field(ge=1, le=MAX_REPEATS)] = 1
    seed: Seed = 0


class _File(BaseModel):
    name: str | None = None
    datasets: Annotated[list[Any], Field(min_length=1)]
    methods: Any
    cv: dict[str, Any] = {}
    metrics: Annotated[list[MetricName], Field(min_length=1)] | None = None
    published: str | Path | None = None
    quote: list[str] = []
    reuse: StrictBool = False
    select: dict[str, Any] | None = None
    holdout: Any = None  # these four are for each data set that does not have its own
    stratify: Any = None
    subgroup: Any = None
    covariates: Any = None


class NamedEstimator(NamedTuple):
    record: MethodRecord
    estimator: BagPredictor

    @property
    def key(self) -> str:
        return method_key(self.estimator, self.record.label)


@dataclasses.dataclass(frozen=True)
class Experiment:
    """`specs` are the methods as they were given, before `select` was put in each, and `text` is
    the config if it was a file. Unless it `names_metrics`, the data may add some. `baseline` labels
    the method that covariates add."""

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
    notes: tuple[str, ...] = ()
    select: Any = None
    names_metrics: bool = True
    baseline: str = ""

    @property
    def inputs(self) -> list[Path]:
        """The files that it reads."""
        found = [self.published] if self.published else []
        for source in self.sources:
            found += files_read(source.location, source.reading)
            found += files_read(source.test, source.reading)
        return [path.absolute() for path in found]


def load_experiment(config: ConfigFile) -> Experiment:
    try:
        return experiment_from(config.settings, config.path, config.text)
    except ConfigError as error:
        raise ConfigError(f"{config.path}: {error}") from None


def experiment_from(settings: dict[str, Any], path: Path, text: str = "") -> Experiment:
    """`path` gives the default name, and the folder that other paths are relative to."""
    file = validated(_File, settings, "")
    name = folder_name(path.stem if file.name is None else file.name)
    for key in file.cv.keys() & {*STUDY_OPTIONS}:
        raise ConfigError(f"cv.{key}: it names a column; put it beside `cv`, or in a data set.")
    cv = validated(CrossValidation, plain(file.cv), "cv.")
    idle = {"loo": {"folds", "repeats", "seed"}, "weka": {"seed"}}.get(cv.splitter, set())
    for key in idle & file.cv.keys():
        if (key, file.cv[key]) != ("repeats", 1):
            raise ConfigError(f"cv.{key}: the {cv.splitter} splitter has no use for it; remove it.")
    if file.quote and file.published is None:
        raise ConfigError("quote: it names rows of the `published` file, but none is given.")
    shared = {key: settings[key] for key in STUDY_OPTIONS if settings.get(key) is not None}
    sources = [
        source
        for n, entry in enumerate(file.datasets)
        for source in sources_of(entry, shared, path.parent, f"datasets.{n}")
    ]
    sources = named_briefly(sources)
    task = task_of(sources)
    metrics = chosen_metrics(file.metrics or task.shown_by_run, task)
    if file.published is not None and "accuracy" not in task.metrics:
        raise ConfigError(f"published: it holds accuracies, but the data is for {task.name}.")
    methods = contenders(file.methods, task, metrics[0], file.select, file.quote)
    published = None if file.published is None else path.parent / file.published
    return Experiment(
        name,
        sources,
        methods,
        cv,
        task,
        metrics,
        file.methods,
        published,
        file.quote,
        text,
        file.reuse,
        select=file.select,
        names_metrics=bool(file.metrics),
    )


def folder_name(name: str) -> str:
    if not _FOLDER.fullmatch(name):
        raise ConfigError(f"name: '{name}' cannot be a folder's name everywhere; choose another.")
    return name


def chosen_metrics(wanted: Sequence[str], task: Task) -> list[str]:
    for name in wanted:
        if name not in (valid := [*task.metrics, *OF_INSTANCES]):
            raise ConfigError(f"metrics: {task.name} has no '{name}'. {suggestion(name, valid)}")
    return list(dict.fromkeys(wanted))


def contenders(
    listed: Any, task: Task, metric: str, select: Any = None, quoted: Sequence[str] = ()
) -> list[NamedEstimator]:
    """The methods of a list or mapping of specs, with every sweep spread out."""
    methods = list(_methods(listed, task, metric, select))
    labels = [*(method.record.label for method in methods), *quoted]
    refuse_twins(labels, "methods", "give each its own label")
    return methods


def _methods(listed: Any, task: Task, metric: str, select: Any) -> Iterator[NamedEstimator]:
    if not isinstance(listed, dict | list) or not listed:
        raise ConfigError("methods: expected a mapping from labels to specs, or a list of specs.")
    for spec in listed if isinstance(listed, list) else ():
        if isinstance(spec, dict) and not {"type", "tune", "sweep"} & spec.keys():
            raise ConfigError("methods: a spec needs a `type`; to give labels, drop the dashes.")
    pairs = listed.items() if isinstance(listed, dict) else [(label_of(s), s) for s in listed]
    for label, spec in pairs:
        label, where = str(label), f"methods.{label}"
        for choice, filled in expand(with_selection(spec, select), "sweep", where):
            settings = [(str(path[-1]) if path else "", value) for path, value in choice.items()]
            words = [
                label,
                *(f"{key}={flow(plain(value))}".lstrip("=") for key, value in settings),
            ]
            record = MethodRecord(label=" ".join(words), spec=spec_record(filled, where))
            numeric = [at for at, (_, v) in enumerate(settings, 1) if type(v) in (int, float)]
            if numeric:  # the last numeric parameter is the curve's x axis
                key, value = settings[numeric[-1] - 1]
                series = " ".join(word for at, word in enumerate(words) if at != numeric[-1])
                record.curve = CurvePoint(series=series, parameter=key, value=value)
            yield NamedEstimator(record, aimed_at(build_for_data(filled, where, task), metric))


def label_of(spec: Any) -> str:
    """A label for a spec that was given none, such as "miccllr(estimator: c45)"."""
    if not isinstance(spec, dict):
        return str(plain(spec)).removesuffix("()")
    rest = flow({key: value for key, value in plain(spec).items() if key != "type"})[1:-1]
    return f"{spec.get('type', '')}({rest})".removesuffix("()")
