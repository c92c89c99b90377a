"""Decides what each column of a table is for: bag ids, label, group, feature, or nothing.

A column gets its *role* from the option of that name, from the file format, or from a standard
name such as "label". Columns without a role are candidates for features, unless an option or their
name rules them out; features.py then looks at their values. When a fitted model reads new data,
`options.expected` is set, and the features are simply those of the model.

A `Table` has one instance a row. Its `metadata` are further tables whose rows describe whole bags,
each linked by its `id_columns`; `joined_on` is the data's side of that link. `table.bag`,
`table.label` and `table.label_columns` (the labels of a multi-label file) are marked by the file
format. `look_up` returns a column or None, whereas `find` raises; both search the metadata first,
unless `data_first` is set. A column's `array` names the matrix that it belongs to, if any.
`is_feature` says that the format makes a column a feature, and `is_extra` that the column is a
feature only on request. `as_categories.values` and `as_ids.values` are a column's distinct values.
`names.name_key` is a name in lower case without blanks and punctuation.

Of the options, `Y_OPTIONS` name what is predicted, including the instances' true labels
("instance_truth"). `ROLE_OPTIONS` are those and "bag", "group" and "fold". `STUDY_OPTIONS` are
"where", "holdout", "stratify", "subgroup" and "covariates". `BAG_OPTIONS` are all of these that
describe a whole bag, except "bag". "use" and "ignore" choose the features, and "keep" names columns
to carry along with the instances.

`options.roles` holds the user's values, and its `outcome` has those that name y. `options.columns`
gives the columns that an option names. An option or column `is_optional` if it applies only where
the data suits it, as when a model merely remembers it from training. The value `NONE` says that
there is no such column. `flag` spells an option as the user would write it.
"""

import re
from collections.abc import Collection
from dataclasses import dataclass, field
from itertools import combinations, count, product
from math import inf

from miltool.core.errors import DataError, as_command, flag, quoted_list, warn
from miltool.datasets import names
from miltool.datasets.bag_rows import BagRows
from miltool.datasets.feature_matching import match_by_name, match_by_position
from miltool.datasets.formats.cells import row_numbers
from miltool.datasets.formats.column import Column
from miltool.datasets.formats.table import Table
from miltool.datasets.options import (
    BAG_OPTIONS,
    NONE,
    ROLE_OPTIONS,
    STUDY_OPTIONS,
    Y_OPTIONS,
    Options,
)

# The reasons for which a column is left out. The first three will not surprise the user.
REASON_IGNORED, CHOOSES_BAGS, NOT_INSTANCE_DATA = EXPECTED_REASONS = (
    "ignored",
    "chooses the bags",
    "metadata",
)
REASON_IDS, REASON_DATES, OTHER_LABELS = "ids or notes", "dates", "other labels"


@dataclass
class Roles:
    """What each column of a table is used for.

    Attributes
    ----------
    table : Table
    bag_rows : BagRows
        Which rows make up which bag.
    by_role : dict
        The columns of each role. The keys are names of options, such as "label", and also
        "weight", and "outcomes" for all the labels or targets of an experiment that has several.
    features : list of Column
        The candidates for features. Some may still be left out for their values.
    requested : set of Column
        The features that the user or a model has asked for, which are never left out.
    left_out : dict
        For each column that has no role and is not a feature, the reason.
    superseded : dict
        Of the columns that several tables have, those that the option `ignore` gives up, each with
        the column that counts in its place.
    """

    table: Table
    bag_rows: BagRows
    by_role: dict[str, list[Column]]
    features: list[Column] = field(default_factory=list)
    requested: set[Column] = field(default_factory=set)
    left_out: dict[Column, str] = field(default_factory=dict)
    superseded: dict[Column, Column] = field(default_factory=dict)

    def column(self, role: str) -> Column | None:
        """Return the first column with this role, or None."""
        return next(iter(self.by_role.get(role, ())), None)

    def columns(self, *roles: str) -> list[Column]:
        """Return the columns with these roles or, if none is given, with any but "where".

        A column that only chooses the bags stays free, and may be found to be the label or an id.
        """
        roles = roles or tuple(role for role in self.by_role if role != "where")
        return [column for role in roles for column in self.by_role.get(role, ())]


