"""svmlight as MIL tools write it: `instance:bag:label` first, or `qid:` for the bag."""

import io
import re
from typing import Any

import numpy as np

from miltool.core.errors import DataError
from miltool.datasets.formats.cells import TEXT
from miltool.datasets.formats.column import Column
from miltool.datasets.formats.files import File, check_shape
from miltool.datasets.formats.table import Table
from miltool.datasets.options import ParseOptions

_START = re.compile(
    r"(?:(?:[^\s:]+:)?(?P<bag>[^\s:]+):)?(?P<label>[^\s:]+)(?:\s+qid:(?P<qid>\S+))?(?=\s|$)"
)
_FEATURES = re.compile(r"(\s+\d+:[-+.\deE]+)+")


def detect(file: File) -> bool:
    lines = [line for line in _lines(file.head[:4096]).values() if not re.search("[,;|]", line)]
    rests = [line[start.end() :] for line in lines[:3] if (start := _START.match(line))]
    return any(_FEATURES.match(rest) for rest in rests) and all(
        ":" in token for rest in rests for token in rest.split()[:-1]
    )


def read(file: File, options: ParseOptions) -> Table:
    lines = _lines(file.text)
    numbers, labels, ids, rows = list(lines), [], [], []
    for number, line in lines.items():
        if not (start := _START.match(line)):
            raise _fault(number)
        labels.append(start["label"])
        ids.append(start["bag"] or start["qid"] or "")
        rows.append("0" + line[start.end() :])
    matrix = _matrix(rows, numbers)
    first = int(0 not in matrix.indices)  # a file counts its features from 0 or from 1
    check_shape(len(rows), matrix.shape[1] - first)
    values = enumerate(matrix.toarray().T[first:], first)
    columns = [
        Column(f"f{n}", cells, numeric=True, array="features", is_feature=True)
        for n, cells in values
    ]
    bag = Column("bag", np.array(ids, dtype=TEXT)) if any(ids) else None
    columns += filter(None, [bag, Column("label", np.array(labels, dtype=TEXT))])
    return Table(columns, lambda row: f"line {numbers[row]}", bag=bag, is_sparse=True)


def _lines(text: str) -> dict[int, str]:
    """By their numbers, and without comments."""
    lines = (line.partition("#")[0].strip() for line in text.split("\n"))
    return {number: line for number, line in enumerate(lines, 1) if line}


def _matrix(rows: list[str], numbers: list[int]) -> Any:
    from sklearn.datasets import load_svmlight_file

    try:
        return load_svmlight_file(io.BytesIO("\n".join(rows).encode()), zero_based=True)[0]
    except (ValueError, OverflowError):
        if len(rows) == 1:
            raise _fault(numbers[0]) from None
    half = len(rows) // 2  # scikit-learn does not say which line it objects to
    return _matrix(rows[:half], numbers[:half]), _matrix(rows[half:], numbers[half:])


def _fault(line: int) -> DataError:
    return DataError(
        f"line {line} is not svmlight. Expected 'instance:bag:label' or 'label qid:bag', "
        "and then index:value pairs with rising indices."
    )
