"""Finished folds on disk, so that a run goes on where it stopped.

A file holds some methods' outcomes on one split of one data set. It is named after that split and
after its own checksum, and never changes: two runs cannot spoil each other's files, and damage
shows.
"""

import hashlib
import json
from collections import defaultdict
from collections.abc import Collection
from itertools import chain
from pathlib import Path

from miltool.core.errors import warn
from miltool.core.resources import write_atomically
from miltool.experiments.evaluation import Outcome

FORMAT = 2  # files of any other are passed over, and their folds are computed again


class Store:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._files: dict[str, list[Path]] = defaultdict(list)
        for path in folder.glob("*-*.json"):
            self._files[path.stem.partition("-")[0]].append(path)

    @classmethod
    def create(cls, folder: Path) -> "Store":
        write_atomically(folder / ".gitignore", "*\n")  # also finds an unwritable folder at once
        return cls(folder)

    def apart(self, run: str, method_key: str, data_key: str) -> "Store":
        """The folds of one run's method that is not plain, on one data set."""
        return Store(self.folder / "own" / _checksum(f"{run} {method_key} {data_key}".encode()))

    def clear(self) -> None:
        for path in chain.from_iterable(self._files.values()):
            path.unlink(missing_ok=True)
        self._files.clear()

    def load(self, split_key: str) -> dict[str, Outcome]:
        """The stored outcomes on this split, by method key; of two, the later one."""
        found = []
        for path in self._files[split_key[:32]]:
            try:
                content, written = path.read_bytes(), path.stat().st_mtime_ns
            except OSError as error:
                warn(f"{path} cannot be read ({error.strerror}), so its folds are computed again.")
                continue
            if path.stem.endswith(_checksum(content)):
                found.append((written, json.loads(content)))
            else:
                warn(f"{path} is damaged, so its folds are computed again.")
                path.unlink(missing_ok=True)
        outcomes = {}
        for _, stored in sorted(found, key=lambda pair: pair[0]):
            if stored["format"] == FORMAT and stored["split"] == split_key:
                outcomes.update(stored["outcomes"])
        return {key: outcome for key, outcome in outcomes.items() if outcome}

    def forget(self, split_key: str, method_keys: Collection[str]) -> None:
        """Cover these methods' outcomes with empty ones, so that no later run goes back to them."""
        self.save(split_key, {key: {} for key in self.load(split_key) if key in method_keys})

    def save(self, split_key: str, outcomes: dict[str, Outcome]) -> None:
        """Failures are not kept, so the next run tries them again."""
        if kept := {key: outcome for key, outcome in outcomes.items() if "failure" not in outcome}:
            content = json.dumps({"format": FORMAT, "split": split_key, "outcomes": kept}).encode()
            write_atomically(self.folder / f"{split_key[:32]}-{_checksum(content)}.json", content)


def _checksum(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:32]
