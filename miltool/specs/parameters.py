"""What a class's constructor says about the keys of its spec: their defaults and their types.

A spec is a method as YAML writes it, such as {type: miccllr, estimator: c45}. Most keys are
parameters of the constructor, whose annotation tells whether the value is itself a spec.

A *method* is an estimator of bags, and a *learner* an ordinary estimator of single rows. `Method`
and `Learner` are their annotations, and `METHODS` and `LEARNERS` their registries by name. A
registry's entry has `classes`, one for each task (such as "regression"), which `load` imports.
"""

import inspect
import re
from typing import Any, get_args, get_origin

import numpy as np
from sklearn import config_context
from sklearn.base import BaseEstimator

from miltool.core.contract.calibration import SelfCalibrating
from miltool.core.contract.predictor import Method
from miltool.core.params import init_annotations
from miltool.learners.fitting import Learner
from miltool.specs.mappings import as_mapping
from miltool.specs.registry import LEARNERS, METHODS

_SKLEARN_DEFAULTS = {"random_state": 0, "algorithm": "brute"}


def default_parameters(cls: Any) -> dict[str, Any]:
    """Return the value that each parameter has if a spec leaves it out.

    A required parameter has the value `inspect.Parameter.empty`. Two of scikit-learn's defaults are
    overridden: `random_state` so that results repeat, and `algorithm` because a model file cannot
    hold the search tree of nearest neighbours.
    """
    defaults = {
        name: parameter.default
        for name, parameter in inspect.signature(cls).parameters.items()
        if parameter.kind not in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD)
    }
    if cls.__module__.startswith("sklearn."):
        defaults |= {name: value for name, value in _SKLEARN_DEFAULTS.items() if name in defaults}
    return defaults


def constructor_keys(spec: Any, task: str) -> set[str]:
    """Return the keys that a spec may pass to its class; none if it names no class for the task.

    Keys such as `select` and `cutoff` normally put a wrapper around the method. But if they are in
    the returned set, as they may be for a user's class, they go to the constructor instead.
    `calibrate` is left out for miltool's `SelfCalibrating` classes, because the calibration has to
    go around the spec's feature selection and tuning.
    """
    name = str(spec.get("type"))
    entry = METHODS.get(name) or LEARNERS.get(name)
    if entry is None or task not in entry.classes:
        return set()
    cls = entry.load(task)
    keys = set(default_parameters(cls))
    return keys - {"calibrate"} if issubclass(cls, SelfCalibrating) else keys


def parameter_type(cls: Any, name: str, value: Any) -> Any:
    """Return the type by which to read the `value` that a spec gives for the parameter `name`.

    That is normally the parameter's annotation. But a parameter takes specs if it is annotated
    `BaseEstimator`, or if it has no annotation and is named like `estimator` or `learner`. Its type
    is then `Method` or `Learner`, or a list of them, according to what the value names.
    """
    annotation = init_annotations(cls).get(name, Any)
    has_estimator_name = re.search(r"(estimator|learner)s?$", name) and not name.startswith("n_")
    takes_specs = has_estimator_name if annotation is Any else BaseEstimator in types_in(annotation)
    first = value[0] if isinstance(value, list) and value else value
    if not takes_specs or not isinstance(first, str | dict):
        return annotation
    type_name = str(as_mapping(first, name).get("type"))  # a bare name becomes {"type": name}
    if type_name not in METHODS | LEARNERS:
        return annotation
    role = Learner if type_name in LEARNERS else Method
    return list[role] if isinstance(value, list) else role  # type: ignore[valid-type]


def types_in(annotation: Any) -> list[Any]:
    """Return every type in an annotation, at any depth, and the values of any `Literal` in it."""
    nested = [inner for argument in get_args(annotation) for inner in types_in(argument)]
    return [get_origin(annotation) or annotation, *nested]


def describe_default_learner(cls: Any) -> str:
    """Return the learner that a built-in method fits by default, as Python code; or "" if none.

    Of a scikit-learn learner's many parameters, only those that differ from its defaults are shown.
    """
    if not hasattr(cls, "_default_learner"):
        return ""
    learner = cls()._default_learner()
    is_sklearn = type(learner).__module__.startswith("sklearn.")
    with config_context(print_changed_only=is_sklearn), np.printoptions(precision=1):
        return " ".join(repr(learner).split())
