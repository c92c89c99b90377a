"""How a file is to be read. The fields are the YAML keys and the command line's flags."""

import math
import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass, fields
from numbers import Integral, Real
from pathlib import Path
from typing import Any

from miltool.core.errors import DataError, command, flag, suggestion
from miltool.core.tasks import CLASSIFICATION, TASKS, Task

NONE = "none"  # as `bag`: each row is a bag; as `label`: there are no labels
ALL = "all"  # as `label` of an experiment: each of a file's several labels
ANSWER_OPTIONS = tuple(name for task in TASKS.values() for name in task.options)
OUTCOME_OPTIONS = ("label", "target")  # those of them that an experiment may repeat
ROLE_OPTIONS = ("bag", *ANSWER_OPTIONS, "instance_truth", "group", "fold")  # name one column
COLUMN_OPTIONS = (*ROLE_OPTIONS, "ignore", "nominal", "keep", "stratify", "subgroup", "covariates")
STUDY_OPTIONS = ("holdout", "stratify", "subgroup", "covariates")  # name columns of whole bags
REPEATABLE = ("ignore", "nominal", "keep", "holdout", "subgroup", "covariates")
PATH_OPTIONS = ("labels",)  # `files` is relative to the label sheet instead
PLACEHOLDER = r"\{([^{}]+)\}"  # in a pattern of paths
_SEPARATORS = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";"}


Outcomes = tuple[str | int, ...]


class IfPresent(str):
    """The name of a column that the file may lack."""


@dataclass(frozen=True)
class ReadOptions:
    """A column is given by its name, or by its number counted from 1. docs/data.md has the rest."""

    bag: str | int | None = None
    label: str | int | None = None
    ignore: tuple[str | int, ...] = ()
    nominal: tuple[str | int, ...] = ()
    positive: str | int | float | bool | None = None
    separator: str | None = None
    decimal: str | None = None
    encoding: str | None = None
    header: bool | None = None
    group: str | int | None = None
    fold: str | int | None = None
    instance_labels: bool = False
    drop_empty: bool = False
    labels: str | None = None
    target: str | int | None = None
    threshold: float | None = None
    instance_truth: str | int | None = None
    files: str | None = None
    array: str | None = None
    keep: tuple[str | int, ...] = ()
    max_instances: int | None = None
    holdout: tuple[str, ...] = ()
    stratify: str | int | None = None
    subgroup: tuple[str | int, ...] = ()
    covariates: tuple[str | int, ...] = ()
    skip_bad_files: bool = False
    time: str | int | None = None
    event: str | int | None = None

    # Of new bags: the options, and the kept columns, that hold only where the file suits them.
    optional = frozenset[str | int]()
    # All that one experiment predicts of these bags, if it has several labels or targets.
    outcomes = Outcomes()
    # Of new bags: the training data's `Dataset.rest`.
    rest = tuple[str, ...]()

    def __post_init__(self) -> None:
        for name in REPEATABLE:
            object.__setattr__(self, name, as_repeated(name, getattr(self, name)))
        self._check_holdout()
        if self.separator is not None:
            object.__setattr__(self, "separator", _SEPARATORS.get(self.separator, self.separator))
            if len(self.separator) != 1 or self.separator in '"\r\n':
                choices = "one character, 'tab' or 'space'"
                raise DataError(f"{flag('separator')} takes {choices}, not {self.separator!r}.")
        if self.decimal not in (None, ".", ","):
            raise DataError(f"{flag('decimal')} takes '.' or ',', not {self.decimal!r}.")
        if self.max_instances is not None and not (
            isinstance(self.max_instances, Integral) and self.max_instances > 0
        ):
            raise DataError(f"{flag('max_instances')} takes 1 or more, not {self.max_instances!r}.")
        if self.threshold is not None and not (
            isinstance(self.threshold, Real) and math.isfinite(self.threshold)
        ):
            raise DataError(f"{flag('threshold')} takes a number, not {self.threshold!r}.")

    def _check_holdout(self) -> None:
        for given in self.holdout:
            if not (isinstance(given, str) and all(map(str.strip, given.partition("=")))):
                example = flag("holdout", "site=B")
                raise DataError(f"write a column and its value, as in {example}, not {given!r}.")
        if len({name.casefold() for name in self._held_columns}) > 1:
            raise DataError(f"{flag('holdout')} may name several values, but only of one column.")

    @property
    def _held_columns(self) -> list[str]:
        return [given.partition("=")[0].strip() for given in self.holdout]

    @property
    def own_columns(self) -> list[tuple[str, str | int]]:
        """Each of the `STUDY_OPTIONS` that is given, with a column that it names."""
        covariates = [name for name in self.covariates if name != NONE]
        named: Any = self._held_columns[:1], [self.stratify], self.subgroup, covariates
        pairs = zip(STUDY_OPTIONS, named, strict=True)
        return [(option, name) for option, names in pairs for name in names if name is not None]

    @property
    def named_columns(self) -> list[str | int]:
        """All that have a role, or describe whole bags."""
        roles = (getattr(self, role) for role in ROLE_OPTIONS)
        named = (*roles, *self.outcomes, *(name for _, name in self.own_columns))
        return [name for name in named if name not in (None, NONE)]

    @property
    def answers(self) -> dict[str, str | int]:
        """Those of the `ANSWER_OPTIONS` that are given. A label of 'none' yields to any other."""
        given = {name: getattr(self, name) for name in ANSWER_OPTIONS if self.gives(name)}
        if len(given) > 1 and self.label == NONE:
            del given["label"]
        return given

    @property
    def replaces_label(self) -> bool:
        return bool(self.answers.keys() - {"label"})

    @property
    def task(self) -> Task:
        asked = (task for task in reversed(TASKS.values()) if self.answers.keys() & task.options)
        return next(asked, CLASSIFICATION) if self.threshold is None else CLASSIFICATION

    def gives(self, name: str) -> bool:
        """Whether an option that has one value is set; `header=False` and `positive=0` are."""
        value = getattr(self, name)
        return bool(value) if getattr(ReadOptions, name) is False else value is not None

    def flag(self, name: str) -> str:
        """The option as it was given."""
        return flag(name, self.header if name == "header" else None)


