"""The flags that say how to read a data set, which every command that reads data has.

The flags are the options of `miltool.load_dataset`. A command gets each as a keyword argument,
which is None unless the flag was typed, and passes it on.

`option` is `click.option` for a flag written as `--help` shows it, but an absent on/off pair gives
None. With `if_repeated`, giving a single-valued flag two different values is a usage error.
"""

from collections.abc import Callable, Collection
from typing import Any

from miltool.cli.options import option

# The help of each flag, by its name and its placeholder. A flag without a placeholder is a switch.
_HELP = {
    "--bag COLUMN": "The column of bag ids, by name or by number. 'none' makes each row a bag.",
    "--label COLUMN": "The column of class labels. 'none' says that the data has no labels.",
    "--labels FILE": "A metadata table, with one row per bag or per patient.",
    "--on DATA_COLUMN=METADATA_COLUMN": "The two columns on which the metadata table is joined.",
    "--target COLUMN": "The column of numbers to predict, in place of a label.",
    "--threshold X": "Split --target into two classes. Values of at least X are positive.",
    "--time COLUMN": "For survival, the time until the event or the last follow-up. If you repeat "
    "the option, each bag takes the first column in which it has a value.",
    "--event COLUMN": "For survival, whether the event happened, such as 1 or 0, or dead or alive.",
    "--covariates COLUMN": "A variable of the whole bag to learn from too, such as the age. "
    "Repeatable.",
    "--instance-truth COLUMN": "The true labels of the instances, which are used only in metrics.",
    "--populations COLUMN": "The kind of each instance, such as its cell type. miltool tests what "
    "each kind adds to the score.",
    "--files PATTERN": "The path of each bag's file, as in 'h5/{slide}.h5'. DATA is then a table "
    "that lists the files, and the braces name one of its columns.",
    "--array NAME": "The array or the sheet that holds the features, such as X_pca in AnnData.",
    "--max-instances N": "Keep a random sample of at most N instances from each bag.",
    "--use COLUMN": "Use a column as a feature although miltool would leave it out. Repeatable, "
    "and * matches any text.",
    "--ignore COLUMN": "Do not use this column as a feature. Repeatable, and * matches any text.",
    "--missing COLUMN=VALUE": "Read this value as missing, as in age=999. COLUMN=none says that "
    "the column has no markers for missing values. Repeatable.",
    "--nominal COLUMN": "Read this column as categories, even if it holds numbers. Repeatable.",
    "--positive LABEL": "The positive class. For survival, the value that means the event.",
    "--censored VALUE": "For survival with --positive, confirm that this value of the event column "
    "counts as censored. Repeatable.",
    "--separator CHARACTER": "The character between values, or 'tab' or 'space'.",
    "--decimal MARK": "The decimal mark, '.' or ','.",
    "--encoding NAME": "The text encoding, such as cp1252 or utf-16.  [default: utf-8]",
    "--header/--no-header": "Whether the first row holds the names of the columns.",
    "--group COLUMN": "Bags with the same value here stay in one fold. 'none' turns groups off.  "
    "[default: a column of patient ids, if there is one]",
    "--fold COLUMN": "The column that gives each bag's test fold.",
    "--where COLUMN=VALUE": "Read only the bags that meet this condition. In quotes, you can also "
    "use !=, <, <=, > and >=, as in 'site!=C'. Repeatable.",
    "--holdout COLUMN=VALUE": "Set these bags aside as the test set, and never train on them. The "
    "condition is written as for --where.",
    "--stratify COLUMN": "Spread this column's values evenly over the folds, and check whether it "
    "predicts the outcome.",
    "--subgroup COLUMN": "Give the metrics for each value of this column, and check whether it "
    "predicts the outcome. Repeatable.",
    "--unrelated": "Declare that the test bags are unrelated to the training bags, even if some "
    "ids are the same.",
    "--instance-labels": "The label column describes instances. A bag is positive if any of its "
    "instances is.",
    "--drop-empty": "Leave out bags that have no instances.",
    "--skip-bad-files": "Continue without the files of bags that are missing or cannot be read.",
}
_TYPES = {"--threshold": float, "--max-instances": int}
_IF_REPEATED = {"--positive": "choose one, or give those values one name in your table"}
_REPEATABLE = {"--time", "--covariates", "--where", "--holdout", "--subgroup"}
_REPEATABLE |= {"--use", "--ignore", "--missing", "--nominal", "--censored"}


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
        advice = _IF_REPEATED.get(name, "choose one")
        command = option(usage, help=help_text, if_repeated=advice, **attributes)(command)
    return command


def _one_or_several(context: object, parameter: object, values: tuple[str, ...]) -> Any:
    """Return a flag's values: None for none, one value if all are equal, and else the tuple."""
    return values[0] if len(set(values)) == 1 else values or None
