"""From a catalogue name, a path or a frame to one table of instances, with its sheets joined."""

import os
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from miltool.core.errors import DataError, blaming, flag, listing, suggestion, warn
from miltool.core.resources import check_nameable
from miltool.datasets import birds, catalogue
from miltool.datasets.catalogue import CATALOGUE
from miltool.datasets.folders.bag_files import holds_arrays
from miltool.datasets.folders.listing import sheet_for
from miltool.datasets.folders.patterns import Pattern
from miltool.datasets.folders.reading import stack_files
from miltool.datasets.formats.files import plain_name
from miltool.datasets.formats.frame import read_frame
from miltool.datasets.formats.parquet import parts_of
from miltool.datasets.formats.readers import read_content, read_file
from miltool.datasets.formats.table import Table
from miltool.datasets.joining import joined
from miltool.datasets.names import is_counter, is_id_name
from miltool.datasets.options import (
    COLUMN_OPTIONS,
    NONE,
    STUDY_OPTIONS,
    Options,
    ReaderOptions,
    split_pair,
)
from miltool.datasets.roles import evident_column

Source: TypeAlias = str | Path | pd.DataFrame
_SPELLING = ("separator", "decimal", "encoding", "header")
_LAYOUT = ("bag", "label", "instance_labels", "labels", "files", "array", *_SPELLING)


def read_source(source: Source, options: Options) -> tuple[str, Table, Options]:
    """Give the data's name, its table, and the options that hold for that."""
    if isinstance(source, pd.DataFrame):
        if options.parse.files is not None and options.expected is None:
            raise DataError("`files` needs a sheet on disk; save the frame and use load_dataset.")
        options = options.updated(files=None)
        name, table = "data", read_frame(source, reader_options(options))
        table = _with_second(table, _second(options), options)
    elif isinstance(source, str) and source in CATALOGUE:
        name, options = birds.choose_species(options) if source == "birds" else (source, options)
        options = _with_layout(options, name)
        table = read_content(catalogue.read(name), reader_options(options))
    else:
        table, options = _from_path(path := _existing(source), options)
        name = plain_name(path).stem or path.resolve().name
    if options.parse.array and "array" not in table.follows and not options.is_optional("array"):
        arrays = listing(dict.fromkeys(column.array for column in table.columns if column.array))
        hint = f"It has {arrays}." if arrays else f"Is {flag('files')} missing?"
        raise DataError(f"there is no array '{options.parse.array}' for {flag('array')}. {hint}")
    return name, table, options


def locate(source: str | Path) -> Path:
    """Give the file behind a catalogue name, or the path itself."""
    if isinstance(source, str) and source in CATALOGUE:
        return catalogue.fetch(source)[0]
    check_nameable(source)
    return Path(os.path.expanduser(source))  # noqa: PTH111 (Path's raises on a name like ~$a.csv)


def files_read(source: object, options: dict[str, Any]) -> list[Path]:
    """List the files, folders and patterns of files that reading the data with `options` opens."""
    found: list[Path] = []
    if isinstance(source, str) and source in CATALOGUE:
        found += filter(None, (file.on_disk() for file in CATALOGUE[source].files))
    elif isinstance(source, str | Path):
        found.append(path := locate(source))
        if isinstance(pattern := options.get("files"), str | Path):
            folder = path if os.path.isdir(path) else path.parent  # noqa: PTH112 (Path's may raise)
            found.append(folder / locate(Path(pattern)))
    if isinstance(labels := options.get("labels"), str | Path):
        found.append(locate(Path(labels)))
    return found


def reader_options(options: Options, second: Table | None = None) -> ReaderOptions:
    """Spare the spelling of all that may have a role, or that a second table may be joined on."""
    ids = [*split_pair(options.parse.on or "")]
    ids += [column.name for column in second.columns] if second and second.has_header else []
    named = (COLUMN_OPTIONS | {"holdout"}) - {"use", "ignore"}
    reading = options.for_reader(named, *options.outcomes, *filter(None, ids))
    return replace(reading, as_text=options.parse.files is not None, owner=str(options.roles.bag))


