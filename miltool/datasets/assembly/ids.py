"""Which column of a sheet holds the ids that files or another table go by.

A wrong choice gives every bag another's label, so where two could be right, none is taken.
"""

import re
from collections.abc import Iterator, Mapping

import numpy as np
import pandas as pd

from miltool.core.bags import Ints
from miltool.core.errors import DataError, flag
from miltool.datasets.assembly.roles import evident_column
from miltool.datasets.formats.table import Column, Table
from miltool.datasets.names import bare_id, is_evident, is_id_name, key, without_fraction
from miltool.datasets.options import ReadOptions

Pair = tuple[Column, Column]
_COUNTERS = ("id", "index", "no", "nr", "number", "row", "unnamed0")  # any table may have its own
_NEARLY = 0.8  # as a share of the values; ids may repeat now and then


def could_be_ids(sheet: Table, options: ReadOptions) -> list[Column]:
    """The column that says so by its name, or else all that have no other use."""
    if (evident := evident_column(sheet, "bag")) and key(evident.name) not in _COUNTERS:
        return [evident]
    free = _free(sheet, options)
    return sorted(free, key=lambda column: column is not evident) or sheet.columns[:1]


def rivals(found: Mapping[Column, float]) -> list[Column]:
    """From how many of its values each column finds elsewhere, the best and those that come near.

    A column with far fewer values is none, nor is a mere count of the rows that finds fewer.
    """
    best = max(found, key=found.__getitem__)
    near = [
        column
        for column, count in found.items()
        if 2 * count > found[best]
        and len(_values(column)) >= _NEARLY * len(_values(best))
        and (count == found[best] or not _counts_rows(column))
        and _rows_as_ids(column) != _rows_as_ids(best)
    ]
    return sorted([best, *near], key=list(found).index)


def key_columns(table: Table, bag: Column, sheet: Table, options: ReadOptions) -> Pair:
    """The data's column and the sheet's that the two are joined on. They may name the bags, or
    something else that tells a bag's row, such as its patient."""
    others = _other_ids(table, bag, sheet, options)
    first, *rest = _joins(bag, others, sheet, options)
    rest = [pair for pair in rest if _conflict(first, pair)]
    rest += _against(first, [bag, *others], sheet, options)
    if pairs := [pair for pair in dict.fromkeys(rest) if pair != first]:
        ways = " or ".join(f"'{own.name}' to '{theirs.name}'" for own, theirs in (first, *pairs))
        option = f", or name the latter with {flag('bag')}"
        raise DataError(
            f"it could be joined by {ways}. Give the right two a name of their own and one spelling"
            f"{option * (options.bag is None and options.files is None)}."
        )
    return first


def _joins(bag: Column, others: list[Column], sheet: Table, options: ReadOptions) -> list[Pair]:
    """Those that names or values suggest, the likeliest first."""
    namesakes = {key(c.name): c for c in sheet.columns if sheet.has_header and c.name}
    own, of_files = namesakes.get(key(bag.name)), options.files is not None
    # Two tables of a database each have an `id` of their own.
    if own and (not of_files or (_is_key(own) and key(bag.name) not in _COUNTERS)):
        return [(bag, own)]
    alike = [(c, namesakes[key(c.name)]) for c in others if key(c.name) in namesakes]
    by_name = [pair for pair in alike if _is_key(pair[1]) and _found(*pair)]
    offer = [own] if own else could_be_ids(sheet, options)
    by_bag = [pair for pair in _by_values(bag, offer) if not _yields(pair, by_name)]
    is_settled = not of_files and any(_found(*pair) == 1 for pair in by_bag)
    by_values = (
        pair
        for column in others
        if not is_settled and (is_id_name(column.name) or column.name == options.group)
        for pair in _by_values(column, offer)
        if _is_key(pair[1]) and _found(*pair) > 0.5
    )
    repeated = [pair for pair in alike if is_id_name(pair[0].name) and _found(*pair)]
    return [*by_bag, *(by_name or by_values)] or repeated[:1] or [(bag, offer[0])]


def as_keys(own: Column, theirs: Column) -> list[tuple[Ints, list[str]]]:
    """For each, its rows' codes and its ids, in a spelling that both have."""
    coded = [column.coded(missing=[""]) for column in (own, theirs)]
    stay_apart = all(len({*map(bare_id, values)}) == len(values) for _, values in coded)
    spell = bare_id if stay_apart else without_fraction
    return [(codes, list(map(spell, values))) for codes, values in coded]


def rows_in(own: Column, theirs: Column) -> Ints:
    """For each row of the data, the first row of the sheet with its id, or -1."""
    (codes, ids), (listed_codes, listed) = as_keys(own, theirs)
    rows = np.flatnonzero(listed_codes >= 0)[::-1].tolist()
    row_of = {listed[listed_codes[row]]: row for row in rows}
    return np.array([*(row_of.get(one, -1) for one in ids), -1])[codes]


def holder_of(own: Column, sheet: Table) -> Column | None:
    """A column of the sheet that has all these ids."""
    return next((column for column in sheet.columns if _found(own, column) == 1), None)


def describes_bags(column: Column, bag: Column) -> bool:
    """Whether no bag has two values of it."""
    codes = pd.Series(column.coded()[0])
    return bool(codes.where(codes >= 0).groupby(bag.coded(missing=[""])[0]).nunique().max() <= 1)


