"""The record of a model's training bags, in a file of its own beside the model's.

It holds the checksum of its model file, so it is never taken for another model's.
"""

import hashlib
import json
import zipfile
from pathlib import Path
from typing import Any

from miltool.core.errors import notify
from miltool.models.storage.archives import as_archive, check_size, pools_of
from miltool.models.storage.packing import Packer
from miltool.models.storage.unpacking import Unpacker

_DOCUMENT = "training_bags.json"


def record_path(model_path: Path) -> Path:
    return Path(f"{model_path}.record")


def is_record_file(path: Path) -> bool:
    try:
        with zipfile.ZipFile(path) as archive:
            return _DOCUMENT in archive.namelist()
    except (zipfile.BadZipFile, OSError):
        return False


def record_content(record: dict[str, Any], model_content: bytes) -> bytes:
    packer = Packer()
    document = {"model": hashlib.sha256(model_content).hexdigest(), "record": packer.pack(record)}
    return as_archive(_DOCUMENT, json.dumps(document), packer.pools(), "the record")


def read_record(model_path: Path) -> dict[str, Any]:
    """Give the record that lies beside this model and belongs to it, or else an empty one."""
    model_path = model_path.resolve() if model_path.is_symlink() else model_path
    if not is_record_file(path := record_path(model_path)):
        return {}
    try:
        with zipfile.ZipFile(path) as archive, model_path.open("rb") as model:
            check_size(archive, str(path))
            document = json.loads(archive.read(_DOCUMENT))
            if document["model"] == hashlib.file_digest(model, "sha256").hexdigest():
                return dict(Unpacker([], pools_of(archive), True).unpack(document["record"]))
    except Exception:  # damage can surface as almost any exception
        notify(f"{path} is damaged, so it is not used.")
        return {}
    notify(f"{path} belongs to another model, so it is not used.")
    return {}
