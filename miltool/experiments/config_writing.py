"""Writes an experiment that came from arguments as a config that repeats it."""

import warnings
from contextlib import suppress
from pathlib import Path
from typing import Any

import yaml

from miltool.core.errors import MiltoolError
from miltool.core.grids import children, is_estimator, plain
from miltool.core.identity import is_plain
from miltool.datasets.options import PATH_OPTIONS
from miltool.experiments.config import Experiment, Source, contenders, label_of, name_of
from miltool.experiments.config_file import relative
from miltool.methods.neural.own import is_module
from miltool.specs.building import default_parameters, make_method
from miltool.specs.registry import LEARNERS, METHODS
from miltool.specs.yaml_reading import read_yaml


class Recipe:
    """With data in memory or a method that has no name it is a mere record, and not `is_config`."""

    def __init__(self, experiment: Experiment, file: str) -> None:
        self.file = file
        specs = _written_specs(experiment)
        places = [one for source in experiment.sources for one in (source.location, source.test)]
        self.is_config = specs is not None and all(
            isinstance(one, str | Path | None) for one in places
        )
        self._experiment, self._specs, self._start = experiment, specs, Path.cwd()

    def text(self, folder: Path) -> str:
        """With its paths as seen from this folder."""
        experiment = self._experiment
        settings = {
            "name": experiment.name,
            "datasets": [self._entry(source, folder) for source in experiment.sources],
            "cv": experiment.cv.model_dump(exclude_unset=True),
            "metrics": experiment.metrics,
            "methods": self._specs or experiment.specs,
            "published": self._place(experiment.published, folder),
            "quote": experiment.quoted,
        }
        return _yaml({key: value for key, value in settings.items() if value})

    def _entry(self, source: Source, folder: Path) -> Any:
        entry = {"path": self._place(source.location, folder), **source.reading}
        for key in entry.keys() & {*PATH_OPTIONS}:
            entry[key] = entry[key] and self._place(Path(entry[key]), folder)
        if source.test is not None:
            entry["test"] = self._place(source.test, folder)
        if source.name != name_of(source.location):
            entry["name"] = source.name
        return entry if len(entry) > 1 else entry["path"]

    def _place(self, place: Any, folder: Path) -> str | None:
        if isinstance(place, Path):
            return relative(self._start / place, folder).as_posix()
        return place if isinstance(place, str | None) else name_of(place)


def _written_specs(experiment: Experiment) -> Any:
    """The methods as YAML can hold them; None unless those build the very same estimators."""
    given = experiment.specs
    specs = _as_spec(given)
    if is_plain(given) and specs == plain(given):
        return specs
    if isinstance(given, list):
        specs = dict(zip(map(label_of, given), specs, strict=True))
    with suppress(MiltoolError), warnings.catch_warnings(action="ignore"):
        again = contenders(read_yaml(_yaml(specs)), experiment.task, experiment.metrics[0])
        if [one.key for one in again] == [one.key for one in experiment.methods]:
            return specs
    return None


def _as_spec(value: Any) -> Any:
    value = make_method(value) if is_module(value) else value
    parts = {key: _as_spec(child) for key, child in children(value)}
    if not is_estimator(value):
        return parts if isinstance(value, dict) else list(parts.values()) or plain(value)
    kind = type(value)
    entries = [*METHODS.values(), *LEARNERS.values()]
    names = [entry.name for entry in entries if entry.holds(kind)]
    usual = plain(default_parameters(kind))
    changed = {key: part for key, part in parts.items() if part != usual.get(key)}
    return {"type": names[0], **changed} if names else plain(value)


def _yaml(settings: Any) -> str:
    return yaml.safe_dump(
        plain(settings), sort_keys=False, default_flow_style=None, allow_unicode=True
    )
