"""Keeps the training bags and their groups out of a test set, by a record that a model can keep."""

import hashlib
import re
from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from miltool.core.bags import Bags, Floats, Ints
from miltool.core.errors import DataError, flag, listing, warn
from miltool.datasets.bag_columns import UNKNOWN
from miltool.datasets.checks.ids import about_missing_groups
from miltool.datasets.copies import Hashes, Sketch, digests
from miltool.datasets.dataset import Dataset
from miltool.datasets.names import without_zeros
from miltool.datasets.options import NONE

Fingerprints = dict[str, Any]
_EFFECT = "which would make the scores too good"


def fingerprints(data: Dataset) -> Fingerprints:
    """Record each bag and each of its files, its group, and its id unless that is a count."""
    parts = [bags for bags, _ in _wholes_and_files(data)]
    return {
        "n_bags": len(data.ids),
        "digests": np.concatenate([digests(bags, among=bags) for bags in parts]),
        "sketches": [vars(sketch) for sketch in map(Sketch.of, parts) if sketch],
        "starts": _hashed_starts(data.bags),
        "groups": _hashes(map(_plain, filter(None, _group_ids(data)))),
        "ids": _hashes(_own_ids(data)),
        "possible_ids": {name: own for name in data._own.possible_ids if (own := _ids(data, name))},
    }


def unseen(seen: Fingerprints, data: Dataset, is_waived: bool) -> Dataset:
    """Leave out the copies of training bags, and refuse bags of the training groups.

    Copies are only pointed out if the user has waived that, or gives training bags alone and
    just as they were.
    """
    is_copy, none = _are_copies(seen, data), flag("group", NONE)
    named = listing(np.array(data.ids)[is_copy], 3)
    copies = f"{is_copy.sum()} of its {len(is_copy)} bags ({named})"
    starts = _hashed_starts(data.bags)
    if is_waived or (is_copy.all() and np.isin(starts, seen.get("starts", starts)).all()):
        if is_copy.any():
            warn(f"{data.name} shares {copies} with the training data, so the scores are too good.")
        return data
    if is_copy.all():
        raise DataError(
            f"all the bags of {data.name} are copies of training bags, {_EFFECT}. Give others; "
            f"to score these all the same, add {none}."
        )
    if is_copy.any():
        warn(f"{data.name}: left out {copies}, as they are copies of training bags.")
        data = data.subset(~is_copy)
    groups = [one for one in dict.fromkeys(_group_ids(data)) if one]
    known = seen.get("groups", ())
    # Earlier releases hashed a group as it was written.
    is_shared = np.isin(_hashes(map(_plain, groups)), known) | np.isin(_hashes(groups), known)
    if is_shared.any():
        raise DataError(
            f"{data.name} shares the groups {listing(np.array(groups)[is_shared], 3)} with the "
            f"training data, {_EFFECT}. Leave their bags out; if only the ids are the "
            f"same, add {none}."
        )
    if len(known) and groups and (question := next(about_missing_groups(data), None)):
        raise DataError(f"{data.name}: {question}")
    for name, trained in seen.get("possible_ids", {}).items():
        own = set(data._own.table.get(name, ())) - {UNKNOWN}
        if len(own & trained) >= max(3, len(own) / 4):
            raise DataError(
                f"{data.name} shares {listing(sorted(own & trained), 3)} in '{name}' with the "
                f"training data. If those are patients, leave their bags out; if not, add {none}."
            )
    if len(known) and not groups:
        warn(f"{data.name} has no groups, so its bags are taken to be unrelated to all others.")
    ids = np.array(_own_ids(data), dtype=str)
    if namesakes := listing(ids[np.isin(_hashes(ids), seen.get("ids", ()))], 3):
        warn(
            f"{data.name} shares the bag ids {namesakes} with the training data; "
            "if those are the same bags, the scores are too good."
        )
    return data


def _are_copies(seen: Fingerprints, data: Dataset) -> NDArray[np.bool_]:
    found = np.zeros(len(data.ids), bool)
    for bags, owners in _wholes_and_files(data) if seen else ():
        if "digests" in seen:
            found[owners[np.isin(digests(bags), seen["digests"])]] = True
        for sketch in seen.get("sketches", ()):
            found[owners[Sketch(**sketch).originals(bags) >= 0]] = True
        if "first_rows" in seen:
            found[owners[np.isin(_hashed_first_rows(bags), seen["first_rows"])]] = True
    return found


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
    counts = [tuple(map(str, range(start, start + len(data.ids)))) for start in (0, 1)]
    return () if data.ids in counts else data.ids


def _plain(group: str) -> str:
    return without_zeros(group.casefold())


def _hashes(texts: Iterable[str | bytes]) -> Hashes:
    encoded = (text.encode() if isinstance(text, str) else text for text in texts)
    return np.frombuffer(b"".join(hashlib.sha256(one).digest()[:8] for one in encoded), "<u8")


def _hashed_starts(bags: Bags) -> Hashes:
    return _hashes(bag[0].astype(float).tobytes() for bag in bags)


def _hashed_first_rows(bags: Bags) -> Hashes:
    """Hash each bag as the second and third releases did, unless float32 merges its values."""

    def content(bag: Floats) -> bytes:
        rows = bag[:100].astype(np.float32)
        is_sharp = 2 * len(np.unique(rows)) > len(np.unique(bag[:100]))
        return rows.tobytes() + b"%d" % len(bag) if is_sharp else b""

    return _hashes(map(content, bags))
