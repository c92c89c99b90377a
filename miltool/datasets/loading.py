"""Loads a file or a frame as a `Dataset`. Every command and public function reads data here.

`_load` runs the steps: read one table (`sources`), give its columns their roles (`roles`), build
the bags (`building`), add the outcome (`outcomes`), and check the result (`checks`). The checks
give *ambiguities*: messages on what only the user can settle, such as which class is positive.
They are errors, except in `miltool info` and when `convert` reads back what it has written.

A `Source` is a name in the `CATALOGUE` of benchmarks, a path or a frame. `parse_options` turns the
user's reading options into `Options`, whose `expected` is None for training data, and else
describes the fitted model that the data is for. `COLUMN_OPTIONS` are the options that name columns,
and `NONE` and `ALL` are the words "none" and "all". `with_reading_options` spells out a function's
`**options` in its signature and docstring. `flag` spells an option as the user writes it.
"""

import warnings
from dataclasses import replace
from pathlib import Path
from typing import Any, Unpack

import pandas as pd

from miltool.core.errors import DataError, DataUnavailableError, MiltoolWarning, flag, warn
from miltool.core.labels import is_text, parse_labels
from miltool.core.tasks import Task
from miltool.datasets import checks
from miltool.datasets.building import build_dataset
from miltool.datasets.catalogue import CATALOGUE
from miltool.datasets.dataset import Dataset
from miltool.datasets.formats.readers import read_file
from miltool.datasets.ignored_options import warn_of_ignored_options
from miltool.datasets.options import ALL, COLUMN_OPTIONS, NONE, Names, Options, parse_options
from miltool.datasets.outcomes.reading import with_outcome
from miltool.datasets.reading_options import FrameOptions, ReadingOptions, with_reading_options
from miltool.datasets.roles import resolve_roles
from miltool.datasets.sources import Source, locate, read_source
from miltool.datasets.summary import report_summary
from miltool.datasets.xy_pairs import is_xy_pair, training_data_from_xy

_BAGS_KEYWORDS = {"group": "groups", "covariates": "covariates"}  # option: keyword of `Bags`


@with_reading_options
def load_dataset(source: Any, **options: Unpack[ReadingOptions]) -> Dataset:
    """Load a data set from a file or a folder of files, or load a built-in data set by name.

    The file may be CSV, a workbook, ARFF, MATLAB, svmlight, Parquet, AnnData or FCS, and may be
    compressed. miltool detects the file's layout and the role of each column, such as bag id, label
    or feature. If an ambiguity could change a result, such as which class is positive, this
    function raises an error that names the option to add. `info` lists these ambiguities without
    raising an error.

    Parameters
    ----------
    source : str, Path or AnnData
        A path, a name that `miltool datasets` lists, such as "musk1", or an AnnData object.
    **options
        The options for reading the data, which are listed below. The option `holdout` only marks
        the test bags. Call `Dataset.split` to separate them from the training bags.

    Returns
    -------
    Dataset
        The data set. Pass its `bags` and `labels` to an estimator as `X` and `y`. Its `ids` are the
        names of the bags.

    See Also
    --------
    from_frame : Group the rows of a data frame into bags.

    Examples
    --------
    >>> import miltool
    >>> data = miltool.load_dataset("musk1")
    >>> len(data.bags), data.bags.n_instances, data.bags.n_features
    (92, 476, 166)

    A CSV file has one instance per row:

    >>> from pathlib import Path
    >>> _ = Path("scans.csv").write_text("scan,size,ill\\na,0.5,no\\na,0.7,no\\nb,2.5,yes\\n")
    >>> data = miltool.load_dataset("scans.csv", bag="scan", label="ill")
    >>> data.ids, data.labels.tolist()
    (('a', 'b'), ['no', 'yes'])
    """
    return as_dataset(source if is_source(source) else Path(source), dict(options))


