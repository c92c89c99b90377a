"""The experiment that `compare` stands for, from its arguments in any of their forms."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.base import ClassifierMixin, RegressorMixin

from miltool.core.errors import DataError
from miltool.core.inputs import as_bags
from miltool.core.labels import (
    are_measurements,
    bag_labels,
    encode_labels,
    numeric_targets,
    positive_is_first,
)
from miltool.core.metrics import METRICS
from miltool.datasets.dataset import UNLABELLED, Dataset
from miltool.experiments.config import experiment_from, name_of, sources_from
from miltool.experiments.runner import Plan, make_plan
from miltool.specs.building import make_method
from miltool.specs.registry import METHODS
from miltool.specs.yaml_reading import read_spec

_USUAL = ("auto", "mind", "set_kernel", "statistics", "miccllr", "miwrapper")
_FOR_LARGE_BAGS = ("auto", "set_kernel", "statistics", "miccllr", "milr")
_METRICS = ["accuracy", "balanced_accuracy", "auc"]


def plan_comparison(
    data: Any,
    methods: Any,
    cv: dict[str, Any],
    metrics: Any,
    test: Any,
    reading: dict[str, Any],
    config: Path = Path("compare.yaml"),
    name: str = "compare",
    reuse: bool = False,
) -> Plan:
    """Paths are relative to `config`. Without `methods` or `metrics`, the data decides."""
    specs = None if methods is None else _specs(methods)
    metrics = [metrics] if isinstance(metrics, str) else None if metrics is None else list(metrics)
    entries = _entries(data, test, reading, _implied_task(specs or [], metrics or []))
    task = sources_from(entries, config.parent)[0].task
    if metrics is None and task == "classification":
        metrics = _METRICS
    settings = {
        "name": name,
        "datasets": entries,
        **{
            key: value
            for key, value in (("cv", cv or None), ("metrics", metrics))
            if value is not None
        },
        "methods": [n for n in _USUAL if task in METHODS[n].classes] if specs is None else specs,
    }
    # Not a setting, or the config that is left behind would reuse folds for ever.
    plan = make_plan(replace(experiment_from(settings, config), reuse=reuse))
    if specs is not None or not any(problem.data.bags.is_large for problem in plan.problems):
        return plan
    able = [one for one in _FOR_LARGE_BAGS if task in METHODS[one].classes]
    able = [one for one in able if make_method(one, task).bag_tags().streams]
    note = (
        f"The bags are large, so only methods that stream them are compared: {', '.join(able)}. "
        "For others, sample the bags with --max-instances."
    )
    chosen = experiment_from(settings | {"methods": able}, config)
    return replace(plan, experiment=replace(chosen, metrics=plan.experiment.metrics, notes=(note,)))


def _specs(methods: Any) -> list[Any] | dict[Any, Any]:
    def read(spec: Any) -> Any:
        return read_spec(spec) if isinstance(spec, str) else spec

    if isinstance(methods, Mapping) and "type" not in methods:
        return {label: read(spec) for label, spec in methods.items()}
    return [read(spec) for spec in (methods if isinstance(methods, list | tuple) else [methods])]


def _implied_task(specs: list[Any] | dict[Any, Any], metrics: list[str]) -> str | None:
    """Bare labels do not always say whether they are classes; estimators and metrics do."""
    given = list(specs.values() if isinstance(specs, dict) else specs)
    for kind, task in ((RegressorMixin, "regression"), (ClassifierMixin, "classification")):
        if any(isinstance(spec, kind) for spec in given):
            return task
    return next((METRICS[name].task for name in metrics if name in METRICS), None)


def _entries(data: Any, test: Any, reading: dict[str, Any], task: str | None) -> list[Any]:
    if isinstance(data, Mapping):
        names, given = [str(name) for name in data], list(data.values())
    else:
        names, given = (
            [],
            list(data) if isinstance(data, list | tuple) and not _is_pair(data) else [data],
        )
    if not given:
        raise DataError("there is no data set to compare the methods on.")
    entries: list[dict[str, Any]] = []
    for one in given:
        entry = {"path": one, **reading} | ({} if test is None else {"test": test})
        if _is_pair(one):
            entry["path"] = _from_pair(one, task, entry.pop("positive", None))
        elif not isinstance(one, str | Path | Dataset):
            raise DataError(
                "data is a catalogue name, a path, a loaded data set or a pair (bags, labels), not "
                f"{type(one).__name__}. miltool.from_frame loads a data frame."
            )
        if _is_pair(test):
            entry["test"] = _from_pair(test, getattr(entry["path"], "task", task), None)
        entries.append(entry)
    own = [name_of(entry["path"]) for entry in entries]
    for at, (entry, name) in enumerate(zip(entries, own, strict=True)):
        if names or own.count(name) > 1:
            entry["name"] = names[at] if names else f"{name} {own[: at + 1].count(name)}"
    return [entry if len(entry) > 1 else entry["path"] for entry in entries]


def _is_pair(data: Any) -> bool:
    """Bags and their labels, and not two data sets."""
    if not isinstance(data, list | tuple) or len(data) != 2:
        return False
    return not any(
        isinstance(part, str | Path | Dataset) or (isinstance(part, tuple) and len(part) == 2)
        for part in data
    )


def _from_pair(pair: Any, task: str | None, positive: object) -> Dataset:
    bags = as_bags(pair[0])
    labels, ids = bag_labels(pair[1], bags), tuple(map(str, range(len(bags))))
    are_targets = are_measurements(labels) or (labels.dtype.kind == "f" and len(set(labels)) > 2)
    if task == "regression" or (task is None and are_targets and positive is None):
        if positive is not None:
            raise DataError("`positive` names a class, but this is a regression.")
        unlabelled = np.full(len(bags), UNLABELLED)
        return Dataset("data", bags, ids, (), unlabelled, targets=numeric_targets(labels))
    classes, codes = encode_labels(labels)
    if positive_is_first(classes, positive, bags.positive):
        classes, codes = classes[::-1], 1 - codes
    return Dataset("data", bags, ids, tuple(map(str, classes)), codes)
