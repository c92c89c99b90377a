"""Says in a line how a data set was read."""

import logging
from collections.abc import Mapping

from miltool.core.errors import flag, listing, notify
from miltool.datasets.dataset import Dataset
from miltool.datasets.options import OUTCOME_OPTIONS
from miltool.datasets.roles import EXPECTED_REASONS

_LOGGER = logging.getLogger(__name__)


def announce(dataset: Dataset) -> Dataset:
    """Say how the data was read, and return it.

    The line is a notice if something was done unasked. Otherwise it is logged at the level INFO,
    which the commands print too.
    """
    is_chosen = dataset._reading.get("group") or "joined_on" in dataset._columns
    is_grouped = dataset._grouping.ids and not is_chosen and dataset.bags.groups is not None
    has_groups = is_grouped or dataset._grouping.n_copies
    is_news = {*dataset.left_out.values()} - {*EXPECTED_REASONS}
    if has_groups or is_news:
        cure = f" {flag('use')} or {flag('covariates')} takes one in." if is_news else ""
        notify(f"{dataset.name}: {summary(dataset)}.{cure}")
    elif _LOGGER.isEnabledFor(logging.INFO):
        _LOGGER.info("%s: %s.", dataset.name, summary(dataset))
    return dataset


def summary(dataset: Dataset) -> str:
    """Name the bag, the outcome and the group, and what was left out."""
    columns = dataset._columns
    parts = [f"{role} '{columns[role]}'" for role in ("bag", *OUTCOME_OPTIONS) if role in columns]
    if columns and "bag" not in columns:
        parts.insert(0, "each row a bag")
    if len(classes := dataset._trained_classes) == 2:
        against = f" against {listing(dataset.rest, 5)}" if dataset.rest else ""
        parts.append(f"positive class '{classes[1]}'{against}")
    taken = ", ".join([*parts, groups_text(dataset)])
    return f"{taken}; left out {left_out_text(dataset.left_out) or 'no column'}"


def groups_text(dataset: Dataset) -> str:
    if dataset.bags.groups is None:
        return "no groups"
    name, n_copies = dataset._grouping.column, dataset._grouping.n_copies
    by = [f"by '{name}'"] if "group" in dataset._columns else []
    if not by and name and len({*dataset._grouping.ids}) < len(dataset.ids):
        by = [f"by the patient in '{name}'"]
    by += [f"with {n_copies} copies beside their originals"] if n_copies else []
    return " ".join([f"{len(set(dataset.bags.groups))} groups", *by])


def left_out_text(left_out: Mapping[str, str], most: int = 5) -> str:
    by_reason: dict[str, list[str]] = {}
    for name, reason in left_out.items():
        by_reason.setdefault(reason, []).append(name)
    return ", ".join(f"{listing(names, most)} ({reason})" for reason, names in by_reason.items())
