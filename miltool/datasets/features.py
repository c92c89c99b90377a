"""Turns the candidate columns of a table into the feature matrix of `Bags`.

Numbers stay numbers, and categories become codes. Columns whose values show them to be no
measurements of instances are left out: ids, coordinates, row counters, and values that are
constant within each bag. The outcome is never looked at. New data for a fitted model skips these
tests, and is encoded as the training data was. `REASON_IDS`, `_BAG_LEVEL`, `_COORDINATES` and
`_COUNTER` are the reasons for leaving a column out, in words for the user.

`roles` says what each `Column` of `roles.table` is used for. `roles.features` are the candidates,
`roles.requested` those that the user or a model asked for, and `roles.left_out` gives the reason
for each unused column. `roles.bag_rows` knows which rows make up which bag; it `is_multi_instance`
if enough bags have several rows to show what is constant within bags. If each bag came from a file
of its own, `table.pack_features` is a function that puts the matrix on disk, where no limit on its
size applies.

A column's `as_ids` and `as_categories` each give a code for every row (-1 if missing) and the
distinct values: as they are written, or with spellings such as 1 and 1.0 merged. `is_feature` and
`is_nominal` mean that the file or an option declares it a feature or categorical, whereas
`is_categorical` also judges by its values. `array` names the matrix in the file that it belongs to,
if any, and `fault` is an error message if it cannot be a feature. `flag` spells an option as the
user writes it.
"""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from miltool.core import limits
from miltool.core.bags import Bags, Feature, Floats, Ints, Mask
from miltool.core.cleaning import NEW_CATEGORY
from miltool.core.errors import DataError, flag, quoted_list, warn
from miltool.core.missing import is_missing_numeric_cell
from miltool.datasets import names
from miltool.datasets.bag_rows import BagRows
from miltool.datasets.formats.cells import make_unique, parse_cell
from miltool.datasets.formats.column import Column, recode, row_values
from miltool.datasets.formats.files import check_shape
from miltool.datasets.formats.matrices import LazyCells
from miltool.datasets.large_matrices import gather_large_matrix
from miltool.datasets.options import ExpectedData
from miltool.datasets.roles import REASON_IDS, Roles

_BAG_LEVEL, _COORDINATES, _COUNTER = "one value per bag", "coordinates", "running numbers"
MIN_VALUES = 10  # fewer values may all differ, or all rise, by chance
_Encoded = tuple[tuple[str, ...] | None, Floats]  # a feature's categories if any, and its values


def build_bags(roles: Roles, expected: ExpectedData | None) -> Bags:
    """Return the bags. Columns that turn out to be no features move to `roles.left_out`.

    `expected` describes the features of a fitted model, and is None for training data. Coordinates
    and counters are kept if there are no other numeric features. `check_shape` raises if a matrix
    would have too many features or too many values.
    """
    bag_rows = roles.bag_rows
    is_on_disk = roles.table.pack_features or _has_lazy_cells(c.cells for c in roles.features)
    check_shape(0 if is_on_disk else len(roles.table), len(roles.features))
    if expected and expected.features:
        pairs = zip(roles.features, expected.features, strict=True)
        encoded = {c: _encode_as_in_training(bag_rows.per_instance(c), f) for c, f in pairs}
        return _to_bags(encoded, bag_rows, [feature.name for feature in expected.features])
    if expected and len(roles.features) == expected.n_features:  # a model of arrays needs them all
        roles.requested.update(roles.features)
    left_out, bags = _select_features(roles, drop_positions=True)
    if not (bags and any(feature.categories is None for feature in bags.features or ())):
        left_out, bags = _select_features(roles, drop_positions=False)
    roles.left_out |= left_out
    roles.features = [column for column in roles.features if column not in left_out]
    if bags is None:
        hint = f"check {flag('separator')} and {flag('ignore')}"
        if listed := quoted_list(c.name for c in left_out if left_out[c] == _BAG_LEVEL):
            hint = f"{listed} do not vary within a bag; to learn from them, add {flag('use', '*')}"
        raise DataError(f"no feature is left: {hint}.")
    return bags


def _find_coordinates(roles: Roles) -> list[Column]:
    """Return the timestamps, and the columns that form a pair such as x and y, with any z."""
    columns = [c for c in roles.features if not (c.is_feature or c in roles.requested)]
    axes = {column: names.axis_of(column.name) for column in columns}
    systems = (("x", "y", "z"), ("row", "col"))
    paired = [axis for system in systems if {*system[:2]} <= {*axes.values()} for axis in system]
    return [c for c in columns if axes[c] in paired or names.is_timestamp_name(c.name)]


