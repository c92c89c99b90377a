"""How data is to be read. Each field is a config key, a flag and an argument in Python."""

import math
import re
from collections.abc import Iterable
from dataclasses import dataclass, field, fields, replace
from numbers import Integral, Real
from pathlib import Path
from typing import Any

from miltool.core.bags import Feature
from miltool.core.errors import DataError, command, flag, suggestion
from miltool.core.tasks import CLASSIFICATION, TASKS, Task

Name = str | int  # of a column, or its number counted from 1
Names = tuple[Name, ...]

NONE = "none"  # each row is a bag; there are no labels, no groups, no codes for missing values
ALL = "all"  # as `label` of an experiment: each of a file's several labels
OUTCOME_OPTIONS = tuple(name for task in TASKS.values() for name in task.options)
SEVERAL_OUTCOMES = ("label", "target")  # an experiment may repeat these
TRUTH_OPTIONS = (*OUTCOME_OPTIONS, "instance_truth")
ROLE_OPTIONS = ("bag", *TRUTH_OPTIONS, "group", "fold")
STUDY_OPTIONS = ("holdout", "stratify", "subgroup", "covariates")  # name columns of whole bags
INSTANCE_OPTIONS = ("use", "ignore", "nominal", "keep", "instance_truth")
COLUMN_OPTIONS = {*ROLE_OPTIONS, *STUDY_OPTIONS, *INSTANCE_OPTIONS} - {"holdout"}
REPEATABLE = {*STUDY_OPTIONS, *INSTANCE_OPTIONS, "time", "missing"} - {"stratify", "instance_truth"}
PATH_OPTIONS = ("labels",)  # `files` is relative to the sheet instead
PLACEHOLDER = r"\{([^{}]+)\}"  # in a pattern of paths
_SEPARATORS = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";"}


class IfPresent(str):
    """The name of a column that the file may lack."""


@dataclass(frozen=True)
class ParseOptions:
    """Where the tables are, and how they are written. docs/data.md describes each option."""

    separator: str | None = None
    decimal: str | None = None
    encoding: str | None = None
    header: bool | None = None
    array: str | None = None
    labels: str | None = None
    on: str | None = None
    files: str | None = None
    max_instances: int | None = None
    drop_empty: bool = False
    skip_bad_files: bool = False

    def __post_init__(self) -> None:
        if self.separator is not None:
            object.__setattr__(self, "separator", _SEPARATORS.get(self.separator, self.separator))
            if len(self.separator) != 1 or self.separator in '"\r\n':
                choices = "one character, 'tab' or 'space'"
                raise DataError(f"{flag('separator')} takes {choices}, not {self.separator!r}.")
        if self.decimal not in (None, ".", ","):
            raise DataError(f"{flag('decimal')} takes '.' or ',', not {self.decimal!r}.")
        most = self.max_instances
        if most is not None and not (isinstance(most, Integral) and most > 0):
            raise DataError(f"{flag('max_instances')} takes 1 or more, not {most!r}.")
        if self.files is not None and not re.search(PLACEHOLDER, self.files):
            raise DataError(
                f"{flag('files')} needs {{bag}} for a bag's id, as in 'h5/{{bag}}.h5', or the name "
                "of a column in braces."
            )


@dataclass(frozen=True)
class ReaderOptions(ParseOptions):
    """What a reader of a format is told. It gives no column a role.

    The `named` columns are kept as they are written, so that 007 does not become 7, and so are all
    if `as_text`. `owner` is the MATLAB variable that ties the instances to their bags' values.
    The `ignored` columns do not count towards the limit of features.
    """

    named: tuple[str, ...] = ()
    as_text: bool = False
    owner: str = ""
    ignored: tuple[str, ...] = ()

    def names(self, name: str, index: int) -> bool:
        """Whether the column with this name and position is among the `named`."""
        return name.casefold() in self.named or str(index + 1) in self.named


@dataclass(frozen=True)
class ColumnRoles:
    """What the columns mean. A model remembers these for new data."""

    bag: Name | None = None
    label: Name | None = None
    target: Name | None = None
    threshold: float | None = None
    time: Names = ()
    event: Name | None = None
    positive: str | int | float | bool | None = None
    instance_labels: bool = False
    instance_truth: Name | None = None
    group: Name | None = None
    fold: Name | None = None
    covariates: Names = ()
    use: Names = ()
    ignore: Names = ()
    nominal: Names = ()
    keep: Names = ()
    missing: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        _check_pairs(self.missing, flag("missing", "age=999"))
        if self.threshold is not None:
            if not (isinstance(self.threshold, Real) and math.isfinite(self.threshold)):
                raise DataError(f"{flag('threshold')} takes a number, not {self.threshold!r}.")
            if self.target is None:
                cure = f"{flag('target')}, the column that it splits"
                raise DataError(f"{flag('threshold')} needs {cure}.")
        asked = [task for task in TASKS.values() if self.outcome.keys() & task.options]
        if len(asked) > 1:
            first, second = (f"{Task.asked_by(task)} ({task.name})" for task in asked[:2])
            raise DataError(f"give {first} or {second}, not both.")
        task, n_named = self.task, sum(names != (NONE,) for names in self.outcome.values())
        if len(task.options) > max(n_named, 1):
            raise DataError(f"{task.name} takes both {task.asked_by()}; name a column with each.")
        cure = f"; {flag('threshold')} makes two of {flag('target')}" if self.target else ""
        if self.positive is not None and not task.has_positive:
            raise DataError(f"{flag('positive')} is for classes{cure}.")
        if self.instance_labels and not task.has_classes:
            raise DataError(f"{flag('instance_labels', True)} is for classes{cure}.")

    @property
    def outcome(self) -> dict[str, Names]:
        """The columns of y by option. A label of 'none' yields to any other outcome."""
        given = {name: as_repeated(name, getattr(self, name)) for name in OUTCOME_OPTIONS}
        given = {option: names for option, names in given.items() if names}
        if len(given) > 1 and self.label == NONE:
            del given["label"]
        return given

    @property
    def has_labels(self) -> bool:
        """Whether no other outcome stands in place of a label."""
        return self.outcome.keys() <= {"label"}

    @property
    def task(self) -> Task:
        asked = (task for task in reversed(TASKS.values()) if self.outcome.keys() & task.options)
        return next(asked, CLASSIFICATION) if self.threshold is None else CLASSIFICATION


