"""The flags that say how to read a data set, which every command that reads data has.

The flags are the options of `miltool.load_dataset`. A command gets each as a keyword argument,
which is None unless the flag was typed, and passes it on.

`option` is `click.option` for a flag written as `--help` shows it, but an absent on/off pair gives
None. With `refuse_repeats`, giving a single-valued flag two different values is a usage error.
"""

from collections.abc import Callable, Collection
from typing import Any

from miltool.cli.options import option

# The help of each flag, by its name and its placeholder. A flag without a placeholder is a switch.
_HELP = {
    "--bag COLUMN": "The column of bag ids, by name or number from 1; 'none' if each row is a bag.",
    "--label COLUMN": "The column of labels; 'none' if there is none.",
    "--labels FILE": "A metadata table, with a row for each bag or patient.",
    "--on DATA_COLUMN=SHEET_COLUMN": "The two columns that --labels is joined on.",
    "--target COLUMN": "A number to predict, in place of a label.",
    "--threshold X": "Make two classes of --target; at least X is positive.",
    "--time COLUMN": "For survival: until the event or the last follow-up. "
    "Of several, the first known.",
    "--event COLUMN": "Whether the event was seen, as 1 or 0, dead or alive.",
    "--covariates COLUMN": "A value of each bag, such as the age, to learn from too; repeatable.",
    "--instance-truth COLUMN": "The instances' labels, for scoring only.",
    "--populations COLUMN": "Kinds of instance, such as cell types; compare and explain test what "
    "each adds to the score.",
    "--files PATTERN": "DATA is a table that lists files, as in 'h5/{bag}.h5'. The braces may name "
    "any column, and then the files of one --bag make one bag.",
    "--array NAME": "Which of a file's arrays holds the features, such as X_pca of AnnData.",
    "--max-instances N": "Sample each larger bag down to N.",
    "--use COLUMN": "A feature, whatever it looks like; repeatable, with * for any text.",
    "--ignore COLUMN": "Leave out; repeatable, with * for any text.",
    "--missing COLUMN=VALUE": "A code for a missing value, such as 999; "
    "'none' if no code or word is one. Repeatable.",
    "--nominal COLUMN": "Holds categories; repeatable.",
    "--positive LABEL": "The positive class, or the event.",
    "--separator CHARACTER": "Between values; also 'tab' or 'space'.",
    "--decimal MARK": "The decimal mark, '.' or ','.",
    "--encoding NAME": "Such as cp1252 or utf-16.  [default: utf-8]",
    "--header/--no-header": "Whether the first row holds names.",
    "--group COLUMN": "Bags of one group stay in one fold; 'none' for no groups.  "
    "[default: the patient]",
    "--fold COLUMN": "Gives each bag's test fold.",
    "--where COLUMN=VALUE": "Only these bags; repeatable. Also with !=, <, <=, > or >=, in quotes, "
    "as in 'date<2021-01-01'.",
    "--holdout COLUMN=VALUE": "These bags are the test set, and are never trained on; written as "
    "for --where.",
    "--stratify COLUMN": "Balance the folds on it too; check its effect.",
    "--subgroup COLUMN": "Give the metrics for each value; repeatable.",
    "--unrelated": "No test bag is of a training bag's group, whatever their ids.",
    "--instance-labels": "The labels are the instances'; a bag is positive if any of them is.",
    "--drop-empty": "Leave out empty bags.",
    "--skip-bad-files": "Go on without the bags' files that are missing or cannot be used.",
}
_TYPES = {"--threshold": float, "--max-instances": int}
_REPEATABLE = {"--time", "--covariates", "--where", "--holdout", "--subgroup"}
_REPEATABLE |= {"--use", "--ignore", "--missing", "--nominal"}


def data_options(command: Callable[..., Any], per_outcome: Collection[str] = ()) -> Any:
    """Add the flags to a command, as a decorator.

    `per_outcome` names flags that otherwise take one value, but here may be repeated, once for each
    outcome to predict. If such a flag has several different values, they come as a tuple.
    """
    for usage, help_text in reversed(_HELP.items()):  # as decorators apply from the bottom up
        name, _, metavar = usage.partition(" ")
        attributes: dict[str, Any] = {"type": _TYPES.get(name)}
        if name in per_outcome:
            help_text += " Repeat it for several outcomes."
            attributes.update(multiple=True, callback=_one_or_several)
        elif name in _REPEATABLE:
            attributes.update(multiple=True, callback=lambda _, __, values: values or None)
        elif not metavar and "/" not in name:  # a plain switch, unlike --header/--no-header
            attributes.update(is_flag=True, default=None)
        command = option(usage, help=help_text, refuse_repeats=True, **attributes)(command)
    return command


def _one_or_several(context: object, parameter: object, values: tuple[str, ...]) -> Any:
    """Return a flag's values: None for none, one value if all are equal, and else the tuple."""
    return values[0] if len(set(values)) == 1 else values or None
