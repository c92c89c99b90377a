"""The flags that say how to read a file, the same on every command."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import click

from miltool.cli.given_options import Unrepeatable

_flag = functools.partial(click.option, cls=Unrepeatable)
_FLAGS = (
    _flag(
        "--bag",
        metavar="COLUMN",
        help="The column of bag ids, by name or number from 1; 'none' if each row is a bag.",
    ),
    _flag("--label", metavar="COLUMN", help="The column of labels; 'none' if there is none."),
    _flag("--labels", metavar="FILE", help="A second table, of the bags or the patients."),
    _flag(
        "--on",
        metavar="DATA_COLUMN=SHEET_COLUMN",
        help="The two columns that --labels is joined on.",
    ),
    _flag("--target", metavar="COLUMN", help="A number to predict, in place of a label."),
    _flag(
        "--threshold",
        type=float,
        metavar="X",
        help="Make two classes of --target; at least X is positive.",
    ),
    _flag(
        "--time",
        metavar="COLUMN",
        multiple=True,
        help="For survival: until the event or the last follow-up. Of several, the first known.",
    ),
    _flag(
        "--event", metavar="COLUMN", help="Whether the event was seen, as 1 or 0, dead or alive."
    ),
    _flag(
        "--covariates",
        metavar="COLUMN",
        multiple=True,
        help="A value of each bag, such as the age, to learn from too; repeatable.",
    ),
    _flag("--instance-truth", metavar="COLUMN", help="The instances' labels, for scoring only."),
    _flag(
        "--files",
        metavar="PATTERN",
        help="DATA is a sheet of files, as in 'h5/{bag}.h5'. The braces may name any column, and "
        "then the files of one --bag make one bag.",
    ),
    _flag("--array", metavar="NAME", help="Which of a file's arrays holds the features."),
    _flag("--max-instances", type=int, metavar="N", help="Sample each larger bag down to N."),
    _flag(
        "--use",
        metavar="COLUMN",
        multiple=True,
        help="A feature, whatever it looks like; repeatable, with * for any text.",
    ),
    _flag(
        "--ignore",
        metavar="COLUMN",
        multiple=True,
        help="Leave out; repeatable, with * for any text.",
    ),
    _flag(
        "--missing",
        metavar="COLUMN=VALUE",
        multiple=True,
        help="A code for unknown, such as 999; 'none' if no code or word is one. Repeatable.",
    ),
    _flag("--nominal", metavar="COLUMN", multiple=True, help="Holds categories; repeatable."),
    _flag("--positive", metavar="LABEL", help="The positive class, or the event."),
    _flag("--separator", metavar="CHARACTER", help="Between values; also 'tab' or 'space'."),
    _flag("--decimal", metavar="MARK", help="The decimal mark, '.' or ','."),
    _flag("--encoding", metavar="NAME", help="Such as cp1252 or utf-16.  [default: utf-8]"),
    _flag("--header/--no-header", default=None, help="Whether the first row holds names."),
    _flag(
        "--group",
        metavar="COLUMN",
        help="Bags of one group stay in one fold; 'none' for no groups.  [default: the patient]",
    ),
    _flag("--fold", metavar="COLUMN", help="Gives each bag's test fold."),
    _flag(
        "--holdout",
        metavar="COLUMN=VALUE",
        multiple=True,
        help="These bags are the test set, and are never trained on; repeatable.",
    ),
    _flag("--stratify", metavar="COLUMN", help="Balance the folds on this column as well."),
    _flag(
        "--subgroup", metavar="COLUMN", multiple=True, help="Figures for each value; repeatable."
    ),
    _flag(
        "--unrelated",
        is_flag=True,
        default=None,
        help="No test bag is of a training bag's group, whatever their ids.",
    ),
    _flag(
        "--instance-labels",
        is_flag=True,
        default=None,
        help="The labels are the instances'; a bag is positive if any of them is.",
    ),
    _flag("--drop-empty", is_flag=True, default=None, help="Leave out empty bags."),
    _flag(
        "--skip-bad-files",
        is_flag=True,
        default=None,
        help="Go on without the bags' files that are missing or cannot be used.",
    ),
)


def data_options(command: Callable[..., Any], repeatable: Sequence[str] = ()) -> Callable[..., Any]:
    """Add the flags, and pass those that were given as `reading`, ready for `load_dataset`."""

    @functools.wraps(command)
    def with_reading(*args: Any, **kwargs: Any) -> Any:
        flags = {name: kwargs.pop(name) for name in names}
        flags |= {name: flags[name][0] for name in repeatable if len(set(flags[name])) == 1}
        reading = {name: value for name, value in flags.items() if value not in (None, ())}
        return command(*args, reading=reading, **kwargs)

    for flag in reversed(_FLAGS):
        with_reading = flag(with_reading)
    options = vars(with_reading)["__click_params__"][-len(_FLAGS) :]
    for option in (option for option in options if option.name in repeatable):
        option.multiple, option.help = True, f"{option.help} Repeat it for several outcomes."
    names = [option.name for option in options]
    return with_reading


with_outcomes = functools.partial(data_options, repeatable=("label", "target", "positive"))
