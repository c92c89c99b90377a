"""The names that YAML, the command line and `import miltool` know. It imports nothing heavy."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from pkgutil import resolve_name
from typing import Any, Literal

from miltool.core.errors import IN_SHELL, ConfigError, command, flag, suggestion
from miltool.core.resources import source_checksum
from miltool.specs import builtin


@dataclass
class Entry:
    """A name's class by the name of each task that it serves; a built-in one as its dotted path."""

    name: str
    classes: dict[str, str | type] = field(default_factory=dict)

    @property
    def tasks(self) -> str:
        """For a sentence."""
        return " and ".join(", ".join(self.classes).rsplit(", ", 1))

    def load(self, task: str) -> Any:
        kind = self.classes[task]
        return resolve_name(":".join(kind.rsplit(".", 1))) if isinstance(kind, str) else kind

    def holds(self, kind: type) -> bool:
        """Only a built-in class of that name is imported to tell."""
        alike = (task for task, one in self.classes.items() if kind.__name__ in str(one))
        return any(self.load(task) is kind for task in alike)


def _table(prefix: str, rows: Iterable[tuple[Any, ...]]) -> dict[str, Entry]:
    table = {}
    for name, module, *kinds in rows:
        pairs = zip(builtin.TASKS, kinds, strict=False)
        table[name] = Entry(name, {task: f"{prefix}{module}.{one}" for task, one in pairs if one})
    return table


METHODS = _table("miltool.methods.", builtin.METHODS)
LEARNERS = _table("", builtin.LEARNERS)
WRAPPERS = _table("miltool.", builtin.WRAPPERS)
OUR_CLASSES = [
    str(path)
    for table in (METHODS, LEARNERS, WRAPPERS)
    for entry in table.values()
    for path in entry.classes.values()
    if str(path).startswith("miltool.")
] + [*builtin.TRANSFORMERS, builtin.SELECTOR]
SOURCES: dict[str, str | None] = {}  # each module's checksum when it last had a class registered


def register(name: str, estimator: type, takes: Literal["bags", "rows"] | None = None) -> None:
    """Give your class a name, for use in specs, configs and commands.

    A `BagClassifier`, `BagRegressor` or `BagSurvival` becomes a method; they may share a name. A
    `torch.nn.Module` becomes a method for every task, which miltool trains. Any other estimator
    becomes a method if it `takes` "bags", as a list of arrays, or a single-instance learner if it
    takes "rows". Registering a name again replaces the class, but built-in names are refused.
    """
    from miltool.core.tasks import TASKS
    from miltool.methods.neural.own import is_module, method_around

    if not isinstance(name, str) or not re.fullmatch(r"[^\W\d][\w.+-]*", name):
        raise ConfigError(f"{name!r} cannot be a method's name; use letters, digits and _.")
    if any(row[0] == name for row in builtin.METHODS + builtin.LEARNERS):
        raise ConfigError(f"'{name}' is a built-in name; choose another.")
    if takes not in (None, "bags", "rows"):
        raise ConfigError(f"takes must be 'bags' or 'rows', not {takes!r}.")
    if is_module(estimator):
        takes, classes = "bags", {task: method_around(estimator, task) for task in TASKS}
    elif isinstance(estimator, type) and all(hasattr(estimator, n) for n in ("fit", "predict")):
        takes, classes = takes or _what_it_takes(estimator), {_task_of(estimator): estimator}
    else:
        wanted = "a class with fit and predict, or a subclass of torch.nn.Module"
        raise ConfigError(f"register takes {wanted}, not {estimator!r}.")
    table, other = (METHODS, LEARNERS) if takes == "bags" else (LEARNERS, METHODS)
    other.pop(name, None)
    table.setdefault(name, Entry(name)).classes.update(classes)
    SOURCES[estimator.__module__] = source_checksum(estimator.__module__)


def nearest_name(wrong: object, names: Iterable[str]) -> str:
    if re.fullmatch(r"mi[-_ ]?svm", str(wrong), re.IGNORECASE):
        return "mi-SVM is called 'instance_svm', and MI-SVM 'witness_svm'."
    plugin = flag("plugin") if IN_SHELL.get() else command("register")
    return f"{suggestion(wrong, names)} A method of your own needs {plugin}."


def _task_of(kind: Any) -> str:
    from miltool.core.tasks import TASKS

    bases = {base.__name__ for base in kind.__mro__}
    return next((name for name in reversed(TASKS) if TASKS[name].mixin in bases), "classification")


def _what_it_takes(kind: Any) -> Any:
    from miltool.core.contract.predictor import BagPredictor

    if issubclass(kind, BagPredictor):
        return "bags"
    if kind.__module__.startswith("sklearn."):
        return "rows"
    raise ConfigError(
        f"{kind.__name__} is no subclass of BagClassifier, BagRegressor or BagSurvival, so say "
        'what its fit takes: register it with takes="bags" for a list of arrays, or takes="rows".'
    )
