"""Gives each column its role, by an option or an evident name. The rest may be features."""

import re
from collections.abc import Collection
from dataclasses import dataclass, field
from itertools import combinations, count, product
from math import inf

from miltool.core.errors import DataError, command, flag, listing, warn
from miltool.datasets import known, names
from miltool.datasets.formats.cells import numbered
from miltool.datasets.formats.column import Column
from miltool.datasets.formats.table import Table
from miltool.datasets.membership import Membership
from miltool.datasets.options import (
    NONE,
    ROLE_OPTIONS,
    STUDY_OPTIONS,
    TRUTH_OPTIONS,
    IfPresent,
    Options,
    split_pair,
)

# Why a column is no feature. The first two are never news to the user.
IGNORED, APART = EXPECTED_REASONS = ("ignored", "apart from the instances' values")
IDS, DATES, OTHER_LABELS = "ids or notes", "dates", "other labels"


@dataclass
class Roles:
    """By role, the `named` columns. The `features` may still be left out for their shape, but for
    those that the user or a model has `asked` for."""

    members: Membership
    named: dict[str, list[Column]]
    features: list[Column] = field(default_factory=list)
    asked: set[Column] = field(default_factory=set)
    left_out: dict[Column, str] = field(default_factory=dict)

    def one(self, role: str) -> Column | None:
        return next(iter(self.named.get(role, ())), None)

    def all(self, *roles: str) -> list[Column]:
        """List the columns with these roles or, if none is given, with any."""
        return [column for role in roles or self.named for column in self.named.get(role, ())]


def resolve_roles(table: Table, options: Options) -> Roles:
    _blank_missing_codes(table, options)
    expected = options.expected
    features = known.by_name(table, expected) if expected and table.has_header else []
    named = {
        option: [*dict.fromkeys(_named(table, options, option, features))]
        for option in (*ROLE_OPTIONS, *STUDY_OPTIONS, "keep")
    }
    named["outcomes"] = [table.find(name, "label") for name in options.outcomes]
    taken = {*features, *(table.look_up(name, own_first=True) for name in options.roles.ignore)}
    taken.update(*(named[role] for role in TRUTH_OPTIONS))
    for role in ("bag", "fold", "weight", "instance_truth", "group"):
        if not named.get(role) and getattr(options.roles, role, None) != NONE:
            named[role] = _evident(table, role, taken - {table.bag})
    if not named["bag"] and options.columns("bag"):
        raise DataError(
            f"the bag ids are not in column '{options.roles.bag}'. Name their column with "
            f"{flag('bag')}, or use {flag('bag', NONE)} if each row is a bag."
        )
    roles = Roles(Membership(table, (named["bag"] or [_row_names(table)])[0]), named)
    if not named["label"] and options.roles.label != NONE and options.roles.has_labels:
        named["label"] = _evident_label(roles, options, {*taken, *roles.all()})
    _check_outcome(roles, options)
    if not table.has_header:
        unnamed = _name_by_position(roles, options)
        features = known.by_position(table, unnamed, expected) if expected else []
    roles.features, roles.asked = features, set(features)
    if not features:
        _sort_features(roles, options)
    return roles


def evident_column(table: Table, role: str, taken: Collection[object] = ()) -> Column | None:
    """Find the column that the format or its name gives this role."""
    if (usual := getattr(table, role, None)) and usual not in taken:
        return usual
    free = [column for column in table.columns if not (column.is_feature or column in taken)]
    for spellings in names.EVIDENT[role]:
        if len(found := [column for column in free if names.key(column.name) in spellings]) > 1:
            choices = listing(column.name for column in found)
            raise DataError(f"any of {choices} could be the {role}; choose with {flag(role)}.")
        if found:
            return found[0]
    return None


def may_hold_ids(column: Column) -> bool:
    """Whether it holds no measurements, dates or traits, which unrelated bags have in common."""
    is_other = column.array or names.is_trait(column.name) or column.has_fractions
    return not (is_other or column.holds_dates)


