"""The types and the documentation of the options that say how to read a data set.

A dozen public functions and methods take these options. Each declares them as
`**options: Unpack[ReadingOptions]`, which editors expand, and is decorated by
`with_reading_options`, so that `help` lists them too. `miltool.datasets.options` checks their
values. This module imports nothing heavy.
"""

import inspect
import re
from collections.abc import Callable, Mapping, Sequence
from functools import partial, wraps
from pathlib import Path
from typing import Any, TypedDict, TypeVar, cast

from miltool.core.errors import ConfigError, did_you_mean

_Function = TypeVar("_Function", bound=Callable[..., Any])
_Column = str | int  # its name, or its number counted from 1
_Columns = _Column | Sequence[_Column]
_Pairs = str | Sequence[str] | Mapping[str, Any]  # each "COLUMN=VALUE", or values by column

_PAIR_HINT = "To give bags with their labels, pass the pair (bags, y) as the data."


class FrameOptions(TypedDict, total=False):
    """All `ReadingOptions` except `bag` and `label`, which `from_frame` takes by position."""

    labels: str | Path | None
    on: str | None
    target: _Columns | None
    threshold: float | None
    time: _Columns | None
    event: _Column | None
    positive: str | float | Sequence[str | float] | None
    censored: str | float | Sequence[str | float] | None
    instance_labels: bool | None
    instance_truth: _Column | None
    populations: _Column | None
    group: _Column | None
    fold: _Column | None
    covariates: _Columns | None
    where: _Pairs | None
    holdout: _Pairs | None
    stratify: _Column | None
    subgroup: _Columns | None
    unrelated: bool | None
    use: _Columns | None
    ignore: _Columns | None
    nominal: _Columns | None
    missing: _Pairs | None
    keep: _Columns | None
    files: str | None
    array: str | None
    max_instances: int | None
    drop_empty: bool | None
    skip_bad_files: bool | None
    separator: str | None
    decimal: str | None
    encoding: str | None
    header: bool | None


