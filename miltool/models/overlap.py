"""Keep a model's training bags and their groups out of a test set, by a record of them.

The *training record* is a dict, made when the model is fitted:

- "n_bags": the number of training bags;
- "digests": a hash of each bag's values, or 0 for a bag so simple that another may equal it by
  chance. Such a bag is hashed together with its id, under "named_digests";
- "sketches": the fields of each `Sketch`, which recognises a copy whose values were rounded;
- "samples": those of each `InstanceSample`, which recognises a copy that has only some instances;
- "groups" and "ids": hashes of the group ids and the bag ids;
- "possible_ids": by metadata column that looks like ids, the hashes of its values;
- "holdout" or "held_ids": which bags were held out, added by the module `holdout`;
- "first_rows", in the record of an old model: an earlier kind of digest.

The record can reveal whether an id or a bag was in training, so it is saved in a separate file
beside the model file. The model file gets only the parts that say nothing about any single bag.

A `Dataset` has `role_columns`, the names of its columns by role, such as "bag", and
`bag_columns.table`, its metadata with a row for each bag and `UNKNOWN` for a missing value. Its
`grouping` has the `column` that gave the groups, each bag's value there (`ids`), and the number of
groups that were merged for holding copies of one bag (`n_copies`).
"""

import hashlib
import re
from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from miltool.core.bags import Bags, Ints
from miltool.core.errors import DataError, as_command, flag, notify, quoted_list
from miltool.datasets.bag_columns import UNKNOWN
from miltool.datasets.checks.ids import check_missing_groups
from miltool.datasets.copies import Hashes, InstanceSample, Sketch, bag_hashes
from miltool.datasets.dataset import TRAINING_COPY, Dataset
from miltool.datasets.names import strip_leading_zeros
from miltool.models.storage.migrations.contents import first_rows_as_bytes
from miltool.models.unfamiliar import drop_with_warning

TrainingRecord = dict[str, Any]
_CONSEQUENCE = "which would make the scores too good"


class OnlyTrainingBagsError(DataError):
    """All the bags of `data`, which was to be a test set, are training bags."""

    data: Dataset


def make_training_record(data: Dataset) -> TrainingRecord:
    """Return the training record of these bags."""
    bag_sets = [bags for bags, _bag_index in _bags_and_files(data)]
    set_digests = [bag_hashes(bags, among=bags) for bags in bag_sets]  # `among` gives simple bags 0
    is_simple = set_digests[0] == 0
    ids_by_column = {name: _ids_in_column(data, name) for name in data.bag_columns.possible_ids}
    return {
        "n_bags": len(data.ids),
        "digests": np.concatenate(set_digests),
        "sketches": [vars(sketch) for sketch in map(Sketch.from_bags, bag_sets) if sketch],
        "samples": [vars(sample) for sample in map(InstanceSample.from_bags, bag_sets) if sample],
        "named_digests": _id_digests(data.subset(is_simple)) if is_simple.any() else _hashes([]),
        "groups": _id_hashes(filter(None, _group_ids(data))),
        "ids": _id_hashes(_bag_ids(data)),
        "possible_ids": {name: _hashes(ids) for name, ids in ids_by_column.items() if ids},
    }


def public_part(record: TrainingRecord) -> TrainingRecord:
    """Return the parts of a record that a model file may hold."""
    return {name: record[name] for name in ("n_bags", "holdout") if name in record}


def can_recognise_bags(record: TrainingRecord) -> bool:
    """Return whether the record can recognise bags: whether it has more than its public part."""
    return len(record) > len(public_part(record))


def drop_training_bags(record: TrainingRecord, data: Dataset, are_unrelated: bool) -> Dataset:
    """Return the test data without the copies of training bags, with a warning if it had any.

    Raise DataError for bags that only share an id or a group with a training bag, unless the user
    has said that they `are_unrelated`.
    """
    if not can_recognise_bags(record):
        notify(
            f"{data.name} cannot be checked for training bags, as the model has no record of them. "
            f"If the model came from {as_command('fit')}, put its .record file back beside it. "
            "Otherwise make sure yourself that these bags were not trained on."
        )
        return data
    is_copy = are_copies(record, data)
    if is_copy.all():
        error = OnlyTrainingBagsError(
            f"all the bags of {data.name} are copies of training bags, {_CONSEQUENCE}. Give "
            f"other bags, or keep some out of training with {flag('holdout')}."
        )
        error.data = data
        raise error
    data = drop_with_warning(data, is_copy, "they are copies of training bags", TRAINING_COPY)
    if not are_unrelated:
        _check_no_shared_ids(record, data)
    return data


def are_copies(record: TrainingRecord, data: Dataset) -> NDArray[np.bool_]:
    """Mark the bags that are copies of training bags, or that have such a copy as a file.

    Simple bags may equal a training bag by chance, even under the same id. So they count as copies
    only if at least 3 bags, and 90% of those that share an id with a training bag, equal a training
    bag. `find_originals` gives the index of each bag's original, or −1.
    """
    is_copy = np.zeros(len(data.ids), bool)
    for bags, bag_index in _bags_and_files(data):
        if "digests" in record:
            is_copy[bag_index[np.isin(bag_hashes(bags), record["digests"])]] = True
        for sketch in record.get("sketches", ()):
            is_copy[bag_index[Sketch(**sketch).find_originals(bags) >= 0]] = True
        for sample in record.get("samples", ()):
            is_copy[bag_index[InstanceSample(**sample).find_copies(bags)]] = True
        if "first_rows" in record:
            old_digests = _hashes(map(first_rows_as_bytes, bags))
            is_copy[bag_index[np.isin(old_digests, record["first_rows"])]] = True
    if len(record.get("named_digests", ())):
        is_equal = is_copy | np.isin(_id_digests(data), record["named_digests"])
        n_shared_ids = np.isin(_id_hashes(_bag_ids(data)), record["ids"]).sum()
        if is_equal.sum() >= max(3, 0.9 * (n_shared_ids or min(len(is_copy), record["n_bags"]))):
            is_copy |= is_equal
    return is_copy


