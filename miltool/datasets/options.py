"""The options that say how to read a data set, checked and sorted into three records.

`ParseOptions` is about the files, `ColumnRoles` about what their columns mean, and `StudyDesign`
about how the bags are evaluated. Each field of these is a config key, a flag and a keyword in
Python; `reading_options` describes them one by one. `Options` holds all three.

A `Task` is classification, regression or survival, and its `options` are those that name the
columns of y, the *outcome*. It `has_positive` if the option `positive` applies to it, and its
`options_hint` lists its options for a message. `flag` spells an option as the user would write it,
and `as_command` does the same for a command.
"""

import math
import re
from collections.abc import Iterable
from dataclasses import dataclass, field, fields, replace
from numbers import Integral, Real
from os import PathLike
from pathlib import Path
from typing import Any

from miltool.core.bags import Feature
from miltool.core.errors import DataError, as_command, flag
from miltool.core.tasks import CLASSIFICATION, TASKS, Task
from miltool.datasets.conditions import ORDERINGS, Condition

Name = str | int  # of a column, or its number counted from 1
Names = tuple[Name, ...]

NONE = "none"  # as an option's value: there are no bag ids, labels, groups or missing codes
ALL = "all"  # as `label` of an experiment: each of a file's several labels
OUTCOME_OPTIONS = tuple(name for task in TASKS.values() for name in task.options)
MULTI_OUTCOME_OPTIONS = ("label", "target")  # an experiment may give several of these
Y_OPTIONS = (*OUTCOME_OPTIONS, "instance_truth")  # their columns are never features
ROLE_OPTIONS = ("bag", *Y_OPTIONS, "group", "fold")
CONDITION_OPTIONS = ("where", "holdout")  # take conditions, such as site!=C
STUDY_OPTIONS = (*CONDITION_OPTIONS, "stratify", "subgroup", "covariates")  # columns of whole bags
BAG_OPTIONS = (*OUTCOME_OPTIONS, "group", "fold", *STUDY_OPTIONS)  # all that describe whole bags
INSTANCE_OPTIONS = ("use", "ignore", "nominal", "keep", "instance_truth", "populations")
COLUMN_OPTIONS = {*ROLE_OPTIONS, *STUDY_OPTIONS, *INSTANCE_OPTIONS} - {*CONDITION_OPTIONS}
PATH_OPTIONS = ("labels",)  # file paths; not `files`, which is relative to the data's table
PLACEHOLDER = r"\{([^{}]+)\}"  # such as {bag}, in the option `files`
_COMPOUND = re.compile(  # such as "50<=age<65", or "age>=50 and sex=F"
    r"^\s*[-\d.]+\s*[<>]=?[^<>=]+[<>]|[<>=][^<>=\"']+(\s(and|or)\s|&)[^<>=\"']+[<>=]", re.IGNORECASE
)
_SEPARATORS = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";"}


class IfPresent(str):
    """A column's name, marked so that it is no error if the file lacks that column."""


@dataclass(frozen=True)
class ParseOptions:
    """The options that say where the files are, and how they are written.

    `array` names the array or variable that holds the features. `labels` is the path of a table of
    bags or patients, and `on` its join columns, as "DATA_COLUMN=METADATA_COLUMN". `files` is
    the pattern of each bag's own file. Larger bags are sampled down to `max_instances`, and
    `drop_empty` leaves out bags without instances.
    """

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
        if not isinstance(self.labels, str | PathLike | None):
            raise DataError(
                f"{flag('labels')} takes the path of a file. To use a data frame, merge it into "
                "the instances' frame, or into the `obs` of AnnData."
            )
        if self.separator is not None:
            object.__setattr__(self, "separator", _SEPARATORS.get(self.separator, self.separator))
            if len(self.separator) != 1 or self.separator in '"\r\n':
                choices = "one character, 'tab' or 'space'"
                raise DataError(f"{flag('separator')} takes {choices}, not {self.separator!r}.")
        if self.decimal not in (None, ".", ","):
            raise DataError(f"{flag('decimal')} takes '.' or ',', not {self.decimal!r}.")
        limit = self.max_instances
        if limit is not None and not (isinstance(limit, Integral) and limit > 0):
            raise DataError(f"{flag('max_instances')} takes 1 or more, not {limit!r}.")
        if self.files is not None and not re.search(PLACEHOLDER, self.files):
            raise DataError(
                f"{flag('files')} needs {{bag}} for a bag's id, as in 'h5/{{bag}}.h5', or the name "
                "of a column in braces."
            )