@with_reading_options
def from_frame(
    frame: pd.DataFrame,
    bag: str | int | None = None,
    label: str | int | None = None,
    **options: Unpack[FrameOptions],
) -> Dataset:
    """Group the rows of a data frame into bags, by the same rules as for a file.

    Parameters
    ----------
    frame : DataFrame
        A table with one instance per row. Categorical columns and text columns become nominal
        (categorical) features. A column that holds lists of numbers becomes one feature per
        position in the lists. Named index levels are treated as columns.
    bag : str or int, default=None
        The column of bag ids, given by its name or by its position counted from 1. An integer is
        read as a position only if no column has that integer as its name. A column with a standard
        name, such as "bag", is found automatically. Pass "none" to make each row a bag.
    label : str or int, default=None
        The column of labels, given by name or position like `bag`. Pass "none" if the data has no
        labels.
    **options
        The options for reading the data, as in `load_dataset`.

    Returns
    -------
    Dataset
        The data set. Pass its `bags` and `labels` to an estimator as `X` and `y`. Its `ids` are the
        names of the bags.

    See Also
    --------
    load_dataset : Load a data set from a file, or a built-in data set by name.

    Examples
    --------
    >>> import miltool
    >>> import pandas as pd
    >>> frame = pd.DataFrame(
    ...     {"scan": ["a", "a", "b"], "size": [0.5, 0.7, 2.5], "ill": [0, 0, 1]}
    ... )
    >>> data = miltool.from_frame(frame, bag="scan", label="ill")
    >>> data.ids, data.bags.sizes.tolist(), data.labels.tolist()
    (('a', 'b'), [2, 1], [0, 1])
    """
    if not isinstance(frame, pd.DataFrame):
        raise DataError(f"expected a pandas DataFrame, not {type(frame).__name__}.")
    return as_dataset(frame, {"bag": bag, "label": label, **options})


def is_source(data: Any) -> bool:
    """Return whether this is a name, a path, a frame or AnnData, to which reading options apply."""
    return isinstance(data, Source)


def as_dataset(
    data: Any, options: dict[str, Any], task: Task | None = None, outcomes: Names = ()
) -> Dataset:
    """Return training data as a `Dataset`, and say how it was read; raise on any ambiguity.

    The parameters are those of `load_with_ambiguities`.
    """
    dataset, ambiguities = load_with_ambiguities(data, options, task, outcomes)
    _raise_on_ambiguities(ambiguities, data)
    if dataset is not data:
        report_summary(dataset)
    return dataset


def load_with_ambiguities(
    data: Any, options: dict[str, Any], task: Task | None = None, outcomes: Names = ()
) -> tuple[Dataset, list[str]]:
    """Return training data as a `Dataset`, with a message for each ambiguity.

    `data` is a catalogue name, a path, a frame, a pair (X, y) or a `Dataset`, and `options` are
    the user's reading options. `task` is for a pair, whose y may not show it. `outcomes` are all
    the columns that one experiment predicts, none of which may become a feature.
    """
    if isinstance(data, pd.DataFrame):
        names = COLUMN_OPTIONS & options.keys()
        options = options | {name: _numbers_as_names(data, options[name]) for name in names}
        outcomes = tuple(_numbers_as_names(data, outcomes))
    if is_source(data):
        dataset, ambiguities = _load(data, replace(parse_options(options), outcomes=outcomes))
        return replace(dataset, reading_options=dataset.reading_options | options), ambiguities
    if is_xy_pair(data):
        refuse_options({name: value for name, value in options.items() if name != "positive"})
        return training_data_from_xy(data[0], data[1], task, options)
    if not isinstance(data, Dataset):
        raise DataError(
            "data must be a built-in data set's name, a path, a loaded data set, a data frame, "
            f"AnnData or a pair (bags, labels), not {type(data).__name__}."
        )
    refuse_options(options)
    return data, []


def load_for_model(source: Source, options: Options) -> Dataset:
    """Load new data for a fitted model, which `options.expected` describes. It needs no labels."""
    dataset, ambiguities = _load(source, options)
    _raise_on_ambiguities(ambiguities, source)
    return dataset


