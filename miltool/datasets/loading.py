"""From a catalogue name or a path to a data set."""

import os
import warnings
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from miltool.core.bags import Feature
from miltool.core.errors import (
    DataError,
    DataUnavailableError,
    MiltoolWarning,
    flag,
    suggestion,
    warn,
)
from miltool.core.tasks import Task
from miltool.datasets import birds, catalogue
from miltool.datasets.assembly.bags import assemble
from miltool.datasets.assembly.roles import evident_column
from miltool.datasets.catalogue import CATALOGUE
from miltool.datasets.dataset import Dataset
from miltool.datasets.folders.bag_files import holds_arrays
from miltool.datasets.folders.listing import sheet_for
from miltool.datasets.folders.sheet import assemble_files, leads_to_files
from miltool.datasets.formats.files import plain_name
from miltool.datasets.formats.frame import read_frame
from miltool.datasets.formats.parquet import parts_of
from miltool.datasets.formats.readers import read_file, read_table
from miltool.datasets.formats.table import Table
from miltool.datasets.frames import grouped
from miltool.datasets.names import is_id_name, key
from miltool.datasets.options import ALL, Outcomes, ReadOptions, read_options
from miltool.datasets.pairs import from_pair, is_pair

_LAYOUT = ("bag", "label", "labels", "instance_labels", "files", "array")
_OF_BAGS = {"group": "groups", "covariates": "covariates"}
_SPELLING = ("separator", "decimal", "encoding", "header")


def load_dataset(source: str | Path, *, text_labels: bool = False, **options: Any) -> Dataset:
    """Read a catalogued data set, or a CSV, ARFF, MATLAB, svmlight or Parquet file.

    Parameters
    ----------
    source : str or Path
        A name from `miltool datasets`, or a path.
    text_labels : bool
        Labels are text even where all are whole numbers, as in the first release.
    **options
        bag, label, labels, target, threshold, time, event, positive, instance_labels,
        instance_truth, group, fold, covariates, holdout, stratify, subgroup, ignore, nominal, keep,
        files, array, max_instances, drop_empty, skip_bad_files, separator, decimal, encoding and
        header, as docs/data.md describes them.
        `holdout` only marks its bags, for `compare`, `fit` and a `Model`; all bags are returned.

    Returns
    -------
    Dataset
        `bags` and `labels` are an estimator's X and y; `ids` names the bags.
    """
    data = replace(_load(source, read_options(options), None, training=True), _reading=options)
    return replace(data, label_type=str) if text_labels and data.label_type is int else data


def is_readable(data: Any) -> bool:
    """Whether reading options apply to it."""
    return isinstance(data, str | Path | pd.DataFrame)


def as_dataset(
    data: Any, options: dict[str, Any], task: Task | None = None, outcomes: Outcomes = ()
) -> Dataset:
    """Training data in any form that users give. `task` settles what bare labels leave open."""
    if isinstance(data, str | Path) and outcomes:
        reading = read_options(options, outcomes=outcomes)
        return replace(_load(data, reading, None, training=True), _reading=options)
    if isinstance(data, str | Path):
        return load_dataset(data, **options)
    if isinstance(data, pd.DataFrame):
        return grouped(data, options, outcomes)
    if is_pair(data):
        options = dict(options)
        data = from_pair(data[0], data[1], task, options.pop("positive", None))
    if not isinstance(data, Dataset):
        raise DataError(
            "data is a catalogue name, a path, a loaded data set, a data frame or a pair "
            f"(bags, labels), not {type(data).__name__}."
        )
    refuse_options(options)
    return data


def refuse_options(options: dict[str, Any]) -> None:
    for name in options:
        read_options({name: None})  # is there such an option?
        other = f", or write Bags(..., {_OF_BAGS[name]}=)" if name in _OF_BAGS else ""
        raise DataError(
            f"{flag(name)} says how to read a file, but these bags are loaded; "
            f"give it to load_dataset or from_frame{other}."
        )


def load_for_prediction(
    source: Any, features: Sequence[Feature] | None, options: ReadOptions
) -> Dataset:
    """Read bags that need no labels, with these features in this order, or else the file's own."""
    if isinstance(source, pd.DataFrame):
        options = replace(options, files=None)
        return assemble("data", read_frame(source, options), options, features, training=False)
    return _load(source, options, features, training=False)