@dataclass(frozen=True)
class ReaderOptions(ParseOptions):
    """What a reader of a file format is told. A reader gives no column a role.

    Attributes
    ----------
    named_columns : tuple of str
        The columns that any option names, in lower case or as numbers from 1. A reader keeps them
        as they are written, so that 007 does not become 7.
    as_text : bool
        Whether to keep all columns as they are written.
    bag_variable : str
        The MATLAB variable that the option `bag` names.
    ignored : tuple of str
        The columns of the option `ignore`, which do not count towards the limit on features.
    is_bags_file : bool
        Whether the file is one of many that each hold a bag.
    """

    named_columns: tuple[str, ...] = ()
    as_text: bool = False
    bag_variable: str = ""
    ignored: tuple[str, ...] = ()
    is_bags_file: bool = False

    def is_named(self, name: str, index: int) -> bool:
        """Return whether an option names the column with this name and this index from 0."""
        return name.casefold() in self.named_columns or str(index + 1) in self.named_columns


@dataclass(frozen=True)
class ColumnRoles:
    """The options that say what the columns mean. A model remembers them for new data.

    Attributes
    ----------
    bag, label, group, fold
        The columns of the bag ids, the classes, the groups that folds keep whole, and test folds.
    target, threshold
        A column of numbers to predict, and the value from which to take them as class 1 instead.
    time, event
        The columns of a survival outcome.
    positive
        The positive class or, for survival, the value that means the event.
    censored : tuple
        For survival, the other values of the event column that the user confirms as censored.
    instance_labels : bool
        Whether the labels are those of instances, so that a bag is positive if any of them is.
    instance_truth
        The column of the instances' true labels, which are used only for scoring.
    populations
        The column of the instances' kinds, such as cell types, by which their scores are summed up.
    covariates
        The columns that describe whole bags, to learn from beside the instances.
    use, ignore, nominal, keep
        The columns to take as features, to leave out, to read as categories, and to carry along
        without making them features.
    missing : tuple of str
        The codes that stand for unknown values, as "COLUMN=VALUE".
    """

    bag: Name | None = None
    label: Name | None = None
    target: Name | None = None
    threshold: float | None = None
    time: Names = ()
    event: Name | None = None
    positive: str | int | float | bool | None = None
    censored: tuple[str | float, ...] = ()
    instance_labels: bool = False
    instance_truth: Name | None = None
    populations: Name | None = None
    group: Name | None = None
    fold: Name | None = None
    covariates: Names = ()
    use: Names = ()
    ignore: Names = ()
    nominal: Names = ()
    keep: Names = ()
    missing: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        _check_column_value_pairs(self.missing, flag("missing", "age=999"))
        if self.threshold is not None:
            if not (isinstance(self.threshold, Real) and math.isfinite(self.threshold)):
                raise DataError(f"{flag('threshold')} takes a number, not {self.threshold!r}.")
            if self.target is None:
                hint = f"{flag('target')}, the column that it splits"
                raise DataError(f"{flag('threshold')} needs {hint}.")
        tasks = [task for task in TASKS.values() if self.outcome.keys() & task.options]
        if len(tasks) > 1:
            first, second = (f"{Task.options_hint(task)} ({task.name})" for task in tasks[:2])
            raise DataError(f"give {first} or {second}, not both.")
        task, n_named = self.task, sum(names != (NONE,) for names in self.outcome.values())
        if len(task.options) > max(n_named, 1):
            both = task.options_hint()
            raise DataError(f"{task.name} takes both {both}; name a column with each.")
        hint = f"; {flag('threshold')} makes two of {flag('target')}" if self.target else ""
        if self.positive is not None and not task.has_positive:
            raise DataError(f"{flag('positive')} is for classes{hint}.")
        if self.censored and (self.event is None or self.positive is None):
            needed = f"{flag('event')}, and {flag('positive')} with the value that means the event"
            raise DataError(f"{flag('censored')} needs {needed}.")
        if self.instance_labels and not task.has_classes:
            raise DataError(f"{flag('instance_labels', True)} is for classes{hint}.")

    @property
    def outcome(self) -> dict[str, Names]:
        """The columns of y, by option. A `label` of "none" is dropped if another option is set."""
        columns = {option: as_tuple(option, getattr(self, option)) for option in OUTCOME_OPTIONS}
        columns = {option: names for option, names in columns.items() if names}
        if len(columns) > 1 and self.label == NONE:
            del columns["label"]
        return columns

    @property
    def task(self) -> Task:
        """The task that the options ask for. A target with a threshold is classification."""
        tasks = [task for task in TASKS.values() if self.outcome.keys() & task.options]
        return tasks[-1] if tasks and self.threshold is None else CLASSIFICATION


