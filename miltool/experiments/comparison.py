"""The experiment that `compare` stands for, from its arguments in any of their forms."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from miltool.core.errors import DataError, flag
from miltool.core.grids import plain
from miltool.core.tasks import TASKS, Task
from miltool.datasets.loading import as_dataset, is_readable
from miltool.datasets.options import NONE
from miltool.datasets.pairs import is_pair
from miltool.experiments.config import (
    CrossValidation,
    Experiment,
    chosen_metrics,
    contenders,
    folder_name,
)
from miltool.experiments.runner import Plan, make_plan
from miltool.experiments.sources import Source, located, name_of, named_briefly, task_of
from miltool.experiments.validation import validated
from miltool.specs.building import implied_task, make_method
from miltool.specs.registry import METHODS
from miltool.specs.yaml_reading import read_spec, read_yaml

_USUAL = ("auto", "mind", "set_kernel", "statistics", "miccllr", "miwrapper")
_FOR_LARGE_BAGS = ("auto", "set_kernel", "statistics", "miccllr", "milr")


class _RepeatedByDefault(CrossValidation, frozen=True):
    """The cross-validation of `compare` where no `repeats` are given. A config's default is 1.

    As a default of the class, the 3 is not reported as unused where a test set fixes the split.
    """

    repeats: int = 3


def plan_comparison(
    name: str,
    data: Any,
    methods: Any,
    cv: dict[str, Any],
    metrics: Sequence[str],
    select: Any,
    test: Any,
    reading: dict[str, Any],
) -> Plan:
    """Without `methods` or `metrics`, the data decides."""
    specs = [] if methods is None else _specs(methods)
    of_metrics = (task for task in TASKS.values() if metrics and metrics[0] in task.metrics)
    hint = implied_task(specs.values() if isinstance(specs, dict) else specs) or next(
        of_metrics, None
    )
    sources = _sources(data, test, reading, hint)
    task = task_of(sources)
    shown = chosen_metrics(metrics or task.shown_by_compare, task)
    specs = _serving(task, _USUAL) if methods is None else specs
    select = read_yaml(select.encode()) if isinstance(select, str) else select
    chosen = contenders(specs, task, shown[0], select)
    folds = validated(CrossValidation, plain(cv), "")
    if "repeats" not in cv:
        folds = _RepeatedByDefault(**plain(cv))
    experiment = Experiment(folder_name(name), sources, chosen, folds, task, shown, specs)
    plan = make_plan(replace(experiment, select=select, names_metrics=bool(metrics)))
    # The config that repeats this comparison must state the repeats, but only if folds are drawn.
    is_fixed = all(problem.record.held_out or problem.data.folds for problem in plan.problems)
    used = {} if is_fixed else folds.model_dump(exclude_unset=True) | {"repeats": folds.repeats}
    plan = plan.with_settings(cv=CrossValidation(**used))
    if methods is not None or not any(problem.data.bags.is_large for problem in plan.problems):
        return plan
    able = [
        n for n in _serving(task, _FOR_LARGE_BAGS) if make_method(n, task.name).bag_tags().streams
    ]
    note = (
        f"The bags are large, so only methods that stream them are compared: {', '.join(able)}. "
        f"For others, sample the bags with {flag('max_instances')}."
    )
    chosen = contenders(able, task, shown[0], select)
    return plan.with_settings(methods=chosen, specs=able, notes=(note,))


def _serving(task: Task, names: Sequence[str]) -> list[str]:
    return [name for name in names if task.name in METHODS[name].classes]


def _specs(methods: Any) -> list[Any] | dict[Any, Any]:
    def read(spec: Any) -> Any:
        return read_spec(spec) if isinstance(spec, str) else spec

    if isinstance(methods, Mapping) and "type" not in methods:
        return {label: read(spec) for label, spec in methods.items()}
    return [read(spec) for spec in (methods if isinstance(methods, list | tuple) else [methods])]


def _sources(data: Any, test: Any, reading: dict[str, Any], task: Task | None) -> list[Source]:
    is_many = isinstance(data, list | tuple) and not is_pair(data)
    given = list(data.values() if isinstance(data, Mapping) else data if is_many else [data])
    if not given:
        raise DataError("there is no data set to compare the methods on.")
    own = [name_of(one) for one in given]
    names = [f"{n} {own[: at + 1].count(n)}" if own.count(n) > 1 else n for at, n in enumerate(own)]
    sources = []
    for name, one in zip(data if isinstance(data, Mapping) else names, given, strict=True):
        options = dict(reading)
        if not is_readable(one):
            positive = {"positive": options.pop("positive", None)} if is_pair(one) else {}
            waiver = {"group": NONE} if options.get("group") == NONE else {}
            one = as_dataset(one, positive | waiver, task)
        sources += located(Source(str(name), one, options, test), Path())
    return named_briefly(sources)
