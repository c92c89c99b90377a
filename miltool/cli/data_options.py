"""The flags that say how to read a data set, which every command that reads data has.

They are the options of `miltool.load_dataset`. A command gets those that were typed in one dict.
"""

import functools
from collections.abc import Callable, Collection
from typing import Any

from miltool.cli.options import option


def _flag(name: str, metavar: str | None, help: str, **more: Any) -> tuple[str, dict[str, Any]]:
    """Return a flag's name, and the keywords that declare it to click."""
    return name, {"metavar": metavar, "help": help, **more}


_repeatable = functools.partial(_flag, multiple=True)
_switch = functools.partial(_flag, is_flag=True, default=None)

_FLAGS = (
    _flag(
        "--bag",
        "COLUMN",
        "The column of bag ids, by name or number from 1; 'none' if each row is a bag.",
    ),
    _flag("--label", "COLUMN", "The column of labels; 'none' if there is none."),
    _flag("--labels", "FILE", "A metadata table, with a row for each bag or patient."),
    _flag("--on", "DATA_COLUMN=SHEET_COLUMN", "The two columns that --labels is joined on."),
    _flag("--target", "COLUMN", "A number to predict, in place of a label."),
    _flag("--threshold", "X", "Make two classes of --target; at least X is positive.", type=float),
    _repeatable(
        "--time",
        "COLUMN",
        "For survival: until the event or the last follow-up. Of several, the first known.",
    ),
    _flag("--event", "COLUMN", "Whether the event was seen, as 1 or 0, dead or alive."),
    _repeatable(
        "--covariates",
        "COLUMN",
        "A value of each bag, such as the age, to learn from too; repeatable.",
    ),
    _flag("--instance-truth", "COLUMN", "The instances' labels, for scoring only."),
    _flag(
        "--files",
        "PATTERN",
        "DATA is a table that lists files, as in 'h5/{bag}.h5'. The braces may name any column, "
        "and then the files of one --bag make one bag.",
    ),
    _flag("--array", "NAME", "Which of a file's arrays holds the features."),
    _flag("--max-instances", "N", "Sample each larger bag down to N.", type=int),
    _repeatable(
        "--use", "COLUMN", "A feature, whatever it looks like; repeatable, with * for any text."
    ),
    _repeatable("--ignore", "COLUMN", "Leave out; repeatable, with * for any text."),
    _repeatable(
        "--missing",
        "COLUMN=VALUE",
        "A code for a missing value, such as 999; 'none' if no code or word is one. Repeatable.",
    ),
    _repeatable("--nominal", "COLUMN", "Holds categories; repeatable."),
    _flag("--positive", "LABEL", "The positive class, or the event."),
    _flag("--separator", "CHARACTER", "Between values; also 'tab' or 'space'."),
    _flag("--decimal", "MARK", "The decimal mark, '.' or ','."),
    _flag("--encoding", "NAME", "Such as cp1252 or utf-16.  [default: utf-8]"),
    _flag("--header/--no-header", None, "Whether the first row holds names."),
    _flag(
        "--group",
        "COLUMN",
        "Bags of one group stay in one fold; 'none' for no groups.  [default: the patient]",
    ),
    _flag("--fold", "COLUMN", "Gives each bag's test fold."),
    _repeatable(
        "--holdout",
        "COLUMN=VALUE",
        "These bags are the test set, and are never trained on; repeatable.",
    ),
    _flag("--stratify", "COLUMN", "Balance the folds on this column as well."),
    _repeatable("--subgroup", "COLUMN", "Give the metrics for each value; repeatable."),
    _switch("--unrelated", None, "No test bag is of a training bag's group, whatever their ids."),
    _switch(
        "--instance-labels",
        None,
        "The labels are the instances'; a bag is positive if any of them is.",
    ),
    _switch("--drop-empty", None, "Leave out empty bags."),
    _switch(
        "--skip-bad-files",
        None,
        "Go on without the bags' files that are missing or cannot be used.",
    ),
)
# The keyword under which click passes each flag's value, such as "max_instances".
_KEYWORDS = [name.partition("/")[0].removeprefix("--").replace("-", "_") for name, _ in _FLAGS]


def data_options(command: Callable[..., Any], per_outcome: Collection[str] = ()) -> Any:
    """Add the flags to a command, which gets those that were typed as the dict `reading`.

    `per_outcome` names options that otherwise take one value, but here may be repeated, once for
    each outcome to predict. If such an option has several different values they come as a tuple.
    """

    @functools.wraps(command)
    def with_reading(**arguments: Any) -> Any:
        values = {keyword: arguments.pop(keyword) for keyword in _KEYWORDS}
        values |= {name: values[name][0] for name in per_outcome if len(set(values[name])) == 1}
        reading = {name: value for name, value in values.items() if value not in (None, ())}
        return command(reading=reading, **arguments)

    decorated: Any = with_reading
    for name, attributes in reversed(_FLAGS):  # as decorators apply from the bottom up
        if name.removeprefix("--") in per_outcome:
            help = f"{attributes['help']} Repeat it for several outcomes."
            attributes = attributes | {"multiple": True, "help": help}
        decorated = option(name, refuse_repeats=True, **attributes)(decorated)
    return decorated


def data_options_with_several_outcomes(command: Callable[..., Any]) -> Any:
    """Add the flags to a command that may predict several labels or targets of the same bags."""
    return data_options(command, per_outcome=("label", "target", "positive"))
