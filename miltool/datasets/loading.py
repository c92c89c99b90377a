"""The one road from a file or a frame to a data set: read, join, resolve roles, build, check."""

import warnings
from dataclasses import replace
from pathlib import Path
from typing import Any, Unpack

import pandas as pd

from miltool.core.errors import (
    DataError,
    DataUnavailableError,
    MiltoolWarning,
    flag,
    warn,
)
from miltool.core.labels import is_text, parse_labels
from miltool.core.tasks import Task
from miltool.datasets import checks
from miltool.datasets.building import build_dataset
from miltool.datasets.catalogue import CATALOGUE
from miltool.datasets.dataset import Dataset
from miltool.datasets.formats.readers import read_file
from miltool.datasets.ignored_options import warn_of_ignored_options
from miltool.datasets.options import ALL, COLUMN_OPTIONS, NONE, Names, Options, read_options
from miltool.datasets.outcomes.reading import with_outcome
from miltool.datasets.pairs import is_pair, training_pair
from miltool.datasets.reading_options import FrameOptions, ReadingOptions, with_reading_options
from miltool.datasets.roles import resolve_roles
from miltool.datasets.sources import Source, locate, read_source, reader_options
from miltool.datasets.summary import announce

_OF_BAGS = {"group": "groups", "covariates": "covariates"}


@with_reading_options
def load_dataset(source: str | Path, **options: Unpack[ReadingOptions]) -> Dataset:
    """Read a catalogued data set, or a CSV, ARFF, MATLAB, svmlight or Parquet file.

    Where the data leaves something open that could change a result, such as the positive class,
    this raises an error that names the option to add. `info` lists such questions without stopping.

    Parameters
    ----------
    source : str or Path
        A name from `miltool datasets`, or a path.
    **options
        The keywords of `ReadingOptions`, which docs/data.md describes.
        `holdout` marks its bags; `Dataset.split` parts them from the others.

    Returns
    -------
    Dataset
        `bags` and `labels` are an estimator's X and y; `ids` names the bags.
    """
    return announce(_settled(source if isinstance(source, str) else Path(source), dict(options)))


@with_reading_options
def from_frame(
    frame: pd.DataFrame,
    bag: str | int | None = None,
    label: str | int | None = None,
    **options: Unpack[FrameOptions],
) -> Dataset:
    """Group a frame's rows into bags, by the rules for a file.

    Parameters
    ----------
    frame : DataFrame
        One instance a row. Categorical columns and columns of words are nominal features.
        Named index levels count as columns.
    bag : str or int, default=None
        The column of bag ids: its name or, if no column has that name, its number counted from 1.
        An evident name need not be given. "none" means that each row is a bag.
    label : str or int, default=None
        The column of labels, given in the same way. "none" means that there are no labels.
    **options
        As for `load_dataset`.

    Returns
    -------
    Dataset
        `bags` and `labels` are an estimator's X and y; `ids` names the bags.
    """
    if not isinstance(frame, pd.DataFrame):
        raise DataError(f"expected a pandas DataFrame, not {type(frame).__name__}.")
    return announce(_settled(frame, {"bag": bag, "label": label, **options}))


def is_readable(data: Any) -> bool:
    """Whether reading options apply to it."""
    return isinstance(data, Source)


def as_dataset(
    data: Any, options: dict[str, Any], task: Task | None = None, outcomes: Names = ()
) -> Dataset:
    """Take training data in any form that users give, or stop on what it leaves open.

    `task` settles what bare labels do not tell.
    """
    dataset = _settled(data, options, task, outcomes)
    return dataset if dataset is data else announce(dataset)


def _settled(data: Any, *settings: Any) -> Dataset:
    dataset, questions = examined(data, *settings)
    _stop_on(questions, data)
    return dataset


