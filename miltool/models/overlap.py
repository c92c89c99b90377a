"""Keeps the training bags and their groups out of a test set, by a record of them.

An id or a bag can be tested against the record, so it never goes into a model file.
"""

import hashlib
import re
from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from miltool.core.bags import Bags, Ints
from miltool.core.errors import DataError, flag, listing, notify, warn
from miltool.datasets.bag_columns import UNKNOWN
from miltool.datasets.checks.ids import about_missing_groups
from miltool.datasets.copies import Hashes, InstanceSample, Sketch, digests
from miltool.datasets.dataset import Dataset
from miltool.datasets.names import without_zeros
from miltool.models.storage.migrations.contents import first_rows_as_bytes

Fingerprints = dict[str, Any]
_PUBLIC = ("n_bags", "holdout")  # the parts that tell of no single bag
_EFFECT = "which would make the scores too good"


def fingerprints(data: Dataset) -> Fingerprints:
    """Record each bag and each of its files, its group and its id."""
    parts = [bags for bags, _ in _wholes_and_files(data)]
    hashed = [digests(bags, among=bags) for bags in parts]
    is_plain = hashed[0] == 0  # another bag may equal it by chance
    possible_ids = {name: _hashes(_ids(data, name)) for name in data._own.possible_ids}
    return {
        "n_bags": len(data.ids),
        "digests": np.concatenate(hashed),
        "sketches": [vars(sketch) for sketch in map(Sketch.of, parts) if sketch],
        "samples": [vars(sample) for sample in map(InstanceSample.of, parts) if sample],
        "named_digests": _named_digests(data.subset(is_plain)) if is_plain.any() else hashed[0][:0],
        "groups": _hashes(map(_plain, filter(None, _group_ids(data)))),
        "ids": _hashes(map(_plain, _own_ids(data))),
        "possible_ids": {name: hashes for name, hashes in possible_ids.items() if len(hashes)},
    }


def public_part(seen: Fingerprints) -> Fingerprints:
    """Give what a model file may hold of a record."""
    return {name: seen[name] for name in _PUBLIC if name in seen}


def has_record(seen: Fingerprints) -> bool:
    return len(seen) > len(public_part(seen))


def unseen(seen: Fingerprints, data: Dataset, are_unrelated: bool) -> Dataset:
    """Leave out the copies of training bags. Ask about bags that only share an id or a group with
    one, unless the user has said that they `are_unrelated`."""
    if not has_record(seen):
        notify(
            f"{data.name} cannot be checked for training bags, as the model has no record of them. "
            "That is the file with the further ending .record, which was saved beside it."
        )
        return data
    is_copy = are_copies(seen, data)
    if is_copy.all():
        raise DataError(
            f"all the bags of {data.name} are copies of training bags, {_EFFECT}. Give "
            f"other bags, or keep some out of training with {flag('holdout')}."
        )
    if is_copy.any():
        names = listing(np.array(data.ids)[is_copy], 3)
        copies = f"{is_copy.sum()} of its {len(is_copy)} bags ({names})"
        warn(f"{data.name}: left out {copies}, as they are copies of training bags.")
        data = data.subset(~is_copy)
    if not are_unrelated:
        _refuse_shared_ids(seen, data)
    return data


def are_copies(seen: Fingerprints, data: Dataset) -> NDArray[np.bool_]:
    found = np.zeros(len(data.ids), bool)
    for bags, owners in _wholes_and_files(data):
        if "digests" in seen:
            found[owners[np.isin(digests(bags), seen["digests"])]] = True
        for sketch in seen.get("sketches", ()):
            found[owners[Sketch(**sketch).originals(bags) >= 0]] = True
        for sample in seen.get("samples", ()):
            found[owners[InstanceSample(**sample).have_originals(bags)]] = True
        if "first_rows" in seen:
            found[owners[np.isin(_hashes(map(first_rows_as_bytes, bags)), seen["first_rows"])]] = (
                True
            )
    if len(seen.get("named_digests", ())):
        # Small bags of discrete features may be equal by chance, but not id after id.
        is_equal = found | np.isin(_named_digests(data), seen["named_digests"])
        n_namesakes = np.isin(_hashes(map(_plain, _own_ids(data))), seen["ids"]).sum()
        if is_equal.sum() >= max(3, 0.9 * (n_namesakes or min(len(found), seen["n_bags"]))):
            found |= is_equal
    return found


