"""Keeps finished folds on disk, so that a run goes on where it stopped.

A file holds some methods' results on one split of one data set. Splits and methods go by their
*keys*, which are hashes of all that a result depends on. A file is named after its split's key and
its own checksum, and never changes: two runs cannot spoil each other's files, and damage shows.

A `FoldResult` is a dict of one method's outputs on a split, or has the key "failure".
"""

import hashlib
import json
from collections import defaultdict
from collections.abc import Collection
from itertools import chain
from pathlib import Path

from miltool.core.errors import warn
from miltool.core.resources import write_atomically
from miltool.experiments.evaluation import FoldResult

FORMAT = 2  # the version of the format of the files that are written


class Store:
    """A folder of fold results. It reads only the files that were there when it was opened."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._files: dict[str, list[Path]] = defaultdict(list)  # by the start of the split's key
        for path in folder.glob("*-*.json"):
            self._files[path.stem.partition("-")[0]].append(path)

    @classmethod
    def create(cls, folder: Path) -> "Store":
        """Open the store in this folder, which is made if need be and hidden from git."""
        write_atomically(folder / ".gitignore", "*\n")  # also finds an unwritable folder at once
        return cls(folder)

    def for_user_method(self, run_name: str, method_key: str, data_key: str) -> "Store":
        """Return the store for one run's results, on one data set, of a method with user code.

        A key does not show whether that code has changed, so such results are kept apart.
        """
        name = _checksum(f"{run_name} {method_key} {data_key}".encode())
        return Store(self.folder / "own" / name)

    def clear(self) -> None:
        """Delete the files that were there when the store was opened."""
        for path in chain.from_iterable(self._files.values()):
            path.unlink(missing_ok=True)
        self._files.clear()

    def load(self, split_key: str, oldest_format: int = 1) -> dict[str, FoldResult]:
        """Return the stored results on this split, by method key.

        If a method has two results, the later one counts. Files in a format before `oldest_format`
        are passed over.
        """
        dated_files = []
        for path in self._files[split_key[:32]]:  # a file's name has only the start of the key
            try:
                content, mtime = path.read_bytes(), path.stat().st_mtime_ns
            except OSError as error:
                warn(f"{path} cannot be read ({error.strerror}), so its folds are computed again.")
                continue
            if path.stem.endswith(_checksum(content)):
                dated_files.append((mtime, json.loads(content)))
            else:
                warn(f"{path} is damaged, so its folds are computed again.")
                path.unlink(missing_ok=True)
        results = {}
        for _, stored in sorted(dated_files, key=lambda pair: pair[0]):
            if oldest_format <= stored["format"] <= FORMAT and stored["split"] == split_key:
                results.update(stored["outcomes"])
        return {key: result for key, result in results.items() if result}

    def invalidate(self, split_key: str, method_keys: Collection[str]) -> None:
        """Save empty results for these methods, so that no later run loads their earlier ones."""
        self.save(split_key, {key: {} for key in self.load(split_key) if key in method_keys})

    def save(self, split_key: str, results: dict[str, FoldResult]) -> None:
        """Write results on this split, but no failures, so that the next run tries those again."""
        if kept := {key: result for key, result in results.items() if "failure" not in result}:
            content = json.dumps({"format": FORMAT, "split": split_key, "outcomes": kept}).encode()
            write_atomically(self.folder / f"{split_key[:32]}-{_checksum(content)}.json", content)


def _checksum(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:32]
