"""`miltool info`: what a data set holds, as miltool reads it."""

import json
from typing import TYPE_CHECKING, Any

import click

from miltool.cli.data_options import data_options
from miltool.core.errors import listing, warn

if TYPE_CHECKING:
    from miltool.datasets.dataset import Dataset


@click.command()
@click.argument("data")
@click.option("--json", "as_json", is_flag=True, help="Print JSON.")
@data_options
def info(data: str, as_json: bool, reading: dict[str, Any]) -> None:
    """Count the bags, instances, features and classes or targets of DATA."""
    from miltool.datasets.loading import load_dataset

    dataset = load_dataset(data, **reading)
    if dataset.label_type is float:
        warn("the labels look like measurements; to predict them, name their column with --target.")
    dataset.warn_of_huge_values()
    facts = _facts(dataset)
    click.echo(json.dumps(facts, indent=2) if as_json else _as_text(facts))


def _facts(dataset: "Dataset") -> dict[str, Any]:
    import numpy as np

    bags = dataset.bags
    counts = np.bincount(dataset.codes + 1, minlength=len(dataset.classes) + 1)[1:].tolist()
    truth = dataset.instance_truth
    return {
        "name": dataset.name,
        "bags": len(bags),
        "instances": bags.n_instances,
        "features": bags.n_features,
        "task": dataset.task,
        "target": _target(dataset),
        "classes": dict(zip(dataset.classes, counts, strict=True)),
        "positive": dataset.classes[1] if len(counts) == 2 else None,
        "unlabelled": int((~dataset.is_labelled).sum()),
        "instance_truth": None
        if truth is None
        else {
            "positive": int((truth == 1).sum()),
            "negative": int((truth == 0).sum()),
            "unknown": int(np.isnan(truth).sum()),
        },
        "bag_sizes": {"min": int(bags.sizes.min()), "max": int(bags.sizes.max())},
        "missing_values": sum(int(np.isnan(bag).sum()) for bag in bags),
        "feature_names": bags.feature_names,
        "nominal": [feature.name for feature in bags.features or () if feature.categories],
        "groups": None if bags.groups is None else len(set(bags.groups)),
        "folds": dataset.folds and len(set(dataset.folds)),
        "weighted": dataset.weights is not None,
    }


def _target(dataset: "Dataset") -> dict[str, Any] | None:
    if dataset.targets is None or not (known := dataset.targets[dataset.is_labelled]).size:
        return None
    figures = {"min": known.min(), "max": known.max(), "mean": known.mean(), "std": known.std()}
    return {"name": dataset.roles.get("target", "target"), **figures}


def _as_text(facts: dict[str, Any]) -> str:
    classes = [
        f"'{name}': {count}" + " (positive)" * (name == facts["positive"])
        for name, count in facts["classes"].items()
    ]
    target, truth = facts["target"], facts["instance_truth"]
    rows = {
        "name": facts["name"],
        "bags": facts["bags"],
        "instances": "{} ({min} to {max} a bag)".format(facts["instances"], **facts["bag_sizes"]),
        "features": f"{facts['features']} ({listing(facts['feature_names'], most=5)})",
        "nominal": listing(facts["nominal"]),
        "missing values": facts["missing_values"],
        "classes": ", ".join(classes),
        "target": target and _range(target),
        "instance truth": truth and ", ".join(f"{n} {kind}" for kind, n in truth.items() if n),
        "unlabelled bags": facts["unlabelled"],
        "groups": facts["groups"],
        "folds": facts["folds"],
        "bag weights": facts["weighted"] and "present; training ignores them",
    }
    return "\n".join(f"{name:17}{value}" for name, value in rows.items() if value)


def _range(target: dict[str, Any]) -> str:
    digits = max(6, len(f"{abs(target['mean']):.0f}") + 3)
    low, high, mean = (f"{target[key]:.{digits}g}" for key in ("min", "max", "mean"))
    return f"{target['name']}: {low} to {high}, mean {mean}"
