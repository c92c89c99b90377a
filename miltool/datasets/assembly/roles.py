"""Which column is the bag id, which the label, and which are features."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import combinations, product
from typing import Any

import numpy as np

from miltool.core.bags import Feature
from miltool.core.errors import DataError, command, flag, listing, warn
from miltool.datasets.assembly.own_columns import own_columns
from miltool.datasets.formats.table import Column, Table
from miltool.datasets.names import (
    COORDINATE_ARRAYS,
    EVIDENT,
    is_bookkeeping,
    is_evident,
    is_id_name,
    is_origin,
    is_split,
    key,
)
from miltool.datasets.options import ANSWER_OPTIONS, NONE, ROLE_OPTIONS, ReadOptions

TRUTHS = (*ANSWER_OPTIONS, "instance_truth")  # the roles that new bags may lack


@dataclass
class Roles:
    bag: Column | None = None
    label: Column | None = None
    group: Column | None = None
    fold: Column | None = None
    weight: Column | None = None
    target: Column | None = None
    instance_truth: Column | None = None
    time: Column | None = None
    event: Column | None = None
    kept: list[Column] = field(default_factory=list)
    features: list[Column] = field(default_factory=list)
    unused: list[Column] = field(default_factory=list)  # though no option says so

    @property
    def answers(self) -> list[Column]:
        """The columns that are to be predicted."""
        return [column for role in ANSWER_OPTIONS if (column := getattr(self, role))]


def evident_column(table: Table, role: str) -> Column | None:
    return _evident(table, role, [column for column in table.columns if not column.is_feature])


def lone_label(sheet: Table, ids: Sequence[Column], options: ReadOptions) -> Column | None:
    """A label sheet's only column without another use is the label, unless it looks like none."""
    taken = [*ids, *(sheet.look_up(str(name)) for _, name in options.own_columns)]
    if len(free := [column for column in sheet.columns if column not in taken]) != 1:
        return None
    lone = free[0]
    if is_bookkeeping(lone.name) or is_id_name(lone.name) or is_split(lone.name, lone.coded()[1]):
        return None
    is_asked = options.answers or is_evident(lone.name, "label")
    if not is_asked and (options.covariates or is_origin(lone.name)):
        warn(f"took '{lone.name}' for the label, as no other is left; say so with {flag('label')}.")
    return lone


def assign_roles(table: Table, options: ReadOptions, training: bool) -> Roles:
    given = {
        role: table.find(wanted, role)
        for role in ROLE_OPTIONS
        if (wanted := getattr(options, role)) not in (None, NONE)
        and (training or role not in (*TRUTHS, "group") or table.look_up(wanted))
    }
    for one, other in (*product(["bag"], TRUTHS), *combinations(options.task.options, 2)):
        if one in given and given[one] is given.get(other):
            raise DataError(f"{flag(one)} and {flag(other)} both name '{given[one].name}'.")
    ignored = {table.find(wanted, "ignore") for wanted in options.ignore} - {table.bag}
    nominal = {table.find(wanted, "nominal") for wanted in options.nominal}
    for column in nominal:
        column.is_feature = column.is_nominal = True
    # The bag id may also be the group or the fold, so those two stay on offer.
    taken = ignored | {given.get(role) for role in ("bag", *TRUTHS)}
    roles = _complete(table, options, given, [c for c in table.columns if c not in taken])
    if training and not (roles.answers or options.label == NONE):
        raise DataError(_no_label(table))
    if training:
        of_bags = {table.bag, *given.values(), *own_columns(table, options)}
        _warn_of_sheet_features(nominal - of_bags, options)
    roles.kept = kept_columns(table, options)
    taken |= {getattr(roles, role) for role in EVIDENT}.union(
        roles.kept, own_columns(table, options)
    )
    if roles.answers and (answer := roles.answers[-1]) in table.labels:
        others = [column for column in table.labels if column not in taken | nominal]
        taken |= set(others)
        if others and not options.answers:
            warn(
                f"there are several labels. Took '{answer.name}' and left out "
                f"{listing(column.name for column in others)}; choose with {flag('label')}. "
                f"{command('compare')} takes them all with {flag('label', 'all')}."
            )
    if dates := [c for c in table.columns if c.is_date and c not in taken | nominal]:
        taken |= set(dates)
        warn(
            f"left out the dates in {listing(column.name for column in dates)}. To use one, "
            "write it as a number, such as the days since the first."
        )
    for column in table.columns:
        if column not in taken:
            (roles.unused if _is_unused(column, table, options) else roles.features).append(column)
    if names := [column.name or "(unnamed)" for column in roles.unused if not column.is_extra]:
        warn(
            f"took {listing(names)} for ids or notes, not features. Rename one to use it, or "
            f"give its role ({flag('bag')}, {flag('group')}, {flag('fold')}, {flag('ignore')})."
        )
    _name_features(table, roles.features)
    return roles


