"""Writes a data set as relational ARFF or as CSV, in forms that load again without any options.

A `Dataset` has for each bag an id, perhaps a weight and a fold, and an *outcome*: either a class,
whose `codes` index `class_names` (-1 if unknown), or numeric `targets`. Its `roles` map options
such as `time` to the names that those columns had, and `instance_truth` has the instances' own
labels. `task_type.columns` splits the targets into columns, keyed by option. A `Feature` is a
column's name, with its `categories` if it is nominal.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from itertools import islice

import arff
import numpy as np
import pandas as pd

from miltool.core.bags import Feature, Floats
from miltool.core.spreadsheets import as_cell, cells_to_csv
from miltool.datasets.dataset import Dataset
from miltool.datasets.formats.cells import number_to_text
from miltool.datasets.names import is_standard_name

_CELLS_PER_BLOCK = 2**18  # a cell takes far more memory as a Python string than as CSV


def to_arff(dataset: Dataset) -> str:
    """Return the data set in WEKA's multi-instance format, with a line for each bag."""
    bags = dataset.bags
    extras, outcomes = _group_and_fold(dataset), _outcome_cells(dataset, "class")
    features = bags.features or [Feature(name) for name in bags.feature_names]
    lines = [
        f"@relation {_arff_quote(dataset.name)}",
        _declaration(Feature("id", dataset.ids)),
        *(_declaration(Feature(name, tuple(dict.fromkeys(col)))) for name, col in extras.items()),
        "@attribute bag relational",
        *map(_declaration, features),
        "@end bag",
        *(_declaration(Feature(name, dataset.class_names or None)) for name in outcomes),
        "@data",
    ]
    for n, labels in enumerate(zip(*outcomes.values(), strict=True)):
        instances = "\n".join(map(",".join, _format_rows(bags[n], features, _arff_quote, "?")))
        row = [*map(_arff_quote, [dataset.ids[n], *(col[n] for col in extras.values())])]
        row += [_arff_quote(instances, always=True)]
        row += [_arff_quote(label) if label else "?" for label in labels]
        if dataset.weights is not None:
            row.append(f"{{{number_to_text(float(dataset.weights[n]))}}}")
        lines.append(",".join(row))
    return "\n".join(lines) + "\n"


def to_csv(dataset: Dataset, separator: str = ",") -> str:
    """Return the data set with a row for each instance, on which its bag's values are repeated.

    Text that a spreadsheet could run as a formula is escaped, by `as_cell`. If a feature is called
    label or class, the labels are written as "bag_label", which the reader prefers to those names.
    """
    bags = dataset.bags
    features = bags.features or [Feature(name) for name in bags.feature_names]
    has_clash = any(is_standard_name(name, "label") for name in bags.feature_names)
    outcomes = _outcome_cells(dataset, "bag_label" if has_clash else "label")
    per_bag = {"bag": dataset.ids, **outcomes, **_group_and_fold(dataset)}
    if dataset.instance_truth is not None and "instance_truth" in dataset.roles:
        features = [*features, Feature("instance_truth")]
        instances = np.column_stack([bags.instances, dataset.instance_truth])
        bags = bags.with_instances(instances, features)
    if dataset.weights is not None:
        per_bag["bag_weight"] = [number_to_text(weight) for weight in dataset.weights.tolist()]
    header = [as_cell(name) for name in (*per_bag, *bags.feature_names)]
    cells_by_bag = (list(map(as_cell, values)) for values in zip(*per_bag.values(), strict=True))
    rows = (
        bag_cells + instance_cells
        for bag, bag_cells in zip(bags, cells_by_bag, strict=True)
        for instance_cells in _format_rows(bag, features, as_cell, "")
    )
    blocks: list[str] = []
    while block := list(islice(rows, 1 + _CELLS_PER_BLOCK // len(header))):
        cells = pd.DataFrame(block, columns=header, dtype=object)
        blocks.append(cells_to_csv(cells, separator, header=not blocks))
    return "".join(blocks)


def target_names(dataset: Dataset) -> dict[str, str]:
    """Return the names under which the targets are written, by their option, such as `time`.

    The result is empty for classes. A true/false column, such as `event`, is written as 1 and 0 and
    named after its option, since its old name (such as "censored") might say the opposite.
    """
    columns = {} if dataset.targets is None else dataset.task_type.columns(dataset.targets)
    names = {option: dataset.roles.get(option, option) for option in columns}
    for option, values in columns.items():
        taken = {*dataset.bags.feature_names, *(names[other] for other in names.keys() - {option})}
        if values.dtype == bool:
            names[option] = f"bag_{option}" if option in taken else option
    return names


def _outcome_cells(dataset: Dataset, label: str) -> dict[str, list[str]]:
    """Return each bag's label, in the column `label`, or its targets, as text; "" if unknown."""
    if dataset.targets is None:
        return {label: np.array([*dataset.class_names, ""], dtype=object)[dataset.codes].tolist()}
    columns, is_known = dataset.task_type.columns(dataset.targets), dataset.is_labelled
    return {
        name: np.where(is_known, [number_to_text(float(y)) for y in columns[option]], "").tolist()
        for option, name in target_names(dataset).items()
    }


def _group_and_fold(dataset: Dataset) -> dict[str, Sequence[str]]:
    """Return the columns of the bags' groups and folds, or those of them that the data set has."""
    groups = None if dataset.bags.groups is None else dataset.bags.groups.astype(str).tolist()
    extras = {"bag_group": groups, "bag_fold": dataset.folds}
    return {name: values for name, values in extras.items() if values is not None}


def _format_rows(
    bag: Floats, features: Sequence[Feature], quote: Callable[[str], str], missing: str
) -> Iterator[list[str]]:
    """Yield each instance as text, with categories by name and `missing` in place of NaN."""

    def format_cell(value: float, feature: Feature) -> str:
        if math.isnan(value):
            return missing
        return (
            quote(feature.categories[int(value)]) if feature.categories else number_to_text(value)
        )

    return (list(map(format_cell, row, features)) for row in bag.tolist())


def _declaration(feature: Feature) -> str:
    """Return the line of an ARFF header that declares a numeric or nominal attribute."""
    categories = ",".join(map(_arff_quote, feature.categories or ()))
    arff_type = f"{{{categories}}}" if categories else "numeric"
    return f"@attribute {_arff_quote(feature.name)} {arff_type}"


def _arff_quote(text: str, always: bool = False) -> str:
    """Return text as ARFF needs it, with quotes also where liac-arff would leave them out."""
    encoded = arff.encode_string(text)
    needs_quotes = always or text in ("", "?") or any(c in "{}" or c < " " for c in text)
    return f"'{text}'" if needs_quotes and encoded == text else encoded