def _select_features(roles: Roles, drop_positions: bool) -> tuple[dict[Column, str], Bags | None]:
    """Return why some candidates are left out, and bags of the others, or None if none is left.

    `drop_positions` says whether to leave out coordinates, timestamps and row counters.
    """
    coordinates = _find_coordinates(roles) if drop_positions else []
    results = {c: _COORDINATES if c in coordinates else _encode(c, roles) for c in roles.features}
    left_out = {column: result for column, result in results.items() if isinstance(result, str)}
    encoded = {column: result for column, result in results.items() if not isinstance(result, str)}
    if not encoded:
        return left_out, None
    bags, reasons = _to_bags(encoded, roles.bag_rows), np.full(len(encoded), "", object)
    is_droppable = np.array([not (column.array or column in roles.requested) for column in encoded])
    if drop_positions and is_droppable.any():
        is_numeric = [categories is None for categories, _ in encoded.values()]
        reasons[_is_row_counter(bags, is_droppable & is_numeric, roles.table.positions)] = _COUNTER
    if roles.bag_rows.is_multi_instance:
        reasons[is_droppable & _is_bag_level(bags)] = _BAG_LEVEL
    if not reasons.any():
        return left_out, bags
    del bags  # free its memory before the matrix is built again
    left_out |= {column: reason for column, reason in zip(encoded, reasons, strict=True) if reason}
    encoded = {column: result for column, result in encoded.items() if column not in left_out}
    return left_out, _to_bags(encoded, roles.bag_rows) if encoded else None


def _encode(column: Column, roles: Roles) -> _Encoded | str:
    """Return a column's categories and values, or else the reason to leave it out.

    `bag_rows.per_instance` gives a column with one value for each instance.
    """
    if column.fault:
        raise DataError(column.fault)
    bag_rows, is_requested = roles.bag_rows, column in roles.requested
    values = bag_rows.per_instance(column)
    if is_requested and values.holds_dates and not values.is_nominal:
        return None, _days_since_epoch(values)
    if not values.is_categorical:
        try:
            return None, values.numbers()
        except DataError:  # a typo does no harm in a column that is left out anyway
            if is_requested or not (bag_rows.is_multi_instance and bag_rows.is_bag_level(column)):
                raise
            return _BAG_LEVEL
    if not (is_requested or column.is_nominal) and _is_id_like(values.as_ids.codes, bag_rows):
        return REASON_IDS
    codes, categories = values.as_categories
    if not is_requested and names.is_train_test_split("", categories):  # judged by its values alone
        return REASON_IDS
    if roles.table.pack_features and len(codes) * len(roles.features) > limits.MAX_LOADED_CELLS:
        return "words, in bags too large for memory"
    return categories or None, np.where(codes < 0, np.nan, codes)


def _to_bags(
    encoded: dict[Column, _Encoded], rows: BagRows, model_names: Sequence[str] = ()
) -> Bags:
    """Stack encoded columns into bags, and raise at an infinite value.

    The features are named after the columns, unless a fitted model has `model_names` for them.
    `gather_instances` makes a matrix of the columns, with its rows sorted by bag.
    """
    categories, values = zip(*encoded.values(), strict=True)
    feature_names = model_names or make_unique([column.name for column in encoded], "features")
    features = list(map(Feature, feature_names, categories))
    if _has_lazy_cells(values):
        bags = Bags(gather_large_matrix(values, rows.order), rows.sizes, features)
    else:
        bags = Bags(rows.gather_instances(values), rows.sizes, features)
    is_infinite = np.any([np.isinf(bound).any(axis=0) for bound in bags.min_max], axis=0)
    if is_infinite.any():
        rows.per_instance(list(encoded)[is_infinite.argmax()]).finite_numbers()  # raises
    return bags


def _has_lazy_cells(columns: Iterable[Any]) -> bool:
    """Return whether any of these columns' values are still unread, in a large matrix."""
    return any(isinstance(cells, LazyCells) for cells in columns)


def _is_bag_level(bags: Bags) -> Mask:
    """Return a mask of the features that are constant within each bag, but not the same in all.

    A few typos are tolerated: one bag may vary for every ten bags whose constant value is not the
    commonest one.
    """
    low, high = bags.min_max  # each bag's extremes, both (n_bags, n_features)
    n_varying = np.count_nonzero(low < high, axis=0)
    is_same_in_all = ((low == low[0]) | (np.isnan(low) & np.isnan(low[0]))).all(axis=0)
    is_bag_level = (n_varying == 0) & ~is_same_in_all
    for j in np.flatnonzero((n_varying > 0) & (10 * n_varying < len(bags))):
        constants = low[(low[:, j] == high[:, j]) & (bags.sizes > 1), j]
        counts = np.unique(constants, return_counts=True)[1]
        is_bag_level[j] = 10 * n_varying[j] <= len(constants) - counts.max(initial=0)
    return is_bag_level


