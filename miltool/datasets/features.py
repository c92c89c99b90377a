"""Turns columns into features, and leaves out those whose shape shows them to be none."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from miltool.core import limits
from miltool.core.bags import Bags, Feature, Floats, Ints
from miltool.core.cleaning import NEW_CATEGORY
from miltool.core.errors import DataError, flag, listing, warn
from miltool.core.missing import is_missing_number
from miltool.datasets import names
from miltool.datasets.formats.cells import made_unique, meaning
from miltool.datasets.formats.column import Column, recoded, texts
from miltool.datasets.formats.files import check_shape
from miltool.datasets.membership import Membership
from miltool.datasets.options import Expected
from miltool.datasets.roles import IDS, Roles

ONE_VALUE, COORDINATES, COUNTERS = "one value a bag", "coordinates", "running numbers"
FEW = 10  # so few values may all differ, or rise, by chance
_Mask = NDArray[np.bool_]
_Encoded = tuple[tuple[str, ...] | None, Floats]  # a feature's categories, and its values


def build_bags(roles: Roles, expected: Expected | None) -> Bags:
    """Gather the features. Those that turn out to be none move to `roles.left_out`."""
    members = roles.members
    check_shape(0 if members.table.store else len(members.table), len(roles.features))
    if expected and expected.features:
        pairs = list(zip(roles.features, expected.features, strict=True))
        encoded = {column: _as_known(members.of_rows(column), one) for column, one in pairs}
        return _gathered(encoded, members, [feature.name for _, feature in pairs])
    if expected and len(roles.features) == expected.n_features:  # a model of arrays needs them all
        roles.asked.update(roles.features)
    places = _coordinates([c for c in roles.features if not (c.is_feature or c in roles.asked)])
    # Coordinates and running numbers give way only to other numbers.
    left_out, bags = _chosen(roles, places, drops_counters=True)
    if not (bags and any(feature.categories is None for feature in bags.features or ())):
        left_out, bags = _chosen(roles, [], drops_counters=False)
    roles.left_out |= left_out
    roles.features = [column for column in roles.features if column not in left_out]
    if bags is None:
        constant = listing(column.name for column in left_out if left_out[column] == ONE_VALUE)
        cure = f"{constant} do not vary within a bag; to learn from them, add {flag('use', '*')}"
        cure = cure if constant else f"check {flag('separator')} and {flag('ignore')}"
        raise DataError(f"no feature is left: {cure}.")
    return bags


def _coordinates(columns: list[Column]) -> list[Column]:
    """Find a pair such as x and y, and a clock."""
    axes = {column: axis for column in columns if (axis := names.axis_of(column.name))}
    systems = (("x", "y", "z"), ("row", "col"))
    found = [axis for one in systems if {*one[:2]} <= {*axes.values()} for axis in one]
    return [c for c in columns if axes.get(c) in found or names.is_clock(c.name)]


def _chosen(
    roles: Roles, places: list[Column], drops_counters: bool
) -> tuple[dict[Column, str], Bags | None]:
    """Say why some columns are no features, and give the bags with the others."""
    found = {c: COORDINATES if c in places else _encoded(c, roles) for c in roles.features}
    left_out = {column: one for column, one in found.items() if isinstance(one, str)}
    if not (encoded := {c: one for c, one in found.items() if not isinstance(one, str)}):
        return left_out, None
    bags, reasons = _gathered(encoded, roles.members), np.full(len(encoded), "", object)
    is_free = np.array([not (column.array or column in roles.asked) for column in encoded])
    if drops_counters and is_free.any():
        is_number = [categories is None for categories, _ in encoded.values()]
        reasons[_count_rows(bags, is_free & is_number, roles.members.table.positions)] = COUNTERS
    if roles.members.shows_constancy:
        reasons[is_free & _describe_bags(bags)] = ONE_VALUE
    if not reasons.any():
        return left_out, bags
    del bags  # before it is gathered anew
    left_out |= {column: reason for column, reason in zip(encoded, reasons, strict=True) if reason}
    encoded = {column: one for column, one in encoded.items() if column not in left_out}
    return left_out, _gathered(encoded, roles.members) if encoded else None


def _encoded(column: Column, roles: Roles) -> _Encoded | str:
    """Read a column's values, or else say why it is no feature."""
    if column.fault:
        raise DataError(column.fault)
    members, is_asked = roles.members, column in roles.asked
    own = members.of_rows(column)
    if is_asked and own.holds_dates and not own.is_nominal:
        return None, _days(own)
    if not own.holds_words:
        try:
            return None, own.numbers()
        except DataError:
            if is_asked or not (members.shows_constancy and members.describes(column)):
                raise
            return ONE_VALUE
    if not (is_asked or column.is_nominal) and _names_things(own.ids[0], members):
        return IDS
    codes, categories = own.coded
    if not is_asked and names.is_split("", categories):
        return IDS
    if members.table.store and len(codes) * len(roles.features) > limits.MAX_LOADED_CELLS:
        return "words, in bags too large for memory"
    return categories or None, np.where(codes < 0, np.nan, codes)


