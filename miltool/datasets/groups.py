"""Groups the bags that are not independent, so that cross-validation keeps them in one fold.

Such bags are those of one patient or sample, or copies of one bag. The patients come from the
option `group`, or are detected by a column's name or by the form of the ids.

A `Roles` says what each column of the data's `table` is used for. Its `by_role` has the columns by
the name of their option, `left_out` has the reason for each unused column, and `bag_rows` tells
which rows make up which bag. A column is *bag-level* if it has one value in each bag. The options
in `Y_OPTIONS` name the columns of labels or targets. `table.joined_on` is the column by which a
table of labels was joined. If repeated bag ids were made unique, `table.original_ids` maps them
back.

`dataset.bags.groups` is what cross-validation uses, and `as_bags(bags, groups)` sets it on a copy.
`dataset.grouping` only reports where the groups came from. `names.patient_prefix` gives the start
of a barcode that names the patient, or ''.
"""

import re
from dataclasses import replace

import numpy as np
import pandas as pd

from miltool.core.bags import Ints
from miltool.core.inputs import as_bags
from miltool.core.labels import positive_by_name
from miltool.core.missing import missing_categories
from miltool.datasets import names
from miltool.datasets.copies import copy_codes  # codes that exact copies share, and rounded copies
from miltool.datasets.dataset import Dataset, Grouping
from miltool.datasets.formats.column import Column, Factorized, row_values
from miltool.datasets.options import Y_OPTIONS
from miltool.datasets.roles import Roles

_MIN_SAMPLES = 6  # a column with fewer values may hold sample types or visit numbers
_PATIENT_PREFIX = re.compile(r"(p(?:a?t)?[-_]?\d+)[-_. ]", re.IGNORECASE)  # as in P01_slide2
_Ids = tuple[str, ...]  # one for each bag, or '' if it has none


def with_groups(dataset: Dataset, roles: Roles) -> Dataset:
    """Group the bags by the option `group`, or by a detected column of ids that some bags share.

    A detected column is given the role "group" in `roles`.
    """
    named = roles.column("group")
    column, ids = find_groups(roles)
    if column is None:
        return dataset
    dataset = replace(dataset, grouping=Grouping(ids, column.name))
    if not (named or _are_shared(ids)):
        return dataset
    if column is not roles.column("bag") or named:
        roles.by_role["group"] = [column]
        roles.left_out.pop(column, None)
    groups = np.array([group or bag_id for group, bag_id in zip(ids, dataset.ids, strict=True)])
    return replace(dataset, bags=as_bags(dataset.bags, groups[_first_linked([_group_codes(ids)])]))


def find_groups(roles: Roles) -> tuple[Column | None, _Ids]:
    """Return the named or the detected column of groups, if there is one, and each bag's id."""
    named = roles.column("group")
    return (named, _ids_per_bag(named, roles)) if named else _detect_groups(roles)


def with_copies_grouped(dataset: Dataset) -> Dataset:
    """Merge the groups that hold copies of one bag, or bags whose ids differ only in case.

    If there were no groups before, a copy also moves to the predefined fold of its original.
    """
    groups, folds = dataset.bags.groups, dataset.folds
    codes = _group_codes(dataset.ids) if groups is None else pd.factorize(groups)[0]
    first_bags = _first_linked([codes, *copy_codes(dataset.bags)])
    n_merged = (len(codes) if groups is None else codes.max() + 1) - len(np.unique(first_bags))
    if not n_merged:
        return dataset
    if groups is None:
        groups, folds = np.array(dataset.ids), folds and tuple(folds[bag] for bag in first_bags)
    grouping = replace(dataset.grouping, n_copies=int(n_merged))
    bags = as_bags(dataset.bags, groups[first_bags])
    return replace(dataset, bags=bags, folds=folds, grouping=grouping)


