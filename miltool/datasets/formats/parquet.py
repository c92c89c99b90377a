"""The reader of Parquet: a row per instance, with its features in columns or in one list column.

It also reads a folder that holds one table in several *parts*, as Spark, Dask and pandas write.

The `check_` functions of `files` raise if the data has more bytes, values or feature columns than
miltool's limits allow. `import_extra` imports an optional module, or raises an error that names the
pip extra to install. `read_frame` makes a `Table` of a data frame.
"""

import io
import re
from pathlib import Path
from urllib.parse import unquote

import pandas as pd

from miltool.core.errors import DataError, quoted_list
from miltool.datasets.formats import files
from miltool.datasets.formats.frame import read_frame
from miltool.datasets.formats.table import Table
from miltool.datasets.options import ReaderOptions

_PART_NAME = re.compile(r"part[-._]\d|.+=")  # as in part-0.parquet, or a subfolder site=B
_MISSING_PARTITION = "__HIVE_DEFAULT_PARTITION__"  # a subfolder's value, if it is missing
_NESTED_ARROW_DTYPE = re.compile(rb'"\w+<[^"]*\[pyarrow\]"')  # as in "list<item: float>[pyarrow]"


def detect(file: files.File) -> bool:
    """Return whether the file starts and ends with Parquet's magic number."""
    return file.content[:4] == file.content[-4:] == b"PAR1"


def read(file: files.File, options: ReaderOptions) -> Table:
    """Read a single Parquet file."""
    return read_frame(_to_frame(file.content, options), options)


def list_parts(folder: Path) -> list[Path]:
    """Return the parts of a folder that is one table, in order; for any other folder, none."""
    parts = [*folder.glob("[!._]*.parquet"), *folder.glob("*=*/**/[!._]*.parquet")]
    names = [part.relative_to(folder).parts[0] for part in parts]
    is_table = folder.suffix.lower() == ".parquet" or all(map(_PART_NAME.match, names))
    return sorted(parts, key=_natural_sort_key) if is_table else []


def read_parts(folder: Path, options: ReaderOptions) -> Table:
    """Read a folder of parts as one table. A subfolder such as site=B gives its rows that value."""
    files.check_bytes(sum(part.stat().st_size for part in list_parts(folder)))
    frames: list[pd.DataFrame] = []
    for part in list_parts(folder):
        name = part.relative_to(folder)
        pairs = (sub.replace(_MISSING_PARTITION, "").partition("=") for sub in name.parent.parts)
        partition = {unquote(column): unquote(value) for column, _equals, value in pairs}
        try:
            frames.append(_to_frame(files.read_bytes(part), options).assign(**partition))
        except DataError as error:
            raise DataError(f"{name}: {error}") from error.__cause__
        if unshared := quoted_list(set(frames[0].columns) ^ set(frames[-1].columns)):
            raise DataError(f"{name} and the first part differ in the columns {unshared}.")
        files.check_table_shape(sum(map(len, frames)), frames[0].shape[1])
    return read_frame(pd.concat(frames), options)


def _natural_sort_key(part: Path) -> str:
    """Pad the numbers in a path, so that part-2 comes before part-10."""
    return re.sub(r"\d+", lambda number: number[0].zfill(20), part.as_posix())


def _to_frame(content: bytes, options: ReaderOptions) -> pd.DataFrame:
    """Decode a Parquet file, once its footer has shown it to be within the limits on size.

    pandas cannot read back the name that it gives to an Arrow type of lists, so that name is
    replaced by "object" in the file's metadata.
    """
    pyarrow_parquet = files.import_extra("pyarrow.parquet", "parquet")
    try:
        file = pyarrow_parquet.ParquetFile(io.BytesIO(content))
        files.check_header_width(file.schema_arrow.names, options)
        row_groups = map(file.metadata.row_group, range(file.num_row_groups))
        n_values = sum(g.column(i).num_values for g in row_groups for i in range(g.num_columns))
        files.check_table_shape(file.metadata.num_rows, n_values // max(file.metadata.num_rows, 1))
        table = file.read()
        metadata = table.schema.metadata or {}
        metadata = {key: _NESTED_ARROW_DTYPE.sub(b'"object"', metadata[key]) for key in metadata}
        return table.replace_schema_metadata(metadata).to_pandas()
    except DataError:
        raise
    except Exception as error:  # Arrow raises errors of many types for a damaged file
        raise DataError(f"this Parquet file is damaged or cut short ({error}).") from error
