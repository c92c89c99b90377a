"""From a label sheet, with a row and a file for each bag, to a data set that stays on disk."""

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from miltool.core.bags import Bags, Feature
from miltool.core.errors import DataError, flag, listing, suggestion, warn
from miltool.datasets.assembly.describing import with_bag_columns
from miltool.datasets.assembly.instances import instance_truth, kept_frame
from miltool.datasets.assembly.membership import Membership
from miltool.datasets.assembly.roles import assign_roles, evident_column, kept_columns, lone_label
from miltool.datasets.dataset import Dataset, sample_places
from miltool.datasets.folders.bag_files import holds_text
from miltool.datasets.folders.packing import Pack, packed
from miltool.datasets.formats.frame import column_of
from miltool.datasets.formats.table import Column, Table
from miltool.datasets.options import ReadOptions


def assemble_files(
    name: str,
    path: Path,
    sheet: Table,
    options: ReadOptions,
    known: Sequence[Feature] | None,
    training: bool,
) -> Dataset:
    for column in sheet.columns:
        column.is_extra = True
    sheet.bag = _id_column(path, sheet, options)
    of_bags = replace(options, keep=(), ignore=(), instance_truth=None)
    sheet.label = lone_label(sheet, sheet.bag, options) if training else None
    roles = assign_roles(sheet, of_bags, training)
    members = Membership(sheet.bag, sheet.place)
    files = {bag: _file_of(bag, path, options) for bag in members.ids}
    if missing := [bag for bag, file in files.items() if not os.path.isfile(file)]:  # noqa: PTH113
        more = f", nor have {listing(missing[1:])}" * (len(missing) > 1)
        raise DataError(
            f"bag '{missing[0]}' has no file {files[missing[0]]}{more}. Check {flag('files')}."
        )
    pack = packed(path, files, options, [feature.name for feature in known or ()])
    sheet.follows |= {"drop_empty"}
    if any(map(holds_text, files.values())):
        sheet.follows |= {"decimal", "encoding"}
    options = _by_name(options, pack.header)
    of_bags = replace(of_bags, ignore=_only_in_sheet(options.ignore, sheet, pack))
    if not pack.sizes.all():
        sheet = _without_empty(sheet, members, pack, options)
        members = Membership(sheet.bag or sheet.columns[0], sheet.place)
    if of_bags.ignore or not pack.sizes.all():
        roles = assign_roles(sheet, of_bags, training)
    whole = pack.sizes[pack.sizes > 0]
    sizes = np.minimum(whole, options.max_instances or whole)
    bags = Bags(pack.instances, sizes, _features(pack, known))
    dataset = with_bag_columns(name, bags, sheet, roles, members, of_bags, training)
    if (sizes < whole).any():
        places = [sample_places(*pair) for pair in zip(whole, sizes, strict=True)]
        dataset = replace(dataset, positions=np.concatenate(places))
    extras = [column_of(extra, pd.Series(values)) for extra, values in pack.extras.items()]
    if options.keep or options.ignore:
        extras += [column.take(bags.spread(members.first_rows)) for column in sheet.columns]
    if pack.names and training:
        _warn_of_unused(list(pack.extras), options)
    return _with_extras(dataset, Table(extras, str), options, training)


def leads_to_files(path: Path, sheet: Table, options: ReadOptions) -> bool:
    """Whether any value of the first row names a bag's file."""
    firsts = (
        value for column in sheet.columns for value in column.take(np.zeros(1, int)).coded()[1]
    )
    return any(os.path.isfile(_file_of(bag, path, options)) for bag in firsts)  # noqa: PTH113


def _file_of(bag: str, sheet: Path, options: ReadOptions) -> Path:
    return sheet.parent / os.path.expanduser(str(options.files)).replace("{bag}", bag)  # noqa: PTH111


def _id_column(path: Path, sheet: Table, options: ReadOptions) -> Column:
    """Without --bag, the column that leads to the files."""
    if options.bag is not None:
        return sheet.find(options.bag, "bag")

    def n_files(column: Column) -> int:
        return sum(os.path.isfile(_file_of(bag, path, options)) for bag in column.coded()[1])  # noqa: PTH113

    named = [column for column in sheet.columns if column.name]
    return max([evident_column(sheet, "bag") or named[0], *named], key=n_files)


def _by_name(options: ReadOptions, header: list[str]) -> ReadOptions:
    """A number counts the columns of a bag's table, of which a pack has only some."""
    names = {str(n): name for n, name in enumerate(header, 1) if name and str(n) not in header}
    return replace(
        options,
        keep=tuple(names.get(str(wanted), wanted) for wanted in options.keep),
        ignore=tuple(names.get(str(wanted), wanted) for wanted in options.ignore),
        instance_truth=names.get(str(options.instance_truth), options.instance_truth),
    )


def _only_in_sheet(wanted: Sequence[str | int], sheet: Table, pack: Pack) -> tuple[str, ...]:
    names = {column.name.casefold() for column in sheet.columns}
    names -= {name.casefold() for name in pack.extras}
    return tuple(name for name in map(str, wanted) if name.strip().casefold() in names)


def _without_empty(sheet: Table, members: Membership, pack: Pack, options: ReadOptions) -> Table:
    empty = listing(members.ids[bag] for bag in np.flatnonzero(pack.sizes == 0))
    if not options.drop_empty or not pack.sizes.any():
        raise DataError(
            f"the bags {empty} have no instances. Use {flag('drop_empty', True)} to leave them out."
        )
    warn(f"left out the bags that have no instances: {empty}.")
    rows, place = np.flatnonzero(pack.sizes[members.bag_of_row]), sheet.place
    for column in sheet.columns:
        column.cells = column.cells[rows]
    return replace(sheet, place=lambda row: place(rows[row]))


def _features(pack: Pack, known: Sequence[Feature] | None) -> Sequence[Feature]:
    width = pack.instances.shape[1]
    if known and len(known) != width:
        raise DataError(f"the bags have {width} features, but the model needs {len(known)}.")
    return known or [Feature(name) for name in pack.names or (f"f{n + 1}" for n in range(width))]


def _warn_of_unused(names: list[str], options: ReadOptions) -> None:
    named = (*options.keep, *options.ignore, options.instance_truth, "x", "y")
    if unused := [name for name in names if name not in named]:
        warn(f"took {listing(unused)} in the bags' files for ids or notes, not features.")


def _with_extras(dataset: Dataset, extras: Table, options: ReadOptions, training: bool) -> Dataset:
    names = [column.name for column in extras.columns]
    truth = options.instance_truth
    for option, wanted in [("ignore", n) for n in options.ignore] + [("instance_truth", truth)]:
        if training and wanted is not None and not extras.look_up(wanted):
            hint = suggestion(wanted, names)
            raise DataError(f"the bags' files have no '{wanted}' for {flag(option)}. {hint}")
    if truth is not None and (column := extras.look_up(truth)):
        roles = dataset.roles | {"instance_truth": column.name}
        dataset = replace(dataset, instance_truth=instance_truth(column, dataset), roles=roles)
    return replace(dataset, kept=kept_frame(kept_columns(extras, options), typed=training))
