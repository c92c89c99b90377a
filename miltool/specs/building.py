"""Builds unfitted estimators from specs, and checks every name and value on the way.

A *spec* is a method as YAML writes it: a name, or a mapping like {type: miccllr, estimator: c45}. A
*method* is fitted on bags, and a *learner* on single rows, inside a method. `Method` and `Learner`
are the types of those two. The keys `select`, `max_bag_size`, `calibrate` and `cutoff`, and any
value {tune: [...]}, put a *wrapper* around the method. Throughout, `where` is the path of keys to
the spec, with which each message begins.

A value {sweep: [...]} stands for several methods, one for each item. The key `tuning` has the
parameters of the tuning wrapper. `METHODS`, `LEARNERS` and `WRAPPERS` map names to registry
entries, each of which has its `classes` by task, and imports one by `load`. An estimator object may
stand for a spec, or under `OBJECT_KEY` in place of `type`. `constructor_keys` gives the keys that a
spec's class takes itself, and for which no wrapper is added.

A method's `objective` is the metric that its decision threshold is set for, and a `cutoff` sets
that threshold by an aim of the user's. A `SelfCalibrating` method calibrates its own scores, and
`uncalibrated` clones a method with that switched off.
"""

import inspect
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Any

from sklearn.base import ClassifierMixin, RegressorMixin, clone

from miltool.core.bags import Bags
from miltool.core.contract.calibration import SelfCalibrating, uncalibrated
from miltool.core.contract.predictor import BagPredictor, Method
from miltool.core.errors import ConfigError, did_you_mean, warn
from miltool.core.identity import library_of
from miltool.core.param_grids import expand_grid, format_choice
from miltool.core.params import check_params, init_annotations
from miltool.core.tasks import REGRESSION, TASKS, Task, task_of_estimator
from miltool.learners.fitting import Learner, set_logistic_c
from miltool.methods.compose.members import as_method
from miltool.methods.neural.user_module import is_torch_module, make_estimator_class
from miltool.specs.mappings import OBJECT_KEY, as_mapping
from miltool.specs.parameters import constructor_keys, default_parameters, parameter_type, types_in
from miltool.specs.plugins import load_installed_plugins
from miltool.specs.registry import LEARNERS, METHODS, WRAPPERS, RegistryEntry, nearest_name
from miltool.specs.yaml_reading import read_spec


def make_method(spec: Any, task: str = "classification") -> Any:
    """Build an unfitted estimator from a method's name or settings.

    Parameters
    ----------
    spec : str, dict, estimator or subclass of torch.nn.Module
        The specification of the method. It is a name that `miltool methods` lists, a dict of
        settings such as {"type": "minb", "bins": 5}, or the same settings as YAML text. An
        estimator or a PyTorch module class is also accepted, either as the whole specification or
        nested at any depth within the settings.
    task : {"classification", "regression", "survival"}, default="classification"
        The task to build the estimator for. One name can have a different class for each task. If
        `spec` is an estimator, the estimator's own task is used instead.

    Returns
    -------
    estimator : BagClassifier, BagRegressor or BagSurvival
        The unfitted estimator, whose parameters have been checked.

    Examples
    --------
    >>> import miltool
    >>> miltool.make_method("{type: miccllr, estimator: c45}")
    MICCLLR(estimator=C45())
    >>> miltool.make_method("mind", task="regression")
    MInDRegressor()
    """
    if task not in TASKS:
        raise ConfigError(f"task cannot be {task!r}. {did_you_mean(task, TASKS)}")
    return _build(read_spec(spec), "method", task_of_estimator(spec) or TASKS[task])


def build_for_task(spec: Any, where: str, task: Task) -> Any:
    """Return the method for a parsed spec or an estimator; raise if it is for another task."""
    method = _build(spec, where, task)
    if method.task_type is not task:
        method_task = method.task_type.name
        raise ConfigError(f"{where}: it is for {method_task}, but the data is for {task.name}.")
    return method


def implied_task(specs: Iterable[Any]) -> Task | None:
    """Return the task of the estimators among the specs, or None if there are only names.

    Labels alone do not always say whether they are classes or targets. Where the estimators
    disagree, survival comes before regression, and regression before classification.
    """
    tasks = {task_of_estimator(spec) for spec in specs}
    return next((task for task in reversed(TASKS.values()) if task in tasks), None)


