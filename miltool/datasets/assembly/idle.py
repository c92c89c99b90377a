"""Points out the reading options that change nothing in the data at hand."""

from collections.abc import Iterator

from miltool.core.errors import flag, warn_idle
from miltool.datasets.assembly.own_columns import own_columns
from miltool.datasets.assembly.roles import Roles
from miltool.datasets.formats.table import Table
from miltool.datasets.options import ROLE_OPTIONS, ReadOptions

# What each is for. A reader lists those that it follows in `Table.follows`.
_FORMAT_OPTIONS = {
    "separator": "CSV files",
    "header": "CSV files",
    "decimal": "numbers that a CSV file or a column of text spells out",
    "encoding": "text files",
    "drop_empty": "relational ARFF and a file for each bag, where a bag can be empty",
    "skip_bad_files": "a file for each bag",
}
_LABEL_OPTIONS = ("positive", "instance_labels")


def warn_of_idle_options(table: Table, roles: Roles, options: ReadOptions, training: bool) -> None:
    """The roles of new bags may be those that a model remembers, so they are not pointed out."""
    for name, purpose in _FORMAT_OPTIONS.items():
        if options.gives(name) and name not in {*table.follows, *options.optional}:
            warn_idle(f"{options.flag(name)} has no effect here: it is for {purpose}.")
    for option, reason in _idle(table, roles, options) if training else ():
        warn_idle(f"{option} has no effect here: {reason}.")


def _idle(table: Table, roles: Roles, options: ReadOptions) -> Iterator[tuple[str, str]]:
    for name in _LABEL_OPTIONS:
        if options.gives(name) and not roles.answers:
            yield flag(name), "there are no labels"
    role_of = {getattr(roles, role): role for role in reversed(ROLE_OPTIONS)}
    for wanted in options.ignore:
        if (column := table.look_up(wanted)) and column in role_of:
            yield flag("ignore", wanted), f"that column serves as {flag(role_of[column])}"
    for wanted in options.nominal:
        column = table.look_up(wanted)
        if column and (column.place or options.files) and column not in role_of:
            continue  # a sheet's column gets a warning of its own
        used_as = (*role_of, *roles.features, table.bag, *own_columns(table, options))
        if column is roles.target or column not in used_as:
            yield flag("nominal", wanted), "that column is neither a feature nor the label"
    used = filter(None, [*role_of, roles.weight, *roles.kept, *own_columns(table, options)])
    if options.labels is not None and not any(column.place for column in used):
        yield flag("labels"), "none of that file's columns is used"
