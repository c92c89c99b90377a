"""Writes a data set in another format, for `miltool convert`, and says what is lost.

`target_names` gives the options with which the written file must be read to find its targets or
survival times; for classes it is empty. `flag` spells an option as the user would write it. A
`Destination` is a path that has been checked as safe to write to. `refuse_if_large` raises if the
bags are on disk and too large to load.
"""

import bz2
import gzip
import lzma
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from miltool.core.destinations import Destination
from miltool.core.errors import DataError, MiltoolWarning, flag, quoted_list, warn
from miltool.core.labels import positive_by_name
from miltool.datasets.dataset import Dataset
from miltool.datasets.formats.files import uncompressed_name
from miltool.datasets.loading import load_with_ambiguities
from miltool.datasets.writers import target_names, to_arff, to_csv

_WRITERS: dict[str, Callable[[Dataset], str]] = {
    ".arff": to_arff,
    ".csv": to_csv,
    ".tsv": partial(to_csv, separator="\t"),
}
_COMPRESSORS: dict[str, Callable[[bytes], bytes]] = {
    ".gz": partial(gzip.compress, compresslevel=6, mtime=0),
    ".bz2": bz2.compress,
    ".xz": lzma.compress,
}


def check_output_format(path: Path) -> None:
    """Raise unless the name ends in a format that can be written, and perhaps in a compression."""
    if uncompressed_name(path).suffix.lower() not in _WRITERS or path.suffix.lower() == ".zip":
        raise DataError(
            f"{path}: end the name in one of {quoted_list(_WRITERS)}, "
            f"and then, to compress it, in one of {quoted_list(_COMPRESSORS)}."
        )


def write_dataset(dataset: Dataset, destination: Destination) -> None:
    """Write the data set as ARFF, CSV or TSV, by the name of the destination.

    The file is then read back, and each difference from the original gives a warning. The reader's
    own warnings, and its messages on what is ambiguous, are dropped.
    """
    path = destination.path
    check_output_format(path)
    dataset.bags.refuse_if_large("they cannot be written as text")
    suffix = uncompressed_name(path).suffix.lower()
    content = _WRITERS[suffix](dataset).encode(errors="replace")
    compress = _COMPRESSORS.get(path.suffix.lower())
    destination.write(compress(content) if compress else content)
    try:
        with warnings.catch_warnings(action="ignore", category=MiltoolWarning):
            copy, _ambiguities = load_with_ambiguities(path, target_names(dataset))
    except DataError as error:
        warn(f"{path} has every value, but needs options to be read: {error}")
        return
    for loss in _describe_losses(dataset, copy, has_class_order=suffix == ".arff"):
        warn(f"{path} cannot carry {loss}")


def _describe_losses(original: Dataset, copy: Dataset, has_class_order: bool) -> Iterator[str]:
    """Yield what the `copy` that was read back lacks, each as the end of "FILE cannot carry ...".

    `has_class_order` says whether the format records the order of the classes, as ARFF does.
    Without that order, a reader takes the positive class from the classes' names;
    `positive_by_name` is None if they suggest neither. `outcome_noun` is a word such as "targets".
    """
    if options := " ".join(flag(*pair) for pair in target_names(original).items()):
        yield f"that the labels are {original.task_type.outcome_noun}; read it with {options}."
    if original.bags.covariates is not None:
        yield "the covariates."
    if original.bag_columns.holdout is not None:
        yield "which bags are held out; convert the two parts that `Dataset.split` gives."
    if original.instance_truth is not None and copy.instance_truth is None:  # instances' labels
        yield "the instances' labels."
    classes = original.class_names
    is_unclear = not has_class_order and len(classes) == 2 and positive_by_name(*classes) is None
    if original.ids != copy.ids or list(map(str, original.labels)) != list(map(str, copy.labels)):
        yield "every id and label as it is, such as blanks at its ends, or a class called unknown."
    elif len(classes) == 2 and (classes[::-1] == copy.class_names or is_unclear):
        yield f"which class is positive; read it with {flag('positive', classes[1])}."
    elif classes != copy.class_names:
        yield "the order of the classes, or those that no bag has."
    copied_features = {feature.name: feature for feature in copy.bags.features or ()}
    changed = [f for f in original.bags.features or () if copied_features.get(f.name) != f]
    if lost := [f.name for f in changed if f.name not in copied_features]:
        yield f"that {quoted_list(lost)} are features; read it with {flag('use')}."
    kept = [feature.name for feature in changed if feature.name in copied_features]
    if numeric := [name for name in kept if copied_features[name].categories is None]:
        yield f"that {quoted_list(numeric)} are nominal; read it with {flag('nominal')}."
    if reordered := [name for name in kept if copied_features[name].categories is not None]:
        yield f"the order of the categories of {quoted_list(reordered)}, or any that do not occur."