def _check_no_shared_ids(record: TrainingRecord, data: Dataset) -> None:
    """Raise DataError if the test bags share, or may share, groups or ids with training.

    Groups are hashed in two ways, because an old record has the hashes of the ids exactly as they
    were written. `check_missing_groups` yields a message if some bags have no group id.
    """
    groups = [group for group in dict.fromkeys(_group_ids(data)) if group]
    train_groups = record.get("groups", ())
    both_have_groups = len(train_groups) and groups
    is_shared = np.isin(_id_hashes(groups), train_groups) | np.isin(_hashes(groups), train_groups)
    _raise_if_any(data, np.array(groups)[is_shared], "the groups {}")
    if both_have_groups and (problem := next(check_missing_groups(data), None)):
        raise DataError(f"{data.name}: {problem}")
    for column, train_ids in record.get("possible_ids", {}).items():
        ids = np.array(sorted(set(data.bag_columns.table.get(column, ())) - {UNKNOWN}), dtype=str)
        shared = ids[np.isin(_hashes(ids), train_ids)]
        if len(shared) >= max(3, len(ids) / 4):
            _raise_if_any(data, shared, f"{{}} in '{column}'")
    if both_have_groups and data.grouping.column != data.role_columns.get("bag"):
        return  # bags of other groups are other bags, whatever their ids
    ids = np.array(_bag_ids(data), dtype=str)
    _raise_if_any(data, ids[np.isin(_id_hashes(ids), record.get("ids", ()))], "the bag ids {}")
    if len(train_groups) and not groups:
        raise DataError(
            "the training bags had groups, such as patients, and the test bags have none, so they "
            f"may be of the same groups, {_CONSEQUENCE}. Give them that column, or name one with "
            f"{flag('group')}. If none is of a training group, add {flag('unrelated', True)}."
        )


def _raise_if_any(data: Dataset, shared_ids: NDArray[Any], phrase: str) -> None:
    """Raise DataError if there are shared ids, which take the place of "{}" in the phrase."""
    if len(shared_ids):
        shared = phrase.replace("{}", quoted_list(shared_ids, 3), 1)
        raise DataError(
            f"{data.name} shares {shared} with the training data, {_CONSEQUENCE}. "
            "Delete those bags from the test data. If they are different bags that only have the "
            f"same ids, as when two cohorts count from 1, add {flag('unrelated', True)}."
        )


def _id_digests(data: Dataset) -> Hashes:
    """Return a hash of each bag's values together with its id."""
    return bag_hashes(data.bags) + _hashes(data.ids)


def _bags_and_files(data: Dataset) -> list[tuple[Bags, Ints]]:
    """Return the bags and, if some consist of several files, the files as bags of their own.

    Each set comes with the index of the bag that each of its members belongs to. Files matter, as
    a slide may be a bag in one data set, and part of a patient's bag in another.
    """
    bag_of_file, starts, ends = data.file_ranges()  # each file's rows within its bag
    bag_sets = [(data.bags, np.arange(len(data.ids)))]
    if len(bag_of_file) != len(data.ids):
        bag_sets.append((data.bags.split_into_runs(bag_of_file, starts, ends), bag_of_file))
    return bag_sets


def _group_ids(data: Dataset) -> tuple[str, ...]:
    """Return the group ids as they were read or, for bags given in Python, `Bags.groups`."""
    if data.grouping.ids or data.grouping.n_copies or data.role_columns or data.bags.groups is None:
        return data.grouping.ids
    return tuple(map(str, data.bags.groups))


def _ids_in_column(data: Dataset, column: str) -> set[str]:
    """Return a metadata column's values if they identify bags, and else none.

    The values identify no bags if many bags share one, or if they count up from 0 or 1, since
    another file may count in the same way.
    """
    ids = set(data.bag_columns.table[column])
    is_counter = any(re.fullmatch(r"\D*[01]", strip_leading_zeros(value)) for value in ids)
    return set() if is_counter or len(ids) < max(10, 0.8 * len(data.ids)) else ids


def _bag_ids(data: Dataset) -> tuple[str, ...]:
    """Return the bag ids, or none if the bags are numbered only by their positions."""
    are_from_data = "bag" in data.role_columns or not all(map(str.isdigit, data.ids))
    return data.ids if are_from_data else ()


def _id_hashes(ids: Iterable[str]) -> Hashes:
    """Hash ids so that letter case and leading zeros make no difference."""
    return _hashes(strip_leading_zeros(text.casefold()) for text in ids)


def _hashes(texts: Iterable[str | bytes]) -> Hashes:
    """Return the first 64 bits of each text's SHA-256."""
    encoded = (text.encode() if isinstance(text, str) else text for text in texts)
    return np.frombuffer(b"".join(hashlib.sha256(text).digest()[:8] for text in encoded), "<u8")
