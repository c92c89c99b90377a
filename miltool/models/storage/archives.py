"""Write and read the container of model files: a zip archive of one JSON document and arrays.

Each array is a .npy member of the archive, and is called a *pool*: the module `packing` joins all
of a model's arrays of one dtype into one pool.
"""

import io
import zipfile
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from miltool.core.errors import DataError
from miltool.core.limits import MAX_DATA_BYTES

Pools = Mapping[str, NDArray[Any]]


def archive_bytes(json_name: str, json_text: str, pools: Pools, description: str) -> bytes:
    """Return an archive of the JSON member and the pools.

    `description` names the archive in the error that is raised if it is too large.
    """
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        with archive.open(json_name, "w") as member:
            member.write(json_text.encode())
        for name, pool in pools.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                np.save(member, pool, allow_pickle=False)
        check_unzipped_size(archive, description)
    return buffer.getvalue()


def read_pools(archive: zipfile.ZipFile) -> Pools:
    """Return the archive's arrays, by their names without ".npy"."""
    names = [name for name in archive.namelist() if name.endswith(".npy")]
    return {name.removesuffix(".npy"): np.load(io.BytesIO(archive.read(name))) for name in names}


def check_unzipped_size(archive: zipfile.ZipFile, description: str) -> None:
    """Raise DataError if the uncompressed members together exceed the limit on data."""
    if sum(member.file_size for member in archive.filelist) > MAX_DATA_BYTES:
        raise DataError(f"{description} is larger than the limit of {MAX_DATA_BYTES // 2**30} GiB.")
