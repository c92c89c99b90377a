"""Measure which instance scores are low and high for a model, so that all its heat maps agree.

`fit` measures the ranges on a few training bags, and they are saved with the model. They are the
ends of the colour scale in every heat map that the model draws.

An `ExplanationQuery` holds a fitted model, its `classes` (none for a target or a risk), a data set,
and the `class_index` that the instance scores are to speak for. Its `sign` is -1 if that is the
negative one of two classes, and otherwise 1.
"""

import warnings
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from miltool.core.bags import Floats, Ints
from miltool.core.contract.predictor import InstanceRule
from miltool.datasets.dataset import Dataset
from miltool.models.explaining import ExplanationQuery, scores_by_instance

ScoreRanges = dict[str, list[float]]  # [low, high], by `_class_key`
PREDICTION_RANGE_KEY = "predictions"  # for the range of whole bags' predicted targets or risks

_MIN_BAGS, _MAX_BAGS = 8, 32
_MAX_INSTANCES = 2**16  # in the sample, unless `_MIN_BAGS` bags have more


def measure_score_ranges(estimator: Any, data: Dataset) -> ScoreRanges:
    """Return the ranges of a fitted estimator. One that cannot score instances gets none.

    `call_hook` validates and cleans the bags, and passes them to `combined_scores`. That gives the
    bags' calibrated scores, with any one-vs-rest models joined, and without the covariates. The
    query's last argument, None, says that the bags are not sampled down.
    """
    indices, n_extreme = _sample_bags(data)
    sample, ranges = data.subset(indices), {}
    class_indices = range(len(data.classes)) if len(data.classes) > 2 else [None]
    with warnings.catch_warnings(action="ignore"), suppress(Exception):
        bag_scores = estimator.call_hook(estimator.combined_scores, sample.bags)
        if not data.classes:
            y_pred = estimator.predict(sample.bags)
            ranges[PREDICTION_RANGE_KEY] = np.quantile(y_pred, [0.1, 0.9]).tolist()
        for index in class_indices:
            order = np.argsort(bag_scores.reshape(len(indices), -1)[:, index or 0], kind="stable")
            query = ExplanationQuery(estimator, sample, data.class_names, index, None)
            ranges[_class_key(index)] = _scale_ends(query, order[:n_extreme], order[-n_extreme:])
    return {key: ends for key, ends in ranges.items() if 0 < ends[1] - ends[0] < np.inf}


def instance_score_range(
    ranges: ScoreRanges, query: ExplanationQuery, by: InstanceRule | None
) -> list[float] | None:
    """Return the [low, high] of the instance scores that the query asks for, if that is known.

    The range is known only for the method's default way of scoring instances, when `by` is None.
    Measuring it for the other ways too would slow every fit.
    """
    if by is not None:
        return None
    indices = [0]
    if (n_classes := len(query.classes)) > 2:
        indices = list(range(n_classes)) if query.class_index is None else [query.class_index]
    ends = [ranges[key] for key in map(_class_key, indices) if key in ranges]
    return sorted((query.sign * np.mean(ends, axis=0)).tolist()) if ends else None


def _class_key(class_index: int | None) -> str:
    """Return the key of a class's range. The single range of any other model is "class 0"."""
    return f"class {class_index or 0}"


def _sample_bags(data: Dataset) -> tuple[Ints, int]:
    """Return a sample's indices, and how many of its bags are to count as high, and as low.

    Whole bags are drawn, since the decisive instances may be rare, and equally from each class.
    `data.codes` has each bag's class index.
    """
    n_bags = int(np.clip(_MAX_INSTANCES / data.bags.sizes.mean(), _MIN_BAGS, _MAX_BAGS))
    rng, codes = np.random.default_rng(0), np.unique(data.codes)
    n_per_class = max(2, n_bags // len(codes))
    by_class = [rng.permutation(np.flatnonzero(data.codes == code))[:n_per_class] for code in codes]
    fewest = min(map(len, by_class))
    return np.sort(np.concatenate(by_class)), fewest if data.classes else max(1, fewest // 4)


def _scale_ends(query: ExplanationQuery, low_bags: Ints, high_bags: Ints) -> list[float]:
    """Return the ends of the colour scale, as medians over the query's low and high bags.

    `low_bags` and `high_bags` index the bags with the lowest and the highest scores. The scale ends
    at a high bag's top instance. For classes it starts at a low bag's median instance. For a target
    or a risk it starts at a low bag's lowest instance, since instances may also lower the
    prediction.
    """
    statistic = np.median if query.classes else np.min
    lows = [statistic(scores) for scores in _instance_scores_by_bag(query, low_bags)]
    highs = [scores.max() for scores in _instance_scores_by_bag(query, high_bags)]
    return [float(np.median(lows)), float(np.median(highs))]


def _instance_scores_by_bag(query: ExplanationQuery, indices: Ints) -> list[Floats]:
    """Return the instance scores of each of these bags, by the method's default rule (None).

    `bags.offsets` has the index of each bag's first instance, and then the number of instances.
    """
    query = replace(query, data=query.data.subset(np.sort(indices)))
    return np.split(scores_by_instance(query, None, query.data.bags), query.data.bags.offsets[1:-1])