def resolve_roles(table: Table, options: Options) -> Roles:
    """Give each column its role, and group the rows into bags.

    This changes the table's columns in place: it applies the options `missing` and `nominal`, and
    names the columns of a file without a header.
    """
    roles, taken = _resolve_bags(table, options)
    wants_label = options.roles.label != NONE and options.roles.outcome.keys() <= {"label"}
    if wants_label and not roles.by_role["label"]:
        roles.by_role["label"] = _detect_label(roles, options, {*taken, *roles.columns()})
    _check_outcome(roles, options)
    if not table.has_header:
        unnamed = _name_by_position(roles, options)
        if options.expected:
            roles.features = match_by_position(table, unnamed, options.expected)
    roles.requested = set(roles.features)
    if not roles.features:
        _choose_candidate_features(roles, options)
    return roles


def find_bags(table: Table, options: Options) -> BagRows:
    """Group the rows into bags as `resolve_roles` does, without a look at labels or features."""
    return _resolve_bags(table, options)[0].bag_rows


def _resolve_bags(table: Table, options: Options) -> tuple[Roles, set[Column | None]]:
    """Return the roles as far as they need no bags, and the columns that cannot get another.

    The `features` are those of a model, if they can be found by name.
    """
    _apply_missing_codes(table, options)
    expected = options.expected
    features = match_by_name(table, expected) if expected and table.has_header else []
    by_role = {
        option: [*dict.fromkeys(_columns_of_option(table, options, option, features))]
        for option in (*ROLE_OPTIONS, *STUDY_OPTIONS, "keep", "populations")
    }
    by_role["outcomes"] = [table.find(name, "label") for name in options.outcomes]
    superseded = find_superseded(table, options)
    for role in (*BAG_OPTIONS, "outcomes"):
        by_role[role] = [superseded.get(column, column) for column in by_role[role]]
    taken = {*features, *(table.look_up(name, data_first=True) for name in options.roles.ignore)}
    taken.update(*(by_role[role] for role in Y_OPTIONS))
    for role in ("bag", "fold", "weight", "instance_truth", "group"):
        if not by_role.get(role) and getattr(options.roles, role, None) != NONE:
            by_role[role] = _detect_role(table, role, taken - {table.bag})
    if not by_role["bag"] and options.columns("bag"):
        raise DataError(
            f"the bag ids are not in column '{options.roles.bag}'. Name their column with "
            f"{flag('bag')}, or use {flag('bag', NONE)} if each row is a bag."
        )
    id_column = by_role["bag"][0] if by_role["bag"] else _row_ids(table)
    return Roles(table, BagRows(table, id_column), by_role, features, superseded=superseded), taken


def detect_column(table: Table, role: str, taken: Collection[object] = ()) -> Column | None:
    """Return the column that the file format or a standard name gives this role, or None.

    Columns that are `taken` do not count, nor do those of metadata tables.
    """
    from_format = getattr(table, role, None)  # a table has `bag` and `label`
    if from_format and from_format not in taken:
        return from_format
    free = [column for column in table.columns if not (column.is_feature or column in taken)]
    for spellings in names.STANDARD_NAMES[role]:
        matches = [column for column in free if names.name_key(column.name) in spellings]
        if len(matches) > 1:
            choices = quoted_list(column.name for column in matches)
            raise DataError(f"any of {choices} could be the {role}; choose with {flag(role)}.")
        if matches:
            return matches[0]
    return None


def may_hold_ids(column: Column) -> bool:
    """Return whether a column might hold ids.

    Measurements, dates, and traits that unrelated bags may share, such as an age, are not ids.
    """
    is_attribute = column.array or names.is_trait_name(column.name) or column.has_fractions
    return not (is_attribute or column.holds_dates)


def looks_like_ids(column: Column) -> bool:
    """Return whether a column is named like ids, or holds only long numbers or codes like A17."""
    are_codes = all(re.search(r"\d{4}|[^\W\d].*\d\d", v) for v in column.as_categories.values)
    return are_codes or names.is_id_name(column.name)


def _apply_missing_codes(table: Table, options: Options) -> None:
    """Blank the cells that the option `missing` names. New data may lack such a column."""
    for name, code in options.pairs("missing"):
        matches = _find_matches(table, options, name, "missing")
        named = table.look_up(name)
        for column in {*matches, *(table.namesakes(named) if named else ())}:
            column.set_missing(None if code == NONE else code)


def find_superseded(table: Table, options: Options) -> dict[Column, Column]:
    """Map each ignored column that another table has too to the one that counts in its place.

    That is the metadata's, unless the option spells the name as only the metadata does.
    """
    superseded: dict[Column, Column] = {}
    in_metadata = {column.name.casefold() for column in table.metadata_columns}
    for name in options.roles.ignore:
        for column in [c for c in table.find_all(name) if c.name.casefold() in in_metadata]:
            first, *others = table.namesakes(column)
            if column is not first:
                superseded |= dict.fromkeys(others, first)
            elif others:
                superseded[first] = others[0]
    return superseded


