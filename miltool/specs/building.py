"""Builds estimators from specs, and checks every name and value on the way."""

import inspect
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from numbers import Real
from pkgutil import resolve_name
from typing import Any, get_args, get_origin

from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin, clone

from miltool.core.bags import Bags
from miltool.core.contract.calibration import SelfCalibrating, uncalibrated
from miltool.core.contract.predictor import BagPredictor, Method
from miltool.core.errors import ConfigError, suggestion, warn
from miltool.core.grids import expand, plain, setting_of
from miltool.core.identity import library_of
from miltool.core.params import annotations, check_params
from miltool.core.tasks import REGRESSION, TASKS, Task, task_of_estimator
from miltool.learners.interface import Learner, with_cost
from miltool.methods.compose.members import as_method
from miltool.methods.neural.own import is_module, method_around
from miltool.specs.plugins import load_installed
from miltool.specs.registry import LEARNERS, METHODS, WRAPPERS, Entry, nearest_name
from miltool.specs.yaml_reading import read_spec

# Results must repeat, and a model file cannot hold the search tree of nearest neighbours.
_SKLEARN_DEFAULTS = {"random_state": 0, "algorithm": "brute"}
_OBJECT = "object"  # the key under which a mapping holds an estimator that has no spec


def make_method(spec: Any, task: str = "classification") -> Any:
    """The unfitted estimator for a spec: a name, YAML text, or the mapping that it stands for.

    `task` is "classification", "regression" or "survival". An estimator may stand for a spec at any
    depth, and so may the class of a `torch.nn.Module`.

    >>> make_method("{type: miccllr, estimator: c45}")
    MICCLLR(estimator=C45())
    """
    if task not in TASKS:
        raise ConfigError(f"task cannot be {task!r}. {suggestion(task, TASKS)}")
    return build(
        read_spec(spec) if isinstance(spec, str) else spec,
        "method",
        task_of_estimator(spec) or TASKS[task],
    )


def build(spec: Any, where: str, task: Task) -> Any:
    """A bag method from a spec or any estimator. `where` is the spec's key path, for messages."""
    if expand(spec, "sweep", where)[0][0]:
        raise ConfigError(
            f"{where}: a sweep makes several methods, which only an experiment can hold; "
            "give one value, or use tune."
        )
    load_installed()
    builder, outer = _Builder(task), {}
    if isinstance(spec, dict):
        spec = dict(spec)
        # One curve and one cutoff are fitted around the tuning, unless the curve is itself tuned.
        keys = {"tuning", "cutoff", *["calibrate"] * (not isinstance(spec.get("calibrate"), dict))}
        outer = {
            key: spec.pop(key) for key in keys - _own_parameters(spec, task.name) if key in spec
        }
    grid = expand(spec, "tune", where)
    method, *_ = candidates = [builder.method(candidate, where) for _, candidate in grid]
    if grid[0][0]:
        fixed = {"candidates": candidates, "settings": [setting_of(choice) for choice, _ in grid]}
        options = outer.get("tuning") or {}
        method = builder.construct(builder.wrapper("tune"), options, f"{where}.tuning", fixed)
    elif outer.get("tuning") is not None:
        raise ConfigError(f"{where}.tuning: nothing is tuned; write C: {{tune: [1, 10]}}.")
    return builder.adjusted(method, outer, where)


def build_for_data(spec: Any, where: str, task: Task) -> Any:
    """As `build`, where the data has fixed the task."""
    if (own := (method := build(spec, where, task))._task) is not task:
        raise ConfigError(f"{where}: it is for {own.name}, but the data is for {task.name}.")
    return method


def with_selection(spec: Any, select: Any) -> Any:
    """The spec with this `select`, unless it has its own, which may be null."""
    if select is None:
        return spec
    if not isinstance(spec, str | dict):
        return {_OBJECT: spec, "select": select}
    spec = as_mapping(spec, "")
    for marker in ("tune", "sweep"):
        if isinstance(spec.get(marker), list):
            return spec | {marker: [with_selection(one, select) for one in spec[marker]]}
    return spec | {"select": spec.get("select", select)}


