"""Checks of ids: whether the rows were grouped into the right bags, and the bags into groups.

A *group* is a set of bags, such as one patient's, that must stay on one side of every split into
training and test bags. Each `check_` function yields messages for the user, who must answer with
an option before training goes on.

`roles` says what each column of the data's `table` is used for. Its `requested` columns are the
features that the user asked for, its `left_out` columns have no use, and `bag_rows` tells which
rows make up which bag. `table.bag` is set if the file format itself marks the bag ids.
`options.roles` holds the options that name columns, where `NONE` says that there is no such column.
`options.design.holdout` marks a fixed test set, and `unrelated` lets it split groups.

`dataset.bags.groups` is what the splits use. `dataset.grouping` has the name of the groups'
`column`, and in `ids` each bag's value there, or ''. `column.as_ids` and `column.as_categories`
give each row's code, which is -1 if missing, and the distinct values.

`dataset.training_indices` are the labelled bags that are not held out, and
`dataset.bag_columns.holdout` is the column that marks the held-out ones. A column `is_feature` if
the file format makes it one, `is_nominal` if it is declared to hold categories, and
`is_categorical` if it is so declared or is mostly not numbers. `flag` spells an option as the user
writes it, and `quoted_list(items, n)` shows up to n items.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from miltool.core.bags import Floats, Ints
from miltool.core.errors import flag, quoted_list, warn
from miltool.datasets import names
from miltool.datasets.dataset import Dataset
from miltool.datasets.features import MIN_VALUES
from miltool.datasets.formats.column import Column
from miltool.datasets.groups import find_id_columns
from miltool.datasets.options import NONE, Names, Options
from miltool.datasets.outcomes.endpoints import has_survival_name
from miltool.datasets.roles import Roles, looks_like_ids, may_hold_ids

_MAX_FEATURES = 64  # among more features, whole numbers are taken for counts and not for ids
_MAX_PAIRS, _N_PERMUTATIONS = 500, 2000  # of the test in `_intraclass_correlation`


def check_bag_ids(dataset: Dataset, roles: Roles, options: Options) -> Iterator[str]:
    """Ask about a column that may hold the bag ids, if each row was read as a bag by default.

    Such a column has values that repeat, each with only one label, which may stand in just one of
    the value's rows. If there is no such column, only warn. `name_key` is a name in lower case
    without punctuation. A column needs more distinct values than `MIN_VALUES` or the number of
    classes, whichever is less.
    """
    table, bag = roles.table, roles.column("bag")
    is_evident = table.bag or (bag and names.name_key(bag.name) != "id")
    if is_evident or options.roles.bag is not None or len(dataset.ids) < len(table):
        return
    hint = f"Name the bag ids with {flag('bag')}, or use {flag('bag', NONE)} if each row is a bag."
    has_labels = dataset.training_indices.size
    rows = dataset.training_indices if has_labels else np.arange(len(table))
    labels = np.unique(dataset.y[rows], return_inverse=True)[1] if has_labels else 0 * rows
    taken, features = {*roles.columns(), *roles.requested}, set(roles.features)
    if options.roles.group is None:  # a column that was detected as the group may be the bag
        taken.difference_update(roles.columns("group"))
    for column in table.columns:
        if column in taken or column.is_feature or (column in features and not has_labels):
            continue
        cells = column.take(rows)
        codes, values = cells.as_ids
        determines_label = len(np.unique(labels * (len(values) + 1) + codes)) == len(values)
        has_repeats = min(labels.max() + 1, MIN_VALUES) < len(values) <= 0.75 * len(rows)
        is_id_like = column not in features or cells.is_categorical or (np.diff(codes) >= 0).all()
        is_labelled_once = MIN_VALUES <= len(values) == len(rows) <= 0.75 * len(table)
        is_labelled_once = is_labelled_once and {*column.as_ids.codes} == {*range(len(values))}
        if is_labelled_once or (has_repeats and determines_label and is_id_like):
            yield f"column '{column.name}' may or may not hold bag ids. {hint}"
            return
    warn(f"no column groups the rows, so each row is read as a bag. {hint}")


def check_groups(dataset: Dataset, roles: Roles, options: Options) -> Iterator[str]:
    """Ask about group ids that nearly match, are missing or are split, and about unnoticed ones."""
    if options.roles.group == NONE:
        return
    ids, name = dataset.grouping.ids, dataset.grouping.column
    distinct = pd.Series(sorted({value.casefold(): value for value in ids}.values()), dtype=object)
    unpadded = distinct.map(str.casefold).map(names.strip_leading_zeros)
    is_nominal = any(column.is_nominal for column in roles.columns("group", "bag"))
    if unpadded.duplicated().any() and not is_nominal:
        pair = quoted_list(distinct[unpadded == unpadded[unpadded.duplicated()].iloc[0]])
        yield (
            f"in '{name}', {pair} differ only by leading zeros or a dash. If they are the same, "
            f"spell them alike; if they are not, add {flag('nominal', name)}."
        )
    yield from check_missing_groups(dataset)
    if not (options.design.unrelated and options.design.holdout):
        yield from check_split_groups(dataset)
    if options.roles.group is not None:
        yield from _check_split_patients(dataset, roles, options.roles.ignore)
    elif column := _find_unnoticed_group(dataset, roles):
        option = flag("group", roles.table.name_in_options(column))
        yield (
            f"bags that share a value of '{column.name}' also share their outcome, as a patient's "
            f"do. To keep them in one fold, add {option}; if they are unrelated, "
            f"{flag('group', name if len({*ids}) < len(ids) else NONE)}."
        )


def _check_split_patients(dataset: Dataset, roles: Roles, ignored: Names) -> Iterator[str]:
    """Ask if the option `group` puts the bags of one detected patient in different groups."""
    groups, patients = dataset.bags.groups, find_id_columns(roles)[0]  # ids, by column
    settled = {str(name).casefold() for name in (*ignored, dataset.grouping.column)}
    for column, ids in patients.items():
        if column.name.casefold() not in settled and (split := _list_split_groups(ids, groups)):
            yield (
                f"{flag('group', dataset.grouping.column)} parts the bags of {split} in "
                f"'{column.name}'. Leave that option out or, if those bags are unrelated, add "
                f"{flag('ignore', column.name)}."
            )


def check_missing_groups(dataset: Dataset) -> Iterator[str]:
    """Ask about bags without a group id, which may be of a patient on the other side of a split."""
    ids, used = dataset.grouping.ids, np.flatnonzero(dataset.is_labelled | ~dataset.is_training)
    if ungrouped := quoted_list((dataset.ids[bag] for bag in used if ids and not ids[bag]), 3):
        yield (
            f"the bags {ungrouped} have no '{dataset.grouping.column}'. Fill it in, with a new id "
            f"for an unrelated bag; or, if all bags are unrelated, add {flag('group', NONE)}."
        )


def check_split_groups(dataset: Dataset) -> Iterator[str]:
    """Ask about groups that the option `holdout` or the predefined folds would split.

    Held-out copies of training bags are not asked about, as `Dataset.split` leaves them out.
    """
    if dataset.bag_columns.holdout is None:
        split = _list_split_groups(dataset.bags.groups, dataset.folds)
        where, hint = "in several of the given folds", flag("group", NONE)
    else:
        split = _list_split_groups(dataset.grouping.ids, dataset.bag_columns.is_held_out)
        where = f"on both sides of {flag('holdout', dataset.bag_columns.holdout_name)}"
        hint = flag("unrelated", True)
    if split:
        yield (
            f"the groups {split} have bags {where}, which would make the scores too good. Put each "
            f"group on one side; if its bags are unrelated, add {hint}."
        )


def _list_split_groups(groups: Any, sides: Any) -> str:
    """Quote a few groups whose bags are on several sides of a split, or return ''.

    `groups` and `sides` each have a value for every bag, or are None.
    """
    if groups is None or sides is None or not len(groups):
        return ""
    bags = pd.DataFrame({"group": groups, "side": sides}).astype(str).replace("", None).dropna()
    is_split = bags.groupby(bags["group"].str.casefold())["side"].transform("nunique") > 1
    return quoted_list(bags["group"][is_split].unique(), 3)


def _find_unnoticed_group(dataset: Dataset, roles: Roles) -> Column | None:
    """Return a column without a role that behaves like patients' ids, or None.

    Such a column has many values, and bags that share a value have more alike outcomes than chance
    allows. Less evidence is needed if the column's name or values also look like ids. Ordinal
    measurements are passed over. Ids that were given out class by class look ordinal too, but are
    recognised by their correlation of over 0.8.

    `may_hold_ids` only rules out measurements, dates and traits such as age, while `looks_like_ids`
    needs a name or values that are typical of ids. `has_survival_name` matches the names of times
    and events. A column `is_bag_level` if no bag has two values of it.
    """
    bag_rows, bags, columns = roles.bag_rows, dataset.training_indices, list(roles.left_out)
    if dataset.bags.groups is not None:  # one bag stands for its group
        bags = bags[np.sort(np.unique(dataset.bags.groups[bags], return_index=True)[1])]
    if not bag_rows.is_multi_instance:  # then an id may have been taken for a feature
        features = [column for column in roles.features if column not in roles.requested]
        columns += [c for c in features if c.is_text or len(features) <= _MAX_FEATURES]
    candidates = {}
    for column in columns:
        if has_survival_name(column) or not (may_hold_ids(column) or _repeats(column, roles)):
            continue
        per_bag = bag_rows.first_per_bag(column).take(bags)
        codes, values = per_bag.as_categories
        n_known = np.count_nonzero(codes >= 0)
        if max(6, 0 if looks_like_ids(per_bag) else n_known**0.5) <= len(values) < n_known:
            candidates[column] = per_bag
    y = _standardize_outcome(dataset, bags) if candidates else np.empty(0)
    for column, per_bag in sorted(candidates.items(), key=lambda item: not looks_like_ids(item[1])):
        threshold, alpha = (0.3, 0.01) if looks_like_ids(per_bag) else (0.5, 0.002)
        threshold = 0.9 if column.has_fractions else threshold  # most such columns are measurements
        codes = per_bag.as_categories.codes
        correlation = _intraclass_correlation(codes, y, threshold, alpha / len(candidates))
        is_id = looks_like_ids(per_bag) and correlation > 0.8
        if correlation and (is_id or not _is_ordinal(per_bag, y)) and bag_rows.is_bag_level(column):
            return column
    return None


def _repeats(column: Column, roles: Roles) -> bool:
    """Return whether a column of fractions, such as 1.1, repeats as unnoticed bag ids would."""
    if roles.column("bag") or column.array or names.is_trait_name(column.name):
        return False
    return column.has_fractions and 2 * len(pd.unique(column.cells)) <= len(column.cells)


def _standardize_outcome(dataset: Dataset, bags: Ints) -> Floats:
    """Return these bags' outcome as ranks or one-hot columns, centred, of total variance 1.

    Class codes from 50 up share one column. `task_type.columns` splits y into its parts, which for
    survival are the time and the event.
    """
    blocks = [
        pd.Series(part).rank() if part.dtype.kind == "f" else pd.get_dummies(part.clip(max=50))
        for part in dataset.task_type.columns(dataset.y[bags]).values()
    ]
    y = pd.concat(blocks, axis=1).to_numpy(float)
    scale = y.std(axis=0) * np.sqrt(y.shape[1])
    return (y - y.mean(axis=0)) / np.where(scale, scale, 1)


def _intraclass_correlation(codes: Ints, y: Floats, threshold: float, alpha: float) -> float:
    """Return the correlation of the standardized outcome `y` between bags with the same code.

    Return 0 if it is below `threshold`, or not significant at `alpha` in a permutation test.
    """
    rng = np.random.default_rng(0)
    order = np.lexsort((rng.random(len(codes)), codes))  # neighbours in a file often share a class
    pairs = np.flatnonzero((np.diff(codes[order]) == 0) & (codes[order][1:] >= 0))[:_MAX_PAIRS]
    bags, (first, second) = np.unique(order[[pairs, pairs + 1]], return_inverse=True)

    def correlation(values: Floats) -> float:
        return (values[first] * values[second]).sum(axis=1).mean()

    if (observed := correlation(y[bags])) < threshold:
        return 0
    draws = (rng.choice(y, len(bags), replace=False) for _ in range(_N_PERMUTATIONS))
    n_as_high = sum(correlation(draw) > observed - 1e-9 for draw in draws)  # a tie counts
    return observed if n_as_high <= alpha * _N_PERMUTATIONS else 0


def _is_ordinal(column: Column, y: Floats) -> bool:
    """Return whether the column is a measurement, whose neighbouring values have alike outcomes."""
    codes, values = column.as_categories
    comes_in_runs = np.count_nonzero(np.diff(codes[codes >= 0])) == len(values) - 1
    if column.is_categorical or comes_in_runs or names.is_id_name(column.name):
        return False
    means = pd.DataFrame(y[codes >= 0]).groupby(codes[codes >= 0]).mean().to_numpy()
    return bool((means[1:] * means[:-1]).sum() > 0.5 * (means**2).sum())
