"""Which scores of instances are low and high for a model, so that all its heat maps agree."""

import warnings
from contextlib import suppress
from typing import Any

import numpy as np

from miltool.core.bags import Floats, Ints
from miltool.core.contract.predictor import InstanceRule
from miltool.datasets.dataset import Dataset
from miltool.models.explaining import Query, scores_by_instance

ScoreRanges = dict[str, list[float]]  # a low and a high end, by `_key`
PREDICTIONS = "predictions"  # the key for the bags' own targets or risks

_MOST_BAGS, _FEWEST_BAGS = 32, 8
_MOST_INSTANCES = 2**16


def score_ranges(estimator: Any, data: Dataset) -> ScoreRanges:
    """Measure them on a few training bags. A method that cannot score instances gets none."""
    chosen, n_extreme = _sample(data)
    sample, ranges = data.subset(chosen), {}
    codes = range(len(data.classes)) if len(data.classes) > 2 else [None]
    with warnings.catch_warnings(action="ignore"), suppress(Exception):
        of_bags = estimator._ask(estimator._all_scores, sample.bags).reshape(len(chosen), -1)
        if not data.classes:
            ranges[PREDICTIONS] = np.quantile(estimator.predict(sample.bags), [0.1, 0.9]).tolist()
        for code in codes:
            order = np.argsort(of_bags[:, code or 0], kind="stable")
            lowest, highest = (
                Query(estimator, sample.subset(np.sort(some)), data.class_names, code, None)
                for some in (order[:n_extreme], order[-n_extreme:])
            )
            ranges[_key(code)] = _ends(lowest, highest)
    return {key: ends for key, ends in ranges.items() if 0 < ends[1] - ends[0] < np.inf}


def range_for(ranges: ScoreRanges, query: Query, by: InstanceRule | None) -> list[float] | None:
    """Give the ends for the scores that `scores_by_instance` gives, if the model knows them.

    It has none for a rule that is asked for, as measuring those would slow every fit.
    """
    if by is not None:
        return None
    codes: Any = [None]
    if len(query.classes) > 2:
        codes = range(len(query.classes)) if query.asked is None else [query.asked]
    known = [ranges[key] for code in codes if (key := _key(code)) in ranges]
    return sorted((query.sign * np.mean(known, axis=0)).tolist()) if known else None


def _key(code: int | None) -> str:
    return f"class {code or 0}"


def _sample(data: Dataset) -> tuple[Ints, int]:
    """Choose whole bags, as telling instances may be rare, and as many of each class. Also say how
    many of them are to count as the highest, and as the lowest."""
    total = int(np.clip(_MOST_INSTANCES / data.bags.sizes.mean(), _FEWEST_BAGS, _MOST_BAGS))
    rng, codes = np.random.default_rng(0), np.unique(data.codes)
    count = max(2, total // len(codes))
    parts = [rng.permutation(np.flatnonzero(data.codes == code))[:count] for code in codes]
    fewest = min(map(len, parts))
    return np.sort(np.concatenate(parts)), fewest if data.classes else max(1, fewest // 4)


def _ends(lowest: Query, highest: Query) -> list[float]:
    """The scale ends at the best instance of a usual high bag. For a class it starts at an ordinary
    instance, and else at the lowest one of a usual low bag, which may be protective."""
    start = np.median if lowest.classes else np.min
    starts = [start(scores) for scores in _by_bag(lowest)]
    tops = [scores.max() for scores in _by_bag(highest)]
    return [float(np.median(starts)), float(np.median(tops))]


def _by_bag(query: Query) -> list[Floats]:
    return np.split(scores_by_instance(query, None), query.data.bags.offsets[1:-1])