def _warn_of_sheet_features(nominal: set[Column], options: ReadOptions) -> None:
    if names := sorted(c.name for c in nominal if c.place or options.files is not None):
        warn(
            f"{flag('nominal')} makes no feature of {listing(names)} in a label sheet. To learn "
            f"from such a column, name it with {flag('covariates')} too."
        )


def assign_known_roles(table: Table, options: ReadOptions, features: Sequence[Feature]) -> Roles:
    """The roles when a model says what the features are, and `options` may be from its training."""
    if not table.has_header:
        return _roles_by_position(table, options, features)
    if table.is_sparse:
        absent = {feature.name for feature in features} - {c.name for c in table.columns}
        table.columns += [Column(name, np.zeros(len(table)), is_feature=True) for name in absent]
    known = matched(table.columns, features)
    free = sorted(set(table.columns).difference(known), key=table.columns.index)
    given = {
        role: column
        for role, other in (("bag", "label"), ("label", "bag"))
        if (wanted := getattr(options, role)) not in (None, NONE)
        and (column := table.look_up(wanted)) in free
        # A number from another file's layout must not take this one's evident bag or label.
        and not (
            str(wanted).isdigit()
            and (column is getattr(table, other) or is_evident(column.name, other))
        )
    }
    if given.get("label") is given.get("bag"):
        given.pop("label", None)
    for role in (role for role in TRUTHS if role != "label"):
        if (wanted := getattr(options, role)) and (column := table.look_up(wanted)) in free:
            given[role] = column
    roles = _complete(table, options, given, [c for c in free if c not in given.values()])
    if roles.bag is None and options.bag not in (None, NONE):
        raise DataError(
            f"the bag ids are not in column '{options.bag}'. Name their column with {flag('bag')}, "
            f"or use {flag('bag', NONE)} if each row is a bag."
        )
    unused = [c for c in free if c not in (roles.bag, roles.label, *given.values())]
    group = roles.group if options.group is None else table.look_up(options.group)
    group = group if group in free else None
    kept = kept_columns(table, options)
    return replace(
        roles, group=group, fold=None, weight=None, kept=kept, features=known, unused=unused
    )


def _roles_by_position(table: Table, options: ReadOptions, features: Sequence[Feature]) -> Roles:
    """Without names, a column too few or too many would shift every feature."""
    bag = None if options.bag in (None, NONE) else table.find(options.bag, "bag")
    given = {role: table.look_up(getattr(options, role) or NONE) for role in ROLE_OPTIONS}
    kept = kept_columns(table, options)
    taken = {bag, *given.values(), *kept, *(table.look_up(n) for n in options.ignore)}
    taken.update(own_columns(table, options))
    columns = [column for column in table.columns if column not in taken and not column.is_extra]
    if len(columns) != len(features):
        raise DataError(
            f"there is no header, and {len(columns)} columns are left for the model's "
            f"{len(features)} features. Give the numbers of the others to {flag('bag')}, "
            f"{flag('label')} and {flag('ignore')}, or say {flag('label', NONE)}."
        )
    _name_features(table, columns)
    answers: dict[str, Any] = {role: given[role] for role in TRUTHS if given[role] is not bag}
    return Roles(bag, **answers, kept=kept, features=matched(columns, features))


