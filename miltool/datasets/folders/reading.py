"""Reads the files that a file list names, as one table of instances that stays on disk.

A *file list* is the user's table with a row for each bag or file, such as a CSV of slide ids and
labels. The files' numbers are stacked once into a *pack*, an array in the cache folder. From the
table that is returned, loading goes on as for a single file.

`file_list.bag` is the column of bag ids, and `file_list.joined_on` the column by which a table of
labels was joined. The `pattern` is the option `files`, such as "{site}/{bag}.npy", and
`pattern.columns` has the columns that it names besides {bag}. A `ListedFile` has its `bag`'s id,
its `row` in the file list, its `path`, that path `as_written` by the pattern, and the
`column_values` that filled the pattern.

`pack.sizes` has each listed file's number of instances, which is 0 if the file is unusable, and
`pack.problems` the reason. `pack.instances` is the array, and `pack.extras` has the columns that
are kept outside the array. If the files are tables, `pack.features` names the array's columns, and
`pack.columns` has what the files declare about every column. For arrays both are empty.

`options.parse` holds the options on how to read files, and `options.roles` those on what the
columns are for. A table's `used_options` are the options that apply to its format.
"""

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
from miltool.datasets.folders.bad_files import check_files, lost_bags
from miltool.datasets.folders.bag_files import is_array_file
from miltool.datasets.folders.bag_tables import is_text_file
from miltool.datasets.folders.packing import Pack, open_or_pack, pack_features
from miltool.datasets.folders.patterns import FilePattern, ListedFile
from miltool.datasets.formats.column import Column, split_matrix
from miltool.datasets.formats.frame import to_column
from miltool.datasets.formats.table import MetadataTable, Table
from miltool.datasets.options import Options


def read_listed_files(
    path: Path, file_list: Table, pattern: FilePattern, options: Options
) -> Table:
    """Return the instances of all the usable files of the file list at `path`.

    The file list, and any table that it was joined to, become the result's metadata tables. Raises
    DataError for bad or empty files, unless the options say to leave them out.

    `first_rows` has, for each row of the file list, the first row that names the same file. A
    `MetadataTable` links a table to the instances: its `rows` has each instance's row in that
    table. The result's `pack_features` returns the chosen features as an array on disk, and its
    `positions` are as in `_row_origins`.
    """
    assert file_list.bag
    files, first_rows = pattern.list_files(file_list.bag)
    if options.parse.max_instances and _must_pack_all_rows(files, options):
        options = options.updated(max_instances=None)
    pack = open_or_pack(path, files, options, others=sorted(file_list.excluded))
    check_files(files, pack.sizes, pack.problems, options.parse)
    excluded = file_list.excluded | lost_bags(files, pack.sizes, pack.problems)
    used_options = file_list.used_options | {"drop_empty", "skip_bad_files", "array"}
    if any(is_text_file(file.path) for file in files):
        used_options |= {"decimal", "encoding", "header"}

    files, sizes = list(compress(files, pack.sizes)), np.array([*filter(None, pack.sizes)])
    positions, file_of_row, row_in_file = _row_origins(files, sizes, options.parse.max_instances)
    list_rows = np.array([file.row for file in files])[file_of_row]
    id_columns = [file_list.bag, *pattern.columns.values(), *filter(None, [file_list.joined_on])]
    joined = [replace(table, rows=table.rows[list_rows]) for table in file_list.metadata]
    columns = _pack_columns(pack)
    feature_names = pack.features or list(columns)[: pack.instances.shape[1]]
    is_by_file = bool({*pattern.columns.values()} - {file_list.bag})  # a bag may have several files
    return Table(
        list(columns.values()),
        lambda row: f"instance {row_in_file[row]} of {files[file_of_row[row]].path}",
        has_header=bool(pack.columns),
        bag=file_list.bag,
        excluded=excluded,
        selection=file_list.selection,
        used_options=used_options,
        metadata=[*joined, MetadataTable(file_list, list_rows, id_columns, first_rows)],
        joined_on=file_list.joined_on,
        pack_features=partial(pack_features, pack, [columns[name].cells for name in feature_names]),
        positions=positions,
        instance_files=_instance_files(files, file_of_row, row_in_file) if is_by_file else None,
        file_paths={f.as_written if is_by_file else f.bag: f.path.absolute() for f in files},
    )


def _must_pack_all_rows(files: Sequence[ListedFile], options: Options) -> bool:
    """Return whether `max_instances` must wait until after packing, as it does for a single table.

    That option samples each bag's instances. If sampling waits, the columns' roles and the bags'
    labels are worked out from all the rows. The option `instance_labels` needs that, as it derives
    a bag's label from those of its instances. Otherwise arrays and large tables are sampled as they
    are packed, to spare the disk. `MAX_LOADED_CELLS` is the most values that are loaded whole, here
    counted as 4 bytes each.
    """
    tables = [file.path for file in files if file.exists and not is_array_file(file.path)]
    n_bytes = sum(table.stat().st_size for table in tables)
    return options.roles.instance_labels or 0 < n_bytes < 4 * limits.MAX_LOADED_CELLS


def _pack_columns(pack: Pack) -> dict[str, Column]:
    """Return the pack's columns by name: in the tables' order, or an array's features first.

    `split_matrix` names an array's columns f1, f2 and so on. A column that `is_extra` becomes a
    feature only if the user asks for it.
    """
    extras = {name: to_column(name, pd.Series(cells)) for name, cells in pack.extras.items()}
    if not pack.columns:
        features = {column.name: column for column in split_matrix(pack.instances, "features", "f")}
        others = {name: replace(column, is_extra=True) for name, column in extras.items()}
        return features | others | features  # on a clash of names, the feature wins
    pairs = zip(pack.features, pack.instances.T, strict=True)
    by_name = extras | {name: Column(name, cells, is_numeric=True) for name, cells in pairs}
    return {
        name: replace(by_name[name], **declared)
        for name, declared in pack.columns.items()
        if name in by_name
    }


def _row_origins(
    files: Sequence[ListedFile], sizes: Ints, max_instances: int | None
) -> tuple[Ints | None, Ints, Ints]:
    """Return three arrays that tell where each row of the pack came from.

    They are its index in its bag, or None if no bag was sampled; the index of its file; and its row
    in that file, from 1. `sizes` has each file's number of instances before sampling.
    """
    bag_of_file = pd.factorize(pd.Index([file.bag for file in files]))[0]
    bag_sizes = np.bincount(bag_of_file, sizes).astype(np.intp)
    rows, positions = np.arange(bag_sizes.sum()), None
    if max_instances and max_instances < bag_sizes.max():
        rows, positions = sample_rows(bag_sizes, max_instances)
    file_of_row = np.repeat(np.arange(len(sizes)), sizes)[rows]
    return positions, file_of_row, rows - (np.cumsum(sizes) - sizes)[file_of_row] + 1


def _instance_files(files: list[ListedFile], file_of_row: Ints, row_in_file: Ints) -> pd.DataFrame:
    """Return a row for each instance: the values filled into the pattern, its file and its row."""
    rows = [{f"{{{name}}}": value for name, value in f.column_values.items()} for f in files]
    rows = [row | {"file": file.as_written} for row, file in zip(rows, files, strict=True)]
    table = pd.DataFrame(rows, dtype="category").take(file_of_row).reset_index(drop=True)
    return table.assign(file_item=row_in_file)
