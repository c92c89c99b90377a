"""Operations on a spec that build no estimator.

A spec describes a method: by a name such as "minb", or by a mapping such as {type: minb, bins: 5},
of which the name is the short form. In Python an estimator may stand in place of a spec.
"""

from typing import Any

from miltool.core.errors import ConfigError, flag
from miltool.core.param_grids import to_yaml_value
from miltool.methods.neural.user_module import is_torch_module
from miltool.specs.yaml_reading import read_yaml

OBJECT_KEY = "object"  # in place of `type`, where a mapping holds an estimator that has no spec


def as_mapping(spec: Any, where: str) -> dict[str, Any]:
    """Return a name or a mapping as a new dict. `where` locates it in a config, for messages."""
    if isinstance(spec, str):
        return {"type": spec}
    if isinstance(spec, type):
        raise ConfigError(f"{where}: give an instance, as in {spec.__name__}(), not the class.")
    if is_torch_module(type(spec)):  # an instance of torch.nn.Module
        class_name = type(spec).__name__
        raise ConfigError(f"{where}: give the class {class_name}, as each fit makes its own.")
    if not isinstance(spec, dict):
        raise ConfigError(f"{where}: expected a name, or a mapping such as {{type: minb}}.")
    return dict(spec)


def spec_record(spec: Any, where: str) -> dict[str, Any]:
    """Return the spec as a mapping that JSON can hold, for results and model files to record.

    An estimator is recorded by its `repr`.
    """
    mapping = as_mapping(spec, where) if isinstance(spec, str | dict) else {OBJECT_KEY: spec}
    return to_yaml_value(mapping)  # plain values, with any other object described as text


def parse_selection(select: Any) -> dict[str, Any] | None:
    """Return the option `select`, which may be YAML text, as the parameters of mRMR."""
    try:
        settings = read_yaml(select.encode()) if isinstance(select, str) else select
    except ConfigError as error:
        raise ConfigError(f"{flag('select')}: {error}") from None
    if not isinstance(settings, dict | None):
        example = flag("select", "{k: 20}")
        raise ConfigError(f"select: expected a mapping of mRMR's parameters, as in {example}.")
    return settings


def with_selection(spec: Any, select: Any) -> Any:
    """Return the spec with the feature selection `select`, unless the spec has the key "select".

    A spec may thus opt out with `select: null`. If it lists methods under "tune" (to pick the best)
    or "sweep" (to run each), every one of those methods gets the selection.
    """
    if select is None:
        return spec
    if not isinstance(spec, str | dict):
        return {OBJECT_KEY: spec, "select": select}
    spec = as_mapping(spec, "")
    for key in ("tune", "sweep"):
        if isinstance(spec.get(key), list):
            return spec | {key: [with_selection(candidate, select) for candidate in spec[key]]}
    return spec | {"select": spec.get("select", select)}
