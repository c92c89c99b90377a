"""Parquet: one instance a row, its features in columns or in one column of lists."""

import io
import re

from miltool.core.errors import DataError, warn
from miltool.datasets.formats.files import File, check_columns, import_extra
from miltool.datasets.formats.frame import read_frame
from miltool.datasets.formats.table import Column, Table
from miltool.datasets.names import EVIDENT, is_evident, key
from miltool.datasets.options import ReadOptions

_COORDINATE = re.compile(r"(coords?|tile|patch|pos)?([xyz]|row|col)(coord|pos)?")


def accepts(file: File) -> bool:
    return file.suffix == ".parquet" or file.content[:4] == file.content[-4:] == b"PAR1"


def read(file: File, options: ReadOptions) -> Table:
    parquet = import_extra("pyarrow.parquet", "parquet")
    try:
        stored = parquet.ParquetFile(io.BytesIO(file.content))
        groups = map(stored.metadata.row_group, range(stored.num_row_groups))
        n_values = sum(g.column(n).num_values for g in groups for n in range(g.num_columns))
        check_columns(stored.metadata.num_rows, n_values // max(stored.metadata.num_rows, 1))
        frame = stored.read().to_pandas()
    except DataError:
        raise
    except Exception as error:  # Arrow meets a damaged file with errors of many kinds
        raise DataError(f"this Parquet file is damaged or cut short ({error}).") from error
    table = read_frame(frame, options)
    table.place = lambda row: f"row {row + 1}"
    found = [column for column in coordinates(table.columns) if not column.is_extra]
    for column in found:
        column.is_extra = True
    if unnamed := [c.name for c in found if c.name not in (*options.keep, *options.ignore)]:
        warn(f"took {' and '.join(unnamed)} for coordinates; rename them to make them features.")
    return table


def coordinates(columns: list[Column]) -> list[Column]:
    """Columns such as x and y, unless there is hardly another feature."""
    found = [column for column in columns if _COORDINATE.fullmatch(key(column.name))]
    n_others = sum(not is_evident(column.name, *EVIDENT) for column in columns) - len(found)
    return found if len(found) > 1 and n_others > 1 else []
