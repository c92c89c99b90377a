"""Store a model's training record in a file of its own, beside the model file.

The *training record* holds hashes of the training bags, their ids and their groups, by which
`miltool.models.overlap` keeps those bags out of a test set. The record is kept apart, since it
could reveal who was in the training data. Its file holds the checksum of the model file, so that it
is never used with another model.

A `Packer` turns a value into JSON data and *pools*, which are flat arrays that hold the contents of
all its arrays. An `Unpacker` reverses that. Its first argument is a table of stored objects, which
is empty for a record.
"""

import hashlib
import json
import zipfile
from pathlib import Path
from typing import Any

from miltool.core.errors import notify  # tells the user something, short of a warning
from miltool.models.storage.archives import archive_bytes, check_unzipped_size, read_pools
from miltool.models.storage.packing import Packer
from miltool.models.storage.unpacking import Unpacker

_DOCUMENT_NAME = "training_bags.json"


def record_path(model_path: Path) -> Path:
    """Return where the training record of a model file belongs."""
    return Path(f"{model_path}.record")


def is_record_file(path: Path) -> bool:
    """Return whether the file is a training record, of whichever model."""
    try:
        with zipfile.ZipFile(path) as archive:
            return _DOCUMENT_NAME in archive.namelist()
    except (zipfile.BadZipFile, OSError):
        return False


def record_bytes(record: dict[str, Any], model_bytes: bytes) -> bytes:
    """Return the content of the record file for the model file that has these bytes.

    `archive_bytes` zips the JSON with the pools; its last argument names the file in errors.
    """
    packer = Packer()
    document = {"model": hashlib.sha256(model_bytes).hexdigest(), "record": packer.pack(record)}
    return archive_bytes(_DOCUMENT_NAME, json.dumps(document), packer.pools(), "the record")


def read_record(model_path: Path) -> dict[str, Any]:
    """Return the record that lies beside this model file and belongs to it, or an empty dict."""
    model_path = model_path.resolve() if model_path.is_symlink() else model_path
    if not is_record_file(path := record_path(model_path)):
        return {}
    try:
        with zipfile.ZipFile(path) as archive, model_path.open("rb") as model_file:
            check_unzipped_size(archive, str(path))  # refuses a zip bomb
            document = json.loads(archive.read(_DOCUMENT_NAME))
            if document["model"] == hashlib.file_digest(model_file, "sha256").hexdigest():
                return dict(Unpacker([], read_pools(archive)).unpack(document["record"]))
        notify(f"{path} belongs to another model, so it is not used.")
    except Exception:  # damage can surface as almost any exception
        notify(f"{path} is damaged, so it is not used.")
    return {}
