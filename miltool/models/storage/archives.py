"""Zip archives of one JSON document and plain arrays."""

import io
import zipfile
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from miltool.core.errors import DataError
from miltool.core.limits import MAX_DATA_BYTES

Pools = Mapping[str, NDArray[Any]]


def as_archive(document: str, text: str, pools: Pools, what: str) -> bytes:
    """`document` is the name of the member that holds the `text`."""
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED) as archive:
        with archive.open(document, "w") as member:
            member.write(text.encode())
        for name, pool in pools.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                np.save(member, pool, allow_pickle=False)
        check_size(archive, what)
    return content.getvalue()


def pools_of(archive: zipfile.ZipFile) -> Pools:
    names = [name for name in archive.namelist() if name.endswith(".npy")]
    return {name[:-4]: np.load(io.BytesIO(archive.read(name))) for name in names}


def check_size(archive: zipfile.ZipFile, what: str) -> None:
    if sum(member.file_size for member in archive.filelist) > MAX_DATA_BYTES:
        raise DataError(f"{what} is larger than the limit of {MAX_DATA_BYTES // 2**30} GiB.")
