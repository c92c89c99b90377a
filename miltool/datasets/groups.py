"""Keeps together the bags that are not independent: a patient's, and the copies of one bag."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd

from miltool.core.bags import Ints
from miltool.core.inputs import as_bags
from miltool.core.labels import evident_positive
from miltool.core.missing import missing_among
from miltool.datasets import names
from miltool.datasets.copies import copy_links
from miltool.datasets.dataset import Dataset, Grouping
from miltool.datasets.formats.column import Column, texts
from miltool.datasets.options import TRUTH_OPTIONS
from miltool.datasets.roles import Roles

_FEWEST_SAMPLES = 6  # fewer may be kinds of sample, or each patient's first and second
_PREFIXED = re.compile(r"(p(?:a?t)?[-_]?\d+)[-_. ]", re.IGNORECASE)  # as in P01_slide2
_Ids = dict[Column, tuple[str, ...]]


def with_groups(dataset: Dataset, roles: Roles) -> Dataset:
    """Group the bags by the column that is named, or by an evident one that some bags share."""
    named = roles.one("group")
    column, ids = (named, _ids(roles.members.of_bags(named))) if named else _evident(roles)
    if column is None:
        return dataset
    dataset = replace(dataset, _grouping=Grouping(ids, column.name))
    if not (named or 1 < _count(ids) < len(ids)):
        return dataset
    if column is not roles.one("bag") or named:
        roles.named["group"] = [column]
        roles.left_out.pop(column, None)
    groups = np.array([one or bag for one, bag in zip(ids, dataset.ids, strict=True)])
    return replace(dataset, bags=as_bags(dataset.bags, groups[_first_linked([_codes(ids)])]))


def with_copies_grouped(dataset: Dataset) -> Dataset:
    """Join the groups that hold copies of one bag, or bags whose ids differ only in case.

    Without other groups, a copy also takes the given fold of its original.
    """
    given, folds = dataset.bags.groups, dataset.folds
    codes = _codes(dataset.ids) if given is None else pd.factorize(given)[0]
    firsts = _first_linked([codes, *copy_links(dataset.bags)])
    n_before = len(codes) if given is None else codes.max() + 1
    if not (n_joined := n_before - len(np.unique(firsts))):
        return dataset
    return replace(
        dataset,
        bags=as_bags(dataset.bags, (np.array(dataset.ids) if given is None else given)[firsts]),
        folds=tuple(folds[first] for first in firsts) if folds and given is None else folds,
        _grouping=replace(dataset._grouping, n_copies=int(n_joined)),
    )


def evident_ids(roles: Roles) -> tuple[_Ids, _Ids]:
    """Find the columns that name the bags' patients, and those that may name samples."""
    members, bag, patients, samples = roles.members, roles.one("bag"), {}, {}
    busy = roles.all(*TRUTH_OPTIONS, "outcomes", "covariates", "stratify")
    for column in members.table.all_columns:
        is_id = column in (bag, members.table.joined_on) or names.is_id_name(column.name)
        is_id = is_id or (column.is_text and bool(names.patient_in(column.cells[0])))
        if not is_id or column.is_feature or column in busy or column.has_fractions:
            continue
        if column is not bag and not members.describes(column):
            continue
        ids = members.ids if column is bag else _ids(members.of_bags(column))
        if any(0 < len(names.patient_in(one)) < len(one) for one in ids[:100]):
            patients[column] = tuple(names.patient_in(one) or one for one in ids)
        elif names.is_patient(column.name) and not _are_answers(sorted({*ids} - {""})):
            patients[column] = ids
        elif column is bag or names.is_sample(column.name):
            starts = tuple(found[1] if (found := _PREFIXED.match(one)) else one for one in ids)
            if column is bag:
                starts = tuple(members.table.repeated_ids.get(one, one) for one in starts)
            if starts != ids and _count(starts) >= _FEWEST_SAMPLES:
                samples[column] = starts
            elif column is not bag and _FEWEST_SAMPLES <= _count(ids) < len(ids):
                samples[column] = ids
    return patients, samples


def _evident(roles: Roles) -> tuple[Column | None, tuple[str, ...]]:
    """Of the columns that name patients, take the coarsest; failing that, of those for samples."""
    (patients, samples), members, bag = evident_ids(roles), roles.members, roles.one("bag")
    key = members.table.joined_on
    if key and key not in (bag, *patients, *roles.all("covariates")) and members.describes(key):
        patients[key] = _ids(members.of_bags(key))
    shared = (
        {column: ids for column, ids in kind.items() if 1 < _count(ids) < len(ids)}
        for kind in (patients, samples)
    )
    found = next(filter(None, shared), patients or samples)
    best = min(found, key=lambda column: (_count(found[column]), column is bag), default=None)
    return best, found[best] if best else ()


def _ids(column: Column) -> tuple[str, ...]:
    codes, values = column.ids
    missing = set() if column.is_literal or column.categories else missing_among(values)
    known = tuple("" if value in missing else names.without_fraction(value) for value in values)
    return tuple(texts((codes, known)))


def _are_answers(values: list[str]) -> bool:
    """Whether a column such as `case` tells cases from controls, and names nobody."""
    if len(values) != 2 or all(map(str.isdigit, values)):
        return values in ([], ["0", "1"])
    return evident_positive(*values) is not None


def _codes(ids: tuple[str, ...]) -> Ints:
    """Give ids that differ only in case one code, and each bag without an id its own."""
    codes = pd.factorize(np.array([one.casefold() or None for one in ids], object))[0]
    return np.where(codes < 0, len(ids) + np.arange(len(ids)), codes)


def _count(ids: tuple[str, ...]) -> int:
    return len(np.unique(_codes(ids)))


def _first_linked(links: list[Ints]) -> Ints:
    """For each bag, find the first that it is linked to by any chain of shared codes."""
    firsts, before = np.arange(len(links[0])), None
    while not np.array_equal(firsts, before):  # type: ignore[arg-type]
        before = firsts
        for codes in links:
            np.minimum.at(least := np.full(codes.max() + 1, len(firsts)), codes, firsts)
            firsts = least[codes]
        firsts = firsts[firsts]
    return firsts