@dataclass(frozen=True)
class StudyDesign:
    """The options for the choice of bags, the test set, the folds, and the metrics by subgroup.

    `where` chooses the bags to read, and `holdout` marks the test bags, each by conditions such as
    "site=B". `unrelated` declares that no test bag is of a training bag's group, whatever their ids
    suggest.
    """

    where: tuple[str, ...] = ()
    holdout: tuple[str, ...] = ()
    stratify: Name | None = None
    subgroup: Names = ()
    unrelated: bool = False

    def __post_init__(self) -> None:
        _parse_conditions("where", self.where)
        if len({c.column.casefold() for c in _parse_conditions("holdout", self.holdout)}) > 1:
            raise DataError(f"{flag('holdout')} may name several values, but only of one column.")


@dataclass(frozen=True)
class ExpectedData:
    """What a fitted model expects of new data.

    Attributes
    ----------
    n_features : int
    features : tuple of Feature or None
        None if the model was fitted on arrays, whose features have no names.
    left_out, classes, rest : tuple of str
        From training: the columns that were not taken as features, the classes, and the labels that
        were merged into the negative class.
    optional : frozenset
        The options, and the columns to keep, that are only remembered from training. They apply
        only where the new data suits them.
    is_scored : bool
        Whether the outcome is needed. If not, a problem with it is only a warning.
    """

    n_features: int
    features: tuple[Feature, ...] | None = None
    left_out: tuple[str, ...] = ()
    classes: tuple[str, ...] = ()
    rest: tuple[str, ...] = ()
    optional: frozenset[Name] = frozenset()
    is_scored: bool = False


@dataclass(frozen=True)
class Options:
    """Everything that decides how one source is loaded.

    Attributes
    ----------
    parse, roles, design
        The user's options.
    outcomes : tuple
        All the labels or targets that one experiment predicts of these bags.
    expected : ExpectedData or None
        Set if the data is for a fitted model, and None if it is for training.
    """

    parse: ParseOptions = field(default_factory=ParseOptions)
    roles: ColumnRoles = field(default_factory=ColumnRoles)
    design: StudyDesign = field(default_factory=StudyDesign)
    outcomes: Names = ()
    expected: ExpectedData | None = None

    def is_optional(self, name: Name) -> bool:
        """Return whether this option or column applies only if the data suits it.

        That is so if it is only remembered from a model's training, or is marked `IfPresent`.
        """
        return isinstance(name, IfPresent) or bool(self.expected and name in self.expected.optional)

    def flag_if_set(self, name: str) -> str:
        """Return the option as the user writes it, such as --bag; or '' if it has its default."""
        record = self.parse if hasattr(self.parse, name) else self.roles
        value, default = getattr(record, name), OPTION_DEFAULTS[name]
        return "" if value is default else flag(name, value if name == "header" else None)

    def updated(self, **changes: Any) -> "Options":
        """Return a copy with these options changed, in whichever record each belongs to."""
        records: dict[str, Any] = {}
        for name in ("parse", "roles", "design"):
            record = getattr(self, name)
            records[name] = replace(record, **{k: changes[k] for k in vars(record) if k in changes})
        return replace(self, **records)

    def columns(self, option: str) -> Names:
        """Return the columns that an option names. "none" names no column."""
        if option in CONDITION_OPTIONS:
            return tuple(dict.fromkeys(condition.column for condition in self.conditions(option)))
        if option == "missing":
            return tuple(dict.fromkeys(column for column, _ in self.pairs(option)))
        value = (vars(self.roles) | vars(self.design))[option]
        return tuple(name for name in as_tuple(option, value) if name != NONE)

    def pairs(self, option: str) -> list[tuple[str, str]]:
        """Return each column and value that the option `missing` names."""
        return [split_pair(pair) for pair in getattr(self.roles, option)]

    def conditions(self, option: str) -> list[Condition]:
        """Return the conditions of the option `where` or `holdout`."""
        return _parse_conditions(option, getattr(self.design, option))

    def for_reader(self, options: Iterable[str], *other_columns: Name) -> ReaderOptions:
        """Return the options for a reader, which tell it to keep some columns as they are written.

        Those are the columns of these `options`, the `other_columns`, and a model's categorical
        features. The name "coords" also stands for the columns x and y.
        """
        names = [*other_columns, *(name for option in options for name in self.columns(option))]
        features = self.expected.features if self.expected else None
        names += [feature.name for feature in features or () if feature.categories]
        caseless = {str(name).strip().casefold() for name in names}
        caseless |= {"x", "y"} if "coords" in caseless else set()
        ignored = ("*",) if self.expected else tuple(map(str, self.roles.ignore))
        named_columns = tuple(sorted(caseless))
        return ReaderOptions(**vars(self.parse), named_columns=named_columns, ignored=ignored)

    def for_table(self, *join_keys: str) -> ReaderOptions:
        """Return the reader's options for a table of data or metadata, and not one bag's file.

        All columns that have a role, or that a metadata table may be joined on, stay as written.
        `join_keys` are further such columns.
        """
        keys = filter(None, [*split_pair(self.parse.on or ""), *join_keys])
        role_options = {*COLUMN_OPTIONS, *CONDITION_OPTIONS} - {"use", "ignore"}
        reader = self.for_reader(role_options, *self.outcomes, *keys)
        return replace(reader, as_text=bool(self.parse.files), bag_variable=str(self.roles.bag))


