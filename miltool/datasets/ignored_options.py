"""Warns of reading options that have no effect on the data at hand.

Such an option is usually a mistake, as is `separator` for an ARFF file.

`Options` holds the user's reading options; `options.roles` are those that name columns. `flag` and
`flag_if_set` spell an option as the user would write it, and the latter gives "" for an option at
its default. An option `is_optional` if it need only apply where the data suits it, as when a model
remembered it from training.

`Roles` is the result of applying the options to a `table`. A *role* is a column's purpose, and is
named after its option: `ROLE_OPTIONS` are "bag", "label", "group" and the like, and
`OUTCOME_OPTIONS` name what is predicted. `roles.requested` are the columns asked for as features,
and `roles.left_out` those that have no role and are not features. `roles.columns()` without
arguments gives the columns of all roles.
"""

from collections.abc import Iterator, Mapping

from miltool.core.errors import flag, warn_ignored_option
from miltool.datasets.dataset import Dataset
from miltool.datasets.options import OUTCOME_OPTIONS, ROLE_OPTIONS, Options
from miltool.datasets.roles import Roles

_FORMAT_OPTIONS = {  # what each is for; a reader lists those that apply in `table.used_options`
    "separator": "CSV files",
    "header": "CSV files",
    "decimal": "numbers that a CSV file or a column of text spells out",
    "encoding": "text files",
    "drop_empty": "relational ARFF and a file for each bag, where a bag can be empty",
    "skip_bad_files": "a file for each bag",
    "on": "a second table",
}


def warn_of_ignored_options(roles: Roles, options: Options) -> None:
    """Warn of each option that the user has set to no effect.

    For a model's new data, options about columns are not checked, as the model may have
    remembered them from training.
    """
    for name, purpose in _FORMAT_OPTIONS.items():
        option = options.flag_if_set(name)
        if option and name not in roles.table.used_options and not options.is_optional(name):
            warn_ignored_option(f"{option} has no effect here: it is for {purpose}.")
    if not options.expected:  # `expected` is set only for the new data of a fitted model
        for option, reason in _ignored_column_options(roles, options):
            warn_ignored_option(f"{option} has no effect here: {reason}.")


def warn_of_unused_unrelated(options: Mapping[str, object], dataset: Dataset) -> None:
    """Warn if the option `unrelated` is set, though the data set holds out no test bags.

    The option declares that no test bag is in the same group, such as a patient, as a training bag.
    """
    if options.get("unrelated") and dataset.bag_columns.holdout is None:
        warn_ignored_option(f"{flag('unrelated', True)} has no effect, as there is no test set.")


def _ignored_column_options(roles: Roles, options: Options) -> Iterator[tuple[str, str]]:
    """Yield each option about columns that has no effect, as the user wrote it, with the reason.

    The option `labels` names a second table, about whole bags or patients. That table is
    `table.metadata[0]`, and `table.joined_on` is the column on which it was joined. With
    `data_first`, a name is looked up in the main table before the second one.
    """
    table = roles.table
    for option in map(options.flag_if_set, ("positive", "instance_labels")):
        if option and not roles.columns(*OUTCOME_OPTIONS):
            yield option, "there are no labels"
    role_of = {roles.column(role): role for role in reversed(ROLE_OPTIONS)}
    if not options.roles.group:  # ignoring a column that was detected as the group does no harm
        role_of.pop(roles.column("group"), None)
    for name in options.roles.ignore:
        column = table.look_up(name, data_first=True)
        if column and column in role_of:
            yield flag("ignore", name), f"that column serves as {flag(role_of[column])}"
    for name in options.roles.nominal:
        if table.look_up(name) in (*roles.left_out, *roles.columns("target")):
            hint = f"To learn from it, name it with {flag('covariates')} or {flag('use')} too"
            yield flag("nominal", name), f"that column is no feature and no label. {hint}"
    used = {*roles.columns(), *roles.columns("where"), *roles.requested}
    if table.joined_on and used.isdisjoint(table.metadata[0].table.columns):
        hint = f"To predict one, name it with {flag('label')}"
        yield flag("labels"), f"none of its columns is used. {hint}"
