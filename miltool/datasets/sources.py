"""The first step of loading: from a catalogue name, a path or an object to one table of instances.

A path may be a table of instances, a table that lists a file for each bag (with the option
`files`), or a folder of such files. The metadata table of the option `labels` is joined here too,
and the bags of the option `where` are chosen. The *catalogue* has the public data sets that
miltool knows by name.

`options.parse` holds the options on how to read files, and `options.roles` those on what the
columns are for. `options.for_table()` gives what a file's reader needs of them. `NONE` is the value
"none", by which an option says that there is no such column. `STUDY_OPTIONS` are the options that
name columns of whole bags, such as the covariates. The *outcome* is what is to be predicted.

When a fitted model reads new data, `options.expected` describes the model's training data. Some
options are then only remembered from training. `options.is_optional` is true of such an option,
which applies only if the data suits it.

Of a `Table`, `look_up` returns the column with a name or number, or None; `find` raises instead of
returning None; and `used_options` are the options that its reader applied. `detect_column` returns
the column that the file format or a standard name gives a role, or None. `flag` spells an option as
the user writes it.
"""

import os
from dataclasses import replace
from pathlib import Path
from statistics import mode
from typing import Any, TypeAlias

import numpy as np

from miltool.core.errors import (
    DataError,
    did_you_mean,
    flag,
    prefix_errors,
    quoted_list,
    warn,
)
from miltool.core.resources import check_path_encodable
from miltool.datasets import catalogue
from miltool.datasets.bag_rows import BagRows
from miltool.datasets.catalogue import CATALOGUE, choose_species
from miltool.datasets.folders.bag_files import is_array_file
from miltool.datasets.folders.listing import make_file_list
from miltool.datasets.folders.patterns import FilePattern
from miltool.datasets.folders.reading import read_listed_files
from miltool.datasets.formats.column import Column
from miltool.datasets.formats.files import uncompressed_name
from miltool.datasets.formats.parquet import list_parts
from miltool.datasets.formats.readers import (
    InMemory,
    format_by_suffix,
    read_content,
    read_file,
    read_object,
)
from miltool.datasets.formats.table import Table
from miltool.datasets.joining import check_not_corrected, join_metadata, warn_of_unmatched_ids
from miltool.datasets.names import is_counter_name, is_id_name
from miltool.datasets.options import COLUMN_OPTIONS, NONE, OPTION_DEFAULTS, STUDY_OPTIONS, Options
from miltool.datasets.roles import detect_column, find_bags, may_hold_ids
from miltool.datasets.selection import choose_bags

Source: TypeAlias = str | Path | InMemory
_CSV_OPTIONS = ("separator", "decimal", "encoding", "header")
_LAYOUT_OPTIONS = ("bag", "label", "instance_labels", "labels", "files", "array", *_CSV_OPTIONS)


def read_source(source: Source, options: Options) -> tuple[str, Table, Options]:
    """Return the data's name, its table, and the options as they apply to that table.

    The name "birds" stands for a data set for each species, among which the options choose.
    `column.array` names the matrix that a column came from, if any.
    """
    if not isinstance(source, str | Path):
        if options.parse.files is not None and options.expected is None:
            raise DataError("`files` needs a sheet on disk; save the frame and use load_dataset.")
        options = options.updated(files=None)
        name, table = "data", read_object(source, options.for_table())
        table = _join_and_choose(table, _read_metadata(options), options)
    elif isinstance(source, str) and source in CATALOGUE:
        name, options = choose_species(options) if source == "birds" else (source, options)
        options = _with_catalogue_layout(options, name)
        table = read_content(catalogue.read(name), options.for_table(), file_format=None)
        table = _join_and_choose(table, None, options)
    else:
        path = locate(source)
        if not os.access(path, os.F_OK):
            hint = f", nor such a data set. {did_you_mean(source, catalogue.LISTED_NAMES)}"
            raise DataError(f"there is no such file{hint if str(source) == path.stem else '.'}")
        table, options = _read_path(path, options)
        name = uncompressed_name(path).stem or path.resolve().name
    array = options.parse.array
    if array and "array" not in table.used_options and not options.is_optional("array"):
        arrays = dict.fromkeys(column.array for column in table.columns if column.array)
        hint = f"It has {quoted_list(arrays)}." if arrays else f"Is {flag('files')} missing?"
        raise DataError(f"there is no array '{array}' for {flag('array')}. {hint}")
    return name, table, options


