"""Writes the instances of all the bags' files into one .npy array, a file at a time.

The array's width and type must be chosen before all the files are seen. So the first file serves as
the reference, and a second pass is made if that turns out to have been a poor choice.

A `FileContent` is what one file holds: the matrix `instances`, and `extras`, any other values for
each instance, such as coordinates. If the file is a table, it also has the names of its `features`
and `non_features`, and `columns`, which holds what the format declares about each column. For an
array file, `columns` is empty. An *outline* is a `FileContent` without its rows. A `ListedFile` has
a `path`, the id of its `bag`, and whether it `exists`.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import groupby
from pathlib import Path
from typing import IO, Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from miltool.core.errors import DataError, quoted_list
from miltool.datasets.dataset import sample_indices
from miltool.datasets.folders.bad_files import MISSING, OTHER_FEATURES  # problems of files
from miltool.datasets.folders.bag_files import FileContent, is_array_file, read_arrays
from miltool.datasets.folders.bag_tables import has_header, read_table
from miltool.datasets.folders.patterns import ListedFile
from miltool.datasets.formats.files import MissingExtraError
from miltool.datasets.formats.table import NoRowsError
from miltool.datasets.options import ReaderOptions


@dataclass
class Stacker:
    """One pass over the files, and what it found.

    Attributes
    ----------
    options : ReaderOptions
        How each file is read.
    model_features : set of str
        A fitted model's feature names in lower case, if the files are new data for one.
    reference, reference_bag : FileContent or None, str
        The outline whose features every file must have and whose type it gets, and its bag.
    sizes, problems : list
        For each file, its number of instances before sampling, and why it is unusable, or "".
    extras : list of DataFrame
        For each usable file, the columns that are not in the array.
    columns : dict
        As in `FileContent`, for all the usable files together.
    has_transient_problem : bool
        Whether some problem was the system's, such as a lack of memory, and may not recur.
    """

    options: ReaderOptions
    model_features: set[str]
    reference: FileContent | None = None
    reference_bag: str = ""
    sizes: list[int] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)
    extras: list[pd.DataFrame] = field(default_factory=list)
    columns: dict[str, dict[str, Any]] = field(default_factory=dict)
    has_transient_problem: bool = False
    _outlines: list[tuple[str, FileContent]] = field(default_factory=list)  # each with its bag

    def write(self, path: Path, files: Sequence[ListedFile]) -> None:
        """Write the usable files' instances to `path`, and fill in the attributes.

        A bag's files must follow each other. Each bag is sampled if the options have
        `max_instances`.
        """
        max_instances = self.options.max_instances
        with path.open("wb") as stream:
            write_header(stream, np.empty((0, 0)), 0)  # replaced once the shape is known
            for _, bag_files in groupby(files, lambda file: file.bag):
                contents = filter(None, map(self._read, bag_files))
                if max_instances:
                    contents = _sample_bag(list(contents), max_instances)
                for instances, extras in contents:
                    stream.write(instances.ravel().data)
                    self.extras.append(extras)
            stream.seek(0)
            if self.reference:
                write_header(stream, self.reference.instances, sum(map(len, self.extras)))

    def second_pass(self) -> "Stacker | None":
        """Return a new stacker with a better reference, or None if this pass's array will do.

        A second pass is needed if the first file was unlike most files, had too narrow a type for
        other files, or had numbers in a column where other files have text.
        """
        if not self.reference:
            return None
        all_non_features = {name for _, content in self._outlines for name in content.non_features}
        by_layout = defaultdict(list)  # by a table's feature names, or by an array's width
        for bag, content in self._outlines:
            names = frozenset(content.features) - all_non_features
            layout = names if content.columns else content.instances.shape[1]
            by_layout[layout].append((bag, content))
        majority = max(by_layout.values(), key=len)
        reference_bag, first = majority[0]
        non_features = {name for _, content in majority for name in content.non_features}
        dtype = np.result_type(*{content.instances.dtype for _, content in majority})
        features = [name for name in first.features if name not in non_features]
        if first is self.reference and (features, dtype) == (first.features, first.instances.dtype):
            return None
        width = len(features) if first.columns else first.instances.shape[1]
        reference = replace(first, instances=np.empty((0, width), dtype), features=features)
        return Stacker(self.options, self.model_features, reference, reference_bag)

    def _read(self, file: ListedFile) -> tuple[NDArray[Any], pd.DataFrame] | None:
        """Return a file's instances and extras; record an empty or bad one, and return None."""
        size, rows, problem = 0, None, ""
        try:
            if not file.exists:
                raise DataError(MISSING)
            if is_array_file(file.path):
                content = read_arrays(file.path, self.options)
            else:
                content = read_table(file.path, self.options, self.model_features, self.reference)
            instances = self._conform(content, file.bag)
            size = len(instances)
            self.columns = self.columns | content.columns | self.columns  # earlier files prevail
            rows = instances, pd.DataFrame(content.extras, index=range(size))
        except NoRowsError:
            pass
        except MissingExtraError:  # an optional package is not installed
            raise
        except DataError as error:
            cause, problem = error.__cause__, str(error)
            if isinstance(cause, MemoryError) or getattr(cause, "errno", None):
                self.has_transient_problem = True
        self.sizes.append(size)
        self.problems.append(problem)
        return rows

    def _conform(self, content: FileContent, bag: str) -> NDArray[Any]:
        """Return the instances in the reference's type, or raise if the features are not the same.

        If there is no reference yet, this file becomes the reference.
        """
        width = content.instances.shape[1]
        dtype = np.promote_types(content.instances.dtype, np.float16)
        dtype = dtype if dtype.itemsize <= 8 else np.dtype(float)
        outline = replace(content, instances=np.empty((0, width), dtype), extras={})
        if self.reference and content.columns == self.reference.columns:
            outline.columns = self.reference.columns  # shared, as there may be thousands of files
        self._outlines.append((bag, outline))
        if self.reference is None:
            self.reference, self.reference_bag = outline, bag
        other_bag, other_width = self.reference_bag, self.reference.instances.shape[1]
        if differing := quoted_list(sorted(set(content.features) ^ set(self.reference.features))):
            raise DataError(f"{OTHER_FEATURES} '{other_bag}' differ in {differing}.")
        if width != other_width:
            raise DataError(f"it has {width} features, but bag '{other_bag}' has {other_width}.")
        with np.errstate(over="ignore"):  # too narrow a type leads to a second pass
            return np.ascontiguousarray(content.instances, dtype=self.reference.instances.dtype)