def find_id_columns(roles: Roles) -> tuple[dict[Column, _Ids], dict[Column, _Ids]]:
    """Return the columns that identify patients, and those that may identify samples.

    Each column maps to its id for each bag. An id may be only the start of a cell, as in a barcode.

    `column.is_feature` says that the file's format makes the column a feature, and `has_fractions`
    that it has numbers that are not whole. The role "outcomes" has all the columns that an
    experiment predicts. Only the first 100 ids are searched for a barcode.
    """
    table, bag_column, patients, samples = roles.table, roles.column("bag"), {}, {}
    taken = [*roles.columns(*Y_OPTIONS, "outcomes", "covariates", "stratify"), *roles.superseded]
    for column in table.all_columns:
        is_id = column in (bag_column, table.joined_on) or names.is_id_name(column.name)
        is_id = is_id or (column.is_text and bool(names.patient_prefix(column.cells[0])))
        if not is_id or column.is_feature or column in taken or column.has_fractions:
            continue
        if column is not bag_column and not roles.bag_rows.is_bag_level(column):
            continue
        ids = roles.bag_rows.ids if column is bag_column else _ids_per_bag(column, roles)
        if any(0 < len(names.patient_prefix(value)) < len(value) for value in ids[:100]):
            patients[column] = tuple(names.patient_prefix(value) or value for value in ids)
        elif names.is_patient_name(column.name) and not _is_case_control(sorted({*ids} - {""})):
            patients[column] = ids
        elif column is bag_column or names.is_sample_name(column.name):
            prefixes = tuple(match[1] if (match := _PATIENT_PREFIX.match(v)) else v for v in ids)
            if column is bag_column:
                prefixes = tuple(table.original_ids.get(value, value) for value in prefixes)
            if prefixes != ids and _n_groups(prefixes) >= _MIN_SAMPLES:
                samples[column] = prefixes
            elif column is not bag_column and _MIN_SAMPLES <= _n_groups(ids) < len(ids):
                samples[column] = ids
    return patients, samples


def _detect_groups(roles: Roles) -> tuple[Column | None, _Ids]:
    """Return the coarsest column of patients, or failing that of samples, and each bag's id.

    Columns whose ids some bags share come first. The column of a join counts as patient ids.
    """
    patients, samples = find_id_columns(roles)
    bag_column, join_key = roles.column("bag"), roles.table.joined_on
    taken = (bag_column, *patients, *roles.columns("covariates"))
    if join_key and join_key not in taken and roles.bag_rows.is_bag_level(join_key):
        patients[join_key] = _ids_per_bag(join_key, roles)
    shared_patients = {column: ids for column, ids in patients.items() if _are_shared(ids)}
    shared_samples = {column: ids for column, ids in samples.items() if _are_shared(ids)}
    candidates = shared_patients or shared_samples or patients or samples
    best = min(candidates, key=lambda c: (_n_groups(candidates[c]), c is bag_column), default=None)
    return best, candidates[best] if best else ()


def _ids_per_bag(column: Column, roles: Roles) -> _Ids:
    """Return each bag's id in this column, with '' for a word such as NA.

    `as_ids` gives the column's distinct values as written, and each bag's index into them;
    `row_values` turns such a pair back into strings. No word counts as missing if the column
    `is_verbatim`, or if the file declares its `categories`. `strip_zero_fraction` turns 7.0 into 7.
    """
    codes, values = roles.bag_rows.per_bag(column).as_ids
    missing = set() if column.is_verbatim or column.categories else missing_categories(values)
    cleaned = tuple("" if v in missing else names.strip_zero_fraction(v) for v in values)
    return tuple(row_values(Factorized(codes, cleaned)))


def _is_case_control(values: list[str]) -> bool:
    """Return whether a column such as `case` tells cases from controls, and identifies nobody.

    `values` are its distinct values, sorted. `positive_by_name` recognises pairs such as yes, no.
    """
    if len(values) != 2 or all(map(str.isdigit, values)):
        return values in ([], ["0", "1"])
    return positive_by_name(*values) is not None


def _group_codes(ids: _Ids) -> Ints:
    """Give ids that differ only in case one code, and each bag without an id a code of its own."""
    codes = pd.factorize(np.array([value.casefold() or None for value in ids], object))[0]
    return np.where(codes < 0, len(ids) + np.arange(len(ids)), codes)


def _n_groups(ids: _Ids) -> int:
    return len(np.unique(_group_codes(ids)))


def _are_shared(ids: _Ids) -> bool:
    """Return whether some bags have the same id, but not all."""
    return 1 < _n_groups(ids) < len(ids)


def _first_linked(codings: list[Ints]) -> Ints:
    """Return for each bag the first bag of its connected component.

    Each coding has a code for each bag. Two bags are connected if they share a code in any coding.
    """
    first_bags, previous = np.arange(len(codings[0])), np.arange(0)
    while not np.array_equal(first_bags, previous):
        previous = first_bags
        for codes in codings:
            first_of_code = np.full(codes.max() + 1, len(first_bags))
            np.minimum.at(first_of_code, codes, first_bags)
            first_bags = first_of_code[codes]
        first_bags = first_bags[first_bags]
    return first_bags
