"""From a sheet, with a row for each file, to a table of instances that stays on disk."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import compress
from pathlib import Path

import numpy as np
import pandas as pd

from miltool.core import limits
from miltool.core.bags import Ints
from miltool.datasets.dataset import sample_rows
from miltool.datasets.folders import faults
from miltool.datasets.folders.bag_files import holds_arrays
from miltool.datasets.folders.bag_tables import holds_text
from miltool.datasets.folders.packing import Pack, packed, stored_features
from miltool.datasets.folders.patterns import Part, Pattern
from miltool.datasets.formats.column import Column, columns_of
from miltool.datasets.formats.frame import column_of
from miltool.datasets.formats.table import Sheet, Table
from miltool.datasets.options import Options


def stack_files(path: Path, sheet: Table, pattern: Pattern, options: Options) -> Table:
    """Read the files that the sheet at this path lists. It, and any table that it was joined to,
    become the sheets of the result."""
    assert sheet.bag
    parts, first_rows = pattern.parts(sheet.bag)
    if options.parse.max_instances and _are_wanted_whole(parts, options):
        options = options.updated(max_instances=None)
    pack = packed(path, parts, options)
    faults.report(parts, pack.sizes, pack.faults, options.parse)
    follows = sheet.follows | {"drop_empty", "skip_bad_files", "array"}
    if any(holds_text(part.path) for part in parts):
        follows |= {"decimal", "encoding", "header"}

    parts, sizes = list(compress(parts, pack.sizes)), np.array([*filter(None, pack.sizes)])
    positions, part_of, items = _origins(parts, sizes, options.parse.max_instances)
    rows = np.array([part.row for part in parts])[part_of]
    ids = [sheet.bag, *pattern.columns.values(), *filter(None, [sheet.joined_on])]
    sheets = [replace(second, rows=second.rows[rows]) for second in sheet.sheets]
    columns = _columns(pack)
    measured = [columns[name].cells for name in pack.features or list(columns)[: pack.width]]
    has_several = bool({*pattern.columns.values()} - {sheet.bag})
    return Table(
        list(columns.values()),
        lambda row: f"instance {items[row]} of {parts[part_of[row]].path}",
        has_header=bool(pack.columns),
        bag=sheet.bag,
        follows=follows,
        sheets=[*sheets, Sheet(sheet, rows, ids, first_rows)],
        joined_on=sheet.joined_on,
        store=partial(stored_features, pack, measured),
        positions=positions,
        files=_files(parts, part_of, items) if has_several else None,
        paths={part.written if has_several else part.bag: part.path.absolute() for part in parts},
    )


def _are_wanted_whole(parts: Sequence[Part], options: Options) -> bool:
    """Whether to sample later, as one table is: all rows have a say in a column's role and a bag's
    label. Arrays and large tables are sampled as they are packed, to spare the disk."""
    tables = [part.path for part in parts if part.exists and not holds_arrays(part.path)]
    size = sum(table.stat().st_size for table in tables)
    return options.roles.instance_labels or 0 < size < 4 * limits.MAX_LOADED_CELLS


def _columns(pack: Pack) -> dict[str, Column]:
    """By name, in the order of the usual file. An array's features come before its extras."""
    extras = {name: column_of(name, pd.Series(cells)) for name, cells in pack.extras.items()}
    if not pack.columns:
        features = {column.name: column for column in columns_of(pack.instances, "features", "f")}
        others = {name: replace(column, is_extra=True) for name, column in extras.items()}
        return features | others | features
    pairs = zip(pack.features, pack.instances.T, strict=True)
    found = extras | {name: Column(name, cells, numeric=True) for name, cells in pairs}
    return {
        name: replace(found[name], **declared)
        for name, declared in pack.columns.items()
        if name in found
    }


def _origins(
    parts: Sequence[Part], sizes: Ints, most: int | None
) -> tuple[Ints | None, Ints, Ints]:
    """For each row, give its place in its bag if those were sampled, its index among the parts,
    and its place in that file, from 1."""
    owners = pd.factorize(pd.Index([part.bag for part in parts]))[0]
    whole = np.bincount(owners, sizes).astype(np.intp)
    rows, positions = np.arange(whole.sum()), None
    if most and most < whole.max():
        rows, positions = sample_rows(whole, most)
    part_of = np.repeat(np.arange(len(sizes)), sizes)[rows]
    return positions, part_of, rows - (np.cumsum(sizes) - sizes)[part_of] + 1


def _files(parts: Sequence[Part], part_of: Ints, items: Ints) -> pd.DataFrame:
    """Give what a `Dataset` keeps as `_files`."""
    cells = [{f"{{{n}}}": cell for n, cell in p.cells.items()} | {"file": p.written} for p in parts]
    table = pd.DataFrame(cells, dtype="category").take(part_of).reset_index(drop=True)
    return table.assign(file_item=items)
