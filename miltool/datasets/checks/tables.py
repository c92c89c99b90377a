"""Checks of the files themselves: one that is cut short, or two that contradict each other.

Each function yields messages for the user, who must answer with an option before training goes on.

`roles.table` is the data, `roles.columns()` are its columns that have a role such as the label, and
`roles.bag_rows` tells which rows make up which bag. A column is *bag-level* if it has one value in
each bag. The *metadata* is the table of the option `labels`, which was joined on the column
`table.joined_on`. For a test file, that option may be only remembered from training, and then
`is_optional`. `column.locate(row)` gives the place in the file, in words, and `flag` spells an
option as the user writes it.
"""

from collections.abc import Iterator

from miltool.core.errors import DataError, flag, quoted_list, warn
from miltool.datasets.options import Options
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
    """Ask about a column in use that has different values in the data and in the metadata.

    Even a few differences may come from a wrong join, as those of a rare class would.
    `table.find_all` gives the columns that a name or a pattern matches.
    """
    bag_rows, table = roles.bag_rows, roles.table
    metadata = table.metadata[0].table.columns if table.joined_on else []
    data_by_name = {c.name.casefold(): c for c in reversed(table.all_columns) if c not in metadata}
    ignored = [column for name in options.roles.ignore for column in table.find_all(name)]
    for column in (column for column in roles.columns() if column in metadata):
        namesake = None if column.name.isdigit() else data_by_name.get(column.name.casefold())
        if not (namesake and bag_rows.is_bag_level(namesake) and bag_rows.is_bag_level(column)):
            continue
        in_data, in_metadata = bag_rows.per_bag(namesake), bag_rows.per_bag(column)
        if not (differing := in_data.rows_differing_from(in_metadata)).size:
            continue
        example = f"{in_data.locate(differing[0])} differs from {in_metadata.locate(differing[0])}"
        more = f", as in {differing.size - 1} more bags" if differing.size > 1 else ""
        problem = f"both tables have '{column.name}', and {example}{more}."
        if options.is_optional("labels"):  # a test file, whose own values come first
            raise DataError(f"{problem} Give the test file all its columns itself.")
        if namesake not in ignored:
            hint = f"To take the second table's values, add {flag('ignore', namesake.name)}."
            yield f"{problem} Check that the two belong together. {hint}"
