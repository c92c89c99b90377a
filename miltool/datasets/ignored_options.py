"""Points out the reading options and the columns that change nothing in the data at hand."""

from collections.abc import Iterator, Mapping

from miltool.core.errors import flag, warn_ignored_option
from miltool.datasets.dataset import Dataset
from miltool.datasets.options import OUTCOME_OPTIONS, ROLE_OPTIONS, Options
from miltool.datasets.roles import Roles

# What each is for. A reader lists those that it follows in `Table.follows`.
_FORMAT_OPTIONS = {
    "separator": "CSV files",
    "header": "CSV files",
    "decimal": "numbers that a CSV file or a column of text spells out",
    "encoding": "text files",
    "drop_empty": "relational ARFF and a file for each bag, where a bag can be empty",
    "skip_bad_files": "a file for each bag",
    "on": "a second table",
}


def warn_of_ignored_options(roles: Roles, options: Options) -> None:
    """The roles of new bags may be those that a model remembers, so they are not pointed out."""
    table = roles.members.table
    for name, purpose in _FORMAT_OPTIONS.items():
        if options.given(name) and name not in table.follows and not options.is_optional(name):
            warn_ignored_option(f"{options.given(name)} has no effect here: it is for {purpose}.")
    for option, reason in () if options.expected else _idle(roles, options):
        warn_ignored_option(f"{option} has no effect here: {reason}.")


def warn_of_unused_unrelated(options: Mapping[str, object], dataset: Dataset) -> None:
    """Warn if the option `unrelated` is set, though the data set holds out no test bags."""
    if options.get("unrelated") and dataset._own.holdout is None:
        warn_ignored_option(f"{flag('unrelated', True)} has no effect, as there is no test set.")


def _idle(roles: Roles, options: Options) -> Iterator[tuple[str, str]]:
    table, busy = roles.members.table, roles.all()
    for option in filter(None, map(options.given, ("positive", "instance_labels"))):
        if not roles.all(*OUTCOME_OPTIONS):
            yield option, "there are no labels"
    role_of = {roles.one(role): role for role in reversed(ROLE_OPTIONS)}
    role_of.pop(None if options.roles.group else roles.one("group"), None)
    for wanted in options.roles.ignore:
        if (column := table.look_up(wanted, own_first=True)) and column in role_of:
            yield flag("ignore", wanted), f"that column serves as {flag(role_of[column])}"
    for wanted in options.roles.nominal:
        if table.look_up(wanted) in (*roles.left_out, *roles.all("target")):
            cure = f"To learn from it, name it with {flag('covariates')} or {flag('use')} too"
            yield flag("nominal", wanted), f"that column is no feature and no label. {cure}"
    if table.joined_on and not {*table.sheets[0].table.columns} & {*busy, *roles.asked}:
        cure = f"To predict one, name it with {flag('label')}"
        yield flag("labels"), f"none of its columns is used. {cure}"