class ReadingOptions(FrameOptions, total=False):
    """The keyword options that say how to read a data set.

    None is the same as leaving an option out. A column is given by its name, or by its number
    counted from 1.

    Other Parameters
    ----------------
    bag : str or int, default=None
        The column of bag ids. In all these options, a column is given by its name or by its
        position counted from 1. Pass "none" to make each row a bag. By default, a column with a
        standard name such as "bag_id" is used.
    label : str or int, default=None
        The column of labels. Pass "none" if the data has no labels. By default, a column with a
        standard name such as "label" is used. `compare` also accepts a list of columns, to predict
        several outcomes.
    labels : str or Path, default=None
        The path of a metadata table to join to the data. The table has one row per bag or per
        patient.
    on : str, default=None
        The columns on which the metadata table `labels` is joined to the data, written as
        "DATA_COLUMN=METADATA_COLUMN". By default, columns with the same name are used.
    target : str or int, default=None
        A column of numbers to predict (regression), instead of a label. `compare` also accepts a
        list of columns.
    threshold : float, default=None
        The value at which `target` is split into two classes. Targets at or above this value become
        class 1, and the others become class 0.
    time : str, int or list, default=None
        For survival, the column of times until the event or the last follow-up. If you give several
        columns, each bag's time comes from the first column that has a value.
    event : str or int, default=None
        For survival, the column that says whether the event was observed.
    positive : str, number or bool, default=None
        The positive class. If there are more than two classes, this class is compared with all the
        others together. For survival, it is the value in the `event` column that means that the
        event occurred. `compare` also accepts a list, with one class per outcome.
    censored : str, number or list, default=None
        For survival, the values in the `event` column that count as censored. miltool asks for them
        if a value beside `positive` could be an event too, such as a death from another cause.
    instance_labels : bool, default=None
        If True, the label column holds a label for each instance. A bag is then positive if any of
        its instances is positive.
    instance_truth : str or int, default=None
        A column with the true label of each instance. It is used only to evaluate explanations.
    populations : str or int, default=None
        A column with the population of each instance, that is, its kind, such as a cell type. The
        column is not used as a feature. `compare` and `explain` test how much each population
        contributes to the bags' scores.
    group : str or int, default=None
        A column that identifies related bags. Bags with the same value stay in the same fold. Pass
        "none" for no groups. By default, the patient column is used if the data has one.
    fold : str or int, default=None
        A column that gives each bag's test fold. By default, the column `bag_fold` is used if it
        exists.
    covariates : str, int or list, default=None
        Columns that describe a whole bag, such as the patient's age. Methods learn from them in
        addition to the instances.
    where : str, list or dict, default=None
        One or more conditions of the form "COLUMN=VALUE". Only the bags that match are read.
        Instead of `=` you can write `!=`, and for numbers and ISO dates also `<`, `<=`, `>` or
        `>=`. If several conditions use `=` on the same column, a bag must match one of them. All
        other conditions must hold together.
    holdout : str, list or dict, default=None
        Conditions that select the test set. They are written like `where`, but must all refer to
        one column. The matching bags are never trained on.
    stratify : str or int, default=None
        A column on which the folds are balanced, in addition to the outcome. If this column or a
        `subgroup` column predicts the outcome, the methods are also evaluated among bags that have
        the same value in that column.
    subgroup : str, int or list, default=None
        Columns that divide the bags into subgroups. The metrics are also reported for each
        subgroup.
    unrelated : bool, default=None
        If True, test bags are assumed to share no group with the training bags, even if their ids
        match.
    use : str, int or list, default=None
        Columns to use as features, even if miltool would otherwise leave them out. In a name, `*`
        matches any text.
    ignore : str, int or list, default=None
        Columns to leave out. In a name, `*` matches any text.
    nominal : str, int or list, default=None
        Columns that hold categories, even if they look like numbers.
    missing : str, list or dict, default=None
        The codes that mark a missing value, each written as "COLUMN=VALUE". With "COLUMN=none", no
        word in that column is treated as missing, not even "NA".
    keep : str, int or list, default=None
        Columns to keep with the instances without using them as features.
    files : str, default=None
        If the data is a table that lists one file per bag, the pattern of the files' paths, such as
        "h5/{bag}.h5". A column's name in braces is replaced by its value. Any column may be named.
    array : str, default=None
        The name of the array or variable in the file that holds the features. For AnnData, name an
        entry of `obsm` or `layers` to use instead of `X`.
    max_instances : int, default=None
        The maximum number of instances per bag. A larger bag is reduced to a sample of this size.
        By default, all instances are kept.
    drop_empty : bool, default=None
        If True, bags without instances are left out. By default, they raise an error.
    skip_bad_files : bool, default=None
        If True, a bag's file is left out if it cannot be used. By default, it raises an error.
    separator : str, default=None
        The column separator, which is a single character or the word "tab" or "space". By default,
        it is detected from the file.
    decimal : {".", ","}, default=None
        The decimal mark. By default, it is detected from the file.
    encoding : str, default=None
        The encoding of a text file, such as "cp1252". The default is UTF-8.
    header : bool, default=None
        Whether the first row holds the column names. By default, this is detected from the file.
    """

    bag: _Column | None
    label: _Columns | None


def with_reading_options(function: _Function) -> _Function:
    """Spell out a function's `**options` in its signature and its docstring.

    An option that is None, its default, does not reach the function. The docstring gets the section
    "Other Parameters" before its "Examples", without the options that the function has as
    parameters of its own.

    `entries` holds each option's text from the docstring of `ReadingOptions`. It is empty under
    `python -OO`, and the names then come from the annotations.
    """
    signature, types = inspect.signature(function), ReadingOptions.__annotations__
    *parameters, _ = signature.parameters.values()  # all but `**options`
    _, _, section = inspect.cleandoc(ReadingOptions.__doc__ or "").partition("-\n")
    entries = {entry.partition(" ")[0]: entry for entry in re.split(r"\n(?=\w)", section) if entry}
    names = [name for name in entries or types if name not in signature.parameters]
    keyword = partial(inspect.Parameter, kind=inspect.Parameter.KEYWORD_ONLY, default=None)
    parameters += [keyword(name, annotation=types[name]) for name in names]
    known = [parameter.name for parameter in parameters if parameter.name != "self"]

    @wraps(function)
    def wrapper(*args: Any, **kwargs: Any) -> Any:
        for key in kwargs:
            if key not in known:
                hint = _PAIR_HINT if key == "y" else did_you_mean(key, known)
                raise ConfigError(f"'{key}' is not an option. {hint}")
        kwargs = {key: kwargs[key] for key in kwargs if kwargs[key] is not None or key not in names}
        return function(*args, **kwargs)

    vars(wrapper)["__signature__"] = signature.replace(parameters=parameters)
    if function.__doc__:  # `python -OO` drops docstrings
        text, heading, examples = inspect.cleandoc(function.__doc__).partition("\n\nExamples\n")
        listed = "\n".join(entries[name] for name in names)
        text += f"\n\nOther Parameters\n----------------\n{listed}"
        wrapper.__doc__ = text + heading + examples
    return cast(_Function, wrapper)
