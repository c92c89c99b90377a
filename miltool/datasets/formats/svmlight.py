"""The reader of svmlight files, as multiple-instance learning tools write them.

A line is one instance. It starts with `[[instance:]bag:]label` or with `label qid:bag`, and goes
on with index:value pairs. The start is parsed here, and the pairs by scikit-learn.

A `File` gives its whole `text`, and the start of it as `head`. A `Column`'s `array` names the
matrix that the column is part of, and `is_feature` makes it a feature whatever its name. The
`Table` gets a function that describes a row for messages; it `is_sparse` because a feature that is
always 0 may have no column.
"""

import io
import re
from typing import Any

import numpy as np

from miltool.core.errors import DataError
from miltool.datasets.formats.cells import STRING_DTYPE
from miltool.datasets.formats.column import Column
from miltool.datasets.formats.files import File, check_shape
from miltool.datasets.formats.table import Table
from miltool.datasets.options import ReaderOptions

_LINE_START = re.compile(
    r"(?:(?:[^\s:]+:)?(?P<bag>[^\s:]+):)?(?P<label>[^\s:]+)(?:\s+qid:(?P<qid>\S+))?(?=\s|$)"
)
_CSV_MARK = re.compile("[,;|]")
_FEATURES = re.compile(r"(\s+\d+:[-+.\deE]+)+")


def detect(file: File) -> bool:
    """Return whether the first lines without any of CSV's separators have index:value pairs.

    A line's last token is not tested, since the sample of text may end in the middle of it.
    """
    lines = [line for line in _data_lines(file.head[:4096]).values() if not _CSV_MARK.search(line)]
    tails = [line[start.end() :] for line in lines[:3] if (start := _LINE_START.match(line))]
    has_only_pairs = all(":" in token for tail in tails for token in tail.split()[:-1])
    return has_only_pairs and any(_FEATURES.match(tail) for tail in tails)


def read(file: File, options: ReaderOptions) -> Table:
    """Read the features as dense columns f1, f2 and so on, then "bag" (if any) and "label".

    Every format's reader takes `options`, but none of them applies here.
    """
    lines = _data_lines(file.text)
    line_numbers, labels, bag_ids, rows = list(lines), [], [], []
    for line_number, line in lines.items():
        if not (start := _LINE_START.match(line)):
            raise _syntax_error(line_number)
        labels.append(start["label"])
        bag_ids.append(start["bag"] or start["qid"] or "")
        rows.append("0" + line[start.end() :])  # scikit-learn needs a numeric label
    matrix = _parse_features(rows, line_numbers)
    first_index = 0 if 0 in matrix.indices else 1  # a file may count its features from either
    check_shape(len(rows), matrix.shape[1] - first_index)  # raises if the matrix is too big
    columns = [
        Column(f"f{i}", cells, is_numeric=True, array="features", is_feature=True)
        for i, cells in enumerate(matrix.toarray().T[first_index:], first_index)
    ]
    bag = Column("bag", np.array(bag_ids, dtype=STRING_DTYPE)) if any(bag_ids) else None
    columns += filter(None, [bag, Column("label", np.array(labels, dtype=STRING_DTYPE))])
    return Table(columns, lambda row: f"line {line_numbers[row]}", bag=bag, is_sparse=True)


def _data_lines(text: str) -> dict[int, str]:
    """Return the lines that are not blank, without their comments, by their numbers."""
    lines = (line.partition("#")[0].strip() for line in text.split("\n"))
    return {number: line for number, line in enumerate(lines, 1) if line}


def _parse_features(rows: list[str], line_numbers: list[int]) -> Any:
    """Return the rows as a sparse matrix, or raise an error that names the first bad line.

    scikit-learn does not say which line is bad, so after an error each half is parsed in turn,
    until a single line raises.
    """
    from sklearn.datasets import load_svmlight_file

    try:
        return load_svmlight_file(io.BytesIO("\n".join(rows).encode()), zero_based=True)[0]
    except (ValueError, OverflowError):
        if len(rows) == 1:
            raise _syntax_error(line_numbers[0]) from None
    half = len(rows) // 2
    _parse_features(rows[:half], line_numbers[:half])
    return _parse_features(rows[half:], line_numbers[half:])


def _syntax_error(line_number: int) -> DataError:
    return DataError(
        f"line {line_number} is not svmlight. Expected 'instance:bag:label' or 'label qid:bag', "
        "and then index:value pairs with rising indices."
    )
