"""From a catalogue name or a path to a data set."""

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from miltool.core.bags import Feature
from miltool.core.errors import DataError, DataUnavailableError, suggestion, warn
from miltool.datasets import birds, catalogue
from miltool.datasets.assembly.bags import assemble
from miltool.datasets.catalogue import CATALOGUE
from miltool.datasets.dataset import Dataset
from miltool.datasets.folders.sheet import assemble_files
from miltool.datasets.formats.files import plain_name, read_bytes
from miltool.datasets.formats.readers import read_table
from miltool.datasets.options import ReadOptions, read_options

_LAYOUT = ("bag", "label", "labels", "instance_labels", "files", "array")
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
        bag, label, labels, target, threshold, positive, instance_labels, instance_truth, group,
        fold, ignore, nominal, keep, files, array, max_instances, drop_empty, separator, decimal,
        encoding and header, as docs/data.md describes them.

    Returns
    -------
    Dataset
        `bags` and `labels` are an estimator's X and y; `ids` names the bags.
    """
    data = _load(source, read_options(options), None, training=True)
    return replace(data, label_type=str) if text_labels and data.label_type is int else data


def load_for_prediction(
    source: str | Path, features: Sequence[Feature] | None, **options: Any
) -> Dataset:
    """Read bags that need no labels, with these features in this order, or else the file's own."""
    return _load(source, read_options(options), features, training=False)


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
        path = _existing(source)
        name, suffix = plain_name(path).stem, plain_name(path).suffix
        if options.files is not None:
            sheet = read_table(read_bytes(path), suffix, replace(options, array=None))
            return assemble_files(name, path, sheet, options, known, training)
        nominal = [feature.name for feature in known or () if feature.categories]
        reading = replace(options, nominal=(*options.nominal, *nominal))
        return assemble(
            name, read_table(read_bytes(path), suffix, reading), options, known, training
        )
    except DataUnavailableError:
        raise
    except DataError as error:
        raise DataError(f"{source}: {error}") from error.__cause__


def _existing(source: str | Path) -> Path:
    path = locate(source)
    if not os.access(path, os.F_OK):
        hint = f", nor such a data set. {suggestion(source, catalogue.LISTED)}"
        raise DataError(f"there is no such file{hint if str(source) == path.stem else '.'}")
    if path.is_dir():
        ending = next((file.suffix for file in path.glob("[!.]*.*")), ".npy")
        raise DataError(
            "this is a folder. If each bag is a file in it, give a label sheet as DATA, "
            f"and add --files, as in --files '{path.name}/{{bag}}{ending}'."
        )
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
