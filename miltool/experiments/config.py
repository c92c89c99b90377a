"""An experiment's settings, checked as a whole before anything is fitted.

From Python, a loaded data set may stand for a path, and an estimator for a spec.
"""

import dataclasses
import os
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple, TypeVar

import yaml
from pydantic import BaseModel, Field, InstanceOf, StrictBool, TypeAdapter, ValidationError

from miltool.core.contract.predictor import BagPredictor
from miltool.core.errors import ConfigError, suggestion
from miltool.core.identity import method_key
from miltool.core.limits import MAX_REPEATS
from miltool.core.metrics import METRICS, metrics_of
from miltool.core.params import Folds, Seed, Task
from miltool.datasets.catalogue import CATALOGUE, LISTED
from miltool.datasets.dataset import Dataset
from miltool.datasets.options import PATH_OPTIONS, ReadOptions
from miltool.experiments.config_file import ConfigFile, relative
from miltool.experiments.results import CurvePoint, MethodRecord, MetricName
from miltool.specs.building import aimed_at, as_mapping, build
from miltool.specs.grids import expand, flow

T = TypeVar("T")
Text = Annotated[str, Field(min_length=1)]
Location = Text | InstanceOf[Path] | InstanceOf[Dataset]
_FOLDER = re.compile(
    r'(?!\.|(con|prn|aux|nul|com\d|lpt\d) *(\.|$))[^/\\:*?"<>|\x00-\x1f]{1,100}', re.IGNORECASE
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


class _SourceKeys(BaseModel):
    """A data set's keys but for its reading options."""

    path: Location | None = None
    name: Text | None = None
    test: Location | None = None


@dataclasses.dataclass(frozen=True)
class Source:
    """A data set of an experiment: a catalogue name, a path or loaded bags, and how to read it."""

    name: str
    location: str | Path | Dataset
    reading: dict[str, Any]
    test: str | Path | Dataset | None = None

    @property
    def task(self) -> Task:
        if isinstance(self.location, Dataset):
            return self.location.task
        target, threshold = map(self.reading.get, ("target", "threshold"))
        return "regression" if target is not None and threshold is None else "classification"


class Contender(NamedTuple):
    record: MethodRecord
    estimator: BagPredictor

    @property
    def key(self) -> str:
        return method_key(self.estimator, self.record.label)


@dataclasses.dataclass(frozen=True)
class Experiment:
    name: str
    sources: list[Source]
    methods: list[Contender]
    cv: CrossValidation
    task: Task
    metrics: list[str]
    published: Path | None
    quoted: list[str]
    text: str
    reuse: bool = False
    notes: tuple[str, ...] = ()


def load_experiment(config: ConfigFile) -> Experiment:
    try:
        return experiment_from(config.settings, config.path, config.text)
    except ConfigError as error:
        raise ConfigError(f"{config.path}: {error}") from None


def experiment_from(settings: dict[str, Any], path: Path, text: str = "") -> Experiment:
    """`path` gives the default name, and the folder that other paths are relative to."""
    file = _validated(_File, settings, "")
    name = folder_name(path.stem if file.name is None else file.name)
    cv = _validated(CrossValidation, _plain(file.cv), "cv.")
    idle = {"loo": {"folds", "repeats", "seed"}, "weka": {"seed"}}.get(cv.splitter, set())
    for key in idle & file.cv.keys():
        if (key, file.cv[key]) != ("repeats", 1):
            raise ConfigError(f"cv.{key}: the {cv.splitter} splitter has no use for it; remove it.")
    if file.quote and file.published is None:
        raise ConfigError("quote: it names rows of the `published` file, but none is given.")
    sources = sources_from(file.datasets, path.parent)
    task = sources[0].task
    metrics = _metrics(file.metrics, task)
    if file.published is not None and task == "regression":
        raise ConfigError("published: it holds accuracies, but the target is numeric.")
    methods = list(_methods(file.methods, task, metrics[0]))
    labels = [*(method.record.label for method in methods), *file.quote]
    _refuse_twins(labels, "methods", "give each its own label")
    published = None if file.published is None else path.parent / file.published
    text = text or yaml.safe_dump(
        _plain(settings), sort_keys=False, default_flow_style=None, allow_unicode=True
    )
    return Experiment(
        name, sources, methods, cv, task, metrics, published, file.quote, text, file.reuse
    )


def folder_name(name: str) -> str:
    if not _FOLDER.fullmatch(name):
        raise ConfigError(f"name: '{name}' cannot be a folder's name everywhere; choose another.")
    return name


def sources_from(entries: list[Any], folder: Path) -> list[Source]:
    sources = [_source(entry, folder, f"datasets.{at}") for at, entry in enumerate(entries)]
    _refuse_twins((source.name for source in sources), "datasets", "give each its own `name`")
    if len(tasks := {source.task: source.name for source in sources}) > 1:
        raise ConfigError(
            f"datasets: '{tasks['regression']}' has a numeric target and "
            f"'{tasks['classification']}' has classes; give each kind an experiment of its own."
        )
    return sources


def name_of(location: str | Path | Dataset) -> str:
    if isinstance(location, Dataset):
        return location.name
    return Path(re.sub(r"\.(gz|bz2|xz|zip)$", "", str(location))).stem


def _source(entry: Any, folder: Path, where: str) -> Source:
    reading = dict(entry) if isinstance(entry, dict) else {"path": entry}
    keys = tuple(_SourceKeys.model_fields)
    own = _validated(
        _SourceKeys, {key: reading.pop(key) for key in keys if key in reading}, f"{where}."
    )
    for key, value in reading.items():
        if key in PATH_OPTIONS and isinstance(value, str | Path):
            reading[key] = str(_beside(folder, value))
        elif key in ("ignore", "nominal", "keep") and isinstance(value, str | int):
            reading[key] = [value]
    options = _validated(ReadOptions, reading, f"{where}.", also=keys)
    if (path := own.path or own.name) is None:
        raise ConfigError(f"{where}: 'path' is missing; give a file or a catalogue name.")
    if isinstance(path, Dataset) and reading and not isinstance(own.test, str | Path):
        raise ConfigError(
            f"{where}: `{next(iter(reading))}` says how to read a file, but these bags are loaded; "
            "give it to load_dataset or from_frame."
        )
    return Source(
        own.name or name_of(path),
        _located(path, folder, where),
        {key: getattr(options, key) for key in reading},
        own.test and _located(own.test, folder, f"{where}.test"),
    )


def _located(given: str | Path | Dataset, folder: Path, where: str) -> str | Path | Dataset:
    if isinstance(given, Dataset) or given in CATALOGUE:
        return given
    if not (path := _beside(folder, given)).exists():
        near = "" if path.suffix else f" {suggestion(given, LISTED)}"
        raise ConfigError(
            f"{where}: '{given}' is not in the catalogue, and there is no file {path}.{near}"
        )
    return path


def _beside(folder: Path, name: str | Path) -> Path:
    path = folder / os.path.expanduser(name)  # noqa: PTH111 (Path's raises on a name like ~$a.csv)
    return relative(path.resolve(), Path()) if ".." in path.parts else path


def _metrics(wanted: list[str] | None, task: Task) -> list[str]:
    for name in wanted or ():
        if METRICS[name].task != task and METRICS[name].reads != "instance_scores":
            cause = "has no `target`" if task == "classification" else "has a numeric target"
            raise ConfigError(
                f"metrics: '{name}' is for {METRICS[name].task}, but the data {cause}. "
                f"Choose from {', '.join(metrics_of(task))}."
            )
    default = ["accuracy"] if task == "classification" else metrics_of(task)
    return list(dict.fromkeys(wanted or default))


def _methods(listed: Any, task: Task, metric: str) -> Iterator[Contender]:
    if not isinstance(listed, dict | list) or not listed:
        raise ConfigError("methods: expected a mapping from labels to specs, or a list of specs.")
    for spec in listed if isinstance(listed, list) else ():
        if isinstance(spec, dict) and not {"type", "tune", "sweep"} & spec.keys():
            raise ConfigError("methods: a spec needs a `type`; to give labels, drop the dashes.")
    pairs = listed.items() if isinstance(listed, dict) else [(label_of(s), s) for s in listed]
    for label, spec in pairs:
        label, where = str(label), f"methods.{label}"
        if isinstance(spec, type):
            raise ConfigError(f"{where}: give an instance, as in {spec.__name__}(), not the class.")
        for choice, filled in expand(spec, "sweep", where):
            settings = [(str(path[-1]) if path else "", value) for path, value in choice.items()]
            words = [
                label,
                *(f"{key}={flow(_plain(value))}".lstrip("=") for key, value in settings),
            ]
            written = {"object": filled} if hasattr(filled, "fit") else as_mapping(filled, where)
            record = MethodRecord(label=" ".join(words), spec=_plain(written))
            numeric = [at for at, (_, v) in enumerate(settings, 1) if type(v) in (int, float)]
            if numeric:  # the last numeric parameter is the curve's x axis
                key, value = settings[numeric[-1] - 1]
                series = " ".join(word for at, word in enumerate(words) if at != numeric[-1])
                record.curve = CurvePoint(series=series, parameter=key, value=value)
            estimator = build(filled, where, task)
            if (own := estimator.bag_tags().task) != task:
                raise ConfigError(f"{where}: it is for {own}, but the data is for {task}.")
            yield Contender(record, aimed_at(estimator, metric))


def label_of(spec: Any) -> str:
    """A label for a spec that was given none, such as "miccllr(estimator: c45)"."""
    if not isinstance(spec, dict):
        return str(_plain(spec)).removesuffix("()")
    rest = flow({key: value for key, value in _plain(spec).items() if key != "type"})[1:-1]
    return f"{spec.get('type', '')}({rest})".removesuffix("()")


def _plain(value: Any) -> Any:
    """For the record: what YAML can hold, with a description in place of any other object."""
    if isinstance(value, dict):
        return {str(key): _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if hasattr(value, "tolist"):
        return value.tolist()
    if isinstance(value, str | int | float | None):
        return value
    if isinstance(value, Dataset | Path):
        return value.name if isinstance(value, Dataset) else str(value)
    has_address = type(value).__repr__ is object.__repr__
    return type(value).__name__ if has_address else " ".join(repr(value).split())


def _validated(kind: type[T], value: dict[str, Any], where: str, also: tuple[str, ...] = ()) -> T:
    valid = [*kind.__annotations__, *also]
    for key in value:
        if key not in valid:
            raise ConfigError(f"{where}{key}: there is no such key. {suggestion(key, valid)}")
    try:
        return TypeAdapter(kind).validate_python(value)
    except ValidationError as error:
        problem = error.errors()[0]
        if not problem["loc"]:
            raise ConfigError(f"{where.rstrip('.')}: {problem['ctx']['error']}") from None
        place = f"{where}{problem['loc'][0]}"
        if problem["type"] == "missing":
            raise ConfigError(f"{place}: this key is required.") from None
        wanted = problem["msg"].replace("Input should", "it should").removeprefix("Value error, ")
        stop = "" if wanted.endswith((".", "?")) else "."
        raise ConfigError(f"{place} cannot be {problem['input']!r}: {wanted}{stop}") from None


def _refuse_twins(names: Iterable[str], where: str, cure: str) -> None:
    for name, count in Counter(names).items():
        if count > 1:
            raise ConfigError(f"{where}: {count} entries are called '{name}'; {cure}.")
