"""How a model file is told from any other. Nothing heavy is imported."""

import os
import zipfile
from pathlib import Path

from miltool.core.limits import MAX_DATA_BYTES

DOCUMENT = "miltool.json"
SCHEMA = "schema.json"  # of format 1


def is_model_file(path: Path) -> bool:
    """Whether miltool wrote it, in any format. It is not loaded, so it needs no plugin."""
    if not os.path.isfile(path):  # noqa: PTH113 (a pipe can be read only once; Path's may raise)
        return False
    try:
        with zipfile.ZipFile(path) as archive:
            if DOCUMENT in archive.namelist():
                return True
            with archive.open(SCHEMA) as schema:
                return b'"__module__": "miltool.' in schema.read(MAX_DATA_BYTES)
    except (zipfile.BadZipFile, KeyError, OSError):
        return False
