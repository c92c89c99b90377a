"""Measure which instance scores are low and high for a model, so that all its heat maps agree.

`fit` measures the ranges on a few training bags, and they are saved with the model. They are the
ends of the colour scale in every heat map that the model draws.
"""

import warnings
from contextlib import suppress
from typing import Any

import numpy as np

from miltool.core.bags import Floats, Ints
from miltool.core.contract.predictor import InstanceRule
from miltool.datasets.dataset import Dataset
from miltool.models.explaining import ExplanationQuery, scores_by_instance

ScoreRanges = dict[str, list[float]]  # [low, high], by `_class_key`
PREDICTION_RANGE_KEY = (
    "predictions"  # the key for the range of whole bags' predicted targets or risks
)

_MIN_BAGS, _MAX_BAGS = 8, 32
_MAX_INSTANCES = 2**16


def measure_score_ranges(estimator: Any, data: Dataset) -> ScoreRanges:
    """Return the ranges of a fitted estimator. One that cannot score instances gets none."""
    indices, n_extreme = _sample_bags(data)
    sample, ranges = data.subset(indices), {}
    class_indices = range(len(data.classes)) if len(data.classes) > 2 else [None]
    with warnings.catch_warnings(action="ignore"), suppress(Exception):
        bag_scores = estimator.call_hook(estimator.combined_scores, sample.bags).reshape(
            len(indices), -1
        )
        if not data.classes:
            ranges[PREDICTION_RANGE_KEY] = np.quantile(
                estimator.predict(sample.bags), [0.1, 0.9]
            ).tolist()
        for index in class_indices:
            order = np.argsort(bag_scores[:, index or 0], kind="stable")
            low_bags, high_bags = (
                ExplanationQuery(
                    estimator, sample.subset(np.sort(extreme)), data.class_names, index, None
                )
                for extreme in (order[:n_extreme], order[-n_extreme:])
            )
            ranges[_class_key(index)] = _scale_ends(low_bags, high_bags)
    return {key: ends for key, ends in ranges.items() if 0 < ends[1] - ends[0] < np.inf}


def instance_score_range(
    ranges: ScoreRanges, query: ExplanationQuery, by: InstanceRule | None
) -> list[float] | None:
    """Return the [low, high] of the instance scores that the query asks for, if that is known.

    It is not known for an explicit rule `by`, as measuring those would slow every fit.
    """
    if by is not None:
        return None
    class_indices: Any = [None]
    if len(query.classes) > 2:
        class_indices = (
            range(len(query.classes)) if query.class_index is None else [query.class_index]
        )
    ends = [ranges[key] for key in map(_class_key, class_indices) if key in ranges]
    return sorted((query.sign * np.mean(ends, axis=0)).tolist()) if ends else None


def _class_key(class_index: int | None) -> str:
    """Return the key of a class's range. The single range of any other model is "class 0"."""
    return f"class {class_index or 0}"


def _sample_bags(data: Dataset) -> tuple[Ints, int]:
    """Return a sample's indices, and how many of its bags are to count as high, and as low.

    Whole bags are drawn, since the decisive instances may be rare, and equally from each class.
    """
    n_bags = int(np.clip(_MAX_INSTANCES / data.bags.sizes.mean(), _MIN_BAGS, _MAX_BAGS))
    rng, codes = np.random.default_rng(0), np.unique(data.codes)
    n_per_class = max(2, n_bags // len(codes))
    by_class = [rng.permutation(np.flatnonzero(data.codes == code))[:n_per_class] for code in codes]
    fewest = min(map(len, by_class))
    return np.sort(np.concatenate(by_class)), fewest if data.classes else max(1, fewest // 4)


def _scale_ends(low_bags: ExplanationQuery, high_bags: ExplanationQuery) -> list[float]:
    """Return the ends of the colour scale, as medians over the low and the high bags.

    It ends at a high bag's top instance. For classes it starts at a low bag's median instance, and
    for a target or a risk at its lowest, which may be protective.
    """
    statistic = np.median if low_bags.classes else np.min
    lows = [statistic(scores) for scores in _instance_scores_by_bag(low_bags)]
    highs = [scores.max() for scores in _instance_scores_by_bag(high_bags)]
    return [float(np.median(lows)), float(np.median(highs))]


def _instance_scores_by_bag(query: ExplanationQuery) -> list[Floats]:
    return np.split(scores_by_instance(query, None), query.data.bags.offsets[1:-1])
