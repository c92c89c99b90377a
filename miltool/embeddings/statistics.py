"""Describes a bag by statistics of each feature."""

from collections.abc import Callable, Sequence
from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from miltool.core.bags import Bags, Floats
from miltool.core.contract.instance_scores import without_each_max, without_each_mean
from miltool.core.contract.transformer import BagTransformer

Statistics = Annotated[
    Sequence[Literal["min", "mean", "max", "median", "std", "sum"]], Field(min_length=1)
]


class StatisticsEmbedding(BagTransformer):
    """Summarises each feature over the bag (Gärtner et al. 2002).

    `transform` has shape (n_bags, n_statistics × n_features): all features' first statistic, then
    the next.

    Parameters
    ----------
    statistics : sequence of "min", "mean", "max", "median", "std", "sum"
    """

    _streams = True

    def __init__(self, statistics: Statistics = ("min", "mean", "max")) -> None:
        self.statistics = statistics

    def _vectors(self, bags: Bags) -> Floats:
        return self._transform(bags)  # which reads a few bags at a time anyway

    def _transform(self, bags: Bags) -> Floats:
        return bags._map(self._summaries)

    def _output_names(self, bag: Bags) -> list[str]:
        return [f"{one}({name})" for one in self.statistics for name in bag.feature_names]

    def _summaries(self, some: Floats) -> Floats:
        low, high, total = some.min(axis=1), some.max(axis=1), some.sum(axis=1, dtype=float)
        values: dict[str, Callable[[], Floats]] = {
            "min": lambda: low,
            # Clipped, so that rounding cannot make a constant feature vary with the bag's size.
            "mean": lambda: np.minimum(np.maximum(total / some.shape[1], low), high),
            "max": lambda: high,
            "median": lambda: np.median(some, axis=1),
            "std": lambda: (some - some[:, :1]).std(axis=1, dtype=float),
            "sum": lambda: total,
        }
        return np.hstack([values[name]() for name in self.statistics])

    def _without_each(self, bag: Bags) -> Floats:
        return np.hstack([_WITHOUT_EACH[name](bag.instances) for name in self.statistics])


def _medians_without_each(rows: Floats) -> Floats:
    ordered = np.sort(rows, axis=0)
    # The k-th of the rest is the k-th of all if the row left out lies above it, else the next.
    middles = ((len(rows) - 2) // 2, (len(rows) - 1) // 2)
    return np.mean([np.where(rows > ordered[k], ordered[k], ordered[k + 1]) for k in middles], 0)


def _deviations_without_each(rows: Floats) -> Floats:
    centred = rows - np.median(rows, axis=0)
    return np.sqrt((without_each_mean(centred**2) - without_each_mean(centred) ** 2).clip(min=0))


_WITHOUT_EACH: dict[str, Callable[[Floats], Floats]] = {
    "min": lambda rows: -without_each_max(-rows),
    "mean": lambda rows: rows[0] + without_each_mean(rows - rows[0]),
    "max": without_each_max,
    "median": _medians_without_each,
    "std": _deviations_without_each,
    "sum": lambda rows: rows.sum(axis=0) - rows,
}