def looks_like_ids(column: Column) -> bool:
    """Whether it is called so, or holds long numbers or codes such as A17."""
    are_codes = all(re.search(r"\d{4}|[^\W\d].*\d\d", value) for value in column.coded[1])
    return are_codes or names.is_id_name(column.name)


def _blank_missing_codes(table: Table, options: Options) -> None:
    for name, code in map(split_pair, options.roles.missing):
        columns = {*table.matching(name), *filter(None, [table.look_up(name)])}
        for column in columns if columns or options.expected else [table.find(name, "missing")]:
            column.set_missing(None if code == NONE else code)


def _named(table: Table, options: Options, option: str, features: list[Column]) -> list[Column]:
    """Find the columns that an option names. New bags may lack their outcome, group and folds."""
    found, own_first = [], option in ("bag", "instance_truth", "keep")
    for wanted in options.columns(option):
        column = table.look_up(wanted, own_first)
        if option == "bag" and table.sheets:
            return []  # the join or the pattern of files has followed the option
        if options.expected and option in ROLE_OPTIONS:
            # A number may be from the layout of another file, and yields to evident names here.
            is_other = str(wanted).isdigit() and table.has_header and evident_column(table, "bag")
            if column and not is_other and (column not in features or option == "group"):
                found.append(column)
        elif option == "keep" and (columns := table.matching(wanted)):
            found += columns
        elif not column and option == "covariates" and options.is_optional(option):
            raise DataError(
                f"the model needs the covariate '{wanted}'. Add that column, or name a table "
                f"that has it with {flag('labels')}. {flag(option, NONE)} takes all as unknown."
            )
        elif column or not (isinstance(wanted, IfPresent) or options.is_optional(wanted)):
            found.append(table.find(wanted, option, own_first))
    return found


def _evident(table: Table, role: str, taken: Collection[object]) -> list[Column]:
    sheets = [] if role in ("bag", "instance_truth") else [sheet.table for sheet in table.sheets]
    return [*filter(None, (evident_column(one, role, taken) for one in [*sheets, table]))][:1]


def _evident_label(roles: Roles, options: Options, taken: Collection[object]) -> list[Column]:
    """Go by an evident name. Failing that, a sheet's only column without a use is the label."""
    table = roles.members.table
    found = _evident(table, "label", taken)
    if not table.sheets or options.roles.instance_labels:
        return found
    own = evident_column(table, "label", taken) if found else None
    if own and "label" not in names.key(found[0].name) and roles.members.describes(own):
        return found if names.key(found[0].name) == names.key(own.name) else [own]
    if found and (table.sheet_of(found[0]) or roles.members.describes(found[0])):
        return found
    sheet = table.sheets[0]
    free = [c for c in sheet.table.columns if not (c in taken or c in sheet.ids)]
    free = [column for column in free if not names.is_bookkeeping(column.name)]
    is_lone = len(free) == 1 and not names.is_origin(free[0].name)
    return free if is_lone and not names.is_split(free[0].name, free[0].coded[1]) else found


def _row_names(table: Table) -> Column:
    """Give ids to bags of one row: a first column of names, or the rows' numbers."""
    first = table.columns[0]
    has_names = _reason(table, first) == IDS and len(first.ids[1]) == len(table)
    return first if has_names else Column("bag", numbered(len(table)))