def implied_task(specs: Iterable[Any]) -> Task | None:
    """Bare labels do not always say whether they are classes; estimators do."""
    tasks = {task_of_estimator(spec) for spec in specs}
    return next((task for task in reversed(TASKS.values()) if task in tasks), None)


def aimed_at(method: Any, metric: str) -> Any:
    """A copy in which each `objective` that was left open is this metric, where it can be."""
    method = clone(method)
    for part in method._with_nested():
        hint = annotations(part.__class__).get("objective")
        is_published = isinstance(part, SelfCalibrating) and not part._calibrates
        if metric in _mentioned(hint) and part.objective is None and not is_published:
            part.objective = metric
    return method


def as_mapping(spec: Any, where: str) -> dict[str, Any]:
    """A spec in its long form."""
    if isinstance(spec, str):
        return {"type": spec}
    if isinstance(spec, type):
        raise ConfigError(f"{where}: give an instance, as in {spec.__name__}(), not the class.")
    if is_module(type(spec)):
        raise ConfigError(
            f"{where}: give the class {type(spec).__name__}, as each fit makes its own."
        )
    if not isinstance(spec, dict):
        raise ConfigError(f"{where}: expected a name, or a mapping such as {{type: minb}}.")
    return dict(spec)


def as_written(spec: Any, where: str) -> dict[str, Any]:
    """For the record: a spec in its long form, or an object's description."""
    return plain(as_mapping(spec, where) if isinstance(spec, str | dict) else {_OBJECT: spec})


def warn_of_plain_learner(spec: dict[str, Any], bags: Bags) -> None:
    name = spec.get("type")
    if isinstance(name, str) and name not in METHODS and bags.sizes.max() > 1:
        warn(f"{name} is a single-instance learner, so it sees only each bag's mean.")


def default_parameters(kind: Any) -> dict[str, Any]:
    defaults = {
        name: one.default
        for name, one in inspect.signature(kind).parameters.items()
        if one.kind not in (one.VAR_POSITIONAL, one.VAR_KEYWORD)
    }
    if kind.__module__.startswith("sklearn."):
        defaults |= {name: value for name, value in _SKLEARN_DEFAULTS.items() if name in defaults}
    return defaults


