"""Joins a metadata table, with a row for each bag or each patient, to the table of instances.

The metadata table is the file of the option `labels`. The columns to join on come from the option
`on`, or are detected. A wrong join would give bags the labels of others, so detection is cautious:
numbers match by chance, and are only joined if both columns have one name; and where two joins
could be right, the user is asked. `bag` is the data's column of bag ids, if that is known.

A `Column`'s `as_ids` has its distinct `values` and each row's index into them in `codes`, or -1;
`row_values` turns that pair, a `Factorized`, back into a string for each row. A *barcode* is a
sample's id that starts with its patient's, as in TCGA. A *counter* name, such as "id" or "no", is
one under which any table might number its own rows. `options.expected` is set if the data is for a
fitted model, and an option `is_optional` if it is only remembered from that model's training.
`options.roles` has the options that name columns, and `options.parse` those on how files are read;
its `files` is the pattern of the bags' files, if the data merely lists those. A table's `look_up`
returns a column or None, whereas `find` raises. `flag` spells an option as the user would write it.
"""

import re
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from miltool.core.bags import Ints
from miltool.core.errors import DataError, flag, quoted_list, warn
from miltool.datasets import names
from miltool.datasets.formats.cells import to_number
from miltool.datasets.formats.column import Column, Factorized, row_values
from miltool.datasets.formats.table import MetadataTable, Table
from miltool.datasets.names import is_counter_name, is_id_name
from miltool.datasets.options import Options, split_pair
from miltool.datasets.roles import detect_column, may_hold_ids

_MAX_CANDIDATES = 64  # columns of the data that are all tried for a join


class _Join:
    """A possible join of the data's column `left` with the metadata's column `right`.

    Ids are compared without their case and any file suffix, and with `ignore_zeros` also without
    leading zeros. A barcode on the left matches its patient's id on the right.

    Attributes
    ----------
    left_ids, right_ids : sequence of str
        The distinct ids of each column, as they are compared.
    matched : set of str
        The ids that both have.
    coverage : float
        The share of the left ids that are matched.
    same_name : bool
        Whether the columns are called alike.
    option : str
        How the user would ask for this join.
    """

    def __init__(self, left: Column, right: Column, ignore_zeros: bool = False) -> None:
        self.left, self.right = left, right
        normalize = names.strip_leading_zeros if ignore_zeros else str
        left_ids, self.right_ids = (tuple(map(normalize, c.normalized_ids)) for c in (left, right))
        listed = set(self.right_ids)
        self.left_ids = [v if v in listed else _longest_prefix_in(v, listed) for v in left_ids]
        self.matched = listed.intersection(self.left_ids)
        self.coverage = sum(value in listed for value in self.left_ids) / max(len(left_ids), 1)
        self.same_name = _name_stem(left.name) == _name_stem(right.name) != ""
        self.option = flag("on", f"{left.name or 1}={right.name or 1}")

    @cached_property
    def matches_text(self) -> bool:
        """Whether most matched ids are not numbers, as compared or as written, such as 1.txt."""
        as_written = set(self.left.as_ids.values).intersection(self.right.as_ids.values)
        return _is_mostly_text(self.matched) or _is_mostly_text(as_written)

    @cached_property
    def first_rows(self) -> Ints:
        """For each row of the metadata, the first row with the same id."""
        codes = pd.factorize(row_values(Factorized(self.right.as_ids.codes, self.right_ids)))[0]
        return np.unique(codes, return_index=True)[1][codes]

    @cached_property
    def rows(self) -> Ints:
        """For each row of the data, the first row of the metadata with its id, or -1."""
        id_of_row = row_values(Factorized(self.right.as_ids.codes, self.right_ids))
        row_of = dict(zip(id_of_row, self.first_rows, strict=True))
        return np.array([*(row_of.get(v, -1) for v in self.left_ids), -1])[self.left.as_ids.codes]

    def ignoring_zeros(self) -> "_Join":
        """Return the join of the same columns that ignores the ids' leading zeros."""
        return _Join(self.left, self.right, ignore_zeros=True)

    def contradicts(self, other: "_Join") -> bool:
        """Return whether the two joins give any row of the data different rows of metadata.

        If they use different columns of the metadata, a row that only one of them matches is no
        contradiction.
        """
        is_compared = ((self.rows >= 0) & (other.rows >= 0)) | (self.right is other.right)
        return bool((np.append(other.first_rows, -1)[self.rows] != other.rows)[is_compared].any())