def refuse_options(options: dict[str, Any]) -> None:
    """Raise if reading options are given for data that is loaded already.

    Two options are allowed, as they only turn off a check: `unrelated`, which allows test bags to
    share ids with training bags, and `group="none"`.
    """
    for name, value in options.items():
        if name == "unrelated" or (name == "group" and isinstance(value, str) and value == NONE):
            continue
        hint = f", or write Bags(..., {_BAGS_KEYWORDS[name]}=)" if name in _BAGS_KEYWORDS else ""
        raise DataError(
            f"{flag(name)} says how to read a file, but these bags are loaded; "
            f"give it to load_dataset or from_frame{hint}."
        )


def list_label_columns(source: Any, options: dict[str, Any]) -> list[str]:
    """Return the names of a multi-label file's labels, each to become a data set of its own.

    The list is empty for any other source, and for a file that has a default label, unless the
    option `label` is "all". A default label is one that the format marks (`table.label`), or comes
    from the separate table of the option `labels`. A column that is called "all" also gives [].
    `locate` finds the source's file, and `for_table` gives the options for reading one table.
    """
    if not isinstance(source, str | Path) or source in CATALOGUE:
        return []
    try:
        with warnings.catch_warnings(action="ignore", category=MiltoolWarning):  # it is read again
            table = read_file(locate(source), parse_options(options | {"label": None}).for_table())
    except DataError:
        return []
    has_default = options.get("label") != ALL and (table.label or options.get("labels"))
    return [] if has_default or table.look_up(ALL) else [c.name for c in table.label_columns]


def _load(source: Source, options: Options) -> tuple[Dataset, list[str]]:
    """Run every step from a source to its data set and its ambiguities. Errors name the source.

    Class names such as "1" or "True" become integers or booleans, unless a frame held them as
    strings. Fractions stay text, since scikit-learn would take them for the targets of a
    regression. A problem with the outcome is only a warning if the data is to be predicted, and not
    scored. A `DataUnavailableError`, for a benchmark that could not be downloaded, passes
    unchanged. `sampled` cuts each bag down to at most that many instances.
    """
    try:
        name, table, options = read_source(source, options)
        roles = resolve_roles(table, options)
        dataset = build_dataset(name, roles, options)
        try:
            dataset = with_outcome(dataset, roles, options)
        except DataError as error:
            if options.expected is None or options.expected.is_scored:
                raise
            warn(f"the labels are not used: {error}")
        warn_of_ignored_options(roles, options)
        ambiguities = checks.find_ambiguities(dataset, roles, options)
    except DataError as error:
        if isinstance(error, DataUnavailableError) or not isinstance(source, str | Path):
            raise
        raise DataError(f"{source}: {error}") from error.__cause__
    if options.expected is None and options.parse.files:  # which a folder's names may have given
        dataset = replace(dataset, reading_options={"files": options.parse.files})
    label = roles.column("label")
    if not (label in table.columns and _holds_strings(source, label.name)):
        classes = parse_labels(dataset.class_names)
        if not any(isinstance(value, float) and not value.is_integer() for value in classes):
            dataset = replace(dataset, classes=classes)
    max_instances = options.parse.max_instances
    return dataset.sampled(max_instances) if max_instances else dataset, ambiguities


def _holds_strings(source: Source, column: str) -> bool:
    """Return whether the source is an object in memory whose column of this name holds strings."""
    if isinstance(source, str | Path):
        return False
    frame = source if isinstance(source, pd.DataFrame) else source.obs
    matches = [values for name, values in frame.items() if str(name).strip() == column]
    return any(is_text(values.dropna().to_numpy()) for values in matches)


def _raise_on_ambiguities(ambiguities: list[str], source: Any) -> None:
    """Raise one error that lists all the ambiguities, if there are any."""
    if len(ambiguities) > 1:
        ambiguities = [f"{len(ambiguities)} things need an answer:", *ambiguities]
    if ambiguities:
        prefix = f"{source}: " if isinstance(source, str | Path) else ""
        raise DataError(prefix + "\n  ".join(ambiguities))


def _numbers_as_names(frame: pd.DataFrame, columns: Any) -> Any:
    """Turn the integers that are names of the frame's columns into text.

    An integer would otherwise be read as a column's position.
    """
    if isinstance(columns, list | tuple):
        return [_numbers_as_names(frame, column) for column in columns]
    return str(columns) if isinstance(columns, int) and columns in frame.columns else columns