@dataclass
class _Builder:
    task: Task

    def method(self, spec: Any, where: str) -> Any:
        if is_module(spec):
            return method_around(spec, self.task.name)()
        if isinstance(spec, Method) and not isinstance(spec, type):
            return as_method(spec, self.task)
        if isinstance(spec, dict) and spec.keys() == {_OBJECT, "select"}:
            return self.selected(self.method(spec[_OBJECT], where), spec["select"], where)
        entry, parameters = _parts(spec, where, {**LEARNERS, **METHODS})
        kind = self._load(entry, where)
        own = _spec_parameters(kind)
        keys = ("select", "max_bag_size", "calibrate", "cutoff")
        outer = {key: parameters.pop(key) for key in keys if key in parameters and key not in own}
        method = self.construct(kind, parameters, where)
        if METHODS.get(entry.name) is not entry:
            method = METHODS["statistics"].load(self.task.name)(method, ("mean",))
        method = self.selected(as_method(method, self.task), outer.get("select"), where)
        if outer.get("max_bag_size") is not None:
            limit, fixed = {"max_instances": outer["max_bag_size"]}, {"estimator": method}
            method = self.construct(self.wrapper("max_bag_size"), limit, where, fixed)
        return self.adjusted(method, outer, where)

    def learner(self, spec: Any, where: str) -> Any:
        if isinstance(spec, Learner) and not isinstance(spec, type):
            return spec
        name = as_mapping(spec, where).get("type")
        if isinstance(name, str) and name in METHODS.keys() - LEARNERS.keys():
            raise ConfigError(
                f"{where}: '{name}' works on bags, but a single-instance learner is needed here, "
                "such as c45 or svm."
            )
        entry, parameters = _parts(spec, where, LEARNERS)
        kind = self._load(entry, where)
        select = None if "select" in default_parameters(kind) else parameters.pop("select", None)
        learner = self.construct(kind, parameters, where)
        if select is None:
            return learner
        return self.wrapper("select in a learner")(self._selector(select, where), learner)

    def wrapper(self, key: str) -> Any:
        if self.task.name not in WRAPPERS[key].classes:
            raise ConfigError(f"{key} is only for {WRAPPERS[key].tasks}.")
        return WRAPPERS[key].load(self.task.name)

    def adjusted(self, method: Any, keys: dict[str, Any], where: str) -> Any:
        """With the probabilities and the threshold that a spec's keys ask for."""
        if not isinstance(wanted := keys.get("calibrate"), bool | None):
            raise ConfigError(f"{where}.calibrate cannot be {wanted!r}: write true or false.")
        if wanted is not None:
            if any(isinstance(p, SelfCalibrating) and p.objective for p in method._with_nested()):
                raise ConfigError(f"{where}: with an objective it calibrates; drop `calibrate`.")
            method = uncalibrated(method)
        method = self.wrapper("calibrate")(method) if wanted else method
        if keys.get("cutoff") is None:
            return method
        if expand(keys["cutoff"], "tune", where)[0][0]:
            raise ConfigError(f"{where}.cutoff: it is your aim, so it cannot be tuned; sweep it.")
        kind, fixed = self.wrapper("cutoff"), {"estimator": method}
        return self.construct(kind, keys["cutoff"], f"{where}.cutoff", fixed)

    def selected(self, method: Any, select: Any, where: str) -> Any:
        if select is None:
            return method
        return self.wrapper("select")(self._selector(select, where), method)

    def construct(
        self, kind: Any, parameters: Any, where: str, fixed: dict[str, Any] | None = None
    ) -> Any:
        arguments = default_parameters(kind) | (fixed or {})
        valid = [name for name in arguments if name not in (fixed or {})]
        if not isinstance(parameters, dict):
            raise ConfigError(f"{where}: expected a mapping with keys from: {', '.join(valid)}.")
        for name, value in parameters.items():
            if name not in valid:
                nearest = suggestion(name, [*valid, "select"])
                if name == "max_instances":
                    nearest = "To sample each bag, give the method max_bag_size."
                raise ConfigError(f"{where}.{name}: there is no such parameter. {nearest}")
            hint = _hint(kind, name, value)
            arguments[name] = self._argument(hint, value, f"{where}.{name}")
        for name, value in arguments.items():
            if value is inspect.Parameter.empty:
                raise ConfigError(f"{where}.{name}: this parameter is required.")
        try:
            estimator = kind(**arguments)
            _validate(estimator)
            has_cost = _is_logistic(kind) and isinstance(arguments.get("C"), Real)
            if has_cost and arguments.get("alpha") == 1:
                with_cost(estimator.set_params(C=default_parameters(kind)["C"]), arguments["C"])
        except (ValueError, TypeError) as error:
            has_list = any(isinstance(value, list) for value in parameters.values())
            cure = " To try several values, write {tune: [...]} or {sweep: [...]}." * has_list
            if "None" in [value for value in parameters.values() if isinstance(value, str)]:
                cure = " In YAML, None is written null."
            raise ConfigError(f"{where}: {error}{cure}") from None
        return estimator

    def _load(self, entry: Entry, where: str) -> Any:
        if self.task.name in entry.classes:
            return entry.load(self.task.name)
        table = METHODS if METHODS.get(entry.name) is entry else LEARNERS
        able = ", ".join(name for name, other in table.items() if self.task.name in other.classes)
        first, *others = entry.classes
        own = entry.tasks if others else f"{first}, which takes {TASKS[first].asked_by()}"
        raise ConfigError(
            f"{where}: '{entry.name}' is only for {own}. For {self.task.name}, use {able}."
        )

    def _check_inner_cutoff(self, member: Any, is_method: bool, where: str) -> None:
        if not isinstance(member, dict) or "cutoff" not in member:
            return
        if "cutoff" not in _own_parameters(member, self.task.name):
            problem = f"{where}: a cutoff here does not set the threshold of the method around it"
            if not is_method:
                raise ConfigError(f"{problem}; move it to the outermost spec.")
            warn(f"{problem}; for that, move it to the outermost spec.")

    def _selector(self, parameters: Any, where: str) -> Any:
        kind = resolve_name("miltool.selection.mrmr:MRMR")
        builder = self if self.task.has_classes else _Builder(REGRESSION)  # see `for_selection`
        return builder.construct(kind, parameters, f"{where}.select")

    def _argument(self, hint: Any, value: Any, where: str) -> Any:
        """The constructor's annotation tells whether a value is a spec, or a list of them."""
        if hint is Any and isinstance(value, dict):  # class_weight, whose keys YAML left as text
            return {int(key) if str(key).isdecimal() else key: item for key, item in value.items()}
        kinds = [kind for kind in _mentioned(hint) if isinstance(kind, type)]
        if isinstance(value, list) and tuple in kinds and not {Sequence, list} & {*kinds}:
            return tuple(value)  # YAML has only lists
        is_method = any(kind is Method or BagPredictor in kind.__mro__ for kind in kinds)
        if value is None or not (
            is_method or {Learner, ClassifierMixin, RegressorMixin} & {*kinds}
        ):
            return value
        builder = self.method if is_method else self.learner
        for member in value if isinstance(value, list) else [value]:
            self._check_inner_cutoff(member, is_method, where)
        if not {Sequence, list} & {*kinds}:
            return builder(value, where)
        if not isinstance(value, list):
            raise ConfigError(f"{where}: expected a list, such as [first, second].")
        return [builder(item, f"{where}.{position}") for position, item in enumerate(value)]


