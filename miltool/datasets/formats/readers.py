"""Chooses a file's reader among the `FORMATS`, and reads the file as a `Table`.

A `File` holds a file's bytes, and decodes them on demand; it raises `NotTextError` if they are not
text. A reader's `detect`, if it has one, recognises its format by the content.
"""

import os
from pathlib import Path
from typing import TypeAlias

import pandas as pd

from miltool.core.errors import DataError
from miltool.datasets.formats import annotated, parquet, registry
from miltool.datasets.formats.files import File, NotTextError, read_bytes, uncompressed_name
from miltool.datasets.formats.frame import read_frame
from miltool.datasets.formats.registry import CSV, Format
from miltool.datasets.formats.table import Table
from miltool.datasets.options import ReaderOptions

InMemory: TypeAlias = pd.DataFrame | annotated.AnnDataLike


def format_by_suffix(path: Path) -> Format | None:
    """Return the format that the file's name announces, if any. Compression does not count."""
    suffix = uncompressed_name(path).suffix.lower()  # as .csv, of data.csv.gz
    return next((entry for entry in registry.FORMATS if suffix in entry.suffixes), None)


def read_file(path: Path, options: ReaderOptions) -> Table:
    """Read a file, which may be compressed, or a folder with the parts of one Parquet table."""
    if os.path.isdir(path) and parquet.list_parts(path):  # noqa: PTH112 (is_dir may raise)
        return parquet.read_parts(path, options)
    by_suffix = format_by_suffix(path)
    is_plain_file = uncompressed_name(path).name == path.name and os.path.isfile(path)  # noqa: PTH113
    if by_suffix and is_plain_file and hasattr(by_suffix.reader, "read_in_place"):
        return by_suffix.reader.read_in_place(path, options)
    return read_content(read_bytes(path), options, by_suffix)


def read_object(data: InMemory, options: ReaderOptions) -> Table:
    """Read a data frame or an AnnData object."""
    if isinstance(data, pd.DataFrame):
        return read_frame(data, options, by_index=True)
    return annotated.read_object(data, options)


def read_content(content: bytes, options: ReaderOptions, file_format: Format | None) -> Table:
    """Read a file's bytes. `file_format` is the format that its name announces, if any."""
    file = File(content, options.encoding)
    try:
        chosen = _choose_format(file, file_format)
    except NotTextError as error:
        names = ", ".join(entry.name for entry in registry.FORMATS)
        known = "" if file_format else f" miltool reads {names}."
        raise DataError(f"{error}{known}") from None
    table = chosen.reader.read(file, options)
    if chosen.is_text:
        table.used_options.add("encoding")  # so that no warning calls the option unused
    return table


def _choose_format(file: File, by_suffix: Format | None) -> Format:
    """Return the first format that has the file's suffix or recognises its content, or else CSV.

    The suffixes of CSV decide nothing, as .txt may stand for any format.
    """
    # Binary formats come first, as the others decode the file, which may raise.
    for entry in sorted(registry.FORMATS, key=lambda entry: entry.is_text):
        has_suffix = entry is by_suffix and entry is not CSV
        if has_suffix or (hasattr(entry.reader, "detect") and entry.reader.detect(file)):
            return entry
    return CSV
