"""The table of file formats, and the choice of a reader for a file.

A reader is a module of this folder with a function ``read(file: File, options: ReaderOptions)``
that returns a `Table` with a row per instance. It may also have ``detect(file: File) -> bool``,
which recognises the format by its content. To add a format, write that module and add a line to
`FORMATS`. The format can then hold data, a table of labels, or a single bag. A `File` holds a
file's bytes, and decodes them on demand; it raises `NotTextError` if they are not text.
"""

import os
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from types import ModuleType

from miltool.core.errors import DataError
from miltool.datasets.formats import parquet
from miltool.datasets.formats.files import File, NotTextError, read_bytes, uncompressed_name
from miltool.datasets.formats.table import Table
from miltool.datasets.options import ReaderOptions


@dataclass(frozen=True)
class Format:
    """A file format that miltool reads.

    Attributes
    ----------
    name : str
        What messages call it.
    module : str
        The name of its reader in this folder.
    suffixes : tuple of str
        The endings of its files, in lower case and with the dot.
    is_text : bool
        Whether the reader decodes the file, so that the option `encoding` applies.
    may_be_one_bag : bool
        Whether each such file in a folder is taken for one bag, even without the option `files`.
    """

    name: str
    module: str
    suffixes: tuple[str, ...]
    is_text: bool = True
    may_be_one_bag: bool = True

    @property
    def reader(self) -> ModuleType:
        return import_module(f"{__package__}.{self.module}")


CSV = Format("CSV", "delimited", (".csv", ".tsv", ".txt"))
FORMATS = (
    CSV,
    Format("MATLAB", "matlab", (".mat",), is_text=False, may_be_one_bag=False),
    Format("Parquet", "parquet", (".parquet",), is_text=False),
    Format("ARFF", "arff", (".arff",), may_be_one_bag=False),
    Format("svmlight", "svmlight", (".svm", ".svml", ".svmlight", ".libsvm"), may_be_one_bag=False),
)


def format_by_suffix(path: Path) -> Format | None:
    """Return the format that the file's name announces, if any. Compression does not count."""
    suffix = uncompressed_name(path).suffix.lower()  # as .csv, of data.csv.gz
    return next((entry for entry in FORMATS if suffix in entry.suffixes), None)


def read_file(path: Path, options: ReaderOptions) -> Table:
    """Read a file, which may be compressed, or a folder with the parts of one Parquet table."""
    if os.path.isdir(path) and parquet.list_parts(path):  # noqa: PTH112 (is_dir may raise)
        return parquet.read_parts(path, options)
    by_suffix = format_by_suffix(path)
    if by_suffix is None and path.suffix.lower() in (".xlsx", ".xls", ".ods"):
        raise DataError("this is a workbook; save the table as CSV.")
    return read_content(read_bytes(path), options, by_suffix)


def read_content(content: bytes, options: ReaderOptions, file_format: Format | None) -> Table:
    """Read a file's bytes. `file_format` is the format that its name announces, if any."""
    file = File(content, options.encoding)
    try:
        chosen = _choose_format(file, file_format)
    except NotTextError as error:
        known = "" if file_format else f" miltool reads {', '.join(f.name for f in FORMATS)}."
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
    for entry in sorted(FORMATS, key=lambda entry: entry.is_text):
        has_suffix = entry is by_suffix and entry is not CSV
        if has_suffix or (hasattr(entry.reader, "detect") and entry.reader.detect(file)):
            return entry
    return CSV
