"""Asks about ids: which column holds the bags', and which bags must stay together."""

from collections.abc import Iterator
from itertools import filterfalse
from typing import Any

import numpy as np
import pandas as pd

from miltool.core.bags import Floats, Ints
from miltool.core.errors import flag, listing, warn
from miltool.datasets import names
from miltool.datasets.dataset import Dataset
from miltool.datasets.features import FEW
from miltool.datasets.formats.column import Column
from miltool.datasets.groups import evident_ids
from miltool.datasets.options import NONE, Names, Options
from miltool.datasets.outcomes.endpoints import may_be_half
from miltool.datasets.roles import Roles, looks_like_ids, may_hold_ids

_MOST_FEATURES = 64  # of a plain table; among more, whole numbers are counts
_MOST_PAIRS, _SHUFFLES = 500, 2000


def about_bags(dataset: Dataset, roles: Roles, options: Options) -> Iterator[str]:
    """Take each row for a bag only if no column could be grouping the rows."""
    table, bag = roles.members.table, roles.one("bag")
    is_told = options.roles.bag is not None or table.bag or (bag and names.key(bag.name) != "id")
    if is_told or len(dataset.ids) < len(table):
        return
    cure = f"Name the bag ids with {flag('bag')}, or use {flag('bag', NONE)} if each row is a bag."
    has_labels = dataset._trained_bags.size
    rows = dataset._trained_bags if has_labels else np.arange(len(table))
    labels = np.unique(dataset.y[rows], return_inverse=True)[1] if has_labels else 0 * rows
    busy, features = {*roles.all(), *roles.asked}, set(roles.features)
    busy.difference_update(roles.all("group") if options.roles.group is None else ())
    for column in table.columns:
        if column not in busy and not column.is_feature and (has_labels or column not in features):
            codes, values = (own := column.take(rows)).ids
            n_pairs = len(np.unique(labels * (len(values) + 1) + codes))
            repeats = min(labels.max() + 1, FEW) < len(values) == n_pairs <= 0.75 * len(rows)
            is_like_ids = column not in features or own.holds_words or (np.diff(codes) >= 0).all()
            if repeats and is_like_ids and not own.has_fractions:
                yield f"column '{column.name}' may or may not hold bag ids. {cure}"
                return
    warn(f"no column groups the rows, so each row is read as a bag. {cure}")


def about_groups(dataset: Dataset, roles: Roles, options: Options) -> Iterator[str]:
    if options.roles.group == NONE:
        return
    ids, name, none = dataset._grouping.ids, dataset._grouping.column, flag("group", NONE)
    distinct = pd.Series(sorted({one.casefold(): one for one in ids}.values()), dtype=object)
    plain = distinct.map(str.casefold).map(names.without_zeros)
    is_literal = any(column.is_nominal for column in roles.all("group", "bag"))
    if plain.duplicated().any() and not is_literal:
        pair = listing(distinct[plain == plain[plain.duplicated()].iloc[0]])
        yield (
            f"in '{name}', {pair} differ only by leading zeros or a dash. If they are the same, "
            f"spell them alike; if they are not, add {flag('nominal', name)}."
        )
    yield from about_missing_groups(dataset)
    if not (options.design.unrelated and options.design.holdout):
        yield from about_cut_groups(dataset)
    table = roles.members.table
    if options.roles.group is not None:
        yield from _about_parted_patients(dataset, roles, options.roles.ignore)
    elif column := _hidden_id(dataset, roles):
        is_grouped = len({*ids}) < len(ids)
        yield (
            f"bags that share a value of '{column.name}' also share their outcome, as a patient's "
            f"do. To keep them in one fold, add {flag('group', table.option_value(column))}; if "
            f"they are unrelated, {flag('group', name) if is_grouped else none}."
        )


def _about_parted_patients(dataset: Dataset, roles: Roles, ignored: Names) -> Iterator[str]:
    """Hold the groups that the user has named to the evident patients."""
    settled = {str(name).casefold() for name in (*ignored, dataset._grouping.column)}
    for column, ids in evident_ids(roles)[0].items() if dataset.bags.groups is not None else ():
        if column.name.casefold() not in settled and (cut := _cut(ids, dataset.bags.groups)):
            yield (
                f"{flag('group', dataset._grouping.column)} parts the bags of {cut} in "
                f"'{column.name}'. Leave that option out or, if those bags are unrelated, add "
                f"{flag('ignore', column.name)}."
            )


def about_missing_groups(dataset: Dataset) -> Iterator[str]:
    """Ask about bags without a group, which may be those of a patient on the other side."""
    ids, used = dataset._grouping.ids, np.flatnonzero(dataset.is_labelled | ~dataset._is_training)
    if unknown := listing((dataset.ids[bag] for bag in used if ids and not ids[bag]), 3):
        yield (
            f"the bags {unknown} have no '{dataset._grouping.column}'. Fill it in, with a new id "
            f"for an unrelated bag; or, if all bags are unrelated, add {flag('group', NONE)}."
        )


