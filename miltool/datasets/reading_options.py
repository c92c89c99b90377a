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
        The column of bag ids, by name or by number from 1, as for every column below. "none" makes
        each row a bag. By default the column with an evident name, such as "bag_id".
    label : str or int, default=None
        The column of labels; "none" if there is none. By default the column with an evident name.
        `compare` also takes a list, for several outcomes.
    labels : str or Path, default=None
        A metadata table, with a row for each bag or patient, to join to the data.
    on : str, default=None
        "DATA_COLUMN=METADATA_COLUMN": the pair of columns on which `labels` is joined. By default
        the columns of the same name.
    target : str or int, default=None
        A column of numbers to predict, in place of a label. `compare` also takes a list.
    threshold : float, default=None
        Split `target` into the classes 0 and 1; at least this value is 1.
    time : str, int or list, default=None
        For survival, the column of times until the event or the last follow-up. Of several
        columns, the first with a value counts.
    event : str or int, default=None
        For survival, the column that says whether the event was seen.
    positive : str, number or bool, default=None
        The positive class; of more than two, that class against the rest. For survival, the value
        that means the event. `compare` also takes a list, with a class for each outcome.
    instance_labels : bool, default=None
        If True, the labels are the instances', and a bag is positive if any of them is.
    instance_truth : str or int, default=None
        A column of the instances' labels, which is used only to score explanations.
    populations : str or int, default=None
        A column of the instances' kinds, such as cell types, which is then no feature. `compare`
        and `explain` test what each kind adds to the score.
    group : str or int, default=None
        A column whose bags stay in one fold; "none" for no groups. By default the patient, if the
        data names one.
    fold : str or int, default=None
        A column that gives each bag's test fold. By default `bag_fold`, if there is one.
    covariates : str, int or list, default=None
        Columns that describe whole bags, such as the age, to learn from beside the instances.
    where : str, list or dict, default=None
        "COLUMN=VALUE": read only these bags. In place of = may stand != or, for numbers and ISO
        dates, <, <=, > or >=. Several = on one column are alternatives; all else must hold.
    holdout : str, list or dict, default=None
        As `where`, on one column: these bags are the test set, and are never trained on.
    stratify : str or int, default=None
        A column on which the folds are balanced, as well as on the outcome. If it or a column of
        `subgroup` predicts the outcome, methods are also judged within its values.
    subgroup : str, int or list, default=None
        Columns for whose values the metrics are also given separately.
    unrelated : bool, default=None
        If True, no test bag is taken to be of a training bag's group, whatever their ids.
    use : str, int or list, default=None
        Columns to take as features, whatever they look like; "*" stands for any text.
    ignore : str, int or list, default=None
        Columns to leave out; "*" stands for any text.
    nominal : str, int or list, default=None
        Columns that hold categories, even if they look like numbers.
    missing : str, list or dict, default=None
        "COLUMN=VALUE": this code is a missing value. With the value "none", no word in that
        column, not even "NA", is taken as missing.
    keep : str, int or list, default=None
        Columns to carry along with the instances, never as features.
    files : str, default=None
        The pattern of the bags' files, such as "h5/{bag}.h5", if the data is a table that lists
        them. The braces may name any column.
    array : str, default=None
        Which of a file's arrays or variables holds the features. Of AnnData, an entry of `obsm`
        or `layers` in place of `X`.
    max_instances : int, default=None
        Sample each larger bag down to this size. By default the bags stay whole.
    drop_empty : bool, default=None
        If True, leave out the bags that have no instances, which otherwise are an error.
    skip_bad_files : bool, default=None
        If True, leave out the bags' files that cannot be used, which otherwise are an error.
    separator : str, default=None
        One character, "tab" or "space". By default it is worked out from the file.
    decimal : {".", ","}, default=None
        The decimal mark. By default it is worked out from the file.
    encoding : str, default=None
        The encoding of a text file, such as "cp1252". By default UTF-8.
    header : bool, default=None
        Whether the first row holds names. By default it is worked out from the file.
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