def kept_columns(table: Table, options: ReadOptions) -> list[Column]:
    names: list[str | int] = []
    for wanted in options.keep:
        is_pair = wanted in COORDINATE_ARRAYS and not table.look_up(wanted) and table.look_up("x")
        is_absent = wanted in options.optional and not table.look_up(wanted)
        names += ["x", "y"] if is_pair else [] if is_absent else [wanted]
    return list(dict.fromkeys(table.find(wanted, "keep") for wanted in names))


def _complete(
    table: Table, options: ReadOptions, given: dict[str, Column], free: list[Column]
) -> Roles:
    """Fill the roles that no option gives, from evident names and the format's own rules."""
    found: dict[str, Any] = dict(given)
    free = [column for column in free if not column.is_feature]
    for role in EVIDENT:
        is_moot = role == "label" and options.replaces_label
        if role in found or getattr(options, role, None) == NONE or is_moot:
            continue
        offer = [column for column in free if role == "bag" or column not in given.values()]
        if column := _evident(table, role, offer):
            found[role] = column
            free.remove(column)
    return Roles(**found)


def _evident(table: Table, role: str, offer: list[Column]) -> Column | None:
    usual = [column for column in offer if column is getattr(table, role, None)]
    matches = ([column for column in offer if key(column.name) in names] for names in EVIDENT[role])
    best = usual or next(filter(None, matches), [])
    if len(best) > 1:
        names = listing(column.name for column in best)
        raise DataError(f"any of {names} could be the {role}; choose with {flag(role)}.")
    return best[0] if best else None


def _is_unused(column: Column, table: Table, options: ReadOptions) -> bool:
    if column.is_extra or column.is_feature or not table.has_header:
        return column.is_extra
    is_label = column is table.label or is_evident(column.name, "label")
    is_replaced = is_label and (options.replaces_label or options.labels is not None)
    return column is table.bag or is_replaced or is_bookkeeping(column.name)


def _name_features(table: Table, columns: list[Column]) -> None:
    if not table.has_header:
        for number, column in enumerate(columns, 1):
            column.feature_name = f"f{number}"


def matched(columns: list[Column], features: Sequence[Feature]) -> list[Column]:
    exact = {column.feature_name or column.name: column for column in reversed(columns)}
    exact |= {column.name: column for column in columns if column.is_feature}
    names = {feature.name for feature in features}
    by_case = {name.casefold(): column for name, column in exact.items() if name not in names}
    found = [exact.get(f.name) or by_case.pop(f.name.casefold(), None) for f in features]
    if missing := [f.name for f, column in zip(features, found, strict=True) if column is None]:
        raise DataError(f"the model needs features that are missing: {listing(missing)}.")
    return [column for column in found if column]


def _no_label(table: Table) -> str:
    if table.labels:
        names = listing(column.name for column in table.labels)
        return (
            f"it has the labels {names}; choose with {flag('label')}. {command('compare')} takes "
            f"them all with {flag('label', 'all')}."
        )
    if not table.has_header:
        return (
            f"there is no header, so give the columns by number, as in {flag('label', 1)} "
            f"{flag('bag', 2)} ({flag('bag', NONE)} if each row is a bag)."
        )
    return (
        f"none of the columns {listing(column.name for column in table.columns)} is evidently the "
        f"label. Name it with {flag('label')}, a number to predict with {flag('target')}, or a "
        f"second table with {flag('labels')}. Survival takes {flag('time')} and {flag('event')}. "
        f"Use {flag('label', NONE)} if there is none."
    )
