"""Reads YAML as plain data, refusing documents that are too long, too large or too deep.

A *config* is the file that describes an experiment. A *spec* describes one method, either by a name
or by a mapping such as `{type: mind, bag_size: 50}`, whose other keys are the method's parameters.
"""

import re
from dataclasses import dataclass
from typing import Any, ClassVar

import yaml

from miltool.core.errors import ConfigError
from miltool.core.limits import MAX_YAML_BYTES, MAX_YAML_DEPTH, MAX_YAML_NODES

# Values of these keys are names, so `positive: +1` and `name: 1.10` stay as typed.
_TEXT_KEYS = {"name", "positive", "path", "test", "published", "separator", "decimal"}
_TAG = "tag:yaml.org,2002:"  # what the names of YAML's standard types begin with
_NUMBER_AND_BOOL_TAGS = {_TAG + "int", _TAG + "float", _TAG + "bool"}


class _Loader(yaml.SafeLoader):
    """A loader that reads unquoted values by YAML 1.2, where PyYAML's follows YAML 1.1.

    So `1e-3` is a number, while `no`, `007` and dates are text.
    """

    yaml_implicit_resolvers: ClassVar[dict[Any, Any]] = {}  # type: ignore[misc]

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        """Return the mapping with its keys as text; raise if a key is repeated or malformed.

        `node.value` lists pairs of key and value nodes. A scalar node has its text as `value`, its
        type as `tag`, and its kind of quotes as `style`, which is None without quotes.
        """
        seen_keys = set()
        is_spec = any(key.value == "type" for key, _ in node.value)  # `_TEXT_KEYS` do not apply
        for key, value in node.value:
            problem = None
            if not isinstance(key, yaml.ScalarNode):
                problem = "a key must be a plain name"
            elif key.value in seen_keys:
                problem = f"'{key.value}' is given twice"
            elif ":" in key.value and key.style is None and value.value == "":
                problem = f"in '{key.value}', put a space after the colon"
            if problem:
                raise yaml.MarkedYAMLError(problem=problem, problem_mark=key.start_mark)
            seen_keys.add(key.value)
            if key.tag != _TAG + "merge":
                key.tag = _TAG + "str"
            if not is_spec and key.value in _TEXT_KEYS and value.tag in _NUMBER_AND_BOOL_TAGS:
                value.tag = _TAG + "str"
        return super().construct_mapping(node, deep)


for _type_name, _pattern in {
    "null": r"~|null|Null|NULL|",
    "bool": r"true|True|TRUE|false|False|FALSE",
    "int": r"[-+]?(0|[1-9][0-9]{0,17})",
    "float": r"[-+]?(([0-9]+\.[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?|[0-9]+[eE][-+]?[0-9]+)",
    "merge": "<<",
}.items():
    _Loader.add_implicit_resolver(_TAG + _type_name, re.compile(f"(?:{_pattern})\\Z"), None)


def read_yaml(text: str | bytes) -> Any:
    """Return the value of a YAML document, or raise a `ConfigError` that says what to mend."""
    if len(text) > MAX_YAML_BYTES:
        raise ConfigError(f"the YAML is longer than the limit of {MAX_YAML_BYTES // 1024} KiB.")
    try:
        _check_size(text)
        return yaml.load(text, _Loader)
    except yaml.MarkedYAMLError as error:
        line = f"line {error.problem_mark.line + 1}: " if error.problem_mark else ""
        hint = " Indent with spaces, not tabs." if r"'\t'" in str(error.problem) else ""
        if "\xa0" in (text if isinstance(text, str) else text.decode(errors="replace")):
            hint += " The text has a no-break space; type a plain one."
        raise ConfigError(f"{line}{error.problem}.{hint}") from None
    except yaml.reader.ReaderError as error:
        hint = "save the file as UTF-8"
        raise ConfigError(f"position {error.position} is not readable text; {hint}.") from None
    except ConfigError:  # which is a ValueError too
        raise
    except (ValueError, LookupError, TypeError, AttributeError) as error:
        raise ConfigError(f"a value does not fit its !!tag: {error}.") from None


def read_spec(spec: Any) -> Any:
    """Parse a spec that is YAML text, as after --method. Return any other spec unchanged."""
    try:
        return read_yaml(spec) if isinstance(spec, str) else spec
    except ConfigError as error:
        raise ConfigError(f"the method '{spec[:80]}' is not valid YAML: {error}") from None


@dataclass
class _OpenCollection:
    """A list or mapping whose end the parser has not reached yet."""

    anchor: str | None  # the name after &, by which an alias may repeat it
    n_nodes_before: int  # how many nodes the document had when the collection began
    inner_depth: int = 0  # how many levels of collections have been seen inside it


def _check_size(text: str | bytes) -> None:
    """Raise if the document, with every alias written out, has too many nodes or is too deep.

    No value is built for this check, since a few lines of aliases can stand for billions of values.
    """
    size_and_depth: dict[str | None, tuple[int, int]] = {}  # of each anchor's collection
    stack: list[_OpenCollection] = []
    n_nodes = 0
    for event in yaml.parse(text, _Loader):
        size, depth = 1, 0
        if isinstance(event, yaml.CollectionStartEvent):
            stack.append(_OpenCollection(event.anchor, n_nodes))
            size_and_depth[event.anchor] = (MAX_YAML_NODES, 0)  # an alias inside itself never ends
        elif isinstance(event, yaml.CollectionEndEvent):
            closed = stack.pop()
            size, depth = 0, closed.inner_depth + 1
            size_and_depth[closed.anchor] = (n_nodes - closed.n_nodes_before, depth)
        elif isinstance(event, yaml.AliasEvent):
            size, depth = size_and_depth.get(event.anchor, (1, 0))
        n_nodes += size
        if stack:
            stack[-1].inner_depth = max(stack[-1].inner_depth, depth)
        if len(stack) + depth > MAX_YAML_DEPTH:
            raise ConfigError(f"the YAML nests deeper than the limit of {MAX_YAML_DEPTH} levels.")
        if n_nodes > MAX_YAML_NODES:
            limit = f"{MAX_YAML_NODES:,} values"
            raise ConfigError(f"with aliases written out, the YAML passes the limit of {limit}.")