def with_objective(method: Any, metric: str) -> Any:
    """Return a copy of the method with this metric as each `objective` that was left at None.

    Nested estimators are included. An estimator is skipped if it does not accept the metric, or if
    its own calibration is switched off. `types_in` lists an annotation's types and `Literal`
    values.
    """
    method = clone(method)
    for estimator in method.all_estimators():
        accepts_metric = metric in types_in(init_annotations(estimator.__class__).get("objective"))
        is_uncalibrated = isinstance(estimator, SelfCalibrating) and not estimator.will_calibrate
        if accepts_metric and estimator.objective is None and not is_uncalibrated:
            estimator.objective = metric
    return method


def warn_if_instance_learner(spec: dict[str, Any], bags: Bags) -> None:
    """Warn if the spec names a single-instance learner, though some bag has several instances."""
    name = spec.get("type")
    if isinstance(name, str) and name not in METHODS and bags.sizes.max() > 1:
        warn(f"{name} is a single-instance learner, so it sees only each bag's mean.")


def _build(spec: Any, where: str, task: Task) -> Any:
    """Return the method for an outermost spec, which alone may hold values to tune.

    One calibration and one cutoff go around the tuning, unless `calibrate` is itself tuned.
    `expand_grid` gives a pair for each combination of values: the *choice*, a dict of those values,
    and the spec with the choice filled in.
    """
    sweep_choice, _ = expand_grid(spec, "sweep", where)[0]
    if sweep_choice:
        raise ConfigError(
            f"{where}: a sweep makes several methods, which only an experiment can hold; "
            "give one value, or use tune."
        )
    load_installed_plugins()
    builder, outer_keys = _Builder(task), {}
    if isinstance(spec, dict):
        spec, keys = dict(spec), {"tuning", "cutoff"}
        if not isinstance(spec.get("calibrate"), dict):
            keys.add("calibrate")
        outer_keys = {key: spec.pop(key, None) for key in keys - constructor_keys(spec, task.name)}
    choices, candidate_specs = zip(*expand_grid(spec, "tune", where), strict=True)
    candidates = [builder.build_method(candidate, where) for candidate in candidate_specs]
    method, tuning = candidates[0], outer_keys.get("tuning")
    if choices[0]:  # it is empty if nothing is tuned
        fixed = {"candidates": candidates, "settings": list(map(format_choice, choices))}
        method = builder.construct(builder.wrapper("tune"), tuning or {}, f"{where}.tuning", fixed)
    elif tuning is not None:
        raise ConfigError(f"{where}.tuning: nothing is tuned; write C: {{tune: [1, 10]}}.")
    return builder.add_calibration_and_cutoff(method, outer_keys, where)