@dataclass(frozen=True)
class StudyDesign:
    """Which bags are tested on, how the folds are balanced, and which figures are broken down."""

    holdout: tuple[str, ...] = ()
    stratify: Name | None = None
    subgroup: Names = ()
    unrelated: bool = False

    def __post_init__(self) -> None:
        _check_pairs(self.holdout, flag("holdout", "site=B"))
        if len({split_pair(pair)[0].casefold() for pair in self.holdout}) > 1:
            raise DataError(f"{flag('holdout')} may name several values, but only of one column.")


@dataclass(frozen=True)
class Expected:
    """What a model expects of new bags.

    `features` is None if it was fitted on arrays. `left_out`, `classes` and `rest` are as in its
    `Dataset`. The `optional` options and kept columns hold only where the new data suits them.
    Bags that are not `scored` need no outcome, so a flaw in theirs does not stop the reading.
    """

    n_features: int
    features: tuple[Feature, ...] | None = None
    left_out: tuple[str, ...] = ()
    classes: tuple[str, ...] = ()
    rest: tuple[str, ...] = ()
    optional: frozenset[Name] = frozenset()
    scored: bool = False


@dataclass(frozen=True)
class Options:
    """All that has a say in the reading. `outcomes` are all the labels or targets that one
    experiment predicts of these bags. Without `expected`, the bags are for training."""

    parse: ParseOptions = field(default_factory=ParseOptions)
    roles: ColumnRoles = field(default_factory=ColumnRoles)
    design: StudyDesign = field(default_factory=StudyDesign)
    outcomes: Names = ()
    expected: Expected | None = None

    def is_optional(self, name: Name) -> bool:
        return self.expected is not None and name in self.expected.optional

    def given(self, name: str) -> str:
        """Spell an option as the user would, if it is set."""
        part = self.parse if hasattr(self.parse, name) else self.roles
        is_set = (value := getattr(part, name)) is not getattr(type(part), name)
        return flag(name, value if name == "header" else None) if is_set else ""

    def updated(self, **changes: Any) -> "Options":
        """Copy the options, with these values by their keys."""
        parts: dict[str, Any] = {}
        for name in ("parse", "roles", "design"):
            part = getattr(self, name)
            parts[name] = replace(part, **{n: changes[n] for n in changes.keys() & vars(part)})
        return replace(self, **parts)

    def columns(self, option: str) -> Names:
        """List the columns that an option names."""
        given = (vars(self.roles) | vars(self.design))[option]
        if option in ("holdout", "missing"):
            return tuple(dict.fromkeys(split_pair(pair)[0] for pair in given))
        return tuple(name for name in as_repeated(option, given) if name != NONE)

    def for_reader(self, options: Iterable[str], *more: Name) -> ReaderOptions:
        """Tell a reader to spare the spelling of the columns that these options name."""
        named = [*more, *(name for option in options for name in self.columns(option))]
        features = self.expected.features if self.expected else None
        named += [feature.name for feature in features or () if feature.categories]
        spelled = {str(name).strip().casefold() for name in named}
        spelled |= {"x", "y"} if "coords" in spelled else set()
        ignored = ("*",) if self.expected else tuple(map(str, self.roles.ignore))
        return ReaderOptions(**vars(self.parse), named=tuple(sorted(spelled)), ignored=ignored)


OPTION_KINDS = (ParseOptions, ColumnRoles, StudyDesign)
OPTION_NAMES = tuple(one.name for kind in OPTION_KINDS for one in fields(kind))


def read_options(given: dict[str, Any]) -> Options:
    """Check the options as a user gives them, and sort them into their kinds."""
    tidied = {}
    for name, value in given.items():
        if name not in OPTION_NAMES:
            raise DataError(f"'{name}' is not a reading option. {suggestion(name, OPTION_NAMES)}")
        if name in REPEATABLE:
            value = as_repeated(name, value)
        elif name in ROLE_OPTIONS and isinstance(value, list | tuple):
            several = f" Only {command('compare')} and configs take several."
            hint = several if name in SEVERAL_OUTCOMES else ""
            raise DataError(f"{flag(name)} takes one column here.{hint}")
        tidied[name] = str(value) if isinstance(value, Path) else value
    return Options().updated(**tidied)


def as_repeated(option: str, given: Any) -> tuple[Any, ...]:
    """Give one value or several as a tuple. Pairs of a column and a value may also be a mapping."""
    if option in ("holdout", "missing") and isinstance(given, dict):
        return tuple(f"{name}={one}" for name in given for one in as_repeated("", given[name]))
    is_many = isinstance(given, Iterable) and not isinstance(given, str | dict)
    return tuple(given) if is_many else () if given is None else (given,)


def split_pair(pair: str) -> tuple[str, str]:
    """Split COLUMN=VALUE."""
    column, _, value = pair.partition("=")
    return column.strip(), value.strip()


def _check_pairs(pairs: Iterable[Any], example: str) -> None:
    for pair in pairs:
        if not (isinstance(pair, str) and all(split_pair(pair))):
            raise DataError(f"write a column and its value, as in {example}, not {pair!r}.")
