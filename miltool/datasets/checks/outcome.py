"""Asks what the outcome's column leaves open."""

from collections.abc import Iterator

import numpy as np

from miltool.core.errors import flag, listing, warn
from miltool.core.labels import evident_positive
from miltool.datasets import names
from miltool.datasets.dataset import Dataset
from miltool.datasets.formats.column import Column
from miltool.datasets.outcomes.endpoints import endpoint_of, half_of, is_event, may_be_half
from miltool.datasets.outcomes.survival import other_halves
from miltool.datasets.roles import DATES, IGNORED, Roles


def about_classes(classes: tuple[str, ...], is_positive_chosen: bool) -> Iterator[str]:
    if errors := listing(name for name in classes if name[:1] == "#" and name[-1] in "!?"):
        yield f"the label {errors} is a spreadsheet's error. Mend it, or leave the cell empty."
    elif len(classes) == 2 and not is_positive_chosen and evident_positive(*classes) is None:
        yield (
            "the names of the classes do not tell which is positive, the one that a bag's key "
            f"instances show. Add {' or '.join(flag('positive', name) for name in classes)}."
        )


def about_instance_truth(dataset: Dataset, roles: Roles) -> Iterator[str]:
    """Ask if the key instances all lie in negative bags, as the classes are then swapped."""
    column, classes = roles.one("instance_truth"), dataset.classes[:2]
    if not (column and classes) or dataset.instance_truth is None:
        return
    has_keys = dataset.bags.pool(np.logical_or, dataset.instance_truth == 1)
    if set(dataset.codes[has_keys & dataset._is_training]) == {0}:
        yield (
            f"every instance that '{column.name}' calls positive is in a '{classes[0]}' bag, but "
            f"the positive class is '{classes[-1]}'. Add {flag('positive', classes[0])}, or write "
            "the instances' labels as the bags' are written."
        )


def about_censoring(roles: Roles) -> Iterator[str]:
    """Ask before the time of a survival study is taken for a target. Its event may be a label."""
    column = roles.one("target") or roles.one("label")
    if not (column and may_be_half(column) and (half := half_of(roles.members.firsts(column)))):
        return
    lacking, endpoints = "event" if half == "time" else "time", (endpoint_of(column), None)
    others = other_halves(roles, lacking)
    others = [one for one in others if endpoint_of(one) in endpoints or not endpoints[0]]
    is_sure_time = half_of(roles.members.firsts(column), is_sure=True) == "time"
    others = others or (_unnamed_events(roles) if is_sure_time else [])
    other = min(others, key=lambda one: endpoint_of(one) != endpoints[0], default=None)
    pair = {half: column.name, lacking: other.name if other else "COLUMN"}
    doubt = (
        f"'{column.name}' looks like the {half} of a survival study, and alone it ignores the "
        f"{lacking}. For survival, use {flag('time', pair['time'])} {flag('event', pair['event'])}."
    )
    if other and roles.left_out.get(other) == IGNORED:
        return
    if other and half == "time":
        yield f"{doubt} To predict it all the same, add {flag('ignore', other.name)}."
    elif other or is_sure_time:
        warn(doubt)


def _unnamed_events(roles: Roles) -> list[Column]:
    """List the columns that hold what events do, under a name that tells nothing else."""
    members, found = roles.members, []
    for column, reason in roles.left_out.items():
        if column.array or reason == DATES or names.is_trait(column.name) or endpoint_of(column):
            continue
        values = members.firsts(column).coded[1]
        if {*map(is_event, values)} == {True, False} and members.describes(column):
            found.append(column)
    return sorted(found, key=lambda column: roles.left_out[column] != IGNORED)
