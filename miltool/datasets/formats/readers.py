"""Which reader takes a file. A reader is a module with the two functions of `Reader`."""

import os
from pathlib import Path
from typing import Protocol

from miltool.core.errors import DataError
from miltool.datasets.formats import arff, delimited, matlab, parquet, svmlight
from miltool.datasets.formats.files import File, plain_name, read_bytes
from miltool.datasets.formats.table import Table
from miltool.datasets.options import ReaderOptions


class Reader(Protocol):
    def accepts(self, file: File) -> bool: ...

    def read(self, file: File, options: ReaderOptions) -> Table: ...


# The first that accepts a file reads it. Binary formats come before any text is asked for.
_READERS: tuple[Reader, ...] = (matlab, parquet, arff, svmlight, delimited)


def read_file(path: Path, options: ReaderOptions) -> Table:
    if os.path.isdir(path) and parquet.parts_of(path):  # noqa: PTH112 (Path's may raise)
        return parquet.read_parts(path, options)
    if path.suffix.lower() in (".xlsx", ".xls", ".ods"):
        raise DataError("this is a workbook; save the table as CSV.")
    return read_table(read_bytes(path), plain_name(path).suffix, options)


def read_table(content: bytes, suffix: str, options: ReaderOptions) -> Table:
    file = File(content, suffix.lower(), options.encoding)
    return next(reader for reader in _READERS if reader.accepts(file)).read(file, options)