def _values(column: Column) -> tuple[str, ...]:
    return column.coded(missing=[""])[1]


def _rows_as_ids(column: Column) -> list[str]:
    codes, values = column.coded(missing=[""])
    return [bare_id(values[code]) if code >= 0 else "" for code in codes.tolist()]


def _counts_rows(column: Column) -> bool:
    counts = ([str(row + start) for row in range(len(column.cells))] for start in (0, 1))
    return _rows_as_ids(column) in counts


def _is_key(column: Column) -> bool:
    codes, values = column.coded(missing=[""])
    return len(values) >= _NEARLY * int((codes >= 0).sum())


def _found(own: Column, theirs: Column) -> float:
    """The share of its values that the other has."""
    (_, ids), (_, listed) = as_keys(own, theirs)
    return len(set(ids).intersection(listed)) / max(len(set(ids)), 1)


def _loosely(column: Column) -> Column:
    """With 7 for 007 and for P7."""
    numbers = [re.sub(r"^\D*0*(?=\d)", "", value) for value in _values(column)]
    cells = np.array([*map(bare_id, numbers), ""], object)[column.coded(missing=[""])[0]]
    return Column(column.name, cells, numeric=False)


def _against(
    chosen: Pair, columns: list[Column], sheet: Table, options: ReadOptions
) -> Iterator[Pair]:
    """Numbers match by chance, unless one name vouches for them. So these are the other pairs that
    have the same ids in any spelling, and that the chosen rows do not bear out."""
    is_named = key(chosen[0].name) == key(chosen[1].name) not in _COUNTERS
    if is_named or not all(bare_id(value).isdigit() for value in _values(chosen[1])):
        return
    rows, n_joined = rows_in(*chosen), len(_values(chosen[0]))
    unique = [c for c in sheet.columns if c.name and _is_key(c) and not _is_counter(c)]
    keys = {c: _loosely(c) for c in dict.fromkeys([*unique, chosen[1]])}
    n_listed = {listed: len(_values(theirs)) for listed, theirs in keys.items()}
    # A long list of patients has every slide's number too, however few of them have slides.
    lists_more = options.files is not None and _found(chosen[1], chosen[0]) < 1
    for column in columns:
        own = _loosely(column)
        n_own = len(_values(own))
        for listed, theirs in keys.items():
            is_id = is_id_name(own.name) or key(own.name) == key(theirs.name)
            is_varied = 2 * n_own > min(n_joined, n_listed[listed])
            could_be_meant = is_id or is_varied or (lists_more and listed is chosen[1])
            if could_be_meant and _found(own, theirs) > 0.5:
                joined = np.append(theirs.cells, "")[rows]
                agrees = (own.cells == joined)[(own.cells != "") & (joined != "")]
                if not (agrees.size and agrees.all()):
                    yield column, listed


def _is_counter(column: Column) -> bool:
    return key(column.name) in _COUNTERS and _counts_rows(column)


def _by_values(own: Column, offer: list[Column]) -> list[Pair]:
    distinct = Column(own.name, np.array(_values(own), object), numeric=False)
    shares = {column: _found(distinct, column) for column in offer}
    return [(own, column) for column in rivals(shares) if shares[column]]


def _yields(by_bag: Pair, by_name: list[Pair]) -> bool:
    """Whether the bags' ids match only by chance, beside columns that both tables call alike."""
    is_count = _counts_rows(by_bag[1]) and _found(*by_bag) < 1
    is_weak = is_count or not _is_key(by_bag[1])
    return any(is_weak or theirs is by_bag[1] for _, theirs in by_name)


def _conflict(first: Pair, second: Pair) -> bool:
    """By another column of the sheet, the second may find rows where the first finds none."""
    alike = np.append(rows_in(second[1], second[1]), -1)  # rows with one value count as one
    rows, others = alike[rows_in(*first)], rows_in(*second)
    counts = first[1] is second[1] or (rows >= 0) & (others >= 0)
    return bool(((rows != others) & counts).any())


def _other_ids(table: Table, bag: Column, sheet: Table, options: ReadOptions) -> list[Column]:
    """Any free column of a sheet of files. Among instances, only those that describe whole bags."""
    free = [c for c in _free(table, options) if c is not bag and key(c.name) not in _COUNTERS]
    if options.files is not None:
        return free
    names = {key(column.name) for column in sheet.columns} | {key(str(options.group))}
    n_rows = min(len(sheet), len(_values(bag)))
    ids = (  # a quick first test, for wide tables
        c
        for c in free
        if c.is_text or key(c.name) in names or is_id_name(c.name) or _could_number(c, n_rows)
    )
    return [column for column in ids if not column.is_feature and describes_bags(column, bag)]


def _could_number(column: Column, n_rows: int) -> bool:
    """Whether it has whole numbers enough for most of these rows. Few features have."""
    return not (column.cells % 1 > 0).any() and 2 * len(pd.unique(column.cells)) > n_rows


def _free(table: Table, options: ReadOptions) -> list[Column]:
    """The columns that are neither predicted nor covariates."""
    named = (*options.answers.values(), *options.covariates, *options.outcomes)
    taken = [table.look_up(name) for name in named]
    free = (column for column in table.columns if column.name and column not in taken)
    return [column for column in free if not is_evident(column.name, "label")]
