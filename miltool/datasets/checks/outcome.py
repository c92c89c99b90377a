"""Checks of the outcome: an unclear positive class, swapped classes, and ignored censoring.

Each `check_` function yields messages for the user, who must answer with an option before
training goes on.

`roles.column` gives the column that has a role, such as "label", or None. `roles.left_out` has the
reason why each other column is no feature: `REASON_IGNORED` if the user said so, or `REASON_DATES`,
for example. A column's `array` names the matrix that it is part of, if any, and `is_trait_name`
recognises names such as age or stage. An *endpoint* is what a survival time leads up to, and
`endpoint_of` gives its abbreviation in a column's name, such as "os", or None. `flag` spells an
option as the user writes it. `first_per_bag` gives a column's value in each bag's first row, and
`is_bag_level` whether it has only one value in each bag.
"""

from collections.abc import Iterator

import numpy as np

from miltool.core.errors import flag, quoted_list, warn
from miltool.core.labels import positive_by_name
from miltool.datasets.dataset import Dataset
from miltool.datasets.formats.column import Column
from miltool.datasets.names import is_trait_name
from miltool.datasets.outcomes import endpoints
from miltool.datasets.outcomes.endpoints import endpoint_of, guess_survival_role
from miltool.datasets.outcomes.survival import find_survival_columns
from miltool.datasets.roles import REASON_DATES, REASON_IGNORED, Roles

UNCLEAR_POSITIVE = "the names of the classes do not tell which is positive."


def check_classes(classes: tuple[str, ...], is_positive_chosen: bool) -> Iterator[str]:
    """Ask about a label such as #REF!, or else which of two classes is the positive one.

    `positive_by_name` is None if the names of the classes do not tell which is positive.
    """
    if errors := quoted_list(name for name in classes if name[:1] == "#" and name[-1] in "!?"):
        yield f"the label {errors} is a spreadsheet's error. Mend it, or leave the cell empty."
    elif len(classes) == 2 and not is_positive_chosen and positive_by_name(*classes) is None:
        yield (
            f"{UNCLEAR_POSITIVE} The positive class is the one that you want to detect. "
            f"Add {' or '.join(flag('positive', name) for name in classes)}."
        )


def check_instance_truth(dataset: Dataset, roles: Roles) -> Iterator[str]:
    """Ask if all positive instances lie in negative bags, as the classes are then swapped.

    `instance_truth` has the labels of single instances, 1 for a positive one. `dataset.codes` has
    each bag's class, 0 for the negative one. `bags.pool` reduces values within each bag.
    """
    column, classes = roles.column("instance_truth"), dataset.classes[:2]
    if not (column and classes) or dataset.instance_truth is None:
        return
    has_positive_instance = dataset.bags.pool(np.logical_or, dataset.instance_truth == 1)
    if set(dataset.codes[has_positive_instance & dataset.is_training]) == {0}:
        yield (
            f"every instance that '{column.name}' calls positive is in a '{classes[0]}' bag, but "
            f"the positive class is '{classes[-1]}'. Add {flag('positive', classes[0])}, or write "
            "the instances' labels as the bags' are written."
        )


def check_censoring(roles: Roles) -> Iterator[str]:
    """Ask before a survival time is predicted as an ordinary target, which ignores censoring.

    It merely warns if the time has no partner column of events, or if the column to predict is the
    event. It is silent if the user has ignored the partner column. `guess_survival_role` gives
    "time", "event" or None; with `strict`, a vague name such as "status" gives None.
    """
    column = roles.column("target") or roles.column("label")
    if not (column and endpoints.has_survival_name(column)):
        return
    per_bag, endpoint = roles.bag_rows.first_per_bag(column), endpoint_of(column)
    if not (role := guess_survival_role(per_bag)):
        return
    other_role = "event" if role == "time" else "time"
    partners = find_survival_columns(roles, other_role)
    partners = [c for c in partners if endpoint_of(c) in (endpoint, None) or not endpoint]
    if types := endpoints.event_types(column):  # a relapse does not go with the time to death
        partners = [c for c in partners if types & (endpoints.event_types(c) or types)]
    is_surely_time = guess_survival_role(per_bag, strict=True) == "time"
    partners = partners or (_find_unnamed_events(roles) if is_surely_time else [])
    partner = min(partners, key=lambda c: endpoint_of(c) != endpoint, default=None)
    pair = {role: column.name, other_role: partner.name if partner else "COLUMN"}
    message = (
        f"'{column.name}' looks like the {role} of a survival study, and alone it ignores the "
        f"{other_role}. For survival, use {' '.join(flag(r, pair[r]) for r in ('time', 'event'))}."
    )
    if partner and roles.left_out.get(partner) == REASON_IGNORED:
        return
    if partner and role == "time":
        yield f"{message} To predict it all the same, add {flag('ignore', partner.name)}."
    elif partner or is_surely_time:
        warn(message)


def _find_unnamed_events(roles: Roles) -> list[Column]:
    """Return the left-out columns whose values could be events, though their names do not tell.

    The columns that the user has ignored come first.
    """
    bag_rows, columns = roles.bag_rows, []
    for column, reason in roles.left_out.items():
        if (
            column.array
            or reason == REASON_DATES
            or is_trait_name(column.name)
            or endpoint_of(column)
        ):
            continue
        values = bag_rows.first_per_bag(column).as_categories.values  # its distinct values
        if {*map(endpoints.parse_event, values)} == {True, False} and bag_rows.is_bag_level(column):
            columns.append(column)
    return sorted(columns, key=lambda column: roles.left_out[column] != REASON_IGNORED)