def locate(source: str | Path) -> Path:
    """Return the file behind a catalogue name, downloading it if need be; or the expanded path."""
    if isinstance(source, str) and source in CATALOGUE:
        return catalogue.fetch(source)[0]  # the first of the data set's files
    check_path_encodable(source)
    return Path(os.path.expanduser(source))  # noqa: PTH111 (Path.expanduser raises on ~$a.csv)


def input_paths(source: object, options: dict[str, Any]) -> list[Path]:
    """Return the files, folders and patterns of files that loading `source` would open.

    Commands use this so as never to overwrite an input.
    """
    paths: list[Path] = []
    if isinstance(source, str) and source in CATALOGUE:
        paths += filter(None, (file.local_path() for file in CATALOGUE[source].files))
    elif isinstance(source, str | Path):
        path, pattern = locate(source), options.get("files")
        paths.append(path)
        if isinstance(pattern, str | Path):
            folder = path if os.path.isdir(path) else path.parent  # noqa: PTH112 (is_dir may raise)
            paths.append(folder / locate(Path(pattern)))
    if isinstance(options.get("labels"), str | Path):
        paths.append(locate(Path(options["labels"])))
    return paths


def _read_path(path: Path, options: Options) -> tuple[Table, Options]:
    """Read a table of instances, a table that lists bags' files, a folder of bags, or one bag.

    A folder for which `list_parts` finds files is one Parquet table in several parts.
    `make_file_list` returns a table with a row for each bag's file, and the options to read those
    files.
    """
    is_folder, metadata = path.is_dir() and not list_parts(path), _read_metadata(options)
    if is_folder or is_array_file(path) or _is_one_bag_by_format(path, options):
        if options.expected or (is_folder and metadata):
            table, of_files = _read_bag_files(path, *make_file_list(path, options), metadata)
            _check_one_bag_a_file(table, options)
            return table, of_files
        folder, files = (path, path.glob("[!.]*.*")) if is_folder else (path.parent, [path])
        suffix = mode([file.suffix for file in files] or [".npy"])
        pattern = flag("files", f"{folder.name or 'bags'}/{{bag}}{suffix}")
        kind = "a file of arrays" if is_array_file(path) else "one sample"
        problem = "a folder" if is_folder else f"{kind}, without bag ids or labels"
        hint = f"If each bag is a file, give a label sheet as the data, and add {pattern}."
        raise DataError(f"this is {problem}. {hint}")
    join_keys = [c.name for c in metadata.columns] if metadata and metadata.has_header else []
    table = read_file(path, options.for_table(*join_keys))
    if options.parse.files is not None and not _holds_instances(path, table, options):
        return _read_bag_files(path, table, options, metadata)
    if options.parse.files is not None and _is_single_bag(table, options):
        _check_no_column_of_ids(table, options)
        return _read_bag_files(path, *make_file_list(path, options), metadata)
    options = options.updated(files=None)
    return _join_and_choose(table, metadata, options), options


def _check_one_bag_a_file(table: Table, options: Options) -> None:
    """Raise if files that are each taken for a bag have several values of a model's bag column."""
    names = options.columns("bag")
    ids = next((column for column in table.columns if column.name in names), None)
    if ids and table.bag:
        hint = "Each file in a folder is taken for one bag, so give such files one at a time."
        BagRows(table, table.bag).per_bag(ids, hint=hint)