def _parts(spec: Any, where: str, table: dict[str, Entry]) -> tuple[Entry, dict[str, Any]]:
    parameters = as_mapping(spec, where)
    if "type" not in parameters:
        raise ConfigError(f"{where}: 'type' is missing; add it, as in {{type: minb}}.")
    name = parameters.pop("type")
    if isinstance(name, type):
        raise ConfigError(
            f"{where}: `type` is a name; give {name.__name__} one by miltool.register."
        )
    if not isinstance(name, str) or name not in table:
        raise ConfigError(f"{where}: '{name}' is not a known name. {nearest_name(name, table)}")
    return table[name], parameters


def _own_parameters(spec: Any, task: str) -> set[str]:
    """A user's class may have a parameter named as a key of specs is, and then it is theirs."""
    name = str(spec.get("type"))
    entry = METHODS.get(name) or LEARNERS.get(name)
    return set(_spec_parameters(entry.load(task))) if entry and task in entry.classes else set()


def _hint(kind: Any, name: str, value: Any) -> Any:
    """The annotation. Without one, `estimator` and `learner` hold specs, as the guide promises."""
    hint = annotations(kind).get(name, Any)
    is_nested = hint is Any and re.search(r"(estimator|learner)s?$", name) and name[:2] != "n_"
    first = value[0] if isinstance(value, list) and value else value
    if not (is_nested or BaseEstimator in _mentioned(hint)) or not isinstance(first, str | dict):
        return hint
    chosen = str(as_mapping(first, name).get("type"))
    if chosen not in METHODS.keys() | LEARNERS.keys():
        return hint
    role = Method if chosen in METHODS.keys() - LEARNERS.keys() else Learner
    return list[role] if isinstance(value, list) else role  # type: ignore[valid-type]


def _spec_parameters(kind: Any) -> dict[str, Any]:
    """Leave out our own `calibrate`, as that key goes around a spec's selection and tuning."""
    parameters = default_parameters(kind)
    if issubclass(kind, SelfCalibrating):
        parameters.pop("calibrate", None)
    return parameters


def _is_logistic(kind: Any) -> bool:
    """A config's C must mean the same, and bring no warning, under any scikit-learn."""
    return library_of(kind) == "sklearn" and kind.__name__ == "LogisticRegression"


def _validate(estimator: Any) -> None:
    if isinstance(estimator, BagPredictor):
        estimator._check_settings()
    elif hasattr(estimator, "_parameter_constraints"):
        estimator._validate_params()
    elif hasattr(estimator, "get_params"):
        check_params(estimator)


def _mentioned(hint: Any) -> list[Any]:
    return [
        get_origin(hint) or hint,
        *(kind for part in get_args(hint) for kind in _mentioned(part)),
    ]
