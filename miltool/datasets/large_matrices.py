"""Makes a large matrix of features dense, with its rows sorted by bag, without loading it whole.

The result is a *pack*: an array in the cache folder, which methods read a few bags at a time, as
they do for a folder of slides. A table's features are `LazyCells` if they are columns of such a
matrix. Beside those it may have ordinary columns, which the option `use` has made features.
"""

import hashlib
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import issparse

from miltool.core import limits
from miltool.core.bags import Ints
from miltool.core.errors import DataError, flag
from miltool.datasets.folders import cache
from miltool.datasets.folders.packing import open_or_write
from miltool.datasets.folders.stacking import write_header
from miltool.datasets.formats.matrices import LazyCells, to_dense


def gather_large_matrix(features: Sequence[Any], order: Ints) -> NDArray[Any]:
    """Return the table's rows in this `order`, on disk unless few enough values were chosen."""
    shape = len(order), len(features)
    if shape[0] * shape[1] <= limits.MAX_LOADED_CELLS:
        instances = np.empty(shape, LazyCells.dtype)
        for places, block in _dense_blocks(features, order):
            instances[places] = block
        return instances
    row_bytes = shape[1] * LazyCells.dtype.itemsize
    if shape[0] * row_bytes > cache.size_limit():
        raise DataError(
            f"{shape[0]:,} instances × {shape[1]:,} features would take "
            f"{shape[0] * row_bytes / 1e9:.3g} GB on disk, and the cache may hold "
            f"{cache.size_limit() / 1e9:.3g} GB. Take an embedding with {flag('array')}, keep "
            "fewer features, or raise MILTOOL_CACHE_GB."
        )

    def write(array: Path) -> dict[str, Any]:
        with array.open("wb") as stream:
            write_header(stream, np.empty((0, shape[1]), LazyCells.dtype), shape[0])
            header_bytes = stream.tell()
            for places, block in _dense_blocks(features, order):
                starts = np.flatnonzero(np.diff(places, prepend=-2) != 1)  # of adjacent rows
                for start, rows in zip(starts, np.split(block, starts[1:]), strict=True):
                    stream.seek(header_bytes + int(places[start]) * row_bytes)
                    stream.write(rows.data)
        return {"facts": b"{}"}

    path = _first_lazy(features).matrix.path
    return open_or_write([_checksum(features, order)], "", [path] if path else [], write).instances


def _first_lazy(features: Sequence[Any]) -> LazyCells:
    return next(cells for cells in features if isinstance(cells, LazyCells))


def _dense_blocks(features: Sequence[Any], order: Ints) -> Iterator[tuple[Ints, NDArray[Any]]]:
    """Yield the chosen rows in the order of the matrix, in blocks, each with its rows' places."""
    lazy = _first_lazy(features)
    place_of_row = np.full(lazy.matrix.shape[0], -1)
    place_of_row[lazy.rows[order]] = np.arange(len(order))
    columns = [cells.index if isinstance(cells, LazyCells) else 0 for cells in features]
    ordinary = {j: cells for j, cells in enumerate(features) if not isinstance(cells, LazyCells)}
    start = 0
    for block in lazy.matrix.blocks():
        places = place_of_row[start : start + block.shape[0]]
        start += block.shape[0]
        if not (chosen := np.flatnonzero(places >= 0)).size:
            continue
        with np.errstate(over="ignore"):  # an infinite value is refused later, with its place
            dense = to_dense(block[chosen]).take(columns, axis=1).astype(lazy.dtype, order="C")
        for j, cells in ordinary.items():
            dense[:, j] = cells[order[places[chosen]]]
        yield places[chosen], dense


def _checksum(features: Sequence[Any], order: Ints) -> str:
    """Return a hash of the matrix's values and of what is chosen of them, which names the pack."""
    lazy = _first_lazy(features)
    sha = hashlib.sha256(repr(lazy.matrix.shape).encode() + lazy.rows[order].tobytes())
    for cells in features:
        sha.update(b"%d," % cells.index if isinstance(cells, LazyCells) else cells.tobytes())
    for block in lazy.matrix.blocks():
        for part in (block.data, block.indices, block.indptr) if issparse(block) else [block]:
            sha.update(part.dtype.str.encode() + part.tobytes())
    return sha.hexdigest()