@dataclass
class _Builder:
    """The recursive construction of estimators for one task, from specs without tuned values."""

    task: Task

    def build_method(self, spec: Any, where: str) -> Any:
        """Return the bag method for a spec, inside the wrappers that its keys ask for."""
        if is_torch_module(spec):  # a subclass of torch.nn.Module
            return make_estimator_class(spec, self.task.name)()
        if isinstance(spec, Method) and not isinstance(spec, type):
            return as_method(spec, self.task)
        if isinstance(spec, dict) and spec.keys() == {OBJECT_KEY, "select"}:
            method = self.build_method(spec[OBJECT_KEY], where)
            return self._add_selection(method, spec["select"], where)
        entry, parameters = _split_spec(spec, where, LEARNERS | METHODS)
        keys = {"select", "max_bag_size", "calibrate", "cutoff"}
        keys -= constructor_keys({"type": entry.name}, self.task.name)
        wrapper_keys = {key: parameters.pop(key, None) for key in keys}
        method = self.construct(self._class_for_task(entry, where), parameters, where)
        if METHODS.get(entry.name) is not entry:  # a learner, which gets each bag's mean
            method = METHODS["statistics"].load(self.task.name)(method, ("mean",))
        method = as_method(method, self.task)
        method = self._add_selection(method, wrapper_keys.get("select"), where)
        if wrapper_keys.get("max_bag_size") is not None:
            limit, fixed = {"max_instances": wrapper_keys["max_bag_size"]}, {"estimator": method}
            method = self.construct(self.wrapper("max_bag_size"), limit, where, fixed)
        return self.add_calibration_and_cutoff(method, wrapper_keys, where)

    def build_learner(self, spec: Any, where: str) -> Any:
        """Return the single-instance learner for a spec, behind its feature selection if any."""
        if isinstance(spec, Learner) and not isinstance(spec, type):
            return spec
        name = as_mapping(spec, where).get("type")
        if isinstance(name, str) and name in METHODS.keys() - LEARNERS.keys():
            raise ConfigError(
                f"{where}: '{name}' works on bags, but a single-instance learner is needed here, "
                "such as c45 or svm."
            )
        entry, parameters = _split_spec(spec, where, LEARNERS)
        cls = self._class_for_task(entry, where)
        select = None if "select" in default_parameters(cls) else parameters.pop("select", None)
        learner = self.construct(cls, parameters, where)
        return self._add_selection(learner, select, where, "select in a learner")

    def wrapper(self, key: str) -> Any:
        """Return the class that this key of a spec puts around an estimator of the task."""
        if self.task.name not in WRAPPERS[key].classes:
            raise ConfigError(f"{key} is only for {WRAPPERS[key].tasks_text}.")
        return WRAPPERS[key].load(self.task.name)

    def add_calibration_and_cutoff(self, method: Any, keys: dict[str, Any], where: str) -> Any:
        """Return the method, wrapped as the values of "calibrate" and "cutoff" in `keys` ask."""
        calibrate, cutoff = keys.get("calibrate"), keys.get("cutoff")
        if not isinstance(calibrate, bool | None):
            raise ConfigError(f"{where}.calibrate cannot be {calibrate!r}: write true or false.")
        if calibrate is not None:
            nested = method.all_estimators()  # itself and all that are nested in it
            if any(isinstance(part, SelfCalibrating) and part.objective for part in nested):
                raise ConfigError(f"{where}: with an objective it calibrates; drop `calibrate`.")
            method = uncalibrated(method)
        if calibrate:
            method = self.wrapper("calibrate")(method)
        if cutoff is None:
            return method
        tuned_choice, _ = expand_grid(cutoff, "tune", where)[0]
        if tuned_choice:
            raise ConfigError(f"{where}.cutoff: it is your aim, so it cannot be tuned; sweep it.")
        fixed = {"estimator": method}
        return self.construct(self.wrapper("cutoff"), cutoff, f"{where}.cutoff", fixed)

    def construct(
        self, cls: Any, parameters: Any, where: str, fixed: dict[str, Any] | None = None
    ) -> Any:
        """Return a validated instance of `cls`, with the `parameters` that the user wrote.

        `fixed` holds arguments that are ready for the constructor, and that the user may not set.
        """
        arguments = default_parameters(cls) | (fixed or {})
        valid_names = [name for name in arguments if name not in (fixed or {})]
        if not isinstance(parameters, dict):
            names = ", ".join(valid_names)
            raise ConfigError(f"{where}: expected a mapping with keys from: {names}.")
        for name, value in parameters.items():
            if name not in valid_names:
                hint = did_you_mean(name, [*valid_names, "select"])
                if name == "max_instances":
                    hint = "To sample each bag, give the method max_bag_size."
                raise ConfigError(f"{where}.{name}: there is no such parameter. {hint}")
            annotation = parameter_type(cls, name, value)
            arguments[name] = self._convert_argument(annotation, value, f"{where}.{name}")
        for name, value in arguments.items():
            if value is inspect.Parameter.empty:
                raise ConfigError(f"{where}.{name}: this parameter is required.")
        try:
            return _instantiate(cls, arguments)
        except (ValueError, TypeError) as error:
            hint = ""
            if any(isinstance(value, str) and value == "None" for value in parameters.values()):
                hint = " In YAML, None is written null."
            elif any(isinstance(value, list) for value in parameters.values()):
                hint = " To try several values, write {tune: [...]} or {sweep: [...]}."
            raise ConfigError(f"{where}: {error}{hint}") from None

    def _class_for_task(self, entry: RegistryEntry, where: str) -> Any:
        """Return the entry's class for the task, or raise with the names that have one."""
        task = self.task.name
        if task in entry.classes:
            return entry.load(task)
        registry = METHODS if METHODS.get(entry.name) is entry else LEARNERS
        choices = ", ".join(name for name, other in registry.items() if task in other.classes)
        served = entry.tasks_text  # the names of its tasks, as a phrase
        if len(entry.classes) == 1:
            served += f", which takes {TASKS[served].options_hint()}"  # the options that name y
        hint = f"For {task}, use {choices}."
        raise ConfigError(f"{where}: '{entry.name}' is only for {served}. {hint}")

    def _add_selection(self, estimator: Any, select: Any, where: str, key: str = "select") -> Any:
        """Return the estimator behind a feature selector, unless `select` is None.

        `select` has the parameters of `MRMR` (minimum redundancy, maximum relevance). `key` names
        the wrapper that joins the two, which differs for a method and a learner. For survival too,
        features are selected by a numeric target, so any learner inside the selector is built as a
        regressor.
        """
        if select is None:
            return estimator
        from miltool.selection.mrmr import MRMR  # only if needed, as it takes time

        builder = self if self.task.has_classes else _Builder(REGRESSION)
        return self.wrapper(key)(builder.construct(MRMR, select, f"{where}.select"), estimator)

    def _convert_argument(self, annotation: Any, value: Any, where: str) -> Any:
        """Return a value from YAML as the constructor takes it, with any specs in it built."""
        if annotation is Any and isinstance(value, dict):  # class_weight, with its keys as text
            return {int(key) if str(key).isdecimal() else key: item for key, item in value.items()}
        types = {cls for cls in types_in(annotation) if isinstance(cls, type)}
        takes_list = bool(types & {Sequence, list})
        if isinstance(value, list) and tuple in types and not takes_list:
            return tuple(value)  # YAML has only lists
        takes_method = any(cls is Method or BagPredictor in cls.__mro__ for cls in types)
        takes_learner = bool(types & {Learner, ClassifierMixin, RegressorMixin})
        if value is None or not (takes_method or takes_learner):
            return value
        for member in value if isinstance(value, list) else [value]:
            self._check_nested_cutoff(member, takes_method, where)
        build = self.build_method if takes_method else self.build_learner
        if not takes_list:
            return build(value, where)
        if not isinstance(value, list):
            raise ConfigError(f"{where}: expected a list, such as [first, second].")
        return [build(member, f"{where}.{position}") for position, member in enumerate(value)]

    def _check_nested_cutoff(self, spec: Any, is_method: bool, where: str) -> None:
        """Object to a `cutoff` in a nested spec: warn for a method, and raise for a learner."""
        if not isinstance(spec, dict) or "cutoff" not in spec:
            return
        if "cutoff" not in constructor_keys(spec, self.task.name):
            problem = f"{where}: a cutoff here does not set the threshold of the method around it"
            if not is_method:
                raise ConfigError(f"{problem}; move it to the outermost spec.")
            warn(f"{problem}; for that, move it to the outermost spec.")


