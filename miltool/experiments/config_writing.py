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
from miltool.experiments.config import Experiment, contenders, label_of
from miltool.experiments.config_file import relative
from miltool.experiments.sources import Source, name_of
from miltool.methods.neural.own import is_module
from miltool.specs.building import make_method
from miltool.specs.parameters import default_parameters
from miltool.specs.registry import LEARNERS, METHODS
from miltool.specs.yaml_reading import read_yaml


class Recipe:
    """With data in memory or a method that has no name it is a mere record, and not `is_config`.

    It keeps no data and no estimator, as the results hold on to it.
    """

    def __init__(self, experiment: Experiment, file: str) -> None:
        specs = _written_specs(experiment)
        places = [one for source in experiment.sources for one in (source.location, source.test)]
        are_files = all(isinstance(one, str | Path | None) for one in places)
        self.file, self.is_config = file, specs is not None and are_files
        self.inputs = experiment.inputs
        wholes = {id(one.part_of or one): one.part_of or one for one in experiment.sources}
        self._settings = {
            "name": experiment.name,
            "datasets": [_entry(one) for one in wholes.values()],
            "cv": experiment.cv.model_dump(exclude_unset=True),
            "metrics": experiment.metrics,
            "select": experiment.select,
            "methods": plain(specs or experiment.specs),
            "published": _place(experiment.published),
            "quote": experiment.quoted,
        }

    def text(self, folder: Path) -> str:
        """With its paths as seen from this folder."""
        return _yaml(_seen_from(folder, {key: one for key, one in self._settings.items() if one}))


def _entry(source: Source) -> Any:
    entry = {"path": _place(source.location), **source.reading}
    for key in entry.keys() & {*PATH_OPTIONS}:
        entry[key] = entry[key] and _place(Path(entry[key]))
    if source.test is not None:
        entry["test"] = _place(source.test)
    if source.name != name_of(source.location):
        entry["name"] = source.name
    return entry if len(entry) > 1 else entry["path"]


def _place(place: Any) -> Path | str | None:
    if isinstance(place, Path):
        return place.absolute()
    return place if isinstance(place, str | None) else name_of(place)


def _seen_from(folder: Path, value: Any) -> Any:
    if isinstance(value, Path):
        return relative(value, folder).as_posix()
    parts = {key: _seen_from(folder, child) for key, child in children(value)}
    return parts if isinstance(value, dict) else list(parts.values()) or value


def _written_specs(experiment: Experiment) -> Any:
    """The methods as YAML can hold them; None unless those build the very same estimators."""
    given = experiment.specs
    specs = _as_spec(given)
    if is_plain(given) and not _holds_estimator(given):
        return specs
    if isinstance(given, list):
        specs = dict(zip(map(label_of, given), specs, strict=True))
    with suppress(MiltoolError), warnings.catch_warnings(action="ignore"):
        again = contenders(
            read_yaml(_yaml(specs)), experiment.task, experiment.metrics[0], experiment.select
        )
        if [one.key for one in again] == [one.key for one in experiment.methods]:
            return specs
    return None


def _holds_estimator(value: Any) -> bool:
    return is_estimator(value) or any(_holds_estimator(child) for _, child in children(value))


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