def labels_of(source: Any, options: dict[str, Any]) -> list[str]:
    """The names of all that a file marks as labels, if it has several, and if they are
    asked for or there is no other."""
    if not isinstance(source, str | Path) or source in CATALOGUE:
        return []
    try:
        with warnings.catch_warnings(action="ignore", category=MiltoolWarning):  # it is read again
            table = read_file(locate(source), read_options(options | {"label": None}))
    except DataError:
        return []
    has_one = options.get("label") != ALL and (table.label or options.get("labels"))
    return [] if has_one or table.look_up(ALL) else [column.name for column in table.labels]


def locate(source: str | Path) -> Path:
    """The file behind a catalogue name, or the path itself."""
    if isinstance(source, str) and source in CATALOGUE:
        return catalogue.fetch(source)[0]
    return Path(os.path.expanduser(source))  # noqa: PTH111 (Path's raises on a name like ~$a.csv)


def _load(
    source: str | Path, options: ReadOptions, known: Sequence[Feature] | None, training: bool
) -> Dataset:
    try:
        if isinstance(source, str) and source in CATALOGUE:
            name, options = (
                birds.choose_species(options) if source == "birds" else (source, options)
            )
            options = _with_layout(options, name, training)
            table = read_table(catalogue.read(name), "", options)
            return assemble(name, table, options, known, training)
        return _from_path(_existing(source), options, known, training)
    except DataUnavailableError:
        raise
    except DataError as error:
        raise DataError(f"{source}: {error}") from error.__cause__


def _from_path(
    path: Path, options: ReadOptions, known: Sequence[Feature] | None, training: bool
) -> Dataset:
    name = plain_name(path).stem or path.resolve().name
    is_folder = path.is_dir() and not parts_of(path)
    if is_folder and training and options.labels is None:
        ending = next((file.suffix for file in path.glob("[!.]*.*")), ".npy")
        raise DataError(
            "this is a folder. If each bag is a file in it, give a label sheet as the data, and "
            f"add {flag('files', f'{path.name}/{{bag}}{ending}')}."
        )
    if is_folder or (holds_arrays(path) and not training):
        return assemble_files(name, path, *sheet_for(path, options), known, training)
    nominal = [feature.name for feature in known or () if feature.categories]
    reading = replace(options, nominal=(*options.nominal, *nominal))
    if options.files is None:
        return assemble(name, read_file(path, reading), options, known, training)
    table = read_file(path, replace(reading, array=None))
    if not _holds_instances(path, table, options, known or ()):
        return assemble_files(name, path, table, options, known, training)
    if _is_one_bag(table, options):
        return assemble_files(name, path, *sheet_for(path, options), known, training)
    return assemble(name, table, replace(options, files=None), known, training)


def _holds_instances(
    path: Path, table: Table, options: ReadOptions, known: Sequence[Feature]
) -> bool:
    """A model of a folder of files also takes a table of the instances themselves."""
    names = {column.name.casefold() for column in table.columns}
    has_features = all(one.name.casefold() in names for one in known) or not table.has_header
    if "files" not in options.optional or not has_features:
        return False
    features = {feature.name.casefold() for feature in known}
    others = [column for column in table.columns if column.name.casefold() not in features]
    return not leads_to_files(path, replace(table, columns=others, labels=[]), options)


def _is_one_bag(table: Table, options: ReadOptions) -> bool:
    """Whether nothing tells its rows' bags, as in the files that the model learnt from."""
    if options.bag is not None and "bag" not in options.optional:
        return False
    ids = (c for c in table.columns if is_id_name(c.name) or (c.is_text and c is table.columns[0]))
    has_bags = any(1 < len(column.coded()[1]) < len(table) for column in ids)
    evident = evident_column(table, "bag")
    return not (
        has_bags or table.look_up(options.bag or "") or (evident and key(evident.name) != "id")
    )


def _existing(source: str | Path) -> Path:
    path = locate(source)
    if not os.access(path, os.F_OK):
        hint = f", nor such a data set. {suggestion(source, catalogue.LISTED)}"
        raise DataError(f"there is no such file{hint if str(source) == path.stem else '.'}")
    return path


def _with_layout(options: ReadOptions, name: str, training: bool) -> ReadOptions:
    """A catalogued file's layout is known, whatever the options for other files say."""
    layout = CATALOGUE[name].options
    fixed = {option: getattr(layout, option) for option in _LAYOUT + _SPELLING}
    unused = [options.flag(option) for option in fixed if options.gives(option)]
    if unused and training:
        warn(f"{name} has a known layout, so it is read without {', '.join(unused)}.")
    truth = options.instance_truth or layout.instance_truth
    return replace(options, ignore=layout.ignore + options.ignore, instance_truth=truth, **fixed)