def _refuse_shared_ids(seen: Fingerprints, data: Dataset) -> None:
    groups = [one for one in dict.fromkeys(_group_ids(data)) if one]
    known = seen.get("groups", ())
    # Earlier releases hashed a group as it was written.
    is_shared = np.isin(_hashes(map(_plain, groups)), known) | np.isin(_hashes(groups), known)
    _ask_about(data, np.array(groups)[is_shared], "the groups ")
    if len(known) and groups and (question := next(about_missing_groups(data), None)):
        raise DataError(f"{data.name}: {question}")
    for name, trained in seen.get("possible_ids", {}).items():
        own = np.array(sorted(set(data._own.table.get(name, ())) - {UNKNOWN}), dtype=str)
        if len(shared := own[np.isin(_hashes(own), trained)]) >= max(3, len(own) / 4):
            _ask_about(data, shared, place=f" in '{name}'")
    if len(known) and groups and data._grouping.column != data._columns.get("bag"):
        return  # the bags of other patients are others, whatever they are called
    ids = np.array(_own_ids(data), dtype=str)
    _ask_about(data, ids[np.isin(_hashes(map(_plain, ids)), seen.get("ids", ()))], "the bag ids ")
    if len(known) and not groups:
        raise DataError(
            "the training bags had groups, such as patients, and the test bags have none, so they "
            f"may be of the same groups, {_EFFECT}. Give them that column, or name one with "
            f"{flag('group')}. If none is of a training group, add {flag('unrelated', True)}."
        )


def _ask_about(data: Dataset, shared: NDArray[Any], kind: str = "", place: str = "") -> None:
    if len(shared):
        names = f"{kind}{listing(shared, 3)}{place}"
        raise DataError(
            f"{data.name} shares {names} with the training data, {_EFFECT}. "
            "Leave their bags out; if only the ids are the same, as when two cohorts count from "
            f"1, give them others or add {flag('unrelated', True)}."
        )


def _named_digests(data: Dataset) -> Hashes:
    return digests(data.bags) + _hashes(data.ids)


def _wholes_and_files(data: Dataset) -> list[tuple[Bags, Ints]]:
    """List the bags and, if some have several, the files; each with the index of its bag.

    A slide may be a bag on one side, and part of a patient's on the other.
    """
    runs, wholes = data._file_runs(), (data.bags, np.arange(len(data.ids)))
    if len(runs[0]) == len(data.ids):
        return [wholes]
    return [wholes, (data.bags._pieces(*runs), runs[0])]


def _group_ids(data: Dataset) -> tuple[str, ...]:
    """Bags that were not read from a table have only their own groups."""
    if data._grouping.ids or data._grouping.n_copies or data._columns or data.bags.groups is None:
        return data._grouping.ids
    return tuple(map(str, data.bags.groups))


def _ids(data: Dataset, column: str) -> set[str]:
    """Give none if many bags share theirs, or if they count from 1, as another file's may too."""
    ids = set(data._own.table[column])
    counts = any(re.fullmatch(r"\D*[01]", without_zeros(one)) for one in ids)
    return set() if counts or len(ids) < max(10, 0.8 * len(data.ids)) else ids


def _own_ids(data: Dataset) -> tuple[str, ...]:
    """Give none if the bags are numbered only by their places."""
    are_given = "bag" in data._columns or not all(map(str.isdigit, data.ids))
    return data.ids if are_given else ()


def _plain(group: str) -> str:
    return without_zeros(group.casefold())


def _hashes(texts: Iterable[str | bytes]) -> Hashes:
    encoded = (text.encode() if isinstance(text, str) else text for text in texts)
    return np.frombuffer(b"".join(hashlib.sha256(one).digest()[:8] for one in encoded), "<u8")