def _is_row_counter(bags: Bags, is_candidate: Mask, positions: Ints | None) -> Mask:
    """Return a mask of the candidate features that merely number the instances.

    Such a feature has whole numbers that rise all through the table, or rise by 1 in at least 80%
    of the steps within bags, or are all distinct and nearly fill their range. If the bags were
    sampled, `positions` has each instance's index in its whole bag, which gives the steps to expect
    in place of 1. `bags.spread` repeats a bag's value for each of its instances.
    """
    in_same_bag = np.diff(bags.spread(np.arange(len(bags)))) == 0  # for each adjacent pair
    head = bags.rows(np.arange(min(bags.n_instances, 200)))  # rules out most at little cost
    all_differ = (np.diff(np.sort(head, axis=0), axis=0) > 0).all(axis=0)
    rises = np.diff(head, axis=0)[in_same_bag[: len(head) - 1]] > 0
    is_counter = is_candidate & (all_differ | (rises.all(axis=0) & (len(rises) > 0)))
    is_counter &= (head == np.floor(head)).all(axis=0) & (len(head) >= MIN_VALUES)
    expected_steps = 1 if positions is None else np.diff(positions)[in_same_bag]
    for j in np.flatnonzero(is_counter):
        values = bags.instances[:, j]
        steps = np.diff(values)
        steps_in_bags = steps[in_same_bag]
        rises_in_bags = len(steps_in_bags) >= MIN_VALUES and steps_in_bags.min() > 0
        restarts = rises_in_bags and np.mean(steps_in_bags == expected_steps) >= 0.8
        has_few_gaps = len(values) >= 3 * MIN_VALUES and np.ptp(values) < 1.25 * len(values)
        is_shuffled = has_few_gaps and len(np.unique(values)) == len(values)
        is_counter[j] = not (values % 1).any() and (steps.min() > 0 or restarts or is_shuffled)
    return is_counter


def _is_id_like(codes: Ints, bag_rows: BagRows) -> bool:
    """Return whether most rows have a value that no other bag has, as ids and notes do."""
    codes, owners = codes[codes >= 0], bag_rows.bag_of_row[codes >= 0]  # the bag of each value
    last_bag_of_code = np.full(codes.max(initial=0) + 1, -1)
    last_bag_of_code[codes] = owners
    is_shared = np.isin(codes, codes[last_bag_of_code[codes] != owners])
    return bool(np.count_nonzero(last_bag_of_code >= 0) >= MIN_VALUES and is_shared.mean() < 0.5)


def _days_since_epoch(column: Column) -> Floats:
    """Read ISO dates as the days since 1970."""
    strings = row_values(column.as_categories)
    dates: Any = pd.to_datetime(strings, format="ISO8601", errors="coerce", utc=True)
    if (is_invalid := dates.isna() & (column.as_categories.codes >= 0)).any():
        raise column.error(is_invalid.argmax(), "to learn from dates, write them as 2024-01-31.")
    return np.asarray((dates - pd.Timestamp(0, tz="UTC")) / pd.Timedelta(days=1), float)


def _encode_as_in_training(column: Column, feature: Feature) -> _Encoded:
    """Encode a column of new data as the model's `feature`, however its categories are spelled."""
    if feature.categories is None:
        values = _days_since_epoch(column) if column.holds_dates else column.numbers()
        if isinstance(values, np.ndarray) and np.isnan(values[0]) and np.isnan(values).all():
            warn(f"feature '{feature.name}' has no values, so its training mean stands in.")
        return None, values
    codes, written = column.as_ids
    categories, known = feature.categories, set(feature.categories)
    by_value = {parse_cell(name): name for name in categories}
    matches = [v if v in known else by_value.get(parse_cell(v, column.decimal)) for v in written]
    pairs = list(zip(written, matches, strict=True))
    if unseen := {v for v, match in pairs if match is None and not is_missing_numeric_cell(v)}:
        warn(f"feature '{feature.name}' has categories new to the model; they count as missing.")
        categories += (NEW_CATEGORY,)  # so that their bags can be marked as unfamiliar
        matches = [NEW_CATEGORY if value in unseen else match for value, match in pairs]
    codes = recode(codes, matches, categories)  # from indices of `matches` to those of `categories`
    return categories, np.where(codes < 0, np.nan, codes)
