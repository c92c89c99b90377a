"""A fitted model's predictions for a data set, and what is needed to score them."""

from dataclasses import replace

import numpy as np
import pandas as pd

from miltool.core.bags import Floats
from miltool.core.errors import DataError, listing, warn
from miltool.datasets.assembly.classes import in_classes
from miltool.datasets.dataset import Dataset
from miltool.models.new_data import Query, fingerprints


def predictions(query: Query) -> pd.DataFrame:
    """A row for each bag. With two classes, `score` is above 0 for the positive one."""
    model, bags = query.model, query.data.bags
    table = {"bag": query.data.ids, "prediction": np.asarray(model.predict(bags))}
    if len(query.classes) == 2:
        table["score"] = query.sign * model._ask(model._all_scores, bags)
    if query.classes:
        for label, column in zip(model.classes_, model.predict_proba(bags).T, strict=True):
            table[f"p_{label}"] = column
    return pd.DataFrame(table)


def with_known_labels(query: Query) -> Query:
    """Just the labelled bags, in the model's classes: of two, the one asked for comes last."""
    query.refuse_one_class_of_many()
    data = _labelled(query)
    _warn_of_training_bags(query, data)
    return replace(query, data=data.with_classes(query.classes[::-1]) if query.sign < 0 else data)


def model_answers(query: Query) -> dict[str, Floats]:
    """Whatever a metric `reads` that the model and the data can give."""
    model, bags = query.model, query.data.bags
    answers = {"scores": query.sign * model._ask(model._all_scores, bags)}
    if query.sign < 0:  # a tie stays with the class that is predicted
        answers["scores"][answers["scores"] == 0] = np.finfo(float).tiny
    if query.classes:
        answers["proba"] = model._ask(model._all_proba, bags)[:, :: query.sign]
    if query.data.instance_truth is not None and len(query.classes) <= 2:
        answers["instance_scores"] = query.sign * np.concatenate(model.instance_scores(bags))
    return answers


def _labelled(query: Query) -> Dataset:
    data, classes = query.data, query.classes
    if not data.is_labelled.any() or bool(classes) != (data.task == "classification"):
        cure = "--target"
        if classes:
            cure = "--label, --labels for a second table, or --target and --threshold"
        raise DataError(
            f"{data.name} has no {'labels' if classes else 'targets'} to compare the model's "
            f"predictions with. Name them with {cure}."
        )
    if not data.is_labelled.all():
        dropped = listing(data.ids[bag] for bag in np.flatnonzero(~data.is_labelled))
        warn(f"{data.name}: left out the bags that have no label: {dropped}.")
        data = data.subset(data.is_labelled)
    return in_classes(data, classes, query.model.rest_) if classes else data


def _warn_of_training_bags(query: Query, data: Dataset) -> None:
    problems = {"bags": "were among the training bags", "groups": "are in a training bag's group"}
    for kind, hashes in fingerprints(data.bags).items():
        if count := np.isin(hashes, query.seen.get(kind, hashes[:0])).sum():
            share = f"{count} of the {len(hashes)} bags in {data.name}"
            warn(f"{share} {problems[kind]}, so these figures flatter the model.")
            return
