"""The quick way through a CSV file that has a whole row on every line.

pandas passes over faults that we report, so it is trusted only where there is no sign of one.
"""

import io
import warnings
from itertools import islice
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from miltool.core.spreadsheets import GAPS, NO_NUMBER

# Before 3.1, pandas is a bit off in the 17th digit unless it is told otherwise.
_IS_OLD_PANDAS = tuple(map(int, pd.__version__.split(".")[:2])) < (3, 1)
_EXACT: dict[str, Any] = {"float_precision": "round_trip"} if _IS_OLD_PANDAS else {}


class PlainText:
    def __init__(self, content: bytes) -> None:
        self.content = content
        self.has_quotes = b'"' in self.content
        self.n_lines = _count(self.content, "\n") + 1

    def regular_columns(
        self, start: int, separator: str, decimal: str, header: list[str], numeric: list[int]
    ) -> list[NDArray[Any]] | None:
        """The columns from line `start` on, the `numeric` ones as floats; None if in doubt."""
        stream = io.BytesIO(self.content)
        above = b"".join(islice(stream, start - 1))
        end = self.content[-4096:]
        n_rows = self.n_lines - start + 1 - end.count(b"\n", len(end.rstrip()))
        has_stray_point = decimal == "," and self.content.find(b".", len(above)) >= 0
        if has_stray_point or not separator.isascii() or not self._quotes_are_sound(separator):
            return None
        if above.count(b"\r") != above.count(b"\r\n") or n_rows < 1:
            return None
        texts = set(range(len(header))).difference(numeric)
        try:
            with warnings.catch_warnings(action="ignore", category=pd.errors.DtypeWarning):
                frame = pd.read_csv(
                    stream,
                    sep=r"\s+" if separator == " " else separator,
                    decimal=decimal,
                    header=None,
                    nrows=n_rows + 1,
                    dtype=dict.fromkeys(texts, object),
                    na_values=dict.fromkeys(numeric, (*GAPS, *NO_NUMBER, "None")),
                    keep_default_na=False,
                    skipinitialspace=self.has_quotes and b' "' in self.content,  # it is slow
                    **_EXACT,
                )
        except (ValueError, OverflowError):
            return None
        cells = [column.to_numpy() for _, column in frame.items()]
        if frame.shape != (n_rows, len(header)) or any(
            cells[n].dtype.kind not in "if" for n in numeric
        ):
            return None
        if any(not cell.strip() or cell == header[0] for cell in pd.unique(cells[0])):
            return None  # perhaps an empty row, or the header again
        ends_in_gap = cells[-1] == "" if len(cells) - 1 in texts else np.isnan(cells[-1])
        if ends_in_gap.any():  # as a row that is too short would
            n_quoted = sum("".join(cells[n]).count(separator) for n in texts)
            n_between = _count(self.content, separator) - _count(above, separator) - n_quoted
            if n_between != n_rows * (len(cells) - 1):
                return None
        return [c if n in texts else c.astype(float, copy=False) for n, c in enumerate(cells)]

    def _quotes_are_sound(self, separator: str) -> bool:
        """Whether nothing follows a closing quote in its cell."""
        if not self.has_quotes:
            return True
        codes = np.frombuffer(self.content, np.uint8)
        closing = np.flatnonzero(codes == ord('"'))[1::2]
        following = codes.take(closing + 1, mode="clip")
        return bool(np.isin(following, list(f'"\r\n{separator}'.encode())).all())


def _count(content: bytes, character: str) -> int:
    codes, step = np.frombuffer(content, np.uint8), 2**18  # several times as fast as bytes.count
    blocks = (codes[at : at + step] for at in range(0, len(codes), step))
    return sum(int(np.count_nonzero(block == ord(character))) for block in blocks)