def _columns_of_option(
    table: Table, options: Options, option: str, model_features: list[Column]
) -> list[Column]:
    """Return the columns that an option names.

    A model's new data may lack its outcome, group and folds. In new data, a column's number may be
    *stale*, meant for the layout of the training file. The number is ignored if the new file has a
    header and a recognisable column of bag ids.
    """
    if option == "bag" and table.metadata:
        return []  # the join or the pattern of files has already applied the option
    columns, data_first = [], option in ("bag", "instance_truth", "keep", "populations")
    for name in options.columns(option):
        column = table.look_up(name, data_first)
        if options.expected and option in ROLE_OPTIONS:
            is_stale = str(name).isdigit() and table.has_header and detect_column(table, "bag")
            if column and not is_stale and (column not in model_features or option == "group"):
                columns.append(column)
        elif option == "keep" and options.is_optional(name):  # x and y, in case of a heat map
            has_other_axes = any(c.array and c.name not in ("x", "y") for c in columns[1:])
            columns += [column] if column and not has_other_axes else []
        elif option == "keep" and (matches := table.find_all(name)):
            columns += matches
        elif not column and option == "covariates" and options.is_optional(option):
            raise DataError(
                f"the model needs the covariate '{name}'. Add that column, or name a table "
                f"that has it with {flag('labels')}. {flag(option, NONE)} takes all as unknown."
            )
        elif column or not options.is_optional(name):
            columns.append(table.find(name, option, data_first))
    return columns


def _detect_role(table: Table, role: str, taken: Collection[object]) -> list[Column]:
    """Return the column that has this role without an option, if any. Metadata comes first."""
    tables = [] if role in ("bag", "instance_truth") else [m.table for m in table.metadata]
    matches = [detect_column(candidate, role, taken) for candidate in [*tables, table]]
    return [column for column in matches if column][:1]


def _detect_label(roles: Roles, options: Options, taken: Collection[object]) -> list[Column]:
    """Return the label that no option names, as a list of one column or none.

    A column with a standard name is the label. If both tables have one, the metadata's column wins
    if it has the same name as the data's, or has "label" in its name, or if the data's column
    varies within bags. Failing all that, the label is the metadata's only unused column, unless
    that column holds background such as a site, or a train/test split. The option `instance_labels`
    says that the labels are those of instances, and `metadata_of` is None for a column of the data.
    """
    table, is_bag_level = roles.table, roles.bag_rows.is_bag_level
    detected = _detect_role(table, "label", taken)
    if not table.metadata or options.roles.instance_labels:
        return detected
    if detected:
        key, in_data = names.name_key(detected[0].name), detect_column(table, "label", taken)
        if in_data and "label" not in key and is_bag_level(in_data):
            return detected if key == names.name_key(in_data.name) else [in_data]
        if table.metadata_of(detected[0]) or is_bag_level(detected[0]):
            return detected
    metadata = table.metadata[0]
    unused = [c for c in metadata.table.columns if not (c in taken or c in metadata.id_columns)]
    unused = [
        c for c in unused if not (names.is_bookkeeping(c.name) or c in roles.columns("where"))
    ]
    if len(unused) != 1 or names.is_background_name(unused[0].name):
        return detected
    is_split = names.is_train_test_split(unused[0].name, unused[0].as_categories.values)
    return detected if is_split else unused


def _row_ids(table: Table) -> Column:
    """Return ids for bags of one row each: a first column of names, or else the rows' numbers."""
    first = table.columns[0]
    has_names = _reason_to_leave_out(table, first) == REASON_IDS and len(
        first.as_ids.values
    ) == len(table)
    if table.original_rows is not None and not has_names:  # a row keeps its number in the file
        return Column("bag", row_numbers(table.original_rows.max() + 1)[table.original_rows])
    return first if has_names else Column("bag", row_numbers(len(table)))