def about_cut_groups(dataset: Dataset) -> Iterator[str]:
    """Hold given folds and held-out bags to the groups. Held-out copies are left out instead."""
    groups, sides, where = dataset.bags.groups, dataset.folds, "in several of the given folds"
    cure = flag("group", NONE)
    if dataset._own.holdout is not None:
        cure = flag("unrelated", True)
        groups, sides = dataset._grouping.ids, dataset._own.is_held_out  # type: ignore[assignment]
        where = f"on both sides of {flag('holdout', dataset._own.held_name)}"
    if groups is not None and sides is not None and len(groups) and (cut := _cut(groups, sides)):
        yield (
            f"the groups {cut} have bags {where}, which would make the scores too good. Put each "
            f"group on one side; if its bags are unrelated, add {cure}."
        )


def _cut(groups: Any, sides: Any) -> str:
    """List some of the groups that have bags on several sides."""
    bags = pd.DataFrame({"group": groups, "side": sides}).astype(str).replace("", None).dropna()
    is_cut = bags.groupby(bags["group"].str.casefold())["side"].transform("nunique") > 1
    return listing(bags["group"][is_cut].unique(), 3)


def _hidden_id(dataset: Dataset, roles: Roles) -> Column | None:
    """Find a column without a role whose many shared values go with the outcome."""
    members, bags, columns = roles.members, dataset._trained_bags, list(roles.left_out)
    if dataset.bags.groups is not None:  # one bag stands for its group
        bags = bags[np.sort(np.unique(dataset.bags.groups[bags], return_index=True)[1])]
    if not members.shows_constancy:  # then an id may have been taken for a feature
        free = [column for column in roles.features if column not in roles.asked]
        columns += [column for column in free if column.is_text or len(free) <= _MOST_FEATURES]
    suspects = {}
    for column in filter(may_hold_ids, filterfalse(may_be_half, columns)):
        own = members.firsts(column).take(bags)
        n_values, n_known = len(own.coded[1]), np.count_nonzero(own.coded[0] >= 0)
        if max(6, 0 if looks_like_ids(own) else n_known**0.5) <= n_values < n_known:
            suspects[column] = own
    outcome = _standardised(dataset, bags) if suspects else np.empty(0)
    for column, own in sorted(suspects.items(), key=lambda pair: not looks_like_ids(pair[1])):
        least, level = (0.3, 0.01) if looks_like_ids(own) else (0.5, 0.002)
        agreement = _agreement(own.coded[0], outcome, least, level / len(suspects))
        # Ids that were given out class by class look like a scale, but agree almost fully.
        is_id = looks_like_ids(own) and agreement > 0.8
        if agreement and (is_id or not _is_a_scale(own, outcome)) and members.describes(column):
            return column
    return None


def _standardised(dataset: Dataset, bags: Ints) -> Floats:
    """Give the outcome of these bags as columns with mean 0, and a variance of 1 in all."""
    blocks = [
        pd.Series(one).rank() if one.dtype.kind == "f" else pd.get_dummies(one.clip(max=50))
        for one in dataset._task.columns(dataset.y[bags]).values()
    ]
    outcome = pd.concat(blocks, axis=1).to_numpy(float)
    deviations = outcome.std(axis=0) * np.sqrt(outcome.shape[1])
    return (outcome - outcome.mean(axis=0)) / np.where(deviations, deviations, 1)


def _agreement(codes: Ints, outcome: Floats, least: float, level: float) -> float:
    """Correlate the outcomes of bags with one code. Give 0 if that is weak, or may be chance."""
    order = np.argsort(codes, kind="stable")
    starts = np.flatnonzero((np.diff(codes[order]) == 0) & (codes[order][1:] >= 0))[:_MOST_PAIRS]
    bags, (first, second) = np.unique(order[[starts, starts + 1]], return_inverse=True)

    def agreement(own: Floats) -> float:
        return (own[first] * own[second]).sum(axis=1).mean()

    if (seen := agreement(outcome[bags])) < least:
        return 0
    rng = np.random.default_rng(0)
    draws = (rng.choice(outcome, len(bags), replace=False) for _ in range(_SHUFFLES))
    return seen if sum(agreement(draw) > seen - 1e-9 for draw in draws) <= level * _SHUFFLES else 0


def _is_a_scale(column: Column, outcome: Floats) -> bool:
    """Whether it holds measurements, whose neighbouring values have alike outcomes too."""
    codes, values = column.coded
    is_adjacent = np.count_nonzero(np.diff(codes[codes >= 0])) == len(values) - 1
    if column.holds_words or is_adjacent or names.is_id_name(column.name):
        return False
    means = pd.DataFrame(outcome[codes >= 0]).groupby(codes[codes >= 0]).mean().to_numpy()
    return bool((means[1:] * means[:-1]).sum() > 0.5 * (means**2).sum())