def _from_path(path: Path, options: Options) -> tuple[Table, Options]:
    is_folder, second = path.is_dir() and not parts_of(path), _second(options)
    if (is_folder or holds_arrays(path)) and not options.expected and not (is_folder and second):
        example = next(path.glob("[!.]*.*"), Path("a.npy")) if is_folder else path
        pattern = flag("files", f"{example.parent.name or 'bags'}/{{bag}}{example.suffix}")
        what = "a folder" if is_folder else "a file of arrays, without bag ids or labels"
        cure = f"If each bag is a file, give a label sheet as the data, and add {pattern}."
        raise DataError(f"this is {what}. {cure}")
    if is_folder or holds_arrays(path):
        return _from_sheet(path, *sheet_for(path, options), second)
    table = read_file(path, reader_options(options, second))
    if options.parse.files is not None and not _holds_instances(path, table, options):
        return _from_sheet(path, table, options, second)
    if options.parse.files is not None and _is_one_bag(table, options):
        return _from_sheet(path, *sheet_for(path, options), second)
    options = options.updated(files=None)
    return _with_second(table, second, options), options


def _from_sheet(
    path: Path, sheet: Table, options: Options, second: Table | None
) -> tuple[Table, Options]:
    pattern = Pattern(str(options.parse.files), path if path.is_dir() else path.parent, sheet)
    sheet.bag = pattern.id_column(options)
    sheet = _with_second(sheet, second, options)
    if holds_arrays(Path(pattern.text)) and not options.expected:  # before all files are read
        for option, names in options.roles.outcome.items():
            sheet.find(1 if names == (NONE,) else names[0], option)
    return stack_files(path, sheet, pattern, options), options


def _second(options: Options) -> Table | None:
    if (path := options.parse.labels) is None:
        return None
    unlike: Any = dict.fromkeys(("array", "header", "separator"))
    reading = replace(reader_options(options), as_text=True, **unlike)
    with blaming(f"{path} ({flag('labels')})"):
        return read_file(locate(Path(path)), reading)


def _with_second(table: Table, second: Table | None, options: Options) -> Table:
    if second is None:
        return table
    own = [table.look_up(name) for names in options.roles.outcome.values() for name in names]
    if options.is_optional("labels") and (any(own) or evident_column(table, "label")):
        # A test file with its own outcome is another cohort, whose ids may well be the same.
        wanted = (name for option in STUDY_OPTIONS for name in options.columns(option))
        if all(map(table.look_up, wanted)):
            return table
    with blaming(f"{options.parse.labels} ({flag('labels')})"):
        return joined(table, second, Path(str(options.parse.labels)).name, options)


def _holds_instances(path: Path, table: Table, options: Options) -> bool:
    """Whether a model of a folder of files is given a table of the instances themselves."""
    if not (options.expected and options.is_optional("files")):
        return False
    features = {feature.name.casefold() for feature in options.expected.features or ()}
    if table.has_header and features - {column.name.casefold() for column in table.columns}:
        return False
    others = [c.take(np.zeros(1, int)) for c in table.columns if c.name.casefold() not in features]
    pattern = others and Pattern(str(options.parse.files), path.parent, Table(others, table.place))
    return not (pattern and any(map(pattern.n_files, others)))


def _is_one_bag(table: Table, options: Options) -> bool:
    """Whether nothing tells its rows' bags, as in the files that the model learnt from."""
    if options.roles.bag is not None and not options.is_optional("bag"):
        return False
    first = table.columns[0]
    ids = (c for c in table.columns if is_id_name(c.name) or (c is first and c.holds_words))
    has_bags = any(1 < len(column.ids[1]) < len(table) for column in ids)
    evident = evident_column(table, "bag")
    is_named = options.roles.bag is not None and table.look_up(options.roles.bag)
    return not (has_bags or is_named or (evident and not is_counter(evident.name)))


def _existing(source: str | Path) -> Path:
    path = locate(source)
    if not os.access(path, os.F_OK):
        hint = f", nor such a data set. {suggestion(source, catalogue.LISTED)}"
        raise DataError(f"there is no such file{hint if str(source) == path.stem else '.'}")
    return path


def _with_layout(options: Options, name: str) -> Options:
    """A catalogued set is read as it was published, whatever the options for other files say."""
    layout, usual = CATALOGUE[name].options, vars(Options().parse) | vars(Options().roles)
    if (unused := ", ".join(filter(None, map(options.given, _LAYOUT)))) and not options.expected:
        warn(f"{name} has a known layout, so it is read without {unused}.")
    fixed = {option: layout.get(option, usual[option]) for option in _LAYOUT}
    return options.updated(
        **fixed,
        use=("*",),
        group=options.roles.group or NONE,
        ignore=(*layout.get("ignore", ()), *options.roles.ignore),
        instance_truth=options.roles.instance_truth or layout.get("instance_truth"),
    )
