"""Writes the bags' files into one array, one after the other."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from itertools import groupby
from pathlib import Path
from typing import IO, Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from miltool.core.errors import DataError, listing
from miltool.datasets.dataset import sample_places
from miltool.datasets.folders.bag_files import BagFile, holds_arrays, read_arrays
from miltool.datasets.folders.bag_tables import has_header, read_table
from miltool.datasets.folders.faults import MISSING
from miltool.datasets.folders.patterns import Part
from miltool.datasets.formats.files import MissingExtraError
from miltool.datasets.formats.table import NoRowsError
from miltool.datasets.options import ReaderOptions


@dataclass
class Stack:
    """One pass over the files. They must be like the `usual` one, that of `whose` bag.

    `sizes` and `faults` have an entry for each file. `extras` are the other columns of the rows,
    and `columns` is as in a `BagFile`, of all the files together.
    """

    options: ReaderOptions
    wanted: Collection[str]  # a model's features, in lower case
    usual: BagFile | None = None
    whose: str = ""
    sizes: list[int] = field(default_factory=list)
    faults: list[str] = field(default_factory=list)
    extras: list[pd.DataFrame] = field(default_factory=list)
    columns: dict[str, dict[str, Any]] = field(default_factory=dict)
    may_pass: bool = False  # whether a fault was the system's, and need not come again
    _seen: list[tuple[str, BagFile]] = field(default_factory=list)  # without their rows

    def write(self, path: Path, parts: Sequence[Part]) -> None:
        most = self.options.max_instances
        with path.open("wb") as file:
            write_header(file, np.empty((0, 0)), 0)
            for _, own in groupby(parts, lambda part: part.bag):
                bags = filter(None, map(self._read, own))
                for instances, extras in _sampled(list(bags), most) if most else bags:
                    file.write(instances.ravel().data)
                    self.extras.append(extras)
            file.seek(0)
            if self.usual:
                write_header(file, self.usual.instances, sum(map(len, self.extras)))

    def amended(self) -> "Stack | None":
        """Start anew if the first file was unlike most, had too narrow a type for others, or had
        numbers where others have words."""
        if not self.usual:
            return None
        anywhere = {name for _, bag in self._seen for name in bag.others}
        kind = Counter(_kind(bag, anywhere) for _, bag in self._seen).most_common(1)[0][0]
        alike = [(name, bag) for name, bag in self._seen if _kind(bag, anywhere) == kind]
        (whose, first), others = alike[0], {name for _, bag in alike for name in bag.others}
        dtype = np.result_type(*{bag.instances.dtype for _, bag in alike})
        features = [name for name in first.features if name not in others]
        if first is self.usual and (features, dtype) == (first.features, first.instances.dtype):
            return None
        width = len(features) if first.columns else first.instances.shape[1]
        usual = replace(first, instances=np.empty((0, width), dtype), features=features)
        return Stack(self.options, self.wanted, usual, whose)

    def _read(self, part: Part) -> tuple[NDArray[Any], pd.DataFrame] | None:
        size, fault, found = 0, "" if part.exists else MISSING, None
        try:
            if not fault:
                if holds_arrays(part.path):
                    bag = read_arrays(part.path, self.options)
                else:
                    bag = read_table(part.path, self.options, self.wanted, self.usual)
                instances = self._conformed(bag, part.bag)
                size, self.columns = len(instances), self.columns | bag.columns | self.columns
                found = instances, pd.DataFrame(bag.extras, index=range(size))
        except NoRowsError:
            pass
        except MissingExtraError:
            raise
        except DataError as error:
            cause, fault = error.__cause__, str(error)
            self.may_pass |= isinstance(cause, MemoryError) or bool(getattr(cause, "errno", None))
        self.sizes.append(size)
        self.faults.append(fault)
        return found

    def _conformed(self, bag: BagFile, name: str) -> NDArray[Any]:
        dtype = np.promote_types(bag.instances.dtype, np.float16)
        dtype = dtype if dtype.itemsize <= 8 else np.dtype(float)
        outline = replace(bag, instances=np.empty((0, bag.instances.shape[1]), dtype), extras={})
        if self.usual and bag.columns == self.usual.columns:
            outline.columns = self.usual.columns  # once, for thousands of files
        self._seen.append((name, outline))
        if self.usual is None:
            self.usual, self.whose = outline, name
        if odd := listing(sorted(set(bag.features) ^ set(self.usual.features))):
            raise DataError(f"its features and those of bag '{self.whose}' differ in {odd}.")
        if (found := bag.instances.shape[1]) != (usual := self.usual.instances.shape[1]):
            raise DataError(f"it has {found} features, but bag '{self.whose}' has {usual}.")
        with np.errstate(over="ignore"):  # too narrow a type is `amended`
            return np.ascontiguousarray(bag.instances, dtype=self.usual.instances.dtype)


def stacked(path: Path, parts: Sequence[Part], stack: Stack) -> Stack:
    header = has_header([part.path for part in parts if part.exists], stack.options, stack.wanted)
    stack.options = replace(stack.options, header=header)
    stack.write(path, parts)
    if again := stack.amended():
        again.write(path, parts)
    return again or stack


def _kind(bag: BagFile, others: set[str]) -> frozenset[str] | int:
    return frozenset(bag.features) - others if bag.columns else bag.instances.shape[1]


def _sampled(files: list[tuple[NDArray[Any], pd.DataFrame]], most: int) -> Any:
    """From all the files of one bag."""
    places = sample_places(sum(len(rows) for rows, _ in files), most)
    for instances, extras in files:
        own = places[(places >= 0) & (places < len(instances))]
        yield instances[own], extras.iloc[own]
        places = places - len(instances)


def write_header(file: IO[bytes], like: NDArray[Any], n_rows: int) -> None:
    """NumPy pads it, so its length does not depend on the shape."""
    header = np.lib.format.header_data_from_array_1_0(like)
    np.lib.format.write_array_header_1_0(file, header | {"shape": (n_rows, like.shape[1])})