@dataclass(frozen=True)
class _AllOptions(ReadOptions):
    """Apart, since the fields of `ReadOptions` are the keys that users may give."""

    optional: frozenset[str | int] = frozenset()
    outcomes: Outcomes = ()
    rest: tuple[str, ...] = ()


def as_repeated(option: str, given: Any) -> tuple[Any, ...]:
    """One value or several, as a tuple. `holdout` may also map its column to those."""
    if option == "holdout" and isinstance(given, dict):
        return tuple(f"{name}={one}" for name in given for one in as_repeated("", given[name]))
    is_many = isinstance(given, Iterable) and not isinstance(given, str | dict)
    return tuple(given) if is_many else () if given is None else (given,)


def read_options(
    given: dict[str, Any], optional: Collection[str] = (), outcomes: Outcomes = ()
) -> ReadOptions:
    valid = [field.name for field in fields(ReadOptions)]
    for name in given:
        if name not in valid:
            raise DataError(f"'{name}' is not a reading option. {suggestion(name, valid)}")
    for name in (name for name in ROLE_OPTIONS if isinstance(given.get(name), list | tuple)):
        several = f" Only {command('compare')} and configs take several."
        raise DataError(f"{flag(name)} takes one column here.{several * (name in OUTCOME_OPTIONS)}")
    paths: dict[str, Any] = {name: str(v) for name, v in given.items() if isinstance(v, Path)}
    options = _AllOptions(**given | paths, optional=frozenset(optional), outcomes=outcomes)
    if options.target is None and options.threshold is not None:
        raise DataError(f"{flag('threshold')} needs {flag('target')}, the column that it splits.")
    _check_answers(options)
    if options.files is not None and not re.search(PLACEHOLDER, options.files):
        raise DataError(
            f"{flag('files')} needs {{bag}} for a bag's id, as in 'h5/{{bag}}.h5', or the name of "
            "a column in braces."
        )
    if options.files is not None and options.instance_labels:
        raise DataError(
            f"with {flag('files')}, the sheet holds the bags' labels, so "
            f"{flag('instance_labels', True)} does not apply. For the instances' labels, use "
            f"{flag('instance_truth')}."
        )
    return options


def _check_answers(options: ReadOptions) -> None:
    given, task = options.answers.keys(), options.task
    asked = [one for one in TASKS.values() if given & one.options]
    if len(asked) > 1:
        first, second = (f"{Task.asked_by(one)} ({one.name})" for one in asked[:2])
        raise DataError(f"give {first} or {second}, not both.")
    named = [name for name in given if options.answers[name] != NONE]
    if len(task.options) > max(len(named), 1):
        raise DataError(f"{task.name} takes both {task.asked_by()}; name a column with each.")
    if options.gives("positive") and not task.has_positive:
        idle = flag("positive")
    elif options.instance_labels and not task.has_classes:
        idle = flag("instance_labels", True)
    else:
        return
    cure = f"; {flag('threshold')} makes two of {flag('target')}" * options.gives("target")
    raise DataError(f"{idle} is for classes{cure}.")
