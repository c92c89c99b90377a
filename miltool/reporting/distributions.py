"""The numbers behind the HTML report's small box plots of scores over folds or repeats.

The macro `box_plots` in `templates/blocks.html` draws them, as a table of methods by data sets.
"""

from typing import NamedTuple

import numpy as np

from miltool.analysis.notes import join_names
from miltool.analysis.table import ScoreTable


class Box(NamedTuple):
    """The minimum, quartiles and maximum: as `scores`, and as `positions` from 0 to 100."""

    scores: list[float]
    positions: list[int]


class BoxPlots(NamedTuple):
    """The `boxes` of one metric, by method and then by data set.

    `ranges` has each data set's lowest and highest score, which are its positions 0 and 100.
    `varies_over` completes the heading "Spread over the ...", with "folds" or "repeats".
    """

    varies_over: str
    ranges: dict[str, tuple[float, float]]
    boxes: dict[str, dict[str, Box]]


def make_box_plots(table: ScoreTable) -> BoxPlots | None:
    """Return the box plots of a run's table, or None if no method has several scores."""
    if table.results is None:
        return None
    run, scores = table.results.run, table.results.scores.dropna(subset=table.metric)
    if table.is_pooled:  # every fold's row then holds the value of its whole repeat
        scores = scores.drop_duplicates(["method", "dataset", "repeat"])
    ranges = {}
    boxes: dict[str, dict[str, Box]] = {method.label: {} for method in run.methods}
    for dataset in table.values.columns:
        rows = scores[scores["dataset"] == dataset]
        if not rows["method"].duplicated().any():
            continue
        low, high = ranges[dataset] = rows[table.metric].min(), rows[table.metric].max()
        for method, values in rows.groupby("method")[table.metric]:
            quantiles = np.percentile(values, [0, 25, 50, 75, 100])
            positions = np.rint(100 * (quantiles - low) / (high - low or 1)).astype(int)
            boxes[method][dataset] = Box(quantiles.tolist(), positions.tolist())
    by_repeat = [data.name for data in run.datasets if data.pooled and data.name in ranges]
    varies_over = f"folds (the repeats for {join_names(by_repeat)})" if by_repeat else "folds"
    if table.is_pooled or len(by_repeat) == len(ranges):
        varies_over = "repeats"
    return BoxPlots(varies_over, ranges, boxes) if ranges else None