def _check_outcome(roles: Roles, options: Options) -> None:
    """Raise if the outcome's column has another role too, or if training data has no outcome.

    `task.options` are the options that name y in this task, such as "time" and "event".
    """
    table = roles.table
    pairs = (*product(["bag"], Y_OPTIONS), *combinations(options.roles.task.options, 2))
    for first, second in pairs:
        if (column := roles.column(first)) and column is roles.column(second):
            raise DataError(f"{flag(first)} and {flag(second)} both name '{column.name}'.")
    y_names = {column.name.casefold() for column in roles.columns(*Y_OPTIONS, "outcomes")}
    if both := [c.name for c in roles.columns("covariates") if c.name.casefold() in y_names]:
        raise DataError(f"{quoted_list(both)} is to be predicted, so it cannot be a covariate.")
    if options.expected or options.roles.outcome:
        return
    multi_label = (
        f"it has the labels {quoted_list(column.name for column in table.label_columns)}; choose "
        f"with {flag('label')}. {as_command('compare')} takes them all with {flag('label', 'all')}."
    )
    if label := roles.column("label"):
        if label in table.label_columns:
            warn(f"took '{label.name}', but {multi_label}")
    elif table.label_columns:
        raise DataError(multi_label)
    elif not (table.has_header or table.metadata):
        raise DataError(
            f"there is no header, so give the columns by number, as in {flag('label', 1)} "
            f"{flag('bag', 2)} ({flag('bag', NONE)} if each row is a bag)."
        )
    else:
        raise DataError(
            f"none of the columns {quoted_list(c.name for c in table.all_columns if not c.array)} "
            f"is evidently the label. Name it with {flag('label')}, a number to predict with "
            f"{flag('target')}, or a second table with {flag('labels')}. Survival takes "
            f"{flag('time')} and {flag('event')}. Use {flag('label', NONE)} if there is none."
        )


def _name_by_position(roles: Roles, options: Options) -> list[Column]:
    """In a file without a header, call the columns without a role f1, f2... and return them."""
    table = roles.table
    if declared_features := [column for column in table.columns if column.is_feature]:
        return declared_features
    ignored = (table.look_up(n, data_first=True) for n in options.roles.ignore if str(n).isdigit())
    taken, feature_numbers = {*roles.columns(), *roles.columns("where"), *ignored}, count(1)
    for number, column in enumerate(table.columns, 1):
        column.name = str(number) if column in taken else f"f{next(feature_numbers)}"
    return [column for column in table.columns if column not in taken]


def _choose_candidate_features(roles: Roles, options: Options) -> None:
    """Sort the columns without a role into `roles.features` and `roles.left_out`.

    Where both `use` and `ignore` match a column, the more specific wins. A column with a role is
    a feature too only if `use` has its exact name.
    """
    table, taken, choosing = roles.table, set(roles.columns()), roles.columns("where")
    used, ignored, nominal = (_specificity(table, options, o) for o in ("use", "ignore", "nominal"))
    for column in (*nominal, *filter(None, map(table.look_up, options.roles.nominal))):
        column.is_nominal = True
    if both := quoted_list(c.name for c in roles.columns(*Y_OPTIONS) if used.get(c) == inf):
        raise DataError(f"{both} is to be predicted, so {flag('use')} cannot make it a feature.")
    metadata_columns = dict.fromkeys(table.metadata_columns)
    for column in (*table.columns, *metadata_columns):
        specificity = used.get(column, -1)
        is_free = not (column in taken or column in choosing)
        if specificity > ignored.get(column, -1) and (is_free or specificity == inf):
            roles.requested.add(column)
        elif column in taken:
            continue
        elif column in choosing:
            roles.left_out[column] = CHOOSES_BAGS
        elif column in ignored or column in metadata_columns or column.is_extra:
            roles.left_out[column] = REASON_IGNORED if column in ignored else NOT_INSTANCE_DATA
        elif column not in nominal and (reason := _reason_to_leave_out(table, column)):
            roles.left_out[column] = reason
        if column not in roles.left_out:
            roles.features.append(column)


def _specificity(table: Table, options: Options, option: str) -> dict[Column, float]:
    """Return the columns that an option matches, each with how specific the match is.

    That is the length of a pattern with *, or infinity for an exact name.
    """
    matches: dict[Column, float] = {}
    for name in options.columns(option):
        specificity = len(str(name)) if "*" in str(name) else inf
        for column in _find_matches(table, options, name, option):
            matches[column] = max(specificity, matches.get(column, 0))
    return matches


def _find_matches(table: Table, options: Options, name: str | int, option: str) -> list[Column]:
    """Return the columns that a name or pattern matches. Only a model's new data may have none."""
    matches = table.find_all(name)
    return matches if matches or options.expected else [table.find(name, option)]


def _reason_to_leave_out(table: Table, column: Column) -> str:
    """Return why a column's name or format rules it out as a feature, or ''.

    A *bookkeeping* name is empty, or is one for ids, notes or a role.
    """
    if column.array or column.is_feature:
        return REASON_DATES if column.is_date else ""
    if column.holds_dates or names.is_date_name(column.name):
        return REASON_DATES
    if column in (table.label, *table.label_columns) or names.is_label_name(column.name):
        return OTHER_LABELS
    is_id = names.is_bookkeeping(column.name) and not (column.name and column.has_fractions)
    return REASON_IDS if is_id or column in (table.bag, table.joined_on) else ""