def examined(
    data: Any, options: dict[str, Any], task: Task | None = None, outcomes: Names = ()
) -> tuple[Dataset, list[str]]:
    """Give training data, and the questions that it leaves open."""
    if isinstance(data, pd.DataFrame):
        options = options | {n: _by_name(data, options[n]) for n in COLUMN_OPTIONS & options.keys()}
        outcomes = tuple(_by_name(data, outcomes))
    if is_readable(data):
        dataset, questions = _load(data, replace(read_options(options), outcomes=outcomes))
        return replace(dataset, _reading=options), questions
    if is_pair(data):
        refuse_options({name: one for name, one in options.items() if name != "positive"})
        return training_pair(data[0], data[1], task, options)
    if not isinstance(data, Dataset):
        raise DataError(
            "data is a catalogue name, a path, a loaded data set, a data frame or a pair "
            f"(bags, labels), not {type(data).__name__}."
        )
    refuse_options(options)
    return data, []


def load_new(source: Source, options: Options) -> Dataset:
    """Read bags for a model, as `options.expected` describes it. They need no labels."""
    dataset, questions = _load(source, options)
    _stop_on(questions, source)
    return dataset


def refuse_options(options: dict[str, Any]) -> None:
    """Refuse reading options for loaded bags, but for those that only lift checks."""
    for name, value in options.items():
        if name == "unrelated" or (name == "group" and isinstance(value, str) and value == NONE):
            continue
        read_options({name: None})  # is there such an option?
        other = f", or write Bags(..., {_OF_BAGS[name]}=)" if name in _OF_BAGS else ""
        raise DataError(
            f"{flag(name)} says how to read a file, but these bags are loaded; "
            f"give it to load_dataset or from_frame{other}."
        )


def labels_of(source: Any, options: dict[str, Any]) -> list[str]:
    """List all that a file marks as labels, if it has several, and if they are asked for or there
    is no other."""
    if not isinstance(source, str | Path) or source in CATALOGUE:
        return []
    try:
        with warnings.catch_warnings(action="ignore", category=MiltoolWarning):  # it is read again
            reading = reader_options(read_options(options | {"label": None}))
            table = read_file(locate(source), reading)
    except DataError:
        return []
    has_one = options.get("label") != ALL and (table.label or options.get("labels"))
    return [] if has_one or table.look_up(ALL) else [column.name for column in table.labels]


def _load(source: Source, options: Options) -> tuple[Dataset, list[str]]:
    try:
        name, table, options = read_source(source, options)
        roles = resolve_roles(table, options)
        dataset = build_dataset(name, roles, options)
        try:
            dataset = with_outcome(dataset, roles, options)
        except DataError as error:
            if options.expected is None or options.expected.scored:
                raise
            warn(f"the labels are not used: {error}")
        warn_of_ignored_options(roles, options)
        questions = checks.questions(dataset, roles, options)
    except DataError as error:
        if isinstance(error, DataUnavailableError) or isinstance(source, pd.DataFrame):
            raise
        raise DataError(f"{source}: {error}") from error.__cause__
    label = roles.one("label")
    if not (label in table.columns and _holds_strings(source, label.name)):
        classes = parse_labels(dataset.class_names)
        # Fractions stay text, since scikit-learn takes them for the targets of a regression.
        if not any(isinstance(one, float) and not one.is_integer() for one in classes):
            dataset = replace(dataset, classes=classes)
    most = options.parse.max_instances
    return dataset.sampled(most) if most else dataset, questions


def _holds_strings(source: Source, column: str) -> bool:
    """Return whether the source is a data frame in which this column holds strings."""
    if not isinstance(source, pd.DataFrame):
        return False
    matches = [values for name, values in source.items() if str(name).strip() == column]
    return any(is_text(values.dropna().to_numpy()) for values in matches)


def _stop_on(questions: list[str], source: Any) -> None:
    if questions:
        text = "\n  ".join([f"{len(questions)} things need an answer:", *questions])
        place = f"{source}: " if isinstance(source, str | Path) else ""
        raise DataError(place + (text if questions[1:] else questions[0]))


def _by_name(frame: pd.DataFrame, wanted: Any) -> Any:
    """A frame's columns may have numbers for names, which then come before positions."""
    if isinstance(wanted, list | tuple):
        return [_by_name(frame, column) for column in wanted]
    return str(wanted) if isinstance(wanted, int) and wanted in frame.columns else wanted
