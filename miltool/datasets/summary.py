"""The one line that tells the user how a data set was read.

For example: "bag 'slide', label 'tumour', 40 groups by 'patient'; left out 'x', 'y' (coordinates)".

A *role* is what a column is used for, such as "bag" or "label". A data set's `role_columns` has the
name of each role's column, and has the key "joined_on" if a table of labels was joined to the data.
Its `grouping` has the `column` of patients or samples, each bag's value there (`ids`), and the
number of groups that were merged as they hold copies of a bag (`n_copies`). Its `rest` lists the
labels that the negative class merges. `EXPECTED_REASONS` are the reasons for leaving a column out
that will not surprise the user.

`OUTCOME_OPTIONS` are the roles of what is predicted, such as "label" and "time". `flag` spells an
option as the user writes it.
"""

import logging
from collections.abc import Mapping

from miltool.core.errors import flag, notify, quoted_list
from miltool.datasets.dataset import Dataset
from miltool.datasets.options import OUTCOME_OPTIONS
from miltool.datasets.roles import EXPECTED_REASONS

_LOGGER = logging.getLogger(__name__)


def report_summary(dataset: Dataset) -> None:
    """Show the line as a notice if bags were grouped, or columns left out, unasked.

    Otherwise it is logged at the level INFO, which the commands print too.
    """
    asked_for_groups = dataset.reading_options.get("group") or "joined_on" in dataset.role_columns
    is_grouped = dataset.grouping.ids and dataset.bags.groups is not None
    has_detected_groups = (is_grouped and not asked_for_groups) or dataset.grouping.n_copies
    has_surprises = {*dataset.left_out.values()} - {*EXPECTED_REASONS}
    if has_detected_groups or has_surprises:
        hint = f" To learn from such a column, name it with {flag('use')} or {flag('covariates')}."
        notify(f"{dataset.name}: {reading_summary(dataset)}.{hint if has_surprises else ''}")
    elif _LOGGER.isEnabledFor(logging.INFO):
        _LOGGER.info("%s: %s.", dataset.name, reading_summary(dataset))


def reading_summary(dataset: Dataset) -> str:
    """Return the line: the columns of the bags and the outcome, the groups, and what is unused.

    `training_classes` omits the classes that only held-out bags have.
    """
    columns, classes = dataset.role_columns, dataset.training_classes
    parts = [f"{role} '{columns[role]}'" for role in ("bag", *OUTCOME_OPTIONS) if role in columns]
    if columns and "bag" not in columns:
        parts.insert(0, "each row a bag")
    if len(classes) == 2:
        against = f" against {quoted_list(dataset.rest, 5)}" if dataset.rest else ""
        parts.append(f"positive class '{classes[1]}'{against}")
    if events := [value for value, is_event in dataset.event_codes.items() if is_event]:
        parts.append(f"counting {quoted_list(events, 5)} as the event")
    parts.append(groups_text(dataset))
    return f"{', '.join(parts)}; left out {left_out_text(dataset.left_out) or 'no column'}"


def groups_text(dataset: Dataset) -> str:
    """Return how many groups there are, and where they come from."""
    if dataset.bags.groups is None:
        return "no groups"
    grouping, text = dataset.grouping, f"{len(set(dataset.bags.groups))} groups"
    if "group" in dataset.role_columns:
        text += f" by '{grouping.column}'"
    elif grouping.column and len({*grouping.ids}) < len(dataset.ids):  # some bags share a patient
        text += f" by the patient in '{grouping.column}'"
    if grouping.n_copies:
        text += f" with {grouping.n_copies} copies beside their originals"
    return text


def left_out_text(left_out: Mapping[str, str], max_shown: int = 5) -> str:
    """List the first few left-out columns for each reason. `left_out` maps names to reasons."""
    by_reason: dict[str, list[str]] = {}
    for name, reason in left_out.items():
        by_reason.setdefault(reason, []).append(name)
    parts = [f"{quoted_list(names, max_shown)} ({reason})" for reason, names in by_reason.items()]
    return ", ".join(parts)