def stack_into(path: Path, files: Sequence[ListedFile], stacker: Stacker) -> Stacker:
    """Write the files into one array at `path`, and return the stacker of the last pass."""
    paths = [file.path for file in files if file.exists]
    header = has_header(paths, stacker.options, stacker.model_features)
    stacker.options = replace(stacker.options, header=header)
    stacker.write(path, files)
    if second := stacker.second_pass():
        second.write(path, files)
    return second or stacker


def _sample_bag(contents: list[tuple[NDArray[Any], pd.DataFrame]], max_instances: int) -> Any:
    """Yield the instances and extras of each of a bag's files, cut to a sample of the whole bag."""
    indices = sample_indices(sum(len(rows) for rows, _ in contents), max_instances)
    for instances, extras in contents:
        in_file = indices[(indices >= 0) & (indices < len(instances))]
        yield instances[in_file], extras.iloc[in_file]
        indices = indices - len(instances)


def write_header(file: IO[bytes], template: NDArray[Any], n_rows: int) -> None:
    """Write the .npy header of `n_rows` rows with the template's type and width.

    NumPy pads it, so its length does not depend on the shape.
    """
    header = np.lib.format.header_data_from_array_1_0(template)
    np.lib.format.write_array_header_1_0(file, header | {"shape": (n_rows, template.shape[1])})
