"""Asks about tables that lack bags, or that contradict each other."""

from collections.abc import Iterator

from miltool.core.errors import DataError, flag, listing, warn
from miltool.datasets.options import Options
from miltool.datasets.roles import Roles

_FEW = 2  # bags, whose values may have been corrected however small the table is


def about_absent_bags(roles: Roles, options: Options) -> Iterator[str]:
    if not (absent := roles.members.table.absent):
        return
    doubt = f"the header's last bags are absent: {listing(absent)}."
    if options.parse.drop_empty:
        warn(f"{doubt} The others are read.")
    else:
        yield f"{doubt} Is the file cut short? If it is whole, add {flag('drop_empty', True)}."


def about_namesakes(roles: Roles, options: Options) -> Iterator[str]:
    """A second table may correct a few of the data's values. Many are a sign of a wrong join."""
    members, table = roles.members, roles.members.table
    second = table.sheets[0].table.columns if table.joined_on else []
    own = {c.name.casefold(): c for c in reversed(table.all_columns) if c not in second}
    ignored = [column for name in options.roles.ignore for column in table.matching(name)]
    for column in (column for column in roles.all() if column in second):
        twin = None if column.name.isdigit() else own.get(column.name.casefold())
        if not (twin and members.describes(twin) and members.describes(column)):
            continue
        ours, theirs = members.of_bags(twin), members.of_bags(column)
        if not (odd := ours.differs_from(theirs)).size:
            continue
        places = f"{ours.place(odd[0])} differs from {theirs.place(odd[0])}"
        others = f", as in {odd.size - 1} more bags" * (odd.size > 1)
        clash = f"both tables have '{column.name}', and {places}{others}."
        if options.is_optional("labels"):  # a test file, whose own values come first
            raise DataError(f"{clash} Give the test file all its columns itself.")
        if twin in ignored:
            continue
        if odd.size <= max(_FEW, len(members.ids) / 10):
            warn(f"{clash} The second table's values are used.")
        else:
            yield (
                f"{clash} Check that the two belong together. To take the second table's values, "
                f"add {flag('ignore', twin.name)}."
            )
