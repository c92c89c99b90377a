"""The data sets of an experiment: where each lies, and how it is to be read."""

import dataclasses
import os
import re
from pathlib import Path
from typing import Annotated, Any

import pandas as pd
from pydantic import BaseModel, Field, InstanceOf

from miltool.core.errors import ConfigError, MiltoolError, suggestion
from miltool.core.resources import check_nameable
from miltool.core.tasks import Task
from miltool.datasets.catalogue import CATALOGUE, LISTED
from miltool.datasets.dataset import Dataset
from miltool.datasets.loading import is_readable, refuse_options
from miltool.datasets.options import (
    OPTION_KINDS,
    OPTION_NAMES,
    PATH_OPTIONS,
    REPEATABLE,
    Names,
    as_repeated,
    read_options,
)
from miltool.experiments.config_file import relative
from miltool.experiments.outcomes import by_outcome
from miltool.experiments.validation import refuse_twins, validated

Text = Annotated[str, Field(min_length=1)]
Location = Text | InstanceOf[Path] | InstanceOf[Dataset] | InstanceOf[pd.DataFrame]


class _SourceKeys(BaseModel):
    """A data set's keys but for its reading options."""

    path: Location | None = None
    name: Text | None = None
    test: Location | None = None


@dataclasses.dataclass(frozen=True)
class Source:
    """A data set of an experiment: a name, a path, a frame or loaded bags, and how to read it.

    If it is one of several `outcomes`, it is `part_of` the source that names them all.
    """

    name: str
    location: Any
    reading: dict[str, Any]
    test: Any = None
    outcomes: Names = ()
    part_of: "Source | None" = None

    @property
    def task(self) -> Task:
        if isinstance(self.location, Dataset):
            return self.location._task
        return read_options(self.reading).roles.task


def task_of(sources: list[Source]) -> Task:
    refuse_twins((source.name for source in sources), "datasets", "give each its own `name`")
    if len(tasks := {source.task: source.name for source in sources}) > 1:
        kinds = " and ".join(f"'{name}' is for {task.name}" for task, name in tasks.items())
        raise ConfigError(f"datasets: {kinds}; give each kind an experiment of its own.")
    return sources[0].task


def name_of(location: Any) -> str:
    if isinstance(location, str | Path):
        stem = Path(re.sub(r"\.(gz|bz2|xz|zip)$", "", str(location))).stem
        return re.sub("[\ud800-\udfff]", "?", stem)  # bytes that the locale cannot read
    return location.name if isinstance(location, Dataset) else "data"


def sources_of(entry: Any, shared: dict[str, Any], folder: Path, where: str) -> list[Source]:
    reading = shared | (entry if isinstance(entry, dict) else {"path": entry})
    keys = tuple(_SourceKeys.model_fields)
    own = validated(
        _SourceKeys, {key: reading.pop(key) for key in keys if key in reading}, f"{where}."
    )
    if (path := own.name if own.path is None else own.path) is None:
        raise ConfigError(f"{where}: 'path' is missing; give a file or a catalogue name.")
    try:
        return located(Source(own.name or name_of(path), path, reading, own.test), folder, keys)
    except MiltoolError as error:
        raise ConfigError(f"{where}: {error}") from None


def located(source: Source, folder: Path, other_keys: tuple[str, ...] = ()) -> list[Source]:
    """One for each outcome, with its options checked and its files found from this folder."""
    reading = dict(source.reading)
    for key, value in reading.items():
        if key in PATH_OPTIONS and isinstance(value, str | Path):
            reading[key] = str(_beside(folder, value))
        elif key in REPEATABLE:
            reading[key] = as_repeated(key, value)
    for own in by_outcome(None, reading).values():  # before any file is looked for
        _validated_options(own, other_keys)
    if isinstance(source.location, Dataset) and not is_readable(source.test):
        refuse_options(reading)
    whole = Source(
        source.name, _found(source.location, folder), reading, _found(source.test, folder)
    )
    sources, readings = [], by_outcome(whole.location, reading)
    for outcome, own in readings.items():
        one = dataclasses.replace(whole, reading=_validated_options(own))
        if outcome is not None:
            name = f"{whole.name}, {outcome}"
            one = dataclasses.replace(one, name=name, outcomes=(*readings,), part_of=whole)
        sources.append(one)
    return sources


def named_briefly(sources: list[Source]) -> list[Source]:
    """The outcomes of an experiment's only file go by their own names."""
    if len(sources) != len(sources[0].outcomes):
        return sources
    pairs = zip(sources, sources[0].outcomes, strict=True)
    return [dataclasses.replace(source, name=str(outcome)) for source, outcome in pairs]


def _validated_options(reading: dict[str, Any], other_keys: tuple[str, ...] = ()) -> dict[str, Any]:
    checked: dict[str, Any] = {}
    for kind in OPTION_KINDS:
        others = {*OPTION_NAMES} - {*kind.__annotations__}
        own = {key: one for key, one in reading.items() if key not in others}
        checked |= vars(validated(kind, own, "", (*OPTION_NAMES, *other_keys)))
    return {key: checked[key] for key in reading}


def _found(given: Any, folder: Path) -> Any:
    if not isinstance(given, str | Path) or given in CATALOGUE:
        return given
    if not (path := _beside(folder, given)).exists():
        near = "" if path.suffix else f" {suggestion(given, LISTED)}"
        raise ConfigError(f"{path} is neither a file nor in the catalogue.{near}")
    return path


def _beside(folder: Path, name: str | Path) -> Path:
    check_nameable(name)
    path = folder / os.path.expanduser(name)  # noqa: PTH111 (Path's raises on a name like ~$a.csv)
    return relative(path.resolve(), Path()) if ".." in path.parts else path