def join_metadata(table: Table, metadata: Table, file_name: str, options: Options) -> Table:
    """Return `table` with `metadata` attached.

    A table's `locate` names a row in messages, and its `used_options` are those that affected it.
    """
    join, bag = _find_join(table, metadata, options)

    def locate(row: int) -> str:
        return f"{metadata.locate(row) if row >= 0 else 'no row'} of {file_name}"

    link = MetadataTable(replace(metadata, locate=locate), join.rows, [join.right], join.first_rows)
    table = replace(table, metadata=[link], joined_on=join.left, bag=bag or join.left)
    used_options = table.used_options | (metadata.used_options & {"decimal", "encoding"}) | {"on"}
    return replace(table, used_options=used_options)


def warn_of_unmatched_ids(joined: Table, chosen: Table, file_name: str, options: Options) -> None:
    """Warn of ids that only the data or only the metadata has.

    `chosen` is the part of the `joined` table that is used. Only its bags need a row of metadata.
    """
    assert joined.joined_on
    assert chosen.joined_on
    noun = "bags" if joined.bag is joined.joined_on else f"'{joined.joined_on.name}' values"
    has_no_row = chosen.metadata[0].rows < 0
    if absent := quoted_list(pd.unique(row_values(chosen.joined_on.as_ids)[has_no_row])):
        warn(f"{file_name} has no row for the {noun} {absent}.")
    metadata = joined.metadata[0]
    is_unused = ~np.isin(metadata.first_rows, metadata.rows)
    unused = sorted({*row_values(metadata.id_columns[0].as_ids)[is_unused]} - {""})
    if unused and options.expected is None:
        warn(f"{file_name} also lists {noun} that are not in this file: {quoted_list(unused)}.")


def check_not_corrected(table: Table, used: list[Any], metadata: Table, options: Options) -> None:
    """Raise if the metadata contradicts a test file in a `used` column that training ignored.

    The test file's values may then be as wrong as those of the training data. But it may also be
    another cohort with the same ids, which the option `unrelated` says.
    """
    ignored = (column for name in options.roles.ignore for column in table.find_all(name))
    names = [c.name for c in ignored if c in used and table.has_header and metadata.look_up(c.name)]
    if not names or options.design.unrelated:
        return
    try:
        rows = _find_join(table, metadata, options)[0].rows
    except DataError:  # it does not clearly list the test bags
        return
    for name in names:
        if metadata.find(name, "ignore").take(rows).differs_from(table.find(name, "ignore")).any():
            raise DataError(
                f"the second table has other values of '{name}' for these bags. To take those, "
                f"delete '{name}' from the test file. If it is another cohort with the same ids, "
                f"add {flag('unrelated', True)}."
            )


def _find_join(table: Table, metadata: Table, options: Options) -> tuple[_Join, Column | None]:
    """Return the requested or the detected join, and the data's column of bag ids if known."""
    bag_name = None if options.parse.files else options.roles.bag
    bag = (bag_name and table.look_up(bag_name)) or detect_column(table, "bag")
    return _requested_join(table, metadata, bag, options) or _detect_join(table, metadata, bag), bag


def _requested_join(
    table: Table, metadata: Table, bag: Column | None, options: Options
) -> _Join | None:
    """Return the join that the options ask for, or None.

    The option `on` names the columns. Without it, the data's bag ids are joined to the column that
    the option `bag` names, if only the metadata has that column.
    """
    left, right = split_pair(options.parse.on or "")  # of "LEFT=RIGHT"
    bag_name, right = options.roles.bag, right or left
    both_exist = table.look_up(left) and metadata.look_up(right)
    if left and (both_exist or not options.is_optional("on")):
        join = _Join(table.find(left, "on"), metadata.find(right, "on"))
    elif bag and bag_name and not table.look_up(bag_name) and not options.is_optional("bag"):
        join = _Join(bag, metadata.find(bag_name, "bag"))
    else:
        return None
    join = max(join, join.ignoring_zeros(), key=lambda candidate: candidate.coverage)
    if not join.matched:
        raise _no_join_error([join])
    return join


