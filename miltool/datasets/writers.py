"""Data sets as relational ARFF and as CSV, in forms that the readers take back without options."""

import csv
import io
from collections.abc import Callable, Iterator, Sequence

import arff
import numpy as np

from miltool.core.bags import Feature, Floats
from miltool.core.spreadsheets import as_cell
from miltool.datasets.dataset import Dataset
from miltool.datasets.formats.cells import spell_number
from miltool.datasets.names import is_evident


def to_arff(dataset: Dataset) -> str:
    bags, extras, answers = dataset.bags, _extras(dataset), _answers(dataset, "class")
    features = bags.features or [Feature(name) for name in bags.feature_names]
    lines = [
        f"@relation {_quoted(dataset.name)}",
        _declared(Feature("id", dataset.ids)),
        *(_declared(Feature(name, tuple(dict.fromkeys(of)))) for name, of in extras.items()),
        "@attribute bag relational",
        *map(_declared, features),
        "@end bag",
        *(_declared(Feature(name, dataset.class_names or None)) for name in answers),
        "@data",
    ]
    for n, labels in enumerate(zip(*answers.values(), strict=True)):
        instances = "\n".join(map(",".join, _cells(bags[n], features, _quoted, "?")))
        row = [*map(_quoted, [dataset.ids[n], *(of[n] for of in extras.values())])]
        row += [_quoted(instances, always=True)]
        row += [_quoted(label) if label else "?" for label in labels]
        if dataset.weights is not None:
            row.append(f"{{{spell_number(float(dataset.weights[n]))}}}")
        lines.append(",".join(row))
    return "\n".join(lines) + "\n"


def to_csv(dataset: Dataset, separator: str = ",") -> str:
    bags = dataset.bags
    features = bags.features or [Feature(name) for name in bags.feature_names]
    # The longer name wins over any feature that is called label or class.
    clash = any(is_evident(name, "label") for name in bags.feature_names)
    answers = _answers(dataset, "bag_label" if clash else "label")
    per_bag = {"bag": dataset.ids, **answers, **_extras(dataset)}
    if dataset.instance_truth is not None and "instance_truth" in dataset.roles:
        features = [*features, Feature("instance_truth")]
        bags = bags.with_instances(
            np.column_stack([bags.instances, dataset.instance_truth]), features
        )
    if dataset.weights is not None:
        per_bag["bag_weight"] = [spell_number(weight) for weight in dataset.weights.tolist()]
    text = io.StringIO()
    writer = csv.writer(text, delimiter=separator, lineterminator="\n")
    writer.writerow(map(as_cell, [*per_bag, *bags.feature_names]))
    for n, bag in enumerate(bags):
        start = [as_cell(values[n]) for values in per_bag.values()]
        writer.writerows(start + row for row in _cells(bag, features, as_cell, ""))
    return text.getvalue()


def target_names(dataset: Dataset) -> dict[str, str]:
    """By option, the columns that stand for a label. Truth values are written as 1 and 0, which
    their old name might contradict."""
    columns = {} if dataset.targets is None else dataset._task.columns(dataset.targets)
    names = {option: dataset.roles.get(option, option) for option in columns}
    for option in (option for option, values in columns.items() if values.dtype == bool):
        taken = {*dataset.bags.feature_names, *(names[other] for other in names.keys() - {option})}
        names[option] = f"bag_{option}" if option in taken else option
    return names


def _answers(dataset: Dataset, label: str) -> dict[str, list[str]]:
    """By column, each bag's label or targets; empty if it has none."""
    if dataset.targets is None:
        return {label: np.array([*dataset.class_names, ""], dtype=object)[dataset.codes].tolist()}
    columns, is_known = dataset._task.columns(dataset.targets), dataset.is_labelled
    return {
        name: np.where(is_known, [spell_number(float(one)) for one in columns[option]], "").tolist()
        for option, name in target_names(dataset).items()
    }


def _extras(dataset: Dataset) -> dict[str, Sequence[str]]:
    groups = None if dataset.bags.groups is None else dataset.bags.groups.astype(str).tolist()
    extras = {"bag_group": groups, "bag_fold": dataset.folds}
    return {name: values for name, values in extras.items() if values is not None}


def _cells(
    bag: Floats, features: Sequence[Feature], quote: Callable[[str], str], missing: str
) -> Iterator[list[str]]:
    def spell(value: float, feature: Feature) -> str:
        if value != value:
            return missing
        return quote(feature.categories[int(value)]) if feature.categories else spell_number(value)

    return (list(map(spell, row, features)) for row in bag.tolist())


def _declared(feature: Feature) -> str:
    kind = f"{{{','.join(map(_quoted, feature.categories))}}}" if feature.categories else "numeric"
    return f"@attribute {_quoted(feature.name)} {kind}"


def _quoted(text: str, always: bool = False) -> str:
    encoded = arff.encode_string(text)
    overlooked = always or text in ("", "?") or any(c in "{}" or c < " " for c in text)
    return f"'{text}'" if overlooked and encoded == text else encoded