def _gathered(
    encoded: dict[Column, _Encoded], members: Membership, known: list[str] | None = None
) -> Bags:
    categories, values = zip(*encoded.values(), strict=True)
    unique = known or made_unique([column.name for column in encoded], "features")
    bags = Bags(members.arrange(values), members.sizes, [*map(Feature, unique, categories)])
    is_infinite = np.any([np.isinf(end).any(axis=0) for end in bags._extremes], axis=0)
    if is_infinite.any():
        members.of_rows(list(encoded)[is_infinite.argmax()]).finite_numbers()  # names the cell
    return bags


def _describe_bags(bags: Bags) -> _Mask:
    """Tell which features are constant within every bag, and not the same in all.

    A slip in a cell does not hide that: one bag may vary for every ten that have a constant value
    other than the commonest.
    """
    low, high = bags._extremes
    n_varying = np.count_nonzero(low < high, axis=0)
    is_same = ((low == low[0]) | (np.isnan(low) & np.isnan(low[0]))).all(axis=0)
    found = (n_varying == 0) & ~is_same
    for at in np.flatnonzero((n_varying > 0) & (10 * n_varying < len(bags))):
        constant = low[(low[:, at] == high[:, at]) & (bags.sizes > 1), at]
        counts = np.unique(constant, return_counts=True)[1]
        found[at] = 10 * n_varying[at] <= len(constant) - counts.max(initial=0)
    return found


def _count_rows(bags: Bags, among: _Mask, positions: Ints | None) -> _Mask:
    """Tell which of these features number the instances: whole numbers that rise all through the
    table or by 1 within each bag, or that are nearly a shuffled count."""
    is_within = np.diff(bags.spread(np.arange(len(bags)))) == 0
    head = bags.rows(np.arange(min(bags.n_instances, 200)))  # which clears most at little cost
    all_differ = (np.diff(np.sort(head, axis=0), axis=0) > 0).all(axis=0)
    rises = np.diff(head, axis=0)[is_within[: len(head) - 1]] > 0
    may_count = all_differ | (rises.all(axis=0) & (len(rises) > 0))
    found = among & may_count & (head == np.floor(head)).all(axis=0) & (len(head) >= FEW)
    usual_steps = 1 if positions is None else np.diff(positions)[is_within]
    for at in np.flatnonzero(found):
        steps = np.diff(values := bags.instances[:, at])
        within = steps[is_within]
        restarts = len(within) >= FEW and within.min() > 0 and np.mean(within == usual_steps) >= 0.8
        is_dense = len(values) >= 3 * FEW and np.ptp(values) < 1.25 * len(values)
        is_shuffled = is_dense and len(np.unique(values)) == len(values)
        found[at] = not (values % 1).any() and (steps.min() > 0 or restarts or is_shuffled)
    return found


def _names_things(codes: Ints, members: Membership) -> bool:
    """Whether most rows have a value that no other bag has, as ids, sequences and notes do."""
    codes, owners = codes[codes >= 0], members.bag_of_row[codes >= 0]
    owner_of = np.full(codes.max(initial=0) + 1, -1)
    owner_of[codes] = owners
    is_shared = np.isin(codes, codes[owner_of[codes] != owners])
    return bool(np.count_nonzero(owner_of >= 0) >= FEW and is_shared.mean() < 0.5)


def _days(column: Column) -> Floats:
    """Read dates as the days since 1970."""
    dates: Any = pd.to_datetime(texts(column.coded), format="ISO8601", errors="coerce", utc=True)
    if (is_unread := dates.isna() & (column.coded[0] >= 0)).any():
        raise column.error(is_unread.argmax(), "to learn from dates, write them as 2024-01-31.")
    return np.asarray((dates - pd.Timestamp(0, tz="UTC")) / pd.Timedelta(days=1), float)


def _as_known(column: Column, feature: Feature) -> _Encoded:
    if feature.categories is None:
        values = _days(column) if column.holds_dates else column.numbers()
        if np.isnan(values[0]) and np.isnan(values).all():
            warn(f"feature '{feature.name}' has no values, so its training mean stands in.")
        return None, values
    codes, written = column.ids
    known, name_of = set(feature.categories), {meaning(name): name for name in feature.categories}
    found = [one if one in known else name_of.get(meaning(one, column.decimal)) for one in written]
    categories = feature.categories
    pairs = list(zip(written, found, strict=True))
    if new := {one for one, name in pairs if name is None and not is_missing_number(one)}:
        warn(f"feature '{feature.name}' has categories new to the model; they count as missing.")
        categories += (NEW_CATEGORY,)  # so that their bags can be marked
        found = [NEW_CATEGORY if one in new else name for one, name in pairs]
    codes = recoded(codes, found, categories)
    return categories, np.where(codes < 0, np.nan, codes)
