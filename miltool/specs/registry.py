"""The registry of the names by which specs, commands and `import miltool` find classes.

A *spec* is a method as YAML writes it, such as `{type: mind}`. A *task* is classification,
regression or survival. The registry starts with the tables of `builtin`, and `register` adds the
user's names. This module imports nothing heavy, since `import miltool` and every command load it.
"""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from pkgutil import resolve_name
from typing import Any, Literal

from miltool.core.errors import IN_SHELL, ConfigError, as_command, did_you_mean, flag
from miltool.core.resources import source_checksum
from miltool.specs import builtin


@dataclass
class RegistryEntry:
    """A name in the registry, and the classes that go by it.

    Attributes
    ----------
    name : str
        The name as a spec writes it, such as "mind".
    classes : dict
        The class for each task that the name serves, by the task's name. A built-in class is given
        by its dotted path, so that it is imported only when it is needed.
    """

    name: str
    classes: dict[str, str | type] = field(default_factory=dict)

    @property
    def tasks_text(self) -> str:
        """The tasks as words for a message, such as "classification, regression and survival"."""
        *others, last = self.classes
        return f"{', '.join(others)} and {last}" if others else last

    def load(self, task: str) -> Any:
        """Return the class for this task, and import it if need be."""
        cls = self.classes[task]
        return resolve_name(":".join(cls.rsplit(".", 1))) if isinstance(cls, str) else cls

    def has_class(self, cls: type) -> bool:
        """Return whether `cls` is one of `classes`.

        To spare imports, a class is loaded only if its path contains the name of `cls`.
        """
        tasks = (task for task, path in self.classes.items() if cls.__name__ in str(path))
        return any(self.load(task) is cls for task in tasks)


def _entries(package: str, rows: Iterable[tuple[Any, ...]]) -> dict[str, RegistryEntry]:
    """Return the entries for a table of `builtin`, by name.

    Each row has a name, a module, and the name of a class (or None) for each of `builtin.TASKS`.
    `package` is the prefix that completes the module's name.
    """
    entries = {}
    for name, module, *class_names in rows:
        by_task = zip(builtin.TASKS, class_names, strict=False)
        paths: dict[str, Any] = {task: f"{package}{module}.{cls}" for task, cls in by_task if cls}
        entries[name] = RegistryEntry(name, paths)
    return entries


METHODS = _entries("miltool.methods.", builtin.METHODS)  # fitted on bags
LEARNERS = _entries("", builtin.LEARNERS)  # fitted on single rows, inside a method
WRAPPERS = _entries("miltool.", builtin.WRAPPERS)  # meta-estimators, by spec key, such as "tune"
# The dotted path of each of miltool's own classes that a spec or a public name can give.
BUILTIN_CLASS_PATHS = [
    str(path)
    for entry in (*METHODS.values(), *LEARNERS.values(), *WRAPPERS.values())
    for path in entry.classes.values()
    if str(path).startswith("miltool.")
] + [*builtin.TRANSFORMERS, builtin.SELECTOR]  # the embeddings of bags, and the feature selector
# By a module's name, the checksum that its file had when a class from it was last registered.
REGISTERED_CHECKSUMS: dict[str, str | None] = {}


def register(name: str, estimator: type, takes: Literal["bags", "rows"] | None = None) -> None:
    """Register your class under a name that you can use like the name of a built-in method.

    Parameters
    ----------
    name : str
        The name to use in Python calls, config files and commands. It may hold letters, digits and
        the characters `_.+-`. It must not start with a digit, or be a built-in name. Registering a
        name again replaces only its class for the same task, so a classifier and a regressor may
        share a name.
    estimator : class
        The class to register. A subclass of `BagClassifier`, `BagRegressor` or `BagSurvival`
        becomes a method, which learns from bags. A subclass of `torch.nn.Module` becomes a method
        for every task, and miltool trains it. One of scikit-learn's own estimators becomes a
        learner, which is a model of single rows for use inside methods. For any other class with
        `fit` and `predict`, you must also give `takes`.
    takes : {"bags", "rows"}, default=None
        The input that the class is fitted on. "bags" means a list of arrays, and registers the
        class as a method. "rows" means a single array of rows, and registers it as a learner.

    Examples
    --------
    >>> import miltool
    >>> from sklearn.naive_bayes import BernoulliNB
    >>> miltool.register("bernoulli_nb", BernoulliNB, takes="rows")
    >>> miltool.make_method("{type: miwrapper, estimator: bernoulli_nb}")
    MIWrapper(estimator=BernoulliNB())
    """
    from miltool.core.tasks import TASKS
    from miltool.methods.neural.user_module import is_torch_module, make_estimator_class

    if not isinstance(name, str) or not re.fullmatch(r"[^\W\d][\w.+-]*", name):
        raise ConfigError(f"{name!r} cannot be a method's name; use letters, digits and _.")
    if any(row[0] == name for row in builtin.METHODS + builtin.LEARNERS):
        raise ConfigError(f"'{name}' is a built-in name; choose another.")
    if takes not in (None, "bags", "rows"):
        raise ConfigError(f"takes must be 'bags' or 'rows', not {takes!r}.")
    if is_torch_module(estimator):
        takes, classes = "bags", {task: make_estimator_class(estimator, task) for task in TASKS}
    elif isinstance(estimator, type) and {"fit", "predict"} <= set(dir(estimator)):
        takes, classes = takes or _infer_takes(estimator), {_task_name(estimator): estimator}
    else:
        wanted = "a class with fit and predict, or a subclass of torch.nn.Module"
        raise ConfigError(f"register takes {wanted}, not {estimator!r}.")
    entries, other_entries = (METHODS, LEARNERS) if takes == "bags" else (LEARNERS, METHODS)
    other_entries.pop(name, None)
    entries.setdefault(name, RegistryEntry(name)).classes.update(classes)
    REGISTERED_CHECKSUMS[estimator.__module__] = source_checksum(estimator.__module__)


def nearest_name(unknown: object, names: Iterable[str]) -> str:
    """Return the sentences that help a user who wrote `unknown` in place of one of the `names`."""
    if re.fullmatch(r"mi[-_ ]?svm", str(unknown), re.IGNORECASE):
        return "mi-SVM is called 'instance_svm', and MI-SVM 'witness_svm'."
    return f"{did_you_mean(unknown, names)} A method of your own needs {how_to_register()}."


def how_to_register(function: str = "register") -> str:
    """Return the option --plugin if the user typed a command, and otherwise this function."""
    return flag("plugin") if IN_SHELL.get() else as_command(function)


def _task_name(cls: type) -> str:
    """Return the task that a class's mixins declare; without any, "classification".

    A task's `mixin` is the name of the base class that marks its estimators, as in scikit-learn.
    """
    from miltool.core.tasks import TASKS

    base_names = {base.__name__ for base in cls.__mro__}
    declared = [name for name, task in TASKS.items() if task.mixin in base_names]
    return declared[-1] if declared else "classification"


def _infer_takes(cls: type) -> Literal["bags", "rows"]:
    """Return what a class is fitted on, or raise if neither its base nor its package tells."""
    from miltool.core.contract.predictor import BagPredictor

    if issubclass(cls, BagPredictor):
        return "bags"
    if cls.__module__.startswith("sklearn."):
        return "rows"
    raise ConfigError(
        f"{cls.__name__} is no subclass of BagClassifier, BagRegressor or BagSurvival, so say "
        'what its fit takes: register it with takes="bags" for a list of arrays, or takes="rows".'
    )