def _candidate_joins(table: Table, metadata: Table, bag: Column | None) -> list[_Join]:
    """Pair the columns that may hold ids. If both tables have the bag ids, that is the one pair."""
    rights = [c for c in metadata.columns if may_hold_ids(c)] or metadata.columns[:1]
    if bag and not is_counter_name(bag.name):
        same_name = [c for c in rights if _name_stem(c.name) == _name_stem(bag.name) != ""]
        if same_name and (direct := _Join(bag, same_name[0])).matched:
            return [direct]
    lefts = [c for c in table.columns if not (c is bag or c.is_feature) and may_hold_ids(c)]
    if len(lefts) > _MAX_CANDIDATES:  # then most hold counts or categories
        lefts = [c for c in lefts if is_id_name(c.name) or metadata.look_up(c.name)]
    return [
        _Join(left, right)
        for left in filter(None, [bag, *lefts])
        for right in rights
        if left is bag or is_id_name(left.name) or _is_nearly_unique(right)
    ]


def _detect_join(table: Table, metadata: Table, bag: Column | None) -> _Join:
    """Return the join on columns of one name or with the same text; raise if it is in doubt.

    Two tables of a database may each have an `id` of their own. So even if the bag ids match a
    column of the same name, the data's other id columns are tried against that column as rivals.
    """
    joins = _candidate_joins(table, metadata, bag)
    by_name = [join for join in joins if join.same_name]
    by_name = [join for join in by_name if join.left is bag or not is_counter_name(join.left.name)]
    likely = [join for join in joins if join.matched and (join in by_name or join.matches_text)]
    if by_name and by_name[0].left is bag and by_name[0].matched:
        likely += [j for j in joins if j.right is by_name[0].right and is_id_name(j.left.name)]
    cutoff = max((join.coverage for join in likely), default=0) / 2
    likely = [j for j in likely if j.coverage > cutoff or (j.left is bag and j.matches_text)]
    likely = [join for join in likely if _is_nearly_unique(join.right)] or likely
    best = max(likely, key=lambda join: (join.left is bag, join.coverage), default=None)
    for join in [best] if best else by_name:
        if join.ignoring_zeros().coverage > join.coverage:
            raise DataError(
                f"some of its ids differ from those in '{join.left.name}' only by leading zeros "
                f"or a dash. If they are the same, add {join.option}."
            )
    if best is None:
        raise _no_join_error([*by_name, *joins])
    if rivals := [join for join in likely if best.contradicts(join)]:
        choices = " or ".join(dict.fromkeys(join.option for join in (best, *rivals)))
        raise DataError(f"it could be joined in several ways. Choose with {choices}.")
    return best


def _is_mostly_text(ids: set[str]) -> bool:
    return 2 * sum(to_number(value) is None for value in ids) > len(ids)


def _is_nearly_unique(column: Column) -> bool:
    """Return whether nearly each row has an id of its own; a few may be listed twice."""
    return len(column.as_ids.values) >= 0.8 * int(np.count_nonzero(column.as_ids.codes >= 0))


def _name_stem(name: str) -> str:
    """Return "slide" for both `slide` and `Slide ID`, and '' for a column's number."""
    return "" if name.isdigit() else re.sub("(?<=.)(id|name)$", "", names.name_key(name))


def _longest_prefix_in(barcode: str, listed: set[str]) -> str:
    """Return a barcode's longest listed prefix, down to its patient's id; or else the barcode."""
    min_length = len(names.patient_prefix(barcode)) or len(barcode)
    for end in range(len(barcode) - 1, min_length - 1, -1):
        if not barcode[end].isalnum() and barcode[:end] in listed:
            return barcode[:end]
    return barcode


def _no_join_error(joins: list[_Join]) -> DataError:
    """Return an error that suggests those of the rejected `joins` that would match most ids."""
    relaxed = (join.ignoring_zeros() for join in joins if _is_nearly_unique(join.right))
    if possible := sorted((j for j in relaxed if j.coverage > 0.5), key=lambda j: -j.coverage):
        return DataError(
            "no name tells which ids to join on, and numbers can match by chance. Name the columns "
            f"that hold the same ids, as in {' or '.join(j.option for j in possible[:4])}."
        )
    right_ids = quoted_list(joins[0].right.as_ids.values, 3) if joins else "?"
    left_ids = quoted_list(joins[0].left.as_ids.values, 3) if joins else "?"
    return DataError(
        f"its ids ({right_ids}) match none of the bags' ({left_ids}). Spell them alike, or name "
        f"the two columns with {flag('on', 'DATA_COLUMN=METADATA_COLUMN')}."
    )
