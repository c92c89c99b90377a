"""Parquet: one instance a row, its features in columns or in one column of lists."""

import io
import re
from pathlib import Path
from urllib.parse import unquote

import pandas as pd

from miltool.core.errors import DataError, listing
from miltool.datasets.formats.files import (
    File,
    check_bytes,
    check_columns,
    check_names,
    import_extra,
    read_bytes,
)
from miltool.datasets.formats.frame import read_frame
from miltool.datasets.formats.table import Table
from miltool.datasets.options import ReaderOptions

_PART = re.compile(r"part[-._]\d|.+=")
_NO_KEY = "__HIVE_DEFAULT_PARTITION__"
_ARROW_NESTED = re.compile(rb'"\w+<[^"]*\[pyarrow\]"')


def detect(file: File) -> bool:
    return file.content[:4] == file.content[-4:] == b"PAR1"


def read(file: File, options: ReaderOptions) -> Table:
    return read_frame(_frame(file.content, options), options, _place)


def parts_of(folder: Path) -> list[Path]:
    """The files of a folder that is one table, as Spark, Dask and pandas write it; else none."""
    parts = [*folder.glob("[!._]*.parquet"), *folder.glob("*=*/**/[!._]*.parquet")]
    names = [part.relative_to(folder).parts[0] for part in parts]
    is_table = folder.suffix.lower() == ".parquet" or all(map(_PART.match, names))
    return sorted(parts, key=_in_natural_order) if is_table else []


def read_parts(folder: Path, options: ReaderOptions) -> Table:
    """A subfolder such as site=B gives its rows that value."""
    check_bytes(sum(part.stat().st_size for part in parts_of(folder)))
    frames: list[pd.DataFrame] = []
    for part in parts_of(folder):
        *subfolders, _ = (name := part.relative_to(folder)).parts
        pairs = (one.replace(_NO_KEY, "").partition("=") for one in subfolders)
        keys = {unquote(column): unquote(value) for column, _, value in pairs}
        try:
            frames.append(_frame(read_bytes(part), options).assign(**keys))
        except DataError as error:
            raise DataError(f"{name}: {error}") from error.__cause__
        if odd := set(frames[0].columns) ^ set(frames[-1].columns):
            raise DataError(f"{name} and the first part differ in the columns {listing(odd)}.")
        check_columns(sum(map(len, frames)), frames[0].shape[1])
    return read_frame(pd.concat(frames), options, _place)


def _place(row: int) -> str:
    return f"row {row + 1}"


def _in_natural_order(part: Path) -> str:
    return re.sub(r"\d+", lambda number: number[0].zfill(20), part.as_posix())


def _frame(content: bytes, options: ReaderOptions) -> pd.DataFrame:
    parquet = import_extra("pyarrow.parquet", "parquet")
    try:
        stored = parquet.ParquetFile(io.BytesIO(content))
        check_names(stored.schema_arrow.names, options)
        groups = map(stored.metadata.row_group, range(stored.num_row_groups))
        n_values = sum(g.column(n).num_values for g in groups for n in range(g.num_columns))
        check_columns(stored.metadata.num_rows, n_values // max(stored.metadata.num_rows, 1))
        table = stored.read()
        # pandas cannot read back the name that it gives to an Arrow type of lists.
        notes = (table.schema.metadata or {}).items()
        mended = {name: _ARROW_NESTED.sub(b'"object"', note) for name, note in notes}
        return table.replace_schema_metadata(mended).to_pandas()
    except DataError:
        raise
    except Exception as error:  # Arrow meets a damaged file with errors of many kinds
        raise DataError(f"this Parquet file is damaged or cut short ({error}).") from error