def _check_outcome(roles: Roles, options: Options) -> None:
    table = roles.members.table
    pairs = (*product(["bag"], TRUTH_OPTIONS), *combinations(options.roles.task.options, 2))
    for one, other in pairs:
        if (column := roles.one(one)) and column is roles.one(other):
            raise DataError(f"{flag(one)} and {flag(other)} both name '{column.name}'.")
    truths = {column.name.casefold() for column in roles.all(*TRUTH_OPTIONS, "outcomes")}
    if clash := listing(c.name for c in roles.all("covariates") if c.name.casefold() in truths):
        raise DataError(f"{clash} is to be predicted, so it cannot be a covariate.")
    if options.expected or options.roles.outcome:
        return
    several = (
        f"it has the labels {listing(column.name for column in table.labels)}; choose with "
        f"{flag('label')}. {command('compare')} takes them all with {flag('label', 'all')}."
    )
    if label := roles.one("label"):
        if label in table.labels:
            warn(f"took '{label.name}', but {several}")
    elif table.labels:
        raise DataError(several)
    elif not (table.has_header or table.sheets):
        raise DataError(
            f"there is no header, so give the columns by number, as in {flag('label', 1)} "
            f"{flag('bag', 2)} ({flag('bag', NONE)} if each row is a bag)."
        )
    else:
        raise DataError(
            f"none of the columns {listing(c.name for c in table.all_columns if not c.array)} is "
            f"evidently the label. Name it with {flag('label')}, a number to predict with "
            f"{flag('target')}, or a second table with {flag('labels')}. Survival takes "
            f"{flag('time')} and {flag('event')}. Use {flag('label', NONE)} if there is none."
        )


def _name_by_position(roles: Roles, options: Options) -> list[Column]:
    """Call the columns without a name or a role f1, f2 and so on."""
    table, numbers = roles.members.table, (n for n in options.roles.ignore if str(n).isdigit())
    if arrays := [column for column in table.columns if column.is_feature]:
        return arrays
    taken = {*roles.all(), *(table.look_up(number, own_first=True) for number in numbers)}
    free = count(1)
    for number, column in enumerate(table.columns, 1):
        column.name = str(number) if column in taken else f"f{next(free)}"
    return [column for column in table.columns if column not in taken]


def _sort_features(roles: Roles, options: Options) -> None:
    """Tell the columns that may be features from those that an option or a name rules out."""
    table, busy = roles.members.table, set(roles.all())
    used, ignored, nominal = (_select(table, options, n) for n in ("use", "ignore", "nominal"))
    for column in (*nominal, *filter(None, map(table.look_up, options.roles.nominal))):
        column.is_nominal = True
    if clash := listing(c.name for c in roles.all(*TRUTH_OPTIONS) if used.get(c) == inf):
        raise DataError(f"{clash} is to be predicted, so {flag('use')} cannot make it a feature.")
    sheets = dict.fromkeys(table.sheet_columns)
    for column in (*table.columns, *sheets):
        closeness = used.get(column, -1)
        if closeness > ignored.get(column, -1) and (column not in busy or closeness == inf):
            roles.asked.add(column)
        elif column in busy:
            continue
        elif column in ignored or column in sheets or column.is_extra:
            roles.left_out[column] = IGNORED if column in ignored else APART
        elif column not in nominal and (reason := _reason(table, column)):
            roles.left_out[column] = reason
        if column not in roles.left_out:
            roles.features.append(column)


def _select(table: Table, options: Options, option: str) -> dict[Column, float]:
    """Find the columns that an option names, and how closely: by the length of its pattern."""
    found: dict[Column, float] = {}
    for wanted in options.columns(option):
        if not (columns := table.matching(wanted)) and not options.expected:
            table.find(wanted, option)
        closeness = len(str(wanted)) if "*" in str(wanted) else inf
        found |= {column: max(closeness, found.get(column, 0)) for column in columns}
    return found


def _reason(table: Table, column: Column) -> str:
    """Say why a column is no feature, if its name or its format tells."""
    if column.array or column.is_feature:
        return DATES if column.is_date else ""
    if column.holds_dates or names.names_a_date(column.name):
        return DATES
    if column in (table.label, *table.labels) or names.names_a_label(column.name):
        return OTHER_LABELS
    is_id = names.is_bookkeeping(column.name) and not (column.name and column.has_fractions)
    return IDS if is_id or column in (table.bag, table.joined_on) else ""
