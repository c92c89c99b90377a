"""Checks of the files themselves: one that is cut short, or two that contradict each other.

Each function yields messages for the user, who must answer with an option before training goes on.

`roles.table` is the data, `roles.columns()` are its columns that have a role such as the label, and
`roles.bag_rows` tells which rows make up which bag. A column is *bag-level* if it has one value in
each bag. The *metadata* is the table of the option `labels`, which was joined on the column
`table.joined_on`. For a test file, that option may be only remembered from training, and then
`is_optional`. `roles.superseded` has the columns that the user gave up for another table's.
`column.locate(row)` gives the place in the file, in words, and `flag` spells an option as the user
writes it.
"""

from collections.abc import Iterator

from miltool.core.errors import DataError, flag, quoted_list, warn
from miltool.datasets.formats.column import Column, row_values
from miltool.datasets.options import BAG_OPTIONS, OUTCOME_OPTIONS, Options
from miltool.datasets.roles import Roles


def check_absent_bags(roles: Roles, options: Options) -> Iterator[str]:
    """Ask about an ARFF file that ends before the last bags that its header declares."""
    if not roles.table.absent_bags:
        return
    problem = f"the header's last bags are absent: {quoted_list(roles.table.absent_bags)}."
    if options.parse.drop_empty:  # the user allows bags without instances to be left out
        warn(f"{problem} The others are read.")
    else:
        yield f"{problem} Is the file cut short? If it is whole, add {flag('drop_empty', True)}."


def check_conflicts(roles: Roles, options: Options) -> Iterator[str]:
    """Ask about a column in use whose namesake in another table has different values.

    Even a few differences may come from a wrong join, as those of a rare class would. A blank is
    not filled from the other table, as it may be a correction. It is asked about too, except in the
    outcome, where the bags without a value are named and left out. Between a list of files and the
    files, only the outcome is checked, and not against a placeholder that is the same in all.
    """
    bag_rows, table = roles.bag_rows, roles.table
    if not table.metadata:
        return
    outcomes = roles.columns(*OUTCOME_OPTIONS, "outcomes")
    is_listed = table.metadata[0].rows[bag_rows.order[bag_rows.starts]] >= 0  # for each bag
    is_scored = options.expected is None or options.expected.is_scored
    for column in dict.fromkeys(roles.columns(*BAG_OPTIONS, "outcomes", "weight")):
        if column is table.joined_on or (column in outcomes and not is_scored):
            continue
        for other in table.namesakes(column):
            if other is column or not all(map(bag_rows.is_bag_level, (column, other))):
                continue
            used, unused = bag_rows.per_bag(column), bag_rows.per_bag(other)
            if not (table.joined_on or (column in outcomes and unused.as_categories.values[1:])):
                continue
            is_lost = (used.as_categories.codes < 0) & (unused.as_categories.codes >= 0)
            differs = used.differs_from(unused) | (is_lost & is_listed & (column not in outcomes))
            if not differs.any():
                continue
            first, second = (_describe_cell(c, int(differs.argmax())) for c in (used, unused))
            more = f", as in {differs.sum() - 1} more bags" if differs.sum() > 1 else ""
            problem = f"both tables have '{column.name}', and {first} differs from {second}{more}."
            if options.is_optional("labels"):  # a test file, whose own values come first
                raise DataError(f"{problem} Give the test file all its columns itself.")
            if other not in roles.superseded:
                option = flag("ignore", table.namesakes(column)[-1].name)
                hint = f"To take the second table's values, add {option}."
                yield f"{problem} Check that the two belong together. {hint}"
                break


def _describe_cell(column: Column, row: int) -> str:
    return f"{row_values(column.as_categories, 'a blank')[row]} ({column.locate(row)})"
