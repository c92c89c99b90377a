"""What a table says about whole bags: their labels or targets, groups, folds and weights."""

from copy import copy
from dataclasses import replace

import numpy as np

from miltool.core.bags import Bags, Floats
from miltool.core.errors import DataError, warn
from miltool.core.tasks import REGRESSION, SURVIVAL
from miltool.datasets.assembly.classes import label_bags
from miltool.datasets.assembly.covariates import read_covariates
from miltool.datasets.assembly.endpoints import warn_of_endpoints
from miltool.datasets.assembly.events import with_survival
from miltool.datasets.assembly.idle import warn_of_idle_options
from miltool.datasets.assembly.instances import instance_truth
from miltool.datasets.assembly.leaks import warn_of_shared_ids
from miltool.datasets.assembly.membership import Membership
from miltool.datasets.assembly.own_columns import own_columns, read_own_columns
from miltool.datasets.assembly.roles import TRUTHS, Roles
from miltool.datasets.assembly.targets import read_targets, split_at, warn_of_gaps
from miltool.datasets.dataset import UNLABELLED, Dataset
from miltool.datasets.formats.table import Column, Table
from miltool.datasets.options import ROLE_OPTIONS, ReadOptions


def with_bag_columns(
    name: str,
    bags: Bags,
    table: Table,
    roles: Roles,
    members: Membership,
    options: ReadOptions,
    training: bool,
) -> Dataset:
    """Unless the bags are for `training`, a fault in what describes them is only a warning."""
    warn_of_idle_options(table, roles, options, training)
    found = {role: getattr(roles, role) for role in ("bag", *TRUTHS) if table.has_header}
    named = {role: column.name for role, column in found.items() if column}
    with members.naming_bags():
        bags = bags._with_covariates(read_covariates(table, roles, members, options, training))
        own = read_own_columns(table, options, members)
    bare = Dataset(name, bags, members.ids, (), np.full(len(bags), UNLABELLED), roles=named)
    bare = replace(bare, _own=own, _columns=_columns_taken(table, roles))
    try:
        with members.naming_bags():
            dataset = _with_answers(bare, roles, members, options, training)
            groups = members.texts(roles.group, dataset.is_labelled)
            folds = members.texts(roles.fold, dataset.is_labelled)
            weights = _weights(table, roles.weight, members)
    except DataError as error:
        if training:
            raise
        warn(f"the labels and groups are not used: {error}")
        return bare
    grouped = copy(dataset.bags)
    grouped.groups = np.array(groups) if groups else None
    if training:
        warn_of_endpoints(table, roles, members, options)
    if training and not (roles.group or roles.fold):
        taken = [roles.bag, *roles.answers, roles.instance_truth, *own_columns(table, options)]
        warn_of_shared_ids([c for c in table.columns if c not in taken], members)
    return replace(dataset, bags=grouped, folds=folds, weights=weights)


def _columns_taken(table: Table, roles: Roles) -> dict[str, str]:
    taken = {role: getattr(roles, role) for role in (*ROLE_OPTIONS, "weight")}
    names = {role: column.name for role, column in taken.items() if column}
    return names | ({"joined_on": table.joined_on} if table.joined_on else {})


def _with_answers(
    dataset: Dataset, roles: Roles, members: Membership, options: ReadOptions, training: bool
) -> Dataset:
    label, truth = roles.label, roles.instance_truth
    if roles.target and training:
        warn_of_gaps(roles.target, roles.target.only_numbers(), members, "target")
    if roles.target and options.threshold is not None:
        label = split_at(options.threshold, roles.target)
    if options.task is REGRESSION:
        dataset = replace(dataset, targets=read_targets(roles.target, members))
    elif options.task is SURVIVAL:
        dataset = with_survival(dataset, roles, members, options, training)
    elif label:
        dataset = label_bags(dataset, label, members, options, training)
        truth = truth or (label if options.instance_labels else None)
    if truth is None:
        return dataset
    return replace(dataset, instance_truth=instance_truth(truth.take(members.order), dataset))


def _weights(table: Table, column: Column | None, members: Membership) -> Floats | None:
    weights = table.weights if column is None else column.only_numbers()
    if weights is None or (weights == 1).all():
        return None
    return np.nan_to_num(weights[members.first_rows], nan=1.0)