OPTION_CLASSES = (ParseOptions, ColumnRoles, StudyDesign)
OPTION_DEFAULTS = {f.name: f.default for record in OPTION_CLASSES for f in fields(record)}
OPTION_NAMES = tuple(OPTION_DEFAULTS)
REPEATABLE_OPTIONS = {name for name, default in OPTION_DEFAULTS.items() if default == ()}


def parse_options(keywords: dict[str, Any]) -> Options:
    """Check the values of the options as a user gives them, and sort them into their records."""
    values = {}
    for name, value in keywords.items():
        if name in REPEATABLE_OPTIONS:
            value = as_tuple(name, value)
        elif name in (*ROLE_OPTIONS, "populations") and isinstance(value, list | tuple):
            hint = f" Only {as_command('compare')} and configs take several."
            hint = hint if name in MULTI_OUTCOME_OPTIONS else ""
            raise DataError(f"{flag(name)} takes one column here.{hint}")
        values[name] = str(value) if isinstance(value, Path) else value
    return Options().updated(**values)


def as_tuple(option: str, value: Any) -> tuple[Any, ...]:
    """Return an option's value as a tuple of none, one or several.

    For `where`, `holdout` and `missing`, a dict from columns to values becomes "COLUMN=VALUE".
    """
    if option in (*CONDITION_OPTIONS, "missing") and isinstance(value, dict):
        pairs = [(name, item) for name in value for item in as_tuple("", value[name]) or [""]]
        if option == "missing":
            return tuple(f"{name}={item}" for name, item in pairs if item != "")
        return tuple(str(Condition(str(name), "=", str(item))) for name, item in pairs)
    if isinstance(value, Iterable) and not isinstance(value, str | dict):
        return tuple(value)
    return () if value is None else (value,)


def split_pair(pair: str) -> tuple[str, str]:
    """Split "COLUMN=VALUE" into its column and its value."""
    column, _, value = pair.partition("=")
    return column.strip(), value.strip()


def _parse_conditions(option: str, texts: Iterable[Any]) -> list[Condition]:
    conditions = []
    for text in texts:
        if not (isinstance(text, str) and (condition := Condition.parse(text))):
            examples = f"{flag(option, 'site=B')} or {flag(option, 'age>=65')}"
            raise DataError(f"write a column and its value, as in {examples}, not {text!r}.")
        if condition.operator in ORDERINGS and _COMPOUND.search(text):
            both = f"{flag(option, 'age>=50')} and {flag(option, 'age<65')}"
            raise DataError(f"{text!r} holds several conditions. Give each on its own: {both}.")
        conditions.append(condition)
    return conditions


def _check_column_value_pairs(pairs: Iterable[Any], example: str) -> None:
    for pair in pairs:
        if not (isinstance(pair, str) and all(split_pair(pair))):
            raise DataError(f"write a column and its value, as in {example}, not {pair!r}.")
