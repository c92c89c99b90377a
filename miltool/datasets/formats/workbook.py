"""The reader of workbooks, which gives a sheet's cells to the reader of CSV."""

import csv
import io
from dataclasses import replace

from python_calamine import CalamineWorkbook

from miltool.core.errors import DataError
from miltool.datasets.formats import delimited
from miltool.datasets.formats.cells import number_to_text
from miltool.datasets.formats.files import File
from miltool.datasets.formats.table import Table
from miltool.datasets.options import ReaderOptions


def read(file: File, options: ReaderOptions) -> Table:
    """Read the first sheet of a workbook."""
    try:
        book = CalamineWorkbook.from_filelike(io.BytesIO(file.content))
        rows = book.get_sheet_by_index(0, load_merged_cells=False).to_python(skip_empty_area=False)
    except Exception as error:
        raise DataError(f"this workbook is damaged or cut short ({error}).") from error
    text = io.StringIO()
    cells = ([number_to_text(c) if isinstance(c, float) else c for c in row] for row in rows)
    csv.writer(text).writerows(cells)
    return delimited.read(File(text.getvalue().encode()), replace(options, separator=","))
