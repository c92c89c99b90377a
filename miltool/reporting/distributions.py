"""The spread of each cell's scores over the folds or the repeats, as small box plots."""

from dataclasses import dataclass

import numpy as np

from miltool.analysis.notes import some
from miltool.analysis.table import ScoreTable


@dataclass(frozen=True)
class Box:
    """The minimum, quartiles and maximum, and their places from 0 to 100 across the column."""

    scores: list[float]
    places: list[int]


@dataclass(frozen=True)
class Distributions:
    over: str
    ranges: dict[str, tuple[float, float]]
    boxes: dict[str, dict[str, Box]]


def distributions(table: ScoreTable) -> Distributions | None:
    """Each data set has its own scale. None if no cell has several scores."""
    if table.results is None:
        return None
    scores = table.results.scores.dropna(subset=table.metric)
    if table.is_pooled:  # every fold's row then holds the figure of its repeat
        scores = scores.drop_duplicates(["method", "dataset", "repeat"])
    ranges = {}
    boxes: dict[str, dict[str, Box]] = {method.label: {} for method in table.results.run.methods}
    for dataset in table.values.columns:
        own = scores[scores["dataset"] == dataset]
        if not own["method"].duplicated().any():
            continue
        low, high = ranges[dataset] = own[table.metric].min(), own[table.metric].max()
        for method, values in own.groupby("method")[table.metric]:
            five = np.percentile(values, [0, 25, 50, 75, 100])
            places = np.rint(100 * (five - low) / (high - low or 1)).astype(int)
            boxes[method][dataset] = Box(five.tolist(), places.tolist())
    whole = [
        data.name for data in table.results.run.datasets if data.pooled and data.name in ranges
    ]
    over = f"folds (the repeats for {some(whole)})" if whole else "folds"
    if table.is_pooled or len(whole) == len(ranges):
        over = "repeats"
    return Distributions(over, ranges, boxes) if ranges else None
