"""Tell a model file from any other file, without loading it or importing anything heavy."""

import os
import zipfile
from pathlib import Path

from miltool.core.limits import MAX_DATA_BYTES

DOCUMENT_NAME = "miltool.json"  # the member of the zip archive that describes the model
FORMAT1_DOCUMENT_NAME = "schema.json"  # the same in format 1, which the library skops wrote


def is_model_file(path: Path) -> bool:
    """Return whether this is a miltool model of any format, without needing the user's classes.

    Only a regular file is opened, since a pipe can be read only once.
    """
    if not os.path.isfile(path):  # noqa: PTH113 (Path.is_file may raise)
        return False
    try:
        with zipfile.ZipFile(path) as archive:
            if DOCUMENT_NAME in archive.namelist():
                return True
            with archive.open(FORMAT1_DOCUMENT_NAME) as document:
                return b'"__module__": "miltool.' in document.read(MAX_DATA_BYTES)
    except (zipfile.BadZipFile, KeyError, OSError):
        return False