def _is_one_bag_by_format(path: Path, options: Options) -> bool:
    """Return whether such files hold one bag each, and the user names no bag ids or labels."""
    named = [*options.roles.outcome, *(["bag"] if options.roles.bag is not None else [])]
    entry = format_by_suffix(path)
    return bool(entry and entry.is_one_bag) and all(map(options.is_optional, named))


def _read_bag_files(
    path: Path, file_list: Table, options: Options, metadata: Table | None
) -> tuple[Table, Options]:
    """Read the file of each row of `file_list`, and stack them into one table of instances.

    `FilePattern` fills the option `files`, such as "tiles/{bag}.npy", in from each row.
    `options.roles.outcome` maps each option that names the outcome to its column names.
    """
    folder = path if path.is_dir() else path.parent
    file_list.bag = FilePattern(str(options.parse.files), folder, file_list).id_column(options)
    file_list = _join_and_choose(file_list, metadata, options)
    own_columns = replace(file_list, metadata=[], joined_on=None)  # a pattern names only these
    pattern = FilePattern(str(options.parse.files), folder, own_columns)
    if is_array_file(Path(pattern.text)) and not options.expected:
        # Arrays hold no outcome, so a wrong name for it can be refused before they are all read.
        for option, names in options.roles.outcome.items():
            file_list.find(1 if names == (NONE,) else names[0], option)  # column 1 always exists
    return read_listed_files(path, file_list, pattern, options), options


def _read_metadata(options: Options) -> Table | None:
    """Read the file of the option `labels`, if given, as text. Its own layout is detected."""
    if (path := options.parse.labels) is None:
        return None
    reader_options = options.updated(array=None, header=None, separator=None).for_table()
    with prefix_errors(f"{path} ({flag('labels')})"):
        return read_file(locate(Path(path)), replace(reader_options, as_text=True))


def _join_and_choose(table: Table, metadata: Table | None, options: Options) -> Table:
    """Return a table of instances or of files with its metadata, and with only the chosen bags."""
    chosen = joined = _attach_metadata(_without_unassigned(table, options), metadata, options)
    if options.design.where:
        files_bag = joined.bag if options.parse.files else None  # the files may have the outcome
        bag_rows = BagRows(joined, files_bag) if files_bag else find_bags(joined, options)
        chosen = choose_bags(bag_rows, options)
    if joined.joined_on:
        warn_of_unmatched_ids(joined, chosen, Path(str(options.parse.labels)).name, options)
    return chosen


def _without_unassigned(table: Table, options: Options) -> Table:
    """Leave out the named instances that have no bag, as demultiplexing leaves some cells.

    In any other table an empty id is an error, since it may stand for the one above it.
    """
    ids = next(filter(None, map(table.look_up, options.columns("bag"))), None)
    if not (table.instance_names and ids):
        return table
    if (has_id := ids.as_ids.codes >= 0).all() or not has_id.any():
        return table
    warn(f"left out the {np.sum(~has_id):,} of {len(table):,} cells that have no '{ids.name}'.")
    return table.take(np.flatnonzero(has_id))


def _attach_metadata(table: Table, metadata: Table | None, options: Options) -> Table:
    """Join the metadata to the table, unless the table is a test file with all needed columns."""
    if metadata is None:
        return table
    named = [table.look_up(name) for names in options.roles.outcome.values() for name in names]
    if options.is_optional("labels") and (any(named) or detect_column(table, "label")):
        # A test file with its own outcome is another cohort, whose ids may well be the same.
        needed = [table.look_up(n) for option in STUDY_OPTIONS for n in options.columns(option)]
        if all(needed):
            outcomes = named if any(named) else [detect_column(table, "label")]
            check_not_corrected(table, [*outcomes, *needed], metadata, options)
            return table
    with prefix_errors(f"{options.parse.labels} ({flag('labels')})"):
        return join_metadata(table, metadata, Path(str(options.parse.labels)).name, options)


