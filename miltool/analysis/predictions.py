"""What a run's predictions tell that its scores do not."""

from functools import lru_cache

import numpy as np
import pandas as pd

from miltool.core.metrics import Predictions
from miltool.core.tasks import Task
from miltool.experiments.results import DatasetRecord, RunResults
from miltool.models.intervals import class_figures, confusion_matrix

_CELL = ["method", "dataset"]


@lru_cache(maxsize=1)  # a run's files and page each ask several times
def confusions(results: RunResults) -> dict[tuple[str, str], pd.DataFrame]:
    """The confusion matrix of each method on each data set, summed over the repeats."""
    classes = {data.name: data.classes for data in results.run.datasets}
    if not results.task.has_classes or results.predictions is None:
        return {}
    return {
        (method, name): confusion_matrix(bags["label"], bags["prediction"], classes[name])
        for (method, name), bags in results.predictions.groupby(_CELL, sort=False)
    }


def confusion_table(results: RunResults) -> pd.DataFrame:
    """All the matrices, with a row for each of their cells."""
    rows = [
        (*cell, label, said, bags)
        for cell, counts in confusions(results).items()
        for label, row in zip(counts.index, counts.to_numpy().tolist(), strict=True)
        for said, bags in zip(counts.columns, row, strict=True)
    ]
    return pd.DataFrame(rows, columns=[*_CELL, "label", "prediction", "bags"])


def by_class(results: RunResults) -> pd.DataFrame:
    """A row for each method, data set and class, over the predictions of all folds and repeats."""
    repeats = results.scores.groupby("dataset")["repeat"].max().to_dict()
    rows = [
        (*cell, name, bags // repeats[cell[1]], *figures)
        for cell, counts in confusions(results).items()
        for name, bags, *figures in class_figures(counts).itertuples()
    ]
    figures = ["bags", "sensitivity", "specificity", "precision", "f1"]
    return pd.DataFrame(rows, columns=[*_CELL, "class", *figures])


def evidence_in(bags: pd.DataFrame, data: DatasetRecord, task: Task) -> Predictions:
    """From some rows of the predictions."""
    groups = None if data.groups is None else bags["group"].to_numpy()
    folds = None if data.held_out else bags["fold"].to_numpy()
    if not data.classes:
        return Predictions(task.y_in(bags), bags["score"].to_numpy(), groups=groups, folds=folds)
    y, said = (pd.Index(data.classes).get_indexer(bags[one]) for one in ("label", "prediction"))
    if len(data.classes) == 2:
        scores, chance = bags["score"].to_numpy(), bags["probability"].to_numpy()
        proba = np.column_stack([1 - chance, chance])
    else:
        proba, scores = (
            bags.reindex(columns=[f"{kind}_{name}" for name in data.classes]).to_numpy(float)
            for kind in ("p", "score")
        )
        scores = np.nan_to_num(scores)
        scores[np.arange(len(y)), said] = np.nextafter(scores.max(axis=1), np.inf)  # as it won ties
    return Predictions(y, scores, None if np.isnan(proba).any() else proba, groups, folds=folds)