def _split_spec(
    spec: Any, where: str, entries: dict[str, RegistryEntry]
) -> tuple[RegistryEntry, dict[str, Any]]:
    """Return the registry entry that a spec names, and the spec's other keys."""
    parameters = as_mapping(spec, where)
    if "type" not in parameters:
        raise ConfigError(f"{where}: 'type' is missing; add it, as in {{type: minb}}.")
    name = parameters.pop("type")
    if isinstance(name, type):
        hint = f"give {name.__name__} one by miltool.register"
        raise ConfigError(f"{where}: `type` is a name; {hint}.")
    if not isinstance(name, str) or name not in entries:
        raise ConfigError(f"{where}: '{name}' is not a known name. {nearest_name(name, entries)}")
    return entries[name], parameters


def _instantiate(cls: Any, arguments: dict[str, Any]) -> Any:
    """Return `cls(**arguments)`, with its parameters validated now rather than in `fit`.

    From scikit-learn 1.10 on, LogisticRegression takes alpha = 1 / C. A config's C is converted, so
    that it means the same, and brings no warning, under any version.
    """
    estimator = cls(**arguments)
    if isinstance(estimator, BagPredictor):
        estimator.check_settings()
    elif hasattr(estimator, "_parameter_constraints"):
        estimator._validate_params()
    elif hasattr(estimator, "get_params"):
        check_params(estimator)  # against their annotations
    is_logistic = library_of(cls) == "sklearn" and cls.__name__ == "LogisticRegression"
    if is_logistic and isinstance(arguments.get("C"), Real) and arguments.get("alpha") == 1:
        set_logistic_c(estimator.set_params(C=default_parameters(cls)["C"]), arguments["C"])
    return estimator