def _holds_instances(path: Path, table: Table, options: Options) -> bool:
    """Return whether a model trained on bags' files now gets instances, not a list of files.

    That is so if the table has the model's features, and none of its other columns names a file in
    its first row. `count_files` counts the files that exist if a column is taken as the bag ids.
    """
    if not (options.expected and options.is_optional("files")):
        return False
    features = {feature.name.casefold() for feature in options.expected.features or ()}
    if table.has_header and features - {column.name.casefold() for column in table.columns}:
        return False
    others = [c.take(np.zeros(1, int)) for c in table.columns if c.name.casefold() not in features]
    if not others:
        return True
    pattern = FilePattern(str(options.parse.files), path.parent, Table(others, table.locate))
    return not any(map(pattern.count_files, others))


def _is_single_bag(table: Table, options: Options) -> bool:
    """Return whether a table of instances has no column of bag ids, and so is a single bag.

    `as_ids.values` are a column's distinct values. A name for which `is_counter_name` holds, such
    as "id", may merely number the rows.
    """
    if options.roles.bag is not None and not options.is_optional("bag"):
        return False
    first = table.columns[0]
    ids = (c for c in table.columns if is_id_name(c.name) or (c is first and c.is_categorical))
    has_repeated_ids = any(1 < len(column.as_ids.values) < len(table) for column in ids)
    has_repeated_ids |= any(map(_comes_in_runs, _unknown_columns(table, options)))
    detected = detect_column(table, "bag")
    is_named = options.roles.bag is not None and table.look_up(options.roles.bag)
    return not (has_repeated_ids or is_named or (detected and not is_counter_name(detected.name)))


def _check_no_column_of_ids(table: Table, options: Options) -> None:
    """Raise if a table that would be one bag has an unknown column that may hold bag ids."""
    for column in _unknown_columns(table, options):
        if column.is_categorical and 1 < len(column.as_ids.values) < len(table):
            raise DataError(
                f"this may be one bag or several, as the model does not know '{column.name}'. If "
                f"that has the bags' ids, add {flag('bag', column.name)}; if not, add "
                f"{flag('ignore', column.name)}."
            )


def _unknown_columns(table: Table, options: Options) -> list[Column]:
    """Return the columns that a model's training data lacked, and that no option names."""
    if not (table.has_header and options.expected and options.expected.features):
        return []
    features = (feature.name for feature in options.expected.features)
    names = {name.casefold() for name in (*features, *options.expected.left_out)}
    named = (name for option in COLUMN_OPTIONS for name in options.columns(option))
    taken = {column for name in named for column in table.find_all(name)}
    return [c for c in table.columns if not (c.name.casefold() in names or c in taken or c.array)]


def _comes_in_runs(column: Column) -> bool:
    """Return whether a column has several codes or words, each in one run of rows, as ids do."""
    codes, values = column.as_ids
    is_in_runs = np.count_nonzero(np.diff(codes)) + 1 == len(values)
    return is_in_runs and 1 < len(values) <= len(codes) / 2 and may_hold_ids(column)


def _with_catalogue_layout(options: Options, name: str) -> Options:
    """Return options that read a catalogued data set as published, whatever the user has set."""
    layout = CATALOGUE[name].options
    overridden = ", ".join(filter(None, map(options.flag_if_set, _LAYOUT_OPTIONS)))
    if overridden and not options.expected:
        warn(f"{name} has a known layout, so it is read without {overridden}.")
    return options.updated(
        **{option: layout.get(option, OPTION_DEFAULTS[option]) for option in _LAYOUT_OPTIONS},
        use=("*",),  # take the columns as features, whatever they look like
        group=options.roles.group or NONE,
        ignore=(*layout.get("ignore", ()), *options.roles.ignore),
        instance_truth=options.roles.instance_truth or layout.get("instance_truth"),
    )
